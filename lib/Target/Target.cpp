//===- Target.cpp - The machine that code is built for --------------------===//

#include "gcomp/Target/Target.h"

#include "Architecture/Architecture.h"
#include "gcomp/Target/Platform.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Target/TargetOptions.h"
#include "llvm/TargetParser/Host.h"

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

namespace gcomp {

static constexpr StringRef nativeCpu = "native", portableCpu = "portable";

Error Target::selectTriple(StringRef text, StringRef cpu) {
  std::string spelled = text.str();
  if (text.starts_with("x86-64"))
    spelled[3] = '_';
  if (!StringRef(spelled).contains('-'))
    spelled += "-linux-gnu";
  triple = Triple(Triple::normalize(spelled));
  auto refuse = [&](const Twine &cause) {
    return createStringError("unsupported target '" + text + "': " + cause);
  };
  architecture = Architecture::find(triple);
  if (!architecture)
    return refuse("expected a triple of x86-64, AArch64 or 32-bit ARM, such as "
                  "x86_64-linux-gnu");
  platform = Platform::find(triple);
  if (!platform)
    return refuse("gcomp writes ELF, and 64-bit objects for Apple's systems "
                  "and for Windows with MSVC or MinGW");
  if (Error error = architecture->completeTriple(triple, cpu))
    return refuse(toString(std::move(error)));
  baseline.name = architecture->getBaselineCpu(triple, cpu);
  baseline.features = architecture->selectFeatures(
      *this, architecture->getAllFeatures(triple, baseline.name));
  return Error::success();
}

Error Target::addCpu(StringRef name) {
  bool native = name == nativeCpu;
  if (native && Triple(sys::getProcessTriple()).getArch() != triple.getArch())
    return createStringError("--cpu native is this machine, which is not " +
                             triple.getArchName());
  if (native)
    name = sys::getHostCPUName();
  SmallVector<StringRef> known = architecture->listCpus();
  bool isKnown = is_contained(known, name);
  if (!isKnown && !native && name != "generic")
    return createStringError(
        "unknown CPU '" + name + "' for " + triple.getArchName() +
        ": expected portable, or one or more of native, " + join(known, ", "));
  if (!isKnown || name == "generic")
    name = baseline.name;
  if (any_of(cpus, [&](const Cpu &cpu) { return cpu.name == name; }))
    return Error::success();
  StringSet<> features = architecture->selectFeatures(
      *this, native ? sys::getHostCPUFeatures()
                    : architecture->getAllFeatures(triple, name));
  features.insert_range(baseline.features.keys());
  cpus.push_back({name.str(), std::move(features)});
  return Error::success();
}

static const Machine *findKind(const Cpu &cpu) {
  return find_if(getMachines(), [&](const Machine &machine) {
    SmallVector<StringRef> needs;
    SplitString(machine.needs, needs);
    return all_of(needs,
                  [&](StringRef name) { return cpu.features.contains(name); });
  });
}

void Target::selectMachines(bool compact) {
  // The table of machines starts with the best.
  sort(cpus, [](const Cpu &a, const Cpu &b) {
    return std::tuple(findKind(b), a.features.size(), a.name) <
           std::tuple(findKind(a), b.features.size(), b.name);
  });
  bool vectorsDiffer =
      findKind(cpus.front())->vectorBytes != findKind(cpus.back())->vectorBytes;
  for (Cpu &cpu : cpus) {
    cpu.machine = *findKind(cpu);
    cpu.machine.compactCode = compact;
    cpu.machine.compactWeights |= compact;
    cpu.machine.sharesWeights = vectorsDiffer;
  }
}

Expected<Target> Target::select(StringRef triple, StringRef cpus,
                                bool compact) {
  Target target;
  std::string process = sys::getProcessTriple();
  if (Error error =
          target.selectTriple(triple.empty() ? process : triple, cpus))
    return error;

  SmallVector<StringRef> names;
  ArrayRef<StringRef> generations = target.architecture->getPortableCpus();
  target.portable = cpus == portableCpu;
  if (generations.empty() && cpus.contains(','))
    return createStringError("code for " + target.triple.getArchName() +
                             " is for one CPU; found '" + cpus + "'");
  if (target.portable) {
    names = {target.baseline.name};
    append_range(names, generations);
  } else if (cpus.empty()) {
    names = {triple.empty() ? nativeCpu : StringRef(target.baseline.name)};
  } else {
    cpus.split(names, ',');
    if (is_contained(names, portableCpu))
      return createStringError(
          "--cpu " + cpus + ": portable is a list itself, so give it alone, " +
          "or name each CPU; it stands for " + target.baseline.name + "," +
          join(generations, ","));
  }
  for (StringRef name : names)
    if (Error error = target.addCpu(name))
      return error;
  target.selectMachines(compact);
  return target;
}

std::string Target::getCpu() const {
  if (portable)
    return portableCpu.str();
  return join(map_range(cpus, [](const Cpu &cpu) { return cpu.name; }), ",");
}

bool Target::runsHere() const {
  Triple host(sys::getProcessTriple());
  return triple.getArch() == host.getArch() && platform == Platform::find(host);
}

std::unique_ptr<TargetMachine> Target::createMachine(bool optimize) const {
  preferReloadingConstants();
  // Not None for -O0, which gives every value a stack slot of its own.
  CodeGenOptLevel level =
      optimize ? CodeGenOptLevel::Default : CodeGenOptLevel::Less;
  TargetOptions options;
  options.FunctionSections = options.DataSections = !platform->hasLoader();
  return std::unique_ptr<TargetMachine>(
      architecture->getBackend(triple).createTargetMachine(
          triple, baseline.name,
          architecture->formatFeatures(baseline.features), options,
          platform->hasLoader() ? Reloc::PIC_ : Reloc::Static, CodeModel::Small,
          level));
}

} // namespace gcomp
