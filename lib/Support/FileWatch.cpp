//===- FileWatch.cpp - Input files that change while in use ---------------===//

#include "gcomp/Support/FileWatch.h"

#include "gcomp/Support/Error.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/raw_ostream.h"

#include <unistd.h>

using namespace llvm;
namespace fs = llvm::sys::fs;

namespace gcomp {

static FileWatch *current = nullptr;

FileWatch::FileWatch() {
  assert(!current && "one at a time");
  current = this;
  struct sigaction action = {};
  action.sa_sigaction = handleBusError;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &action, &earlierAction);
}

FileWatch::~FileWatch() {
  sigaction(SIGBUS, &earlierAction, nullptr);
  current = nullptr;
}

FileWatch *FileWatch::getCurrent() { return current; }

void FileWatch::add(StringRef path, const fs::file_status &status,
                    StringRef bytes) {
  auto begin = reinterpret_cast<uintptr_t>(bytes.data());
  std::string message = "'" + path.str() +
                        "' was changed or cut short while gcomp was reading "
                        "it; try again once it is written";
  files.push_back({path.str(), message, status, begin, begin + bytes.size()});
}

Error FileWatch::check() const {
  for (const File &file : files) {
    fs::file_status now;
    if (fs::status(file.path, now) || !fs::equivalent(now, file.status))
      continue;
    if (now.getSize() != file.status.getSize() ||
        now.getLastModificationTime() != file.status.getLastModificationTime())
      return makeError(file.message);
  }
  return Error::success();
}

void FileWatch::handleBusError(int signal, siginfo_t *info, void *) {
  auto address = reinterpret_cast<uintptr_t>(info->si_addr);
  // The newest first, since it may lie where an earlier one did.
  for (const File &file : reverse(current->files)) {
    if (info->si_code != BUS_ADRERR || address < file.begin ||
        address >= file.end)
      continue;
    if (current->beforeExit)
      current->beforeExit();
    // This stream has no buffer, so it allocates nothing.
    errs() << "gcomp: error: " << file.message << "\n";
    _exit(EXIT_FAILURE);
  }
  sigaction(signal, &current->earlierAction, nullptr);
  raise(signal);
}

} // namespace gcomp
