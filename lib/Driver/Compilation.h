//===- Compilation.h - One model on its way through the stages --*- C++ -*-===//

#ifndef GCOMP_LIB_DRIVER_COMPILATION_H
#define GCOMP_LIB_DRIVER_COMPILATION_H

#include "Progress.h"
#include "gcomp/Driver/Pipeline.h"
#include "gcomp/Import/Load.h"
#include "gcomp/Support/FileWatch.h"
#include "gcomp/Target/Interface.h"
#include "gcomp/Target/NativeModule.h"
#include "gcomp/Target/Target.h"

#include "mlir/Support/Timing.h"

namespace gcomp {

/// A command takes the steps below in order, as far as it needs them.
class Compilation {
public:
  explicit Compilation(CompileOptions options);

  /// Checks the options, and parses the input.
  llvm::Error open();
  /// Builds the graph and its interface. `keepNames` is for writing it out.
  llvm::Error import(bool keepNames = false,
                     llvm::ArrayRef<InputExample> examples = {});
  /// Has import() apply `edit` before it takes the graph's interface.
  void editAfterImport(std::function<void(mlir::ModuleOp)> edit) {
    afterImport = std::move(edit);
  }
  /// Runs those stages up to `last` that have not run yet.
  llvm::Error runStages(Stage last);
  /// Runs the remaining stages, then LLVM's passes.
  llvm::Expected<NativeModule> lower();

  /// Names a step in the progress line, and times it while the result lives.
  mlir::TimingScope startStep(llvm::StringRef name);
  /// Must come before any output, and before OutputFiles holds signals back.
  void endProgress() { progress.finish(); }

  mlir::MLIRContext *getContext() { return &context; }
  const Target &getTarget() const { return target; }
  const Model &getModel() const { return *model; }
  /// With several CPUs, that of the best.
  mlir::ModuleOp getModule() const {
    return variants.empty() ? *module : variants.back();
  }
  const Interface &getInterface() const { return interface; }
  /// Fails if writing `path` would destroy a file that has been read.
  llvm::Error checkIsNoInput(llvm::StringRef path) const;
  /// `result`, unless an input has been written to since it was opened. That
  /// spoils a success, and is the cause of a failure.
  llvm::Error checkInputsUnchanged(llvm::Error result) const;

private:
  bool printsAfter(llvm::StringRef pass) const;
  llvm::Error runStage(Stage stage, mlir::ModuleOp on, const Machine &machine,
                       mlir::TimingScope &step);
  void splitIntoVariants();

  CompileOptions options;
  FileWatch watch;
  Progress progress;
  mlir::DefaultTimingManager timing;
  mlir::TimingScope totalTime;
  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  Target target;
  std::unique_ptr<Model> model;
  mlir::OwningOpRef<mlir::ModuleOp> module;
  std::function<void(mlir::ModuleOp)> afterImport;
  /// From Stage::Kernels on, a module for each CPU: `module`, or ones in it.
  llvm::SmallVector<mlir::ModuleOp> variants;
  Interface interface;
  int stagesDone = 0;
};

} // namespace gcomp

#endif // GCOMP_LIB_DRIVER_COMPILATION_H
