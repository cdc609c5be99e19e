//===- LoopNest.h - Walks several strided arrays in step --------*- C++ -*-===//

#ifndef GCOMP_LIB_DIALECT_EVALUATOR_LOOPNEST_H
#define GCOMP_LIB_DIALECT_EVALUATOR_LOOPNEST_H

#include "gcomp/Dialect/Graph/Types.h"

namespace gcomp::graph {

/// A loop, and how far one trip of it moves in each of up to four arrays.
struct Loop {
  using Offsets = std::array<int64_t, 4>;
  int64_t trips = 1;
  Offsets strides = {};
};

/// The fewest loops, outermost first and at least one, that visit `shape` in
/// row-major order. `strides` has a list for each array.
llvm::SmallVector<Loop> makeLoops(llvm::ArrayRef<int64_t> shape,
                                  llvm::ArrayRef<Shape> strides);

/// Calls `body` with the offsets of every trip through the nest.
void runLoops(llvm::ArrayRef<Loop> loops,
              llvm::function_ref<void(const Loop::Offsets &)> body);

} // namespace gcomp::graph

#endif // GCOMP_LIB_DIALECT_EVALUATOR_LOOPNEST_H
