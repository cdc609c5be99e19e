//===- HostTensor.cpp - Tensor data in the compiler's memory --------------===//

#include "gcomp/Dialect/Graph/HostTensor.h"

#include "gcomp/Dialect/Graph/TensorOps.h"

#include "mlir/IR/BuiltinDialect.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/ADT/APSInt.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/xxhash.h"

#include <bit>
#include <cstdlib>
#include <cstring>

using namespace mlir;

namespace gcomp::graph {

/// Attributes are never freed, so only tensors up to this size become one.
constexpr size_t maxInlineBytes = 1024;

HostTensor::HostTensor(RankedTensorType type, ArrayRef<char> bytes,
                       std::shared_ptr<const void> owner)
    : type(type), bytes(bytes), owner(std::move(owner)) {
  assert((isSplat() || std::ssize(bytes) == tensorBytes(type)) &&
         "expected one element, or all");
}

HostTensor HostTensor::create(RankedTensorType type,
                              function_ref<void(MutableArrayRef<char>)> fill) {
  size_t size = tensorBytes(type);
  std::shared_ptr<void> memory(llvm::safe_calloc(size, 1), std::free);
  MutableArrayRef<char> bytes(static_cast<char *>(memory.get()), size);
  fill(bytes);
  return {type, bytes, std::move(memory)};
}

/// A tensor of `count` elements' bits, or a splat of one.
static HostTensor fromBits(RankedTensorType type, int64_t count,
                           function_ref<uint64_t(int64_t)> bitsAt) {
  int64_t width = elementBytes(type.getElementType());
  count = std::min(count, type.getNumElements());
  auto memory = std::make_shared<std::vector<char>>(count * width);
  for (int64_t i = 0; i < count; ++i) {
    uint64_t bits = bitsAt(i);
    std::memcpy(memory->data() + i * width, &bits, width);
  }
  return {type, *memory, memory};
}

uint64_t encodeFloat(Type element, double value) {
  if (element.isF32())
    return std::bit_cast<uint32_t>(static_cast<float>(value));
  if (isBool(element))
    return value != 0;
  APFloat number(value);
  bool ignored = false;
  if (auto format = dyn_cast<FloatType>(element)) {
    number.convert(format.getFloatSemantics(), APFloat::rmNearestTiesToEven,
                   &ignored);
    return number.bitcastToAPInt().getZExtValue();
  }
  APSInt integer(element.getIntOrFloatBitWidth(), isUnsigned(element));
  number.convertToInteger(integer, APFloat::rmTowardZero, &ignored);
  return integer.getZExtValue();
}

HostTensor HostTensor::splat(RankedTensorType type, double value) {
  return ofFloats(type, value);
}

HostTensor HostTensor::ofFloats(RankedTensorType type,
                                ArrayRef<double> values) {
  return fromBits(type, std::ssize(values), [&](int64_t i) {
    return encodeFloat(type.getElementType(), values[i]);
  });
}

HostTensor HostTensor::ofInts(RankedTensorType type, ArrayRef<int64_t> values) {
  Type element = type.getElementType();
  return fromBits(type, std::ssize(values), [&](int64_t i) -> uint64_t {
    if (auto format = dyn_cast<FloatType>(element)) {
      APFloat number(format.getFloatSemantics());
      number.convertFromAPInt(APInt(64, values[i], true), true,
                              APFloat::rmNearestTiesToEven);
      return number.bitcastToAPInt().getZExtValue();
    }
    return isBool(element) ? values[i] != 0 : values[i];
  });
}

HostTensor HostTensor::of(ElementsAttr value) {
  auto type = cast<RankedTensorType>(value.getType());
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(value))
    return {type, resource.getData(), nullptr};
  auto dense = cast<DenseElementsAttr>(value);
  if (type.getNumElements() == 0)
    return {type, {}, nullptr};
  if (!isBool(type.getElementType()))
    return {type, dense.getRawData(), nullptr};
  auto flags = dense.getValues<bool>();
  return fromBits(type, dense.isSplat() ? 1 : dense.size(),
                  [&](int64_t i) { return flags[i]; });
}

static ElementsAttr toInlineAttribute(RankedTensorType type,
                                      ArrayRef<char> bytes) {
  if (!isBool(type.getElementType()))
    return DenseElementsAttr::getFromRawBuffer(type, bytes);
  SmallVector<bool> flags(bytes.begin(), bytes.end());
  return DenseElementsAttr::get(type, flags);
}

ElementsAttr HostTensor::toAttribute() const {
  size_t width = elementBytes(getElementType());
  if (bytes.size() <= maxInlineBytes)
    return toInlineAttribute(type, bytes);
  if (std::memcmp(bytes.data(), bytes.data() + width, bytes.size() - width) ==
      0)
    return toInlineAttribute(type, bytes.take_front(width));

  std::string key = llvm::formatv(
      "w{0:x-16}",
      llvm::xxh3_64bits(
          {reinterpret_cast<const uint8_t *>(bytes.data()), bytes.size()}));
  auto share = [&] {
    return AsmResourceBlob(
        bytes, 1, [owner = owner](void *, size_t, size_t) {}, false);
  };
  MLIRContext *context = type.getContext();
  auto &manager = DenseResourceElementsHandle::getManagerInterface(context);
  if (auto *entry = manager.getBlobManager().lookup(key)) {
    if (!entry->getBlob() || entry->getBlob()->getData().empty())
      entry->setBlob(share());
    ArrayRef<char> held = entry->getBlob()->getData();
    if (held.size() == bytes.size() &&
        (held.data() == bytes.data() || held == bytes))
      return DenseResourceElementsAttr::get(
          type, DenseResourceElementsHandle(
                    entry, context->getLoadedDialect<BuiltinDialect>()));
  }
  return DenseResourceElementsAttr::get(type, key, share());
}

bool HostTensor::isSplat() const {
  return std::ssize(bytes) == elementBytes(getElementType());
}

HostTensor HostTensor::reshape(ArrayRef<int64_t> shape) const {
  RankedTensorType reshaped = type.clone(shape);
  return {reshaped, reshaped.getNumElements() ? bytes : ArrayRef<char>(),
          owner};
}

HostTensor HostTensor::expand() const {
  if (std::ssize(bytes) == tensorBytes(type))
    return *this;
  return fromBits(type, size(), [&](int64_t) { return getBits(0); });
}

uint64_t HostTensor::getBits(int64_t index) const {
  int64_t width = elementBytes(getElementType());
  uint64_t bits = 0;
  std::memcpy(&bits, bytes.data() + (isSplat() ? 0 : index * width), width);
  return bits;
}

double HostTensor::getFloat(int64_t index) const {
  Type element = getElementType();
  uint64_t bits = getBits(index);
  if (element.isF32())
    return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (auto format = dyn_cast<FloatType>(element))
    return APFloat(format.getFloatSemantics(), APInt(format.getWidth(), bits))
        .convertToDouble();
  return isUnsigned(element) ? static_cast<double>(bits)
                             : static_cast<double>(getInt(index));
}

int64_t HostTensor::getInt(int64_t index) const {
  Type element = getElementType();
  assert(!isFloat(element) && "expected integers or booleans");
  uint64_t bits = getBits(index);
  return isUnsigned(element)
             ? static_cast<int64_t>(bits)
             : llvm::SignExtend64(bits, element.getIntOrFloatBitWidth());
}

SmallVector<int64_t> HostTensor::getInts() const {
  SmallVector<int64_t> values;
  for (int64_t i = 0, count = size(); i < count; ++i)
    values.push_back(getInt(i));
  return values;
}

std::optional<HostTensor> getConstant(Value value) {
  if (auto constant = value.getDefiningOp<ConstantOp>())
    return HostTensor::of(constant.getValue());
  return std::nullopt;
}

std::optional<double> getSplatValue(Value value) {
  std::optional<HostTensor> data = getConstant(value);
  if (!data || !data->isSplat())
    return std::nullopt;
  return data->getFloat(0);
}

void releaseResource(ElementsAttr value) {
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(value))
    resource.getRawHandle().getResource()->setBlob(AsmResourceBlob());
}

} // namespace gcomp::graph
