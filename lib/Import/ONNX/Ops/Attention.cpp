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
  int64_t width = n.fixedSize(x, 2);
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
                     sizeOf(x, 1) * sizeOf(x, 3));
}

/// `a * b` for `[batch, heads, rows, columns]`, where each head of `b` serves a
/// group of heads of `a`. A group's rows form one matrix, so `b` is not copied;
/// if their number varies, `b` is broadcast instead.
static Value multiplyGroups(NodeBuilder &n, Value a, Value b) {
  if (n.failed())
    return a;
  Size rows = sizeOf(a, 2);
  int64_t heads = n.fixedSize(a, 1);
  int64_t groups = n.fixedSize(b, 1);
  if (!n.expect(groups > 0 && heads % groups == 0,
                "a number of key and value heads that divides the " +
                    Twine(heads) + " query heads, found " + Twine(groups)))
    return a;
  if (!rows.isFixed() && groups != heads)
    return reshapeAxes(
        n,
        n.matmul(reshapeAxes(n, a, 1, 2, {groups, heads / groups}),
                 unsqueeze(n, b, 2)),
        1, 3, heads);
  a = reshapeAxes(n, a, 1, 3, {groups, rows * (heads / groups)});
  return reshapeAxes(n, n.matmul(a, b), 1, 3, {heads, rows});
}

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

/// Which keys each query of an Attention node sees.
class KeyMask {
public:
  /// For `queries` that follow `past` keys, among `keys` in all.
  KeyMask(NodeBuilder &n, const Size &queries, const Size &keys,
          const Size &past);

  /// `scores` plus the mask of floats, with -inf for a key that is not seen.
  /// The `spared` rows, unless that is null, hold 0 instead.
  Value apply(Value scores, Value spared) const;
  /// The rows that see no key, with an axis of size 1 for the keys; null if
  /// there can be none.
  Value findEmptyRows() const;

private:
  void limitByPosition(const Size &queries, const Size &past);

  NodeBuilder &n;
  Size keys;
  /// The node's mask, and the first and the last key that each query may see.
  /// Each may be null.
  Value given, first, last;
};
} // namespace

KeyMask::KeyMask(NodeBuilder &n, const Size &queries, const Size &keys,
                 const Size &past)
    : n(n), keys(keys) {
  limitByPosition(queries, past);
  if (!n.has(Mask) || !n.expectRank(n.input(Mask), "a mask", 0, 4))
    return;
  given = n.input(Mask);
  if (rankOf(given) == 0)
    given = n.broadcast(given, {keys});
  // From opset 24 on, a mask that is too short hides the other keys, even if
  // it could be broadcast.
  Size width = sizeOf(given, -1);
  if (keys.isAtMost(width) || (width == 1 && n.opset() < 24))
    return;
  if (n.opset() < 24 && !width.isFixed()) {
    given = expand(n, given, keys);
    return;
  }
  Sizes none(rankOf(given));
  Sizes missing = none;
  missing.back() = keys - width;
  given = n.pad(given, isBool(elementOf(given)) ? 0 : -infinity, none, missing);
}

void KeyMask::limitByPosition(const Size &queries, const Size &past) {
  Value offset = n.index(past);
  if (n.has(Lengths)) {
    Value lengths = alongAxis(n, n.indexInput(Lengths), 0, 4);
    last = n.sub(lengths, 1);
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
    first = n.sub(position, left);
  int64_t right = readReach("right_window_size");
  if (n.boolAttr("is_causal"))
    right = 0;
  if (right < 0)
    return;
  Value edge = right == 0 ? position : n.add(position, right);
  last = last ? n.min(last, edge) : edge;
}

Value KeyMask::apply(Value scores, Value spared) const {
  Sizes shape = sizesOf(scores);
  Value kept;
  auto keep = [&](Value also) { kept = kept ? n.both(kept, also) : also; };
  if (given && isBool(elementOf(given))) {
    keep(given);
  } else if (given) {
    scores = n.add(scores, n.cast(given, elementOf(scores)));
    if (spared)
      keep(n.unary(ScalarOp::Not, spared));
  }
  if (first)
    keep(n.ge(n.iota({keys}), first));
  if (last)
    keep(n.le(n.iota({keys}), last));
  Value hidden = n.scalar(elementOf(scores), -infinity);
  if (kept)
    scores =
        n.select(kept, scores, spared ? n.select(spared, 0, hidden) : hidden);
  n.expectShape(scores, "masks that broadcast to scores", shape);
  return scores;
}

/// A row is empty if the first key that is open to it lies past its last. That
/// takes one pass over the node's mask, and nothing as large as the scores.
Value KeyMask::findEmptyRows() const {
  if (!given && !first && !n.has(Lengths))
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

static void convertAttention(NodeBuilder &n) {
  Value query = splitHeads(n, n.input(Query), "q_num_heads");
  Value keys = splitHeads(n, n.input(Key), "kv_num_heads");
  Value values = splitHeads(n, n.input(Val), "kv_num_heads");
  Size past = 0;
  if (n.has(PastKey) || n.has(PastValue)) {
    keys = n.concat({n.input(PastKey), keys}, 2);
    values = n.concat({n.input(PastValue), values}, 2);
    past = n.failed() ? 0 : sizeOf(n.input(PastKey), 2);
  }
  int64_t shown = n.intAttr("qk_matmul_output_mode", 0);
  if (!n.expectFloats(query) ||
      !n.expect(shown >= 0 && shown <= 3,
                "'qk_matmul_output_mode' from 0 to 3"))
    return;

  // A row without keys gives 0. It goes through the softmax as zeros, so that
  // no NaN arises for a gradient to meet, and is cleared after the last
  // product, where it is shortest.
  KeyMask mask(n, sizeOf(query, 2), sizeOf(keys, 2), past);
  Value empty = mask.findEmptyRows();
  auto clear = [&](Value x) { return empty ? n.select(empty, 0, x) : x; };

  Type own = elementOf(query);
  Type wide = isHalf(own) ? n.getF32Type() : own;
  double scale =
      n.hasAttr("scale")
          ? n.floatAttr("scale")
          : 1 / std::sqrt(static_cast<double>(n.fixedSize(query, 3)));
  Value products = multiplyGroups(
      n, n.cast(query, wide), n.transpose(n.cast(keys, wide), {0, 1, 3, 2}));
  Value scaled = n.mul(products, scale);
  Value capped = scaled;
  if (double cap = n.floatAttr("softcap", 0); cap > 0)
    capped = n.mul(n.unary(ScalarOp::Tanh, n.div(scaled, cap)), cap);
  Value masked = mask.apply(capped, empty);
  if (Type precision = n.typeAttr("softmax_precision", wide); precision.isF64())
    masked = n.cast(masked, precision);
  Value weights = n.cast(n.softmax(masked, -1), wide);
  Value y = clear(multiplyGroups(n, weights, n.cast(values, wide)));
  Values stages = {scaled, capped, mask.apply(capped, {}), clear(weights)};
  n.yield({n.cast(mergeHeads(n, y), own), keys, values,
           n.cast(stages[shown], own)});
}

static void convertRotaryEmbedding(NodeBuilder &n) {
  n.widen();
  Value x = splitHeads(n, n.input(0), "num_heads");
  if (n.failed())
    return;
  int64_t width = n.fixedSize(x, 3);
  int64_t rotated = n.intAttr("rotary_embedding_dim", 0);
  rotated = rotated == 0 ? width : rotated;
  if (!n.expect(rotated > 0 && rotated <= width && rotated % 2 == 0,
                "an even 'rotary_embedding_dim' up to " + Twine(width) +
                    ", found " + Twine(rotated)))
    return;

  int64_t half = rotated / 2;
  auto getTable = [&](size_t i) {
    Value table = n.has(3) ? n.gather(n.input(i), n.input(3), 0) : n.input(i);
    return unsqueeze(n, n.broadcast(table, {sizeOf(x, 0), sizeOf(x, 2), half}),
                     1);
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
  if (rotated < width)
    parts.push_back(n.sliceAxis(x, 3, rotated, width - rotated));
  n.yield(mergeHeads(n, n.concat(parts, 3)));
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
