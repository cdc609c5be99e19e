//===- TensorOps.cpp - Generated definitions of the tensor ops ------------===//

#include "gcomp/Dialect/Graph/TensorOps.h"

#include "ShapeRule.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectResourceBlobManager.h"

#define GET_OP_CLASSES
#include "gcomp/Dialect/Graph/TensorOps.cpp.inc"

using namespace mlir;

namespace gcomp::graph {

void GraphDialect::addTensorOps() {
  addOperations<
#define GET_OP_LIST
#include "gcomp/Dialect/Graph/TensorOps.cpp.inc"
      >();
}

OpFoldResult ConstantOp::fold(FoldAdaptor) { return getValue(); }

LogicalResult ConstantOp::verify() {
  if (isa<DenseIntOrFPElementsAttr>(getValue()))
    return success();
  auto resource = dyn_cast<DenseResourceElementsAttr>(getValue());
  if (!resource)
    return emitOpError("expects a dense or dense_resource value");
  if (std::ssize(resource.getData()) != tensorBytes(getType()))
    return emitOpError("expects ")
           << tensorBytes(getType()) << " bytes in resource '"
           << resource.getRawHandle().getKey() << "', found "
           << resource.getData().size();
  return success();
}

} // namespace gcomp::graph
