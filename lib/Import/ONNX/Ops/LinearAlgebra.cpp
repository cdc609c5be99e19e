//===- LinearAlgebra.cpp - Matrix products, Einsum and determinants -------===//

#include "../OpTable.h"
#include "Idioms.h"

#include "gcomp/Dialect/Graph/ControlOps.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

static void convertMatMul(NodeBuilder &n) {
  n.yield(n.matmul(n.input(0), n.input(1)));
}

static void convertGemm(NodeBuilder &n) {
  n.widen();
  auto matrix = [&](size_t i, StringRef transposed) {
    Value x = n.input(i);
    int64_t last = rankOf(x) - 1;
    if (i == 0 && n.opset() >= 29)
      n.expectRank(x, "a first input", 1, maxRank);
    else
      n.expectRank(x, "matrices", 2);
    return n.boolAttr(transposed) && last > 0 ? moveAxis(n, x, last, last - 1)
                                              : x;
  };
  auto scale = [&](Value x, double factor) {
    if (factor == 1)
      return x;
    Type element = elementOf(x);
    Value real = isFloat(element) ? x : n.cast(x, n.getF64Type());
    return n.cast(n.mul(real, factor), element);
  };
  Value a = matrix(0, "transA");
  Value y = scale(n.matmul(a, matrix(1, "transB")), n.floatAttr("alpha", 1));
  if (double beta = n.floatAttr("beta", 1); n.has(2) && beta != 0) {
    Sizes shape = sizesOf(y);
    y = n.add(y, scale(n.input(2), beta));
    n.expectEqual(sizesOf(y), shape,
                  "a C that broadcasts to " + formatSizes(shape) + ", found " +
                      describe(n.input(2)));
  }
  n.yield(y);
}

/// `[picks, columns]`: row `i / each` of `x` times the matrix `picks[i]`.
static Value multiplyOneByOne(NodeBuilder &n, Value x, Value matrices,
                              Value picks, int64_t each) {
  Size count = totalOf(picks);
  bool transposed = n.boolAttr("transB");
  Value zeros =
      n.splat(elementOf(x), {count, sizeOf(matrices, transposed ? 1 : 2)}, 0);
  if (count == 0)
    return zeros;
  return buildFor(n, n.index(count), zeros, [&](Value i, ValueRange y) {
    Value row = readRow(n, x, n.div(i, each));
    Value matrix = readRow(n, matrices, readRow(n, picks, i));
    return Values{
        writeRow(n, y[0], i,
                 transposed ? n.matmul(matrix, row) : n.matmul(row, matrix))};
  })[0];
}

static void convertGroupedMatMul(NodeBuilder &n) {
  // A product is bound by reading its matrix until it has about this many rows.
  constexpr int64_t rowsPerRead = 8;
  n.widen();
  Value x = n.input(0);
  Value matrices = n.input(1);
  Value picks = n.indexInput(2);
  if (!n.expectRank(x, "an input", 2) ||
      !n.expectRank(matrices, "weights", 3) ||
      !n.expectRank(picks, "group indices", 2) ||
      !n.expectEqual(sizeOf(picks, 0), sizeOf(x, 0),
                     "group indices for each row of " + describe(x) +
                         ", found " + describe(picks)))
    return;
  Size rows = sizeOf(x, 0);
  int64_t each = n.fixedSize(picks, 1);
  int64_t groups = n.fixedSize(matrices, 0);
  Value y;
  if (multiplySizes(groups, std::max(rows.highest(), rowsPerRead)) >
      rowsPerRead * totalOf(picks).highest()) {
    y = multiplyOneByOne(n, x, matrices, flatten(n, picks), each);
    y = reshapeAxes(n, y, 0, 1, {rows, each});
  } else {
    // Reading each matrix once is cheaper, though most products are not used.
    Value all = n.matmul(x, n.boolAttr("transB") ? moveAxis(n, matrices, 2, 1)
                                                 : matrices);
    y = n.gather(reshapeAxes(n, all, 0, 2, {groups * rows}),
                 n.add(n.mul(picks, n.index(rows)), n.iota({rows, 1})), 0);
  }
  if (n.has(3) && !n.failed() &&
      n.expectShape(n.input(3), "a bias", {groups, sizeOf(y, 2)}))
    y = n.add(y, n.gather(n.input(3), picks, 0));
  n.yield(y);
}

//===----------------------------------------------------------------------===//
// Einsum
//===----------------------------------------------------------------------===//

namespace {
/// A letter's code for each axis. The axes of an ellipsis count up to -1, so
/// that they line up from the end.
using Labels = Shape;

struct Factor {
  Value tensor;
  Labels labels;
};
} // namespace

constexpr StringLiteral ellipsis = "...";

static int64_t countLetters(StringRef term) {
  return llvm::count_if(term, llvm::isAlpha);
}

static Labels parseLabels(NodeBuilder &n, StringRef term, int64_t hidden) {
  auto [before, after] = term.split(ellipsis);
  n.expect(llvm::all_of(before, llvm::isAlpha) &&
               llvm::all_of(after, llvm::isAlpha),
           "letters and at most one ellipsis in a term, found '" + term + "'");
  Labels labels(before.begin(), before.end());
  if (term.contains(ellipsis))
    labels.append(axisRange(-hidden, 0));
  labels.append(after.begin(), after.end());
  return labels;
}

static int64_t findAxis(Ints labels, int64_t label) {
  return llvm::find(labels, label) - labels.begin();
}

static Value arrange(NodeBuilder &n, const Factor &factor, Ints order) {
  Shape perm;
  for (int64_t label : order)
    perm.push_back(findAxis(factor.labels, label));
  return n.transpose(factor.tensor, perm);
}

/// Takes the diagonal where a label is repeated, and sums over the labels that
/// are not `needed`.
static Factor reduceFactor(NodeBuilder &n, Factor factor, Ints needed) {
  Sizes shape = sizesOf(factor.tensor);
  Shape summed;
  Labels kept;
  for (int64_t axis = 0; axis < std::ssize(shape) && !n.failed(); ++axis) {
    int64_t label = factor.labels[axis];
    int64_t first = findAxis(factor.labels, label);
    if (first != axis)
      factor.tensor = n.select(n.eq(n.iota(shape, first), n.iota(shape, axis)),
                               factor.tensor, 0);
    if (first == axis && llvm::is_contained(needed, label))
      kept.push_back(label);
    else
      summed.push_back(axis);
  }
  return {n.sum(factor.tensor, summed), kept};
}

/// The product of two factors as one batched matmul, summed over the shared
/// labels that are not `needed`.
static Factor contract(NodeBuilder &n, const Factor &a, const Factor &b,
                       Ints needed, const std::map<int64_t, Size> &sizes) {
  Labels batch;
  Labels rows;
  Labels inner;
  Labels columns;
  for (int64_t label : a.labels) {
    if (!llvm::is_contained(b.labels, label))
      rows.push_back(label);
    else
      (llvm::is_contained(needed, label) ? batch : inner).push_back(label);
  }
  for (int64_t label : b.labels)
    if (!llvm::is_contained(a.labels, label))
      columns.push_back(label);

  auto shapeFor = [&](Ints labels) {
    Sizes shape;
    for (int64_t label : labels)
      shape.push_back(sizes.at(label));
    return shape;
  };
  auto asMatrices = [&](const Factor &factor, Ints first, Ints second) {
    return n.reshape(
        arrange(n, factor, join({batch, first, second})),
        joinSizes({shapeFor(batch),
                   {productOf(shapeFor(first)), productOf(shapeFor(second))}}));
  };
  Value left = asMatrices(a, rows, inner);
  Value right = asMatrices(b, inner, columns);
  Labels labels = join({batch, rows, columns});
  Value result = inner.empty() ? n.mul(left, right) : n.matmul(left, right);
  return {n.reshape(result, shapeFor(labels)), labels};
}

/// Gives every axis of one label the same size, and returns those sizes.
static std::map<int64_t, Size>
broadcastFactors(NodeBuilder &n, MutableArrayRef<Factor> factors) {
  std::map<int64_t, Size> sizes;
  for (const Factor &factor : factors)
    for (auto [label, size] : llvm::zip(factor.labels, sizesOf(factor.tensor)))
      if (size != 1 || !sizes.contains(label))
        sizes[label] = size;
  for (Factor &factor : factors) {
    Sizes shape;
    for (int64_t label : factor.labels)
      shape.push_back(sizes[label]);
    factor.tensor = n.broadcast(factor.tensor, shape);
  }
  return sizes;
}

/// The labels after the arrow. Without one: those of the ellipsis, then the
/// letters that occur once, in alphabetical order.
static Labels getResultLabels(NodeBuilder &n, StringRef equation,
                              ArrayRef<Factor> factors) {
  std::map<int64_t, int64_t> uses;
  for (const Factor &factor : factors)
    for (int64_t label : factor.labels)
      ++uses[label];
  Labels labels;
  if (!equation.contains("->")) {
    for (auto [label, count] : uses)
      if (label < 0 || count == 1)
        labels.push_back(label);
    return labels;
  }
  int64_t hidden = uses.empty() ? 0 : -uses.begin()->first;
  labels = parseLabels(n, equation.split("->").second, hidden);
  for (int64_t label : labels)
    n.expect(uses.erase(label) == 1,
             "each letter of the result once, and in some input, found '" +
                 equation + "'");
  return labels;
}

static void convertEinsum(NodeBuilder &n) {
  // NumPy's limit; finding the labels still needed is quadratic in the inputs.
  constexpr size_t maxFactors = 64;
  n.widen();
  std::string equation = n.stringAttr("equation").str();
  std::erase(equation, ' ');
  SmallVector<StringRef> terms;
  StringRef(equation).split("->").first.split(terms, ',');
  if (!n.expect(terms.size() == n.inputCount() && terms.size() <= maxFactors,
                "one term for each of at most " + Twine(maxFactors) +
                    " inputs, found '" + equation + "'"))
    return;
  SmallVector<Factor> factors;
  for (auto [term, x] : llvm::zip_equal(terms, n.inputs())) {
    Labels labels = parseLabels(n, term, rankOf(x) - countLetters(term));
    if (!n.expect(std::ssize(labels) == rankOf(x),
                  "a letter for each axis of " + describe(x) + ", found '" +
                      term + "'"))
      return;
    factors.push_back({x, labels});
  }
  Labels resultLabels = getResultLabels(n, equation, factors);
  std::map<int64_t, Size> sizes = broadcastFactors(n, factors);

  Factor result;
  for (size_t i = 0; i < factors.size() && !n.failed(); ++i) {
    Labels needed = resultLabels;
    for (const Factor &later : llvm::drop_begin(factors, i + 1))
      needed.append(later.labels);
    Factor next = reduceFactor(n, factors[i], join({needed, result.labels}));
    result = i == 0 ? next : contract(n, result, next, needed, sizes);
  }
  if (!n.failed())
    n.yield(arrange(n, result, resultLabels));
}

//===----------------------------------------------------------------------===//
// Determinants
//===----------------------------------------------------------------------===//

/// Step `k` of Gaussian elimination with partial pivoting, on `[batch, n, n]`
/// matrices and their `[batch, 1, 1]` determinants so far.
static Values eliminateColumn(NodeBuilder &n, Value k, Value matrices,
                              Value determinants) {
  Sizes shape = sizesOf(matrices);
  Value zero = n.index(0);
  Value rows = n.iota({shape[1], 1});
  auto columnOf = [&](Value x) {
    return n.dynamicSlice(x, {zero, zero, k}, {shape[0], shape[1], 1});
  };
  Value column = columnOf(matrices);
  Value candidates = n.select(n.ge(rows, k), n.abs(column), -1);
  Value best = findExtreme(n, ScalarOp::Max, candidates, 1);
  Value isBest = n.eq(rows, best);
  Value pivotRow =
      n.gather(reshapeAxes(n, matrices, 0, 2, {shape[0] * shape[1]}),
               n.add(n.mul(n.iota({shape[0], 1}), n.index(shape[1])),
                     squeeze(n, best, 2)),
               0);
  Value pivot = n.dynamicSlice(pivotRow, {zero, zero, k}, {shape[0], 1, 1});

  // Row k is never read again, so the swap only has to move it down.
  Value displaced =
      n.dynamicSlice(matrices, {zero, k, zero}, {shape[0], 1, shape[2]});
  column = n.select(
      isBest, n.dynamicSlice(displaced, {zero, zero, k}, {shape[0], 1, 1}),
      column);
  Value factors = n.div(n.select(n.gt(rows, k), column, 0),
                        n.select(n.eq(pivot, 0), 1, pivot));
  return {
      n.sub(n.select(isBest, displaced, matrices), n.mul(factors, pivotRow)),
      n.mul(determinants, n.select(n.eq(best, k), pivot, n.neg(pivot)))};
}

/// Swaps column `k` with the last one if it has no pivot. The determinant is
/// 0 either way, but a pivot of 0 has the right slopes only in the last step.
static Values postponeZeroColumn(NodeBuilder &n, Value k, Value matrices,
                                 Value determinants) {
  Sizes shape = sizesOf(matrices);
  int64_t last = n.fixedSize(matrices, 2) - 1;
  Value zero = n.index(0);
  Value column =
      n.dynamicSlice(matrices, {zero, zero, k}, {shape[0], shape[1], 1});
  Value unusable = n.either(n.eq(column, 0), n.lt(n.iota({shape[1], 1}), k));
  Value swaps =
      n.both(n.reduce(ScalarOp::Min, unusable, {1}, true), n.lt(k, last));
  Value columns = n.iota({shape[2]});
  Value swapped = n.select(n.eq(columns, k), n.sliceAxis(matrices, 2, last, 1),
                           n.select(n.eq(columns, last), column, matrices));
  return {n.select(swaps, swapped, matrices),
          n.select(swaps, n.neg(determinants), determinants)};
}

static Value eliminate(NodeBuilder &n, Value matrices, bool postponesZeros) {
  Sizes shape = sizesOf(matrices);
  Values state = {matrices, n.splat(elementOf(matrices), {shape[0], 1, 1}, 1)};
  if (shape[1] == 0)
    return state[1];
  return buildFor(n, n.index(shape[1]), state, [&](Value k, Values carried) {
    if (postponesZeros)
      carried = postponeZeroColumn(n, k, carried[0], carried[1]);
    return eliminateColumn(n, k, carried[0], carried[1]);
  })[1];
}

static void convertDet(NodeBuilder &n) {
  n.widen();
  Value x = n.input(0);
  if (!n.expectFloats(x) || !n.expectRank(x, "matrices", 2, maxRank) ||
      !n.expect(n.fixedSize(x, -1) == n.fixedSize(x, -2),
                "square matrices, found " + describe(x)))
    return;
  Size size = sizeOf(x, -1);
  Sizes outer = sizesBefore(x, rankOf(x) - 2);
  Value matrices = n.reshape(x, {productOf(outer), size, size});
  Value result = eliminate(n, matrices, false);
  Value singular = n.reduce(ScalarOp::Max, n.eq(result, 0), {0, 1, 2});
  if (n.failed())
    return;
  // Only a singular matrix pays for the swaps that its gradient needs.
  auto branch = IfOp::create(n, result.getType(), singular);
  n.createBlock(&branch.getThenBody());
  YieldOp::create(n, eliminate(n, matrices, true));
  n.createBlock(&branch.getElseBody());
  YieldOp::create(n, result);
  n.setInsertionPointAfter(branch);
  n.yield(n.reshape(branch.getResult(0), outer));
}

OpFamily getLinearAlgebraOps() {
  static const OpEntry ops[] = {
      {"Det", 11, 1, convertDet, "", "Fixed: the size of a matrix."},
      {"Einsum", 12, variadic, convertEinsum, "equation",
       "Inputs are multiplied from left to right."},
      {"Gemm", 6, 3, convertGemm, "alpha beta broadcast transA transB"},
      {"GroupedMatMul", 29, 4, convertGroupedMatMul, "transB",
       "Fixed: the groups, and the picks in a row."},
      {"MatMul", 1, 2, convertMatMul},
  };
  return ops;
}

} // namespace gcomp::onnx
