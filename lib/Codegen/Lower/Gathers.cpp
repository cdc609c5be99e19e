//===- Gathers.cpp - Keeps the rows of a gather dense ---------------------===//

#include "Lower/Gathers.h"

#include "KernelOps.h"

using namespace mlir;
using namespace gcomp::exec;
using namespace gcomp::graph;

namespace gcomp {

/// Shorter rows do not fill a vector.
constexpr int64_t minRow = 8;
/// Copying an element in a square of vectors is about this many times faster
/// than reading it with a stride.
constexpr int64_t copyAdvantage = 4;

static bool gathersRows(Operation *op) {
  auto gather = dyn_cast<GatherOp>(op);
  return gather && !isDynamicView(op) &&
         AxisSplit(gather.getData(), gather.getAxis()).inner >= minRow;
}

/// Whether `view` has all elements of its source, with another axis last.
static bool transposes(ViewOp view) {
  return countOf(view) == countOf(view.getSource()) &&
         view.getMap().innerStride() > 1;
}

static void storeData(ViewOp view) {
  auto readsRows = [](OpOperand &use) {
    return use.getOperandNumber() == 0 && gathersRows(use.getOwner());
  };
  int64_t read = 0;
  for (OpOperand &use : view->getUses())
    read += readsRows(use) ? countOf(use.getOwner()->getResult(0)) : 0;
  if (read * copyAdvantage < countOf(view))
    return;
  OpBuilder b(view->getNextNode());
  view->replaceUsesWithIf(CopyOp::create(b, view.getLoc(), view.getResult()),
                          readsRows);
}

void keepGatheredRowsDense(ModuleOp module) {
  // The values that would be computed in one kernel with a gather of rows.
  DenseSet<Value> gathered;
  SmallVector<ViewOp> views;
  module.walk([&](Operation *op) {
    auto view = dyn_cast<ViewOp>(op);
    bool passesOn = isa<ElementwiseOp>(op) || (view && view.isReshape());
    if (gathersRows(op) ||
        (passesOn && llvm::any_of(op->getOperands(), [&](Value operand) {
           return operand.hasOneUse() && gathered.contains(operand);
         })))
      gathered.insert(op->getResult(0));
    if (view && transposes(view))
      views.push_back(view);
  });
  for (ViewOp view : views) {
    if (Value source = view.getSource();
        source.hasOneUse() && gathered.contains(source)) {
      OpBuilder b(view);
      view.getSourceMutable().assign(CopyOp::create(b, view.getLoc(), source));
    }
    storeData(view);
  }
}

} // namespace gcomp
