//===- ArithmeticRules.cpp - Shape rules of reductions and products -------===//

#include "ShapeRule.h"

#include "gcomp/Dialect/Graph/TensorOps.h"

using namespace mlir;

namespace gcomp::graph {

LogicalResult inferReduction(const ShapeRule &rule, ScalarOp combiner, Value x,
                             std::optional<ArrayRef<int64_t>> axes,
                             bool keepdims) {
  if (failed(rule.checkDomain(combiner, x)) ||
      (axes && failed(rule.checkAxes(*axes, x))))
    return failure();
  SmallVector<int64_t> reduced = resolveAxes(axes, rankOf(x));
  Sizes shape;
  for (auto [axis, size] : llvm::enumerate(sizesOf(x))) {
    if (!llvm::is_contained(reduced, static_cast<int64_t>(axis)))
      shape.push_back(size);
    else if (keepdims)
      shape.push_back(1);
  }
  return rule.yield(shape, elementOf(x));
}

static LogicalResult inferAlongAxis(const ShapeRule &rule, ScalarOp domain,
                                    Value x, int64_t axis) {
  if (failed(rule.checkDomain(domain, x)) || failed(rule.checkAxis(axis, x)))
    return failure();
  return rule.yield(sizesOf(x), elementOf(x));
}

GCOMP_SHAPE_RULE(SoftmaxOp) {
  return inferAlongAxis(rule, ScalarOp::Exp, op.getX(), op.getAxis());
}

GCOMP_SHAPE_RULE(CumsumOp) {
  return inferAlongAxis(rule, ScalarOp::Add, op.getX(), op.getAxis());
}

GCOMP_SHAPE_RULE(CumprodOp) {
  return inferAlongAxis(rule, ScalarOp::Mul, op.getX(), op.getAxis());
}

GCOMP_SHAPE_RULE(ArgsortOp) {
  Value x = op.getX();
  if (failed(rule.checkAxis(op.getAxis(), x)))
    return failure();
  return rule.yield(sizesOf(x), IntegerType::get(x.getContext(), 64));
}

GCOMP_SHAPE_RULE(MatmulOp) {
  if (failed(rule.checkSameElement(op.getA(), op.getB())) ||
      failed(rule.checkDomain(ScalarOp::Mul, op.getA())))
    return failure();
  Sizes a = sizesOf(op.getA());
  Sizes b = sizesOf(op.getB());
  auto reject = [&](StringRef expected) {
    return rule.fail("expects ", expected, ", found ", describe(op.getA()),
                     " and ", describe(op.getB()));
  };
  if (a.empty() || b.empty())
    return reject("vectors or matrices");
  ArrayRef<Size> matrixA = ArrayRef(a).take_back(2);
  ArrayRef<Size> matrixB = ArrayRef(b).take_back(2);
  if (!matrixA.back().mayEqual(matrixB.front()))
    return reject("as many columns on the left as rows on the right");
  std::optional<Sizes> shape =
      broadcastSizes(ArrayRef(a).drop_back(matrixA.size()),
                     ArrayRef(b).drop_back(matrixB.size()));
  if (!shape)
    return reject("batch sizes that broadcast");
  llvm::append_range(*shape, matrixA.drop_back());
  llvm::append_range(*shape, matrixB.drop_front());
  return rule.yield(*shape, elementOf(op.getA()));
}

template <typename Op>
static Window readWindow(Op &op, ArrayRef<int64_t> sizes) {
  size_t rank = sizes.size();
  return {Shape(sizes),
          valuesOr(op.getStrides(), rank, 1),
          valuesOr(op.getDilations(), rank, 1),
          valuesOr(op.getLow(), rank, 0),
          valuesOr(op.getHigh(), rank, 0),
          op.getChannelsLast()};
}

Window ConvOp::getGeometry() {
  return readWindow(*this, shapeOf(getW()).drop_front(2));
}
Window ConvTransposeOp::getGeometry() {
  return readWindow(*this, shapeOf(getW()).drop_front(2));
}
Window MaxPoolOp::getGeometry() { return readWindow(*this, getWindow()); }
Window SumPoolOp::getGeometry() { return readWindow(*this, getWindow()); }

/// The shape of `x` with the spatial sizes that sliding `window` gives.
static FailureOr<Sizes> slide(const ShapeRule &rule, Value x,
                              const Window &window, bool transposed) {
  int64_t rank = rankOf(x) - 2;
  if (rank < 1)
    return rule.fail("expects a batch, channels and at least one spatial "
                     "axis, found ",
                     describe(x));
  int64_t lowestPad = transposed ? -maxElements : 0;
  if (failed(rule.checkList("window", window.sizes, rank, 1)) ||
      failed(rule.checkList("strides", window.strides, rank, 1)) ||
      failed(rule.checkList("dilations", window.dilations, rank, 1)) ||
      failed(rule.checkList("low", window.low, rank, lowestPad)) ||
      failed(rule.checkList("high", window.high, rank, lowestPad)))
    return failure();

  Sizes shape = sizesOf(x);
  for (int64_t i = 0; i < rank; ++i) {
    Size &size = shape[window.spatialAxis(i)];
    if (!isValidShape({window.sizes[i], window.dilations[i]}) ||
        !isValidShape({size.highest(), window.strides[i]}))
      return rule.fail("has a stride or dilation past the size limit");
    int64_t padding = window.low[i] + window.high[i];
    if (transposed) {
      size = (size - 1) * window.strides[i] + window.span(i) - padding;
      continue;
    }
    if (size.highest() + padding < window.span(i))
      return rule.fail("has a window that spans ", window.span(i),
                       " along spatial axis ", i, ", where ", describe(x),
                       " has ", (size + padding).str(), " with its padding");
    size = (size + padding - window.span(i)).floorDiv(window.strides[i]) + 1;
  }
  return shape;
}

template <typename Adaptor>
static LogicalResult inferConv(const ShapeRule &rule, Adaptor &op,
                               bool transposed) {
  Value x = op.getX();
  Value w = op.getW();
  if (failed(rule.checkSameElement(x, w)) ||
      failed(rule.checkDomain(ScalarOp::Mul, x)))
    return failure();
  if (rankOf(w) != rankOf(x) || rankOf(x) < 3)
    return rule.fail("expects x and w of one rank, at least 3, found ",
                     describe(x), " and ", describe(w));
  if (isVarying(w.getType()))
    return rule.fail("expects a filter of fixed size, found ", describe(w));
  Window window = readWindow(op, shapeOf(w).drop_front(2));
  FailureOr<Sizes> shape = slide(rule, x, window, transposed);
  if (failed(shape))
    return failure();

  int64_t groups = op.getGroups();
  int64_t whole = shapeOf(w)[0];
  if (groups < 1 || !isValidShape({groups, shapeOf(w)[1]}) || whole % groups)
    return rule.fail("cannot split the filter ", describe(w), " into ", groups,
                     " groups");
  int64_t grouped = shapeOf(w)[1] * groups;
  Size &channels = (*shape)[window.channelAxis()];
  if (!channels.mayEqual(transposed ? whole : grouped))
    return rule.fail("expects ", transposed ? whole : grouped,
                     " channels for the filter ", describe(w), ", found ",
                     describe(x));
  channels = transposed ? grouped : whole;
  return rule.yield(*shape, elementOf(x));
}

GCOMP_SHAPE_RULE(ConvOp) { return inferConv(rule, op, false); }
GCOMP_SHAPE_RULE(ConvTransposeOp) { return inferConv(rule, op, true); }

template <typename Adaptor>
static LogicalResult inferPool(const ShapeRule &rule, Adaptor &op,
                               ScalarOp combiner) {
  FailureOr<Sizes> shape =
      slide(rule, op.getX(), readWindow(op, op.getWindow()), false);
  if (failed(shape) || failed(rule.checkDomain(combiner, op.getX())))
    return failure();
  return rule.yield(*shape, elementOf(op.getX()));
}

GCOMP_SHAPE_RULE(MaxPoolOp) { return inferPool(rule, op, ScalarOp::Max); }
GCOMP_SHAPE_RULE(SumPoolOp) { return inferPool(rule, op, ScalarOp::Add); }

} // namespace gcomp::graph
