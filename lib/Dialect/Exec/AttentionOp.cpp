//===- AttentionOp.cpp - Attention's rules and scratch memory -------------===//

#include "gcomp/Dialect/Exec/ExecOps.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::exec {

LogicalResult AttentionOp::verify() {
  auto has = [](Value x, ArrayRef<int64_t> shape) {
    return !x || shapeOf(x) == shape;
  };
  if (rankOf(getResult()) != 3 || !elementOf(getResult()).isF32())
    return emitOpError("expects an f32 result of rank 3");
  int64_t batch = getBatch();
  int64_t keys = getKeyCount();
  if (!has(getKeys(), {batch, keys, getDepth()}) ||
      !has(getValues(), {batch, keys, getWidth()}) ||
      !has(getFirst(), {batch, getRows()}) ||
      !has(getLast(), {batch, getRows()}) || !has(getBias(), {batch, keys}) ||
      !has(getResult(), {batch, getRows(), getWidth()}) ||
      !llvm::isInt<32>(keys))
    return emitOpError("expects operands of matching shapes");
  if (keys == 0)
    return emitOpError("expects room for at least one key");
  return success();
}

AttentionScratch::AttentionScratch(AttentionOp op, AttendAttr nest) {
  auto take = [&](int64_t count) {
    return std::exchange(bytes, bytes + (count * nest.getRows() * 4));
  };
  queries = take(op.getDepth());
  sums = take(op.getWidth());
  scores = take(nest.getTile() + nest.getBlock() + nest.getTile());
  first = take(1);
  last = take(1);
}

} // namespace gcomp::exec
