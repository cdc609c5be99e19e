//===- LastPosition.cpp - What --last leaves of an output -----------------===//

#include "LastPosition.h"

#include "gcomp/Dialect/Graph/GraphBuilder.h"
#include "gcomp/Dialect/Graph/TensorOps.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

/// In place of an axis: all of the tensor.
constexpr int64_t whole = -1;

/// The axis of each operand from whose last slice the last slice of the result
/// along `axis` follows. Empty if `op` does not work in that way.
static Shape findOperandAxes(Operation *op, int64_t axis) {
  Sizes sizes = sizesOf(op->getResult(0));
  int64_t rank = std::ssize(sizes);
  if (isa<ReshapeOp>(op)) {
    Sizes source = sizesOf(op->getOperand(0));
    for (int64_t i = 0; i < std::ssize(source); ++i)
      if (source[i] == sizes[axis] &&
          productOf(ArrayRef(source).take_front(i)) ==
              productOf(ArrayRef(sizes).take_front(axis)))
        return {i};
    return {};
  }
  if (auto reduction = dyn_cast<ReduceOp>(op)) {
    for (int64_t reduced : reduction.getReducedAxes())
      axis += !reduction.getKeepdims() && reduced <= axis;
    return {axis};
  }
  if (auto product = dyn_cast<MatmulOp>(op)) {
    bool isRow = rankOf(product.getB()) == 2 && axis < rank - 1;
    return isRow ? Shape{axis, whole} : Shape();
  }
  if (!isa<ElementwiseOp>(op))
    return {};
  Shape axes;
  for (Value operand : op->getOperands()) {
    int64_t own = axis - (rank - rankOf(operand));
    if (own < 0 || sizesOf(operand)[own] == 1)
      own = whole;
    else if (sizesOf(operand)[own] != sizes[axis])
      return {};
    axes.push_back(own);
  }
  return axes;
}

LogicalResult keepLastPosition(func::FuncOp entry, unsigned result,
                               int64_t axis) {
  OpOperand &output = entry.front().back().getOpOperand(result);
  if (sizesOf(output.get())[axis] == 1)
    return success();

  // From the end: an op is cut if all its uses want the same slice.
  DenseMap<OpOperand *, int64_t> wanted = {{&output, axis}};
  llvm::MapVector<Operation *, int64_t> cut;
  for (Operation &op : llvm::reverse(entry.front())) {
    if (!isa<TensorOp>(op) || op.use_empty())
      continue;
    auto wantedAxes = llvm::map_range(op.getUses(), [&](OpOperand &use) {
      return wanted.lookup_or(&use, whole);
    });
    int64_t own = *wantedAxes.begin();
    if (own == whole || !llvm::all_equal(wantedAxes))
      continue;
    for (auto [operand, from] :
         llvm::zip(op.getOpOperands(), findOperandAxes(&op, own))) {
      cut[&op] = own;
      wanted[&operand] = from;
    }
  }

  // Equal slices stay one value, as patterns of several ops rely on.
  GraphBuilder b(entry);
  DenseMap<std::pair<Value, int64_t>, Value> slices;
  auto narrow = [&](OpOperand &use) {
    Value x = use.get();
    int64_t from = wanted.at(&use);
    if (from == whole)
      return x;
    Value &slice = slices[{x, from}];
    if (!slice)
      slice = b.sliceAxis(x, from, sizesOf(x)[from] - 1, 1);
    return slice;
  };
  auto moveTo = [&](Operation *op) {
    b.setInsertionPoint(op);
    b.setLoc(op->getLoc());
  };
  for (auto [op, own] : llvm::reverse(cut)) {
    moveTo(op);
    auto operands = llvm::map_to_vector(op->getOpOperands(), narrow);
    Sizes sizes = sizesOf(op->getResult(0));
    sizes[own] = 1;
    slices[{op->getResult(0), own}] =
        isa<ReshapeOp>(op)
            ? b.reshape(operands[0], sizes)
            : b.apply(op->getName().stripDialect(), operands, op->getAttrs());
  }
  moveTo(output.getOwner());
  output.set(narrow(output));
  for (Operation *op : llvm::make_first_range(cut))
    op->erase();
  entry.setType(b.getFunctionType(entry.getArgumentTypes(),
                                  output.getOwner()->getOperandTypes()));
  return failure(b.failed());
}

} // namespace gcomp
