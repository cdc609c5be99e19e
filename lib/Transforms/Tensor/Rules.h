//===- Rules.h - The rewrites of `simplify`, by family ----------*- C++ -*-===//
//
// Each gives a value of the same type to replace the result of `op`, built with
// `b`, or else gives null and builds nothing. The operands of `op` are already
// simplified, and what a rule builds is simplified next.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_LIB_TRANSFORMS_TENSOR_RULES_H
#define GCOMP_LIB_TRANSFORMS_TENSOR_RULES_H

#include "ConstantFolder.h"

namespace gcomp {

mlir::Value simplifyElementwise(graph::GraphBuilder &b, mlir::Operation *op);
mlir::Value simplifyMovement(graph::GraphBuilder &b, mlir::Operation *op);
mlir::Value simplifySizeOp(graph::GraphBuilder &b, mlir::Operation *op);
/// Moves a constant scale or shift towards the product that it follows.
mlir::Value foldIntoWeights(graph::GraphBuilder &b, mlir::Operation *op,
                            const ConstantFolder &constants);

/// An op like `op`, attributes included, on other operands.
inline mlir::Value rebuild(graph::GraphBuilder &b, mlir::Operation *op,
                           mlir::ValueRange operands) {
  return b.apply(op->getName().stripDialect(), operands, op->getAttrs());
}

} // namespace gcomp

#endif // GCOMP_LIB_TRANSFORMS_TENSOR_RULES_H
