//===- JSONForm.cpp - Protobuf's JSON form of a model ---------------------===//
//
// Protobuf has a JSON parser of its own, but it gives no positions and takes
// none of the liberties that Support/JSON.h does.
//
//===----------------------------------------------------------------------===//

#include "Reader.h"

#include "Messages.pb.h"
#include "gcomp/Support/Suggest.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Base64.h"

using namespace mlir;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

namespace gcomp::onnx {
namespace {

class MessageFiller {
public:
  explicit MessageFiller(const json::Document &document) : document(document) {}

  LogicalResult fill(Message &message, const json::Value &value);

private:
  LogicalResult fillField(Message &message, const FieldDescriptor &field,
                          const json::Value &value);
  LogicalResult fillValue(Message &message, const FieldDescriptor &field,
                          const json::Value &value);
  LogicalResult reject(const json::Value &value, const Twine &expected) const {
    return document.emitError(value)
           << "expected " << expected << ", found " << value.describe();
  }

  const json::Document &document;
  int64_t listEntries = 0;
};

} // namespace

/// Whether ONNX has a field `key` that Messages.proto leaves out.
static bool isSkipped(StringRef key) {
  static const llvm::StringSet<> skipped = {"configuration",
                                            "denotation",
                                            "device_configurations",
                                            "doc_string",
                                            "domain",
                                            "graphs",
                                            "metadata_props",
                                            "model_version",
                                            "name",
                                            "producer_name",
                                            "producer_version",
                                            "quantization_annotation",
                                            "sparse_tensors",
                                            "string_data",
                                            "tensors",
                                            "tp",
                                            "training_info",
                                            "type_protos",
                                            "value_info"};
  return skipped.contains(llvm::convertToSnakeFromCamelCase(key));
}

/// A number, which may be written as a string.
template <typename T>
static std::optional<T> readInt(const json::Value &value) {
  T number = 0;
  if (std::optional<StringRef> text = value.getString())
    return text->getAsInteger(10, number) ? std::nullopt
                                          : std::optional(number);
  if (auto small = value.getInt(); small && std::in_range<T>(*small))
    return static_cast<T>(*small);
  if (auto large = value.getUnsigned(); large && std::in_range<T>(*large))
    return static_cast<T>(*large);
  return std::nullopt;
}

static std::optional<double> readFloat(const json::Value &value) {
  double number = 0;
  if (std::optional<StringRef> text = value.getString())
    return llvm::to_float(*text, number) ? std::optional(number) : std::nullopt;
  return value.getNumber();
}

static std::optional<std::string> readString(const FieldDescriptor &field,
                                             const json::Value &value) {
  std::optional<StringRef> given = value.getString();
  if (!given)
    return std::nullopt;
  std::string text = given->str();
  if (field.type() != FieldDescriptor::TYPE_BYTES)
    return text;
  // Either alphabet is allowed, and so is leaving off the padding.
  llvm::replace(text, '-', '+');
  llvm::replace(text, '_', '/');
  text.resize(llvm::alignTo(text.size(), 4), '=');
  std::vector<char> bytes;
  if (llvm::errorToBool(llvm::decodeBase64(text, bytes)))
    return std::nullopt;
  return std::string(bytes.begin(), bytes.end());
}

static std::optional<int> readEnum(const FieldDescriptor &field,
                                   const json::Value &value) {
  std::optional<StringRef> name = value.getString();
  const auto *found = name ? field.enum_type()->FindValueByName(name->str())
                           : field.enum_type()->FindValueByNumber(
                                 readInt<int32_t>(value).value_or(-1));
  return found ? std::optional(found->number()) : std::nullopt;
}

LogicalResult MessageFiller::fillValue(Message &message,
                                       const FieldDescriptor &field,
                                       const json::Value &value) {
  const Reflection &reflection = *message.GetReflection();
  auto store = [&](auto parsed, auto set, auto add, StringRef expected) {
    if (!parsed)
      return reject(value, expected + " in '" + field.json_name() + "'");
    (reflection.*(field.is_repeated() ? add : set))(&message, &field,
                                                    *std::move(parsed));
    return success();
  };
  using R = Reflection;
  switch (field.cpp_type()) {
  case FieldDescriptor::CPPTYPE_INT32:
    return store(readInt<int32_t>(value), &R::SetInt32, &R::AddInt32,
                 "an integer of 32 bits");
  case FieldDescriptor::CPPTYPE_INT64:
    return store(readInt<int64_t>(value), &R::SetInt64, &R::AddInt64,
                 "an integer");
  case FieldDescriptor::CPPTYPE_UINT64:
    return store(readInt<uint64_t>(value), &R::SetUInt64, &R::AddUInt64,
                 "an integer that is not negative");
  case FieldDescriptor::CPPTYPE_FLOAT:
    return store(std::optional<float>(readFloat(value)), &R::SetFloat,
                 &R::AddFloat, "a number");
  case FieldDescriptor::CPPTYPE_DOUBLE:
    return store(readFloat(value), &R::SetDouble, &R::AddDouble, "a number");
  case FieldDescriptor::CPPTYPE_ENUM:
    return store(readEnum(field, value), &R::SetEnumValue, &R::AddEnumValue,
                 "one of ONNX's names");
  case FieldDescriptor::CPPTYPE_STRING:
    return store(readString(field, value), &R::SetString, &R::AddString,
                 field.type() == FieldDescriptor::TYPE_BYTES ? "base64"
                                                             : "a string");
  default:
    return fill(field.is_repeated()
                    ? *reflection.AddMessage(&message, &field)
                    : *reflection.MutableMessage(&message, &field),
                value);
  }
}

LogicalResult MessageFiller::fillField(Message &message,
                                       const FieldDescriptor &field,
                                       const json::Value &value) {
  if (value.isNull())
    return success();
  if (!field.is_repeated())
    return fillValue(message, field, value);
  std::optional<ArrayRef<json::Value>> entries = value.getArray();
  if (!entries)
    return reject(value, "a list in '" + field.json_name() + "'");
  if (!field.is_packable())
    listEntries += std::ssize(*entries);
  if (listEntries > maxListEntries)
    return document.emitError(value)
           << "the model has more than " << maxListEntries
           << " nodes, values and attributes, which is the limit";
  for (const json::Value &entry : *entries)
    if (failed(fillValue(message, field, entry)))
      return failure();
  return success();
}

LogicalResult MessageFiller::fill(Message &message, const json::Value &value) {
  std::optional<ArrayRef<json::Member>> members = value.getObject();
  if (!members)
    return reject(value, "an object");
  const google::protobuf::Descriptor &type = *message.GetDescriptor();
  if (&type == proto::Type::Container::descriptor())
    return success();
  for (const json::Member &member : *members) {
    std::string key = member.getKey().str();
    const FieldDescriptor *field = type.FindFieldByName(key);
    if (!field)
      field = type.FindFieldByCamelcaseName(key);
    if (field && failed(fillField(message, *field, member.value)))
      return failure();
    if (field || isSkipped(key))
      continue;
    Suggestion suggestion(key);
    for (int i = 0; i < type.field_count(); ++i)
      suggestion.consider(type.field(i)->json_name());
    return document.emitError(member.key)
           << "unknown key '" << key << "' in an ONNX " << type.name()
           << suggestion.str();
  }
  return success();
}

std::optional<Model> readJSON(const json::Document &document, Location file) {
  proto::Model message;
  if (failed(MessageFiller(document).fill(message, document.getRoot())))
    return std::nullopt;
  return readMessage(message, file);
}

} // namespace gcomp::onnx
