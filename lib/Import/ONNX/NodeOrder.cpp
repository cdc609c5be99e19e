//===- NodeOrder.cpp - Puts each node after its inputs --------------------===//

#include "NodeOrder.h"

using llvm::SmallVector;
using llvm::StringRef;

namespace gcomp::onnx {
namespace {

/// The names that are defined so far, in a graph and in those around it.
struct Definitions {
  bool contains(StringRef name) const {
    return own.contains(name) || (outer && outer->contains(name));
  }

  const Definitions *outer = nullptr;
  llvm::StringSet<> own;
};

/// A value that a node reads, and the position of the node that defines it.
struct Dependence {
  StringRef name;
  size_t producer;
};

} // namespace

/// For each node, the nodes that it reads from.
static std::vector<SmallVector<Dependence, 2>>
findDependences(const Graph &graph, const llvm::StringSet<> &readEarly) {
  llvm::StringMap<size_t> producers;
  for (auto [i, node] : llvm::enumerate(graph.nodes))
    for (const std::string &name : node.outputs)
      producers.try_emplace(name, i);
  producers.erase("");

  std::vector<SmallVector<Dependence, 2>> dependences(graph.nodes.size());
  for (auto [i, node] : llvm::enumerate(graph.nodes))
    for (const std::string &name :
         llvm::concat<const std::string>(node.inputs, node.captures))
      if (auto found = producers.find(name);
          found != producers.end() &&
          (found->second < i || readEarly.contains(name)))
        dependences[i].push_back({name, found->second});
  return dependences;
}

/// A depth-first search with a stack of its own, since a chain can be long.
static void sortNodes(Graph &graph, const llvm::StringSet<> &readEarly) {
  enum class State : uint8_t { New, Open, Placed };
  std::vector<SmallVector<Dependence, 2>> waits =
      findDependences(graph, readEarly);
  std::vector<State> states(graph.nodes.size(), State::New);
  std::vector<Node> sorted;
  sorted.reserve(graph.nodes.size());
  for (size_t root = 0; root < states.size(); ++root) {
    SmallVector<size_t> path;
    if (states[root] == State::New)
      path.push_back(root);
    while (!path.empty()) {
      size_t current = path.back();
      states[current] = State::Open;
      if (waits[current].empty()) {
        states[current] = State::Placed;
        sorted.push_back(std::move(graph.nodes[path.pop_back_val()]));
        continue;
      }
      Dependence next = waits[current].pop_back_val();
      if (states[next.producer] == State::New)
        path.push_back(next.producer);
      else if (states[next.producer] == State::Open)
        graph.nodes[current].cycle = next.name;
    }
  }
  graph.nodes = std::move(sorted);
}

static void orderGraph(Graph &graph, const Definitions *outer) {
  Definitions defined{outer, {""}};
  for (const ValueInfo &input : graph.inputs)
    defined.own.insert(input.name);
  for (const StoredTensor &initializer : graph.initializers)
    defined.own.insert(initializer.name);

  // A name that is in sight means that value, even if a later node reuses it.
  llvm::StringSet<> readEarly;
  for (Node &node : graph.nodes) {
    for (Attribute &attribute : node.attributes) {
      if (!attribute.graph)
        continue;
      orderGraph(*attribute.graph, &defined);
      llvm::append_range(node.captures, findCaptures(*attribute.graph));
    }
    for (const std::string &name :
         llvm::concat<std::string>(node.inputs, node.captures))
      if (!defined.contains(name))
        readEarly.insert(name);
    defined.own.insert_range(node.outputs);
  }
  if (!readEarly.empty())
    sortNodes(graph, readEarly);
}

void orderNodes(Model &model) {
  orderGraph(model.graph, nullptr);
  for (auto &function : model.functions) {
    orderGraph(function.second.body, nullptr);
    for (Attribute &attribute : function.second.defaults)
      if (attribute.graph)
        orderGraph(*attribute.graph, nullptr);
  }
}

} // namespace gcomp::onnx
