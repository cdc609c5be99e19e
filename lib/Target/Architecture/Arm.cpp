//===- Arm.cpp - 32-bit ARM: ARMv7-A with NEON, and Cortex-M --------------===//
//
// A program cannot ask such a core what it has, and firmware knows its chip. So
// all of the code is for the one CPU that --cpu names.
//
//===----------------------------------------------------------------------===//

#include "Architecture.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/ARMTargetParser.h"

using namespace llvm;

namespace gcomp {

static constexpr StringLiteral threadStateSource =
#include "Arm.ll.inc"
    ;

/// Without a floating-point unit there is no mode to carry along.
static constexpr StringLiteral noThreadStateSource = R"(
@flush_bits = private constant i64 0
define internal i64 @get_thread_state() alwaysinline { ret i64 0 }
define internal void @set_thread_state(i64 %state) alwaysinline { ret void })";

static bool isMicrocontroller(StringRef architecture) {
  return ARM::parseArchProfile(architecture) == ARM::ProfileKind::M;
}

/// Whether floats are passed in the floating-point unit's registers.
static bool isHardFloat(const Triple &triple) {
  return triple.getEnvironmentName().contains("eabihf");
}

namespace {
class ArmArchitecture : public Architecture {
public:
  Error completeTriple(Triple &triple, StringRef cpu) const override;

  SmallVector<StringRef> listCpus() const override {
    SmallVector<StringRef> names;
    ARM::fillValidCPUArchList(names);
    return names;
  }

  StringRef getBaselineCpu(const Triple &triple, StringRef cpu) const override {
    if (ARM::parseCPUArch(cpu) != ARM::ArchKind::INVALID)
      return cpu;
    switch (triple.getSubArch()) {
    case Triple::ARMSubArch_v7m:
      return "cortex-m3";
    case Triple::ARMSubArch_v7em:
      return "cortex-m4";
    case Triple::ARMSubArch_v8m_mainline:
      return "cortex-m33";
    case Triple::ARMSubArch_v8_1m_mainline:
      return "cortex-m55";
    default:
      return "generic";
    }
  }

  ArrayRef<StringRef> getPortableCpus() const override { return {}; }

  /// These choose the kind of machine; LLVM goes by the name of the CPU.
  StringSet<> selectFeatures(const Target &target,
                             const StringMap<bool> &present) const override {
    if (!present.lookup("mclass"))
      return {"aclass", "neon"};
    if (!isHardFloat(target.getTriple()))
      return {"mclass", "soft-float"};
    if (present.lookup("mve.fp"))
      return {"mclass", "mve.fp"};
    return {"mclass"};
  }

  std::string formatFeatures(const StringSet<> &features) const override {
    return Architecture::formatFeatures(features) +
           (features.contains("soft-float") ? ",-fpregs" : "");
  }

  StringRef getThreadStateSource(const Target &target) const override {
    return target.getBaseline().features.contains("soft-float")
               ? noThreadStateSource
               : threadStateSource;
  }

  void avoidBackendFaults(Module &module) const override;

private:
  void initializeBackend() const override {
    LLVMInitializeARMTargetInfo();
    LLVMInitializeARMTarget();
    LLVMInitializeARMTargetMC();
    LLVMInitializeARMAsmPrinter();
    LLVMInitializeARMAsmParser();
  }
};
} // namespace

Error ArmArchitecture::completeTriple(Triple &triple, StringRef cpu) const {
  if (!triple.isAndroid() && !triple.getEnvironmentName().contains("eabi"))
    return createStringError("expected an ABI, as in armv7a-linux-gnueabihf or "
                             "thumbv7em-none-eabihf");
  ARM::ArchKind given = ARM::parseArch(triple.getArchName());
  ARM::ArchKind kind = ARM::parseCPUArch(cpu);
  if (kind == ARM::ArchKind::INVALID)
    kind = given;
  // GCC's triples leave the version to its options.
  if (kind == ARM::ArchKind::INVALID && triple.getOS() == Triple::UnknownOS)
    return createStringError("name the core too, as in --cpu cortex-m4");
  if (kind == ARM::ArchKind::INVALID)
    kind = ARM::ArchKind::ARMV7A;

  bool isSmall = isMicrocontroller(ARM::getArchName(kind));
  if (given != ARM::ArchKind::INVALID &&
      isSmall != isMicrocontroller(triple.getArchName()))
    return createStringError(cpu + " is a core of another profile");
  if (given == ARM::ArchKind::INVALID || isSmall)
    triple.setArchName(
        ((isSmall ? "thumb" : "arm") + ARM::getSubArch(kind)).str());

  StringRef core = getBaselineCpu(triple, cpu);
  StringMap<bool> features = getAllFeatures(triple, core);
  if (!features.lookup("thumb2") || (!isSmall && !features.lookup("aclass")) ||
      !features.lookup("v7"))
    return createStringError("of 32-bit ARM, gcomp needs ARMv7-A with NEON, or "
                             "a Cortex-M3 or later that has all of Thumb-2");
  if (isSmall && isHardFloat(triple) && !features.lookup("vfp2sp"))
    return createStringError(core +
                             " has no floating-point unit; use the ABI eabi");
  return Error::success();
}

/// For Helium, LLVM 22 swaps the sides of a comparison with a splat as if there
/// were no NaN. A fence keeps it from seeing a splat.
void ArmArchitecture::avoidBackendFaults(Module &module) const {
  if (!module.getTargetTriple().isArmMClass())
    return;
  for (Function &function : module)
    for (Instruction &compare : instructions(function))
      if (isa<FCmpInst>(compare) && compare.getType()->isVectorTy())
        for (Use &side : compare.operands())
          side = IRBuilder<>(&compare).CreateArithmeticFence(side,
                                                             side->getType());
}

const Architecture &Architecture::getArm() {
  static const ArmArchitecture architecture;
  return architecture;
}

} // namespace gcomp
