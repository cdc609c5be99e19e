//===- Bodies.cpp - Building and extending the bodies of ops --------------===//

#include "Bodies.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

void appendOutputs(Region &body, ValueRange values) {
  Operation *terminator = terminatorOf(body);
  terminator->insertOperands(terminator->getNumOperands(), values);
}

Block *addBody(GraphBuilder &b, Region &region, TypeRange inputs) {
  return b.createBlock(&region, {}, inputs,
                       SmallVector<Location>(inputs.size(), b.getLoc()));
}

Value underMode(GraphBuilder &b, bool enabled, function_ref<Value()> build) {
  auto scope = GradModeOp::create(b, b.getNoneType(), enabled);
  OpBuilder::InsertionGuard guard(b);
  addBody(b, scope.getBody(), {});
  Value result = build();
  if (!result)
    return nullptr;
  YieldOp::create(b, result);
  scope.getResult(0).setType(result.getType());
  return scope.getResult(0);
}

ForOp buildLoop(GraphBuilder &b, const Size &trips, ValueRange carried,
                function_ref<SmallVector<Value>(Value, ValueRange)> body) {
  auto loop = ForOp::create(b, TypeRange(carried), b.index(trips), carried);
  OpBuilder::InsertionGuard guard(b);
  Block *block = addBody(b, loop.getBody(), loop->getOperandTypes());
  YieldOp::create(
      b, body(block->getArgument(0), block->getArguments().drop_front()));
  return loop;
}

Value copyOf(GraphBuilder &b, Value x) {
  return b.apply("reshape", x, b.attribute("shape", shapeOf(x)));
}

} // namespace gcomp
