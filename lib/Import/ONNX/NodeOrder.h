//===- NodeOrder.h - Puts each node after its inputs ------------*- C++ -*-===//

#ifndef GCOMP_LIB_IMPORT_ONNX_NODEORDER_H
#define GCOMP_LIB_IMPORT_ONNX_NODEORDER_H

#include "Model.h"

namespace gcomp::onnx {

/// Sorts the nodes of every graph in `model`, and sets their `captures` and
/// `cycle`. ONNX asks for sorted nodes, but converters that insert casts append
/// them, and ONNX Runtime does not mind. A sorted graph keeps its order.
void orderNodes(Model &model);

} // namespace gcomp::onnx

#endif // GCOMP_LIB_IMPORT_ONNX_NODEORDER_H
