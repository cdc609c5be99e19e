//===- RowBlocks.h - Gradients of wide chains, block by block ---*- C++ -*-===//

#ifndef GCOMP_LIB_TRANSFORMS_GRADIENT_ROWBLOCKS_H
#define GCOMP_LIB_TRANSFORMS_GRADIENT_ROWBLOCKS_H

#include "gcomp/Dialect/Graph/ControlOps.h"

namespace gcomp {

/// A use that reads a loop in place of `original`, which has the same value.
struct Detour {
  mlir::OpOperand *use;
  mlir::Value original;
};

/// Finds chains of ops in `scope` that work row by row, and whose intermediate
/// values dwarf their inputs and output, as the scores of attention do. Routes
/// the gradient of each through a loop over blocks of rows, whose backward pass
/// computes those values again, for one block at a time.
///
/// Once the backward pass is built, each use should get its original back. That
/// leaves the forward pass as it was, to be shared with the model's own.
llvm::SmallVector<Detour> rollWideChains(graph::GradModeOp scope,
                                         mlir::ValueRange inputs);

} // namespace gcomp

#endif // GCOMP_LIB_TRANSFORMS_GRADIENT_ROWBLOCKS_H
