//===- VectorMath.h - Elementary functions on f32 vectors -------*- C++ -*-===//

#ifndef GCOMP_LIB_CODEGEN_EMIT_VECTORMATH_H
#define GCOMP_LIB_CODEGEN_EMIT_VECTORMATH_H

#include "Emit/CodeBuilder.h"

namespace gcomp {

/// `op` on an f32 scalar or vector, in straight-line code. Null for a function
/// that is left to the C library.
mlir::Value emitVectorMath(CodeBuilder &b, graph::ScalarOp op, mlir::Value x);

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_EMIT_VECTORMATH_H
