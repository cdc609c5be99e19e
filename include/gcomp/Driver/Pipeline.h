//===- Pipeline.h - The passes, in order ------------------------*- C++ -*-===//

#ifndef GCOMP_DRIVER_PIPELINE_H
#define GCOMP_DRIVER_PIPELINE_H

#include "gcomp/Codegen/Machine.h"
#include "gcomp/Driver/Options.h"

namespace mlir {
class DialectRegistry;
class OpPassManager;
} // namespace mlir

namespace gcomp {

void registerAllDialects(mlir::DialectRegistry &registry);
/// Registers gcomp's passes, and MLIR's general ones, by name.
void registerAllPasses();

/// Each stage starts from what the one before it left.
enum class Stage : uint8_t {
  /// Leaves simplified entries, without closures, gradients or calls.
  Graph,
  /// Groups their ops into kernels. From here on, the CPU matters.
  Kernels,
  /// Leaves the LLVM dialect.
  Emit
};

void addStagePasses(mlir::OpPassManager &passes, Stage stage,
                    const CompileOptions &options, const Machine &machine);

} // namespace gcomp

#endif // GCOMP_DRIVER_PIPELINE_H
