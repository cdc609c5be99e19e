//===- Conversion.h - Loads and stores of every type ------------*- C++ -*-===//
//
// Arithmetic is done in one of four types: float (for f16 and bf16 too),
// double, int64_t and uint64_t (for bool too).
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_LIB_DIALECT_EVALUATOR_CONVERSION_H
#define GCOMP_LIB_DIALECT_EVALUATOR_CONVERSION_H

#include "Scalars.h"

namespace gcomp::graph {

/// Elements are worked on in chunks that stay in the first-level cache.
constexpr int64_t chunkSize = 512;

/// Calls `body` with a zero of the type that computes for `format`.
template <typename Body>
auto withComputeType(Format format, Body body) {
  if (format.kind == Format::F64)
    return body(double{});
  if (format.kind == Format::Signed)
    return body(int64_t{});
  if (format.kind == Format::Unsigned || format.kind == Format::Bool)
    return body(uint64_t{});
  return body(float{});
}

/// Reads elements of a `format` that `T` computes for.
template <typename T>
void loadScalars(T *values, Format format, const char *in, int64_t count);

/// Writes `values` converted to any `format` as by `cast`.
template <typename T>
void storeScalars(char *out, Format format, const T *values, int64_t count);

} // namespace gcomp::graph

#endif // GCOMP_LIB_DIALECT_EVALUATOR_CONVERSION_H
