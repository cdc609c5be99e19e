//===- Sampling.cpp - Ops that read images at computed positions ----------===//

#include "../OpTable.h"
#include "Idioms.h"
#include "Windows.h"

#include "gcomp/Dialect/Graph/ControlOps.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

namespace {
/// One neighbour of a position, along one axis.
struct Tap {
  /// A whole number, as a float. Outside the image, the sample is 0.
  Value place;
  Value weight;
};
using Taps = SmallVector<Tap, 4>;
} // namespace

static Taps getLinearTaps(NodeBuilder &n, Value position) {
  Value below = n.unary(ScalarOp::Floor, position);
  Value fraction = n.sub(position, below);
  return {{below, n.sub(1, fraction)}, {n.add(below, 1), fraction}};
}

/// The weighted samples of `images`, which are `[batch, channels, spatial...]`,
/// for each choice of one tap per axis. The taps and the image numbers in
/// `batch` broadcast together; a sample has their shape, and then the channels.
static Values sample(NodeBuilder &n, Value images, Value batch,
                     ArrayRef<Taps> axes) {
  struct Corner {
    Value row, weight, inside;
  };
  if (!n.expect(n.failed() || totalOf(images) != 0,
                "an image with elements, found " + describe(images)))
    return {images};
  Sizes shape = sizesOf(images);
  // Half the bytes, where that does. The number of an image is clamped to one
  // that is just as far out of range, but cannot wrap.
  Type whole =
      n.getIntegerType(llvm::isInt<31>(totalOf(images).highest()) ? 32 : 64);
  batch = n.cast(
      clamp(n, batch, like(n, -1 - shape[0], batch), like(n, shape[0], batch)),
      whole);
  SmallVector<Corner> corners = {
      {batch, n.scalar(elementOf(images), 1), n.scalar(n.getI1Type(), 1)}};
  for (auto [taps, size] : llvm::zip_equal(axes, sizesFrom(images, 2))) {
    SmallVector<Corner> extended;
    for (const Tap &tap : taps) {
      Value index =
          clamp(n, n.cast(tap.place, whole), 0, like(n, size - 1, batch));
      Value inside = isBelow(n, tap.place, size);
      for (const Corner &corner : corners)
        extended.push_back(
            {n.add(n.mul(corner.row, like(n, size, batch)), index),
             n.mul(corner.weight, tap.weight), n.both(corner.inside, inside)});
    }
    corners = extended;
  }

  Value rows =
      n.reshape(moveAxis(n, images, 1, rankOf(images) - 1),
                {shape[0] * productOf(sizesFrom(images, 2)), shape[1]});
  auto perChannel = [&](Value x) { return unsqueeze(n, x, rankOf(x)); };
  Values samples;
  for (const Corner &corner : corners) {
    Value weighted =
        n.mul(n.gather(rows, corner.row, 0), perChannel(corner.weight));
    samples.push_back(n.select(perChannel(corner.inside), weighted, 0));
  }
  return samples;
}

static Value combine(NodeBuilder &n, ScalarOp combiner, const Values &parts) {
  Value result = parts.front();
  for (Value part : llvm::drop_begin(parts))
    result = n.binary(combiner, result, part);
  return result;
}

//===----------------------------------------------------------------------===//
// Grids
//===----------------------------------------------------------------------===//

/// `position` moved into an axis of `size`, unless the padding is zeros.
static Value applyPadding(NodeBuilder &n, Value position, const Size &size) {
  StringRef padding =
      n.choiceAttr("padding_mode", {"zeros", "border", "reflection"});
  if (padding == "zeros")
    return position;
  bool aligned = n.boolAttr("align_corners");
  double margin = aligned ? 0 : 0.5;
  if (padding == "reflection") {
    Operand period =
        like(n, Size::max((size - (aligned ? 1 : 0)) * 2, 1), position);
    Value phase =
        n.binary(ScalarOp::Rem, n.abs(n.add(position, margin)), period);
    position = n.sub(n.min(phase, n.sub(period, phase)), margin);
  }
  return clamp(n, position, 0, like(n, size - 1, position));
}

/// The taps for `coordinate`, which runs from -1 to 1 over an axis of `size`.
static Taps getGridTaps(NodeBuilder &n, Value coordinate, const Size &size) {
  // PyTorch's slope, which the op's definition takes over.
  constexpr double cubicSlope = -0.75;
  StringRef mode = n.choiceAttr(
      "mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  Value shifted = n.add(coordinate, 1);
  Value position =
      n.boolAttr("align_corners")
          ? n.mul(n.mul(shifted, 0.5), like(n, size - 1, shifted))
          : n.mul(n.sub(n.mul(shifted, like(n, size, shifted)), 1), 0.5);
  if (mode == "nearest")
    return {{n.unary(ScalarOp::Round, applyPadding(n, position, size)),
             n.scalar(elementOf(position), 1)}};
  if (mode.ends_with("linear"))
    return getLinearTaps(n, applyPadding(n, position, size));
  Taps taps;
  Value below = n.unary(ScalarOp::Floor, position);
  for (int offset : {-1, 0, 1, 2}) {
    Value place = n.add(below, offset);
    taps.push_back({applyPadding(n, place, size),
                    cubicWeight(n, n.sub(place, position), cubicSlope)});
  }
  return taps;
}

static void convertGridSample(NodeBuilder &n) {
  n.widen();
  Type own = elementOf(n.input(0));
  Value grid = n.input(1);
  Value x = n.cast(n.input(0), isFloat(own) ? own : n.getF64Type());
  int64_t rank = rankOf(x);
  if (!n.expectFloats(grid) || !n.expectRank(x, "an input", 3, 5) ||
      !n.expectRank(grid, "a grid", rank) ||
      !n.expectShape(
          grid, "a grid",
          joinSizes({sizeOf(x, 0), SizeRef(sizesFrom(grid, 1)).drop_back(),
                     rank - 2})))
    return;
  grid = n.cast(grid, elementOf(x));
  // The grid lists the last axis first.
  SmallVector<Taps> axes;
  for (int64_t axis = 2; axis < rank; ++axis)
    axes.push_back(getGridTaps(n, pick(n, grid, rank - 1, rank - 1 - axis),
                               sizeOf(x, axis)));
  Value batch = alongAxis(n, n.iota(sizeOf(x, 0)), 0, rank - 1);
  Value y = combine(n, ScalarOp::Add, sample(n, x, batch, axes));
  n.yield(n.cast(moveAxis(n, y, rank - 1, 1), own));
}

static void convertAffineGrid(NodeBuilder &n) {
  n.widen();
  Value theta = n.input(0);
  Sizes size = n.sizesInput(1);
  int64_t rank = std::ssize(size) - 2;
  if (!n.expectFloats(theta) ||
      !n.expect((rank == 2 || rank == 3) && isValidShape(boundsOf(size)),
                "4 or 5 sizes, found " + formatSizes(size)) ||
      !n.expectShape(theta, "theta", {size[0], rank, rank + 1}))
    return;
  auto column = [&](int64_t i) {
    return n.reshape(pick(n, theta, 2, i),
                     joinSizes({size[0], Sizes(rank, 1), rank}));
  };
  Value grid = column(rank);
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Size &count = size[axis + 2];
    Value twice = n.mul(ramp(n, count, elementOf(theta)), 2);
    Value coordinates =
        n.boolAttr("align_corners")
            ? n.div(twice, like(n, Size::max(count - 1, 1), twice))
            : n.div(n.add(twice, 1), like(n, count, twice));
    coordinates = alongAxis(n, n.sub(coordinates, 1), axis + 1, rank + 2);
    grid = n.add(grid, n.mul(column(rank - 1 - axis), coordinates));
  }
  n.yield(grid);
}

//===----------------------------------------------------------------------===//
// Regions of interest
//===----------------------------------------------------------------------===//

namespace {
/// One axis of RoiAlign's regions, whose values broadcast to `[regions, rows,
/// columns]`.
struct Bins {
  /// Where each bin starts, and how wide it is.
  Value starts, width;
  /// How many samples a bin takes in each region, and the most in any, as i64.
  Value samples, most;
};
} // namespace

/// Axis 0 is the height, and 1 the width.
static Bins getBins(NodeBuilder &n, Value regions, int64_t axis,
                    int64_t count) {
  bool halfPixel =
      n.opset() >= 16 &&
      n.choiceAttr("coordinate_transformation_mode",
                   {"half_pixel", "output_half_pixel"}) == "half_pixel";
  auto edge = [&](int64_t column) {
    Value scaled =
        n.mul(pick(n, regions, 1, column), n.floatAttr("spatial_scale", 1));
    return alongAxis(n, halfPixel ? n.sub(scaled, 0.5) : scaled, 0, 3);
  };
  Value start = edge(1 - axis);
  Value extent = n.sub(edge(3 - axis), start);
  Value width = n.div(halfPixel ? extent : n.max(extent, 1), count);
  Value numbers = alongAxis(n, ramp(n, count, elementOf(width)), axis + 1, 3);
  Value starts = n.add(start, n.mul(numbers, width));
  if (int64_t fixed = n.intAttr("sampling_ratio", 0); fixed > 0)
    return {starts, width, n.index(fixed), n.index(fixed)};
  Value samples =
      n.max(n.cast(n.unary(ScalarOp::Ceil, width), n.getI64Type()), 0);
  return {starts, width, samples,
          n.max(n.reduce(ScalarOp::Max, samples, {0, 1, 2}), 0)};
}

/// The taps of sample `k` of each bin, along an axis of `size`. Within a pixel
/// of the image a sample moves to its border; further out it is 0.
static Taps getBinTaps(NodeBuilder &n, const Bins &bins, Value k,
                       const Size &size) {
  Type element = elementOf(bins.width);
  Value offset = n.div(n.mul(n.add(n.cast(k, element), 0.5), bins.width),
                       n.cast(bins.samples, element));
  Value position = n.add(bins.starts, offset);
  Value near =
      n.both(n.ge(position, -1), n.le(position, like(n, size, position)));
  return getLinearTaps(
      n,
      n.select(near, clamp(n, position, 0, like(n, size - 1, position)), -2));
}

static void convertRoiAlign(NodeBuilder &n) {
  // Samples along one side of a bin. A corrupt region must not loop for hours.
  constexpr int64_t maxSamples = 4096;
  n.widen();
  Value x = n.input(0);
  Value regions = n.input(1);
  Value batch = n.indexInput(2);
  Shape counts = {n.intAttr("output_height", 1), n.intAttr("output_width", 1)};
  if (!n.expectFloats(x) || !n.expectRank(x, "an input", 4) ||
      !n.expectShape(regions, "regions", {totalOf(batch), 4}) ||
      !n.expectList(counts, "output_height, output_width", 2, 1))
    return;
  Sizes shape = sizesOf(x);
  Value zeros = n.splat(elementOf(x),
                        {totalOf(batch), counts[0], counts[1], shape[1]}, 0);
  batch = alongAxis(n, batch, 0, 3);
  Bins rows = getBins(n, regions, 0, counts[0]);
  Bins columns = getBins(n, regions, 1, counts[1]);
  require(n, n.le(n.max(rows.most, columns.most), maxSamples),
          "takes more than " + Twine(maxSamples) + " samples across a bin");

  bool averages = n.choiceAttr("mode", {"avg", "max"}) == "avg";
  ScalarOp combiner = averages ? ScalarOp::Add : ScalarOp::Max;
  auto perChannel = [&](Value v) { return unsqueeze(n, v, rankOf(v)); };
  auto addSample = [&](Value trip, ValueRange carried) -> Values {
    Value i = n.div(trip, columns.most);
    Value j = n.sub(trip, n.mul(i, columns.most));
    Values samples = sample(n, x, batch,
                            {getBinTaps(n, rows, i, shape[2]),
                             getBinTaps(n, columns, j, shape[3])});
    Value value = combine(n, combiner, samples);
    value =
        n.select(n.eq(trip, 0), value, n.binary(combiner, carried[0], value));
    Value taken = n.both(n.lt(i, rows.samples), n.lt(j, columns.samples));
    return {n.select(perChannel(taken), value, carried[0])};
  };
  Value y =
      buildFor(n, n.fold(n.mul(rows.most, columns.most)), zeros, addSample)[0];
  if (averages) {
    Value count = n.max(n.mul(rows.samples, columns.samples), 1);
    y = n.div(y, perChannel(n.cast(count, elementOf(x))));
  }
  n.yield(moveAxis(n, y, 3, 1));
}

namespace {
/// The pixels that MaxRoiPool's bins cover along one axis, as i64 that
/// broadcast to `[regions, rows, columns]`.
struct Spans {
  Value starts, lengths;
};
} // namespace

/// Axis 0 is the height, and 1 the width.
static Spans getSpans(NodeBuilder &n, Value regions, int64_t axis,
                      int64_t count, const Size &size) {
  auto edge = [&](int64_t i) {
    Value scaled =
        n.mul(pick(n, regions, 1, i), n.floatAttr("spatial_scale", 1));
    Value rounded = n.unary(ScalarOp::Floor, n.add(n.abs(scaled), 0.5));
    return alongAxis(n, n.select(n.lt(scaled, 0), n.neg(rounded), rounded), 0,
                     3);
  };
  Value start = edge(2 - axis);
  Value width = n.div(n.max(n.add(n.sub(edge(4 - axis), start), 1), 1), count);
  Value bins = alongAxis(n, ramp(n, count, elementOf(regions)), axis + 1, 3);
  auto pixelAt = [&](ScalarOp rounding, Value bin) {
    Value place = n.add(start, n.unary(rounding, n.mul(bin, width)));
    return clamp(n, n.cast(place, n.getI64Type()), 0, n.index(size));
  };
  Value starts = pixelAt(ScalarOp::Floor, bins);
  return {starts, n.sub(pixelAt(ScalarOp::Ceil, n.add(bins, 1)), starts)};
}

/// Takes `carried` through `step` for each offset within the longest of
/// `spans`. The loop itself has a constant count, so that it has a
/// gradient.
static Value forEachOffset(NodeBuilder &n, const Spans &spans, const Size &size,
                           Value carried,
                           function_ref<Value(Value, Value)> step) {
  Value longest = n.reduce(ScalarOp::Max, spans.lengths, {0, 1, 2});
  return buildFor(
      n, n.index(size.highest()), carried, [&](Value i, ValueRange values) {
        auto branch = IfOp::create(n, carried.getType(), n.lt(i, longest));
        OpBuilder::InsertionGuard guard(n);
        n.createBlock(&branch.getThenBody());
        // A shorter bin takes its last pixel again.
        Value place = n.add(spans.starts, n.min(i, n.sub(spans.lengths, 1)));
        YieldOp::create(n,
                        step(clamp(n, place, 0, n.index(size - 1)), values[0]));
        n.createBlock(&branch.getElseBody());
        YieldOp::create(n, values[0]);
        return Values{branch.getResult(0)};
      })[0];
}

static void convertMaxRoiPool(NodeBuilder &n) {
  n.widen();
  Value x = n.input(0);
  Value regions = n.input(1);
  Shape counts = n.intsAttr("pooled_shape");
  Size total = totalOf(regions).floorDiv(5);
  if (!n.expectFloats(x) || !n.expectRank(x, "an input", 4) ||
      !n.expectShape(regions, "regions", {total, 5}) ||
      !n.expectList(counts, "pooled_shape", 2, 1))
    return;
  Sizes shape = sizesOf(x);
  Value pixels = n.reshape(moveAxis(n, x, 1, 3),
                           {shape[0] * shape[2] * shape[3], shape[1]});
  Value batch = clamp(n, n.cast(pick(n, regions, 1, 0), n.getI64Type()),
                      n.index(-1 - shape[0]), n.index(shape[0]));
  Value top = n.mul(alongAxis(n, batch, 0, 3), n.index(shape[2]));
  Spans rows = getSpans(n, regions, 0, counts[0], shape[2]);
  Spans columns = getSpans(n, regions, 1, counts[1], shape[3]);

  Value y =
      n.splat(elementOf(x), {total, counts[0], counts[1], shape[1]}, -infinity);
  y = forEachOffset(n, rows, shape[2], y, [&](Value row, Value above) {
    Value left = n.mul(n.add(top, row), n.index(shape[3]));
    return forEachOffset(
        n, columns, shape[3], above, [&](Value column, Value largest) {
          return n.max(largest, n.gather(pixels, n.add(left, column), 0));
        });
  });
  Value covered = n.both(n.gt(rows.lengths, 0), n.gt(columns.lengths, 0));
  n.yield(moveAxis(n, n.select(unsqueeze(n, covered, 3), y, 0), 3, 1));
}

//===----------------------------------------------------------------------===//
// Deformable convolution
//===----------------------------------------------------------------------===//

/// `[batch * offset groups, window..., result...]`: the samples' positions
/// along spatial `axis`, given `offsets` with the axes between the two.
static Value getDeformedPositions(NodeBuilder &n, Value offsets,
                                  const Window &window, SizeRef counts,
                                  int64_t axis) {
  int64_t rank = window.rank();
  Sizes shape(2 * rank, 1);
  shape[axis] = window.sizes[axis];
  shape[rank + axis] = counts[axis];
  Value regular = n.sub(getWindowPositions(n, window, axis, counts[axis]),
                        window.low[axis]);
  return n.add(pick(n, offsets, rank + 1, axis),
               n.cast(n.reshape(regular, shape), elementOf(offsets)));
}

static void convertDeformConv(NodeBuilder &n) {
  enum Input : uint8_t { X, W, Offsets, Bias, Mask };
  n.widen();
  Value x = n.input(X);
  Value w = n.input(W);
  Window window = readWindow(n, readFilterSizes(n, x, w));
  if (!n.expectFloats(x) || !n.expectRank(x, "an input", 3, 5))
    return;
  Size batchSize = sizeOf(x, 0);
  int64_t channels = n.fixedSize(x, 1);
  Shape filter = n.fixedShape(w);
  int64_t rank = window.rank();
  int64_t groups = n.intAttr("group", 1);
  int64_t planes = n.intAttr("offset_group", 1);
  Sizes counts = countWindows(n, window, sizesFrom(x, 2));
  if (!n.expect(groups > 0 && planes > 0 && planes <= channels &&
                    channels % planes == 0 && filter[0] % groups == 0 &&
                    multiplySizes(filter[1], groups) == channels,
                "'group' and 'offset_group' to divide the channels of " +
                    describe(x) + " and " + describe(w)))
    return;
  int64_t taps = multiplySizes(planes, product(window.sizes));
  if (!n.expectShape(n.input(Offsets), "offsets",
                     joinSizes({{batchSize, taps * rank}, counts})) ||
      (n.has(Mask) && !n.expectShape(n.input(Mask), "a mask",
                                     joinSizes({{batchSize, taps}, counts}))))
    return;

  Size images = batchSize * planes;
  Value offsets = n.reshape(
      n.input(Offsets), joinSizes({{images}, window.sizes, {rank}, counts}));
  SmallVector<Taps> axes;
  for (int64_t axis = 0; axis < rank; ++axis)
    axes.push_back(getLinearTaps(
        n, getDeformedPositions(n, offsets, window, counts, axis)));
  Value batch = alongAxis(n, n.iota({images}), 0, (2 * rank) + 1);
  Value columns =
      combine(n, ScalarOp::Add,
              sample(n, reshapeAxes(n, x, 0, 2, {images, channels / planes}),
                     batch, axes));
  if (n.has(Mask))
    columns = n.mul(
        columns, n.reshape(n.input(Mask),
                           joinSizes({{images}, window.sizes, counts, {1}})));
  int64_t depth = product(Ints(filter).drop_front());
  columns = n.reshape(moveAxis(n, columns, (2 * rank) + 1, 1),
                      {batchSize, groups, depth, productOf(counts)});
  Value y =
      n.matmul(n.reshape(w, {groups, filter[0] / groups, depth}), columns);
  n.yield(addChannelBias(
      n, n.reshape(y, joinSizes({{batchSize, filter[0]}, counts})), Bias));
}

OpFamily getSamplingOps() {
  static const OpEntry ops[] = {
      {"AffineGrid", 20, 2, convertAffineGrid, "align_corners", computed},
      {"DeformConv", 19, 5, convertDeformConv,
       "dilations group kernel_shape offset_group pads strides",
       "Up to three spatial axes. Fixed: the filter and the channels."},
      {"GridSample", 16, 2, convertGridSample,
       "align_corners mode padding_mode", "Up to three spatial axes."},
      {"MaxRoiPool", 1, 2, convertMaxRoiPool, "pooled_shape spatial_scale"},
      {"RoiAlign", 10, 3, convertRoiAlign,
       "coordinate_transformation_mode mode output_height output_width "
       "sampling_ratio spatial_scale"},
  };
  return ops;
}

} // namespace gcomp::onnx
