//===- Suggest.cpp - Hints for misspelt names -----------------------------===//

#include "gcomp/Support/Suggest.h"

#include "llvm/ADT/StringExtras.h"

#include <algorithm>

using namespace llvm;

namespace gcomp {

/// Nobody types a longer name, and the distance takes quadratic time.
constexpr size_t maxComparedLength = 128;

// About a third of a name may be wrong; two swapped letters count as two.
Suggestion::Suggestion(StringRef wrong)
    : wrong(wrong),
      bestDistance(std::min(wrong.size(), (wrong.size() / 3) + 2)) {}

void Suggestion::consider(StringRef known) {
  if (wrong.size() > maxComparedLength || known.size() > maxComparedLength)
    return;
  unsigned distance =
      wrong.edit_distance_insensitive(known, true, bestDistance);
  if (distance < bestDistance ||
      (distance == bestDistance && !best.empty() && known < best)) {
    best = known;
    bestDistance = distance;
  }
}

std::string Suggestion::str() const {
  return best.empty() ? "" : "; did you mean '" + best + "'?";
}

} // namespace gcomp

std::string gcomp::formatFlag(llvm::StringRef flag, llvm::StringRef value) {
  if (llvm::all_of(value, [](char c) {
        return llvm::isAlnum(c) || llvm::StringRef("_.,=:/-").contains(c);
      }))
    return (flag + " " + value).str();
  return (flag + " '" + llvm::join(llvm::split(value, '\''), "'\\''") + "'")
      .str();
}
