//===- TupleLimits.h - Bounds on the size of tuples -------------*- C++ -*-===//

#ifndef GCOMP_TRANSFORMS_CONTROLFLOW_TUPLELIMITS_H
#define GCOMP_TRANSFORMS_CONTROLFLOW_TUPLELIMITS_H

#include "gcomp/Transforms/Functions.h"

namespace gcomp {

/// A few nodes can double a tuple again and again. This measures types without
/// expanding them, so that passes can refuse before they do.
class TupleLimits {
public:
  /// Reports at `loc` a type that is too deep or has too many parts.
  mlir::LogicalResult check(mlir::Location loc, mlir::Type type) {
    Extent extent = measure(type);
    if (extent.depth > maxCallDepth)
      return mlir::emitError(loc) << "tuples and closures nest more than "
                                  << maxCallDepth << " deep";
    if (extent.parts > maxExpansion)
      return mlir::emitError(loc) << "a tuple or closure holds more than "
                                  << maxExpansion << " values";
    return mlir::success();
  }

  /// The tensors and tuples in `type`, itself included.
  int64_t countParts(mlir::Type type) { return measure(type).parts; }

private:
  struct Extent {
    int64_t parts = 1, depth = 0;
  };

  Extent measure(mlir::Type type) {
    auto tuple = llvm::dyn_cast<mlir::TupleType>(type);
    if (!tuple)
      return {};
    if (auto found = known.find(type); found != known.end())
      return found->second;
    Extent whole;
    for (mlir::Type part : tuple) {
      Extent extent = measure(part);
      whole.parts = std::min(whole.parts + extent.parts, maxExpansion + 1);
      whole.depth = std::max(whole.depth, extent.depth + 1);
    }
    return known[type] = whole;
  }

  llvm::DenseMap<mlir::Type, Extent> known;
};

} // namespace gcomp

#endif // GCOMP_TRANSFORMS_CONTROLFLOW_TUPLELIMITS_H
