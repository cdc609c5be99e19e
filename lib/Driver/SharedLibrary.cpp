//===- SharedLibrary.cpp - Linking for --emit so --------------------------===//

#include "SharedLibrary.h"

#include "gcomp/Support/Error.h"
#include "gcomp/Target/Platform.h"
#include "gcomp/Target/Target.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Object/COFF.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"

using namespace llvm;

namespace gcomp {

Expected<std::string> findLinker(const Target &target) {
  SmallVector<std::string> names =
      target.getPlatform().getLink(target.getTriple(), "").compilers;
  if (names.empty())
    return usageError(target.getTriple().str() +
                      " has no shared libraries; write an object instead");
  if (std::string chosen = sys::Process::GetEnv("GCOMP_CC").value_or("");
      !chosen.empty())
    names = {chosen};
  for (const std::string &name : names)
    if (ErrorOr<std::string> path = sys::findProgramByName(name))
      return *path;
  return makeError("--emit so needs a C compiler for " +
                   target.getTriple().str() +
                   " to link with, and there is no '" + join(names, "' or '") +
                   "'; install one, or name it in GCOMP_CC");
}

/// The part of a module-definition file that lists a COFF object's public
/// functions. Without it, a linker exports either nothing or every symbol.
static Expected<std::string> listExports(StringRef path) {
  using namespace llvm::object;
  Expected<OwningBinary<ObjectFile>> file = ObjectFile::createObjectFile(path);
  if (!file)
    return file.takeError();
  const auto &coff = cast<COFFObjectFile>(*file->getBinary());
  std::string text = "EXPORTS\n";
  for (SymbolRef symbol : coff.symbols())
    if (coff.getCOFFSymbol(symbol).isFunctionDefinition())
      text += "  " + cantFail(symbol.getName()).str() + "\n";
  return text;
}

Error linkSharedLibrary(OutputFiles &files, StringRef path,
                        OutputFiles::Writer writeObject, StringRef linker,
                        const Target &target) {
  Expected<std::string> object = files.writeTemporary(path, writeObject);
  if (!object)
    return object.takeError();
  Expected<std::string> library =
      files.writeTemporary(path, [](raw_ostream &) {});
  if (!library)
    return library.takeError();
  Platform::Link link = target.getPlatform().getLink(target.getTriple(),
                                                     sys::path::filename(path));
  if (!link.definition.empty()) {
    Expected<std::string> exports = listExports(*object);
    if (!exports)
      return exports.takeError();
    if (Error error =
            files
                .writeTemporary(
                    path,
                    [&](raw_ostream &os) { os << link.definition << *exports; },
                    ".def")
                .moveInto(link.options.emplace_back()))
      return error;
  }
  SmallVector<StringRef> arguments = {linker, "-shared", "-o", *library,
                                      *object};
  append_range(arguments, link.options);
  std::string cause;
  int status = sys::ExecuteAndWait(linker, arguments,
                                   /*Env=*/std::nullopt, /*Redirects=*/{},
                                   /*SecondsToWait=*/0,
                                   /*MemoryLimit=*/0, &cause);
  if (status != 0)
    return makeError("cannot link '" + path + "' with " + linker + ": " +
                     (cause.empty() ? "exit status " + Twine(status) : cause));
  files.keep(*library, path);
  return Error::success();
}

} // namespace gcomp
