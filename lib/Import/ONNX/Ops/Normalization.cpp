//===- Normalization.cpp - Ops that rescale by statistics -----------------===//

#include "../OpTable.h"
#include "Idioms.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

static Value getInverseDeviation(NodeBuilder &n, Value variance) {
  return n.div(1, n.sqrt(n.add(variance, n.floatAttr("epsilon", 1e-5))));
}

namespace {
/// The statistics of a tensor along some axes, which they keep with size 1.
struct Moments {
  Moments(NodeBuilder &n, Value x, Ints axes)
      : mean(n.mean(x, axes, true)), centered(n.sub(x, mean)),
        variance(n.mean(n.mul(centered, centered), axes, true)) {}

  Value standardize(NodeBuilder &n) const {
    return n.mul(centered, getInverseDeviation(n, variance));
  }

  Value mean, centered, variance;
};
} // namespace

/// Input `i`, which has one value for each channel of `x`, to broadcast.
static Value getPerChannel(NodeBuilder &n, size_t i, Value x) {
  Value values = n.cast(n.input(i), elementOf(x));
  if (!n.expectShape(values, "'" + n.getNode().inputs[i] + "'", sizeOf(x, 1)))
    return values;
  return alongAxis(n, values, 1, rankOf(x));
}

/// Checks the first input, which has channels, and the number of inputs.
static bool expectChannels(NodeBuilder &n, size_t inputs,
                           int64_t lowestRank = 2) {
  return n.expect(n.inputCount() == inputs,
                  Twine(inputs) + " inputs, found " + Twine(n.inputCount())) &&
         n.expectRank(n.input(0), "an input", lowestRank, maxRank) &&
         n.expectFloats(n.input(0));
}

static void convertBatchNormalization(NodeBuilder &n) {
  Type own = elementOf(n.input(0));
  Type statistics = elementOf(n.input(3));
  Value x = n.cast(n.input(0), isHalf(own) ? n.getF32Type() : own);
  if (!expectChannels(n, 5, 1))
    return;
  // A vector is a batch of one channel.
  if (rankOf(x) == 1)
    x = unsqueeze(n, x, 1);
  auto restore = [&](Value y) {
    return n.cast(n.reshape(y, sizesOf(n.input(0))), own);
  };
  bool spatial = n.boolAttr("spatial", true);
  auto parameter = [&](size_t i) {
    return spatial ? getPerChannel(n, i, x) : n.cast(n.input(i), elementOf(x));
  };
  Value scale = parameter(1);
  Value bias = parameter(2);
  Value mean = parameter(3);
  Value variance = parameter(4);
  if (!n.boolAttr("training_mode")) {
    n.expect(llvm::all_of(llvm::drop_begin(n.getNode().outputs),
                          [](StringRef name) { return name.empty(); }),
             "one output, or 'training_mode' from opset 14 on");
    Value factor = n.mul(scale, getInverseDeviation(n, variance));
    n.yield(restore(n.add(n.mul(x, factor), n.sub(bias, n.mul(mean, factor)))));
    return;
  }

  Moments batch(n, x, join({{0}, axisRange(2, rankOf(x))}));
  double momentum = n.floatAttr("momentum", 0.9);
  auto update = [&](Value running, Value current) {
    Value next = n.add(n.mul(running, momentum), n.mul(current, 1 - momentum));
    return n.cast(flatten(n, next), statistics);
  };
  n.yield({restore(n.add(n.mul(batch.standardize(n), scale), bias)),
           update(mean, batch.mean), update(variance, batch.variance)});
}

static void convertInstanceNormalization(NodeBuilder &n) {
  n.widen();
  if (!expectChannels(n, 3))
    return;
  Value x = n.input(0);
  Value y = Moments(n, x, axisRange(2, rankOf(x))).standardize(n);
  n.yield(n.add(n.mul(y, getPerChannel(n, 1, x)), getPerChannel(n, 2, x)));
}

static void convertGroupNormalization(NodeBuilder &n) {
  n.widen();
  Value x = n.input(0);
  Sizes shape = sizesOf(x);
  int64_t groups = n.intAttr("num_groups");
  if (!expectChannels(n, 3) ||
      !n.expect(groups > 0 && n.fixedSize(x, 1) % groups == 0,
                "'num_groups' to divide the " + shape[1].str() +
                    " channels, found " + Twine(groups)))
    return;
  Value grouped = reshapeAxes(n, x, 1, 2, {groups, shape[1].floorDiv(groups)});
  // To merge axes that vary would take a copy.
  if (!isVarying(sizesFrom(x, 2)))
    grouped = flattenFrom(n, grouped, 2);
  Value y = Moments(n, grouped, axisRange(2, rankOf(grouped))).standardize(n);
  // Before opset 21, the scale and the bias had one value for each group.
  if (n.opset() >= 21)
    y = n.reshape(y, shape);
  if (!n.failed())
    n.yield(n.reshape(
        n.add(n.mul(y, getPerChannel(n, 1, y)), getPerChannel(n, 2, y)),
        shape));
}

/// The first input in the type that statistics are computed in, which is never
/// narrower than f32 or than the input.
static Value getStashedInput(NodeBuilder &n) {
  Value x = n.input(0);
  n.expectFloats(x);
  bool wide =
      elementOf(x).isF64() || n.typeAttr("stash_type", n.getF32Type()).isF64();
  return n.cast(x, wide ? Type(n.getF64Type()) : n.getF32Type());
}

static Shape getNormalizedAxes(NodeBuilder &n, Value x) {
  return axisRange(n.checkAxis(n.intAttr("axis", -1), rankOf(x)), rankOf(x));
}

static void convertLayerNormalization(NodeBuilder &n) {
  Value x = getStashedInput(n);
  Moments moments(n, x, getNormalizedAxes(n, x));
  Value inverse = getInverseDeviation(n, moments.variance);
  Value y =
      n.mul(n.mul(moments.centered, inverse), n.cast(n.input(1), elementOf(x)));
  if (n.has(2))
    y = n.add(y, n.cast(n.input(2), elementOf(x)));
  Type stash = n.typeAttr("stash_type", n.getF32Type());
  n.yield({n.cast(y, elementOf(n.input(0))), n.cast(moments.mean, stash),
           n.cast(inverse, stash)});
}

static void convertRMSNormalization(NodeBuilder &n) {
  Value x = getStashedInput(n);
  Value scale = n.input(1);
  Value meanSquare = n.mean(n.mul(x, x), getNormalizedAxes(n, x), true);
  Value y = n.mul(x, getInverseDeviation(n, meanSquare));
  n.yield(n.cast(n.mul(y, n.cast(scale, elementOf(x))), elementOf(scale)));
}

static void convertMeanVarianceNormalization(NodeBuilder &n) {
  n.widen();
  Value x = n.input(0);
  Shape axes = n.intsAttr("axes", {0, 2, 3});
  Moments moments(n, x, axes.empty() ? axisRange(0, rankOf(x)) : axes);
  Value deviation = n.sqrt(moments.variance);
  n.yield(
      n.div(moments.centered, n.add(deviation, n.floatAttr("epsilon", 1e-9))));
}

static void convertLpNormalization(NodeBuilder &n) {
  n.widen();
  Value x = n.input(0);
  int64_t axis = n.intAttr("axis", -1);
  int64_t p = n.intAttr("p", 2);
  n.expectFloats(x);
  n.expect(p == 1 || p == 2, "1 or 2 in 'p', found " + Twine(p));
  Value norm = p == 1 ? n.sum(n.abs(x), axis, true)
                      : n.sqrt(n.sum(n.mul(x, x), axis, true));
  n.yield(n.div(x, n.select(n.eq(norm, 0), infinity, norm)));
}

static void convertLRN(NodeBuilder &n) {
  n.widen();
  Value x = n.input(0);
  Sizes shape = sizesOf(x);
  int64_t size = n.intAttr("size");
  if (!expectChannels(n, 1) || !n.expectList(size, "size", 1, 1))
    return;
  // The channels become a spatial axis, for the window to slide along.
  Value squares =
      n.reshape(n.mul(x, x), {shape[0], shape[1], productOf(sizesFrom(x, 2))});
  Window window{{size}, {}, {}, {(size - 1) / 2}, {size / 2}, true};
  Value sums = n.reshape(n.pool(ScalarOp::Add, squares, window), shape);
  double alpha = n.floatAttr("alpha", 1e-4) / static_cast<double>(size);
  Value base = n.add(n.mul(sums, alpha), n.floatAttr("bias", 1));
  n.yield(n.div(x, n.binary(ScalarOp::Pow, base, n.floatAttr("beta", 0.75))));
}

OpFamily getNormalizationOps() {
  static const OpEntry ops[] = {
      {"BatchNormalization", 6, 5, convertBatchNormalization,
       "epsilon is_test momentum spatial training_mode",
       "Training mode from opset 14 on."},
      {"GroupNormalization", 18, 3, convertGroupNormalization,
       "epsilon num_groups stash_type", "Fixed: the channels."},
      {"InstanceNormalization", 6, 3, convertInstanceNormalization, "epsilon"},
      {"LRN", 1, 1, convertLRN, "alpha beta bias size"},
      {"LayerNormalization", 17, 3, convertLayerNormalization,
       "axis epsilon stash_type"},
      {"LpNormalization", 1, 1, convertLpNormalization, "axis p"},
      {"MeanVarianceNormalization", 9, 1, convertMeanVarianceNormalization,
       "axes epsilon"},
      {"RMSNormalization", 23, 2, convertRMSNormalization,
       "axis epsilon stash_type"},
  };
  return ops;
}

} // namespace gcomp::onnx
