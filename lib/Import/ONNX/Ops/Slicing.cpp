//===- Slicing.cpp - Ops that cut or extend axes --------------------------===//

#include "../OpTable.h"
#include "Idioms.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

/// A list of integers, as a vector, that older opsets have as an attribute.
static Value getList(NodeBuilder &n, size_t input, StringRef name) {
  if (n.has(input) || !n.hasAttr(name))
    return flatten(n, n.indexInput(input));
  return n.indices(n.intsAttr(name));
}

/// The first element and the number of elements of Python's `start:end:step`
/// on an axis of `size`.
static std::pair<int64_t, int64_t> clampRange(int64_t start, int64_t end,
                                              int64_t step, int64_t size) {
  if (size == 0)
    return {0, 0};
  int64_t last = step > 0 ? size : size - 1;
  start = std::clamp<int64_t>(start < 0 ? start + size : start, 0, last);
  end =
      std::clamp<int64_t>(end < 0 ? end + size : end, step > 0 ? 0 : -1, last);
  int64_t distance = step > 0 ? end - start : start - end;
  return {start, distance > 0 ? ((distance - 1) / std::abs(step)) + 1 : 0};
}

/// `count` elements along `axis` from the run-time `start`. Bounds that ONNX
/// would clamp, and so give another shape, fail at run time.
static Value sliceAtRunTime(NodeBuilder &n, Value x, int64_t axis, Value start,
                            int64_t count) {
  if (n.failed())
    return x;
  Shape shape(shapeOf(x));
  Values starts(shape.size(), n.index(0));
  Value fromEnd = n.lt(start, -count);
  starts[axis] = n.select(fromEnd, n.add(start, shape[axis]), start);
  shape[axis] = count;
  return n.dynamicSlice(x, starts, shape);
}

static void convertSlice(NodeBuilder &n) {
  Value x = n.input(0);
  Value starts = getList(n, 1, "starts");
  Value ends = getList(n, 2, "ends");
  int64_t count = countOf(starts);
  if (!n.expect(count <= rankOf(x) && countOf(ends) == count,
                "one start and one end for some axes of " + describe(x) +
                    ", found " + describe(starts) + " and " + describe(ends)))
    return;
  Shape axes = n.checkAxes(
      n.knownIntsOrAttr(3, "axes").value_or(axisRange(0, count)), rankOf(x));
  Shape given = n.has(4) ? n.knownInts(4) : Shape(count, 1);
  for (int64_t &step : given)
    step = std::clamp(step, -maxElements, maxElements);
  if (!n.expectList(axes, "axes", count, 0) ||
      !n.expectList(given, "steps", count, -maxElements) ||
      !n.expect(!llvm::is_contained(given, 0), "no step of 0"))
    return;

  Shape firsts(rankOf(x), 0);
  Shape sizes(shapeOf(x));
  Shape steps(rankOf(x), 1);
  for (int64_t i = 0; i < count; ++i) {
    int64_t axis = axes[i];
    std::optional<int64_t> start = findKnownSum(n, Term{starts, i});
    std::optional<int64_t> end = findKnownSum(n, Term{ends, i});
    if (!start || !end) {
      int64_t length =
          findKnownSum(n, {{ends, i}, {starts, i, -1}}).value_or(-1);
      if (length < 0 || length > sizes[axis] || given[i] < 0) {
        n.failAsUnknown(n.concat({starts, ends}, 0), "the range");
        return;
      }
      x = sliceAtRunTime(n, x, axis, pick(n, starts, 0, i), length);
      start = 0;
      end = length;
    }
    std::tie(firsts[axis], sizes[axis]) =
        clampRange(*start, *end, given[i], sizes[axis]);
    steps[axis] = sizes[axis] > 1 ? given[i] : 1;
  }
  n.yield(n.slice(x, firsts, sizes, steps));
}

static void convertSplit(NodeBuilder &n) {
  Value x = n.input(0);
  int64_t axis = n.checkAxis(n.intAttr("axis", 0), rankOf(x));
  auto count = static_cast<int64_t>(n.outputCount());
  Shape sizes = n.knownIntsOrAttr(1, "split").value_or(Shape());
  if (!n.expect(n.intAttr("num_outputs", count) == count,
                "as many outputs as 'num_outputs' says, found " + Twine(count)))
    return;
  int64_t total = shapeOf(x)[axis];
  if (sizes.empty()) {
    int64_t chunk = llvm::divideCeilSigned(total, count);
    for (int64_t i = 0; i < count; ++i)
      sizes.push_back(std::clamp<int64_t>(total - (i * chunk), 0, chunk));
  }
  if (!n.expectList(sizes, "split", count, 0) ||
      !n.expect(llvm::sum_of(sizes) == total, "sizes that add up to " +
                                                  Twine(total) + ", found " +
                                                  formatShape(sizes)))
    return;
  Values parts;
  int64_t start = 0;
  for (int64_t size : sizes) {
    parts.push_back(n.sliceAxis(x, axis, start, size));
    start += size;
  }
  n.yield(parts);
}

/// Pads `axis` to `total` elements by looking each one up. `low` may be a
/// run-time value, and larger than the axis.
static Value padByLookup(NodeBuilder &n, Value x, int64_t axis, Value low,
                         int64_t total, StringRef mode, Operand fill) {
  int64_t size = shapeOf(x)[axis];
  Value position = n.sub(n.iota({total}), low);
  Value index = clamp(n, position, 0, size - 1);
  if (mode == "wrap") {
    index = floorMod(n, position, size);
  } else if (mode == "reflect" && size > 1) {
    Value phase = floorMod(n, position, 2 * (size - 1));
    index = n.min(phase, n.sub(2 * (size - 1), phase));
  }
  Value padded = n.gather(x, n.fold(index), axis);
  if (mode != "constant")
    return padded;
  return n.select(alongAxis(n, isBelow(n, position, size), axis, rankOf(x)),
                  padded, fill);
}

/// Pads `axis` with copies of its own elements; neither amount is negative.
/// Each piece goes through `finish`, which works on other axes.
static Value padWithCopies(NodeBuilder &n, Value x, int64_t axis, int64_t low,
                           int64_t high, StringRef mode,
                           function_ref<Value(Value)> finish) {
  if (n.failed() || low + high == 0)
    return finish(x);
  int64_t size = shapeOf(x)[axis];
  if (!n.expect(size > 0, "elements to pad with, found " + describe(x)))
    return x;
  if (mode != "edge" && std::max(low, high) >= size)
    return padByLookup(n, finish(x), axis, n.index(low), size + low + high,
                       mode, 0);

  auto border = [&](int64_t count, bool before) {
    if (mode == "edge")
      return repeatEach(n, n.sliceAxis(x, axis, before ? 0 : size - 1, 1), axis,
                        count);
    if (mode == "wrap")
      return n.sliceAxis(x, axis, before ? size - count : 0, count);
    return n.sliceAxis(x, axis, before ? count : size - 2, count, -1);
  };
  Values parts;
  if (low > 0)
    parts.push_back(finish(border(low, true)));
  parts.push_back(finish(x));
  if (high > 0)
    parts.push_back(finish(border(high, false)));
  return n.concat(parts, axis);
}

static Value padByKnownAmounts(NodeBuilder &n, Value x, Ints low, Ints high,
                               StringRef mode, Operand fill) {
  if (mode == "constant")
    return padOrCrop(n, x, fill, low, high);
  auto negativePart = [](Ints amounts) {
    Shape part;
    for (int64_t amount : amounts)
      part.push_back(std::min<int64_t>(amount, 0));
    return part;
  };
  x = padOrCrop(n, x, fill, negativePart(low), negativePart(high));
  auto padAxis = [&](Value part, int64_t axis,
                     function_ref<Value(Value)> finish) {
    return axis < 0
               ? part
               : padWithCopies(n, part, axis, std::max<int64_t>(low[axis], 0),
                               std::max<int64_t>(high[axis], 0), mode, finish);
  };
  auto asItIs = [](Value part) { return part; };
  int64_t last = std::ssize(low) - 1;
  for (int64_t axis = 0; axis < last - 1; ++axis)
    x = padAxis(x, axis, asItIs);
  // The columns are cut from the image before it gains rows. It then has one
  // reader, and so is copied only once.
  return padAxis(x, last,
                 [&](Value part) { return padAxis(part, last - 1, asItIs); });
}

static void convertPad(NodeBuilder &n) {
  Value x = n.input(0);
  int64_t rank = rankOf(x);
  StringRef mode =
      n.choiceAttr("mode", {"constant", "reflect", "edge", "wrap"});
  Operand fill =
      n.has(2) ? Operand(n.scalarInput(2)) : Operand(n.floatAttr("value", 0));
  Shape axes =
      n.has(3) ? n.checkAxes(n.knownInts(3), rank) : axisRange(0, rank);
  int64_t count = std::ssize(axes);
  Value pads = getList(n, 1, "pads");
  if (!n.expectShape(pads, "pads", {2 * count}))
    return;

  Shape low(rank, 0);
  Shape high(rank, 0);
  for (int64_t i = 0; i < count && !n.failed(); ++i) {
    int64_t axis = axes[i];
    std::optional<int64_t> before = findKnownSum(n, Term{pads, i});
    std::optional<int64_t> after = findKnownSum(n, Term{pads, count + i});
    if (before && after) {
      low[axis] = *before;
      high[axis] = *after;
      continue;
    }
    std::optional<int64_t> both =
        findKnownSum(n, {{pads, i}, {pads, count + i}});
    if (!both || shapeOf(x)[axis] == 0) {
      n.failAsUnknown(pads, "the padding");
      return;
    }
    if (!n.expectList(*both, "pads", 1, -shapeOf(x)[axis]))
      return;
    Value amount = pick(n, pads, 0, i);
    if (mode == "reflect" || mode == "wrap")
      require(n, isBelow(n, amount, *both + 1),
              "has negative padding, which must be known at compile time");
    x = padByLookup(n, x, axis, amount, shapeOf(x)[axis] + *both, mode, fill);
  }
  if (n.expectList(join({low, high}), "pads", 2 * rank, -maxElements))
    n.yield(padByKnownAmounts(n, x, low, high, mode, fill));
}

static void convertCenterCropPad(NodeBuilder &n) {
  Value x = n.input(0);
  int64_t rank = rankOf(x);
  Shape axes = n.checkAxes(n.intsAttr("axes", axisRange(0, rank)), rank);
  Shape sizes = n.knownInts(1);
  if (!n.expectList(sizes, "shape", std::ssize(axes), 0))
    return;
  Shape low(rank, 0);
  Shape high(rank, 0);
  for (auto [axis, size] : llvm::zip_equal(axes, sizes)) {
    int64_t growth = size - shapeOf(x)[axis];
    low[axis] = growth / 2;
    high[axis] = growth - low[axis];
  }
  n.yield(padOrCrop(n, x, 0, low, high));
}

OpFamily getSlicingOps() {
  static const OpEntry ops[] = {
      {"CenterCropPad", 18, 2, convertCenterCropPad, "axes", "Known: `shape`."},
      {"Pad", 2, 4, convertPad, "mode pads value",
       "Known: `axes`, and the sum of each axis's two `pads`."},
      {"Slice", 1, 5, convertSlice, "axes ends starts",
       "Known: `axes`, `steps`, and the bounds or `ends - starts`. Run-time "
       "bounds that would be clamped fail."},
      {"Split", 2, 2, convertSplit, "axis num_outputs split",
       "Known: `split`."},
  };
  return ops;
}

} // namespace gcomp::onnx
