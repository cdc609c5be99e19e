//===- Resize.cpp - Resize and Upsample, one axis at a time ---------------===//

#include "../OpTable.h"
#include "Idioms.h"

#include <cmath>

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

// Positions and weights are small f64 tensors, which fold into constants unless
// the region of interest is a run-time input.

/// Up to this many samples per element are separate gathers that fuse into one
/// expression. More, as in antialiasing, are one gather and a sum.
constexpr int64_t maxSeparateSamples = 4;

namespace {
struct Settings {
  StringRef mode, transform, rounding;
};

struct ResizedAxis {
  int64_t axis = 0, from = 0, to = 0;
  /// `to / from` if the model gives sizes; otherwise the length is fractional.
  double scale = 1, length = 0;
  /// The region of interest, as f64 scalars; null unless it crops.
  Value start, end;
};
} // namespace

static Settings readSettings(NodeBuilder &n) {
  StringRef mode =
      n.choiceAttr("mode", {"nearest", "linear", "cubic", "bilinear"});
  if (n.opset() < 11 || n.getNode().op == "Upsample")
    return {mode, "asymmetric", ""};
  return {mode,
          n.choiceAttr("coordinate_transformation_mode",
                       {"half_pixel", "half_pixel_symmetric",
                        "pytorch_half_pixel", "align_corners", "asymmetric",
                        "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
          n.choiceAttr("nearest_mode", {"round_prefer_floor",
                                        "round_prefer_ceil", "floor", "ceil"})};
}

/// Where in the input each element of the result lies.
static Value getPositions(NodeBuilder &n, StringRef transform,
                          const ResizedAxis &r) {
  Value i = ramp(n, r.to, n.getF64Type());
  // Multiplying first keeps whole positions exact.
  auto unscale = [&](Value x) { return n.div(n.mul(x, r.from), r.length); };
  auto stretch = [&](Value x) {
    return n.div(n.mul(x, r.from - 1), std::max<int64_t>(r.to - 1, 1));
  };
  if (transform == "asymmetric")
    return unscale(i);
  if (transform == "align_corners")
    return stretch(i);
  if (transform == "tf_crop_and_resize") {
    if (r.to == 1)
      return flatten(n, n.mul(n.add(r.start, r.end),
                              0.5 * static_cast<double>(r.from - 1)));
    return n.add(n.mul(r.start, r.from - 1),
                 stretch(n.mul(i, n.sub(r.end, r.start))));
  }
  if (transform == "pytorch_half_pixel" && r.to == 1)
    return i;
  double shift = transform == "tf_half_pixel_for_nn" ? 0 : -0.5;
  if (transform == "half_pixel_symmetric")
    shift += 0.5 * static_cast<double>(r.from) *
             (1 - (static_cast<double>(r.to) / r.length));
  return n.add(unscale(n.add(i, 0.5)), shift);
}

static Value toIndices(NodeBuilder &n, Value positions, const ResizedAxis &r) {
  return n.fold(clamp(n, n.cast(positions, n.getI64Type()), 0, r.from - 1));
}

/// Whether the known `indices` repeat each element of the axis equally often.
static bool isRepetition(NodeBuilder &n, Value indices, const ResizedAxis &r) {
  std::optional<HostTensor> known = n.evaluate(indices);
  return known && r.to % r.from == 0 &&
         llvm::all_of(llvm::seq(r.to), [&](int64_t i) {
           return known->getInt(i) == i / (r.to / r.from);
         });
}

static Value takeNearest(NodeBuilder &n, Value x, Value positions,
                         StringRef rounding, const ResizedAxis &r) {
  // A scale is an f32, so a position means no more than an f32 does: 3 / 0.6 is
  // 5, not a little less.
  positions = n.cast(n.cast(positions, n.getF32Type()), n.getF64Type());
  if (rounding.empty())
    rounding = r.scale < 1 ? "ceil" : "floor";
  bool up = rounding == "ceil" || rounding == "round_prefer_floor";
  if (rounding.starts_with("round"))
    positions = n.add(positions, up ? -0.5 : 0.5);
  Value indices = toIndices(
      n, n.unary(up ? ScalarOp::Ceil : ScalarOp::Floor, positions), r);
  if (isRepetition(n, indices, r))
    return repeatEach(n, x, r.axis, r.to / r.from);
  return n.gather(x, indices, r.axis);
}

static Value interpolate(NodeBuilder &n, Value x, Value positions, bool cubic,
                         const ResizedAxis &r) {
  bool antialias = n.boolAttr("antialias") && r.scale < 1;
  double narrowing = antialias ? r.scale : 1;
  auto reach = static_cast<int64_t>(std::ceil((cubic ? 2 : 1) / narrowing));
  int64_t samples = 2 * reach;

  // Both are [samples, to].
  Value places =
      n.add(n.unary(ScalarOp::Floor, positions),
            n.cast(n.sub(n.iota({samples, 1}), reach - 1), n.getF64Type()));
  Value distance = n.mul(n.sub(places, positions), narrowing);
  Value weights =
      cubic ? cubicWeight(n, distance, n.floatAttr("cubic_coeff_a", -0.75))
            : n.max(n.sub(1, n.abs(distance)), 0);
  if (n.boolAttr("exclude_outside"))
    weights = n.select(isBelow(n, places, r.from), weights, 0);
  if (antialias || n.boolAttr("exclude_outside"))
    weights = n.div(weights, n.sum(weights, {0}));
  weights = n.fold(n.cast(weights, elementOf(x)));
  Value indices = toIndices(n, places, r);

  int64_t rank = rankOf(x);
  if (samples > maxSeparateSamples) {
    weights = n.reshape(weights,
                        join({{samples, r.to}, Shape(rank - r.axis - 1, 1)}));
    return n.sum(n.mul(n.gather(x, indices, r.axis), weights), r.axis);
  }
  Value sum;
  for (int64_t k = 0; k < samples; ++k) {
    Value sample = n.gather(x, n.fold(pick(n, indices, 0, k)), r.axis);
    Value term = n.mul(
        sample, n.fold(alongAxis(n, pick(n, weights, 0, k), r.axis, rank)));
    sum = sum ? n.add(sum, term) : term;
  }
  return sum;
}

static void applyScales(NodeBuilder &n, MutableArrayRef<ResizedAxis> axes,
                        ArrayRef<double> scales) {
  if (!n.expect(scales.size() == axes.size(),
                Twine(axes.size()) + " scales, found " + Twine(scales.size())))
    return;
  for (auto [r, scale] : llvm::zip_equal(axes, scales)) {
    r.scale = scale;
    r.length = scale * static_cast<double>(r.from);
    if (!n.expect(scale > 0 && r.length <= maxElements,
                  "scales above 0 and within the size limit"))
      return;
    // In f32, as the exporter meant it: 10 * 0.7 is 7.
    r.to = scale == std::floor(scale)
               ? static_cast<int64_t>(r.length)
               : static_cast<int64_t>(static_cast<float>(r.length));
  }
}

static void applySizes(NodeBuilder &n, MutableArrayRef<ResizedAxis> axes,
                       Ints sizes) {
  if (!n.expectList(sizes, "sizes", std::ssize(axes), 0))
    return;
  SmallVector<double> scales;
  for (auto [r, size] : llvm::zip_equal(axes, sizes)) {
    r.to = size;
    r.length = static_cast<double>(size);
    r.scale = r.from == 0 ? 1 : r.length / static_cast<double>(r.from);
    scales.push_back(r.scale);
  }
  StringRef policy = n.choiceAttr("keep_aspect_ratio_policy",
                                  {"stretch", "not_larger", "not_smaller"});
  if (policy == "stretch" || axes.empty())
    return;
  double common = policy == "not_larger" ? *llvm::min_element(scales)
                                         : *llvm::max_element(scales);
  applyScales(n, axes, SmallVector<double>(axes.size(), common));
  for (ResizedAxis &r : axes)
    r.to = n.failed() ? 0 : std::llround(r.length);
}

static SmallVector<ResizedAxis> readAxes(NodeBuilder &n, Value x, bool crops) {
  enum Input : uint8_t { Region = 1, Scales, Sizes };
  SmallVector<ResizedAxis> axes;
  for (int64_t axis :
       n.checkAxes(n.intsAttr("axes", axisRange(0, rankOf(x))), rankOf(x))) {
    axes.emplace_back().axis = axis;
    axes.back().from = shapeOf(x)[axis];
  }
  auto isGiven = [&](size_t i) { return n.has(i) && countOf(n.input(i)) > 0; };
  if (n.hasAttr("scales"))
    applyScales(n, axes, n.floatsAttr("scales"));
  else if (n.opset() < 11 || n.getNode().op == "Upsample")
    applyScales(n, axes, n.knownFloats(1));
  else if (!n.expect(isGiven(Scales) != isGiven(Sizes),
                     "either scales or sizes"))
    return {};
  else if (isGiven(Scales))
    applyScales(n, axes, n.knownFloats(Scales));
  else
    applySizes(n, axes, n.knownInts(Sizes));

  int64_t count = std::ssize(axes);
  if (crops && n.expectShape(n.input(Region), "a region", {2 * count})) {
    Value region = n.cast(n.input(Region), n.getF64Type());
    for (int64_t i = 0; i < count; ++i) {
      axes[i].start = pick(n, region, 0, i);
      axes[i].end = pick(n, region, 0, count + i);
    }
  }
  return axes;
}

static void convertResize(NodeBuilder &n) {
  Settings settings = readSettings(n);
  bool crops = settings.transform == "tf_crop_and_resize";
  bool nearest = settings.mode == "nearest";
  Value x = n.input(0);
  Type own = elementOf(x);
  SmallVector<ResizedAxis> axes = readAxes(n, x, crops);
  if (!nearest && !own.isF64())
    x = n.cast(x, elementBytes(own) > 2 && !own.isF32() ? Type(n.getF64Type())
                                                        : n.getF32Type());

  // Gathers along the last axis are the slow ones, so it goes when the tensor
  // is smallest: after the axes that shrink, and before those that grow.
  llvm::sort(axes, [](const ResizedAxis &a, const ResizedAxis &b) {
    auto turnOf = [](const ResizedAxis &r) {
      return r.to < r.from ? std::pair(0, r.axis) : std::pair(1, -r.axis);
    };
    return turnOf(a) < turnOf(b);
  });
  Value inside = n.scalar(n.getI1Type(), 1);
  for (const ResizedAxis &r : axes) {
    if (!n.expect(r.from > 0 || r.to == 0, "elements to resize"))
      return;
    if (r.to == 0)
      x = n.sliceAxis(x, r.axis, 0, 0);
    if (r.to == 0 || (r.scale == 1 && !crops))
      continue;
    Value positions = getPositions(n, settings.transform, r);
    x = nearest ? takeNearest(n, x, positions, settings.rounding, r)
                : interpolate(n, x, positions, settings.mode == "cubic", r);
    if (crops)
      inside = n.both(
          inside,
          alongAxis(n, n.both(n.ge(positions, 0), n.le(positions, r.from - 1)),
                    r.axis, rankOf(x)));
  }
  if (crops)
    x = n.select(inside, x, n.floatAttr("extrapolation_value", 0));
  if (!nearest && !isFloat(own))
    x = n.unary(ScalarOp::Round, x);
  n.yield(n.cast(x, own));
}

OpFamily getResizeOps() {
  static const OpEntry ops[] = {
      {"Resize", 10, 4, convertResize,
       "antialias axes coordinate_transformation_mode cubic_coeff_a "
       "exclude_outside extrapolation_value keep_aspect_ratio_policy mode "
       "nearest_mode",
       "Known: `scales` or `sizes`."},
      {"Upsample", 7, 2, convertResize, "mode scales", "Known: `scales`."},
  };
  return ops;
}

} // namespace gcomp::onnx
