//===- Types.cpp - The types of graph values ------------------------------===//

#include "gcomp/Dialect/Graph/Types.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace gcomp::graph {

bool isElementType(Type type) {
  if (auto integer = dyn_cast<IntegerType>(type)) {
    if (integer.getWidth() == 1)
      return integer.isSignless();
    return !integer.isSigned() &&
           llvm::is_contained({8U, 16U, 32U, 64U}, integer.getWidth());
  }
  return isHalf(type) || type.isF32() || type.isF64();
}

bool isValidShape(ArrayRef<int64_t> shape) {
  // Zeros are skipped, so that the strides of an empty tensor are bounded too.
  int64_t count = 1;
  for (int64_t size : shape)
    if (size < 0 ||
        llvm::MulOverflow(count, std::max<int64_t>(size, 1), count) ||
        count > maxElements)
      return false;
  return std::ssize(shape) <= maxRank;
}

bool isTensor(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && !tensor.getEncoding() &&
         isElementType(tensor.getElementType()) &&
         isValidShape(tensor.getShape());
}

bool isValueType(Type type) {
  if (isa<RankedTensorType>(type))
    return isTensor(type);
  // The walk visits a repeated part once, however often tuples double it.
  return !type.walk<WalkOrder::PreOrder>([](Type part) {
                if (isa<TupleType, FunctionType>(part))
                  return WalkResult::advance();
                return isTensor(part) ? WalkResult::skip()
                                      : WalkResult::interrupt();
              })
              .wasInterrupted();
}

int64_t elementBytes(Type element) {
  return (element.getIntOrFloatBitWidth() + 7) / 8;
}

int64_t tensorBytes(Type tensor) {
  auto type = cast<RankedTensorType>(tensor);
  return type.getNumElements() * elementBytes(type.getElementType());
}

Type parseElementType(MLIRContext *context, StringRef name) {
  Builder b(context);
  SmallVector<Type, 13> types = {b.getF32Type(), b.getF64Type(), b.getF16Type(),
                                 b.getBF16Type(), b.getI1Type()};
  for (unsigned width : {8, 16, 32, 64})
    types.append({b.getIntegerType(width), b.getIntegerType(width, false)});
  for (Type type : types)
    if (formatType(type) == name)
      return type;
  return {};
}

static std::string formatTypes(TypeRange types) {
  return "(" + llvm::join(llvm::map_range(types, formatType), ",") + ")";
}

std::string formatType(Type type) {
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    return formatType(tensor.getElementType()) + formatShape(tensor.getShape());
  if (auto tuple = dyn_cast<TupleType>(type))
    return formatTypes(tuple.getTypes());
  if (auto function = dyn_cast<FunctionType>(type))
    return "fn" + formatTypes(function.getInputs()) + "->" +
           formatTypes(function.getResults());
  if (isBool(type))
    return "bool";
  if (type.isUnsignedInteger())
    return "u" + std::to_string(type.getIntOrFloatBitWidth());
  std::string text;
  llvm::raw_string_ostream(text) << type;
  return text;
}

std::string formatShape(ArrayRef<int64_t> shape) {
  return "[" + llvm::join(llvm::map_range(shape, llvm::itostr), ",") + "]";
}

int64_t product(ArrayRef<int64_t> sizes) { return llvm::product_of(sizes); }

Shape rowMajorStrides(ArrayRef<int64_t> shape) {
  Shape strides(shape.size(), 1);
  for (size_t i = shape.size(); i > 1; --i)
    strides[i - 2] = strides[i - 1] * shape[i - 1];
  return strides;
}

std::optional<Shape> broadcastShapes(ArrayRef<int64_t> a, ArrayRef<int64_t> b) {
  if (a.size() < b.size())
    std::swap(a, b);
  Shape result(a);
  for (auto [size, other] :
       llvm::zip(llvm::reverse(result), llvm::reverse(b))) {
    if (size == 1)
      size = other;
    else if (other != 1 && other != size)
      return std::nullopt;
  }
  return result;
}

SmallVector<int64_t> resolveAxes(std::optional<ArrayRef<int64_t>> axes,
                                 int64_t rank) {
  if (!axes)
    return llvm::to_vector(llvm::seq(rank));
  SmallVector<int64_t> resolved;
  for (int64_t axis : *axes)
    resolved.push_back(resolveAxis(axis, rank));
  llvm::sort(resolved);
  return resolved;
}

Shape valuesOr(std::optional<ArrayRef<int64_t>> values, size_t size,
               int64_t fallback) {
  return values ? Shape(*values) : Shape(size, fallback);
}

} // namespace gcomp::graph
