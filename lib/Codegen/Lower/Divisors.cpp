//===- Divisors.cpp - Quantises without a division ------------------------===//

#include "Lower/Divisors.h"

#include "gcomp/Dialect/Graph/ElementwiseOps.h"
#include "gcomp/Dialect/Graph/Evaluator.h"
#include "gcomp/Dialect/Graph/GraphBuilder.h"
#include "gcomp/Dialect/Graph/Quantize.h"
#include "gcomp/Dialect/Graph/TensorOps.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

/// Within this of 1, a quotient of two scales does not overflow.
constexpr double maxScale = 0x1p40;
/// Enough for a scale, a bias, a residual and two bounds.
constexpr int maxDepth = 6;

/// A calibrated scale uses all its bits. With a short one, such as the 12 of
/// `x * 7 / 12`, ties are common and exact, and would round the other way.
static bool isCalibrated(double scale) {
  constexpr int shortBits = 12;
  int exponent = 0;
  double digits = std::ldexp(std::frexp(scale, &exponent), shortBits);
  return scale > 1 / maxScale && scale < maxScale &&
         digits != std::floor(digits);
}

/// A term that vanishes would have rounded away, and a bound that overflows is
/// far outside a byte's range either way.
static bool canDivide(OpOperand *factor) {
  if (isa<MaxOp, MinOp>(factor->getOwner()))
    return true;
  std::optional<HostTensor> data = Evaluator().evaluate(factor->get());
  return data && llvm::all_of(llvm::seq(data->size()), [&](int64_t i) {
           return std::abs(data->getFloat(i)) < maxScale;
         });
}

/// A depthwise layer sums its bytes as floats.
static bool startsAsIntegers(Value x) {
  while (isa_and_nonnull<ReshapeOp, SubOp, ConvOp>(x.getDefiningOp()))
    x = x.getDefiningOp()->getOperand(0);
  auto cast = x.getDefiningOp<CastOp>();
  return cast && isInteger(elementOf(cast.getX()));
}

/// Whether dividing `x` is the same as dividing the `factors` that this finds.
static bool findFactors(Value x, SmallVectorImpl<OpOperand *> &factors,
                        int depth = maxDepth) {
  Operation *op = x.getDefiningOp();
  if (!op || !op->hasOneUse() || depth == 0)
    return false;
  if (isa<MulOp>(op)) {
    factors.push_back(&op->getOpOperand(1));
    return startsAsIntegers(op->getOperand(0));
  }
  return isa<AddOp, MaxOp, MinOp, ReluOp>(op) &&
         llvm::all_of(op->getOpOperands(), [&](OpOperand &operand) {
           if (!getConstant(operand.get()))
             return findFactors(operand.get(), factors, depth - 1);
           factors.push_back(&operand);
           return true;
         });
}

/// Whether `rounded` only goes on to be a byte, with or without a zero point.
static bool becomesByte(Operation *rounded) {
  Operation *user = rounded->hasOneUse() ? *rounded->user_begin() : nullptr;
  if (isa_and_nonnull<AddOp>(user) && user->hasOneUse())
    user = *user->user_begin();
  return isa_and_nonnull<CastOp>(user) && isByte(elementOf(user->getResult(0)));
}

void absorbDivisors(ModuleOp module) {
  module.walk([](RoundOp round) {
    auto division = round->getOperand(0).getDefiningOp<DivOp>();
    if (!division || !division->hasOneUse() || !becomesByte(round) ||
        !elementOf(division).isF32() ||
        division.getA().getType() != division.getType())
      return;
    std::optional<HostTensor> scale = getConstant(division.getB());
    double divisor = scale && scale->size() == 1 ? scale->getFloat(0) : 0;
    SmallVector<OpOperand *> factors;
    if (!isCalibrated(divisor) || !findFactors(division.getA(), factors) ||
        !llvm::all_of(factors, canDivide))
      return;
    for (OpOperand *factor : factors)
      factor->set(GraphBuilder(factor->getOwner()).div(factor->get(), divisor));
    division.replaceAllUsesWith(division.getA());
    division.erase();
  });
}

} // namespace gcomp
