//===- Evaluator.h - Runs graph ops at compile time -------------*- C++ -*-===//

#ifndef GCOMP_DIALECT_GRAPH_EVALUATOR_H
#define GCOMP_DIALECT_GRAPH_EVALUATOR_H

#include "gcomp/Dialect/Graph/HostTensor.h"

#include "llvm/ADT/DenseMap.h"

namespace gcomp::graph {

/// The result of an elementwise or tensor op on `operands`. Gives nothing if
/// the op would fail at run time, or is too much work for the compiler. The
/// result has bytes of its own, or else shares all of one operand's.
std::optional<HostTensor> evaluateOp(mlir::Operation *op,
                                     llvm::ArrayRef<HostTensor> operands);

/// The result of `matmul`, which has `type` and is not empty, however much work
/// that is.
HostTensor multiplyMatrices(mlir::RankedTensorType type, const HostTensor &a,
                            const HostTensor &b);

/// Computes values that depend on constants alone, on demand and each once.
/// The ops that it has seen must outlive it.
class Evaluator {
public:
  std::optional<HostTensor> evaluate(mlir::Value value);

private:
  std::optional<HostTensor> compute(mlir::Operation *op);

  llvm::DenseMap<mlir::Value, std::optional<HostTensor>> known;
  int64_t heldBytes = 0;
};

} // namespace gcomp::graph

#endif // GCOMP_DIALECT_GRAPH_EVALUATOR_H
