//===- JSONParser.cpp - Builds a Document with nlohmann_json --------------===//
//
// nlohmann_json reads standard JSON and keeps no positions. So comments and
// bare NaN and Infinity are first overwritten in place, which moves nothing,
// and a cursor follows the parser from token to token.
//
//===----------------------------------------------------------------------===//

#include "gcomp/Support/Error.h"
#include "gcomp/Support/JSON.h"
#include "gcomp/Support/Limits.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/APSInt.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/StringExtras.h"

#include <nlohmann/json.hpp>

#include <cmath>
#include <deque>

using llvm::StringRef;
using llvm::Twine;

namespace gcomp::json {

constexpr llvm::StringLiteral whitespace = " \t\r\n";

/// The offset past the string whose opening quote is at `start`.
static size_t skipString(StringRef text, size_t start) {
  size_t i = start + 1;
  while (i < text.size() && text[i] != '"')
    i += text[i] == '\\' ? 2 : 1;
  return std::min(i + 1, text.size());
}

/// `text` with comments blanked, and 0 for NaN and Infinity. It is copied to
/// `storage` only if it has any.
static StringRef standardize(StringRef text, std::string &storage) {
  auto blank = [&](size_t start, size_t end) {
    if (storage.empty())
      storage = text;
    end = std::min(end, text.size());
    storage.replace(start, end - start, end - start, ' ');
    return end;
  };
  for (size_t i = 0; i < text.size();) {
    char c = text[i];
    if (c != '"' && c != '/' && c != 'N' && c != 'I') {
      ++i;
      continue;
    }
    StringRef rest = text.substr(i);
    bool startsToken = i == 0 || StringRef(" \t\r\n[,:/").contains(text[i - 1]);
    bool isNegated = i > 0 && text[i - 1] == '-' &&
                     (i == 1 || llvm::toLower(text[i - 2]) != 'e');
    if (c == '"') {
      i = skipString(text, i);
    } else if (rest.starts_with("//")) {
      i = blank(i, text.find_first_of("\r\n", i));
    } else if (rest.starts_with("/*")) {
      size_t end = text.find("*/", i + 2);
      if (end == StringRef::npos)
        break;
      i = blank(i, end + 2);
    } else if ((startsToken && rest.consume_front("NaN")) ||
               ((startsToken || isNegated) && rest.consume_front("Infinity"))) {
      size_t start = std::exchange(i, blank(i, text.size() - rest.size()));
      storage[start] = '0';
    } else {
      ++i;
    }
  }
  return storage.empty() ? text : storage;
}

/// Receives nlohmann_json's events, whose names it must keep.
class TreeBuilder final : public nlohmann::json_sax<nlohmann::json> {
public:
  TreeBuilder(Document &document, StringRef source)
      : document(document), source(source), text(standardize(source, storage)) {
  }

  bool run() {
    if (!nlohmann::json::sax_parse(text.begin(), text.end(), this))
      return false;
    // The parser takes a NUL for the end of the text.
    if (size_t rest = text.find_first_not_of(whitespace, cursor);
        rest != StringRef::npos)
      return fail(rest, "expected the end of the file after the JSON value");
    document.root = pending.front();
    return true;
  }

  bool null() override { return add(begin(Kind::Null)); }
  bool boolean(bool truth) override {
    Value value = begin(Kind::Bool);
    value.bits = truth;
    return add(value);
  }
  bool number_integer(int64_t number) override {
    return addInteger(number, Kind::Negative);
  }
  bool number_unsigned(uint64_t number) override {
    return addInteger(number, Kind::Unsigned);
  }
  bool number_float(double number, const std::string &spelling) override;
  bool string(std::string &content) override {
    Value value = begin(Kind::String);
    value.string = new (document.memory)
        StringRef(StringRef(content).copy(document.memory));
    return add(value);
  }
  bool key(std::string &content) override { return string(content); }
  bool binary(binary_t &) override { return false; }
  bool start_object(size_t) override { return open(Kind::Object); }
  bool start_array(size_t) override { return open(Kind::Array); }
  bool end_object() override;
  bool end_array() override;
  bool parse_error(size_t position, const std::string &token,
                   const nlohmann::json::exception &error) override;

  size_t getErrorOffset() const { return errorOffset; }
  StringRef getErrorMessage() const { return errorMessage; }

private:
  using Kind = Value::Kind;

  bool fail(size_t offset, const Twine &message) {
    errorOffset = std::min(offset, text.size());
    errorMessage = message.str();
    return false;
  }

  /// Moves over the token that the parser has just accepted; gives its start.
  size_t advance();
  Value begin(Kind kind) {
    Value value;
    value.kind = kind;
    value.offset = advance();
    return value;
  }
  bool add(const Value &value);
  bool addInteger(uint64_t bits, Kind kind);
  bool open(Kind kind);

  Document &document;
  std::string storage;
  StringRef source, text;
  size_t cursor = 0;
  int64_t count = 0;
  /// Each open list or object, followed by what it holds so far.
  std::deque<Value> pending;
  std::vector<size_t> openAt;
  size_t errorOffset = 0;
  std::string errorMessage;
};

size_t TreeBuilder::advance() {
  while (llvm::isSpace(text[cursor]) || text[cursor] == ',' ||
         text[cursor] == ':')
    ++cursor;
  size_t start = cursor++;
  auto inWord = [](char c) {
    return llvm::isAlnum(c) || c == '-' || c == '+' || c == '.';
  };
  if (text[start] == '"')
    cursor = skipString(text, start);
  else if (inWord(text[start]))
    while (cursor < text.size() && inWord(text[cursor]))
      ++cursor;
  return start;
}

bool TreeBuilder::add(const Value &value) {
  // A string takes its place in the tree, its extent and its bytes.
  count += value.kind == Kind::String ? 2 : 1;
  if (count > limits::maxJSONValues)
    return fail(value.offset, "the file holds more JSON values than the limit "
                              "of " +
                                  Twine(limits::maxJSONValues) +
                                  "; keep weights in files of their own");
  pending.push_back(value);
  return true;
}

bool TreeBuilder::addInteger(uint64_t bits, Kind kind) {
  Value value = begin(kind);
  value.bits = bits;
  StringRef spelling = source.substr(value.offset);
  if (bits == 0 && spelling.front() != '0') {
    double sign = spelling.consume_front("-") ? -1 : 1;
    value.kind = Kind::Float;
    value.number = spelling.front() == 'N'   ? std::nan("")
                   : spelling.front() == 'I' ? sign * HUGE_VAL
                                             : sign * 0;
  }
  return add(value);
}

/// The value of `spelling`, if it is a whole number that 64 bits hold.
static std::optional<uint64_t> wholeNumber(double number, StringRef spelling) {
  if (number == 0 || number != std::trunc(number) || std::abs(number) > 0x1p64)
    return std::nullopt;
  if (std::abs(number) < 0x1p53)
    return static_cast<int64_t>(number);
  // The double has lost digits. The length is bounded for APFloat's sake.
  constexpr size_t maxDigits = 64;
  if (spelling.size() > maxDigits)
    return std::nullopt;
  llvm::APSInt integer(64, number > 0);
  bool exact = false;
  llvm::APFloat(llvm::APFloat::IEEEquad(), spelling)
      .convertToInteger(integer, llvm::APFloat::rmTowardZero, &exact);
  return exact ? std::optional(integer.getZExtValue()) : std::nullopt;
}

bool TreeBuilder::number_float(double number, const std::string &spelling) {
  if (std::optional<uint64_t> whole = wholeNumber(number, spelling))
    return addInteger(*whole, number < 0 ? Kind::Negative : Kind::Unsigned);
  Value value = begin(Kind::Float);
  value.number = number;
  return add(value);
}

bool TreeBuilder::open(Kind kind) {
  Value value = begin(kind);
  if (std::ssize(openAt) == limits::maxNesting)
    return fail(value.offset, "lists and objects nest deeper than the limit "
                              "of " +
                                  Twine(limits::maxNesting));
  openAt.push_back(pending.size());
  return add(value);
}

bool TreeBuilder::end_array() {
  advance();
  size_t first = openAt.back() + 1;
  size_t size = pending.size() - first;
  auto *elements = document.memory.Allocate<Value>(size);
  std::uninitialized_copy_n(pending.begin() + static_cast<ptrdiff_t>(first),
                            size, elements);
  pending.resize(first);
  openAt.pop_back();
  pending.back().size = size;
  pending.back().elements = elements;
  return true;
}

bool TreeBuilder::end_object() {
  advance();
  size_t first = openAt.back() + 1;
  size_t size = (pending.size() - first) / 2;
  auto *members = document.memory.Allocate<Member>(size);
  llvm::SmallDenseSet<StringRef, 16> keys;
  for (size_t i = 0; i < size; ++i) {
    auto *member = new (members + i)
        Member{pending[first + (2 * i)], pending[first + (2 * i) + 1]};
    if (!keys.insert(member->getKey()).second)
      return fail(member->key.offset, "the key " + member->key.describe() +
                                          " appears twice in one object");
  }
  pending.resize(first);
  openAt.pop_back();
  pending.back().size = size;
  pending.back().members = members;
  return true;
}

bool TreeBuilder::parse_error(size_t position, const std::string &,
                              const nlohmann::json::exception &error) {
  // The culprit follows the last accepted token and at most one separator.
  size_t separator = text.find_first_not_of(whitespace, cursor);
  size_t start = separator;
  StringRef reason = error.what();
  bool separated = separator != StringRef::npos &&
                   StringRef(",:").contains(text[separator]) &&
                   position > separator + 1;
  if (separated)
    start = text.find_first_not_of(whitespace, separator + 1);
  // In `1x`, the cursor has taken the culprit for part of the number.
  if (position <= cursor)
    start = position - 1;
  StringRef rest = text.substr(start);

  if (position > text.size() && (!openAt.empty() || pending.empty()))
    return fail(text.size(), "the file ends in the middle of its JSON; it may "
                             "be cut off, so copy or write it again");
  if (separated && text[separator] == ',' &&
      (rest.starts_with("]") || rest.starts_with("}")))
    return fail(separator, "JSON allows no comma before '" + rest.take_front() +
                               "'; remove it");
  if (rest.starts_with("/*"))
    return fail(start, "this comment has no end");
  if (rest.starts_with("'") || rest.starts_with("\xE2\x80\x9C"))
    return fail(start, "JSON strings take plain double quotes");
  if (rest.starts_with("True") || rest.starts_with("False") ||
      rest.starts_with("None"))
    return fail(start, "JSON has true, false and null, not Python's True, "
                       "False and None; write the file with json.dump");
  if (reason.contains("ill-formed UTF-8"))
    return fail(position - 1, "the text is not valid UTF-8; save it as UTF-8");
  if (reason.contains("number overflow"))
    return fail(start, "this number is too large for f64");

  // "[json.exception...] ... while parsing value - REASON; last read: '...'"
  reason = reason.split(" - ").second.split("; last read").first;
  if (reason.starts_with("invalid literal"))
    reason = "expected a value, or a key in double quotes";
  return fail(start, "invalid JSON: " + reason);
}

std::unique_ptr<Document> Document::parse(mlir::MLIRContext *context,
                                          const MappedFile &file) {
  StringRef name = file->getBufferIdentifier();
  llvm::Expected<MappedFile> decoded = decodeText(file);
  if (!decoded) {
    mlir::emitError(LineIndex(context, name, "").locate(0))
        << toString(decoded.takeError());
    return nullptr;
  }
  StringRef text = (*decoded)->getBuffer();
  std::unique_ptr<Document> document(new Document({context, name, text}));
  TreeBuilder builder(*document, text);
  if (builder.run())
    return document;
  mlir::emitError(document->lines.locate(builder.getErrorOffset()))
      << builder.getErrorMessage();
  return nullptr;
}

llvm::Expected<std::unique_ptr<Document>>
Document::parseEmbedded(mlir::MLIRContext *context, StringRef text) {
  if (std::ssize(text) > limits::maxTextBytes)
    return makeError("the JSON is longer than the limit of " +
                     Twine(limits::maxTextBytes) + " bytes");
  std::unique_ptr<Document> document(new Document({context, "", ""}));
  TreeBuilder builder(*document, text);
  if (!builder.run())
    return makeError(builder.getErrorMessage());
  return document;
}

} // namespace gcomp::json
