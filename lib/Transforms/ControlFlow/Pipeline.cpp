//===- Pipeline.cpp - The order of the control-flow passes ----------------===//

#include "gcomp/Transforms/ControlFlow.h"
#include "gcomp/Transforms/Passes.h"

#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace gcomp {

void addControlFlowPasses(OpPassManager &passes,
                          const ControlFlowOptions &options) {
  // All that follows needs to know each call's callee, and to tell a context's
  // captures apart.
  passes.addPass(createLiftClosuresPass());
  passes.addPass(createFlattenTuplesPass());
  // Gradients come before unrolling, so that a loop is differentiated once.
  // Their closures are lifted like any other.
  passes.addPass(
      createDifferentiate({options.pruneBeforeInline, options.optimize}));
  passes.addPass(createLiftClosuresPass());
  passes.addPass(
      createUnrollAndInlinePass({options.unrollBudget, options.unroll,
                                 options.pruneBeforeInline, options.optimize}));
}

} // namespace gcomp
