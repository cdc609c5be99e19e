//===- VectorMath.cpp - Elementary functions on f32 vectors ---------------===//
//
// Coefficients, lowest order first, are minimax fits of the relative error on
// the stated range. docs/accuracy.md gives the errors that result.
//
//===----------------------------------------------------------------------===//

#include "Emit/VectorMath.h"

#include <array>
#include <cmath>
#include <numbers>

using namespace mlir;
using gcomp::graph::ScalarOp;

namespace gcomp {

static Value polynomial(CodeBuilder &b, Value x, ArrayRef<double> factors) {
  Value sum = b.number(CodeBuilder::scalarTypeOf(x), factors.back());
  for (double factor : llvm::reverse(factors.drop_back()))
    sum = b.mulAdd(sum, x, factor);
  return sum;
}

/// Sums the even and the odd terms apart, so that fewer roundings pile up when
/// the last terms are as large as the first.
static Value splitPolynomial(CodeBuilder &b, Value x,
                             ArrayRef<double> factors) {
  std::array<SmallVector<double>, 2> halves;
  for (auto [i, factor] : llvm::enumerate(factors))
    halves[i % 2].push_back(factor);
  Value square = b.mul(x, x);
  Value odd = polynomial(b, square, halves[1]);
  return b.mulAdd(odd, x, polynomial(b, square, halves[0]));
}

/// NaN stays NaN.
static Value clamp(CodeBuilder &b, Value x, double low, double high) {
  x = b.select(b.gt(low, x), low, x);
  return b.select(b.lt(high, x), high, x);
}

/// 2^n for an i32 from -126 to 127.
static Value powerOfTwo(CodeBuilder &b, Value n) {
  return b.bitcast(b.shiftLeft(b.add(n, 127), 23), b.f32());
}

/// ln 2 in two parts. Small multiples of the first are exact.
constexpr double ln2High = 0x1.62ep-1;
constexpr double ln2Low = std::numbers::ln2 - ln2High;

namespace {
/// x = n ln 2 + r, with |r| <= ln 2 / 2.
struct Reduced {
  Value n, r;
};
} // namespace

static Reduced reduceByLn2(CodeBuilder &b, Value x) {
  // Beside this number, the last place of an f32 is 1.
  Value shifter = b.number(b.f32(), 0x1.8p23);
  Value shifted = b.mulAdd(x, std::numbers::log2e, shifter);
  Value n = b.sub(shifted, shifter);
  Type i32 = b.intType(32);
  return {b.sub(b.bitcast(shifted, i32), b.bitcast(shifter, i32)),
          b.mulAdd(n, -ln2Low, b.mulAdd(n, -ln2High, x))};
}

/// exp(r) - 1 for a reduced argument. The pairs of terms do not wait for each
/// other, which matters in a recurrent step.
static Value expm1OfReduced(CodeBuilder &b, Value r) {
  Value square = b.mul(r, r);
  Value low = b.mulAdd(r, 0.166665441, 0.5);
  Value high =
      b.mulAdd(square, 0.00139463111, b.mulAdd(r, 0.00836648068, 0.0416662853));
  return b.mulAdd(b.mulAdd(high, square, low), square, r);
}

static Value emitExp(CodeBuilder &b, Value x) {
  // Past these ends the result is 0 or infinity.
  auto [n, r] = reduceByLn2(b, clamp(b, x, -104, 89));
  Value power = b.add(expm1OfReduced(b, r), 1);
  if (b.getMachine().hasScale)
    return b.intrinsic("ldexp", {power, n});
  // Two steps reach the subnormals and infinity.
  Value half = b.shiftRight(n, 1, false);
  return b.mul(b.mul(power, powerOfTwo(b, half)),
               powerOfTwo(b, b.sub(n, half)));
}

static Value emitExpm1(CodeBuilder &b, Value x) {
  auto [n, r] = reduceByLn2(b, clamp(b, x, -20, 89));
  // Half the result, since n may be 128.
  Value scale = powerOfTwo(b, b.sub(n, 1));
  Value half = b.mulAdd(scale, expm1OfReduced(b, r), b.sub(scale, 0.5));
  return b.select(b.lt(b.intrinsic("fabs", {x}), 0x1p-30), x,
                  b.add(half, half));
}

static Value emitLog(CodeBuilder &b, Value x) {
  Type i32 = b.intType(32);
  Value subnormal = b.lt(x, 0x1p-126);
  Value bits = b.bitcast(b.select(subnormal, b.mul(x, 0x1p23), x), i32);
  // x = 2^n m, with m from sqrt(1/2) to sqrt(2).
  Value rootOfHalf = b.bitcast(b.number(b.f32(), std::sqrt(0.5)), i32);
  Value n = b.shiftRight(b.sub(bits, rootOfHalf), 23, false);
  Value m = b.bitcast(b.sub(bits, b.shiftLeft(n, 23)), b.f32());
  n = b.convert(b.select(subnormal, b.sub(n, 23), n), b.f32());

  // ln m = 2 atanh(s) = 2s + s t, and 2s = f - s f.
  Value f = b.sub(m, 1);
  Value s = b.div(f, b.add(m, 1));
  Value square = b.mul(s, s);
  Value t =
      b.mul(square, polynomial(b, square, {2. / 3, 2. / 5, 2. / 7, 2. / 9}));
  Value result = b.mulAdd(s, b.sub(t, f), b.mulAdd(n, ln2Low, f));
  result = b.mulAdd(n, ln2High, result);

  result = b.select(b.lt(x, INFINITY), result, x);
  return b.select(b.lt(x, 0), NAN, b.select(b.eq(x, 0), -INFINITY, result));
}

static Value emitLog1p(CodeBuilder &b, Value x) {
  // The quotient makes up for the rounding of the sum.
  Value sum = b.add(x, 1);
  Value result = b.mul(emitLog(b, sum), b.div(x, b.sub(sum, 1)));
  return b.select(b.bitOr(b.eq(sum, 1), b.eq(x, INFINITY)), x, result);
}

/// x p(x^2) / q(x^2), for a function that levels off at 1. The fit has passed 1
/// by `limit`, so large arguments give exactly 1.
static Value emitSaturating(CodeBuilder &b, Value x, double limit,
                            ArrayRef<double> p, ArrayRef<double> q) {
  x = clamp(b, x, -limit, limit);
  Value square = b.mul(x, x);
  Value numerator = b.mul(x, splitPolynomial(b, square, p));
  return clamp(b, b.div(numerator, splitPolynomial(b, square, q)), -1, 1);
}

static Value emitTanh(CodeBuilder &b, Value x) {
  // Fitted up to 9.1.
  return emitSaturating(
      b, x, 10, {1, 0.133775008, 0.00349129178, 2.05341172e-5, 1.32428995e-8},
      {1, 0.467108211, 0.0258609193, 0.000327842331, 7.73247914e-7});
}

static Value emitErf(CodeBuilder &b, Value x) {
  // Fitted up to 3.95.
  return emitSaturating(b, x, 4.2,
                        {1.12837914, 0.191550305, 0.0528754484, 0.00380816212,
                         0.000284687887, 2.02591e-6},
                        {1, 0.503089714, 0.114559624, 0.0150550907,
                         0.00117072617, 3.78318297e-5});
}

static Value emitSinOrCos(CodeBuilder &b, Value x, bool cosine) {
  // x = n pi/2 + r, in f64. The first part of pi/2 has 33 bits, so its products
  // are exact while n has at most 20.
  constexpr double largest = 1.6e6;
  constexpr double halfPiHigh = 0x1.921fb544p0;
  constexpr double halfPiLow = 0x1.0b4611a626331p-34;
  Value wide = b.convert(x, b.f64());
  Value shifted = b.mulAdd(wide, 2 * std::numbers::inv_pi, 0x1.8p52);
  Value n = b.sub(shifted, 0x1.8p52);
  Value r = b.convert(b.mulAdd(n, -halfPiLow, b.mulAdd(n, -halfPiHigh, wide)),
                      b.f32());
  Value quadrant =
      b.add(b.convert(b.bitcast(shifted, b.intType(64)), b.intType(32)),
            cosine ? 1 : 0);

  // Fitted up to pi/4.
  Value square = b.mul(r, r);
  Value sine = b.mulAdd(
      b.mul(r, square),
      polynomial(b, square, {-0.166666549, 0.00833217462, -0.000195168055}), r);
  Value other = polynomial(
      b, square, {1, -0.5, 0.0416666231, -0.00138867573, 2.43898246e-5});
  Value result = b.select(b.eq(b.bitAnd(quadrant, 1), 0), sine, other);
  result = b.select(b.eq(b.bitAnd(quadrant, 2), 0), result, b.neg(result));
  if (!cosine)
    result = b.select(b.eq(x, 0), x, result);

  Value large = b.gt(b.intrinsic("fabs", {x}), largest);
  return b.branch(
      b.anyLane(large),
      [&] {
        return Values{b.select(
            large, b.callLibrary(cosine ? "cos" : "sin", {x}), result)};
      },
      [&] { return Values{result}; })[0];
}

Value emitVectorMath(CodeBuilder &b, ScalarOp op, Value x) {
  switch (op) {
  case ScalarOp::Exp:
    return emitExp(b, x);
  case ScalarOp::Expm1:
    return emitExpm1(b, x);
  case ScalarOp::Log:
    return emitLog(b, x);
  case ScalarOp::Log1p:
    return emitLog1p(b, x);
  case ScalarOp::Tanh:
    return emitTanh(b, x);
  case ScalarOp::Erf:
    return emitErf(b, x);
  case ScalarOp::Sin:
  case ScalarOp::Cos:
    return emitSinOrCos(b, x, op == ScalarOp::Cos);
  default:
    return {};
  }
}

} // namespace gcomp
