//===- Quantize.cpp - Narrow values, in terms of other ops ----------------===//

#include "gcomp/Dialect/Graph/Quantize.h"

#include "gcomp/Dialect/Graph/ElementwiseOps.h"
#include "gcomp/Dialect/Graph/TensorOps.h"

using namespace mlir;

namespace gcomp::graph {

/// From bytes to a product lie the ops of dequantize(), and a few that move.
constexpr int maxStepsToProduct = 12;
/// A smaller table may as well be wide, and its lookups may then fold.
constexpr int64_t minNarrowTable = 1024;

Value dequantize(GraphBuilder &b, Value codes, Value zero, Value scale) {
  Value x = b.cast(codes, b.getI32Type());
  if (zero)
    x = b.sub(x, b.cast(zero, b.getI32Type()));
  return b.mul(b.cast(x, b.getF32Type()), b.cast(scale, b.getF32Type()));
}

Value roundToBytes(GraphBuilder &b, Value x, int64_t block) {
  Sizes shape = sizesOf(x);
  if (block < shapeOf(x).back()) {
    shape.back() = shapeOf(x).back() / block;
    shape.push_back(block);
  }
  Value blocks = b.reshape(x, shape);
  Value scale =
      b.div(b.reduce(ScalarOp::Max, b.abs(blocks), -1, true), INT8_MAX);
  // A block of zeros gives NaN here, which is cast to 0.
  Value rounded = b.unary(ScalarOp::Round, b.div(blocks, scale));
  return b.reshape(dequantize(b, b.cast(rounded, b.getI8Type()), {}, scale),
                   sizesOf(x));
}

static bool leadsToWeights(Value value, bool isQuantized, int steps) {
  return steps > 0 && llvm::any_of(value.getUses(), [&](OpOperand &use) {
           Operation *user = use.getOwner();
           if (use.getOperandNumber() > 0)
             return isa<MatmulOp, ConvOp>(user) &&
                    !user->getOperand(0).getDefiningOp<ConstantOp>();
           if (auto gather = dyn_cast<GatherOp>(user))
             return isFloat(elementOf(value)) &&
                    countOf(value) >= minNarrowTable &&
                    !gather.getIndices().getDefiningOp<ConstantOp>();
           bool passes = isa<ReshapeOp, TransposeOp, SliceOp>(user) ||
                         (isQuantized && isa<CastOp, SubOp, MulOp>(user));
           return passes &&
                  leadsToWeights(user->getResult(0), isQuantized, steps - 1);
         });
}

bool widensWeights(Operation *op) {
  auto cast = dyn_cast<CastOp>(op);
  if (!cast || !cast.getX().getDefiningOp<ConstantOp>() || countOf(cast) == 0)
    return false;
  Type from = elementOf(cast.getX());
  Type to = elementOf(cast);
  bool isQuantized = isByte(from) && (to.isF32() || to.isSignlessInteger(32));
  return (isQuantized || (isHalf(from) && to.isF32())) &&
         leadsToWeights(cast, isQuantized, maxStepsToProduct);
}

} // namespace gcomp::graph
