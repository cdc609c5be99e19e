//===- MovementRules.cpp - Shape rules of the ops that move data ----------===//

#include "ShapeRule.h"

#include "gcomp/Dialect/Graph/TensorOps.h"

#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace gcomp::graph {

GCOMP_SHAPE_RULE(IotaOp) {
  Sizes shape = sizesOf(op.getShapeAttr());
  int64_t rank = std::ssize(shape);
  if (op.getAxis() < -rank || op.getAxis() >= rank)
    return rule.fail("names axis ", op.getAxis(), " of the shape ",
                     formatSizes(shape));
  return rule.yield(shape,
                    IntegerType::get(op.getShapeAttr().getContext(), 64));
}

/// The size that -1 stands for beside `others`, or -1 if there is none.
static Size inferOpenSize(Sizes source, Sizes others) {
  // Equal axes cancel first, which also holds where they can be 0.
  for (Size &size : others)
    if (auto *equal = llvm::find(source, size);
        equal != source.end() && !size.isFixed())
      *equal = size = 1;
  Size count = productOf(source);
  Size divisor = productOf(others);
  if (divisor.highest() <= 0)
    return -1;
  std::optional<Size> exact = count.divideExactly(divisor);
  return exact ? *exact : count.floorDiv(divisor);
}

GCOMP_SHAPE_RULE(ReshapeOp) {
  Sizes shape = sizesOf(op.getShapeAttr());
  Size count = productOf(sizesOf(op.getX()));
  if (auto *open = llvm::find(shape, Size(-1)); open != shape.end()) {
    *open = 1;
    *open = inferOpenSize(sizesOf(op.getX()), shape);
  }
  if (!isValidShape(boundsOf(shape)) || !productOf(shape).mayEqual(count))
    return rule.fail("cannot arrange the ", count.str(), " elements of ",
                     describe(op.getX()), " as ",
                     formatSizes(sizesOf(op.getShapeAttr())));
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
  Sizes source = sizesOf(x);
  Sizes shape;
  for (int64_t axis : resolvePermutation(perm, rankOf(x)))
    shape.push_back(source[axis]);
  return rule.yield(shape, elementOf(x));
}

static bool mayEqual(ArrayRef<Size> a, ArrayRef<Size> b) {
  return llvm::equal(a, b, std::mem_fn(&Size::mayEqual));
}

GCOMP_SHAPE_RULE(BroadcastOp) {
  Sizes source = sizesOf(op.getX());
  Sizes shape = sizesOf(op.getShapeAttr());
  if (!llvm::equal(source, ArrayRef(shape).take_back(source.size()),
                   [](const Size &from, const Size &to) {
                     return from == 1 || from.mayEqual(to);
                   }))
    return rule.fail("cannot repeat ", describe(op.getX()), " to ",
                     formatSizes(shape));
  return rule.yield(shape, elementOf(op.getX()));
}

GCOMP_SHAPE_RULE(SliceOp) {
  Value x = op.getX();
  int64_t rank = rankOf(x);
  Sizes starts = sizesOf(op.getStartsAttr());
  Sizes shape = sizesOf(op.getShapeAttr());
  Shape steps = valuesOr(op.getSteps(), rank, 1);
  if (failed(rule.checkSizes("starts", starts, rank, 0)) ||
      failed(rule.checkSizes("shape", shape, rank, 0)) ||
      failed(rule.checkList("steps", steps, rank, -maxElements)))
    return failure();
  for (auto [axis, limit, start, size, step] :
       llvm::enumerate(sizesOf(x), starts, shape, steps)) {
    if (step == 0)
      return rule.fail("expects no step of 0, found ", formatShape(steps));
    Size last = (size - 1) * step + start;
    if (!last.isValid() ||
        (size.lowest() > 0 &&
         (limit.isAtMost(start) || last.highest() < 0 || limit.isAtMost(last))))
      return rule.fail("reads from ", start.str(), " to ", last.str(),
                       " along axis ", axis, " of ", describe(x));
  }
  return rule.yield(shape, elementOf(x));
}

GCOMP_SHAPE_RULE(PadOp) {
  Value x = op.getX();
  int64_t rank = rankOf(x);
  Sizes lows = sizesOf(op.getLowAttr());
  Sizes highs = sizesOf(op.getHighAttr());
  Shape interior = valuesOr(op.getInterior(), rank, 0);
  if (failed(rule.checkSameElement(x, op.getValue())) ||
      failed(rule.checkSizes("low", lows, rank, 0)) ||
      failed(rule.checkSizes("high", highs, rank, 0)) ||
      failed(rule.checkList("interior", interior, rank, 0)))
    return failure();
  if (rankOf(op.getValue()) != 0)
    return rule.fail("expects a scalar value, found ", describe(op.getValue()));
  Sizes shape;
  for (auto [size, low, high, gap] :
       llvm::zip(sizesOf(x), lows, highs, interior))
    shape.push_back(Size::max(size - 1, 0) * gap + size + low + high);
  return rule.yield(shape, elementOf(x));
}

GCOMP_SHAPE_RULE(ConcatOp) {
  if (op.getInputs().empty())
    return rule.fail("expects at least one input");
  Value first = op.getInputs().front();
  if (failed(rule.checkAxis(op.getAxis(), first)))
    return failure();
  int64_t axis = resolveAxis(op.getAxis(), rankOf(first));
  Sizes shape = sizesOf(first);
  for (Value input : op.getInputs().drop_front()) {
    if (failed(rule.checkSameElement(first, input)))
      return failure();
    Sizes own = sizesOf(input);
    for (int64_t i = 0; i < rankOf(first); ++i) {
      std::optional<Size> joined;
      if (own.size() == shape.size())
        joined = i == axis ? shape[i] + own[i] : unifySizes(shape[i], own[i]);
      if (!joined)
        return rule.fail("expects shapes that differ along axis ", axis,
                         " only, found ", describe(first), " and ",
                         describe(input));
      shape[i] = *joined;
    }
  }
  return rule.yield(shape, elementOf(first));
}

static FailureOr<Sizes> gatheredShape(const ShapeRule &rule, Value data,
                                      Value indices, int64_t axis) {
  if (failed(rule.checkAxis(axis, data)))
    return failure();
  if (!isInteger(elementOf(indices)))
    return rule.fail("expects integer indices, found ", describe(indices));
  Sizes shape = sizesOf(data);
  Sizes inserted = sizesOf(indices);
  shape.insert(shape.erase(shape.begin() + resolveAxis(axis, rankOf(data))),
               inserted.begin(), inserted.end());
  return shape;
}

GCOMP_SHAPE_RULE(GatherOp) {
  FailureOr<Sizes> shape =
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
  FailureOr<Sizes> shape =
      gatheredShape(rule, data, op.getIndices(), op.getAxis());
  if (failed(shape) || failed(rule.checkSameElement(data, op.getUpdates())))
    return failure();
  if (!mayEqual(sizesOf(op.getUpdates()), *shape))
    return rule.fail("expects updates of shape ", formatSizes(*shape),
                     ", found ", describe(op.getUpdates()));
  std::optional<ScalarOp> combiner = parseReduction(op.getReduction());
  if (!combiner && op.getReduction() != "none")
    return rule.fail("expects none, add, mul, max or min in 'reduction', "
                     "found '",
                     op.getReduction(), "'");
  if (combiner && failed(rule.checkDomain(*combiner, data)))
    return failure();
  return rule.yield(sizesOf(data), elementOf(data));
}

static LogicalResult checkBlock(const ShapeRule &rule, Value data,
                                ValueRange starts, ArrayRef<Size> block) {
  if (std::ssize(starts) != rankOf(data))
    return rule.fail("expects one start for each axis of ", describe(data),
                     ", found ", starts.size());
  for (Value start : starts)
    if (rankOf(start) != 0 || !isInteger(elementOf(start)))
      return rule.fail("expects integer scalars as starts, found ",
                       describe(start));
  if (!llvm::equal(block, sizesOf(data), [](const Size &a, const Size &b) {
        return a.lowest() <= b.highest();
      }))
    return rule.fail("cannot fit a block of ", formatSizes(block), " in ",
                     describe(data));
  return success();
}

GCOMP_SHAPE_RULE(DynamicSliceOp) {
  Sizes shape = sizesOf(op.getShapeAttr());
  if (failed(checkBlock(rule, op.getData(), op.getStarts(), shape)))
    return failure();
  return rule.yield(shape, elementOf(op.getData()));
}

GCOMP_SHAPE_RULE(DynamicUpdateSliceOp) {
  Value data = op.getData();
  if (failed(rule.checkSameElement(data, op.getUpdate())) ||
      failed(checkBlock(rule, data, op.getStarts(), sizesOf(op.getUpdate()))))
    return failure();
  return rule.yield(sizesOf(data), elementOf(data));
}

} // namespace gcomp::graph
