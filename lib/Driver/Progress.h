//===- Progress.h - A status line for long compiles -------------*- C++ -*-===//

#ifndef GCOMP_LIB_DRIVER_PROGRESS_H
#define GCOMP_LIB_DRIVER_PROGRESS_H

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringRef.h"

#include <condition_variable>
#include <mutex>
#include <thread>

namespace gcomp {

/// Shows the stage and the time on standard error, if that is a terminal and
/// the work has taken a while.
class Progress {
public:
  explicit Progress(bool enabled);
  ~Progress() { finish(); }

  void setStage(llvm::StringRef name);
  /// Lets `print` have the terminal.
  void interrupt(llvm::function_ref<void()> print);
  /// Erases the line for good, and ends the thread that draws it.
  void finish();

private:
  void draw();
  void erase();

  std::mutex mutex;
  std::condition_variable finishing;
  std::string stage;
  bool finished = false, visible = false;
  std::thread thread;
};

} // namespace gcomp

#endif // GCOMP_LIB_DRIVER_PROGRESS_H
