//===- BlockEmitter.cpp - Copies of a block of run-time size --------------===//
//
// Either side may be a buffer of the caller's that ends with the block, so
// nothing is rounded up to a vector.
//
//===----------------------------------------------------------------------===//

#include "Emit/KernelEmitter.h"

#include "gcomp/Dialect/Exec/SizeOps.h"

using namespace mlir;
using namespace gcomp::exec;
using namespace gcomp::graph;

namespace gcomp {

namespace {
/// The source or the result.
struct Side {
  ArrayRef<int64_t> shape;
  /// The block is dense, whatever the shape.
  bool isDense = false;
  /// Where it begins along each axis; none for the front.
  Values starts = {};
};

class BlockEmitter {
public:
  BlockEmitter(KernelEmitter &kernel, const BlockCopy &copy);
  void emit();

private:
  /// The positions of the elements that lie `at` in the block's `line`.
  Index locate(const Side &side, ArrayRef<Index> line, const Index &at);
  void emitLine(ArrayRef<Index> line);

  KernelEmitter &kernel;
  LoopBuilder &b;
  const BlockCopy &copy;
  Side from, to;
  /// For each axis up to the last that is not whole.
  Values counts;
  /// The elements of the axes after those.
  int64_t inner;
};
} // namespace

BlockEmitter::BlockEmitter(KernelEmitter &kernel, const BlockCopy &copy)
    : kernel(kernel), b(kernel.b), copy(copy), from{shapeOf(copy.source)},
      to{shapeOf(copy.result)} {
  Operation *op = copy.result.getDefiningOp();
  from.isDense = isa<SpreadOp>(op);
  to.isDense = isa<CompactOp>(op);
  Side &outer = isa<WriteBlockOp>(op) ? to : from;
  Side &block = isa<WriteBlockOp>(op) ? from : to;
  int64_t axes = rankOf(copy.result);
  while (axes > 0 && copy.isWhole(axes - 1))
    --axes;
  inner = product(from.shape.drop_front(axes));
  for (int64_t axis = 0; axis < axes; ++axis) {
    Value room = b.i64(outer.shape[axis]);
    if (!copy.starts.empty()) {
      outer.starts.push_back(
          b.clamp(kernel.reader.read(copy.starts[axis], 0), room));
      room = b.sub(room, outer.starts.back());
    }
    counts.push_back(b.clamp(kernel.reader.read(copy.counts[axis], 0),
                             lesser(b, room, b.i64(block.shape[axis]))));
  }
}

Index BlockEmitter::locate(const Side &side, ArrayRef<Index> line,
                           const Index &at) {
  auto shifted = [&](Value shift, int64_t size) {
    Value place = b.add(b.mul(shift, inner), b.valueOf(at.atLane(0)));
    return b.variable(place, size - at.lanes() + 1) + Index::ramp(at.lanes());
  };
  if (side.isDense) {
    Value number = b.i64(0);
    for (auto [coordinate, count] : llvm::zip(line, llvm::drop_begin(counts)))
      number = b.mul(b.add(number, b.valueOf(coordinate)), count);
    return shifted(number, product(side.shape));
  }
  Index first;
  for (auto [axis, coordinate] : llvm::enumerate(line)) {
    Index place = coordinate;
    if (!side.starts.empty())
      place = b.variable(b.add(b.valueOf(coordinate), side.starts[axis]),
                         side.shape[axis]);
    first = (first + place) * side.shape[axis + 1];
  }
  if (side.starts.empty())
    return first * inner + at;
  return first * inner + shifted(side.starts.back(),
                                 product(side.shape.drop_front(line.size())));
}

void BlockEmitter::emitLine(ArrayRef<Index> line) {
  Value length = counts.empty() ? b.i64(inner) : b.mul(counts.back(), inner);
  int64_t most = std::min(product(from.shape.drop_front(line.size())),
                          product(to.shape.drop_front(line.size())));
  int64_t lanes = kernel.lanesFor(elementOf(copy.result));
  bool isPlain = lanes > 1 && isa<BlockArgument>(stripReshapes(copy.source));
  Value done = b.i64(0);
  for (int64_t width :
       {isPlain ? maxVectorsAtOnce * lanes : 0, lanes, int64_t{1}}) {
    if (width == 0 || width > most)
      continue;
    Value first = b.div(done, width, true);
    Value end = b.div(length, width, true);
    b.forEachIn(first, end, most / width, [&](const Index &step) {
      Index at = step * width + Index::ramp(width);
      b.storeAt(kernel.reader.read(copy.source, locate(from, line, at)),
                kernel.getResult(), locate(to, line, at));
    });
    done = b.mul(end, width);
    if (inner % width == 0)
      break;
  }
}

void BlockEmitter::emit() {
  SmallVector<LiveUnits> axes;
  for (size_t axis = 0; axis + 1 < counts.size(); ++axis)
    axes.emplace_back(std::min(from.shape[axis], to.shape[axis]), counts[axis]);
  kernel.forEachUnit(axes, [&](ArrayRef<Index> line) { emitLine(line); });
}

void emitBlockCopy(KernelEmitter &kernel, Operation *op) {
  BlockCopy copy = *BlockCopy::of(op);
  BlockEmitter(kernel, copy).emit();
}

} // namespace gcomp
