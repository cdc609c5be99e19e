//===- Text.cpp - Counts of n-grams of token numbers ----------------------===//

#include "../OpTable.h"
#include "Idioms.h"

#include "../GraphImporter.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

/// `[batch, grams]`: how often each row of `grams` occurs in each row of
/// `tokens`, with its items `distance` apart.
static Value countGrams(NodeBuilder &n, Value tokens, Value grams, int64_t size,
                        int64_t distance) {
  Size places = Size::max(sizeOf(tokens, 1) - ((size - 1) * distance), 0);
  Value positions =
      n.add(n.iota({places, 1, 1}), n.mul(n.iota({size}), distance));
  Value matches =
      n.reduce(ScalarOp::Min, n.eq(n.gather(tokens, positions, 1), grams), {3});
  return n.sum(n.cast(matches, n.getF32Type()), {1});
}

/// `[batch, width]`: the `counts` of the n-grams, each weighted and added to
/// its entry in `slots`.
static Value weigh(NodeBuilder &n, Value counts, Ints slots) {
  int64_t width = *llvm::max_element(slots) + 1;
  Value zeros = n.splat(n.getF32Type(), {sizeOf(counts, 0), width}, 0);
  auto collect = [&](Value x) {
    return n.scatter(zeros, n.indices(slots), x, 1, "add");
  };
  StringRef mode = n.choiceAttr("mode", {"TF", "IDF", "TFIDF"});
  if (mode == "IDF")
    counts = n.min(counts, 1);
  Value weighted = counts;
  ArrayRef<double> weights = n.floatsAttr("weights");
  if (mode != "TF" && !weights.empty() &&
      n.expect(weights.size() == slots.size(),
               "an entry in 'weights' for each n-gram"))
    weighted =
        n.mul(counts,
              n.constant(HostTensor::ofFloats(
                  RankedTensorType::get({std::ssize(weights)}, n.getF32Type()),
                  weights)));
  // An entry that several n-grams share is present once.
  return mode == "IDF" ? n.div(collect(weighted), n.max(collect(counts), 1))
                       : collect(weighted);
}

static void convertTfIdfVectorizer(NodeBuilder &n) {
  if (n.hasAttr("pool_strings"))
    n.fail("has " +
           describeUnsupportedType(static_cast<int64_t>(DataType::String)));
  Value x = n.indexInput(0);
  Shape pool = n.intsAttr("pool_int64s");
  Shape starts = n.intsAttr("ngram_counts");
  Shape slots = n.intsAttr("ngram_indexes");
  int64_t shortest = n.intAttr("min_gram_length");
  int64_t longest = n.intAttr("max_gram_length");
  int64_t skips = n.intAttr("max_skip_count");
  starts.push_back(std::ssize(pool));
  if (!n.expectRank(x, "tokens", 1, 2) ||
      !n.expect(!slots.empty(), "'ngram_indexes'") ||
      !n.expectList(slots, "ngram_indexes", std::ssize(slots), 0) ||
      !n.expect(starts.front() >= 0 && llvm::is_sorted(starts),
                "ascending positions in the pool as 'ngram_counts'"))
    return;

  Size length = sizeOf(x, -1);
  Size batch = rankOf(x) == 1 ? 1 : sizeOf(x, 0);
  Value tokens = n.reshape(x, {batch, length});
  Value counts = n.splat(n.getF32Type(), {batch, std::ssize(slots)}, 0);
  for (int64_t size = 1, first = 0; size < std::ssize(starts); ++size) {
    int64_t count = (starts[size] - starts[size - 1]) / size;
    if (!n.expect(first + count <= std::ssize(slots),
                  "an entry in 'ngram_indexes' for each n-gram"))
      return;
    Value targets = n.indices(axisRange(first, first + count));
    first += count;
    if (count == 0 || size < shortest || size > longest)
      continue;
    Value grams =
        n.reshape(n.indices(Ints(pool).slice(starts[size - 1], count * size)),
                  {count, size});
    for (int64_t skip = 0;
         skip <= (size == 1 ? 0 : skips) &&
         (size - 1) * (skip + 1) < length.highest() && !n.failed();
         ++skip) {
      counts =
          n.scatter(counts, targets,
                    countGrams(n, tokens, grams, size, skip + 1), 1, "add");
      if (failed(n.getImporter().getBudget().spend(1, n.getLoc())))
        n.fail();
    }
  }

  if (n.failed())
    return;
  Value y = weigh(n, counts, slots);
  n.yield(rankOf(x) == 1 ? flatten(n, y) : y);
}

OpFamily getTextOps() {
  static const OpEntry ops[] = {
      {"TfIdfVectorizer", 9, 1, convertTfIdfVectorizer,
       "max_gram_length max_skip_count min_gram_length mode ngram_counts "
       "ngram_indexes pool_int64s pool_strings weights",
       "Integer tokens only."},
  };
  return ops;
}

} // namespace gcomp::onnx
