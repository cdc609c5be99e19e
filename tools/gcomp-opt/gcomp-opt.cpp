//===- gcomp-opt.cpp - Runs gcomp's passes on text ------------------------===//

#include "gcomp/Dialect/Graph/GraphDialect.h"
#include "gcomp/Transforms/Passes.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/CommandLine.h"

int main(int argc, char **argv) {
  llvm::cl::opt<bool> remarks(
      "remarks", llvm::cl::desc("Say what passes did, and why they did not"),
      llvm::cl::callback([](const bool &) {
        llvm::cl::getRegisteredOptions()["remarks-filter"]->addOccurrence(
            0, "remarks-filter", ".*");
      }));

  mlir::DialectRegistry registry;
  registry.insert<gcomp::graph::GraphDialect, mlir::func::FuncDialect>();
  mlir::registerTransformsPasses();
  gcomp::registerTransformsPasses();

  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "gcomp's pass driver\n", registry));
}
