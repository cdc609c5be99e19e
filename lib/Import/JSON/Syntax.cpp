//===- Syntax.cpp - A JSON graph with its names resolved ------------------===//

#include "Syntax.h"

#include "TypeParser.h"

#include "gcomp/Support/Limits.h"
#include "gcomp/Support/Suggest.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

using mlir::failed;
using mlir::failure;
using mlir::FailureOr;
using mlir::LogicalResult;
using mlir::success;

using llvm::ArrayRef;
using llvm::StringRef;
using llvm::Twine;

namespace gcomp::json {

const Value *findKey(const Value &object, StringRef key) {
  const Value *value = object.find(key);
  return value && !value->isNull() ? value : nullptr;
}

ArrayRef<Value> listAt(const Value &object, StringRef key) {
  const Value *value = object.find(key);
  return value ? value->getArray().value_or(ArrayRef<Value>())
               : ArrayRef<Value>();
}

StringRef stringAt(const Value &object, StringRef key) {
  const Value *value = object.find(key);
  return value ? value->getString().value_or("") : "";
}

void walk(const Node &node, llvm::function_ref<void(const Node &)> visit) {
  visit(node);
  for (const Body &body : node.bodies)
    for (const Node &inner : body.nodes)
      walk(inner, visit);
}

namespace {

enum class Form : uint8_t { Any, Int, Bool, String, Name, List, Object };

/// One key that an object may have.
struct Key {
  StringRef name;
  Form form;
  bool required = false;
};

class SyntaxReader {
public:
  SyntaxReader(mlir::MLIRContext *context, Syntax &syntax)
      : context(context), syntax(syntax), document(*syntax.document) {}

  LogicalResult readFile();

private:
  LogicalResult checkForm(const Value &value, Form form, const Twine &what);
  LogicalResult checkObject(const Value &object, const Twine &what,
                            ArrayRef<Key> keys);
  LogicalResult checkType(const Value &type);
  LogicalResult checkAttribute(const AttributeSpec &spec, const Value &value);
  LogicalResult checkConstant(const Value &source);

  FailureOr<ValueId> define(const Value &name);
  FailureOr<ValueId> use(const Value &name);

  LogicalResult declareFunction(const Value &source);
  LogicalResult readBody(const Value &source, Body &body);
  LogicalResult readResult(const Value &source, Body &body);
  LogicalResult readNode(const Value &source, Node &node);
  LogicalResult readInputs(Node &node);
  LogicalResult readCallee(Node &node, const Value &callee);

  struct Definition {
    ValueId id;
    const Value *name;
  };

  mlir::MLIRContext *context;
  Syntax &syntax;
  const Document &document;
  llvm::StringMap<FunctionId> functionIds;
  llvm::StringSet<> checkedTypes;
  int64_t nodeCount = 0;

  Function *function = nullptr;
  llvm::StringMap<Definition> scope;
  /// How many bodies are open; a function's own is the first.
  int64_t depth = 0;
};

} // namespace

LogicalResult SyntaxReader::checkForm(const Value &value, Form form,
                                      const Twine &what) {
  auto require = [&](bool holds, StringRef expected) -> LogicalResult {
    if (holds)
      return success();
    return document.emitError(value) << "expected " << expected << " for "
                                     << what << ", found " << value.describe();
  };
  switch (form) {
  case Form::Any:
    return success();
  case Form::Int:
    return require(value.getInt().has_value(), "an integer");
  case Form::Bool:
    return require(value.getBool().has_value(), "true or false");
  case Form::String:
    return require(value.getString().has_value(), "a string");
  case Form::Name:
    return require(!value.getString().value_or("").empty(), "a name");
  case Form::List:
    return require(value.getArray().has_value(), "a list");
  case Form::Object:
    return require(value.getObject().has_value(), "an object");
  }
  llvm_unreachable("unknown form");
}

LogicalResult SyntaxReader::checkObject(const Value &object, const Twine &what,
                                        ArrayRef<Key> keys) {
  std::optional<ArrayRef<Member>> members = object.getObject();
  if (!members)
    return checkForm(object, Form::Object, what);
  for (const Member &member : *members) {
    const Key *key = llvm::find_if(
        keys, [&](const Key &known) { return known.name == member.getKey(); });
    if (key == keys.end()) {
      auto names =
          llvm::map_range(keys, [](const Key &known) { return known.name; });
      std::string hint = suggest(member.getKey(), names);
      return document.emitError(member.key)
             << "unknown key " << member.key.describe() << " in " << what
             << (hint.empty() ? "; the keys are " + llvm::join(names, ", ")
                              : hint);
    }
    if (!member.value.isNull() &&
        failed(checkForm(member.value, key->form, "'" + key->name + "'")))
      return failure();
  }
  for (const Key &key : keys)
    if (key.required && !findKey(object, key.name))
      return document.emitError(object)
             << what << " needs the key '" << key.name << "'";
  return success();
}

LogicalResult SyntaxReader::checkType(const Value &type) {
  StringRef text = type.getString().value_or("");
  if (!checkedTypes.insert(text).second)
    return success();
  SizeNames names;
  std::vector<ModelSummary::Dim> axes;
  llvm::Expected<mlir::Type> parsed = describeType(context, text, names, axes);
  if (parsed)
    return success();
  return document.emitError(type) << "in the type " << type.describe() << ": "
                                  << toString(parsed.takeError());
}

ArrayRef<Value> getEntries(const AttributeSpec &spec, const Value &value) {
  if (spec.kind == AttributeKind::Size)
    return value;
  return value.getArray().value_or(ArrayRef<Value>());
}

LogicalResult SyntaxReader::checkAttribute(const AttributeSpec &spec,
                                           const Value &value) {
  if (spec.kind == AttributeKind::Element) {
    llvm::Expected<mlir::Type> element =
        parseElement(context, value.getString().value_or(""));
    if (!element)
      return document.emitError(value) << toString(element.takeError());
  }
  for (const Value &entry : getEntries(spec, value)) {
    if (spec.kind != AttributeKind::Ints && entry.getString()) {
      SizeNames names;
      if (llvm::Error error = describeSize(*entry.getString(), names))
        return document.emitError(entry) << "in the size " << entry.describe()
                                         << ": " << toString(std::move(error));
      if (!names.all.empty())
        continue;
    }
    if (failed(checkForm(entry, Form::Int, "an entry of '" + spec.name + "'")))
      return failure();
  }
  return success();
}

LogicalResult SyntaxReader::checkConstant(const Value &source) {
  auto has = [&](StringRef key) { return findKey(source, key) != nullptr; };
  if (llvm::count_if(ArrayRef<StringRef>{"value", "file", "base64"}, has) != 1)
    return document.emitError(source) << "'constant' needs exactly one of the "
                                         "keys 'value', 'file' and 'base64'";
  if (has("key") && !has("file"))
    return document.emitError(source) << "'key' goes with 'file' only";
  if (const Value *type = findKey(source, "type"))
    return checkType(*type);
  if (has("file"))
    return success();
  return document.emitError(source) << "'constant' needs the key 'type'";
}

FailureOr<ValueId> SyntaxReader::define(const Value &name) {
  if (failed(checkForm(name, Form::Name, "a value")))
    return failure();
  StringRef text = name.getString().value_or("");
  auto id = static_cast<ValueId>(function->valueNames.size());
  auto [entry, isNew] = scope.try_emplace(text, Definition{id, &name});
  if (!isNew) {
    mlir::InFlightDiagnostic error = document.emitError(name);
    error << "'" << text << "' is already defined; a value is defined once, "
          << "and may not hide one in scope";
    error.attachNote(document.locate(*entry->second.name)) << "defined here";
    return error;
  }
  function->valueNames.push_back(text);
  return id;
}

FailureOr<ValueId> SyntaxReader::use(const Value &name) {
  if (failed(checkForm(name, Form::Name, "a value")))
    return failure();
  StringRef text = name.getString().value_or("");
  if (auto found = scope.find(text); found != scope.end())
    return found->second.id;
  std::string hint = suggest(text, scope.keys());
  if (functionIds.contains(text))
    hint = "; to pass a function, call it in a closure";
  else if (llvm::is_contained(function->valueNames, text))
    hint = "; a value leaves a body only as one of its outputs";
  return document.emitError(name)
         << "no value '" << text << "' is defined before this use" << hint;
}

LogicalResult SyntaxReader::readInputs(Node &node) {
  const OpSpec &spec = *node.spec;
  ArrayRef<Value> inputs = listAt(*node.source, "inputs");
  size_t fewest = spec.inputs.size() - (spec.variadic ? 1 : 0);
  if (inputs.size() < fewest || (!spec.variadic && inputs.size() > fewest))
    return document.emitError(*node.source)
           << "'" << spec.name << "' expects "
           << (spec.variadic ? "at least " : "") << fewest
           << (fewest == 1 ? " input (" : " inputs (")
           << llvm::join(spec.inputs, ", ") << (spec.variadic ? "..." : "")
           << "), found " << inputs.size();
  for (const Value &input : inputs) {
    FailureOr<ValueId> id =
        input.getNumber() || input.getBool() ? none : use(input);
    if (failed(id))
      return failure();
    node.inputs.push_back(*id);
  }
  return success();
}

LogicalResult SyntaxReader::readCallee(Node &node, const Value &callee) {
  StringRef name = callee.getString().value_or("");
  if (auto value = scope.find(name); value != scope.end())
    node.calleeValue = value->second.id;
  if (auto found = functionIds.find(name); found != functionIds.end())
    node.calleeFunction = found->second;
  if (node.calleeValue != none || node.calleeFunction != none)
    return success();
  std::string hint = suggest(name, functionIds.keys());
  return document.emitError(callee)
         << "'" << name << "' is neither a closure in scope nor a function"
         << (hint.empty() ? suggest(name, scope.keys()) : hint);
}

static llvm::SmallVector<Key, 12> keysOf(const OpSpec &spec) {
  llvm::SmallVector<Key, 12> keys = {{"op", Form::Name},
                                     {"name", Form::String},
                                     {"inputs", Form::List},
                                     {"outputs", Form::List}};
  for (const AttributeSpec &attribute : spec.attributes) {
    auto add = [&](Form form) {
      keys.push_back({attribute.name, form, attribute.required});
    };
    switch (attribute.kind) {
    case AttributeKind::Int:
      add(Form::Int);
      break;
    case AttributeKind::Size:
      add(Form::Any);
      break;
    case AttributeKind::Ints:
    case AttributeKind::Sizes:
      add(Form::List);
      break;
    case AttributeKind::Bool:
      add(Form::Bool);
      break;
    case AttributeKind::String:
    case AttributeKind::Element:
      add(Form::String);
      break;
    case AttributeKind::Callee:
      add(Form::Name);
      break;
    case AttributeKind::Tensor:
      keys.append({{"type", Form::String},
                   {"value", Form::Any},
                   {"file", Form::Name},
                   {"key", Form::String},
                   {"base64", Form::String}});
      break;
    }
  }
  for (StringRef body : spec.bodies)
    keys.push_back({body, Form::Object, true});
  return keys;
}

LogicalResult SyntaxReader::readNode(const Value &source, Node &node) {
  if (failed(checkForm(source, Form::Object, "a node")))
    return failure();
  const Value *op = findKey(source, "op");
  if (!op)
    return document.emitError(source) << "a node needs the key 'op'";
  node.source = &source;
  node.spec = findOpSpec(stringAt(source, "op"));
  if (!node.spec)
    return document.emitError(*op)
           << "unknown op '" << op->getString().value_or(op->describe()) << "'"
           << suggest(stringAt(source, "op"),
                      llvm::map_range(getOpSpecs(), [](const OpSpec &spec) {
                        return spec.name;
                      }));
  const OpSpec &spec = *node.spec;
  if (failed(checkObject(source, "'" + spec.name + "'", keysOf(spec))) ||
      failed(readInputs(node)))
    return failure();

  for (const AttributeSpec &attribute : spec.attributes) {
    const Value *value = findKey(source, attribute.name);
    LogicalResult checked = success();
    if (attribute.kind == AttributeKind::Tensor)
      checked = checkConstant(source);
    else if (attribute.kind == AttributeKind::Callee)
      checked = readCallee(node, *value);
    else if (value)
      checked = checkAttribute(attribute, *value);
    if (failed(checked))
      return failure();
  }
  for (StringRef key : spec.bodies) {
    const Value &body = *source.find(key);
    if (failed(checkObject(body, "a body",
                           {{"inputs", Form::List},
                            {"nodes", Form::List},
                            {"outputs", Form::List}})) ||
        failed(readBody(body, node.bodies.emplace_back())))
      return failure();
  }
  node.firstOutput = static_cast<ValueId>(function->valueNames.size());
  for (const Value &name : listAt(source, "outputs")) {
    if (failed(define(name)))
      return failure();
    ++node.outputCount;
  }
  return success();
}

LogicalResult SyntaxReader::readResult(const Value &source, Body &body) {
  bool isDetailed = depth == 1 && source.getObject();
  if (isDetailed && failed(checkObject(source, "an output",
                                       {{"value", Form::Name, true},
                                        {"name", Form::Name},
                                        {"state", Form::Name},
                                        {"labels", Form::List}})))
    return failure();
  FailureOr<ValueId> id = use(isDetailed ? *source.find("value") : source);
  if (failed(id))
    return failure();
  Result result{function->valueNames[*id], *id};
  if (findKey(source, "name"))
    result.name = stringAt(source, "name");
  if (const Value *state = findKey(source, "state")) {
    FailureOr<ValueId> input = use(*state);
    if (failed(input))
      return failure();
    if (*input >= std::ssize(body.inputs) || !function->isEntry)
      return document.emitError(*state)
             << "expected 'state' to name an input of 'main' or of an "
                "exported function, found "
             << state->describe();
    result.state = *input;
  }
  result.labels = listAt(source, "labels");
  for (const Value &label : result.labels)
    if (!label.getString() && !label.getInt())
      return document.emitError(label)
             << "expected a string or an integer as a label, found "
             << label.describe();
  body.outputs.push_back(result);
  return success();
}

LogicalResult SyntaxReader::readBody(const Value &source, Body &body) {
  if (depth++ > limits::maxBodyDepth)
    return document.emitError(source)
           << "bodies nest deeper than the limit of " << limits::maxBodyDepth;
  ArrayRef<Value> nodes = listAt(source, "nodes");
  nodeCount += std::ssize(nodes);
  if (nodeCount > limits::maxNodes)
    return document.emitError(source)
           << "the graph has more nodes than the limit of " << limits::maxNodes
           << "; write repeated parts as a loop or a function";

  body.source = &source;
  for (const Value &input : listAt(source, "inputs")) {
    if (failed(checkObject(
            input, "an input",
            {{"name", Form::Name, true}, {"type", Form::String, true}})) ||
        failed(checkType(*input.find("type"))))
      return failure();
    FailureOr<ValueId> id = define(*input.find("name"));
    if (failed(id))
      return failure();
    body.inputs.push_back({stringAt(input, "name"), input.find("type"), *id});
  }
  body.nodes.reserve(nodes.size());
  for (const Value &node : nodes)
    if (failed(readNode(node, body.nodes.emplace_back())))
      return failure();
  for (const Value &output : listAt(source, "outputs"))
    if (failed(readResult(output, body)))
      return failure();

  for (const Parameter &input : body.inputs)
    scope.erase(input.name);
  for (const Node &node : body.nodes)
    for (int32_t i = 0; i < node.outputCount; ++i)
      scope.erase(function->valueNames[node.firstOutput + i]);
  --depth;
  return success();
}

LogicalResult SyntaxReader::declareFunction(const Value &source) {
  if (failed(checkObject(source, "a function",
                         {{"name", Form::Name, true},
                          {"inputs", Form::List},
                          {"nodes", Form::List},
                          {"outputs", Form::List},
                          {"export", Form::Bool}})))
    return failure();
  if (++nodeCount > limits::maxNodes)
    return document.emitError(source)
           << "the graph has more functions than the limit of "
           << limits::maxNodes;
  auto id = static_cast<FunctionId>(syntax.functions.size());
  Function &declared = syntax.functions.emplace_back();
  declared.name = stringAt(source, "name");
  if (!functionIds.try_emplace(declared.name, id).second)
    return document.emitError(*source.find("name"))
           << "there are two functions called '" << declared.name << "'";
  const Value *exported = findKey(source, "export");
  declared.isEntry =
      declared.name == "main" || (exported && exported->getBool() == true);
  if (declared.name == "main")
    syntax.main = id;
  return success();
}

LogicalResult SyntaxReader::readFile() {
  const Value &root = document.getRoot();
  const Value *version = root.find("gcomp");
  if (!version)
    return document.emitError(root)
           << "this JSON is not a graph; expected an object with "
              "\"gcomp\": 1 and \"functions\", or an ONNX model";
  if (version->getInt() != 1)
    return document.emitError(*version)
           << "expected the format 1 in 'gcomp', found " << version->describe();
  if (failed(checkObject(root, "the file",
                         {{"gcomp", Form::Int},
                          {"functions", Form::List, true},
                          {"$schema", Form::String}})))
    return failure();

  ArrayRef<Value> sources = listAt(root, "functions");
  for (const Value &source : sources)
    if (failed(declareFunction(source)))
      return failure();
  if (llvm::none_of(syntax.functions, std::mem_fn(&Function::isEntry)))
    return document.emitError(*root.find("functions"))
           << "expected a function called 'main', or one with \"export\": true";
  for (auto [source, declared] : llvm::zip(sources, syntax.functions)) {
    function = &declared;
    if (failed(readBody(source, declared.body)))
      return failure();
  }
  return success();
}

std::optional<Syntax> readSyntax(mlir::MLIRContext *context,
                                 std::unique_ptr<Document> document) {
  Syntax syntax{std::move(document), {}};
  if (failed(SyntaxReader(context, syntax).readFile()))
    return std::nullopt;
  return syntax;
}

} // namespace gcomp::json
