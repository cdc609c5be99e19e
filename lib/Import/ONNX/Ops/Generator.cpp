//===- Generator.cpp - Ops that make a tensor from a description ----------===//

#include "../OpTable.h"
#include "../Sizes/Distance.h"
#include "Idioms.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

static void convertConstant(NodeBuilder &n) {
  auto given = [&](const Attribute &attribute) {
    return n.hasAttr(attribute.name) && !attribute.name.starts_with("__");
  };
  if (!n.expect(llvm::count_if(n.getNode().attributes, given) == 1,
                "exactly one attribute, which holds its value"))
    return;
  StringRef name = llvm::find_if(n.getNode().attributes, given)->name;
  if (name == "value_int") {
    n.yield(n.index(n.intAttr(name)));
  } else if (name == "value_ints") {
    n.yield(n.indices(n.intsAttr(name)));
  } else if (name == "value_float") {
    n.yield(n.scalar(n.getF32Type(), n.floatAttr(name)));
  } else if (name == "value_floats") {
    ArrayRef<double> values = n.floatsAttr(name);
    n.yield(n.constant(HostTensor::ofFloats(
        RankedTensorType::get({std::ssize(values)}, n.getF32Type()), values)));
  } else if (name.starts_with("value_string")) {
    n.fail("has " +
           describeUnsupportedType(static_cast<int64_t>(DataType::String)));
  } else if (std::optional<HostTensor> data = n.tensorAttr(name)) {
    n.yield(n.constant(*data));
  }
}

static void convertConstantOfShape(NodeBuilder &n) {
  Sizes shape = n.sizesInput(0);
  Value value = n.scalar(n.getF32Type(), 0);
  if (n.hasAttr("value"))
    if (std::optional<HostTensor> data = n.tensorAttr("value"))
      value = n.reshape(n.constant(*data), {});
  n.yield(n.broadcast(value, shape));
}

static Size countRange(NodeBuilder &n, Value start, Value limit, Value delta) {
  std::optional<HostTensor> known = n.evaluate(delta);
  if (!n.expect(!known || known->getFloat(0) != 0, "a delta other than 0"))
    return 0;
  bool isReal = isFloat(elementOf(start));
  auto widen = [&](Value x) {
    return n.cast(x, isReal ? Type(n.getF64Type()) : n.getI64Type());
  };
  std::optional<Size> step = n.findSize(delta);
  Value distance = n.sub(widen(limit), widen(start));
  if (step && step->isFixed() && step->highest() > -maxElements) {
    int64_t stride = std::abs(step->highest());
    Value ahead = step->highest() < 0 ? n.neg(distance) : distance;
    if (std::optional<Size> length = findDistance(n, ahead))
      return (Size::max(*length, 0) - 1).floorDiv(stride) + 1;
    if (stride == 1 && !isReal)
      return n.toSize(ahead, "its length");
  }
  auto real = [&](Value x) { return n.cast(x, n.getF64Type()); };
  return n.toSize(n.unary(ScalarOp::Ceil, n.div(real(distance), real(delta))),
                  "its length");
}

static void convertRange(NodeBuilder &n) {
  n.widen();
  Value start = n.scalarInput(0);
  Value limit = n.scalarInput(1);
  Value delta = n.scalarInput(2);
  Type element = elementOf(start);
  if (!n.expect(elementOf(limit) == element, "bounds of one type, found " +
                                                 describe(start) + " and " +
                                                 describe(limit)))
    return;
  Size count = countRange(n, start, limit, delta);
  if (n.expect(count.highest() <= maxElements,
               "at most " + Twine(maxElements) + " elements"))
    n.yield(n.add(start, n.mul(ramp(n, count, element), delta)));
}

/// How far each element of the matrices `x` lies above the diagonal.
static Value getDiagonalNumbers(NodeBuilder &n, Value x) {
  return n.sub(n.iota(sizeOf(x, -1)), n.iota({sizeOf(x, -2), 1}));
}

static void convertEyeLike(NodeBuilder &n) {
  Value x = n.input(0);
  if (!n.expectRank(x, "an input", 2))
    return;
  Value ones = n.eq(getDiagonalNumbers(n, x), n.index(n.intAttr("k", 0)));
  n.yield(n.cast(ones, n.typeAttr("dtype", elementOf(x))));
}

static void convertTrilu(NodeBuilder &n) {
  Value x = n.input(0);
  if (!n.expectRank(x, "an input", 2, maxRank))
    return;
  Value diagonal = getDiagonalNumbers(n, x);
  Value k = n.has(1) ? n.scalarInput(1) : n.index(0);
  Value kept =
      n.boolAttr("upper", true) ? n.ge(diagonal, k) : n.le(diagonal, k);
  n.yield(n.select(kept, x, 0));
}

static void convertOneHot(NodeBuilder &n) {
  Value indices = n.cast(n.input(0), n.getI64Type());
  int64_t rank = rankOf(indices) + 1;
  int64_t axis = n.checkAxis(n.intAttr("axis", -1), rank);
  Value values = n.input(2);
  std::optional<HostTensor> given = n.evaluate(n.scalarInput(1));
  if (!n.expectShape(values, "values", {2}) ||
      !n.expect(!given || (given->getFloat(0) >= 0 &&
                           given->getFloat(0) <= maxElements),
                "a depth from 0 to " + Twine(maxElements)))
    return;
  Size depth = n.toSize(n.input(1), n.describeInput(1));
  if (n.opset() >= 11)
    indices =
        n.select(n.lt(indices, 0), n.add(indices, n.index(depth)), indices);
  Value hot = n.eq(unsqueeze(n, indices, axis),
                   alongAxis(n, n.iota({depth}), axis, rank));
  n.yield(n.select(hot, pick(n, values, 0, 1), pick(n, values, 0, 0)));
}

OpFamily getGeneratorOps() {
  static const OpEntry ops[] = {
      {"Constant", 1, 0, convertConstant,
       "sparse_value value value_float value_floats value_int value_ints "
       "value_string value_strings"},
      {"ConstantOfShape", 9, 1, convertConstantOfShape, "value", computed},
      {"EyeLike", 9, 1, convertEyeLike, "dtype k"},
      {"OneHot", 9, 3, convertOneHot, "axis", computed},
      {"Range", 11, 3, convertRange, "stash_type", computed},
      {"Trilu", 14, 2, convertTrilu, "upper"},
  };
  return ops;
}

} // namespace gcomp::onnx
