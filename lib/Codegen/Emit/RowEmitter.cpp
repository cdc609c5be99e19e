//===- RowEmitter.cpp - Reductions, one row at a time ---------------------===//

#include "Emit/KernelEmitter.h"

using namespace mlir;
using namespace gcomp::exec;
using namespace gcomp::graph;

namespace gcomp {

static Value combineLanes(KernelEmitter &kernel, ReduceOp reduction,
                          const Values &sums) {
  LoopBuilder &b = kernel.b;
  auto combine = [&](Value x, Value y) {
    return kernel.scalars.emit(reduction.getCombiner(),
                               elementOf(reduction->getResult(0)), {x, y});
  };
  Values pending = sums;
  for (size_t i = 0; i + 1 < pending.size(); i += 2)
    pending.push_back(combine(pending[i], pending[i + 1]));
  Value sum = pending.back();
  for (int64_t half = CodeBuilder::lanesOf(sum) / 2; half > 0; half /= 2) {
    Value low = b.takeLanes(sum, 0, half);
    sum = combine(low, b.takeLanes(sum, half, half));
  }
  return sum;
}

static void emitPass(KernelEmitter &kernel, const Piece &piece,
                     RowPassAttr pass, const Index &rowNumber, Value live) {
  LoopBuilder &b = kernel.b;
  TensorReader &reader = kernel.reader;
  KernelOp op = kernel.getOp();
  for (int64_t position : pass.getPerRow())
    reader.read(op.getOpAt(position)->getOperand(0), rowNumber);
  SmallVector<std::pair<Value, Value>> kept;
  for (auto [position, offset] : llvm::zip(pass.getKept(), pass.getOffsets()))
    kept.emplace_back(op.getOpAt(position)->getResult(0),
                      kernel.getScratch(offset));

  Index first = rowNumber * op.getRow();
  int64_t lanes = pass.getLanes();
  ReduceOp reduction;
  Value source = piece.source;
  Values sums;
  if (pass.getReduction()) {
    reduction = cast<ReduceOp>(op.getOpAt(*pass.getReduction()));
    source = reduction->getOperand(0);
    sums.assign(pass.getTerms().getChains(),
                b.splat(reader.neutral(reduction), lanes));
  }

  auto step = [&](const Index &at, Values sum) {
    for (auto [value, buffer] : kept)
      b.storeAt(reader.read(value, first + at), buffer, at);
    if (!reduction) {
      kernel.write(piece, first + at, reader.read(source, first + at));
    } else if (at.lanes() == lanes) {
      sum[0] = reader.accumulate(reduction, sum[0], first + at);
    } else {
      Value tail = b.splat(reader.read(source, first + at), at.lanes());
      tail = b.takeLanes(tail, 0, lanes, reader.neutral(reduction));
      sum[0] = kernel.scalars.emit(reduction.getCombiner(), elementOf(source),
                                   {tail, sum[0]});
    }
    return sum;
  };
  sums = b.foldTerms(op.getRow(), lanes, pass.getTerms(), sums, step, live);

  for (auto [value, buffer] : kept)
    reader.bindMemory(value, buffer, first);
  if (reduction)
    reader.bindElements(reduction->getResult(0),
                        combineLanes(kernel, reduction, sums));
}

/// Where each pass may end, or null. The one that writes may do so at `needed`.
static Values findEnds(KernelEmitter &kernel, RowsAttr nest, Value needed) {
  LoopBuilder &b = kernel.b;
  KernelOp op = kernel.getOp();
  Values ends;
  for (RowPassAttr pass : llvm::reverse(nest.getPasses())) {
    Value end = needed;
    if (std::optional<int64_t> sum = pass.getReduction())
      end = kernel.reader.findLiveTerms(op.getOpAt(*sum));
    // Later passes read what it keeps, and up to a vector more. A stale index
    // or divisor there could fail.
    for (int64_t position : pass.getKept())
      if (!isFloat(elementOf(op.getOpAt(position)->getResult(0))))
        end = {};
    for (Value later : pass.getKept().empty() ? Values() : ends)
      end = end && later ? b.select(b.lt(end, later), later, end) : Value();
    ends.insert(ends.begin(), end);
  }
  return ends;
}

void emitRows(KernelEmitter &kernel, const Piece &piece, RowsAttr nest) {
  SmallVector<LiveUnits> live = kernel.findLive(
      piece, {nest.getCount(), countOf(piece.source) / nest.getCount()});
  Values ends = findEnds(kernel, nest, live[1].end(kernel.b));
  kernel.forEachUnit(live[0], [&](ArrayRef<Index> at) {
    const Index &rowNumber = at.front();
    for (auto [pass, end] : llvm::zip(nest.getPasses(), ends))
      emitPass(kernel, piece, pass, rowNumber, end);
    if (nest.getPasses().back().getReduction())
      kernel.write(piece, rowNumber,
                   kernel.reader.read(piece.source, rowNumber));
  });
}

} // namespace gcomp
