//===- Activity.h - Which values a gradient passes through ------*- C++ -*-===//

#ifndef GCOMP_LIB_TRANSFORMS_GRADIENT_ACTIVITY_H
#define GCOMP_LIB_TRANSFORMS_GRADIENT_ACTIVITY_H

#include "mlir/IR/Operation.h"
#include "llvm/ADT/DenseSet.h"

namespace gcomp {

/// Whether grad mode is on at `op`, going by the ops around it.
bool isGradModeOn(mlir::Operation *op);

/// The values on a differentiable path from one of `inputs` to `output`, all of
/// which lie within `scope`. A loop's result is active only along with the
/// body's argument in the same place.
llvm::DenseSet<mlir::Value> findActiveValues(mlir::Region &scope,
                                             mlir::ValueRange inputs,
                                             mlir::Value output);

} // namespace gcomp

#endif // GCOMP_LIB_TRANSFORMS_GRADIENT_ACTIVITY_H
