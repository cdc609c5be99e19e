//===- TaskCount.cpp - How many tasks a kernel is worth at run time -------===//
//
// A schedule counts its tasks at the bounds. At a small size, handing that many
// over would take longer than the work.
//
//===----------------------------------------------------------------------===//

#include "Emit/KernelTable.h"

using namespace mlir;
using namespace gcomp::exec;
using namespace gcomp::graph;

namespace gcomp {

/// The tasks of `kernel` times the live share of its work, as an f64.
static Value scaleTasks(LoopBuilder &b, KernelOp kernel,
                        function_ref<Value(Value)> pointerOf) {
  auto read = [&](Value size) {
    return b.load(pointerOf(size), b.intType(64));
  };
  Value tasks = b.number(b.f64(), kernel.getScheduleAttr().getTasks());
  auto scale = [&](Operation *op, int64_t size) {
    LiveUnits live = LiveUnits::within(b, getRecordedExtents(op), size, read);
    tasks = b.mul(tasks, b.mul(b.convert(live.total(b), b.f64()), 1.0 / size));
  };
  scale(kernel, countOf(kernel));
  auto product = dyn_cast_if_present<ContractionOp>(kernel.getAnchor());
  if (!product)
    return tasks;
  scale(product, product.getK());
  // However few the rows, all weights are read.
  if (!product.getPanels() || product->hasAttr(extentsAttr))
    return tasks;
  const Machine &machine = b.getMachine();
  return b.add(tasks, tensorBytes(product.getRight().getType()) /
                          machine.sharedBytesPerSlot / machine.handOverSlots);
}

void emitTaskCount(LoopBuilder &b, KernelOp kernel, ArrayRef<Value> inputs,
                   int64_t maxTasks) {
  auto pointerOf = [&](Value size) {
    auto input = cast<BlockArgument>(size);
    if (Operation *part = input.getOwner()->getParentOp(); part != kernel)
      input = cast<BlockArgument>(part->getOperand(input.getArgNumber()));
    return inputs[input.getArgNumber()];
  };
  Value tasks = b.number(b.f64(), 0);
  kernel->walk([&](KernelOp part) {
    if (!part.getRoot().getDefiningOp<KernelOp>())
      tasks = b.add(tasks, scaleTasks(b, part, pointerOf));
  });
  Value more = b.clamp(b.sub(b.convert(tasks, b.intType(64)), 1), maxTasks - 1);
  b.returnValue(b.convert(b.add(more, 1), b.intType(32)));
}

} // namespace gcomp
