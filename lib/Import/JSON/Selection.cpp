//===- Selection.cpp - The part of `main` that is asked for ---------------===//

#include "Selection.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringMap.h"

namespace gcomp::json {

Selection selectAll(const Function &function) {
  Selection selection{&function,
                      function.body.outputs,
                      {},
                      std::vector<bool>(function.body.inputs.size(), true)};
  for (const Node &node : function.body.nodes)
    selection.nodes.push_back(&node);
  return selection;
}

static std::vector<Result> findResults(const Function &main,
                                       llvm::ArrayRef<std::string> outputs) {
  // A result's own name goes before that of a value.
  llvm::StringMap<ValueId> ids;
  llvm::StringMap<llvm::ArrayRef<Value>> labels;
  for (const Result &result : main.body.outputs) {
    ids.try_emplace(result.name, result.id);
    labels.try_emplace(result.name, result.labels);
  }
  for (const Parameter &input : main.body.inputs)
    ids.try_emplace(input.name, input.id);
  for (const Node &node : main.body.nodes)
    for (ValueId id = node.firstOutput;
         id < node.firstOutput + node.outputCount; ++id)
      ids.try_emplace(main.valueNames[id], id);

  std::vector<Result> results;
  for (const std::string &name : outputs)
    results.push_back({name, ids.at(name), none, labels.lookup(name)});
  for (const Result &state : main.body.outputs) {
    if (state.state == none)
      continue;
    auto listed = llvm::find_if(results, [&](const Result &result) {
      return result.name == state.name && result.id == state.id &&
             result.state == none;
    });
    if (listed == results.end())
      results.push_back(state);
    else
      *listed = state;
  }
  return results;
}

static bool mayFail(const Node &node) {
  return node.spec->name == "assert" || node.spec->name == "define_size";
}

static bool hasAssert(const Syntax &syntax) {
  bool found = false;
  for (const Function &function : syntax.functions)
    for (const Node &node : function.body.nodes)
      walk(node, [&](const Node &inner) { found |= mayFail(inner); });
  return found;
}

Selection selectOutputs(const Syntax &syntax,
                        llvm::ArrayRef<std::string> outputs) {
  const Function &main = syntax.functions[syntax.main];
  if (outputs.empty())
    return selectAll(main);

  Selection selection{&main, findResults(main, outputs), {}, {}};
  std::vector<bool> live(main.valueNames.size());
  auto mark = [&](ValueId id) {
    if (id != none)
      live[id] = true;
  };
  for (const Result &result : selection.results) {
    mark(result.id);
    mark(result.state);
  }
  // Any call may reach an assert, if there is one. The passes look closer.
  bool callsMayAssert = hasAssert(syntax);
  for (const Node &node : llvm::reverse(main.body.nodes)) {
    bool needed = false;
    for (int32_t i = 0; i < node.outputCount; ++i)
      needed |= live[node.firstOutput + i];
    if (callsMayAssert && node.spec->name != "closure")
      walk(node, [&](const Node &inner) {
        needed |= mayFail(inner) || inner.calleeValue != none ||
                  inner.calleeFunction != none;
      });
    if (!needed)
      continue;
    selection.nodes.push_back(&node);
    walk(node, [&](const Node &inner) {
      llvm::for_each(inner.inputs, mark);
      mark(inner.calleeValue);
      for (const Body &body : inner.bodies)
        for (const Result &result : body.outputs)
          mark(result.id);
    });
  }
  std::ranges::reverse(selection.nodes);
  live.resize(main.body.inputs.size());
  selection.neededInputs = std::move(live);
  return selection;
}

} // namespace gcomp::json
