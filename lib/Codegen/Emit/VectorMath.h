//===- VectorMath.h - Elementary functions on vectors -----------*- C++ -*-===//

#ifndef GCOMP_LIB_CODEGEN_EMIT_VECTORMATH_H
#define GCOMP_LIB_CODEGEN_EMIT_VECTORMATH_H

#include "Emit/CodeBuilder.h"

namespace gcomp {

/// `op` on scalars or vectors of f32 or f64. Null for an op that has an
/// instruction, or is left to the C library.
mlir::Value emitVectorMath(CodeBuilder &b, graph::ScalarOp op,
                           const Values &operands);
/// The same bits as `exp` in fewer instructions, for an `x` that is not above
/// 0.
mlir::Value emitExpUpToZero(CodeBuilder &b, mlir::Value x);

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_EMIT_VECTORMATH_H
