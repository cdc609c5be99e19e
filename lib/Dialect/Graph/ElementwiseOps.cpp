//===- ElementwiseOps.cpp - Ops that apply a scalar function --------------===//

#include "gcomp/Dialect/Graph/ElementwiseOps.h"

#include "ShapeRule.h"

#include "gcomp/Dialect/Graph/ScalarClass.h"

#include "mlir/IR/Builders.h"

#define GET_OP_CLASSES
#include "gcomp/Dialect/Graph/ElementwiseOps.cpp.inc"

using namespace mlir;

namespace gcomp::graph {

void GraphDialect::addElementwiseOps() {
  addOperations<
#define GET_OP_LIST
#include "gcomp/Dialect/Graph/ElementwiseOps.cpp.inc"
      >();
}

static LogicalResult checkConversion(const ShapeRule &rule, ScalarOp op,
                                     Value x, Type to) {
  if (!isElementType(to))
    return rule.fail("expects an element type in 'to', found ", formatType(to));
  if (op == ScalarOp::Bitcast &&
      to.getIntOrFloatBitWidth() != elementOf(x).getIntOrFloatBitWidth())
    return rule.fail("expects types of one width, found ", describe(x), " and ",
                     formatType(to));
  return success();
}

LogicalResult inferElementwise(const ShapeRule &rule, ScalarOp op,
                               ValueRange operands, Type to) {
  ValueRange data = operands;
  if (op == ScalarOp::Select) {
    if (!isBool(elementOf(operands.front())))
      return rule.fail("expects a bool condition, found ",
                       describe(operands.front()));
    data = operands.drop_front();
  }
  if (failed(rule.checkSameElement(data.front(), data.back())) ||
      failed(rule.checkDomain(op, data.front())) ||
      (to && failed(checkConversion(rule, op, data.front(), to))))
    return failure();

  Sizes shape;
  for (Value operand : operands) {
    std::optional<Sizes> joined = broadcastSizes(shape, sizesOf(operand));
    if (!joined)
      return rule.fail("expects shapes that broadcast, found ",
                       formatSizes(shape), " and ",
                       formatSizes(sizesOf(operand)));
    shape = *joined;
  }
  Type element = to ? to : elementOf(data.front());
  if (isComparison(op))
    element = IntegerType::get(element.getContext(), 1);
  return rule.yield(shape, element);
}

} // namespace gcomp::graph
