//===- Budget.cpp - How much one import may build -------------------------===//

#include "Budget.h"

using namespace mlir;

namespace gcomp::onnx {

/// About this many operands take the memory of an op.
constexpr int64_t operandsPerOp = 8;

void Budget::notifyOperationInserted(Operation *op, OpBuilder::InsertPoint) {
  spent += 1 + ((op->getNumOperands() + op->getNumResults()) / operandsPerOp);
}

LogicalResult Budget::spend(int64_t amount, Location loc) {
  spent += std::min(amount, maxTotal + 1);
  unrolledTooMuch |= loopsUnrolling > 0 && spent - unrolledFrom > maxUnrolled;
  if (unrolledTooMuch)
    return emitError(loc) << "a loop whose shapes depend on its trips must be "
                             "unrolled, and this takes more than "
                          << maxUnrolled
                          << " nodes and ops, which is the limit";
  if (spent > maxTotal)
    return emitError(loc) << "with its functions, loops and sequences "
                             "expanded, the model takes more than "
                          << maxTotal << " nodes and ops, which is the limit";
  return success();
}

} // namespace gcomp::onnx
