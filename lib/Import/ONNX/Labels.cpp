//===- Labels.cpp - The names of classes ----------------------------------===//

#include "Labels.h"

#include <array>

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

/// These only move the elements of their first input.
constexpr std::array<StringLiteral, 11> movers = {
    "Expand",
    "Flatten",
    "Gather",
    "GatherElements",
    "Identity",
    "Reshape",
    "Slice",
    "Squeeze",
    "Transpose",
    "Unsqueeze",
    "ai.onnx.ml.ArrayFeatureExtractor"};
/// These ask whether their input stands for strings, or do not read it.
constexpr std::array<StringLiteral, 4> readers = {
    "Shape", "ai.onnx.ml.CategoryMapper", "ai.onnx.ml.LabelEncoder",
    "ai.onnx.ml.OneHotEncoder"};

Value Labels::makeStrings(GraphBuilder &b, ArrayRef<int64_t> shape,
                          ArrayRef<std::string> texts) {
  llvm::StringMap<int64_t> seen;
  SmallVector<StringRef> distinct;
  SmallVector<int64_t> positions;
  for (const std::string &text : texts) {
    auto [entry, isNew] = seen.try_emplace(text, std::ssize(distinct));
    if (isNew)
      distinct.push_back(text);
    positions.push_back(entry->second);
  }
  Value value = b.reshape(b.indices(positions), shape);
  strings[value] = b.getStrArrayAttr(distinct);
  return value;
}

Value Labels::lookUp(NodeBuilder &n, Value table, Value positions) {
  Value picked = n.gather(table, positions, 0);
  if (ArrayAttr list = findStrings(table))
    strings[picked] = list;
  return picked;
}

void Labels::convert(NodeBuilder &n, function_ref<void()> converter) {
  StringRef op = n.getNode().op;
  ArrayAttr list = n.has(0) ? findStrings(n.anyInput(0)) : nullptr;
  if (list && op == "Cast" &&
      n.intAttr("to") == static_cast<int64_t>(DataType::String))
    return n.yield(n.input(0));

  bool moves = llvm::is_contained(movers, op);
  size_t first = moves || llvm::is_contained(readers, op) ? 1 : 0;
  for (size_t i = first; i < n.inputCount(); ++i)
    if (n.has(i) && findStrings(n.anyInput(i)))
      n.fail("computes with '" + n.getNode().inputs[i] + "', which has " +
             describeUnsupportedType(static_cast<int64_t>(DataType::String)));
  if (n.failed())
    return;
  converter();
  if (list && moves && !n.failed())
    strings[n.getResults().front()] = list;
}

} // namespace gcomp::onnx
