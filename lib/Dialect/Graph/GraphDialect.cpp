//===- GraphDialect.cpp - The graph dialect and its interfaces ------------===//

#include "gcomp/Dialect/Graph/GraphDialect.h"

#include "gcomp/Dialect/Graph/TensorOps.h"
#include "gcomp/Dialect/Graph/TreeOps.h"

#include "gcomp/Dialect/Graph/GraphDialect.cpp.inc"
#include "gcomp/Dialect/Graph/GraphEnums.cpp.inc"
#include "gcomp/Dialect/Graph/GraphInterfaces.cpp.inc"

using namespace mlir;

namespace gcomp::graph {

void GraphDialect::initialize() {
  addElementwiseOps();
  addTensorOps();
  addControlOps();
  addOperations<TreeEnsembleOp>();
}

Operation *GraphDialect::materializeConstant(OpBuilder &builder,
                                             Attribute value, Type type,
                                             Location loc) {
  auto elements = dyn_cast<ElementsAttr>(value);
  if (!elements || elements.getType() != type)
    return nullptr;
  return ConstantOp::create(builder, loc, elements);
}

} // namespace gcomp::graph
