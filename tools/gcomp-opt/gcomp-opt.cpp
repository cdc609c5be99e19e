//===- gcomp-opt.cpp - Runs gcomp's passes on text ------------------------===//

#include "gcomp/Dialect/Graph/GraphDialect.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  registry.insert<gcomp::graph::GraphDialect, mlir::func::FuncDialect>();
  mlir::registerTransformsPasses();
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "gcomp's pass driver\n", registry));
}
