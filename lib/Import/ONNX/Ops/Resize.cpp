//===- Resize.cpp - Resize and Upsample, one axis at a time ---------------===//

#include "../OpTable.h"
#include "Idioms.h"

#include "../Advice.h"

#include <cmath>

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

// Positions and weights are small f64 tensors, which fold into constants unless
// the region of interest or a size is only known at run time.

/// Up to this many samples per element are separate gathers that fuse into one
/// expression. More, as in antialiasing, are one gather and a sum.
constexpr int64_t maxSeparateSamples = 4;

namespace {
struct Settings {
  StringRef mode, transform, rounding;
};

struct ResizedAxis {
  int64_t axis = 0;
  Size from, to;
  /// Both are f64 scalars. The scale is `to / from` if the model gives sizes;
  /// otherwise the length is fractional.
  Value scale, length;
  /// The region of interest, as f64 scalars; null unless it crops.
  Value start, end;
};
} // namespace

static Value toReal(NodeBuilder &n, const Size &size) {
  return n.number(size, n.getF64Type());
}

static std::optional<double> findScale(NodeBuilder &n, const ResizedAxis &r) {
  std::optional<HostTensor> known = n.evaluate(r.scale);
  return known ? std::optional(known->getFloat(0)) : std::nullopt;
}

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
  auto unscale = [&](Value x) {
    return n.div(n.mul(x, toReal(n, r.from)), r.length);
  };
  Value last = toReal(n, r.from - 1);
  auto stretch = [&](Value x) {
    return n.div(n.mul(x, last), toReal(n, Size::max(r.to - 1, 1)));
  };
  auto unlessSingle = [&](Value several, Value single) {
    if (!r.to.mayEqual(1))
      return several;
    return n.select(n.eq(n.index(r.to), 1), single, several);
  };
  if (transform == "asymmetric")
    return unscale(i);
  if (transform == "align_corners")
    return stretch(i);
  if (transform == "tf_crop_and_resize")
    return unlessSingle(
        n.add(n.mul(r.start, last), stretch(n.mul(i, n.sub(r.end, r.start)))),
        n.mul(n.add(r.start, r.end), n.mul(last, 0.5)));
  Value shift =
      n.scalar(n.getF64Type(), transform == "tf_half_pixel_for_nn" ? 0 : -0.5);
  if (transform == "half_pixel_symmetric")
    shift = n.add(shift, n.mul(n.mul(toReal(n, r.from), 0.5),
                               n.sub(1, n.div(toReal(n, r.to), r.length))));
  Value positions = n.add(unscale(n.add(i, 0.5)), shift);
  return transform == "pytorch_half_pixel" ? unlessSingle(positions, i)
                                           : positions;
}

static Value toIndices(NodeBuilder &n, Value positions, const ResizedAxis &r) {
  return n.fold(
      clamp(n, n.cast(positions, n.getI64Type()), 0, n.index(r.from - 1)));
}

static Value findNearest(NodeBuilder &n, const Settings &settings,
                         const ResizedAxis &r) {
  // A scale is an f32, so a position means no more than an f32 does: 3 / 0.6 is
  // 5, not a little less.
  Value positions =
      n.cast(n.cast(getPositions(n, settings.transform, r), n.getF32Type()),
             n.getF64Type());
  StringRef rounding = settings.rounding;
  if (rounding.empty())
    return toIndices(n,
                     n.select(n.lt(r.scale, 1),
                              n.unary(ScalarOp::Ceil, positions),
                              n.unary(ScalarOp::Floor, positions)),
                     r);
  bool up = rounding == "ceil" || rounding == "round_prefer_floor";
  if (rounding.starts_with("round"))
    positions = n.add(positions, up ? -0.5 : 0.5);
  return toIndices(n, n.unary(up ? ScalarOp::Ceil : ScalarOp::Floor, positions),
                   r);
}

/// How often each element of the axis is repeated, if that is all that happens.
static std::optional<int64_t>
findRepeats(NodeBuilder &n, const Settings &settings, ResizedAxis r) {
  std::optional<Size> times = r.to.divideExactly(r.from);
  if (!times || !times->isFixed())
    return std::nullopt;
  // If positions follow from the scale alone, the largest size speaks for all.
  if (!r.from.isFixed()) {
    if (r.start || settings.transform == "align_corners" ||
        n.findSize(r.length) != r.to)
      return std::nullopt;
    r.from = r.from.highest();
    r.to = r.from * *times;
    r.scale = toReal(n, *times);
    r.length = toReal(n, r.to);
  }
  std::optional<HostTensor> known = n.evaluate(findNearest(n, settings, r));
  if (known && llvm::all_of(llvm::seq(known->size()), [&](int64_t i) {
        return known->getInt(i) == i / times->highest();
      }))
    return times->highest();
  return std::nullopt;
}

static Value takeNearest(NodeBuilder &n, Value x, const Settings &settings,
                         const ResizedAxis &r) {
  if (std::optional<int64_t> times = findRepeats(n, settings, r))
    return repeatEach(n, x, r.axis, *times);
  return n.gather(x, findNearest(n, settings, r), r.axis);
}

static Value interpolate(NodeBuilder &n, Value x, Value positions, bool cubic,
                         const ResizedAxis &r) {
  std::optional<double> scale = findScale(n, r);
  if (n.boolAttr("antialias") && !scale)
    n.fail("needs a known scale for 'antialias', but that of axis " +
           Twine(r.axis) + " " + describeSources(r.scale));
  bool antialias = n.boolAttr("antialias") && scale && *scale < 1;
  double narrowing = antialias ? *scale : 1;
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
    weights = n.reshape(
        weights, joinSizes({{samples, r.to}, Sizes(rank - r.axis - 1, 1)}));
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

/// `scale` is an f64 scalar.
static void setScale(NodeBuilder &n, ResizedAxis &r, Value scale) {
  r.scale = scale;
  r.length = n.mul(scale, toReal(n, r.from));
  if (std::optional<double> known = findScale(n, r))
    n.expect(*known > 0 &&
                 *known * static_cast<double>(r.from.highest()) <= maxElements,
             "scales above 0 and within the size limit");
}

static void applyScales(NodeBuilder &n, MutableArrayRef<ResizedAxis> axes,
                        Value scales) {
  int64_t count = n.fixedCount(scales);
  if (!n.expect(count == std::ssize(axes),
                Twine(axes.size()) + " scales, found " + Twine(count)))
    return;
  scales = n.cast(scales, n.getF64Type());
  for (auto [i, r] : llvm::enumerate(axes)) {
    setScale(n, r, n.elementAt(scales, static_cast<int64_t>(i)));
    // In f32, as the exporter meant it: 10 * 0.7 is 7.
    std::optional<Size> whole = n.findSize(r.length);
    r.to = whole ? *whole
                 : n.toSize(n.cast(r.length, n.getF32Type()), "the scale");
  }
}

static void applySizes(NodeBuilder &n, MutableArrayRef<ResizedAxis> axes,
                       SizeRef sizes) {
  if (!n.expectList(sizes, "sizes", std::ssize(axes), 0))
    return;
  for (auto [r, size] : llvm::zip_equal(axes, sizes)) {
    r.to = size;
    r.length = toReal(n, size);
    std::optional<Size> times = r.from == 0 ? 1 : size.divideExactly(r.from);
    r.scale = times ? toReal(n, *times) : n.div(r.length, toReal(n, r.from));
  }
  StringRef policy = n.choiceAttr("keep_aspect_ratio_policy",
                                  {"stretch", "not_larger", "not_smaller"});
  if (policy == "stretch" || axes.empty())
    return;
  bool fitsInside = policy == "not_larger";
  Value common = axes.front().scale;
  for (const ResizedAxis &r : axes)
    common = fitsInside ? n.min(common, r.scale) : n.max(common, r.scale);
  for (ResizedAxis &r : axes) {
    setScale(n, r, common);
    r.to = n.toSize(n.add(r.length, 0.5), "the scale",
                    fitsInside ? std::optional(r.to.highest()) : std::nullopt);
  }
}

static SmallVector<ResizedAxis> readAxes(NodeBuilder &n, Value x, bool crops) {
  enum Input : uint8_t { Region = 1, Scales, Targets };
  SmallVector<ResizedAxis> axes;
  for (int64_t axis :
       n.checkAxes(n.intsAttr("axes", axisRange(0, rankOf(x))), rankOf(x))) {
    axes.emplace_back().axis = axis;
    axes.back().from = sizeOf(x, axis);
  }
  auto isGiven = [&](size_t i) {
    return n.has(i) && n.fixedCount(n.input(i)) > 0;
  };
  ArrayRef<double> listed = n.floatsAttr("scales");
  if (n.hasAttr("scales"))
    applyScales(n, axes,
                n.constant(HostTensor::ofFloats(
                    RankedTensorType::get({std::ssize(listed)}, n.getF64Type()),
                    listed)));
  else if (n.opset() < 11 || n.getNode().op == "Upsample")
    applyScales(n, axes, n.input(1));
  else if (!n.expect(isGiven(Scales) != isGiven(Targets),
                     "either scales or sizes"))
    return {};
  else if (isGiven(Scales))
    applyScales(n, axes, n.input(Scales));
  else
    applySizes(n, axes, n.sizesInput(Targets));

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
      return r.to.highest() < r.from.highest() ? std::pair(0, r.axis)
                                               : std::pair(1, -r.axis);
    };
    return turnOf(a) < turnOf(b);
  });
  Value inside = n.scalar(n.getI1Type(), 1);
  for (const ResizedAxis &r : axes) {
    if (!n.expect(r.from != 0 || r.to == 0, "elements to resize"))
      return;
    if (r.to == 0)
      x = n.sliceAxis(x, r.axis, 0, 0);
    if (r.to == 0 || (findScale(n, r) == 1 && !crops))
      continue;
    Value positions = getPositions(n, settings.transform, r);
    x = nearest ? takeNearest(n, x, settings, r)
                : interpolate(n, x, positions, settings.mode == "cubic", r);
    if (crops)
      inside = n.both(inside,
                      alongAxis(n,
                                n.both(n.ge(positions, 0),
                                       n.le(positions, toReal(n, r.from - 1))),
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
       "Known: the scales, for `antialias`. Sizes from data need a "
       "[bound](#bounds)."},
      {"Upsample", 7, 2, convertResize, "mode scales", computed},
  };
  return ops;
}

} // namespace gcomp::onnx
