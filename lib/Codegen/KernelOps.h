//===- KernelOps.h - What fusion and the emitters agree on ------*- C++ -*-===//

#ifndef GCOMP_LIB_CODEGEN_KERNELOPS_H
#define GCOMP_LIB_CODEGEN_KERNELOPS_H

#include "gcomp/Dialect/Exec/SizeOps.h"
#include "gcomp/Dialect/Graph/TensorOps.h"

namespace gcomp {

/// Whether `x` lies in memory, beneath any views.
bool isStored(mlir::Value x);
/// Whether `op` is a view whose offset is known only at run time.
bool isDynamicView(mlir::Operation *op);
/// The length of the even runs of a gather's or scatter's indices; 1 if
/// unknown.
int64_t indexRunOf(mlir::Operation *op);

/// The length of the rows that `op` reduces, if it is a reduction whose vectors
/// run along them. Otherwise 0.
int64_t rowLengthOf(mlir::Operation *op);

/// The length of the rows, if `view` repeats element i of its source as row i.
/// Otherwise 0.
int64_t broadcastRowOf(exec::ViewOp view);

/// The number of runs that `view` takes its elements from in turn, as a channel
/// shuffle does, if a few shuffles of vectors can do that. Otherwise 1.
int64_t interleavedWaysOf(exec::ViewOp view);

/// For a `concat` or `pad`: a length such that each aligned run of that many
/// elements of the result comes from one place.
int64_t uniformRunOf(mlir::Operation *op);

/// The type in which `length` elements are combined one after the other, where
/// they cannot be taken in blocks.
mlir::Type runningType(graph::ScalarOp combiner, mlir::Type element,
                       int64_t length);

/// A tensor as `[outer, size, inner]` around one of its axes.
struct AxisSplit {
  int64_t outer, size, inner;

  AxisSplit(mlir::Value tensor, int64_t axis);
};

/// From a position in the tensor to its index along the axis.
exec::StridedMap coordinateMap(const AxisSplit &split);

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_KERNELOPS_H
