//===- SizeGradients.cpp - Gradients of masks and block copies ------------===//
//
// What an op does not read gets a gradient of zero, and not an unspecified one.
//
//===----------------------------------------------------------------------===//

#include "Gradients.h"

#include "gcomp/Dialect/Exec/SizeOps.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace gcomp::exec;
using namespace gcomp::graph;

namespace gcomp {

static Value zeroPast(GraphBuilder &b, Value g, Value count, int64_t axis) {
  return MaskOp::create(b, g, count, b.scalar(elementOf(g), 0), axis);
}

static Value zeroPast(GraphBuilder &b, Value g, ValueRange counts) {
  for (auto [axis, count] : llvm::enumerate(counts))
    g = zeroPast(b, g, count, static_cast<int64_t>(axis));
  return g;
}

static void differentiateMask(Adjoints &adjoints, MaskOp op, Value g) {
  GraphBuilder &b = adjoints.getBuilder();
  adjoints.add(op.getX(),
               [&] { return zeroPast(b, g, op.getCount(), op.getAxis()); });
  if (op.getFill())
    adjoints.add(op.getFill(), [&] {
      Value isLive = b.lt(b.iota(shapeOf(g), op.getAxis()), op.getCount());
      return sumToShape(b, b.select(isLive, 0, g), {});
    });
}

static Value spreadGradient(GraphBuilder &b, SpreadOp op, Value g) {
  Value dense = CompactOp::create(b, g, op.getCounts());
  // The gradient of a `compact` reads no further.
  auto reshape = op.getX().getDefiningOp<ReshapeOp>();
  if ((reshape ? reshape.getX() : op.getX()).getDefiningOp<CompactOp>())
    return dense;
  Value total = b.index(1);
  for (Value count : op.getCounts())
    total = b.mul(total, count);
  return b.reshape(zeroPast(b, b.reshape(dense, countOf(g)), total, 0),
                   shapeOf(g));
}

bool differentiateSizeOp(Adjoints &adjoints, Operation *op, Value g) {
  if (!isa<MaskOp>(op) && !BlockCopy::of(op))
    return false;
  GraphBuilder &b = adjoints.getBuilder();
  Value x = op->getOperand(0);
  TypeSwitch<Operation *>(op)
      .Case([&](MaskOp op) { differentiateMask(adjoints, op, g); })
      .Case([&](ReadBlockOp op) {
        adjoints.add(x, [&] {
          return WriteBlockOp::create(b, b.splatLike(x, 0), g, op.getStarts(),
                                      op.getCounts());
        });
      })
      .Case([&](WriteBlockOp op) {
        Value update = op.getUpdate();
        adjoints.add(update, [&] {
          Value block = ReadBlockOp::create(b, g, op.getStarts(),
                                            op.getCounts(), shapeOf(update));
          return zeroPast(b, block, op.getCounts());
        });
        adjoints.add(x, [&] {
          return WriteBlockOp::create(b, g, b.splatLike(update, 0),
                                      op.getStarts(), op.getCounts());
        });
      })
      .Case([&](CompactOp op) {
        adjoints.add(x, [&] {
          return zeroPast(b, SpreadOp::create(b, g, op.getCounts()),
                          op.getCounts());
        });
      })
      .Case([&](SpreadOp op) {
        adjoints.add(x, [&] { return spreadGradient(b, op, g); });
      });
  return true;
}

} // namespace gcomp
