//===- JSONGraph.h - Reads and writes JSON graphs ---------------*- C++ -*-===//

#ifndef GCOMP_IMPORT_JSON_JSONGRAPH_H
#define GCOMP_IMPORT_JSON_JSONGRAPH_H

#include "gcomp/Import/Importer.h"
#include "gcomp/Support/JSON.h"

namespace gcomp {

/// Checks all that does not depend on sizes; gives null after an error. `files`
/// must outlive the importer.
std::unique_ptr<Importer>
openJSONGraph(mlir::MLIRContext *context,
              std::unique_ptr<json::Document> document, WeightFiles &files);

/// Writes an imported module, weights included, as one self-contained file.
void writeJSONGraph(mlir::ModuleOp module, llvm::raw_ostream &os);

} // namespace gcomp

#endif // GCOMP_IMPORT_JSON_JSONGRAPH_H
