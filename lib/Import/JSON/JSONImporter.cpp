//===- JSONImporter.cpp - From a JSON graph to a module -------------------===//
//
// A call's result types are those that its callee's nodes infer, so functions
// are built callees first.
//
//===----------------------------------------------------------------------===//

#include "NodeBuilder.h"
#include "Selection.h"
#include "TypeParser.h"

#include "gcomp/Dialect/Graph/GraphDialect.h"
#include "gcomp/Dialect/Graph/Signature.h"
#include "gcomp/Import/JSON/JSONGraph.h"
#include "gcomp/Support/Limits.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace gcomp::json {
namespace {

using Dims = std::vector<ModelSummary::Dim>;

class JSONImporter : public Importer {
public:
  JSONImporter(MLIRContext *context, Syntax read, WeightFiles &files)
      : context(context), syntax(std::move(read)), files(files),
        constants(context, *syntax.document, files) {
    for (const Function &function : syntax.functions)
      addNames(selectAll(function), names);
  }

  ModelSummary summarize() override;
  std::set<std::string> findNeededInputs(ArrayRef<std::string>) override;
  std::set<std::string> findNeededDims(ArrayRef<std::string>) override;
  OwningOpRef<ModuleOp> import(const ImportOptions &options) override;

private:
  void addNames(const Selection &part, SizeNames &found) const;
  ModelSummary::Export describeEntry(const Function &function) const;
  int64_t countWeightBytes() const;

  MLIRContext *context;
  Syntax syntax;
  WeightFiles &files;
  ConstantReader constants;
  /// Those of the whole file.
  SizeNames names;
};

/// One import.
class ModuleBuilder {
public:
  ModuleBuilder(MLIRContext *context, const Syntax &syntax,
                const ImportOptions &options, graph::NameResolver resolve,
                ConstantReader &constants);

  OwningOpRef<ModuleOp> build();

private:
  enum class Progress : uint8_t { Waiting, Started, Built };
  struct Job {
    Selection part;
    func::FuncOp op;
    Progress progress = Progress::Waiting;
    /// This is the entry that the options apply to.
    bool isMain = false;
  };

  void addJob(Selection part, StringRef name, bool isEntry);
  func::FuncOp require(FunctionId id, Location call);
  void reportCycle(FunctionId id, Location call);
  LogicalResult buildFunction(Job &job);

  const Syntax &syntax;
  const ImportOptions &options;
  BuildContext shared;
  OwningOpRef<ModuleOp> module;
  /// By FunctionId, then perhaps `main` once more.
  std::vector<Job> jobs;
  /// The started jobs; each calls the next.
  std::vector<FunctionId> callers;
};

} // namespace

static void walk(const Selection &part,
                 function_ref<void(const Node &)> visit) {
  for (const Node *node : part.nodes)
    walk(*node, visit);
}

/// For a type that has been checked.
static Type describeType(MLIRContext *context, const Value &text,
                         SizeNames &names, Dims &axes) {
  return llvm::cantFail(
      describeType(context, text.getString().value_or(""), names, axes));
}

//===----------------------------------------------------------------------===//
// ModuleBuilder
//===----------------------------------------------------------------------===//

ModuleBuilder::ModuleBuilder(MLIRContext *context, const Syntax &syntax,
                             const ImportOptions &options,
                             graph::NameResolver resolve,
                             ConstantReader &constants)
    : syntax(syntax), options(options),
      shared(context, *syntax.document, resolve, constants),
      module(ModuleOp::create(
          syntax.document->locate(syntax.document->getRoot()))) {
  shared.getCallee = [this](FunctionId id, Location call) {
    return require(id, call);
  };
}

void ModuleBuilder::addJob(Selection part, StringRef name, bool isEntry) {
  auto op =
      func::FuncOp::create(shared.document.locate(*part.function->body.source),
                           name, FunctionType::get(shared.context, {}, {}));
  if (!isEntry)
    op.setPrivate();
  module->push_back(op);
  jobs.push_back({std::move(part), op, Progress::Waiting, name == "main"});
}

LogicalResult ModuleBuilder::buildFunction(Job &job) {
  const Function &function = *job.part.function;
  Block *block = job.op.addEntryBlock();
  NodeBuilder nodes(shared, function, block);
  OpBuilder builder = OpBuilder::atBlockEnd(block);
  auto named = [&](StringRef name) {
    return NamedAttrList(
        builder.getNamedAttr(graph::nameAttr, builder.getStringAttr(name)));
  };

  SmallVector<DictionaryAttr> inputAttributes;
  for (const Parameter &input : function.body.inputs) {
    auto constant = options.constants.find(input.name.str());
    if (job.isMain && constant != options.constants.end()) {
      nodes.bindConstant(input, constant->second);
      continue;
    }
    SizeNames names;
    Dims axes;
    if (!job.part.neededInputs[input.id])
      describeType(shared.context, *input.type, names, axes);
    if (llvm::any_of(names.all, [&](const std::string &name) {
          return !llvm::expectedToOptional(shared.resolve(name, std::nullopt));
        }))
      continue;
    Type type = shared.getType(*input.type);
    if (!type)
      return failure();
    nodes.bind(input.id,
               block->addArgument(type, shared.document.locate(*input.type)));
    inputAttributes.push_back(named(input.name).getDictionary(shared.context));
  }
  for (const Node *node : job.part.nodes)
    if (failed(nodes.build(*node)))
      return failure();

  SmallVector<mlir::Value> results;
  SmallVector<DictionaryAttr> resultAttributes;
  for (const Result &result : job.part.results) {
    results.push_back(nodes.lookup(result.id));
    NamedAttrList attributes = named(result.name);
    if (result.state != none && job.op.isPublic()) {
      auto input = dyn_cast<BlockArgument>(nodes.lookup(result.state));
      if (!input)
        return emitError(job.op.getLoc())
               << "'" << function.valueNames[result.state]
               << "' is a state, so it cannot be a constant";
      attributes.append(graph::stateAttr,
                        builder.getI64IntegerAttr(input.getArgNumber()));
    }
    SmallVector<Attribute> labels;
    for (const json::Value &label : result.labels)
      labels.push_back(
          label.getInt() ? Attribute(builder.getI64IntegerAttr(*label.getInt()))
                         : builder.getStringAttr(*label.getString()));
    if (!labels.empty())
      attributes.append(graph::labelsAttr, builder.getArrayAttr(labels));
    resultAttributes.push_back(attributes.getDictionary(shared.context));
  }
  func::ReturnOp::create(builder, job.op.getLoc(), results);
  job.op.setFunctionType(builder.getFunctionType(
      block->getArgumentTypes(), ValueRange(results).getTypes()));
  job.op.setAllArgAttrs(inputAttributes);
  job.op.setAllResultAttrs(resultAttributes);
  return success();
}

void ModuleBuilder::reportCycle(FunctionId id, Location call) {
  InFlightDiagnostic error = emitError(call);
  error << "recursion is not supported: ";
  for (auto caller = llvm::find(callers, id); caller != callers.end(); ++caller)
    error << jobs[*caller].part.function->name << " -> ";
  error << jobs[id].part.function->name;
}

/// Builds a function after those that it calls, without recursing along calls.
/// Only a callee that shares its name with a value is left to be required when
/// that value turns out not to be a closure.
func::FuncOp ModuleBuilder::require(FunctionId id, Location call) {
  if (jobs[id].progress == Progress::Built)
    return jobs[id].op;
  llvm::SaveAndRestore nested(shared.depth, shared.depth + 1);
  if (shared.depth > limits::maxBodyDepth) {
    emitError(call) << "too many nested calls go to a function that shares "
                       "its name with a value; rename those values";
    return {};
  }

  struct Step {
    FunctionId id;
    Location call;
    bool calleesAreBuilt;
  };
  SmallVector<Step> steps = {{id, call, false}};
  while (!steps.empty()) {
    Step step = steps.pop_back_val();
    Job &job = jobs[step.id];
    if (step.calleesAreBuilt) {
      if (failed(buildFunction(job)))
        return {};
      job.progress = Progress::Built;
      callers.pop_back();
    } else if (job.progress == Progress::Started) {
      reportCycle(step.id, step.call);
      return {};
    } else if (job.progress == Progress::Waiting) {
      job.progress = Progress::Started;
      callers.push_back(step.id);
      steps.push_back({step.id, step.call, true});
      walk(job.part, [&](const Node &node) {
        if (node.calleeFunction != none && node.calleeValue == none)
          steps.push_back({node.calleeFunction,
                           shared.document.locate(*node.source), false});
      });
    }
  }
  return jobs[id].op;
}

OwningOpRef<ModuleOp> ModuleBuilder::build() {
  bool mainIsCalled = false;
  llvm::StringSet<> names;
  for (const Function &function : syntax.functions) {
    names.insert(function.name);
    walk(selectAll(function), [&](const Node &node) {
      mainIsCalled |= syntax.main != none && node.calleeFunction == syntax.main;
    });
  }
  // Flags change the signature of `main`, so its callers get a copy.
  std::string copyName = "main.called";
  while (names.contains(copyName))
    copyName += "_";
  for (const Function &function : syntax.functions) {
    if (function.name != "main")
      addJob(selectAll(function), function.name, function.isEntry);
    else if (mainIsCalled)
      addJob(selectAll(function), copyName, false);
    else
      addJob(selectOutputs(syntax, options.outputs), "main", true);
  }
  if (mainIsCalled)
    addJob(selectOutputs(syntax, options.outputs), "main", true);

  for (auto [id, job] : llvm::enumerate(jobs))
    if ((job.op.isPublic() || options.outputs.empty()) &&
        !require(static_cast<FunctionId>(id), job.op.getLoc()))
      return {};
  for (Job &job : jobs)
    if (job.progress != Progress::Built)
      job.op.erase();
  return std::move(module);
}

//===----------------------------------------------------------------------===//
// JSONImporter
//===----------------------------------------------------------------------===//

void JSONImporter::addNames(const Selection &part, SizeNames &found) const {
  llvm::DenseSet<StringRef> seen;
  auto addType = [&](const Value *text) {
    Dims axes;
    if (text && seen.insert(text->getString().value_or("")).second)
      describeType(context, *text, found, axes);
  };
  for (const Parameter &input : part.function->body.inputs)
    if (part.neededInputs[input.id])
      addType(input.type);
  walk(part, [&](const Node &node) {
    addType(findKey(*node.source, "type"));
    for (const AttributeSpec &spec : node.spec->attributes)
      if (const Value *value = findKey(*node.source, spec.name);
          value && spec.kind != AttributeKind::Tensor)
        for (const Value &entry : getEntries(spec, *value))
          if (entry.getString())
            llvm::cantFail(describeSize(*entry.getString(), found));
    for (const Body &body : node.bodies)
      for (const Parameter &input : body.inputs)
        addType(input.type);
  });
}

int64_t JSONImporter::countWeightBytes() const {
  // A look at a file that is never used must not put it in the depfile.
  WeightFiles unrecorded = files;
  ConstantReader reader(context, *syntax.document, unrecorded);
  int64_t bytes = 0;
  for (const Function &function : syntax.functions) {
    walk(selectAll(function), [&](const Node &node) {
      Type type;
      SizeNames unused;
      Dims axes;
      if (const Value *text = findKey(*node.source, "type"))
        type = describeType(context, *text, unused, axes);
      else if (findKey(*node.source, "file"))
        if (auto data = llvm::expectedToOptional(reader.readFile(*node.source)))
          type = data->getType();
      if (type && graph::isTensor(type))
        bytes += graph::tensorBytes(type);
    });
  }
  return bytes;
}

ModelSummary::Export
JSONImporter::describeEntry(const Function &function) const {
  ModelSummary::Export entry{function.name.str(), {}, {}};
  for (const Parameter &input : function.body.inputs) {
    SizeNames unused;
    Dims dims;
    auto tensor = dyn_cast<RankedTensorType>(
        describeType(context, *input.type, unused, dims));
    for (ModelSummary::Dim &dim : dims)
      dim.needsNoFlag |= names.ranges.contains(dim.name);
    entry.inputs.push_back({input.name.str(),
                            tensor ? tensor.getElementType() : Type(),
                            tensor ? dims : Dims()});
  }
  for (const Result &result : function.body.outputs)
    entry.outputs.push_back({result.name.str(), {}, std::nullopt});
  return entry;
}

ModelSummary JSONImporter::summarize() {
  ModelSummary summary;
  summary.weightBytes = countWeightBytes();
  summary.dims = names.all;
  for (const Function &function : syntax.functions) {
    walk(selectAll(function), [&](const Node &node) {
      ++summary.opCounts[node.spec->name.str()];
      SizeNames defined;
      if (node.spec->name == "define_size")
        consumeError(describeSize(stringAt(*node.source, "size"), defined));
      for (const std::string &name : defined.all)
        summary.dims.erase(name);
    });
    if (function.isEntry && function.name != "main")
      summary.exports.push_back(describeEntry(function));
  }
  summary.hasMain = syntax.main != none;
  if (!summary.hasMain)
    return summary;

  const Function &main = syntax.functions[syntax.main];
  ModelSummary::Export entry = describeEntry(main);
  summary.inputs = std::move(entry.inputs);
  summary.outputs = std::move(entry.outputs);
  for (const Parameter &input : main.body.inputs)
    summary.values.emplace(input.name);
  for (const Node &node : main.body.nodes)
    for (int32_t i = 0; i < node.outputCount; ++i)
      summary.values.emplace(main.valueNames[node.firstOutput + i]);
  for (const Result &result : main.body.outputs)
    summary.values.emplace(result.name);
  return summary;
}

std::set<std::string>
JSONImporter::findNeededInputs(ArrayRef<std::string> outputs) {
  std::set<std::string> names;
  if (syntax.main == none)
    return names;
  Selection part = selectOutputs(syntax, outputs);
  for (const Parameter &input : part.function->body.inputs)
    if (part.neededInputs[input.id])
      names.emplace(input.name);
  return names;
}

std::set<std::string>
JSONImporter::findNeededDims(ArrayRef<std::string> outputs) {
  std::vector<Selection> pending;
  for (const Function &function : syntax.functions) {
    if (function.name == "main")
      pending.push_back(selectOutputs(syntax, outputs));
    else if (function.isEntry || outputs.empty())
      pending.push_back(selectAll(function));
  }
  SizeNames found;
  std::vector<bool> called(syntax.functions.size());
  while (!pending.empty()) {
    Selection part = std::move(pending.back());
    pending.pop_back();
    addNames(part, found);
    walk(part, [&](const Node &node) {
      if (node.calleeFunction == none || called[node.calleeFunction])
        return;
      called[node.calleeFunction] = true;
      pending.push_back(selectAll(syntax.functions[node.calleeFunction]));
    });
  }
  std::erase_if(found.all, [&](const std::string &name) {
    return names.ranges.contains(name);
  });
  return found.all;
}

OwningOpRef<ModuleOp> JSONImporter::import(const ImportOptions &options) {
  auto resolve = [&](StringRef name, std::optional<graph::Size> range) {
    if (auto first = names.ranges.find(name.str());
        !range && first != names.ranges.end())
      range = first->second;
    return options.resolve(name, range);
  };
  return ModuleBuilder(context, syntax, options, resolve, constants).build();
}

} // namespace gcomp::json

std::unique_ptr<gcomp::Importer>
gcomp::openJSONGraph(MLIRContext *context,
                     std::unique_ptr<json::Document> document,
                     WeightFiles &files) {
  std::optional<json::Syntax> syntax =
      json::readSyntax(context, std::move(document));
  if (!syntax)
    return nullptr;
  return std::make_unique<json::JSONImporter>(context, std::move(*syntax),
                                              files);
}
