//===- ByteProducts.h - Exact sums of products of bytes ---------*- C++ -*-===//
//
// Every CPU reads the same panels, in which a 32-bit word holds four steps of k
// for one column. They differ in the instructions that multiply such words.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_LIB_CODEGEN_BYTEPRODUCTS_H
#define GCOMP_LIB_CODEGEN_BYTEPRODUCTS_H

#include "gcomp/Codegen/Machine.h"
#include "gcomp/Dialect/Exec/ExecOps.h"

namespace gcomp {

constexpr int64_t bytesPerWord = 4;
/// So many products of a nibble and an i8 can be added in pairs, and those in
/// turn, within 16 bits.
constexpr int64_t maxShortSteps = 32;
/// The steps of k that ByteMethod::Checked tests at once. With fewer, the test
/// costs what it saves.
constexpr int64_t minCheckedSteps = 16;
constexpr int64_t maxCheckedSteps = 32;

enum class ByteMethod : uint8_t {
  /// Machine::byteDot.
  Dot,
  /// Machine::byteMatrices, on two words of two rows at a time.
  Matrices,
  /// Machine::saturatingMultiply, on weights too small to saturate it.
  Saturating,
  /// The same on any weights. Where two neighbours on the left add up to more
  /// than 255, which is rare after a ReLU, they are multiplied apart.
  Checked,
  /// The same on two i8: the left gives its sign to the right.
  Signs,
  /// The even and the odd bytes, each as 16 bits.
  Halves,
};

/// Whether the product's tiles multiply words of bytes.
bool multipliesBytes(exec::ContractionOp product);
/// The fastest exact method for such a product.
ByteMethod chooseByteMethod(exec::ContractionOp product,
                            const Machine &machine);

/// Whether the left operand is best given as u8, and not as i8. The weights lie
/// within `bound` of 0. `isMostlySmall` if as u8 it is seldom above 127, and
/// comes in runs of `minCheckedSteps`.
bool prefersUnsignedLeft(const Machine &machine, int64_t bound,
                         bool isMostlySmall);

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_BYTEPRODUCTS_H
