//===- ConvTranspose.h - conv_transpose as convolutions ---------*- C++ -*-===//

#ifndef GCOMP_LIB_TRANSFORMS_TENSOR_CONVTRANSPOSE_H
#define GCOMP_LIB_TRANSFORMS_TENSOR_CONVTRANSPOSE_H

#include "gcomp/Dialect/Graph/GraphBuilder.h"

namespace gcomp {

/// Builds what `conv_transpose` gives, a tensor of `shape`, from convolutions
/// of stride 1. `x` and the result have their channels last.
mlir::Value expandConvTranspose(graph::GraphBuilder &b, mlir::Value x,
                                mlir::Value w, const graph::Window &window,
                                int64_t groups, llvm::ArrayRef<int64_t> shape);

} // namespace gcomp

#endif // GCOMP_LIB_TRANSFORMS_TENSOR_CONVTRANSPOSE_H
