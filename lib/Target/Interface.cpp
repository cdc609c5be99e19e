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

static std::vector<Interface::Buffer> listBuffers(func::FuncOp function) {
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
    if (auto shared =
            function.getResultAttrOfType<IntegerAttr>(i, graph::stateAttr)) {
      buffers[shared.getInt()].role = Interface::Role::State;
      buffers[shared.getInt()].resultName = name;
    } else {
      buffers.push_back(
          {name, Interface::Role::Output, cast<RankedTensorType>(type), name,
           function.getResultAttrOfType<ArrayAttr>(i, graph::labelsAttr)});
    }
  }
  return buffers;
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
    interface.entries.insert(
        isMain ? interface.entries.begin() : interface.entries.end(),
        {name.str(), symbols.claim(symbol), listBuffers(function)});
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
    json.attribute("shape", llvm::json::Array(buffer.type.getShape()));
    if (buffer.labels)
      json.attribute("labels",
                     llvm::json::Array(llvm::map_range(buffer.labels, toJSON)));
  };
  auto writeEntry = [&](const Interface::Entry &entry) {
    writeName(entry.name);
    json.attributeArray("buffers", [&] {
      for (const Interface::Buffer &buffer : entry.buffers)
        json.object([&] { writeBuffer(buffer); });
    });
  };
  json.object([&] {
    json.attribute("version", 1);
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
