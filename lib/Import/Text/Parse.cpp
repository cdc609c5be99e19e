//===- Parse.cpp - From text to a checked module --------------------------===//

#include "Parse.h"

#include "Screen.h"

#include "gcomp/Dialect/Graph/ControlOps.h"
#include "gcomp/Dialect/Graph/TensorOps.h"
#include "gcomp/Import/JSON/OpTable.h"
#include "gcomp/Import/Names.h"
#include "gcomp/Import/TensorFiles/Npy.h"
#include "gcomp/Support/Limits.h"
#include "gcomp/Support/Suggest.h"
#include "gcomp/Support/TypeLimits.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/AsmParser/AsmParserState.h"
#include "mlir/IR/AsmState.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/Verifier.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

namespace gcomp {

StringRef getValueName(Value value) {
  Attribute name;
  if (auto result = dyn_cast<OpResult>(value)) {
    auto list = result.getOwner()->getAttrOfType<ArrayAttr>(outputNamesAttr);
    if (list && result.getResultNumber() < list.size())
      name = list[result.getResultNumber()];
  } else if (auto function = dyn_cast<func::FuncOp>(
                 value.getParentBlock()->getParentOp())) {
    name = function.getArgAttr(cast<BlockArgument>(value).getArgNumber(),
                               graph::nameAttr);
  }
  auto text = dyn_cast_or_null<StringAttr>(name);
  return text ? text.getValue() : "";
}

/// MLIR keeps an attribute that it does not know, so a misspelt `axis` would
/// silently leave the default in force.
static LogicalResult checkAttributes(Operation *op, const OpSpec *spec) {
  for (NamedAttribute attribute : op->getRawDictionaryAttrs()) {
    StringRef name = attribute.getName();
    if (name == graph::nameAttr || name == outputNamesAttr ||
        name == inputNamesAttr)
      continue;
    Suggestion suggestion(name);
    if (spec)
      for (const AttributeSpec &known : spec->attributes)
        suggestion.consider(known.name);
    return emitError(op->getLoc()) << "unknown attribute '" << name << "' on '"
                                   << op->getName() << "'" << suggestion.str();
  }
  return success();
}

static LogicalResult checkType(Type type, Location loc, TypeLimits &limits) {
  if (failed(limits.check(type, loc)))
    return failure();
  if (graph::isValueType(type))
    return success();
  return emitError(loc) << "expected a tensor of static shape, within "
                        << graph::maxRank << " axes and " << graph::maxElements
                        << " elements, or a tuple or closure of such; found "
                        << type;
}

/// Checks what the verifier would let through, or recurse too deeply on.
static LogicalResult checkOp(Operation *op, int64_t depth, TypeLimits &limits) {
  const OpSpec *spec = isa_and_nonnull<graph::GraphDialect>(op->getDialect())
                           ? findOpSpec(op->getName().stripDialect())
                           : nullptr;
  bool belongs = depth == 0 ? isa<func::FuncOp>(op)
                            : spec || isa<graph::YieldOp, func::ReturnOp>(op);
  if (!belongs)
    return emitError(op->getLoc())
           << "expected " << (depth == 0 ? "a function" : "a graph op")
           << ", found '" << op->getName() << "'";
  if (depth > limits::maxBodyDepth + 1)
    return emitError(op->getLoc())
           << "bodies nest deeper than the limit of " << limits::maxBodyDepth;
  if (failed(checkAttributes(op, spec)))
    return failure();
  for (Type type : op->getResultTypes())
    if (failed(checkType(type, op->getLoc(), limits)))
      return failure();

  for (Region &region : op->getRegions()) {
    if (!region.hasOneBlock() || region.front().empty() ||
        !region.front().back().hasTrait<OpTrait::IsTerminator>() ||
        (depth == 0 && !isa<func::ReturnOp>(region.front().back())))
      return emitError(op->getLoc())
             << "expected a body of one block that ends in "
             << (depth == 0 ? "return" : "graph.yield");
    for (Type type : region.getArgumentTypes())
      if (failed(checkType(type, op->getLoc(), limits)))
        return failure();
    for (Operation &inner : region.front())
      if (failed(checkOp(&inner, depth + 1, limits)))
        return failure();
  }
  return success();
}

/// `x` for `%x`, and nothing for `%0`.
static StringRef spelledName(SMRange range) {
  if (!range.isValid())
    return {};
  StringRef name(range.Start.getPointer(),
                 range.End.getPointer() - range.Start.getPointer());
  name.consume_front("%");
  return name.ltrim("0123456789").empty() ? "" : name;
}

static void nameValues(func::FuncOp function, const AsmParserState &state) {
  Builder builder(function);
  function.walk([&](Operation *op) {
    if (auto name = op->getAttrOfType<StringAttr>(graph::nameAttr))
      op->setLoc(NameLoc::get(name, op->getLoc()));
    const auto *definition = state.getOpDef(op);
    if (op->hasAttr(outputNamesAttr) || !definition ||
        definition->resultGroups.size() != op->getNumResults())
      return;
    SmallVector<StringRef> names;
    for (const auto &group : definition->resultGroups)
      names.push_back(spelledName(group.definition.loc));
    if (llvm::any_of(names, [](StringRef name) { return !name.empty(); }))
      op->setDiscardableAttr(outputNamesAttr, builder.getStrArrayAttr(names));
  });

  // Setting attributes one by one would take quadratic time.
  auto withName = [&](DictionaryAttr old, StringRef name, StringRef fallback,
                      size_t position) {
    NamedAttrList attributes(old);
    auto given = dyn_cast_or_null<StringAttr>(attributes.get(graph::nameAttr));
    if (!given || given.empty())
      attributes.set(graph::nameAttr,
                     builder.getStringAttr(name.empty()
                                               ? fallback + Twine(position)
                                               : Twine(name)));
    return attributes.getDictionary(function.getContext());
  };
  SmallVector<DictionaryAttr> attributes;
  const auto *block = state.getBlockDef(&function.front());
  for (unsigned i = 0; i < function.getNumArguments(); ++i) {
    bool isSpelled = block && i < block->arguments.size();
    attributes.push_back(withName(
        function.getArgAttrDict(i),
        isSpelled ? spelledName(block->arguments[i].loc) : "", "input", i));
  }
  function.setAllArgAttrs(attributes);
  attributes.clear();
  for (auto [i, value] : llvm::enumerate(function.front().back().getOperands()))
    attributes.push_back(withName(function.getResultAttrDict(i),
                                  getValueName(value), "output", i));
  function.setAllResultAttrs(attributes);
}

OwningOpRef<ModuleOp> parseTextGraph(MLIRContext *context,
                                     const MappedFile &file) {
  StringRef text = file->getBuffer();
  LineIndex lines(context, file->getBufferIdentifier(), text);
  std::unique_ptr<llvm::WritableMemoryBuffer> copy =
      llvm::WritableMemoryBuffer::getNewUninitMemBuffer(
          text.size(), file->getBufferIdentifier());
  if (!copy) {
    emitError(lines.locate(0)) << "out of memory";
    return {};
  }
  llvm::copy(text, copy->getBufferStart());
  if (failed(screenText(copy->getBuffer(), lines)))
    return {};

  llvm::SourceMgr source;
  source.AddNewSourceBuffer(std::move(copy), SMLoc());
  AsmParserState state;
  OwningOpRef<ModuleOp> module = ModuleOp::create(lines.locate(0));
  if (failed(parseAsmSourceFile(source, module->getBody(),
                                ParserConfig(context, false), &state)))
    return {};
  // The functions may stand in a module or on their own.
  Block::OpListType &ops = module->getBody()->getOperations();
  if (llvm::hasSingleElement(ops) && isa<ModuleOp>(ops.front()) &&
      ops.front().getNumRegions() == 1 &&
      ops.front().getRegion(0).hasOneBlock() &&
      ops.front().getRegion(0).getNumArguments() == 0) {
    ops.splice(ops.end(), ops.front().getRegion(0).front().getOperations());
    ops.front().erase();
  }

  TypeLimits limits;
  for (Operation &op : ops)
    if (failed(checkOp(&op, 0, limits)))
      return {};
  if (failed(verify(*module)))
    return {};
  for (auto function : module->getOps<func::FuncOp>())
    nameValues(function, state);
  module->walk([](graph::ConstantOp op) {
    if (graph::isBool(graph::elementOf(op)))
      op.setValueAttr(normalizeBooleans(graph::HostTensor::of(op.getValue()))
                          .toAttribute());
  });
  return module;
}

} // namespace gcomp
