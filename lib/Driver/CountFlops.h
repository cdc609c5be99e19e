//===- CountFlops.h - The arithmetic that a model stands for ----*- C++ -*-===//

#ifndef GCOMP_LIB_DRIVER_COUNTFLOPS_H
#define GCOMP_LIB_DRIVER_COUNTFLOPS_H

#include "llvm/ADT/StringMap.h"

namespace mlir {
class Region;
} // namespace mlir

namespace gcomp {

struct FlopCount {
  double flops = 0;
  /// False if some depend on run-time values, and were left out.
  bool exact = true;
  /// By the name of the node, but for those that may or may not run.
  llvm::StringMap<double> byNode = {};
};

/// Two for each multiply-add that defines the matrix products and convolutions
/// in `body`, however they are computed. Calls must have been inlined.
FlopCount countFlops(mlir::Region &body);

} // namespace gcomp

#endif // GCOMP_LIB_DRIVER_COUNTFLOPS_H
