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
  if (isVarying(getType()))
    return emitOpError("expects fixed sizes; broadcast it to those that vary");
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

LogicalResult SizeOp::inferReturnTypes(MLIRContext *context,
                                       std::optional<Location>, Adaptor,
                                       SmallVectorImpl<Type> &types) {
  types.push_back(RankedTensorType::get({}, IntegerType::get(context, 64)));
  return success();
}

LogicalResult DefineSizeOp::verify() {
  if (rankOf(getCount()) != 0 || !elementOf(getCount()).isSignlessInteger(64))
    return mlir::emitError(getLoc())
           << "'define_size' expects an i64[], found " << describe(getCount());
  if (getSize().getName().empty())
    return mlir::emitError(getLoc())
           << "'define_size' expects a name with a range, as in n{0..100}, "
           << "found " << getSize().str();
  return success();
}

} // namespace gcomp::graph
