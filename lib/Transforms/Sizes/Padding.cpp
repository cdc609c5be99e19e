//===- Padding.cpp - Builds ops on tensors padded to their bounds ---------===//

#include "Padding.h"

#include "gcomp/Dialect/Exec/SizeOps.h"
#include "gcomp/Dialect/Graph/ControlOps.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

void Padding::fail(const Twine &message) {
  if (!failed())
    emitError(message);
  refused = true;
}

void Padding::defineInRange(const Size &name, Value value) {
  if (isDefined(name))
    fail("the size '" + name.getName() + "' is defined already");
  require(both(ge(value, name.lowest()), le(value, name.highest())));
  define(name, value);
}

Value Padding::valueOf(const Size &size) {
  std::string text = size.spell();
  if (Value known = values.lookup(text))
    return known;
  Size::Kind kind = size.getKind();
  if (kind == Size::Kind::Fixed || kind == Size::Kind::Invalid)
    return values[text] = index(size);
  if (kind == Size::Kind::Name) {
    fail("the size '" + size.getName() +
         "' is not known here; it holds only after its 'define_size', and in "
         "the same body");
    return index(0);
  }
  auto [left, right] = size.getOperands();
  Value a = valueOf(left);
  Value b = valueOf(right);
  if (kind != Size::Kind::Div)
    return values[text] = binary(kind == Size::Kind::Add   ? ScalarOp::Add
                                 : kind == Size::Kind::Mul ? ScalarOp::Mul
                                 : kind == Size::Kind::Min ? ScalarOp::Min
                                                           : ScalarOp::Max,
                                 a, b);
  // `div` rounds towards 0.
  Value quotient = div(a, b);
  if (left.lowest() < 0)
    quotient = sub(quotient, cast(gt(mul(quotient, b), a), getI64Type()));
  return values[text] = quotient;
}

SmallVector<Value> Padding::valuesOf(Sizes sizes) {
  return llvm::map_to_vector(sizes,
                             [&](const Size &size) { return valueOf(size); });
}

void Padding::limit(const Size &size, int64_t capacity) {
  if (size.lowest() > capacity)
    fail("a state has room for " + Twine(capacity) + " rows, and would need " +
         size.str());
  requireAtMost(size, capacity);
  capacities[size.spell()] = std::min(boundOf(size), capacity);
}

int64_t Padding::boundOf(const Size &size) const {
  auto found =
      size.isFixed() ? capacities.end() : capacities.find(size.spell());
  return found == capacities.end() ? size.highest() : found->second;
}

Shape Padding::boundsOf(Sizes sizes) const {
  return llvm::map_to_vector<6>(
      sizes, [&](const Size &size) { return boundOf(size); });
}

void Padding::require(Value holds) {
  AssertOp::create(*this, holds, "sizes do not fit", /*of_sizes=*/true);
}

void Padding::requireEqual(const Size &a, const Size &b) {
  if (a != b && a - b != 0 &&
      checked.insert(a.spell() + "=" + b.spell()).second)
    require(eq(valueOf(a), valueOf(b)));
}

void Padding::requireAtMost(const Size &a, const Size &b) {
  if (!a.isAtMost(b) && checked.insert(a.spell() + "<" + b.spell()).second)
    require(le(valueOf(a), valueOf(b)));
}

Value Padding::fit(Value data, Ints shape) {
  if (failed() || shapeOf(data) == shape)
    return data;
  Shape zeros(shape.size(), 0);
  Shape kept;
  Shape added;
  for (auto [from, to] : llvm::zip_equal(shapeOf(data), shape)) {
    kept.push_back(std::min(from, to));
    added.push_back(to - kept.back());
  }
  return pad(slice(data, zeros, kept), 0, zeros, added);
}

Value Padding::fitAxis(Value data, int64_t axis, int64_t length) {
  if (failed())
    return data;
  Shape shape(shapeOf(data));
  shape[axis] = length;
  return fit(data, shape);
}

void Padding::align(Padded &x, int64_t axis, const Size &size, int64_t length) {
  requireEqual(x.sizes[axis], size);
  x.sizes[axis] = size;
  x.data = fitAxis(x.data, axis, length);
}

int64_t Padding::alignAxes(MutableArrayRef<Padded> tensors, int64_t nth,
                           const Size &size, bool broadcasts) {
  int64_t length = boundOf(size);
  SmallVector<std::pair<Padded *, int64_t>> axes;
  for (Padded &x : tensors) {
    int64_t axis = std::ssize(x.sizes) - nth;
    if (failed() || axis < 0 || (broadcasts && x.sizes[axis] == 1))
      continue;
    axes.emplace_back(&x, axis);
    if (!size.isFixed())
      length = std::min(length, shapeOf(x.data)[axis]);
  }
  for (auto [x, axis] : axes)
    align(*x, axis, size, length);
  return length;
}

Shape Padding::alignBroadcast(MutableArrayRef<Padded> tensors, Sizes sizes,
                              int64_t skipped) {
  Shape shape;
  for (int64_t nth = std::ssize(sizes) + skipped; const Size &size : sizes)
    shape.push_back(alignAxes(tensors, nth--, size, true));
  return shape;
}

Value Padding::mask(const Padded &x, int64_t axis, Value fill) {
  if (failed() || x.sizes[axis].isFixed())
    return x.data;
  return exec::MaskOp::create(*this, x.data, valueOf(x.sizes[axis]), fill,
                              axis);
}

Value Padding::maskAll(Padded x, Value fill) {
  for (int64_t axis = 0; axis < std::ssize(x.sizes); ++axis)
    x.data = mask(x, axis, fill);
  return x.data;
}

Value Padding::identity(ScalarOp combiner, Value x) {
  Type element = elementOf(x);
  if (combiner == ScalarOp::Add || combiner == ScalarOp::Mul)
    return scalar(element, combiner == ScalarOp::Mul ? 1 : 0);
  if (combiner == ScalarOp::Min)
    return scalar(element, HUGE_VAL);
  // Integers saturate.
  return scalar(element, isBool(element) ? 0 : -HUGE_VAL);
}

Value repeat(Padding &b, Operation *op, ArrayRef<Padded> operands) {
  return b.apply(op->getName().stripDialect(),
                 llvm::map_to_vector(operands, std::mem_fn(&Padded::data)),
                 op->getAttrs());
}

} // namespace gcomp
