//===- Bodies.h - Building and extending the bodies of ops ------*- C++ -*-===//

#ifndef GCOMP_LIB_TRANSFORMS_GRADIENT_BODIES_H
#define GCOMP_LIB_TRANSFORMS_GRADIENT_BODIES_H

#include "gcomp/Dialect/Graph/ControlOps.h"
#include "gcomp/Dialect/Graph/GraphBuilder.h"

namespace gcomp {

inline mlir::Operation *terminatorOf(mlir::Region &body) {
  return body.front().getTerminator();
}

void appendOutputs(mlir::Region &body, mlir::ValueRange values);

/// Gives an empty `region` its block, where `b` goes on.
mlir::Block *addBody(graph::GraphBuilder &b, mlir::Region &region,
                     mlir::TypeRange inputs);

/// What `build` gives, run with grad mode `enabled`; null if that is.
mlir::Value underMode(graph::GraphBuilder &b, bool enabled,
                      llvm::function_ref<mlir::Value()> build);

/// A `for` whose `body` maps the trip's number and the carried values to the
/// next ones.
graph::ForOp
buildLoop(graph::GraphBuilder &b, const graph::Size &trips,
          mlir::ValueRange carried,
          llvm::function_ref<llvm::SmallVector<mlir::Value>(mlir::Value,
                                                            mlir::ValueRange)>
              body);

/// An op that computes `x` anew, so that grad mode applies to it, and so that
/// it is told from other uses of `x`.
mlir::Value copyOf(graph::GraphBuilder &b, mlir::Value x);

} // namespace gcomp

#endif // GCOMP_LIB_TRANSFORMS_GRADIENT_BODIES_H
