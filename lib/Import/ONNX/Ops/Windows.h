//===- Windows.h - The geometry of convolutions and pools -------*- C++ -*-===//

#ifndef GCOMP_LIB_IMPORT_ONNX_OPS_WINDOWS_H
#define GCOMP_LIB_IMPORT_ONNX_OPS_WINDOWS_H

#include "Idioms.h"

namespace gcomp::onnx {

/// A window of `sizes` with the node's `strides`, `dilations` and `pads`.
graph::Window readWindow(NodeBuilder &n, Ints sizes);
/// The same with `auto_pad` applied, to slide over the `spatial` sizes.
graph::Window readSlidingWindow(NodeBuilder &n, Ints sizes, Ints spatial);
/// The spatial sizes of the filter `w` for the input `x`, checked against
/// `kernel_shape`.
graph::Shape readFilterSizes(NodeBuilder &n, Value x, Value w);
/// How many places `window` takes along each of the `spatial` sizes.
graph::Shape countWindows(NodeBuilder &n, const graph::Window &window,
                          Ints spatial);
/// `[size of the window, count]`: where along the padded `axis` each element of
/// each of `count` windows lies.
Value getWindowPositions(NodeBuilder &n, const graph::Window &window,
                         int64_t axis, int64_t count);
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
