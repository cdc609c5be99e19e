//===- RowEmitter.cpp - Reductions, one row at a time ---------------------===//
//
// Each reduction is one pass over the row, and the result is a last one. A
// value that several passes need is computed by the first and kept in scratch
// memory, so all of them see the same bits.
//
//===----------------------------------------------------------------------===//

#include "Emit/KernelEmitter.h"
#include "KernelOps.h"

#include "llvm/ADT/SetVector.h"

#include <numeric>

using namespace mlir;
using namespace gcomp::exec;
using namespace gcomp::graph;

namespace gcomp {

/// Independent sums hide the latency of an addition, unless each term is enough
/// work to do so.
constexpr int64_t chainsForLightTerms = 4;
constexpr int64_t maxLightCost = 12;

namespace {
struct RowPass {
  /// Null for the pass that writes a result as long as the row.
  ReduceOp reduction;
  Value source;
  /// Values of which it reads one element for the whole row.
  llvm::SmallSetVector<Value, 4> perRow;
  /// Values that it computes and a later pass needs.
  llvm::SmallSetVector<Value, 4> kept;
  int64_t cost = 0;
};

class RowEmitter {
public:
  RowEmitter(KernelEmitter &kernel, const Piece &piece, int64_t row);
  void emit();

private:
  void plan(Value value, RowPass &pass);
  void emitPass(RowPass &pass, const Index &rowNumber);
  Value combineLanes(ReduceOp reduction, const Values &sums);

  KernelEmitter &kernel;
  LoopBuilder &b;
  const Piece &piece;
  int64_t row;
  int64_t rows = 0;
  SmallVector<RowPass> passes;
  DenseMap<Value, RowPass *> computedBy;
  DenseMap<Value, Value> buffers;
};
} // namespace

RowEmitter::RowEmitter(KernelEmitter &kernel, const Piece &piece, int64_t row)
    : kernel(kernel), b(kernel.b), piece(piece), row(row),
      rows(countOf(piece.source) / row) {
  for (Operation &op : kernel.getBody()) {
    if (rowLengthOf(&op) == row) {
      passes.push_back({cast<ReduceOp>(op), op.getOperand(0), {}, {}});
      rows = countOf(op.getResult(0));
    }
  }
  if (countOf(piece.source) != rows)
    passes.push_back({nullptr, piece.source, {}, {}});
  for (RowPass &pass : passes)
    plan(pass.source, pass);
}

/// Whether reading `value` takes more than a load.
static bool isComputed(Value value) {
  Operation *op = value.getDefiningOp();
  if (!op || isa<ConstantOp, IotaOp>(op))
    return false;
  if (!isa<ViewOp>(op) && !isDynamicView(op))
    return true;
  return countOf(op->getOperand(0)) > 1 && isComputed(op->getOperand(0));
}

void RowEmitter::plan(Value value, RowPass &pass) {
  value = stripReshapes(value);
  auto view = value.getDefiningOp<ViewOp>();
  if (view && broadcastRowOf(view) == row) {
    pass.perRow.insert(view.getSource());
    return;
  }
  if (!isComputed(value))
    return;
  if (auto [earlier, isNew] = computedBy.try_emplace(value, &pass); !isNew) {
    if (earlier->second != &pass && earlier->second->kept.insert(value))
      buffers[value] =
          kernel.reserveScratch(row * elementBytes(elementOf(value)));
    return;
  }
  Operation *op = value.getDefiningOp();
  pass.cost += isa<ElementwiseOp>(op) ? estimateCost(op) : maxLightCost;
  if (isa<ElementwiseOp>(op))
    for (Value operand : op->getOperands())
      plan(operand, pass);
}

Value RowEmitter::combineLanes(ReduceOp reduction, const Values &sums) {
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

void RowEmitter::emitPass(RowPass &pass, const Index &rowNumber) {
  TensorReader &reader = kernel.reader;
  for (Value value : pass.perRow)
    reader.read(value, rowNumber);
  Index first = rowNumber * row;
  int64_t run =
      std::gcd(row, kernel.chooseRun(pass.reduction ? Piece::whole(pass.source)
                                                    : piece));
  run = run == 1 ? row : run;
  int64_t lanes = std::min<int64_t>(kernel.lanesFor(elementOf(pass.source)),
                                    llvm::PowerOf2Ceil(run));
  int64_t chains = 1;
  Values sums;
  if (pass.reduction) {
    if (pass.cost <= maxLightCost)
      chains =
          std::min(chainsForLightTerms, llvm::divideCeilSigned(run, lanes));
    sums.assign(chains, b.splat(reader.neutral(pass.reduction), lanes));
  }

  auto step = [&](const Index &at, Values sum) {
    for (Value value : pass.kept)
      b.storeAt(reader.read(value, first + at), buffers[value], at);
    if (!pass.reduction) {
      kernel.write(piece, first + at, reader.read(pass.source, first + at));
    } else if (at.lanes() == lanes) {
      sum[0] = reader.accumulate(pass.reduction, sum[0], first + at);
    } else {
      Value tail = b.splat(reader.read(pass.source, first + at), at.lanes());
      tail = b.takeLanes(tail, 0, lanes, reader.neutral(pass.reduction));
      sum[0] = kernel.scalars.emit(pass.reduction.getCombiner(),
                                   elementOf(pass.source), {tail, sum[0]});
    }
    return sum;
  };
  sums = b.fold(row / run, sums, [&](const Index &part, Values carried) {
    return b.foldVectors(run, lanes, chains, std::move(carried),
                         [&](const Index &i, Values sum) {
                           return step(part * run + i, std::move(sum));
                         });
  });

  for (Value value : pass.kept)
    reader.bindMemory(value, buffers[value], first);
  if (pass.reduction)
    reader.bindElements(pass.reduction->getResult(0),
                        combineLanes(pass.reduction, sums));
}

void RowEmitter::emit() {
  kernel.forEachUnit(rows, [&](const Index &rowNumber) {
    for (RowPass &pass : passes)
      emitPass(pass, rowNumber);
    if (passes.back().reduction)
      kernel.write(piece, rowNumber,
                   kernel.reader.read(piece.source, rowNumber));
  });
}

void emitRows(KernelEmitter &kernel, const Piece &piece, int64_t row) {
  RowEmitter(kernel, piece, row).emit();
}

} // namespace gcomp
