//===- Pipeline.cpp - The passes, in order --------------------------------===//

#include "gcomp/Driver/Pipeline.h"

#include "gcomp/Codegen/Pipeline.h"
#include "gcomp/Dialect/Graph/GraphDialect.h"
#include "gcomp/Transforms/Passes.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace gcomp {

void registerAllDialects(DialectRegistry &registry) {
  registry.insert<graph::GraphDialect, func::FuncDialect>();
  registerCodegenDialects(registry);
}

void registerAllPasses() {
  mlir::registerTransformsPasses();
  gcomp::registerTransformsPasses();
  registerCodegenPasses();
}

void addStagePasses(OpPassManager &passes, Stage stage,
                    const CompileOptions &options, const Machine &machine) {
  ControlFlowOptions controlFlow = options.controlFlow;
  controlFlow.unroll &= options.optimize && !options.compact;
  controlFlow.optimize = options.optimize;
  CodegenOptions codegen{.machine = &machine,
                         .optimize = options.optimize,
                         .fusion = options.fusion && options.optimize,
                         .trace = options.trace};
  if (options.precision != "f32")
    codegen.precision = options.precision;
  switch (stage) {
  case Stage::Graph:
    // All other passes know static shapes only.
    passes.addPass(createPadSizes());
    // lift-closures, differentiate, then loop-unroll-budget,
    // function-prune-then-inline and simplify until nothing changes.
    addControlFlowPasses(passes, controlFlow);
    return;
  case Stage::Kernels:
    addPrecisionPasses(passes, codegen);
    // After inlining, so that a layout lasts from one layer to the next. Even
    // -O0 needs it: the emitters know convolutions with channels last only.
    passes.addPass(createAssignLayouts({options.optimize}));
    // Folds the transposes that have landed on constants.
    passes.addPass(createSimplify({options.optimize}));
    addKernelPasses(passes, codegen);
    return;
  case Stage::Emit:
    addEmitPasses(passes, codegen);
    return;
  }
}

} // namespace gcomp
