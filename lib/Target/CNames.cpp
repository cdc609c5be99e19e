//===- CNames.cpp - C identifiers for any name ----------------------------===//

#include "gcomp/Target/CNames.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

/// The keywords of C23 and C++23, and the lower-case macros of their libraries
/// and compilers, and of <windows.h>, that take no arguments, each between
/// spaces.
static constexpr StringLiteral reservedWords =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch "
    "char class co_await co_return co_yield compl complex concept const "
    "const_cast consteval constexpr constinit continue decltype default delete "
    "do double dynamic_cast else enum errno explicit export extern false float "
    "for friend goto h_errno if imaginary inline int linux long "
    "math_errhandling mutable namespace new noexcept noreturn not not_eq "
    "nullptr operator or or_eq private protected public register "
    "reinterpret_cast requires restrict return short signed sizeof static "
    "static_assert static_cast stderr stdin stdout struct switch template this "
    "thread_local throw true try typedef typeid typename typeof typeof_unqual "
    "union unix unsigned using virtual void volatile while xor xor_eq "
    "cdecl far hyper interface near pascal small ";

static bool isReserved(StringRef identifier) {
  return reservedWords.contains((" " + identifier + " ").str()) ||
         identifier.ends_with("_t") || identifier.starts_with("gcomp_") ||
         identifier.starts_with("__");
}

namespace gcomp {

std::string replaceNonIdentifierCharacters(StringRef name) {
  std::string result;
  bool inCharacter = false;
  for (char byte : name) {
    bool continues = inCharacter && (byte & 0xc0) == 0x80;
    if (!continues)
      result += isAlnum(byte) ? byte : '_';
    inCharacter = !isASCII(byte);
  }
  return result;
}

std::string makeIdentifier(StringRef name) {
  std::string result = replaceNonIdentifierCharacters(name);
  return result.empty() || isDigit(result.front()) ? "_" + result : result;
}

std::string NameScope::claim(StringRef identifier) {
  auto [entry, isFree] = lastSuffix.try_emplace(identifier, 1);
  int &suffix = entry->second;
  std::string result = identifier.str();
  while (!isFree) {
    result = (identifier + "_" + Twine(++suffix)).str();
    isFree = lastSuffix.try_emplace(result, 1).second;
  }
  return result;
}

std::string NameScope::claimParameter(StringRef name) {
  std::string identifier = makeIdentifier(name);
  // What starts with a capital may be any header's macro, such as I or B0.
  StringRef letters = StringRef(identifier).ltrim('_');
  if (!letters.empty() && isUpper(letters.front()))
    identifier = StringRef(identifier).lower();
  if (isReserved(identifier))
    lastSuffix.try_emplace(identifier, 1);
  return claim(identifier);
}

} // namespace gcomp
