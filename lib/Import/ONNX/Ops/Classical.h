//===- Classical.h - What the ops of ai.onnx.ml share -----------*- C++ -*-===//
//
// Models compute in f64 for an f64 input and else in f32, and give f32 scores.
// As in Idioms.h, each function is safe to call after a failure.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_LIB_IMPORT_ONNX_OPS_CLASSICAL_H
#define GCOMP_LIB_IMPORT_ONNX_OPS_CLASSICAL_H

#include "Idioms.h"

namespace gcomp::onnx {

/// In the order of their numbers in `TreeEnsemble`.
enum class Transform : uint8_t { None, Softmax, Logistic, SoftmaxZero, Probit };

/// The position in `choices` of the attribute `name`; 0 by default.
size_t readChoice(NodeBuilder &n, llvm::StringRef name,
                  llvm::ArrayRef<llvm::StringRef> choices);
Transform readTransform(NodeBuilder &n);
/// `scores` is `[rows, columns]`.
Value applyTransform(NodeBuilder &n, Transform transform, Value scores);

/// `x` in the type to compute in.
Value toReal(NodeBuilder &n, Value x);
/// `x` as `[rows, features]`; a vector is one row.
Value toRows(NodeBuilder &n, Value x);
/// The attribute `name` as a constant of `shape`, which it must fill.
Value readFloats(NodeBuilder &n, llvm::StringRef name, mlir::Type element,
                 Ints shape);
Value makeVector(NodeBuilder &n, mlir::Type element,
                 llvm::ArrayRef<double> values);

/// The labels of a classifier, from `classlabels_strings` or from `intsName`.
mlir::ArrayAttr readLabels(NodeBuilder &n, llvm::StringRef intsName);
/// For each row of `ranks`, the first of `labels` with the largest rank.
Value chooseLabel(NodeBuilder &n, mlir::ArrayAttr labels, Value ranks);
/// `scores`, which have a column for each label, as an output.
Value nameScores(NodeBuilder &n, mlir::ArrayAttr labels, Value scores);
/// Yields the best label by `scores`, and `scores` after `post_transform`.
void yieldClasses(NodeBuilder &n, mlir::ArrayAttr labels, Value scores);
/// Yields `scores` after `post_transform`.
void yieldScores(NodeBuilder &n, Value scores);

} // namespace gcomp::onnx

#endif // GCOMP_LIB_IMPORT_ONNX_OPS_CLASSICAL_H
