//===- Quantization.h - What the quantised ops share ------------*- C++ -*-===//

#ifndef GCOMP_LIB_IMPORT_ONNX_OPS_QUANTIZATION_H
#define GCOMP_LIB_IMPORT_ONNX_OPS_QUANTIZATION_H

#include "../NodeBuilder.h"

namespace gcomp::onnx {

/// `x` after DynamicQuantizeLinear and DequantizeLinear.
mlir::Value roundByRange(NodeBuilder &n, mlir::Value x);

void convertGatherBlockQuantized(NodeBuilder &n);
void convertMatMulNBits(NodeBuilder &n);

} // namespace gcomp::onnx

#endif // GCOMP_LIB_IMPORT_ONNX_OPS_QUANTIZATION_H
