//===- CheckLayers.h - The results of layers as outputs ---------*- C++ -*-===//

#ifndef GCOMP_LIB_DRIVER_CHECKLAYERS_H
#define GCOMP_LIB_DRIVER_CHECKLAYERS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace gcomp {

/// Appends to the outputs of `entry`, as imported, the tensors that its nodes
/// compute from its inputs. Skips the `first` of those, takes as many as one
/// call can hold, and gives the name of the node of each.
std::vector<std::string> exposeLayers(mlir::func::FuncOp entry, size_t first);

} // namespace gcomp

#endif // GCOMP_LIB_DRIVER_CHECKLAYERS_H
