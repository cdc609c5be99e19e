//===- VectorMath.cpp - Elementary functions on vectors -------------------===//
//
// Each function serves f32 and f64, which differ in their constants.
// Coefficients, lowest order first, are minimax or Chebyshev fits on the stated
// range. docs/accuracy.md gives the errors that result.
//
//===----------------------------------------------------------------------===//

#include "Emit/VectorMath.h"

#include <array>
#include <cmath>
#include <numbers>

using namespace mlir;
using gcomp::graph::ScalarOp;

namespace gcomp {

using Factors = ArrayRef<double>;

static bool isSingle(Value x) { return CodeBuilder::scalarTypeOf(x).isF32(); }

namespace {
/// The layout of the floats in a value.
struct Format {
  Format(CodeBuilder &b, Value x)
      : real(CodeBuilder::scalarTypeOf(x)),
        whole(b.intType(real.getIntOrFloatBitWidth())),
        fractionBits(isSingle(x) ? 23 : 52), bias(isSingle(x) ? 127 : 1023),
        shifter(std::ldexp(1.5, fractionBits)),
        ln2High(isSingle(x) ? 0x1.62ep-1 : 0x1.62e42feep-1),
        ln2Low(isSingle(x) ? std::numbers::ln2 - ln2High
                           : 0x1.a39ef35793c76p-33) {}

  Type real, whole;
  int fractionBits, bias;
  /// Beside this number the last place is 1. Adding it rounds, and leaves the
  /// whole number in the low bits.
  double shifter;
  /// ln 2 in two parts. Small multiples of the first are exact.
  double ln2High, ln2Low;
};
} // namespace

static Value polynomial(CodeBuilder &b, Value x, Factors factors) {
  Value sum = b.number(CodeBuilder::scalarTypeOf(x), factors.back());
  for (double factor : llvm::reverse(factors.drop_back()))
    sum = b.mulAdd(sum, x, factor);
  return sum;
}

/// Sums the even and the odd terms apart. The two do not wait for each other,
/// and fewer roundings pile up when the last terms are as large as the first.
static Value splitPolynomial(CodeBuilder &b, Value x, Factors factors) {
  std::array<SmallVector<double>, 2> halves;
  for (auto [i, factor] : llvm::enumerate(factors))
    halves[i % 2].push_back(factor);
  Value square = b.mul(x, x);
  Value odd = polynomial(b, square, halves[1]);
  return b.mulAdd(odd, x, polynomial(b, square, halves[0]));
}

/// x + x^3 p(x^2), with the coefficients for the type of `x`.
static Value oddSeries(CodeBuilder &b, Value x, Value square, Factors forF32,
                       Factors forF64) {
  Value sum = isSingle(x) ? polynomial(b, square, forF32)
                          : splitPolynomial(b, square, forF64);
  return b.mulAdd(b.mul(x, square), sum, x);
}

/// NaN stays NaN.
static Value clamp(CodeBuilder &b, Value x, double low, double high) {
  return b.atMost(b.atLeast(x, low), high);
}

static Value sizeOf(CodeBuilder &b, Value x) {
  return b.intrinsic("fabs", {x});
}

static Value withSignOf(CodeBuilder &b, Value size, Value x) {
  return b.intrinsic("copysign", {size, x});
}

/// `result`, but in the `hard` lanes what the C library's `name` gives.
static Value orFromLibrary(CodeBuilder &b, Value result, Value hard,
                           StringRef name, const Values &operands) {
  return b.branch(
      b.anyLane(hard),
      [&] {
        return Values{b.select(hard, b.callLibrary(name, operands), result)};
      },
      [&] { return Values{result}; })[0];
}

//===----------------------------------------------------------------------===//
// Exponentials
//===----------------------------------------------------------------------===//

/// Past these ends, exp(x) is 0 or exp(x) / 2 is infinite.
static double lowestExponent(Value x) { return isSingle(x) ? -104 : -746; }
static double highestExponent(Value x) { return isSingle(x) ? 89.5 : 710.5; }

/// 2^(n - bias), from the low bits of the integer `n`.
static Value powerOfTwo(CodeBuilder &b, const Format &format, Value n) {
  return b.bitcast(b.shiftLeft(n, format.fractionBits), format.real);
}

/// exp(r) - 1 for |r| <= ln 2 / 2. The pairs of terms do not wait for each
/// other, which matters in a recurrent step.
static Value expm1OfReduced(CodeBuilder &b, Value r) {
  Value square = b.mul(r, r);
  if (!isSingle(r))
    return b.mulAdd(
        splitPolynomial(b, r,
                        {0.5, 0.1666666666666667, 0.04166666666666667,
                         0.008333333333326141, 0.0013888888888883752,
                         0.00019841269874800493, 2.4801587325533363e-05,
                         2.7557255425746435e-06, 2.7557273661348637e-07,
                         2.510520637395701e-08, 2.0914679376583935e-09}),
        square, r);
  Value low = b.mulAdd(r, 0.166665441, 0.5);
  Value high =
      b.mulAdd(square, 0.00139463111, b.mulAdd(r, 0.00836648068, 0.0416662853));
  return b.mulAdd(b.mulAdd(high, square, low), square, r);
}

namespace {
/// exp(x) = 2^n (1 + rest).
struct Reduced {
  /// An integer with n, plus an offset, in its low bits.
  Value bits;
  Value n, rest;
};
} // namespace

static Reduced reduceByLn2(CodeBuilder &b, Value x, int offset) {
  Format format(b, x);
  Value shifted = b.mulAdd(x, std::numbers::log2e, format.shifter + offset);
  Value n = b.sub(shifted, format.shifter + offset);
  Value r = b.mulAdd(n, -format.ln2Low, b.mulAdd(n, -format.ln2High, x));
  return {b.bitcast(shifted, format.whole), n, expm1OfReduced(b, r)};
}

/// exp(x) 2^scale, for an `x` within the ends above.
static Value scaledExp(CodeBuilder &b, Value x, int scale = 0) {
  Format format(b, x);
  auto [bits, n, rest] = reduceByLn2(b, x, (2 * format.bias) + scale);
  if (b.getMachine().hasScale && isSingle(x)) {
    Value zero = b.number(format.real, format.shifter + (2 * format.bias));
    return b.intrinsic(
        "ldexp", {b.add(rest, 1), b.sub(bits, b.bitcast(zero, format.whole))});
  }
  // Two steps reach the subnormals and infinity.
  Value half = b.shiftRight(bits, 1);
  Value first = powerOfTwo(b, format, half);
  return b.mul(b.mulAdd(rest, first, first),
               powerOfTwo(b, format, b.sub(bits, half)));
}

static Value emitExp(CodeBuilder &b, Value x) {
  return scaledExp(b, clamp(b, x, lowestExponent(x), highestExponent(x)));
}

/// Times this power of two, exp(x) is normal for every x up to 0.
constexpr int liftBits = 64;

/// exp(x) 2^liftBits, for an `x` that is not above 0.
static Value liftedExp(CodeBuilder &b, Value x) {
  Format format(b, x);
  auto [bits, n, rest] =
      reduceByLn2(b, b.atLeast(x, lowestExponent(x)), format.bias + liftBits);
  Value power = powerOfTwo(b, format, bits);
  return b.mulAdd(rest, power, power);
}

Value emitExpUpToZero(CodeBuilder &b, Value x) {
  if (b.getMachine().hasScale && isSingle(x))
    return scaledExp(b, b.atLeast(x, lowestExponent(x)));
  return b.mul(liftedExp(b, x), std::ldexp(1, -liftBits));
}

static Value emitSigmoid(CodeBuilder &b, Value x) {
  Value power = liftedExp(b, b.neg(sizeOf(b, x)));
  double one = std::ldexp(1, liftBits);
  Value negative = b.lt(b.bitcast(x, Format(b, x).whole), 0);
  return b.div(b.select(negative, power, one), b.add(power, one));
}

static Value emitExpm1(CodeBuilder &b, Value x) {
  // Half the result, since 2^n may overflow. Below the first end it is -1, and
  // above the second infinite.
  Format format(b, x);
  auto [bits, n, rest] =
      reduceByLn2(b, clamp(b, x, -40, isSingle(x) ? 89 : 710), format.bias - 1);
  Value scale = powerOfTwo(b, format, bits);
  Value half = b.mulAdd(scale, rest, b.sub(scale, 0.5));
  return b.select(b.lt(sizeOf(b, x), 0x1p-60), x, b.add(half, half));
}

static Value emitSinhOrCosh(CodeBuilder &b, Value x, bool cosine) {
  Value size = sizeOf(b, x);
  Value half = scaledExp(b, b.atMost(size, highestExponent(x)), -1);
  Value result = b.add(half, b.div(cosine ? 0.25 : -0.25, half));
  if (cosine)
    return result;
  // Fitted up to 1, below which the two terms cancel.
  Value near = oddSeries(
      b, size, b.mul(x, x), {0.166666754, 0.00833176273, 0.000202588849},
      {0.16666666666666666, 0.008333333333333299, 0.00019841269841324198,
       2.7557319191381816e-06, 2.5052117695907823e-08, 1.6057679623801638e-10,
       7.746178593018827e-13});
  return withSignOf(b, b.select(b.lt(size, 1), near, result), x);
}

/// x p(x^2) / q(x^2), for a function that levels off at 1. The fit has passed 1
/// by `limit`, so large arguments give exactly 1.
static Value emitSaturating(CodeBuilder &b, Value x, double limit, Factors p,
                            Factors q) {
  x = clamp(b, x, -limit, limit);
  Value square = b.mul(x, x);
  Value numerator = b.mul(x, splitPolynomial(b, square, p));
  return clamp(b, b.div(numerator, splitPolynomial(b, square, q)), -1, 1);
}

static Value emitTanh(CodeBuilder &b, Value x) {
  // Fitted up to 9.1.
  if (isSingle(x))
    return emitSaturating(
        b, x, 10, {1, 0.133775008, 0.00349129178, 2.05341172e-5, 1.32428995e-8},
        {1, 0.467108211, 0.0258609193, 0.000327842331, 7.73247914e-7});
  // From 20 on the result is 1.
  Format format(b, x);
  auto [bits, n, rest] =
      reduceByLn2(b, b.mul(b.atMost(sizeOf(b, x), 20), 2), format.bias);
  Value scale = powerOfTwo(b, format, bits);
  Value grown = b.mulAdd(scale, rest, b.sub(scale, 1));
  return withSignOf(b, b.div(grown, b.add(grown, 2)), x);
}

static Value emitErf(CodeBuilder &b, Value x) {
  // Fitted up to 3.95.
  if (isSingle(x))
    return emitSaturating(b, x, 4.2,
                          {1.12837914, 0.191550305, 0.0528754484, 0.00380816212,
                           0.000284687887, 2.02591e-6},
                          {1, 0.503089714, 0.114559624, 0.0150550907,
                           0.00117072617, 3.78318297e-5});
  // From 6 on the result is 1.
  Value size = b.atMost(sizeOf(b, x), 6);
  Value square = b.mul(size, size);
  // erf(x) / x - 1, fitted up to 1.
  Value near = splitPolynomial(
      b, square,
      {0.12837916709551256, -0.37612638903183543, 0.11283791670945006,
       -0.02686617064323777, 0.0052239776071164225, -0.0008548325975389692,
       0.00012055294904839707, -1.492473690741966e-05, 1.6447424703317362e-06,
       -1.6208483801871705e-07, 1.3720064546777686e-08,
       -7.795898827002142e-10});
  // (1 - erf(x)) exp(x^2), fitted from 1 to 6.
  Value far = splitPolynomial(
      b, b.div(b.sub(size, 2.5), b.add(size, 2.5)),
      {0.2108063640611436, -0.37173673394897294, 0.2517131932174488,
       -0.12503305237891782, 0.03992253907546523, -0.003993701160123029,
       -0.0026423659518134547, 0.0008759152875774328, 0.0002283799633257643,
       -0.00012887483134837842, -3.4175718896856294e-05, 1.8596747731144528e-05,
       7.499735050763299e-06, -2.2328516517555215e-06, -1.587633893127344e-06});
  far = b.mulAdd(b.neg(far), scaledExp(b, b.neg(square)), 1);
  return withSignOf(b, b.select(b.lt(size, 1), b.mulAdd(size, near, size), far),
                    x);
}

//===----------------------------------------------------------------------===//
// Logarithms and powers
//===----------------------------------------------------------------------===//

/// ln(x) + scale ln 2, for a normal `x` above 0.
static Value logOfNormal(CodeBuilder &b, Value x, CodeBuilder::Operand scale) {
  // x = 2^n m, with m from sqrt(1/2) to sqrt(2).
  Format format(b, x);
  auto bitsOf = [&](double number) {
    return b.bitcast(b.number(format.real, number), format.whole);
  };
  Value bits = b.bitcast(x, format.whole);
  Value biased =
      b.shiftRight(b.add(bits, b.sub(bitsOf(1), bitsOf(std::sqrt(0.5)))),
                   format.fractionBits);
  Value m = b.bitcast(
      b.sub(b.add(bits, bitsOf(1)), b.shiftLeft(biased, format.fractionBits)),
      format.real);
  Value n = b.bitcast(b.bitOr(biased, bitsOf(format.shifter)), format.real);
  n = b.add(b.sub(n, format.shifter + format.bias), scale);

  // ln m = 2 atanh(s) = 2s + s t, and 2s = f - s f.
  Value f = b.sub(m, 1);
  Value s = b.div(f, b.add(m, 1));
  Value square = b.mul(s, s);
  Value t = b.mul(
      square, isSingle(x)
                  ? polynomial(b, square, {2. / 3, 2. / 5, 2. / 7, 2. / 9})
                  : splitPolynomial(b, square,
                                    {0.666666666666667, 0.39999999999899505,
                                     0.28571428625975487, 0.2222221113479508,
                                     0.18182889125261723, 0.15331721600556042,
                                     0.14616449685043406}));
  Value result = b.mulAdd(s, b.sub(t, f), b.mulAdd(n, format.ln2Low, f));
  return b.mulAdd(n, format.ln2High, result);
}

/// `result` where `x` is finite and above 0, and else the logarithm of `x`.
static Value orLimitOfLog(CodeBuilder &b, Value result, Value x) {
  result = b.select(b.lt(x, INFINITY), result, x);
  return b.select(b.lt(x, 0), NAN, b.select(b.eq(x, 0), -INFINITY, result));
}

static Value emitLog(CodeBuilder &b, Value x) {
  Format format(b, x);
  Value subnormal = b.lt(x, std::ldexp(1, 1 - format.bias));
  Value normal =
      b.select(subnormal, b.mul(x, std::ldexp(1, format.fractionBits)), x);
  Value scale =
      b.select(subnormal, b.number(format.real, -format.fractionBits), 0);
  return orLimitOfLog(b, logOfNormal(b, normal, scale), x);
}

/// ln(1 + x) + scale ln 2. With a scale, `x` must be large.
static Value scaledLog1p(CodeBuilder &b, Value x, CodeBuilder::Operand scale) {
  // The quotient makes up for the rounding of the sum.
  Value sum = b.add(x, 1);
  Value result = b.mul(logOfNormal(b, sum, scale), b.div(x, b.sub(sum, 1)));
  return b.select(b.eq(sum, 1), x, orLimitOfLog(b, result, sum));
}

/// ln(1 + near), or where `size` is so large that the square in `near` may
/// overflow, ln(2 size).
static Value logOfRootSum(CodeBuilder &b, Value size, Value near) {
  Format format(b, size);
  Value large = b.gt(size, std::ldexp(4, format.fractionBits));
  return scaledLog1p(b, b.select(large, size, near),
                     b.select(large, b.number(format.real, 1), 0));
}

static Value emitAsinh(CodeBuilder &b, Value x) {
  Value size = sizeOf(b, x);
  Value root = b.intrinsic("sqrt", {b.mulAdd(x, x, 1)});
  Value near = b.add(size, b.div(b.mul(x, x), b.add(root, 1)));
  return withSignOf(b, logOfRootSum(b, size, near), x);
}

static Value emitAcosh(CodeBuilder &b, Value x) {
  Value above = b.sub(x, 1);
  Value root =
      b.intrinsic("sqrt", {b.mulAdd(above, above, b.add(above, above))});
  return b.select(b.lt(x, 1), NAN, logOfRootSum(b, x, b.add(above, root)));
}

static Value emitAtanh(CodeBuilder &b, Value x) {
  Value size = sizeOf(b, x);
  Value ratio = b.div(b.add(size, size), b.sub(1, size));
  return withSignOf(b, b.mul(scaledLog1p(b, ratio, -0.0), 0.5), x);
}

/// For f32, through f64, which has digits to spare for the product.
static Value emitPow(CodeBuilder &b, Value x, Value y) {
  Value size = b.convert(sizeOf(b, x), b.f64());
  Value exponent = b.mul(b.select(b.eq(size, 0), -INFINITY,
                                  b.select(b.lt(size, INFINITY),
                                           logOfNormal(b, size, -0.0), size)),
                         b.convert(y, b.f64()));
  Format format(b, exponent);
  auto [bits, n, rest] =
      reduceByLn2(b, clamp(b, exponent, lowestExponent(x), highestExponent(x)),
                  format.bias);
  Value scale = powerOfTwo(b, format, bits);
  Value result = b.convert(b.mulAdd(rest, scale, scale), b.f32());
  result = b.select(b.bitOr(b.eq(y, 0), b.eq(x, 1)), 1, result);

  // From 2^24 up, every f32 is an even number.
  Type i32 = b.intType(32);
  Value small = b.select(b.lt(sizeOf(b, y), 0x1p24), y, 0);
  Value count = b.convert(small, i32);
  Value whole = b.eq(b.convert(count, b.f32()), small);
  result = b.select(b.bitAnd(b.eq(x, -1), b.eq(y, y)), 1, result);
  Value sign = b.bitAnd(b.bitcast(x, i32), b.shiftLeft(count, 31));
  Value otherwise =
      b.select(b.bitAnd(b.lt(x, 0), b.gt(x, -INFINITY)), NAN, result);
  return b.select(whole,
                  b.bitcast(b.bitXor(b.bitcast(result, i32), sign), b.f32()),
                  otherwise);
}

/// For f32. In f64, a quotient of up to 24 bits and its product are exact.
static Value emitRem(CodeBuilder &b, Value x, Value y) {
  Value size = b.convert(sizeOf(b, x), b.f64());
  Value divisor = b.convert(sizeOf(b, y), b.f64());
  Value quotient = b.div(size, divisor);
  Value easy = b.bitAnd(b.lt(quotient, 0x1p24), b.lt(divisor, INFINITY));
  Value count = b.convert(b.select(easy, quotient, 0), b.intType(32));
  Value rest = b.mulAdd(b.neg(b.convert(count, b.f64())), divisor, size);
  return orFromLibrary(b, withSignOf(b, b.convert(rest, b.f32()), x),
                       b.eq(easy, 0), "fmod", {x, y});
}

//===----------------------------------------------------------------------===//
// Angles
//===----------------------------------------------------------------------===//

/// `op` is Sin, Cos or Tan.
static Value emitCircular(CodeBuilder &b, ScalarOp op, Value x) {
  // x = n pi/2 + r, in f64. All parts of pi/2 but the last have 33 bits, so
  // their products are exact while n has at most 20.
  constexpr double largest = 1.6e6;
  static constexpr std::array partsForF32 = {0x1.921fb544p0,
                                             0x1.0b4611a626331p-34};
  static constexpr std::array partsForF64 = {0x1.921fb544p0, 0x1.0b4611a6p-34,
                                             0x1.3198a2ep-69,
                                             0x1.b839a252049c1p-104};
  Format format(b, x);
  Value r = b.convert(x, b.f64());
  Format wide(b, r);
  Value shifted = b.mulAdd(r, 2 * std::numbers::inv_pi, wide.shifter);
  Value n = b.sub(shifted, wide.shifter);
  for (double part : isSingle(x) ? Factors(partsForF32) : Factors(partsForF64))
    r = b.mulAdd(n, -part, r);
  r = b.convert(r, format.real);
  Value quadrant =
      b.add(b.convert(b.bitcast(shifted, wide.whole), format.whole),
            op == ScalarOp::Cos ? 1 : 0);

  // Fitted up to pi/4.
  Value square = b.mul(r, r);
  Value sine = oddSeries(
      b, r, square, {-0.166666549, 0.00833217462, -0.000195168055},
      {-0.16666666666666666, 0.008333333333330948, -0.00019841269836758574,
       2.755731610255244e-06, -2.5051131845003624e-08, 1.5918129294866608e-10});
  Value cosine =
      isSingle(x)
          ? polynomial(b, square,
                       {1, -0.5, 0.0416666231, -0.00138867573, 2.43898246e-5})
          : polynomial(b, square,
                       {1, -0.5, 0.041666666666666664, -0.0013888888888887398,
                        2.480158729876569e-05, -2.7557317271729793e-07,
                        2.08761462684032e-09, -1.1382632425521717e-11});
  Value even = b.eq(b.bitAnd(quadrant, 1), 0);
  Value result = b.select(even, sine, cosine);
  if (op == ScalarOp::Tan)
    result = b.div(result, b.select(even, cosine, b.neg(sine)));
  else
    result = b.select(b.eq(b.bitAnd(quadrant, 2), 0), result, b.neg(result));
  if (op != ScalarOp::Cos)
    result = b.select(b.eq(x, 0), x, result);
  return orFromLibrary(b, result, b.gt(sizeOf(b, x), largest),
                       graph::stringifyScalarOp(op).lower(), {x});
}

/// pi/2 - angle, with the part of pi/2 that its type rounds away.
static Value complement(CodeBuilder &b, Value angle) {
  constexpr double halfPi = std::numbers::pi / 2;
  double lost = isSingle(angle) ? halfPi - static_cast<float>(halfPi)
                                : 0x1.1a62633145c07p-54;
  return b.sub(halfPi, b.sub(angle, lost));
}

static Value emitAtan(CodeBuilder &b, Value x) {
  Value size = sizeOf(b, x);
  Value steep = b.gt(size, 1);
  Value slope = b.select(steep, b.div(1, size), size);
  // Fitted up to 1.
  Value angle = oddSeries(
      b, slope, b.mul(slope, slope),
      {-0.333333317, 0.199997393, -0.142785687, 0.110337641, -0.0865688043,
       0.0625016944, -0.035871539, 0.0135077714, -0.00238699732},
      {-0.3333333333333333,    0.19999999999999554,   -0.14285714285648404,
       0.11111111107234799,    -0.09090908969557403,  0.07692305354678655,
       -0.06666636435777692,   0.05882074956371294,   -0.05261265735709454,
       0.04752086773576656,    -0.04308119655330471,  0.03872640214042632,
       -0.033750132001619734,  0.027567942297344678,  -0.020238706986393514,
       0.012756172907694298,   -0.006575683344151699, 0.002622977891906089,
       -0.0007518472526973822, 0.0001368724853148122, -1.1832505417555692e-05});
  return withSignOf(b, b.select(steep, complement(b, angle), angle), x);
}

static Value emitAsinOrAcos(CodeBuilder &b, Value x, bool cosine) {
  // Above 1/2, acos |x| = 2 asin(sqrt((1 - |x|) / 2)).
  Value size = sizeOf(b, x);
  Value steep = b.gt(size, 0.5);
  Value square = b.select(steep, b.mulAdd(size, -0.5, 0.5), b.mul(x, x));
  Value sine = b.select(steep, b.intrinsic("sqrt", {square}), size);
  // Fitted up to 1/2.
  Value angle = oddSeries(
      b, sine, square,
      {0.166666724, 0.0749885507, 0.0450013801, 0.0265545422, 0.0380850236},
      {0.16666666666666669, 0.07499999999998433, 0.04464285714635543,
       0.030381944138531247, 0.02237217294214989, 0.017352392720869973,
       0.013971212973552933, 0.011479177415184906, 0.01032281435018578,
       0.005457506718640358, 0.01740087944269402, -0.014851887071247204,
       0.028757851367421566});
  Value twice = b.add(angle, angle);
  if (!cosine)
    return withSignOf(b, b.select(steep, complement(b, twice), angle), x);
  Value far = b.select(b.lt(x, 0), b.mul(complement(b, angle), 2), twice);
  return b.select(steep, far, complement(b, withSignOf(b, angle, x)));
}

Value emitVectorMath(CodeBuilder &b, ScalarOp op, const Values &operands) {
  Value x = operands.front();
  switch (op) {
  case ScalarOp::Exp:
    return emitExp(b, x);
  case ScalarOp::Expm1:
    return emitExpm1(b, x);
  case ScalarOp::Sigmoid:
    return emitSigmoid(b, x);
  case ScalarOp::Sinh:
  case ScalarOp::Cosh:
    return emitSinhOrCosh(b, x, op == ScalarOp::Cosh);
  case ScalarOp::Tanh:
    return emitTanh(b, x);
  case ScalarOp::Erf:
    return emitErf(b, x);
  case ScalarOp::Log:
    return emitLog(b, x);
  case ScalarOp::Log1p:
    return scaledLog1p(b, x, -0.0);
  case ScalarOp::Asinh:
    return emitAsinh(b, x);
  case ScalarOp::Acosh:
    return emitAcosh(b, x);
  case ScalarOp::Atanh:
    return emitAtanh(b, x);
  case ScalarOp::Sin:
  case ScalarOp::Cos:
  case ScalarOp::Tan:
    return emitCircular(b, op, x);
  case ScalarOp::Asin:
  case ScalarOp::Acos:
    return emitAsinOrAcos(b, x, op == ScalarOp::Acos);
  case ScalarOp::Atan:
    return emitAtan(b, x);
  case ScalarOp::Pow:
  case ScalarOp::Rem: {
    if (!isSingle(x))
      return {};
    int64_t lanes = std::max(CodeBuilder::lanesOf(x),
                             CodeBuilder::lanesOf(operands.back()));
    auto emit = op == ScalarOp::Pow ? emitPow : emitRem;
    return emit(b, b.splat(x, lanes), b.splat(operands.back(), lanes));
  }
  default:
    return {};
  }
}

} // namespace gcomp
