//===- Windows.cpp - Convolutions and pools as primitives -----------------===//
//
// The windows of a padded image are a strided view of it. A convolution is then
// a matmul that reads this view, with no patch matrix in memory, and a pool is
// a reduction over it.
//
//===----------------------------------------------------------------------===//

#include "Lower/Windows.h"

#include "Lower/Rewriting.h"

#include "gcomp/Dialect/Exec/ExecOps.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

Value storeImage(GraphBuilder &b, Value image) {
  if (!image.getDefiningOp<TransposeOp>())
    return image;
  return exec::CopyOp::create(b, image.getType(), image);
}

namespace {
/// The axes of a view of windows, before those of the channels: which window,
/// and where in it.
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
  Value view(GraphBuilder &b, ArrayRef<int64_t> shape) const {
    return exec::createView(b, image, {sizes, strides}, shape);
  }
};
} // namespace

WindowAxes::WindowAxes(GraphBuilder &b, Value x, Value fill,
                       const Window &window, ArrayRef<int64_t> resultShape)
    : sizes(resultShape.drop_back()), windows(product(sizes)),
      taps(product(window.sizes)) {
  auto withBatchAndChannels = [](Shape padding) {
    padding.insert(padding.begin(), 0);
    padding.push_back(0);
    return padding;
  };
  image = b.pad(x, fill, withBatchAndChannels(window.low),
                withBatchAndChannels(window.high));
  if (b.failed())
    return;
  if (taps > 1)
    image = storeImage(b, image);
  Shape dense = rowMajorStrides(shapeOf(image));
  strides.push_back(dense[0]);
  // A stride or dilation that is never taken may be too large to multiply.
  for (int64_t i = 0; i < window.rank(); ++i)
    strides.push_back(sizes[i + 1] > 1 ? dense[i + 1] * window.strides[i] : 0);
  for (int64_t i = 0; i < window.rank(); ++i)
    append(window.sizes[i],
           window.sizes[i] > 1 ? dense[i + 1] * window.dilations[i] : 0);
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

Value expandPool(GraphBuilder &b, Operation *pool, const Window &window,
                 ScalarOp combiner) {
  ArrayRef<int64_t> resultShape = shapeOf(pool->getResult(0));
  return computeWide(b, pool->getOperand(0), [&](Value x) {
    Value fill = b.constant(neutralElement(combiner, elementOf(x)));
    if (!fitsLimits(b, elementOf(x), window.sizes))
      return x;
    WindowAxes axes(b, x, fill, window, resultShape);
    axes.append(resultShape.back(), 1);
    Shape shape = {axes.windows, axes.taps, resultShape.back()};
    if (!fitsLimits(b, elementOf(x), shape))
      return x;
    return reduceWindows(b, combiner, axes.view(b, shape), resultShape);
  });
}

static Value expandDepthwise(GraphBuilder &b, ConvOp conv) {
  ArrayRef<int64_t> resultShape = shapeOf(conv);
  int64_t channels = resultShape.back();
  return computeWide(b, conv.getX(), [&](Value x) {
    WindowAxes axes(b, x, b.scalar(elementOf(x), 0), conv.getGeometry(),
                    resultShape);
    axes.append(conv.getGroups(), 1);
    axes.append(channels / conv.getGroups(), 0);
    Shape shape = {axes.windows, axes.taps, channels};
    if (!fitsLimits(b, elementOf(x), shape))
      return x;
    Value w = b.transpose(
        b.reshape(widen(b, conv.getW()), {channels, axes.taps}), {1, 0});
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
