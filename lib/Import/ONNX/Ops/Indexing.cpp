//===- Indexing.cpp - Gathers and scatters --------------------------------===//

#include "../OpTable.h"
#include "Idioms.h"

#include "gcomp/Dialect/Graph/TensorOps.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

namespace {
/// Addresses the leading axes of a tensor by one position, from a coordinate
/// for each. Axes that vary count at their bounds, so the strides are fixed.
class FlatIndex {
public:
  FlatIndex(NodeBuilder &n, Value data, int64_t depth)
      : n(n), data(data), shape(sizesBefore(data, depth)), room(shape),
        strides(rowMajorStrides(boundsOf(shape))) {
    for (Size &size : llvm::drop_begin(room))
      size = size.highest();
  }

  /// The tensor with those axes merged into one.
  Value getRows() {
    Value padded = data;
    for (auto [axis, size] : llvm::enumerate(room))
      padded = resizeAxis(n, padded, static_cast<int64_t>(axis), size);
    return reshapeAxes(n, padded, 0, std::ssize(room), productOf(room));
  }
  /// The inverse of getRows().
  Value restore(Value rows) {
    return n.slice(reshapeAxes(n, rows, 0, 1, room), Sizes(rankOf(data)),
                   sizesOf(data));
  }

  /// A coordinate that is known to be in range.
  void addTrusted(int64_t axis, Value coordinate) {
    if (strides[axis] != 1)
      coordinate = n.mul(coordinate, strides[axis]);
    position = position ? n.add(position, coordinate) : coordinate;
  }

  /// A coordinate from the model, which may count from the end.
  void add(int64_t axis, Value coordinate) {
    coordinate = n.select(n.lt(coordinate, 0),
                          n.add(coordinate, n.index(shape[axis])), coordinate);
    Value inside = isBelow(n, coordinate, shape[axis]);
    valid = valid ? n.both(valid, inside) : inside;
    addTrusted(axis, coordinate);
  }

  /// A coordinate out of range gives a position out of range, so that the
  /// access fails rather than reach a neighbouring row.
  Value get() { return n.select(valid, position, productOf(room).highest()); }

private:
  NodeBuilder &n;
  Value data;
  Sizes shape, room;
  Shape strides;
  Value position, valid;
};
} // namespace

static bool expectElementIndices(NodeBuilder &n, Value data, Value indices,
                                 int64_t axis) {
  if (!n.expectRank(indices, "indices", rankOf(data)))
    return false;
  for (int64_t other = 0; other < rankOf(data); ++other)
    if (other != axis)
      n.expectAtMost(sizeOf(indices, other), sizeOf(data, other),
                     "indices no larger than " + describe(data) +
                         " along axis " + Twine(other) + ", found " +
                         describe(indices));
  return !n.failed();
}

/// The vector that `indices` repeat along all other axes of `data`, if they do.
/// Whole slices then move, as in the update of a key-value cache.
static Value findSliceIndices(NodeBuilder &n, Value data, Value indices,
                              int64_t axis) {
  Sizes whole = sizesOf(data);
  whole[axis] = sizeOf(indices, axis);
  if (sizesOf(indices) != whole)
    return {};
  Value source = indices;
  while (auto broadcast = source.getDefiningOp<BroadcastOp>())
    source = broadcast.getX();
  int64_t sourceAxis = axis - (rankOf(data) - rankOf(source));
  Size size = sourceAxis < 0 ? 1 : sizeOf(source, sourceAxis);
  if (size != whole[axis] || totalOf(source) != size)
    return {};
  return flatten(n, source);
}

static FlatIndex indexElements(NodeBuilder &n, Value data, Value indices,
                               int64_t axis) {
  FlatIndex index(n, data, rankOf(data));
  for (int64_t other = 0; other < rankOf(data); ++other)
    if (Size size = sizeOf(indices, other); other != axis && size != 1)
      index.addTrusted(other, alongAxis(n, n.iota(size), other, rankOf(data)));
  index.add(axis, indices);
  return index;
}

Value gatherElements(NodeBuilder &n, Value data, Value indices, int64_t axis) {
  if (!expectElementIndices(n, data, indices, axis))
    return data;
  if (Value slices = findSliceIndices(n, data, indices, axis))
    return n.gather(data, slices, axis);
  FlatIndex index = indexElements(n, data, indices, axis);
  return n.gather(index.getRows(), index.get(), 0);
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
  n.expect(llvm::isInt<half>(totalOf(updates).highest() + 1),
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
  Value count = sum(n.splat(n.getI64Type(), sizesOf(data), 1),
                    n.splat(n.getI64Type(), sizesOf(updates), 1));
  return isFloat(element) ? averageFloats(n, sum, data, updates, count)
                          : averageIntegers(n, sum, data, updates, count);
}

static void convertScatterElements(NodeBuilder &n) {
  Value data = n.input(0);
  Value indices = n.indexInput(1);
  Value updates = n.input(2);
  int64_t axis = n.checkAxis(n.intAttr("axis", 0), rankOf(data));
  if (!expectElementIndices(n, data, indices, axis) ||
      !n.expectShape(updates, "updates", sizesOf(indices)))
    return;
  if (Value slices = findSliceIndices(n, data, indices, axis)) {
    n.yield(scatterAndReduce(n, data, slices, updates, axis));
    return;
  }
  FlatIndex index = indexElements(n, data, indices, axis);
  n.yield(index.restore(
      scatterAndReduce(n, index.getRows(), index.get(), updates, 0)));
}

/// Calls `access` with `data` as rows and a position among them, for the axes
/// that the last axis of `indices` addresses and the batch axes before them. If
/// it `updates`, it gives new rows.
static Value accessRows(NodeBuilder &n, Value data, Value indices,
                        int64_t batch, bool updates,
                        function_ref<Value(Value, Value)> access) {
  int64_t last = rankOf(indices) - 1;
  std::string rule =
      ("indices whose last axis holds coordinates in " + describe(data) +
       " after " + Twine(batch) + " batch axes, found " + describe(indices))
          .str();
  if (!n.expect(batch >= 0 && batch <= last &&
                    batch + n.fixedSize(indices, last) <= rankOf(data),
                rule) ||
      !n.expectEqual(sizesBefore(indices, batch), sizesBefore(data, batch),
                     rule))
    return data;
  int64_t depth = batch + n.fixedSize(indices, last);
  // An index without coordinates addresses the whole tensor.
  if (depth == 0) {
    Value result =
        access(unsqueeze(n, data, 0),
               n.splat(n.getI64Type(), sizesBefore(indices, last), 0));
    return updates ? squeeze(n, result, 0) : result;
  }
  if (!n.expect(depth > batch, "indices with at least one coordinate"))
    return data;
  if (depth == 1)
    return access(data, squeeze(n, indices, last));

  FlatIndex index(n, data, depth);
  for (int64_t axis = 0; axis < batch; ++axis)
    index.addTrusted(axis,
                     alongAxis(n, n.iota(sizeOf(data, axis)), axis, last));
  for (int64_t axis = batch; axis < depth; ++axis)
    index.add(axis, pick(n, indices, last, axis - batch));
  Value result = access(index.getRows(), index.get());
  return updates ? index.restore(result) : result;
}

static void convertGatherND(NodeBuilder &n) {
  n.yield(accessRows(n, n.input(0), n.indexInput(1), n.intAttr("batch_dims", 0),
                     /*updates=*/false, [&](Value rows, Value positions) {
                       return n.gather(rows, positions, 0);
                     }));
}

static void convertScatterND(NodeBuilder &n) {
  n.yield(accessRows(n, n.input(0), n.indexInput(1), 0, /*updates=*/true,
                     [&](Value rows, Value positions) {
                       return scatterAndReduce(n, rows, positions, n.input(2),
                                               0);
                     }));
}

/// Addresses `x` at `places` along `axis`, and straight along its others
/// among the first `depth`.
static FlatIndex indexAlong(NodeBuilder &n, Value x, int64_t axis, Value places,
                            int64_t depth) {
  FlatIndex index(n, x, depth);
  for (int64_t other = 0; other < depth; ++other)
    if (other != axis)
      index.addTrusted(other,
                       alongAxis(n, n.iota(sizeOf(x, other)), other, depth));
  index.add(axis, places);
  return index;
}

static void convertTensorScatter(NodeBuilder &n) {
  Value cache = n.input(0);
  Value update = n.input(1);
  int64_t axis = n.checkAxis(n.intAttr("axis", -2), rankOf(cache));
  if (!n.expect(axis > 0, "a sequence axis after the batch axis") ||
      !n.expectRank(update, "an update", rankOf(cache)))
    return;
  Size batch = sizeOf(cache, 0);
  Value starts = n.has(2) ? n.indexInput(2) : n.splat(n.getI64Type(), batch, 0);
  if (!n.expectShape(starts, "write indices", batch))
    return;

  Value places =
      n.add(alongAxis(n, starts, 0, axis + 1), n.iota(sizeOf(update, axis)));
  if (n.choiceAttr("mode", {"linear", "circular"}) == "circular")
    places = floorMod(n, places, n.index(sizeOf(cache, axis)));
  FlatIndex index = indexAlong(n, cache, axis, places, axis + 1);
  n.yield(index.restore(n.scatter(index.getRows(), index.get(), update, 0)));
}

static void convertReverseSequence(NodeBuilder &n) {
  Value x = n.input(0);
  Value lengths = n.indexInput(1);
  int64_t rank = rankOf(x);
  Shape axes = n.checkAxes(
      {n.intAttr("batch_axis", 1), n.intAttr("time_axis", 0)}, rank);
  if (n.failed() || !n.expectShape(lengths, "lengths", sizeOf(x, axes[0])))
    return;
  // Whole slices move, along the axes after these two.
  int64_t depth = std::max(axes[0], axes[1]) + 1;
  Value time = n.iota(sizesBefore(x, depth), axes[1]);
  lengths = alongAxis(n, lengths, axes[0], depth);
  Value source =
      n.select(n.lt(time, lengths), n.sub(n.sub(lengths, 1), time), time);
  FlatIndex index = indexAlong(n, x, axes[1], source, depth);
  n.yield(n.gather(index.getRows(), index.get(), 0));
}

OpFamily getIndexingOps() {
  static const OpEntry ops[] = {
      {"Gather", 1, 2, convertGather, "axis"},
      {"GatherElements", 11, 2, convertGatherElements, "axis"},
      {"GatherND", 11, 2, convertGatherND, "batch_dims"},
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
