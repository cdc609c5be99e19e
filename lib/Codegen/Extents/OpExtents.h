//===- OpExtents.h - How extents pass through ops and kernels ---*- C++ -*-===//

#ifndef GCOMP_LIB_CODEGEN_EXTENTS_OPEXTENTS_H
#define GCOMP_LIB_CODEGEN_EXTENTS_OPEXTENTS_H

#include "Extents/Extents.h"

#include "gcomp/Dialect/Exec/SizeOps.h"
#include "gcomp/Dialect/Exec/Sweep.h"

namespace gcomp {

/// Where `mask` gives its operand.
Extents extentsOf(exec::MaskOp mask);

/// What an op reads of `operand`, to give the `needed` part of its result. An
/// operand on which the op can fail is needed whole, since a kernel may compute
/// more than it must.
Extents neededOf(mlir::OpOperand &operand, const Extents &needed);
/// Outside these, `value` is known to be neutral to `combiner`.
Extents findTerms(mlir::Value value, graph::ScalarOp combiner);
/// The terms that matter to `op`, of those that `countTerms` counts.
Extents findTerms(mlir::Operation *op);

/// What is needed of each value, by the uses that have been noted so far.
class NeededParts {
public:
  void note(mlir::Value value, Extents needed);
  bool isUsed(mlir::Value value) const { return parts.contains(value); }
  /// All of it, if no use has been noted.
  Extents lookup(mlir::Value value) const { return parts.lookup(value); }
  /// What the op of `operand` needs of it, once its results' uses are noted.
  Extents forUse(mlir::OpOperand &operand) const;

private:
  llvm::DenseMap<mlir::Value, Extents> parts;
};

//===----------------------------------------------------------------------===//
// After `limit-kernels`. Sizes are arguments of the kernel's body.
//===----------------------------------------------------------------------===//

/// Records `extents` on a kernel or an op in one, whose inputs gain the
/// sizes that they lack.
void recordExtents(mlir::Operation *op, const Extents &extents);
Extents getRecordedExtents(mlir::Operation *op);

/// What is needed of a piece of the result.
Extents extentsOf(exec::KernelOp kernel, const exec::Piece &piece);
/// The same, as elements of the op that the piece is built around.
Extents extentsOfAnchor(exec::KernelOp kernel, const exec::Piece &piece);
/// The steps that give anything needed.
Extents extentsOf(exec::KernelOp kernel, const exec::Sweep &sweep);

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_EXTENTS_OPEXTENTS_H
