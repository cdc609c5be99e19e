//===- Gradients.h - The gradient rules, by op family -----------*- C++ -*-===//
//
// Each takes `g`, the gradient of the result of `op`, and adds the gradients of
// its active operands. It gives false for an op that it has no rule for.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_LIB_TRANSFORMS_GRADIENT_GRADIENTS_H
#define GCOMP_LIB_TRANSFORMS_GRADIENT_GRADIENTS_H

#include "Adjoints.h"

namespace gcomp {

bool differentiateElementwise(Adjoints &adjoints, mlir::Operation *op,
                              mlir::Value g);
bool differentiateMovement(Adjoints &adjoints, mlir::Operation *op,
                           mlir::Value g);
bool differentiateIndexing(Adjoints &adjoints, mlir::Operation *op,
                           mlir::Value g);
bool differentiateReduction(Adjoints &adjoints, mlir::Operation *op,
                            mlir::Value g);
bool differentiateProduct(Adjoints &adjoints, mlir::Operation *op,
                          mlir::Value g);
bool differentiatePool(Adjoints &adjoints, mlir::Operation *op, mlir::Value g);
bool differentiateSizeOp(Adjoints &adjoints, mlir::Operation *op,
                         mlir::Value g);

/// Marks the roots in `scope` that finish a norm, whose slope at 0 is 0. The
/// mark lasts where a loop comes between a root and what it is the root of.
void markNorms(mlir::Operation *scope);

/// Sums `g` over the axes along which a tensor of `shape` was broadcast.
mlir::Value sumToShape(graph::GraphBuilder &b, mlir::Value g,
                       llvm::ArrayRef<int64_t> shape);

/// The gradient of `x` in `conv(x, w)`.
mlir::Value convInputGradient(graph::GraphBuilder &b, mlir::Value x,
                              mlir::Value w, mlir::Value g,
                              graph::Window window, int64_t groups);

} // namespace gcomp

#endif // GCOMP_LIB_TRANSFORMS_GRADIENT_GRADIENTS_H
