//===- Depfile.cpp - Dependencies for Make and Ninja ----------------------===//

#include "gcomp/Driver/Depfile.h"

#include "gcomp/Support/Error.h"

#include "llvm/ADT/SetVector.h"

using namespace llvm;

/// As GCC does it, and for a colon too. `forMake` adds escapes that Ninja does
/// not know, without which Make sees an assignment or a pattern.
static std::string escape(StringRef path, bool forMake, bool isTarget) {
  std::string text;
  size_t backslashes = 0;
  for (char character : path) {
    if (StringRef(" \t#:").contains(character) ||
        (forMake && isTarget && character == '%'))
      text.append(backslashes + 1, '\\');
    else if (character == '$')
      text += '$';
    if (forMake && character == '=')
      text += "$(strip =)";
    else
      text += character;
    backslashes = character == '\\' ? backslashes + 1 : 0;
  }
  return text;
}

/// Make would read such a path as further rules, or as a recipe.
static bool isUnspeakable(StringRef path) {
  return path.find_first_of("\n\r;") != StringRef::npos || path.ends_with("\\");
}

Expected<std::string> gcomp::formatDepfile(StringRef target, StringRef model,
                                           ArrayRef<std::string> others,
                                           bool phony) {
  SetVector<StringRef> paths;
  if (!model.empty())
    paths.insert(model);
  paths.insert(others.begin(), others.end());
  for (StringRef path : concat<const StringRef>(ArrayRef(target), paths))
    if (isUnspeakable(path))
      return makeError("a depfile cannot name '" + path +
                       "': Make has no way to write a line break, a semicolon "
                       "or a final backslash in a path");

  std::string text = escape(target, phony, /*isTarget=*/true) + ":";
  for (StringRef path : paths)
    text += (path == paths.front() ? " " : " \\\n  ") +
            escape(path, phony, /*isTarget=*/false);
  text += "\n";
  for (StringRef path : paths)
    if (phony && path != model)
      text += "\n" + escape(path, phony, /*isTarget=*/true) + ":\n";
  return text;
}
