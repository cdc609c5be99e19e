//===- OpTable.h - The ONNX ops that gcomp imports --------------*- C++ -*-===//

#ifndef GCOMP_LIB_IMPORT_ONNX_OPTABLE_H
#define GCOMP_LIB_IMPORT_ONNX_OPTABLE_H

#include "NodeBuilder.h"

namespace gcomp::onnx {

/// The newest opset whose changes the converters know. An op that a new opset
/// leaves alone needs nothing but this number.
constexpr int64_t newestOpset = 29;
/// The same for `ai.onnx.ml`.
constexpr int64_t newestClassicalOpset = 5;
/// As an op's largest number of inputs.
constexpr size_t variadic = std::numeric_limits<size_t>::max();

struct OpEntry {
  llvm::StringRef name;
  /// The oldest opset whose meaning of the op `convert` knows.
  int64_t since;
  size_t maxInputs;
  void (*convert)(NodeBuilder &);
  /// Every attribute of those opsets, separated by spaces. A node with any
  /// other is refused, since ignoring it could change the meaning.
  llvm::StringRef attributes = "";
  /// What the manual says about the op's limits.
  llvm::StringRef note = "";
};

/// The note of an op whose operands can give its result any size.
constexpr llvm::StringLiteral computed =
    "Sizes from data need a [bound](#bounds).";

using OpFamily = llvm::ArrayRef<OpEntry>;

// One for each file in Ops/.
OpFamily getActivationOps();
OpFamily getAttentionOps();
OpFamily getBlockFormatOps();
OpFamily getBranchOps();
OpFamily getConvolutionOps();
OpFamily getElementwiseOps();
OpFamily getFeatureOps();
OpFamily getFusedAttentionOps();
OpFamily getFusedOps();
OpFamily getGeneratorOps();
OpFamily getIndexingOps();
OpFamily getLinearAlgebraOps();
OpFamily getLinearModelOps();
OpFamily getLoopOps();
OpFamily getLossOps();
OpFamily getNormalizationOps();
OpFamily getPackingOps();
OpFamily getPoolingOps();
OpFamily getQuantizationOps();
OpFamily getRandomOps();
OpFamily getRecurrentOps();
OpFamily getReductionOps();
OpFamily getResizeOps();
OpFamily getSamplingOps();
OpFamily getSelectionOps();
OpFamily getSequenceOps();
OpFamily getShapeOps();
OpFamily getSignalOps();
OpFamily getSlicingOps();
OpFamily getStateSpaceOps();
OpFamily getTextOps();
OpFamily getTreeOps();

/// The entry for `op` in `opset`, or null.
const OpEntry *findOp(llvm::StringRef op, int64_t opset);
/// Why findOp() gives null.
std::string explainUnsupportedOp(llvm::StringRef op, int64_t opset);

} // namespace gcomp::onnx

#endif // GCOMP_LIB_IMPORT_ONNX_OPTABLE_H
