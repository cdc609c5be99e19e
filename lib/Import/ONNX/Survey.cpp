//===- Survey.cpp - What a model needs, before it is imported -------------===//

#include "Survey.h"

#include "Advice.h"
#include "OpTable.h"
#include "gcomp/Support/Limits.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace gcomp::onnx {

Survey::Survey(const Model &model, ArrayRef<std::string> roots) : model(model) {
  whole = visit(model.graph, roots, model.opset);
}

Survey::Extent Survey::visit(const Graph &graph, ArrayRef<std::string> roots,
                             int64_t opset) {
  llvm::SaveAndRestore nested(depth, depth + 1);
  if (depth > limits::maxBodyDepth && fault.empty())
    fault = llvm::formatv("subgraphs and function calls nest more than {0} "
                          "deep, which is the limit",
                          limits::maxBodyDepth);
  Extent total;
  for (const Node *node : LivePart(graph, roots).nodes) {
    if (!fault.empty())
      break;
    Extent part = visit(*node, opset);
    if (depth == 1 && !firstUnsupported && !unsupported.empty())
      firstUnsupported = node;
    total.nodes = std::min(total.nodes + part.nodes, limits::maxNodes + 1);
    total.needsUnsupported |= part.needsUnsupported;
  }
  return total;
}

Survey::Extent Survey::visit(const Node &node, int64_t opset) {
  Extent extent{1, false};
  if (!findOp(node.op, opset)) {
    auto function = model.functions.find(node.op);
    if (function != model.functions.end()) {
      extent = visitFunction(function->first(), function->second);
      ++extent.nodes;
    } else {
      Unsupported &entry = unsupported[node.op];
      if (entry.count == 0)
        entry = {0, node.name, explainUnsupportedOp(node.op, opset)};
      ++entry.count;
      extent.needsUnsupported = true;
    }
  }
  for (const Attribute &attribute : node.attributes) {
    if (!attribute.graph)
      continue;
    const Graph &body = *attribute.graph;
    Extent inner = visit(body, getOutputNames(body), opset);
    extent.nodes += inner.nodes;
    extent.needsUnsupported |= inner.needsUnsupported && node.op != "If";
  }
  return extent;
}

Survey::Extent Survey::visitFunction(StringRef op, const Function &function) {
  if (auto known = functionExtents.find(op); known != functionExtents.end())
    return known->second;
  if (auto first = llvm::find(callStack, op); first != callStack.end()) {
    fault = ("functions cannot be recursive, found " +
             llvm::join(first, callStack.end(), " -> ") + " -> " + op)
                .str();
    return {};
  }
  callStack.push_back(op);
  Extent extent =
      visit(function.body, getOutputNames(function.body), function.opset);
  callStack.pop_back();
  functionExtents[op] = extent;
  return extent;
}

LogicalResult Survey::check(Location file) const {
  if (!fault.empty())
    return emitError(file, fault);
  if (whole.needsUnsupported) {
    reportUnsupported(file);
    return failure();
  }
  if (whole.nodes > limits::maxNodes)
    return emitError(file) << "with its function calls expanded, the model has "
                              "more than "
                           << limits::maxNodes << " nodes, which is the limit";
  return success();
}

void Survey::reportUnsupported(Location file) const {
  InFlightDiagnostic error = emitError(file);
  error << "the model uses " << unsupported.size() << " unsupported op"
        << (unsupported.size() == 1 ? ":" : "s:");
  for (const auto &[op, entry] : unsupported)
    error << "\n  " << op << " (" << entry.count
          << (entry.count == 1 ? " node, '" : " nodes, the first '")
          << entry.firstNode << "'): " << entry.reason;
  if (std::string cut = adviseCut(model.graph, *firstUnsupported); !cut.empty())
    error << "\nyou can " << cut;
}

} // namespace gcomp::onnx
