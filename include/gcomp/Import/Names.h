//===- Names.h - The user's names for nodes and values ----------*- C++ -*-===//
//
// Importers leave these discardable attributes on ops so that the graph can be
// written out under its own names. An op's `graph.name` is its node's name.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_IMPORT_NAMES_H
#define GCOMP_IMPORT_NAMES_H

#include "llvm/ADT/StringRef.h"

namespace gcomp {

/// The names of an op's results, as an array of strings.
constexpr llvm::StringLiteral outputNamesAttr = "graph.outputs";
/// The names of the arguments of its bodies, one body after the other.
constexpr llvm::StringLiteral inputNamesAttr = "graph.inputs";

} // namespace gcomp

#endif // GCOMP_IMPORT_NAMES_H
