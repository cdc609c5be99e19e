//===- StridedCopy.h - Fast copies between layouts --------------*- C++ -*-===//

#ifndef GCOMP_DIALECT_GRAPH_STRIDEDCOPY_H
#define GCOMP_DIALECT_GRAPH_STRIDEDCOPY_H

#include "llvm/ADT/ArrayRef.h"

#include <cstdint>

namespace gcomp::graph {

/// Writes a dense row-major tensor of `shape` to `dst`, whose element at index
/// i comes from element `dot(i, srcStrides)` of `src`. Strides may be zero or
/// negative. Neither side needs alignment, and they must not overlap.
void copyStrided(char *dst, const char *src, int64_t elementBytes,
                 llvm::ArrayRef<int64_t> shape,
                 llvm::ArrayRef<int64_t> srcStrides);

/// The same, for a destination with strides of its own.
void copyStrided(char *dst, const char *src, int64_t elementBytes,
                 llvm::ArrayRef<int64_t> shape,
                 llvm::ArrayRef<int64_t> srcStrides,
                 llvm::ArrayRef<int64_t> dstStrides);

} // namespace gcomp::graph

#endif // GCOMP_DIALECT_GRAPH_STRIDEDCOPY_H
