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

Sizes joinSizes(ArrayRef<SizeList> parts) {
  Sizes joined;
  for (const SizeList &part : parts)
    joined.append(part);
  return joined;
}

Sizes sizesFrom(Value x, int64_t first) {
  return Sizes(SizeRef(sizesOf(x)).drop_front(std::min(first, rankOf(x))));
}

Sizes sizesBefore(Value x, int64_t end) {
  return Sizes(SizeRef(sizesOf(x)).take_front(end));
}

int64_t multiplySizes(int64_t a, int64_t b) {
  int64_t result = 0;
  if (llvm::MulOverflow(a, b, result) || result > maxElements)
    return maxElements + 1;
  return result;
}

Value flatten(NodeBuilder &n, Value x) { return n.reshape(x, totalOf(x)); }

Value reshapeAxes(NodeBuilder &n, Value x, int64_t first, int64_t end,
                  const SizeList &sizes) {
  if (n.failed())
    return x;
  return n.reshape(
      x, joinSizes({sizesBefore(x, first), sizes, sizesFrom(x, end)}));
}

Value flattenFrom(NodeBuilder &n, Value x, int64_t first) {
  if (n.failed())
    return x;
  return reshapeAxes(n, x, first, rankOf(x), productOf(sizesFrom(x, first)));
}

Value alongAxis(NodeBuilder &n, Value x, int64_t axis, int64_t rank) {
  if (n.failed())
    return x;
  Sizes shape(rank - axis, 1);
  shape.front() = totalOf(x);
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
  if (n.failed() || sizeOf(x, axis).highest() < 2)
    return x;
  Size size = sizeOf(x, axis);
  return n.sliceAxis(x, axis, size - 1, size, -1);
}

Value repeatEach(NodeBuilder &n, Value x, int64_t axis, const Size &times) {
  if (n.failed() || times == 1)
    return x;
  Sizes shape = sizesOf(x);
  Size size = shape[axis] * times;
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

Value padOrCrop(NodeBuilder &n, Value x, Operand value, const SizeList &low,
                const SizeList &high) {
  if (n.failed())
    return x;
  Sizes before;
  Sizes after;
  Sizes starts;
  Sizes sizes;
  for (auto [size, first, last] : llvm::zip_equal(sizesOf(x), low, high)) {
    before.push_back(Size::max(first, 0));
    after.push_back(Size::max(last, 0));
    starts.push_back(Size::max(0 - first, 0));
    sizes.push_back(size + first + last);
  }
  return n.slice(n.pad(x, value, before, after), starts, sizes);
}

Value resizeAxis(NodeBuilder &n, Value x, int64_t axis, const Size &size) {
  if (n.failed())
    return x;
  Sizes none(rankOf(x));
  Sizes growth = none;
  growth[axis] = size - sizeOf(x, axis);
  return padOrCrop(n, x, 0, none, growth);
}

/// The size that `a` and `b` broadcast to, if they do.
static Size broadcastSize(const Size &a, const Size &b) {
  if (a == b || b == 1)
    return a;
  if (!a.mayEqual(1) || !b.mayEqual(1))
    return a.mayEqual(1) ? b : b.mayEqual(1) ? a : unifySizes(a, b).value_or(b);
  return a == 1 ? b : Size::max(a, b) * Size::min(Size::min(a, b), 1);
}

/// Makes `axis` as long as `size`, if it varies and is 1.
static Value stretch(NodeBuilder &n, Value x, int64_t axis, const Size &size) {
  Size own = n.failed() ? size : sizeOf(x, axis);
  if (own == size || own.isFixed() || !own.mayEqual(1))
    return x;
  Value length = n.index(own);
  n.checkSizes(n.either(n.eq(length, 1), n.eq(length, n.index(size))),
               "shapes that broadcast");
  return n.gather(x, n.min(n.iota(size), n.index(own - 1)), axis);
}

Value expand(NodeBuilder &n, Value x, const SizeList &shape) {
  int64_t added = std::max<int64_t>(std::ssize(shape) - rankOf(x), 0);
  Sizes sizes = joinSizes({Sizes(added, 1), sizesOf(x)});
  int64_t first = std::ssize(sizes) - std::ssize(shape);
  for (int64_t axis = first; axis < std::ssize(sizes); ++axis) {
    const Size &wanted = shape[axis - first];
    sizes[axis] = broadcastSize(sizes[axis], wanted);
    if (!wanted.isFixed() && wanted != sizes[axis]) {
      Value length = n.index(wanted);
      n.checkSizes(
          n.either(n.eq(length, 1), n.eq(length, n.index(sizes[axis]))),
          "shapes that broadcast");
    } else if (wanted != 1 && wanted != sizes[axis]) {
      n.expectEqual(sizes[axis], wanted,
                    "shapes that broadcast, found " + describe(x) + " and " +
                        formatSizes(shape));
    }
    if (axis >= added)
      x = stretch(n, x, axis - added, sizes[axis]);
  }
  return n.broadcast(x, sizes);
}

void alignInputs(NodeBuilder &n) {
  const SizeNames &names = n.getImporter().getNames();
  if (names.count() == 0)
    return;
  Values inputs = n.inputs();
  // By axis, counted from the end.
  Sizes common(maxRank, 1);
  for (Value x : inputs)
    for (int64_t i = 0; i < rankOf(x); ++i)
      common[i] = broadcastSize(common[i], sizeOf(x, -1 - i));
  for (Value &x : inputs)
    for (int64_t axis = 0; axis < rankOf(x); ++axis)
      if (names.followsFromData(sizeOf(x, axis)))
        x = stretch(n, x, axis, common[rankOf(x) - 1 - axis]);
  n.setOperands(inputs);
}

Value getRowMajorPositions(NodeBuilder &n, const SizeList &shape) {
  if (!isVarying(shape))
    return n.reshape(n.iota(productOf(shape)), shape);
  Value positions = n.iota(shape, 0);
  for (int64_t axis = 1; axis < std::ssize(shape); ++axis)
    positions =
        n.add(n.mul(positions, n.index(shape[axis])), n.iota(shape, axis));
  return positions;
}

bool isKnownFalse(NodeBuilder &n, Value flags) {
  std::optional<HostTensor> any =
      n.evaluate(n.reduce(ScalarOp::Max, flags, axisRange(0, rankOf(flags))));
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
  Value shifted = n.add(rest, divisor);
  if (!isFloat(elementOf(a)))
    return n.select(n.both(opposite, n.ne(rest, 0)), shifted, rest);
  Value zero = n.select(n.lt(divisor, 0), -0.0, n.scalar(elementOf(a), 0));
  return n.select(n.eq(rest, 0), zero, n.select(opposite, shifted, rest));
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
  if (n.failed() || !n.expectAtMost(1, sizeOf(x, axis),
                                    "elements along axis " + Twine(axis) +
                                        ", found " + describe(x)))
    return x;
  int64_t size = sizeOf(x, axis).highest();
  Value found = n.eq(x, n.reduce(combiner, x, axis, true));
  if (isFloat(elementOf(x)))
    found = n.either(found, n.ne(x, x));
  // A vector holds twice as many positions of 32 bits.
  Type narrow = n.getIntegerType(llvm::isInt<32>(size) ? 32 : 64);
  Value positions = n.cast(n.iota(sizesOf(x), axis), narrow);
  return n.cast(n.reduce(last ? ScalarOp::Max : ScalarOp::Min,
                         n.select(found, positions, last ? 0 : size - 1), axis,
                         true),
                n.getI64Type());
}

Value getCondition(NodeBuilder &n, Value value) {
  if (!n.expect(isTensor(value.getType()) && isBool(elementOf(value)) &&
                    totalOf(value).mayEqual(1),
                "one bool as a condition, found " + describe(value)))
    return n.scalar(n.getI1Type(), 0);
  return n.reshape(value, {});
}

std::optional<int64_t> findKnown(NodeBuilder &n, Value scalar) {
  if (std::optional<HostTensor> known = n.evaluate(scalar))
    return known->getInt(0);
  return std::nullopt;
}

void moveBlock(Block *block, Region &region) {
  region.getBlocks().splice(region.end(), block->getParent()->getBlocks(),
                            block);
}

void inlineBlock(NodeBuilder &n, Block *block) {
  n.getInsertionBlock()->getOperations().splice(n.getInsertionPoint(),
                                                block->getOperations());
}

static Values getRowStarts(NodeBuilder &n, Value rows, Value position) {
  Values starts(rankOf(rows), n.index(0));
  starts.front() = position;
  return starts;
}

Value readRow(NodeBuilder &n, Value rows, Value position) {
  if (n.failed())
    return rows;
  Sizes shape = sizesOf(rows);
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

Values buildWhile(NodeBuilder &n, ValueRange carried,
                  function_ref<Value(ValueRange)> test,
                  function_ref<Values(ValueRange)> body) {
  if (n.failed())
    return carried;
  auto loop = WhileOp::create(n, carried.getTypes(), carried);
  OpBuilder::InsertionGuard guard(n);
  auto enter = [&](Region &region) {
    SmallVector<Location> locations(carried.size(), n.getLoc());
    return n.createBlock(&region, {}, loop.getResultTypes(), locations)
        ->getArguments();
  };
  YieldOp::create(n, test(enter(loop.getCond())));
  YieldOp::create(n, body(enter(loop.getBody())));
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

Attribute makeFloatAttribute(StringRef name, double value) {
  Attribute attribute;
  attribute.name = name;
  attribute.kind = Attribute::Kind::Floats;
  attribute.floats = {value};
  return attribute;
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
