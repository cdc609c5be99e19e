//===- Interval.h - The values that an element can take ---------*- C++ -*-===//

#ifndef GCOMP_LIB_IMPORT_ONNX_SIZES_INTERVAL_H
#define GCOMP_LIB_IMPORT_ONNX_SIZES_INTERVAL_H

#include "gcomp/Dialect/Graph/GraphDialect.h"

namespace gcomp::onnx {

/// Holds both ends, and says nothing about NaN. An integer that a double might
/// round has an infinite end.
struct Interval {
  /// Every value of `element`.
  static Interval of(mlir::Type element);
  static Interval ofIntegers(double lowest, double highest);
  static Interval of(const graph::Size &size);

  Interval unite(Interval other) const {
    return {std::min(lowest, other.lowest), std::max(highest, other.highest)};
  }
  Interval intersect(Interval other) const {
    return {std::max(lowest, other.lowest), std::min(highest, other.highest)};
  }
  bool isWithin(Interval other) const {
    return other.lowest <= lowest && highest <= other.highest;
  }
  bool isPoint() const { return lowest == highest; }

  double lowest = 0, highest = 0;
};

/// The integers that `element` holds without rounding or wrapping around.
Interval getExactIntegers(mlir::Type element);

/// What `op` can give as an element of type `to`. Its last operand has the type
/// `from`.
Interval applyToIntervals(graph::ScalarOp op, llvm::ArrayRef<Interval> operands,
                          mlir::Type from, mlir::Type to);

} // namespace gcomp::onnx

#endif // GCOMP_LIB_IMPORT_ONNX_SIZES_INTERVAL_H
