//===- Variants.h - One module with the code for several CPUs ---*- C++ -*-===//

#ifndef GCOMP_LIB_TARGET_VARIANTS_H
#define GCOMP_LIB_TARGET_VARIANTS_H

#include "gcomp/Target/Target.h"

#include "mlir/IR/BuiltinOps.h"

namespace llvm {
class Module;
} // namespace llvm

namespace gcomp {

/// `i32 ()`, which the runtime defines: the position of the variant that runs.
constexpr llvm::StringLiteral chooseCpuSymbol = "gcomp.choose_cpu";

/// The code for one CPU.
struct Variant {
  std::string cpu;
  /// What it needs beyond the baseline; see Architecture::encodeFeatures().
  llvm::APInt needs;
};

/// Translates `programs`, one for each of the target's CPUs, into the empty
/// `module`. That then defines what one program would, and each entry passes
/// the call on to the variant that `chooseCpuSymbol` gives. Returns the
/// variants, best first, without those that would add nothing.
llvm::Expected<std::vector<Variant>>
addVariants(llvm::Module &module, llvm::ArrayRef<mlir::ModuleOp> programs,
            const Target &target);

} // namespace gcomp

#endif // GCOMP_LIB_TARGET_VARIANTS_H
