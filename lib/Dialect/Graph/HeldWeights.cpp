//===- HeldWeights.cpp - Frees weights as their last user goes ------------===//

#include "gcomp/Dialect/Graph/HeldWeights.h"

#include "gcomp/Dialect/Graph/HostTensor.h"
#include "gcomp/Dialect/Graph/TensorOps.h"

#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Iterators.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace gcomp::graph {

static DenseResourceElementsAttr resourceOf(Operation *op) {
  auto constant = dyn_cast<ConstantOp>(op);
  return constant ? dyn_cast<DenseResourceElementsAttr>(constant.getValue())
                  : nullptr;
}

HeldWeights::HeldWeights(ModuleOp module) {
  // The modules for several CPUs lie in one, and share their resources.
  if (auto outer = module->getParentOfType<ModuleOp>())
    module = outer;
  module.walk([&](Operation *op) { count(op, 1); });
}

void HeldWeights::count(Operation *op, int64_t change) {
  DenseResourceElementsAttr resource = resourceOf(op);
  if (!resource)
    return;
  int64_t &held = references[resource.getRawHandle().getResource()];
  if (held == 0 || held + change == 0)
    liveBytes += change * tensorBytes(resource.getType());
  held += change;
  if (held == 0)
    releaseResource(resource);
}

void HeldWeights::notifyOperationInserted(Operation *op,
                                          OpBuilder::InsertPoint) {
  count(op, 1);
}

void HeldWeights::erase(Operation *op) {
  op->walk([&](Operation *inner) { count(inner, -1); });
  op->erase();
}

void HeldWeights::eraseDeadOps(Operation *root) {
  root->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (op != root && isOpTriviallyDead(op))
      erase(op);
  });
}

void HeldWeights::eraseIfUnused(Value value) {
  SetVector<Value> pending;
  pending.insert(value);
  while (!pending.empty()) {
    Operation *op = pending.pop_back_val().getDefiningOp();
    if (!isa_and_nonnull<ConstantOp, TensorOp>(op) || !op->use_empty())
      continue;
    pending.insert_range(op->getOperands());
    erase(op);
  }
}

} // namespace gcomp::graph
