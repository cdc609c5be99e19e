//===- Isa.cpp - What code generation knows about a CPU -------------------===//

#include "gcomp/Codegen/Isa.h"

#include <array>
#include <cstddef>

namespace gcomp {

constexpr int64_t kibibyte = 1024;

// SSE2 needs a register for each product, as it cannot multiply and add at
// once. NEON needs one for each row of the tile, as it cannot broadcast from
// memory for free.
constexpr std::array<IsaInfo, 4> isas = {{
    {.vectorBytes = 16,
     .vectorRegisters = 16,
     .tileAccumulators = 8,
     .tileVectors = 2,
     .cacheBytes = 256 * kibibyte,
     .hasMaskedMemory = false,
     .hasHalfConversion = false,
     .hasRounding = false,
     .hasScale = false},
    {.vectorBytes = 32,
     .vectorRegisters = 16,
     .tileAccumulators = 12,
     .tileVectors = 2,
     .cacheBytes = 512 * kibibyte,
     .hasMaskedMemory = false,
     .hasHalfConversion = true,
     .hasRounding = true,
     .hasScale = false},
    {.vectorBytes = 64,
     .vectorRegisters = 32,
     .tileAccumulators = 24,
     .tileVectors = 4,
     .cacheBytes = 1024 * kibibyte,
     .hasMaskedMemory = true,
     .hasHalfConversion = true,
     .hasRounding = true,
     .hasScale = true},
    {.vectorBytes = 16,
     .vectorRegisters = 32,
     .tileAccumulators = 20,
     .tileVectors = 4,
     .cacheBytes = 512 * kibibyte,
     .hasMaskedMemory = false,
     .hasHalfConversion = true,
     .hasRounding = true,
     .hasScale = false},
}};

const IsaInfo &getIsaInfo(Isa isa) { return isas[static_cast<size_t>(isa)]; }

} // namespace gcomp
