//===- TreeOps.h - Decision trees -------------------------------*- C++ -*-===//

#ifndef GCOMP_DIALECT_GRAPH_TREEOPS_H
#define GCOMP_DIALECT_GRAPH_TREEOPS_H

#include "gcomp/Dialect/Graph/GraphDialect.h"

#define GET_OP_CLASSES
#include "gcomp/Dialect/Graph/TreeOps.h.inc"

#endif // GCOMP_DIALECT_GRAPH_TREEOPS_H
