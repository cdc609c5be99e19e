//===- Trees.h - Decision trees as tables -----------------------*- C++ -*-===//

#ifndef GCOMP_LIB_CODEGEN_LOWER_TREES_H
#define GCOMP_LIB_CODEGEN_LOWER_TREES_H

#include "gcomp/Dialect/Graph/GraphBuilder.h"
#include "gcomp/Dialect/Graph/TreeOps.h"

namespace gcomp {

/// `op` as an `exec.walk_trees`, and the ops that make its keys.
mlir::Value expandTrees(graph::GraphBuilder &b, graph::TreeEnsembleOp op);

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_LOWER_TREES_H
