//===- Attention.cpp - Attention and rotary embeddings --------------------===//

#include "Attention.h"

#include "../OpTable.h"

#include <cmath>

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

Value splitHeads(NodeBuilder &n, Value x, int64_t heads) {
  if (!n.expectRank(x, "inputs", 3, 4) || rankOf(x) == 4)
    return x;
  int64_t width = n.fixedSize(x, 2);
  if (!n.expect(heads > 0 && width % heads == 0,
                "a number of heads that divides the last axis of " +
                    describe(x) + ", found " + Twine(heads)))
    return x;
  return n.transpose(reshapeAxes(n, x, 2, 3, {heads, width / heads}),
                     {0, 2, 1, 3});
}

Value mergeHeads(NodeBuilder &n, Value x) {
  if (n.failed())
    return x;
  return reshapeAxes(n, n.transpose(x, {0, 2, 1, 3}), 2, 4,
                     sizeOf(x, 1) * sizeOf(x, 3));
}

Value rotate(NodeBuilder &n, Value x, Value cos, Value sin, bool interleaved) {
  if (!n.expectRank(cos, "cosines", 1, 3))
    return x;
  int64_t width = n.fixedSize(x, 3);
  int64_t half = n.fixedSize(cos, -1);
  for (Value *table : {&cos, &sin})
    *table = unsqueeze(
        n, n.broadcast(*table, {sizeOf(x, 0), sizeOf(x, 2), half}), 1);
  int64_t step = interleaved ? 2 : 1;
  Value first = n.sliceAxis(x, 3, 0, half, step);
  Value second = n.sliceAxis(x, 3, interleaved ? 1 : half, half, step);
  Values parts = {n.sub(n.mul(cos, first), n.mul(sin, second)),
                  n.add(n.mul(sin, first), n.mul(cos, second))};
  if (interleaved)
    parts = {reshapeAxes(n, stack(n, parts, 4), 3, 5, {2 * half})};
  if (2 * half < width)
    parts.push_back(n.sliceAxis(x, 3, 2 * half, width - (2 * half)));
  return n.concat(parts, 3);
}

namespace {
/// Makes one matrix of the rows of all query heads that share their keys, so
/// that those are read once. The rows of one position lie together.
struct Groups {
  Groups(NodeBuilder &n, Value query, Value keys);

  /// For anything that broadcasts to `[batch, heads, rows, columns]`, or null.
  Value join(Value x) const;
  Value split(Value x) const;

  NodeBuilder &n;
  Sizes sizes;
  int64_t count, shared = 1;
};
} // namespace

Groups::Groups(NodeBuilder &n, Value query, Value keys)
    : n(n), sizes(sizesBefore(query, 3)), count(n.fixedSize(keys, 1)) {
  int64_t heads = n.fixedSize(query, 1);
  if (n.expect(count > 0 && heads % count == 0,
               "a number of key and value heads that divides the " +
                   Twine(heads) + " query heads, found " + Twine(count)))
    shared = heads / count;
}

Value Groups::join(Value x) const {
  if (!x || shared == 1 || n.failed() || rankOf(x) < 2)
    return x;
  // What all heads and rows share stays short, as a padding mask.
  if (sizeOf(x, -2) == 1 && (rankOf(x) == 2 || sizeOf(x, -3) == 1))
    return x;
  x = n.broadcast(x, joinSizes({sizes, sizeOf(x, -1)}));
  return reshapeAxes(
      n, moveAxis(n, reshapeAxes(n, x, 1, 2, {count, shared}), 2, 3), 2, 4,
      sizes[2] * shared);
}

Value Groups::split(Value x) const {
  if (shared == 1 || n.failed())
    return x;
  return reshapeAxes(
      n, moveAxis(n, reshapeAxes(n, x, 2, 3, {sizes[2], shared}), 3, 2), 1, 3,
      sizes[1]);
}

/// `scores` plus the mask of floats, with -inf for a key that is not seen. The
/// `spared` rows, unless that is null, hold 0 instead. `form-attention` knows
/// these forms.
static Value applyMask(NodeBuilder &n, const KeyMask &mask, Value scores,
                       Value spared) {
  if (n.failed())
    return scores;
  Sizes shape = sizesOf(scores);
  Value kept;
  auto keep = [&](Value also) { kept = kept ? n.both(kept, also) : also; };
  Value last = mask.last;
  if (mask.given && isBool(elementOf(mask.given))) {
    keep(mask.given);
  } else if (mask.given) {
    scores = n.add(scores, n.cast(mask.given, elementOf(scores)));
    if (spared && (mask.first || last))
      last = n.select(spared, -1, last ? last : n.index(shape.back()));
    else if (spared)
      keep(n.unary(ScalarOp::Not, spared));
  }
  if (mask.first)
    keep(n.ge(n.iota(shape.back()), mask.first));
  if (last)
    keep(n.le(n.iota(shape.back()), last));
  Value hidden = n.scalar(elementOf(scores), -infinity);
  if (kept)
    scores =
        n.select(kept, scores, spared ? n.select(spared, 0, hidden) : hidden);
  n.expectShape(scores, "masks that broadcast to scores", shape);
  return scores;
}

/// The rows that see no key, with an axis of size 1 for the keys; null if there
/// can be none. A row is empty if the first key that is open to it lies past
/// its last. That takes one pass over the given mask, and nothing as large as
/// the scores.
static Value findEmptyRows(NodeBuilder &n, const KeyMask &mask,
                           const Size &keys) {
  const auto &[given, first, last, rangeMayBeEmpty] = mask;
  if (!given && !rangeMayBeEmpty)
    return {};
  Value opening = first ? n.max(first, 0) : n.index(0);
  Value end = last ? n.min(last, n.index(keys - 1)) : n.index(keys - 1);
  if (!given) {
    Value empty = n.gt(opening, end);
    return isKnownFalse(n, empty) ? Value() : empty;
  }
  // Narrow numbers fill more lanes.
  Type number =
      llvm::isInt<32>(keys.highest()) ? n.getI32Type() : n.getI64Type();
  Value columns = ramp(n, keys, number);
  Value open = isBool(elementOf(given)) ? given : n.ne(given, -infinity);
  if (first)
    open = n.both(open, n.ge(columns, n.cast(opening, number)));
  opening = n.reduce(ScalarOp::Min, n.select(open, columns, keys.highest()),
                     {-1}, true);
  return n.gt(n.cast(opening, n.getI64Type()), end);
}

static Value softmaxWithSinks(NodeBuilder &n, Value scores, Value sinks) {
  if (!sinks || n.failed())
    return n.softmax(scores, -1);
  Sizes column = sizesOf(scores);
  Size keys = std::exchange(column.back(), 1);
  sinks = n.broadcast(n.cast(sinks, elementOf(scores)), column);
  return n.sliceAxis(n.softmax(n.concat({sinks, scores}, 3), -1), 3, 1, keys);
}

Value Attention::compute(NodeBuilder &n) {
  stages.assign(4, query);
  if (!n.expectFloats(query))
    return query;
  Groups groups(n, query, keys);
  KeyMask joined{groups.join(mask.given), groups.join(mask.first),
                 groups.join(mask.last)};
  // A row without keys goes through the softmax as zeros, so that no NaN arises
  // for a gradient to meet, and is cleared after the last product, where it is
  // shortest.
  Value empty = groups.join(findEmptyRows(n, mask, sizeOf(keys, 2)));
  auto clear = [&](Value x) { return empty ? n.select(empty, 0, x) : x; };

  Type own = elementOf(query);
  Type wide = isHalf(own) ? n.getF32Type() : own;
  Value products = n.matmul(groups.join(n.cast(query, wide)),
                            n.transpose(n.cast(keys, wide), {0, 1, 3, 2}));
  Value scaled =
      n.mul(products,
            scale ? *scale
                  : 1 / std::sqrt(static_cast<double>(n.fixedSize(query, 3))));
  Value capped = scaled;
  if (softcap > 0)
    capped = n.mul(n.unary(ScalarOp::Tanh, n.div(scaled, softcap)), softcap);
  Value masked = applyMask(n, joined, capped, empty);
  if (softmaxInF64)
    masked = n.cast(masked, n.getF64Type());
  Value weights = n.cast(
      softmaxWithSinks(n, masked,
                       sinks ? groups.join(alongAxis(n, sinks, 1, 4)) : sinks),
      wide);
  stages = {scaled, capped, applyMask(n, joined, capped, {}), clear(weights)};
  for (Value &stage : stages)
    stage = groups.split(stage);
  return n.cast(groups.split(clear(n.matmul(weights, n.cast(values, wide)))),
                own);
}

//===----------------------------------------------------------------------===//
// The ops of the default domain
//===----------------------------------------------------------------------===//

namespace {
enum AttentionInput : uint8_t {
  Query,
  Key,
  Val,
  Mask,
  PastKey,
  PastValue,
  Lengths
};
} // namespace

/// An input with its heads split. If they lie side by side, the attribute
/// `name` counts them.
static Value readHeads(NodeBuilder &n, size_t i, StringRef name) {
  Value x = n.input(i);
  return splitHeads(n, x, rankOf(x) == 3 ? n.intAttr(name) : 0);
}

/// `y` in the form of the first input.
static Value restoreHeads(NodeBuilder &n, Value y) {
  return rankOf(n.input(0)) == 4 ? y : mergeHeads(n, y);
}

static Value readMask(NodeBuilder &n, const Size &keys) {
  if (!n.has(Mask) || !n.expectRank(n.input(Mask), "a mask", 0, 4))
    return {};
  Value given = n.input(Mask);
  if (rankOf(given) == 0)
    given = n.broadcast(given, {keys});
  // From opset 24 on, a mask that is too short hides the other keys, even if
  // it could be broadcast.
  Size width = sizeOf(given, -1);
  if (keys.isAtMost(width) || (width == 1 && n.opset() < 24))
    return given;
  if (n.opset() < 24 && !width.isFixed())
    return expand(n, given, keys);
  Sizes none(rankOf(given));
  Sizes missing = none;
  missing.back() = keys - width;
  return n.pad(given, isBool(elementOf(given)) ? 0 : -infinity, none, missing);
}

/// For `queries` that follow `past` keys.
static KeyMask limitByPosition(NodeBuilder &n, const Size &queries,
                               const Size &past) {
  KeyMask mask;
  Value offset = n.index(past);
  if (n.has(Lengths)) {
    Value lengths = alongAxis(n, n.indexInput(Lengths), 0, 4);
    mask.last = n.sub(lengths, 1);
    if (!n.has(PastKey))
      offset = n.sub(lengths, n.index(queries));
  }
  auto readReach = [&](StringRef name) {
    int64_t reach = n.intAttr(name, -1);
    n.expect(reach >= -1, "'" + name + "' from -1 on, found " + Twine(reach));
    return std::min(reach, maxElements);
  };
  Value position = n.add(n.iota({queries, 1}), offset);
  if (int64_t left = readReach("left_window_size"); left >= 0)
    mask.first = n.sub(position, left);
  mask.rangeMayBeEmpty = mask.first || mask.last;
  int64_t right = readReach("right_window_size");
  if (n.boolAttr("is_causal"))
    right = 0;
  if (right < 0)
    return mask;
  Value edge = right == 0 ? position : n.add(position, right);
  mask.last = mask.last ? n.min(mask.last, edge) : edge;
  return mask;
}

static void convertAttention(NodeBuilder &n) {
  Attention attention{readHeads(n, Query, "q_num_heads"),
                      readHeads(n, Key, "kv_num_heads"),
                      readHeads(n, Val, "kv_num_heads")};
  Size past = 0;
  if (n.has(PastKey) || n.has(PastValue)) {
    attention.keys = n.concat({n.input(PastKey), attention.keys}, 2);
    attention.values = n.concat({n.input(PastValue), attention.values}, 2);
    past = n.failed() ? 0 : sizeOf(n.input(PastKey), 2);
  }
  int64_t shown = n.intAttr("qk_matmul_output_mode", 0);
  if (!n.expect(shown >= 0 && shown <= 3,
                "'qk_matmul_output_mode' from 0 to 3"))
    return;
  attention.mask = limitByPosition(n, sizeOf(attention.query, 2), past);
  attention.mask.given = readMask(n, sizeOf(attention.keys, 2));
  if (n.hasAttr("scale"))
    attention.scale = n.floatAttr("scale");
  attention.softcap = n.floatAttr("softcap", 0);
  attention.softmaxInF64 =
      n.typeAttr("softmax_precision", n.getF32Type()).isF64();
  Value y = restoreHeads(n, attention.compute(n));
  n.yield({y, attention.keys, attention.values,
           n.cast(attention.stages[shown], elementOf(y))});
}

static void convertRotaryEmbedding(NodeBuilder &n) {
  n.widen();
  Value x = readHeads(n, 0, "num_heads");
  if (n.failed())
    return;
  int64_t width = n.fixedSize(x, 3);
  int64_t rotated = n.intAttr("rotary_embedding_dim", 0);
  rotated = rotated == 0 ? width : rotated;
  if (!n.expect(rotated > 0 && rotated <= width && rotated % 2 == 0,
                "an even 'rotary_embedding_dim' up to " + Twine(width) +
                    ", found " + Twine(rotated)))
    return;
  auto getTable = [&](size_t i) {
    Value table = n.has(3) ? n.gather(n.input(i), n.input(3), 0) : n.input(i);
    return n.broadcast(table, {sizeOf(x, 0), sizeOf(x, 2), rotated / 2});
  };
  n.yield(restoreHeads(
      n, rotate(n, x, getTable(1), getTable(2), n.boolAttr("interleaved"))));
}

OpFamily getAttentionOps() {
  constexpr StringLiteral heads =
      "Fixed: the number and the size of the heads.";
  static const OpEntry ops[] = {
      {"Attention", 23, 7, convertAttention,
       "is_causal kv_num_heads left_window_size q_num_heads "
       "qk_matmul_output_mode right_window_size scale softcap "
       "softmax_precision",
       heads},
      {"RotaryEmbedding", 23, 4, convertRotaryEmbedding,
       "interleaved num_heads rotary_embedding_dim", heads},
  };
  return ops;
}

} // namespace gcomp::onnx
