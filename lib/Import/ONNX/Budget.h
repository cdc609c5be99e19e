//===- Budget.h - How much one import may build -----------------*- C++ -*-===//

#ifndef GCOMP_LIB_IMPORT_ONNX_BUDGET_H
#define GCOMP_LIB_IMPORT_ONNX_BUDGET_H

#include "gcomp/Support/Limits.h"

#include "mlir/IR/Builders.h"

namespace gcomp::onnx {

/// Counts the nodes that are converted and the ops that are built for them. A
/// short file can stand for any number of either.
class Budget : public mlir::OpBuilder::Listener {
public:
  /// Room for the largest model allowed, at one op for each node.
  static constexpr int64_t maxTotal = 2 * limits::maxNodes;
  /// For a nest of loops that must be unrolled: a thousand trips of a recurrent
  /// cell, yet an endless loop is refused within seconds.
  static constexpr int64_t maxUnrolled = 250'000;

  /// The ops that may be run to count the trips of loops: a million trips with
  /// two counters, in some seconds.
  static constexpr int64_t maxCounted = 10'000'000;

  /// Marks the time in which a loop is being unrolled.
  class Unrolling {
  public:
    explicit Unrolling(Budget &budget) : budget(budget) {
      if (budget.loopsUnrolling++ == 0)
        budget.unrolledFrom = budget.spent;
    }
    Unrolling(const Unrolling &) = delete;
    Unrolling &operator=(const Unrolling &) = delete;
    ~Unrolling() { --budget.loopsUnrolling; }

  private:
    Budget &budget;
  };

  /// Adds `amount`. Once a limit is passed, every call reports it at `loc`.
  mlir::LogicalResult spend(int64_t amount, mlir::Location loc);
  /// Adds `amount` to those ops; false once they are too many.
  bool spendOnCounting(int64_t amount) {
    counted += amount;
    return counted <= maxCounted;
  }

private:
  void notifyOperationInserted(mlir::Operation *op,
                               mlir::OpBuilder::InsertPoint) override;

  int64_t spent = 0, counted = 0, unrolledFrom = 0, loopsUnrolling = 0;
  bool unrolledTooMuch = false;
};

} // namespace gcomp::onnx

#endif // GCOMP_LIB_IMPORT_ONNX_BUDGET_H
