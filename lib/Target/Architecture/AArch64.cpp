//===- AArch64.cpp - 64-bit ARM -------------------------------------------===//

#include "Architecture.h"
#include "gcomp/Target/Platform.h"

#include "llvm/IR/Module.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/AArch64TargetParser.h"

using namespace llvm;

namespace gcomp {

static constexpr StringLiteral threadStateSource =
#include "AArch64.ll.inc"
    ;

/// For each step in what kernels can use, an early CPU that took it.
static constexpr StringRef portableCpus[] = {"cortex-a76", "neoverse-v1"};

namespace {
/// An extension, and a pattern for the intrinsics through which kernels use it.
struct Extension {
  StringLiteral name, intrinsics;
};

/// In the order of their bits; see Platform::getAArch64FeatureReader().
constexpr Extension extensions[] = {{"dotprod", "neon\\.[su]dot"},
                                    {"i8mm", "neon\\.(usdot|[su]+mmla)"},
                                    {"bf16", "neon\\.bf"}};

class AArch64Architecture : public Architecture {
public:
  SmallVector<StringRef> listCpus() const override {
    SmallVector<StringRef> names;
    AArch64::fillValidCPUArchList(names);
    return names;
  }

  StringRef getBaselineCpu(const Triple &triple, StringRef) const override {
    if (triple.isOSDarwin())
      return triple.isTargetMachineMac() ? "apple-m1" : "apple-a7";
    return "generic";
  }

  ArrayRef<StringRef> getPortableCpus() const override { return portableCpus; }

  StringSet<> selectFeatures(const Target &target,
                             const StringMap<bool> &present) const override {
    StringSet<> features = {"neon"};
    if (!getFeatureReader(target).empty())
      for (const Extension &extension : extensions)
        if (present.lookup(extension.name))
          features.insert(extension.name);
    return features;
  }

  /// So a model without narrow types runs on any core, whatever --cpu says.
  void dropUnusedFeatures(StringSet<> &features,
                          const Module &module) const override {
    for (const Extension &extension : extensions) {
      Regex pattern(extension.intrinsics);
      if (none_of(module, [&](const Function &function) {
            return function.isIntrinsic() && pattern.match(function.getName());
          }))
        features.erase(extension.name);
    }
  }

  APInt encodeFeatures(const StringSet<> &features) const override {
    APInt bits(32, 0);
    for (auto [bit, extension] : enumerate(extensions))
      bits.setBitVal(bit, features.contains(extension.name));
    return bits;
  }

  StringRef getThreadStateSource(const Target &) const override {
    return threadStateSource;
  }

  StringRef getFeatureReader(const Target &target) const override {
    return target.getPlatform().getAArch64FeatureReader(target.getTriple());
  }

  void protectControlFlow(Module &module) const override {
    for (StringRef flag : {"branch-target-enforcement", "guarded-control-stack",
                           "sign-return-address"})
      module.addModuleFlag(Module::Min, flag, 1);
    for (Function &function : module.getFunctionDefs()) {
      function.addFnAttr("branch-target-enforcement");
      function.addFnAttr("guarded-control-stack");
      function.addFnAttr("sign-return-address", "non-leaf");
      function.addFnAttr("sign-return-address-key", "a_key");
    }
  }

private:
  void initializeBackend() const override {
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
    LLVMInitializeAArch64AsmParser();
  }
};
} // namespace

const Architecture &Architecture::getAArch64() {
  static const AArch64Architecture architecture;
  return architecture;
}

} // namespace gcomp
