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

/// The tasks share the live `steps`, and take of each band the part from its
/// first live step on. Gives the worst status.
static Value emitLiveBands(LoopBuilder &b, const Chain &chain, int64_t height,
                           const LiveUnits &steps,
                           const KernelArguments &arguments,
                           function_ref<Value(KernelOp, Value, Value)> run) {
  auto [firstRank, endRank] = shareOfTask(b, arguments, steps.total(b));
  Value begin =
      b.select(b.eq(arguments.task, 0), 0, steps.numberAt(b, firstRank));
  Value end = steps.numberAt(b, endRank);
  // The steps that each part has done, and last the worst status.
  Values state(chain.size(), b.i64(0));
  state.back() = begin;
  state.push_back(b.number(b.intType(32), 0));
  size_t last = chain.size() - 1;
  return b
      .loopWhile(
          state, [&](Values done) { return b.lt(done[last], end); },
          [&](Values done) {
            Value bandEnd =
                b.mul(b.add(b.div(done[last], height, true), 1), height);
            bandEnd = lesser(b, bandEnd, end);
            Values next(chain.ends(b, bandEnd));
            // The last part also gets the dead steps, for their padding.
            next[last] = steps.numberAt(b, steps.rankOf(b, bandEnd));
            Value worst = done.back();
            for (auto [part, needed, from, to] :
                 llvm::zip(chain.getKernels(), chain.beginnings(b, done[last]),
                           done, next)) {
              Value status =
                  run(part, b.select(b.lt(from, needed), needed, from), to);
              worst = b.select(b.gt(status, worst), status, worst);
            }
            next.push_back(worst);
            return next;
          })
      .back();
}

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
  KernelOp last = chain.getKernels().back();
  LiveUnits steps = LiveUnits::within(
      b, extentsOf(last, chain.getSweep(chain.size() - 1)), chain.steps(),
      [&](Value size) {
        unsigned input = cast<BlockArgument>(size).getArgNumber();
        return b.load(pointers[last.getOperand(input)], b.intType(64));
      });
  if (!steps.isWhole()) {
    b.returnValue(emitLiveBands(b, chain, height, steps, arguments, run));
    return traits;
  }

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
