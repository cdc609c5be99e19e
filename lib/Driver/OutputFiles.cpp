//===- OutputFiles.cpp - Files that appear whole or not at all ------------===//

#include "gcomp/Driver/OutputFiles.h"

#include "gcomp/Support/Error.h"
#include "gcomp/Support/FileWatch.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/raw_ostream.h"

#include <unistd.h>

using namespace llvm;
namespace fs = llvm::sys::fs;

namespace gcomp {

static constexpr int fatalSignals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                       SIGPIPE, SIGALRM, SIGUSR1, SIGUSR2,
                                       SIGXCPU, SIGXFSZ};

static Error cannotWrite(StringRef path, std::error_code cause) {
  return makeError("cannot write '" + path + "': " + cause.message());
}

/// Where the file really is, so that a symbolic link to it stays one.
static std::string resolve(StringRef path) {
  SmallString<256> real;
  if (!fs::real_path(path, real))
    return real.str().str();
  StringRef folder = sys::path::parent_path(path);
  if (fs::real_path(folder.empty() ? "." : folder, real))
    return path.str();
  sys::path::append(real, sys::path::filename(path));
  return real.str().str();
}

static Error finish(raw_fd_ostream &os, StringRef path) {
  std::error_code cause = os.error();
  os.clear_error();
  return cause ? cannotWrite(path, cause) : Error::success();
}

bool isStream(StringRef path) {
  fs::file_status status;
  return path == "-" || (!fs::status(path, status) && fs::is_other(status));
}

bool isSameFile(StringRef a, StringRef b) {
  return !isStream(a) && (resolve(a) == resolve(b) || fs::equivalent(a, b));
}

OutputFiles::OutputFiles() {
  sigemptyset(&held);
  sigprocmask(SIG_BLOCK, nullptr, &earlierMask);
  for (int signal : fatalSignals) {
    struct sigaction action = {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_IGN && !sigismember(&earlierMask, signal))
      sigaddset(&held, signal);
  }
  sigprocmask(SIG_BLOCK, &held, nullptr);
  if (FileWatch *watch = FileWatch::getCurrent())
    watch->beforeExit = [this] { removeTemporaries(); };
}

OutputFiles::~OutputFiles() {
  if (FileWatch *watch = FileWatch::getCurrent())
    watch->beforeExit = nullptr;
  removeTemporaries();
  sigprocmask(SIG_SETMASK, &earlierMask, nullptr);
}

void OutputFiles::removeTemporaries() const {
  for (const std::string &temporary : temporaries)
    unlink(temporary.c_str());
}

Error OutputFiles::writeStream(StringRef path, Writer writer) {
  // A pipe can block for ever, so the user must be able to interrupt.
  sigprocmask(SIG_SETMASK, &earlierMask, nullptr);
  scope_exit hold([&] { sigprocmask(SIG_BLOCK, &held, nullptr); });
  std::error_code cause;
  raw_fd_ostream os(path, cause);
  if (cause)
    return cannotWrite(path, cause);
  writer(os);
  os.flush();
  return finish(os, path);
}

Error OutputFiles::write(StringRef path, Writer writer) {
  if (isStream(path))
    return writeStream(path, writer);
  Expected<std::string> temporary = writeTemporary(path, writer);
  if (!temporary)
    return temporary.takeError();
  keep(*temporary, path);
  return Error::success();
}

Expected<std::string> OutputFiles::writeTemporary(StringRef path, Writer writer,
                                                  StringRef ending) {
  // Found out here, since a rename that fails would leave half the outputs.
  fs::file_status status;
  std::error_code problem = fs::status(path, status);
  if (fs::is_directory(status))
    problem = std::make_error_code(std::errc::is_a_directory);
  if (problem && problem != std::errc::no_such_file_or_directory)
    return cannotWrite(path, problem);

  std::string real = resolve(path);
  SmallString<256> temporary, name;
  int descriptor = -1;
  // Not createUniqueFile(), which would replace each % in the folder's name.
  do {
    fs::createUniquePath(".gcomp-%%%%%%%%" + ending, name,
                         /*MakeAbsolute=*/false);
    temporary = sys::path::parent_path(real);
    sys::path::append(temporary, name);
    problem = fs::openFileForWrite(temporary, descriptor, fs::CD_CreateNew);
  } while (problem == std::errc::file_exists);
  if (problem)
    return cannotWrite(path, problem);
  temporaries.push_back(temporary.str().str());

  raw_fd_ostream os(descriptor, /*shouldClose=*/true);
  writer(os);
  os.close();
  if (Error error = finish(os, path))
    return error;
  return temporaries.back();
}

void OutputFiles::keep(StringRef temporary, StringRef path) {
  renames.emplace_back(temporary, resolve(path));
}

Error OutputFiles::commit() {
  sigset_t pending;
  sigpending(&pending);
  for (int signal : fatalSignals)
    if (sigismember(&held, signal) && sigismember(&pending, signal))
      return makeError("interrupted");
  // The first file is the one that a build system goes by, so it comes last.
  for (const auto &[temporary, path] : reverse(renames))
    if (std::error_code cause = fs::rename(temporary, path))
      return cannotWrite(path, cause);
  renames.clear();
  return Error::success();
}

} // namespace gcomp
