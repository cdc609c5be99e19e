//===- ONNXImporter.h - Reads ONNX models -----------------------*- C++ -*-===//

#ifndef GCOMP_IMPORT_ONNX_ONNXIMPORTER_H
#define GCOMP_IMPORT_ONNX_ONNXIMPORTER_H

#include "gcomp/Import/Importer.h"
#include "gcomp/Support/Files.h"
#include "gcomp/Support/JSON.h"

namespace gcomp {

/// Parses a binary model, or gives null after reporting an error. External data
/// is opened through `files`, which must outlive the importer, once a live node
/// needs it.
std::unique_ptr<Importer> createONNXImporter(mlir::MLIRContext *context,
                                             const MappedFile &file,
                                             WeightFiles &files);
/// The same for protobuf's JSON form of a model, read from `path`.
std::unique_ptr<Importer> createONNXImporter(mlir::MLIRContext *context,
                                             const json::Document &document,
                                             llvm::StringRef path,
                                             WeightFiles &files);

/// The manual's Markdown table of the supported ops.
void printONNXOpTable(llvm::raw_ostream &os);

} // namespace gcomp

#endif // GCOMP_IMPORT_ONNX_ONNXIMPORTER_H
