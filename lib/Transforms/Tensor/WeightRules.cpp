//===- WeightRules.cpp - Folds batch norms into weights -------------------===//
//
// With p a product with constant weights, and s, t and u per-channel constants:
//   (p + t) * s  ->  p * s + t * s
//   (p + t) + u  ->  p + (t + u)
//   p * s        ->  the product with scaled weights
// and likewise for subtraction and division.
//
//===----------------------------------------------------------------------===//

#include "Rules.h"

#include "gcomp/Dialect/Graph/ElementwiseOps.h"
#include "gcomp/Dialect/Graph/TensorOps.h"

#include <cmath>

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

/// Factors stay within this of 1, so that scaled weights of any usual size
/// neither overflow nor become subnormal.
constexpr double maxScale = 0x1p40;

namespace {
/// `x op constant`.
struct Step {
  ScalarOp op;
  Value x, constant;

  bool isShift() const { return op == ScalarOp::Add || op == ScalarOp::Sub; }
};
} // namespace

static bool isConstant(Value value) {
  return value.getDefiningOp<ConstantOp>() != nullptr;
}

/// Matches an op that is the only user of its `x`, and keeps its shape.
static std::optional<Step> matchStep(Operation *op) {
  if (!isa_and_present<AddOp, SubOp, MulOp, DivOp>(op))
    return std::nullopt;
  Step step = {cast<ElementwiseOp>(op).getScalarOp(), op->getOperand(0),
               op->getOperand(1)};
  if (isa<AddOp, MulOp>(op) && isConstant(step.x))
    std::swap(step.x, step.constant);
  if (!isConstant(step.constant) || !step.x.hasOneUse() ||
      step.x.getType() != op->getResult(0).getType())
    return std::nullopt;
  return step;
}

/// The axis of output channels, if `op` is a product with constant weights.
static std::optional<int64_t> findChannelAxis(Operation *op) {
  if (!isa_and_present<ConvOp, ConvTransposeOp, MatmulOp>(op))
    return std::nullopt;
  Value w = op->getOperand(1);
  if (!isConstant(w) || rankOf(w) < 2 ||
      !(elementOf(w).isF32() || elementOf(w).isF64()))
    return std::nullopt;
  if (auto conv = dyn_cast<ConvOp>(op))
    return conv.getGeometry().channelAxis();
  if (auto conv = dyn_cast<ConvTransposeOp>(op))
    return conv.getGeometry().channelAxis();
  return rankOf(op->getResult(0)) - 1;
}

/// Whether `constant` varies along `axis` of `x` at most.
static bool isPerChannel(Value constant, Value x, int64_t axis) {
  int64_t own = axis - (rankOf(x) - rankOf(constant));
  return countOf(constant) == (own < 0 ? 1 : shapeOf(constant)[own]);
}

static bool isModerate(const Step &scale) {
  HostTensor data =
      HostTensor::of(scale.constant.getDefiningOp<ConstantOp>().getValue());
  for (int64_t i = 0, count = data.isSplat() ? 1 : data.size(); i < count;
       ++i) {
    double size = std::abs(data.getFloat(i));
    bool isZeroFactor = size == 0 && scale.op == ScalarOp::Mul;
    if (!isZeroFactor &&
        (std::isnan(size) || size < 1 / maxScale || size > maxScale))
      return false;
  }
  return true;
}

static Value scaleWeights(GraphBuilder &b, Operation *product,
                          const Step &scale) {
  Value w = product->getOperand(1);
  Shape shape(shapeOf(w));
  Shape factors(shape.size(), 1);
  int64_t count = countOf(scale.constant);
  if (isa<MatmulOp>(product)) {
    factors.back() = count;
  } else if (isa<ConvOp>(product)) {
    factors.front() = count;
  } else {
    int64_t groups = cast<ConvTransposeOp>(product).getGroups();
    shape = {groups, shape[0] / groups, shape[1],
             graph::product(shapeOf(w).drop_front(2))};
    factors = count == 1 ? Shape() : Shape{groups, 1, shape[2], 1};
  }
  Value scaled = b.binary(scale.op, b.reshape(w, shape),
                          b.reshape(scale.constant, factors));
  Value result = rebuild(
      b, product, {product->getOperand(0), b.reshape(scaled, shapeOf(w))});
  result.getDefiningOp()->setLoc(product->getLoc());
  return result;
}

Value foldIntoWeights(GraphBuilder &b, Operation *op,
                      const ConstantFolder &constants) {
  std::optional<Step> outer = matchStep(op);
  if (!outer)
    return nullptr;
  std::optional<Step> bias = matchStep(outer->x.getDefiningOp());
  Value x = bias ? bias->x : outer->x;
  Operation *product = x.getDefiningOp();
  std::optional<int64_t> axis = findChannelAxis(product);
  // A product from an outer block would run again on every trip of a loop.
  if (!axis || product->getBlock() != op->getBlock() ||
      !isPerChannel(outer->constant, x, *axis) ||
      (bias && !(bias->isShift() && isPerChannel(bias->constant, x, *axis))))
    return nullptr;

  if (outer->isShift()) {
    // Adding and subtracting one large number is a way to round.
    if (!bias ||
        (getSplatValue(bias->constant) && getSplatValue(outer->constant)))
      return nullptr;
    ScalarOp join = bias->op == outer->op ? ScalarOp::Add : ScalarOp::Sub;
    return b.binary(bias->op, x,
                    b.binary(join, bias->constant, outer->constant));
  }

  // Shared weights would be stored twice, and a splat would be expanded.
  Value w = product->getOperand(1);
  if (!w.hasOneUse() || getSplatValue(w) || countOf(w) == 0 ||
      !constants.hasRoomFor(w.getType()) || !isModerate(*outer))
    return nullptr;
  Value scaled = scaleWeights(b, product, *outer);
  if (!bias)
    return scaled;
  return b.binary(bias->op, scaled,
                  b.binary(outer->op, bias->constant, outer->constant));
}

} // namespace gcomp
