//===- ConstantFolder.cpp - Folds constants, frees dead weights -----------===//

#include "ConstantFolder.h"

#include "gcomp/Dialect/Graph/Evaluator.h"
#include "gcomp/Dialect/Graph/TensorOps.h"

#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

/// A result may be this large whatever its operands store. A larger one is
/// cheaper to compute inside its user than to read from memory.
constexpr int64_t maxExpandedElements = 1024;
/// Weights may grow as much as widening 8 bits to f32 needs, with the originals
/// still in use, and be rewritten a few times over. The constant terms serve
/// graphs with few weights.
constexpr int64_t growthFactor = 5;
constexpr int64_t growthAllowance = int64_t{1} << 27;
constexpr int64_t workFactor = 64;
constexpr int64_t workAllowance = int64_t{1} << 30;
/// Work is counted in bytes moved. One takes as long as about this many of a
/// product's multiplications.
constexpr int64_t multiplicationsPerByte = 8;

ConstantFolder::ConstantFolder(ModuleOp module) : HeldWeights(module) {
  maxLiveBytes = getLiveBytes() * growthFactor + growthAllowance;
  workLeft = getLiveBytes() * workFactor + workAllowance;
}

bool ConstantFolder::hasRoomFor(Type type) const {
  int64_t bytes = tensorBytes(type);
  return bytes <= workLeft && getLiveBytes() + bytes <= maxLiveBytes;
}

Value ConstantFolder::fold(GraphBuilder &b, Operation *op) {
  RankedTensorType type = typeOf(op->getResult(0));
  if (type.getNumElements() == 0)
    return b.constant(HostTensor(type, {}, nullptr));

  SmallVector<HostTensor, 3> operands;
  llvm::SmallPtrSet<const char *, 4> seen;
  int64_t stored = 0;
  int64_t work = tensorBytes(type);
  for (Value operand : op->getOperands()) {
    std::optional<HostTensor> data = getConstant(operand);
    if (!data)
      return nullptr;
    if (!data->isSplat() && seen.insert(data->getBytes().data()).second)
      stored += data->size();
    // Slices and gathers read no more than they write.
    if (!isa<SliceOp, DynamicSliceOp, GatherOp>(op))
      work += tensorBytes(operand.getType());
    operands.push_back(*data);
  }
  if (isa<ReshapeOp>(op))
    if (auto resource = dyn_cast<DenseResourceElementsAttr>(
            op->getOperand(0).getDefiningOp<ConstantOp>().getValue()))
      return ConstantOp::create(
          b, DenseResourceElementsAttr::get(type, resource.getRawHandle()));

  // A product is never computed inside its user, so its result takes up memory
  // whether or not it is folded.
  if (isa<MatmulOp>(op) && stored > 0) {
    double total = static_cast<double>(type.getNumElements()) *
                       static_cast<double>(operands[0].getShape().back()) /
                       multiplicationsPerByte +
                   static_cast<double>(work);
    if (total > static_cast<double>(workLeft) || !hasRoomFor(type) ||
        llvm::any_of(operands, [&](const HostTensor &x) {
          return x.isSplat() && !hasRoomFor(x.getType());
        }))
      return nullptr;
    workLeft -= static_cast<int64_t>(total);
    return b.constant(multiplyMatrices(type, operands[0], operands[1]));
  }

  bool staysSplat =
      stored == 0 && isa<ElementwiseOp, ReshapeOp, TransposeOp, BroadcastOp,
                         SliceOp, DynamicSliceOp, GatherOp>(op);
  if (!staysSplat) {
    // Padded weights are still mostly weights.
    int64_t allowed = isa<PadOp>(op) ? 2 * stored : stored;
    if (type.getNumElements() > std::max(allowed, maxExpandedElements) ||
        !hasRoomFor(type) || work > workLeft)
      return nullptr;
    workLeft -= work;
  }
  std::optional<HostTensor> result = evaluateOp(op, operands);
  return result ? b.constant(*result) : nullptr;
}

} // namespace gcomp
