//===- Windows.h - Convolutions and pools as primitives ---------*- C++ -*-===//

#ifndef GCOMP_LIB_CODEGEN_LOWER_WINDOWS_H
#define GCOMP_LIB_CODEGEN_LOWER_WINDOWS_H

#include "CostModel.h"

#include "gcomp/Dialect/Graph/GraphBuilder.h"
#include "gcomp/Dialect/Graph/TensorOps.h"

namespace gcomp {

/// These expect channels last, unless each channel is on its own.
mlir::Value expandConv(graph::GraphBuilder &b, graph::ConvOp conv);
mlir::Value expandPool(graph::GraphBuilder &b, mlir::Operation *pool,
                       const graph::Window &window, graph::ScalarOp combiner);

/// `x` with the padding of `window`, and with more `channels` at their end.
mlir::Value padImage(graph::GraphBuilder &b, mlir::Value x, mlir::Value fill,
                     const graph::Window &window, int64_t channels = 0);
/// `image`, stored with its channels last even if it is a transposed tensor:
/// windows read each element several times, and want its neighbours near.
mlir::Value storeImage(graph::GraphBuilder &b, mlir::Value image);

/// The convolution by Winograd's algorithm, or null where that does not apply
/// or would be slower.
mlir::Value expandWinograd(graph::GraphBuilder &b, graph::ConvOp conv,
                           const CostModel &costs);

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_LOWER_WINDOWS_H
