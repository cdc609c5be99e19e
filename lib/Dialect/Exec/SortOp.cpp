//===- SortOp.cpp - The rule and the memory of a sort ---------------------===//

#include "gcomp/Dialect/Exec/ExecOps.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::exec {

LogicalResult SortOp::verify() {
  ArrayRef<int64_t> shape = shapeOf(getX());
  if (rankOf(getResult()) != 3 || getCount() < 1 || getCount() > shape[1] ||
      getType() != RankedTensorType::get({shape[0], getCount(), shape[2]},
                                         IntegerType::get(getContext(), 64)))
    return emitOpError("expects to give some i64 positions of each line");
  return success();
}

SortScratch::SortScratch(SortOp op, SortAttr nest)
    : keyBytes(std::max<int64_t>(elementBytes(elementOf(op.getX())), 4)),
      positionBytes(llvm::isInt<32>(shapeOf(op.getX())[1]) ? 4 : 8) {
  // Each array is aligned for the widest vector.
  auto roomFor = [](int64_t count, int64_t each) -> int64_t {
    return llvm::alignTo(count, widestVector) * each;
  };
  int64_t items = nest.getCapacity() * (nest.getAcross() ? nest.getLanes() : 1);
  positions = roomFor(items, keyBytes);
  spare = positions + roomFor(items, positionBytes);
  counters = 2 * spare;
  bytes =
      nest.getRadix() ? counters + roomFor(sortRadix, positionBytes) : spare;
}

} // namespace gcomp::exec
