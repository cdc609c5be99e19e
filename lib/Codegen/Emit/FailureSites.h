//===- FailureSites.h - The ops that can fail at run time -------*- C++ -*-===//
//
// Equal kernels share their code, so a kernel reports a site by a number of its
// own. Its caller adds the number of that launch's first site in the program.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_LIB_CODEGEN_EMIT_FAILURESITES_H
#define GCOMP_LIB_CODEGEN_EMIT_FAILURESITES_H

#include "mlir/IR/BuiltinAttributes.h"

namespace gcomp {

/// How many sites follow `op` in its kernel. The largest status wins, which is
/// thus the first op's, and not that of one which failed on what it gave.
int32_t getSiteNumber(mlir::Operation *op);

/// A string for each number that `kernel` can report, which names the node.
/// An `assert` of sizes counts as a kernel with one site.
mlir::ArrayAttr describeSites(mlir::Operation *kernel);

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_EMIT_FAILURESITES_H
