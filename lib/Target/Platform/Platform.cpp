//===- Platform.cpp - The platform of a triple ----------------------------===//

#include "gcomp/Target/Platform.h"

#include "llvm/IR/DerivedTypes.h"
#include "llvm/IR/GlobalVariable.h"
#include "llvm/TargetParser/Triple.h"

using namespace llvm;

namespace gcomp {

const Platform *Platform::find(const Triple &triple) {
  if (triple.isOSWindows()) {
    bool isKnown =
        triple.isWindowsMSVCEnvironment() || triple.isWindowsGNUEnvironment();
    return isKnown && triple.isOSBinFormatCOFF() && triple.isArch64Bit()
               ? &getWindows()
               : nullptr;
  }
  if (triple.isOSDarwin())
    return triple.isOSBinFormatMachO() && triple.isArch64Bit() ? &getApple()
                                                               : nullptr;
  if (!triple.isOSBinFormatELF())
    return nullptr;
  if (triple.isAndroid())
    return &getAndroid();
  return triple.isTargetAEABI() && triple.getOS() == Triple::UnknownOS
             ? &getBareMetal()
             : &getUnix();
}

int64_t Platform::getBytes(const GlobalVariable &weights) {
  return static_cast<int64_t>(weights.getValueType()->getArrayNumElements());
}

} // namespace gcomp
