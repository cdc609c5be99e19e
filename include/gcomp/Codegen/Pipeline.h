//===- Pipeline.h - From graph ops to the LLVM dialect ----------*- C++ -*-===//

#ifndef GCOMP_CODEGEN_PIPELINE_H
#define GCOMP_CODEGEN_PIPELINE_H

#include "gcomp/Codegen/Machine.h"

namespace llvm {
class raw_ostream;
} // namespace llvm

namespace mlir {
class DialectRegistry;
class ModuleOp;
class OpPassManager;
} // namespace mlir

namespace gcomp {

struct CodegenOptions {
  const Machine *machine;
  /// False for -O0: plain scalar loops and the C library's functions.
  bool optimize = true;
  bool fusion = true;
  bool trace = false;
  /// bf16, int8 or int4; empty for that of the graph.
  llvm::StringRef precision = {};
};

/// Registers the dialects that code generation creates.
void registerCodegenDialects(mlir::DialectRegistry &registry);
/// Registers its passes by name.
void registerCodegenPasses();

/// Gives products their narrow operands. Expects what addKernelPasses() does,
/// but in any layout, and leaves constants to fold.
void addPrecisionPasses(mlir::OpPassManager &passes,
                        const CodegenOptions &options);
/// Groups ops into kernels. Expects entries alone, made of tensor ops, `if`,
/// `for`, `while` and `assert`, with channels last and no `conv_transpose`.
void addKernelPasses(mlir::OpPassManager &passes,
                     const CodegenOptions &options);
/// Turns the kernels into the program that Program.h describes.
void addEmitPasses(mlir::OpPassManager &passes, const CodegenOptions &options);

/// Draws what addKernelPasses() left, for Graphviz.
void printKernelGraph(mlir::ModuleOp module, llvm::raw_ostream &os);

} // namespace gcomp

#endif // GCOMP_CODEGEN_PIPELINE_H
