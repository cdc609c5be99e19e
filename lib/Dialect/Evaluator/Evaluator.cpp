//===- Evaluator.cpp - Runs graph ops at compile time ---------------------===//

#include "gcomp/Dialect/Graph/Evaluator.h"

#include "Families.h"

#include "gcomp/Dialect/Graph/TensorOps.h"

using namespace mlir;

namespace gcomp::graph {

/// How many more elements than its operands store one result may store: an
/// attention mask for 4096 tokens.
constexpr int64_t maxGrowth = int64_t{1} << 24;
/// An Evaluator keeps every result, so past this total it computes only those
/// of up to `maxShapeBytes`, which shape arithmetic stays within.
constexpr int64_t maxHeldBytes = int64_t{1} << 29;
constexpr int64_t maxShapeBytes = 1024;

bool canAfford(RankedTensorType type, Tensors operands) {
  // An operand that is listed many times is still stored once.
  llvm::SmallPtrSet<const char *, 4> seen;
  int64_t stored = 0;
  for (const HostTensor &operand : operands)
    if (!operand.isSplat() && seen.insert(operand.getBytes().data()).second)
      stored += operand.size();
  return type.getNumElements() <= stored + maxGrowth;
}

/// Whether `op` is one of the graph dialect's tensor ops, with fixed sizes.
static bool isComputable(Operation *op) {
  return isa<TensorOp>(op) && isa<GraphDialect>(op->getDialect()) &&
         getVaryingAttributes(op).empty();
}

std::optional<HostTensor> evaluateOp(Operation *op,
                                     ArrayRef<HostTensor> operands) {
  if (auto constant = dyn_cast<ConstantOp>(op))
    return HostTensor::of(constant.getValue());
  if (!isComputable(op))
    return std::nullopt;
  RankedTensorType type = typeOf(op->getResult(0));
  if (type.getNumElements() == 0)
    return HostTensor(type, {}, nullptr);
  if (auto elementwise = dyn_cast<ElementwiseOp>(op))
    return evaluateElementwise(elementwise, type, operands);
  if (MaybeTensor moved = evaluateMovement(op, type, operands))
    return moved;
  return evaluateArithmetic(op, type, operands);
}

std::optional<HostTensor> Evaluator::compute(Operation *op) {
  if (isa<ConstantOp>(op))
    return evaluateOp(op, {});
  if (heldBytes > maxHeldBytes &&
      tensorBytes(op->getResult(0).getType()) > maxShapeBytes)
    return std::nullopt;
  SmallVector<HostTensor> operands;
  for (Value operand : op->getOperands()) {
    std::optional<HostTensor> data = known.lookup(operand);
    if (!data)
      return std::nullopt;
    operands.push_back(*data);
  }
  std::optional<HostTensor> result = evaluateOp(op, operands);
  if (result && !isa<ReshapeOp>(op))
    heldBytes += std::ssize(result->getBytes());
  return result;
}

std::optional<HostTensor> Evaluator::evaluate(Value value) {
  // Each value waits with the number of its operands that are known. One that
  // is unknown settles it, and the rest are not computed.
  SmallVector<std::pair<Value, unsigned>> pending;
  if (!known.contains(value))
    pending.emplace_back(value, 0);
  while (!pending.empty()) {
    auto [current, ready] = pending.back();
    Operation *op = current.getDefiningOp();
    bool possible = op && (isa<ConstantOp>(op) || isComputable(op));
    if (possible && ready < op->getNumOperands()) {
      auto operand = known.find(op->getOperand(ready));
      if (operand == known.end()) {
        pending.emplace_back(op->getOperand(ready), 0);
        continue;
      }
      if (operand->second) {
        ++pending.back().second;
        continue;
      }
      possible = false;
    }
    known.try_emplace(current, possible ? compute(op) : std::nullopt);
    pending.pop_back();
  }
  return known.lookup(value);
}

} // namespace gcomp::graph
