//===- Machine.cpp - What code generation knows about a CPU ---------------===//

#include "gcomp/Codegen/Machine.h"

#include "llvm/ADT/STLExtras.h"

#include <array>

namespace gcomp {

constexpr int64_t kibibyte = 1024;

constexpr auto machines = std::to_array<Machine>({
    {.name = "avx512",
     .needs = "avx2 fma f16c avx512vl avx512bw avx512dq",
     .vectorBytes = 64,
     .vectorRegisters = 32,
     .tileAccumulators = 24,
     .tileVectors = 4,
     .hasMaskedMemory = true,
     .hasScale = true,
     .pairedMultiply = "x86.avx512.pmaddw.d.512",
     .cacheBytes = 1024 * kibibyte},
    {.name = "avx2",
     .needs = "avx2 fma f16c",
     .vectorBytes = 32,
     .vectorRegisters = 16,
     .tileAccumulators = 12,
     .tileVectors = 2,
     .pairedMultiply = "x86.avx2.pmadd.wd",
     .cacheBytes = 512 * kibibyte},
    // Each row of a tile takes a register, as NEON cannot broadcast from memory
    // for free.
    {.name = "neon",
     .needs = "neon",
     .vectorBytes = 16,
     .vectorRegisters = 32,
     .tileAccumulators = 20,
     .tileVectors = 4,
     .cacheBytes = 512 * kibibyte},
    // Each product takes a register, as SSE2 cannot multiply and add at once.
    {.name = "sse2",
     .needs = "",
     .vectorBytes = 16,
     .vectorRegisters = 16,
     .tileAccumulators = 8,
     .tileVectors = 2,
     .hasHalfConversion = false,
     .hasRounding = false,
     .pairedMultiply = "x86.sse2.pmadd.wd",
     .cacheBytes = 256 * kibibyte},
});

llvm::ArrayRef<Machine> getMachines() { return machines; }

const Machine *findMachine(llvm::StringRef name) {
  const auto *found = llvm::find_if(
      machines, [&](const Machine &machine) { return machine.name == name; });
  return found == machines.end() ? nullptr : found;
}

} // namespace gcomp
