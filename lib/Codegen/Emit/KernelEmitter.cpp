//===- KernelEmitter.cpp - The code of one kernel -------------------------===//

#include "Emit/KernelEmitter.h"

#include "KernelOps.h"
#include "Tiling.h"

#include "llvm/ADT/TypeSwitch.h"

#include <numeric>

using namespace mlir;
using namespace gcomp::exec;
using namespace gcomp::graph;

namespace gcomp {

/// Handing work to another core, and fetching its results back, takes about
/// this long.
constexpr int64_t minCyclesPerTask = 20000;
/// No pool is larger, and the products that split the work cannot overflow.
constexpr int64_t taskLimit = 4096;
/// What a core reads or writes in a cycle, once a tensor is past its caches.
constexpr int64_t bytesPerCycle = 32;
/// Below this, gathering lanes one by one beats vectors as short as the run.
constexpr int64_t minVectorRun = 3;

int64_t estimateCycles(KernelOp kernel, const IsaInfo &isa) {
  // In floating point, as a product's size can be past any integer.
  double instructions = 0;
  double bytes = kernel.getUpdates() ? 0 : tensorBytes(kernel.getType());
  for (Operation &op : kernel.getBody().front().without_terminator()) {
    if (auto part = dyn_cast<KernelOp>(op)) {
      instructions += 2 * static_cast<double>(estimateCycles(part, isa));
      continue;
    }
    Value result = op.getResult(0);
    int64_t cost = estimateCost(&op);
    if (isa_and_nonnull<MatmulOp>(&op))
      cost = shapeOf(op.getOperand(0))[2];
    else if (llvm::isa<ReduceOp>(op))
      cost = shapeOf(op.getOperand(0))[1];
    instructions += static_cast<double>(cost) * countOf(result) /
                    vectorLanes(isa, elementOf(result));
    // A slice or gather reads no more than it gives.
    bool readsAll = llvm::isa<MatmulOp, ReduceOp, WinogradOutputOp>(op);
    for (Value operand : op.getOperands().drop_front(
             kernel.getUpdates() && result == kernel.getRoot()))
      if (llvm::isa<BlockArgument>(operand))
        bytes +=
            std::min(countOf(operand), countOf(readsAll ? operand : result)) *
            elementBytes(elementOf(operand));
  }
  return static_cast<int64_t>(
      std::min(std::max(instructions / 2, bytes / bytesPerCycle), 0x1p60));
}

std::pair<Value, Value>
shareOfTask(CodeBuilder &b, const KernelArguments &arguments, int64_t count) {
  Value task = b.convert(arguments.task, b.intType(64), true);
  Value tasks = b.convert(arguments.tasks, b.intType(64), true);
  auto startOf = [&](Value i) { return b.div(b.mul(i, count), tasks, true); };
  return {startOf(task), startOf(b.add(task, 1))};
}

KernelEmitter::KernelEmitter(KernelOp kernel, Block *entry,
                             KernelArguments arguments, const IsaInfo &isa,
                             bool optimize)
    : b(kernel.getLoc(), entry, isa), scalars(b, optimize),
      reader(b, scalars, optimize), kernel(kernel),
      arguments(std::move(arguments)), optimize(optimize),
      worthwhileTasks(std::min(estimateCycles(kernel, isa) / minCyclesPerTask,
                               taskLimit)) {}

int64_t KernelEmitter::lanesFor(Type element) const {
  return optimize ? vectorLanes(b.getIsa(), element) : 1;
}

int64_t KernelEmitter::chooseRun(const Piece &piece) const {
  int64_t run = std::gcd(evenRunOf(piece.source), piece.placement.innerSize());
  return run < minVectorRun ? countOf(piece.source) : run;
}

int64_t KernelEmitter::elementwiseCost() {
  int64_t cost = 0;
  for (Operation &op : getBody())
    cost += estimateCost(&op);
  return cost;
}

Value KernelEmitter::reserveScratch(int64_t bytes) {
  Value start =
      b.advance(arguments.scratch, b.intType(8), b.i64(traits.scratchBytes));
  traits.scratchBytes += llvm::alignTo(bytes, bufferAlignment);
  return start;
}

Value KernelEmitter::getStagingArea() {
  // Lanes are counted for f32, and the widest type has twice the bytes.
  if (!stagingArea)
    stagingArea = b.allocate(maxStagedVectors * 2 * b.getIsa().vectorBytes);
  return stagingArea;
}

void KernelEmitter::forEachUnit(int64_t count, function_ref<void(Index)> body) {
  if (worthwhileTasks < 2 && !getBands())
    return b.forEach(count, body);
  traits.maxTasks = std::max(traits.maxTasks, std::min(count, worthwhileTasks));
  auto [begin, end] = shareOfTask(b, arguments, count);
  b.loop(begin, end, {}, [&](Value unit, Values none) {
    body(b.variable(unit, count));
    return none;
  });
}

void KernelEmitter::write(const Piece &piece, const Index &index,
                          Value elements) {
  if (std::optional<Index> place = b.tryApply(piece.placement, index))
    return b.storeAt(elements, arguments.result, *place + piece.shift);
  b.forEach(index.lanes(), [&](const Index &lane) {
    write(piece, index.atLane(lane), b.extract(elements, b.valueOf(lane)));
  });
}

void KernelEmitter::finish(Value anchor, const Piece &piece, const Index &index,
                           Value elements) {
  std::optional<Index> place = index;
  if (ViewOp view = findPermutation(anchor, piece.source)) {
    std::optional<StridedMap> back = view.getMap().invert(countOf(anchor));
    place = back ? b.tryApply(*back, index) : std::nullopt;
    reader.bindSourceIndex(view, index);
  }
  if (!place) {
    assert(index.hasLanes() && "fusion checked that the view can be inverted");
    return b.forEach(index.lanes(), [&](const Index &lane) {
      finish(anchor, piece, index.atLane(lane),
             b.extract(elements, b.valueOf(lane)));
    });
  }
  reader.bindElements(anchor, elements);
  write(piece, *place, reader.read(piece.source, *place));
}

void KernelEmitter::emitPiece(const Piece &piece) {
  for (Operation &op : getBody()) {
    if (auto matmul = dyn_cast<MatmulOp>(op); matmul && optimize)
      return emitTiles(*this, piece, matmul);
    if (auto winograd = dyn_cast<WinogradOutputOp>(op))
      return emitWinogradOutput(*this, piece, winograd);
  }
  if (kernel.getRow())
    return emitRows(*this, piece, kernel.getRow());
  emitElementwise(*this, piece);
}

/// Fills all but the placed elements. Each axis has up to three slabs, which
/// cover what the axes before it have left.
void KernelEmitter::emitPadding(PadOp pad) {
  Value fill = reader.read(pad.getValue(), 0);
  int64_t lanes = lanesFor(elementOf(pad));
  Shape interior = valuesOr(pad.getInterior(), rankOf(pad), 0);
  Shape dense = rowMajorStrides(shapeOf(pad));
  Shape sizes;
  Shape strides;
  int64_t offset = 0;
  for (auto [padded, size, low, high, gap, unit] :
       llvm::zip(shapeOf(pad), shapeOf(pad.getX()), pad.getLow(), pad.getHigh(),
                 interior, dense)) {
    int64_t step = (gap + 1) * unit;
    auto fillSlabs = [&](int64_t start, int64_t width, int64_t count) {
      if (width == 0 || count == 0)
        return;
      StridedMap slabs(
          llvm::to_vector(llvm::concat<const int64_t>(sizes, ArrayRef(count))),
          llvm::to_vector(llvm::concat<const int64_t>(strides, ArrayRef(step))),
          offset + start * unit);
      forEachUnit(slabs.size(), [&](const Index &slab) {
        Index first = b.tryApply(slabs, slab).value_or(0);
        b.forEachVector(width * unit, lanes, [&](const Index &i) {
          b.storeAt(fill, arguments.result, first + i);
        });
      });
    };
    fillSlabs(0, low, 1);
    fillSlabs(low + 1, gap, size - 1);
    fillSlabs(padded - high, high, 1);
    sizes.push_back(size);
    strides.push_back(step);
    offset += low * unit;
  }
}

void KernelEmitter::emitRoot(Operation *root) {
  Value result = root->getResult(0);
  TypeSwitch<Operation *>(root)
      .Case([&](PadOp pad) {
        emitPadding(pad);
        emitPiece({pad.getX(), placementOf(pad)});
      })
      .Case([&](ConcatOp concat) {
        Shape starts(rankOf(result), 0);
        int64_t axis = resolveAxis(concat.getAxis(), rankOf(result));
        for (Value piece : concat.getInputs()) {
          emitElementwise(*this,
                          {piece, StridedMap::block(shapeOf(result), starts,
                                                    shapeOf(piece))});
          starts[axis] += shapeOf(piece)[axis];
        }
      })
      .Case([&](DynamicUpdateSliceOp op) {
        ArrayRef<int64_t> block = shapeOf(op.getUpdate());
        emitElementwise(*this,
                        {op.getUpdate(),
                         StridedMap::block(shapeOf(result), {}, block),
                         reader.locateBlock(result, op.getStarts(), block)});
      })
      .Case([&](CopyOp op) { emitPiece(Piece::whole(op.getSource())); })
      .Case([&](ScatterOp op) { emitScatter(*this, op); })
      .Case([&](CumsumOp op) { emitScan(*this, op.getX(), ScalarOp::Add); })
      .Case([&](CumprodOp op) { emitScan(*this, op.getX(), ScalarOp::Mul); })
      .Case([&](ArgsortOp op) { emitArgsort(*this, op); })
      .Case([&](WinogradInputOp op) { emitWinogradInput(*this, op); })
      .Default([&](Operation *) { emitPiece(Piece::whole(result)); });
}

KernelTraits KernelEmitter::emit() {
  scalars.initializeStatus();
  for (auto [input, pointer] :
       llvm::zip_equal(getBody().getArguments(), arguments.inputs))
    reader.bindMemory(input, pointer);
  for (Operation &op : getBody())
    if (isDynamicView(&op))
      reader.resolveStarts(&op);
  emitRoot(kernel.getRoot().getDefiningOp());
  b.returnValue(scalars.getStatus());
  traits.canFail = scalars.canFail();
  return traits;
}

} // namespace gcomp
