//===- ScalarOps.cpp - What each elementwise op computes ------------------===//

#include "Emit/ScalarOps.h"

#include "Emit/Conversions.h"
#include "Emit/FailureSites.h"
#include "Emit/VectorMath.h"

#include "gcomp/Dialect/Graph/ScalarClass.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

void ScalarEmitter::initializeStatus() {
  status = b.allocate(4);
  b.store(b.number(b.intType(32), 0), status);
}

Value ScalarEmitter::getStatus() { return b.load(status, b.intType(32)); }

void ScalarEmitter::failIf(Value cond, Status code) {
  // The largest wins, so the status does not depend on the order of the work.
  mayFail = true;
  Value old = getStatus();
  int number = (static_cast<int>(code) << siteBits) + getSiteNumber(site);
  b.store(b.select(b.bitAnd(b.anyLane(cond), b.lt(old, number)), number, old),
          status);
}

static bool isNumber(Value value) {
  APFloat number(0.0);
  return matchPattern(value, m_ConstantFloat(&number)) && !number.isNaN();
}

/// Max and Min. The select is x86's instruction, which gives its second operand
/// if either is NaN, so only a NaN in the first needs more.
static Value emitExtreme(CodeBuilder &b, ScalarOp op, Value x, Value y,
                         bool isUnsigned) {
  if (isNumber(y))
    std::swap(x, y);
  ScalarOp order = op == ScalarOp::Max ? ScalarOp::Gt : ScalarOp::Lt;
  Value result = b.select(b.compare(order, x, y, isUnsigned), x, y);
  if (!CodeBuilder::scalarTypeOf(x).isFloat() || isNumber(x))
    return result;
  // All ones is a NaN, and setting bits is cheaper than a second select.
  Type type = CodeBuilder::scalarTypeOf(x);
  Type bits = b.intType(type.getIntOrFloatBitWidth());
  return b.bitcast(
      b.bitOr(b.bitcast(result, bits), b.convert(b.ne(x, x), bits)), type);
}

static Value emitRounding(CodeBuilder &b, ScalarOp op, Value x) {
  if (b.getMachine().hasRounding)
    return b.intrinsic(op == ScalarOp::Round ? "roundeven"
                                             : stringifyScalarOp(op).lower(),
                       {x});
  // From here up every number is whole, so the sum rounds.
  double whole = CodeBuilder::scalarTypeOf(x).isF32() ? 0x1p23 : 0x1p52;
  Value size = b.intrinsic("fabs", {x});
  size = b.select(b.lt(size, whole), b.sub(b.add(size, whole), whole), size);
  Value result = b.intrinsic("copysign", {size, x});
  if (op == ScalarOp::Floor)
    result = b.select(b.gt(result, x), b.sub(result, 1), result);
  if (op == ScalarOp::Ceil)
    result = b.select(b.lt(result, x), b.add(result, 1), result);
  return b.intrinsic("copysign", {result, x});
}

Value ScalarEmitter::emitFloat(ScalarOp op, const Values &x) {
  if (Value result = vectorMath ? emitVectorMath(b, op, x) : Value())
    return result;
  switch (op) {
  case ScalarOp::Div:
    return b.div(x[0], x[1]);
  case ScalarOp::Rem:
    return b.callLibrary("fmod", x);
  case ScalarOp::Abs:
    return b.intrinsic("fabs", x);
  case ScalarOp::Sqrt:
    return b.intrinsic("sqrt", x);
  case ScalarOp::Floor:
  case ScalarOp::Ceil:
  case ScalarOp::Round:
    return emitRounding(b, op, x[0]);
  case ScalarOp::Sigmoid: {
    // exp(-x) would overflow while the result is still above 0.
    Value power = emitFloat(ScalarOp::Exp, {b.neg(b.intrinsic("fabs", x))});
    return b.div(b.select(b.lt(x[0], 0), power, 1), b.add(power, 1));
  }
  default:
    return b.callLibrary(stringifyScalarOp(op).lower(), x);
  }
}

/// No CPU divides vectors of integers. But a float with at least 8 more bits
/// never rounds a quotient up to the next whole number.
static Value divideLanes(CodeBuilder &b, Value a, Value by, bool isUnsigned) {
  Type type = CodeBuilder::scalarTypeOf(a);
  unsigned width = type.getIntOrFloatBitWidth();
  if (width > 32 || CodeBuilder::lanesOf(by) == 1)
    return b.div(a, by, isUnsigned);
  Type real = width == 32 ? b.f64() : b.f32();
  Value quotient =
      b.div(b.convert(a, real, isUnsigned), b.convert(by, real, isUnsigned));
  return b.convert(quotient, type, isUnsigned);
}

Value ScalarEmitter::emitDivision(ScalarOp op, Value a, Value by,
                                  bool isUnsigned) {
  Value zero = b.eq(by, 0);
  if (!matchPattern(by, m_NonZero()))
    failIf(zero, Status::Divide);
  // The CPU traps on 0, and on the lowest value over -1.
  Value negates = isUnsigned ? zero : b.eq(by, -1);
  Value safe = b.select(b.bitOr(zero, negates), 1, by);
  Value quotient = matchPattern(by, m_Constant())
                       ? b.div(a, safe, isUnsigned)
                       : divideLanes(b, a, safe, isUnsigned);
  if (op == ScalarOp::Rem)
    return b.sub(a, b.mul(quotient, safe));
  return b.select(negates, b.neg(a), quotient);
}

static Value emitIntegerPower(CodeBuilder &b, Value base, Value exponent,
                              bool isUnsigned) {
  Type type = CodeBuilder::scalarTypeOf(base);
  int64_t lanes =
      std::max(CodeBuilder::lanesOf(base), CodeBuilder::lanesOf(exponent));
  Value power = b.loopWhile(
      {b.splat(b.number(type, 1), lanes), base, exponent},
      [&](Values v) { return b.anyLane(b.ne(v[2], 0)); },
      [&](Values v) {
        Value odd = b.ne(b.bitAnd(v[2], 1), 0);
        return Values{b.select(odd, b.mul(v[0], v[1]), v[0]), b.mul(v[1], v[1]),
                      b.shiftRight(v[2], 1)};
      })[0];
  if (isUnsigned)
    return power;
  // For 1 and -1 only the last bit of the exponent counts.
  Value fraction =
      b.bitAnd(b.lt(exponent, 0), b.bitAnd(b.ne(base, 1), b.ne(base, -1)));
  return b.select(fraction, 0, power);
}

Value ScalarEmitter::emitInteger(ScalarOp op, const Values &x,
                                 bool isUnsigned) {
  int64_t width = CodeBuilder::scalarTypeOf(x[0]).getIntOrFloatBitWidth();
  switch (op) {
  case ScalarOp::Div:
  case ScalarOp::Rem:
    return emitDivision(op, x[0], x[1], isUnsigned);
  case ScalarOp::Pow:
    return emitIntegerPower(b, x[0], x[1], isUnsigned);
  case ScalarOp::Abs:
    return isUnsigned ? x[0] : b.select(b.lt(x[0], 0), b.neg(x[0]), x[0]);
  case ScalarOp::And:
    return b.bitAnd(x[0], x[1]);
  case ScalarOp::Or:
    return b.bitOr(x[0], x[1]);
  case ScalarOp::Xor:
    return b.bitXor(x[0], x[1]);
  case ScalarOp::Not:
    return b.bitXor(x[0], -1);
  case ScalarOp::ShiftLeft:
    return b.select(b.below(x[1], width), b.shiftLeft(x[0], x[1]), 0);
  case ScalarOp::ShiftRight:
    if (isUnsigned)
      return b.select(b.below(x[1], width), b.shiftRight(x[0], x[1]), 0);
    return b.shiftRight(x[0], b.select(b.below(x[1], width), x[1], width - 1),
                        false);
  default:
    llvm_unreachable("the verifier allows no other op on integers");
  }
}

Value ScalarEmitter::emitShared(ScalarOp op, const Values &x, bool isUnsigned) {
  Type type = CodeBuilder::scalarTypeOf(x[0]);
  switch (op) {
  case ScalarOp::Add:
    return b.add(x[0], x[1]);
  case ScalarOp::Sub:
    return b.sub(x[0], x[1]);
  case ScalarOp::Mul:
    return b.mul(x[0], x[1]);
  case ScalarOp::Neg:
    return b.neg(x[0]);
  case ScalarOp::Max:
  case ScalarOp::Min:
    return emitExtreme(b, op, x[0], x[1], isUnsigned);
  case ScalarOp::Relu:
    return emitExtreme(b, ScalarOp::Max, b.number(type, 0), x[0], isUnsigned);
  default:
    return type.isFloat() ? emitFloat(op, x) : emitInteger(op, x, isUnsigned);
  }
}

Value ScalarEmitter::emit(ScalarOp op, Type element, Values operands) {
  if (op == ScalarOp::Select)
    return b.select(operands[0], operands[1], operands[2]);
  for (Value &operand : operands)
    operand = widenHalf(b, operand, element);
  if (isComparison(op))
    return b.compare(op, operands[0], operands[1], isUnsigned(element));
  return narrowHalf(b, emitShared(op, operands, isUnsigned(element)), element);
}

Value ScalarEmitter::emitExpUpToZero(Type element, Value x) {
  return vectorMath && !isHalf(element) ? gcomp::emitExpUpToZero(b, x)
                                        : emit(ScalarOp::Exp, element, {x});
}

} // namespace gcomp
