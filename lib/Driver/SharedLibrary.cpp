//===- SharedLibrary.cpp - Linking for --emit so --------------------------===//

#include "SharedLibrary.h"

#include "gcomp/Support/Error.h"
#include "gcomp/Target/Target.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"
#include "llvm/TargetParser/Host.h"

using namespace llvm;

namespace gcomp {

/// The C library, which for a Linux that names none is GNU's.
static Triple::EnvironmentType getLibrary(const Triple &triple) {
  bool isUnnamed = triple.getEnvironment() == Triple::UnknownEnvironment;
  return triple.isOSLinux() && isUnnamed ? Triple::GNU
                                         : triple.getEnvironment();
}

/// The usual names of C compilers that link against the target's C library.
static SmallVector<std::string> listCompilers(const Target &target) {
  const Triple &triple = target.getTriple();
  Triple host(sys::getProcessTriple());
  if (target.isHostArchitecture() && triple.getOS() == host.getOS() &&
      getLibrary(triple) == getLibrary(host))
    return {"cc"};

  std::string prefix =
      (Triple::getArchName(triple.getArch()) + "-" + triple.getOSName()).str();
  if (getLibrary(triple) == Triple::GNU)
    prefix += "-gnu";
  else if (triple.hasEnvironment())
    prefix += ("-" + triple.getEnvironmentName()).str();
  return {prefix + "-gcc", prefix + "-clang"};
}

Expected<std::string> findLinker(const Target &target) {
  std::string chosen = sys::Process::GetEnv("GCOMP_CC").value_or("");
  SmallVector<std::string> names = {chosen};
  if (chosen.empty())
    names = listCompilers(target);
  for (const std::string &name : names)
    if (ErrorOr<std::string> path = sys::findProgramByName(name))
      return *path;
  return makeError("--emit so needs a C compiler for " +
                   target.getTriple().str() +
                   " to link with, and there is no '" + join(names, "' or '") +
                   "'; install one, or name it in GCOMP_CC");
}

Error linkSharedLibrary(OutputFiles &files, StringRef path,
                        OutputFiles::Writer writeObject, StringRef linker) {
  Expected<std::string> object = files.writeTemporary(path, writeObject);
  if (!object)
    return object.takeError();
  Expected<std::string> library =
      files.writeTemporary(path, [](raw_ostream &) {});
  if (!library)
    return library.takeError();
  std::string cause;
  int status = sys::ExecuteAndWait(
      linker, {linker, "-shared", "-o", *library, *object, "-lm"},
      /*Env=*/std::nullopt, /*Redirects=*/{}, /*SecondsToWait=*/0,
      /*MemoryLimit=*/0, &cause);
  if (status != 0)
    return makeError("cannot link '" + path + "' with " + linker + ": " +
                     (cause.empty() ? "exit status " + Twine(status) : cause));
  files.keep(*library, path);
  return Error::success();
}

} // namespace gcomp
