//===- MovementRules.cpp - Shape rules of the ops that move data ----------===//

#include "ShapeRule.h"

#include "gcomp/Dialect/Graph/TensorOps.h"

#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace gcomp::graph {

GCOMP_SHAPE_RULE(IotaOp) {
  int64_t rank = std::ssize(op.getShape());
  if (op.getAxis() < -rank || op.getAxis() >= rank)
    return rule.fail("names axis ", op.getAxis(), " of the shape ",
                     formatShape(op.getShape()));
  return rule.yield(op.getShape(),
                    IntegerType::get(op.getShapeAttr().getContext(), 64));
}

GCOMP_SHAPE_RULE(ReshapeOp) {
  Shape shape(op.getShape());
  int64_t count = countOf(op.getX());
  if (auto *open = llvm::find(shape, -1); open != shape.end()) {
    *open = 1;
    *open = isValidShape(shape) && product(shape) ? count / product(shape) : -1;
  }
  if (!isValidShape(shape) || product(shape) != count)
    return rule.fail("cannot arrange the ", count, " elements of ",
                     describe(op.getX()), " as ", formatShape(op.getShape()));
  return rule.yield(shape, elementOf(op.getX()));
}

static SmallVector<int64_t>
resolvePermutation(std::optional<ArrayRef<int64_t>> perm, int64_t rank) {
  SmallVector<int64_t> resolved;
  for (int64_t i = 0; i < rank; ++i)
    resolved.push_back(perm ? resolveAxis((*perm)[i], rank) : rank - 1 - i);
  return resolved;
}

SmallVector<int64_t> TransposeOp::getPermutation() {
  return resolvePermutation(getPerm(), rankOf(getX()));
}

GCOMP_SHAPE_RULE(TransposeOp) {
  Value x = op.getX();
  std::optional<ArrayRef<int64_t>> perm = op.getPerm();
  if (perm && (failed(rule.checkAxes(*perm, x)) ||
               failed(rule.checkList("perm", *perm, rankOf(x), -rankOf(x)))))
    return failure();
  Shape shape;
  for (int64_t axis : resolvePermutation(perm, rankOf(x)))
    shape.push_back(shapeOf(x)[axis]);
  return rule.yield(shape, elementOf(x));
}

GCOMP_SHAPE_RULE(BroadcastOp) {
  if (broadcastShapes(shapeOf(op.getX()), op.getShape()) !=
      Shape(op.getShape()))
    return rule.fail("cannot repeat ", describe(op.getX()), " to ",
                     formatShape(op.getShape()));
  return rule.yield(op.getShape(), elementOf(op.getX()));
}

/// `a * b + c`, or a size past the limit if that overflows.
static int64_t scaleSize(int64_t a, int64_t b, int64_t c) {
  int64_t scaled = 0;
  if (llvm::MulOverflow(a, b, scaled) || llvm::AddOverflow(scaled, c, scaled))
    return maxElements + 1;
  return scaled;
}

GCOMP_SHAPE_RULE(SliceOp) {
  Value x = op.getX();
  int64_t rank = rankOf(x);
  Shape steps = valuesOr(op.getSteps(), rank, 1);
  if (failed(rule.checkList("starts", op.getStarts(), rank, 0)) ||
      failed(rule.checkList("shape", op.getShape(), rank, 0)) ||
      failed(rule.checkList("steps", steps, rank, -maxElements)))
    return failure();
  for (auto [axis, limit, start, size, step] :
       llvm::enumerate(shapeOf(x), op.getStarts(), op.getShape(), steps)) {
    if (step == 0)
      return rule.fail("expects no step of 0, found ", formatShape(steps));
    int64_t last = scaleSize(size - 1, step, start);
    if (size > 0 && (start >= limit || last < 0 || last >= limit))
      return rule.fail("reads from ", start, " to ", last, " along axis ", axis,
                       " of ", describe(x));
  }
  return rule.yield(op.getShape(), elementOf(x));
}

GCOMP_SHAPE_RULE(PadOp) {
  Value x = op.getX();
  int64_t rank = rankOf(x);
  Shape interior = valuesOr(op.getInterior(), rank, 0);
  if (failed(rule.checkSameElement(x, op.getValue())) ||
      failed(rule.checkList("low", op.getLow(), rank, 0)) ||
      failed(rule.checkList("high", op.getHigh(), rank, 0)) ||
      failed(rule.checkList("interior", interior, rank, 0)))
    return failure();
  if (rankOf(op.getValue()) != 0)
    return rule.fail("expects a scalar value, found ", describe(op.getValue()));
  Shape shape;
  for (auto [size, low, high, gap] :
       llvm::zip(shapeOf(x), op.getLow(), op.getHigh(), interior))
    shape.push_back(
        scaleSize(std::max<int64_t>(size - 1, 0), gap, size + low + high));
  return rule.yield(shape, elementOf(x));
}

GCOMP_SHAPE_RULE(ConcatOp) {
  if (op.getInputs().empty())
    return rule.fail("expects at least one input");
  Value first = op.getInputs().front();
  if (failed(rule.checkAxis(op.getAxis(), first)))
    return failure();
  int64_t axis = resolveAxis(op.getAxis(), rankOf(first));
  Shape shape(shapeOf(first));
  for (Value input : op.getInputs().drop_front()) {
    if (failed(rule.checkSameElement(first, input)))
      return failure();
    if (rankOf(input) != rankOf(first) ||
        shapeOf(input).take_front(axis) != shapeOf(first).take_front(axis) ||
        shapeOf(input).drop_front(axis + 1) !=
            shapeOf(first).drop_front(axis + 1))
      return rule.fail("expects shapes that differ along axis ", axis,
                       " only, found ", describe(first), " and ",
                       describe(input));
    shape[axis] += shapeOf(input)[axis];
  }
  return rule.yield(shape, elementOf(first));
}

static FailureOr<Shape> gatheredShape(const ShapeRule &rule, Value data,
                                      Value indices, int64_t axis) {
  if (failed(rule.checkAxis(axis, data)))
    return failure();
  if (!isInteger(elementOf(indices)))
    return rule.fail("expects integer indices, found ", describe(indices));
  axis = resolveAxis(axis, rankOf(data));
  Shape shape(shapeOf(data).take_front(axis));
  llvm::append_range(shape, shapeOf(indices));
  llvm::append_range(shape, shapeOf(data).drop_front(axis + 1));
  return shape;
}

GCOMP_SHAPE_RULE(GatherOp) {
  FailureOr<Shape> shape =
      gatheredShape(rule, op.getData(), op.getIndices(), op.getAxis());
  if (failed(shape))
    return failure();
  return rule.yield(*shape, elementOf(op.getData()));
}

static std::optional<ScalarOp> parseReduction(StringRef name) {
  return llvm::StringSwitch<std::optional<ScalarOp>>(name)
      .Case("add", ScalarOp::Add)
      .Case("mul", ScalarOp::Mul)
      .Case("max", ScalarOp::Max)
      .Case("min", ScalarOp::Min)
      .Default(std::nullopt);
}

std::optional<ScalarOp> ScatterOp::getCombiner() {
  return parseReduction(getReduction());
}

GCOMP_SHAPE_RULE(ScatterOp) {
  Value data = op.getData();
  FailureOr<Shape> shape =
      gatheredShape(rule, data, op.getIndices(), op.getAxis());
  if (failed(shape) || failed(rule.checkSameElement(data, op.getUpdates())))
    return failure();
  if (shapeOf(op.getUpdates()) != ArrayRef<int64_t>(*shape))
    return rule.fail("expects updates of shape ", formatShape(*shape),
                     ", found ", describe(op.getUpdates()));
  std::optional<ScalarOp> combiner = parseReduction(op.getReduction());
  if (!combiner && op.getReduction() != "none")
    return rule.fail("expects none, add, mul, max or min in 'reduction', "
                     "found '",
                     op.getReduction(), "'");
  if (combiner && failed(rule.checkDomain(*combiner, data)))
    return failure();
  return rule.yield(shapeOf(data), elementOf(data));
}

static LogicalResult checkBlock(const ShapeRule &rule, Value data,
                                ValueRange starts, ArrayRef<int64_t> block) {
  if (std::ssize(starts) != rankOf(data))
    return rule.fail("expects one start for each axis of ", describe(data),
                     ", found ", starts.size());
  for (Value start : starts)
    if (rankOf(start) != 0 || !isInteger(elementOf(start)))
      return rule.fail("expects integer scalars as starts, found ",
                       describe(start));
  if (!llvm::equal(block, shapeOf(data), std::less_equal<>()))
    return rule.fail("cannot fit a block of ", formatShape(block), " in ",
                     describe(data));
  return success();
}

GCOMP_SHAPE_RULE(DynamicSliceOp) {
  if (failed(checkBlock(rule, op.getData(), op.getStarts(), op.getShape())))
    return failure();
  return rule.yield(op.getShape(), elementOf(op.getData()));
}

GCOMP_SHAPE_RULE(DynamicUpdateSliceOp) {
  Value data = op.getData();
  if (failed(rule.checkSameElement(data, op.getUpdate())) ||
      failed(checkBlock(rule, data, op.getStarts(), shapeOf(op.getUpdate()))))
    return failure();
  return rule.yield(shapeOf(data), elementOf(data));
}

} // namespace gcomp::graph
