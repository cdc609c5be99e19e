//===- Activation.cpp - Activation functions and softmax ------------------===//

#include "../OpTable.h"
#include "Idioms.h"

#include <numbers>

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

/// Applies `Function` to the first input, which holds floats, in f32 at least.
template <Value (*Function)(NodeBuilder &, Value)>
static void convertActivation(NodeBuilder &n) {
  n.widen();
  if (n.expectFloats(n.input(0)))
    n.yield(Function(n, n.input(0)));
}

static Value eluOf(NodeBuilder &n, Value x) {
  return elu(n, x, n.floatAttr("alpha", 1));
}

static Value celu(NodeBuilder &n, Value x) {
  double alpha = n.floatAttr("alpha", 1);
  Value positive = n.gt(x, 0);
  Value below =
      n.unary(ScalarOp::Expm1, n.div(n.select(positive, 0, x), alpha));
  return n.select(positive, x, n.mul(below, alpha));
}

static Value selu(NodeBuilder &n, Value x) {
  return n.mul(elu(n, x, n.floatAttr("alpha", 1.6732632423543772)),
               n.floatAttr("gamma", 1.0507009873554805));
}

static Value gelu(NodeBuilder &n, Value x) {
  using namespace std::numbers;
  Value curve;
  if (n.choiceAttr("approximate", {"none", "tanh"}) == "tanh") {
    Value cubic = n.add(x, n.mul(n.mul(n.mul(x, x), x), 0.044715));
    curve = n.unary(ScalarOp::Tanh, n.mul(cubic, sqrt2 * inv_sqrtpi));
  } else {
    curve = n.unary(ScalarOp::Erf, n.mul(x, 1 / sqrt2));
  }
  return n.mul(n.mul(x, 0.5), n.add(curve, 1));
}

static Value hardSigmoid(NodeBuilder &n, Value x) {
  Value line =
      n.add(n.mul(x, n.floatAttr("alpha", 0.2)), n.floatAttr("beta", 0.5));
  return clamp(n, line, 0, 1);
}

static Value hardSwish(NodeBuilder &n, Value x) {
  return n.mul(x, clamp(n, n.add(n.mul(x, 1.0 / 6), 0.5), 0, 1));
}

static Value leakyReluOf(NodeBuilder &n, Value x) {
  return leakyRelu(n, x, n.floatAttr("alpha", 0.01));
}

static Value thresholdedRelu(NodeBuilder &n, Value x) {
  return n.select(n.gt(x, n.floatAttr("alpha", 1)), x, 0);
}

static Value mish(NodeBuilder &n, Value x) {
  return n.mul(x, n.unary(ScalarOp::Tanh, softplus(n, x)));
}

static Value softsign(NodeBuilder &n, Value x) {
  return n.div(x, n.add(n.abs(x), 1));
}

static Value swish(NodeBuilder &n, Value x) {
  return n.mul(x,
               n.unary(ScalarOp::Sigmoid, n.mul(x, n.floatAttr("alpha", 1))));
}

/// `Function` of the first input, times the second.
template <Value (*Function)(NodeBuilder &, Value)>
static void convertGated(NodeBuilder &n) {
  n.widen();
  if (n.expectFloats(n.input(0)) &&
      n.expectShape(n.input(1), "a second input", sizesOf(n.input(0))))
    n.yield(n.mul(Function(n, n.input(0)), n.input(1)));
}

static void convertPRelu(NodeBuilder &n) {
  Value x = n.input(0);
  Value slope = n.input(1);
  // Before opset 7, a vector of slopes ran along the channels.
  if (n.opset() < 7 && rankOf(slope) == 1 && rankOf(x) > 1)
    slope = alongAxis(n, slope, 1, rankOf(x));
  n.yield(leakyRelu(n, x, slope));
}

static void convertShrink(NodeBuilder &n) {
  n.widen();
  Type element = elementOf(n.input(0));
  Value x = n.cast(n.input(0), isFloat(element) ? element : n.getF64Type());
  double bias = n.floatAttr("bias", 0);
  double limit = n.floatAttr("lambd", 0.5);
  Value above = n.select(n.gt(x, limit), n.sub(x, bias), 0);
  n.yield(n.cast(n.select(n.lt(x, -limit), n.add(x, bias), above), element));
}

/// Applies `Function` along `axis`, which before opset 13 stood for all the
/// axes from there on.
template <Value (*Function)(NodeBuilder &, Value, int64_t)>
static Value alongSoftmaxAxis(NodeBuilder &n, Value x) {
  bool flattens = n.opset() < 13;
  int64_t axis = n.checkAxis(n.intAttr("axis", flattens ? 1 : -1), rankOf(x));
  if (n.failed() || totalOf(x) == 0)
    return x;
  Value rows = flattens ? flattenFrom(n, x, axis) : x;
  return n.reshape(Function(n, rows, axis), sizesOf(x));
}

static Value softmax(NodeBuilder &n, Value x, int64_t axis) {
  return n.softmax(x, axis);
}

static Value hardmax(NodeBuilder &n, Value x, int64_t axis) {
  Value first = findExtreme(n, ScalarOp::Max, x, axis);
  return n.cast(n.eq(n.iota(sizesOf(x), axis), first), elementOf(x));
}

OpFamily getActivationOps() {
  static const OpEntry ops[] = {
      {"Celu", 12, 1, convertActivation<celu>, "alpha"},
      {"Elu", 6, 1, convertActivation<eluOf>, "alpha"},
      {"GeGLU", 29, 2, convertGated<gelu>, "approximate"},
      {"Gelu", 20, 1, convertActivation<gelu>, "approximate"},
      {"HardSigmoid", 6, 1, convertActivation<hardSigmoid>, "alpha beta"},
      {"HardSwish", 14, 1, convertActivation<hardSwish>},
      {"Hardmax", 1, 1, convertActivation<alongSoftmaxAxis<hardmax>>, "axis"},
      {"LeakyRelu", 6, 1, convertActivation<leakyReluOf>, "alpha"},
      {"LogSoftmax", 1, 1, convertActivation<alongSoftmaxAxis<logSoftmax>>,
       "axis"},
      {"Mish", 18, 1, convertActivation<mish>},
      {"PRelu", 6, 2, convertPRelu},
      {"Selu", 6, 1, convertActivation<selu>, "alpha gamma"},
      {"Shrink", 9, 1, convertShrink, "bias lambd"},
      {"Softmax", 1, 1, convertActivation<alongSoftmaxAxis<softmax>>, "axis"},
      {"Softplus", 1, 1, convertActivation<softplus>},
      {"Softsign", 1, 1, convertActivation<softsign>},
      {"SwiGLU", 28, 2, convertGated<swish>, "alpha"},
      {"Swish", 24, 1, convertActivation<swish>, "alpha"},
      {"ThresholdedRelu", 10, 1, convertActivation<thresholdedRelu>, "alpha"},
  };
  return ops;
}

} // namespace gcomp::onnx
