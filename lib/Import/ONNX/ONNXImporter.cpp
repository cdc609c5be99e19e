//===- ONNXImporter.cpp - An ONNX model as the function `main` ------------===//

#include "gcomp/Import/ONNX/ONNXImporter.h"

#include "GraphImporter.h"
#include "NarrowTypes.h"
#include "RandomState.h"
#include "Reader.h"
#include "gcomp/Dialect/Graph/Signature.h"

#include "mlir/IR/Iterators.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {
namespace {

class ONNXImporter : public Importer {
public:
  ONNXImporter(Model parsed, FileLineColLoc file, WeightFiles &files)
      : model(std::move(parsed)), file(file), files(files) {
    for (const StoredTensor &initializer : model.graph.initializers)
      initializerNames.insert(initializer.name);
  }

  ModelSummary summarize() override;
  std::set<std::string>
  findNeededInputs(ArrayRef<std::string> outputs) override;
  OwningOpRef<ModuleOp> import(const ImportOptions &options) override;

private:
  Type getElement(int64_t dataType) const {
    return getStoredType(file.getContext(), dataType);
  }
  std::vector<std::string> getRoots(ArrayRef<std::string> outputs) const {
    return outputs.empty() ? getOutputNames(model.graph) : outputs.vec();
  }
  void countContents(const Graph &graph, ModelSummary &summary) const;
  FailureOr<Type> getInputType(const ValueInfo &input,
                               const ImportOptions &options, bool needed) const;
  LogicalResult defineInputs(func::FuncOp main, GraphBuilder &builder,
                             const ImportOptions &options, Scope &scope) const;
  LogicalResult buildMain(func::FuncOp main, const ImportOptions &options);
  void dropIdleNarrowInputs(func::FuncOp main) const;

  Model model;
  FileLineColLoc file;
  WeightFiles &files;
  llvm::StringSet<> initializerNames;
};

} // namespace

void ONNXImporter::countContents(const Graph &graph,
                                 ModelSummary &summary) const {
  auto addWeight = [&](const StoredTensor &tensor) {
    Type element = getElement(tensor.dataType);
    if (element && isValidShape(tensor.shape))
      summary.weightBytes += product(tensor.shape) * elementBytes(element);
  };
  for (const StoredTensor &initializer : graph.initializers)
    addWeight(initializer);
  for (const Node &node : graph.nodes) {
    ++summary.opCounts[node.op];
    for (const Attribute &attribute : node.attributes) {
      if (attribute.tensor)
        addWeight(*attribute.tensor);
      if (attribute.graph)
        countContents(*attribute.graph, summary);
    }
  }
}

/// Exporters name some dimensions by a formula, as `past_length + 1`. Nothing
/// unless `dim` is one, of names for which `resolve` has a size.
static std::optional<Size>
parseFormula(StringRef dim,
             function_ref<std::optional<Size>(StringRef)> resolve) {
  bool hasNames = false;
  std::optional<Size> size = llvm::expectedToOptional(parseSize(
      dim,
      [&](StringRef name, const std::optional<Size> &) -> llvm::Expected<Size> {
        hasNames = true;
        if (std::optional<Size> found =
                name == dim ? std::nullopt : resolve(name))
          return *found;
        return makeError("not a dimension");
      }));
  return hasNames ? size : std::nullopt;
}

ModelSummary ONNXImporter::summarize() {
  const Graph &graph = model.graph;
  ModelSummary summary;
  for (const ValueInfo &input : graph.inputs) {
    summary.inputs.push_back({input.name, getElement(input.dataType),
                              input.shape,
                              initializerNames.contains(input.name)});
    summary.values.insert(input.name);
    if (input.shape)
      for (const ModelSummary::Dim &dim : *input.shape)
        summary.dims.insert(dim.name);
  }
  for (const ValueInfo &output : graph.outputs)
    summary.outputs.push_back(
        {output.name, getElement(output.dataType), output.shape});
  for (const StoredTensor &initializer : graph.initializers)
    summary.values.insert(initializer.name);
  for (const Node &node : graph.nodes)
    summary.values.insert(node.outputs.begin(), node.outputs.end());
  summary.values.erase("");
  summary.dims.erase("");
  auto findDim = [&](StringRef name) {
    return summary.dims.contains(name.str()) ? std::optional<Size>(1)
                                             : std::nullopt;
  };
  for (ModelSummary::Tensor &input : summary.inputs)
    if (input.shape)
      for (ModelSummary::Dim &dim : *input.shape)
        dim.needsNoFlag = parseFormula(dim.name, findDim).has_value();

  countContents(graph, summary);
  for (const auto &function : model.functions)
    countContents(function.second.body, summary);
  Survey survey(model, getOutputNames(graph));
  for (const auto &[op, entry] : survey.getUnsupported())
    summary.unsupportedOps[op] = entry.count;
  return summary;
}

std::set<std::string>
ONNXImporter::findNeededInputs(ArrayRef<std::string> outputs) {
  LivePart live(model.graph, getRoots(outputs));
  std::set<std::string> needed;
  // No size would help an input of an unsupported type; import() refuses it.
  for (const ValueInfo &input : model.graph.inputs)
    if (live.values.contains(input.name) && getElement(input.dataType))
      needed.insert(input.name);
  return needed;
}

/// Nothing while a size is open.
static std::optional<Sizes> resolveShape(const ValueInfo &input,
                                         const ImportOptions &options) {
  if (auto given = options.shapes.find(input.name);
      given != options.shapes.end())
    return given->second;
  if (!input.shape)
    return std::nullopt;
  Sizes shape;
  auto findDim = [&](StringRef name) {
    auto found = options.dims.find(name.str());
    return found == options.dims.end() ? std::nullopt
                                       : std::optional(found->second);
  };
  for (const ModelSummary::Dim &dim : *input.shape) {
    std::optional<Size> size =
        dim.size < 0 ? findDim(dim.name) : Size(dim.size);
    if (!size)
      size = parseFormula(dim.name, findDim);
    if (!size)
      return std::nullopt;
    shape.push_back(*size);
  }
  return shape;
}

/// Null for an input that cannot be in the signature, and is not `needed`.
FailureOr<Type> ONNXImporter::getInputType(const ValueInfo &input,
                                           const ImportOptions &options,
                                           bool needed) const {
  Type element = getElement(input.dataType);
  std::optional<Sizes> shape = resolveShape(input, options);
  if (element && shape && isValidShape(boundsOf(*shape)))
    return Type(getTensorType(*shape, element));
  if (!needed)
    return Type();
  InFlightDiagnostic error = emitError(file);
  error << "the input '" << input.name << "' ";
  if (!input.container.empty())
    return error << "is " << input.container
                 << ", which is not supported there; export the model with "
                    "tensors as its inputs";
  if (!element)
    return error << "has " << describeUnsupportedType(input.dataType);
  if (!shape)
    return error << "has a size that is still open; add --dim or --shape";
  return error << "has the shape " << formatSizes(*shape) << "; the limits are "
               << maxRank << " axes and " << maxElements << " elements";
}

static DictionaryAttr makeNameAttrs(Builder &builder, StringRef name) {
  return builder.getDictionaryAttr(
      builder.getNamedAttr(nameAttr, builder.getStringAttr(name)));
}

LogicalResult ONNXImporter::defineInputs(func::FuncOp main,
                                         GraphBuilder &builder,
                                         const ImportOptions &options,
                                         Scope &scope) const {
  LivePart live(model.graph, getRoots(options.outputs));
  SmallVector<DictionaryAttr> names;
  for (const ValueInfo &input : model.graph.inputs) {
    Value value;
    if (auto given = options.constants.find(input.name);
        given != options.constants.end()) {
      value = builder.constant(given->second);
    } else if (!initializerNames.contains(input.name)) {
      FailureOr<Type> type =
          getInputType(input, options, live.values.contains(input.name));
      if (failed(type))
        return failure();
      if (!*type)
        continue;
      value = main.front().addArgument(*type, file);
      names.push_back(makeNameAttrs(builder, input.name));
    }
    if (const NarrowType *narrow = NarrowType::find(input.dataType);
        value && narrow && live.values.contains(input.name))
      value = narrow->adopt(builder, value);
    if (value && !scope.values.try_emplace(input.name, value).second)
      return emitError(file) << "two inputs are named '" << input.name << "'";
  }
  main.setType(builder.getFunctionType(main.front().getArgumentTypes(), {}));
  main.setAllArgAttrs(names);
  return success();
}

LogicalResult ONNXImporter::buildMain(func::FuncOp main,
                                      const ImportOptions &options) {
  std::vector<std::string> roots = getRoots(options.outputs);
  if (roots.empty() || llvm::is_contained(roots, ""))
    return emitError(file) << "the graph has no outputs, or one without a "
                              "name; choose some with --output";
  Survey survey(model, roots);
  GraphBuilder builder(file, OpBuilder::atBlockEnd(main.addEntryBlock()));
  Scope scope;
  scope.opset = model.opset;
  if (failed(survey.check(file)) ||
      failed(defineInputs(main, builder, options, scope)))
    return failure();

  GraphImporter importer(model, survey, options, file, files);
  builder.setListener(&importer.getBudget());
  std::optional<Values> results =
      importer.importGraph(builder, model.graph, std::move(scope), roots);
  if (!results)
    return failure();
  SmallVector<DictionaryAttr> names;
  for (auto [name, result] : llvm::zip_equal(roots, *results)) {
    result = unwrapNarrow(result);
    if (!isTensor(result.getType()))
      return emitError(file)
             << "the output '" << name << "' is " << describe(result)
             << ", which is not supported there; choose tensors with --output";
    names.push_back(makeNameAttrs(builder, name));
  }
  func::ReturnOp::create(builder, *results);
  main.setType(builder.getFunctionType(main.getArgumentTypes(),
                                       ValueRange(*results).getTypes()));
  main.setAllResultAttrs(names);
  for (auto [i, result] : llvm::enumerate(*results))
    if (ArrayAttr labels = importer.getLabels().find(result);
        labels && !labels.empty())
      main.setResultAttr(i, labelsAttr, labels);
  return success();
}

/// A graph that uses no narrow type has no parameter of one. Such a graph
/// compiled before these types did, and its signature must not change.
void ONNXImporter::dropIdleNarrowInputs(func::FuncOp main) const {
  WalkResult search = main.walk([](UnrealizedConversionCastOp op) {
    return llvm::any_of(op.getResults(), NarrowType::of)
               ? WalkResult::interrupt()
               : WalkResult::advance();
  });
  if (search.wasInterrupted())
    return;
  llvm::StringSet<> narrow;
  for (const ValueInfo &input : model.graph.inputs)
    if (NarrowType::find(input.dataType))
      narrow.insert(input.name);
  llvm::BitVector idle;
  for (BlockArgument input : main.getArguments())
    idle.push_back(input.use_empty() &&
                   narrow.contains(main.getArgAttrOfType<StringAttr>(
                       input.getArgNumber(), nameAttr)));
  (void)main.eraseArguments(idle);
}

OwningOpRef<ModuleOp> ONNXImporter::import(const ImportOptions &options) {
  OwningOpRef<ModuleOp> module = ModuleOp::create(file);
  OpBuilder builder = OpBuilder::atBlockEnd(module->getBody());
  auto main = func::FuncOp::create(builder, file, "main",
                                   builder.getFunctionType({}, {}));
  if (failed(buildMain(main, options)))
    return nullptr;
  dropIdleNarrowInputs(main);
  // Shape arithmetic has done its work.
  main.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isOpTriviallyDead(op))
      op->erase();
  });
  threadRandomState(main);
  return module;
}

static std::unique_ptr<Importer>
adopt(std::optional<Model> model, FileLineColLoc file, WeightFiles &files) {
  if (!model)
    return nullptr;
  return std::make_unique<ONNXImporter>(std::move(*model), file, files);
}

} // namespace gcomp::onnx

namespace gcomp {

std::unique_ptr<Importer> createONNXImporter(MLIRContext *context,
                                             const MappedFile &file,
                                             WeightFiles &files) {
  auto loc = FileLineColLoc::get(context, file->getBufferIdentifier(), 0, 0);
  return onnx::adopt(onnx::readBinary(file->getBuffer(), loc), loc, files);
}

std::unique_ptr<Importer> createONNXImporter(MLIRContext *context,
                                             const json::Document &document,
                                             StringRef path,
                                             WeightFiles &files) {
  auto loc = FileLineColLoc::get(context, path, 0, 0);
  return onnx::adopt(onnx::readJSON(document, loc), loc, files);
}

} // namespace gcomp
