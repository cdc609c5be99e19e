//===- MovementRules.cpp - Merges ops that move data ----------------------===//

#include "Rules.h"

#include "gcomp/Dialect/Graph/TensorOps.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

/// Each slice searches the inputs of its concat, so only short lists are tried.
constexpr unsigned maxSearchedInputs = 64;
/// The same for a chain of updates, one from each trip of an unrolled loop.
constexpr unsigned maxSearchedUpdates = 256;

static Value simplifyReshape(GraphBuilder &b, ReshapeOp op) {
  if (auto inner = op.getX().getDefiningOp<ReshapeOp>())
    return b.reshape(inner.getX(), shapeOf(op));
  return op.getX().getType() == op.getType() ? op.getX() : Value();
}

static Value simplifyTranspose(GraphBuilder &b, TransposeOp op) {
  Value x = op.getX();
  SmallVector<int64_t> perm = op.getPermutation();
  if (auto inner = x.getDefiningOp<TransposeOp>()) {
    SmallVector<int64_t> first = inner.getPermutation();
    for (int64_t &axis : perm)
      axis = first[axis];
    return b.transpose(inner.getX(), perm);
  }
  if (auto inner = x.getDefiningOp<BroadcastOp>()) {
    Shape shape(rankOf(x) - rankOf(inner.getX()), 1);
    llvm::append_range(shape, shapeOf(inner.getX()));
    return b.broadcast(b.transpose(b.reshape(inner.getX(), shape), perm),
                       shapeOf(op));
  }
  llvm::erase_if(perm, [&](int64_t axis) { return shapeOf(x)[axis] == 1; });
  return llvm::is_sorted(perm) ? b.reshape(x, shapeOf(op)) : nullptr;
}

static Value simplifyBroadcast(GraphBuilder &b, BroadcastOp op) {
  if (auto inner = op.getX().getDefiningOp<BroadcastOp>())
    return b.broadcast(inner.getX(), shapeOf(op));
  return countOf(op.getX()) == countOf(op) ? b.reshape(op.getX(), shapeOf(op))
                                           : nullptr;
}

/// The slice, taken from the one input of `concat` that holds all of it.
static Value sliceOneInput(GraphBuilder &b, ConcatOp concat, Shape starts,
                           ArrayRef<int64_t> shape, ArrayRef<int64_t> steps) {
  if (concat->getNumOperands() > maxSearchedInputs)
    return nullptr;
  int64_t axis = resolveAxis(concat.getAxis(), rankOf(concat));
  for (Value input : concat.getInputs()) {
    int64_t size = shapeOf(input)[axis];
    if (starts[axis] < size) {
      int64_t last = starts[axis] + (shape[axis] - 1) * steps[axis];
      return last >= 0 && last < size ? b.slice(input, starts, shape, steps)
                                      : nullptr;
    }
    starts[axis] -= size;
  }
  return nullptr;
}

/// The values of constant `starts`, if `block` then lies inside `data`.
static std::optional<Shape> readStarts(ValueRange starts, Value data,
                                       Value block) {
  Shape values;
  for (auto [start, limit, size] :
       llvm::zip(starts, shapeOf(data), shapeOf(block))) {
    std::optional<HostTensor> known = getConstant(start);
    if (!known || known->getInt(0) < 0 || known->getInt(0) > limit - size)
      return std::nullopt;
    values.push_back(known->getInt(0));
  }
  return values;
}

/// The update that wrote exactly this block of `x`, as unrolled loops leave.
static Value findUpdate(Value x, ArrayRef<int64_t> starts,
                        ArrayRef<int64_t> shape) {
  for (unsigned depth = 0; depth < maxSearchedUpdates; ++depth) {
    auto op = x.getDefiningOp<DynamicUpdateSliceOp>();
    std::optional<Shape> written =
        op ? readStarts(op.getStarts(), x, op.getUpdate()) : std::nullopt;
    if (!written)
      return nullptr;
    ArrayRef<int64_t> sizes = shapeOf(op.getUpdate());
    if (ArrayRef(*written) == starts && sizes == shape)
      return op.getUpdate();
    bool overlaps = true;
    for (auto [first, size, start, count] :
         llvm::zip(*written, sizes, starts, shape))
      overlaps = overlaps && first < start + count && start < first + size;
    if (overlaps)
      return nullptr;
    x = op.getData();
  }
  return nullptr;
}

static Value simplifySlice(GraphBuilder &b, SliceOp op) {
  Value x = op.getX();
  int64_t rank = rankOf(x);
  ArrayRef<int64_t> shape = shapeOf(op);
  Shape starts(op.getStarts());
  Shape steps = valuesOr(op.getSteps(), rank, 1);
  for (auto [step, size] : llvm::zip(steps, shape))
    step = size == 1 ? 1 : step;
  if (llvm::count(steps, 1) == rank)
    if (Value whole = shape == shapeOf(x) ? x : findUpdate(x, starts, shape))
      return whole;
  if (auto concat = x.getDefiningOp<ConcatOp>())
    return sliceOneInput(b, concat, starts, shape, steps);
  auto inner = x.getDefiningOp<SliceOp>();
  if (!inner)
    return nullptr;
  for (auto [start, step, innerStart, innerStep] :
       llvm::zip(starts, steps, inner.getStarts(),
                 valuesOr(inner.getSteps(), rank, 1))) {
    start = innerStart + start * innerStep;
    step *= innerStep;
  }
  return b.slice(inner.getX(), starts, shape, steps);
}

static Value simplifyConcat(GraphBuilder &b, ConcatOp op) {
  SmallVector<Value> inputs(op.getInputs());
  llvm::erase_if(inputs, [](Value input) { return countOf(input) == 0; });
  if (inputs.size() > 1 && inputs.size() == op->getNumOperands())
    return nullptr;
  return b.concat(inputs, op.getAxis());
}

static Value gatherToSlice(GraphBuilder &b, GatherOp op) {
  std::optional<HostTensor> indices = getConstant(op.getIndices());
  if (!indices)
    return nullptr;
  int64_t axis = resolveAxis(op.getAxis(), rankOf(op.getData()));
  int64_t limit = shapeOf(op.getData())[axis];
  bool mayBeNegative = !isUnsigned(indices->getElementType());
  int64_t first = 0;
  int64_t step = 1;
  for (int64_t i = 0, count = indices->size(); i < count; ++i) {
    int64_t index = indices->getInt(i);
    index += index < 0 && mayBeNegative ? limit : 0;
    if (index < 0 || index >= limit)
      return nullptr;
    if (i == 0)
      first = index;
    else if (i == 1)
      step = index - first;
    if (step == 0 || index != first + i * step)
      return nullptr;
  }
  return b.reshape(
      b.sliceAxis(op.getData(), axis, first, indices->size(), step),
      shapeOf(op));
}

static Value simplifyDynamicSlice(GraphBuilder &b, DynamicSliceOp op) {
  std::optional<Shape> starts = readStarts(op.getStarts(), op.getData(), op);
  return starts ? b.slice(op.getData(), *starts, shapeOf(op)) : nullptr;
}

static Value simplifyUpdate(DynamicUpdateSliceOp op) {
  bool replacesAll = op.getUpdate().getType() == op.getType() &&
                     readStarts(op.getStarts(), op.getData(), op.getUpdate());
  return replacesAll ? op.getUpdate() : Value();
}

/// The input of `x`, if that is a `pad` with zeros that `window` now includes.
static Value absorbPadding(Value x, Window &window) {
  auto pad = x.getDefiningOp<PadOp>();
  if (!pad || getSplatValue(pad.getValue()) != 0.0 ||
      countOf(pad.getX()) == 0 ||
      llvm::count(valuesOr(pad.getInterior(), rankOf(x), 0), 0) != rankOf(x))
    return nullptr;
  for (int64_t axis : {int64_t{0}, window.channelAxis()})
    if (pad.getLow()[axis] != 0 || pad.getHigh()[axis] != 0)
      return nullptr;
  for (int64_t i = 0; i < window.rank(); ++i) {
    window.low[i] += pad.getLow()[window.spatialAxis(i)];
    window.high[i] += pad.getHigh()[window.spatialAxis(i)];
    if (std::max(window.low[i], window.high[i]) > maxElements)
      return nullptr;
  }
  return pad.getX();
}

Value simplifyMovement(GraphBuilder &b, Operation *op) {
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](ReshapeOp op) { return simplifyReshape(b, op); })
      .Case([&](TransposeOp op) { return simplifyTranspose(b, op); })
      .Case([&](BroadcastOp op) { return simplifyBroadcast(b, op); })
      .Case([&](SliceOp op) { return simplifySlice(b, op); })
      .Case([&](PadOp op) {
        return op.getX().getType() == op.getType() ? op.getX() : Value();
      })
      .Case([&](ConcatOp op) { return simplifyConcat(b, op); })
      .Case([&](GatherOp op) { return gatherToSlice(b, op); })
      .Case([&](DynamicSliceOp op) { return simplifyDynamicSlice(b, op); })
      .Case([&](DynamicUpdateSliceOp op) { return simplifyUpdate(op); })
      .Case([&](ConvOp op) {
        Window window = op.getGeometry();
        Value x = absorbPadding(op.getX(), window);
        return x ? b.conv(x, op.getW(), window, op.getGroups()) : nullptr;
      })
      .Case([&](SumPoolOp op) {
        Window window = op.getGeometry();
        Value x = absorbPadding(op.getX(), window);
        return x ? b.pool(ScalarOp::Add, x, window) : nullptr;
      })
      .Default([](Operation *) { return nullptr; });
}

} // namespace gcomp
