//===- Generator.cpp - Ops that make a tensor from a description ----------===//

#include "../OpTable.h"
#include "Idioms.h"

#include <cmath>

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
  Shape shape = n.knownInts(0);
  Value value = n.scalar(n.getF32Type(), 0);
  if (n.hasAttr("value"))
    if (std::optional<HostTensor> data = n.tensorAttr("value"))
      value = n.reshape(n.constant(*data), {});
  n.yield(n.broadcast(value, shape));
}

/// The number of elements of a Range, which may begin at a run-time integer.
static int64_t countRange(NodeBuilder &n) {
  if (isFloat(elementOf(n.input(0)))) {
    SmallVector<double> bounds;
    for (size_t i : {0, 1, 2})
      bounds.append(n.knownFloats(i));
    if (n.failed() || !n.expect(bounds[2] != 0, "a delta other than 0"))
      return 0;
    double count = std::ceil((bounds[1] - bounds[0]) / bounds[2]);
    if (!n.expect(count <= maxElements,
                  "at most " + Twine(maxElements) + " elements"))
      return 0;
    return static_cast<int64_t>(std::max(count, 0.0));
  }
  int64_t delta = n.knownInt(2);
  if (!n.expect(delta != 0, "a delta other than 0"))
    return 0;
  int64_t sign = delta < 0 ? -1 : 1;
  std::optional<int64_t> distance =
      findKnownSum(n, {{n.input(1), 0, sign}, {n.input(0), 0, -sign}});
  if (!distance) {
    n.knownInput(0);
    n.knownInput(1);
  }
  if (!distance || *distance <= 0)
    return 0;
  return (sign * ((*distance - 1) / delta)) + 1;
}

static void convertRange(NodeBuilder &n) {
  n.widen();
  Value start = n.scalarInput(0);
  Value limit = n.scalarInput(1);
  Value delta = n.scalarInput(2);
  Type element = elementOf(start);
  if (n.expect(elementOf(limit) == element, "bounds of one type, found " +
                                                describe(start) + " and " +
                                                describe(limit)))
    n.yield(n.add(start, n.mul(ramp(n, countRange(n), element), delta)));
}

/// How far each element of a matrix of `shape` lies above the diagonal.
static Value getDiagonalNumbers(NodeBuilder &n, Ints shape) {
  return n.sub(n.iota({shape[1]}), n.iota({shape[0], 1}));
}

static void convertEyeLike(NodeBuilder &n) {
  Value x = n.input(0);
  if (!n.expectRank(x, "an input", 2))
    return;
  Value ones =
      n.eq(getDiagonalNumbers(n, shapeOf(x)), n.index(n.intAttr("k", 0)));
  n.yield(n.cast(ones, n.typeAttr("dtype", elementOf(x))));
}

static void convertTrilu(NodeBuilder &n) {
  Value x = n.input(0);
  if (!n.expectRank(x, "an input", 2, maxRank))
    return;
  Value diagonal = getDiagonalNumbers(n, shapeOf(x).take_back(2));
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
  n.scalarInput(1);
  SmallVector<double> given = n.knownFloats(1);
  if (!n.expectShape(values, "values", {2}) ||
      !n.expect(given[0] >= 0 && given[0] <= maxElements,
                "a depth from 0 to " + Twine(maxElements)))
    return;
  auto depth = static_cast<int64_t>(given[0]);
  if (n.opset() >= 11)
    indices = n.select(n.lt(indices, 0), n.add(indices, depth), indices);
  Value hot = n.eq(unsqueeze(n, indices, axis),
                   alongAxis(n, n.iota({depth}), axis, rank));
  n.yield(n.select(hot, pick(n, values, 0, 1), pick(n, values, 0, 0)));
}

OpFamily getGeneratorOps() {
  static const OpEntry ops[] = {
      {"Constant", 1, 0, convertConstant,
       "sparse_value value value_float value_floats value_int value_ints "
       "value_string value_strings"},
      {"ConstantOfShape", 9, 1, convertConstantOfShape, "value",
       "Known: the shape."},
      {"EyeLike", 9, 1, convertEyeLike, "dtype k"},
      {"OneHot", 9, 3, convertOneHot, "axis", "Known: `depth`."},
      {"Range", 11, 3, convertRange, "stash_type",
       "Known: all inputs; for integers, `delta` and `limit - start`."},
      {"Trilu", 14, 2, convertTrilu, "upper"},
  };
  return ops;
}

} // namespace gcomp::onnx
