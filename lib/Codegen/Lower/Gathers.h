//===- Gathers.h - Keeps the rows of a gather dense -------------*- C++ -*-===//
//
// A view joins any kernel that reads it. So a gather of rows between two
// transposes would move single elements, and look up each one's row anew.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_LIB_CODEGEN_LOWER_GATHERS_H
#define GCOMP_LIB_CODEGEN_LOWER_GATHERS_H

#include "mlir/IR/BuiltinOps.h"

namespace gcomp {

/// Puts an `exec.copy` between each gather of rows and the transposing views
/// before and after it. Expects views to have been formed.
void keepGatheredRowsDense(mlir::ModuleOp module);

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_LOWER_GATHERS_H
