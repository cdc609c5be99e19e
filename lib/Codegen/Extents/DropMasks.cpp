//===- DropMasks.cpp - Removes the masks that no reader notices -----------===//

#include "Extents/FewRows.h"
#include "Lower/Rewriting.h"

#include "gcomp/Codegen/Passes.h"

namespace gcomp {
#define GEN_PASS_DEF_DROPMASKS
#include "gcomp/Codegen/Passes.h.inc"
} // namespace gcomp

using namespace mlir;
using namespace gcomp;
using namespace gcomp::exec;
using namespace gcomp::graph;

/// Ends the sums of `product` where masks make both of its operands zero.
static void stopAtMask(ContractionOp product) {
  // A tile takes the rows of a group in one step.
  if (product.getGroup() > 1 || product.hasBlocks())
    return;
  Value left = product.getLeft();
  Value right = product.getRight();
  Extents terms = findTerms(left, ScalarOp::Add).perAxis(shapeOf(left)).back();
  terms.widen(findTerms(right, ScalarOp::Add)
                  .perAxis(shapeOf(right))[rankOf(right) - 2]);
  const Count *count = terms.find(product.getK());
  if (!count || count->terms.size() > 1)
    return;
  const Count::Term &term = count->terms.front();
  if (term.divisor > 1 || term.offset != 0 || term.scale >= product.getK())
    return;
  GraphBuilder b(product);
  product.getLeftMutable().assign(StopOp::create(
      b, left.getType(), left, createReshape(b, term.size, {}), term.scale));
}

/// Whether the `needed` part of the result of `mask` is all its operand's.
static bool isIdle(MaskOp mask, const Extents &needed) {
  Extents own = extentsOf(mask);
  return own.isWhole() ? !mask.getFill() : needed.isWithin(own);
}

static void visit(Block &block, NeededParts &parts) {
  for (Operation &op : llvm::reverse(block)) {
    if (isa<TensorOp>(op) && !parts.isUsed(op.getResult(0)))
      continue;
    for (Region &region : op.getRegions())
      visit(region.front(), parts);
    if (auto product = dyn_cast<ContractionOp>(op))
      stopAtMask(product);
    for (OpOperand &operand : op.getOpOperands()) {
      Extents needed = parts.forUse(operand);
      while (auto mask = operand.get().getDefiningOp<MaskOp>()) {
        if (!isIdle(mask, needed))
          break;
        operand.set(mask.getX());
      }
      parts.note(operand.get(), needed);
    }
  }
}

static Value mergeViews(GraphBuilder &b, Operation *op) {
  auto view = dyn_cast<ViewOp>(op);
  return view && view.getSource().getDefiningOp<ViewOp>()
             ? createView(b, view.getSource(), view.getMap(), shapeOf(view))
             : Value();
}

namespace {
struct DropMasks : gcomp::impl::DropMasksBase<DropMasks> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (!module.walk([](MaskOp) { return WalkResult::interrupt(); })
             .wasInterrupted())
      return;
    NeededParts parts;
    for (auto function : module.getOps<func::FuncOp>())
      visit(function.front(), parts);
    auto finish = [&](GraphBuilder &b, Operation *op) {
      if (auto product = dyn_cast<ContractionOp>(op))
        avoidCopyForFewRows(product, parts.lookup(product));
      return mergeViews(b, op);
    };
    if (failed(rewriteTensorOps(module, finish)))
      signalPassFailure();
  }
};
} // namespace
