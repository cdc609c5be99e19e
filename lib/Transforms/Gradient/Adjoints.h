//===- Adjoints.h - The gradients of a backward pass so far -----*- C++ -*-===//

#ifndef GCOMP_LIB_TRANSFORMS_GRADIENT_ADJOINTS_H
#define GCOMP_LIB_TRANSFORMS_GRADIENT_ADJOINTS_H

#include "gcomp/Dialect/Graph/GraphBuilder.h"

#include "llvm/ADT/DenseSet.h"

#include <functional>

namespace gcomp {

/// A gradient that a `select` makes zero in some places. Rules keep that select
/// outermost, so that no infinite slope there turns the zero into NaN.
struct Masked {
  mlir::Value cond, value;
  bool keptIfTrue = true;

  static std::optional<Masked> match(mlir::Value gradient);
  /// `other` with zeros in the same places.
  mlir::Value applyTo(graph::GraphBuilder &b, mlir::Value other) const {
    return keptIfTrue ? b.select(cond, other, 0) : b.select(cond, 0, other);
  }
};

/// Piecewise functions nest their selects two or three deep.
constexpr size_t maxMasks = 4;

/// For each forward value, the sum of the gradients that its users have given.
/// A value with none has a gradient of zero, which is not stored.
class Adjoints {
public:
  Adjoints(graph::GraphBuilder &builder,
           const llvm::DenseSet<mlir::Value> &active)
      : builder(builder), active(active) {}

  /// Where the backward ops go.
  graph::GraphBuilder &getBuilder() const { return builder; }
  bool isActive(mlir::Value x) const { return active.contains(x); }

  /// If `x` is active, adds what `gradient` builds, which has the shape of `x`.
  void add(mlir::Value x, llvm::function_ref<mlir::Value()> gradient);
  /// The same, but builds it only once the sum is asked for.
  void addLater(mlir::Value x, std::function<mlir::Value()> gradient);
  /// Adds `gradient` to the block of an active `x` that begins at `starts`.
  void addBlock(mlir::Value x, llvm::ArrayRef<int64_t> starts,
                mlir::Value gradient);

  /// Removes and gives the sum for `x`; null if there is none.
  mlir::Value take(mlir::Value x);
  mlir::Value takeOrZero(mlir::Value x);

private:
  struct Sum {
    mlir::Value whole;
    /// Kept apart, as the blocks of a split join into one `concat`.
    std::vector<std::pair<graph::Shape, mlir::Value>> blocks;
    std::vector<std::function<mlir::Value()>> later;
  };

  graph::GraphBuilder &builder;
  const llvm::DenseSet<mlir::Value> &active;
  llvm::DenseMap<mlir::Value, Sum> sums;
};

} // namespace gcomp

#endif // GCOMP_LIB_TRANSFORMS_GRADIENT_ADJOINTS_H
