//===- Locations.h - What a location says -----------------------*- C++ -*-===//

#ifndef GCOMP_SUPPORT_LOCATIONS_H
#define GCOMP_SUPPORT_LOCATIONS_H

#include "mlir/IR/Diagnostics.h"

namespace gcomp {

/// The node at `location`, without the file, whose path varies from build to
/// build: `node 'lookup' (Gather)`, or `the node at line 4, column 9`.
std::string describeNode(mlir::Location location);

/// Each --entry imports the same nodes again. This marks the locations of the
/// ops in `root` with the words that tell which entry they belong to.
void markEntry(mlir::Operation *root, llvm::StringRef words);
/// Adds `words` as a note, if `diagnostic` is an error or a warning.
void noteEntry(mlir::Diagnostic &diagnostic, llvm::StringRef words);
/// The same with the words that its location is marked with, if any.
void noteEntry(mlir::Diagnostic &diagnostic);

} // namespace gcomp

#endif // GCOMP_SUPPORT_LOCATIONS_H
