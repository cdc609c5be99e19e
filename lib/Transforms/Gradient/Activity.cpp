//===- Activity.cpp - Which values a gradient passes through --------------===//

#include "Activity.h"

#include "gcomp/Dialect/Graph/ControlOps.h"
#include "gcomp/Dialect/Graph/ElementwiseOps.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

bool isGradModeOn(Operation *op) {
  auto mode = op->getParentOfType<GradModeOp>();
  return !mode || mode.getEnabled();
}

/// The values that `value` directly varies with, of any type.
static SmallVector<Value> findSources(Value value) {
  auto yielded = [](Region &body, unsigned position) {
    return body.front().getTerminator()->getOperand(position);
  };
  auto result = dyn_cast<OpResult>(value);
  Operation *op =
      result ? result.getOwner() : value.getParentBlock()->getParentOp();
  if (isa<ForOp, WhileOp>(op)) {
    Region &body = op->getRegions().back();
    unsigned first = op->getNumOperands() - op->getNumResults();
    if (result)
      return {body.getArgument(first + result.getResultNumber())};
    unsigned input = cast<BlockArgument>(value).getArgNumber();
    return {op->getOperand(input), yielded(body, input - first)};
  }
  if (!result)
    return {};
  if (isa<IfOp, GradModeOp>(op))
    return llvm::map_to_vector(op->getRegions(), [&](Region &body) {
      return yielded(body, result.getResultNumber());
    });
  if (isa<FloorOp, CeilOp, RoundOp>(op) || !isGradModeOn(op))
    return {};
  return op->getOperands();
}

DenseSet<Value> findActiveValues(Region &scope, ValueRange inputs,
                                 Value output) {
  // Back from the output, noting each step, then forward over those steps.
  DenseMap<Value, SmallVector<Value, 2>> users;
  SmallVector<Value> pending;
  auto reach = [&](Value value) {
    if (!isFloat(elementOf(value)) || countOf(value) == 0 ||
        !scope.isAncestor(value.getParentRegion()))
      return false;
    if (users.try_emplace(value).second)
      pending.push_back(value);
    return true;
  };
  reach(output);
  while (!pending.empty()) {
    Value value = pending.pop_back_val();
    for (Value source : findSources(value))
      if (reach(source))
        users[source].push_back(value);
  }

  DenseSet<Value> active;
  llvm::append_range(pending, inputs);
  while (!pending.empty()) {
    auto found = users.find(pending.pop_back_val());
    if (found != users.end() && active.insert(found->first).second)
      llvm::append_range(pending, found->second);
  }
  return active;
}

} // namespace gcomp
