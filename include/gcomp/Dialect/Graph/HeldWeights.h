//===- HeldWeights.h - Frees weights as their last user goes ----*- C++ -*-===//

#ifndef GCOMP_DIALECT_GRAPH_HELDWEIGHTS_H
#define GCOMP_DIALECT_GRAPH_HELDWEIGHTS_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"

namespace gcomp::graph {

/// Counts the `constant` ops that refer to each resource of a module, so that a
/// pass which rewrites weights does not hold them all twice. Give it to
/// builders as their listener, and erase ops through it.
class HeldWeights : public mlir::OpBuilder::Listener {
public:
  explicit HeldWeights(mlir::ModuleOp module);

  int64_t getLiveBytes() const { return liveBytes; }

  /// Erases `op`, and frees the resources that it alone referred to.
  void erase(mlir::Operation *op);
  /// Erases the constant or tensor op of `value` if nothing uses that, and then
  /// likewise those of its operands.
  void eraseIfUnused(mlir::Value value);
  /// Erases all ops below `root` that have no use and no effect.
  void eraseDeadOps(mlir::Operation *root);

  void notifyOperationInserted(mlir::Operation *op,
                               mlir::OpBuilder::InsertPoint) override;

private:
  void count(mlir::Operation *op, int64_t change);

  llvm::DenseMap<const void *, int64_t> references;
  int64_t liveBytes = 0;
};

} // namespace gcomp::graph

#endif // GCOMP_DIALECT_GRAPH_HELDWEIGHTS_H
