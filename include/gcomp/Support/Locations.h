//===- Locations.h - What a location says -----------------------*- C++ -*-===//

#ifndef GCOMP_SUPPORT_LOCATIONS_H
#define GCOMP_SUPPORT_LOCATIONS_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/Diagnostics.h"

namespace gcomp {

/// The node at `location`, without the file, whose path varies from build to
/// build: `node 'lookup' (Gather)`, or `the node at line 4, column 9`.
std::string describeNode(mlir::Location location);

/// The short names of the nodes at `location`, which are several if a pass has
/// merged them: `lookup`, `block2/lookup` within a call, or `line 4:9`.
llvm::SmallVector<std::string, 1> getNodeNames(mlir::Location location);

/// Marks the ops that `expand` inserts at `builder` as part of the node `call`,
/// if that has a name, so that the copies of a function can be told apart.
void markCall(mlir::OpBuilder &builder, mlir::Location call,
              llvm::function_ref<void()> expand);

/// Each --entry imports the same nodes again. This marks the locations of the
/// ops in `root` with the words that tell which entry they belong to.
void markEntry(mlir::Operation *root, llvm::StringRef words);
/// Adds `words` as a note, if `diagnostic` is an error or a warning.
void noteEntry(mlir::Diagnostic &diagnostic, llvm::StringRef words);
/// The same with the words that its location is marked with, if any.
void noteEntry(mlir::Diagnostic &diagnostic);

} // namespace gcomp

#endif // GCOMP_SUPPORT_LOCATIONS_H
