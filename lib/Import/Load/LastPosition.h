//===- LastPosition.h - What --last leaves of an output ---------*- C++ -*-===//

#ifndef GCOMP_LIB_IMPORT_LOAD_LASTPOSITION_H
#define GCOMP_LIB_IMPORT_LOAD_LASTPOSITION_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace gcomp {

/// Cuts a `result` of `entry` to its last slice along `axis`, and with it the
/// ops that work slice by slice and serve nothing else.
mlir::LogicalResult keepLastPosition(mlir::func::FuncOp entry, unsigned result,
                                     int64_t axis);

} // namespace gcomp

#endif // GCOMP_LIB_IMPORT_LOAD_LASTPOSITION_H
