//===- TypeParser.h - Types as graphs write them ----------------*- C++ -*-===//

#ifndef GCOMP_LIB_IMPORT_JSON_TYPEPARSER_H
#define GCOMP_LIB_IMPORT_JSON_TYPEPARSER_H

#include "gcomp/Import/Importer.h"

#include "llvm/Support/Error.h"

namespace gcomp::json {

/// The names in some types and sizes.
struct SizeNames {
  /// Notes a name, and takes it as 1.
  llvm::Expected<graph::Size> note(llvm::StringRef name,
                                   const std::optional<graph::Size> &range);

  std::set<std::string> all;
  /// The first range that each name is given, if any.
  std::map<std::string, graph::Size> ranges;
};

/// Parses `f32[batch,128]`, `(f32[4],i64[])` or `fn(f32[4])->(f32[4])`.
llvm::Expected<mlir::Type> parseType(mlir::MLIRContext *context,
                                     llvm::StringRef text,
                                     graph::NameResolver resolve);
/// The same with 1 for each size that has a name in it. Lists those names, and
/// all axes.
llvm::Expected<mlir::Type> describeType(mlir::MLIRContext *context,
                                        llvm::StringRef text, SizeNames &names,
                                        std::vector<ModelSummary::Dim> &axes);
/// Checks the text of one size, and lists its names.
llvm::Error describeSize(llvm::StringRef text, SizeNames &names);

/// Parses `f32`.
llvm::Expected<mlir::Type> parseElement(mlir::MLIRContext *context,
                                        llvm::StringRef text);

} // namespace gcomp::json

#endif // GCOMP_LIB_IMPORT_JSON_TYPEPARSER_H
