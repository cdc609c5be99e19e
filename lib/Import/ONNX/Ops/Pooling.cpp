//===- Pooling.cpp - Pools and their inverse ------------------------------===//

#include "../OpTable.h"
#include "Idioms.h"
#include "Windows.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

namespace {
struct Pool {
  /// With the padding that the model asks for.
  SlidingWindow declared;
  /// With the further padding at the end that `ceil_mode` needs.
  SlidingWindow window;
};
} // namespace

static Pool readPool(NodeBuilder &n, Value x) {
  if (!n.expectRank(x, "an input", 3, maxRank))
    return {};
  SlidingWindow declared = readSlidingWindow(n, n.intsAttr("kernel_shape"), x);
  SlidingWindow window = declared;
  bool automatic =
      n.hasAttr("auto_pad") &&
      !llvm::is_contained({"", "NOTSET"}, n.stringAttr("auto_pad"));
  if (!n.boolAttr("ceil_mode") || automatic || n.failed())
    return {declared, window};
  for (int64_t i = 0; i < window.rank(); ++i) {
    int64_t stride = window.strides[i];
    Size end = sizeOf(x, i + 2) + window.low[i];
    Size last = (end + window.high[i] - window.span(i)).ceilDiv(stride);
    // No window starts in the padding at the end.
    last = Size::max(last - 1, Size::min(last, (end - 1).floorDiv(stride)));
    window.setPadding(i, window.low[i],
                      Size::max(last * stride + window.span(i) - end, 0));
  }
  return {declared, window};
}

/// `combiner` is Max or Add.
static Value applyPool(NodeBuilder &n, ScalarOp combiner, Value x,
                       const SlidingWindow &window) {
  bool isZero = combiner == ScalarOp::Add || isBool(elementOf(x));
  return window.slide(n, x, isZero ? 0 : -infinity,
                      [&](Value padded, const Window &fixed) {
                        return n.pool(combiner, padded, fixed);
                      });
}

/// The row-major position in `x` of the first largest element of each window.
static Value findMaxima(NodeBuilder &n, Value x, Value maxima,
                        const SlidingWindow &window) {
  Sizes pooled = sizesFrom(maxima, 2);
  auto unfold = [&](Value tensor, int fill) {
    tensor = n.pad(tensor, fill, joinSizes({{0, 0}, window.before}),
                   joinSizes({{0, 0}, window.after}));
    for (int64_t i = 0; i < window.rank(); ++i)
      tensor = n.gather(tensor, getWindowPositions(n, window, i, pooled[i]),
                        2 + (2 * i));
    return tensor;
  };
  Shape windowAxes;
  Sizes spread = sizesBefore(maxima, 2);
  for (const Size &size : pooled) {
    windowAxes.push_back(std::ssize(spread));
    spread.append({1, size});
  }
  Value values = unfold(x, 0);
  Value positions = unfold(getRowMajorPositions(n, sizesOf(x)), -1);
  Value largest =
      n.either(n.eq(values, n.reshape(maxima, spread)), n.ne(values, values));
  Value found = n.both(largest, n.ge(positions, 0));
  return n.reduce(ScalarOp::Min,
                  n.select(found, positions, n.index(totalOf(x))), windowAxes);
}

/// `positions` in a tensor of `shape`, with its spatial axes in reverse order.
static Value toColumnMajor(NodeBuilder &n, Value positions, SizeRef shape) {
  auto strideOf = [&](size_t axis) {
    return n.index(productOf(shape.drop_front(axis + 1)));
  };
  Value result = n.mul(n.div(positions, strideOf(1)), strideOf(1));
  Size stride = 1;
  for (size_t axis = 2; axis < shape.size(); ++axis) {
    Value coordinate = n.binary(ScalarOp::Rem, n.div(positions, strideOf(axis)),
                                n.index(shape[axis]));
    result = n.add(result, n.mul(coordinate, n.index(stride)));
    stride = stride * shape[axis];
  }
  return result;
}

static void convertMaxPool(NodeBuilder &n) {
  Value x = n.input(0);
  SlidingWindow window = readPool(n, x).window;
  Value maxima = applyPool(n, ScalarOp::Max, x, window);
  Value positions;
  if (n.wants(1) && !n.failed()) {
    positions = findMaxima(n, x, maxima, window);
    if (n.boolAttr("storage_order"))
      positions = toColumnMajor(n, positions, sizesOf(x));
  }
  n.yield({maxima, positions});
}

/// How many elements each of `count` windows averages along `axis`, of `size`:
/// a vector, or one number for all.
static Value countAveraged(NodeBuilder &n, const SlidingWindow &window,
                           int64_t axis, const Size &size, const Size &count) {
  Size first = window.before[axis];
  Size end = first + size;
  if (n.boolAttr("count_include_pad")) {
    first = 0;
    end = end + window.after[axis];
  }
  Size reach = (count - 1) * window.strides[axis] + window.span(axis);
  if (first == 0 && reach.isAtMost(end))
    return n.index(window.sizes[axis]);
  Value positions =
      n.sub(getWindowPositions(n, window, axis, count), n.index(first));
  Value counts =
      n.sum(n.cast(isBelow(n, positions, end - first), n.getI64Type()), {0});
  return alongAxis(n, counts, axis, window.rank());
}

Value averagePool(NodeBuilder &n, Value x) {
  Pool pool = readPool(n, x);
  Value sums = applyPool(n, ScalarOp::Add, x, pool.window);
  if (!n.expectFloats(x))
    return x;
  Value divisor = n.index(1);
  for (int64_t i = 0; i < pool.window.rank(); ++i)
    divisor =
        n.mul(divisor, countAveraged(n, pool.declared, i, sizeOf(x, i + 2),
                                     sizeOf(sums, i + 2)));
  return n.div(sums, n.fold(n.cast(divisor, elementOf(x))));
}

Value averageWholeWindows(NodeBuilder &n, Value x) {
  SlidingWindow window = readPool(n, x).window;
  Value sums = applyPool(n, ScalarOp::Add, x, window);
  return n.failed() ? x : n.div(sums, product(window.sizes));
}

static void convertAveragePool(NodeBuilder &n) {
  n.widen();
  n.yield(averagePool(n, n.input(0)));
}

/// The `p`-norm, for which `sum` adds up the powers.
static Value getNorm(NodeBuilder &n, Value x, function_ref<Value(Value)> sum) {
  int64_t p = n.intAttr("p", 2);
  n.expectFloats(x);
  n.expectList(p, "p", 1, 1);
  if (p == 1)
    return sum(n.abs(x));
  if (p == 2)
    return n.sqrt(sum(n.mul(x, x)));
  return n.binary(ScalarOp::Pow, sum(n.binary(ScalarOp::Pow, n.abs(x), p)),
                  1 / static_cast<double>(p));
}

static void convertLpPool(NodeBuilder &n) {
  n.widen();
  SlidingWindow window = readPool(n, n.input(0)).window;
  n.yield(getNorm(n, n.input(0), [&](Value powers) {
    return applyPool(n, ScalarOp::Add, powers, window);
  }));
}

static Shape getSpatialAxes(NodeBuilder &n) {
  n.expectRank(n.input(0), "an input", 2, maxRank);
  return axisRange(2, rankOf(n.input(0)));
}

static void convertGlobalAveragePool(NodeBuilder &n) {
  n.yield(n.mean(n.input(0), getSpatialAxes(n), true));
}

static void convertGlobalMaxPool(NodeBuilder &n) {
  n.yield(n.reduce(ScalarOp::Max, n.input(0), getSpatialAxes(n), true));
}

static void convertGlobalLpPool(NodeBuilder &n) {
  n.widen();
  n.yield(getNorm(n, n.input(0), [&](Value powers) {
    return n.sum(powers, getSpatialAxes(n), true);
  }));
}

static void convertMaxUnpool(NodeBuilder &n) {
  Value x = n.input(0);
  Window window = readWindow(n, n.intsAttr("kernel_shape"));
  if (!n.expectRank(x, "an input", window.rank() + 2))
    return;
  Sizes shape = sizesOf(x);
  for (int64_t i = 0; i < window.rank(); ++i)
    shape[i + 2] = (shape[i + 2] - 1) * window.strides[i] + window.sizes[i] -
                   window.low[i] - window.high[i];
  if (n.has(2)) {
    shape = n.sizesInput(2);
    n.expectList(shape, "output_shape", rankOf(x), 0);
  }
  Value zeros = n.splat(elementOf(x), shape, 0);
  n.yield(n.reshape(n.scatter(flatten(n, zeros), n.input(1), x, 0), shape));
}

OpFamily getPoolingOps() {
  static const OpEntry ops[] = {
      {"AveragePool", 1, 1, convertAveragePool,
       "auto_pad ceil_mode count_include_pad dilations kernel_shape pads "
       "strides"},
      {"GlobalAveragePool", 1, 1, convertGlobalAveragePool},
      {"GlobalLpPool", 2, 1, convertGlobalLpPool, "p"},
      {"GlobalMaxPool", 1, 1, convertGlobalMaxPool},
      {"LpPool", 2, 1, convertLpPool,
       "auto_pad ceil_mode dilations kernel_shape p pads strides"},
      {"MaxPool", 1, 1, convertMaxPool,
       "auto_pad ceil_mode dilations kernel_shape pads storage_order strides"},
      {"MaxUnpool", 9, 3, convertMaxUnpool, "kernel_shape pads strides",
       computed},
  };
  return ops;
}

} // namespace gcomp::onnx
