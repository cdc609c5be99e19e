//===- Needs.h - What some results of a function depend on ------*- C++ -*-===//
//
// Upstream's liveness analysis merges all calls of a function. This one answers
// for each set of results on its own, so that one call's needs do not keep
// nodes alive for another. Every value must be a tensor.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_TRANSFORMS_CONTROLFLOW_NEEDS_H
#define GCOMP_TRANSFORMS_CONTROLFLOW_NEEDS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/SymbolTable.h"

#include <map>
#include <vector>

namespace gcomp {

/// Whether `op` counts towards sizes: it is not a constant or a terminator.
bool isNode(mlir::Operation *op);

/// The part of a function that some of its results, and its effects, need. A
/// carried value's result and body inputs are needed together or not at all.
struct Needs {
  mlir::func::FuncOp function;
  llvm::DenseSet<mlir::Operation *> ops;
  llvm::DenseSet<mlir::Value> values;
  /// What each needed `call` needs of its callee.
  llvm::DenseMap<mlir::Operation *, const Needs *> callees;
  /// Once inlined: the nodes, and the calls that inlining would visit. Both
  /// saturate.
  uint64_t nodes = 0, calls = 0;
  /// Whether no op and no output of a body is dead.
  bool isWhole = true;
};

/// Answers are kept, and refer to the ops of the function and of its callees.
class NeedsAnalysis {
public:
  /// With `keepAll`, everything is taken to be needed.
  explicit NeedsAnalysis(mlir::ModuleOp module, bool keepAll = false);

  /// The needs of the results at which `wanted` is true.
  const Needs &get(mlir::func::FuncOp function,
                   const std::vector<bool> &wanted);
  const Needs &getAll(mlir::func::FuncOp function);
  /// The needs of the results of a `call` that have a use.
  const Needs &getUsed(mlir::Operation *call);

  /// Allows `function` to change. Nothing may have been asked of its callers.
  void forget(mlir::func::FuncOp function);

  /// Whether there were so many different calls that the analysis gave up, and
  /// took some to need all of their callee. Inlining them is out of reach too.
  bool isExhausted() const { return opsLeft < 0; }
  /// Whether running `op` can reach an `assert`.
  bool hasEffects(mlir::Operation *op);
  mlir::func::FuncOp getCallee(mlir::Operation *call) const;

private:
  mlir::SymbolTable symbols;
  bool keepAll;
  int64_t opsLeft;
  std::map<std::pair<mlir::Operation *, std::vector<bool>>, Needs> answers;
  llvm::DenseMap<mlir::Operation *, bool> effects;
};

} // namespace gcomp

#endif // GCOMP_TRANSFORMS_CONTROLFLOW_NEEDS_H
