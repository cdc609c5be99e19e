//===- Pipeline.cpp - From graph ops to the LLVM dialect ------------------===//

#include "gcomp/Codegen/Pipeline.h"

#include "gcomp/Codegen/Passes.h"
#include "gcomp/Dialect/Exec/ExecOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace gcomp {

void registerCodegenDialects(DialectRegistry &registry) {
  registry.insert<exec::ExecDialect, arith::ArithDialect, LLVM::LLVMDialect,
                  scf::SCFDialect, vector::VectorDialect>();
}

void registerCodegenPasses() { registerCodegenStagePasses(); }

void addPrecisionPasses(OpPassManager &passes, const CodegenOptions &options) {
  if (!options.precision.empty())
    passes.addPass(createReducePrecision({options.precision.str()}));
  if (options.optimize)
    passes.addPass(createLowerQuantized({.machine = options.machine}));
}

void addKernelPasses(OpPassManager &passes, const CodegenOptions &options) {
  if (options.optimize) {
    passes.addPass(createMarkKnownIndices());
    passes.addPass(createMergeProducts({.machine = options.machine}));
    if (options.fusion)
      passes.addPass(createFormAttention());
  }
  passes.addPass(createExpandComposites(
      {.machine = options.machine,
       .winograd = options.optimize && !options.machine->compactWeights}));
  passes.addPass(createFormViews());
  // Packing leaves views of the new constants, for fusion to absorb.
  if (options.optimize) {
    passes.addPass(createNarrowProducts(
        {.machine = options.machine, .bf16 = options.precision == "bf16"}));
    passes.addPass(createPackWeights({.machine = options.machine}));
    passes.addPass(createSplitProducts({.machine = options.machine}));
    passes.addPass(createDropMasks());
  }
  bool fuses = options.optimize && options.fusion;
  passes.addPass(createFusion({.viewsOnly = !fuses}));
  passes.addPass(createLimitKernels());
  passes.addPass(createScheduleKernels(
      {.machine = options.machine, .optimize = options.optimize}));
  if (fuses)
    passes.addPass(createBandKernels({.machine = options.machine}));
}

void addEmitPasses(OpPassManager &passes, const CodegenOptions &options) {
  passes.addPass(createPlanMemory());
  passes.addPass(createEmitKernels({.machine = options.machine,
                                    .optimize = options.optimize,
                                    .trace = options.trace}));
  passes.addPass(createLowerToLLVM());
}

} // namespace gcomp
