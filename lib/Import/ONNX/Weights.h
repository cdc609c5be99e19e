//===- Weights.h - The data of stored tensors -------------------*- C++ -*-===//

#ifndef GCOMP_LIB_IMPORT_ONNX_WEIGHTS_H
#define GCOMP_LIB_IMPORT_ONNX_WEIGHTS_H

#include "Model.h"
#include "gcomp/Support/Files.h"

namespace gcomp::onnx {

/// Checks `tensor` and views its bytes, wherever they are. An error's text
/// continues a sentence that names the tensor.
llvm::Expected<graph::HostTensor> loadTensor(mlir::MLIRContext *context,
                                             const StoredTensor &tensor,
                                             WeightFiles &files);

/// Gives a byte to each element of `width` bits. They fill `bytes` from the
/// lowest bit.
graph::HostTensor unpackBits(mlir::RankedTensorType type,
                             llvm::ArrayRef<char> bytes, int width,
                             bool isSigned);

} // namespace gcomp::onnx

#endif // GCOMP_LIB_IMPORT_ONNX_WEIGHTS_H
