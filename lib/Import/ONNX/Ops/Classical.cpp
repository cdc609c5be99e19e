//===- Classical.cpp - What the ops of ai.onnx.ml share -------------------===//

#include "Classical.h"

#include "../GraphImporter.h"

#include <numbers>

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

size_t readChoice(NodeBuilder &n, StringRef name, ArrayRef<StringRef> choices) {
  return llvm::find(choices, n.choiceAttr(name, choices)) - choices.begin();
}

Transform readTransform(NodeBuilder &n) {
  return static_cast<Transform>(
      readChoice(n, "post_transform",
                 {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"}));
}

/// The normal quantile by Winitzki's approximation of the inverse error
/// function, which is what ONNX's reference and ONNX Runtime compute.
static Value probit(NodeBuilder &n, Value p) {
  constexpr double a = 0.147;
  Value x = n.sub(n.mul(p, 2), 1);
  Value log = n.unary(ScalarOp::Log1p, n.neg(n.mul(x, x)));
  Value middle = n.add(n.mul(log, 0.5), 2 / (std::numbers::pi * a));
  Value root = n.sqrt(n.sub(n.mul(middle, middle), n.div(log, a)));
  Value size = n.sqrt(n.mul(n.max(n.sub(root, middle), 0), 2));
  return n.select(n.lt(x, 0), n.neg(size), size);
}

Value applyTransform(NodeBuilder &n, Transform transform, Value scores) {
  // What ONNX's reference takes for a score that nothing voted for.
  constexpr double negligible = 1e-7;
  switch (transform) {
  case Transform::None:
    return scores;
  case Transform::Softmax:
    return n.softmax(scores, 1);
  case Transform::Logistic:
    return n.unary(ScalarOp::Sigmoid, scores);
  case Transform::SoftmaxZero:
    return n.softmax(
        n.select(n.le(n.abs(scores), negligible), -infinity, scores), 1);
  case Transform::Probit:
    return probit(n, scores);
  }
  llvm_unreachable("unknown transform");
}

Value toReal(NodeBuilder &n, Value x) {
  return elementOf(x).isF64() ? x : n.cast(x, n.getF32Type());
}

Value toRows(NodeBuilder &n, Value x) {
  n.expectRank(x, "features", 1, 2);
  return rankOf(x) == 1 ? unsqueeze(n, x, 0) : x;
}

Value makeVector(NodeBuilder &n, Type element, ArrayRef<double> values) {
  return n.constant(HostTensor::ofFloats(
      RankedTensorType::get({std::ssize(values)}, element), values));
}

Value readFloats(NodeBuilder &n, StringRef name, Type element, Ints shape) {
  ArrayRef<double> values = n.floatsAttr(name);
  if (!n.expect(isValidShape(shape) && std::ssize(values) == product(shape),
                formatShape(shape) + " entries in '" + name + "', found " +
                    Twine(values.size())))
    return n.splat(element, Shape(shape.size(), 1), 0);
  return n.reshape(makeVector(n, element, values), shape);
}

ArrayAttr readLabels(NodeBuilder &n, StringRef intsName) {
  Shape numbers = n.intsAttr(intsName);
  ArrayRef<std::string> strings = n.stringsAttr("classlabels_strings");
  n.expect(numbers.empty() != strings.empty(),
           "labels in either '" + intsName + "' or 'classlabels_strings'");
  return numbers.empty()
             ? n.getStrArrayAttr(llvm::to_vector_of<StringRef>(strings))
             : n.getI64ArrayAttr(numbers);
}

Value chooseLabel(NodeBuilder &n, ArrayAttr labels, Value ranks) {
  if (n.failed())
    return ranks;
  Shape numbers;
  std::vector<std::string> strings;
  for (mlir::Attribute label : labels) {
    if (auto text = dyn_cast<StringAttr>(label))
      strings.push_back(text.str());
    else
      numbers.push_back(cast<IntegerAttr>(label).getInt());
  }
  Labels &all = n.getImporter().getLabels();
  Value table = strings.empty()
                    ? n.indices(numbers)
                    : all.makeStrings(n, {std::ssize(strings)}, strings);
  Value best = findExtreme(n, ScalarOp::Max, ranks, 1);
  return all.lookUp(n, table, squeeze(n, best, 1));
}

Value nameScores(NodeBuilder &n, ArrayAttr labels, Value scores) {
  if (n.failed() ||
      !n.expect(std::cmp_equal(n.fixedSize(scores, -1), labels.size()),
                "a score for each of " + Twine(labels.size()) +
                    " labels, found " + describe(scores)))
    return scores;
  // A cast that changes nothing still gives the labels a value of their own.
  scores = n.apply("cast", scores,
                   n.getNamedAttr("to", TypeAttr::get(n.getF32Type())));
  n.getImporter().getLabels().nameColumns(scores, labels);
  return scores;
}

void yieldClasses(NodeBuilder &n, ArrayAttr labels, Value scores) {
  Value shown = applyTransform(n, readTransform(n), scores);
  n.yield({chooseLabel(n, labels, scores), nameScores(n, labels, shown)});
}

void yieldScores(NodeBuilder &n, Value scores) {
  n.yield(n.cast(applyTransform(n, readTransform(n), scores), n.getF32Type()));
}

} // namespace gcomp::onnx
