//===- Needs.cpp - What some results of a function depend on --------------===//

#include "Needs.h"

#include "gcomp/Transforms/Functions.h"

#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

bool isNode(Operation *op) {
  return !op->hasTrait<OpTrait::ConstantLike>() &&
         !op->hasTrait<OpTrait::IsTerminator>();
}

namespace {

/// Follows uses back to definitions within one function.
class Search {
public:
  Search(NeedsAnalysis &analysis, Needs &needs)
      : analysis(analysis), needs(needs) {}

  /// Gives the number of ops that it looked at.
  int64_t run(const std::vector<bool> &wanted, bool keepAll);

private:
  void needValue(Value value);
  void needOp(Operation *op);
  void needOutput(Operation *op, unsigned position);
  void follow(Value value);
  void followCall(Operation *call);
  void measure(Operation *op);

  NeedsAnalysis &analysis;
  Needs &needs;
  SmallVector<Value> pending;
  /// Calls are followed last to first, once all else is. Outside loops, each is
  /// then followed once, with all of its needed results known.
  DenseMap<Operation *, size_t> callOrder;
  std::map<size_t, Operation *> pendingCalls;
};

} // namespace

void Search::needValue(Value value) {
  if (needs.values.insert(value).second)
    pending.push_back(value);
}

void Search::needOp(Operation *op) {
  for (; op != needs.function && needs.ops.insert(op).second;
       op = op->getParentOp()) {
    if (isa<CallOp>(op))
      pendingCalls[callOrder.at(op)] = op;
    else if (auto counted = dyn_cast<ForOp>(op))
      needValue(counted.getCount());
    else if (auto loop = dyn_cast<WhileOp>(op))
      needValue(loop.getCond().front().getTerminator()->getOperand(0));
    else
      for (Value operand : op->getOperands())
        needValue(operand);
  }
}

/// Needs what gives the result at `position` of an op with bodies.
void Search::needOutput(Operation *op, unsigned position) {
  auto needYielded = [&](Region &body) {
    needValue(body.front().getTerminator()->getOperand(position));
  };
  if (!isa<ForOp, WhileOp>(op)) {
    llvm::for_each(op->getRegions(), needYielded);
    return;
  }
  unsigned input = position + op->getNumOperands() - op->getNumResults();
  needValue(op->getOperand(input));
  for (Region &body : op->getRegions())
    needValue(body.getArgument(input));
  needYielded(op->getRegions().back());
}

void Search::follow(Value value) {
  if (auto result = dyn_cast<OpResult>(value)) {
    Operation *op = result.getOwner();
    needOp(op);
    if (isa<CallOp>(op))
      pendingCalls[callOrder.at(op)] = op;
    else if (op->getNumRegions() != 0)
      needOutput(op, result.getResultNumber());
    return;
  }
  Operation *owner = value.getParentBlock()->getParentOp();
  if (owner == needs.function)
    return;
  unsigned input = cast<BlockArgument>(value).getArgNumber();
  unsigned firstCarried = owner->getNumOperands() - owner->getNumResults();
  if (input >= firstCarried)
    needValue(owner->getResult(input - firstCarried));
}

void Search::followCall(Operation *call) {
  std::vector<bool> wanted;
  for (Value result : call->getResults())
    wanted.push_back(needs.values.contains(result));
  func::FuncOp function = analysis.getCallee(call);
  const Needs &callee = analysis.get(function, wanted);
  needs.callees[call] = &callee;
  for (auto [operand, argument] :
       llvm::zip_equal(call->getOperands(), function.getArguments()))
    if (callee.values.contains(argument))
      needValue(operand);
}

void Search::measure(Operation *op) {
  auto isNeeded = [&](Value value) { return needs.values.contains(value); };
  if (op->hasTrait<OpTrait::IsTerminator>())
    return;
  if (!needs.ops.contains(op)) {
    needs.isWhole = false;
    return;
  }
  if (op->getNumRegions() != 0 && !llvm::all_of(op->getResults(), isNeeded))
    needs.isWhole = false;
  if (const Needs *callee = needs.callees.lookup(op)) {
    needs.nodes = llvm::SaturatingAdd(needs.nodes, callee->nodes);
    needs.calls = llvm::SaturatingAdd<uint64_t>(needs.calls, callee->calls, 1);
  } else if (isNode(op)) {
    needs.nodes = llvm::SaturatingAdd<uint64_t>(needs.nodes, 1);
  }
}

int64_t Search::run(const std::vector<bool> &wanted, bool keepAll) {
  SmallVector<Operation *> ops;
  needs.function.getBody().walk([&](Operation *op) {
    if (isa<CallOp>(op))
      callOrder[op] = ops.size();
    ops.push_back(op);
  });

  for (Operation *op : ops) {
    if (op->hasTrait<OpTrait::IsTerminator>())
      continue;
    if (keepAll || (op->getNumRegions() == 0 && analysis.hasEffects(op)))
      needOp(op);
    if (keepAll)
      for (Value result : op->getResults())
        needValue(result);
  }
  Operation *terminator = needs.function.front().getTerminator();
  for (auto [position, result] : llvm::enumerate(terminator->getOperands()))
    if (wanted[position])
      needValue(result);

  while (!pending.empty() || !pendingCalls.empty()) {
    if (!pending.empty())
      follow(pending.pop_back_val());
    else
      followCall(pendingCalls.extract(std::prev(pendingCalls.end())).mapped());
  }
  for (Operation *op : ops)
    measure(op);
  return std::ssize(ops);
}

/// Dead ops are looked at but never cloned, so the analysis may look at several
/// times as many as inlining may add.
constexpr int64_t maxAnalyzedOps = 8 * maxExpansion;

NeedsAnalysis::NeedsAnalysis(ModuleOp module, bool keepAll)
    : symbols(module), keepAll(keepAll), opsLeft(maxAnalyzedOps) {}

const Needs &NeedsAnalysis::get(func::FuncOp function,
                                const std::vector<bool> &wanted) {
  if (isExhausted() && llvm::is_contained(wanted, false))
    return getAll(function);
  auto [answer, isNew] = answers.try_emplace({function, wanted});
  Needs &needs = answer->second;
  if (isNew) {
    needs.function = function;
    int64_t looked = Search(*this, needs).run(wanted, keepAll);
    opsLeft -= looked;
  }
  return needs;
}

const Needs &NeedsAnalysis::getAll(func::FuncOp function) {
  return get(function, std::vector<bool>(function.getNumResults(), true));
}

const Needs &NeedsAnalysis::getUsed(Operation *call) {
  std::vector<bool> wanted;
  for (Value result : call->getResults())
    wanted.push_back(!result.use_empty());
  return get(getCallee(call), wanted);
}

void NeedsAnalysis::forget(func::FuncOp function) {
  auto answer = answers.lower_bound({function, {}});
  while (answer != answers.end() && answer->second.function == function)
    answer = answers.erase(answer);
}

func::FuncOp NeedsAnalysis::getCallee(Operation *call) const {
  return symbols.lookup<func::FuncOp>(getCalleeName(call).getAttr());
}

bool NeedsAnalysis::hasEffects(Operation *op) {
  if (getCalleeName(op)) {
    func::FuncOp callee = getCallee(op);
    if (auto known = effects.find(callee); known != effects.end())
      return known->second;
    bool found = hasEffects(callee);
    return effects[callee] = found;
  }
  for (Region &body : op->getRegions())
    for (Operation &inner : body.front())
      if (hasEffects(&inner))
        return true;
  return isa<AssertOp>(op);
}

} // namespace gcomp
