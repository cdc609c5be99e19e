//===- ProgramTables.cpp - Collects what a program needs in memory --------===//

#include "Emit/ProgramTables.h"

#include "gcomp/Dialect/Graph/HostTensor.h"

#include "mlir/IR/Builders.h"

using namespace mlir;
using gcomp::graph::HostTensor;

namespace gcomp {

constexpr llvm::StringLiteral layoutAttr = "exec.layout";

ProgramTables::ProgramTables(ModuleOp module) {
  auto fields = module->getAttrOfType<DictionaryAttr>(layoutAttr);
  if (!fields)
    return;
  arenaBytes = fields.getAs<IntegerAttr>("arena_bytes").getInt();
  scratchBytes = fields.getAs<IntegerAttr>("scratch_bytes").getInt();
  for (Attribute value : fields.getAs<ArrayAttr>("weights"))
    placeWeight(cast<ElementsAttr>(value));
  for (Attribute message : fields.getAs<ArrayAttr>("asserts"))
    statusOfAssert(cast<StringAttr>(message));
  for (Attribute nodes : fields.getAs<ArrayAttr>("sites"))
    placeSites(cast<ArrayAttr>(nodes));
}

int64_t ProgramTables::placeWeight(ElementsAttr value) {
  HostTensor data = HostTensor::of(value);
  // Attributes hold booleans as bits, and the layout refers to bytes.
  if (isa<DenseElementsAttr>(value) && graph::isBool(data.getElementType())) {
    Type byte = IntegerType::get(value.getContext(), 8);
    value = DenseElementsAttr::getFromRawBuffer(data.getType().clone(byte),
                                                data.getBytes());
    data = HostTensor::of(value);
  }
  ArrayRef<char> bytes = data.getBytes();
  assert(std::ssize(bytes) == graph::tensorBytes(data.getType()) &&
         "fusion fills splats in");
  auto [entry, isNew] = offsetsByData.try_emplace({bytes.data(), bytes.size()});
  if (isNew && !bytes.empty()) {
    entry->second = llvm::alignTo(
        weightBytes,
        std::min<int64_t>(llvm::PowerOf2Ceil(bytes.size()), bufferAlignment));
    weightBytes = entry->second + std::ssize(bytes);
    weights.push_back(value);
    offsets.push_back(entry->second);
  }
  return entry->second;
}

int32_t ProgramTables::statusOfAssert(StringAttr message) {
  auto next = static_cast<int32_t>(Status::FirstAssert) +
              static_cast<int32_t>(asserts.size());
  return asserts.try_emplace(message, next).first->second;
}

int32_t ProgramTables::placeSites(ArrayAttr nodes) {
  auto [entry, isNew] = firstSites.try_emplace(nodes, siteCount);
  if (isNew)
    siteCount += nodes.size();
  assert(siteCount < size_t{1} << siteBits && "a graph has fewer nodes");
  return entry->second;
}

void ProgramTables::attachTo(ModuleOp module) const {
  Builder b(module);
  module->setAttr(
      layoutAttr,
      b.getDictionaryAttr(
          {{"arena_bytes", b.getI64IntegerAttr(arenaBytes)},
           {"scratch_bytes", b.getI64IntegerAttr(scratchBytes)},
           {"weights", b.getArrayAttr(weights)},
           {"offsets", b.getDenseI64ArrayAttr(offsets)},
           {"sites", b.getArrayAttr(llvm::to_vector(firstSites.keys()))},
           {"asserts", b.getArrayAttr(llvm::to_vector(asserts.keys()))}}));
}

void handOnProgramLayout(ModuleOp from, ModuleOp to) {
  to->setAttr(layoutAttr, from->removeAttr(layoutAttr));
}

ProgramLayout takeProgramLayout(ModuleOp module) {
  auto fields = cast<DictionaryAttr>(module->removeAttr(layoutAttr));
  ProgramLayout layout;
  layout.arenaBytes = fields.getAs<IntegerAttr>("arena_bytes").getInt();
  layout.scratchBytes = fields.getAs<IntegerAttr>("scratch_bytes").getInt();
  for (auto [value, offset] :
       llvm::zip(fields.getAs<ArrayAttr>("weights"),
                 fields.getAs<DenseI64ArrayAttr>("offsets").asArrayRef())) {
    ArrayRef<char> bytes = HostTensor::of(cast<ElementsAttr>(value)).getBytes();
    layout.weights.push_back({offset, bytes});
    layout.weightBytes = offset + std::ssize(bytes);
  }
  for (Attribute message : fields.getAs<ArrayAttr>("asserts"))
    layout.assertMessages.push_back(cast<StringAttr>(message).str());
  for (Attribute nodes : fields.getAs<ArrayAttr>("sites"))
    for (Attribute node : cast<ArrayAttr>(nodes))
      layout.sites.push_back(cast<StringAttr>(node).str());
  return layout;
}

} // namespace gcomp
