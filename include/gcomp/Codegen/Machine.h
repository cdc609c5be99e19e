//===- Machine.h - What code generation knows about a CPU -------*- C++ -*-===//

#ifndef GCOMP_CODEGEN_MACHINE_H
#define GCOMP_CODEGEN_MACHINE_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <cstdint>

namespace gcomp {

/// A kind of CPU that kernels are shaped for.
struct Machine {
  llvm::StringRef name;
  /// A CPU is of this kind if it has all of these features, by LLVM's names and
  /// with spaces between them.
  llvm::StringRef needs;

  int64_t vectorBytes;
  int64_t vectorRegisters;
  /// The largest register tile that does not spill: its accumulators, how many
  /// of them lie side by side, and its rows, each of which may need a pointer.
  int64_t tileAccumulators;
  int64_t tileVectors;
  int64_t tileRows = 12;

  /// Part of a vector loads and stores as fast as a whole one.
  bool hasMaskedMemory = false;
  /// There are instructions that convert between f16 and f32.
  bool hasHalfConversion = true;
  /// There are instructions for floor, ceil and round.
  bool hasRounding = true;
  /// There is an instruction that multiplies by a power of two.
  bool hasScale = false;

  // LLVM's intrinsics for narrow products, each empty if there is none.

  /// Multiplies two vectors of i16, and adds each pair of products as an i32.
  llvm::StringRef pairedMultiply = {};
  /// Adds each pair of i16 as an i32.
  llvm::StringRef pairedSum = {};
  /// Multiplies u8 by i8, and adds each pair of products as a saturated i16.
  llvm::StringRef saturatingMultiply = {};
  /// Multiplies each i8 by the sign of another.
  llvm::StringRef applySign = {};
  /// Adds four products of bytes to each i32.
  llvm::StringRef byteDot = {};
  /// Adds a 2 x 8 times an 8 x 2 matrix of i8 to four i32.
  llvm::StringRef byteMatrices = {};
  /// Adds two products of bf16 to each f32.
  llvm::StringRef bf16Dot = {};
  /// A product of bytes takes one unsigned and one signed, and not two signed.
  bool mixesSigns = false;

  // Costs, on a typical core of the kind. Their unit is the slot: the time in
  // which one of many independent vector instructions issues.

  /// The private cache that blocking aims at.
  int64_t cacheBytes;
  /// What a core moves in a slot, to or from the cache that all cores share.
  int64_t sharedBytesPerSlot = 16;
  /// Streaming one vector from memory. Arithmetic goes on meanwhile.
  int64_t streamSlots = 14;
  /// The latency of a multiply-add; as many independent sums fill the
  /// pipelines.
  int64_t latencySlots = 8;
  /// Handing work to another core, and fetching its results back.
  int64_t handOverSlots = 40000;

  /// The width of a pointer, and so of the loop counters.
  unsigned indexBits = 64;
  /// Weights take no more room than in the model: no Winograd, and no padding.
  bool compactWeights = false;

  // The target sets these in its own copy of a kind.

  /// For -Os: nothing is unrolled to gain speed.
  bool compactCode = false;
  /// The code for kinds with other vectors reads the same packed weights.
  bool sharesWeights = false;
};

/// Every kind. A CPU counts as the first whose needs it meets.
llvm::ArrayRef<Machine> getMachines();
/// The kind called `name`, or null.
const Machine *findMachine(llvm::StringRef name);

} // namespace gcomp

#endif // GCOMP_CODEGEN_MACHINE_H
