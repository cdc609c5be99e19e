//===- Reduction.cpp - Reductions, scans and selection along an axis ------===//

#include "../OpTable.h"
#include "Idioms.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

using Reducer = Value (*)(NodeBuilder &n, Value x, Ints axes, bool keepdims);

template <Reducer Reduce>
static void convertReduce(NodeBuilder &n) {
  n.widen();
  Value x = n.input(0);
  Shape axes =
      n.checkAxes(n.knownIntsOrAttr(1, "axes").value_or(Shape()), rankOf(x));
  if (axes.empty() && !n.boolAttr("noop_with_empty_axes"))
    axes = axisRange(0, rankOf(x));
  n.yield(
      n.cast(Reduce(n, x, axes, n.boolAttr("keepdims", true)), elementOf(x)));
}

/// Integers go through roots and logarithms as f64.
static Value asFloats(NodeBuilder &n, Value x) {
  return isFloat(elementOf(x)) ? x : n.cast(x, n.getF64Type());
}

template <ScalarOp Combiner>
static Value combine(NodeBuilder &n, Value x, Ints axes, bool keepdims) {
  return n.reduce(Combiner, x, axes, keepdims);
}

static Value mean(NodeBuilder &n, Value x, Ints axes, bool keepdims) {
  return n.mean(x, axes, keepdims);
}

static Value sumSquare(NodeBuilder &n, Value x, Ints axes, bool keepdims) {
  return n.sum(n.mul(x, x), axes, keepdims);
}

static Value l1Norm(NodeBuilder &n, Value x, Ints axes, bool keepdims) {
  return n.sum(n.abs(x), axes, keepdims);
}

static Value l2Norm(NodeBuilder &n, Value x, Ints axes, bool keepdims) {
  return n.sqrt(sumSquare(n, asFloats(n, x), axes, keepdims));
}

static Value logSum(NodeBuilder &n, Value x, Ints axes, bool keepdims) {
  return n.log(n.sum(asFloats(n, x), axes, keepdims));
}

static Value logSumExp(NodeBuilder &n, Value x, Ints axes, bool keepdims) {
  x = asFloats(n, x);
  // An infinite shift would turn the right answer, that infinity, into NaN.
  Value largest = n.reduce(ScalarOp::Max, x, axes, true);
  Value shift = n.select(n.lt(n.abs(largest), infinity), largest, 0);
  Value result = logSum(n, n.exp(n.sub(x, shift)), axes, keepdims);
  return n.add(result, n.reshape(shift, sizesOf(result)));
}

/// A sort takes rows side by side, one in each lane. Up to this length, that is
/// faster than two reductions across the lanes for each row.
constexpr int64_t maxShortRow = 24;

/// The first position of the Max or Min along the last axis.
static Value findBySorting(NodeBuilder &n, ScalarOp combiner, Value x) {
  // NaN sorts as the largest, and must win.
  bool negates = combiner == ScalarOp::Min && isFloat(elementOf(x));
  Value order =
      n.apply("argsort", negates ? n.neg(x) : x,
              n.flag("descending", negates || combiner == ScalarOp::Max));
  return n.sliceAxis(order, -1, 0, 1);
}

template <ScalarOp Combiner>
static void convertArg(NodeBuilder &n) {
  Value x = n.input(0);
  int64_t axis = n.checkAxis(n.intAttr("axis", 0), rankOf(x));
  bool last = n.boolAttr("select_last_index");
  if (n.failed())
    return;
  Size size = sizeOf(x, axis);
  bool sorts = !last && axis == rankOf(x) - 1 && size.lowest() > 0 &&
               size.highest() <= maxShortRow &&
               totalOf(x).highest() >= size.highest() * widestVector;
  Value found = sorts ? findBySorting(n, Combiner, x)
                      : findExtreme(n, Combiner, x, axis, last);
  n.yield(n.boolAttr("keepdims", true) ? found : squeeze(n, found, axis));
}

template <ScalarOp Combiner>
static void convertCumulative(NodeBuilder &n) {
  constexpr bool sums = Combiner == ScalarOp::Add;
  n.widen();
  Value x = n.input(0);
  int64_t axis = n.checkAxis(n.knownInt(1), rankOf(x));
  if (n.failed())
    return;
  bool reverse = n.boolAttr("reverse");
  Shape low(rankOf(x), 0);
  Shape high(rankOf(x), 0);
  if (n.boolAttr("exclusive")) {
    low[axis] = 1;
    high[axis] = -1;
  }
  x = padOrCrop(n, reverse ? flip(n, x, axis) : x, sums ? 0 : 1, low, high);
  x = n.apply(sums ? "cumsum" : "cumprod", x, n.attribute("axis", axis));
  n.yield(reverse ? flip(n, x, axis) : x);
}

/// log(exp(a) + exp(b)), without overflow.
static Value logAddExp(NodeBuilder &n, Value a, Value b) {
  Value ordered = n.gt(a, b);
  Value high = n.select(ordered, a, b);
  Value low = n.select(ordered, b, a);
  // Two equal infinities have no difference.
  Value gap = n.select(n.both(n.eq(a, b), n.eq(n.abs(a), infinity)), 0,
                       n.sub(low, high));
  return n.add(high, n.unary(ScalarOp::Log1p, n.exp(gap)));
}

/// Each pass doubles the number of elements that a result covers.
static void convertLogCumSumExp(NodeBuilder &n) {
  n.widen();
  Value x = n.input(0);
  int64_t axis = n.checkAxis(n.intAttr("axis", 0), rankOf(x));
  if (!n.expectFloats(x))
    return;
  // What is added at the end has no bearing on what comes before.
  Size length = sizeOf(x, axis);
  int64_t size = length.highest();
  x = resizeAxis(n, x, axis, size);
  for (int64_t done = 1; done < size; done *= 2) {
    Value rest = logAddExp(n, n.sliceAxis(x, axis, 0, size - done),
                           n.sliceAxis(x, axis, done, size - done));
    x = n.concat({n.sliceAxis(x, axis, 0, done), rest}, axis);
  }
  n.yield(n.sliceAxis(x, axis, 0, length));
}

static void convertTopK(NodeBuilder &n) {
  Value x = n.input(0);
  int64_t axis = n.checkAxis(n.intAttr("axis", -1), rankOf(x));
  if (n.failed())
    return;
  Size size = sizeOf(x, axis);
  Size k = n.opset() < 10 ? n.intAttr("k") : n.sizeInput(1, size.highest());
  std::string range = "k from 0 to " + size.str() + ", found " + k.str();
  if (!n.expect(k.highest() >= 0, range) || !n.expectAtMost(k, size, range))
    return;
  k = Size::min(k, size.highest());
  Value order = n.apply("argsort", x,
                        {n.attribute("axis", axis),
                         n.flag("descending", n.boolAttr("largest", true))});
  Value indices = n.sliceAxis(order, axis, 0, k);
  n.yield({gatherElements(n, x, indices, axis), indices});
}

OpFamily getReductionOps() {
  using enum ScalarOp;
  constexpr StringLiteral reduce = "axes keepdims noop_with_empty_axes";
  constexpr StringLiteral arg = "axis keepdims select_last_index";
  constexpr StringLiteral axes = "Known: `axes`.";
  static const OpEntry ops[] = {
      {"ArgMax", 1, 1, convertArg<Max>, arg, "NaN wins, as in NumPy."},
      {"ArgMin", 1, 1, convertArg<Min>, arg, "NaN wins, as in NumPy."},
      {"CumProd", 26, 2, convertCumulative<Mul>, "exclusive reverse",
       "Known: `axis`."},
      {"CumSum", 11, 2, convertCumulative<Add>, "exclusive reverse",
       "Known: `axis`."},
      {"LogCumSumExp", 29, 1, convertLogCumSumExp, "axis"},
      {"ReduceL1", 1, 2, convertReduce<l1Norm>, reduce, axes},
      {"ReduceL2", 1, 2, convertReduce<l2Norm>, reduce, axes},
      {"ReduceLogSum", 1, 2, convertReduce<logSum>, reduce, axes},
      {"ReduceLogSumExp", 1, 2, convertReduce<logSumExp>, reduce, axes},
      {"ReduceMax", 1, 2, convertReduce<combine<Max>>, reduce, axes},
      {"ReduceMean", 1, 2, convertReduce<mean>, reduce, axes},
      {"ReduceMin", 1, 2, convertReduce<combine<Min>>, reduce, axes},
      {"ReduceProd", 1, 2, convertReduce<combine<Mul>>, reduce, axes},
      {"ReduceSum", 1, 2, convertReduce<combine<Add>>, reduce, axes},
      {"ReduceSumSquare", 1, 2, convertReduce<sumSquare>, reduce, axes},
      {"TopK", 1, 2, convertTopK, "axis k largest sorted",
       "The result is always sorted."},
  };
  return ops;
}

} // namespace gcomp::onnx
