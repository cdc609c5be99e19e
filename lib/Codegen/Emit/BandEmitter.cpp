//===- BandEmitter.cpp - Kernels that take turns --------------------------===//
//
// For each band of the last kernel, those before it do just the steps that it
// needs. A tensor between two of them lies in a ring, so the halo of a window
// is still there for the next band.
//
//===----------------------------------------------------------------------===//

#include "Emit/KernelTable.h"

using namespace mlir;
using namespace gcomp::exec;

namespace gcomp {

KernelTraits emitBands(KernelTable &table, KernelOp kernel, LoopBuilder &b,
                       const KernelArguments &arguments) {
  ScheduleAttr schedule = kernel.getScheduleAttr();
  auto nest = cast<BandsAttr>(schedule.getNests().front());
  Chain chain;
  for (auto part : kernel.getBody().getOps<KernelOp>())
    chain.append(part);
  DenseMap<Value, Value> pointers;
  for (auto [input, pointer] :
       llvm::zip(kernel.getBody().getArguments(), arguments.inputs))
    pointers[input] = pointer;
  for (auto [part, offset] : llvm::zip(chain.getKernels(), nest.getOffsets()))
    pointers[part->getResult(0)] =
        b.advance(arguments.scratch, b.intType(8), b.i64(offset));
  pointers[kernel.getRoot()] = arguments.result;

  KernelTraits traits = {.maxTasks = schedule.getTasks()};
  Type i32 = b.intType(32);
  auto run = [&](KernelOp part, Value first, Value end) {
    Values given = {pointers[part]};
    for (Value input : part.getInputs())
      given.push_back(pointers[input]);
    given.append(
        {arguments.scratch, b.convert(first, i32), b.convert(end, i32)});
    const KernelFunction &callee =
        table.get(part, SmallVector<bool>(part.getNumOperands(), false));
    traits.canFail |= callee.traits.canFail;
    return b.call(callee.function, given);
  };

  int64_t height = nest.getHeight();
  auto [begin, end] =
      shareOfTask(b, arguments, llvm::divideCeilSigned(chain.steps(), height));
  // The steps that each part has done, and last the worst status.
  Values state(chain.beginnings(b, b.mul(begin, height)));
  state.push_back(b.number(i32, 0));
  state = b.loop(begin, end, state, [&](Value band, Values done) {
    Value worst = done.back();
    Values next(chain.ends(b, b.mul(b.add(band, 1), height)));
    for (auto [part, from, to] : llvm::zip(chain.getKernels(), done, next)) {
      Value status = run(part, from, to);
      worst = b.select(b.gt(status, worst), status, worst);
    }
    next.push_back(worst);
    return next;
  });
  b.returnValue(state.back());
  return traits;
}

} // namespace gcomp
