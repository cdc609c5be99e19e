//===- Parse.h - From text to a checked module ------------------*- C++ -*-===//

#ifndef GCOMP_LIB_IMPORT_TEXT_PARSE_H
#define GCOMP_LIB_IMPORT_TEXT_PARSE_H

#include "gcomp/Support/Files.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace gcomp {

/// A verified module of graph functions, or null after an error. Values without
/// a name in an attribute get the one that the text gives them.
mlir::OwningOpRef<mlir::ModuleOp> parseTextGraph(mlir::MLIRContext *context,
                                                 const MappedFile &file);

/// The name of an op's result or a function's argument; empty if it has none.
llvm::StringRef getValueName(mlir::Value value);

} // namespace gcomp

#endif // GCOMP_LIB_IMPORT_TEXT_PARSE_H
