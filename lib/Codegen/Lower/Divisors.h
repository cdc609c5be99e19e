//===- Divisors.h - Quantises without a division ----------------*- C++ -*-===//

#ifndef GCOMP_LIB_CODEGEN_LOWER_DIVISORS_H
#define GCOMP_LIB_CODEGEN_LOWER_DIVISORS_H

#include "mlir/IR/BuiltinOps.h"

namespace gcomp {

/// Where scaled integers are added, clamped and quantised anew, their scales
/// and biases are divided once, in place of each element.
void absorbDivisors(mlir::ModuleOp module);

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_LOWER_DIVISORS_H
