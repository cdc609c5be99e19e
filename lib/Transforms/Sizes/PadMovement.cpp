//===- PadMovement.cpp - Ops that move data, on padded tensors ------------===//
//
// Where live elements stay at the front of each axis, the op is itself. Other
// cases copy a block, or take a detour through the dense layout.
//
//===----------------------------------------------------------------------===//

#include "Padding.h"

#include "gcomp/Dialect/Exec/SizeOps.h"
#include "gcomp/Dialect/Graph/TensorOps.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

using Operands = MutableArrayRef<Padded>;

static Value readBlock(Padding &b, const Padded &x, ValueRange starts,
                       ArrayRef<Size> sizes) {
  Value data = b.maskAll(x, nullptr);
  SmallVector<Value> counts = b.valuesOf(sizes);
  if (b.failed())
    return data;
  Shape shape = b.boundsOf(sizes);
  for (auto [length, most] : llvm::zip(shape, shapeOf(data)))
    length = std::min(length, most);
  return exec::ReadBlockOp::create(b, data, starts, counts, shape);
}

static Value writeBlock(Padding &b, Value data, const Padded &update,
                        ValueRange starts) {
  SmallVector<Value> counts = b.valuesOf(update.sizes);
  if (b.failed())
    return data;
  return exec::WriteBlockOp::create(b, data, update.data, starts, counts);
}

//===----------------------------------------------------------------------===//
// Reshapes
//===----------------------------------------------------------------------===//

/// Whether the live elements are the first in row-major order.
static bool isDense(ArrayRef<Size> sizes) {
  sizes = sizes.drop_while([](const Size &size) { return size == 1; });
  return sizes.empty() || !isVarying(sizes.drop_front());
}

/// Cuts both lists into as many runs of axes as it can, of which all but one
/// have equal products for certain. Gives the lengths of each pair of runs.
static SmallVector<std::pair<size_t, size_t>> matchAxes(ArrayRef<Size> from,
                                                        ArrayRef<Size> to) {
  auto findRun = [&](auto take) -> std::optional<std::pair<size_t, size_t>> {
    for (size_t i = 1; i <= from.size(); ++i)
      for (size_t j = 1; j <= to.size(); ++j)
        if (productOf(take(from, i)) == productOf(take(to, j)))
          return std::pair(i, j);
    return std::nullopt;
  };
  SmallVector<std::pair<size_t, size_t>> runs;
  while (auto run = findRun(std::mem_fn(&ArrayRef<Size>::take_front))) {
    runs.push_back(*run);
    from = from.drop_front(run->first);
    to = to.drop_front(run->second);
  }
  size_t middle = runs.size();
  while (auto run = findRun(std::mem_fn(&ArrayRef<Size>::take_back))) {
    runs.insert(runs.begin() + middle, *run);
    from = from.drop_back(run->first);
    to = to.drop_back(run->second);
  }
  runs.insert(runs.begin() + middle, {from.size(), to.size()});
  return runs;
}

/// Null unless each run of axes is dense on both sides, so that nothing moves.
static Value reshapeInPlace(Padding &b, const Padded &x, ArrayRef<Size> sizes) {
  ArrayRef<Size> from = x.sizes;
  ArrayRef<int64_t> lengths = shapeOf(x.data);
  Shape before;
  Shape after;
  Shape shape;
  std::optional<std::pair<Size, Size>> unproven;
  bool mayBeEmpty = false;
  for (auto [i, j] : matchAxes(from, sizes)) {
    ArrayRef<Size> run = sizes.take_front(j);
    if (!isDense(from.take_front(i)) || !isDense(run))
      return nullptr;
    Size count = productOf(from.take_front(i));
    if (count == productOf(run))
      mayBeEmpty |= count.lowest() <= 0;
    else
      unproven = {count, productOf(run)};
    before.push_back(product(lengths.take_front(i)));
    Shape own = b.boundsOf(run);
    for (auto [length, size] : llvm::zip(own, run))
      if (!size.isFixed())
        length = std::min(length, before.back() / (product(own) / length));
    after.push_back(product(own));
    shape.append(own);
    from = from.drop_front(i);
    lengths = lengths.drop_front(i);
    sizes = sizes.drop_front(j);
  }
  // Beside an empty run, the others need not agree.
  if (unproven && mayBeEmpty)
    return nullptr;
  if (unproven)
    b.requireEqual(unproven->first, unproven->second);
  if (before == after)
    return b.reshape(x.data, shape);
  return b.reshape(b.fit(b.reshape(x.data, before), after), shape);
}

static Value padReshape(Padding &b, const Padded &x, ArrayRef<Size> sizes) {
  Shape shape = b.boundsOf(sizes);
  if (product(shape) > 0 && countOf(x.data) > 0)
    if (Value result = reshapeInPlace(b, x, sizes))
      return result;
  b.requireEqual(productOf(x.sizes), productOf(sizes));
  Value dense = x.data;
  if (!isDense(x.sizes))
    dense = exec::CompactOp::create(b, dense, b.valuesOf(x.sizes));
  dense = b.reshape(dense, -1);
  if (countOf(dense) != product(shape))
    dense =
        b.maskAll({b.fit(dense, product(shape)), {productOf(sizes)}}, nullptr);
  dense = b.reshape(dense, shape);
  if (isDense(sizes) || b.failed())
    return dense;
  return exec::SpreadOp::create(b, dense, b.valuesOf(sizes));
}

//===----------------------------------------------------------------------===//
// Lookups and updates
//===----------------------------------------------------------------------===//

/// `indices` counted from the front of `size` elements, and still out of range
/// for any padding of them if they are for those.
static Value resolveIndices(Padding &b, Value indices, const Size &size) {
  Value count = b.valueOf(size);
  Value index = b.cast(indices, b.getI64Type());
  if (!isUnsigned(elementOf(indices)))
    index = b.select(b.lt(index, 0), b.add(index, count), index);
  return b.select(b.both(b.ge(index, 0), b.lt(index, count)), index,
                  maxElements + 1);
}

static Value padGather(Padding &b, Padded data, Padded indices, int64_t axis) {
  if (!data.sizes[axis].isFixed() || data.sizes[axis] == 0)
    indices.data = resolveIndices(b, indices.data, data.sizes[axis]);
  // Dead indices read the first slice.
  if (data.sizes[axis] == 0)
    data.data = b.fitAxis(data.data, axis, 1);
  return b.gather(b.maskAll(data, nullptr),
                  b.maskAll(indices, b.scalar(elementOf(indices.data), 0)),
                  axis);
}

/// Dead updates add 0, or else go to a slice that is added for them.
static Value padScatter(Padding &b, ScatterOp op, Operands operands) {
  Padded &data = operands[0];
  Padded &indices = operands[1];
  Padded &updates = operands[2];
  int64_t axis = resolveAxis(op.getAxis(), rankOf(data.data));
  int64_t indexRank = rankOf(indices.data);
  int64_t length = shapeOf(data.data)[axis];
  for (int64_t i = 0; i < std::ssize(updates.sizes); ++i) {
    bool isIndex = i >= axis && i < axis + indexRank;
    const Padded &source = isIndex ? indices : data;
    int64_t own = i < axis ? i : isIndex ? i - axis : i - indexRank + 1;
    b.align(updates, i, source.sizes[own], shapeOf(source.data)[own]);
  }
  updates.data = b.maskAll(updates, nullptr);
  if (isVarying(indices.sizes) || !data.sizes[axis].isFixed())
    indices.data = resolveIndices(b, indices.data, data.sizes[axis]);
  if (!isVarying(indices.sizes))
    return repeat(b, op, operands);
  if (op.getCombiner() == ScalarOp::Add && length > 0) {
    indices.data = b.maskAll(indices, b.index(0));
    for (int64_t i = axis; i < axis + indexRank; ++i)
      updates.data = b.mask(updates, i, b.identity(ScalarOp::Add, data.data));
    return repeat(b, op, operands);
  }
  indices.data = b.maskAll(indices, b.index(length));
  data.data = b.fitAxis(data.data, axis, length + 1);
  return b.fitAxis(repeat(b, op, operands), axis, length);
}

/// The starts as i64. One is -1 if the block does not lie inside `data`.
static SmallVector<Value> checkStarts(Padding &b, const Padded &data,
                                      Operands starts, ArrayRef<Size> block) {
  SmallVector<Value> checked;
  for (auto [given, size, limit] : llvm::zip(starts, block, data.sizes)) {
    Value start = b.cast(given.data, b.getI64Type());
    checked.push_back(
        b.select(b.le(start, b.valueOf(limit - size)), start, b.index(-1)));
  }
  return checked;
}

/// The block ops do not fail, so this does if a start is negative.
static void failIfNegative(Padding &b, MutableArrayRef<Value> starts) {
  for (Value &start : starts)
    start = b.gather(b.reshape(start, 1),
                     b.cast(b.lt(start, 0), b.getI64Type()), 0);
}

/// The shape of a padded `block` that fits `data` wherever the block does, if
/// each of its axes is fixed or whole.
static std::optional<Shape> findSafeBlock(const Padded &data,
                                          ArrayRef<Size> block) {
  Shape shape(shapeOf(data.data));
  for (auto [length, size, whole] : llvm::zip(shape, block, data.sizes)) {
    if (size.isFixed() ? size.highest() > length : size != whole)
      return std::nullopt;
    length = size.isFixed() ? size.highest() : length;
  }
  return shape;
}

static Value padDynamicSlice(Padding &b, Operands operands,
                             ArrayRef<Size> block) {
  const Padded &data = operands[0];
  SmallVector<Value> starts =
      checkStarts(b, data, operands.drop_front(), block);
  if (std::optional<Shape> shape = findSafeBlock(data, block))
    return b.dynamicSlice(b.maskAll(data, nullptr), starts, *shape);
  failIfNegative(b, starts);
  return readBlock(b, data, starts, block);
}

static Value padDynamicUpdate(Padding &b, Operands operands) {
  const Padded &data = operands[0];
  const Padded &update = operands[1];
  SmallVector<Value> starts =
      checkStarts(b, data, operands.drop_front(2), update.sizes);
  if (std::optional<Shape> shape = findSafeBlock(data, update.sizes))
    return b.dynamicUpdateSlice(
        data.data,
        b.maskAll({b.fit(update.data, *shape), update.sizes}, nullptr), starts);
  failIfNegative(b, starts);
  return writeBlock(b, data.data, update, starts);
}

//===----------------------------------------------------------------------===//
// Slices, pads and concats
//===----------------------------------------------------------------------===//

static void checkSlice(Padding &b, const Size &limit, const Size &start,
                       const Size &size, int64_t step) {
  Size last = start + (size - 1) * step;
  const Size &low = step > 0 ? start : last;
  const Size &high = step > 0 ? last : start;
  if (low.lowest() < 0 || !(high + 1).isAtMost(limit))
    b.require(b.either(b.eq(b.valueOf(size), 0),
                       b.both(b.ge(b.valueOf(low), 0),
                              b.lt(b.valueOf(high), b.valueOf(limit)))));
}

static Value sliceAxis(Padding &b, const Padded &x, int64_t axis,
                       const Size &start, const Size &size, int64_t step) {
  int64_t bound = b.boundOf(size);
  if (start.isFixed()) {
    int64_t first = start.highest();
    int64_t length = shapeOf(x.data)[axis];
    if (first >= length)
      return b.fitAxis(x.data, axis, 0);
    int64_t most = (step > 0 ? length - 1 - first : first) / std::abs(step) + 1;
    return b.sliceAxis(x.data, axis, first, std::min(bound, most), step);
  }
  if (step != 1)
    return padGather(
        b, x, {b.add(b.mul(b.iota(bound), step), b.valueOf(start)), {size}},
        axis);
  Sizes starts(x.sizes.size());
  Sizes block = x.sizes;
  starts[axis] = start;
  block[axis] = size;
  return readBlock(b, x, b.valuesOf(starts), block);
}

static Value padSlice(Padding &b, SliceOp op, Padded x) {
  Sizes starts = sizesOf(op.getStartsAttr());
  Sizes sizes = sizesOf(op.getResult());
  Shape steps = valuesOr(op.getSteps(), sizes.size(), 1);
  for (int64_t axis = 0; axis < std::ssize(sizes) && !b.failed(); ++axis) {
    checkSlice(b, x.sizes[axis], starts[axis], sizes[axis], steps[axis]);
    x.data = sliceAxis(b, x, axis, starts[axis], sizes[axis], steps[axis]);
    x.sizes[axis] = sizes[axis];
  }
  return x.data;
}

static Value padPad(Padding &b, PadOp op, Padded x, Value fill) {
  Sizes lows = sizesOf(op.getLowAttr());
  Sizes highs = sizesOf(op.getHighAttr());
  Shape shape = b.boundsOf(sizesOf(op.getResult()));
  Shape zeros(shape.size(), 0);
  Shape gaps = valuesOr(op.getInterior(), shape.size(), 0);
  for (const Size &amount : llvm::concat<const Size>(lows, highs))
    b.requireAtMost(0, amount);
  if (isVarying(lows)) {
    x.data = b.pad(x.data, fill, zeros, zeros, gaps);
    for (auto [size, gap] : llvm::zip(x.sizes, gaps))
      size = Size::max(size - 1, 0) * gap + size;
    return writeBlock(b, b.broadcast(fill, shape), x, b.valuesOf(lows));
  }
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis)
    if (highs[axis] != 0)
      x.data = b.mask(x, axis, fill);
  if (b.failed())
    return x.data;
  // No more is added than the bound has room for.
  Shape added = boundsOf(highs);
  for (auto [high, bound, low, length] :
       llvm::zip(added, shape, lows, shapeOf(x.data)))
    high = std::clamp<int64_t>(bound - low.highest() - length, 0, high);
  return b.pad(x.data, fill, lows, added, gaps);
}

static Value padConcat(Padding &b, ConcatOp op, Operands parts) {
  Sizes sizes = sizesOf(op.getResult());
  int64_t axis = resolveAxis(op.getAxis(), std::ssize(sizes));
  for (int64_t i = 0; i < std::ssize(sizes); ++i)
    if (i != axis)
      b.alignAxes(parts, std::ssize(sizes) - i, sizes[i]);
  // Parts have fixed places up to the first whose length varies.
  SmallVector<Value> placed;
  Sizes starts(sizes.size());
  while (!parts.empty() && starts[axis].isFixed()) {
    const Padded &part = parts.consume_front();
    placed.push_back(part.data);
    starts[axis] = starts[axis] + part.sizes[axis];
  }
  Value whole = b.concat(placed, axis);
  for (const Padded &part : parts) {
    whole = writeBlock(b, b.fitAxis(whole, axis, b.boundOf(sizes[axis])), part,
                       b.valuesOf(starts));
    starts[axis] = starts[axis] + part.sizes[axis];
  }
  return whole;
}

static Value padBroadcast(Padding &b, Padded x, ArrayRef<Size> sizes) {
  Shape shape = b.alignBroadcast(x, sizes);
  return b.broadcast(x.data, shape);
}

Value padMovement(Padding &b, Operation *op, Operands operands) {
  Sizes sizes = sizesOf(op->getResult(0));
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case([&](IotaOp op) { return b.iota(b.boundsOf(sizes), op.getAxis()); })
      .Case([&](ReshapeOp) { return padReshape(b, operands[0], sizes); })
      .Case([&](TransposeOp op) { return repeat(b, op, operands); })
      .Case([&](BroadcastOp) { return padBroadcast(b, operands[0], sizes); })
      .Case([&](SliceOp op) { return padSlice(b, op, operands[0]); })
      .Case([&](PadOp op) {
        return padPad(b, op, operands[0], operands[1].data);
      })
      .Case([&](ConcatOp op) { return padConcat(b, op, operands); })
      .Case([&](GatherOp op) {
        return padGather(b, operands[0], operands[1],
                         resolveAxis(op.getAxis(), rankOf(op.getData())));
      })
      .Case([&](ScatterOp op) { return padScatter(b, op, operands); })
      .Case([&](DynamicSliceOp) { return padDynamicSlice(b, operands, sizes); })
      .Case([&](DynamicUpdateSliceOp) { return padDynamicUpdate(b, operands); })
      .Default(Value());
}

} // namespace gcomp
