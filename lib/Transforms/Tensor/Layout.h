//===- Layout.h - Where a tensor's elements really lie ----------*- C++ -*-===//

#ifndef GCOMP_LIB_TRANSFORMS_TENSOR_LAYOUT_H
#define GCOMP_LIB_TRANSFORMS_TENSOR_LAYOUT_H

#include "gcomp/Dialect/Graph/GraphBuilder.h"

namespace gcomp {

/// A tensor whose elements `base` holds in another order.
///
/// The tensor's row-major position splits into digits with the radices `sizes`,
/// and digit `order[i]` is the i-th of the position in `base`. That does not
/// mention the tensor's shape, so a reshape keeps its layout.
struct TensorLayout {
  mlir::Value base;
  graph::Shape sizes, order;

  /// The layout of a tensor that is stored as it is, and is not empty.
  static TensorLayout plain(mlir::Value tensor);
  /// Axis i of `base` is digit `order[i]`.
  static TensorLayout permuted(mlir::Value base, llvm::ArrayRef<int64_t> order);

  bool isPlain() const { return sizes.size() <= 1; }
  /// The layout after a reshape to `shape` and a transpose, if the axes of
  /// `shape` can be made of digits.
  std::optional<TensorLayout> transposed(llvm::ArrayRef<int64_t> shape,
                                         llvm::ArrayRef<int64_t> perm) const;
  /// Builds the tensor itself, with `shape`.
  mlir::Value build(graph::GraphBuilder &b,
                    llvm::ArrayRef<int64_t> shape) const;
};

/// The axes on which to run an op, so that an operand is read as it is stored.
/// Each of the op's own axes is one or more digits.
struct LayoutFrame {
  /// For each digit, its size and the op's axis that it is part of.
  graph::Shape sizes, axes;
  /// Axis i of the frame is digit `order[i]`.
  graph::Shape order;

  /// The frame of a tensor of `shape`, in which each of `wholeAxes` is one
  /// digit.
  static std::optional<LayoutFrame> of(const TensorLayout &layout,
                                       llvm::ArrayRef<int64_t> shape,
                                       llvm::ArrayRef<int64_t> wholeAxes);

  /// The sizes of the digits for a tensor of `shape`. It may lack leading axes,
  /// and differ from the frame's own in axes of one digit, or by sizes of 1.
  graph::Shape split(llvm::ArrayRef<int64_t> shape) const;
  /// The same in the frame's order: the shape that the tensor has in the frame.
  graph::Shape arrange(llvm::ArrayRef<int64_t> shape) const;
  /// For each axis of the frame, the entry of the op's axis that it is part of.
  graph::Shape spread(llvm::ArrayRef<int64_t> values) const;
  /// The frame's axes that make up `opAxes`.
  graph::Shape locate(llvm::ArrayRef<int64_t> opAxes) const;
};

} // namespace gcomp

#endif // GCOMP_LIB_TRANSFORMS_TENSOR_LAYOUT_H
