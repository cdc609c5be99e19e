//===- Types.h - The types of graph values ----------------------*- C++ -*-===//
//
// Tensors are builtin ranked tensors. `bool` is i1, the signed integers are
// signless, and the unsigned ones are ui8 to ui64.
//
// Until `pad-sizes` has run, sizes may vary. A tensor's shape then holds their
// bounds, and only sizesOf() tells what they are.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_DIALECT_GRAPH_TYPES_H
#define GCOMP_DIALECT_GRAPH_TYPES_H

#include "gcomp/Dialect/Graph/Size.h"

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Value.h"

#include <optional>
#include <string>

namespace gcomp::graph {

using Shape = llvm::SmallVector<int64_t, 6>;
using Sizes = llvm::SmallVector<Size, 6>;

/// Real models stay below 10, and lowerings add a few axes of their own.
constexpr int64_t maxRank = 32;
/// Byte sizes, and sums of millions of them, then fit an int64_t.
constexpr int64_t maxElements = int64_t{1} << 36;
/// The f32 lanes of the widest vector; a multiple of it suits every target.
constexpr int64_t widestVector = 16;

/// Whether `type` is one of the 13 element types.
bool isElementType(mlir::Type type);
/// Whether the sizes are not negative and within the limits above.
bool isValidShape(llvm::ArrayRef<int64_t> shape);
/// Whether `type` is a tensor of an element type with a valid shape.
bool isTensor(mlir::Type type);
/// Whether `type` is a tensor, or a tuple or function type made of such types.
bool isValueType(mlir::Type type);

inline bool isBool(mlir::Type element) { return element.isInteger(1); }
inline bool isFloat(mlir::Type element) { return element.isFloat(); }
inline bool isInteger(mlir::Type element) {
  return element.isInteger() && !isBool(element);
}
/// True for `bool` as well, which orders and converts as 0 and 1.
inline bool isUnsigned(mlir::Type element) {
  return element.isUnsignedInteger() || isBool(element);
}
/// f16 or bf16.
inline bool isHalf(mlir::Type element) {
  return element.isF16() || element.isBF16();
}

/// Bytes in memory; a `bool` takes one.
int64_t elementBytes(mlir::Type element);
int64_t tensorBytes(mlir::Type tensor);

/// The element type called `name` ("f32", "u8", "bool"), or null.
mlir::Type parseElementType(mlir::MLIRContext *context, llvm::StringRef name);
/// A type as users write it: `u8`, `f32[2,3]`, `(f32[4],i64[])`,
/// `fn(..)->(..)`.
std::string formatType(mlir::Type type);
/// The same with the range of each named size, as graphs are stored.
std::string spellType(mlir::Type type);
/// `[2,3]`.
std::string formatShape(llvm::ArrayRef<int64_t> shape);
/// `[batch,3]`.
std::string formatSizes(llvm::ArrayRef<Size> sizes);

inline mlir::RankedTensorType typeOf(mlir::Value tensor) {
  return llvm::cast<mlir::RankedTensorType>(tensor.getType());
}
inline llvm::ArrayRef<int64_t> shapeOf(mlir::Value tensor) {
  return typeOf(tensor).getShape();
}
inline int64_t rankOf(mlir::Value tensor) { return typeOf(tensor).getRank(); }
inline int64_t countOf(mlir::Value tensor) {
  return typeOf(tensor).getNumElements();
}
inline mlir::Type elementOf(mlir::Value tensor) {
  return typeOf(tensor).getElementType();
}

Sizes sizesOf(mlir::Type tensor);
inline Sizes sizesOf(mlir::Value tensor) { return sizesOf(tensor.getType()); }
/// Whether a size varies in `type`, or in any part of it.
bool isVarying(mlir::Type type);
bool isVarying(llvm::ArrayRef<Size> sizes);
Shape boundsOf(llvm::ArrayRef<Size> sizes);
inline Sizes toSizes(llvm::ArrayRef<int64_t> shape) {
  return Sizes(shape.begin(), shape.end());
}
/// The bounds must be a valid shape.
mlir::RankedTensorType getTensorType(llvm::ArrayRef<Size> sizes,
                                     mlir::Type element);

/// One size for two that have to be equal: the one that is fixed, or else has
/// the lower bound. Nothing if they never are equal. Where that is open,
/// `pad-sizes` leaves a check.
std::optional<Size> unifySizes(const Size &a, const Size &b);
/// As broadcastShapes(). An axis that varies is never repeated.
std::optional<Sizes> broadcastSizes(llvm::ArrayRef<Size> a,
                                    llvm::ArrayRef<Size> b);
Size productOf(llvm::ArrayRef<Size> sizes);

int64_t product(llvm::ArrayRef<int64_t> sizes);
/// The element strides of a dense row-major tensor.
Shape rowMajorStrides(llvm::ArrayRef<int64_t> shape);
/// The shape that both broadcast to, by NumPy's rules.
std::optional<Shape> broadcastShapes(llvm::ArrayRef<int64_t> a,
                                     llvm::ArrayRef<int64_t> b);

/// A valid `axis`, counted from the front.
inline int64_t resolveAxis(int64_t axis, int64_t rank) {
  return axis < 0 ? axis + rank : axis;
}
/// Valid `axes`, counted from the front and sorted; all of them by default.
llvm::SmallVector<int64_t>
resolveAxes(std::optional<llvm::ArrayRef<int64_t>> axes, int64_t rank);
/// An optional list attribute, or `size` times `fallback` in its absence.
Shape valuesOr(std::optional<llvm::ArrayRef<int64_t>> values, size_t size,
               int64_t fallback);

/// Where a convolution or pool looks; one entry per spatial axis.
struct Window {
  Shape sizes, strides, dilations, low, high;
  bool channelsLast = false;

  int64_t rank() const { return static_cast<int64_t>(sizes.size()); }
  /// How many input positions the window reaches across along `axis`.
  int64_t span(int64_t axis) const {
    return (sizes[axis] - 1) * dilations[axis] + 1;
  }
  int64_t channelAxis() const { return channelsLast ? rank() + 1 : 1; }
  int64_t spatialAxis(int64_t i) const { return i + (channelsLast ? 1 : 2); }
};

} // namespace gcomp::graph

#endif // GCOMP_DIALECT_GRAPH_TYPES_H
