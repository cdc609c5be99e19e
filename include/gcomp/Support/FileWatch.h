//===- FileWatch.h - Input files that change while in use -------*- C++ -*-===//

#ifndef GCOMP_SUPPORT_FILEWATCH_H
#define GCOMP_SUPPORT_FILEWATCH_H

#include "llvm/Support/Error.h"
#include "llvm/Support/FileSystem.h"

#include <csignal>
#include <functional>
#include <string>
#include <vector>

namespace gcomp {

/// Watches the files that mapFile() opens while it lives. A mapping shows what
/// is written to its file later, and raises SIGBUS past a new end. That signal
/// then ends the process with a message that names the file, and status 1.
///
/// A process has one handler for a signal, and so one FileWatch at a time.
class FileWatch {
public:
  FileWatch();
  FileWatch(const FileWatch &) = delete;
  FileWatch &operator=(const FileWatch &) = delete;
  ~FileWatch();

  /// Null if there is none.
  static FileWatch *getCurrent();

  /// `status` is from before `bytes` were read.
  void add(llvm::StringRef path, const llvm::sys::fs::file_status &status,
           llvm::StringRef bytes);
  /// Fails if a file has been written to. One that was replaced or removed is
  /// still whole for those who have it open.
  llvm::Error check() const;

  /// Runs in the signal's handler, before the process ends.
  std::function<void()> beforeExit;

private:
  struct File {
    std::string path, message;
    llvm::sys::fs::file_status status;
    uintptr_t begin, end;
  };

  static void handleBusError(int signal, siginfo_t *info, void *);

  std::vector<File> files;
  struct sigaction earlierAction = {};
};

} // namespace gcomp

#endif // GCOMP_SUPPORT_FILEWATCH_H
