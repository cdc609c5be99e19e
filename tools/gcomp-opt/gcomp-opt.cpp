//===- gcomp-opt.cpp - Runs gcomp's passes on text ------------------------===//

#include "gcomp/Driver/Pipeline.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/CommandLine.h"

int main(int argc, char **argv) {
  llvm::cl::opt<bool> remarks(
      "remarks", llvm::cl::desc("Say what passes did, and why they did not"),
      llvm::cl::callback([](const bool &) {
        llvm::cl::getRegisteredOptions()["remarks-filter"]->addOccurrence(
            0, "remarks-filter", ".*");
      }));

  mlir::DialectRegistry registry;
  gcomp::registerAllDialects(registry);
  gcomp::registerAllPasses();

  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "gcomp's pass driver\n", registry));
}
