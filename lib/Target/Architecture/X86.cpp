//===- X86.cpp - x86-64 ---------------------------------------------------===//

#include "../X86Features.h"
#include "Architecture.h"

#include "llvm/IR/Module.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/X86TargetParser.h"

using namespace llvm;

namespace gcomp {

static constexpr StringLiteral threadStateSource =
#include "X86.ll.inc"
    ;
static constexpr StringLiteral featureReader =
#include "X86Features.ll.inc"
    ;

/// For each step in what kernels can use, the first CPU that took it.
static constexpr StringRef portableCpus[] = {
    "x86-64-v3", "alderlake", "x86-64-v4", "cascadelake", "cooperlake"};

namespace {
class X86Architecture : public Architecture {
public:
  SmallVector<StringRef> listCpus() const override {
    SmallVector<StringRef> names;
    X86::fillValidCPUArchList(names, /*Only64Bit=*/true);
    return names;
  }

  StringRef getBaselineCpu(const Triple &, StringRef) const override {
    return "x86-64";
  }

  ArrayRef<StringRef> getPortableCpus() const override { return portableCpus; }

  StringSet<> selectFeatures(const Target &,
                             const StringMap<bool> &present) const override {
    StringSet<> features;
    for (const x86::Feature &feature : x86::features) {
      // To LLVM a feature implies others, which a virtual machine may hide.
      StringMap<bool> implied;
      X86::updateImpliedFeatures(feature.name, true, implied);
      implied[feature.name] = true;
      if (all_of(x86::features, [&](const x86::Feature &other) {
            return !implied.lookup(other.name) || present.lookup(other.name);
          }))
        features.insert(feature.name);
    }
    return features;
  }

  APInt encodeFeatures(const StringSet<> &features) const override {
    constexpr unsigned wordBits = 32;
    APInt bits(x86::WordCount * wordBits, 0);
    uint32_t state = (features.contains("avx") ? x86::avxState : 0) |
                     (features.contains("avx512f") ? x86::avx512State : 0);
    bits.insertBits(state, x86::Xcr0 * wordBits, wordBits);
    for (const x86::Feature &feature : x86::features)
      if (features.contains(feature.name))
        bits.setBit(feature.word * wordBits + feature.bit);
    return bits;
  }

  StringRef getThreadStateSource(const Target &) const override {
    return threadStateSource;
  }

  StringRef getFeatureReader(const Target &) const override {
    return featureReader;
  }

  void protectControlFlow(Module &module) const override {
    module.addModuleFlag(Module::Min, "cf-protection-branch", 1);
    module.addModuleFlag(Module::Min, "cf-protection-return", 1);
  }

private:
  void initializeBackend() const override {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeX86AsmParser();
  }
};
} // namespace

const Architecture &Architecture::getX86() {
  static const X86Architecture architecture;
  return architecture;
}

} // namespace gcomp
