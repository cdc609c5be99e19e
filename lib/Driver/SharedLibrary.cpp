//===- SharedLibrary.cpp - Linking for --emit so --------------------------===//

#include "SharedLibrary.h"

#include "gcomp/Support/Error.h"
#include "gcomp/Target/Target.h"

#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"

using namespace llvm;

namespace gcomp {

static std::string getCompilerName(const Target &target) {
  if (std::optional<std::string> name = sys::Process::GetEnv("GCOMP_CC"))
    return *name;
  if (target.isHostArchitecture())
    return "cc";
  Triple::ArchType architecture = target.getTriple().getArch();
  return (Triple::getArchName(architecture) + "-linux-gnu-gcc").str();
}

Error linkSharedLibrary(OutputFiles &files, StringRef path,
                        OutputFiles::Writer writeObject, const Target &target) {
  std::string name = getCompilerName(target);
  ErrorOr<std::string> compiler = sys::findProgramByName(name);
  if (!compiler)
    return makeError("--emit so needs a C compiler to link with, and there is "
                     "no '" +
                     name + "'; install it, or name another in GCOMP_CC");

  Expected<std::string> object = files.writeTemporary(path, writeObject);
  if (!object)
    return object.takeError();
  Expected<std::string> library =
      files.writeTemporary(path, [](raw_ostream &) {});
  if (!library)
    return library.takeError();
  std::string cause;
  int status = sys::ExecuteAndWait(
      *compiler, {*compiler, "-shared", "-o", *library, *object, "-lm"},
      /*Env=*/std::nullopt, /*Redirects=*/{}, /*SecondsToWait=*/0,
      /*MemoryLimit=*/0, &cause);
  if (status != 0)
    return makeError("cannot link '" + path + "' with " + name + ": " +
                     (cause.empty() ? "exit status " + Twine(status) : cause));
  files.keep(*library, path);
  return Error::success();
}

} // namespace gcomp
