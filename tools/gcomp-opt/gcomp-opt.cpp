//===- gcomp-opt.cpp - Runs gcomp's passes on text ------------------------===//

#include "gcomp/Dialect/Graph/GraphDialect.h"
#include "gcomp/Support/Remarks.h"
#include "gcomp/Transforms/Passes.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/CommandLine.h"

int main(int argc, char **argv) {
  llvm::cl::opt<bool> remarks(
      "remarks", llvm::cl::desc("Say what passes did, and why they did not"));

  mlir::DialectRegistry registry;
  registry.insert<gcomp::graph::GraphDialect, mlir::func::FuncDialect>();
  mlir::registerTransformsPasses();
  gcomp::registerTransformsPasses();

  // MlirOptMain makes the contexts, and offers no other hook into them.
  struct RemarkSwitch
      : mlir::DialectExtension<RemarkSwitch, mlir::func::FuncDialect> {
    explicit RemarkSwitch(const llvm::cl::opt<bool> &flag) : flag(&flag) {}
    void apply(mlir::MLIRContext *context,
               mlir::func::FuncDialect *) const override {
      if (*flag)
        gcomp::enableRemarks(*context);
    }
    const llvm::cl::opt<bool> *flag;
  };
  registry.addExtension(mlir::TypeID::get<mlir::func::FuncDialect>(),
                        std::make_unique<RemarkSwitch>(remarks));

  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "gcomp's pass driver\n", registry));
}
