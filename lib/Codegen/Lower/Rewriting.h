//===- Rewriting.h - What the lowering passes share -------------*- C++ -*-===//

#ifndef GCOMP_LIB_CODEGEN_LOWER_REWRITING_H
#define GCOMP_LIB_CODEGEN_LOWER_REWRITING_H

#include "gcomp/Dialect/Exec/ExecOps.h"
#include "gcomp/Dialect/Graph/GraphBuilder.h"
#include "gcomp/Dialect/Graph/HeldWeights.h"

#include "mlir/IR/BuiltinOps.h"

namespace gcomp {

/// Offers each constant and tensor op to `rewrite`, in order, and
/// replaces it by the value given, if any. New ops are not offered. Then
/// removes what is unused.
mlir::LogicalResult rewriteTensorOps(
    mlir::ModuleOp module,
    llvm::function_ref<mlir::Value(graph::GraphBuilder &, mlir::Operation *)>
        rewrite);

/// The scalar that changes nothing under `combiner`: Add, Mul, Max or Min.
graph::HostTensor neutralElement(graph::ScalarOp combiner, mlir::Type element);

/// Applies `compute` in f32 if `x` is f16 or bf16, and rounds its result once.
mlir::Value computeWide(graph::GraphBuilder &b, mlir::Value x,
                        llvm::function_ref<mlir::Value(mlir::Value)> compute);
/// `x`, as f32 if it is f16 or bf16.
mlir::Value widen(graph::GraphBuilder &b, mlir::Value x);

/// What a `transpose` or a `slice` selects.
exec::StridedMap mapOf(mlir::Operation *op);
/// The tensor beneath any views.
mlir::Value stripViews(mlir::Value value);
/// The elements of `data`, which is no splat, that `map` selects, in any shape.
graph::HostTensor copyView(const graph::HostTensor &data,
                           const exec::StridedMap &map);

/// The constant that `value` comes to, or else `value`.
mlir::Value foldConstant(graph::GraphBuilder &b, mlir::Value value,
                         graph::HeldWeights &weights);
/// A constant seen through reshapes and transposes.
std::optional<graph::HostTensor> getRearrangedConstant(mlir::Value value);

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_LOWER_REWRITING_H
