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
  passes.addPass(
      createUnrollAndInlinePass({options.unrollBudget, options.unroll,
                                 options.pruneBeforeInline, options.simplify}));
}

} // namespace gcomp
