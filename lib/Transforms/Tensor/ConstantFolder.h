//===- ConstantFolder.h - Folds constants, frees dead weights ---*- C++ -*-===//

#ifndef GCOMP_LIB_TRANSFORMS_TENSOR_CONSTANTFOLDER_H
#define GCOMP_LIB_TRANSFORMS_TENSOR_CONSTANTFOLDER_H

#include "gcomp/Dialect/Graph/GraphBuilder.h"
#include "gcomp/Dialect/Graph/HeldWeights.h"

#include "mlir/IR/BuiltinOps.h"

namespace gcomp {

/// Folds constants, within budgets that follow from the weights of a module.
class ConstantFolder : public graph::HeldWeights {
public:
  explicit ConstantFolder(mlir::ModuleOp module);

  /// A new constant for the result of `op`, or null if its operands are not
  /// constant, or it would take too much time or space.
  mlir::Value fold(graph::GraphBuilder &b, mlir::Operation *op);
  /// Whether the budgets have room for a constant of `type`.
  bool hasRoomFor(mlir::Type type) const;

private:
  int64_t maxLiveBytes = 0;
  int64_t workLeft = 0;
};

} // namespace gcomp

#endif // GCOMP_LIB_TRANSFORMS_TENSOR_CONSTANTFOLDER_H
