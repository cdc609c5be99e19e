//===- Unix.cpp - Linux, and other systems that load ELF ------------------===//

#include "Unix.h"

#include "../Architecture/Architecture.h"
#include "gcomp/Codegen/Program.h"

#include "llvm/IR/Module.h"
#include "llvm/Object/ELF.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/TargetParser/Host.h"

using namespace llvm;

namespace gcomp {

/// Code reaches its constants and unwind tables by 32-bit offsets, so larger
/// weights must lie outside of that span. The threshold is well below 2 GiB
/// because a program may hold several models.
static constexpr int64_t maxNearBytes = int64_t{256} << 20;

/// `adrp` reaches 4 GiB, and must get past the weights to the program's data.
static constexpr int64_t maxAArch64Bytes = int64_t{3840} << 20;

/// The kernel answers for these registers, with what all cores have in common.
static constexpr StringLiteral readIdRegisters = R"(
define internal i32 @has_field(i64 %register, i64 %mask, i32 %bit) alwaysinline {
  %field = and i64 %register, %mask
  %present = icmp ne i64 %field, 0
  %answer = select i1 %present, i32 %bit, i32 0
  ret i32 %answer
}

define internal i32 @read_features() alwaysinline {
  %isar0 = call i64 asm sideeffect "mrs $0, id_aa64isar0_el1", "=r"()
  %isar1 = call i64 asm sideeffect "mrs $0, id_aa64isar1_el1", "=r"()
  %dotprod = call i32 @has_field(i64 %isar0, i64 u0x0000f00000000000, i32 1)
  %i8mm = call i32 @has_field(i64 %isar1, i64 u0x00f0000000000000, i32 2)
  %bf16 = call i32 @has_field(i64 %isar1, i64 u0x0000f00000000000, i32 4)
  %integers = or i32 %dotprod, %i8mm
  %all = or i32 %integers, %bf16
  ret i32 %all
})";

const Platform &Platform::getUnix() {
  static const Unix platform;
  return platform;
}

void Unix::applyConventions(Module &module, const Target &target) const {
  for (Function &function : module.getFunctionDefs())
    function.setUWTableKind(UWTableKind::Async);
  target.getArchitecture().protectControlFlow(module);
}

StringRef Unix::getAArch64FeatureReader(const Triple &triple) const {
  return triple.isOSLinux() || triple.isOSFreeBSD() ? readIdRegisters : "";
}

int64_t Unix::getMaxWeightBytes(const Triple &triple) const {
  return triple.isAArch64() ? maxAArch64Bytes : INT64_MAX;
}

void Unix::placeWeights(GlobalVariable &weights) const {
  const Triple &triple = weights.getParent()->getTargetTriple();
  StringRef kind = ".rodata";
  if (getBytes(weights) > maxNearBytes && triple.isAArch64())
    kind = ".data.rel.ro";
  if (getBytes(weights) > maxNearBytes && triple.isX86()) {
    kind = ".lrodata";
    weights.setCodeModel(CodeModel::Large);
  }
  weights.setSection((kind + "." + weights.getName()).str());
}

std::string Unix::reserveWeights(const GlobalVariable &weights) const {
  StringRef section = weights.getSection();
  StringRef flags = section.starts_with(".data")      ? "aw"
                    : section.starts_with(".lrodata") ? "al"
                                                      : "a";
  return formatv(".pushsection {0},\"{1}\",%progbits\n"
                 ".balign {2}\n"
                 ".type {3},%object\n"
                 ".size {3},{4}\n"
                 "{3}:\n"
                 ".popsection",
                 section, flags, bufferAlignment, weights.getName(),
                 getBytes(weights));
}

template <typename Class>
static void moveSection(StringRef object, StringRef name, uint64_t offset,
                        uint64_t size) {
  auto file = cantFail(object::ELFFile<Class>::create(object));
  for (const auto &section : cantFail(file.sections())) {
    if (cantFail(file.getSectionName(section)) != name)
      continue;
    auto &header = const_cast<Class::Shdr &>(section);
    header.sh_offset = offset;
    header.sh_size = size;
  }
}

void Unix::writeObject(MutableArrayRef<char> object,
                       const GlobalVariable &weights,
                       function_ref<void()> writeWeights,
                       raw_ostream &os) const {
  // A section may lie anywhere in the file, so this one moves to the end.
  StringRef bytes(object.data(), object.size());
  uint64_t offset = alignTo(bytes.size(), bufferAlignment);
  auto *move = weights.getParent()->getTargetTriple().isArch64Bit()
                   ? moveSection<object::ELF64LE>
                   : moveSection<object::ELF32LE>;
  move(bytes, weights.getSection(), offset, getBytes(weights));
  os << bytes;
  os.write_zeros(offset - bytes.size());
  writeWeights();
}

/// The C library, which for a Linux that names none is GNU's.
static Triple::EnvironmentType getLibrary(const Triple &triple) {
  bool isUnnamed = triple.getEnvironment() == Triple::UnknownEnvironment;
  return triple.isOSLinux() && isUnnamed ? Triple::GNU
                                         : triple.getEnvironment();
}

Platform::Link Unix::getLink(const Triple &triple, StringRef) const {
  Triple host(sys::getProcessTriple());
  if (triple.getArch() == host.getArch() && triple.getOS() == host.getOS() &&
      getLibrary(triple) == getLibrary(host))
    return {{"cc"}, {"-lm"}, ""};

  StringRef architecture =
      triple.isThumb() ? "arm" : Triple::getArchName(triple.getArch());
  std::string prefix = (architecture + "-" + triple.getOSName()).str();
  if (getLibrary(triple) == Triple::GNU)
    prefix += "-gnu";
  else if (triple.hasEnvironment())
    prefix += ("-" + triple.getEnvironmentName()).str();
  return {{prefix + "-gcc", prefix + "-clang"}, {"-lm"}, ""};
}

} // namespace gcomp
