//===- FormViews.cpp - Data movement as strided views ---------------------===//

#include "Extents/OpExtents.h"
#include "Lower/Gathers.h"
#include "Lower/Rewriting.h"

#include "gcomp/Codegen/Passes.h"
#include "gcomp/Dialect/Exec/ExecOps.h"
#include "gcomp/Dialect/Graph/ElementwiseOps.h"
#include "gcomp/Dialect/Graph/TensorOps.h"

#include "llvm/ADT/TypeSwitch.h"

namespace gcomp {
#define GEN_PASS_DEF_FORMVIEWS
#include "gcomp/Codegen/Passes.h.inc"
} // namespace gcomp

using namespace mlir;
using namespace gcomp;
using namespace gcomp::exec;
using namespace gcomp::graph;

/// Below this, adding up a vector's lanes costs more than the vector saves.
constexpr int64_t minDotLength = 8;

static Value broadcastTo(GraphBuilder &b, Value x, ArrayRef<int64_t> shape) {
  if (shapeOf(x) == shape)
    return x;
  if (std::optional<HostTensor> data = getConstant(x); data && data->isSplat())
    return b.constant(data->reshape(shape));
  return createView(b, x, StridedMap::broadcast(shapeOf(x), shape), shape);
}

/// `x` as `[outer, size, inner]`, where `size` covers the sorted `axes`.
static Value isolateAxes(GraphBuilder &b, Value x, ArrayRef<int64_t> axes) {
  ArrayRef<int64_t> shape = shapeOf(x);
  int64_t last = -1;
  for (int64_t axis : axes)
    if (shape[axis] > 1)
      last = axis;
  std::array<Shape, 3> parts;
  for (int64_t axis = 0; axis < rankOf(x); ++axis)
    parts[axis > last ? 2 : llvm::is_contained(axes, axis)].push_back(axis);
  Shape perm;
  Shape sizes;
  for (const Shape &part : parts) {
    perm.append(part);
    sizes.push_back(1);
    for (int64_t axis : part)
      sizes.back() *= shape[axis];
  }
  return createView(b, x, StridedMap::transpose(shape, perm), sizes);
}

/// Reduces groups of neighbouring rows of a large `[outer, size, inner]`, which
/// reads it as a few streams. A whole column would touch a page for each term.
static Value reduceRowGroups(GraphBuilder &b, ScalarOp combiner, Value x) {
  // More pages than a core's second-level TLB maps, each with few rows.
  constexpr int64_t minBytes = int64_t{4} << 20;
  constexpr int64_t minRowBytes = 1024;
  // A core prefetches about as many streams, and the results are that much
  // smaller than `x`.
  constexpr int64_t maxGroup = 16;
  constexpr int64_t minGroup = 7;
  ArrayRef<int64_t> shape = shapeOf(x);
  int64_t rowBytes = shape[2] * elementBytes(elementOf(x));
  if (rowBytes < minRowBytes || shape[1] * rowBytes < minBytes ||
      shape[1] < maxGroup * maxGroup)
    return x;
  for (int64_t group = maxGroup; group >= minGroup; --group) {
    if (shape[1] % group != 0)
      continue;
    int64_t groups = shape[1] / group;
    Value rows = createReshape(b, x, {shape[0] * groups, group, shape[2]});
    return createReshape(b, b.reduce(combiner, rows, 1),
                         {shape[0], groups, shape[2]});
  }
  return x;
}

static Value formReduction(GraphBuilder &b, ReduceOp op) {
  Value x = isolateAxes(b, op->getOperand(0), op.getReducedAxes());
  // The sum of the groups would not know where a mask ends them.
  if (!op->hasAttr(windowsAttr) && findTerms(x, op.getCombiner()).isWhole())
    x = reduceRowGroups(b, op.getCombiner(), x);
  if (shapeOf(x)[1] > 1) {
    x = b.reduce(op.getCombiner(), x, 1);
    x.getDefiningOp()->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  }
  return createReshape(b, x, shapeOf(op->getResult(0)));
}

template <typename Op>
static Value formAlongAxis(GraphBuilder &b, Op op) {
  Value x = isolateAxes(b, op.getX(), resolveAxis(op.getAxis(), rankOf(op)));
  auto formed = cast<Op>(b.clone(*op));
  formed.getXMutable().assign(x);
  formed.setAxis(1);
  formed.getResult().setType(op.getType().clone(shapeOf(x)));
  return createReshape(b, formed, shapeOf(op));
}

/// How many of the first positions along `axis` the users of `value` read.
static int64_t countNeeded(Value value, int64_t axis) {
  int64_t count = 1;
  for (Operation *user : value.getUsers()) {
    auto slice = dyn_cast<SliceOp>(user);
    if (!slice)
      return shapeOf(value)[axis];
    int64_t step = valuesOr(slice.getSteps(), rankOf(value), 1)[axis];
    int64_t reach = std::max<int64_t>((shapeOf(slice)[axis] - 1) * step, 0);
    count = std::max(count, slice.getStarts()[axis] + reach + 1);
  }
  return count;
}

static Value formSort(GraphBuilder &b, ArgsortOp op) {
  int64_t axis = resolveAxis(op.getAxis(), rankOf(op));
  Shape shape(shapeOf(op));
  shape[axis] = countNeeded(op, axis);
  Value x = isolateAxes(b, op.getX(), axis);
  Type type = op.getType().clone({shapeOf(x)[0], shape[axis], shapeOf(x)[2]});
  // The slices need not change: what is left out lies past their ends.
  op.replaceAllUsesWith(
      createReshape(b, SortOp::create(b, type, x, op.getDescending()), shape));
  return {};
}

/// Whether a product is better done as sums along k than as a register tile,
/// whose vectors run along the rows of the right operand.
static bool prefersDots(Value left, Value right) {
  if (shapeOf(left)[2] < minDotLength || isHalf(elementOf(left)))
    return false;
  if (shapeOf(right)[2] == 1)
    return true;
  auto view = right.getDefiningOp<ViewOp>();
  if (shapeOf(left)[1] > 1 || !view)
    return false;
  Value source = view.getSource();
  if (auto cast = source.getDefiningOp<CastOp>())
    source = cast.getX();
  if (getConstant(source))
    return false;
  ArrayRef<int64_t> strides = view.getStrides();
  return strides.size() >= 2 && strides.drop_back().back() == 1;
}

static Value formDots(GraphBuilder &b, Value left, Value right) {
  int64_t batch = shapeOf(left)[0];
  int64_t m = shapeOf(left)[1];
  int64_t k = shapeOf(left)[2];
  int64_t n = shapeOf(right)[2];
  Shape all = {batch, m, n, k};
  Shape rows = {batch * m * n, k, 1};
  return b.sum(b.mul(createView(b, left, {all, {m * k, k, 0, 1}}, rows),
                     createView(b, right, {all, {k * n, 0, 1, n}}, rows)),
               1);
}

static Value formMatmul(GraphBuilder &b, MatmulOp op) {
  Value left = op.getA();
  Value right = op.getB();
  int64_t k = shapeOf(left).back();
  int64_t m = rankOf(left) > 1 ? shapeOf(left).drop_back().back() : 1;
  int64_t n = rankOf(right) > 1 ? shapeOf(right).back() : 1;
  ArrayRef<int64_t> batch =
      shapeOf(op).drop_back((rankOf(left) > 1) + (rankOf(right) > 1));
  auto stack = [&](Value x, int64_t rows, int64_t columns) {
    Shape from(shapeOf(x).drop_back(std::min<int64_t>(rankOf(x), 2)));
    Shape to(batch);
    from.push_back(rows * columns);
    to.push_back(rows * columns);
    return createView(b, x, StridedMap::broadcast(from, to),
                      {product(batch), rows, columns});
  };
  if (countOf(right) == k * n) {
    // One right operand for the whole batch makes one tall product.
    left = createReshape(b, left, {1, countOf(left) / k, k});
    right = createReshape(b, right, {1, k, n});
  } else {
    if (!isValidShape({product(batch), std::max(m, n), k}))
      return b.splat(elementOf(op), {product(batch), std::max(m, n), k}, 0);
    left = stack(left, m, k);
    right = stack(right, k, n);
  }
  if (prefersDots(left, right))
    return createReshape(b, formDots(b, left, right), shapeOf(op));
  Type element = elementOf(op);
  Value result = ContractionOp::create(
      b, op.getType().clone({shapeOf(left)[0], shapeOf(left)[1], n}), left,
      right, isHalf(element) ? b.getF32Type() : element, PanelsAttr());
  result.getDefiningOp()->setDiscardableAttrs(
      op->getDiscardableAttrDictionary());
  return createReshape(b, result, shapeOf(op));
}

static Value form(GraphBuilder &b, Operation *op) {
  ArrayRef<int64_t> shape = shapeOf(op->getResult(0));
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](ViewOp op) {
        return createView(b, op.getSource(), op.getMap(), shape);
      })
      .Case([&](ReshapeOp op) { return createReshape(b, op.getX(), shape); })
      .Case([&](BroadcastOp op) { return broadcastTo(b, op.getX(), shape); })
      .Case<TransposeOp, SliceOp>(
          [&](auto op) { return createView(b, op.getX(), mapOf(op), shape); })
      .Case([&](ElementwiseOp) {
        for (OpOperand &operand : op->getOpOperands())
          operand.set(broadcastTo(b, operand.get(), shape));
        return Value();
      })
      .Case([&](ReduceOp op) { return formReduction(b, op); })
      .Case<CumsumOp, CumprodOp>([&](auto op) { return formAlongAxis(b, op); })
      .Case([&](ArgsortOp op) { return formSort(b, op); })
      .Case([&](MatmulOp op) { return formMatmul(b, op); })
      .Default(Value());
}

namespace {
struct FormViews : gcomp::impl::FormViewsBase<FormViews> {
  void runOnOperation() override {
    if (failed(rewriteTensorOps(getOperation(), form)))
      return signalPassFailure();
    keepGatheredRowsDense(getOperation());
  }
};
} // namespace
