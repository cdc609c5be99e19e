//===- GraphImporter.h - Turns ONNX graphs into graph ops -------*- C++ -*-===//

#ifndef GCOMP_LIB_IMPORT_ONNX_GRAPHIMPORTER_H
#define GCOMP_LIB_IMPORT_ONNX_GRAPHIMPORTER_H

#include "Budget.h"
#include "Labels.h"
#include "NodeBuilder.h"
#include "Sizes/SizeAnalysis.h"
#include "Sizes/SizeNames.h"
#include "Survey.h"
#include "gcomp/Dialect/Graph/Evaluator.h"
#include "gcomp/Support/Files.h"

namespace gcomp::onnx {

/// The names that one use of a graph sees.
struct Scope {
  /// The scope of a subgraph of `outer`.
  static Scope within(const Scope &outer);

  /// Nothing if `name` is not defined; null for an omitted function input.
  std::optional<mlir::Value> lookup(llvm::StringRef name) const;
  /// `attribute`, or what it refers to, which may be absent.
  const Attribute *resolve(const Attribute &attribute) const;

  const Scope *parent = nullptr;
  int64_t opset = 0;
  /// Inside a function: the attributes of the call, and the defaults.
  const llvm::StringMap<const Attribute *> *callAttributes = nullptr;
  const LivePart *live = nullptr;
  llvm::StringMap<mlir::Value> values;
};

/// One import of a model. It holds the first error back until it is destroyed,
/// so that what follows from a failure stays unsaid, and an attempt can be
/// withdrawn. No op that it built may be erased before then.
class GraphImporter {
public:
  GraphImporter(const Model &model, const Survey &survey,
                const ImportOptions &options, mlir::FileLineColLoc file,
                WeightFiles &files);
  GraphImporter(const GraphImporter &) = delete;
  GraphImporter &operator=(const GraphImporter &) = delete;
  ~GraphImporter();

  /// Builds what `roots` depend on, and gives their values; an empty name gives
  /// null. `scope` holds the graph's inputs. Errors without a node of their own
  /// are reported at the location of `builder`.
  std::optional<Values> importGraph(mlir::ImplicitLocOpBuilder &builder,
                                    const Graph &graph, Scope scope,
                                    llvm::ArrayRef<std::string> roots);
  /// Builds a subgraph of the node where `n` inserts, and gives the outputs
  /// that are `wanted`, with null for the rest. It leaves `n` as it was.
  std::optional<Values> importBody(NodeBuilder &n, const Graph &body,
                                   llvm::ArrayRef<mlir::Value> arguments,
                                   llvm::function_ref<bool(size_t)> wanted);

  /// A block to build a body in, before it is known whether an op will take it.
  mlir::Block *createScratchBlock();
  /// Withdraws the error, if there is one.
  std::optional<mlir::Diagnostic> takeError() {
    misfit = false;
    return std::exchange(firstError, std::nullopt);
  }
  /// Whether the error is that of a node whose operands do not fit it.
  bool hasMisfit() const { return misfit; }
  /// Gives `warning` at the end, if `op` is then part of the result.
  void warnIfKept(mlir::Operation *op, mlir::Diagnostic warning) {
    warnings.emplace_back(op, std::move(warning));
  }
  /// Must be the listener of the builder that importGraph() is given.
  Budget &getBudget() { return budget; }

  Labels &getLabels() { return labels; }
  SizeAnalysis &getAnalysis() { return analysis; }
  SizeNames &getNames() { return names; }
  const Node &getOutermostNode() const { return *outermostNode; }
  const Model &getModel() const { return model; }
  mlir::Location locate(const Node &node) const;
  llvm::Expected<graph::HostTensor> load(const StoredTensor &tensor);
  std::optional<graph::HostTensor> evaluate(mlir::Value value) {
    return evaluator.evaluate(value);
  }
  /// Why evaluate() gives nothing, and what the user can do about it,
  /// beginning with any `cure`.
  std::string explainUnknown(mlir::Value value, llvm::StringRef cure = "");

  /// See ImportOptions::training.
  const bool mayTrain;

private:
  mlir::LogicalResult defineInitializers(mlir::ImplicitLocOpBuilder &builder,
                                         const Graph &graph, Scope &scope);
  mlir::LogicalResult importNode(const mlir::OpBuilder &builder,
                                 const Node &node, Scope &scope);
  void callFunction(NodeBuilder &n, const Function &function);

  const Model &model;
  const Survey &survey;
  mlir::FileLineColLoc file;
  WeightFiles &files;
  mlir::Region scratch;
  graph::Evaluator evaluator;
  SizeAnalysis analysis{evaluator};
  SizeNames names;
  std::optional<mlir::Diagnostic> firstError;
  bool misfit = false;
  std::vector<std::pair<mlir::Operation *, mlir::Diagnostic>> warnings;
  mlir::DiagnosticEngine::HandlerID handler;
  Budget budget;
  Labels labels;
  int64_t depth = 0;
  /// The node of the main graph that is being imported.
  const Node *outermostNode = nullptr;
};

} // namespace gcomp::onnx

#endif // GCOMP_LIB_IMPORT_ONNX_GRAPHIMPORTER_H
