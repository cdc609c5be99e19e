//===- SizeRules.cpp - Masks and block copies that change nothing ---------===//

#include "Rules.h"

#include "gcomp/Dialect/Exec/SizeOps.h"
#include "gcomp/Dialect/Graph/ElementwiseOps.h"

using namespace mlir;
using namespace gcomp::exec;
using namespace gcomp::graph;

namespace gcomp {

static Value simplifyMask(GraphBuilder &b, MaskOp op) {
  Value x = op.getX();
  std::optional<HostTensor> count = getConstant(op.getCount());
  if (count && count->getInt(0) >= shapeOf(x)[op.getAxis()])
    return x;
  if (std::optional<HostTensor> data = getConstant(x)) {
    std::optional<HostTensor> fill =
        op.getFill() ? getConstant(op.getFill()) : std::nullopt;
    if (!op.getFill() ||
        (fill && data->isSplat() && data->getBits(0) == fill->getBits(0)))
      return x;
  }
  // Masks with one fill commute, so an equal one may lie beneath others.
  auto inner = x.getDefiningOp<MaskOp>();
  auto isAlike = [&](MaskOp other) {
    return other.getAxis() == op.getAxis() && other.getCount() == op.getCount();
  };
  for (MaskOp below = inner; below && below.getFill() == op.getFill();
       below = below.getX().getDefiningOp<MaskOp>())
    if (isAlike(below))
      return x;
  if (inner && isAlike(inner))
    return MaskOp::create(b, inner.getX(), op.getCount(), op.getFill(),
                          op.getAxis());
  return nullptr;
}

/// `op` with `n` for each count `max(n, 0)`, as it clamps them anyway. A size
/// is then the very value that a branch gives.
static Value unclampCounts(GraphBuilder &b, Operation *op, ValueRange counts) {
  Operation *rebuilt = nullptr;
  unsigned first = isa<MaskOp>(op) ? 1 : op->getNumOperands() - counts.size();
  for (auto [i, count] : llvm::enumerate(counts)) {
    auto clamp = count.getDefiningOp<MaxOp>();
    if (!clamp || getSplatValue(clamp->getOperand(1)) != 0.0)
      continue;
    rebuilt = rebuilt ? rebuilt : b.clone(*op);
    rebuilt->setOperand(first + i, clamp->getOperand(0));
  }
  return rebuilt ? rebuilt->getResult(0) : Value();
}

Value simplifySizeOp(GraphBuilder &b, Operation *op) {
  if (auto mask = dyn_cast<MaskOp>(op)) {
    Value value = simplifyMask(b, mask);
    return value ? value : unclampCounts(b, op, op->getOperands().slice(1, 1));
  }
  std::optional<BlockCopy> copy = BlockCopy::of(op);
  if (!copy)
    return nullptr;
  if (llvm::all_of(llvm::seq(rankOf(copy->result)),
                   [&](int64_t axis) { return copy->isWhole(axis); }))
    return copy->source;
  // The reverse would let kernels read the caller's buffer.
  auto compact = copy->source.getDefiningOp<CompactOp>();
  if (isa<SpreadOp>(op) && compact &&
      llvm::equal(compact.getCounts(), copy->counts))
    return compact.getX();
  return unclampCounts(b, op, copy->counts);
}

} // namespace gcomp
