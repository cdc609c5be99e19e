//===- Types.cpp - The types of graph values ------------------------------===//

#include "gcomp/Dialect/Graph/Types.h"

#include "gcomp/Dialect/Graph/GraphDialect.h"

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
  if (!tensor || !isElementType(tensor.getElementType()) ||
      !isValidShape(tensor.getShape()))
    return false;
  Attribute encoding = tensor.getEncoding();
  return !encoding || (isa<SizesAttr>(encoding) && isSizeList(encoding) &&
                       boundsOf(encoding) == tensor.getShape());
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

using SizeFormat = std::string (Size::*)() const;

static std::string formatWith(SizeFormat format, ArrayRef<Size> sizes) {
  return "[" + llvm::join(llvm::map_range(sizes, std::mem_fn(format)), ",") +
         "]";
}

static std::string formatWith(SizeFormat format, Type type) {
  auto formatTypes = [&](TypeRange types) {
    auto formatPart = [&](Type part) { return formatWith(format, part); };
    return "(" + llvm::join(llvm::map_range(types, formatPart), ",") + ")";
  };
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    return formatType(tensor.getElementType()) +
           formatWith(format, sizesOf(tensor));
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

std::string formatType(Type type) { return formatWith(&Size::str, type); }
std::string spellType(Type type) { return formatWith(&Size::spell, type); }
std::string formatSizes(ArrayRef<Size> sizes) {
  return formatWith(&Size::str, sizes);
}

std::string formatShape(ArrayRef<int64_t> shape) {
  return "[" + llvm::join(llvm::map_range(shape, llvm::itostr), ",") + "]";
}

Sizes sizesOf(Type tensor) {
  auto type = cast<RankedTensorType>(tensor);
  if (auto sizes = dyn_cast_or_null<SizesAttr>(type.getEncoding()))
    return Sizes(sizes.getSizes());
  return toSizes(type.getShape());
}

bool isVarying(Type type) {
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    return tensor.getEncoding() != nullptr;
  return type.walk([](SizesAttr) { return WalkResult::interrupt(); })
      .wasInterrupted();
}

bool isVarying(ArrayRef<Size> sizes) {
  return !llvm::all_of(sizes, std::mem_fn(&Size::isFixed));
}

Shape boundsOf(ArrayRef<Size> sizes) {
  return llvm::map_to_vector<6>(sizes, std::mem_fn(&Size::highest));
}

RankedTensorType getTensorType(ArrayRef<Size> sizes, Type element) {
  return RankedTensorType::get(
      boundsOf(sizes), element,
      isVarying(sizes) ? SizesAttr::get(element.getContext(), sizes) : nullptr);
}

std::optional<Size> unifySizes(const Size &a, const Size &b) {
  if (a == b)
    return a;
  if (!a.mayEqual(b))
    return std::nullopt;
  // The order of the operands does not matter.
  auto rank = [](const Size &size) {
    std::string text = size.spell();
    return std::tuple(!size.isFixed(), size.highest(), text.size(), text);
  };
  return rank(a) < rank(b) ? a : b;
}

std::optional<Sizes> broadcastSizes(ArrayRef<Size> a, ArrayRef<Size> b) {
  if (a.size() < b.size())
    std::swap(a, b);
  Sizes result(a);
  for (auto [size, other] :
       llvm::zip(llvm::reverse(result), llvm::reverse(b))) {
    if (other == 1)
      continue;
    std::optional<Size> joined = size == 1 ? other : unifySizes(size, other);
    if (!joined)
      return std::nullopt;
    size = *joined;
  }
  return result;
}

Size productOf(ArrayRef<Size> sizes) {
  return llvm::accumulate(sizes, Size(1), std::multiplies<>());
}

int64_t product(ArrayRef<int64_t> sizes) { return llvm::product_of(sizes); }

Shape rowMajorStrides(ArrayRef<int64_t> shape) {
  Shape strides(shape.size(), 1);
  for (size_t i = shape.size(); i > 1; --i)
    strides[i - 2] = strides[i - 1] * shape[i - 1];
  return strides;
}

std::optional<Shape> broadcastShapes(ArrayRef<int64_t> a, ArrayRef<int64_t> b) {
  std::optional<Sizes> sizes = broadcastSizes(toSizes(a), toSizes(b));
  return sizes ? std::optional(boundsOf(*sizes)) : std::nullopt;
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
