//===- Screen.cpp - Makes text safe for MLIR's parser ---------------------===//

#include "Screen.h"

#include "gcomp/Support/Limits.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace gcomp {
namespace {

/// The parser keeps several words for each, so fewer fit than JSON values.
constexpr int64_t maxListEntries = limits::maxJSONValues / 4;

class Screen {
public:
  Screen(MutableArrayRef<char> buffer, const LineIndex &lines)
      : buffer(buffer), text(buffer.data(), buffer.size()), lines(lines) {}

  LogicalResult run();

private:
  InFlightDiagnostic fail() const { return emitError(lines.locate(start)); }
  StringRef takeWord(StringRef punctuation);
  void skipString();
  void blankLocation();
  LogicalResult checkOpName(StringRef name);
  LogicalResult checkWord(StringRef word);
  LogicalResult checkValueUse();
  LogicalResult checkToken();

  MutableArrayRef<char> buffer;
  StringRef text;
  const LineIndex &lines;
  /// The current token, as far as it has been read.
  size_t start = 0, end = 0;
  int64_t depth = 0, ops = 0, entries = 0;
  /// For each `%name`, the largest N in `%name#N`.
  llvm::StringMap<int64_t> resultNumbers;
};

} // namespace

StringRef Screen::takeWord(StringRef punctuation) {
  while (end < text.size() &&
         (llvm::isAlnum(text[end]) || punctuation.contains(text[end])))
    ++end;
  return text.slice(start, end);
}

void Screen::skipString() {
  while (end < text.size() && text[end] != '"')
    end += text[end] == '\\' ? 2 : 1;
  end = std::min(end + 1, text.size());
}

/// Blanks from `start` to the parenthesis that closes the next one.
void Screen::blankLocation() {
  for (int64_t open = 0; end < text.size();) {
    char c = text[end++];
    if (c == '"')
      skipString();
    else if (c == '(')
      ++open;
    else if (c == ')' && --open == 0)
      break;
  }
  for (char &c : buffer.slice(start, end - start))
    c = c == '\n' ? c : ' ';
}

LogicalResult Screen::checkOpName(StringRef name) {
  if (!name.starts_with("graph.") && name != "func.func" &&
      name != "func.return" && name != "builtin.module")
    return fail() << "expected an op of the graph dialect, func.func or "
                     "return, found '"
                  << name.take_front(60) << "'";
  // The names of attributes have a dot too, but an `=` follows them.
  if (!text.substr(end).ltrim().starts_with("=") && ++ops > limits::maxNodes)
    return fail() << "the graph has more nodes than the limit of "
                  << limits::maxNodes;
  return success();
}

LogicalResult Screen::checkWord(StringRef word) {
  if (word == "loc" && text.substr(end).ltrim().starts_with("(")) {
    blankLocation();
    return success();
  }
  constexpr size_t maxWordBytes = 512;
  if (word.size() > maxWordBytes)
    return fail() << "this word is longer than the limit of " << maxWordBytes;
  if (llvm::is_contained<ArrayRef<StringRef>>(
          {"affine_map", "affine_set", "complex", "distinct", "memref",
           "sparse", "strided", "vector", "external_resources"},
          word))
    return fail() << "a graph has no use for '" << word << "'";
  // An integer type, perhaps at the end of `2x3xi32`.
  StringRef stem = word.rtrim("0123456789");
  if (stem.ends_with("i") && word.size() > stem.size() + 2)
    return fail() << "expected integers of at most 64 bits, found '" << word
                  << "'";
  if (llvm::isDigit(word.front()) || !word.contains('.'))
    return success();
  return checkOpName(word);
}

LogicalResult Screen::checkValueUse() {
  StringRef name = takeWord("$._-");
  StringRef rest = text.substr(end).ltrim();
  if (!rest.consume_front("#"))
    return success();
  int64_t number = 0;
  if (rest.consumeInteger(10, number) || number < 0 ||
      number > limits::maxNodes)
    return fail() << "expected the number of a result after '#'";
  end = text.size() - rest.size();
  int64_t &largest = resultNumbers[name];
  entries += std::max<int64_t>(number - largest, 0);
  largest = std::max(largest, number);
  return success();
}

LogicalResult Screen::checkToken() {
  StringRef rest = text.substr(start);
  char first = rest.front();
  if (rest.starts_with("//")) {
    end = std::min(text.find_first_of("\r\n", start), text.size());
  } else if (rest.starts_with("->") || rest.starts_with("#-}") ||
             rest.starts_with("{-#")) {
    end = start + (first == '-' ? 2 : 3);
  } else if (first == '"') {
    skipString();
    bool isSymbol = start > 0 && text[start - 1] == '@';
    if (!isSymbol && text.substr(end).ltrim().starts_with("("))
      return checkOpName(text.slice(start + 1, end - 1));
  } else if (first == '%') {
    return checkValueUse();
  } else if (first == '@' || first == '^') {
    takeWord(first == '@' ? "$._" : "$._-");
  } else if (first == '#' || first == '!') {
    StringRef name = takeWord("$._-");
    rest = text.substr(end).ltrim();
    if (name == "#graph.sizes" && rest.starts_with("<"))
      return success();
    if (!rest.consume_front("=") || !rest.ltrim().starts_with("loc("))
      return fail() << "a graph has no aliases, nor types or attributes of "
                       "other dialects; found '"
                    << name.take_front(60) << "'";
    blankLocation();
  } else if (llvm::isAlnum(first) || first == '_') {
    return checkWord(takeWord("$._"));
  } else if (StringRef("([{<").contains(first)) {
    if (++depth > limits::maxNesting)
      return fail() << "brackets nest deeper than the limit of "
                    << limits::maxNesting;
  } else if (StringRef(")]}>").contains(first)) {
    depth = std::max<int64_t>(depth - 1, 0);
  } else if (first == ',') {
    ++entries;
  }
  return success();
}

LogicalResult Screen::run() {
  while (end < text.size()) {
    start = end++;
    if (failed(checkToken()))
      return failure();
    if (entries > maxListEntries)
      return fail() << "the lists in this file have more entries than the "
                       "limit of "
                    << maxListEntries << "; write weights as dense_resource";
  }
  return success();
}

LogicalResult screenText(MutableArrayRef<char> text, const LineIndex &lines) {
  return Screen(text, lines).run();
}

} // namespace gcomp
