//===- Random.cpp - Ops that draw random numbers --------------------------===//
//
// The bits at a position are Threefry-2x32 of that position, with the seed as
// the key (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3"). Only
// correctly rounded arithmetic follows, so draws are the same on every target.
// That rules out the ops `log`, `sin` and `exp`, whose last bits are not.
//
//===----------------------------------------------------------------------===//

#include "../OpTable.h"
#include "Idioms.h"

#include "../GraphImporter.h"
#include "../RandomState.h"

#include <array>
#include <cmath>
#include <numbers>

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

//===----------------------------------------------------------------------===//
// Bits
//===----------------------------------------------------------------------===//

/// The low and the high half of a u64, as u32.
using Halves = std::array<Value, 2>;

static Halves split(NodeBuilder &n, Value x) {
  Type half = n.getIntegerType(32, false);
  return {n.cast(x, half), n.cast(shiftRight(n, x, 32), half)};
}

static Halves threefry(NodeBuilder &n, Halves key, Halves x) {
  constexpr int rounds = 20;
  constexpr int keyParity = 0x1BD11BDA;
  constexpr std::array rotations = {13, 15, 26, 6, 17, 29, 16, 24};
  auto mix = [&](Value a, Operand b) { return n.binary(ScalarOp::Xor, a, b); };
  std::array keys = {key[0], key[1], mix(mix(key[0], key[1]), keyParity)};
  auto addKey = [&](int i) {
    x = {n.add(x[0], keys[i % 3]), n.add(n.add(x[1], keys[(i + 1) % 3]), i)};
  };
  for (int round = 0; round < rounds; ++round) {
    if (round % 4 == 0)
      addKey(round / 4);
    int by = rotations[round % rotations.size()];
    x[0] = n.add(x[0], x[1]);
    Value up = shiftLeft(n, x[1], by);
    x[1] = mix(n.either(up, shiftRight(n, x[1], 32 - by)), x[0]);
  }
  addKey(rounds / 4);
  return x;
}

/// 64 new bits for each element of `shape`.
static Halves drawBits(NodeBuilder &n, const SizeList &shape) {
  Size count = totalOf(n.splat(n.getI1Type(), shape, 0));
  RandomRange range = reserveRandomRange(n, count);
  Value offsets =
      n.cast(getRowMajorPositions(n, shape), elementOf(range.first));
  return threefry(n, split(n, range.seed),
                  split(n, n.add(range.first, offsets)));
}

static Value joinHalves(NodeBuilder &n, Halves x) {
  Type whole = n.getIntegerType(64, false);
  return n.either(n.cast(x[0], whole), shiftLeft(n, n.cast(x[1], whole), 32));
}

/// The top `count` of `bits`, as a multiple of 2^-count below 1.
static Value toFraction(NodeBuilder &n, Value bits, int count, Type real) {
  auto width = static_cast<int>(elementOf(bits).getIntOrFloatBitWidth());
  // Signed integers convert faster.
  Value top =
      n.cast(shiftRight(n, bits, width - count), n.getIntegerType(width));
  return n.mul(n.cast(top, real), std::ldexp(1.0, -count));
}

//===----------------------------------------------------------------------===//
// Functions that give the same bits everywhere
//===----------------------------------------------------------------------===//

/// The first `terms` of a power series in `x`.
static Value sumSeries(NodeBuilder &n, Value x, int terms,
                       function_ref<double(int)> coefficient) {
  Value sum = n.scalar(elementOf(x), coefficient(terms - 1));
  for (int power = terms - 2; power >= 0; --power)
    sum = n.add(n.mul(sum, x), coefficient(power));
  return sum;
}

static double factorial(int k) { return k < 2 ? 1 : k * factorial(k - 1); }

/// The terms after which the two series below change no bit of `x`'s type.
static int countTerms(Value x) { return elementOf(x).isF64() ? 11 : 7; }

static int getPrecision(Type real) {
  return static_cast<int>(cast<FloatType>(real).getFPMantissaWidth());
}

/// For positive normal numbers. With x = 2^e * m, and m within a factor of
/// sqrt(2) of 1, log(m) is 2 atanh((m - 1) / (m + 1)).
static Value portableLog(NodeBuilder &n, Value x) {
  Type real = elementOf(x);
  Type integer = n.getIntegerType(real.getIntOrFloatBitWidth());
  int fractionBits = getPrecision(real) - 1;
  Value bits = bitcast(n, x, integer);
  Value lowest = bitcast(n, n.scalar(real, std::numbers::sqrt2 / 2), integer);
  Value e = shiftRight(n, n.sub(bits, lowest), fractionBits);
  Value m = bitcast(n, n.sub(bits, shiftLeft(n, e, fractionBits)), real);
  Value s = n.div(n.sub(m, 1), n.add(m, 1));
  Value series = sumSeries(n, n.mul(s, s), countTerms(x),
                           [](int k) { return 2.0 / ((2 * k) + 1); });
  Value whole = n.mul(n.cast(e, real), std::numbers::ln2);
  return n.add(whole, n.mul(s, series));
}

/// For angles from -pi/2 to pi/2.
static Value portableSin(NodeBuilder &n, Value x) {
  return n.mul(x, sumSeries(n, n.mul(x, x), countTerms(x), [](int k) {
                 return (k % 2 == 0 ? 1 : -1) / factorial((2 * k) + 1);
               }));
}

/// `exp(-x) * 2^bits` as an i64, for an f64 from 0 on; 0 for NaN.
static Value portableDecay(NodeBuilder &n, Value x, int bits) {
  // Enough for 50 bits, at arguments up to log(2).
  constexpr int terms = 16;
  Value halvings = n.min(n.mul(x, std::numbers::log2e), bits + 1);
  Value whole = n.unary(ScalarOp::Floor, halvings);
  Value rest = n.mul(n.sub(whole, halvings), std::numbers::ln2);
  Value scaled = sumSeries(n, rest, terms, [&](int k) {
    return std::ldexp(1 / factorial(k), bits);
  });
  Value mantissa = n.cast(scaled, n.getI64Type());
  return shiftRight(n, mantissa, n.cast(whole, n.getI64Type()));
}

//===----------------------------------------------------------------------===//
// Distributions
//===----------------------------------------------------------------------===//

/// The type in which numbers of `element` are drawn.
static Type getRealType(NodeBuilder &n, Type element) {
  return element.isF64() ? element : n.getF32Type();
}

/// From 0 up to, but without, 1.
static Value drawUniform(NodeBuilder &n, const SizeList &shape, Type real) {
  Halves bits = drawBits(n, shape);
  return toFraction(n, real.isF64() ? joinHalves(n, bits) : bits[0],
                    getPrecision(real), real);
}

/// By the Box-Muller transform.
static Value drawNormal(NodeBuilder &n, const SizeList &shape, Type real) {
  Halves bits = drawBits(n, shape);
  if (real.isF64())
    bits = {joinHalves(n, bits), joinHalves(n, drawBits(n, shape))};
  // More bits than the type holds lengthen the tail. Half a step avoids log(0).
  int count = static_cast<int>(real.getIntOrFloatBitWidth()) - 1;
  Value u = n.add(toFraction(n, bits[0], count, real), std::ldexp(0.5, -count));
  Value radius = n.sqrt(n.mul(portableLog(n, u), -2));
  Value angle =
      n.mul(n.sub(toFraction(n, bits[1], count, real), 0.5), std::numbers::pi);
  return n.mul(radius, portableSin(n, angle));
}

static Value drawUniformOp(NodeBuilder &n, const SizeList &shape,
                           Type element) {
  double low = n.floatAttr("low", 0);
  double high = n.floatAttr("high", 1);
  Type real = getRealType(n, element);
  double range = HostTensor::splat(RankedTensorType::get({}, real), high - low)
                     .getFloat(0);
  n.expect(range >= 0 && std::isfinite(range),
           "a finite range from 'low' up to 'high'");
  // Rounding must not reach `high`.
  auto format = cast<FloatType>(element);
  APFloat top(format.getFloatSemantics(),
              APInt(format.getWidth(), encodeFloat(format, high)));
  if (encodeFloat(format, low) != encodeFloat(format, high))
    top.next(/*nextDown=*/true);
  Value x = n.add(n.mul(drawUniform(n, shape, real), range), low);
  return n.min(n.cast(x, element), top.convertToDouble());
}

static Value drawNormalOp(NodeBuilder &n, const SizeList &shape, Type element) {
  Value x = n.mul(drawNormal(n, shape, getRealType(n, element)),
                  n.floatAttr("scale", 1));
  return n.cast(n.add(x, n.floatAttr("mean", 0)), element);
}

using Distribution = Value (*)(NodeBuilder &, const SizeList &, Type);

static void yieldDraws(NodeBuilder &n, Distribution draw, const SizeList &shape,
                       Type fallback) {
  Type element = n.typeAttr("dtype", fallback);
  if (n.expect(isFloat(element), "a floating-point type in 'dtype', found " +
                                     formatType(element)))
    n.yield(draw(n, shape, element));
}

template <Distribution Draw>
static void convertRandom(NodeBuilder &n) {
  n.expect(n.hasAttr("shape"), "the attribute 'shape'");
  yieldDraws(n, Draw, n.intsAttr("shape"), n.getF32Type());
}

template <Distribution Draw>
static void convertRandomLike(NodeBuilder &n) {
  Value x = n.input(0);
  yieldDraws(n, Draw, sizesOf(x), elementOf(x));
}

static void convertBernoulli(NodeBuilder &n) {
  Value p = n.input(0);
  if (!n.expectFloats(p))
    return;
  Type real = getRealType(n, elementOf(p));
  Value u = drawUniform(n, sizesOf(p), real);
  n.yield(n.cast(n.lt(u, n.cast(p, real)), n.typeAttr("dtype", elementOf(p))));
}

/// The weights are integers, so their sums are exact in any order.
static void convertMultinomial(NodeBuilder &n) {
  Value x = n.input(0);
  int64_t samples = n.intAttr("sample_size", 1);
  Type element = n.typeAttr("dtype", n.getI32Type());
  if (!n.expectFloats(x) || !n.expectRank(x, "log-probabilities", 2) ||
      !n.expectList(samples, "sample_size", 1, 0) ||
      !n.expect(n.fixedSize(x, 1) > 0, "at least one class") ||
      !n.expect(element.isSignlessInteger(32) || element.isSignlessInteger(64),
                "i32 or i64 in 'dtype', found " + formatType(element)))
    return;
  int64_t classes = n.fixedSize(x, 1);
  Type real = n.getF64Type();
  Value top = n.cast(n.reduce(ScalarOp::Max, x, {1}, true), real);
  x = n.cast(x, real);
  Value gap = n.select(n.eq(x, top), 0, n.sub(top, x));
  // The total must be exact as an f64 too.
  int bits = getPrecision(real) - static_cast<int>(llvm::Log2_64_Ceil(classes));
  Value ends =
      n.apply("cumsum", portableDecay(n, gap, bits), n.attribute("axis", 1));
  Value total = n.cast(n.sliceAxis(ends, 1, classes - 1, 1), real);
  Value u = drawUniform(n, {sizeOf(x, 0), samples}, real);
  Value point = unsqueeze(n, n.cast(n.mul(u, total), n.getI64Type()), 2);
  Value passed =
      n.ge(point, unsqueeze(n, n.sliceAxis(ends, 1, 0, classes - 1), 1));
  n.yield(n.sum(n.cast(passed, element), {2}));
}

/// The share of elements that a Dropout drops, as a scalar.
static Value getDropRatio(NodeBuilder &n, Type real) {
  if (n.opset() < 7 && !n.boolAttr("is_test"))
    return n.scalar(real, n.floatAttr("ratio", 0.5));
  Value none = n.scalar(real, 0);
  if (!n.has(2))
    return none;
  Value training = n.cast(n.scalarInput(2), n.getI1Type());
  if (std::optional<HostTensor> on = n.evaluate(training); on && !on->getInt(0))
    return none;
  Value ratio = n.has(1) ? n.cast(n.scalarInput(1), real) : n.scalar(real, 0.5);
  if (std::optional<HostTensor> known = n.evaluate(ratio);
      known && known->getFloat(0) == 0)
    return none;
  return n.select(training, ratio, none);
}

static void convertDropout(NodeBuilder &n) {
  Value x = n.input(0);
  Type maskType = n.opset() < 10 ? elementOf(x) : n.getI1Type();
  Type real = getRealType(n, elementOf(x));
  Value ratio = getDropRatio(n, real);
  std::optional<HostTensor> known = n.evaluate(ratio);
  // A model that is only ever asked to infer keeps its signature.
  if (known ? known->getFloat(0) == 0 : !n.getImporter().mayTrain) {
    require(n, n.eq(ratio, 0),
            "would drop elements at random; turn training mode off, or compile "
            "with --training");
    n.yield({x, n.splat(maskType, sizesOf(x), 1)});
    return;
  }
  if (!n.expectFloats(x))
    return;
  require(n, isBelow(n, ratio, 1),
          "expects a ratio from 0 up to, but without, 1");
  Value kept = n.ge(drawUniform(n, sizesOf(x), real), ratio);
  Value factor = n.select(kept, n.div(1, n.sub(1, ratio)), 0);
  n.yield({n.cast(n.mul(n.cast(x, real), factor), elementOf(x)),
           n.cast(kept, maskType)});
}

OpFamily getRandomOps() {
  static const OpEntry ops[] = {
      {"Bernoulli", 15, 1, convertBernoulli, "dtype seed"},
      {"Dropout", 6, 3, convertDropout, "is_test ratio seed",
       "Known, unless `--training` is given: whether it drops, and how much."},
      {"Multinomial", 7, 1, convertMultinomial, "dtype sample_size seed",
       "Fixed: the classes."},
      {"RandomNormal", 1, 0, convertRandom<drawNormalOp>,
       "dtype mean scale seed shape"},
      {"RandomNormalLike", 1, 1, convertRandomLike<drawNormalOp>,
       "dtype mean scale seed"},
      {"RandomUniform", 1, 0, convertRandom<drawUniformOp>,
       "dtype high low seed shape"},
      {"RandomUniformLike", 1, 1, convertRandomLike<drawUniformOp>,
       "dtype high low seed"},
  };
  return ops;
}

} // namespace gcomp::onnx
