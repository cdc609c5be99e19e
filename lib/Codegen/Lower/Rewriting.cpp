//===- Rewriting.cpp - What the lowering passes share ---------------------===//

#include "Lower/Rewriting.h"

#include "gcomp/Dialect/Graph/Evaluator.h"
#include "gcomp/Dialect/Graph/StridedCopy.h"
#include "gcomp/Dialect/Graph/TensorOps.h"

#include "mlir/IR/Iterators.h"

#include <limits>

using namespace mlir;
using namespace gcomp::exec;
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

StridedMap mapOf(Operation *op) {
  ArrayRef<int64_t> whole = shapeOf(op->getOperand(0));
  if (auto slice = dyn_cast<SliceOp>(op))
    return StridedMap::block(whole, slice.getStarts(), shapeOf(slice),
                             slice.getSteps().value_or(ArrayRef<int64_t>()));
  return StridedMap::transpose(whole, cast<TransposeOp>(op).getPermutation());
}

Value stripViews(Value value) {
  while (auto view = value.getDefiningOp<ViewOp>())
    value = view.getSource();
  return value;
}

HostTensor copyView(const HostTensor &data, const StridedMap &map) {
  if (map.isIdentity(data.size()))
    return data;
  int64_t width = elementBytes(data.getElementType());
  return HostTensor::create(
      data.getType().clone({map.size()}), [&](MutableArrayRef<char> bytes) {
        copyStrided(bytes.data(), &data.getBytes()[map.getOffset() * width],
                    width, map.getSizes(), map.getStrides());
      });
}

Value foldConstant(GraphBuilder &b, Value value, HeldWeights &weights) {
  std::optional<HostTensor> data = Evaluator().evaluate(value);
  if (!data)
    return value;
  Value constant = b.constant(*data);
  weights.eraseIfUnused(value);
  return constant;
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
