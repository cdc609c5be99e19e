//===- Labels.h - The names of classes --------------------------*- C++ -*-===//
//
// gcomp has no strings. A tensor of strings that all come from the model, such
// as a classifier's labels, becomes their i64 positions in a list.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_LIB_IMPORT_ONNX_LABELS_H
#define GCOMP_LIB_IMPORT_ONNX_LABELS_H

#include "NodeBuilder.h"

namespace gcomp::onnx {

/// Which values stand for strings, and which have a column for each label.
class Labels {
public:
  /// A constant of `shape` that stands for `strings`.
  mlir::Value makeStrings(graph::GraphBuilder &b, llvm::ArrayRef<int64_t> shape,
                          llvm::ArrayRef<std::string> strings);
  /// The distinct strings that `value` counts in; null if it holds numbers.
  mlir::ArrayAttr findStrings(mlir::Value value) const {
    return strings.lookup(value);
  }
  /// Picks from the vector `table`, which may stand for strings.
  mlir::Value lookUp(NodeBuilder &n, mlir::Value table, mlir::Value positions);

  void nameColumns(mlir::Value scores, mlir::ArrayAttr labels) {
    columns[scores] = labels;
  }
  /// What the interface lists for `value` as an output, or null.
  mlir::ArrayAttr find(mlir::Value value) const {
    return strings.contains(value) ? strings.at(value) : columns.lookup(value);
  }

  /// Runs `converter`, unless it would take positions for numbers.
  void convert(NodeBuilder &n, llvm::function_ref<void()> converter);

private:
  llvm::DenseMap<mlir::Value, mlir::ArrayAttr> strings, columns;
};

} // namespace gcomp::onnx

#endif // GCOMP_LIB_IMPORT_ONNX_LABELS_H
