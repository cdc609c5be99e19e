//===- HostTensor.h - Tensor data in the compiler's memory ------*- C++ -*-===//

#ifndef GCOMP_DIALECT_GRAPH_HOSTTENSOR_H
#define GCOMP_DIALECT_GRAPH_HOSTTENSOR_H

#include "gcomp/Dialect/Graph/Types.h"

#include "mlir/IR/BuiltinAttributes.h"

#include <memory>

namespace gcomp::graph {

/// Dense, row-major, little-endian elements, with one byte per `bool`. Copies
/// share the bytes, which need not be aligned. A splat holds one element for
/// all.
class HostTensor {
public:
  /// Views `bytes`, which `owner` keeps alive, such as part of a mapped file.
  HostTensor(mlir::RankedTensorType type, llvm::ArrayRef<char> bytes,
             std::shared_ptr<const void> owner);

  /// A new tensor whose zeroed, aligned bytes `fill` writes.
  static HostTensor
  create(mlir::RankedTensorType type,
         llvm::function_ref<void(llvm::MutableArrayRef<char>)> fill);
  /// A splat of `value`, converted as by `cast`.
  static HostTensor splat(mlir::RankedTensorType type, double value);
  /// `values` converted as by `cast`: one for each element, or one for all.
  static HostTensor ofFloats(mlir::RankedTensorType type,
                             llvm::ArrayRef<double> values);
  static HostTensor ofInts(mlir::RankedTensorType type,
                           llvm::ArrayRef<int64_t> values);
  /// Views the value of a `constant` op.
  static HostTensor of(mlir::ElementsAttr value);

  /// The value for a `constant` op. A large tensor becomes a resource that
  /// shares these bytes and is named after them, so equal ones are kept once.
  mlir::ElementsAttr toAttribute() const;

  mlir::RankedTensorType getType() const { return type; }
  llvm::ArrayRef<int64_t> getShape() const { return type.getShape(); }
  mlir::Type getElementType() const { return type.getElementType(); }
  int64_t size() const { return type.getNumElements(); }
  /// Whether the bytes are one element that stands for all.
  bool isSplat() const;
  llvm::ArrayRef<char> getBytes() const { return bytes; }
  /// The same elements with another shape.
  HostTensor reshape(llvm::ArrayRef<int64_t> shape) const;
  /// The same tensor with every element stored.
  HostTensor expand() const;

  /// The element at a row-major position: its bits, zero-extended; its value as
  /// a double; or, for an integer or `bool`, as an int64_t (u64 wraps).
  uint64_t getBits(int64_t index) const;
  double getFloat(int64_t index) const;
  int64_t getInt(int64_t index) const;
  llvm::SmallVector<int64_t> getInts() const;

private:
  mlir::RankedTensorType type;
  llvm::ArrayRef<char> bytes;
  std::shared_ptr<const void> owner;
};

/// The bits of `value` converted to `element` as by `cast`.
uint64_t encodeFloat(mlir::Type element, double value);

/// The data of `value` if a `constant` op defines it.
std::optional<HostTensor> getConstant(mlir::Value value);
/// The value of all elements of `value`, if it is a splat constant.
std::optional<double> getSplatValue(mlir::Value value);

/// Frees the bytes of a resource that no op or HostTensor refers to any more.
/// Does nothing for other attributes.
void releaseResource(mlir::ElementsAttr value);

} // namespace gcomp::graph

#endif // GCOMP_DIALECT_GRAPH_HOSTTENSOR_H
