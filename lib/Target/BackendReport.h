//===- BackendReport.h - What LLVM's back end has to say --------*- C++ -*-===//

#ifndef GCOMP_LIB_TARGET_BACKENDREPORT_H
#define GCOMP_LIB_TARGET_BACKENDREPORT_H

#include "llvm/ADT/DenseMap.h"
#include "llvm/IR/DiagnosticHandler.h"
#include "llvm/Support/Error.h"

namespace llvm {
class Function;
class Module;
} // namespace llvm

namespace gcomp {

/// Collects the back end's errors, and the size of every stack frame.
class BackendReport : public llvm::DiagnosticHandler {
public:
  /// Starts a report, which the module's context owns.
  static BackendReport &install(llvm::Module &module);

  /// Fails after an error, or if a call would use more stack than the C
  /// interface promises.
  llvm::Error check(const llvm::Module &module);

  bool handleDiagnostics(const llvm::DiagnosticInfo &info) override;

private:
  uint64_t getStackBytes(const llvm::Function &function);

  std::string firstError;
  /// A function's own frame, and that together with its deepest callee.
  llvm::DenseMap<const llvm::Function *, uint64_t> frameBytes, stackBytes;
};

} // namespace gcomp

#endif // GCOMP_LIB_TARGET_BACKENDREPORT_H
