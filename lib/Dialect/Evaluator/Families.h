//===- Families.h - The evaluator's op families -----------------*- C++ -*-===//

#ifndef GCOMP_LIB_DIALECT_EVALUATOR_FAMILIES_H
#define GCOMP_LIB_DIALECT_EVALUATOR_FAMILIES_H

#include "Conversion.h"

#include "gcomp/Dialect/Graph/GraphDialect.h"
#include "gcomp/Dialect/Graph/HostTensor.h"

namespace gcomp::graph {

using MaybeTensor = std::optional<HostTensor>;
using Tensors = llvm::ArrayRef<HostTensor>;

/// A splat of `type` with the first element of `x`.
HostTensor splatOf(mlir::RankedTensorType type, const HostTensor &x);
/// The strides that read `x` as if it were broadcast to `shape`.
Shape broadcastStrides(const HostTensor &x, llvm::ArrayRef<int64_t> shape);
/// `x`, with every element stored.
HostTensor dense(const HostTensor &x);
HostTensor permute(const HostTensor &x, llvm::ArrayRef<int64_t> perm);
HostTensor convert(const HostTensor &x, mlir::Type to);
/// Any op but a conversion, with operands that broadcast to `type`.
MaybeTensor mapScalar(ScalarOp op, mlir::RankedTensorType type,
                      Tensors operands);

/// All elements of `x`, in the type that they are computed in.
template <typename T>
std::vector<T> loadAll(const HostTensor &x) {
  std::vector<T> values(x.size());
  loadScalars(values.data(), Format(x.getElementType()),
              dense(x).getBytes().data(), x.size());
  return values;
}

/// Whether storing a tensor of `type` is in proportion to `operands`.
bool canAfford(mlir::RankedTensorType type, Tensors operands);

/// Each gives nothing for an op of another family. `type`, the result's, is not
/// empty.
MaybeTensor evaluateElementwise(ElementwiseOp op, mlir::RankedTensorType type,
                                Tensors operands);
MaybeTensor evaluateMovement(mlir::Operation *op, mlir::RankedTensorType type,
                             Tensors operands);
MaybeTensor evaluateArithmetic(mlir::Operation *op, mlir::RankedTensorType type,
                               Tensors operands);

} // namespace gcomp::graph

#endif // GCOMP_LIB_DIALECT_EVALUATOR_FAMILIES_H
