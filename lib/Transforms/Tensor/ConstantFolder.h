//===- ConstantFolder.h - Folds constants, frees dead weights ---*- C++ -*-===//

#ifndef GCOMP_LIB_TRANSFORMS_TENSOR_CONSTANTFOLDER_H
#define GCOMP_LIB_TRANSFORMS_TENSOR_CONSTANTFOLDER_H

#include "gcomp/Dialect/Graph/GraphBuilder.h"

#include "mlir/IR/BuiltinOps.h"

namespace gcomp {

/// Counts the `constant` ops that refer to each resource of a module. Give it
/// to builders as their listener, and erase ops through it.
class ConstantFolder : public mlir::OpBuilder::Listener {
public:
  explicit ConstantFolder(mlir::ModuleOp module);

  /// A new constant for the result of `op`, or null if its operands are not
  /// constant, or it would take too much time or space.
  mlir::Value fold(graph::GraphBuilder &b, mlir::Operation *op);
  /// Whether the budgets have room for a constant of `type`.
  bool hasRoomFor(mlir::Type type) const;

  /// Erases `op`, and frees the resources that it alone referred to.
  void erase(mlir::Operation *op);
  /// Erases all ops below `root` that have no use and no effect.
  void eraseDeadOps(mlir::Operation *root);

  void notifyOperationInserted(mlir::Operation *op,
                               mlir::OpBuilder::InsertPoint) override;

private:
  void count(mlir::Operation *op, int64_t change);

  llvm::DenseMap<const void *, int64_t> references;
  int64_t liveBytes = 0;
  int64_t maxLiveBytes = 0;
  int64_t workLeft = 0;
};

/// The value of all elements of `value`, if it is a splat constant.
std::optional<double> getSplatValue(mlir::Value value);

} // namespace gcomp

#endif // GCOMP_LIB_TRANSFORMS_TENSOR_CONSTANTFOLDER_H
