//===- Fourier.h - The discrete Fourier transform ---------------*- C++ -*-===//

#ifndef GCOMP_LIB_IMPORT_ONNX_OPS_FOURIER_H
#define GCOMP_LIB_IMPORT_ONNX_OPS_FOURIER_H

#include "Idioms.h"

namespace gcomp::onnx {

/// Parts are 1 for real numbers, and 2 for complex ones.
struct Transform {
  int64_t length;
  bool inverse, onesided;

  int64_t countResults() const {
    return onesided && !inverse ? (length / 2) + 1 : length;
  }
  int64_t countResultParts() const { return onesided && inverse ? 1 : 2; }
  /// How many elements of the input count.
  int64_t countInputs() const {
    return onesided && inverse ? (length / 2) + 1 : length;
  }
};

/// Transforms `x`, which is `[..., signal, parts]` and of f32 or f64.
Value applyTransform(NodeBuilder &n, Value x, const Transform &transform);

} // namespace gcomp::onnx

#endif // GCOMP_LIB_IMPORT_ONNX_OPS_FOURIER_H
