//===- Progress.cpp - A status line for long compiles ---------------------===//

#include "Progress.h"

#include "llvm/Support/Process.h"
#include "llvm/Support/raw_ostream.h"

using namespace std::chrono_literals;

namespace gcomp {

/// A shorter wait needs no explanation.
static constexpr auto quietTime = 2s;
static constexpr llvm::StringLiteral eraseLine = "\r\033[K";

Progress::Progress(bool enabled) {
  if (enabled && llvm::sys::Process::StandardErrIsDisplayed() &&
      llvm::sys::Process::GetEnv("TERM") != "dumb")
    thread = std::thread([this] { draw(); });
}

void Progress::draw() {
  auto start = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex);
  for (auto elapsed = quietTime;
       !finishing.wait_until(lock, start + elapsed, [&] { return finished; });
       ++elapsed) {
    llvm::errs() << eraseLine << "gcomp: " << stage << " (" << elapsed.count()
                 << " s)";
    visible = true;
  }
  erase();
}

void Progress::erase() {
  if (std::exchange(visible, false))
    llvm::errs() << eraseLine;
}

void Progress::setStage(llvm::StringRef name) {
  std::scoped_lock lock(mutex);
  stage = name;
}

void Progress::interrupt(llvm::function_ref<void()> print) {
  std::scoped_lock lock(mutex);
  erase();
  print();
}

void Progress::finish() {
  if (!thread.joinable())
    return;
  interrupt([&] { finished = true; });
  finishing.notify_one();
  thread.join();
}

} // namespace gcomp
