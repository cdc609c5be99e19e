//===- UnrollAndInline.cpp - Rounds of unrolling and inlining -------------===//

#include "Prune.h"

#include "gcomp/Transforms/Functions.h"
#include "gcomp/Transforms/Passes.h"

#include "mlir/Pass/PassManager.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

#define GEN_PASS_DEF_UNROLLANDINLINEPASS
#include "gcomp/Transforms/Passes.h.inc"

/// Real programs settle in three rounds. The result of any round is correct, so
/// a bound keeps the time linear at no risk.
constexpr int maxRounds = 16;

/// A hash of the kinds and sizes of the ops in `module`, or nothing if it has
/// no branch or loop for another round to work on. Upstream's fixed-point pass
/// compares addresses, which cloning changes, and always runs a last round.
static std::optional<llvm::hash_code> summarize(ModuleOp module) {
  bool hasControl = false;
  llvm::hash_code hash = 0;
  module.walk([&](Operation *op) {
    hasControl |= isa<IfOp, ForOp, WhileOp>(op);
    hash = llvm::hash_combine(hash, op->getName(), op->getNumOperands(),
                              op->getNumResults());
  });
  return hasControl ? std::optional(hash) : std::nullopt;
}

namespace {

struct UnrollAndInline : impl::UnrollAndInlinePassBase<UnrollAndInline> {
  using Base::Base;

  LogicalResult runRounds(ModuleOp module) {
    OpPassManager round(ModuleOp::getOperationName());
    if (unroll)
      round.addPass(createLoopUnrollBudgetPass({budget, /*explain=*/false}));
    round.addPass(createFunctionPruneThenInlinePass({pruneFirst}));
    round.addPass(createSimplify({optimize}));

    std::optional<llvm::hash_code> before = summarize(module);
    for (int i = 0; i < maxRounds; ++i) {
      if (failed(runPipeline(round, module)))
        return failure();
      std::optional<llvm::hash_code> after = summarize(module);
      if (!after)
        return success();
      if (after == before)
        break;
      before = after;
    }
    if (!unroll)
      return success();
    // Only now is it certain which loops stay.
    OpPassManager last(ModuleOp::getOperationName());
    last.addPass(createLoopUnrollBudgetPass({budget, /*explain=*/true}));
    return runPipeline(last, module);
  }

  void runOnOperation() override {
    if (failed(runRounds(getOperation())))
      return signalPassFailure();
    getOperation().walk(
        [](Operation *op) { op->removeDiscardableAttr(nestAttr); });
  }
};

} // namespace

} // namespace gcomp
