//===- SizeAnalysis.h - Shape arithmetic on sizes that vary -----*- C++ -*-===//
//
// Exporters compute shapes with ordinary ops on short tensors. This follows
// each element of such a tensor as a formula. Of a longer tensor it keeps one
// interval for all elements, which is enough to bound a count of bools.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_LIB_IMPORT_ONNX_SIZES_SIZEANALYSIS_H
#define GCOMP_LIB_IMPORT_ONNX_SIZES_SIZEANALYSIS_H

#include "Interval.h"
#include "gcomp/Dialect/Graph/Evaluator.h"

#include <map>
#include <memory>

namespace gcomp::onnx {

/// What is known of an element: it is `size` plus multiples of unknowns. Those
/// can cancel, as in `(i + 4) - i`.
struct Fact {
  std::optional<graph::Size> getExact() const {
    return unknowns.empty() ? std::optional(size) : std::nullopt;
  }
  /// Elements with the same formula are equal.
  std::string getFormula() const;

  graph::Size size;
  /// The factor of each, by its number.
  std::map<int64_t, int64_t> unknowns;
  Interval interval;
  /// For a float: a size and a divisor, whose quotient has the same floor and
  /// the same ceiling as it.
  std::optional<std::pair<graph::Size, int64_t>> quotient = {};
  /// Whether it follows from constants and sizes alone, by steps that cannot
  /// fail. Then no check is lost if its formula takes its place.
  bool isPure = false;
};

/// The ops that it has seen must outlive it.
class SizeAnalysis {
public:
  explicit SizeAnalysis(graph::Evaluator &evaluator) : evaluator(evaluator) {}

  /// Whether the elements of `tensor` are followed one by one.
  static bool isShort(mlir::Value tensor);
  /// The element of a short tensor at a row-major position.
  Fact find(mlir::Value tensor, int64_t position = 0);
  /// The same, if no sum or product of `i32` wraps around.
  Fact guess(mlir::Value tensor, int64_t position);
  /// Sets what a scalar that no op defines can be.
  void assume(mlir::Value scalar, Interval interval) {
    facts[scalar] = {makeUnknown(interval)};
  }

private:
  /// One for each element of a short tensor, and else one for all.
  using Facts = llvm::SmallVector<Fact, 1>;

  Fact makeUnknown(Interval interval);
  Facts makeUnknowns(mlir::Value tensor, Interval interval);
  Facts readConstant(const graph::HostTensor &data);
  Interval findInterval(mlir::Value tensor) const;
  bool mayWrap(graph::ScalarOp op, llvm::ArrayRef<Interval> operands,
               mlir::Type to) const;
  Fact derive(graph::ScalarOp op, llvm::ArrayRef<Fact> operands,
              mlir::Type from, mlir::Type to);
  Fact apply(graph::ScalarOp op, llvm::ArrayRef<Fact> operands, mlir::Type from,
             mlir::Type to);
  Facts followElementwise(graph::ElementwiseOp op);
  Facts followMovement(mlir::Operation *op);
  Facts followReduction(graph::ReduceOp op);
  Facts follow(mlir::Operation *op);

  graph::Evaluator &evaluator;
  llvm::DenseMap<mlir::Value, Facts> facts;
  int64_t unknownCount = 0;
  /// The analysis behind guess(), and whether this is one.
  std::unique_ptr<SizeAnalysis> guesser;
  bool isGuesser = false;
};

} // namespace gcomp::onnx

#endif // GCOMP_LIB_IMPORT_ONNX_SIZES_SIZEANALYSIS_H
