//===- Selection.h - The part of `main` that is asked for -------*- C++ -*-===//

#ifndef GCOMP_LIB_IMPORT_JSON_SELECTION_H
#define GCOMP_LIB_IMPORT_JSON_SELECTION_H

#include "Syntax.h"

namespace gcomp::json {

/// A function's results and the nodes to build for them.
struct Selection {
  const Function *function = nullptr;
  std::vector<Result> results;
  /// In the order of the file.
  std::vector<const Node *> nodes;
  /// By position.
  std::vector<bool> neededInputs;
};

/// All of a function, so that a mistake in an unused node is reported too.
Selection selectAll(const Function &function);

/// What the named `outputs` of `main`, its states and its asserts need; all of
/// it if there are no `outputs`.
Selection selectOutputs(const Syntax &syntax,
                        llvm::ArrayRef<std::string> outputs);

} // namespace gcomp::json

#endif // GCOMP_LIB_IMPORT_JSON_SELECTION_H
