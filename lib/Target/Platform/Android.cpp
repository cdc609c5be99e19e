//===- Android.cpp - Android ----------------------------------------------===//

#include "Unix.h"

#include "llvm/TargetParser/Triple.h"

using namespace llvm;

namespace gcomp {

/// Phones still run kernels that trap when a program reads the ID registers.
/// This reads bit 20 of AT_HWCAP, and bits 13 and 14 of AT_HWCAP2.
static constexpr StringLiteral readAuxiliaryVector = R"(
declare i64 @getauxval(i64)

define internal i32 @read_features() alwaysinline {
  %first = call i64 @getauxval(i64 16)
  %second = call i64 @getauxval(i64 26)
  %low = lshr i64 %first, 20
  %dotprod = and i64 %low, 1
  %high = lshr i64 %second, 12
  %others = and i64 %high, 6
  %all = or i64 %dotprod, %others
  %bits = trunc i64 %all to i32
  ret i32 %bits
})";

namespace {
class Android : public Unix {
public:
  StringRef getAArch64FeatureReader(const Triple &) const override {
    return readAuxiliaryVector;
  }

  Link getLink(const Triple &triple, StringRef fileName) const override {
    // As the NDK names its compilers.
    StringRef level = triple.getEnvironmentVersionString();
    std::string prefix =
        triple.isArch32Bit()
            ? "armv7a-linux-androideabi"
            : (Triple::getArchName(triple.getArch()) + "-linux-android").str();
    return {{(prefix + level + "-clang").str()},
            // Devices with pages of 16 KB load nothing that is less aligned.
            {"-lm", "-Wl,-z,max-page-size=16384", "-Xlinker",
             ("-soname=" + fileName).str()},
            ""};
  }
};
} // namespace

const Platform &Platform::getAndroid() {
  static const Android platform;
  return platform;
}

} // namespace gcomp
