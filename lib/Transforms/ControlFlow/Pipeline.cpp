//===- Pipeline.cpp - The order of the control-flow passes ----------------===//

#include "gcomp/Transforms/ControlFlow.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace gcomp {

void addControlFlowPasses(OpPassManager &passes,
                          const ControlFlowOptions &options) {
  passes.addPass(createSymbolDCEPass());
}

} // namespace gcomp
