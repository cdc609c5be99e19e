//===- ElementwiseGradients.cpp - Scalar derivatives ----------------------===//

#include "Gradients.h"

#include "gcomp/Dialect/Graph/ElementwiseOps.h"
#include "gcomp/Dialect/Graph/TensorOps.h"

#include "llvm/ADT/SetVector.h"

#include <cmath>
#include <limits>
#include <numbers>

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

/// Whether `x` is a constant, all of whose elements pass `test`.
static bool isConstantWith(Value x, function_ref<bool(double)> test) {
  std::optional<HostTensor> data = getConstant(x);
  return data &&
         llvm::all_of(llvm::seq(data->isSplat() ? 1 : data->size()),
                      [&](int64_t i) { return test(data->getFloat(i)); });
}

static bool isPositiveConstant(Value x) {
  return isConstantWith(x, [](double value) { return value > 0; });
}

/// Whether `op` is a square, another even power, or cuts off at 0.
static bool bottomsOutAtZero(Operation *op) {
  if (isa<MulOp>(op))
    return op->getOperand(0) == op->getOperand(1);
  if (auto power = dyn_cast<PowOp>(op))
    return isConstantWith(power.getB(), [](double exponent) {
      return exponent > 0 && std::fmod(exponent, 2) == 0;
    });
  if (isa<MaxOp>(op))
    return llvm::any_of(op->getOperands(), [](Value operand) {
      return isConstantWith(operand, [](double value) { return value == 0; });
    });
  return isa<AbsOp, ReluOp>(op);
}

/// Whether `x` is made of such ops by sums, products and positive constant
/// factors, as what a norm takes the root of is. Where it is 0 the root has a
/// minimum, so 0 is a subgradient, though the chain rule gives 0 * inf.
static bool isSumOfMagnitudes(Value x) {
  llvm::SmallSetVector<Value, 8> parts;
  parts.insert(x);
  for (size_t i = 0; i < parts.size(); ++i) {
    Operation *op = parts[i].getDefiningOp();
    if (!op)
      return false;
    if (bottomsOutAtZero(op))
      continue;
    if (isa<AddOp, ReduceSumOp, ReduceMeanOp, SumPoolOp, CumsumOp, CastOp,
            ReshapeOp, TransposeOp, BroadcastOp, SliceOp>(op))
      parts.insert_range(op->getOperands());
    else if (isa<MulOp>(op))
      parts.insert_range(llvm::make_filter_range(
          op->getOperands(), std::not_fn(isPositiveConstant)));
    else if (isa<DivOp, PowOp>(op) && isPositiveConstant(op->getOperand(1)))
      parts.insert(op->getOperand(0));
    else
      return false;
  }
  return true;
}

constexpr llvm::StringLiteral normAttr = "graph.norm";

void markNorms(Operation *scope) {
  scope->walk([](Operation *op) {
    bool isRoot = isa<SqrtOp>(op) ||
                  (isa<PowOp>(op) &&
                   isConstantWith(op->getOperand(1), [](double exponent) {
                     return exponent > 0 && exponent < 1;
                   }));
    if (isRoot && isSumOfMagnitudes(op->getOperand(0)))
      op->setDiscardableAttr(normAttr, UnitAttr::get(op->getContext()));
  });
}

static bool isNorm(Value y) { return y.getDefiningOp()->hasAttr(normAttr); }

/// `gradient` of `x`, but 0 where `x` is. There it is given 1 for `x`, so that
/// higher derivatives meet no infinity either.
static Value exceptAtZero(GraphBuilder &b, Value x,
                          function_ref<Value(Value)> gradient) {
  Value isZero = b.eq(x, 0);
  return b.select(isZero, 0, gradient(b.select(isZero, 1, x)));
}

static Value unaryGradient(GraphBuilder &b, ScalarOp op, Value x, Value y,
                           Value g) {
  auto oneMinusSquare = [&] { return b.mul(b.sub(1, x), b.add(x, 1)); };
  using enum ScalarOp;
  switch (op) {
  case Neg:
    return b.neg(g);
  case Abs:
    return b.select(b.eq(x, 0), 0, b.select(b.lt(x, 0), b.neg(g), g));
  case Relu:
    // From the result, so that its operand need not be stored.
    return b.select(b.le(y, 0), 0, g);
  case Sqrt: {
    auto gradient = [&](Value root) { return b.div(g, b.add(root, root)); };
    return isNorm(y) ? exceptAtZero(b, y, gradient) : gradient(y);
  }
  case Exp:
    return b.mul(g, y);
  case Expm1:
    return b.mul(g, b.add(y, 1));
  case Log:
    return b.div(g, x);
  case Log1p:
    return b.div(g, b.add(x, 1));
  case Tanh:
    return b.mul(g, b.sub(1, b.mul(y, y)));
  case Sigmoid:
    return b.mul(g, b.mul(y, b.sub(1, y)));
  case Erf:
    return b.mul(
        g, b.mul(b.exp(b.neg(b.mul(x, x))), 2 * std::numbers::inv_sqrtpi));
  case Sin:
    return b.mul(g, b.unary(Cos, x));
  case Cos:
    return b.neg(b.mul(g, b.unary(Sin, x)));
  case Tan:
    return b.mul(g, b.add(b.mul(y, y), 1));
  case Asin:
    return b.div(g, b.sqrt(oneMinusSquare()));
  case Acos:
    return b.neg(b.div(g, b.sqrt(oneMinusSquare())));
  case Atan:
    return b.div(g, b.add(b.mul(x, x), 1));
  case Sinh:
    return b.mul(g, b.unary(Cosh, x));
  case Cosh:
    return b.mul(g, b.unary(Sinh, x));
  case Asinh:
    return b.div(g, b.sqrt(b.add(b.mul(x, x), 1)));
  case Acosh:
    return b.div(g, b.sqrt(b.neg(oneMinusSquare())));
  case Atanh:
    return b.div(g, oneMinusSquare());
  case Cast:
  case Bitcast:
    return b.cast(g, elementOf(x));
  default:
    llvm_unreachable("not a differentiable unary op");
  }
}

static Value powGradient(GraphBuilder &b, Value base, Value exponent, Value y,
                         bool ofBase, Value g) {
  if (ofBase && isNorm(y))
    return exceptAtZero(b, base, [&](Value x) {
      return b.mul(
          g, b.mul(exponent, b.binary(ScalarOp::Pow, x, b.sub(exponent, 1))));
    });
  // The general forms give 0 * inf at a base of 0, where the slope is 0.
  if (ofBase) {
    Value lower = b.binary(ScalarOp::Pow, base, b.sub(exponent, 1));
    // The reciprocal of a subnormal base overflows too.
    Value isFlat = b.both(b.eq(exponent, 0),
                          b.eq(b.unary(ScalarOp::Abs, lower),
                               std::numeric_limits<double>::infinity()));
    return b.select(isFlat, 0, b.mul(g, b.mul(exponent, lower)));
  }
  Value isFlat = b.both(b.eq(base, 0), b.ge(exponent, 0));
  return b.select(isFlat, 0, b.mul(g, b.mul(y, b.log(base))));
}

/// The gradient of operand `position`, still in the shape of the result.
static Value partial(GraphBuilder &b, ElementwiseOp op, unsigned position,
                     Value g) {
  Value x = op->getOperand(position);
  Value y = op->getResult(0);
  if (op->getNumOperands() == 1)
    return unaryGradient(b, op.getScalarOp(), x, y, g);
  if (auto select = dyn_cast<SelectOp>(op.getOperation()))
    return position == 1 ? b.select(select.getCond(), g, 0)
                         : b.select(select.getCond(), 0, g);

  bool isFirst = position == 0;
  Value other = op->getOperand(1 - position);
  using enum ScalarOp;
  switch (op.getScalarOp()) {
  case Add:
    return g;
  case Sub:
    return isFirst ? g : b.neg(g);
  case Mul:
    return b.mul(g, other);
  case Div:
    return isFirst ? b.div(g, other) : b.neg(b.mul(b.div(g, x), y));
  case Rem:
    return isFirst ? g : b.mul(g, b.unary(Round, b.div(b.sub(y, other), x)));
  case Pow:
    return powGradient(b, op->getOperand(0), op->getOperand(1), y, isFirst, g);
  case Max:
  case Min:
    // A tie is shared.
    return b.select(b.binary(op.getScalarOp() == Max ? Lt : Gt, x, other), 0,
                    b.select(b.eq(x, other), b.mul(g, 0.5), g));
  default:
    llvm_unreachable("not a differentiable binary op");
  }
}

/// As partial(), but where a `select` has made `g` zero, so is the result.
static Value maskedPartial(GraphBuilder &b, ElementwiseOp op, unsigned position,
                           Value g) {
  SmallVector<Masked, maxMasks> masks;
  Value inner = g;
  while (masks.size() < maxMasks) {
    std::optional<Masked> mask = Masked::match(inner);
    if (!mask)
      break;
    masks.push_back(*mask);
    inner = mask->value;
  }
  Value result = partial(b, op, position, inner);
  if (result == inner)
    return g;
  for (const Masked &mask : llvm::reverse(masks))
    result = mask.applyTo(b, result);
  return result;
}

static Value sumRepeats(GraphBuilder &b, Value g, ArrayRef<int64_t> shape) {
  int64_t added = rankOf(g) - std::ssize(shape);
  Shape axes;
  for (int64_t axis = 0; axis < rankOf(g); ++axis)
    if (shapeOf(g)[axis] != (axis < added ? 1 : shape[axis - added]))
      axes.push_back(axis);
  return b.reshape(b.sum(g, axes, /*keepdims=*/true), shape);
}

// A mask that is the same for all terms of a sum stays outside it, where
// maskedPartial() finds it.
Value sumToShape(GraphBuilder &b, Value g, ArrayRef<int64_t> shape) {
  if (b.failed() || shapeOf(g) == shape)
    return g;
  SmallVector<Masked, maxMasks> masks;
  Value inner = g;
  for (size_t depth = 0; depth < maxMasks; ++depth) {
    std::optional<Masked> mask = Masked::match(inner);
    if (!mask)
      break;
    if (broadcastShapes(shapeOf(mask->cond), shape) == Shape(shape))
      masks.push_back(*mask);
    inner = mask->value;
  }
  Value sum = sumRepeats(b, g, shape);
  for (const Masked &mask : llvm::reverse(masks))
    sum = mask.applyTo(b, sum);
  return sum;
}

bool differentiateElementwise(Adjoints &adjoints, Operation *op, Value g) {
  auto elementwise = dyn_cast<ElementwiseOp>(op);
  if (!elementwise ||
      (isa<BitcastOp>(op) && op->getOperand(0).getType() != g.getType()))
    return false;
  GraphBuilder &b = adjoints.getBuilder();
  for (OpOperand &operand : op->getOpOperands())
    adjoints.add(operand.get(), [&] {
      return sumToShape(
          b, maskedPartial(b, elementwise, operand.getOperandNumber(), g),
          shapeOf(operand.get()));
    });
  return true;
}

} // namespace gcomp
