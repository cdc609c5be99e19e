//===- Advice.h - What to do about a refused model --------------*- C++ -*-===//
//
// A flag is named only where it gets the user past the error.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_LIB_IMPORT_ONNX_ADVICE_H
#define GCOMP_LIB_IMPORT_ONNX_ADVICE_H

#include "Model.h"

namespace gcomp::onnx {

/// How to compile what comes before `node` of `graph`; empty if nothing does.
std::string adviseCut(const Graph &graph, const Node &node);

/// Why `value` is not known when compiling: "is computed from the input 'x'".
std::string describeSources(mlir::Value value);

/// Why `value` is not known when compiling, and any cures. `node` is the node
/// of the main `graph` that needs it, itself or within.
std::string explainUnknown(mlir::Value value, const Graph &graph,
                           const Node &node, llvm::StringRef firstCure);

} // namespace gcomp::onnx

#endif // GCOMP_LIB_IMPORT_ONNX_ADVICE_H
