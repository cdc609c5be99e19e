//===- Storage.cpp - Values that share a buffer ---------------------------===//

#include "Memory/Storage.h"

#include "gcomp/Dialect/Exec/ExecOps.h"
#include "gcomp/Dialect/Graph/ControlOps.h"

using namespace mlir;
using namespace gcomp::exec;
using namespace gcomp::graph;

namespace gcomp {

static int64_t readTime(int64_t step) { return 2 * step; }
static int64_t writeTime(int64_t step) { return 2 * step + 1; }

StorageMap::StorageMap(func::FuncOp function) {
  number(function.front());
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!isa<ViewOp>(op))
      for (OpOperand &operand : op->getOpOperands())
        use(operand);
    return isa<KernelOp>(op) ? WalkResult::skip() : WalkResult::advance();
  });
}

void StorageMap::define(Value value, int64_t time) {
  Storage &storage = storages.emplace_back();
  storage.lives = {{time, time}};
  storage.bytes = tensorBytes(value.getType());
  byValue[value] = &storage;
}

void StorageMap::number(Block &block) {
  int64_t entry = nextStep++;
  for (Value argument : block.getArguments())
    define(argument, writeTime(entry));
  for (Operation &op : block) {
    int64_t step = steps[&op] = nextStep++;
    if (!isa<KernelOp>(op) && op.getNumRegions() > 0) {
      for (Region &region : op.getRegions())
        number(region.front());
      step = endSteps[&op] = nextStep++;
    }
    if (isa<ViewOp>(op))
      continue;
    for (Value result : op.getResults()) {
      define(result, writeTime(step));
      byValue[result]->readOnly = op.hasTrait<OpTrait::ConstantLike>();
    }
    // The values that a condition takes go on to the body or the results.
    if (auto loop = dyn_cast<WhileOp>(op))
      for (Value argument : loop.getCond().getArguments())
        byValue[argument]->lives.begin()->second =
            writeTime(steps[&loop.getCond().front().back()]);
  }
}

/// Whether the op is done with the operand before it writes its result.
static bool mayOverwrite(OpOperand &operand) {
  auto kernel = dyn_cast<KernelOp>(operand.getOwner());
  if (!kernel)
    return true;
  int64_t position = operand.getOperandNumber();
  return (kernel.getUpdates() && position == 0) ||
         llvm::is_contained(kernel.getReusable(), position);
}

void StorageMap::use(OpOperand &operand) {
  Value value = stripReshapes(operand.get());
  Operation *user = operand.getOwner();
  int64_t time =
      mayOverwrite(operand) ? readTime(steps[user]) : writeTime(steps[user]);
  SmallVector<std::pair<int64_t, int64_t>> needed;
  for (Operation *op = user; op->getBlock() != value.getParentBlock();) {
    Region *region = op->getParentRegion();
    op = region->getParentOp();
    if (!isa<IfOp>(op)) {
      // A value from outside a loop is needed again on the next trip.
      needed.clear();
      time = readTime(endSteps[op]);
    } else if (region->getRegionNumber() == 1) {
      // The way into the second branch leads around the first.
      int64_t firstEnd = steps[&op->getRegion(0).front().back()];
      needed.emplace_back(readTime(firstEnd + 1), time);
      time = writeTime(steps[op]);
    }
  }
  Ranges &lives = byValue[value]->lives;
  needed.emplace_back(lives.begin()->first, time);
  for (auto [first, last] : needed)
    addRange(lives, first, last);
}

Storage &StorageMap::lookup(Value value) {
  Storage *&storage = byValue.find(stripReshapes(value))->second;
  while (storage->mergedInto)
    storage = storage->mergedInto;
  return *storage;
}

void StorageMap::merge(Value a, Value b) {
  Storage *kept = &lookup(a);
  Storage *dropped = &lookup(b);
  if (kept == dropped)
    return;
  if (kept->lives.size() < dropped->lives.size())
    std::swap(kept, dropped);
  kept->lives.merge(dropped->lives);
  if (dropped->parameter)
    kept->parameter = dropped->parameter;
  dropped->mergedInto = kept;
}

static bool overlap(const Storage &a, const Storage &b) {
  if (a.lives.size() > b.lives.size())
    return overlap(b, a);
  return llvm::any_of(a.lives, [&](const auto &life) {
    auto after = b.lives.upper_bound(life.second);
    return after != b.lives.begin() && std::prev(after)->second >= life.first;
  });
}

bool StorageMap::tryMerge(Value a, Value b) {
  const Storage &first = lookup(a);
  const Storage &second = lookup(b);
  if (&first != &second &&
      (first.readOnly || second.readOnly ||
       (first.parameter && second.parameter) || overlap(first, second)))
    return false;
  merge(a, b);
  return true;
}

} // namespace gcomp
