//===- ElementwiseRules.cpp - Exact identities of arithmetic --------------===//

#include "Rules.h"

#include "gcomp/Dialect/Graph/ElementwiseOps.h"
#include "gcomp/Dialect/Graph/TensorOps.h"

#include <cmath>

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

/// Whether adding `operand`, or with `negated` subtracting it, changes nothing.
/// Of the two float zeros only one does that: -0 + 0 is 0.
static bool isAdditiveIdentity(Value operand, bool negated) {
  std::optional<double> value = getSplatValue(operand);
  return value == 0.0 &&
         (!isFloat(elementOf(operand)) || std::signbit(*value) != negated);
}

static Value simplifyDiv(GraphBuilder &b, Value x, Value divisor) {
  std::optional<double> value = getSplatValue(divisor);
  if (value == 1.0)
    return x;
  auto format = dyn_cast<FloatType>(elementOf(x));
  if (!value || !format)
    return nullptr;
  APFloat number(format.getFloatSemantics(),
                 APInt(format.getWidth(), encodeFloat(format, *value)));
  return number.getExactInverse(nullptr) ? b.mul(x, 1 / *value) : nullptr;
}

static Value simplifyPow(GraphBuilder &b, Value x, Value exponent) {
  std::optional<double> value = getSplatValue(exponent);
  if (value == 1.0)
    return x;
  if (value == 2.0)
    return b.mul(x, x);
  // A second rounding to 16 bits would show.
  if (value == 3.0 && !isHalf(elementOf(x)))
    return b.mul(b.mul(x, x), x);
  if (value == -1.0 && isFloat(elementOf(x)))
    return b.div(1, x);
  return nullptr;
}

/// The result of `op`, or something that broadcasts to it.
static Value applyIdentity(GraphBuilder &b, ElementwiseOp op) {
  Value x = op->getOperand(0);
  Value y = op->getOperands().back();
  auto otherThan = [&](function_ref<bool(Value)> isIdentity) -> Value {
    if (isIdentity(y))
      return x;
    return isIdentity(x) ? y : nullptr;
  };
  auto isOne = [](Value v) { return getSplatValue(v) == 1.0; };
  auto isZero = [](Value v) { return isAdditiveIdentity(v, false); };
  Operation *producer = x.getDefiningOp();

  using enum ScalarOp;
  switch (op.getScalarOp()) {
  case Add:
  case Or:
  case Xor:
    return otherThan(isZero);
  case Sub:
    return isAdditiveIdentity(y, true) ? x : nullptr;
  case Mul:
    return otherThan(isOne);
  case And:
    return isBool(elementOf(x)) ? otherThan(isOne) : nullptr;
  case Div:
    return simplifyDiv(b, x, y);
  case Pow:
    return simplifyPow(b, x, y);
  case Neg:
  case Not:
    return producer && producer->getName() == op->getName()
               ? producer->getOperand(0)
               : nullptr;
  case Cast:
  case Bitcast:
    return x.getType() == op->getResult(0).getType() ? x : nullptr;
  case Select:
    if (std::optional<double> cond = getSplatValue(x))
      return op->getOperand(*cond != 0 ? 1 : 2);
    return op->getOperand(1) == y ? y : nullptr;
  default:
    return nullptr;
  }
}

/// `op` on operands that are not repeated first, if any of them is.
static Value absorbBroadcasts(GraphBuilder &b, Operation *op) {
  SmallVector<Value, 3> operands(op->getOperands());
  for (Value &operand : operands) {
    if (auto broadcast = operand.getDefiningOp<BroadcastOp>())
      operand = broadcast.getX();
    else if (auto data = getConstant(operand);
             data && data->isSplat() && data->size() > 1)
      operand = b.constant(data->reshape({}));
  }
  return llvm::equal(operands, op->getOperands()) ? nullptr
                                                  : rebuild(b, op, operands);
}

Value simplifyElementwise(GraphBuilder &b, Operation *op) {
  auto elementwise = dyn_cast<ElementwiseOp>(op);
  if (!elementwise)
    return nullptr;
  Value value = applyIdentity(b, elementwise);
  if (!value)
    value = absorbBroadcasts(b, op);
  return value ? b.broadcast(value, shapeOf(op->getResult(0))) : nullptr;
}

} // namespace gcomp
