//===- Forest.h - Decision trees, whichever op described them ---*- C++ -*-===//

#ifndef GCOMP_LIB_IMPORT_ONNX_OPS_FOREST_H
#define GCOMP_LIB_IMPORT_ONNX_OPS_FOREST_H

#include "../NodeBuilder.h"

namespace gcomp::onnx {

struct Forest {
  /// In the order of their numbers in `TreeEnsemble`, but for Leaf.
  enum class Mode : uint8_t { Leq, Lt, Gte, Gt, Eq, Neq, Member, Leaf };
  enum class Aggregate : uint8_t { Average, Sum, Min, Max };

  struct Vote {
    int64_t target;
    double weight;
  };

  struct Node {
    Mode mode = Mode::Leaf;
    bool missingIsTrue = false;
    int64_t feature = 0;
    /// Positions in `nodes`.
    int64_t ifTrue = 0, ifFalse = 0;
    /// The threshold, or the members.
    llvm::ArrayRef<double> values;
    /// Those of a leaf.
    llvm::ArrayRef<Vote> votes;
  };

  std::vector<Node> nodes;
  /// Positions in `nodes`.
  graph::Shape roots;
  int64_t targets = 0;
  Aggregate aggregate = Aggregate::Sum;
};

/// `[rows, targets]`: the aggregated votes for each row of `x`, in its type,
/// which is f32 or f64. It checks all that `forest` refers to.
mlir::Value buildForest(NodeBuilder &n, const Forest &forest, mlir::Value x);

} // namespace gcomp::onnx

#endif // GCOMP_LIB_IMPORT_ONNX_OPS_FOREST_H
