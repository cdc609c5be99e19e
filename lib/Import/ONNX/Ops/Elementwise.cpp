//===- Elementwise.cpp - Arithmetic, logic and casts ----------------------===//

#include "../NarrowTypes.h"
#include "../OpTable.h"
#include "Idioms.h"

#include <cmath>

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

template <ScalarOp Op>
static void convertUnary(NodeBuilder &n) {
  n.yield(n.unary(Op, n.input(0)));
}

/// The second operand. Before opset 7, `axis` said where its axes line up with
/// those of the first.
static Value getSecondOperand(NodeBuilder &n) {
  Value b = n.input(1);
  if (!n.boolAttr("broadcast") || !n.hasAttr("axis"))
    return b;
  int64_t rank = rankOf(n.input(0));
  int64_t trailing = rank - n.checkAxis(n.intAttr("axis"), rank) - rankOf(b);
  if (!n.expect(trailing >= 0, "a second input that fits the first from 'axis' "
                               "on, found " +
                                   describe(b)))
    return b;
  return n.reshape(b, joinSizes({sizesOf(b), Sizes(trailing, 1)}));
}

template <ScalarOp Op>
static void convertBinary(NodeBuilder &n) {
  if (!n.hasAttr("axis"))
    alignInputs(n);
  n.yield(n.binary(Op, n.input(0), getSecondOperand(n)));
}

static Value combineInputs(NodeBuilder &n, ScalarOp op) {
  alignInputs(n);
  Value result = n.input(0);
  for (Value next : n.inputs(1))
    result = n.binary(op, result, next);
  return result;
}

template <ScalarOp Op>
static void convertVariadic(NodeBuilder &n) {
  if (Op == ScalarOp::Add && n.inputCount() > 2)
    n.widen();
  n.yield(combineInputs(n, Op));
}

static void convertMean(NodeBuilder &n) {
  n.widen();
  n.yield(n.div(combineInputs(n, ScalarOp::Add),
                static_cast<int64_t>(n.inputCount())));
}

/// `power` with the sign that it lost if `exponent` is odd, and was rounded to
/// the even `rounded`.
static Value restoreSign(NodeBuilder &n, Value power, Value base,
                         Value exponent, Value rounded) {
  int digits = static_cast<int>(
      cast<FloatType>(elementOf(rounded)).getFPMantissaWidth());
  if (std::cmp_less_equal(elementOf(exponent).getIntOrFloatBitWidth(), digits))
    return power;
  Value lost = n.both(n.ge(n.abs(rounded), std::ldexp(1.0, digits)),
                      n.ne(n.binary(ScalarOp::And, exponent, 1), 0));
  if (isKnownFalse(n, lost))
    return power;
  return n.select(n.both(lost, hasSignBit(n, base)), n.neg(power), power);
}

static void convertPow(NodeBuilder &n) {
  if (!n.hasAttr("axis"))
    alignInputs(n);
  Value base = n.input(0);
  Value exponent = getSecondOperand(n);
  Type own = elementOf(base);
  Type other = elementOf(exponent);
  Type common = n.getF64Type();
  if (own == other)
    common = own;
  else if (!isFloat(own) && !isFloat(other))
    common = n.getI64Type();
  else if (isFloat(own) && !own.isF64() && !other.isF64())
    common = n.getF32Type();
  base = n.cast(base, common);
  Value rounded = n.cast(exponent, common);
  Value power = n.binary(ScalarOp::Pow, base, rounded);
  if (isFloat(common) && isInteger(other) && !n.failed())
    power = restoreSign(n, power, base, exponent, rounded);
  n.yield(n.cast(power, own));
}

static void convertMod(NodeBuilder &n) {
  alignInputs(n);
  n.yield(n.boolAttr("fmod") ? n.binary(ScalarOp::Rem, n.input(0), n.input(1))
                             : floorMod(n, n.input(0), n.input(1)));
}

static void convertBitShift(NodeBuilder &n) {
  alignInputs(n);
  n.stringAttr("direction"); // It has no default.
  bool left = n.choiceAttr("direction", {"LEFT", "RIGHT"}) == "LEFT";
  n.yield(n.binary(left ? ScalarOp::ShiftLeft : ScalarOp::ShiftRight,
                   n.input(0), n.input(1)));
}

static void convertReciprocal(NodeBuilder &n) { n.yield(n.div(1, n.input(0))); }

static void convertSign(NodeBuilder &n) {
  Value x = n.input(0);
  // What is left is 0 or NaN, which `abs` keeps, with no slope at 0.
  n.yield(n.select(n.gt(x, 0), 1, n.select(n.lt(x, 0), -1, n.abs(x))));
}

static void convertIsNaN(NodeBuilder &n) {
  n.yield(n.ne(n.input(0), n.input(0)));
}

static void convertIsInf(NodeBuilder &n) {
  Value x = n.input(0);
  n.expectFloats(x);
  Value found = n.splat(n.getI1Type(), sizesOf(x), 0);
  if (n.boolAttr("detect_positive", true))
    found = n.eq(x, infinity);
  if (n.boolAttr("detect_negative", true))
    found = n.either(found, n.eq(x, -infinity));
  n.yield(found);
}

/// Input `i` of a Clip: a number, if it is a float that is known.
static Operand getBound(NodeBuilder &n, size_t i) {
  Value bound = n.scalarInput(i);
  if (isFloat(elementOf(bound)) && elementOf(bound) == elementOf(n.input(0)))
    if (std::optional<HostTensor> known = n.evaluate(bound))
      return known->getFloat(0);
  return bound;
}

static void convertClip(NodeBuilder &n) {
  Value x = n.input(0);
  if (n.opset() < 11) {
    constexpr double largest = std::numeric_limits<float>::max();
    n.expect(n.inputCount() == 1, "its bounds as attributes before opset 11");
    n.yield(
        clamp(n, x, n.floatAttr("min", -largest), n.floatAttr("max", largest)));
    return;
  }
  n.expect(!n.hasAttr("min") && !n.hasAttr("max"),
           "its bounds as inputs from opset 11 on");
  if (n.has(1))
    x = applyBound(n, ScalarOp::Max, x, getBound(n, 1));
  if (n.has(2))
    x = applyBound(n, ScalarOp::Min, x, getBound(n, 2));
  n.yield(x);
}

static void convertWhere(NodeBuilder &n) {
  alignInputs(n);
  n.yield(n.select(n.input(0), n.input(1), n.input(2)));
}

template <bool Like>
static void convertCast(NodeBuilder &n) {
  const NarrowType *narrow = findNarrowTarget(n, "to", 1);
  decodeNarrowInputs(n);
  if (narrow)
    n.yield(narrow->encode(n, n.input(0)));
  else
    n.yield(
        n.cast(n.input(0), Like ? elementOf(n.input(1)) : n.typeAttr("to")));
}

static void convertBitCast(NodeBuilder &n) {
  auto stored = [&](Type type) { return isBool(type) ? n.getI8Type() : type; };
  Type to = n.typeAttr("to");
  Value x = n.cast(n.input(0), stored(elementOf(n.input(0))));
  n.yield(n.cast(bitcast(n, x, stored(to)), to));
}

static void convertIdentity(NodeBuilder &n) { n.yield(n.anyInput(0)); }

OpFamily getElementwiseOps() {
  using enum ScalarOp;
  constexpr StringLiteral oldBroadcast = "axis broadcast";
  static const OpEntry ops[] = {
      {"Abs", 6, 1, convertUnary<Abs>},
      {"Acos", 7, 1, convertUnary<Acos>},
      {"Acosh", 9, 1, convertUnary<Acosh>},
      {"Add", 6, 2, convertBinary<Add>, oldBroadcast},
      {"And", 1, 2, convertBinary<And>, oldBroadcast},
      {"Asin", 7, 1, convertUnary<Asin>},
      {"Asinh", 9, 1, convertUnary<Asinh>},
      {"Atan", 7, 1, convertUnary<Atan>},
      {"Atanh", 9, 1, convertUnary<Atanh>},
      {"BitCast", 26, 1, convertBitCast, "to"},
      {"BitShift", 11, 2, convertBitShift, "direction"},
      {"BitwiseAnd", 18, 2, convertBinary<And>},
      {"BitwiseNot", 18, 1, convertUnary<Not>},
      {"BitwiseOr", 18, 2, convertBinary<Or>},
      {"BitwiseXor", 18, 2, convertBinary<Xor>},
      {"Cast", 6, 1, convertCast<false>, "round_mode saturate to",
       "A float that an integer type cannot hold saturates, and NaN gives 0."},
      {"CastLike", 15, 2, convertCast<true>, "round_mode saturate"},
      {"Ceil", 6, 1, convertUnary<Ceil>},
      {"Clip", 6, 3, convertClip, "max min"},
      {"Cos", 7, 1, convertUnary<Cos>},
      {"Cosh", 9, 1, convertUnary<Cosh>},
      {"Div", 6, 2, convertBinary<Div>, oldBroadcast},
      {"Equal", 1, 2, convertBinary<Eq>, oldBroadcast},
      {"Erf", 9, 1, convertUnary<Erf>},
      {"Exp", 6, 1, convertUnary<Exp>},
      {"Expm1", 29, 1, convertUnary<Expm1>},
      {"Floor", 6, 1, convertUnary<Floor>},
      {"Greater", 1, 2, convertBinary<Gt>, oldBroadcast},
      {"GreaterOrEqual", 12, 2, convertBinary<Ge>},
      {"Identity", 1, 1, convertIdentity},
      {"IsInf", 10, 1, convertIsInf, "detect_negative detect_positive"},
      {"IsNaN", 9, 1, convertIsNaN},
      {"Less", 1, 2, convertBinary<Lt>, oldBroadcast},
      {"LessOrEqual", 12, 2, convertBinary<Le>},
      {"Log", 6, 1, convertUnary<Log>},
      {"Log1p", 29, 1, convertUnary<Log1p>},
      {"Max", 6, variadic, convertVariadic<Max>},
      {"Mean", 6, variadic, convertMean},
      {"Min", 6, variadic, convertVariadic<Min>},
      {"Mod", 10, 2, convertMod, "fmod"},
      {"Mul", 6, 2, convertBinary<Mul>, oldBroadcast},
      {"Neg", 6, 1, convertUnary<Neg>},
      {"Not", 1, 1, convertUnary<Not>},
      {"Or", 1, 2, convertBinary<Or>, oldBroadcast},
      {"Pow", 1, 2, convertPow, oldBroadcast},
      {"Reciprocal", 6, 1, convertReciprocal},
      {"Relu", 6, 1, convertUnary<Relu>},
      {"Round", 11, 1, convertUnary<Round>},
      {"Sigmoid", 6, 1, convertUnary<Sigmoid>},
      {"Sign", 9, 1, convertSign},
      {"Sin", 7, 1, convertUnary<Sin>},
      {"Sinh", 9, 1, convertUnary<Sinh>},
      {"Sqrt", 6, 1, convertUnary<Sqrt>},
      {"Sub", 6, 2, convertBinary<Sub>, oldBroadcast},
      {"Sum", 6, variadic, convertVariadic<Add>},
      {"Tan", 7, 1, convertUnary<Tan>},
      {"Tanh", 6, 1, convertUnary<Tanh>},
      {"Where", 9, 3, convertWhere},
      {"Xor", 1, 2, convertBinary<Xor>, oldBroadcast},
  };
  return ops;
}

} // namespace gcomp::onnx
