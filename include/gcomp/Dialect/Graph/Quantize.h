//===- Quantize.h - Narrow values, in terms of other ops --------*- C++ -*-===//
//
// A quantised tensor has no op or type of its own. It is bytes that are cast,
// less a zero point, times a scale, and `lower-quantized` knows that form.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_DIALECT_GRAPH_QUANTIZE_H
#define GCOMP_DIALECT_GRAPH_QUANTIZE_H

#include "gcomp/Dialect/Graph/GraphBuilder.h"

namespace gcomp::graph {

inline bool isByte(mlir::Type element) { return element.isInteger(8); }

/// `(codes - zero) * scale` as f32. `zero` may be null.
mlir::Value dequantize(GraphBuilder &b, mlir::Value codes, mlir::Value zero,
                       mlir::Value scale);

/// The f32 `x` rounded to 8 bits, with a scale for each `block` along its last
/// axis, which `block` divides.
mlir::Value roundToBytes(GraphBuilder &b, mlir::Value x, int64_t block);

/// Whether `op` widens a constant that a product or a lookup can read as it is.
bool widensWeights(mlir::Operation *op);

} // namespace gcomp::graph

#endif // GCOMP_DIALECT_GRAPH_QUANTIZE_H
