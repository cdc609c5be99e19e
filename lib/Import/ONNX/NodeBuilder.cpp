//===- NodeBuilder.cpp - What converts one ONNX node ----------------------===//

#include "NodeBuilder.h"

#include "GraphImporter.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

std::string describe(Value value) {
  auto tuple = dyn_cast<TupleType>(value.getType());
  if (!tuple)
    return formatType(value.getType());
  if (llvm::all_of(tuple.getTypes(), isTensor))
    return "the sequence " + formatType(tuple);
  return "an empty optional";
}

NodeBuilder::NodeBuilder(const OpBuilder &position, GraphImporter &importer,
                         const Scope &scope, const Node &node)
    : GraphBuilder(importer.locate(node), position), importer(importer),
      scope(scope), node(node) {
  if (!node.cycle.empty())
    fail("reads '" + node.cycle +
         "', which is computed from its own result; the nodes form a cycle");
  for (const std::string &name : node.inputs) {
    std::optional<Value> value = name.empty() ? Value() : scope.lookup(name);
    if (!value)
      fail("reads '" + name + "', which no input, initializer or node defines");
    operands.push_back(value.value_or(Value()));
  }
}

int64_t NodeBuilder::opset() const { return scope.opset; }

//===----------------------------------------------------------------------===//
// Errors
//===----------------------------------------------------------------------===//

void NodeBuilder::fail(const Twine &message) {
  if (!failed())
    emitError(message);
  fail();
}

void NodeBuilder::fail() {
  misfit = isMisfit();
  refused = true;
}

bool NodeBuilder::expect(bool holds, const Twine &what) {
  if (!holds)
    fail("expects " + what);
  return holds && !failed();
}

bool NodeBuilder::expectFit(bool holds, const Twine &what) {
  misfit |= !holds && !failed();
  return expect(holds, what);
}

bool NodeBuilder::expectRank(Value x, const Twine &what, int64_t lowest,
                             int64_t highest) {
  if (rankOf(x) >= lowest && rankOf(x) <= highest)
    return !failed();
  std::string ranks = std::to_string(lowest);
  if (highest != lowest)
    ranks += highest == maxRank ? " or more" : " to " + std::to_string(highest);
  return expectFit(false,
                   what + " of rank " + ranks + ", found " + describe(x));
}

bool NodeBuilder::expectFloats(Value x) {
  return expect(isFloat(elementOf(x)),
                "floating-point numbers, found " + describe(x));
}

int64_t NodeBuilder::checkAxis(int64_t axis, int64_t rank) {
  if (axis >= -rank && axis < rank)
    return resolveAxis(axis, rank);
  misfit |= !failed();
  fail("names axis " + Twine(axis) + ", but there are " + Twine(rank) +
       " axes");
  return 0;
}

Shape NodeBuilder::checkAxes(Ints axes, int64_t rank) {
  Shape resolved;
  for (int64_t axis : axes) {
    axis = checkAxis(axis, rank);
    if (llvm::is_contained(resolved, axis))
      fail("names an axis twice in " + formatShape(axes));
    if (failed())
      return {};
    resolved.push_back(axis);
  }
  return resolved;
}

//===----------------------------------------------------------------------===//
// Inputs and outputs
//===----------------------------------------------------------------------===//

std::string NodeBuilder::describeInput(size_t i) const {
  return has(i) ? "'" + node.inputs[i] + "'" : "input " + std::to_string(i);
}

Value NodeBuilder::anyInput(size_t i) {
  if (has(i))
    return operands[i];
  fail("expects an input at position " + Twine(i) + ", found none");
  return scalar(getF32Type(), 0);
}

Value NodeBuilder::input(size_t i) {
  Value value = anyInput(i);
  if (isa<RankedTensorType>(value.getType()))
    return value;
  fail("expects a tensor as " + describeInput(i) + ", found " +
       describe(value));
  return scalar(getF32Type(), 0);
}

Values NodeBuilder::inputs(size_t first) {
  Values values;
  for (size_t i = first; i < inputCount(); ++i)
    values.push_back(input(i));
  return values;
}

Value NodeBuilder::scalarInput(size_t i) {
  Value value = input(i);
  expect(totalOf(value).mayEqual(1),
         "one element in " + describeInput(i) + ", found " + describe(value));
  return reshape(value, {});
}

Value NodeBuilder::indexInput(size_t i) {
  Value value = input(i);
  expect(isInteger(elementOf(value)),
         "integers in " + describeInput(i) + ", found " + describe(value));
  return cast(value, getI64Type());
}

void NodeBuilder::widen() {
  for (auto [i, operand] : llvm::enumerate(operands)) {
    if (!operand || !isTensor(operand.getType()) || !isHalf(elementOf(operand)))
      continue;
    if (i == 0)
      narrowType = elementOf(operand);
    operand = cast(operand, getF32Type());
  }
}

bool NodeBuilder::wants(size_t i) const {
  return i < outputCount() && scope.live->values.contains(node.outputs[i]);
}

void NodeBuilder::yield(ArrayRef<Value> values) {
  results.assign(values);
  if (!narrowType)
    return;
  for (Value &result : results)
    if (result && elementOf(result).isF32())
      result = cast(result, narrowType);
}

//===----------------------------------------------------------------------===//
// Values that are needed at compile time
//===----------------------------------------------------------------------===//

std::optional<HostTensor> NodeBuilder::evaluate(Value value) {
  return failed() ? std::nullopt : importer.evaluate(value);
}

Value NodeBuilder::fold(Value value) {
  std::optional<HostTensor> known = evaluate(value);
  return known ? constant(*known) : value;
}

void NodeBuilder::failAsUnknown(Value value, const Twine &what) {
  if (!failed())
    fail("the shape of its result depends on data: " + what + " " +
         importer.explainUnknown(value));
}

std::optional<HostTensor> NodeBuilder::knownInput(size_t i) {
  Value value = input(i);
  if (!expect(fixedCount(value) <= maxListSize,
              "at most " + Twine(maxListSize) + " elements in " +
                  describeInput(i) + ", found " + describe(value)))
    return std::nullopt;
  std::optional<HostTensor> known = evaluate(value);
  if (!known)
    failAsUnknown(value, describeInput(i));
  return known;
}

Shape NodeBuilder::knownInts(size_t i) {
  expect(isInteger(elementOf(input(i))),
         "integers in " + describeInput(i) + ", found " + describe(input(i)));
  std::optional<HostTensor> known = knownInput(i);
  return known ? Shape(known->getInts()) : Shape();
}

int64_t NodeBuilder::knownInt(size_t i) {
  scalarInput(i);
  Shape values = knownInts(i);
  return failed() ? 0 : values.front();
}

SmallVector<double> NodeBuilder::knownFloats(size_t i) {
  SmallVector<double> values;
  if (std::optional<HostTensor> known = knownInput(i))
    for (int64_t k = 0; k < known->size(); ++k)
      values.push_back(known->getFloat(k));
  return values;
}

std::optional<Shape> NodeBuilder::knownIntsOrAttr(size_t i, StringRef name) {
  expect(!has(i) || !hasAttr(name),
         "'" + name + "' as an input or as an attribute, found both");
  if (has(i))
    return knownInts(i);
  if (hasAttr(name))
    return intsAttr(name);
  return std::nullopt;
}

//===----------------------------------------------------------------------===//
// Attributes
//===----------------------------------------------------------------------===//

const Attribute *NodeBuilder::findAttr(StringRef name) const {
  for (const Attribute &attribute : node.attributes)
    if (attribute.name == name)
      return scope.resolve(attribute);
  return nullptr;
}

const Attribute *NodeBuilder::getAttrOfKind(StringRef name,
                                            Attribute::Kind kind,
                                            StringRef expected, bool required) {
  const Attribute *attribute = findAttr(name);
  if (attribute ? attribute->kind == kind : !required)
    return attribute;
  fail("expects " + expected + " in the attribute '" + name + "', found " +
       (attribute ? "another kind of value" : "no such attribute"));
  return nullptr;
}

/// The one entry of an attribute's `values`.
template <typename T>
static const T *getOnly(NodeBuilder &n, StringRef name,
                        const std::vector<T> &values) {
  bool isOne =
      n.expect(values.size() == 1, "one value in the attribute '" + name +
                                       "', found " + Twine(values.size()));
  return isOne ? values.data() : nullptr;
}

int64_t NodeBuilder::intAttr(StringRef name, std::optional<int64_t> fallback) {
  const Attribute *attribute =
      getAttrOfKind(name, Attribute::Kind::Ints, "an integer", !fallback);
  const int64_t *value =
      attribute ? getOnly(*this, name, attribute->ints) : nullptr;
  return value ? *value : fallback.value_or(0);
}

double NodeBuilder::floatAttr(StringRef name, std::optional<double> fallback) {
  const Attribute *attribute =
      getAttrOfKind(name, Attribute::Kind::Floats, "a float", !fallback);
  const double *value =
      attribute ? getOnly(*this, name, attribute->floats) : nullptr;
  // ONNX's defaults are f32 values, as the attributes are.
  return value ? *value : static_cast<float>(fallback.value_or(0));
}

StringRef NodeBuilder::stringAttr(StringRef name) {
  const Attribute *attribute =
      getAttrOfKind(name, Attribute::Kind::Strings, "a string", true);
  const std::string *value =
      attribute ? getOnly(*this, name, attribute->strings) : nullptr;
  return value ? StringRef(*value) : "";
}

StringRef NodeBuilder::choiceAttr(StringRef name, ArrayRef<StringRef> choices) {
  StringRef value = hasAttr(name) ? stringAttr(name) : choices.front();
  if (llvm::is_contained(choices, value))
    return value;
  fail("expects one of " + llvm::join(choices, ", ") + " in '" + name +
       "', found '" + value + "'");
  return choices.front();
}

Shape NodeBuilder::intsAttr(StringRef name, Ints fallback) {
  const Attribute *attribute =
      getAttrOfKind(name, Attribute::Kind::Ints, "integers", false);
  return Shape(attribute ? Ints(attribute->ints) : fallback);
}

ArrayRef<double> NodeBuilder::floatsAttr(StringRef name) {
  const Attribute *attribute =
      getAttrOfKind(name, Attribute::Kind::Floats, "floats", false);
  return attribute ? ArrayRef(attribute->floats) : ArrayRef<double>();
}

ArrayRef<std::string> NodeBuilder::stringsAttr(StringRef name) {
  const Attribute *attribute =
      getAttrOfKind(name, Attribute::Kind::Strings, "strings", false);
  return attribute ? ArrayRef(attribute->strings) : ArrayRef<std::string>();
}

Type NodeBuilder::typeAttr(StringRef name, Type fallback) {
  int64_t dataType = fallback ? intAttr(name, 0) : intAttr(name);
  if (fallback && dataType == 0)
    return fallback;
  if (Type element = getElementType(getContext(), dataType))
    return element;
  fail("'" + name + "' asks for " + describeUnsupportedType(dataType));
  return getF32Type();
}

std::optional<HostTensor> NodeBuilder::tensorAttr(StringRef name) {
  const Attribute *attribute =
      getAttrOfKind(name, Attribute::Kind::Tensor, "a tensor", true);
  if (!attribute)
    return std::nullopt;
  llvm::Expected<HostTensor> data = importer.load(*attribute->tensor);
  if (data)
    return *data;
  fail("the attribute '" + name + "' " + toString(data.takeError()));
  return std::nullopt;
}

const Graph *NodeBuilder::graphAttr(StringRef name) {
  const Attribute *attribute =
      getAttrOfKind(name, Attribute::Kind::Graph, "a graph", true);
  return attribute ? attribute->graph.get() : nullptr;
}

} // namespace gcomp::onnx
