//===- Pullback.h - Builds backward closures --------------------*- C++ -*-===//

#ifndef GCOMP_LIB_TRANSFORMS_GRADIENT_PULLBACK_H
#define GCOMP_LIB_TRANSFORMS_GRADIENT_PULLBACK_H

#include "gcomp/Dialect/Graph/ControlOps.h"

namespace gcomp {

/// Makes `scope`, whose body gives one tensor and holds no call, closure or
/// tuple, give a closure instead: from the gradient of that tensor to those of
/// `inputs`, which are values of the body. Gives the
/// closure, or null after an error.
mlir::Value buildPullback(graph::GradModeOp scope, mlir::ValueRange inputs);

} // namespace gcomp

#endif // GCOMP_LIB_TRANSFORMS_GRADIENT_PULLBACK_H
