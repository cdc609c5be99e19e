//===- SizeOps.h - Run-time sizes on padded tensors -------------*- C++ -*-===//

#ifndef GCOMP_DIALECT_EXEC_SIZEOPS_H
#define GCOMP_DIALECT_EXEC_SIZEOPS_H

#include "gcomp/Dialect/Exec/ExecOps.h"

#define GET_OP_CLASSES
#include "gcomp/Dialect/Exec/SizeOps.h.inc"

namespace gcomp::exec {

/// What `read_block`, `write_block`, `compact` and `spread` have in common.
struct BlockCopy {
  static std::optional<BlockCopy> of(mlir::Operation *op);

  /// Whether constants tell that all of `axis` is copied, to all of it.
  bool isWhole(int64_t axis) const;

  mlir::Value source, result;
  /// Only `read_block` and `write_block` have starts.
  mlir::ValueRange starts, counts;
};

/// Whether `op` gives its first operand as it is, and only tells of a count: a
/// `stop`, or a mask without a fill.
bool isHint(mlir::Operation *op);

/// The tensor beneath any masks.
mlir::Value stripMasks(mlir::Value value);

} // namespace gcomp::exec

#endif // GCOMP_DIALECT_EXEC_SIZEOPS_H
