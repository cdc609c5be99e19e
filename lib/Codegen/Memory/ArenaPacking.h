//===- ArenaPacking.h - Places buffers by their lifetimes -------*- C++ -*-===//

#ifndef GCOMP_LIB_CODEGEN_MEMORY_ARENAPACKING_H
#define GCOMP_LIB_CODEGEN_MEMORY_ARENAPACKING_H

#include "llvm/ADT/ArrayRef.h"

#include <cstdint>

namespace gcomp {

struct ArenaBuffer {
  int64_t bytes;
  /// The first and the last step at which it is in use.
  int64_t first, last;
  int64_t offset = 0;
};

/// Sets aligned offsets such that buffers in use at one time do not overlap,
/// and returns the size of the arena.
int64_t packArena(llvm::MutableArrayRef<ArenaBuffer> buffers);

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_MEMORY_ARENAPACKING_H
