//===- Prune.h - Keeps only what is needed of a function --------*- C++ -*-===//

#ifndef GCOMP_TRANSFORMS_CONTROLFLOW_PRUNE_H
#define GCOMP_TRANSFORMS_CONTROLFLOW_PRUNE_H

#include "Needs.h"

namespace gcomp {

/// On a loop or a call: `[number of its nest, nodes that unrolling has added to
/// that nest]`. Inlining passes it from a call to the callee's loops.
constexpr llvm::StringLiteral nestAttr = "graph.nest";

/// The name under which pruning makes its remarks.
constexpr llvm::StringLiteral prunePassName = "function-prune-then-inline";

enum class Calls : uint8_t { Keep, Inline };

/// A new body for the function of `needs`, which covers all of its results,
/// with only what is needed. A call that is kept gets zeros for the arguments
/// that are not.
std::unique_ptr<mlir::Block> cloneNeeded(const Needs &needs, Calls calls);

void replaceBody(mlir::func::FuncOp function,
                 std::unique_ptr<mlir::Block> body);

/// Replaces an `if` with a constant condition by one branch and a loop with no
/// trips by its inputs, and forwards what passes through either unchanged. Says
/// whether it changed anything.
bool foldControlFlow(mlir::func::FuncOp function);

/// Folds and prunes `function` until nothing changes, and keeps its calls.
/// `analysis` must know nothing yet of it or its callers.
void pruneFunction(mlir::func::FuncOp function, NeedsAnalysis &analysis);

/// Holds ops that have left the program, for as long as an Evaluator or a map
/// may still know them by address.
class Graveyard {
public:
  void bury(mlir::Operation *op) {
    op->dropAllReferences();
    op->moveBefore(&ops, ops.end());
  }

private:
  mlir::Block ops;
};

} // namespace gcomp

#endif // GCOMP_TRANSFORMS_CONTROLFLOW_PRUNE_H
