//===- RowSchedule.cpp - The passes over each row -------------------------===//
//
// Each reduction is one pass over the row, and the result is a last one. A
// value that several passes need is computed by the first and kept in scratch
// memory, unless computing it again is as cheap as that.
//
//===----------------------------------------------------------------------===//

#include "KernelOps.h"
#include "Schedule/Nests.h"

#include "gcomp/Codegen/Program.h"

#include "llvm/ADT/SetVector.h"

#include <numeric>

using namespace mlir;
using namespace gcomp::exec;
using namespace gcomp::graph;

namespace gcomp {

/// Independent sums hide the latency of an addition, unless each term is enough
/// work to do so.
constexpr int64_t chainsForLightTerms = 4;
constexpr int64_t maxLightSlots = 12;
/// A pass with several functions needs the registers for their constants.
constexpr int64_t maxInterleavedSlots = 32;
/// With one vector to a step, a light pass is mostly its loop's own counting.
constexpr int64_t vectorsPerLightStep = 2;

namespace {
struct RowPass {
  /// Null for the pass that writes a result as long as the row.
  ReduceOp reduction;
  Value source;
  llvm::SmallSetVector<int64_t, 4> perRow = {}, kept = {};
  SmallVector<int64_t> offsets = {};
  int64_t slots = 0;
};

class RowPlanner {
public:
  RowPlanner(NestRequest request, int64_t &scratchBytes)
      : request(request), kernel(request.kernel), row(kernel.getRow()),
        scratchBytes(scratchBytes) {}

  RowsAttr plan();

private:
  void visit(Value value, RowPass &pass);
  RowPassAttr finish(const RowPass &pass);

  NestRequest request;
  KernelOp kernel;
  int64_t row;
  int64_t &scratchBytes;
  DenseMap<Value, RowPass *> computedBy;
};
} // namespace

/// Whether reading `value` takes more than a load.
static bool isComputed(Value value) {
  Operation *op = value.getDefiningOp();
  if (!op || isa<ConstantOp, IotaOp>(op))
    return false;
  if (!isa<ViewOp>(op) && !isDynamicView(op))
    return true;
  return countOf(op->getOperand(0)) > 1 && isComputed(op->getOperand(0));
}

/// Whether `op` is one instruction on an input and a value of the whole row.
static bool isCheaperThanKeeping(Operation *op, int64_t row) {
  if (elementwiseSlots(op) != 1 || op->getNumOperands() != 2)
    return false;
  auto view = stripReshapes(op->getOperand(1)).getDefiningOp<ViewOp>();
  return isa<BlockArgument>(stripReshapes(op->getOperand(0))) && view &&
         broadcastRowOf(view) == row;
}

void RowPlanner::visit(Value value, RowPass &pass) {
  value = stripReshapes(value);
  auto view = value.getDefiningOp<ViewOp>();
  if (view && broadcastRowOf(view) == row) {
    pass.perRow.insert(kernel.getPositionOf(view));
    return;
  }
  if (!isComputed(value))
    return;
  Operation *op = value.getDefiningOp();
  if (auto [earlier, isNew] = computedBy.try_emplace(value, &pass);
      !isNew && !isCheaperThanKeeping(op, row)) {
    RowPass &keeper = *earlier->second;
    if (&keeper != &pass && keeper.kept.insert(kernel.getPositionOf(op))) {
      keeper.offsets.push_back(scratchBytes);
      scratchBytes +=
          llvm::alignTo(row * elementBytes(elementOf(value)), bufferAlignment);
    }
    return;
  }
  if (auto mask = dyn_cast<MaskOp>(op)) {
    pass.slots += elementwiseSlots(op);
    return visit(mask.getX(), pass);
  }
  pass.slots += isa<ElementwiseOp>(op) ? elementwiseSlots(op) : maxLightSlots;
  if (isa<ElementwiseOp>(op))
    for (Value operand : op->getOperands())
      visit(operand, pass);
}

RowPassAttr RowPlanner::finish(const RowPass &pass) {
  int64_t run =
      std::gcd(row, chooseRun(pass.reduction ? Piece::whole(pass.source)
                                             : request.piece));
  run = run == 1 ? row : run;
  int64_t lanes =
      std::min<int64_t>(request.lanesFor(pass.source), llvm::PowerOf2Ceil(run));
  if (pass.slots <= maxInterleavedSlots)
    lanes *= vectorsAtOnce(pass.reduction || pass.slots > maxLightSlots
                               ? vectorsInFlight(pass.slots)
                               : vectorsPerLightStep,
                           run / lanes);
  int64_t chains = 1;
  int64_t restart = 0;
  std::optional<int64_t> reduction;
  if (pass.reduction) {
    reduction = kernel.getPositionOf(pass.reduction);
    restart = chooseRestart(pass.reduction);
    if (pass.slots <= maxLightSlots)
      chains =
          std::min(chainsForLightTerms, llvm::divideCeilSigned(run, lanes));
  }
  auto terms =
      TermsAttr::get(kernel.getContext(), run, false, chains, restart, 1);
  return RowPassAttr::get(kernel.getContext(), reduction, lanes, terms,
                          pass.perRow.getArrayRef(), pass.kept.getArrayRef(),
                          pass.offsets);
}

RowsAttr RowPlanner::plan() {
  Value source = request.piece.source;
  int64_t count = countOf(source) / row;
  SmallVector<RowPass> passes;
  for (auto op : kernel.getBody().getOps<ReduceOp>()) {
    if (rowLengthOf(op) == row) {
      passes.push_back({op, op->getOperand(0)});
      count = countOf(op->getResult(0));
    }
  }
  if (countOf(source) != count)
    passes.push_back({nullptr, source});
  for (RowPass &pass : passes)
    visit(pass.source, pass);
  return RowsAttr::get(kernel.getContext(), count,
                       llvm::map_to_vector(passes, [&](const RowPass &pass) {
                         return finish(pass);
                       }));
}

RowsAttr scheduleRows(NestRequest request, int64_t &scratchBytes) {
  return RowPlanner(request, scratchBytes).plan();
}

} // namespace gcomp
