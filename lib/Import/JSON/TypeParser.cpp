//===- TypeParser.cpp - Types as graphs write them ------------------------===//

#include "TypeParser.h"

#include "gcomp/Support/Error.h"
#include "gcomp/Support/JSON.h"
#include "gcomp/Support/Limits.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using llvm::Error;
using llvm::Expected;

namespace gcomp::json {
namespace {

class TypeParser {
public:
  TypeParser(MLIRContext *context, StringRef text, DimResolver resolve)
      : context(context), rest(text), resolve(resolve) {}

  Expected<Type> parseWhole() {
    Expected<Type> type = parse(0);
    if (type && !rest.ltrim().empty())
      return expected("the end");
    return type;
  }

private:
  bool take(StringRef token) {
    rest = rest.ltrim();
    return rest.consume_front(token);
  }
  StringRef takeWord();
  Error expected(StringRef what) const;

  Expected<Type> parse(int64_t depth);
  Expected<Type> parseTensor(StringRef elementName);
  Error parseList(int64_t depth, SmallVectorImpl<Type> &types);

  MLIRContext *context;
  StringRef rest;
  DimResolver resolve;
  int64_t parts = 0;
};

} // namespace

static bool isWordCharacter(char c) {
  return llvm::isAlnum(c) || c == '_' || c == '.' || !llvm::isASCII(c);
}

bool isDimName(StringRef text) {
  return !text.empty() && !llvm::isDigit(text.front()) &&
         llvm::all_of(text, isWordCharacter);
}

StringRef TypeParser::takeWord() {
  rest = rest.ltrim();
  StringRef word = rest.take_while(isWordCharacter);
  rest = rest.drop_front(word.size());
  return word;
}

Error TypeParser::expected(StringRef what) const {
  return makeError("expected " + what + ", found " +
                   (rest.empty() ? "the end" : quote(rest.take_front(20))));
}

Expected<Type> parseElement(MLIRContext *context, StringRef text) {
  if (Type element = graph::parseElementType(context, text))
    return element;
  return makeError("expected an element type (f16 bf16 f32 f64 i8 i16 i32 i64 "
                   "u8 u16 u32 u64 bool), found " +
                   quote(text.take_front(20)));
}

Expected<Type> TypeParser::parseTensor(StringRef elementName) {
  Expected<Type> element = parseElement(context, elementName);
  if (!element)
    return element;
  if (!take("["))
    return expected("'[' and a shape, which is '[]' for a scalar");
  graph::Shape shape;
  while (std::ssize(shape) <= graph::maxRank && !take("]")) {
    if (!shape.empty() && !take(","))
      return expected("',' or ']'");
    StringRef start = rest;
    StringRef word = takeWord();
    ModelSummary::Dim dim;
    if (isDimName(word)) {
      dim.name = word;
    } else if (word.getAsInteger(10, dim.size)) {
      rest = start;
      return expected("a size or the name of a dimension");
    }
    shape.push_back(resolve(dim));
  }
  if (!graph::isValidShape(shape))
    return makeError("the shape " + graph::formatShape(shape) +
                     " is past the limits of " + Twine(graph::maxRank) +
                     " axes and " + Twine(graph::maxElements) + " elements");
  return RankedTensorType::get(shape, *element);
}

/// The opening parenthesis has been taken.
Error TypeParser::parseList(int64_t depth, SmallVectorImpl<Type> &types) {
  if (depth == limits::maxTypeDepth)
    return makeError("it nests deeper than the limit of " +
                     Twine(limits::maxTypeDepth));
  while (!take(")")) {
    if (!types.empty() && !take(","))
      return expected("',' or ')'");
    Expected<Type> type = parse(depth + 1);
    if (!type)
      return type.takeError();
    types.push_back(*type);
  }
  return Error::success();
}

Expected<Type> TypeParser::parse(int64_t depth) {
  if (++parts > limits::maxTypeParts)
    return makeError("it has more parts than the limit of " +
                     Twine(limits::maxTypeParts));
  StringRef word = takeWord();
  if (!word.empty() && word != "fn")
    return parseTensor(word);
  if (!take("("))
    return expected(word.empty() ? "a type such as f32[2,3]" : "'('");
  SmallVector<Type> types;
  if (Error error = parseList(depth, types))
    return error;
  if (word.empty())
    return TupleType::get(context, types);
  if (!take("->") || !take("("))
    return expected("'->' and the results in parentheses");
  SmallVector<Type> results;
  if (Error error = parseList(depth, results))
    return error;
  return FunctionType::get(context, types, results);
}

Expected<Type> parseType(MLIRContext *context, StringRef text,
                         DimResolver resolve) {
  return TypeParser(context, text, resolve).parseWhole();
}

} // namespace gcomp::json
