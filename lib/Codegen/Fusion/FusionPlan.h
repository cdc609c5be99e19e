//===- FusionPlan.h - Which ops share a kernel ------------------*- C++ -*-===//

#ifndef GCOMP_LIB_CODEGEN_FUSION_FUSIONPLAN_H
#define GCOMP_LIB_CODEGEN_FUSION_FUSIONPLAN_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/DenseSet.h"

namespace gcomp {

/// The kernels of a function. Each has one root, whose result goes to memory.
/// Every other op is computed inside the kernel that reads it.
struct FusionPlan {
  struct Kernel {
    mlir::Operation *root = nullptr;
    /// The length of the rows that it reduces, or 0.
    int64_t row = 0;
  };

  /// Consumers come before their producers.
  std::vector<Kernel> kernels;
  llvm::DenseSet<mlir::Operation *> roots;
};

/// With `viewsOnly`, every op that computes something is a root.
FusionPlan planFusion(mlir::func::FuncOp function, bool viewsOnly);

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_FUSION_FUSIONPLAN_H
