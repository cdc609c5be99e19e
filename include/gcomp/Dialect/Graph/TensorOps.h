//===- TensorOps.h - Ops that move or combine elements ----------*- C++ -*-===//

#ifndef GCOMP_DIALECT_GRAPH_TENSOROPS_H
#define GCOMP_DIALECT_GRAPH_TENSOROPS_H

#include "gcomp/Dialect/Graph/GraphDialect.h"

#define GET_OP_CLASSES
#include "gcomp/Dialect/Graph/TensorOps.h.inc"

#endif // GCOMP_DIALECT_GRAPH_TENSOROPS_H
