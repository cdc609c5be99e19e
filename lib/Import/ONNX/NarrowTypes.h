//===- NarrowTypes.h - Floats of 8 bits, and types under a byte -*- C++ -*-===//
//
// ONNX computes nothing in these types. It converts to and from them, and moves
// their elements. So each element is kept in a byte: a float's bits as a u8,
// and an integer's value as an i8 or a u8.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_LIB_IMPORT_ONNX_NARROWTYPES_H
#define GCOMP_LIB_IMPORT_ONNX_NARROWTYPES_H

#include "OpTable.h"

#include "llvm/ADT/APFloat.h"

namespace gcomp::onnx {

struct NarrowType {
  /// Null for any other data type, and for any other value.
  static const NarrowType *find(int64_t dataType);
  static const NarrowType *of(mlir::Value value);

  mlir::Type getStorage(mlir::MLIRContext *context) const;
  /// The value that stands for `bytes` of this type in a scope. No graph op
  /// takes it.
  mlir::Value wrap(graph::GraphBuilder &b, mlir::Value bytes) const;
  /// The same for bytes from outside, whose spare bits may hold anything.
  mlir::Value adopt(graph::GraphBuilder &b, mlir::Value bytes) const;
  /// `x` converted as by Cast, with the node's attributes, and wrapped.
  mlir::Value encode(NodeBuilder &n, mlir::Value x) const;

  int64_t getLowestInteger() const {
    return isSigned ? -(1 << (width - 1)) : 0;
  }
  int64_t getHighestInteger() const {
    return getLowestInteger() + (1 << width) - 1;
  }

  DataType dataType;
  int width;
  /// Nothing for an integer.
  std::optional<llvm::APFloat::Semantics> format;
  bool isSigned = false;
};

/// The element type in which gcomp holds `dataType`; null if there is none.
mlir::Type getStoredType(mlir::MLIRContext *context, int64_t dataType);
/// The bytes of `value` if it is of a narrow type, and else `value`.
mlir::Value unwrapNarrow(mlir::Value value);

/// The narrow type that the node converts to: that in `attribute`, or without
/// it that of input `like`. Null if it is an ordinary one.
const NarrowType *findNarrowTarget(NodeBuilder &n, llvm::StringRef attribute,
                                   size_t like);
/// Replaces each narrow input by its values, as f32, i8 or u8.
void decodeNarrowInputs(NodeBuilder &n);

/// Converts the node, or refuses it, if it has a narrow input or attribute and
/// its own converter does not know them. False otherwise.
bool convertIfNarrow(NodeBuilder &n, const OpEntry &entry);

} // namespace gcomp::onnx

#endif // GCOMP_LIB_IMPORT_ONNX_NARROWTYPES_H
