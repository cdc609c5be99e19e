//===- ScalarOps.h - What each elementwise op computes ----------*- C++ -*-===//

#ifndef GCOMP_LIB_CODEGEN_EMIT_SCALAROPS_H
#define GCOMP_LIB_CODEGEN_EMIT_SCALAROPS_H

#include "Emit/CodeBuilder.h"

#include "gcomp/Codegen/Program.h"

namespace gcomp {

/// The one definition of the elementwise ops in generated code, for scalars and
/// vectors alike. Also keeps the kernel's status.
class ScalarEmitter {
public:
  /// Without `vectorMath`, elementary functions come from the C library.
  ScalarEmitter(CodeBuilder &b, bool vectorMath)
      : b(b), vectorMath(vectorMath) {}

  /// `op` on registers of `element`. Not for a conversion.
  mlir::Value emit(graph::ScalarOp op, mlir::Type element, Values operands);

  /// Failures from now on are those of `op`.
  void blame(mlir::Operation *op) {
    site = op;
  } /// `exp` of an `x` that is not above 0.
  mlir::Value emitExpUpToZero(mlir::Type element, mlir::Value x);

  /// Makes the kernel fail with `status` if any lane of `cond` holds. It runs
  /// on to its end, so what follows must be safe all the same.
  void failIf(mlir::Value cond, Status status);
  /// Must come before any other code, if failIf() may be used.
  void initializeStatus();
  bool canFail() const { return mayFail; }
  mlir::Value getStatus();

private:
  mlir::Value emitShared(graph::ScalarOp op, const Values &x, bool isUnsigned);
  mlir::Value emitFloat(graph::ScalarOp op, const Values &x);
  mlir::Value emitInteger(graph::ScalarOp op, const Values &x, bool isUnsigned);
  mlir::Value emitDivision(graph::ScalarOp op, mlir::Value a, mlir::Value by,
                           bool isUnsigned);

  CodeBuilder &b;
  bool vectorMath;
  mlir::Value status;
  mlir::Operation *site = nullptr;
  bool mayFail = false;
};

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_EMIT_SCALAROPS_H
