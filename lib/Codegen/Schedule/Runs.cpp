//===- Runs.cpp - Where the lanes of a vector stay evenly spaced ----------===//

#include "KernelOps.h"
#include "Schedule/Nests.h"

#include "llvm/ADT/TypeSwitch.h"

#include <numeric>

using namespace mlir;
using namespace gcomp::exec;
using namespace gcomp::graph;

namespace gcomp {

/// Below this, gathering lanes one by one beats vectors as short as the run.
constexpr int64_t minVectorRun = 3;
/// A core cannot look far enough ahead to overlap passes through an expression
/// of this many slots. So several vectors go through it at once, provided that
/// a run still takes a few rounds.
constexpr int64_t minLongSlots = 16;
constexpr int64_t minRounds = 4;
/// A shorter run is too few vectors for any to be skipped.
constexpr int64_t minLimitedRun = 16;

static int64_t evenRunOf(Value tensor, DenseMap<Value, int64_t> &runs) {
  Operation *op = tensor.getDefiningOp();
  if (!op || runs.contains(tensor))
    return op ? runs[tensor] : countOf(tensor);
  auto runOf = [&](Value operand) { return evenRunOf(operand, runs); };
  // Consecutive runs of `size` elements of `source`, or all of the result.
  auto along = [&](Value source, int64_t size) {
    if (size == 1)
      return countOf(tensor);
    int64_t run = runOf(source);
    return run >= size ? size : std::gcd(size, run);
  };
  auto mapped = [&](Value source, const StridedMap &map) {
    return map.innerStride() == 1 ? along(source, map.innerSize())
                                  : map.innerSize();
  };
  auto common = [&](ValueRange operands, int64_t run) {
    for (Value operand : operands)
      run = std::gcd(run, runOf(operand));
    return run;
  };
  int64_t run =
      TypeSwitch<Operation *, int64_t>(op)
          .Case([&](ViewOp op) {
            if (int64_t ways = interleavedWaysOf(op); ways > 1)
              return ways *
                     along(op.getSource(), op.getSizes().drop_back().back());
            return mapped(op.getSource(), op.getMap());
          })
          .Case([&](DynamicSliceOp op) {
            Value data = op.getData();
            return mapped(data,
                          StridedMap::block(shapeOf(data), {}, shapeOf(op)));
          })
          .Case([&](IotaOp op) {
            return coordinateMap({op, op.getAxis()}).innerSize();
          })
          .Case([&](MaskOp op) {
            return common(op.getX(),
                          coordinateMap({op, op.getAxis()}).innerSize());
          })
          .Case([&](GatherOp op) {
            int64_t inner = AxisSplit(op.getData(), op.getAxis()).inner;
            if (inner > 1)
              return along(op.getData(), inner);
            return indexRunOf(op) > 1
                       ? indexRunOf(op)
                       : along(op.getIndices(), countOf(op.getIndices()));
          })
          .Case([&](ReduceOp) {
            return along(op->getOperand(0), shapeOf(op->getOperand(0))[2]);
          })
          .Case([&](ConcatOp) {
            return common(op->getOperands(), uniformRunOf(op));
          })
          .Case([&](PadOp pad) { return common(pad.getX(), uniformRunOf(op)); })
          .Case([&](ElementwiseOp) {
            return common(op->getOperands(), countOf(tensor));
          })
          .Default(countOf(tensor));
  return runs[tensor] = run;
}

int64_t evenRunOf(Value tensor) {
  DenseMap<Value, int64_t> runs;
  return evenRunOf(tensor, runs);
}

int64_t chooseRun(const Piece &piece) {
  int64_t run = std::gcd(evenRunOf(piece.source), piece.placement.innerSize());
  return run < minVectorRun ? countOf(piece.source) : run;
}

int64_t alignRun(int64_t run, const Extents &needed) {
  for (const Extent &extent : llvm::reverse(needed.list()))
    if (int64_t part = std::gcd(run, extent.period);
        part == run || part >= minLimitedRun)
      return part;
  return run;
}

int64_t vectorsInFlight(int64_t slots) {
  return slots >= minLongSlots ? maxVectorsAtOnce : 1;
}

int64_t vectorsAtOnce(int64_t wanted, int64_t available) {
  return static_cast<int64_t>(llvm::bit_floor<uint64_t>(std::clamp<int64_t>(
      std::min(wanted, available / minRounds), 1, maxVectorsAtOnce)));
}

} // namespace gcomp
