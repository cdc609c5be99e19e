//===- Depfile.cpp - Dependencies for Make and Ninja ----------------------===//
//
// Make gives many characters a meaning, and Ninja knows few of the escapes. A
// depfile for any reader is always right for Make. Where Ninja cannot follow,
// it sees a file that does not exist, and so runs the step on every build.
//
//===----------------------------------------------------------------------===//

#include "gcomp/Driver/Depfile.h"

#include "gcomp/Support/Error.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <glob.h>

using namespace llvm;

/// Whether Make, which reads `w[0].npy` as a pattern, would find `w0.npy`.
static bool matchesAsPattern(StringRef path) {
  glob_t matches = {};
  bool found = glob(path.str().c_str(), GLOB_NOSORT, nullptr, &matches) == 0;
  globfree(&matches);
  return found;
}

/// `forMake` adds escapes that Ninja does not know and Make may do without.
static std::string escape(StringRef path, bool forMake, bool isTarget) {
  std::string special = " \t#:|";
  if (forMake && isTarget)
    special += '%';
  if (path.contains('[') && (forMake || matchesAsPattern(path)))
    special += '[';

  std::string text;
  size_t backslashes = 0;
  for (char character : path) {
    if (StringRef(special).contains(character))
      text.append(backslashes + 1, '\\');
    else if (character == '$')
      text += '$';
    if (character == '=' && forMake)
      text += "$(strip =)";
    else
      text += character;
    backslashes = character == '\\' ? backslashes + 1 : 0;
  }
  return text;
}

static std::string startRule(StringRef target, bool forMake) {
  // `&:` would group the targets.
  std::string text = escape(target, forMake, /*isTarget=*/true) +
                     (target.ends_with("&") ? " :" : ":");
  // No one spelling serves both Make and CMake, so the rule has a target for
  // each.
  if (!forMake && target.contains('='))
    return escape(target, /*forMake=*/true, /*isTarget=*/true) + " \\\n  " +
           text;
  return text;
}

/// The same file, by a path that Make does not take for a home folder, or for a
/// part of an assignment.
static std::string disambiguate(StringRef path) {
  constexpr StringLiteral keywords[] = {"define",  "export",   "override",
                                        "private", "undefine", "unexport"};
  if (sys::path::remove_leading_dotslash(path).starts_with("~")) {
    SmallString<256> absolute(path);
    if (!sys::fs::make_absolute(absolute))
      return absolute.str().str();
  }
  bool isSyntax =
      path.find_first_of("=+?!") == 0 || is_contained(keywords, path);
  return ((isSyntax ? "./" : "") + path).str();
}

static Error checkPath(StringRef path, bool forMake) {
  auto refuse = [&](const Twine &reason) {
    return gcomp::makeError("a depfile cannot name '" + path + "': " + reason +
                            "; rename the file");
  };
  if (path.find_first_of("\n\r;") != StringRef::npos || path.ends_with("\\"))
    return refuse("Make has no way to write a line break, a semicolon or a "
                  "final backslash");

  SmallVector<StringRef> pieces;
  SplitString(path, pieces, "\t\"&'*<>?^`|");
  if (!forMake && !pieces.empty() && pieces.front() != path &&
      all_of(pieces, [](StringRef piece) { return sys::fs::exists(piece); }))
    return refuse("Ninja would take it for '" + join(pieces, "' and '") + "'");
  return Error::success();
}

Expected<std::string> gcomp::formatDepfile(StringRef target, StringRef model,
                                           ArrayRef<std::string> others,
                                           bool phony) {
  SetVector<StringRef> paths;
  if (!model.empty())
    paths.insert(model);
  paths.insert(others.begin(), others.end());
  for (StringRef path : concat<const StringRef>(ArrayRef(target), paths))
    if (Error error = checkPath(path, phony))
      return error;

  SmallVector<std::string> words;
  for (StringRef path : paths)
    words.push_back(escape(disambiguate(path), phony, /*isTarget=*/false));
  // With `=` in the first word, Make reads the rule as an assignment. So a file
  // goes first that every system has, and that seldom changes.
  if (!phony && !paths.empty() && paths.front().contains('='))
    words.insert(words.begin(), "/bin/sh");

  std::string text =
      startRule(target, phony) + " " + join(words, " \\\n  ") + "\n";
  for (StringRef path : paths)
    if (phony && path != model)
      text += "\n" + startRule(disambiguate(path), phony) + "\n";
  return text;
}
