//===- ScheduleKernels.cpp - Decides how each kernel is emitted -----------===//

#include "KernelOps.h"
#include "Schedule/Nests.h"

#include "gcomp/Codegen/Passes.h"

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

static TermsAttr scheduleTerms(ReduceOp op, bool optimize) {
  Value terms = op->getOperand(0);
  int64_t budget = maxUnrolledSlots;
  bool light = optimize && fitsBudget(terms, budget);
  bool unrolled = light && shapeOf(terms)[1] <= maxUnrolledTerms;
  return TermsAttr::get(op.getContext(), unrolled,
                        light && !unrolled ? reductionChains : 1);
}

static Attribute scheduleNest(NestRequest request, int64_t &scratchBytes) {
  KernelOp kernel = request.kernel;
  if (auto product = dyn_cast_if_present<ContractionOp>(kernel.getAnchor()))
    return request.vectorBytes ? scheduleTiles(request, product)
                               : scheduleElementwise(request);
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
  if (!kernel.getRoot().getDefiningOp<KernelOp>())
    for (const Piece &piece : kernel.getPieces())
      nests.push_back(
          scheduleNest({kernel, piece, costs, vectorBytes}, scratchBytes));
  for (auto op : kernel.getBody().getOps<ReduceOp>())
    if (!kernel.getRow() || rowLengthOf(op) != kernel.getRow())
      op->setAttr(termsAttr, scheduleTerms(op, optimize));

  double slots = costs.kernelSlots(kernel);
  auto tasks = static_cast<int64_t>(
      std::clamp(slots / costs.machine.handOverSlots, 1.0, taskLimit));
  kernel.setScheduleAttr(ScheduleAttr::get(kernel.getContext(), nests,
                                           vectorBytes, tasks, scratchBytes,
                                           optimize && slots <= maxTinySlots));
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
