//===- Fused.cpp - What ONNX Runtime's optimiser fuses --------------------===//

#include "../OpTable.h"
#include "Idioms.h"
#include "Windows.h"

#include <array>

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

/// The op that the node's `activation` names, on `x`.
static Value activate(NodeBuilder &n, Value x, ArrayRef<Attribute> parameters) {
  if (!n.hasAttr("activation"))
    return x;
  StringRef op = n.choiceAttr("activation",
                              {"Elu", "HardSigmoid", "HardSwish", "LeakyRelu",
                               "Relu", "Selu", "Sigmoid", "Softplus",
                               "Softsign", "Tanh", "ThresholdedRelu"});
  return applyOp(n, op, x, parameters);
}

static void convertFusedConv(NodeBuilder &n) {
  n.widen();
  Value y = addChannelBias(n, convolve(n, n.input(0), n.input(1)), 2);
  if (n.has(3) && n.expectShape(n.input(3), "an addend", sizesOf(y)))
    y = n.add(y, n.input(3));
  ArrayRef<double> values = n.floatsAttr("activation_params");
  if (n.hasAttr("activation") && n.stringAttr("activation") == "Clip") {
    if (n.expect(values.size() == 2, "two bounds in 'activation_params'"))
      n.yield(clamp(n, y, values[0], values[1]));
    return;
  }
  SmallVector<Attribute, 2> parameters;
  for (auto [name, value] : llvm::zip(std::array{"alpha", "beta"}, values))
    parameters.push_back(makeFloatAttribute(name, value));
  n.yield(activate(n, y, parameters));
}

static void convertFusedGemm(NodeBuilder &n) {
  n.widen();
  SmallVector<Attribute, 2> parameters;
  for (StringRef name : {"alpha", "beta", "gamma"})
    if (std::string own = "activation_" + name.str(); n.hasAttr(own))
      parameters.push_back(makeFloatAttribute(name, n.floatAttr(own)));
  Value y = applyOp(n, "Gemm", {n.input(0), n.input(1), n.optionalInput(2)},
                    n.getNode().attributes);
  n.yield(activate(n, y, parameters));
}

static void convertFusedMatMul(NodeBuilder &n) {
  n.widen();
  auto operand = [&](size_t i, StringRef batchesLater, StringRef transposed) {
    Value x = n.input(i);
    int64_t last = rankOf(x) - 1;
    if (n.boolAttr(batchesLater) && n.expectRank(x, "batches", 3, maxRank))
      x = moveAxis(n, x, 0, last - 1);
    return n.boolAttr(transposed) && last > 0 ? moveAxis(n, x, last, last - 1)
                                              : x;
  };
  Value a = operand(0, "transBatchA", "transA");
  Value y = n.matmul(a, operand(1, "transBatchB", "transB"));
  double alpha = n.floatAttr("alpha", 1);
  if (n.expectFloats(y))
    n.yield(alpha == 1 ? y : n.mul(y, alpha));
}

/// Gelu, after any bias in input 1.
template <bool Approximate>
static void convertBiasGelu(NodeBuilder &n) {
  n.widen();
  Attribute form;
  form.name = "approximate";
  form.kind = Attribute::Kind::Strings;
  form.strings = {Approximate ? "tanh" : "none"};
  Value x = n.has(1) ? n.add(n.input(0), n.input(1)) : n.input(0);
  n.yield(applyOp(n, "Gelu", x, form));
}

static void convertQuickGelu(NodeBuilder &n) {
  n.yield(applyOp(n, "Swish", n.input(0),
                  makeFloatAttribute("alpha", n.floatAttr("alpha", 1.702))));
}

static Value normalize(NodeBuilder &n, StringRef op, ArrayRef<Value> inputs) {
  return applyOp(n, op, inputs,
                 makeFloatAttribute("epsilon", n.floatAttr("epsilon", 1e-12)));
}

/// The simplified form has no shift, and does not subtract the mean.
template <bool Simplified>
static void convertSkipLayerNormalization(NodeBuilder &n) {
  enum Input : uint8_t { X, Skip, Scale, Shift };
  constexpr size_t bias = Simplified ? Shift : Shift + 1;
  n.widen();
  Value sum = n.add(n.input(X), n.input(Skip));
  if (n.has(bias))
    sum = n.add(sum, n.input(bias));
  Value y = Simplified
                ? normalize(n, "RMSNormalization", {sum, n.input(Scale)})
                : normalize(n, "LayerNormalization",
                            {sum, n.input(Scale), n.optionalInput(Shift)});
  n.yield({y, Value(), Value(), sum});
}

static void convertSimplifiedLayerNormalization(NodeBuilder &n) {
  n.yield(applyOp(n, "RMSNormalization", {n.input(0), n.input(1)},
                  n.getNode().attributes));
}

static void convertEmbedLayerNormalization(NodeBuilder &n) {
  enum Input : uint8_t {
    Ids,
    SegmentIds,
    Words,
    Places,
    Segments,
    Scale,
    Shift,
    Mask,
    PlaceIds
  };
  Value ids = n.input(Ids);
  if (!n.expectRank(ids, "ids", 2))
    return;
  Type own = elementOf(n.input(Words));
  n.widen();
  Value places = n.has(PlaceIds) ? n.input(PlaceIds) : n.iota(sizeOf(ids, 1));
  Value sum = n.add(n.gather(n.input(Words), ids, 0),
                    n.gather(n.input(Places), places, 0));
  if (n.has(SegmentIds))
    sum = n.add(sum, n.gather(n.input(Segments), n.input(SegmentIds), 0));
  Value y = normalize(n, "LayerNormalization",
                      {sum, n.input(Scale), n.optionalInput(Shift)});
  Value lengths = n.has(Mask)
                      ? n.sum(n.cast(n.eq(n.input(Mask), 1), n.getI32Type()), 1)
                      : n.splat(n.getI32Type(), sizeOf(ids, 0), 0);
  n.yield({n.cast(y, own), lengths, n.cast(sum, own)});
}

/// The first half of the last axis, gated by the second.
static void convertBiasSplitGelu(NodeBuilder &n) {
  n.widen();
  Value x = n.add(n.input(0), n.input(1));
  if (!n.expectRank(x, "an input", 3))
    return;
  int64_t half = n.fixedSize(x, 2) / 2;
  n.yield(n.mul(n.sliceAxis(x, 2, 0, half),
                applyOp(n, "Gelu", n.sliceAxis(x, 2, half, half))));
}

OpFamily getFusedOps() {
  constexpr StringLiteral statistics =
      "Without the outputs `mean` and `inv_std_var`.";
  static const OpEntry ops[] = {
      {"com.microsoft.BiasGelu", 1, 2, convertBiasGelu<false>},
      {"com.microsoft.BiasSplitGelu", 1, 2, convertBiasSplitGelu},
      {"com.microsoft.EmbedLayerNormalization", 1, 9,
       convertEmbedLayerNormalization, "epsilon mask_index_type"},
      {"com.microsoft.FastGelu", 1, 2, convertBiasGelu<true>},
      {"com.microsoft.FusedConv", 1, 4, convertFusedConv,
       "activation activation_params auto_pad dilations group kernel_shape "
       "pads strides"},
      {"com.microsoft.FusedGemm", 1, 3, convertFusedGemm,
       "activation activation_alpha activation_beta activation_gamma alpha "
       "beta transA transB"},
      {"com.microsoft.FusedMatMul", 1, 2, convertFusedMatMul,
       "alpha transA transB transBatchA transBatchB"},
      {"com.microsoft.Gelu", 1, 1, convertBiasGelu<false>},
      {"com.microsoft.QuickGelu", 1, 1, convertQuickGelu, "alpha"},
      {"com.microsoft.SkipLayerNormalization", 1, 5,
       convertSkipLayerNormalization<false>, "epsilon", statistics},
      {"com.microsoft.SkipSimplifiedLayerNormalization", 1, 4,
       convertSkipLayerNormalization<true>, "epsilon", statistics},
      {"SimplifiedLayerNormalization", 1, 2,
       convertSimplifiedLayerNormalization, "axis epsilon stash_type",
       "ONNX Runtime's. Without the output `inv_std_var`."},
  };
  return ops;
}

} // namespace gcomp::onnx
