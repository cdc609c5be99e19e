//===- Reader.h - From a file to a Model ------------------------*- C++ -*-===//

#ifndef GCOMP_LIB_IMPORT_ONNX_READER_H
#define GCOMP_LIB_IMPORT_ONNX_READER_H

#include "Model.h"
#include "gcomp/Support/JSON.h"
#include "gcomp/Support/Limits.h"

namespace gcomp::onnx {

namespace proto {
class Model;
} // namespace proto

/// Nodes, their inputs, outputs and attributes, and other entries of lists. Two
/// bytes of a file can stand for one, which takes a hundred in memory.
constexpr int64_t maxListEntries = 5 * limits::maxNodes;

/// Each reports its errors at `file`, or in the document.
std::optional<Model> readBinary(llvm::StringRef bytes, mlir::Location file);
std::optional<Model> readJSON(const json::Document &document,
                              mlir::Location file);
/// Takes the weights out of `message`, rather than copy them.
std::optional<Model> readMessage(proto::Model &message, mlir::Location file);

} // namespace gcomp::onnx

#endif // GCOMP_LIB_IMPORT_ONNX_READER_H
