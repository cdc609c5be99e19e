//===- LooseAxes.h - Sizes that cross the edge of a body --------*- C++ -*-===//
//
// A name cannot leave the body that defines it. So a tensor whose size differs
// between branches or trips crosses at its bound, with the size beside it.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_LIB_IMPORT_ONNX_OPS_LOOSEAXES_H
#define GCOMP_LIB_IMPORT_ONNX_OPS_LOOSEAXES_H

#include "Idioms.h"

namespace gcomp::onnx {

/// The axes, in a list of values, whose sizes cross like that.
struct LooseAxes {
  /// Axes that always have the same size, and so share a name.
  struct Group {
    Size sizeIn(mlir::ValueRange values) const {
      return sizeOf(values[members.front().first], members.front().second);
    }

    /// The position of a value, and one of its axes.
    llvm::SmallVector<std::pair<size_t, int64_t>> members;
    int64_t bound = 0;
  };

  /// Whether the types differ in nothing but sizes.
  static bool canCarry(Value a, Value b);
  /// Adds the axes along which two such lists differ, and parts those that no
  /// longer agree. False if that changes nothing.
  bool add(mlir::ValueRange a, mlir::ValueRange b);

  /// The values, padded to the bounds, and then the size of each group.
  Values pack(NodeBuilder &n, mlir::ValueRange values) const;
  llvm::SmallVector<mlir::Type> getPackedTypes(mlir::ValueRange values) const;
  /// The inverse of pack(), with new names.
  Values unpack(NodeBuilder &n, mlir::ValueRange packed) const;

  llvm::SmallVector<Group> groups;
};

} // namespace gcomp::onnx

#endif // GCOMP_LIB_IMPORT_ONNX_OPS_LOOSEAXES_H
