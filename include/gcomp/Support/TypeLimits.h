//===- TypeLimits.h - Bounds nested types -----------------------*- C++ -*-===//

#ifndef GCOMP_SUPPORT_TYPELIMITS_H
#define GCOMP_SUPPORT_TYPELIMITS_H

#include "mlir/IR/Location.h"
#include "mlir/IR/Types.h"
#include "llvm/ADT/DenseMap.h"

namespace gcomp {

/// Holds tuple and function types to Limits.h, in time that does not grow with
/// their written size.
class TypeLimits {
public:
  /// Reports a type that is past them at `loc`.
  mlir::LogicalResult check(mlir::Type type, mlir::Location loc);

private:
  struct Extent {
    int64_t depth = 0, parts = 1;
  };
  Extent measure(mlir::Type type);

  llvm::DenseMap<mlir::Type, Extent> known;
};

} // namespace gcomp

#endif // GCOMP_SUPPORT_TYPELIMITS_H
