//===- ScheduleKernels.cpp - Decides how each kernel is emitted -----------===//

#include "KernelOps.h"
#include "Schedule/Nests.h"

#include "gcomp/Codegen/Passes.h"

#include <numeric>

namespace gcomp {
#define GEN_PASS_DEF_SCHEDULEKERNELS
#include "gcomp/Codegen/Passes.h.inc"
} // namespace gcomp

using namespace mlir;
using namespace gcomp;
using namespace gcomp::exec;
using namespace gcomp::graph;

/// No pool is larger, and the products that split the work cannot overflow.
constexpr double taskLimit = 4096;
/// Up to this cost, the call and the trip through memory are a notable part of
/// a kernel.
constexpr double maxTinySlots = 800;
/// A 7 x 7 window is unrolled, so that neighbouring windows share their loads.
constexpr int64_t maxUnrolledTerms = 49;
/// Above this cost, a term is too much code to repeat.
constexpr int64_t maxUnrolledSlots = 8;
/// Independent sums that hide the latency of an addition.
constexpr int64_t reductionChains = 4;
/// Enough walks to hide the two dependent loads of a step, and few enough for
/// the 16 integer registers of x86-64.
constexpr int64_t walkLanes = 8;
/// Rows that share a tree's trip into the cache, and make a unit of work.
constexpr int64_t walkBlock = 256;

/// Two vectors halve the loads of keys. More would leave short prompts, and the
/// diagonal of a causal mask, with many idle lanes.
constexpr int64_t queryVectors = 2;
/// A single token has a query for each head that shares its keys, seldom more.
constexpr int64_t fewQueries = 4;
/// The values of a block are read column by column, so they have to fit the
/// first-level cache.
constexpr int64_t keysPerBlock = 48;

/// Adding this many equal terms in f32 errs by a millionth at most, and a
/// restart costs next to nothing.
constexpr int64_t termsPerRestart = 64;

int64_t gcomp::chooseRestart(Operation *op) {
  auto reduction = dyn_cast<ReduceOp>(op);
  bool rounds = isFloat(elementOf(op->getResult(0))) &&
                (!reduction || reduction.getCombiner() == ScalarOp::Add);
  return rounds ? termsPerRestart : 0;
}

/// Whether the expression beneath `tensor` costs no more than is left.
static bool fitsBudget(Value tensor, int64_t &budget) {
  Operation *op = tensor.getDefiningOp();
  if (!op)
    return true;
  budget -= elementwiseSlots(op);
  return budget >= 0 && llvm::all_of(op->getOperands(), [&](Value operand) {
           return fitsBudget(operand, budget);
         });
}

static TermsAttr scheduleTerms(Operation *op, int64_t count,
                               ScheduleAttr schedule, const Machine &machine) {
  int64_t budget = maxUnrolledSlots;
  bool light = schedule.getVectorBytes() && !machine.compactCode &&
               fitsBudget(op->getOperand(0), budget);
  bool unrolled = light && count <= maxUnrolledTerms;
  int64_t chains = light && !unrolled ? reductionChains : 1;
  // Several vectors at once are chains already.
  if (auto nest = dyn_cast<VectorsAttr>(schedule.getNests().front())) {
    int64_t lanes =
        vectorLanes(schedule.getVectorBytes(), elementOf(op->getResult(0)));
    chains = llvm::divideCeilSigned(
        chains, llvm::divideCeilSigned(nest.getLanes(), lanes));
  }
  return TermsAttr::get(op->getContext(), count, unrolled, chains,
                        chooseRestart(op), 1);
}

static AttendAttr scheduleAttention(NestRequest request, AttentionOp op,
                                    int64_t &scratchBytes) {
  const Machine &machine = request.costs.machine;
  int64_t lanes = request.lanesFor(op);
  int64_t vectors =
      std::min(queryVectors, llvm::divideCeilSigned(op.getRows(), lanes));
  int64_t tile = std::clamp<int64_t>(machine.tileAccumulators / vectors, 1,
                                     machine.latencySlots);
  bool prefetch = op.getKeyCount() > keysPerBlock &&
                  op.getDepth() == op.getWidth() &&
                  op.getDepth() % widestVector == 0 && isStored(op.getKeys()) &&
                  isStored(op.getValues());
  int64_t spread = std::gcd(std::max<int64_t>(lanes / fewQueries, 1),
                            std::gcd(op.getDepth(), op.getWidth()));
  auto nest = AttendAttr::get(op.getContext(), lanes, vectors, tile,
                              keysPerBlock / tile * tile, spread, prefetch);
  scratchBytes += AttentionScratch(op, nest).bytes;
  return nest;
}

static Attribute scheduleNest(NestRequest request, int64_t &scratchBytes) {
  KernelOp kernel = request.kernel;
  if (auto product =
          dyn_cast_if_present<ContractionOp>(kernel.getAnchorOf(request.piece)))
    return request.vectorBytes ? scheduleTiles(request, product, scratchBytes)
                               : scheduleElementwise(request);
  if (auto attention = dyn_cast_if_present<AttentionOp>(kernel.getAnchor()))
    return scheduleAttention(request, attention, scratchBytes);
  if (kernel.getRoot().getDefiningOp<WalkTreesOp>())
    return WalksAttr::get(kernel.getContext(),
                          request.vectorBytes ? walkLanes : 1, walkBlock);
  if (auto sort = kernel.getRoot().getDefiningOp<SortOp>())
    return scheduleSort(request, sort, scratchBytes);
  if (kernel.needsOwnNest())
    return OwnAttr::get(kernel.getContext());
  if (kernel.getRow())
    return scheduleRows(request, scratchBytes);
  return scheduleElementwise(request);
}

static void schedule(KernelOp kernel, const CostModel &costs, bool optimize) {
  int64_t vectorBytes = optimize ? costs.machine.vectorBytes : 0;
  int64_t scratchBytes = 0;
  SmallVector<Attribute> nests;
  for (const Piece &piece : kernel.getPieces())
    nests.push_back(
        scheduleNest({kernel, piece, costs, vectorBytes}, scratchBytes));

  double slots = costs.kernelSlots(kernel);
  auto tasks = static_cast<int64_t>(
      std::clamp(slots / costs.machine.handOverSlots, 1.0, taskLimit));
  kernel.setScheduleAttr(ScheduleAttr::get(kernel.getContext(), nests,
                                           vectorBytes, tasks, scratchBytes,
                                           optimize && slots <= maxTinySlots));
  for (auto [op, count] : kernel.getUnorderedSums())
    op->setAttr(termsAttr, scheduleTerms(op, count, kernel.getScheduleAttr(),
                                         costs.machine));
}

namespace {
struct ScheduleKernels : gcomp::impl::ScheduleKernelsBase<ScheduleKernels> {
  using Base::Base;

  void runOnOperation() override {
    CostModel costs(*machine);
    WalkResult result = getOperation().walk([&](KernelOp kernel) {
      schedule(kernel, costs, optimize);
      // Also where passes are not verified: a bad schedule corrupts memory.
      return WalkResult(kernel.verifySchedule());
    });
    if (result.wasInterrupted())
      signalPassFailure();
  }
};
} // namespace
