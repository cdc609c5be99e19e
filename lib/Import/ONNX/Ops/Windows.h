//===- Windows.h - The geometry of convolutions and pools -------*- C++ -*-===//

#ifndef GCOMP_LIB_IMPORT_ONNX_OPS_WINDOWS_H
#define GCOMP_LIB_IMPORT_ONNX_OPS_WINDOWS_H

#include "Idioms.h"

namespace gcomp::onnx {

/// A window whose padding may vary with the size of the image. `low` and `high`
/// hold the part of it that is always there.
struct SlidingWindow : graph::Window {
  void setPadding(int64_t axis, const Size &atStart, const Size &atEnd);
  /// `op` of `x` and the window, after padding with `fill` by the part that
  /// varies.
  Value slide(NodeBuilder &n, Value x, double fill,
              llvm::function_ref<Value(Value, const Window &)> op) const;

  /// All of the padding.
  graph::Sizes before, after;
};

/// A window of `sizes` with the node's `strides`, `dilations` and `pads`.
graph::Window readWindow(NodeBuilder &n, Ints sizes);
/// The same with `auto_pad` applied, to slide over the spatial axes of `x`.
SlidingWindow readSlidingWindow(NodeBuilder &n, Ints sizes, Value x);
/// The spatial sizes of the filter `w` for the input `x`, checked against
/// `kernel_shape`.
graph::Shape readFilterSizes(NodeBuilder &n, Value x, Value w);
/// How many places `window` takes along each of the `spatial` sizes.
graph::Sizes countWindows(NodeBuilder &n, const graph::Window &window,
                          SizeRef spatial);
/// `[size of the window, count]`: where along the padded `axis` each element of
/// each of `count` windows lies.
Value getWindowPositions(NodeBuilder &n, const graph::Window &window,
                         int64_t axis, const Size &count);
/// The convolution that the node's attributes describe.
Value convolve(NodeBuilder &n, Value x, Value w);
/// The average pool that the node's attributes describe.
Value averagePool(NodeBuilder &n, Value x);
/// The same, but each sum is divided by the size of the window, even where
/// `ceil_mode` lets that reach past the padding.
Value averageWholeWindows(NodeBuilder &n, Value x);
/// `y` plus the bias in input `i`, one per channel, if the node has one.
Value addChannelBias(NodeBuilder &n, Value y, size_t i);

} // namespace gcomp::onnx

#endif // GCOMP_LIB_IMPORT_ONNX_OPS_WINDOWS_H
