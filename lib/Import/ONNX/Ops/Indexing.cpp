//===- Indexing.cpp - Gathers and scatters --------------------------------===//

#include "../OpTable.h"
#include "Idioms.h"

#include "gcomp/Dialect/Graph/TensorOps.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

namespace {
/// Builds row-major positions from one coordinate per axis.
class FlatIndex {
public:
  FlatIndex(NodeBuilder &n, Ints shape)
      : n(n), shape(shape), strides(rowMajorStrides(shape)) {}

  /// A coordinate that is known to be in range.
  void addTrusted(int64_t axis, Value coordinate) {
    if (strides[axis] != 1)
      coordinate = n.mul(coordinate, strides[axis]);
    position = position ? n.add(position, coordinate) : coordinate;
  }

  /// A coordinate from the model, which may count from the end.
  void add(int64_t axis, Value coordinate) {
    coordinate = n.select(n.lt(coordinate, 0), n.add(coordinate, shape[axis]),
                          coordinate);
    Value inside = isBelow(n, coordinate, shape[axis]);
    valid = valid ? n.both(valid, inside) : inside;
    addTrusted(axis, coordinate);
  }

  /// A coordinate out of range gives a position out of range, so that the
  /// access fails rather than reach a neighbouring row.
  Value get() { return n.select(valid, position, product(shape)); }

private:
  NodeBuilder &n;
  Ints shape;
  Shape strides;
  Value position, valid;
};
} // namespace

static bool expectElementIndices(NodeBuilder &n, Value data, Value indices,
                                 int64_t axis) {
  if (!n.expectRank(indices, "indices", rankOf(data)))
    return false;
  for (int64_t other = 0; other < rankOf(data); ++other)
    n.expect(other == axis || shapeOf(indices)[other] <= shapeOf(data)[other],
             "indices no larger than " + describe(data) + " along axis " +
                 Twine(other) + ", found " + describe(indices));
  return !n.failed();
}

/// The vector that `indices` repeat along all other axes of `data`, if they do.
/// Whole slices then move, as in the update of a key-value cache.
static Value findSliceIndices(NodeBuilder &n, Value data, Value indices,
                              int64_t axis) {
  Shape whole(shapeOf(data));
  whole[axis] = shapeOf(indices)[axis];
  if (shapeOf(indices) != Ints(whole))
    return {};
  Value source = indices;
  while (auto broadcast = source.getDefiningOp<BroadcastOp>())
    source = broadcast.getX();
  int64_t sourceAxis = axis - (rankOf(data) - rankOf(source));
  int64_t size = sourceAxis < 0 ? 1 : shapeOf(source)[sourceAxis];
  if (size != whole[axis] || countOf(source) != size)
    return {};
  return flatten(n, source);
}

static Value getElementPositions(NodeBuilder &n, Value data, Value indices,
                                 int64_t axis) {
  FlatIndex index(n, shapeOf(data));
  for (int64_t other = 0; other < rankOf(data); ++other)
    if (int64_t size = shapeOf(indices)[other]; other != axis && size != 1)
      index.addTrusted(other,
                       alongAxis(n, n.iota({size}), other, rankOf(data)));
  index.add(axis, indices);
  return index.get();
}

Value gatherElements(NodeBuilder &n, Value data, Value indices, int64_t axis) {
  if (!expectElementIndices(n, data, indices, axis))
    return data;
  if (Value slices = findSliceIndices(n, data, indices, axis))
    return n.gather(data, slices, axis);
  return n.gather(flatten(n, data), getElementPositions(n, data, indices, axis),
                  0);
}

static void convertGather(NodeBuilder &n) {
  n.yield(n.gather(n.input(0), n.input(1), n.intAttr("axis", 0)));
}

static void convertGatherElements(NodeBuilder &n) {
  Value data = n.input(0);
  int64_t axis = n.checkAxis(n.intAttr("axis", 0), rankOf(data));
  n.yield(gatherElements(n, data, n.indexInput(1), axis));
}

namespace {
/// Adds up the updates of one scatter, and the data that they go to.
using Summer = function_ref<Value(Value data, Value updates)>;
} // namespace

/// The mean of each element and its updates, which number `count` together.
static Value averageFloats(NodeBuilder &n, Summer sum, Value data,
                           Value updates, Value count) {
  auto mean = [&](double scale) {
    auto widen = [&](Value x) {
      return n.mul(n.cast(x, n.getF64Type()), scale);
    };
    return n.div(sum(widen(data), widen(updates)),
                 n.mul(n.cast(count, n.getF64Type()), scale));
  };
  Value direct = mean(1);
  if (!elementOf(data).isF64())
    return n.cast(direct, elementOf(data));
  // Scaled down this far, no sum overflows.
  return n.select(n.lt(n.abs(direct), infinity), direct,
                  mean(0.5 / maxElements));
}

/// The same, rounded down. The two halves of 64 bits are added apart, so that
/// no sum overflows.
static Value averageIntegers(NodeBuilder &n, Summer sum, Value data,
                             Value updates, Value count) {
  constexpr int half = 32;
  Type u64 = n.getIntegerType(64, false);
  Type wide = isUnsigned(elementOf(data)) ? u64 : n.getI64Type();
  auto high = [&](Value x) { return shiftRight(n, n.cast(x, wide), half); };
  auto low = [&](Value x) { return takeBits(n, n.cast(x, u64), 0, half); };
  n.expect(llvm::isInt<half>(countOf(updates) + 1),
           "fewer than 2^31 updates for a mean of integers");
  Value highs = sum(high(data), high(updates));
  Value rest = floorMod(n, highs, n.cast(count, wide));
  Value upper = n.div(n.sub(highs, rest), n.cast(count, wide));
  Value lows = n.add(shiftLeft(n, n.cast(rest, u64), half),
                     sum(low(data), low(updates)));
  return n.cast(n.add(shiftLeft(n, n.cast(upper, u64), half),
                      n.div(lows, n.cast(count, u64))),
                elementOf(data));
}

/// A scatter with the node's `reduction`.
static Value scatterAndReduce(NodeBuilder &n, Value data, Value indices,
                              Value updates, int64_t axis) {
  StringRef reduction =
      n.choiceAttr("reduction", {"none", "add", "mul", "max", "min", "mean"});
  Type element = elementOf(data);
  if (!n.expect(elementOf(updates) == element, "updates of the type of " +
                                                   describe(data) + ", found " +
                                                   describe(updates)) ||
      !n.expect(!isBool(element) || reduction != "mean",
                "numbers for a mean, found " + describe(data)))
    return data;
  if (isBool(element) && reduction != "none") {
    bool any = reduction == "add" || reduction == "max";
    Value bytes = n.cast(data, n.getI8Type());
    return n.cast(n.scatter(bytes, indices, n.cast(updates, n.getI8Type()),
                            axis, any ? "max" : "min"),
                  element);
  }
  if (reduction != "mean")
    return n.scatter(data, indices, updates, axis, reduction);
  auto sum = [&](Value into, Value terms) {
    return n.scatter(into, indices, terms, axis, "add");
  };
  Value count = sum(n.splat(n.getI64Type(), shapeOf(data), 1),
                    n.splat(n.getI64Type(), shapeOf(updates), 1));
  return isFloat(element) ? averageFloats(n, sum, data, updates, count)
                          : averageIntegers(n, sum, data, updates, count);
}

static void convertScatterElements(NodeBuilder &n) {
  Value data = n.input(0);
  Value indices = n.indexInput(1);
  Value updates = n.input(2);
  int64_t axis = n.checkAxis(n.intAttr("axis", 0), rankOf(data));
  if (!expectElementIndices(n, data, indices, axis) ||
      !n.expectShape(updates, "updates", shapeOf(indices)))
    return;
  if (Value slices = findSliceIndices(n, data, indices, axis)) {
    n.yield(scatterAndReduce(n, data, slices, updates, axis));
    return;
  }
  Value positions = getElementPositions(n, data, indices, axis);
  n.yield(
      n.reshape(scatterAndReduce(n, flatten(n, data), positions, updates, 0),
                shapeOf(data)));
}

/// `data` with the axes that the last axis of `indices` addresses, and the
/// batch axes before them, merged into one; and the positions along that axis.
static std::pair<Value, Value> mergeIndexedAxes(NodeBuilder &n, Value data,
                                                Value indices, int64_t batch) {
  int64_t last = rankOf(indices) - 1;
  if (!n.expect(batch >= 0 && batch <= last &&
                    batch + shapeOf(indices).back() <= rankOf(data) &&
                    shapeOf(indices).take_front(batch) ==
                        shapeOf(data).take_front(batch),
                "indices whose last axis holds coordinates in " +
                    describe(data) + " after " + Twine(batch) +
                    " batch axes, found " + describe(indices)))
    return {data, indices};
  int64_t depth = batch + shapeOf(indices).back();
  // An index without coordinates addresses the whole tensor.
  if (depth == 0)
    return {unsqueeze(n, data, 0),
            n.splat(n.getI64Type(), shapeOf(indices).drop_back(), 0)};
  if (!n.expect(depth > batch, "indices with at least one coordinate"))
    return {data, indices};
  if (depth == 1)
    return {data, squeeze(n, indices, last)};

  Ints indexed = shapeOf(data).take_front(depth);
  FlatIndex index(n, indexed);
  for (int64_t axis = 0; axis < batch; ++axis)
    index.addTrusted(axis, alongAxis(n, n.iota({indexed[axis]}), axis, last));
  for (int64_t axis = batch; axis < depth; ++axis)
    index.add(axis, pick(n, indices, last, axis - batch));
  return {reshapeAxes(n, data, 0, depth, {product(indexed)}), index.get()};
}

static void convertGatherND(NodeBuilder &n) {
  auto [rows, positions] = mergeIndexedAxes(n, n.input(0), n.indexInput(1),
                                            n.intAttr("batch_dims", 0));
  n.yield(n.gather(rows, positions, 0));
}

static void convertScatterND(NodeBuilder &n) {
  Value data = n.input(0);
  auto [rows, positions] = mergeIndexedAxes(n, data, n.indexInput(1), 0);
  n.yield(n.reshape(scatterAndReduce(n, rows, positions, n.input(2), 0),
                    shapeOf(data)));
}

static void convertTensorScatter(NodeBuilder &n) {
  Value cache = n.input(0);
  Value update = n.input(1);
  Ints shape = shapeOf(cache);
  int64_t axis = n.checkAxis(n.intAttr("axis", -2), rankOf(cache));
  if (!n.expect(axis > 0, "a sequence axis after the batch axis") ||
      !n.expectRank(update, "an update", rankOf(cache)))
    return;
  int64_t length = shapeOf(update)[axis];
  Value starts =
      n.has(2) ? n.indexInput(2) : n.splat(n.getI64Type(), {shape[0]}, 0);
  if (!n.expectShape(starts, "write indices", {shape[0]}))
    return;

  Value places = n.add(alongAxis(n, starts, 0, axis + 1), n.iota({length}));
  if (n.choiceAttr("mode", {"linear", "circular"}) == "circular")
    places = floorMod(n, places, shape[axis]);
  Ints outer = shape.take_front(axis);
  Shape merged = {product(outer), shape[axis]};
  FlatIndex index(n, merged);
  index.addTrusted(0, n.reshape(n.iota({merged[0]}), join({outer, {1}})));
  index.add(1, places);
  Value rows = reshapeAxes(n, cache, 0, axis + 1, {product(merged)});
  n.yield(n.reshape(n.scatter(rows, index.get(), update, 0), shape));
}

static void convertReverseSequence(NodeBuilder &n) {
  Value x = n.input(0);
  Value lengths = n.indexInput(1);
  int64_t rank = rankOf(x);
  Shape axes = n.checkAxes(
      {n.intAttr("batch_axis", 1), n.intAttr("time_axis", 0)}, rank);
  if (n.failed() || !n.expectShape(lengths, "lengths", {shapeOf(x)[axes[0]]}))
    return;
  // Whole slices move, along the axes after these two.
  int64_t depth = std::max(axes[0], axes[1]) + 1;
  Ints leading = shapeOf(x).take_front(depth);
  Value time = n.iota(leading, axes[1]);
  lengths = alongAxis(n, lengths, axes[0], depth);
  Value source =
      n.select(n.lt(time, lengths), n.sub(n.sub(lengths, 1), time), time);
  FlatIndex index(n, leading);
  for (int64_t axis = 0; axis < depth; ++axis)
    if (axis != axes[1])
      index.addTrusted(axis, n.iota(leading, axis));
  index.add(axes[1], source);
  n.yield(n.gather(reshapeAxes(n, x, 0, depth, {product(leading)}), index.get(),
                   0));
}

/// The row-major positions where the known input `i` is not zero.
static Shape findNonZero(NodeBuilder &n, size_t i) {
  Shape positions;
  for (auto [position, value] : llvm::enumerate(n.knownFloats(i)))
    if (value != 0)
      positions.push_back(static_cast<int64_t>(position));
  return positions;
}

Value getCoordinates(NodeBuilder &n, Value positions, Ints shape) {
  Value strides = unsqueeze(n, n.indices(rowMajorStrides(shape)), 1);
  Value sizes = unsqueeze(n, n.indices(shape), 1);
  return n.binary(ScalarOp::Rem, n.div(positions, strides), sizes);
}

static void convertNonZero(NodeBuilder &n) {
  Value positions = n.indices(findNonZero(n, 0));
  n.yield(n.fold(getCoordinates(n, positions, shapeOf(n.input(0)))));
}

static void convertCompress(NodeBuilder &n) {
  Value x = n.hasAttr("axis") ? n.input(0) : flatten(n, n.input(0));
  n.yield(n.gather(x, n.indices(findNonZero(n, 1)), n.intAttr("axis", 0)));
}

OpFamily getIndexingOps() {
  static const OpEntry ops[] = {
      {"Compress", 9, 2, convertCompress, "axis",
       "Known: `condition`, or see [Masks](#masks)."},
      {"Gather", 1, 2, convertGather, "axis"},
      {"GatherElements", 11, 2, convertGatherElements, "axis"},
      {"GatherND", 11, 2, convertGatherND, "batch_dims"},
      {"NonZero", 9, 1, convertNonZero, "",
       "Known: the input, or see [Masks](#masks)."},
      {"ReverseSequence", 10, 2, convertReverseSequence,
       "batch_axis time_axis"},
      {"Scatter", 9, 3, convertScatterElements, "axis"},
      {"ScatterElements", 11, 3, convertScatterElements, "axis reduction"},
      {"ScatterND", 11, 3, convertScatterND, "reduction"},
      {"TensorScatter", 24, 3, convertTensorScatter, "axis mode"},
  };
  return ops;
}

} // namespace gcomp::onnx
