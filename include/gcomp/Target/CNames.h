//===- CNames.h - C identifiers for any name --------------------*- C++ -*-===//

#ifndef GCOMP_TARGET_CNAMES_H
#define GCOMP_TARGET_CNAMES_H

#include "llvm/ADT/StringMap.h"

#include <string>

namespace gcomp {

/// `name` with `_` for each character that an identifier cannot hold.
std::string replaceNonIdentifierCharacters(llvm::StringRef name);
/// The same, after a `_` if it would be empty or start with a digit.
std::string makeIdentifier(llvm::StringRef name);

/// Identifiers that must differ from each other.
class NameScope {
public:
  /// Takes `identifier`, or else the first free one of `identifier_2`, `_3`...
  std::string claim(llvm::StringRef identifier);
  /// Takes an identifier for a parameter, which no keyword, type or standard
  /// macro of C or C++ can be mistaken for.
  std::string claimParameter(llvm::StringRef name);

private:
  /// For each identifier that is taken, the last suffix tried on it.
  llvm::StringMap<int> lastSuffix;
};

} // namespace gcomp

#endif // GCOMP_TARGET_CNAMES_H
