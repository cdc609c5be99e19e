//===- Constants.cpp - The data of constants and literals -----------------===//

#include "Constants.h"

#include "Syntax.h"

#include "gcomp/Import/TensorFiles/Npy.h"
#include "gcomp/Support/Error.h"

#include "llvm/Support/Base64.h"

#include <cmath>

using gcomp::graph::HostTensor;
using llvm::ArrayRef;
using llvm::Expected;
using llvm::StringRef;
using mlir::LogicalResult;
using mlir::RankedTensorType;
using mlir::Type;

namespace gcomp::json {

Type getFixedInputElement(mlir::MLIRContext *context, StringRef inputName) {
  if (inputName == "cond")
    return mlir::IntegerType::get(context, 1);
  if (inputName == "count" || inputName == "indices" || inputName == "starts")
    return mlir::IntegerType::get(context, 64);
  return {};
}

static std::optional<double> getFloat(const Value &value) {
  std::optional<StringRef> text = value.getString();
  if (!text)
    return value.getNumber();
  double sign = text->consume_front("-") ? -1 : 1;
  if (text->equals_insensitive("inf") || text->equals_insensitive("infinity"))
    return sign * HUGE_VAL;
  if (text->equals_insensitive("nan"))
    return std::nan("");
  return std::nullopt;
}

static std::optional<uint64_t> encode(const Value &value, Type element) {
  if (std::optional<bool> truth = value.getBool())
    return graph::encodeFloat(element, *truth ? 1 : 0);
  if (graph::isFloat(element)) {
    if (std::optional<double> number = getFloat(value))
      return graph::encodeFloat(element, *number);
    return std::nullopt;
  }
  unsigned width = element.getIntOrFloatBitWidth();
  if (graph::isUnsigned(element)) {
    std::optional<uint64_t> number = value.getUnsigned();
    return number && llvm::isUIntN(width, *number) ? number : std::nullopt;
  }
  std::optional<int64_t> number = value.getInt();
  return number && llvm::isIntN(width, *number) ? number : std::nullopt;
}

static std::string describeRange(Type element) {
  if (graph::isFloat(element))
    return R"(a number, "nan", "inf" or "-inf")";
  if (graph::isBool(element))
    return "true or false";
  unsigned width = element.getIntOrFloatBitWidth();
  if (graph::isUnsigned(element))
    return "an integer from 0 to " + std::to_string(llvm::maxUIntN(width));
  return "an integer from " + std::to_string(llvm::minIntN(width)) + " to " +
         std::to_string(llvm::maxIntN(width));
}

/// Appends the elements of `value`, whose lists must nest as `shape` does.
LogicalResult ConstantReader::append(const Value &value, RankedTensorType type,
                                     ArrayRef<int64_t> shape,
                                     std::vector<char> &bytes) {
  Type element = type.getElementType();
  if (shape.empty()) {
    std::optional<uint64_t> bits = encode(value, element);
    if (!bits)
      return document.emitError(value)
             << "expected " << describeRange(element) << " for "
             << graph::formatType(element) << ", found " << value.describe();
    for (int64_t i = 0, width = graph::elementBytes(element); i < width; ++i)
      bytes.push_back(static_cast<char>(*bits >> (8 * i)));
    return mlir::success();
  }
  std::optional<ArrayRef<Value>> list = value.getArray();
  if (!list || std::ssize(*list) != shape.front())
    return document.emitError(value)
           << "expected a list of " << shape.front() << " for "
           << graph::formatType(type) << ", found "
           << (list ? "one of " + std::to_string(list->size())
                    : value.describe());
  for (const Value &entry : *list)
    if (mlir::failed(append(entry, type, shape.drop_front(), bytes)))
      return mlir::failure();
  return mlir::success();
}

std::optional<HostTensor> ConstantReader::readElements(const Value &value,
                                                       RankedTensorType type) {
  graph::Shape shape;
  if (std::optional<ArrayRef<Value>> list = value.getArray()) {
    bool isNested = !list->empty() && list->front().getArray();
    shape = isNested ? graph::Shape(type.getShape())
                     : graph::Shape{type.getNumElements()};
  }
  auto bytes = std::make_shared<std::vector<char>>();
  if (mlir::failed(append(value, type, shape, *bytes)))
    return std::nullopt;
  if (type.getNumElements() == 0)
    bytes->clear();
  return HostTensor(type, *bytes, bytes);
}

std::optional<HostTensor> ConstantReader::readBase64(const Value &value,
                                                     RankedTensorType type) {
  auto bytes = std::make_shared<std::vector<char>>();
  if (llvm::errorToBool(
          llvm::decodeBase64(value.getString().value_or(""), *bytes))) {
    document.emitError(value) << "expected base64, found " << value.describe();
    return std::nullopt;
  }
  if (std::ssize(*bytes) != graph::tensorBytes(type)) {
    document.emitError(value)
        << "expected " << graph::tensorBytes(type) << " bytes for "
        << graph::formatType(type) << ", found " << bytes->size();
    return std::nullopt;
  }
  return normalizeBooleans({type, *bytes, bytes});
}

Expected<HostTensor> ConstantReader::readTensor(const MappedFile &file,
                                                std::optional<StringRef> key) {
  StringRef name = file->getBufferIdentifier();
  if (!key && Safetensors::matches(file->getBuffer()))
    return makeError("'" + name +
                     "' is a .safetensors file; add a 'key' to name a tensor");
  if (!key)
    return readNpy(context, file);
  if (isNpy(file->getBuffer()))
    return makeError("'" + name +
                     "' is an .npy file, which holds one tensor; remove 'key'");
  if (!archives.contains(file.get())) {
    Expected<Safetensors> archive = Safetensors::open(context, file);
    if (!archive)
      return archive.takeError();
    archives.emplace(file.get(), std::move(*archive));
  }
  return archives.at(file.get()).read(*key);
}

Expected<HostTensor> ConstantReader::readFile(const Value &node) {
  Expected<MappedFile> file = files.open(stringAt(node, "file"));
  if (!file)
    return file.takeError();
  const Value *keyValue = findKey(node, "key");
  std::optional<StringRef> key =
      keyValue ? keyValue->getString() : std::nullopt;
  if (auto found = tensors.find({file->get(), key}); found != tensors.end())
    return found->second;
  Expected<HostTensor> tensor = readTensor(*file, key);
  if (tensor)
    tensors.try_emplace({file->get(), key}, *tensor);
  return tensor;
}

std::optional<HostTensor> ConstantReader::readNode(const Value &node,
                                                   RankedTensorType type) {
  if (const Value *value = findKey(node, "value"))
    return readElements(*value, type);
  if (const Value *value = findKey(node, "base64"))
    return readBase64(*value, type);

  const Value &path = *node.find("file");
  Expected<HostTensor> data = readFile(node);
  if (!data) {
    document.emitError(path) << toString(data.takeError());
    return std::nullopt;
  }
  if (type && data->getType() != type) {
    document.emitError(path) << "expected " << graph::formatType(type)
                             << " in '" << stringAt(node, "file") << "', found "
                             << graph::formatType(data->getType());
    return std::nullopt;
  }
  return *data;
}

} // namespace gcomp::json
