//===- ExecOps.h - Views, kernels and buffers -------------------*- C++ -*-===//

#ifndef GCOMP_DIALECT_EXEC_EXECOPS_H
#define GCOMP_DIALECT_EXEC_EXECOPS_H

#include "gcomp/Dialect/Exec/StridedMap.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "gcomp/Dialect/Exec/ExecDialect.h.inc"

#define GET_ATTRDEF_CLASSES
#include "gcomp/Dialect/Exec/ExecAttrs.h.inc"

#define GET_OP_CLASSES
#include "gcomp/Dialect/Exec/ExecOps.h.inc"

namespace gcomp::exec {

/// On a reduction or matmul over windows: how many windows lie side by side.
constexpr llvm::StringLiteral windowsAttr = "exec.windows";
/// On a matmul whose right operand is a constant packed into panels.
constexpr llvm::StringLiteral packedAttr = "exec.packed";
/// On an op: the buffer of each result, and on a `for` last that of its
/// counter.
constexpr llvm::StringLiteral buffersAttr = "exec.buffers";
/// On a function: the bytes of the workspace that its buffers take.
constexpr llvm::StringLiteral arenaBytesAttr = "exec.arena_bytes";

/// A view of `source` with `shape`, merged with the views that it reads where
/// one map can say it all. Gives an existing value if no view is needed.
mlir::Value createView(mlir::ImplicitLocOpBuilder &builder, mlir::Value source,
                       StridedMap map, llvm::ArrayRef<int64_t> shape);
mlir::Value createReshape(mlir::ImplicitLocOpBuilder &builder,
                          mlir::Value source, llvm::ArrayRef<int64_t> shape);

/// The tensor beneath any reshaping views.
mlir::Value stripReshapes(mlir::Value value);

} // namespace gcomp::exec

#endif // GCOMP_DIALECT_EXEC_EXECOPS_H
