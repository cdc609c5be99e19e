//===- Layers.h - The model's own names for a kernel ------------*- C++ -*-===//

#ifndef GCOMP_CODEGEN_LAYERS_H
#define GCOMP_CODEGEN_LAYERS_H

#include "llvm/ADT/SmallVector.h"

#include <string>

namespace mlir {
class Operation;
} // namespace mlir

namespace gcomp {

/// A node of the model that a kernel is built around.
struct Layer {
  std::string name;
  /// The terms or elements that the ops which set the loops compute for it.
  double work = 0;
};

/// The nodes behind the ops of `kernel` that set its loops, such as products
/// and reductions. Without any, the node that gives its result.
llvm::SmallVector<Layer> listLayers(mlir::Operation *kernel);
/// What remarks, drawings and traces call `kernel`: `conv1 + conv2`.
std::string nameLayers(mlir::Operation *kernel);

} // namespace gcomp

#endif // GCOMP_CODEGEN_LAYERS_H
