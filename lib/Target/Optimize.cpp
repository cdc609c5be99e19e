//===- Optimize.cpp - The passes that run on LLVM IR ----------------------===//
//
// Kernels arrive vectorised and tiled for the registers. The vectorisers and
// partial unrolling of LLVM's own pipelines would only cost time and registers.
//
//===----------------------------------------------------------------------===//

#include "Optimize.h"

#include "llvm/Passes/PassBuilder.h"

using namespace llvm;

static constexpr StringLiteral lightPipeline =
    "always-inline,globaldce,function(sroa,early-cse,simplifycfg)";

static constexpr StringLiteral fullPipeline =
    "always-inline,globaldce,"
    "function(sroa,early-cse<memssa>,simplifycfg),"
    "cgscc(inline),"
    "function("
    "instcombine<no-verify-fixpoint>,simplifycfg,"
    "loop-mssa(loop-rotate,licm),"
    "loop(indvars,loop-deletion,loop-unroll-full),"
    // Unrolling makes the indices into small local arrays constant.
    "sroa,gvn,instcombine<no-verify-fixpoint>,"
    "loop-mssa(licm),adce,simplifycfg),"
    "globaldce,constmerge";

void gcomp::optimizeModule(Module &module, TargetMachine &machine,
                           bool optimize) {
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
  PassBuilder builder(&machine);
  builder.registerLoopAnalyses(loops);
  builder.registerFunctionAnalyses(functions);
  builder.registerCGSCCAnalyses(components);
  builder.registerModuleAnalyses(modules);
  builder.crossRegisterProxies(loops, functions, components, modules);

  ModulePassManager passes;
  cantFail(builder.parsePassPipeline(passes,
                                     optimize ? fullPipeline : lightPipeline));
  passes.run(module, modules);
}
