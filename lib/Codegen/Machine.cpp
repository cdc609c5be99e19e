//===- Machine.cpp - What code generation knows about a CPU ---------------===//

#include "gcomp/Codegen/Machine.h"

#include "llvm/ADT/STLExtras.h"

#include <array>

namespace gcomp {

constexpr int64_t kibibyte = 1024;

constexpr Machine avx512 = {.name = "avx512",
                            .needs = "avx2 fma f16c avx512vl avx512bw avx512dq",
                            .vectorBytes = 64,
                            .vectorRegisters = 32,
                            .tileAccumulators = 24,
                            .tileVectors = 4,
                            .hasMaskedMemory = true,
                            .hasScale = true,
                            .pairedMultiply = "x86.avx512.pmaddw.d.512",
                            .saturatingMultiply = "x86.avx512.pmaddubs.w.512",
                            .mixesSigns = true,
                            .cacheBytes = 1024 * kibibyte};

constexpr Machine avx2 = {.name = "avx2",
                          .needs = "avx2 fma f16c",
                          .vectorBytes = 32,
                          .vectorRegisters = 16,
                          .tileAccumulators = 12,
                          .tileVectors = 2,
                          .pairedMultiply = "x86.avx2.pmadd.wd",
                          .saturatingMultiply = "x86.avx2.pmadd.ub.sw",
                          .applySign = "x86.avx2.psign.b",
                          .mixesSigns = true,
                          .cacheBytes = 512 * kibibyte};

/// Each row of a tile takes a register, as NEON cannot broadcast from memory
/// for free.
constexpr Machine neon = {.name = "neon",
                          .needs = "neon",
                          .vectorBytes = 16,
                          .vectorRegisters = 32,
                          .tileAccumulators = 20,
                          .tileVectors = 4,
                          .pairedSum = "aarch64.neon.saddlp",
                          .cacheBytes = 512 * kibibyte};

/// Each product takes a register, as SSE2 cannot multiply and add at once.
constexpr Machine sse2 = {.name = "sse2",
                          .needs = "",
                          .vectorBytes = 16,
                          .vectorRegisters = 16,
                          .tileAccumulators = 8,
                          .tileVectors = 2,
                          .hasHalfConversion = false,
                          .hasRounding = false,
                          .pairedMultiply = "x86.sse2.pmadd.wd",
                          .mixesSigns = true,
                          .cacheBytes = 256 * kibibyte};

constexpr Machine armv7 = {.name = "armv7",
                           .needs = "aclass neon",
                           .vectorBytes = 16,
                           .vectorRegisters = 16,
                           .tileAccumulators = 8,
                           .tileVectors = 2,
                           .tileRows = 6,
                           .hasHalfConversion = false,
                           .hasRounding = false,
                           .cacheBytes = 256 * kibibyte,
                           .indexBits = 32};

/// No vectors: sums of integers share 14 registers with the pointers. There is
/// one core, and little room for weights.
constexpr Machine cortexM = {.name = "cortex-m",
                             .needs = "mclass",
                             .vectorBytes = 4,
                             .vectorRegisters = 8,
                             .tileAccumulators = 4,
                             .tileVectors = 2,
                             .tileRows = 4,
                             .hasHalfConversion = false,
                             .hasRounding = false,
                             .cacheBytes = 32 * kibibyte,
                             .latencySlots = 2,
                             .handOverSlots = INT64_MAX,
                             .indexBits = 32,
                             .compactWeights = true};

constexpr Machine helium = [] {
  Machine machine = cortexM;
  machine.name = "helium";
  machine.needs = "mclass mve.fp";
  machine.vectorBytes = 16;
  return machine;
}();

/// `base` with one more of the intrinsics.
static constexpr Machine extend(Machine base, llvm::StringRef name,
                                llvm::StringRef needs,
                                llvm::StringRef Machine::*kind,
                                llvm::StringRef intrinsic) {
  base.name = name;
  base.needs = needs;
  base.*kind = intrinsic;
  return base;
}

constexpr Machine avx512Vnni =
    extend(avx512, "avx512-vnni",
           "avx2 fma f16c avx512vl avx512bw avx512dq avx512vnni",
           &Machine::byteDot, "x86.avx512.vpdpbusd.512");
constexpr Machine avx512Bf16 =
    extend(avx512Vnni, "avx512-bf16",
           "avx2 fma f16c avx512vl avx512bw avx512dq avx512vnni avx512bf16",
           &Machine::bf16Dot, "x86.avx512bf16.dpbf16ps.512");
constexpr Machine avxVnni =
    extend(avx2, "avx-vnni", "avx2 fma f16c avxvnni", &Machine::byteDot,
           "x86.avx512.vpdpbusd.256");
constexpr Machine neonDot = extend(neon, "neon-dotprod", "neon dotprod",
                                   &Machine::byteDot, "aarch64.neon.sdot");
constexpr Machine neonI8mm =
    extend(neonDot, "neon-i8mm", "neon dotprod i8mm", &Machine::byteMatrices,
           "aarch64.neon.smmla");
constexpr Machine neonBf16 =
    extend(neonI8mm, "neon-bf16", "neon dotprod i8mm bf16", &Machine::bf16Dot,
           "aarch64.neon.bfdot");

/// 32-bit ARM comes first, as ARMv7 would also meet the needs of `neon`.
constexpr std::array machines = {
    armv7, helium,   cortexM,  avx512Bf16, avx512Vnni, avx512, avxVnni,
    avx2,  neonBf16, neonI8mm, neonDot,    neon,       sse2};

llvm::ArrayRef<Machine> getMachines() { return machines; }

const Machine *findMachine(llvm::StringRef name) {
  const auto *found = llvm::find_if(
      machines, [&](const Machine &machine) { return machine.name == name; });
  return found == machines.end() ? nullptr : found;
}

} // namespace gcomp
