//===- Interface.cpp - A model as C sees it -------------------------------===//

#include "gcomp/Target/Interface.h"

#include "gcomp/Codegen/Program.h"
#include "gcomp/Dialect/Graph/GraphDialect.h"
#include "gcomp/Dialect/Graph/Signature.h"
#include "gcomp/Target/CNames.h"
#include "gcomp/Target/Target.h"

#include "llvm/Support/JSON.h"

using namespace mlir;

namespace gcomp {

graph::Sizes Interface::Buffer::getLayout() const {
  return role == Role::State ? graph::toSizes(type.getShape())
                             : graph::sizesOf(type);
}

bool Interface::Buffer::mayBeEmpty() const {
  return llvm::any_of(getLayout(),
                      [](auto &size) { return size.lowest() <= 0; });
}

graph::Size Interface::Field::getVariable() const {
  return graph::Size::named(name, std::max<int64_t>(size.lowest(), 0),
                            size.highest());
}

ArrayRef<Interface::Field> Interface::Entry::getGivenSizes() const {
  return ArrayRef(sizes).take_while(
      [](const Field &field) { return field.role == Role::Input; });
}

bool Interface::Entry::isForeseen(const graph::Size &size) const {
  auto given = llvm::map_range(getGivenSizes(), std::mem_fn(&Field::size));
  return llvm::all_of(size.getNames(), [&](const graph::Size &name) {
    return llvm::is_contained(given, name);
  });
}

bool Interface::hasSizes() const {
  return llvm::any_of(entries,
                      [](const Entry &entry) { return !entry.sizes.empty(); });
}

std::string Interface::getSymbol(StringRef word, const Entry &entry) const {
  StringRef suffix =
      StringRef(entry.symbol).drop_front(prefix.size() + strlen("_run"));
  return (prefix + "_" + word + suffix).str();
}

/// `results` gets the position of each result's buffer.
static std::vector<Interface::Buffer>
listBuffers(func::FuncOp function, SmallVectorImpl<size_t> &results) {
  std::vector<Interface::Buffer> buffers;
  for (auto [i, type] : llvm::enumerate(function.getArgumentTypes())) {
    auto name = function.getArgAttrOfType<StringAttr>(i, graph::nameAttr);
    buffers.push_back({name ? name.str() : "input" + std::to_string(i),
                       Interface::Role::Input, cast<RankedTensorType>(type),
                       ""});
  }
  for (auto [i, type] : llvm::enumerate(function.getResultTypes())) {
    auto given = function.getResultAttrOfType<StringAttr>(i, graph::nameAttr);
    std::string name = given ? given.str() : "output" + std::to_string(i);
    auto shared =
        function.getResultAttrOfType<IntegerAttr>(i, graph::stateAttr);
    results.push_back(shared ? shared.getInt() : buffers.size());
    if (shared)
      buffers[results.back()].role = Interface::Role::State;
    else
      buffers.push_back(
          {name, Interface::Role::Output, cast<RankedTensorType>(type), "",
           function.getResultAttrOfType<ArrayAttr>(i, graph::labelsAttr)});
    Interface::Buffer &buffer = buffers[results.back()];
    buffer.resultName = name;
    buffer.resultType = cast<RankedTensorType>(type);
    buffer.resultSizes = graph::sizesOf(type);
  }
  return buffers;
}

static Interface::Entry describe(func::FuncOp function, std::string symbol) {
  SmallVector<size_t> results;
  Interface::Entry entry{function.getName().str(), std::move(symbol),
                         listBuffers(function, results)};
  graph::EntrySizes sizes = graph::EntrySizes::of(function);
  NameScope names;
  for (const graph::Size &size : sizes.given)
    entry.sizes.push_back(
        {names.claim(size.getName()), Interface::Role::Input, size});
  for (const graph::EntrySizes::Reported &reported : sizes.reported) {
    Interface::Buffer &buffer = entry.buffers[results[reported.result]];
    entry.sizes.push_back(
        {names.claim(buffer.resultName + "_" + std::to_string(reported.axis)),
         Interface::Role::Output, reported.size});
    buffer.resultSizes[reported.axis] = entry.sizes.back().getVariable();
  }
  return entry;
}

Interface Interface::of(ModuleOp module, StringRef prefix) {
  Interface interface{prefix.str(), {}};
  NameScope symbols;
  for (auto function : module.getOps<func::FuncOp>()) {
    if (!function.isPublic())
      continue;
    StringRef name = function.getName();
    bool isMain = name == "main";
    std::string symbol = interface.prefix + "_run";
    if (!isMain)
      symbol += "_" + replaceNonIdentifierCharacters(name);
    interface.entries.insert(isMain ? interface.entries.begin()
                                    : interface.entries.end(),
                             describe(function, symbols.claim(symbol)));
  }
  return interface;
}

StringRef getRoleName(Interface::Role role) {
  switch (role) {
  case Interface::Role::Input:
    return "input";
  case Interface::Role::Output:
    return "output";
  case Interface::Role::State:
    return "state";
  }
  llvm_unreachable("unknown role");
}

int64_t getWorkspaceBaseBytes(const ProgramLayout &layout) {
  return layout.arenaBytes + bufferAlignment;
}

static std::string toUTF8(StringRef text) {
  return llvm::json::isUTF8(text) ? text.str() : llvm::json::fixUTF8(text);
}

static llvm::json::Value toJSON(Attribute label) {
  if (auto number = dyn_cast<IntegerAttr>(label))
    return number.getInt();
  return toUTF8(cast<StringAttr>(label));
}

static llvm::json::Array describeShape(const Interface::Buffer &buffer) {
  llvm::json::Array shape;
  for (const graph::Size &size : buffer.role == Interface::Role::Output
                                     ? buffer.resultSizes
                                     : buffer.getLayout()) {
    if (size.isFixed())
      shape.push_back(size.highest());
    else
      shape.push_back(
          toUTF8(size.getName().empty() ? size.str() : size.getName().str()));
  }
  return shape;
}

std::string formatModelInfo(const Interface &interface, const Target &target) {
  std::string text;
  llvm::raw_string_ostream os(text);
  llvm::json::OStream json(os);
  auto writeName = [&](StringRef name) {
    json.attribute("name", toUTF8(name));
  };
  auto writeBuffer = [&](const Interface::Buffer &buffer) {
    writeName(buffer.name);
    json.attribute("role", getRoleName(buffer.role));
    json.attribute("dtype", graph::formatType(buffer.type.getElementType()));
    json.attribute("shape", describeShape(buffer));
    if (buffer.labels)
      json.attribute("labels",
                     llvm::json::Array(llvm::map_range(buffer.labels, toJSON)));
  };
  auto writeField = [&](const Interface::Field &field) {
    writeName(field.name);
    json.attribute("role", getRoleName(field.role));
    json.attribute("min", field.getVariable().lowest());
    json.attribute("max", field.getVariable().highest());
  };
  auto writeStruct = [&](const Interface::Entry &entry) {
    writeName("sizes");
    json.attribute("role", "sizes");
    json.attribute("dtype", "i64");
    json.attribute("shape", llvm::json::Array{entry.sizes.size()});
  };
  auto writeEntry = [&](const Interface::Entry &entry) {
    writeName(entry.name);
    if (!entry.sizes.empty())
      json.attributeArray("sizes", [&] {
        for (const Interface::Field &field : entry.sizes)
          json.object([&] { writeField(field); });
      });
    json.attributeArray("buffers", [&] {
      for (const Interface::Buffer &buffer : entry.buffers)
        json.object([&] { writeBuffer(buffer); });
      if (!entry.sizes.empty())
        json.object([&] { writeStruct(entry); });
    });
  };
  json.object([&] {
    json.attribute("version", interface.hasSizes() ? 2 : 1);
    json.attribute("target", target.getTriple().str());
    json.attribute("cpu", target.getCpu());
    json.attributeArray("entries", [&] {
      for (const Interface::Entry &entry : interface.entries)
        json.object([&] { writeEntry(entry); });
    });
  });
  return text;
}

} // namespace gcomp
