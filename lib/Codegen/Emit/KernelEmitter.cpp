//===- KernelEmitter.cpp - The code of one kernel -------------------------===//

#include "Emit/KernelEmitter.h"

#include "KernelOps.h"

#include "gcomp/Dialect/Exec/SizeOps.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace gcomp::exec;
using namespace gcomp::graph;

namespace gcomp {

std::pair<Value, Value>
shareOfTask(CodeBuilder &b, const KernelArguments &arguments, Operand count) {
  Value task = b.convert(arguments.task, b.intType(64), true);
  Value tasks = b.convert(arguments.tasks, b.intType(64), true);
  auto startOf = [&](Value i) { return b.div(b.mul(i, count), tasks, true); };
  return {startOf(task), startOf(b.add(task, 1))};
}

KernelEmitter::KernelEmitter(KernelOp kernel, Block *entry,
                             KernelArguments arguments, const Machine &machine,
                             bool vectorMath)
    : b(kernel.getLoc(), entry, machine), scalars(b, vectorMath),
      reader(b, scalars), kernel(kernel), arguments(std::move(arguments)),
      schedule(kernel.getScheduleAttr()),
      sweep(kernel.getBand() ? Sweep::of(kernel) : std::nullopt) {}

Value KernelEmitter::getScratch(int64_t offset) {
  return b.advance(arguments.scratch, b.intType(8), b.i64(offset));
}

Value KernelEmitter::getStagingArea() {
  // Lanes are counted for f32, and the widest type has twice the bytes.
  if (!stagingArea)
    stagingArea = b.allocate(maxStagedVectors * 2 * b.getMachine().vectorBytes);
  return stagingArea;
}

std::pair<Value, Value> KernelEmitter::getSteps() {
  return {b.convert(arguments.task, b.intType(64), true),
          b.convert(arguments.tasks, b.intType(64), true)};
}

void KernelEmitter::forEachUnit(int64_t count, function_ref<void(Index)> body) {
  if (sweep) {
    assert(count % sweep->steps() == 0 && "a step is whole units");
    int64_t each = count / sweep->steps();
    auto [first, last] = getSteps();
    return b.forEachIn(b.mul(first, each), b.mul(last, each), count, body);
  }
  if (schedule.getTasks() < 2)
    return b.forEach(count, body);
  traits.maxTasks =
      std::max(traits.maxTasks, std::min(count, schedule.getTasks()));
  auto [begin, end] = shareOfTask(b, arguments, count);
  b.forEachIn(begin, end, count, body);
}

void KernelEmitter::forEachLive(const LiveUnits &units,
                                function_ref<void(Index)> body) {
  if (units.isWhole())
    return forEachUnit(units.size(), body);
  auto run = [&](const Index &unit, Value) { body(unit); };
  if (sweep) {
    int64_t each = units.size() / sweep->steps();
    auto [first, last] = getSteps();
    Value begin = units.rankOf(b, b.mul(first, each));
    return units.forEach(b, begin, units.rankOf(b, b.mul(last, each)), run);
  }
  if (schedule.getTasks() < 2)
    return units.forEach(b, body);
  traits.maxTasks =
      std::max(traits.maxTasks, std::min(units.size(), schedule.getTasks()));
  auto [begin, end] = shareOfTask(b, arguments, units.total(b));
  units.forEach(b, begin, end, run);
}

void KernelEmitter::forEachUnit(ArrayRef<LiveUnits> axes,
                                function_ref<void(ArrayRef<Index>)> body) {
  Shape sizes;
  for (const LiveUnits &axis : axes)
    sizes.push_back(axis.size());
  forEachLive(LiveUnits::join(axes), [&](const Index &unit) {
    body(sizes.empty() ? SmallVector<Index>() : b.split(unit, sizes));
  });
}

/// Runs `body` on those of the `slabs` of padding that go with this call.
void KernelEmitter::forEachSlab(const StridedMap &slabs,
                                function_ref<void(Index)> body) {
  if (!sweep)
    return forEachUnit(slabs.size(), body);
  auto slabsBefore = [&](Value step) {
    if (sweep->write)
      return countBelow(b, slabs, sweep->writtenBefore(b, step));
    Value share =
        b.mul(step, llvm::divideCeilSigned(slabs.size(), sweep->steps()));
    return lesser(b, share, b.i64(slabs.size()));
  };
  auto [first, last] = getSteps();
  Value begin = slabsBefore(first);
  b.forEachIn(begin, slabsBefore(last), slabs.size(), body);
}

void KernelEmitter::write(const Piece &piece, const Index &index,
                          Value elements) {
  std::optional<Index> place = b.tryApply(piece.placement, index);
  if (place && sweep)
    place = b.tryWrap(*place, kernel.getRings().front());
  if (place)
    return b.storeAt(elements, arguments.result, *place + shift);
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

void KernelEmitter::whenNeeded(const Index &first, int64_t span,
                               function_ref<void()> body) {
  Value isNeeded;
  Extents needed = getRecordedExtents(kernel);
  for (const auto &[period, count] : needed.list()) {
    if (period % span != 0)
      continue;
    Value end = emitCount(b, count, period,
                          [&](Value size) { return reader.read(size, 0); });
    Value isBelow = b.lt(b.valueOf(b.divide(first, period).remainder), end);
    isNeeded = isNeeded ? b.bitAnd(isNeeded, isBelow) : isBelow;
  }
  return isNeeded ? b.when(isNeeded, body) : body();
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
      forEachSlab(slabs, [&](const Index &slab) {
        Index first = b.tryApply(slabs, slab).value_or(0);
        whenNeeded(first, padded * unit, [&] {
          b.forEachVector(width * unit, lanes, [&](const Index &i) {
            write(Piece::whole(pad), first + i, fill);
          });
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

void KernelEmitter::emitOwnNest(const Piece &piece) {
  Operation *anchor = kernel.getAnchor();
  TypeSwitch<Operation *>(anchor ? anchor : kernel.getRoot().getDefiningOp())
      .Case([&](ScatterOp op) { emitScatter(*this, op); })
      .Case<ReadBlockOp, WriteBlockOp, CompactOp, SpreadOp>(
          [&](Operation *op) { emitBlockCopy(*this, op); })
      .Case([&](CumsumOp op) { emitScan(*this, op.getX(), ScalarOp::Add); })
      .Case([&](CumprodOp op) { emitScan(*this, op.getX(), ScalarOp::Mul); })
      .Case([&](WinogradInputOp op) { emitWinogradInput(*this, op); })
      .Case([&](WinogradOutputOp op) { emitWinogradOutput(*this, piece, op); })
      .DefaultUnreachable("an op of this kind needs an emitter");
}

void KernelEmitter::emitNest(const Piece &piece, Attribute nest) {
  TypeSwitch<Attribute>(nest)
      .Case([&](VectorsAttr nest) { emitVectors(*this, piece, nest); })
      .Case([&](SquaresAttr nest) { emitSquares(*this, piece, nest); })
      .Case([&](RowsAttr nest) { emitRows(*this, piece, nest); })
      .Case([&](TilesAttr nest) { emitTiles(*this, piece, nest); })
      .Case([&](AttendAttr nest) { emitAttention(*this, piece, nest); })
      .Case([&](WalksAttr nest) { emitWalks(*this, nest); })
      .Case([&](SortAttr nest) { emitSort(*this, nest); })
      .Case([&](OwnAttr) { emitOwnNest(piece); })
      .DefaultUnreachable("the verifier knows no other nest");
}

KernelTraits KernelEmitter::emit() {
  scalars.initializeStatus();
  Block &body = kernel.getBody().front();
  for (auto [i, pointer] : llvm::enumerate(arguments.inputs))
    reader.bindMemory(body.getArgument(i), pointer, 0,
                      sweep ? kernel.getRings()[i + 1] : 0);
  for (Operation &op : body)
    if (isDynamicView(&op))
      reader.resolveStarts(&op);

  Value root = kernel.getRoot();
  if (auto pad = root.getDefiningOp<PadOp>())
    emitPadding(pad);
  if (auto op = root.getDefiningOp<DynamicUpdateSliceOp>())
    shift =
        reader.locateBlock(op, root, op.getStarts(), shapeOf(op.getUpdate()));
  for (auto [piece, nest] : llvm::zip(kernel.getPieces(), schedule.getNests()))
    emitNest(piece, nest);
  b.returnValue(scalars.getStatus());
  traits.canFail = scalars.canFail();
  return traits;
}

} // namespace gcomp
