//===- Conversions.h - From one element type to another ---------*- C++ -*-===//

#ifndef GCOMP_LIB_CODEGEN_EMIT_CONVERSIONS_H
#define GCOMP_LIB_CODEGEN_EMIT_CONVERSIONS_H

#include "Emit/CodeBuilder.h"

namespace gcomp {

/// A register of `element` as the type that arithmetic is done in: f32 for f16
/// and bf16, and itself otherwise. And back, rounding to nearest even.
mlir::Value widenHalf(CodeBuilder &b, mlir::Value x, mlir::Type element);
mlir::Value narrowHalf(CodeBuilder &b, mlir::Value x, mlir::Type element);
mlir::Type arithmeticType(CodeBuilder &b, mlir::Type element);

/// The `cast` op.
mlir::Value emitCast(CodeBuilder &b, mlir::Value x, mlir::Type from,
                     mlir::Type to);

/// The f32 `x` rounded, plus `whole`, a number of at most 8 bits or null, and
/// cast to the byte type `to`.
mlir::Value emitRoundToByte(CodeBuilder &b, mlir::Value x, mlir::Value whole,
                            mlir::Type to);

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_EMIT_CONVERSIONS_H
