//===- NativeModule.h - From the LLVM dialect to machine code ---*- C++ -*-===//

#ifndef GCOMP_TARGET_NATIVEMODULE_H
#define GCOMP_TARGET_NATIVEMODULE_H

#include "gcomp/Codegen/Program.h"

#include "llvm/Support/Error.h"

#include <memory>

namespace llvm {
class LLVMContext;
class Module;
class TargetMachine;
} // namespace llvm

namespace gcomp {

class Platform;
class Target;
struct Interface;

/// Registers what NativeModule::translate() needs.
void registerTranslations(mlir::DialectRegistry &registry);

/// A whole model as LLVM IR: its kernels, and the C interface around them.
/// Each of the `emit` functions uses the module up.
class NativeModule {
public:
  /// `programs` are what Codegen/Program.h describes, without their layout: one
  /// for each of the target's CPUs.
  static llvm::Expected<NativeModule>
  translate(llvm::ArrayRef<mlir::ModuleOp> programs, ProgramLayout layout,
            const Interface &interface, const Target &target, bool optimize);

  NativeModule(NativeModule &&) noexcept;
  NativeModule &operator=(NativeModule &&) noexcept;
  ~NativeModule();

  const ProgramLayout &getLayout() const { return layout; }
  void runPasses();

  void emitLLVM(llvm::raw_ostream &os);
  llvm::Expected<llvm::SmallVector<char, 0>> emitAssembly();
  /// An object that lacks only the bytes of the weights; see writeObject().
  llvm::Expected<llvm::SmallVector<char, 0>> emitObject();
  /// Writes what emitObject() gave, and the weights straight from their source.
  void writeObject(llvm::MutableArrayRef<char> object,
                   llvm::raw_ostream &os) const;
  /// An object that leaves `weightsSymbol`, at any distance, to its loader.
  llvm::Expected<llvm::SmallVector<char, 0>> emitObjectWithoutWeights();

private:
  NativeModule();
  llvm::Expected<llvm::SmallVector<char, 0>> emitCode(bool assembly);

  std::unique_ptr<llvm::LLVMContext> context;
  /// Owned by the context.
  llvm::Module *module = nullptr;
  std::unique_ptr<llvm::TargetMachine> machine;
  const Platform *platform = nullptr;
  ProgramLayout layout;
  bool optimize = true;
};

} // namespace gcomp

#endif // GCOMP_TARGET_NATIVEMODULE_H
