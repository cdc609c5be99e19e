//===- Bounded.h - Tensors whose length follows from data -------*- C++ -*-===//
//
// A mask selects a number of elements that only the run time knows, but no more
// than the mask has. Such a tensor is computed at that bound. It cannot leave
// the graph, but it can be scattered back or reduced, as in `x[x < 0] += 10`.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_LIB_IMPORT_ONNX_BOUNDED_BOUNDED_H
#define GCOMP_LIB_IMPORT_ONNX_BOUNDED_BOUNDED_H

#include "../OpTable.h"

namespace gcomp::onnx {

/// The first `length` slices of `data` along `axis`. The others may hold
/// anything. Without a `length`, which is an `i64[]`, it is all of `data`.
struct Bounded {
  /// Any tensor, bounded or not.
  static Bounded of(mlir::Value value);
  /// The value that stands for this in a scope, of a type with one open size.
  /// No graph op takes it. Its location is that of the node that made a length
  /// depend on data.
  mlir::Value wrap(NodeBuilder &n) const;

  int64_t getBound() const { return graph::shapeOf(data)[axis]; }
  /// `data` with `fill` past the length. No gradient flows from there.
  mlir::Value mask(NodeBuilder &n, double fill) const;

  mlir::Value data;
  int64_t axis = 0;
  mlir::Value length = nullptr;
};

bool isBounded(mlir::Value value);
/// Reports that `what`, at `user`, needs the bounded `value` to have a fixed
/// shape.
void reportBounded(GraphImporter &importer, mlir::Value value,
                   mlir::Location user, const llvm::Twine &what);

/// Bounds on each element of a short tensor of integers.
struct Range {
  graph::Shape lowest, highest;
};
/// Nothing unless `sizes` follow from constants and counts of bools, by ops
/// that keep their order.
std::optional<Range> findRange(NodeBuilder &n, mlir::Value sizes);

/// Converts the node, or refuses it, if it reads or makes a bounded tensor.
/// False if it does neither.
bool convertIfBounded(NodeBuilder &n, const OpEntry &entry);

} // namespace gcomp::onnx

#endif // GCOMP_LIB_IMPORT_ONNX_BOUNDED_BOUNDED_H
