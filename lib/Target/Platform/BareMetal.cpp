//===- BareMetal.cpp - 32-bit ARM without an operating system -------------===//

#include "Unix.h"

using namespace llvm;

namespace gcomp {

namespace {
class BareMetal : public Unix {
public:
  bool hasLoader() const override { return false; }
  /// Unwind tables would link the C++ unwinder into the firmware.
  void applyConventions(Module &, const Target &) const override {}
  Link getLink(const Triple &, StringRef) const override { return {}; }
};
} // namespace

const Platform &Platform::getBareMetal() {
  static const BareMetal platform;
  return platform;
}

} // namespace gcomp
