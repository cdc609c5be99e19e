//===- Slicing.cpp - Ops that cut or extend axes --------------------------===//

#include "../OpTable.h"
#include "../Sizes/Distance.h"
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

/// Python's meaning of the bound of a slice: from the end if it is negative.
static Size resolveBound(Size bound, const Size &size) {
  if (bound.isFixed())
    bound = std::clamp(bound.highest(), -maxElements - 1, maxElements);
  return bound + size * Size::min(Size::max(0 - bound, 0), 1);
}

/// The same for element `i` of `bounds`. One that follows from data is named,
/// once it is moved into the range from -1 to `size`, so it needs no flag.
static Size readBound(NodeBuilder &n, Value bounds, int64_t i, const Size &size,
                      int64_t step) {
  if (std::optional<Size> bound = n.findSize(bounds, i))
    return resolveBound(*bound, size);
  Value bound = n.elementAt(bounds, i);
  Value length = n.index(size);
  bound = n.select(n.lt(bound, 0), n.add(bound, length), bound);
  bound = n.min(bound, length);
  int64_t shift = step < 0 ? 1 : 0;
  return n.toSize(n.add(bound, shift), "the range", size.highest() + shift) -
         shift;
}

/// The first element and the number of elements from `start` to `end`, on an
/// axis of `size`.
static std::pair<Size, Size> clampRange(Size start, const Size &end,
                                        int64_t step, const Size &size) {
  start = Size::max(start, 0);
  if (step < 0)
    start = Size::min(start, size - 1);
  Size distance =
      step > 0 ? Size::min(end, size) - start : start - Size::max(end, -1);
  Size count = Size::max(distance, 0).ceilDiv(std::abs(step));
  return {count == 0 ? 0 : Size::max(start, 0), count};
}

/// `count` elements along `axis` from the run-time `start`. Bounds that ONNX
/// would clamp, and so give another shape, fail at run time.
static Value sliceAtRunTime(NodeBuilder &n, Value x, int64_t axis, Value start,
                            const Size &count) {
  if (n.failed())
    return x;
  Sizes shape = sizesOf(x);
  Values starts(shape.size(), n.index(0));
  Value fromEnd = n.lt(start, n.index(0 - count));
  starts[axis] = n.select(fromEnd, n.add(start, n.index(shape[axis])), start);
  shape[axis] = count;
  return n.dynamicSlice(x, starts, shape);
}

static void convertSlice(NodeBuilder &n) {
  Value x = n.input(0);
  Value starts = getList(n, 1, "starts");
  Value ends = getList(n, 2, "ends");
  int64_t count = n.fixedCount(starts);
  if (!n.expect(count <= rankOf(x) && n.fixedCount(ends) == count,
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

  Sizes firsts(rankOf(x));
  Sizes sizes = sizesOf(x);
  Shape steps(rankOf(x), 1);
  for (int64_t i = 0; i < count; ++i) {
    int64_t axis = axes[i];
    int64_t step = given[i];
    Size &size = sizes[axis];
    std::optional<Size> length;
    if (step > 0 && !n.findSize(starts, i))
      length = findDistance(n, n.sub(ends, starts), i);
    if (length && length->lowest() >= 0 &&
        length->highest() <= size.highest()) {
      x = sliceAtRunTime(n, x, axis, pick(n, starts, 0, i), *length);
      size = length->ceilDiv(step);
    } else {
      Size start = readBound(n, starts, i, size, step);
      Size end = readBound(n, ends, i, size, step);
      std::tie(firsts[axis], size) = clampRange(start, end, step, size);
    }
    steps[axis] = size.highest() > 1 ? step : 1;
  }
  n.yield(n.slice(x, firsts, sizes, steps));
}

static void convertSplit(NodeBuilder &n) {
  Value x = n.input(0);
  int64_t axis = n.checkAxis(n.intAttr("axis", 0), rankOf(x));
  auto count = static_cast<int64_t>(n.outputCount());
  n.expect(!n.has(1) || !n.hasAttr("split"),
           "'split' as an input or as an attribute, found both");
  if (!n.expect(n.intAttr("num_outputs", count) == count,
                "as many outputs as 'num_outputs' says, found " + Twine(count)))
    return;
  Size total = sizeOf(x, axis);
  Sizes sizes = n.has(1) ? n.sizesInput(1, total.highest())
                         : toSizes(n.intsAttr("split"));
  if (sizes.empty()) {
    Size chunk = total.ceilDiv(count);
    for (int64_t i = 0; i < count; ++i)
      sizes.push_back(Size::min(Size::max(total - chunk * i, 0), chunk));
  } else if (!n.expectList(sizes, "split", count, 0) ||
             !n.expectEqual(llvm::accumulate(sizes, Size()), total,
                            "sizes that add up to " + total.str() + ", found " +
                                formatSizes(sizes))) {
    return;
  }
  Values parts;
  Size start = 0;
  for (const Size &size : sizes) {
    parts.push_back(n.sliceAxis(x, axis, start, size));
    start = Size::min(start + size, total);
  }
  n.yield(parts);
}

/// Pads `axis` to `total` elements by looking each one up. `low` may be a
/// run-time value, and larger than the axis.
static Value padByLookup(NodeBuilder &n, Value x, int64_t axis, Value low,
                         const Size &total, StringRef mode, Operand fill) {
  if (n.failed())
    return x;
  Size size = sizeOf(x, axis);
  // There has to be an element to look up, even if none is kept.
  if (mode == "constant" && size.lowest() < 1)
    x = resizeAxis(n, x, axis, size + 1);
  Value position = n.sub(n.iota(total), low);
  Value index = clamp(n, position, 0, n.index(Size::max(size - 1, 0)));
  if (mode == "wrap") {
    index = floorMod(n, position, n.index(Size::max(size, 1)));
  } else if (mode == "reflect") {
    Value period = n.index(Size::max((size - 1) * 2, 1));
    Value phase = floorMod(n, position, period);
    index = n.min(phase, n.sub(period, phase));
  }
  Value padded = n.gather(x, n.fold(index), axis);
  if (mode != "constant")
    return padded;
  return n.select(alongAxis(n, isBelow(n, position, size), axis, rankOf(x)),
                  padded, fill);
}

/// Pads `axis` with copies of its own elements; neither amount is negative.
/// Each piece goes through `finish`, which works on other axes.
static Value padWithCopies(NodeBuilder &n, Value x, int64_t axis,
                           const Size &low, const Size &high, StringRef mode,
                           function_ref<Value(Value)> finish) {
  if (n.failed() || low + high == 0)
    return finish(x);
  Size size = sizeOf(x, axis);
  if (!n.expect(size.highest() > 0,
                "elements to pad with, found " + describe(x)))
    return x;
  if (!low.isFixed() || !high.isFixed() || size.lowest() < 1 ||
      (mode != "edge" &&
       size.lowest() <= std::max(low.highest(), high.highest())))
    return padByLookup(n, finish(x), axis, n.index(low), size + low + high,
                       mode, 0);

  auto border = [&](const Size &count, bool before) {
    if (mode == "edge")
      return repeatEach(n, n.sliceAxis(x, axis, before ? 0 : size - 1, 1), axis,
                        count);
    if (mode == "wrap")
      return n.sliceAxis(x, axis, before ? size - count : 0, count);
    return n.sliceAxis(x, axis, before ? count : size - 2, count, -1);
  };
  Values parts;
  if (low != 0)
    parts.push_back(finish(border(low, true)));
  parts.push_back(finish(x));
  if (high != 0)
    parts.push_back(finish(border(high, false)));
  return n.concat(parts, axis);
}

static Value padByKnownAmounts(NodeBuilder &n, Value x, SizeRef low,
                               SizeRef high, StringRef mode, Operand fill) {
  if (mode == "constant")
    return padOrCrop(n, x, fill, low, high);
  auto negativePart = [](SizeRef amounts) {
    Sizes part;
    for (const Size &amount : amounts)
      part.push_back(Size::min(amount, 0));
    return part;
  };
  x = padOrCrop(n, x, fill, negativePart(low), negativePart(high));
  auto padAxis = [&](Value part, int64_t axis,
                     function_ref<Value(Value)> finish) {
    return axis < 0 ? part
                    : padWithCopies(n, part, axis, Size::max(low[axis], 0),
                                    Size::max(high[axis], 0), mode, finish);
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

  Sizes low(rank);
  Sizes high(rank);
  for (int64_t i = 0; i < count && !n.failed(); ++i) {
    int64_t axis = axes[i];
    std::optional<Size> before = n.findSize(pads, i);
    std::optional<Size> after = n.findSize(pads, count + i);
    if (before && after) {
      low[axis] = *before;
      high[axis] = *after;
      continue;
    }
    Value amount = pick(n, pads, 0, i);
    Value other = pick(n, pads, 0, count + i);
    Value length = n.add(n.add(amount, other), n.index(sizeOf(x, axis)));
    std::optional<Size> total = n.findSize(length);
    if (!total) {
      total = n.toSize(length, "the padding");
      n.checkSizes(n.ge(length, 0), "no more to be cut than there is");
    }
    if (!n.expectList(*total, "the padded size", 1, 0))
      return;
    if (mode == "reflect" || mode == "wrap")
      require(n, n.ge(n.min(amount, other), 0),
              "has negative padding, which must be known at compile time");
    x = padByLookup(n, x, axis, amount, *total, mode, fill);
  }
  if (n.expectList(joinSizes({low, high}), "pads", 2 * rank, -maxElements))
    n.yield(padByKnownAmounts(n, x, low, high, mode, fill));
}

static void convertCenterCropPad(NodeBuilder &n) {
  Value x = n.input(0);
  int64_t rank = rankOf(x);
  Shape axes = n.checkAxes(n.intsAttr("axes", axisRange(0, rank)), rank);
  Sizes sizes = n.sizesInput(1);
  if (!n.expectList(sizes, "shape", std::ssize(axes), 0))
    return;
  Sizes low(rank);
  Sizes high(rank);
  for (auto [axis, size] : llvm::zip_equal(axes, sizes)) {
    Size growth = size - sizeOf(x, axis);
    low[axis] =
        Size::max(growth, 0).floorDiv(2) - Size::max(0 - growth, 0).floorDiv(2);
    high[axis] = growth - low[axis];
  }
  n.yield(padOrCrop(n, x, 0, low, high));
}

OpFamily getSlicingOps() {
  static const OpEntry ops[] = {
      {"CenterCropPad", 18, 2, convertCenterCropPad, "axes", computed},
      {"Pad", 2, 4, convertPad, "mode pads value",
       "Known: `axes`. Sizes from data need a [bound](#bounds)."},
      {"Slice", 1, 5, convertSlice, "axes ends starts",
       "Known: `axes`, `steps`. If only `ends - starts` is known, bounds that "
       "would be clamped fail."},
      {"Split", 2, 2, convertSplit, "axis num_outputs split"},
  };
  return ops;
}

} // namespace gcomp::onnx
