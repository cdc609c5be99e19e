//===- Prune.cpp - Keeps only what is needed of a function ----------------===//

#include "Prune.h"

#include "gcomp/Support/Locations.h"
#include "gcomp/Support/Remarks.h"
#include "gcomp/Transforms/Functions.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/ScopeExit.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

static OperandRange getOutputs(Region &body) {
  return body.front().getTerminator()->getOperands();
}

/// The branch of `branch` that runs if its condition is `cond`, if constant.
static Region *findTakenBranch(IfOp branch, Value cond, Evaluator &evaluator) {
  std::optional<HostTensor> known = evaluator.evaluate(cond);
  if (!known)
    return nullptr;
  return known->getInt(0) != 0 ? &branch.getThenBody() : &branch.getElseBody();
}

//===----------------------------------------------------------------------===//
// Cloning
//===----------------------------------------------------------------------===//

namespace {

/// Clones the needed part of one function, for one call of it.
class Cloner {
public:
  Cloner(OpBuilder &builder, Evaluator &evaluator, const Needs &needs,
         Calls calls, Attribute nest)
      : builder(builder), evaluator(evaluator), needs(needs), calls(calls),
        nest(nest) {}

  /// Arguments and results that are not needed may be null.
  SmallVector<Value> run(ArrayRef<Value> arguments);

private:
  void cloneOps(Region &body);
  void cloneCall(Operation *call);
  void cloneWithBodies(Operation *op);
  SmallVector<Value> lookupAll(ValueRange values);

  OpBuilder &builder;
  Evaluator &evaluator;
  const Needs &needs;
  Calls calls;
  /// The nest that the call belongs to, if any.
  Attribute nest;
  IRMapping mapping;
};

} // namespace

SmallVector<Value> Cloner::lookupAll(ValueRange values) {
  return llvm::map_to_vector(
      values, [&](Value value) { return mapping.lookupOrNull(value); });
}

void Cloner::cloneCall(Operation *call) {
  SmallVector<Value> arguments = lookupAll(call->getOperands());
  if (calls == Calls::Inline) {
    Cloner callee(builder, evaluator, *needs.callees.at(call), calls,
                  nest ? nest : call->getDiscardableAttr(nestAttr));
    markCall(builder, call->getLoc(),
             [&] { mapping.map(call->getResults(), callee.run(arguments)); });
    return;
  }
  for (auto [argument, type] : llvm::zip(arguments, call->getOperandTypes()))
    if (!argument)
      argument = createZeros(builder, call->getLoc(), type);
  Operation *clone =
      createLike(builder, call, arguments, call->getResultTypes());
  mapping.map(call->getResults(), clone->getResults());
}

void Cloner::cloneWithBodies(Operation *op) {
  if (auto branch = dyn_cast<IfOp>(op))
    if (Region *taken = findTakenBranch(
            branch, mapping.lookup(branch.getCond()), evaluator)) {
      cloneOps(*taken);
      mapping.map(op->getResults(), lookupAll(getOutputs(*taken)));
      return;
    }

  // Of a list that ends in one value for each result, drops the dead results'.
  auto keepNeeded = [&](ValueRange values) {
    size_t count = op->getNumResults();
    SmallVector<Value> kept = values.drop_back(count);
    for (auto [value, result] :
         llvm::zip(values.take_back(count), op->getResults()))
      if (needs.values.contains(result))
        kept.push_back(value);
    return kept;
  };
  bool isLoop = isa<ForOp, WhileOp>(op);
  SmallVector<Value> results = keepNeeded(op->getResults());
  SmallVector<Value> operands = op->getOperands();
  if (isLoop)
    operands = keepNeeded(operands);
  Operation *clone =
      createLike(builder, op, lookupAll(operands), ValueRange(results));
  mapping.map(results, clone->getResults());
  if (isLoop && nest)
    clone->setDiscardableAttr(nestAttr, nest);

  OpBuilder::InsertionGuard guard(builder);
  for (auto [from, to] : llvm::zip(op->getRegions(), clone->getRegions())) {
    Block *block = builder.createBlock(&to);
    if (isLoop)
      for (Value input : keepNeeded(from.getArguments()))
        mapping.map(input, block->addArgument(input.getType(), input.getLoc()));
    cloneOps(from);
    SmallVector<Value> outputs = getOutputs(from);
    bool isCondition = isa<WhileOp>(op) && from.getRegionNumber() == 0;
    YieldOp::create(builder, op->getLoc(),
                    lookupAll(isCondition ? outputs : keepNeeded(outputs)));
  }
}

void Cloner::cloneOps(Region &body) {
  for (Operation &op : body.front().without_terminator()) {
    if (!needs.ops.contains(&op))
      continue;
    if (isa<CallOp>(op))
      cloneCall(&op);
    else if (op.getNumRegions() != 0)
      cloneWithBodies(&op);
    else
      builder.clone(op, mapping);
  }
}

SmallVector<Value> Cloner::run(ArrayRef<Value> arguments) {
  func::FuncOp function = needs.function;
  mapping.map(function.getArguments(), arguments);
  cloneOps(function.getBody());
  return lookupAll(getOutputs(function.getBody()));
}

std::unique_ptr<Block> cloneNeeded(const Needs &needs, Calls calls) {
  func::FuncOp function = needs.function;
  auto body = std::make_unique<Block>();
  SmallVector<Value> arguments;
  for (Value argument : function.getArguments())
    arguments.push_back(
        body->addArgument(argument.getType(), argument.getLoc()));
  OpBuilder builder(function.getContext());
  builder.setInsertionPointToEnd(body.get());
  Evaluator evaluator;
  SmallVector<Value> results =
      Cloner(builder, evaluator, needs, calls, nullptr).run(arguments);
  func::ReturnOp::create(builder, function.front().back().getLoc(), results);
  return body;
}

void replaceBody(func::FuncOp function, std::unique_ptr<Block> body) {
  function.eraseBody();
  function.push_back(body.release());
}

//===----------------------------------------------------------------------===//
// Folding
//===----------------------------------------------------------------------===//

namespace {

class Folder {
public:
  void foldBody(Region &body);

  bool changed = false;

private:
  void foldIf(IfOp branch);
  void foldLoop(Operation *loop);
  void forward(Value from, Value to);
  /// Moves the ops of `body` before `op`.
  void hoist(Region &body, Operation *op);
  void replace(Operation *op, ValueRange results);

  Graveyard graveyard;
  Evaluator evaluator;
};

} // namespace

static bool isSameValue(Value a, Value b) {
  Attribute first;
  Attribute second;
  return a == b || (matchPattern(a, m_Constant(&first)) &&
                    matchPattern(b, m_Constant(&second)) && first == second);
}

void Folder::forward(Value from, Value to) {
  changed |= !from.use_empty();
  from.replaceAllUsesWith(to);
}

void Folder::hoist(Region &body, Operation *op) {
  Block &block = body.front();
  op->getBlock()->getOperations().splice(op->getIterator(),
                                         block.getOperations(), block.begin(),
                                         std::prev(block.end()));
}

void Folder::replace(Operation *op, ValueRange results) {
  op->replaceAllUsesWith(results);
  graveyard.bury(op);
  changed = true;
}

void Folder::foldIf(IfOp branch) {
  if (Region *taken = findTakenBranch(branch, branch.getCond(), evaluator)) {
    remarkDone(branch.getLoc(), prunePassName,
               "the condition is constant, so only '{0}' stays",
               taken == &branch.getThenBody() ? "then" : "else");
    foldBody(*taken);
    hoist(*taken, branch);
    replace(branch, SmallVector<Value>(getOutputs(*taken)));
    return;
  }
  foldBody(branch.getThenBody());
  foldBody(branch.getElseBody());
  for (auto [result, first, second] :
       llvm::zip(branch.getResults(), getOutputs(branch.getThenBody()),
                 getOutputs(branch.getElseBody())))
    if (first == second)
      forward(result, first);
}

void Folder::foldLoop(Operation *loop) {
  size_t count = loop->getNumResults();
  SmallVector<Value> carried = loop->getOperands().take_back(count);
  if (countTrips(loop, evaluator, 0) == 0) {
    remarkDone(loop->getLoc(), prunePassName, "removed a loop with no trips");
    // The condition still runs once, and may hold an `assert`.
    if (auto conditional = dyn_cast<WhileOp>(loop)) {
      for (auto [input, first] :
           llvm::zip(conditional.getCond().getArguments(), carried))
        forward(input, first);
      hoist(conditional.getCond(), loop);
    }
    replace(loop, carried);
    return;
  }

  for (Region &body : loop->getRegions())
    foldBody(body);
  Region &body = loop->getRegions().back();
  for (auto [position, first] : llvm::enumerate(carried)) {
    size_t input = position + loop->getNumOperands() - count;
    Value next = getOutputs(body)[position];
    if (next != body.getArgument(input) && !isSameValue(next, first))
      continue;
    for (Region &region : loop->getRegions())
      forward(region.getArgument(input), first);
    forward(loop->getResult(position), first);
  }
}

void Folder::foldBody(Region &body) {
  for (Operation &op : llvm::make_early_inc_range(body.front())) {
    if (auto branch = dyn_cast<IfOp>(op))
      foldIf(branch);
    else if (isa<ForOp, WhileOp>(op))
      foldLoop(&op);
    else
      for (Region &inner : op.getRegions())
        foldBody(inner);
  }
}

bool foldControlFlow(func::FuncOp function) {
  Folder folder;
  folder.foldBody(function.getBody());
  return folder.changed;
}

void pruneFunction(func::FuncOp function, NeedsAnalysis &analysis) {
  // One fold can allow another before it in a loop, but only once per level of
  // nesting, or per carried value that waits for the next one.
  while (foldControlFlow(function)) {
  }
  llvm::scope_exit forget([&] { analysis.forget(function); });
  const Needs &needs = analysis.getAll(function);
  if (needs.isWhole)
    return;
  if (remarksEnabled(function.getContext())) {
    int64_t dead = 0;
    function.getBody().walk([&](Operation *op) {
      dead += isNode(op) && !needs.ops.contains(op) ? 1 : 0;
    });
    if (dead != 0)
      remarkDone(function.getLoc(), prunePassName,
                 "pruned {0} node(s) from '{1}'", dead, function.getName());
  }
  replaceBody(function, cloneNeeded(needs, Calls::Keep));
}

} // namespace gcomp
