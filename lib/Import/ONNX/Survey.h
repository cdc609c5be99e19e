//===- Survey.h - What a model needs, before it is imported -----*- C++ -*-===//

#ifndef GCOMP_LIB_IMPORT_ONNX_SURVEY_H
#define GCOMP_LIB_IMPORT_ONNX_SURVEY_H

#include "Model.h"

namespace gcomp::onnx {

/// Visits the nodes that some values of the main graph depend on, in subgraphs
/// and functions too, and each of them once.
class Survey {
public:
  struct Unsupported {
    int64_t count = 0;
    std::string firstNode, reason;
  };

  Survey(const Model &model, llvm::ArrayRef<std::string> roots);

  const std::map<std::string, Unsupported> &getUnsupported() const {
    return unsupported;
  }
  /// Reports what is sure to stop the import. An unsupported op in a branch is
  /// not: a constant condition may leave it out.
  mlir::LogicalResult check(mlir::Location file) const;
  /// One error that lists every unsupported op.
  void reportUnsupported(mlir::Location file) const;

private:
  /// What a graph comes to with every call expanded.
  struct Extent {
    int64_t nodes = 0;
    bool needsUnsupported = false;
  };

  Extent visit(const Graph &graph, llvm::ArrayRef<std::string> roots,
               int64_t opset);
  Extent visit(const Node &node, int64_t opset);
  Extent visitFunction(llvm::StringRef op, const Function &function);

  const Model &model;
  std::map<std::string, Unsupported> unsupported;
  /// The first node of the main graph that is or holds one of those.
  const Node *firstUnsupported = nullptr;
  llvm::StringMap<Extent> functionExtents;
  std::vector<llvm::StringRef> callStack;
  int64_t depth = 0;
  /// Recursion, or nesting past the limit.
  std::string fault;
  Extent whole;
};

} // namespace gcomp::onnx

#endif // GCOMP_LIB_IMPORT_ONNX_SURVEY_H
