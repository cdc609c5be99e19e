//===- AddressSpace.h - Whether a model fits 32 bits ------------*- C++ -*-===//

#ifndef GCOMP_TARGET_ADDRESSSPACE_H
#define GCOMP_TARGET_ADDRESSSPACE_H

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Error.h"

namespace gcomp {

class Target;
struct Interface;
struct ProgramLayout;

/// Reports the first tensor in `kernels` that has more elements than the
/// target's loops can count.
mlir::LogicalResult checkTensorsFit(mlir::ModuleOp kernels,
                                    const Target &target);

/// Fails if some call needs more memory than the target can address.
llvm::Error checkProgramFits(const Interface &interface,
                             const ProgramLayout &layout, const Target &target);

} // namespace gcomp

#endif // GCOMP_TARGET_ADDRESSSPACE_H
