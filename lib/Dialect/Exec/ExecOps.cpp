//===- ExecOps.cpp - Views, kernels and buffers ---------------------------===//

#include "gcomp/Dialect/Exec/ExecOps.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

#include "gcomp/Dialect/Exec/ExecDialect.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "gcomp/Dialect/Exec/ExecAttrs.cpp.inc"

#define GET_OP_CLASSES
#include "gcomp/Dialect/Exec/ExecOps.cpp.inc"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::exec {

void ExecDialect::initialize() {
  addAttributes<ArenaAttr, ParameterAttr>();
  addOperations<
#define GET_OP_LIST
#include "gcomp/Dialect/Exec/ExecOps.cpp.inc"
      >();
}

LogicalResult ViewOp::verify() {
  if (getSizes().size() != getStrides().size() ||
      product(getSizes()) != countOf(getResult()) ||
      elementOf(getSource()) != elementOf(getResult()))
    return emitOpError("expects sizes and strides that make up its result");
  auto [low, high] = getMap().reach();
  if (low < 0 || high >= countOf(getSource()))
    return emitOpError("reads outside its source");
  return success();
}

LogicalResult KernelOp::verifyRegions() {
  Block &body = getBody().front();
  if (!llvm::equal(body.getArgumentTypes(), getOperandTypes()) ||
      body.back().getNumOperands() != 1 || getRoot().getType() != getType())
    return emitOpError("expects a body from its inputs to its result");
  return success();
}

std::string KernelOp::describe() {
  // Enough to tell kernels apart in a profile, and still fit a column.
  constexpr size_t maxWords = 5;
  SetVector<StringRef> words;
  getBody().walk([&](Operation *op) {
    if (!isa<ViewOp, CopyOp, KernelOp>(op) && op->getNumResults() > 0 &&
        !op->hasTrait<OpTrait::ConstantLike>() && words.size() < maxWords)
      words.insert(op->getName().stripDialect());
  });
  if (words.empty())
    return getInputs().empty() ? "fill" : "copy";
  return llvm::join(words, "_");
}

Value createView(ImplicitLocOpBuilder &builder, Value source, StridedMap map,
                 ArrayRef<int64_t> shape) {
  while (auto inner = source.getDefiningOp<ViewOp>()) {
    std::optional<StridedMap> merged = map.then(inner.getMap());
    if (!merged)
      break;
    map = *merged;
    source = inner.getSource();
  }
  if (shapeOf(source) == shape && map.isIdentity(countOf(source)))
    return source;
  return ViewOp::create(builder, typeOf(source).clone(shape), source,
                        map.getSizes(), map.getStrides(), map.getOffset());
}

Value createReshape(ImplicitLocOpBuilder &builder, Value source,
                    ArrayRef<int64_t> shape) {
  if (shapeOf(source) == shape)
    return source;
  return createView(builder, source, StridedMap::identity(product(shape)),
                    shape);
}

Value stripReshapes(Value value) {
  while (auto view = value.getDefiningOp<ViewOp>()) {
    if (!view.isReshape())
      break;
    value = view.getSource();
  }
  return value;
}

} // namespace gcomp::exec
