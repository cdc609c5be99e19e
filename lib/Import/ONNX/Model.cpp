//===- Model.cpp - An ONNX model as plain data ----------------------------===//

#include "Model.h"

#include "NarrowTypes.h"

#include <array>

using namespace mlir;

namespace gcomp::onnx {

/// By data type: gcomp's name where it has the type, and else ONNX's.
constexpr std::array<StringLiteral, 29> typeNames = {"undefined",
                                                     "f32",
                                                     "u8",
                                                     "i8",
                                                     "u16",
                                                     "i16",
                                                     "i32",
                                                     "i64",
                                                     "string",
                                                     "bool",
                                                     "f16",
                                                     "f64",
                                                     "u32",
                                                     "u64",
                                                     "complex64",
                                                     "complex128",
                                                     "bf16",
                                                     "float8e4m3fn",
                                                     "float8e4m3fnuz",
                                                     "float8e5m2",
                                                     "float8e5m2fnuz",
                                                     "uint4",
                                                     "int4",
                                                     "float4e2m1",
                                                     "float8e8m0",
                                                     "uint2",
                                                     "int2",
                                                     "float6e2m3",
                                                     "float6e3m2"};

static std::string getTypeName(int64_t dataType) {
  if (dataType < 0 || dataType >= std::ssize(typeNames))
    return "number " + std::to_string(dataType);
  return typeNames[dataType].str();
}

Type getElementType(MLIRContext *context, int64_t dataType) {
  return graph::parseElementType(context, getTypeName(dataType));
}

std::string describeUnsupportedType(int64_t dataType) {
  if (NarrowType::find(dataType))
    return "the element type " + getTypeName(dataType) +
           ", which can only be cast, quantised, dequantised and reshaped";
  return "the element type " + getTypeName(dataType) +
         ", which is not supported; gcomp has floats of 16 to 64 bits, "
         "integers of 8 to 64 bits and bool";
}

LivePart::LivePart(const Graph &graph, ArrayRef<std::string> roots) {
  values.insert_range(roots);
  auto isLive = [&](StringRef name) {
    return !name.empty() && values.contains(name);
  };
  for (const Node &node : llvm::reverse(graph.nodes)) {
    if (llvm::none_of(node.outputs, isLive))
      continue;
    nodes.push_back(&node);
    values.insert_range(node.inputs);
    values.insert_range(node.captures);
  }
  values.erase("");
  std::ranges::reverse(nodes);
}

std::vector<std::string> getOutputNames(const Graph &graph) {
  std::vector<std::string> names;
  names.reserve(graph.outputs.size());
  for (const ValueInfo &output : graph.outputs)
    names.push_back(output.name);
  return names;
}

std::vector<std::string> findCaptures(const Graph &graph) {
  llvm::StringSet<> seen = {""};
  for (const ValueInfo &input : graph.inputs)
    seen.insert(input.name);
  for (const StoredTensor &initializer : graph.initializers)
    seen.insert(initializer.name);

  std::vector<std::string> captures;
  auto read = [&](ArrayRef<std::string> names) {
    for (const std::string &name : names)
      if (seen.insert(name).second)
        captures.push_back(name);
  };
  std::vector<std::string> outputs = getOutputNames(graph);
  for (const Node *node : LivePart(graph, outputs).nodes) {
    read(node->inputs);
    read(node->captures);
    seen.insert_range(node->outputs);
  }
  read(outputs);
  return captures;
}

} // namespace gcomp::onnx
