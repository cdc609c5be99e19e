//===- ControlOps.h - Closures, calls, branches and loops -------*- C++ -*-===//

#ifndef GCOMP_DIALECT_GRAPH_CONTROLOPS_H
#define GCOMP_DIALECT_GRAPH_CONTROLOPS_H

#include "gcomp/Dialect/Graph/GraphDialect.h"

#include "mlir/Interfaces/ControlFlowInterfaces.h"

#define GET_OP_CLASSES
#include "gcomp/Dialect/Graph/ControlOps.h.inc"

#endif // GCOMP_DIALECT_GRAPH_CONTROLOPS_H
