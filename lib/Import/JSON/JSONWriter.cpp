//===- JSONWriter.cpp - From a module to a JSON graph ---------------------===//

#include "Constants.h"

#include "gcomp/Dialect/Graph/Signature.h"
#include "gcomp/Dialect/Graph/TensorOps.h"
#include "gcomp/Import/JSON/JSONGraph.h"
#include "gcomp/Import/JSON/OpTable.h"
#include "gcomp/Import/Names.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Base64.h"
#include "llvm/Support/JSON.h"

#include <array>
#include <charconv>
#include <cmath>

using namespace mlir;
using gcomp::json::quote;

namespace gcomp {
namespace {

/// Nobody reads a longer list, and base64 is a third of its size.
constexpr int64_t maxListedElements = 1024;

class FunctionWriter {
public:
  FunctionWriter(func::FuncOp function, const llvm::StringSet<> &functionNames,
                 raw_ostream &os);

  void write();

private:
  StringRef define(Value value, StringRef wanted);
  void writeBody(Block &block, ArrayRef<StringRef> inputNames, int indent);
  void writeResult(unsigned position, Value value);
  void writeNode(Operation *op, int indent);
  void writeAttribute(const AttributeSpec &spec, Attribute value);
  void writeData(const graph::HostTensor &data);
  void writeInput(Value value);

  func::FuncOp function;
  const llvm::StringSet<> &functionNames;
  raw_ostream &os;
  /// Every name that the function asks for, which made-up ones keep clear of.
  llvm::StringSet<> wantedNames;
  llvm::StringSet<> scope;
  DenseMap<Value, StringRef> names;
  int64_t madeUp = 0;
};

} // namespace

static StringRef textOf(Attribute attribute) {
  auto text = dyn_cast_or_null<StringAttr>(attribute);
  return text ? text.getValue() : "";
}

/// The `count` names in an op's attribute; empty ones if it does not have them.
static SmallVector<StringRef> namesIn(Operation *op, StringRef attribute,
                                      size_t count) {
  auto list = op->getAttrOfType<ArrayAttr>(attribute);
  if (!list || list.size() != count)
    return SmallVector<StringRef>(count);
  return llvm::map_to_vector(list, textOf);
}

static SmallVector<StringRef> outputNames(Operation *op) {
  return namesIn(op, outputNamesAttr, op->getNumResults());
}

static SmallVector<StringRef> inputNames(Operation *op) {
  if (auto function = dyn_cast<func::FuncOp>(op))
    return llvm::map_to_vector(
        llvm::seq(function.getNumArguments()), [&](unsigned i) {
          return textOf(function.getArgAttr(i, graph::nameAttr));
        });
  size_t count = 0;
  for (Region &region : op->getRegions())
    count += region.getNumArguments();
  return namesIn(op, inputNamesAttr, count);
}

/// The shortest text that reads back as the same element.
static std::string formatElement(const graph::HostTensor &data, int64_t index) {
  Type element = data.getElementType();
  if (graph::isBool(element))
    return data.getBits(index) ? "true" : "false";
  if (graph::isUnsigned(element))
    return std::to_string(data.getBits(index));
  if (graph::isInteger(element))
    return std::to_string(data.getInt(index));
  double number = data.getFloat(index);
  if (std::isnan(number))
    return "\"nan\"";
  if (std::isinf(number))
    return number < 0 ? "\"-inf\"" : "\"inf\"";
  if (number == 0)
    return std::signbit(number) ? "-0.0" : "0";

  std::array<char, 32> text{};
  char *end =
      std::to_chars(text.begin(), text.end(), static_cast<float>(number)).ptr;
  if (graph::encodeFloat(element, std::strtod(text.data(), nullptr)) !=
      data.getBits(index))
    end = std::to_chars(text.begin(), text.end(), number).ptr;
  return {text.data(), end};
}

/// Whether `value` is a nameless scalar that its one user can hold as a
/// literal, to which the reader will give the same type.
static bool isLiteral(Value value) {
  auto constant = value.getDefiningOp<graph::ConstantOp>();
  if (!constant || !constant->getRawDictionaryAttrs().empty() ||
      graph::rankOf(value) != 0 || !value.hasOneUse() ||
      !std::isfinite(graph::HostTensor::of(constant.getValue()).getFloat(0)))
    return false;
  OpOperand &use = *value.use_begin();
  Operation *user = use.getOwner();
  const OpSpec *spec = findOpSpec(user->getName().stripDialect());
  if (!spec || spec->name == "tuple")
    return false;
  auto fixedAt = [&](unsigned position) {
    return json::getFixedInputElement(value.getContext(),
                                      spec->getInputName(position));
  };
  if (Type fixed = fixedAt(use.getOperandNumber()))
    return fixed == graph::elementOf(value);
  if (!isa<InferTypeOpInterface>(user))
    return true; // A declared parameter.
  return llvm::any_of(user->getOpOperands(), [&](OpOperand &other) {
    Operation *source = other.get().getDefiningOp();
    return !fixedAt(other.getOperandNumber()) &&
           (!isa_and_nonnull<graph::ConstantOp>(source) ||
            source->hasAttr(outputNamesAttr));
  });
}

FunctionWriter::FunctionWriter(func::FuncOp function,
                               const llvm::StringSet<> &functionNames,
                               raw_ostream &os)
    : function(function), functionNames(functionNames), os(os) {
  function.walk([&](Operation *op) {
    wantedNames.insert_range(inputNames(op));
    wantedNames.insert_range(outputNames(op));
  });
}

StringRef FunctionWriter::define(Value value, StringRef wanted) {
  auto isFree = [&](StringRef name) {
    // As a callee, a closure would hide the function of its name.
    return !name.empty() && llvm::json::isUTF8(name) && !scope.contains(name) &&
           !(isa<FunctionType>(value.getType()) &&
             functionNames.contains(name));
  };
  while (!isFree(wanted)) {
    auto [entry, isNew] = wantedNames.insert("t" + std::to_string(madeUp++));
    wanted = isNew ? entry->getKey() : "";
  }
  scope.insert(wanted);
  return names[value] = wanted;
}

void FunctionWriter::writeData(const graph::HostTensor &data) {
  os << ", \"type\": " << quote(graph::formatType(data.getType()));
  // Bits that `bitcast` can see must survive, and "nan" keeps none of them.
  auto isPlain = [&](int64_t i) {
    return !std::isnan(data.getFloat(i)) ||
           data.getBits(i) ==
               graph::encodeFloat(data.getElementType(), std::nan(""));
  };
  if (data.isSplat() && (isPlain(0) || data.size() > maxListedElements)) {
    os << ", \"value\": " << formatElement(data, 0);
    return;
  }
  if (data.size() <= maxListedElements &&
      llvm::all_of(llvm::seq(data.size()), isPlain)) {
    os << ", \"value\": [";
    llvm::interleaveComma(llvm::seq(data.size()), os,
                          [&](int64_t i) { os << formatElement(data, i); });
    os << "]";
    return;
  }
  // A multiple of 3 bytes encodes without padding.
  constexpr size_t chunkBytes = size_t{3} << 16;
  graph::HostTensor whole = data.expand();
  os << ", \"base64\": \"";
  for (ArrayRef<char> rest = whole.getBytes(); !rest.empty();
       rest = rest.drop_front(std::min(rest.size(), chunkBytes)))
    os << llvm::encodeBase64(rest.take_front(chunkBytes));
  os << "\"";
}

void FunctionWriter::writeAttribute(const AttributeSpec &spec,
                                    Attribute value) {
  if (spec.kind != AttributeKind::Tensor)
    os << ", " << quote(spec.name) << ": ";
  auto writeSize = [&](const graph::Size &size) {
    os << (size.isFixed() ? size.str() : quote(size.spell()));
  };
  switch (spec.kind) {
  case AttributeKind::Int:
    os << cast<IntegerAttr>(value).getInt();
    break;
  case AttributeKind::Size:
    writeSize(graph::sizesOf(value).front());
    break;
  case AttributeKind::Ints:
  case AttributeKind::Sizes:
    os << "[";
    llvm::interleaveComma(graph::sizesOf(value), os, writeSize);
    os << "]";
    break;
  case AttributeKind::Bool:
    os << llvm::toStringRef(cast<BoolAttr>(value).getValue());
    break;
  case AttributeKind::String:
    os << quote(textOf(value));
    break;
  case AttributeKind::Element:
    os << quote(graph::formatType(cast<TypeAttr>(value).getValue()));
    break;
  case AttributeKind::Callee:
    os << quote(cast<FlatSymbolRefAttr>(value).getValue());
    break;
  case AttributeKind::Tensor:
    writeData(graph::HostTensor::of(cast<ElementsAttr>(value)));
    break;
  }
}

void FunctionWriter::writeInput(Value value) {
  if (auto named = names.find(value); named != names.end())
    os << quote(named->second);
  else
    os << formatElement(
        graph::HostTensor::of(
            value.getDefiningOp<graph::ConstantOp>().getValue()),
        0);
}

void FunctionWriter::writeNode(Operation *op, int indent) {
  const OpSpec *spec = findOpSpec(op->getName().stripDialect());
  assert(spec && "expected a module as the importers make it");
  os << "{\"op\": " << quote(spec->name);
  if (StringRef name = textOf(op->getAttr(graph::nameAttr)); !name.empty())
    os << ", \"name\": " << quote(name);

  ValueRange inputs = op->getOperands();
  for (const AttributeSpec &attribute : spec->attributes) {
    if (Attribute value = op->getAttr(attribute.name)) {
      writeAttribute(attribute, value);
    } else if (attribute.kind == AttributeKind::Callee) {
      os << ", \"callee\": " << quote(names.at(inputs.front()));
      inputs = inputs.drop_front();
    }
  }
  if (!inputs.empty()) {
    os << ", \"inputs\": [";
    llvm::interleaveComma(inputs, os, [&](Value input) { writeInput(input); });
    os << "]";
  }

  SmallVector<StringRef> allInputNames = inputNames(op);
  ArrayRef<StringRef> rest = allInputNames;
  for (auto [key, region] : llvm::zip(spec->bodies, op->getRegions())) {
    os << ", " << quote(key) << ": {\n";
    writeBody(region.front(), rest, indent + 2);
    os.indent(indent) << "}";
    rest = rest.drop_front(region.getNumArguments());
  }
  os << ", \"outputs\": [";
  llvm::interleaveComma(
      llvm::zip(op->getResults(), outputNames(op)), os, [&](auto output) {
        os << quote(define(std::get<0>(output), std::get<1>(output)));
      });
  os << "]}";
}

void FunctionWriter::writeResult(unsigned position, Value value) {
  StringRef name = textOf(function.getResultAttr(position, graph::nameAttr));
  auto state =
      function.getResultAttrOfType<IntegerAttr>(position, graph::stateAttr);
  bool isRenamed = !name.empty() && name != names.at(value);
  auto labels =
      function.getResultAttrOfType<ArrayAttr>(position, graph::labelsAttr);
  if (!isRenamed && !state && !labels) {
    writeInput(value);
    return;
  }
  os << "{\"value\": " << quote(names.at(value));
  if (isRenamed)
    os << ", \"name\": " << quote(name);
  if (state)
    os << ", \"state\": "
       << quote(names.at(function.getArgument(state.getInt())));
  if (labels) {
    os << ", \"labels\": [";
    llvm::interleaveComma(labels, os, [&](Attribute label) {
      auto number = dyn_cast<IntegerAttr>(label);
      os << (number ? std::to_string(number.getInt()) : quote(textOf(label)));
    });
    os << "]";
  }
  os << "}";
}

void FunctionWriter::writeBody(Block &block, ArrayRef<StringRef> inputNames,
                               int indent) {
  os.indent(indent) << "\"inputs\": [";
  llvm::interleaveComma(block.getArguments(), os, [&](BlockArgument input) {
    os << "{\"name\": "
       << quote(define(input, inputNames[input.getArgNumber()]))
       << ", \"type\": " << quote(graph::spellType(input.getType())) << "}";
  });
  os << "],\n";

  os.indent(indent) << "\"nodes\": [";
  llvm::ListSeparator comma(",");
  for (Operation &op : block.without_terminator()) {
    if (op.getNumResults() == 1 && isLiteral(op.getResult(0)))
      continue;
    (os << comma << "\n").indent(indent + 2);
    writeNode(&op, indent + 2);
  }
  (os << "\n").indent(indent) << "],\n";

  os.indent(indent) << "\"outputs\": [";
  llvm::interleaveComma(block.back().getOpOperands(), os, [&](OpOperand &use) {
    if (block.getParentOp() == function)
      writeResult(use.getOperandNumber(), use.get());
    else
      writeInput(use.get());
  });
  os << "]\n";

  for (Value input : block.getArguments())
    scope.erase(names.lookup(input));
  for (Operation &op : block)
    for (Value output : op.getResults())
      scope.erase(names.lookup(output));
}

void FunctionWriter::write() {
  os << "    {\n      \"name\": " << quote(function.getName()) << ",\n";
  if (function.isPublic() && function.getName() != "main")
    os << "      \"export\": true,\n";
  writeBody(function.front(), inputNames(function), 6);
  os << "    }";
}

void writeJSONGraph(ModuleOp module, raw_ostream &os) {
  llvm::StringSet<> functionNames;
  for (auto function : module.getOps<func::FuncOp>())
    functionNames.insert(function.getName());
  os << "{\n  \"gcomp\": 1,\n  \"functions\": [\n";
  llvm::interleave(
      module.getOps<func::FuncOp>(), os,
      [&](func::FuncOp function) {
        FunctionWriter(function, functionNames, os).write();
      },
      ",\n");
  os << "\n  ]\n}\n";
}

} // namespace gcomp
