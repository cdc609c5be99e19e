//===- Signature.h - What an entry says besides its types -------*- C++ -*-===//

#ifndef GCOMP_DIALECT_GRAPH_SIGNATURE_H
#define GCOMP_DIALECT_GRAPH_SIGNATURE_H

#include "llvm/ADT/StringRef.h"

namespace gcomp::graph {

/// The `u64[2]` state of an entry that draws: a seed and a position. The name
/// gains underscores for as long as the model has another use for it.
constexpr llvm::StringLiteral randomStateName = "random";

/// On an entry's result: a list of i64 or of strings. They are what the values
/// of an integer result stand for, or the columns of a float result.
constexpr llvm::StringLiteral labelsAttr = "graph.labels";

} // namespace gcomp::graph

#endif // GCOMP_DIALECT_GRAPH_SIGNATURE_H
