//===- JSONValue.cpp - The values of a JSON document ----------------------===//

#include "gcomp/Support/JSON.h"

#include "llvm/Support/JSON.h"

#include <array>
#include <charconv>
#include <cmath>

using llvm::ArrayRef;
using llvm::StringRef;

namespace gcomp::json {

std::optional<bool> Value::getBool() const {
  return kind == Kind::Bool ? std::optional(bits != 0) : std::nullopt;
}

// The parser stores every whole number that fits as an integer, except -0.
std::optional<uint64_t> Value::getUnsigned() const {
  if (kind == Kind::Float && number == 0)
    return 0;
  return kind == Kind::Unsigned ? std::optional(bits) : std::nullopt;
}

std::optional<int64_t> Value::getInt() const {
  if (kind == Kind::Negative)
    return static_cast<int64_t>(bits);
  std::optional<uint64_t> value = getUnsigned();
  if (value && *value <= INT64_MAX)
    return static_cast<int64_t>(*value);
  return std::nullopt;
}

std::optional<double> Value::getNumber() const {
  if (kind == Kind::Negative)
    return static_cast<double>(static_cast<int64_t>(bits));
  if (kind == Kind::Unsigned)
    return static_cast<double>(bits);
  return kind == Kind::Float ? std::optional(number) : std::nullopt;
}

std::optional<StringRef> Value::getString() const {
  return kind == Kind::String ? std::optional(*string) : std::nullopt;
}

std::optional<ArrayRef<Value>> Value::getArray() const {
  if (kind != Kind::Array)
    return std::nullopt;
  return ArrayRef<Value>(elements, size);
}

std::optional<ArrayRef<Member>> Value::getObject() const {
  if (kind != Kind::Object)
    return std::nullopt;
  return ArrayRef<Member>(members, size);
}

const Value *Value::find(StringRef key) const {
  for (const Member &member : getObject().value_or(ArrayRef<Member>()))
    if (member.getKey() == key)
      return &member.value;
  return nullptr;
}

std::string Value::describe() const {
  constexpr size_t maxShownBytes = 60;
  switch (kind) {
  case Kind::Null:
    return "null";
  case Kind::Bool:
    return bits ? "true" : "false";
  case Kind::Negative:
    return std::to_string(static_cast<int64_t>(bits));
  case Kind::Unsigned:
    return std::to_string(bits);
  case Kind::Float: {
    std::array<char, 32> text{};
    return {text.data(), std::to_chars(text.begin(), text.end(), number).ptr};
  }
  case Kind::String:
    return quote(string->take_front(maxShownBytes)) +
           (string->size() > maxShownBytes ? "..." : "");
  case Kind::Array:
    return "a list";
  case Kind::Object:
    return "an object";
  }
  llvm_unreachable("unknown kind of value");
}

std::string quote(StringRef text) {
  std::string quoted;
  llvm::raw_string_ostream(quoted) << llvm::json::Value(
      llvm::json::isUTF8(text) ? text.str() : llvm::json::fixUTF8(text));
  return quoted;
}

} // namespace gcomp::json
