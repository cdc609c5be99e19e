//===- StateSpace.cpp - Sequence layers with a state of fixed size --------===//

#include "../OpTable.h"
#include "Idioms.h"
#include "Windows.h"

#include <cmath>

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

static void convertCausalConvWithState(NodeBuilder &n) {
  enum Input : uint8_t { X, Filter, Bias, Past };
  n.widen();
  Value x = n.input(X);
  Value w = n.input(Filter);
  int64_t dilation = n.intAttr("dilation", 1);
  if (!n.expectRank(x, "an input", 3) || !n.expectRank(w, "a filter", 3) ||
      !n.expect(n.fixedSize(w, 0) == n.fixedSize(x, 1) &&
                    n.fixedSize(w, 1) == 1 && n.fixedSize(w, 2) > 0,
                "a filter for each channel of " + describe(x) + ", found " +
                    describe(w)) ||
      !n.expectList(dilation, "dilation", 1, 1))
    return;
  Sizes shape = sizesOf(x);
  Sizes kept = {shape[0], shape[1], (sizeOf(w, 2) - 1) * dilation};
  Value past = n.has(Past) ? n.input(Past) : n.splat(elementOf(x), kept, 0);
  n.expectShape(past, "a state", kept);
  Value whole = n.concat({past, x}, 2);
  Value y = x;
  if (totalOf(x) != 0) {
    Window window{{n.fixedSize(w, 2)}, {}, {dilation}, {}, {}};
    y = addChannelBias(n, n.conv(whole, w, window, n.fixedSize(x, 1)), Bias);
  }
  if (n.choiceAttr("activation", {"none", "silu", "swish"}) != "none")
    y = applyOp(n, "Swish", y);
  n.yield({y, n.sliceAxis(whole, 2, shape[2], kept[2])});
}

namespace {
/// What LinearAttention reads for each token, as `[tokens, batch, heads, rows,
/// columns]`. Each head has a state of `[key size, value size]`.
struct Tokens {
  /// Rows of the key size: one for each query that reads the head, and a key.
  Value queries, keys;
  /// A row of the value size.
  Value values;
  /// A column of factors for the state, and one rate; each may be null.
  Value decay, rate;
};

enum LinearAttentionInput : uint8_t { Query, Key, Val, State, Decay, Rate };
} // namespace

/// Input `i`, `[batch, tokens, heads * size]`, as `[tokens, batch, heads, 1,
/// size]`.
static Value readHeads(NodeBuilder &n, size_t i, int64_t heads) {
  Value x = n.input(i);
  if (!n.expectRank(x, "inputs", 3) || !n.expectFloats(x) ||
      !n.expectEqual(sizesBefore(x, 2), sizesBefore(n.input(Query), 2),
                     "inputs of one batch size and length, found " +
                         describe(x)) ||
      !n.expect(n.fixedSize(x, 2) > 0 && n.fixedSize(x, 2) % heads == 0,
                Twine(heads) + " heads in '" + n.getNode().inputs[i] +
                    "', found " + describe(x)))
    return x;
  Type real = elementOf(x).isF64() ? elementOf(x) : n.getF32Type();
  return reshapeAxes(n, moveAxis(n, n.cast(x, real), 1, 0), 2, 3,
                     {heads, 1, n.fixedSize(x, 2) / heads});
}

static Tokens readTokens(NodeBuilder &n) {
  int64_t queryHeads = n.intAttr("q_num_heads");
  int64_t keyHeads = n.intAttr("kv_num_heads");
  int64_t heads = n.intAttr("v_num_heads", 0);
  StringRef rule =
      n.choiceAttr("update_rule", {"gated_delta", "linear", "gated", "delta"});
  if (!n.expect(keyHeads > 0 && queryHeads > 0 && queryHeads % keyHeads == 0,
                "a positive multiple of 'kv_num_heads' in 'q_num_heads'") ||
      !n.expect(heads == 0 || (heads > 0 && heads % keyHeads == 0 &&
                               queryHeads == keyHeads),
                "0 in 'v_num_heads', or a multiple of 'kv_num_heads' when that "
                "equals 'q_num_heads'") ||
      !n.expect(n.has(Decay) == rule.starts_with("gated") &&
                    n.has(Rate) == rule.ends_with("delta"),
                "a decay for just the gated rules, and a beta for just the "
                "delta rules"))
    return {};
  heads = heads == 0 ? keyHeads : heads;
  auto share = [&](Value x) { return repeatEach(n, x, 2, heads / keyHeads); };

  Tokens tokens;
  tokens.queries = share(reshapeAxes(n, readHeads(n, Query, queryHeads), 2, 4,
                                     {keyHeads, queryHeads / keyHeads}));
  tokens.keys = share(readHeads(n, Key, keyHeads));
  tokens.values = readHeads(n, Val, heads);
  if (n.has(Decay))
    tokens.decay = n.exp(moveAxis(n, readHeads(n, Decay, heads), 4, 3));
  if (n.has(Rate)) {
    bool shared = rankOf(n.input(Rate)) > 0 && sizeOf(n.input(Rate), -1) == 1;
    tokens.rate = readHeads(n, Rate, shared ? 1 : heads);
  }
  if (n.failed())
    return {};
  int64_t keySize = n.fixedSize(tokens.keys, 4);
  n.expect(n.fixedSize(tokens.queries, 4) == keySize,
           "queries and keys of one size");
  n.expect(!tokens.decay || n.fixedSize(tokens.decay, 3) == 1 ||
               n.fixedSize(tokens.decay, 3) == keySize,
           "a decay for each head, or for each element of a key");
  n.expect(!tokens.rate || n.fixedSize(tokens.rate, 4) == 1,
           "a beta for each head, or one for all");
  return tokens;
}

/// The state after token `t`.
static Value absorb(NodeBuilder &n, const Tokens &tokens, Value t,
                    Value state) {
  Value key = readRow(n, tokens.keys, t);
  Value value = readRow(n, tokens.values, t);
  if (tokens.decay)
    state = n.mul(state, readRow(n, tokens.decay, t));
  if (tokens.rate)
    value =
        n.mul(n.sub(value, n.matmul(key, state)), readRow(n, tokens.rate, t));
  return n.add(state, n.mul(moveAxis(n, key, 3, 2), value));
}

static void convertLinearAttention(NodeBuilder &n) {
  Tokens tokens = readTokens(n);
  if (n.failed())
    return;
  Sizes shape = sizesOf(tokens.queries);
  int64_t valueSize = n.fixedSize(tokens.values, 4);
  Sizes stateShape = {shape[1], shape[2], shape[4], valueSize};
  Type real = elementOf(tokens.queries);
  Value first = n.has(State) ? n.cast(n.input(State), real)
                             : n.splat(real, stateShape, 0);
  n.expectShape(first, "a state", stateShape);

  // The state, the outputs, and every state if those are wanted.
  Values carried = {
      first,
      n.splat(real, joinSizes({SizeRef(shape).drop_back(), valueSize}), 0)};
  if (n.wants(2))
    carried.push_back(n.splat(real, joinSizes({shape[0], stateShape}), 0));
  auto step = [&](Value t, ValueRange before) {
    Value state = absorb(n, tokens, t, before[0]);
    Value read = n.matmul(readRow(n, tokens.queries, t), state);
    Values after = {state, writeRow(n, before[1], t, read)};
    if (n.wants(2))
      after.push_back(writeRow(n, before[2], t, state));
    return after;
  };
  if (shape[0] != 0)
    carried = buildFor(n, n.index(shape[0]), carried, step);
  if (n.failed())
    return;

  double scale = n.floatAttr("scale", 0);
  if (scale == 0)
    scale = 1 / std::sqrt(static_cast<double>(n.fixedSize(tokens.queries, 4)));
  Value y = flattenFrom(n, moveAxis(n, n.mul(carried[1], scale), 0, 1), 2);
  Type stored = elementOf(n.input(n.has(State) ? State : Query));
  n.yield(
      {n.cast(y, elementOf(n.input(Query))), n.cast(carried[0], stored),
       n.wants(2) ? n.cast(moveAxis(n, carried[2], 0, 1), stored) : Value()});
}

OpFamily getStateSpaceOps() {
  static const OpEntry ops[] = {
      {"CausalConvWithState", 27, 4, convertCausalConvWithState,
       "activation dilation", "Fixed: the filter and the channels."},
      {"LinearAttention", 27, 6, convertLinearAttention,
       "chunk_size kv_num_heads q_num_heads scale update_rule v_num_heads",
       "A loop over the tokens. Fixed: the size of the heads."},
  };
  return ops;
}

} // namespace gcomp::onnx
