//===- RandomState.h - The state behind random draws ------------*- C++ -*-===//
//
// A draw is a pure function of a seed and a range of positions, which no other
// draw gets. So passes may merge, move and repeat its ops like any others.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_LIB_IMPORT_ONNX_RANDOMSTATE_H
#define GCOMP_LIB_IMPORT_ONNX_RANDOMSTATE_H

#include "gcomp/Dialect/Graph/GraphBuilder.h"

namespace gcomp::onnx {

/// Both are `u64[]`.
struct RandomRange {
  mlir::Value seed, first;
};

/// Stand-ins for the seed and the first of `count` unused positions. Which
/// draws are live, and in which loops, is known only after the import.
RandomRange reserveRandomRange(graph::GraphBuilder &b,
                               const graph::Size &count);
bool isRandomRange(mlir::Operation *op);

/// Replaces the stand-ins in `main`. If it has any, it gains the state, whose
/// position its loops and branches carry.
void threadRandomState(mlir::func::FuncOp main);

} // namespace gcomp::onnx

#endif // GCOMP_LIB_IMPORT_ONNX_RANDOMSTATE_H
