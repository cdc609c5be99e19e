//===- Distance.h - The length between two run-time bounds ------*- C++ -*-===//

#ifndef GCOMP_LIB_IMPORT_ONNX_SIZES_DISTANCE_H
#define GCOMP_LIB_IMPORT_ONNX_SIZES_DISTANCE_H

#include "../NodeBuilder.h"

namespace gcomp::onnx {

/// As NodeBuilder::findSize(), for a difference of bounds. It also finds
/// `(i + 4) - i` where the sum is an `i32`; a call in which that wraps around
/// fails.
std::optional<graph::Size> findDistance(NodeBuilder &n, mlir::Value distances,
                                        int64_t position = 0);

} // namespace gcomp::onnx

#endif // GCOMP_LIB_IMPORT_ONNX_SIZES_DISTANCE_H
