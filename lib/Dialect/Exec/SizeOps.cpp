//===- SizeOps.cpp - Run-time sizes on padded tensors ---------------------===//

#include "gcomp/Dialect/Exec/SizeOps.h"

#include "gcomp/Dialect/Graph/HostTensor.h"

#include "llvm/ADT/TypeSwitch.h"

#define GET_OP_CLASSES
#include "gcomp/Dialect/Exec/SizeOps.cpp.inc"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::exec {

std::optional<BlockCopy> BlockCopy::of(Operation *op) {
  return TypeSwitch<Operation *, std::optional<BlockCopy>>(op)
      .Case([](ReadBlockOp op) {
        return BlockCopy{op.getData(), op, op.getStarts(), op.getCounts()};
      })
      .Case([](WriteBlockOp op) {
        return BlockCopy{op.getUpdate(), op, op.getStarts(), op.getCounts()};
      })
      .Case<CompactOp, SpreadOp>(
          [](auto op) { return BlockCopy{op.getX(), op, {}, op.getCounts()}; })
      .Default(std::nullopt);
}

bool BlockCopy::isWhole(int64_t axis) const {
  auto equals = [](Value scalar, int64_t wanted) {
    std::optional<HostTensor> known = getConstant(scalar);
    return known && known->getInt(0) == wanted;
  };
  int64_t size = shapeOf(source)[axis];
  return shapeOf(result)[axis] == size && equals(counts[axis], size) &&
         (starts.empty() || equals(starts[axis], 0));
}

bool isHint(Operation *op) {
  auto mask = dyn_cast<MaskOp>(op);
  return mask ? !mask.getFill() : isa<StopOp>(op);
}

Value stripMasks(Value value) {
  while (auto mask = value.getDefiningOp<MaskOp>())
    value = mask.getX();
  return value;
}

LogicalResult MaskOp::verify() {
  if (getAxis() < 0 || getAxis() >= rankOf(getX()))
    return emitOpError("expects an axis of its operand");
  if (getFill() && getFill().getType() != getType().clone(ArrayRef<int64_t>()))
    return emitOpError("expects one element to fill with");
  return success();
}

LogicalResult StopOp::verify() {
  OpOperand *use =
      getResult().hasOneUse() ? &*getResult().use_begin() : nullptr;
  if (!use || !isa<ContractionOp>(use->getOwner()) ||
      use->getOperandNumber() != 0 || getStride() < 1)
    return emitOpError("expects to be the left operand of one product");
  return success();
}

static LogicalResult verifyCopy(Operation *op) {
  BlockCopy copy = *BlockCopy::of(op);
  int64_t rank = rankOf(copy.result);
  if (elementOf(copy.source) != elementOf(copy.result) ||
      rankOf(copy.source) != rank)
    return op->emitOpError("expects tensors of one rank and element type");
  bool hasStarts = isa<ReadBlockOp, WriteBlockOp>(op);
  if (op->getNumOperands() !=
      1 + isa<WriteBlockOp>(op) + (1 + hasStarts) * rank)
    return op->emitOpError("expects a count ")
           << (hasStarts ? "and a start " : "") << "for each axis";
  return success();
}

LogicalResult ReadBlockOp::verify() {
  if (getShape() != shapeOf(getResult()))
    return emitOpError("expects a result of its shape");
  return verifyCopy(*this);
}

LogicalResult WriteBlockOp::verify() { return verifyCopy(*this); }
LogicalResult CompactOp::verify() { return verifyCopy(*this); }
LogicalResult SpreadOp::verify() { return verifyCopy(*this); }

} // namespace gcomp::exec
