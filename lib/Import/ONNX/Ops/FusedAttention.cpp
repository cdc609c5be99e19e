//===- FusedAttention.cpp - ONNX Runtime's attention ops ------------------===//

#include "../GraphImporter.h"
#include "../OpTable.h"
#include "Attention.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

/// Here a `scale` of 0 asks for the default.
static std::optional<double> readScale(NodeBuilder &n) {
  double scale = n.floatAttr("scale", 0);
  return scale == 0 ? std::nullopt : std::optional(scale);
}

static void refuseInput(NodeBuilder &n, size_t i, StringRef what) {
  if (n.has(i))
    n.fail("has " + what + ", which is not supported");
}

static void requireDefault(NodeBuilder &n, StringRef name) {
  n.expect(n.intAttr(name, 0) == 0, "0 in '" + name + "'");
}

/// `x` in three parts along its last axis.
static Values splitPacked(NodeBuilder &n, Value x, Ints widths) {
  n.expect(widths[0] + widths[1] + widths[2] == n.fixedSize(x, -1),
           "queries, keys and values of the widths " + formatShape(widths) +
               ", found " + describe(x));
  return {n.sliceAxis(x, -1, 0, widths[0]),
          n.sliceAxis(x, -1, widths[0], widths[1]),
          n.sliceAxis(x, -1, widths[0] + widths[1], widths[2])};
}

/// The positions of `count` tokens in each batch, or the first of them.
static Value expandPositions(NodeBuilder &n, Value ids, const Size &count) {
  return totalOf(ids) == 1 ? n.add(n.reshape(ids, {1, 1}), n.iota(count)) : ids;
}

/// A negative position does not count from the end, but is out of range.
static Value readPositions(NodeBuilder &n, size_t i) {
  Value ids = n.indexInput(i);
  return n.select(n.lt(ids, 0), maxElements, ids);
}

static Value rotateAt(NodeBuilder &n, Value x, Value positions, Value cos,
                      Value sin, bool interleaved) {
  return rotate(n, x, n.gather(cos, positions, 0), n.gather(sin, positions, 0),
                interleaved);
}

static void convertRotaryEmbedding(NodeBuilder &n) {
  enum Input : uint8_t { X, Positions, Cos, Sin };
  n.widen();
  Value x = n.input(X);
  requireDefault(n, "is_packed_batching");
  n.expect(n.floatAttr("scale", 1) == 1, "1 in 'scale'");
  if (!n.expectRank(x, "an input", 3, 4) ||
      !n.expectRank(n.input(Cos), "tables", 2))
    return;
  int64_t covered = 2 * n.fixedSize(n.input(Cos), 1);
  if (!n.expect(covered > 0, "tables with columns") ||
      !n.expectShape(n.input(Sin), "sines", sizesOf(n.input(Cos))))
    return;
  int64_t heads = n.intAttr("num_heads", 0);
  Value split = splitHeads(n, x, heads ? heads : n.fixedSize(x, -1) / covered);
  if (n.failed())
    return;
  int64_t width = n.fixedSize(split, 3);
  int64_t rotated = n.intAttr("rotary_embedding_dim", 0);
  rotated = rotated == 0 ? width : rotated;
  if (!n.expect(rotated > 0 && rotated <= width && rotated % 2 == 0,
                "an even 'rotary_embedding_dim' up to " + Twine(width) +
                    ", found " + Twine(rotated)) ||
      !n.expect(covered == rotated || covered == width,
                "tables as wide as half of a head or of "
                "'rotary_embedding_dim', found " +
                    describe(n.input(Cos))))
    return;
  // ONNX Runtime packs the rows of a wider table at its start.
  auto getTable = [&](size_t i) {
    Size rows = sizeOf(n.input(i), 0);
    if (covered == rotated)
      return n.input(i);
    return n.reshape(
        n.sliceAxis(flatten(n, n.input(i)), 0, 0, rows * (rotated / 2)),
        {rows, rotated / 2});
  };
  Value y = rotateAt(
      n, split,
      expandPositions(n, readPositions(n, Positions), sizeOf(split, 2)),
      getTable(Cos), getTable(Sin), n.boolAttr("interleaved"));
  n.yield(rankOf(x) == 4 ? y : mergeHeads(n, y));
}

//===----------------------------------------------------------------------===//
// Attention and MultiHeadAttention
//===----------------------------------------------------------------------===//

/// What a padding mask adds to the scores. It holds a flag for each key, or
/// the end of each batch's keys, and then perhaps their starts.
static Value readPadding(NodeBuilder &n, Value mask, const Size &batch,
                         const Size &keys, Type element) {
  if (!n.expectRank(mask, "a padding mask", 1, 3))
    return mask;
  Value open;
  if (rankOf(mask) > 1) {
    open = n.gt(unsqueeze(n, mask, 1), 0);
    open = rankOf(mask) == 2 ? unsqueeze(n, open, 1) : open;
  } else {
    bool hasStarts = totalOf(mask) == 2 * batch;
    n.expectShape(mask, "the ends of a padding mask",
                  hasStarts ? 2 * batch : batch);
    auto read = [&](const Size &first) {
      return alongAxis(
          n, n.cast(n.sliceAxis(mask, 0, first, batch), n.getI64Type()), 0, 4);
    };
    open = n.lt(n.iota(keys), read(0));
    if (hasStarts)
      open = n.both(open, n.ge(n.iota(keys), read(batch)));
  }
  return n.select(open, 0,
                  n.scalar(element, n.floatAttr("mask_filter_value", -10000)));
}

/// `attention` has the keys and values of this call, and gains the past ones.
static Value attendAfterPast(NodeBuilder &n, Attention &attention,
                             Value pastKeys, Value pastValues, Value padding,
                             Value bias) {
  bool isCausal = n.boolAttr("unidirectional");
  if (isCausal && !n.failed())
    n.expectAtMost(sizeOf(attention.keys, 2), sizeOf(attention.query, 2),
                   "no more new keys than queries with 'unidirectional'");
  Size past = 0;
  if (pastKeys && n.expectRank(pastKeys, "past keys", 4)) {
    past = sizeOf(pastKeys, 2);
    attention.keys = n.concat({pastKeys, attention.keys}, 2);
    attention.values = n.concat({pastValues, attention.values}, 2);
  }
  if (n.failed())
    return attention.query;
  attention.scale = readScale(n);
  attention.mask.given = bias;
  if (padding) {
    Value added =
        readPadding(n, padding, sizeOf(attention.query, 0),
                    sizeOf(attention.keys, 2), elementOf(attention.query));
    attention.mask.given = bias ? n.add(added, bias) : added;
  }
  if (isCausal)
    attention.mask.last =
        n.add(n.iota({sizeOf(attention.query, 2), 1}), n.index(past));
  return mergeHeads(n, attention.compute(n));
}

static void convertAttention(NodeBuilder &n) {
  enum Input : uint8_t { X, Weights, Bias, Padding, Past, ScoreBias, Length };
  n.widen();
  requireDefault(n, "do_rotary");
  requireDefault(n, "past_present_share_buffer");
  if (!n.expectRank(n.input(X), "an input", 3) ||
      !n.expectRank(n.input(Weights), "weights", 2))
    return;
  Value packed = n.matmul(n.input(X), n.input(Weights));
  if (n.has(Bias))
    packed = n.add(packed, n.input(Bias));
  Shape widths = n.intsAttr("qkv_hidden_sizes",
                            Shape(3, n.fixedSize(n.input(Weights), 1) / 3));
  if (!n.expectList(widths, "qkv_hidden_sizes", 3, 1))
    return;
  Values parts = splitPacked(n, packed, widths);
  for (Value &part : parts)
    part = splitHeads(n, part, n.intAttr("num_heads"));
  Values past(2);
  if (n.has(Past) && n.expectRank(n.input(Past), "a past", 5))
    past = {pick(n, n.input(Past), 0, 0), pick(n, n.input(Past), 0, 1)};
  Attention attention{parts[0], parts[1], parts[2]};
  Value y =
      attendAfterPast(n, attention, past[0], past[1], n.optionalInput(Padding),
                      n.optionalInput(ScoreBias));
  n.yield({y, n.wants(1) ? stack(n, {attention.keys, attention.values}, 0)
                         : Value()});
}

static void convertMultiHeadAttention(NodeBuilder &n) {
  enum Input : uint8_t {
    Query,
    Key,
    Val,
    Bias,
    Padding,
    ScoreBias,
    PastKey,
    PastValue,
    Length,
    Beams
  };
  n.widen();
  refuseInput(n, Length, "a past that shares its buffer");
  refuseInput(n, Beams, "'cache_indirection'");
  // Packed inputs are `[batch, sequence, heads, part, size]`.
  auto unpack = [&](size_t i, int64_t part) {
    return n.expectRank(n.input(i), "packed inputs", 5)
               ? flattenFrom(n, pick(n, n.input(i), 3, part), 2)
               : n.input(i);
  };
  Values parts =
      !n.has(Key) ? Values{unpack(Query, 0), unpack(Query, 1), unpack(Query, 2)}
      : !n.has(Val) ? Values{n.input(Query), unpack(Key, 0), unpack(Key, 1)}
                    : Values{n.input(Query), n.input(Key), n.input(Val)};
  int64_t heads = n.intAttr("num_heads");
  int64_t offset = 0;
  for (Value &part : parts) {
    // Keys and values with their heads split come from a cache, with the bias.
    if (n.has(Bias) && rankOf(part) == 3) {
      int64_t width = n.fixedSize(part, 2);
      part = n.add(part, n.sliceAxis(n.input(Bias), 0, offset, width));
      offset += width;
    }
    part = splitHeads(n, part, heads);
  }
  bool hasPast = n.has(PastKey) || n.has(PastValue);
  Attention attention{parts[0], parts[1], parts[2]};
  Value y =
      attendAfterPast(n, attention, hasPast ? n.input(PastKey) : Value(),
                      hasPast ? n.input(PastValue) : Value(),
                      n.optionalInput(Padding), n.optionalInput(ScoreBias));
  n.yield({y, attention.keys, attention.values});
}

//===----------------------------------------------------------------------===//
// GroupQueryAttention
//===----------------------------------------------------------------------===//

namespace {
enum GroupQueryInput : uint8_t {
  Query,
  Key,
  Val,
  PastKey,
  PastValue,
  LastKeys,
  Total,
  Cos,
  Sin,
  Positions,
  ScoreBias,
  Sinks,
  KeyScale,
  ValueScale,
  QueryNorm,
  KeyNorm,
  QueryLengths
};
} // namespace

/// The cache in input `i`, of at least `total` rows, with `rows` written at the
/// `starts` of each batch.
static Value updateCache(NodeBuilder &n, size_t i, Value rows, Value starts,
                         const Size &total) {
  if (n.failed() || (n.has(i) && !n.expectRank(n.input(i), "a cache", 4)))
    return rows;
  if (n.has(i) && isHalf(elementOf(n.input(i))))
    rows = n.cast(rows, elementOf(n.input(i)));
  Size past = n.has(i) ? sizeOf(n.input(i), 2) : 0;
  Sizes room = sizesOf(rows);
  room[2] = Size::max(total, past) - past;
  Value cache = n.splat(elementOf(rows), room, 0);
  if (n.has(i))
    cache = n.concat({n.input(i), cache}, 2);
  auto write = [&](Value batch, ValueRange carried) {
    Value zero = n.index(0);
    return Values{n.dynamicUpdateSlice(
        carried[0], unsqueeze(n, readRow(n, rows, batch), 0),
        {batch, zero, readRow(n, starts, batch), zero})};
  };
  if (sizeOf(rows, 0) == 1)
    return write(n.index(0), cache).front();
  return buildFor(n, n.index(sizeOf(rows, 0)), cache, write).front();
}

static Value normalizeHeads(NodeBuilder &n, Value x, size_t i, StringRef name) {
  if (!n.has(i))
    return x;
  double epsilon = n.floatAttr(name, n.floatAttr("qk_norm_epsilon", 1e-6));
  return applyOp(n, "RMSNormalization", {x, n.input(i)},
                 makeFloatAttribute("epsilon", epsilon));
}

/// The queries, keys and values of this call, with their heads split.
static Attention readGroupQueries(NodeBuilder &n) {
  int64_t heads = n.intAttr("num_heads");
  int64_t groups = n.intAttr("kv_num_heads");
  if (!n.expectRank(n.input(Query), "queries", 3) ||
      !n.expectList({heads, groups}, "numbers of heads", 2, 1))
    return {};
  int64_t size = n.fixedSize(n.input(Query), 2) / (heads + 2 * groups);
  Values parts =
      n.has(Key) || n.has(Val)
          ? Values{n.input(Query), n.input(Key), n.input(Val)}
          : splitPacked(n, n.input(Query),
                        {heads * size, groups * size, groups * size});
  return {normalizeHeads(n, splitHeads(n, parts[0], heads), QueryNorm,
                         "q_norm_epsilon"),
          normalizeHeads(n, splitHeads(n, parts[1], groups), KeyNorm,
                         "k_norm_epsilon"),
          splitHeads(n, parts[2], groups)};
}

static KeyMask maskGroupQueries(NodeBuilder &n, Value positions, Value lastKeys,
                                const Size &keys) {
  KeyMask mask{.last = alongAxis(n, lastKeys, 0, 4)};
  positions = unsqueeze(n, unsqueeze(n, positions, 2), 1);
  bool isCausal = n.boolAttr("causal", true);
  if (isCausal)
    mask.last = n.min(mask.last, positions);
  int64_t window = n.intAttr("local_window_size", -1);
  n.expect(window == -1 || (window > 0 && isCausal),
           "-1 in 'local_window_size', or a causal window of 1 or more keys");
  if (window > 0)
    mask.first = n.sub(mask.last, std::min(window, maxElements) - 1);
  if (n.has(ScoreBias))
    mask.given = n.sliceAxis(n.input(ScoreBias), -1, 0, keys);
  return mask;
}

/// A node that shares the cache of another brings no keys.
static void checkNewRows(NodeBuilder &n, const Attention &attention) {
  Size count = sizeOf(attention.query, 2);
  Size rows = sizeOf(attention.keys, 2);
  constexpr StringLiteral what = "as many new keys as queries, or none";
  if (n.expectFit(rows.mayEqual(0) || rows.mayEqual(count), what) &&
      rows != 0 && rows != count)
    n.checkSizes(n.binary(ScalarOp::Or, n.eq(n.index(rows), 0),
                          n.eq(n.index(rows), n.index(count))),
                 what);
  n.expectEqual(rows, sizeOf(attention.values, 2), "as many values as keys");
}

/// The length of the longest sequence. The layers of a model share its name.
static Size nameLongest(NodeBuilder &n, Value lastKeys, int64_t bound) {
  SizeNames &names = n.getImporter().getNames();
  SizeNames::Meaning meaning(n.input(LastKeys).getAsOpaquePointer(),
                             "the longest, up to " + std::to_string(bound));
  if (std::optional<Size> name = names.recall(meaning, n.getInsertionBlock()))
    return *name;
  Size name =
      n.nameSize(n.add(n.reduce(ScalarOp::Max, lastKeys, 0), 1), 1, bound);
  names.remember(meaning, name, n.getInsertionBlock());
  return name;
}

/// A cache keeps its type, so that it can be updated in place.
static void widenAllButCaches(NodeBuilder &n) {
  Values given(n.getOperands());
  n.widen();
  Values operands(n.getOperands());
  for (size_t i : {PastKey, PastValue})
    if (n.has(i))
      operands[i] = given[i];
  n.setOperands(operands);
}

static void convertGroupQueryAttention(NodeBuilder &n) {
  widenAllButCaches(n);
  for (StringRef name : {"k_quant_type", "v_quant_type"})
    n.choiceAttr(name, {"NONE"});
  for (size_t i : {KeyScale, ValueScale})
    refuseInput(n, i, "a quantised cache");
  refuseInput(n, QueryLengths, "'query_seqlens'");
  requireDefault(n, "sliding_window_cache");
  Attention attention = readGroupQueries(n);
  if (n.failed())
    return;
  checkNewRows(n, attention);
  Size count = sizeOf(attention.query, 2);
  Size most = count;
  if (n.has(PastKey) && n.expectRank(n.input(PastKey), "a cache", 4))
    most = most + sizeOf(n.input(PastKey), 2);
  Size total = n.sizeInput(Total, most.highest());
  Value lastKeys =
      n.reshape(n.indexInput(LastKeys), sizeOf(attention.query, 0));

  // A first prompt starts at 0, and may be padded at its end.
  Value starts = n.select(n.eq(n.index(total), n.index(count)), 0,
                          n.sub(lastKeys, n.index(count - 1)));
  Value positions = n.add(unsqueeze(n, starts, 1), n.iota(count));
  if (n.boolAttr("do_rotary")) {
    Value angles = positions;
    if (n.has(Positions)) {
      Value ids = readPositions(n, Positions);
      angles = n.select(n.eq(n.index(total), n.index(count)),
                        expandPositions(n, n.elementAt(ids, 0), count), ids);
    }
    for (Value *x : {&attention.query, &attention.keys})
      *x = rotateAt(n, *x, angles, n.input(Cos), n.input(Sin),
                    n.boolAttr("rotary_interleaved"));
  }
  Value keys = updateCache(n, PastKey, attention.keys, starts, total);
  Value values = updateCache(n, PastValue, attention.values, starts, total);

  // The rest of a cache is not read. It may hold anything, also in the shorter
  // sequences of a batch.
  Size live = nameLongest(n, lastKeys, std::max<int64_t>(total.highest(), 1));
  attention.keys = n.sliceAxis(keys, 2, 0, live);
  attention.values = n.sliceAxis(values, 2, 0, live);
  if (totalOf(lastKeys) != 1)
    attention.values =
        n.select(n.le(n.iota({live, 1}), alongAxis(n, lastKeys, 0, 4)),
                 attention.values, 0);
  attention.mask = maskGroupQueries(n, positions, lastKeys, live);
  attention.scale = readScale(n);
  attention.softcap = n.floatAttr("softcap", 0);
  if (n.has(Sinks))
    attention.sinks = n.input(Sinks);
  else if (n.intAttr("smooth_softmax", 0) == 1)
    attention.sinks = n.scalar(elementOf(attention.query), 0);
  n.yield({mergeHeads(n, attention.compute(n)), keys, values});
}

OpFamily getFusedAttentionOps() {
  static const OpEntry ops[] = {
      {"com.microsoft.Attention", 1, 7, convertAttention,
       "do_rotary mask_filter_value num_heads past_present_share_buffer "
       "qkv_hidden_sizes rotary_embedding_dim scale unidirectional",
       "Without rotary embeddings, a shared past or a mask of rank 4."},
      {"com.microsoft.GroupQueryAttention", 1, 17, convertGroupQueryAttention,
       "causal do_rotary k_norm_epsilon k_quant_type kv_cache_bit_width "
       "kv_num_heads local_window_size num_heads q_norm_epsilon "
       "qk_norm_epsilon qk_output rotary_interleaved scale "
       "sliding_window_cache smooth_softmax softcap v_quant_type",
       "Without a quantised or sliding cache, `query_seqlens` or `output_qk`."},
      {"com.microsoft.MultiHeadAttention", 1, 10, convertMultiHeadAttention,
       "mask_filter_value num_heads scale unidirectional",
       "Without a shared past, `cache_indirection` or `qk`. If "
       "`unidirectional`, no more new keys than queries."},
      {"com.microsoft.RotaryEmbedding", 1, 4, convertRotaryEmbedding,
       "interleaved is_packed_batching num_heads rotary_embedding_dim scale",
       "Without packed batches."},
  };
  return ops;
}

} // namespace gcomp::onnx
