//===- ProductGradients.cpp - Matmul and conv gradients -------------------===//

#include "Gradients.h"

#include "gcomp/Dialect/Graph/TensorOps.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

static Value swapAxes(GraphBuilder &b, Value x, int64_t first) {
  if (b.failed())
    return x;
  auto perm = llvm::to_vector(llvm::seq(rankOf(x)));
  first = resolveAxis(first, rankOf(x));
  std::swap(perm[first], perm[first + 1]);
  return b.transpose(x, perm);
}

static void differentiateMatmul(Adjoints &adjoints, MatmulOp op, Value g) {
  GraphBuilder &b = adjoints.getBuilder();
  // Vectors become matrices, and with one matrix on the right, the batches on
  // the left are more rows.
  Shape left(shapeOf(op.getA()));
  Shape right(shapeOf(op.getB()));
  if (right.size() == 1)
    right.push_back(1);
  if (left.size() == 1 || right.size() == 2)
    left = {countOf(op.getA()) / left.back(), left.back()};
  Shape result =
      broadcastShapes(ArrayRef(left).drop_back(2), ArrayRef(right).drop_back(2))
          .value_or(Shape());
  result.append({left.end()[-2], right.back()});
  g = b.reshape(g, result);

  adjoints.add(op.getA(), [&] {
    Value all = b.matmul(g, swapAxes(b, b.reshape(op.getB(), right), -2));
    return b.reshape(sumToShape(b, all, left), shapeOf(op.getA()));
  });
  adjoints.add(op.getB(), [&] {
    Value all = b.matmul(swapAxes(b, b.reshape(op.getA(), left), -2), g);
    return b.reshape(sumToShape(b, all, right), shapeOf(op.getB()));
  });
}

/// Sets `high` to the padding that the last window reaches, which is negative
/// if it ends inside `x`. `y` is what the convolution gives.
static void trimHigh(Window &window, Value x, Value y) {
  for (int64_t i = 0; i < window.rank(); ++i) {
    int64_t axis = window.spatialAxis(i);
    window.high[i] = (shapeOf(y)[axis] - 1) * window.strides[i] +
                     window.span(i) - window.low[i] - shapeOf(x)[axis];
  }
}

/// Cuts from `x` what negative padding stands for, and leaves none in `window`.
static Value cutPadding(GraphBuilder &b, Value x, Window &window) {
  Shape starts(rankOf(x), 0);
  Shape shape(shapeOf(x));
  for (int64_t i = 0; i < window.rank(); ++i) {
    int64_t axis = window.spatialAxis(i);
    int64_t padded = window.low[i] + shape[axis] + window.high[i];
    int64_t end = shape[axis] + std::min<int64_t>(window.high[i], 0);
    starts[axis] = std::max<int64_t>(-window.low[i], 0);
    shape[axis] = std::max<int64_t>(end - starts[axis], 0);
    window.low[i] = std::clamp<int64_t>(window.low[i], 0, padded);
    window.high[i] = padded - window.low[i] - shape[axis];
  }
  return b.slice(x, starts, shape);
}

Value convInputGradient(GraphBuilder &b, Value x, Value w, Value g,
                        Window window, int64_t groups) {
  trimHigh(window, x, g);
  return b.convTranspose(g, w, window, groups);
}

static Value toChannelsFirst(GraphBuilder &b, Value x, const Window &window) {
  auto perm = llvm::to_vector(llvm::seq(rankOf(x)));
  if (window.channelsLast)
    std::rotate(perm.begin() + 1, perm.end() - 1, perm.end());
  return b.transpose(x, perm);
}

/// The gradient of `w` in `conv(x, w)`: `x` convolved with `g`, with batch and
/// channels in each other's roles, and strides and dilations too.
static Value convFilterGradient(GraphBuilder &b, Value x, Value g,
                                Window window, int64_t groups) {
  trimHigh(window, x, g);
  x = toChannelsFirst(b, cutPadding(b, x, window), window);
  g = toChannelsFirst(b, g, window);
  if (b.failed())
    return g;
  Shape shape(shapeOf(x));
  int64_t batch = shape[0];
  int64_t perGroup = shape[1] / groups;
  Value split = b.reshape(
      x, {batch, groups, perGroup, product(ArrayRef(shape).drop_front(2))});
  shape[0] = perGroup;
  shape[1] = groups * batch;
  Value input = b.reshape(b.transpose(split, {2, 1, 0, 3}), shape);
  std::swap(window.strides, window.dilations);
  window.channelsLast = false;
  return swapAxes(b, b.conv(input, swapAxes(b, g, 0), window, groups), 0);
}

static void differentiateConv(Adjoints &adjoints, ConvOp op, Value g) {
  GraphBuilder &b = adjoints.getBuilder();
  adjoints.add(op.getX(), [&] {
    return convInputGradient(b, op.getX(), op.getW(), g, op.getGeometry(),
                             op.getGroups());
  });
  adjoints.add(op.getW(), [&] {
    return convFilterGradient(b, op.getX(), g, op.getGeometry(),
                              op.getGroups());
  });
}

static void differentiateConvTranspose(Adjoints &adjoints, ConvTransposeOp op,
                                       Value g) {
  GraphBuilder &b = adjoints.getBuilder();
  adjoints.add(op.getX(), [&] {
    Window window = op.getGeometry();
    Value reached = cutPadding(b, g, window);
    return b.conv(reached, op.getW(), window, op.getGroups());
  });
  adjoints.add(op.getW(), [&] {
    if (countOf(op.getX()) == 0)
      return b.splatLike(op.getW(), 0);
    return convFilterGradient(b, g, op.getX(), op.getGeometry(),
                              op.getGroups());
  });
}

bool differentiateProduct(Adjoints &adjoints, Operation *op, Value g) {
  TypeSwitch<Operation *>(op)
      .Case([&](MatmulOp op) { differentiateMatmul(adjoints, op, g); })
      .Case([&](ConvOp op) { differentiateConv(adjoints, op, g); })
      .Case([&](ConvTransposeOp op) {
        differentiateConvTranspose(adjoints, op, g);
      });
  return isa<MatmulOp, ConvOp, ConvTransposeOp>(op);
}

} // namespace gcomp
