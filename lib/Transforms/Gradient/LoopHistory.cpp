//===- LoopHistory.cpp - What a loop saves for its gradient ---------------===//

#include "LoopHistory.h"

#include "Activity.h"

#include "gcomp/Dialect/Graph/TensorOps.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

/// Undoing reads and writes each element once more, so it has to save at least
/// this factor of memory.
constexpr int64_t minSaving = 2;

/// The operands that say where a `scatter` or `dynamic_update_slice` writes.
static OperandRange placesOf(Operation *update) {
  if (auto block = dyn_cast<DynamicUpdateSliceOp>(update))
    return block.getStarts();
  return update->getOperands().slice(1, 1);
}

static Value writtenBy(Operation *update) {
  if (auto block = dyn_cast<DynamicUpdateSliceOp>(update))
    return block.getUpdate();
  return cast<ScatterOp>(update).getUpdates();
}

/// The updates that make `output` of a body from its `input`, the last first.
/// None if other ops take part, or if they write most of it.
static SmallVector<Operation *> findUpdates(Value input, Value output) {
  SmallVector<Operation *> updates;
  int64_t written = 0;
  while (output != input) {
    Operation *op = output.getDefiningOp();
    if (!isa_and_present<ReshapeOp, ScatterOp, DynamicUpdateSliceOp>(op))
      return {};
    if (!isa<ReshapeOp>(op)) {
      updates.push_back(op);
      written += countOf(writtenBy(op));
    }
    if (written * minSaving > countOf(input))
      return {};
    output = op->getOperand(0);
  }
  return updates;
}

static Value readOverwritten(GraphBuilder &b, Operation *update) {
  if (auto scatter = dyn_cast<ScatterOp>(update))
    return b.gather(scatter.getData(), scatter.getIndices(), scatter.getAxis());
  return b.dynamicSlice(update->getOperand(0), placesOf(update),
                        shapeOf(writtenBy(update)));
}

/// The starts and the shape of row `trip` in a stack of tensors like `value`.
static std::pair<SmallVector<Value>, Shape> rowOf(GraphBuilder &b, Value value,
                                                  Value trip) {
  SmallVector<Value> starts(rankOf(value) + 1, b.index(0));
  starts.front() = trip;
  Shape shape = {1};
  llvm::append_range(shape, shapeOf(value));
  return {starts, shape};
}

LoopHistory::LoopHistory(GraphBuilder &b, ForOp loop, int64_t trips)
    : b(b), loop(loop), trips(trips) {
  OpBuilder::InsertionGuard guard(b);
  Region &body = loop.getBody();
  for (unsigned i : llvm::seq(loop.getNumResults())) {
    Slot &slot = slots.emplace_back();
    slot.input = body.getArgument(i + 1);
    // With the mode off, a second derivative could not follow the updates.
    if (isGradModeOn(loop)) {
      for (Operation *update :
           findUpdates(slot.input, terminatorOf(body)->getOperand(i))) {
        b.setInsertionPoint(update);
        slot.undos.push_back({update, readOverwritten(b, update)});
        save(slot.undos.back().overwritten);
        for (Value place : placesOf(update))
          save(place);
      }
    }
    b.setInsertionPointToStart(&body.front());
    if (slot.undos.empty())
      save(slot.input);
  }
}

void LoopHistory::save(Value value) {
  Region &body = loop.getBody();
  if (value.getParentRegion() != &body ||
      !stackOf.try_emplace(value, emptyStacks.size()).second)
    return;
  {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPoint(loop);
    Shape shape = {trips};
    llvm::append_range(shape, shapeOf(value));
    emptyStacks.push_back(b.splat(elementOf(value), shape, 0));
  }
  Value stack = body.addArgument(emptyStacks.back().getType(), b.getLoc());
  auto push = [&] {
    auto [starts, row] = rowOf(b, value, body.getArgument(0));
    return b.dynamicUpdateSlice(stack, b.reshape(value, row), starts);
  };
  // A second derivative must see through the saving.
  appendOutputs(body, isGradModeOn(loop) ? push() : underMode(b, true, push));
}

SmallVector<Value> LoopHistory::selectRewound(ValueRange results) const {
  SmallVector<Value> rewound;
  for (auto [slot, result] : llvm::zip(slots, results))
    if (!slot.undos.empty())
      rewound.push_back(result);
  return rewound;
}

SmallVector<Value> LoopHistory::restore(Value trip, ValueRange stacks,
                                        ValueRange rewound) {
  auto load = [&](Value value) {
    auto found = stackOf.find(value);
    if (found == stackOf.end())
      return value;
    auto [starts, row] = rowOf(b, value, trip);
    return b.reshape(b.dynamicSlice(stacks[found->second], starts, row),
                     shapeOf(value));
  };
  SmallVector<Value> inputs;
  for (const Slot &slot : slots) {
    if (slot.undos.empty()) {
      inputs.push_back(load(slot.input));
      continue;
    }
    Value state = rewound.front();
    rewound = rewound.drop_front();
    for (auto [update, overwritten] : slot.undos) {
      state = b.reshape(state, shapeOf(update->getResult(0)));
      SmallVector<Value> places = llvm::map_to_vector(placesOf(update), load);
      auto scatter = dyn_cast<ScatterOp>(update);
      state = scatter ? b.scatter(state, places.front(), load(overwritten),
                                  scatter.getAxis())
                      : b.dynamicUpdateSlice(state, load(overwritten), places);
    }
    inputs.push_back(b.reshape(state, shapeOf(slot.input)));
  }
  return inputs;
}

} // namespace gcomp
