//===- Attention.cpp - Attention and rotary embeddings --------------------===//

#include "../OpTable.h"
#include "Idioms.h"

#include <cmath>

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

/// `x` as `[batch, heads, sequence, size]`. One of rank 3 holds its heads side
/// by side, and the attribute `name` counts them.
static Value splitHeads(NodeBuilder &n, Value x, StringRef name) {
  if (!n.expectRank(x, "inputs", 3, 4) || rankOf(x) == 4)
    return x;
  int64_t heads = n.intAttr(name);
  int64_t width = shapeOf(x)[2];
  if (!n.expect(heads > 0 && width % heads == 0,
                "'" + name + "' to divide the last axis of " + describe(x) +
                    ", found " + Twine(heads)))
    return x;
  return n.transpose(reshapeAxes(n, x, 2, 3, {heads, width / heads}),
                     {0, 2, 1, 3});
}

/// The inverse of splitHeads(), for a first input of rank 3.
static Value mergeHeads(NodeBuilder &n, Value x) {
  if (n.failed() || rankOf(n.input(0)) == 4)
    return x;
  return reshapeAxes(n, n.transpose(x, {0, 2, 1, 3}), 2, 4,
                     {shapeOf(x)[1] * shapeOf(x)[3]});
}

/// `a * b` for `[batch, heads, rows, columns]`, where each head of `b` serves a
/// group of heads of `a`. A group's rows form one matrix, so `b` is not copied.
static Value multiplyGroups(NodeBuilder &n, Value a, Value b) {
  if (n.failed())
    return a;
  Ints shape = shapeOf(a);
  int64_t groups = shapeOf(b)[1];
  if (!n.expect(groups > 0 && shape[1] % groups == 0,
                "a number of key and value heads that divides the " +
                    Twine(shape[1]) + " query heads, found " + Twine(groups)))
    return a;
  Value rows = reshapeAxes(n, a, 1, 3, {groups, shape[1] / groups * shape[2]});
  return reshapeAxes(n, n.matmul(rows, b), 1, 3, {shape[1], shape[2]});
}

/// `scores` with every mask of the node applied.
static Value applyMasks(NodeBuilder &n, Value scores, int64_t past) {
  enum Input : uint8_t { Mask = 3, Lengths = 6 };
  if (n.failed())
    return scores;
  Shape shape(shapeOf(scores));
  auto keep = [&](Value kept) { scores = n.select(kept, scores, -infinity); };
  if (n.has(Mask) && n.expectRank(n.input(Mask), "a mask", 1, 4)) {
    Value mask = n.input(Mask);
    bool isFlags = isBool(elementOf(mask));
    Shape none(rankOf(mask), 0);
    Shape missing = none;
    missing.back() = shape[3] - shapeOf(mask).back();
    if (!isFlags)
      mask = n.cast(mask, elementOf(scores));
    if (missing.back() > 0)
      mask = n.pad(mask, isFlags ? 0 : -infinity, none, missing);
    if (isFlags)
      keep(mask);
    else
      scores = n.add(scores, mask);
  }
  Value columns = n.iota({shape[3]});
  if (n.boolAttr("is_causal"))
    keep(n.le(columns, n.add(n.iota({shape[2], 1}), past)));
  if (n.has(Lengths))
    keep(n.lt(columns, alongAxis(n, n.indexInput(Lengths), 0, 4)));
  n.expectShape(scores, "masks that broadcast to scores", shape);
  return scores;
}

static void convertAttention(NodeBuilder &n) {
  enum Input : uint8_t { Query, Key, Val, PastKey = 4, PastValue };
  Value query = splitHeads(n, n.input(Query), "q_num_heads");
  Value keys = splitHeads(n, n.input(Key), "kv_num_heads");
  Value values = splitHeads(n, n.input(Val), "kv_num_heads");
  int64_t past = 0;
  if (n.has(PastKey) || n.has(PastValue)) {
    keys = n.concat({n.input(PastKey), keys}, 2);
    values = n.concat({n.input(PastValue), values}, 2);
    past = n.failed() ? 0 : shapeOf(n.input(PastKey))[2];
  }
  int64_t shown = n.intAttr("qk_matmul_output_mode", 0);
  if (!n.expectFloats(query) ||
      !n.expect(shown >= 0 && shown <= 3,
                "'qk_matmul_output_mode' from 0 to 3"))
    return;

  Type own = elementOf(query);
  Type wide = isHalf(own) ? n.getF32Type() : own;
  double scale = n.hasAttr("scale")
                     ? n.floatAttr("scale")
                     : 1 / std::sqrt(static_cast<double>(shapeOf(query)[3]));
  Value products = multiplyGroups(
      n, n.cast(query, wide), n.transpose(n.cast(keys, wide), {0, 1, 3, 2}));
  Values stages = {n.mul(products, scale)};
  stages.push_back(applyMasks(n, stages.back(), past));
  Value capped = stages.back();
  if (double cap = n.floatAttr("softcap", 0); cap > 0)
    capped = n.mul(n.unary(ScalarOp::Tanh, n.div(capped, cap)), cap);
  stages.push_back(capped);
  Type precision = n.typeAttr("softmax_precision", wide);
  stages.push_back(n.cast(
      n.softmax(precision.isF64() ? n.cast(capped, precision) : capped, -1),
      wide));
  Value y = multiplyGroups(n, stages.back(), n.cast(values, wide));
  n.yield({n.cast(mergeHeads(n, y), own), keys, values,
           n.cast(stages[shown], own)});
}

static void convertRotaryEmbedding(NodeBuilder &n) {
  n.widen();
  Value x = splitHeads(n, n.input(0), "num_heads");
  if (n.failed())
    return;
  Ints shape = shapeOf(x);
  int64_t rotated = n.intAttr("rotary_embedding_dim", 0);
  rotated = rotated == 0 ? shape[3] : rotated;
  if (!n.expect(rotated > 0 && rotated <= shape[3] && rotated % 2 == 0,
                "an even 'rotary_embedding_dim' up to " + Twine(shape[3]) +
                    ", found " + Twine(rotated)))
    return;

  int64_t half = rotated / 2;
  auto getTable = [&](size_t i) {
    Value table = n.has(3) ? n.gather(n.input(i), n.input(3), 0) : n.input(i);
    return unsqueeze(n, n.broadcast(table, {shape[0], shape[2], half}), 1);
  };
  Value cos = getTable(1);
  Value sin = getTable(2);
  bool interleaved = n.boolAttr("interleaved");
  int64_t step = interleaved ? 2 : 1;
  Value first = n.sliceAxis(x, 3, 0, half, step);
  Value second = n.sliceAxis(x, 3, interleaved ? 1 : half, half, step);
  Values parts = {n.sub(n.mul(cos, first), n.mul(sin, second)),
                  n.add(n.mul(sin, first), n.mul(cos, second))};
  if (interleaved)
    parts = {reshapeAxes(n, stack(n, parts, 4), 3, 5, {rotated})};
  if (rotated < shape[3])
    parts.push_back(n.sliceAxis(x, 3, rotated, shape[3] - rotated));
  n.yield(mergeHeads(n, n.concat(parts, 3)));
}

OpFamily getAttentionOps() {
  static const OpEntry ops[] = {
      {"Attention", 23, 7, convertAttention,
       "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap "
       "softmax_precision"},
      {"RotaryEmbedding", 23, 4, convertRotaryEmbedding,
       "interleaved num_heads rotary_embedding_dim"},
  };
  return ops;
}

} // namespace gcomp::onnx
