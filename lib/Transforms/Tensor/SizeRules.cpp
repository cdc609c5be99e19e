//===- SizeRules.cpp - Masks and block copies that change nothing ---------===//

#include "Rules.h"

#include "gcomp/Dialect/Exec/SizeOps.h"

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

Value simplifySizeOp(GraphBuilder &b, Operation *op) {
  if (auto mask = dyn_cast<MaskOp>(op))
    return simplifyMask(b, mask);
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
  return nullptr;
}

} // namespace gcomp
