//===- Differentiate.cpp - The `differentiate` pass -----------------------===//

#include "Bodies.h"
#include "Pullback.h"

#include "gcomp/Dialect/Graph/GraphBuilder.h"
#include "gcomp/Dialect/Graph/TensorOps.h"
#include "gcomp/Transforms/Functions.h"
#include "gcomp/Transforms/Passes.h"

#include "mlir/Pass/PassManager.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

#define GEN_PASS_DEF_DIFFERENTIATE
#include "gcomp/Transforms/Passes.h.inc"

static bool hasGrad(Operation *root) {
  return root->walk([](GradOp) { return WalkResult::interrupt(); })
      .wasInterrupted();
}

static SmallVector<GradOp> findGrads(Operation *root) {
  SmallVector<GradOp> grads;
  root->walk([&](GradOp grad) { grads.push_back(grad); });
  return grads;
}

/// Where the forward pass of `grad` goes: before a loop that changes nothing
/// but the seed, as that of a Jacobian does, or else in its own place.
static Operation *findForwardPlace(GradOp grad, ValueRange arguments) {
  auto loop = dyn_cast<ForOp>(grad->getParentOp());
  Evaluator evaluator;
  if (!loop || countTrips(loop, evaluator, 0).value_or(0) < 1 ||
      llvm::any_of(arguments, [&](Value argument) {
        return argument.getParentBlock() == grad->getBlock();
      }))
    return grad;
  // Asserts fail in the order in which they are written.
  for (Operation *op = grad->getPrevNode(); op; op = op->getPrevNode())
    if (!isMemoryEffectFree(op))
      return grad;
  return loop;
}

/// Keeps constants visible as such once closures have captured them: weights
/// move out of branches, and each loop gets its count beside it.
static void placeConstants(GradModeOp scope) {
  Evaluator evaluator;
  scope.walk([&](ConstantOp constant) { constant->moveBefore(scope); });
  scope.walk([&](ForOp loop) {
    if (std::optional<int64_t> trips = countTrips(loop, evaluator, 0))
      loop.getCountMutable().set(GraphBuilder(loop).index(*trips));
  });
}

static LogicalResult expandGrad(GradOp grad, func::FuncOp callee) {
  SmallVector<Value> arguments =
      grad.getArguments().take_front(callee.getNumArguments());
  GraphBuilder b(grad);
  b.setInsertionPoint(findForwardPlace(grad, arguments));
  auto output = cast<RankedTensorType>(callee.getResultTypes().front());
  auto scope = GradModeOp::create(b, output, true);
  b.createBlock(&scope.getBody());

  SetVector<int64_t> positions(llvm::from_range, grad.getWrt());
  SmallVector<Value> inputs;
  DenseMap<int64_t, unsigned> slots;
  for (int64_t position : positions) {
    slots[position] = inputs.size();
    arguments[position] = copyOf(b, arguments[position]);
    inputs.push_back(arguments[position]);
  }
  YieldOp::create(b, inlineBody(b, callee.getBody(), arguments).front());
  placeConstants(scope);
  Value closure = buildPullback(scope, inputs);
  if (!closure)
    return failure();

  b.setInsertionPoint(grad);
  Value seed = grad.getSeed()
                   ? grad.getArguments().back()
                   : b.splat(output.getElementType(), output.getShape(), 1);
  auto call = CallOp::create(b, TypeRange(ValueRange(inputs)),
                             ValueRange{closure, seed}, FlatSymbolRefAttr());
  for (auto [result, position] : llvm::zip(grad.getResults(), grad.getWrt()))
    result.replaceAllUsesWith(copyOf(b, call.getResult(slots[position])));
  grad.erase();
  return success();
}

static void removeGradModes(ModuleOp module) {
  module.walk([](GradModeOp scope) {
    Block &body = scope.getBody().front();
    scope.replaceAllUsesWith(body.getTerminator()->getOperands());
    body.getTerminator()->erase();
    scope->getBlock()->getOperations().splice(scope->getIterator(),
                                              body.getOperations());
    scope.erase();
  });
}

namespace {

struct DifferentiatePass : impl::DifferentiateBase<DifferentiatePass> {
  using Base::Base;

  void runOnOperation() override {
    nodesLeft = maxExpansion;
    getOperation().walk([&](Operation *) { ++nodesLeft; });
    for (bool isFirst = true; hasGrad(getOperation()); isFirst = false)
      if (failed(prepare()) || (isFirst && failed(passConstantsDown())) ||
          failed(expandInnermost()))
        return signalPassFailure();
    removeGradModes(getOperation());
  }

  LogicalResult prepare();
  LogicalResult passConstantsDown();
  LogicalResult expandInnermost();
  /// Counts a copy of `callee` against the limit.
  LogicalResult spend(GradOp grad, func::FuncOp callee);

  int64_t nodesLeft = 0;
};

} // namespace

LogicalResult DifferentiatePass::prepare() {
  OpPassManager passes(ModuleOp::getOperationName());
  passes.addPass(createFunctionPruneThenInlinePass({pruneFirst}));
  passes.addPass(createSimplify({optimize}));
  return runPipeline(passes, getOperation());
}

LogicalResult DifferentiatePass::spend(GradOp grad, func::FuncOp callee) {
  callee.walk([&](Operation *) { --nodesLeft; });
  if (nodesLeft >= 0)
    return success();
  return emitError(grad.getLoc())
         << "differentiating would add more than " << maxExpansion << " nodes";
}

/// An inner `grad` is expanded where its callers are not in sight, so the
/// constant integers that they pass, which may be trip counts, go in first.
LogicalResult DifferentiatePass::passConstantsDown() {
  SymbolTable symbols(getOperation());
  SmallVector<GradOp> pending;
  for (auto function : getOperation().getOps<func::FuncOp>())
    if (function.isPublic())
      llvm::append_range(pending, findGrads(function));
  while (!pending.empty()) {
    GradOp grad = pending.pop_back_val();
    auto callee = symbols.lookup<func::FuncOp>(grad.getCalleeAttr().getAttr());
    if (!hasGrad(callee))
      continue;
    if (failed(spend(grad, callee)))
      return failure();
    func::FuncOp copy = callee.clone();
    copy.setPrivate();
    grad.setCalleeAttr(FlatSymbolRefAttr::get(symbols.insert(copy)));
    GraphBuilder b(&copy.front().front());
    Evaluator evaluator;
    for (auto [argument, parameter] :
         llvm::zip(grad.getArguments(), copy.getArguments()))
      if (!isFloat(elementOf(argument)))
        if (std::optional<HostTensor> known = evaluator.evaluate(argument))
          parameter.replaceAllUsesWith(b.constant(*known));
    llvm::append_range(pending, findGrads(copy));
  }
  eraseUnreachableFunctions(getOperation());
  return success();
}

LogicalResult DifferentiatePass::expandInnermost() {
  SymbolTable symbols(getOperation());
  SmallVector<std::pair<GradOp, func::FuncOp>> innermost;
  for (GradOp grad : findGrads(getOperation())) {
    auto callee = symbols.lookup<func::FuncOp>(grad.getCalleeAttr().getAttr());
    if (hasGrad(callee))
      continue;
    if (failed(spend(grad, callee)))
      return failure();
    innermost.emplace_back(grad, callee);
  }
  for (auto [grad, callee] : innermost)
    if (failed(expandGrad(grad, callee)))
      return failure();
  eraseUnreachableFunctions(getOperation());
  return success();
}

} // namespace gcomp
