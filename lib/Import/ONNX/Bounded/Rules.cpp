//===- Rules.cpp - The ops that make and take bounded tensors -------------===//
//
// Most rules mask what lies past the length, let the op's own converter run at
// the bound, and say where the bounded axis went. A rule that does not apply
// gives false, and the node is refused.
//
//===----------------------------------------------------------------------===//

#include "Bounded.h"

#include "../NarrowTypes.h"
#include "../Ops/Idioms.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

#include <array>

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

using Rule = bool (*)(NodeBuilder &, const OpEntry &);

static Bounded getOperand(NodeBuilder &n, size_t i) {
  return Bounded::of(n.has(i) && isBounded(n.anyInput(i)) ? n.anyInput(i)
                                                          : n.input(i));
}

/// Whether no input but `i` is bounded, and that one is.
static bool isOnlyBounded(NodeBuilder &n, size_t i) {
  return n.has(i) && isBounded(n.anyInput(i)) &&
         llvm::count_if(n.getOperands(), isBounded) == 1;
}

/// Runs the op's converter with `data` for its first inputs. The results have
/// `length` along `axis`.
static bool convertAtBound(NodeBuilder &n, const OpEntry &entry,
                           ArrayRef<Value> data, int64_t axis, Value length) {
  Values operands(n.getOperands());
  Values replaced = operands;
  llvm::copy(data.take_front(operands.size()), replaced.begin());
  n.setOperands(replaced);
  if (!n.failed())
    entry.convert(n);
  n.setOperands(operands);
  n.yield(llvm::map_to_vector(n.getResults(), [&](Value result) {
    return Bounded{result, axis, length}.wrap(n);
  }));
  return true;
}

static void requireFit(NodeBuilder &n, Value holds) {
  require(n, holds, "has operands whose lengths do not fit");
}

/// Gives `parts` one rank, and along the bounded axis one length and bound,
/// as broadcasting does. False unless that is the same axis in all of them.
static bool align(NodeBuilder &n, MutableArrayRef<Bounded> parts) {
  int64_t rank = 0;
  for (const Bounded &part : parts)
    rank = std::max(rank, rankOf(part.data));
  std::optional<int64_t> axis;
  for (Bounded &part : parts) {
    int64_t added = rank - rankOf(part.data);
    part.data = reshapeAxes(n, part.data, 0, 0, Shape(added, 1));
    if (part.length && axis.value_or(part.axis + added) != part.axis + added)
      return false;
    if (part.length)
      axis = part.axis + added;
  }
  if (!axis || n.failed())
    return false;

  Value length;
  int64_t bound = 0;
  for (Bounded &part : parts) {
    part.axis = *axis;
    if (!part.length && part.getBound() == 1)
      continue;
    if (!part.length)
      part.length = n.index(part.getBound());
    bound = std::max(bound, part.getBound());
    if (!length || !n.evaluate(length))
      length = !length || length == part.length || n.evaluate(part.length)
                   ? part.length
                   : n.select(n.eq(length, 1), part.length, length);
  }
  for (Bounded &part : parts) {
    if (part.length && (part.length != length || part.getBound() != bound)) {
      Value repeats = n.eq(part.length, 1);
      requireFit(n, n.either(repeats, n.eq(part.length, length)));
      Value whole = resizeAxis(n, part.data, *axis, bound);
      part.data = n.select(repeats, n.sliceAxis(whole, *axis, 0, 1), whole);
    }
    Shape shape(shapeOf(part.data));
    if (n.failed())
      return false;
    shape[*axis] = bound;
    part.data = n.broadcast(part.data, shape);
    part.length = length;
  }
  return !n.failed();
}

static SmallVector<Bounded> getOperands(NodeBuilder &n) {
  return llvm::map_to_vector(llvm::seq(n.inputCount()),
                             [&](size_t i) { return getOperand(n, i); });
}

//===----------------------------------------------------------------------===//
// Ops that make a length
//===----------------------------------------------------------------------===//

static bool isData(NodeBuilder &n, size_t i) {
  return llvm::none_of(n.getOperands(), isBounded) && !n.evaluate(n.input(i));
}

/// The row-major positions where `x` is not zero, and then zeros.
static Bounded findPositions(NodeBuilder &n, Value x) {
  int64_t bound = countOf(x);
  Value flags = n.cast(flatten(n, x), n.getI1Type());
  Value ones = n.cast(flags, n.getI64Type());
  Value ranks = n.sub(n.apply("cumsum", ones, n.attribute("axis", 0)), 1);
  // The other positions go to one slot past the end.
  Value slots = n.scatter(n.splat(n.getI64Type(), {bound + 1}, 0),
                          n.select(flags, ranks, bound), n.iota({bound}), 0);
  return {n.sliceAxis(slots, 0, 0, bound), 0, n.sum(ones, {0})};
}

static bool convertNonZero(NodeBuilder &n, const OpEntry &) {
  if (!isData(n, 0))
    return false;
  Bounded found = findPositions(n, n.input(0));
  Value coordinates = getCoordinates(n, found.data, shapeOf(n.input(0)));
  n.yield(Bounded{coordinates, 1, found.length}.wrap(n));
  return true;
}

static bool convertCompress(NodeBuilder &n, const OpEntry &) {
  if (!isData(n, 1))
    return false;
  Value x = n.hasAttr("axis") ? n.input(0) : flatten(n, n.input(0));
  int64_t axis = n.checkAxis(n.intAttr("axis", 0), rankOf(x));
  Bounded found = findPositions(n, n.input(1));
  n.yield(Bounded{n.gather(x, found.data, axis), axis, found.length}.wrap(n));
  return true;
}

namespace {
/// A shape, with the bound for the one size that may vary.
struct BoundedShape {
  Shape sizes;
  int64_t axis = 0;
  Value length;
};
} // namespace

static std::optional<BoundedShape> readShape(NodeBuilder &n, size_t i) {
  std::optional<Range> range =
      n.has(i) ? findRange(n, n.anyInput(i)) : std::nullopt;
  if (!range)
    return std::nullopt;
  BoundedShape shape{range->highest, 0, {}};
  for (int64_t axis = 0; axis < std::ssize(shape.sizes); ++axis) {
    if (range->lowest[axis] == range->highest[axis])
      continue;
    if (shape.length)
      return std::nullopt;
    shape.axis = axis;
    shape.length = pick(n, flatten(n, n.indexInput(i)), 0, axis);
  }
  return shape;
}

static bool convertExpand(NodeBuilder &n, const OpEntry &) {
  std::optional<BoundedShape> to = readShape(n, 1);
  if (!to || !(to->length || isOnlyBounded(n, 0)))
    return false;
  std::array parts = {
      getOperand(n, 0),
      Bounded{n.splat(n.getI1Type(), to->sizes, 0), to->axis, to->length}};
  if (!align(n, parts))
    return false;
  Ints shape = shapeOf(parts[1].data);
  parts[0].data = n.broadcast(
      parts[0].data,
      broadcastShapes(shapeOf(parts[0].data), shape).value_or(Shape(shape)));
  n.yield(parts[0].wrap(n));
  return true;
}

/// Either a fixed part of the other axes, or a prefix of one axis.
static bool convertSlice(NodeBuilder &n, const OpEntry &entry) {
  if (n.inputCount() < 3 ||
      llvm::any_of(n.getOperands().drop_front(), isBounded))
    return false;
  Bounded x = getOperand(n, 0);
  std::optional<BoundedShape> ends = readShape(n, 2);
  if (!ends || !(x.length || ends->length))
    return false;
  Shape axes = n.checkAxes(n.has(3) ? n.knownInts(3)
                                    : axisRange(0, std::ssize(ends->sizes)),
                           rankOf(x.data));
  if (!ends->length && !llvm::is_contained(axes, x.axis))
    return convertAtBound(n, entry, x.data, x.axis, x.length);

  auto holds = [&](size_t i, int64_t value) {
    std::optional<HostTensor> known = n.evaluate(n.indexInput(i));
    return known && known->size() == 1 && known->getInt(0) == value;
  };
  if (axes.size() != 1 || ends->sizes.size() != 1 || ends->sizes[0] < 0 ||
      (x.length && axes[0] != x.axis) || !holds(1, 0) ||
      (n.has(4) && !holds(4, 1)))
    return false;
  int64_t size = shapeOf(x.data)[axes[0]];
  Value length = n.min(n.reshape(n.indexInput(2), {}),
                       x.length ? x.length : n.index(size));
  Value data = n.sliceAxis(x.data, axes[0], 0, std::min(size, ends->sizes[0]));
  n.yield(Bounded{data, axes[0], length}.wrap(n));
  return true;
}

//===----------------------------------------------------------------------===//
// Ops that keep a length
//===----------------------------------------------------------------------===//

/// Past the length, every operand is 1, by which an integer can be divided.
static bool convertElementwise(NodeBuilder &n, const OpEntry &entry) {
  SmallVector<Bounded> parts = getOperands(n);
  if (!align(n, parts))
    return false;
  Values data;
  for (auto [part, given] : llvm::zip_equal(parts, n.getOperands())) {
    // An exponent of 2, say, is worth keeping in sight.
    bool isNumber =
        !isBounded(given) && countOf(given) == 1 && n.evaluate(given);
    data.push_back(isNumber ? given : part.mask(n, 1));
  }
  return convertAtBound(n, entry, data, parts[0].axis, parts[0].length);
}

/// Elementwise in the first input.
static bool convertUnary(NodeBuilder &n, const OpEntry &entry) {
  Bounded x = getOperand(n, 0);
  return isOnlyBounded(n, 0) &&
         convertAtBound(n, entry, x.mask(n, 1), x.axis, x.length);
}

static bool convertCastLike(NodeBuilder &n, const OpEntry &entry) {
  Bounded x = getOperand(n, 0);
  return convertAtBound(n, entry, {x.data, getOperand(n, 1).data}, x.axis,
                        x.length);
}

static bool convertTranspose(NodeBuilder &n, const OpEntry &entry) {
  Bounded x = getOperand(n, 0);
  Shape perm = n.checkAxes(n.intsAttr("perm"), rankOf(x.data));
  int64_t axis = perm.empty() ? rankOf(x.data) - 1 - x.axis
                              : llvm::find(perm, x.axis) - perm.begin();
  return convertAtBound(n, entry, x.data, axis, x.length);
}

static int64_t countBefore(Ints axes, int64_t axis) {
  return llvm::count_if(axes, [&](int64_t other) { return other < axis; });
}

static bool convertSqueeze(NodeBuilder &n, const OpEntry &entry) {
  if (!isOnlyBounded(n, 0))
    return false;
  Bounded x = getOperand(n, 0);
  Shape axes = n.checkAxes(n.knownIntsOrAttr(1, "axes").value_or(Shape()),
                           rankOf(x.data));
  return !axes.empty() && !llvm::is_contained(axes, x.axis) &&
         convertAtBound(n, entry, x.data, x.axis - countBefore(axes, x.axis),
                        x.length);
}

static bool convertUnsqueeze(NodeBuilder &n, const OpEntry &entry) {
  if (!isOnlyBounded(n, 0))
    return false;
  Bounded x = getOperand(n, 0);
  Shape axes = n.knownIntsOrAttr(1, "axes").value_or(Shape());
  axes =
      n.checkAxes(axes, rankOf(x.data) + std::min(std::ssize(axes), maxRank));
  llvm::sort(axes);
  for (int64_t added : axes)
    x.axis += added <= x.axis ? 1 : 0;
  return convertAtBound(n, entry, x.data, x.axis, x.length);
}

static bool convertSplit(NodeBuilder &n, const OpEntry &entry) {
  Bounded x = getOperand(n, 0);
  return isOnlyBounded(n, 0) &&
         n.checkAxis(n.intAttr("axis", 0), rankOf(x.data)) != x.axis &&
         convertAtBound(n, entry, x.data, x.axis, x.length);
}

static bool convertConcat(NodeBuilder &n, const OpEntry &entry) {
  SmallVector<Bounded> parts = getOperands(n);
  if (!llvm::all_of(n.getOperands(), isBounded) || !align(n, parts) ||
      n.checkAxis(n.intAttr("axis"), rankOf(parts[0].data)) == parts[0].axis)
    return false;
  // Unlike an elementwise op, it does not repeat a single slice.
  for (Value operand : n.getOperands())
    if (Value length = Bounded::of(operand).length; length != parts[0].length)
      requireFit(n, n.eq(length, parts[0].length));
  return convertAtBound(
      n, entry,
      llvm::map_to_vector(parts, [](const Bounded &x) { return x.data; }),
      parts[0].axis, parts[0].length);
}

/// What lies past the length must stay at the end of its axis. So the axes
/// before that keep their elements, and it can only absorb those after it.
static bool convertReshape(NodeBuilder &n, const OpEntry &) {
  std::optional<BoundedShape> to = readShape(n, 1);
  if (!to || !isOnlyBounded(n, 0))
    return false;
  Bounded x = getOperand(n, 0);
  Ints from = shapeOf(x.data);
  SmallVector<int64_t> open;
  for (auto [axis, size] : llvm::enumerate(to->sizes)) {
    auto at = static_cast<int64_t>(axis);
    bool copies = size == 0 && !n.boolAttr("allowzero") && axis < from.size();
    if (to->length ? at == to->axis : size == -1 || (copies && at == x.axis))
      open.push_back(at);
    else if (copies && at == x.axis)
      return false;
    else if (copies)
      size = from[axis];
  }
  if (open.size() != 1)
    return false;
  int64_t axis = open.front();
  to->sizes[axis] = 1;
  if (!isValidShape(to->sizes))
    return false;
  int64_t before = product(from.drop_front(x.axis + 1));
  int64_t after = product(Ints(to->sizes).drop_front(axis + 1));
  if (after == 0 || before % after != 0 ||
      product(from.take_front(x.axis)) !=
          product(Ints(to->sizes).take_front(axis)))
    return false;
  int64_t factor = before / after;
  Value length = factor == 1 ? x.length : n.mul(x.length, factor);
  if (to->length)
    requireFit(n, n.eq(to->length, length));
  to->sizes[axis] = x.getBound() * factor;
  n.yield(Bounded{n.reshape(x.data, to->sizes), axis, length}.wrap(n));
  return true;
}

static bool convertGather(NodeBuilder &n, const OpEntry &entry) {
  Bounded x = getOperand(n, 0);
  Bounded indices = getOperand(n, 1);
  int64_t axis = n.checkAxis(n.intAttr("axis", 0), rankOf(x.data));
  if (!x.length)
    return convertAtBound(n, entry, {x.data, indices.mask(n, 0)},
                          axis + indices.axis, indices.length);
  int64_t moved = axis < x.axis ? rankOf(indices.data) - 1 : 0;
  return !indices.length && axis != x.axis &&
         convertAtBound(n, entry, x.data, x.axis + moved, x.length);
}

static bool convertGatherND(NodeBuilder &n, const OpEntry &entry) {
  Bounded indices = getOperand(n, 1);
  return isOnlyBounded(n, 1) && n.intAttr("batch_dims", 0) == 0 &&
         indices.axis < rankOf(indices.data) - 1 &&
         convertAtBound(n, entry, {n.input(0), indices.mask(n, 0)},
                        indices.axis, indices.length);
}

/// Selected rows times a matrix, as in a mixture of experts.
static bool convertProduct(NodeBuilder &n, const OpEntry &entry) {
  Bounded x = getOperand(n, 0);
  return isOnlyBounded(n, 0) && x.axis < rankOf(x.data) - 1 &&
         rankOf(n.input(1)) == 2 && !n.boolAttr("transA") &&
         (!n.has(2) || rankOf(n.input(2)) < 2) &&
         convertAtBound(n, entry, x.mask(n, 0), x.axis, x.length);
}

//===----------------------------------------------------------------------===//
// Ops that give a fixed shape again
//===----------------------------------------------------------------------===//

static bool convertShape(NodeBuilder &n, const OpEntry &) {
  Bounded x = getOperand(n, 0);
  Values sizes;
  for (int64_t size : shapeOf(x.data))
    sizes.push_back(n.index(size));
  sizes[x.axis] = x.length;
  auto [start, end] = readAxisSpan(n, rankOf(x.data));
  n.yield(start == end
              ? n.indices({})
              : stack(n, ValueRange(sizes).slice(start, end - start), 0));
  return true;
}

static bool convertSize(NodeBuilder &n, const OpEntry &) {
  Bounded x = getOperand(n, 0);
  n.yield(n.mul(x.length, countOf(x.data) / x.getBound()));
  return true;
}

static bool convertReduce(NodeBuilder &n, const OpEntry &entry) {
  if (!isOnlyBounded(n, 0))
    return false;
  Bounded x = getOperand(n, 0);
  Type element = elementOf(x.data);
  Shape axes = n.checkAxes(n.knownIntsOrAttr(1, "axes").value_or(Shape()),
                           rankOf(x.data));
  if (axes.empty() && !n.boolAttr("noop_with_empty_axes"))
    axes = axisRange(0, rankOf(x.data));
  bool keepdims = n.boolAttr("keepdims", true);
  if (!llvm::is_contained(axes, x.axis))
    return convertAtBound(n, entry, x.mask(n, 1),
                          x.axis - (keepdims ? 0 : countBefore(axes, x.axis)),
                          x.length);
  if (entry.name == "ReduceMean") {
    Type wide = isHalf(element)    ? n.getF32Type()
                : isFloat(element) ? element
                                   : n.getI64Type();
    Value count =
        n.mul(x.length, product(llvm::map_to_vector(axes, [&](int64_t axis) {
                return axis == x.axis ? 1 : shapeOf(x.data)[axis];
              })));
    Value sum = n.sum(n.cast(x.mask(n, 0), wide), axes, keepdims);
    count = isFloat(element) ? n.cast(count, wide) : n.max(count, 1);
    n.yield(n.cast(n.div(sum, count), element));
    return true;
  }
  double lowest = isBool(element) ? 0 : -infinity;
  double neutral = llvm::StringSwitch<double>(entry.name)
                       .Case("ReduceMax", lowest)
                       .Case("ReduceMin", infinity)
                       .Case("ReduceProd", 1)
                       .Default(0);
  return convertAtBound(n, entry, x.mask(n, neutral), 0, {});
}

/// The indices past the length address a further row, which is then dropped.
static bool convertScatterND(NodeBuilder &n, const OpEntry &) {
  Bounded data = getOperand(n, 0);
  Bounded indices = getOperand(n, 1);
  Bounded updates = getOperand(n, 2);
  int64_t last = rankOf(indices.data) - 1;
  if (data.length || !indices.length || !updates.length ||
      indices.axis == last || updates.axis != indices.axis ||
      rankOf(data.data) == 0 || shapeOf(indices.data).back() == 0)
    return false;
  requireFit(n, n.eq(indices.length, updates.length));
  int64_t rows = shapeOf(data.data)[0];
  Value all = n.cast(indices.mask(n, 0), n.getI64Type());
  // No index of the model may reach that row, from either end.
  Bounded row = indices;
  row.data = n.sliceAxis(all, last, 0, 1);
  row.data = n.select(n.lt(row.data, 0), n.add(row.data, rows), row.data);
  row.data = n.select(isBelow(n, row.data, rows), row.data, rows + 1);
  all = n.select(n.eq(n.iota({shapeOf(indices.data).back()}), 0),
                 row.mask(n, static_cast<double>(rows)), all);
  Value result = applyOp(
      n, "ScatterND",
      {resizeAxis(n, data.data, 0, rows + 1), all,
       resizeAxis(n, updates.mask(n, 0), updates.axis, indices.getBound())},
      n.getNode().attributes);
  n.yield(n.sliceAxis(result, 0, 0, rows));
  return true;
}

static Rule findRule(StringRef op, bool readsBounded) {
  static const auto rules = [] {
    llvm::StringMap<Rule> byName;
    auto add = [&](StringRef names, Rule rule) {
      for (StringRef name : llvm::split(names, ' '))
        byName[name] = rule;
    };
    add("Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater "
        "GreaterOrEqual Less LessOrEqual Max Mean Min Mod Mul Or Pow PRelu Sub "
        "Sum Where Xor",
        convertElementwise);
    add("Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Cast Ceil Celu Clip "
        "Cos Cosh Elu Erf Exp Expm1 Floor Gelu HardSigmoid HardSwish Identity "
        "IsInf IsNaN LeakyRelu Log Log1p Mish Neg Not Reciprocal Relu Round "
        "Selu Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Swish Tan Tanh",
        convertUnary);
    add("ReduceL1 ReduceL2 ReduceLogSum ReduceMax ReduceMean ReduceMin "
        "ReduceProd ReduceSum ReduceSumSquare",
        convertReduce);
    add("Gemm MatMul", convertProduct);
    add("CastLike", convertCastLike);
    add("Concat", convertConcat);
    add("Gather", convertGather);
    add("GatherND", convertGatherND);
    add("Reshape", convertReshape);
    add("ScatterND", convertScatterND);
    add("Shape", convertShape);
    add("Size", convertSize);
    add("Split", convertSplit);
    add("Squeeze", convertSqueeze);
    add("Transpose", convertTranspose);
    add("Unsqueeze", convertUnsqueeze);
    return byName;
  }();
  return llvm::StringSwitch<Rule>(op)
      .Case("Compress", convertCompress)
      .Case("Expand", convertExpand)
      .Case("NonZero", convertNonZero)
      .Case("Slice", convertSlice)
      .Default(readsBounded ? rules.lookup(op) : nullptr);
}

bool convertIfBounded(NodeBuilder &n, const OpEntry &entry) {
  const Value *found = llvm::find_if(n.getOperands(), isBounded);
  Value bounded = found == n.getOperands().end() ? Value() : *found;
  bool isNarrow = llvm::any_of(n.getOperands(), NarrowType::of) ||
                  (entry.name == "Cast" && NarrowType::find(n.intAttr("to")));
  Rule rule = isNarrow ? nullptr : findRule(entry.name, bounded != nullptr);
  if ((rule && rule(n, entry)) || n.failed())
    return true;
  if (!bounded)
    return false;
  reportBounded(n.getImporter(), bounded, n.getLoc(), "this");
  n.fail();
  return true;
}

} // namespace gcomp::onnx
