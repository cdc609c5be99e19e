//===- TypeParser.h - Types as graphs write them ----------------*- C++ -*-===//

#ifndef GCOMP_LIB_IMPORT_JSON_TYPEPARSER_H
#define GCOMP_LIB_IMPORT_JSON_TYPEPARSER_H

#include "gcomp/Import/Importer.h"

#include "llvm/Support/Error.h"

namespace gcomp::json {

/// Gives the size of each dimension in turn, whether it is a number or a name.
using DimResolver = llvm::function_ref<int64_t(const ModelSummary::Dim &)>;

/// Parses `f32[batch,128]`, `(f32[4],i64[])` or `fn(f32[4])->(f32[4])`.
llvm::Expected<mlir::Type> parseType(mlir::MLIRContext *context,
                                     llvm::StringRef text, DimResolver resolve);

/// Parses `f32`.
llvm::Expected<mlir::Type> parseElement(mlir::MLIRContext *context,
                                        llvm::StringRef text);

bool isDimName(llvm::StringRef text);

} // namespace gcomp::json

#endif // GCOMP_LIB_IMPORT_JSON_TYPEPARSER_H
