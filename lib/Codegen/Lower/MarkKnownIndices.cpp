//===- MarkKnownIndices.cpp - What constant indices tell about an access --===//

#include "gcomp/Codegen/Passes.h"
#include "gcomp/Dialect/Exec/ExecOps.h"
#include "gcomp/Dialect/Graph/Evaluator.h"
#include "gcomp/Dialect/Graph/ScalarClass.h"

#include <numeric>

namespace gcomp {
#define GEN_PASS_DEF_MARKKNOWNINDICES
#include "gcomp/Codegen/Passes.h.inc"
} // namespace gcomp

using namespace mlir;
using namespace gcomp;
using namespace gcomp::exec;
using namespace gcomp::graph;

/// This many indices are computed and searched in a few hundredths of a second.
constexpr int64_t maxIndices = int64_t{1} << 22;
/// Shorter runs are not worth a vector of their own.
constexpr int64_t minRun = 4;

/// Whether the emitted code gives just what the evaluator does. A series or a
/// sum of floats may round otherwise, and so lead to another index.
static bool isReproducible(Operation *op) {
  if (llvm::none_of(op->getOperands(),
                    [](Value operand) { return isFloat(elementOf(operand)); }))
    return true;
  if (auto elementwise = dyn_cast<ElementwiseOp>(op))
    return elementwise.getScalarOp() != ScalarOp::Pow &&
           classOf(elementwise.getScalarOp()) != ScalarClass::Elementary;
  return isa<ReshapeOp, TransposeOp, BroadcastOp, SliceOp>(op) ||
         fusesAs(op, FusionKind::Lookup) || fusesAs(op, FusionKind::Placement);
}

/// Null if an index is negative, or not below `size`.
static IndicesAttr describe(const HostTensor &indices, int64_t size) {
  SmallVector<int64_t> values = indices.getInts();
  if (values.empty() ||
      llvm::any_of(values, [&](int64_t i) { return i < 0 || i >= size; }))
    return {};
  int64_t run = std::ssize(values);
  int64_t step = run > 1 ? values[1] - values[0] : 0;
  for (int64_t i = 1; i < std::ssize(values) && run >= minRun; ++i)
    if (values[i] - values[i - 1] != step)
      run = std::gcd(run, i);
  bool even = run >= minRun && step > 0;
  return IndicesAttr::get(indices.getType().getContext(), even ? run : 1,
                          even ? step : 1);
}

namespace {
struct MarkKnownIndices : gcomp::impl::MarkKnownIndicesBase<MarkKnownIndices> {
  void runOnOperation() override {
    // Only these are evaluated, so no work is spent on an index that turns out
    // to depend on an input.
    DenseSet<Value> known;
    Evaluator evaluator;
    auto isKnown = [&](Value value) { return known.contains(value); };
    auto mark = [&](auto op) {
      if (!isKnown(op.getIndices()))
        return;
      ArrayRef<int64_t> shape = shapeOf(op.getData());
      int64_t size = shape[resolveAxis(op.getAxis(), std::ssize(shape))];
      if (std::optional<HostTensor> indices =
              evaluator.evaluate(op.getIndices()))
        if (IndicesAttr facts = describe(*indices, size))
          op->setAttr(indicesAttr, facts);
    };
    getOperation().walk([&](Operation *op) {
      if (isa<ConstantOp, TensorOp>(op) &&
          countOf(op->getResult(0)) <= maxIndices &&
          llvm::all_of(op->getOperands(), isKnown) && isReproducible(op))
        known.insert(op->getResult(0));
      if (auto gather = dyn_cast<GatherOp>(op))
        mark(gather);
      if (auto scatter = dyn_cast<ScatterOp>(op))
        mark(scatter);
    });
  }
};
} // namespace
