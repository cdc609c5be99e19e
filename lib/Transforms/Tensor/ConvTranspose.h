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

/// For a `conv_transpose` with too few output channels to fill a vector: `w`
/// with zero taps added, and `window` to match, so that all phases read the
/// same inputs and share one convolution. For any other, `w` as it is.
mlir::Value alignPhases(graph::GraphBuilder &b, mlir::Value w,
                        graph::Window &window, int64_t groups);

} // namespace gcomp

#endif // GCOMP_LIB_TRANSFORMS_TENSOR_CONVTRANSPOSE_H
