//===- Target.cpp - The machine that code is built for --------------------===//

#include "gcomp/Target/Target.h"

#include "X86Features.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Target/TargetOptions.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/X86TargetParser.h"

using namespace llvm;

/// With more constants in a loop than registers, the allocator splits their
/// live ranges, and may rotate them through all the registers on each trip.
/// This makes it load a constant again instead. LLVM has only a global switch
/// for that.
static void preferReloadingConstants() {
  cl::Option *limit = cl::getRegisteredOptions().lookup("huge-size-for-split");
  if (limit && limit->getNumOccurrences() == 0)
    limit->addOccurrence(0, limit->ArgStr, "0");
}

static const llvm::Target &getBackend(const Triple &triple) {
  preferReloadingConstants();
  if (triple.isX86()) {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeX86AsmParser();
  } else {
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
    LLVMInitializeAArch64AsmParser();
  }
  std::string error;
  return *TargetRegistry::lookupTarget(triple, error);
}

static Expected<Triple> parseTriple(StringRef text) {
  std::string spelled = text.str();
  if (text.starts_with("x86-64"))
    spelled[3] = '_';
  if (!StringRef(spelled).contains('-'))
    spelled += "-linux-gnu";
  Triple triple(Triple::normalize(spelled));
  if (triple.getArch() != Triple::x86_64 && triple.getArch() != Triple::aarch64)
    return createStringError("unsupported target '" + text +
                             "': expected x86_64-linux-gnu, aarch64-linux-gnu "
                             "or another triple of these two architectures");
  if (!triple.isOSBinFormatELF() || triple.isOSWindows() || triple.isX32() ||
      triple.getEnvironment() == Triple::GNUILP32)
    return createStringError("unsupported target '" + text +
                             "': gcomp writes 64-bit ELF objects only");
  return triple;
}

/// The names that --cpu may have.
static SmallVector<StringRef> listCpus(const Triple &triple) {
  SmallVector<StringRef> names;
  if (triple.isX86()) {
    X86::fillValidCPUArchList(names, /*Only64Bit=*/true);
    return names;
  }
  std::unique_ptr<MCSubtargetInfo> info(
      getBackend(triple).createMCSubtargetInfo(triple, "", ""));
  for (const SubtargetSubTypeKV &cpu : info->getAllProcessorDescriptions())
    names.push_back(cpu.Key);
  return names;
}

/// Those of x86::features that the CPU has; this machine's for an empty name.
static StringSet<> findX86Features(const Triple &triple, StringRef cpu) {
  StringMap<bool> present;
  if (cpu.empty()) {
    present = sys::getHostCPUFeatures();
  } else {
    std::unique_ptr<MCSubtargetInfo> info(
        getBackend(triple).createMCSubtargetInfo(triple, cpu, ""));
    for (const SubtargetFeatureKV &feature :
         info->getEnabledProcessorFeatures())
      present[feature.Key] = true;
  }
  StringSet<> features;
  for (const gcomp::x86::Feature &feature : gcomp::x86::features) {
    // To LLVM a feature implies others, which a virtual machine may hide.
    StringMap<bool> implied;
    X86::updateImpliedFeatures(feature.name, true, implied);
    implied[feature.name] = true;
    if (all_of(gcomp::x86::features, [&](const gcomp::x86::Feature &other) {
          return !implied.lookup(other.name) || present.lookup(other.name);
        }))
      features.insert(feature.name);
  }
  return features;
}

/// Those that the CPU has, of the features that kernels are shaped for.
static StringSet<> findAArch64Features(const Triple &triple, StringRef cpu) {
  std::unique_ptr<MCSubtargetInfo> info(
      getBackend(triple).createMCSubtargetInfo(triple, cpu, ""));
  StringSet<> features = {"neon"};
  for (StringRef name : {"dotprod", "i8mm", "bf16"})
    if (info->checkFeatures(("+" + name).str()))
      features.insert(name);
  return features;
}

namespace gcomp {

Expected<Target> Target::select(StringRef triple, StringRef cpu) {
  Target target;
  std::string process = sys::getProcessTriple();
  if (Error error = parseTriple(triple.empty() ? StringRef(process) : triple)
                        .moveInto(target.triple))
    return error;

  bool native = cpu == "native" || (cpu.empty() && triple.empty());
  if (native && !target.isHostArchitecture())
    return createStringError("--cpu native is this machine, which is not " +
                             target.triple.getArchName());
  target.cpu = native ? sys::getHostCPUName() : cpu;
  SmallVector<StringRef> known = listCpus(target.triple);
  if (!is_contained(known, target.cpu)) {
    if (!native && !cpu.empty() && cpu != "generic")
      return createStringError("unknown CPU '" + cpu + "' for " +
                               target.triple.getArchName() +
                               ": expected native, " + join(known, ", "));
    target.cpu = target.getBaselineCpu();
  }
  if (target.triple.isX86())
    target.features =
        findX86Features(target.triple, native ? "" : target.getCpu());
  else
    target.features = findAArch64Features(target.triple, target.getCpu());
  return target;
}

StringRef Target::getBaselineCpu() const {
  return triple.isX86() ? "x86-64" : "generic";
}

std::string Target::getFeatureString() const {
  SmallVector<std::string> enabled;
  for (StringRef name : features.keys())
    enabled.push_back(("+" + name).str());
  sort(enabled);
  return join(enabled, ",");
}

const Machine &Target::getMachine() const {
  return *find_if(getMachines(), [&](const Machine &machine) {
    SmallVector<StringRef> needs;
    SplitString(machine.needs, needs);
    return all_of(needs, [&](StringRef name) { return hasFeature(name); });
  });
}

bool Target::isHostArchitecture() const {
  return Triple(sys::getProcessTriple()).getArch() == triple.getArch();
}

std::unique_ptr<TargetMachine> Target::createMachine(bool optimize) const {
  // Not None for -O0, which gives every value a stack slot of its own.
  CodeGenOptLevel level =
      optimize ? CodeGenOptLevel::Default : CodeGenOptLevel::Less;
  return std::unique_ptr<TargetMachine>(getBackend(triple).createTargetMachine(
      triple, getBaselineCpu(), "", TargetOptions(), Reloc::PIC_,
      CodeModel::Small, level));
}

} // namespace gcomp
