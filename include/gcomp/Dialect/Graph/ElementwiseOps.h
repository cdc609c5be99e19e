//===- ElementwiseOps.h - Ops that apply a scalar function ------*- C++ -*-===//

#ifndef GCOMP_DIALECT_GRAPH_ELEMENTWISEOPS_H
#define GCOMP_DIALECT_GRAPH_ELEMENTWISEOPS_H

#include "gcomp/Dialect/Graph/GraphDialect.h"

#define GET_OP_CLASSES
#include "gcomp/Dialect/Graph/ElementwiseOps.h.inc"

#endif // GCOMP_DIALECT_GRAPH_ELEMENTWISEOPS_H
