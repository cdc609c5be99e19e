//===- Derivatives.h - What --grad and --jacobian add -----------*- C++ -*-===//

#ifndef GCOMP_TRANSFORMS_DERIVATIVES_H
#define GCOMP_TRANSFORMS_DERIVATIVES_H

#include "gcomp/Dialect/Graph/GradientRequest.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace gcomp {

/// Appends a named result to `entry` for each of `requests`, in order, built
/// from `grad` ops on private copies of `entry`.
mlir::LogicalResult appendDerivatives(mlir::func::FuncOp entry,
                                      llvm::ArrayRef<GradientRequest> requests);

} // namespace gcomp

#endif // GCOMP_TRANSFORMS_DERIVATIVES_H
