//===- TextImporter.cpp - Applies the flags to parsed text ----------------===//

#include "Parse.h"

#include "gcomp/Dialect/Graph/Signature.h"
#include "gcomp/Dialect/Graph/TensorOps.h"
#include "gcomp/Import/Names.h"
#include "gcomp/Import/Text/TextGraph.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/BitVector.h"

using namespace mlir;

namespace gcomp {
namespace {

/// Each size in text is fixed or has a range, so every input is ready and
/// nothing is pruned here.
class TextImporter : public Importer {
public:
  explicit TextImporter(OwningOpRef<ModuleOp> parsed)
      : parsed(std::move(parsed)) {}

  ModelSummary summarize() override;
  std::set<std::string> findNeededInputs(ArrayRef<std::string>) override {
    return {};
  }
  OwningOpRef<ModuleOp> import(const ImportOptions &options) override;

private:
  OwningOpRef<ModuleOp> parsed;
};

} // namespace

static StringRef getResultName(func::FuncOp function, unsigned position) {
  return function.getResultAttrOfType<StringAttr>(position, graph::nameAttr);
}

/// What --output can name. A result's own name goes before that of a value.
static llvm::StringMap<Value> findNamedValues(func::FuncOp main) {
  llvm::StringMap<Value> values;
  for (auto [i, value] : llvm::enumerate(main.front().back().getOperands()))
    values.try_emplace(getResultName(main, i), value);
  for (Value input : main.getArguments())
    values.try_emplace(getValueName(input), input);
  for (Operation &op : main.front())
    for (Value output : op.getResults())
      values.try_emplace(getValueName(output), output);
  values.erase("");
  return values;
}

static ModelSummary::Tensor describe(StringRef name, Type type) {
  std::vector<ModelSummary::Dim> dims;
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return {name.str(), {}, dims};
  for (const graph::Size &size : graph::sizesOf(tensor)) {
    StringRef own = size.getName();
    if (size.isFixed())
      dims.push_back({size.highest(), ""});
    else
      dims.push_back({-1, own.empty() ? size.str() : own.str(), true});
  }
  return {name.str(), tensor.getElementType(), dims};
}

static ModelSummary::Export describeEntry(func::FuncOp function) {
  ModelSummary::Export entry{function.getName().str(), {}, {}};
  for (Value input : function.getArguments())
    entry.inputs.push_back(describe(getValueName(input), input.getType()));
  for (auto [i, type] : llvm::enumerate(function.getResultTypes()))
    entry.outputs.push_back(describe(getResultName(function, i), type));
  return entry;
}

ModelSummary TextImporter::summarize() {
  ModelSummary summary;
  parsed->walk([&](Operation *op) {
    if (isa<ModuleOp, func::FuncOp>(op) ||
        op->hasTrait<OpTrait::IsTerminator>())
      return;
    ++summary.opCounts[op->getName().stripDialect().str()];
    if (auto constant = dyn_cast<graph::ConstantOp>(op))
      summary.weightBytes += graph::tensorBytes(constant.getType());
  });
  auto main = parsed->lookupSymbol<func::FuncOp>("main");
  SymbolTableCollection symbols;
  for (auto function : parsed->getOps<func::FuncOp>()) {
    if (!function.isPublic())
      continue;
    for (const graph::Size &size : graph::findGivenSizes(function, symbols))
      summary.dims.emplace(size.getName());
    if (function != main)
      summary.exports.push_back(describeEntry(function));
  }
  summary.hasMain = main != nullptr;
  if (!main)
    return summary;
  ModelSummary::Export signature = describeEntry(main);
  summary.inputs = std::move(signature.inputs);
  summary.outputs = std::move(signature.outputs);
  for (const auto &entry : findNamedValues(main))
    summary.values.emplace(entry.getKey());
  return summary;
}

/// Flags change the signature of `main`, so its callers get a copy.
static void separateCallers(ModuleOp module, func::FuncOp main) {
  auto name = FlatSymbolRefAttr::get(main);
  bool isCalled = false;
  module.walk(
      [&](Operation *op) { isCalled |= op->getAttr("callee") == name; });
  if (!isCalled)
    return;
  func::FuncOp copy = main.clone();
  copy.setName("main.called");
  copy.setPrivate();
  auto copyName = FlatSymbolRefAttr::get(SymbolTable(module).insert(copy));
  module.walk([&](Operation *op) {
    if (op->getAttr("callee") == name)
      op->setAttr("callee", copyName);
  });
}

static void selectOutputs(func::FuncOp main, ArrayRef<std::string> outputs) {
  Builder builder(main);
  llvm::StringMap<Value> named = findNamedValues(main);
  SmallVector<Value> results;
  SmallVector<DictionaryAttr> attributes;
  llvm::StringMap<Attribute> labels;
  for (unsigned i = 0; i < main.getNumResults(); ++i)
    labels.try_emplace(getResultName(main, i),
                       main.getResultAttr(i, graph::labelsAttr));
  for (const std::string &name : outputs) {
    results.push_back(named.at(name));
    NamedAttrList list;
    list.set(graph::nameAttr, builder.getStringAttr(name));
    if (Attribute own = labels.lookup(name))
      list.set(graph::labelsAttr, own);
    attributes.push_back(list.getDictionary(main.getContext()));
  }
  Operation *end = main.front().getTerminator();
  for (auto [i, value] : llvm::enumerate(end->getOperands())) {
    if (!main.getResultAttr(i, graph::stateAttr))
      continue;
    size_t place =
        llvm::find(outputs, getResultName(main, i)) - outputs.begin();
    if (place == outputs.size() ||
        attributes[place].contains(graph::stateAttr)) {
      results.push_back(value);
      attributes.push_back(main.getResultAttrDict(i));
    } else {
      attributes[place] = main.getResultAttrDict(i);
    }
  }
  end->setOperands(results);
  main.setFunctionType(
      builder.getFunctionType(main.getArgumentTypes(), end->getOperandTypes()));
  main.setAllResultAttrs(attributes);
}

static LogicalResult bindConstants(func::FuncOp main,
                                   const ImportOptions &options) {
  auto builder = OpBuilder::atBlockBegin(&main.front());
  llvm::BitVector bound(main.getNumArguments());
  for (BlockArgument input : main.getArguments()) {
    StringRef name = getValueName(input);
    auto data = options.constants.find(name.str());
    if (data == options.constants.end())
      continue;
    auto constant = graph::ConstantOp::create(builder, input.getLoc(),
                                              data->second.toAttribute());
    constant->setDiscardableAttr(outputNamesAttr,
                                 builder.getStrArrayAttr(name));
    input.replaceAllUsesWith(constant);
    bound.set(input.getArgNumber());
  }
  for (unsigned i = 0; bound.any() && i < main.getNumResults(); ++i) {
    auto state = main.getResultAttrOfType<IntegerAttr>(i, graph::stateAttr);
    uint64_t position = state ? state.getValue().getLimitedValue() : UINT64_MAX;
    if (position >= bound.size())
      continue;
    if (bound.test(position))
      return emitError(main.getLoc())
             << "'" << getValueName(main.getArgument(position))
             << "' is a state, so it cannot be a constant";
    int64_t earlier = llvm::count_if(
        bound.set_bits(), [&](unsigned input) { return input < position; });
    main.setResultAttr(
        i, graph::stateAttr,
        builder.getI64IntegerAttr(static_cast<int64_t>(position) - earlier));
  }
  return main.eraseArguments(bound);
}

/// Gives each name the size, or the narrower range, that the flags give it.
static LogicalResult applyDims(ModuleOp module, const ImportOptions &options) {
  bool hasFailed = false;
  auto resolve = [&](const graph::Size &name) {
    llvm::Expected<graph::Size> size = options.resolve(name.getName(), name);
    if (size)
      return *size;
    std::string reason = toString(size.takeError());
    if (!std::exchange(hasFailed, true))
      emitError(module.getLoc(), reason);
    return name;
  };
  auto narrow = [&](graph::Sizes sizes) {
    for (graph::Size &size : sizes)
      size = size.substitute(resolve);
    return sizes;
  };
  AttrTypeReplacer types;
  types.addReplacement([&](RankedTensorType type) {
    Type narrowed = graph::getTensorType(narrow(graph::sizesOf(type)),
                                         type.getElementType());
    return std::pair(narrowed, WalkResult::skip());
  });
  types.recursivelyReplaceElementsIn(module, false, false, true);
  MLIRContext *context = module.getContext();
  module.walk([&](Operation *op) {
    if (auto function = dyn_cast<func::FuncOp>(op))
      function.setType(
          FunctionType::get(context, function.front().getArgumentTypes(),
                            function.front().back().getOperandTypes()));
    for (StringAttr name : op->getName().getAttributeNames()) {
      auto list = op->getAttrOfType<graph::SizesAttr>(name);
      if (!list)
        continue;
      graph::Sizes sizes = narrow(graph::sizesOf(list));
      op->setAttr(name, isa<graph::SizeOp, graph::DefineSizeOp>(op)
                            ? graph::SizesAttr::get(context, sizes)
                            : graph::getSizeList(context, sizes));
    }
    // Of two sizes that have to agree, another may now be the narrower.
    auto rule = dyn_cast<InferTypeOpInterface>(op);
    SmallVector<Type> inferred;
    if (!rule || hasFailed)
      return;
    hasFailed = failed(rule.inferReturnTypes(
        context, op->getLoc(), op->getOperands(), op->getRawDictionaryAttrs(),
        op->getPropertiesStorage(), {}, inferred));
    for (auto [result, type] : llvm::zip(op->getResults(), inferred))
      result.setType(type);
  });
  return failure(hasFailed);
}

OwningOpRef<ModuleOp> TextImporter::import(const ImportOptions &options) {
  OwningOpRef<ModuleOp> module = parsed->clone();
  if (!options.dims.empty() && failed(applyDims(*module, options)))
    return {};
  auto main = module->lookupSymbol<func::FuncOp>("main");
  if (!main)
    return module;
  separateCallers(*module, main);
  if (!options.outputs.empty())
    selectOutputs(main, options.outputs);
  if (failed(bindConstants(main, options)))
    return {};
  return module;
}

std::unique_ptr<Importer> openTextGraph(MLIRContext *context,
                                        const MappedFile &file) {
  OwningOpRef<ModuleOp> module = parseTextGraph(context, file);
  if (!module)
    return nullptr;
  if (auto main = module->lookupSymbol<func::FuncOp>("main"))
    main.setPublic();
  if (llvm::none_of(module->getOps<func::FuncOp>(), [](func::FuncOp function) {
        return function.isPublic();
      })) {
    emitError(module->getLoc())
        << "expected a function called 'main', or another that is not private";
    return nullptr;
  }
  return std::make_unique<TextImporter>(std::move(module));
}

void writeTextGraph(ModuleOp module, raw_ostream &os) {
  module.print(os, OpPrintingFlags().assumeVerified());
}

} // namespace gcomp
