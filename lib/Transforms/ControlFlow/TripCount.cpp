//===- TripCount.cpp - How often a loop runs ------------------------------===//
//
// A `while` is counted by running the part of it that its condition depends on,
// which needs no pattern for each way to write a counter.
//
//===----------------------------------------------------------------------===//

#include "gcomp/Transforms/Functions.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

/// A counter is a few ops on scalars. A condition that depends on more is the
/// work of the loop itself, which the compiler should not do.
constexpr size_t maxCounterOps = 64;
constexpr int64_t maxCounterElements = 64;

namespace {

/// The ops and carried values that decide the condition of a `while`.
class Counter {
public:
  explicit Counter(WhileOp loop)
      : loop(loop), cond(loop.getCond().front()), body(loop.getBody().front()) {
  }

  /// Fails if the condition depends on anything but constants within `limit`
  /// trips.
  LogicalResult find(Evaluator &evaluator, int64_t limit);
  std::optional<int64_t> run(int64_t limit);

private:
  LogicalResult runBlock(Block &block, ArrayRef<HostTensor> carried);

  WhileOp loop;
  Block &cond, &body;
  SetVector<unsigned> slots;
  SetVector<Operation *> ops;
  /// The ops of each block, in order.
  DenseMap<Block *, SmallVector<Operation *>> steps;
  SmallVector<HostTensor> firstValues;
  DenseMap<Value, HostTensor> values;
};

} // namespace

LogicalResult Counter::find(Evaluator &evaluator, int64_t limit) {
  SmallVector<Value> pending = {cond.getTerminator()->getOperand(0)};
  while (!pending.empty()) {
    Value value = pending.pop_back_val();
    if (!isTensor(value.getType()))
      return failure();
    if (std::optional<HostTensor> constant = evaluator.evaluate(value)) {
      values.insert_or_assign(value, *constant);
      continue;
    }
    if (value.getParentBlock()->getParentOp() != loop ||
        countOf(value) > maxCounterElements)
      return failure();
    if (auto argument = dyn_cast<BlockArgument>(value)) {
      unsigned slot = argument.getArgNumber();
      if (!slots.insert(slot))
        continue;
      std::optional<HostTensor> first =
          evaluator.evaluate(loop.getCarried()[slot]);
      if (!first)
        return failure();
      firstValues.push_back(*first);
      if (limit > 0)
        pending.push_back(body.getTerminator()->getOperand(slot));
      continue;
    }
    Operation *op = value.getDefiningOp();
    if (isa<IfOp, ForOp, WhileOp, GradModeOp, CallOp, GradOp, UntupleOp>(op) ||
        ops.size() > maxCounterOps)
      return failure();
    if (ops.insert(op))
      llvm::append_range(pending, op->getOperands());
  }

  for (Block *block : {&cond, &body})
    for (Operation &op : *block)
      if (ops.contains(&op))
        steps[block].push_back(&op);
  return success();
}

LogicalResult Counter::runBlock(Block &block, ArrayRef<HostTensor> carried) {
  for (auto [slot, value] : llvm::zip(slots, carried))
    values.insert_or_assign(block.getArgument(slot), value);
  for (Operation *op : steps[&block]) {
    SmallVector<HostTensor, 3> operands;
    for (Value operand : op->getOperands())
      operands.push_back(values.at(operand));
    std::optional<HostTensor> result = evaluateOp(op, operands);
    if (!result)
      return failure();
    values.insert_or_assign(op->getResult(0), *result);
  }
  return success();
}

std::optional<int64_t> Counter::run(int64_t limit) {
  SmallVector<HostTensor> carried = firstValues;
  for (int64_t trips = 0;; ++trips) {
    if (failed(runBlock(cond, carried)))
      return std::nullopt;
    if (values.at(cond.getTerminator()->getOperand(0)).getInt(0) == 0)
      return trips;
    if (trips == limit)
      return limit + 1;
    if (failed(runBlock(body, carried)))
      return std::nullopt;
    for (auto [slot, value] : llvm::zip(slots, carried))
      value = values.at(body.getTerminator()->getOperand(slot));
  }
}

std::optional<int64_t> countTrips(Operation *loop, Evaluator &evaluator,
                                  int64_t limit) {
  if (auto counted = dyn_cast<ForOp>(loop)) {
    std::optional<HostTensor> count = evaluator.evaluate(counted.getCount());
    if (!count)
      return std::nullopt;
    return std::max<int64_t>(count->getInt(0), 0);
  }
  Counter counter(cast<WhileOp>(loop));
  if (failed(counter.find(evaluator, limit)))
    return std::nullopt;
  return counter.run(limit);
}

} // namespace gcomp
