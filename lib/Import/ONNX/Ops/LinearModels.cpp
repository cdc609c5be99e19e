//===- LinearModels.cpp - Linear models and support vector machines -------===//

#include "../OpTable.h"
#include "Classical.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

//===----------------------------------------------------------------------===//
// Linear models
//===----------------------------------------------------------------------===//

/// `[rows, targets]`: `x` times `coefficients`, which has a row for each
/// target.
static Value weigh(NodeBuilder &n, Value x, int64_t targets) {
  if (n.failed())
    return x;
  Value w =
      readFloats(n, "coefficients", elementOf(x), {targets, n.fixedSize(x, 1)});
  return n.failed() ? x : n.matmul(x, n.transpose(w, {1, 0}));
}

static Value applyLinear(NodeBuilder &n, int64_t targets) {
  Value y = weigh(n, toRows(n, toReal(n, n.input(0))), targets);
  if (n.floatsAttr("intercepts").empty())
    return y;
  return n.add(y, readFloats(n, "intercepts", elementOf(y), {targets}));
}

static void convertLinearRegressor(NodeBuilder &n) {
  yieldScores(n, applyLinear(n, n.intAttr("targets", 1)));
}

static void convertLinearClassifier(NodeBuilder &n) {
  ArrayAttr labels = readLabels(n, "classlabels_ints");
  Value x = n.input(0);
  if (!n.expectRank(x, "features", 1, 2))
    return;
  // Two classes may share one score, which speaks for the second.
  bool isShared =
      labels.size() == 2 &&
      std::ssize(n.floatsAttr("coefficients")) == n.fixedSize(x, -1);
  Value scores = applyLinear(n, isShared ? 1 : std::ssize(labels));
  yieldClasses(n, labels,
               isShared ? n.concat({n.neg(scores), scores}, 1) : scores);
}

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

/// `-gamma * |x - v|^2` for each row `x` and each of `vectors`.
static Value getGaussianExponents(NodeBuilder &n, Value x, Value vectors,
                                  double gamma) {
  // Expanding the square makes it a matrix product, but its terms then cancel.
  // Up to this size they cost an f32 exponent no more than about 1e-5.
  constexpr double maxTerm = 64;
  Value centre = n.mean(vectors, {0});
  Value centred = n.sub(vectors, centre);
  auto squares = [&](Value rows, bool keepdims) {
    return n.mul(n.sum(n.mul(rows, rows), {1}, keepdims), gamma);
  };
  Value terms = squares(centred, false);
  std::optional<HostTensor> largest =
      n.evaluate(n.reduce(ScalarOp::Max, n.abs(terms), {0}));
  if (largest && largest->getFloat(0) <= maxTerm) {
    x = n.sub(x, centre);
    Value cross = n.matmul(x, n.transpose(n.mul(centred, 2 * gamma), {1, 0}));
    Value own = squares(x, true);
    return n.select(n.eq(n.abs(own), HUGE_VAL), n.neg(own),
                    n.sub(n.sub(cross, terms), own));
  }
  Value gaps = n.sub(unsqueeze(n, x, 2), n.transpose(vectors, {1, 0}));
  return n.neg(squares(gaps, false));
}

namespace {
/// The support vectors of a node, and its kernel function.
struct Support {
  Support(NodeBuilder &n, Value x, int64_t count);

  /// `[rows, size]`: the kernel of each row with `size` vectors from `first`.
  Value compare(int64_t first, int64_t size) const;

  NodeBuilder &n;
  Value x, vectors;
  StringRef kernel;
  /// Gamma, the constant term and the degree.
  ArrayRef<double> parameters;
};
} // namespace

Support::Support(NodeBuilder &n, Value x, int64_t count)
    : n(n), x(x), vectors(readFloats(n, "support_vectors", elementOf(x),
                                     {count, n.fixedSize(x, 1)})),
      kernel(n.choiceAttr("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"})),
      parameters(n.floatsAttr("kernel_params")) {
  n.expect(kernel == "LINEAR" || parameters.size() == 3,
           "gamma, coef0 and degree in 'kernel_params'");
}

Value Support::compare(int64_t first, int64_t size) const {
  if (n.failed())
    return x;
  Value part = n.sliceAxis(vectors, 0, first, size);
  if (kernel == "RBF")
    return n.exp(getGaussianExponents(n, x, part, parameters[0]));
  Value dots = n.matmul(x, n.transpose(part, {1, 0}));
  if (kernel == "LINEAR")
    return dots;
  dots = n.add(n.mul(dots, parameters[0]), parameters[1]);
  return kernel == "POLY" ? n.binary(ScalarOp::Pow, dots, parameters[2])
                          : n.unary(ScalarOp::Tanh, dots);
}

//===----------------------------------------------------------------------===//
// Support vector machines
//===----------------------------------------------------------------------===//

static void convertSVMRegressor(NodeBuilder &n) {
  Value x = toRows(n, toReal(n, n.input(0)));
  int64_t count = n.intAttr("n_supports", 0);
  if (n.failed())
    return;
  Value y =
      weigh(n, count == 0 ? x : Support(n, x, count).compare(0, count), 1);
  y = n.add(y, readFloats(n, "rho", elementOf(x), {1}));
  if (n.boolAttr("one_class"))
    y = n.select(n.gt(y, 0), n.scalar(elementOf(x), 1), -1);
  yieldScores(n, y);
}

/// `[rows, pairs]`: the decision between each class and each later one.
static Value decidePairs(NodeBuilder &n, Value x, Ints sizes) {
  int64_t classes = std::ssize(sizes);
  int64_t count = llvm::sum_of(sizes);
  Support support(n, x, count);
  // A vector has a coefficient against each class but its own.
  Value w = readFloats(n, "coefficients", elementOf(x), {classes - 1, count});
  Values shares;
  Shape firsts;
  Shape seconds;
  for (int64_t i = 0, start = 0; i < classes && !n.failed();
       start += sizes[i++]) {
    Value own = n.transpose(n.sliceAxis(w, 1, start, sizes[i]), {1, 0});
    shares.push_back(n.matmul(support.compare(start, sizes[i]), own));
    for (int64_t j = i + 1; j < classes; ++j) {
      firsts.push_back((i * (classes - 1)) + j - 1);
      seconds.push_back((j * (classes - 1)) + i);
    }
  }
  if (n.failed())
    return x;
  Value all = n.concat(shares, 1);
  Value first = n.gather(all, n.indices(firsts), 1);
  Value sum = n.add(first, n.gather(all, n.indices(seconds), 1));
  return n.add(sum, readFloats(n, "rho", elementOf(x), {std::ssize(firsts)}));
}

/// `[classes, classes, rows]`: the chance that each class beats each other,
/// from the chance that the first of each pair wins.
static Value spreadPairs(NodeBuilder &n, Value chances, int64_t classes) {
  Shape pairs(classes * classes, 0);
  for (int64_t i = 0, pair = 0; i < classes; ++i)
    for (int64_t j = i + 1; j < classes; ++j, ++pair)
      pairs[(i * classes) + j] = pairs[(j * classes) + i] = pair;
  Value table = n.gather(n.transpose(chances, {1, 0}),
                         n.reshape(n.indices(pairs), {classes, classes}), 0);
  Value i = n.iota({classes, 1, 1});
  Value j = n.iota({classes, 1});
  return n.select(n.eq(i, j), 0, n.select(n.lt(i, j), table, n.sub(1, table)));
}

/// `[classes, rows]`: the probabilities p that fit `r` from spreadPairs(), by
/// the second method of Wu, Lin and Weng, "Probability estimates for
/// multi-class classification by pairwise coupling". It minimises p'Qp one
/// class at a time. Each row stops where LIBSVM would, well before it has
/// converged.
static Value couplePairs(NodeBuilder &n, Value r) {
  constexpr int maxSweeps = 100;
  constexpr double tolerance = 0.005;
  int64_t classes = n.fixedSize(r, 0);
  Value diagonal = n.sum(n.mul(r, r), {0});
  Value q = n.select(n.eq(n.iota({classes, 1, 1}), n.iota({classes, 1})),
                     diagonal, n.neg(n.mul(r, n.transpose(r, {1, 0, 2}))));
  auto getSlopes = [&](Value p, Value qp) {
    return n.sub(n.sum(n.mul(p, qp), {0}), qp);
  };
  auto findOpenRows = [&](Value p, Value qp) {
    return n.ge(n.reduce(ScalarOp::Max, n.abs(getSlopes(p, qp)), {0}),
                tolerance / classes);
  };
  auto sweep = [&](ValueRange state) {
    Value isOpen = findOpenRows(state[0], state[1]);
    return buildFor(n, n.index(classes), state, [&](Value t, ValueRange now) {
      Value slope = readRow(n, getSlopes(now[0], now[1]), t);
      Value step = n.select(isOpen, n.div(slope, readRow(n, diagonal, t)), 0);
      Value total = n.add(step, 1);
      Value p = n.add(now[0], n.select(n.eq(n.iota({classes, 1}), t), step, 0));
      Value qp = n.add(now[1], n.mul(readRow(n, q, t), step));
      return Values{n.div(p, total), n.div(qp, total)};
    });
  };

  Value even = n.splatLike(diagonal, 1.0 / classes);
  Values inputs = {n.index(0), even, n.div(n.sum(q, {0}), classes)};
  auto isDue = [&](ValueRange state) {
    Value anyOpen =
        n.reduce(ScalarOp::Max, findOpenRows(state[1], state[2]), {0});
    return n.both(anyOpen, n.lt(state[0], maxSweeps));
  };
  return buildWhile(n, inputs, isDue, [&](ValueRange state) {
    Values next = sweep(state.drop_front());
    next.insert(next.begin(), n.add(state[0], 1));
    return next;
  })[1];
}

static Value estimateProbabilities(NodeBuilder &n, Value decisions,
                                   int64_t classes) {
  // LIBSVM keeps each chance this far from 0 and 1.
  constexpr double margin = 1e-7;
  Type element = elementOf(decisions);
  Value a = readFloats(n, "prob_a", element, n.fixedSize(decisions, -1));
  Value b = readFloats(n, "prob_b", element, n.fixedSize(decisions, -1));
  Value chances =
      n.unary(ScalarOp::Sigmoid, n.neg(n.add(n.mul(decisions, a), b)));
  Value r = spreadPairs(n, clamp(n, chances, margin, 1 - margin), classes);
  return n.failed() ? r : n.transpose(couplePairs(n, r), {1, 0});
}

static void convertSVMClassifier(NodeBuilder &n) {
  // The table of pairs then stays within maxListSize.
  constexpr int64_t maxClasses = 2048;
  ArrayAttr labels = readLabels(n, "classlabels_ints");
  int64_t classes = std::ssize(labels);
  Value x = toRows(n, toReal(n, n.input(0)));
  Shape sizes = n.intsAttr("vectors_per_class");
  if (sizes.empty()) {
    Value scores = weigh(n, x, classes);
    return yieldClasses(n, labels,
                        n.add(scores, readFloats(n, "rho", elementOf(x), {1})));
  }
  if (!n.expect(classes >= 2 && classes <= maxClasses,
                "from 2 to " + Twine(maxClasses) + " labels, found " +
                    Twine(classes)) ||
      !n.expectList(sizes, "vectors_per_class", classes, 0))
    return;
  Value decisions = decidePairs(n, x, sizes);
  if (n.failed())
    return;
  Value wins = n.cast(n.gt(decisions, 0), n.getI32Type());
  Value votes = n.sum(spreadPairs(n, wins, classes), {1});

  bool hasProbabilities = !n.floatsAttr("prob_a").empty();
  Value scores = hasProbabilities ? estimateProbabilities(n, decisions, classes)
                 : classes == 2   ? n.concat({n.neg(decisions), decisions}, 1)
                                  : decisions;
  scores = applyTransform(n, readTransform(n), scores);
  n.yield({chooseLabel(n, labels, n.transpose(votes, {1, 0})),
           hasProbabilities ? nameScores(n, labels, scores)
                            : n.cast(scores, n.getF32Type())});
}

OpFamily getLinearModelOps() {
  static const OpEntry ops[] = {
      {"ai.onnx.ml.LinearClassifier", 1, 1, convertLinearClassifier,
       "classlabels_ints classlabels_strings coefficients intercepts "
       "multi_class post_transform"},
      {"ai.onnx.ml.LinearRegressor", 1, 1, convertLinearRegressor,
       "coefficients intercepts post_transform targets"},
      {"ai.onnx.ml.SVMClassifier", 1, 1, convertSVMClassifier,
       "classlabels_ints classlabels_strings coefficients kernel_params "
       "kernel_type post_transform prob_a prob_b rho support_vectors "
       "vectors_per_class"},
      {"ai.onnx.ml.SVMRegressor", 1, 1, convertSVMRegressor,
       "coefficients kernel_params kernel_type n_supports one_class "
       "post_transform rho support_vectors"},
  };
  return ops;
}

} // namespace gcomp::onnx
