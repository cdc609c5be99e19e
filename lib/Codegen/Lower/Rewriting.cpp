//===- Rewriting.cpp - What the lowering passes share ---------------------===//

#include "Lower/Rewriting.h"

#include "gcomp/Dialect/Graph/Evaluator.h"
#include "gcomp/Dialect/Graph/TensorOps.h"

#include "mlir/IR/Iterators.h"

#include <limits>

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

LogicalResult
rewriteTensorOps(ModuleOp module,
                 function_ref<Value(GraphBuilder &, Operation *)> rewrite) {
  WalkResult result = module.walk([&](Operation *op) {
    if (!isa<ConstantOp, TensorOp>(op))
      return WalkResult::advance();
    GraphBuilder b(op);
    Value replacement = rewrite(b, op);
    if (b.failed())
      return WalkResult::interrupt();
    if (replacement) {
      assert(replacement.getType() == op->getResult(0).getType());
      op->getResult(0).replaceAllUsesWith(replacement);
      op->erase();
    }
    return WalkResult::advance();
  });
  module.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isa<ConstantOp, TensorOp>(op) && op->use_empty())
      op->erase();
  });
  return failure(result.wasInterrupted());
}

HostTensor neutralElement(ScalarOp combiner, Type element) {
  // Infinities saturate to the ends of an integer type.
  double infinity = std::numeric_limits<double>::infinity();
  double value = combiner == ScalarOp::Mul ? 1 : 0;
  if (combiner == ScalarOp::Min)
    value = infinity;
  if (combiner == ScalarOp::Max && !isBool(element))
    value = -infinity;
  return HostTensor::splat(RankedTensorType::get({}, element), value);
}

Value widen(GraphBuilder &b, Value x) {
  return isHalf(elementOf(x)) ? b.cast(x, b.getF32Type()) : x;
}

Value computeWide(GraphBuilder &b, Value x,
                  function_ref<Value(Value)> compute) {
  return b.cast(compute(widen(b, x)), elementOf(x));
}

std::optional<HostTensor> getRearrangedConstant(Value value) {
  Value source = value;
  while (
      isa_and_nonnull<ReshapeOp, TransposeOp, SliceOp>(source.getDefiningOp()))
    source = source.getDefiningOp()->getOperand(0);
  if (!source.getDefiningOp<ConstantOp>())
    return std::nullopt;
  return Evaluator().evaluate(value);
}

} // namespace gcomp
