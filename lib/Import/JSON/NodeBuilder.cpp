//===- NodeBuilder.cpp - Turns the nodes of a function into ops -----------===//

#include "NodeBuilder.h"

#include "TypeParser.h"

#include "gcomp/Dialect/Graph/ControlOps.h"
#include "gcomp/Dialect/Graph/GraphBuilder.h"
#include "gcomp/Dialect/Graph/TensorOps.h"
#include "gcomp/Import/Names.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace gcomp::json {

Type BuildContext::getType(const Value &text) {
  StringRef spelling = text.getString().value_or("");
  if (Type known = types.lookup(spelling))
    return known;
  llvm::Expected<Type> type = parseType(context, spelling, resolve);
  if (type)
    return types[spelling] = *type;
  document.emitError(text) << "in the type " << text.describe() << ": "
                           << toString(type.takeError());
  return {};
}

NodeBuilder::NodeBuilder(BuildContext &shared, const Function &function,
                         Block *block)
    : shared(shared), document(shared.document), function(function),
      builder(shared.context), values(function.valueNames.size()) {
  builder.setInsertionPointToEnd(block);
}

void NodeBuilder::bindConstant(const Parameter &input,
                               const graph::HostTensor &data) {
  auto op = graph::ConstantOp::create(builder, document.locate(*input.type),
                                      data.toAttribute());
  op->setDiscardableAttr(outputNamesAttr, builder.getStrArrayAttr(input.name));
  bind(input.id, op);
}

/// One element for all, repeated to sizes that vary.
Operation *NodeBuilder::buildVaryingConstant(const Node &node, Location loc,
                                             RankedTensorType type) {
  const Value *value = findKey(*node.source, "value");
  if (!value || value->getArray()) {
    emitError(loc) << "a constant of the type " << graph::formatType(type)
                   << ", whose size varies, needs one 'value' for all elements";
    return nullptr;
  }
  std::optional<graph::HostTensor> data = shared.constants.readElements(
      *value, RankedTensorType::get({}, type.getElementType()));
  if (!data)
    return nullptr;
  graph::GraphBuilder b(loc, builder);
  return b.broadcast(b.constant(*data), graph::sizesOf(type)).getDefiningOp();
}

Operation *NodeBuilder::buildConstant(const Node &node, Location loc) {
  RankedTensorType type;
  if (const Value *text = findKey(*node.source, "type")) {
    Type declared = shared.getType(*text);
    type = dyn_cast_or_null<RankedTensorType>(declared);
    if (declared && !type)
      document.emitError(*text)
          << "'constant' expects a tensor type, found " << text->describe();
    if (!type)
      return nullptr;
    if (graph::isVarying(type))
      return buildVaryingConstant(node, loc, type);
  }
  std::optional<graph::HostTensor> data =
      shared.constants.readNode(*node.source, type);
  if (!data)
    return nullptr;
  if (!findKey(*node.source, "file"))
    return graph::ConstantOp::create(builder, loc, data->toAttribute());
  ElementsAttr &value =
      shared.weights[{data->getBytes().data(), data->getType()}];
  if (!value)
    value = data->toAttribute();
  return graph::ConstantOp::create(builder, loc, value);
}

LogicalResult NodeBuilder::buildBody(const Body &body, Region &region) {
  OpBuilder::InsertionGuard guard(builder);
  llvm::SaveAndRestore nested(shared.depth, shared.depth + 1);
  Block *block = builder.createBlock(&region);
  for (const Parameter &input : body.inputs) {
    Type type = shared.getType(*input.type);
    if (!type)
      return failure();
    bind(input.id, block->addArgument(type, document.locate(*input.type)));
  }
  for (const Node &node : body.nodes)
    if (failed(build(node)))
      return failure();
  SmallVector<mlir::Value> outputs;
  for (const Result &result : body.outputs)
    outputs.push_back(lookup(result.id));
  graph::YieldOp::create(builder, document.locate(*body.source), outputs);
  return success();
}

Attribute NodeBuilder::buildAttribute(const AttributeSpec &spec,
                                      const Value &value) {
  StringRef text = value.getString().value_or("");
  switch (spec.kind) {
  case AttributeKind::Int:
    return builder.getI64IntegerAttr(value.getInt().value_or(0));
  case AttributeKind::Bool:
    return builder.getBoolAttr(value.getBool() == true);
  case AttributeKind::String:
    return builder.getStringAttr(text);
  case AttributeKind::Element:
    return TypeAttr::get(graph::parseElementType(shared.context, text));
  case AttributeKind::Ints:
  case AttributeKind::Size:
  case AttributeKind::Sizes: {
    graph::Sizes sizes;
    for (const Value &entry : getEntries(spec, value)) {
      llvm::Expected<graph::Size> size =
          entry.getString()
              ? graph::parseSize(*entry.getString(), shared.resolve)
              : graph::Size(entry.getInt().value_or(0));
      if (!size) {
        document.emitError(entry) << "in the size " << entry.describe() << ": "
                                  << toString(size.takeError());
        return {};
      }
      sizes.push_back(*size);
    }
    if (spec.kind == AttributeKind::Size)
      return graph::SizesAttr::get(shared.context, sizes);
    return graph::getSizeList(shared.context, sizes);
  }
  case AttributeKind::Callee:
  case AttributeKind::Tensor:
    break;
  }
  llvm_unreachable("this attribute has a builder of its own");
}

/// Makes the callee the first operand or an attribute, and gives its type.
FunctionType NodeBuilder::resolveCallee(const Node &node,
                                        OperationState &state) {
  mlir::Value value =
      node.calleeValue == none ? nullptr : lookup(node.calleeValue);
  if (value && isa<FunctionType>(value.getType())) {
    state.addOperands(value);
    return cast<FunctionType>(value.getType());
  }
  if (node.calleeFunction == none) {
    document.emitError(*node.source->find("callee"))
        << "expected a closure or a function, but '"
        << function.valueNames[node.calleeValue] << "' is "
        << graph::formatType(value.getType());
    return {};
  }
  func::FuncOp callee = shared.getCallee(node.calleeFunction, state.location);
  if (!callee)
    return {};
  state.addAttribute("callee", FlatSymbolRefAttr::get(callee));
  return callee.getFunctionType();
}

Type NodeBuilder::findLiteralElement(const Node &node, size_t position,
                                     TypeRange parameters) const {
  auto elementOf = [](Type type) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    return tensor ? tensor.getElementType() : Type();
  };
  auto fixedAt = [&](size_t i) {
    return getFixedInputElement(shared.context, node.spec->getInputName(i));
  };
  if (Type fixed = fixedAt(position))
    return fixed;
  if (position < parameters.size())
    return elementOf(parameters[position]);
  // What is passed on or packed has nothing to do with its neighbours.
  if (!node.bodies.empty() || findKey(*node.source, "callee") ||
      node.spec->name == "tuple")
    return {};
  for (auto [i, id] : llvm::enumerate(node.inputs))
    if (id != none && !fixedAt(i))
      return elementOf(lookup(id).getType());
  return {};
}

LogicalResult NodeBuilder::addOperands(const Node &node, TypeRange parameters,
                                       OperationState &state) {
  for (auto [position, id, source] :
       llvm::enumerate(node.inputs, listAt(*node.source, "inputs"))) {
    if (id != none) {
      state.addOperands(lookup(id));
      continue;
    }
    Type element = findLiteralElement(node, position, parameters);
    if (!element)
      return document.emitError(source)
             << "no parameter or other operand gives " << source.describe()
             << " a type; define it with a 'constant' node";
    std::optional<graph::HostTensor> data = shared.constants.readElements(
        source, RankedTensorType::get({}, element));
    if (!data)
      return failure();
    state.operands.push_back(graph::ConstantOp::create(
        builder, document.locate(source), data->toAttribute()));
  }
  return success();
}

/// The result types of an op that has no shape rule. The verifier checks the
/// arguments of a call, once the module is whole.
static LogicalResult addControlResults(OperationState &state,
                                       FunctionType callee) {
  StringRef name = state.name.stripDialect();
  if (name == "call") {
    state.addTypes(callee.getResults());
  } else if (name == "grad") {
    for (int64_t position :
         cast<DenseI64ArrayAttr>(state.attributes.get("wrt")).asArrayRef()) {
      if (position < 0 || position >= callee.getNumInputs())
        return emitError(state.location)
               << "'grad' expects 'wrt' to name arguments of "
               << graph::formatType(callee) << ", found " << position;
      state.addTypes(callee.getInput(position));
    }
  } else if (name == "for" || name == "while") {
    ValueRange carried = state.operands;
    state.addTypes(carried.drop_front(name == "for" ? 1 : 0).getTypes());
  } else if (!state.regions.empty()) {
    Block &body = state.regions.front()->front();
    TypeRange outputs = body.back().getOperandTypes();
    if (name == "closure")
      state.types.push_back(FunctionType::get(
          state.getContext(), body.getArgumentTypes(), outputs));
    else
      state.addTypes(outputs);
  }
  return success();
}

static LogicalResult inferResults(OperationState &state) {
  StringRef name = state.name.stripDialect();
  if (name != "tuple" && name != "untuple")
    for (mlir::Value operand : state.operands)
      if (!graph::isTensor(operand.getType()))
        return emitError(state.location)
               << "'" << name << "' expects tensors, found "
               << graph::formatType(operand.getType());
  // Making an op turns attributes into the properties that its rule reads.
  OwningOpRef<Operation *> probe = Operation::create(state);
  return cast<InferTypeOpInterface>(*probe).inferReturnTypes(
      state.getContext(), state.location, state.operands,
      (*probe)->getRawDictionaryAttrs(), (*probe)->getPropertiesStorage(), {},
      state.types);
}

Operation *NodeBuilder::buildOp(const Node &node, Location loc) {
  OperationState state(loc, ("graph." + node.spec->name).str());
  SmallVector<Type> parameters;
  FunctionType callee;
  for (const AttributeSpec &spec : node.spec->attributes) {
    if (spec.kind == AttributeKind::Callee) {
      callee = resolveCallee(node, state);
      if (!callee)
        return nullptr;
      parameters.assign(callee.getInputs());
      // The place of a gradient's seed.
      llvm::append_range(parameters, callee.getResults().take_front());
    } else if (const Value *value = findKey(*node.source, spec.name)) {
      Attribute attribute = buildAttribute(spec, *value);
      if (!attribute)
        return nullptr;
      state.addAttribute(spec.name, attribute);
    }
  }
  for (const Body &body : node.bodies)
    if (failed(buildBody(body, *state.addRegion())))
      return nullptr;
  if (!node.bodies.empty())
    llvm::append_range(parameters, state.regions.front()->getArgumentTypes());
  if (failed(addOperands(node, parameters, state)))
    return nullptr;

  if (failed(state.name.hasInterface<InferTypeOpInterface>()
                 ? inferResults(state)
                 : addControlResults(state, callee)))
    return nullptr;
  for (Type type : state.types)
    if (failed(shared.typeLimits.check(type, loc)))
      return nullptr;

  Operation *op = builder.create(state);
  if (failed(op->getName().verifyInvariants(op)) ||
      failed(op->getName().verifyRegionInvariants(op)))
    return nullptr;
  return op;
}

void NodeBuilder::attachNames(const Node &node, Operation *op) {
  NamedAttrList names;
  SmallVector<StringRef> inputs;
  for (const Body &body : node.bodies)
    for (const Parameter &input : body.inputs)
      inputs.push_back(input.name);
  if (!inputs.empty())
    names.append(inputNamesAttr, builder.getStrArrayAttr(inputs));
  if (StringRef name = stringAt(*node.source, "name"); !name.empty())
    names.append(graph::nameAttr, builder.getStringAttr(name));
  if (node.outputCount > 0)
    names.append(outputNamesAttr,
                 builder.getStrArrayAttr(
                     ArrayRef(function.valueNames)
                         .slice(node.firstOutput, node.outputCount)));
  op->setDiscardableAttrs(names.getDictionary(shared.context));
}

LogicalResult NodeBuilder::build(const Node &node) {
  Location loc = document.locate(*node.source);
  if (StringRef name = stringAt(*node.source, "name"); !name.empty())
    loc = NameLoc::get(builder.getStringAttr(name), loc);
  Operation *op = node.spec->name == "constant" ? buildConstant(node, loc)
                                                : buildOp(node, loc);
  if (!op)
    return failure();
  if (op->getNumResults() != static_cast<unsigned>(node.outputCount))
    return emitError(loc) << "'" << node.spec->name << "' gives "
                          << op->getNumResults()
                          << (op->getNumResults() == 1 ? " value" : " values")
                          << ", but 'outputs' names " << node.outputCount;
  for (auto [i, result] : llvm::enumerate(op->getResults()))
    bind(node.firstOutput + static_cast<ValueId>(i), result);
  attachNames(node, op);
  return success();
}

} // namespace gcomp::json
