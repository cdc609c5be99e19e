//===- ControlFlow.h - The pipeline of the control-flow passes --*- C++ -*-===//

#ifndef GCOMP_TRANSFORMS_CONTROLFLOW_H
#define GCOMP_TRANSFORMS_CONTROLFLOW_H

#include <cstdint>

namespace mlir {
class OpPassManager;
} // namespace mlir

namespace gcomp {

/// Enough for a model's layers, and little enough to compile in seconds.
constexpr int64_t defaultUnrollBudget = 5000;

struct ControlFlowOptions {
  /// The most nodes that unrolling may add for one loop nest; 0 for no limit.
  int64_t unrollBudget = defaultUnrollBudget;
  /// False for --no-unroll and -O0.
  bool unroll = true;
  /// False for --no-prune-before-inline.
  bool pruneBeforeInline = true;
  /// False for -O0, where `simplify` does little but fold constants.
  bool optimize = true;
};

/// Adds all that lies between import and `assign-layouts` to a module's passes:
/// closures are lifted, gradients built, loops unrolled, calls inlined and the
/// result simplified. Only entries remain, made of tensor ops, `if`, `for`,
/// `while` and `assert` on tensors.
void addControlFlowPasses(mlir::OpPassManager &passes,
                          const ControlFlowOptions &options);

} // namespace gcomp

#endif // GCOMP_TRANSFORMS_CONTROLFLOW_H
