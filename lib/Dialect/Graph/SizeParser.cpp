//===- SizeParser.cpp - Sizes as graphs write them ------------------------===//

#include "gcomp/Dialect/Graph/Types.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace gcomp::graph {
namespace {

/// The first error is kept, and ends the text.
class SizeParser {
public:
  SizeParser(StringRef &rest, NameResolver resolve)
      : rest(rest), resolve(resolve) {}

  Expected<Size> parse(bool whole);

private:
  bool take(StringRef token) {
    rest = rest.ltrim();
    return rest.consume_front(token);
  }
  void fail(const Twine &message);
  void failExpecting(const Twine &what);
  void expect(StringRef token) {
    if (!take(token))
      failExpecting("'" + token + "'");
  }

  Size parseSum(int depth);
  Size parseProduct(int depth);
  Size parseFactor(int depth);
  int64_t parseNumber();
  std::string parseName();
  std::optional<Size> parseRange(StringRef name);

  StringRef &rest;
  NameResolver resolve;
  std::string error;
};

} // namespace

/// Each level takes a few stack frames.
constexpr int maxDepth = 256;

static bool isWordCharacter(char c) {
  return isAlnum(c) || c == '_' || c == '.' || !isASCII(c);
}

std::string spellName(StringRef name) {
  if (!isDigit(name.front()) && all_of(name, isWordCharacter))
    return name.str();
  return "'" + join(split(name, '\''), "''") + "'";
}

void SizeParser::fail(const Twine &message) {
  if (error.empty())
    error = message.str();
  rest = "";
}

void SizeParser::failExpecting(const Twine &what) {
  fail("expected " + what + ", found " +
       (rest.empty() ? "the end" : "\"" + rest.take_front(20).str() + "\""));
}

int64_t SizeParser::parseNumber() {
  rest = rest.ltrim();
  int64_t number = 0;
  if (rest.starts_with("-") || rest.consumeInteger(10, number))
    failExpecting("a size or the name of a dimension");
  return number;
}

/// Empty if there is none.
std::string SizeParser::parseName() {
  if (!take("'")) {
    StringRef word = rest.take_while(isWordCharacter);
    if (word.empty() || isDigit(word.front()))
      return "";
    rest = rest.drop_front(word.size());
    return word.str();
  }
  for (std::string name;; name += '\'') {
    StringRef part = rest.take_until([](char c) { return c == '\''; });
    name += part;
    rest = rest.drop_front(part.size());
    expect("'");
    if (!rest.consume_front("'"))
      return name;
  }
}

std::optional<Size> SizeParser::parseRange(StringRef name) {
  if (!take("{"))
    return std::nullopt;
  int64_t lowest = parseNumber();
  expect("..");
  int64_t highest = parseNumber();
  expect("}");
  if (lowest <= highest && highest <= maxElements)
    return Size::named(name, lowest, highest);
  fail("the range of '" + name + "' must rise, to at most " +
       Twine(maxElements));
  return std::nullopt;
}

Size SizeParser::parseFactor(int depth) {
  if (depth == maxDepth)
    fail("the size nests deeper than the limit of " + Twine(maxDepth));
  if (take("-"))
    return 0 - parseFactor(depth + 1);
  if (take("(")) {
    Size inner = parseSum(depth + 1);
    expect(")");
    return inner;
  }
  std::string name = parseName();
  if (name.empty())
    return parseNumber();
  if ((name == "min" || name == "max") && take("(")) {
    Size a = parseSum(depth + 1);
    expect(",");
    Size b = parseSum(depth + 1);
    expect(")");
    return name == "min" ? Size::min(a, b) : Size::max(a, b);
  }
  Expected<Size> size = resolve(name, parseRange(name));
  if (size)
    return *size;
  fail(toString(size.takeError()));
  return 0;
}

Size SizeParser::parseProduct(int depth) {
  for (Size size = parseFactor(depth);;) {
    if (take("*"))
      size = size * parseFactor(depth);
    else if (take("/"))
      size = size.floorDiv(Size::max(parseFactor(depth), 1));
    else
      return size;
  }
}

Size SizeParser::parseSum(int depth) {
  for (Size size = parseProduct(depth);;) {
    if (take("+"))
      size = size + parseProduct(depth);
    else if (take("-"))
      size = size - parseProduct(depth);
    else
      return size;
  }
}

Expected<Size> SizeParser::parse(bool whole) {
  Size size = parseSum(0);
  if (whole && !rest.empty())
    failExpecting("the end");
  if (!size.isValid())
    fail("the size is too large or too long");
  if (error.empty())
    return size;
  return createStringError(error);
}

Expected<Size> consumeSize(StringRef &text, NameResolver resolve) {
  return SizeParser(text, resolve).parse(false);
}

Expected<Size> parseSize(StringRef text, NameResolver resolve) {
  return SizeParser(text, resolve).parse(true);
}

} // namespace gcomp::graph
