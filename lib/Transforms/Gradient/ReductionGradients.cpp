//===- ReductionGradients.cpp - Gradients along axes ----------------------===//

#include "Gradients.h"

#include "gcomp/Dialect/Exec/SizeOps.h"
#include "gcomp/Dialect/Graph/TensorOps.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

static Value flip(GraphBuilder &b, Value x, int64_t axis) {
  if (b.failed())
    return x;
  int64_t size = shapeOf(x)[axis];
  return b.sliceAxis(x, axis, size - 1, size, -1);
}

/// `x` moved `distance` places up `axis`, or down, with `fill` coming in.
static Value shift(GraphBuilder &b, Value x, int64_t axis, int64_t distance,
                   double fill) {
  if (b.failed())
    return x;
  Shape low(rankOf(x), 0);
  Shape high = low;
  (distance > 0 ? low : high)[axis] = std::abs(distance);
  return b.pad(
      b.sliceAxis(x, axis, high[axis], shapeOf(x)[axis] - std::abs(distance)),
      fill, low, high);
}

/// For each element, the product of those before it.
static Value productBefore(GraphBuilder &b, Value x, int64_t axis) {
  return shift(b, b.apply("cumprod", x, b.attribute("axis", axis)), axis, 1, 1);
}

/// For each element, the product of all others along `axes`. Not dividing keeps
/// it right where some are zero.
static Value productOfOthers(GraphBuilder &b, Value x, ArrayRef<int64_t> axes) {
  Shape perm(axes);
  int64_t count = 1;
  for (int64_t axis = 0; axis < rankOf(x); ++axis) {
    if (llvm::is_contained(axes, axis))
      count *= shapeOf(x)[axis];
    else
      perm.push_back(axis);
  }
  Value ordered = b.transpose(x, perm);
  Value lines = b.reshape(ordered, {count, countOf(x) / count});
  Value before = productBefore(b, lines, 0);
  Value after = flip(b, productBefore(b, flip(b, lines, 0), 0), 0);
  return b.transpose(b.reshape(b.mul(before, after), shapeOf(ordered)),
                     invertPermutationVector(perm));
}

static bool fillsWithInfinity(exec::MaskOp mask) {
  std::optional<HostTensor> fill =
      mask && mask.getFill() ? getConstant(mask.getFill()) : std::nullopt;
  return fill && std::isinf(fill->getFloat(0));
}

static Value reductionGradient(GraphBuilder &b, ReduceOp op, Value g) {
  Value x = op->getOperand(0);
  SmallVector<int64_t> axes = op.getReducedAxes();
  Shape kept(shapeOf(x));
  for (int64_t axis : axes)
    kept[axis] = 1;
  g = b.reshape(g, kept);
  // A count may be beyond what 16 bits hold.
  Type element = elementOf(x);
  Type wide = isHalf(element) ? b.getF32Type() : element;
  auto share = [&](Operand count) {
    return b.cast(b.div(b.cast(g, wide), count), element);
  };

  if (isa<ReduceMeanOp>(op.getOperation()))
    return b.broadcast(share(countOf(x) / product(kept)), shapeOf(x));
  if (op.getCombiner() == ScalarOp::Add)
    return b.broadcast(g, shapeOf(x));
  if (op.getCombiner() == ScalarOp::Mul)
    return b.mul(g, productOfOthers(b, x, axes));
  Value wins = b.eq(x, b.reshape(op->getResult(0), kept));
  // Dead elements are infinite, and must not tie with live ones that are too.
  for (auto mask = x.getDefiningOp<exec::MaskOp>(); fillsWithInfinity(mask);
       mask = mask.getX().getDefiningOp<exec::MaskOp>())
    wins = exec::MaskOp::create(b, wins, mask.getCount(),
                                b.scalar(elementOf(wins), 0), mask.getAxis());
  return b.select(wins, share(b.sum(b.cast(wins, wide), axes, true)), 0);
}

/// Element i gets y[i - 1] * s[i], where s[i] = g[i] + x[i + 1] * s[i + 1].
/// Each round doubles the number of terms in s.
static Value cumprodGradient(GraphBuilder &b, Value x, Value y, int64_t axis,
                             Value g) {
  Value factors = shift(b, x, axis, -1, 0);
  for (int64_t reach = 1; reach < shapeOf(x)[axis]; reach *= 2) {
    g = b.add(g, b.mul(factors, shift(b, g, axis, -reach, 0)));
    factors = b.mul(factors, shift(b, factors, axis, -reach, 0));
  }
  return b.mul(g, shift(b, y, axis, 1, 1));
}

bool differentiateReduction(Adjoints &adjoints, Operation *op, Value g) {
  if (!isa<ReduceOp, SoftmaxOp, CumsumOp, CumprodOp>(op))
    return false;
  GraphBuilder &b = adjoints.getBuilder();
  Value x = op->getOperand(0);
  Value y = op->getResult(0);
  auto axisOf = [&](auto op) { return resolveAxis(op.getAxis(), rankOf(x)); };
  adjoints.add(x, [&]() -> Value {
    return TypeSwitch<Operation *, Value>(op)
        .Case([&](ReduceOp op) { return reductionGradient(b, op, g); })
        .Case([&](SoftmaxOp op) {
          return b.mul(y, b.sub(g, b.sum(b.mul(g, y), axisOf(op), true)));
        })
        .Case([&](CumsumOp op) {
          int64_t axis = axisOf(op);
          Value sums =
              b.apply("cumsum", flip(b, g, axis), b.attribute("axis", axis));
          return flip(b, sums, axis);
        })
        .Case([&](CumprodOp op) {
          return cumprodGradient(b, x, y, axisOf(op), g);
        });
  });
  return true;
}

} // namespace gcomp
