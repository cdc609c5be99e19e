//===- Isa.h - What code generation knows about a CPU -----------*- C++ -*-===//

#ifndef GCOMP_CODEGEN_ISA_H
#define GCOMP_CODEGEN_ISA_H

#include <cstdint>

namespace gcomp {

/// The vector instruction sets that kernels are shaped for. AVX2 includes FMA
/// and F16C; AVX512 includes the F, VL, BW and DQ subsets.
enum class Isa : uint8_t { SSE2, AVX2, AVX512, NEON };

/// All that the emitters may ask about an instruction set.
struct IsaInfo {
  int64_t vectorBytes;
  int64_t vectorRegisters;
  /// The largest register tile that does not spill: its accumulators, and how
  /// many of them lie side by side.
  int64_t tileAccumulators;
  int64_t tileVectors;
  /// The private cache that blocking aims at, on a typical core of the kind.
  int64_t cacheBytes;
  /// Part of a vector loads and stores as fast as a whole one.
  bool hasMaskedMemory;
  /// There are instructions that convert between f16 and f32.
  bool hasHalfConversion;
  /// There are instructions for floor, ceil and round.
  bool hasRounding;
  /// There is an instruction that multiplies by a power of two.
  bool hasScale;
};

const IsaInfo &getIsaInfo(Isa isa);

} // namespace gcomp

#endif // GCOMP_CODEGEN_ISA_H
