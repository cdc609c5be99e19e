//===- Storage.h - Values that share a buffer -------------------*- C++ -*-===//

#ifndef GCOMP_LIB_CODEGEN_MEMORY_STORAGE_H
#define GCOMP_LIB_CODEGEN_MEMORY_STORAGE_H

#include "Memory/Ranges.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <deque>

namespace gcomp {

/// A buffer, and when it holds a value that is still needed.
struct Storage {
  /// Disjoint, inclusive ranges of time. The op at step s reads at time 2s and
  /// writes at 2s + 1.
  Ranges lives;
  int64_t bytes = 0;
  /// The position among the caller's buffers, for an input, output or state.
  std::optional<int64_t> parameter;
  /// An input or a constant.
  bool readOnly = false;
  Storage *mergedInto = nullptr;
};

/// The storage of every tensor of a function, outside its kernels. Each starts
/// with its own, which only its reshapes share.
class StorageMap {
public:
  explicit StorageMap(mlir::func::FuncOp function);

  Storage &lookup(mlir::Value value);
  /// Makes two values share a buffer, as the op that links them requires.
  void merge(mlir::Value a, mlir::Value b);
  /// Makes them share one if that changes no result.
  bool tryMerge(mlir::Value a, mlir::Value b);

private:
  void number(mlir::Block &block);
  void define(mlir::Value value, int64_t time);
  void use(mlir::OpOperand &operand);

  std::deque<Storage> storages;
  llvm::DenseMap<mlir::Value, Storage *> byValue;
  /// The step of each op, and the step at which one with bodies ends.
  llvm::DenseMap<mlir::Operation *, int64_t> steps, endSteps;
  int64_t nextStep = 0;
};

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_MEMORY_STORAGE_H
