//===- MovementGradients.cpp - Gradients of static views ------------------===//

#include "Gradients.h"

#include "gcomp/Dialect/Graph/TensorOps.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

static void differentiateSlice(Adjoints &adjoints, SliceOp op, Value g) {
  GraphBuilder &b = adjoints.getBuilder();
  int64_t rank = rankOf(g);
  Shape shape(shapeOf(op));
  Shape starts(op.getStarts());
  Shape steps = valuesOr(op.getSteps(), rank, 1);
  Shape firsts(rank, 0);
  Shape directions(rank, 1);
  Shape gaps(rank, 0);
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (shape[axis] == 1)
      continue;
    gaps[axis] = std::abs(steps[axis]) - 1;
    if (steps[axis] < 0) {
      starts[axis] += (shape[axis] - 1) * steps[axis];
      firsts[axis] = shape[axis] - 1;
      directions[axis] = -1;
    }
  }
  Shape none(rank, 0);
  Value ascending = b.slice(g, firsts, shape, directions);
  adjoints.addBlock(op.getX(), starts, b.pad(ascending, 0, none, none, gaps));
}

static void differentiatePad(Adjoints &adjoints, PadOp op, Value g) {
  GraphBuilder &b = adjoints.getBuilder();
  Value x = op.getX();
  Shape gaps = valuesOr(op.getInterior(), rankOf(x), 0);
  adjoints.add(x, [&] {
    Shape steps = gaps;
    for (int64_t &step : steps)
      ++step;
    return b.slice(g, op.getLow(), shapeOf(x), steps);
  });
  adjoints.add(op.getValue(), [&] {
    Value isPadding = b.pad(b.splat(b.getI1Type(), shapeOf(x), 0), 1,
                            op.getLow(), op.getHigh(), gaps);
    return sumToShape(b, b.select(isPadding, g, 0), {});
  });
}

static void differentiateConcat(Adjoints &adjoints, ConcatOp op, Value g) {
  int64_t axis = resolveAxis(op.getAxis(), rankOf(op));
  int64_t start = 0;
  for (Value input : op.getInputs()) {
    int64_t size = shapeOf(input)[axis];
    adjoints.add(input, [&] {
      return adjoints.getBuilder().sliceAxis(g, axis, start, size);
    });
    start += size;
  }
}

bool differentiateMovement(Adjoints &adjoints, Operation *op, Value g) {
  if (!isa<ReshapeOp, TransposeOp, BroadcastOp, SliceOp, PadOp, ConcatOp>(op))
    return false;
  GraphBuilder &b = adjoints.getBuilder();
  Value x = op->getOperand(0);
  TypeSwitch<Operation *>(op)
      .Case([&](ReshapeOp) {
        adjoints.add(x, [&] { return b.reshape(g, shapeOf(x)); });
      })
      .Case([&](TransposeOp op) {
        adjoints.add(x, [&] {
          return b.transpose(g, invertPermutationVector(op.getPermutation()));
        });
      })
      .Case([&](BroadcastOp) {
        adjoints.add(x, [&] { return sumToShape(b, g, shapeOf(x)); });
      })
      .Case([&](SliceOp op) { differentiateSlice(adjoints, op, g); })
      .Case([&](PadOp op) { differentiatePad(adjoints, op, g); })
      .Case([&](ConcatOp op) { differentiateConcat(adjoints, op, g); });
  return true;
}

} // namespace gcomp
