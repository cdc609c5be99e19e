//===- NoCodegen.cpp - The refusal of a build without code generation -----===//

#include "gcomp/Codegen/Pipeline.h"
#include "gcomp/Codegen/Program.h"

#include "mlir/Pass/PassManager.h"

#if !__has_include("gcomp/Codegen/Passes.h")
namespace gcomp {
void registerCodegenDialects(mlir::DialectRegistry &) {}
void registerCodegenPasses() {}
void addKernelPasses(mlir::OpPassManager &, const CodegenOptions &) {
  llvm::reportFatalUsageError("this build has no code generator");
}
void addEmitPasses(mlir::OpPassManager &, const CodegenOptions &) {}
void printKernelGraph(mlir::ModuleOp, llvm::raw_ostream &) {}
ProgramLayout takeProgramLayout(mlir::ModuleOp) { return {}; }
} // namespace gcomp
#endif
