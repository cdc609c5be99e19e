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

/// Reads one size off the front of the text.
using SizeReader = function_ref<Expected<graph::Size>(StringRef &)>;

class TypeParser {
public:
  TypeParser(MLIRContext *context, StringRef text, SizeReader readSize)
      : context(context), rest(text), readSize(readSize) {}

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
  SizeReader readSize;
  int64_t parts = 0;
};

} // namespace

StringRef TypeParser::takeWord() {
  rest = rest.ltrim();
  StringRef word = rest.take_while(llvm::isAlnum);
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
  graph::Sizes shape;
  while (std::ssize(shape) <= graph::maxRank && !take("]")) {
    if (!shape.empty() && !take(","))
      return expected("',' or ']'");
    StringRef start = rest;
    if (Error error = readSize(rest).moveInto(shape.emplace_back()))
      return error;
    if (shape.back().highest() < 0) {
      rest = start;
      return expected("a size or the name of a dimension");
    }
  }
  if (!graph::isValidShape(graph::boundsOf(shape)))
    return makeError("the shape " + graph::formatSizes(shape) +
                     " is past the limits of " + Twine(graph::maxRank) +
                     " axes and " + Twine(graph::maxElements) + " elements");
  return graph::getTensorType(shape, *element);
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
                         graph::NameResolver resolve) {
  auto readSize = [&](StringRef &rest) {
    return graph::consumeSize(rest, resolve);
  };
  return TypeParser(context, text, readSize).parseWhole();
}

Expected<graph::Size> SizeNames::note(StringRef name,
                                      const std::optional<graph::Size> &range) {
  all.emplace(name);
  if (range)
    ranges.emplace(name, *range);
  return 1;
}

Expected<Type> describeType(MLIRContext *context, StringRef text,
                            SizeNames &names,
                            std::vector<ModelSummary::Dim> &axes) {
  auto readSize = [&](StringRef &rest) -> Expected<graph::Size> {
    StringRef start = rest;
    ModelSummary::Dim &axis = axes.emplace_back();
    Expected<graph::Size> size = graph::consumeSize(
        rest, [&](StringRef name, const std::optional<graph::Size> &range) {
          axis = {-1, name.str(), range.has_value()};
          return names.note(name, range);
        });
    if (!size || axis.name.empty()) {
      axis.size = size ? size->highest() : -1;
      return size;
    }
    StringRef spelling = start.drop_back(rest.size()).trim();
    StringRef name =
        spelling.ends_with("}") ? spelling.rsplit('{').first : spelling;
    if (name.rtrim() != graph::spellName(axis.name))
      axis = {-1, spelling.str(), true};
    return 1;
  };
  return TypeParser(context, text, readSize).parseWhole();
}

Error describeSize(StringRef text, SizeNames &names) {
  return graph::parseSize(text, std::bind_front(&SizeNames::note, &names))
      .takeError();
}

} // namespace gcomp::json
