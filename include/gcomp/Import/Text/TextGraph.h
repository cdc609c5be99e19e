//===- TextGraph.h - Reads and writes MLIR text -----------------*- C++ -*-===//

#ifndef GCOMP_IMPORT_TEXT_TEXTGRAPH_H
#define GCOMP_IMPORT_TEXT_TEXTGRAPH_H

#include "gcomp/Import/Importer.h"
#include "gcomp/Support/Files.h"

namespace gcomp {

/// Parses and verifies UTF-8 text that holds functions of graph ops and nothing
/// else; gives null after an error.
std::unique_ptr<Importer> openTextGraph(mlir::MLIRContext *context,
                                        const MappedFile &file);

/// Writes an imported module, weights included, as one self-contained file.
void writeTextGraph(mlir::ModuleOp module, llvm::raw_ostream &os);

} // namespace gcomp

#endif // GCOMP_IMPORT_TEXT_TEXTGRAPH_H
