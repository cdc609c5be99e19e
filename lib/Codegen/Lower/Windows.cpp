//===- Windows.cpp - Convolutions and pools as primitives -----------------===//
//
// The windows of a padded image are a strided view of it. A convolution is then
// a matmul that reads this view, with no patch matrix in memory, and a pool is
// a reduction over it.
//
//===----------------------------------------------------------------------===//

#include "Lower/Windows.h"

#include "Lower/Rewriting.h"

#include "gcomp/Dialect/Exec/SizeOps.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

/// For a pool, in units of one term: a term whose lanes lie apart, and a pass
/// through memory.
constexpr int64_t stridedTapSlots = 3;
constexpr int64_t poolPassSlots = 4;

Value padImage(GraphBuilder &b, Value x, Value fill, const Window &window,
               int64_t channels) {
  auto withBatchAndChannels = [&](Shape padding, int64_t extra) {
    padding.insert(padding.begin(), 0);
    padding.insert(padding.begin() + window.channelAxis(), extra);
    return padding;
  };
  return b.pad(x, fill, withBatchAndChannels(window.low, 0),
               withBatchAndChannels(window.high, channels));
}

Value storeImage(GraphBuilder &b, Value image) {
  if (!exec::stripMasks(image).getDefiningOp<TransposeOp>())
    return image;
  return exec::CopyOp::create(b, image.getType(), image);
}

namespace {
/// The axes of a view of windows, before those that the lanes of a vector run
/// along: which window, and where in it. Lanes are channels if those come last,
/// and otherwise the windows along the last axis.
struct WindowAxes {
  Value image;
  Shape sizes, strides;
  int64_t windows = 0, taps = 0;

  WindowAxes(GraphBuilder &b, Value x, Value fill, const Window &window,
             ArrayRef<int64_t> resultShape);

  void append(int64_t size, int64_t stride) {
    sizes.push_back(size);
    strides.push_back(stride);
  }
  /// Adds the axis of the lanes, for an op that keeps its channels apart.
  void appendLanes(const Window &window, int64_t size) {
    append(size, window.channelsLast ? 1 : window.strides.back());
  }
  Value view(GraphBuilder &b, ArrayRef<int64_t> shape) const {
    return exec::createView(b, image, {sizes, strides}, shape);
  }
};
} // namespace

WindowAxes::WindowAxes(GraphBuilder &b, Value x, Value fill,
                       const Window &window, ArrayRef<int64_t> resultShape)
    : sizes(resultShape.drop_back()), windows(product(sizes)),
      taps(product(window.sizes)) {
  image = padImage(b, x, fill, window);
  if (b.failed())
    return;
  if (taps > 1)
    image = storeImage(b, image);
  Shape dense = rowMajorStrides(shapeOf(image));
  strides.assign(dense.begin(), dense.end() - 1);
  // A stride or dilation that is never taken may be too large to multiply.
  for (int64_t i = 0; i < window.rank(); ++i)
    if (size_t axis = window.spatialAxis(i); axis < strides.size())
      strides[axis] *= sizes[axis] > 1 ? window.strides[i] : 0;
  for (int64_t i = 0; i < window.rank(); ++i)
    append(window.sizes[i], window.sizes[i] > 1 ? dense[window.spatialAxis(i)] *
                                                      window.dilations[i]
                                                : 0);
}

static void noteWindows(GraphBuilder &b, Value result,
                        ArrayRef<int64_t> resultShape) {
  result.getDefiningOp()->setAttr(
      exec::windowsAttr, b.getI64IntegerAttr(resultShape.drop_back().back()));
}

/// Reduces `[windows, taps, channels]` to the result.
static Value reduceWindows(GraphBuilder &b, ScalarOp combiner, Value windows,
                           ArrayRef<int64_t> resultShape) {
  Value reduced = b.reduce(combiner, windows, {1});
  noteWindows(b, reduced, resultShape);
  return b.reshape(reduced, resultShape);
}

/// Reports a view of windows that is past the size limit.
static bool fitsLimits(GraphBuilder &b, Type element, ArrayRef<int64_t> shape) {
  if (!isValidShape(shape))
    b.splat(element, shape, 0);
  return !b.failed();
}

static Value poolAtOnce(GraphBuilder &b, Value x, const Window &window,
                        ScalarOp combiner, ArrayRef<int64_t> resultShape) {
  Value fill = b.constant(neutralElement(combiner, elementOf(x)));
  WindowAxes axes(b, x, fill, window, resultShape);
  axes.appendLanes(window, resultShape.back());
  Shape shape = {axes.windows, axes.taps, resultShape.back()};
  if (!fitsLimits(b, elementOf(x), shape))
    return x;
  return reduceWindows(b, combiner, axes.view(b, shape), resultShape);
}

/// The part of `window` along one of its axes.
static Window alongAxis(const Window &window, int64_t axis) {
  Window part = window;
  for (int64_t i = 0; i < window.rank(); ++i) {
    if (i != axis) {
      part.sizes[i] = part.strides[i] = part.dilations[i] = 1;
      part.low[i] = part.high[i] = 0;
    }
  }
  return part;
}

static double poolSlots(const Window &window, ArrayRef<int64_t> resultShape) {
  bool skipsLanes = !window.channelsLast && window.strides.back() > 1;
  return static_cast<double>(product(resultShape)) *
         (product(window.sizes) * (skipsLanes ? stridedTapSlots : 1) +
          poolPassSlots);
}

Value expandPool(GraphBuilder &b, Operation *pool, const Window &window,
                 ScalarOp combiner) {
  ArrayRef<int64_t> resultShape = shapeOf(pool->getResult(0));
  return computeWide(b, pool->getOperand(0), [&](Value x) {
    if (!fitsLimits(b, elementOf(x), window.sizes))
      return x;
    SmallVector<Shape> stages;
    double separately = 0;
    for (int64_t i = 0; i < window.rank(); ++i) {
      stages.push_back(i == 0 ? Shape(shapeOf(x)) : stages.back());
      stages.back()[window.spatialAxis(i)] = resultShape[window.spatialAxis(i)];
      separately += isValidShape(stages.back())
                        ? poolSlots(alongAxis(window, i), stages.back())
                        : INFINITY;
    }
    if (separately >= poolSlots(window, resultShape))
      return poolAtOnce(b, x, window, combiner, resultShape);
    for (int64_t i = 0; i < window.rank() && !b.failed(); ++i)
      x = poolAtOnce(b, x, alongAxis(window, i), combiner, stages[i]);
    return x;
  });
}

static Value expandDepthwise(GraphBuilder &b, ConvOp conv) {
  ArrayRef<int64_t> resultShape = shapeOf(conv);
  Window window = conv.getGeometry();
  int64_t channels = resultShape[window.channelAxis()];
  return computeWide(b, conv.getX(), [&](Value x) {
    WindowAxes axes(b, x, b.scalar(elementOf(x), 0), window, resultShape);
    Shape shape = {axes.windows, axes.taps, resultShape.back()};
    if (!fitsLimits(b, elementOf(x), shape))
      return x;
    Value w = b.reshape(widen(b, conv.getW()), {channels, axes.taps});
    if (window.channelsLast) {
      axes.append(conv.getGroups(), 1);
      axes.append(channels / conv.getGroups(), 0);
      w = b.transpose(w, {1, 0});
    } else {
      axes.appendLanes(window, shape[2]);
      int64_t lines = axes.windows / resultShape[0] / channels;
      w = exec::createView(
          b, w,
          {{resultShape[0], channels, lines, axes.taps, shape[2]},
           {0, axes.taps, 0, 1, 0}},
          shape);
    }
    return reduceWindows(b, ScalarOp::Add, b.mul(axes.view(b, shape), w),
                         resultShape);
  });
}

Value expandConv(GraphBuilder &b, ConvOp conv) {
  int64_t groups = conv.getGroups();
  int64_t in = shapeOf(conv.getW())[1];
  int64_t out = shapeOf(conv.getW())[0] / groups;
  if (in == 1 && (groups > 1 || out == 1))
    return expandDepthwise(b, conv);

  Type element = elementOf(conv);
  WindowAxes axes(b, conv.getX(), b.scalar(element, 0), conv.getGeometry(),
                  shapeOf(conv));
  axes.append(in, 1);
  axes.sizes.insert(axes.sizes.begin(), groups);
  axes.strides.insert(axes.strides.begin(), in);
  Shape shape = {groups, axes.windows, axes.taps * in};
  if (!fitsLimits(b, element, shape))
    return {};
  Value w = b.transpose(b.reshape(conv.getW(), {groups, out, in, axes.taps}),
                        {0, 3, 2, 1});
  Value products = b.matmul(axes.view(b, shape),
                            b.reshape(w, {groups, axes.taps * in, out}));
  // A 1 x 1 convolution may read the image just as it lies.
  if (groups * axes.windows * axes.taps * in != countOf(axes.image) ||
      axes.taps > 1)
    noteWindows(b, products, shapeOf(conv));
  return b.reshape(b.transpose(products, {1, 0, 2}), shapeOf(conv));
}

} // namespace gcomp
