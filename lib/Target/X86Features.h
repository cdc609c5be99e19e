//===- X86Features.h - The x86 extensions that kernels may use --*- C++ -*-===//
//
// Kernels are built with these extensions at most, and the run-time check tests
// exactly those that were enabled. System features, which virtual machines hide
// and kernels have no use for, thus never make a CPU look unfit.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_LIB_TARGET_X86FEATURES_H
#define GCOMP_LIB_TARGET_X86FEATURES_H

#include "llvm/ADT/StringRef.h"

namespace gcomp::x86 {

/// The words that Runtime/X86Features.ll reads, in its order.
enum Word : uint8_t {
  Leaf1Ecx,
  ExtendedEcx,
  Xcr0,
  Leaf7Ebx,
  Leaf7Ecx,
  Leaf7Edx,
  Leaf7Sub1Eax,
  Leaf7Sub1Edx,
  WordCount
};

/// In XCR0: the operating system saves the 256-bit and the 512-bit registers.
constexpr uint32_t avxState = 0x06, avx512State = 0xe0;

struct Feature {
  llvm::StringLiteral name;
  Word word;
  uint8_t bit;
};

constexpr Feature features[] = {
    {"sse3", Leaf1Ecx, 0},           {"ssse3", Leaf1Ecx, 9},
    {"fma", Leaf1Ecx, 12},           {"sse4.1", Leaf1Ecx, 19},
    {"sse4.2", Leaf1Ecx, 20},        {"popcnt", Leaf1Ecx, 23},
    {"avx", Leaf1Ecx, 28},           {"f16c", Leaf1Ecx, 29},
    {"lzcnt", ExtendedEcx, 5},       {"bmi", Leaf7Ebx, 3},
    {"avx2", Leaf7Ebx, 5},           {"bmi2", Leaf7Ebx, 8},
    {"avx512f", Leaf7Ebx, 16},       {"avx512dq", Leaf7Ebx, 17},
    {"avx512cd", Leaf7Ebx, 28},      {"avx512bw", Leaf7Ebx, 30},
    {"avx512vl", Leaf7Ebx, 31},      {"avx512vbmi", Leaf7Ecx, 1},
    {"avx512vbmi2", Leaf7Ecx, 6},    {"avx512vnni", Leaf7Ecx, 11},
    {"avx512fp16", Leaf7Edx, 23},    {"avxvnni", Leaf7Sub1Eax, 4},
    {"avx512bf16", Leaf7Sub1Eax, 5}, {"avxvnniint8", Leaf7Sub1Edx, 4},
};

} // namespace gcomp::x86

#endif // GCOMP_LIB_TARGET_X86FEATURES_H
