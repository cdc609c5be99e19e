//===- KernelTable.h - One function for each distinct kernel ----*- C++ -*-===//

#ifndef GCOMP_LIB_CODEGEN_EMIT_KERNELTABLE_H
#define GCOMP_LIB_CODEGEN_EMIT_KERNELTABLE_H

#include "Emit/KernelEmitter.h"

#include "gcomp/Codegen/Pipeline.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace gcomp {

struct KernelFunction {
  /// `i32 (ptr result, ptr inputs..., ptr scratch, i32 task, i32 count)`. A
  /// part of another kernel takes a range of steps in place of the last two.
  mlir::LLVM::LLVMFuncOp function;
  /// The same for `gcomp.launch`; null if it is only ever called directly.
  mlir::LLVM::LLVMFuncOp task;
  /// `i32 (ptr result, ptr inputs...)`: the tasks that it is worth at the
  /// present sizes. Null if that is always `traits.maxTasks`.
  mlir::LLVM::LLVMFuncOp taskCount;
  KernelTraits traits;
};

/// Emits kernels, sharing the code of those that differ only in their buffers.
class KernelTable {
public:
  KernelTable(mlir::ModuleOp module, const CodegenOptions &options)
      : module(module), options(options) {}

  /// `inPlace` marks the inputs that lie in the result's buffer; the function
  /// takes no pointer for those.
  const KernelFunction &get(exec::KernelOp kernel,
                            llvm::ArrayRef<bool> inPlace);
  /// The string that `kernel` is traced under, or null without --trace.
  mlir::LLVM::GlobalOp getTraceName(exec::KernelOp kernel,
                                    const KernelFunction &code);

private:
  KernelFunction emit(exec::KernelOp kernel, llvm::ArrayRef<bool> inPlace);

  mlir::ModuleOp module;
  CodegenOptions options;
  std::map<std::vector<uintptr_t>, KernelFunction> functions;
  llvm::StringMap<mlir::LLVM::GlobalOp> traceNames;
};

/// Fills in the function of a kernel whose body consists of kernels.
KernelTraits emitBands(KernelTable &table, exec::KernelOp kernel,
                       LoopBuilder &b, const KernelArguments &arguments);

/// Fills in the `taskCount` of a kernel, whose inputs lie at `inputs`.
void emitTaskCount(LoopBuilder &b, exec::KernelOp kernel,
                   llvm::ArrayRef<mlir::Value> inputs, int64_t maxTasks);

/// Takes the offsets out of the views that read each input of `kernel`, and
/// returns them in bytes, to be added to its pointers. Kernels that read other
/// slices of their inputs then become equal.
llvm::SmallVector<int64_t> extractInputOffsets(exec::KernelOp kernel);

/// An internal function that returns a status, with an empty first block.
mlir::LLVM::LLVMFuncOp createFunction(mlir::ModuleOp module,
                                      const llvm::Twine &name,
                                      llvm::ArrayRef<mlir::Type> parameters);

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_EMIT_KERNELTABLE_H
