//===- Architecture.cpp - What instruction sets have in common ------------===//

#include "Architecture.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"

using namespace llvm;

namespace gcomp {

const Architecture *Architecture::find(const Triple &triple) {
  switch (triple.getArch()) {
  case Triple::x86_64:
    return triple.isX32() ? nullptr : &getX86();
  case Triple::aarch64:
    return triple.getEnvironment() == Triple::GNUILP32 || triple.isArm64e() ||
                   triple.isWindowsArm64EC()
               ? nullptr
               : &getAArch64();
  case Triple::arm:
  case Triple::thumb:
    return &getArm();
  default:
    return nullptr;
  }
}

const llvm::Target &Architecture::getBackend(const Triple &triple) const {
  initializeBackend();
  std::string error;
  return *TargetRegistry::lookupTarget(triple, error);
}

StringMap<bool> Architecture::getAllFeatures(const Triple &triple,
                                             StringRef cpu) const {
  std::unique_ptr<MCSubtargetInfo> info(
      getBackend(triple).createMCSubtargetInfo(triple, cpu, ""));
  StringMap<bool> present;
  for (const SubtargetFeatureKV &feature : info->getEnabledProcessorFeatures())
    present[feature.Key] = true;
  return present;
}

std::string Architecture::formatFeatures(const StringSet<> &features) const {
  SmallVector<std::string> enabled;
  for (StringRef name : features.keys())
    enabled.push_back(("+" + name).str());
  sort(enabled);
  return join(enabled, ",");
}

} // namespace gcomp
