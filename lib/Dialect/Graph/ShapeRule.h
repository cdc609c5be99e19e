//===- ShapeRule.h - What the ops' shape rules share ------------*- C++ -*-===//

#ifndef GCOMP_LIB_DIALECT_GRAPH_SHAPERULE_H
#define GCOMP_LIB_DIALECT_GRAPH_SHAPERULE_H

#include "gcomp/Dialect/Graph/GraphDialect.h"

namespace gcomp::graph {

/// One application of an op's shape rule, whose operands are known to be
/// tensors. Each check reports what was expected and what was found.
struct ShapeRule {
  std::optional<mlir::Location> loc;
  llvm::StringRef opName;
  llvm::SmallVectorImpl<mlir::Type> &results;

  template <typename... Parts>
  mlir::LogicalResult fail(Parts &&...parts) const {
    return mlir::emitOptionalError(loc, "'", opName.split('.').second, "' ",
                                   std::forward<Parts>(parts)...);
  }

  /// Concludes the rule, unless the shape is past the limits.
  mlir::LogicalResult yield(llvm::ArrayRef<Size> sizes,
                            mlir::Type element) const;

  mlir::LogicalResult checkSameElement(mlir::Value a, mlir::Value b) const;
  /// Checks that `op` is defined on the elements of `x`.
  mlir::LogicalResult checkDomain(ScalarOp op, mlir::Value x) const;
  mlir::LogicalResult checkAxis(int64_t axis, mlir::Value x) const;
  /// Checks that the axes exist and none repeats.
  mlir::LogicalResult checkAxes(llvm::ArrayRef<int64_t> axes,
                                mlir::Value x) const;
  /// Checks that the attribute `name` has `size` entries, from `lowest` up to
  /// the size limit.
  mlir::LogicalResult checkList(llvm::StringRef name,
                                llvm::ArrayRef<int64_t> values, int64_t size,
                                int64_t lowest) const;
  /// The same for sizes, of which one that varies need only reach `lowest`.
  mlir::LogicalResult checkSizes(llvm::StringRef name,
                                 llvm::ArrayRef<Size> values, int64_t size,
                                 int64_t lowest) const;
};

inline std::string describe(mlir::Value value) {
  return formatType(value.getType());
}

/// `to` is the target of a conversion, and null for other ops.
mlir::LogicalResult inferElementwise(const ShapeRule &rule, ScalarOp op,
                                     mlir::ValueRange operands, mlir::Type to);

mlir::LogicalResult inferReduction(const ShapeRule &rule, ScalarOp combiner,
                                   mlir::Value x,
                                   std::optional<llvm::ArrayRef<int64_t>> axes,
                                   bool keepdims);

} // namespace gcomp::graph

/// Opens the definition of `Op`'s shape rule, with `rule` and `op` in scope.
#define GCOMP_SHAPE_RULE(Op)                                                   \
  static mlir::LogicalResult infer(const ShapeRule &rule, Op::Adaptor op);     \
  mlir::LogicalResult Op::inferReturnTypes(                                    \
      mlir::MLIRContext *, std::optional<mlir::Location> loc, Adaptor op,      \
      llvm::SmallVectorImpl<mlir::Type> &types) {                              \
    return infer({loc, getOperationName(), types}, op);                        \
  }                                                                            \
  static mlir::LogicalResult infer(const ShapeRule &rule, Op::Adaptor op)

#endif // GCOMP_LIB_DIALECT_GRAPH_SHAPERULE_H
