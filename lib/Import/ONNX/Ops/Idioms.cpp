//===- Idioms.cpp - Expressions that several op families use --------------===//

#include "Idioms.h"

#include "../GraphImporter.h"
#include "../OpTable.h"
#include "gcomp/Dialect/Graph/ControlOps.h"

#include <cmath>

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

Shape axisRange(int64_t first, int64_t end) {
  Shape axes;
  for (int64_t axis = first; axis < end; ++axis)
    axes.push_back(axis);
  return axes;
}

Shape join(ArrayRef<Ints> parts) {
  Shape joined;
  for (Ints part : parts)
    llvm::append_range(joined, part);
  return joined;
}

int64_t multiplySizes(int64_t a, int64_t b) {
  int64_t result = 0;
  if (llvm::MulOverflow(a, b, result) || result > maxElements)
    return maxElements + 1;
  return result;
}

Value flatten(NodeBuilder &n, Value x) { return n.reshape(x, {countOf(x)}); }

Value reshapeAxes(NodeBuilder &n, Value x, int64_t first, int64_t end,
                  Ints sizes) {
  if (n.failed())
    return x;
  Ints shape = shapeOf(x);
  return n.reshape(
      x, join({shape.take_front(first), sizes, shape.drop_front(end)}));
}

Value flattenFrom(NodeBuilder &n, Value x, int64_t first) {
  if (n.failed())
    return x;
  return reshapeAxes(n, x, first, rankOf(x),
                     {product(shapeOf(x).drop_front(first))});
}

Value alongAxis(NodeBuilder &n, Value x, int64_t axis, int64_t rank) {
  if (n.failed())
    return x;
  Shape shape(rank - axis, 1);
  shape.front() = countOf(x);
  return n.reshape(x, shape);
}

Value moveAxis(NodeBuilder &n, Value x, int64_t from, int64_t to) {
  if (n.failed())
    return x;
  Shape perm = axisRange(0, rankOf(x));
  perm.erase(perm.begin() + from);
  perm.insert(perm.begin() + to, from);
  return n.transpose(x, perm);
}

Value flip(NodeBuilder &n, Value x, int64_t axis) {
  if (n.failed() || shapeOf(x)[axis] < 2)
    return x;
  int64_t size = shapeOf(x)[axis];
  return n.sliceAxis(x, axis, size - 1, size, -1);
}

Value repeatEach(NodeBuilder &n, Value x, int64_t axis, int64_t times) {
  if (n.failed() || times == 1)
    return x;
  Shape shape(shapeOf(x));
  int64_t size = multiplySizes(shape[axis], times);
  shape.insert(shape.begin() + axis + 1, times);
  return reshapeAxes(n, n.broadcast(unsqueeze(n, x, axis + 1), shape), axis,
                     axis + 2, {size});
}

Value stack(NodeBuilder &n, ValueRange parts, int64_t axis) {
  Values slices;
  for (Value part : parts) {
    n.expectRank(part, "tensors", axis, maxRank);
    slices.push_back(unsqueeze(n, part, axis));
  }
  return n.concat(slices, axis);
}

Value padOrCrop(NodeBuilder &n, Value x, Operand value, Ints low, Ints high) {
  if (n.failed())
    return x;
  Shape before;
  Shape after;
  Shape starts;
  Shape sizes;
  for (auto [size, first, last] : llvm::zip_equal(shapeOf(x), low, high)) {
    before.push_back(std::max<int64_t>(first, 0));
    after.push_back(std::max<int64_t>(last, 0));
    starts.push_back(std::max<int64_t>(-first, 0));
    sizes.push_back(size + first + last);
  }
  return n.slice(n.pad(x, value, before, after), starts, sizes);
}

Value resizeAxis(NodeBuilder &n, Value x, int64_t axis, int64_t size) {
  if (n.failed())
    return x;
  Shape none(rankOf(x), 0);
  Shape growth = none;
  growth[axis] = size - shapeOf(x)[axis];
  return padOrCrop(n, x, 0, none, growth);
}

bool isKnownFalse(NodeBuilder &n, Value flags) {
  std::optional<HostTensor> any =
      n.evaluate(n.reduce(ScalarOp::Max, flatten(n, flags), {0}));
  return any && any->getInt(0) == 0;
}

Value applyBound(NodeBuilder &n, ScalarOp combiner, Value x, Operand bound) {
  if (bound.value || !isFloat(elementOf(x)) || std::isnan(bound.number))
    return n.binary(combiner, x, bound);
  // LLVM makes one instruction of the select, as of a Max or Min, unless the
  // bound is 0, whose sign it would lose.
  bool isLower = combiner == ScalarOp::Max;
  if (isLower && bound.number == 0)
    return n.unary(ScalarOp::Relu, x);
  return n.select(isLower ? n.le(x, bound) : n.ge(x, bound), bound, x);
}

Value bitcast(NodeBuilder &n, Value x, Type to) {
  if (elementOf(x) == to)
    return x;
  return n.apply("bitcast", x, n.getNamedAttr("to", TypeAttr::get(to)));
}

Value floorMod(NodeBuilder &n, Value a, Operand b) {
  Value rest = n.binary(ScalarOp::Rem, a, b);
  if (isUnsigned(elementOf(a)))
    return rest;
  Value divisor = b.value ? b.value : n.scalar(elementOf(a), b.number);
  Value opposite = n.ne(n.lt(rest, 0), n.lt(divisor, 0));
  Value whole = n.eq(rest, 0);
  Value zero = n.scalar(elementOf(a), 0);
  if (isFloat(elementOf(a)))
    zero = n.select(n.lt(divisor, 0), -0.0, zero);
  return n.select(whole, zero, n.select(opposite, n.add(rest, divisor), rest));
}

Value softplus(NodeBuilder &n, Value x) {
  // Above this the result rounds to x even in f64, and exp() still fits f32.
  constexpr double linearFrom = 40;
  Value curved = n.unary(ScalarOp::Log1p, n.exp(n.min(x, linearFrom)));
  return n.select(n.ge(x, linearFrom), x, curved);
}

Value elu(NodeBuilder &n, Value x, double alpha) {
  // The arm that is not taken must stay finite, or its gradient would be NaN.
  Value positive = n.gt(x, 0);
  Value below = n.unary(ScalarOp::Expm1, n.select(positive, 0, x));
  return n.select(positive, x, alpha == 1 ? below : n.mul(below, alpha));
}

Value logSoftmax(NodeBuilder &n, Value x, int64_t axis) {
  Value shifted = n.sub(x, n.reduce(ScalarOp::Max, x, axis, true));
  return n.sub(shifted, n.log(n.sum(n.exp(shifted), axis, true)));
}

Value cubicWeight(NodeBuilder &n, Value distance, double a) {
  Value d = n.abs(distance);
  Value inner = n.add(n.mul(n.sub(n.mul(d, a + 2), a + 3), n.mul(d, d)), 1);
  Value outer = n.mul(n.sub(n.mul(n.add(n.mul(n.sub(d, 5), d), 8), d), 4), a);
  return n.select(n.le(d, 1), inner, n.select(n.lt(d, 2), outer, 0));
}

Value findExtreme(NodeBuilder &n, ScalarOp combiner, Value x, int64_t axis,
                  bool last) {
  if (n.failed() ||
      !n.expect(shapeOf(x)[axis] > 0, "elements along axis " + Twine(axis) +
                                          ", found " + describe(x)))
    return x;
  int64_t size = shapeOf(x)[axis];
  Value found = n.eq(x, n.reduce(combiner, x, axis, true));
  if (isFloat(elementOf(x)))
    found = n.either(found, n.ne(x, x));
  // A vector holds twice as many positions of 32 bits.
  Type narrow = n.getIntegerType(llvm::isInt<32>(size) ? 32 : 64);
  Value positions = n.cast(n.iota(shapeOf(x), axis), narrow);
  return n.cast(n.reduce(last ? ScalarOp::Max : ScalarOp::Min,
                         n.select(found, positions, last ? 0 : size - 1), axis,
                         true),
                n.getI64Type());
}

static Values getRowStarts(NodeBuilder &n, Value rows, Value position) {
  Values starts(rankOf(rows), n.index(0));
  starts.front() = position;
  return starts;
}

Value readRow(NodeBuilder &n, Value rows, Value position) {
  if (n.failed())
    return rows;
  Shape shape(shapeOf(rows));
  shape.front() = 1;
  return squeeze(
      n, n.dynamicSlice(rows, getRowStarts(n, rows, position), shape), 0);
}

Value writeRow(NodeBuilder &n, Value rows, Value position, Value row) {
  if (n.failed())
    return rows;
  return n.dynamicUpdateSlice(rows, unsqueeze(n, row, 0),
                              getRowStarts(n, rows, position));
}

Values buildFor(NodeBuilder &n, Value count, ValueRange carried,
                function_ref<Values(Value, ValueRange)> body) {
  if (n.failed())
    return carried;
  auto loop = ForOp::create(n, carried.getTypes(), count, carried);
  OpBuilder::InsertionGuard guard(n);
  Block *block =
      n.createBlock(&loop.getBody(), {}, loop->getOperandTypes(),
                    SmallVector<Location>(carried.size() + 1, n.getLoc()));
  YieldOp::create(
      n, body(block->getArgument(0), block->getArguments().drop_front()));
  return loop.getResults();
}

void require(NodeBuilder &n, Value cond, const Twine &message) {
  std::optional<HostTensor> known = n.evaluate(cond);
  if (known && known->getInt(0) == 0)
    n.fail(message);
  if (!known && !n.failed())
    AssertOp::create(n, cond,
                     ("node '" + n.getNode().name + "' " + message).str());
}

Value applyOp(NodeBuilder &n, StringRef op, ArrayRef<Value> inputs,
              ArrayRef<Attribute> attributes) {
  if (n.failed())
    return inputs.front();
  const Node &outer = n.getNode();
  Node node{outer.name, op.str(), {}, {"result"}, attributes.vec(), {}, {}};
  LivePart live(Graph(), node.outputs);
  Scope scope = Scope::within(n.getScope());
  scope.opset = newestOpset;
  scope.live = &live;
  for (auto [i, input] : llvm::enumerate(inputs)) {
    node.inputs.push_back("input " + std::to_string(i));
    scope.values[node.inputs.back()] = input;
  }
  NodeBuilder inner(n, n.getImporter(), scope, node);
  inner.setLoc(n.getLoc());
  findOp(op, newestOpset)->convert(inner);
  if (!inner.failed())
    return inner.getResults().front();
  n.fail();
  return inputs.front();
}

} // namespace gcomp::onnx
