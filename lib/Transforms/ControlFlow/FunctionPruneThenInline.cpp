//===- FunctionPruneThenInline.cpp - Inlines what each call needs ---------===//

#include "Prune.h"

#include "gcomp/Support/Remarks.h"
#include "gcomp/Transforms/Functions.h"
#include "gcomp/Transforms/Passes.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

#define GEN_PASS_DEF_FUNCTIONPRUNETHENINLINEPASS
#include "gcomp/Transforms/Passes.h.inc"

/// The functions that stay: entries, and those that a `grad` names.
static SetVector<func::FuncOp> findRoots(ModuleOp module,
                                         NeedsAnalysis &analysis) {
  SetVector<func::FuncOp> roots;
  for (auto function : module.getOps<func::FuncOp>())
    if (function.isPublic())
      roots.insert(function);
  module.walk([&](GradOp grad) { roots.insert(analysis.getCallee(grad)); });
  return roots;
}

static LogicalResult checkExpansion(ModuleOp module, NeedsAnalysis &analysis,
                                    ArrayRef<func::FuncOp> roots) {
  uint64_t written = 0;
  module.walk([&](Operation *) { ++written; });
  uint64_t inlined = 0;
  for (func::FuncOp root : roots) {
    const Needs &needs = analysis.getAll(root);
    inlined = llvm::SaturatingAdd(inlined, std::max(needs.nodes, needs.calls));
    if (inlined > written + maxExpansion || analysis.isExhausted())
      return emitError(root.getLoc())
             << "inlining the calls below '" << root.getName()
             << "' would add more than " << maxExpansion
             << " nodes; write repeated calls as a loop";
  }
  return success();
}

/// Makes one remark for each call and set of results that is needed of it.
static void describeCalls(NeedsAnalysis &analysis,
                          ArrayRef<func::FuncOp> roots) {
  SetVector<const Needs *> reached;
  for (func::FuncOp root : roots)
    reached.insert(&analysis.getAll(root));
  for (size_t i = 0; i < reached.size(); ++i) {
    const Needs &caller = *reached[i];
    func::FuncOp(caller.function).walk([&](CallOp call) {
      const Needs *callee = caller.callees.lookup(call);
      if (!callee)
        return;
      reached.insert(callee);
      func::FuncOp function = callee->function;
      auto countNeeded = [](const Needs &needs, ValueRange values) {
        return llvm::count_if(
            values, [&](Value value) { return needs.values.contains(value); });
      };
      remarkDone(call.getLoc(), prunePassName,
                 "inlined '{0}' as {1} node(s), for {2} of {3} results and {4} "
                 "of {5} arguments",
                 function.getName(), callee->nodes,
                 countNeeded(caller, call.getResults()), call.getNumResults(),
                 countNeeded(*callee, function.getArguments()),
                 function.getNumArguments());
    });
  }
}

static LogicalResult inlineCalls(ModuleOp module, bool pruneFirst) {
  NeedsAnalysis analysis(module, /*keepAll=*/!pruneFirst);
  SetVector<func::FuncOp> roots = findRoots(module, analysis);
  if (failed(checkExpansion(module, analysis, roots.getArrayRef())))
    return failure();
  if (remarksEnabled(module.getContext()))
    describeCalls(analysis, roots.getArrayRef());

  // One root may call another, so all are cloned before any is replaced.
  SmallVector<std::unique_ptr<Block>> bodies;
  for (func::FuncOp root : roots)
    bodies.push_back(cloneNeeded(analysis.getAll(root), Calls::Inline));
  for (auto [root, body] : llvm::zip(roots, bodies))
    replaceBody(root, std::move(body));
  eraseUnreachableFunctions(module);
  return success();
}

namespace {

struct FunctionPruneThenInline
    : impl::FunctionPruneThenInlinePassBase<FunctionPruneThenInline> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (failed(flattenTuples(module)))
      return signalPassFailure();

    auto stop = [](CallOp) { return WalkResult::interrupt(); };
    if (module.walk(stop).wasInterrupted()) {
      if (pruneFirst)
        for (auto function : module.getOps<func::FuncOp>())
          foldControlFlow(function);
      if (failed(inlineCalls(module, pruneFirst)))
        return signalPassFailure();
    }
    // Arguments that turned out to be constants decide more branches and loops.
    NeedsAnalysis analysis(module);
    for (auto function : module.getOps<func::FuncOp>())
      pruneFunction(function, analysis);
    eraseUnreachableFunctions(module);
  }
};

} // namespace

} // namespace gcomp
