//===- Quantized.h - Finds the bytes behind a tensor ------------*- C++ -*-===//

#ifndef GCOMP_LIB_CODEGEN_LOWER_QUANTIZED_H
#define GCOMP_LIB_CODEGEN_LOWER_QUANTIZED_H

#include "gcomp/Dialect/Graph/GraphBuilder.h"

namespace gcomp {

/// A tensor that is `(codes - zero) * scale`, and then moved about and cast to
/// other floats.
struct Quantized {
  static std::optional<Quantized> match(mlir::Value value);

  /// The same moves, on the codes. If there are any, expects at most one zero
  /// point.
  mlir::Value moveCodes(graph::GraphBuilder &b) const;
  /// The same casts, on the f32 `x`.
  mlir::Value castAlike(graph::GraphBuilder &b, mlir::Value x) const;

  mlir::Value codes;
  /// Each broadcasts to the codes, or is null. The zero point is an i32 in the
  /// range of the codes' type.
  mlir::Value zero, scale;
  /// Reshapes, transposes, slices and masks with zeros, in their order.
  llvm::SmallVector<mlir::Operation *, 2> moves;
  /// The types that it is cast to, in their order.
  llvm::SmallVector<mlir::Type, 2> casts;
};

/// Constant weights with a scale for each output, as i8.
struct SignedWeights {
  /// `[n, k]`.
  graph::HostTensor values;
  /// `[n]` of i32: what is left to subtract from the values of each output, if
  /// anything, and the sum of those differences.
  std::optional<graph::HostTensor> zeros;
  graph::HostTensor sums;
  /// The largest magnitude among the values.
  int64_t bound;
};

/// Constant weights as `exec.matmul` takes them in blocks, but transposed.
struct BlockedWeights {
  graph::HostTensor codes, zeros;
};

/// Constant quantised weights, as a row of k for each of n outputs.
class QuantizedMatrix {
public:
  /// `weights` holds such rows, or if `transposed` such columns.
  static std::optional<QuantizedMatrix> match(mlir::Value weights, int64_t n,
                                              bool transposed);

  int64_t getN() const { return codes.getShape()[0]; }
  int64_t getK() const { return codes.getShape()[1]; }
  int64_t getBlockSize() const { return getK() / scales.getShape()[1]; }
  /// `[n, blocks]` of f32.
  const graph::HostTensor &getScales() const { return scales; }
  bool hasNibbles() const { return nibbleOffset.has_value(); }
  /// Whether asBlocks() is smaller than asSigned(), or the only form.
  bool prefersBlocks() const { return hasNibbles() || getBlockSize() < getK(); }

  /// Expects one block to a row.
  const SignedWeights &asSigned();
  const BlockedWeights &asBlocks();

private:
  QuantizedMatrix(graph::HostTensor codes, graph::HostTensor zeros,
                  graph::HostTensor scales);
  int codeAt(int64_t i) const;

  graph::HostTensor codes, zeros, scales;
  bool isSigned;
  /// What takes all codes and zero points to between 0 and 15.
  std::optional<int> nibbleOffset;
  std::optional<SignedWeights> signedForm;
  std::optional<BlockedWeights> blockedForm;
};

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_LOWER_QUANTIZED_H
