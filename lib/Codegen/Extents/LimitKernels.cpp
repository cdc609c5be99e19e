//===- LimitKernels.cpp - Tells each kernel what is needed of it ----------===//

#include "Extents/OpExtents.h"
#include "KernelOps.h"

#include "gcomp/Codegen/Passes.h"
#include "gcomp/Dialect/Graph/ElementwiseOps.h"
#include "gcomp/Dialect/Graph/HostTensor.h"
#include "gcomp/Support/Remarks.h"

#include "mlir/IR/Dominance.h"

namespace gcomp {
#define GEN_PASS_DEF_LIMITKERNELS
#include "gcomp/Codegen/Passes.h.inc"
} // namespace gcomp

using namespace mlir;
using namespace gcomp;
using namespace gcomp::exec;
using namespace gcomp::graph;

/// Sizes are computed from shapes, which are no longer than this.
constexpr int64_t maxShapeElements = 2 * maxRank;

/// The extents that `op` brings in, whatever is needed of its result.
static SmallVector<Extents> ownExtents(Operation *op) {
  if (!isa<AttentionOp, ContractionOp, MaskOp>(op) && !BlockCopy::of(op))
    return {};
  return llvm::map_to_vector(op->getOpOperands(), [](OpOperand &operand) {
    return neededOf(operand, {});
  });
}

static bool canFail(Operation &op) {
  if (isa<DivOp, RemOp>(op) && !isFloat(elementOf(op.getResult(0)))) {
    std::optional<HostTensor> divisor = getConstant(op.getOperand(1));
    return !divisor || divisor->getInt(0) == 0;
  }
  return isa<GatherOp, DynamicSliceOp>(op);
}

static bool canRunEarly(Operation *op) {
  auto kernel = dyn_cast<KernelOp>(op);
  if (!kernel)
    return isa<ViewOp, ConstantOp>(op);
  return countOf(kernel) <= maxShapeElements && !kernel.getUpdates() &&
         llvm::none_of(kernel.getBody().front(), canFail);
}

/// Computes each size as early as possible, so that it can limit more kernels.
/// Gives whether there are any.
static bool raiseSizes(func::FuncOp function) {
  SmallVector<Value> pending;
  function.walk([&](Operation *op) {
    for (const Extents &extents : ownExtents(op))
      for (const Extent &extent : extents.list())
        pending.push_back(extent.count.terms.front().size);
  });
  if (pending.empty())
    return false;
  DenseSet<Operation *> raised;
  while (!pending.empty())
    if (Operation *op = pending.pop_back_val().getDefiningOp();
        op && canRunEarly(op) && raised.insert(op).second)
      llvm::append_range(pending, op->getOperands());

  SmallVector<Operation *> ordered;
  function.walk([&](Operation *op) {
    if (raised.contains(op))
      ordered.push_back(op);
  });
  for (Operation *op : ordered) {
    Operation *last = nullptr;
    for (Value operand : op->getOperands())
      if (Operation *source = operand.getDefiningOp();
          source && source->getBlock() == op->getBlock() &&
          (!last || last->isBeforeInBlock(source)))
        last = source;
    Operation *next = last ? last->getNextNode() : &op->getBlock()->front();
    if (next != op)
      op->moveBefore(next);
  }
  return true;
}

static void visit(Block &block, NeededParts &parts) {
  for (Operation &op : llvm::reverse(block)) {
    for (Region &region : op.getRegions())
      visit(region.front(), parts);
    for (OpOperand &operand : op.getOpOperands())
      parts.note(operand.get(), parts.forUse(operand));
  }
}

static void limit(KernelOp kernel, Extents needed, DominanceInfo &dominance) {
  if (BlockCopy::of(kernel.getRoot().getDefiningOp()))
    return;
  needed.keepSizes(
      [&](Value size) { return dominance.properlyDominates(size, kernel); });
  recordExtents(kernel, needed);
  if (!remarksEnabled(kernel.getContext()) ||
      countOf(kernel) <= maxShapeElements)
    return;
  std::string type = formatType(kernel.getType());
  if (needed.isWhole())
    remarkMissed(kernel.getLoc(), "limit-kernels",
                 "kernel {0} gives all of {1}, at any size", kernel.describe(),
                 type);
  else
    remarkDone(kernel.getLoc(), "limit-kernels",
               "kernel {0} gives {1} up to a run-time size, along {2} axes",
               kernel.describe(), type, needed.list().size());
}

namespace {
struct LimitKernels : gcomp::impl::LimitKernelsBase<LimitKernels> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      NeededParts parts;
      bool hasSizes = raiseSizes(function);
      if (hasSizes) {
        visit(function.front(), parts);
        function.walk([](Operation *op) { recordExtents(op, findTerms(op)); });
      }
      function.walk([](Operation *op) {
        if (!isHint(op))
          return;
        op->replaceAllUsesWith(op->getOperands().take_front());
        op->erase();
      });
      if (!hasSizes)
        continue;
      DominanceInfo dominance(function);
      function.walk([&](KernelOp kernel) {
        limit(kernel, parts.lookup(kernel), dominance);
      });
    }
  }
};
} // namespace
