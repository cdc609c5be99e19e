//===- TileSteps.h - The steps of k in a register tile ----------*- C++ -*-===//

#ifndef GCOMP_LIB_CODEGEN_EMIT_TILESTEPS_H
#define GCOMP_LIB_CODEGEN_EMIT_TILESTEPS_H

#include "Emit/KernelEmitter.h"

namespace gcomp {

struct Tile {
  Index batch, row, column;
  int64_t rows, columns;

  /// The columns of each vector in a row, from the tile's first.
  llvm::SmallVector<Index> vectors(int64_t lanes) const;
};

/// The arithmetic of one tile. Sums go row by row, and vector by vector.
class TileSteps {
public:
  TileSteps(KernelEmitter &kernel, exec::TilesAttr nest, const Tile &tile);

  /// The zeros that a chain of sums starts from.
  Values start();
  /// Adds the nest's depth of steps, from `depth` on.
  Values step(const Index &depth, Values sums);
  /// The sums with one lane for each column.
  Values finish(Values sums);

  /// The address of the tile's part of a row of the right operand.
  mlir::Value addressOfRight(const Index &depth);

private:
  Values emitStep(const Index &depth, Values sums);
  Values emitSharedStep(const Index &depth, Values sums);
  mlir::Value addSharedLanes(mlir::Value sum);

  KernelEmitter &kernel;
  LoopBuilder &b;
  TensorReader &reader;
  exec::TilesAttr nest;
  const Tile &tile;
  exec::ContractionOp matmul;
  int64_t m, k, n, lanes, pitch;
  bool isGrouped, isShared;
};

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_EMIT_TILESTEPS_H
