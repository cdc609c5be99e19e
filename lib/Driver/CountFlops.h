//===- CountFlops.h - The arithmetic that a model stands for ----*- C++ -*-===//

#ifndef GCOMP_LIB_DRIVER_COUNTFLOPS_H
#define GCOMP_LIB_DRIVER_COUNTFLOPS_H

#include "gcomp/Dialect/Graph/Size.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/StringMap.h"

namespace gcomp {

struct FlopCount {
  double flops = 0;
  /// False if some depend on run-time values, and were left out.
  bool exact = true;
  /// By the name of the node, but for those that may or may not run.
  llvm::StringMap<double> byNode = {};
};

/// Counts two for each multiply-add that defines a matrix product or a
/// convolution, however it is computed.
///
/// The products are known only after the graph passes, which also put bounds in
/// the place of sizes. So each counts by the share of the work at the bounds
/// that its node has in the imported graph. Gradients have the same share.
class FlopCounter {
public:
  /// `substitute` gives a size with those names replaced that a call gives.
  FlopCounter(mlir::ModuleOp imported,
              llvm::function_ref<graph::Size(const graph::Size &)> substitute);

  /// Calls must have been inlined.
  FlopCount count(mlir::Region &body) const;

private:
  struct Share {
    double actual = 0, atBounds = 0;
    /// False if a size follows from data; it then counts as its lowest.
    bool exact = true;
  };

  FlopCount countOp(mlir::Operation *op) const;
  FlopCount countProduct(mlir::Location loc, double multiplyAdds) const;

  llvm::DenseMap<mlir::Location, Share> shares;
  bool isAnyVarying = false;
};

} // namespace gcomp

#endif // GCOMP_LIB_DRIVER_COUNTFLOPS_H
