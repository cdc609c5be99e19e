//===- GraphImporter.cpp - Turns ONNX graphs into graph ops ---------------===//
//
// A function is expanded at each call, since its shapes, and often its
// constants, differ from call to call. Only what that call needs is built.
//
//===----------------------------------------------------------------------===//

#include "GraphImporter.h"

#include "Advice.h"
#include "NarrowTypes.h"
#include "OpTable.h"
#include "Weights.h"
#include "gcomp/Support/Limits.h"
#include "gcomp/Support/Locations.h"
#include "gcomp/Support/Suggest.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

Scope Scope::within(const Scope &outer) {
  Scope scope;
  scope.parent = &outer;
  scope.opset = outer.opset;
  scope.callAttributes = outer.callAttributes;
  return scope;
}

std::optional<Value> Scope::lookup(StringRef name) const {
  for (const Scope *scope = this; scope; scope = scope->parent)
    if (auto found = scope->values.find(name); found != scope->values.end())
      return found->second;
  return std::nullopt;
}

const Attribute *Scope::resolve(const Attribute &attribute) const {
  if (attribute.reference.empty())
    return &attribute;
  return callAttributes ? callAttributes->lookup(attribute.reference) : nullptr;
}

GraphImporter::GraphImporter(const Model &model, const Survey &survey,
                             const ImportOptions &options, FileLineColLoc file,
                             WeightFiles &files)
    : mayTrain(options.training), model(model), survey(survey), file(file),
      files(files), names(options),
      handler(file.getContext()->getDiagEngine().registerHandler(
          [this](Diagnostic &diagnostic) {
            if (!firstError)
              firstError = std::move(diagnostic);
          })) {}

GraphImporter::~GraphImporter() {
  DiagnosticEngine &engine = file.getContext()->getDiagEngine();
  engine.eraseHandler(handler);
  if (firstError) {
    engine.emit(std::move(*firstError));
    return;
  }
  // A function or an unrolled loop may have many copies of one node.
  DenseSet<Location> warned;
  for (auto &[op, warning] : warnings)
    if (!scratch.isAncestor(op->getParentRegion()) &&
        warned.insert(warning.getLocation()).second)
      engine.emit(std::move(warning));
}

Location GraphImporter::locate(const Node &node) const {
  return NameLoc::get(
      StringAttr::get(file.getContext(),
                      "node '" + node.name + "' (" + node.op + ")"),
      NameLoc::get(StringAttr::get(file.getContext(), node.name), file));
}

llvm::Expected<HostTensor> GraphImporter::load(const StoredTensor &tensor) {
  return loadTensor(file.getContext(), tensor, files);
}

Block *GraphImporter::createScratchBlock() { return &scratch.emplaceBlock(); }

std::string GraphImporter::explainUnknown(Value value, StringRef cure) {
  return onnx::explainUnknown(value, model.graph, *outermostNode, cure);
}

static void checkAgainstEntry(NodeBuilder &n, const OpEntry &entry) {
  n.expect(n.inputCount() <= entry.maxInputs,
           "at most " + Twine(entry.maxInputs) + " inputs, found " +
               Twine(n.inputCount()));
  auto known = llvm::split(entry.attributes, ' ');
  llvm::StringSet<> seen;
  for (const Attribute &attribute : n.getNode().attributes) {
    // ONNX leaves names that begin with two underscores to tools.
    if (!llvm::is_contained(known, attribute.name) &&
        !attribute.name.starts_with("__"))
      n.fail("has the unknown attribute '" + attribute.name + "'" +
             suggest(attribute.name, known));
    if (!seen.insert(attribute.name).second)
      n.fail("has the attribute '" + attribute.name + "' twice");
  }
}

static void convert(NodeBuilder &n, const OpEntry &entry) {
  if (!convertIfNarrow(n, entry))
    entry.convert(n);
}

/// The names of the outputs of `graph`; empty for those that are not wanted.
static std::vector<std::string>
chooseOutputs(const Graph &graph, function_ref<bool(size_t)> wanted) {
  std::vector<std::string> names = getOutputNames(graph);
  for (auto [i, name] : llvm::enumerate(names))
    if (!wanted(i))
      name.clear();
  return names;
}

void GraphImporter::callFunction(NodeBuilder &n, const Function &function) {
  const Graph &body = function.body;
  llvm::StringMap<const Attribute *> attributes;
  for (const Attribute &attribute : function.defaults)
    attributes[attribute.name] = &attribute;
  for (const Attribute &attribute : n.getNode().attributes)
    if (const Attribute *value = n.getScope().resolve(attribute))
      attributes[attribute.name] = value;
  for (const auto &entry : attributes)
    if (entry.second->graph && !findCaptures(*entry.second->graph).empty())
      n.fail("passes the function a graph that captures values, which is not "
             "supported");
  if (!n.expect(n.inputCount() <= body.inputs.size(),
                "at most " + Twine(body.inputs.size()) + " inputs, found " +
                    Twine(n.inputCount())))
    return;

  Scope scope;
  scope.opset = function.opset;
  scope.callAttributes = &attributes;
  for (auto [i, input] : llvm::enumerate(body.inputs))
    scope.values[input.name] = n.has(i) ? n.anyInput(i) : Value();
  std::optional<Values> results;
  markCall(n, n.getLoc(), [&] {
    results =
        importGraph(n, body, std::move(scope),
                    chooseOutputs(body, [&](size_t i) { return n.wants(i); }));
  });
  if (results) {
    n.yield(*results);
    return;
  }
  n.fail();
  if (firstError && firstError->getLocation() != n.getLoc())
    firstError->attachNote(n.getLoc()) << "in the function that this calls";
}

LogicalResult GraphImporter::importNode(const OpBuilder &builder,
                                        const Node &node, Scope &scope) {
  if (depth == 1)
    outermostNode = &node;
  NodeBuilder n(builder, *this, scope, node);
  if (const OpEntry *entry = findOp(node.op, scope.opset)) {
    checkAgainstEntry(n, *entry);
    if (!n.failed())
      labels.convert(n, [&] { convert(n, *entry); });
  } else if (auto function = model.functions.find(node.op);
             function != model.functions.end()) {
    callFunction(n, function->second);
  } else if (survey.getUnsupported().contains(node.op)) {
    survey.reportUnsupported(file);
    n.fail();
  } else {
    n.fail("is not supported: " + explainUnsupportedOp(node.op, scope.opset));
  }

  n.settleResults();
  ArrayRef<Value> results = n.getResults();
  for (auto [i, name] : llvm::enumerate(node.outputs)) {
    if (!n.wants(i))
      continue;
    if (i >= results.size() || !results[i])
      n.fail("has no output at position " + Twine(i) + " to be '" + name + "'");
    else if (!scope.values.try_emplace(name, results[i]).second)
      n.fail("defines '" + name + "', which is defined already");
  }
  misfit |= n.isMisfit();
  return failure(n.failed());
}

LogicalResult GraphImporter::defineInitializers(ImplicitLocOpBuilder &builder,
                                                const Graph &graph,
                                                Scope &scope) {
  GraphBuilder constants(file, builder);
  llvm::StringSet<> seen;
  for (const StoredTensor &tensor : graph.initializers) {
    if (!scope.live->values.contains(tensor.name))
      continue;
    auto refuse = [&](const Twine &reason) {
      return builder.emitError("the initializer '" + tensor.name + "' " +
                               reason);
    };
    if (!seen.insert(tensor.name).second)
      return refuse("is defined twice");
    // It is only the default of an input of the same name.
    if (scope.values.contains(tensor.name))
      continue;
    if (tensor.dataType == static_cast<int64_t>(DataType::String)) {
      scope.values[tensor.name] =
          labels.makeStrings(constants, tensor.shape, tensor.strings);
      if (constants.failed())
        return failure();
      continue;
    }
    llvm::Expected<HostTensor> data = load(tensor);
    if (!data)
      return refuse(toString(data.takeError()));
    Value value = constants.constant(*data);
    const NarrowType *narrow = NarrowType::find(tensor.dataType);
    scope.values[tensor.name] = narrow ? narrow->wrap(constants, value) : value;
  }
  return success();
}

std::optional<Values> GraphImporter::importGraph(ImplicitLocOpBuilder &builder,
                                                 const Graph &graph,
                                                 Scope scope,
                                                 ArrayRef<std::string> roots) {
  llvm::SaveAndRestore nested(depth, depth + 1);
  if (depth > limits::maxBodyDepth) {
    builder.emitError() << "subgraphs and function calls nest more than "
                        << limits::maxBodyDepth << " deep, which is the limit";
    return std::nullopt;
  }
  LivePart live(graph, roots);
  scope.live = &live;
  names.openBlocks.push_back(builder.getInsertionBlock());
  llvm::scope_exit close([&] { names.openBlocks.pop_back(); });
  if (failed(budget.spend(1, builder.getLoc())) ||
      failed(defineInitializers(builder, graph, scope)))
    return std::nullopt;
  for (const Node *node : live.nodes)
    if (failed(budget.spend(1, builder.getLoc())) ||
        failed(importNode(builder, *node, scope)))
      return std::nullopt;

  Values results;
  for (const std::string &name : roots) {
    results.push_back(name.empty() ? Value()
                                   : scope.lookup(name).value_or(Value()));
    if (!name.empty() && !results.back()) {
      builder.emitError() << "nothing defines the output '" << name << "'";
      return std::nullopt;
    }
  }
  return results;
}

std::optional<Values>
GraphImporter::importBody(NodeBuilder &n, const Graph &body,
                          ArrayRef<Value> arguments,
                          function_ref<bool(size_t)> wanted) {
  if (llvm::is_contained(getOutputNames(body), "")) {
    n.emitError("has a subgraph with an output that has no name");
    return std::nullopt;
  }
  // Old files list a subgraph's initializers as further inputs.
  auto hasDefault = [&](const ValueInfo &input) {
    return llvm::any_of(body.initializers, [&](const StoredTensor &tensor) {
      return tensor.name == input.name;
    });
  };
  if (body.inputs.size() < arguments.size() ||
      !llvm::all_of(llvm::drop_begin(body.inputs, arguments.size()),
                    hasDefault)) {
    n.emitError() << "expects a subgraph with " << arguments.size()
                  << " inputs, found " << body.inputs.size();
    return std::nullopt;
  }
  Scope scope = Scope::within(n.getScope());
  for (auto [input, argument] : llvm::zip(body.inputs, arguments))
    scope.values[input.name] = argument;
  std::optional<Values> results =
      importGraph(n, body, std::move(scope), chooseOutputs(body, wanted));
  for (Value result : results.value_or(Values())) {
    if (result && labels.findStrings(result)) {
      n.emitError("has a subgraph that gives strings, which is not supported");
      return std::nullopt;
    }
    if (const NarrowType *narrow = NarrowType::of(result)) {
      n.emitError(
          "has a subgraph that gives " +
          describeUnsupportedType(static_cast<int64_t>(narrow->dataType)));
      return std::nullopt;
    }
  }
  return results;
}

} // namespace gcomp::onnx
