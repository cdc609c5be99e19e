//===- Suggest.h - Hints for misspelt names ---------------------*- C++ -*-===//

#ifndef GCOMP_SUPPORT_SUGGEST_H
#define GCOMP_SUPPORT_SUGGEST_H

#include "llvm/ADT/StringRef.h"

#include <string>

namespace gcomp {

/// Finds the known name that is nearest to a wrong one.
class Suggestion {
public:
  explicit Suggestion(llvm::StringRef wrong);

  void consider(llvm::StringRef known);
  /// "; did you mean 'x'?", or nothing if no name came close.
  std::string str() const;

private:
  llvm::StringRef wrong;
  std::string best;
  unsigned bestDistance;
};

template <typename Names>
std::string suggest(llvm::StringRef wrong, const Names &known) {
  Suggestion suggestion(wrong);
  for (const auto &name : known)
    suggestion.consider(name);
  return suggestion.str();
}

/// `FLAG VALUE`, quoted so that it can be pasted into a shell.
std::string formatFlag(llvm::StringRef flag, llvm::StringRef value);

} // namespace gcomp

#endif // GCOMP_SUPPORT_SUGGEST_H
