//===- Interval.cpp - The values that an element can take -----------------===//

#include "Interval.h"

#include "gcomp/Dialect/Graph/ScalarClass.h"

#include <array>
#include <cfloat>
#include <cmath>

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

constexpr double unbounded = std::numeric_limits<double>::infinity();
constexpr Interval everything{-unbounded, unbounded};
/// Sums and products of integers are exact in a double if they stay below this.
constexpr double maxExact = 0x1p52;

Interval Interval::ofIntegers(double lowest, double highest) {
  return {lowest < -maxExact ? -unbounded : std::min(lowest, maxExact),
          highest > maxExact ? unbounded : std::max(highest, -maxExact)};
}

Interval Interval::of(const Size &size) {
  return ofIntegers(static_cast<double>(size.lowest()),
                    static_cast<double>(size.highest()));
}

Interval Interval::of(Type element) {
  if (isFloat(element))
    return everything;
  double count =
      std::ldexp(1.0, static_cast<int>(element.getIntOrFloatBitWidth()));
  return isUnsigned(element) ? ofIntegers(0, count - 1)
                             : ofIntegers(-count / 2, (count / 2) - 1);
}

Interval getExactIntegers(Type element) {
  double limit = maxExact;
  if (auto real = dyn_cast<FloatType>(element))
    limit = std::ldexp(1.0, static_cast<int>(real.getFPMantissaWidth()) - 1);
  return Interval::of(element).intersect({-limit, limit});
}

/// For a function that rises or falls with each operand.
static Interval spanCorners(Interval a, Interval b,
                            function_ref<double(double, double)> function) {
  std::array corners = {
      function(a.lowest, b.lowest), function(a.lowest, b.highest),
      function(a.highest, b.lowest), function(a.highest, b.highest)};
  if (llvm::any_of(corners, [](double x) { return std::isnan(x); }))
    return everything;
  return {std::ranges::min(corners), std::ranges::max(corners)};
}

static Interval mapEnds(Interval x, double (*rising)(double)) {
  return {rising(x.lowest), rising(x.highest)};
}

static Interval decide(bool always, bool never) {
  return {always ? 1.0 : 0.0, never ? 0.0 : 1.0};
}

static Interval invert(Interval flag) {
  return {1 - flag.highest, 1 - flag.lowest};
}

static Interval isLess(Interval a, Interval b) {
  return decide(a.highest < b.lowest, a.lowest >= b.highest);
}

static Interval isEqual(Interval a, Interval b) {
  return decide(a.isPoint() && a.isWithin(b) && b.isPoint(),
                a.highest < b.lowest || b.highest < a.lowest);
}

static Interval compareIntegers(ScalarOp op, Interval a, Interval b) {
  using enum ScalarOp;
  if (op == Eq || op == Ne)
    return op == Eq ? isEqual(a, b) : invert(isEqual(a, b));
  Interval less = op == Lt || op == Ge ? isLess(a, b) : isLess(b, a);
  return op == Lt || op == Gt ? less : invert(less);
}

/// Before the result is rounded or wraps around.
static Interval computeExactly(ScalarOp op, Interval a, Interval b, Type from) {
  using enum ScalarOp;
  switch (op) {
  case Add:
    return spanCorners(a, b, std::plus());
  case Sub:
    return spanCorners(a, b, std::minus());
  case Mul:
    return spanCorners(a, b, std::multiplies());
  case Div:
    if (b.lowest <= 0 && b.highest >= 0)
      return everything;
    a = spanCorners(a, b, std::divides());
    return isFloat(from) ? a : mapEnds(a, std::trunc);
  case Rem:
    if (isFloat(from) || b.lowest < 1)
      return everything;
    return a.unite({0, 0}).intersect({1 - b.highest, b.highest - 1});
  case Neg:
    return {-a.highest, -a.lowest};
  case Abs:
    return {std::max({a.lowest, -a.highest, 0.0}),
            std::max(a.highest, -a.lowest)};
  case Floor:
    return mapEnds(a, std::floor);
  case Ceil:
    return mapEnds(a, std::ceil);
  case Round:
    return mapEnds(a, std::nearbyint);
  case Cast:
    return a;
  case Not:
    return isBool(from) ? invert(a) : everything;
  default:
    return everything;
  }
}

Interval applyToIntervals(ScalarOp op, ArrayRef<Interval> operands, Type from,
                          Type to) {
  using enum ScalarOp;
  Interval a = operands.front();
  Interval b = op == Relu ? Interval() : operands.back();
  Interval all = Interval::of(to);
  if (op == Select)
    return a.isPoint() ? operands[a.lowest == 1 ? 1 : 2] : operands[1].unite(b);
  if (op == Min || (op == And && isBool(to)))
    return {std::min(a.lowest, b.lowest), std::min(a.highest, b.highest)};
  if (op == Max || op == Relu || (op == Or && isBool(to)))
    return {std::max(a.lowest, b.lowest), std::max(a.highest, b.highest)};
  if (isBool(to) && isFloat(from))
    return all;
  if (isComparison(op))
    return compareIntegers(op, a, b);
  if (op == Cast && isBool(to))
    return invert(isEqual(a, {0, 0}));
  // This saturates, and NaN gives 0.
  if (op == Cast && isFloat(from) && !isFloat(to))
    return Interval::ofIntegers(std::trunc(a.lowest), std::trunc(a.highest))
        .unite({0, 0})
        .intersect(all);

  Interval exact = computeExactly(op, a, b, from);
  // Rounding keeps the order.
  if (to.isF32() && exact.isWithin({-FLT_MAX, FLT_MAX}))
    return {static_cast<float>(exact.lowest),
            static_cast<float>(exact.highest)};
  bool isKept = !isFloat(to) && exact.isWithin(getExactIntegers(to));
  return to.isF64() || isKept ? exact : all;
}

} // namespace gcomp::onnx
