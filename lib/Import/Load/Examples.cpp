//===- Examples.cpp - Open sizes from the inputs at hand ------------------===//

#include "Examples.h"

using namespace llvm;

namespace gcomp {
namespace {

/// What the examples say about a named dimension.
struct Sightings {
  std::set<int64_t> sizes;
  bool isOnlyInStates = true;
};

} // namespace

static bool isState(const Flags &flags, const InputExample &example) {
  return any_of(flags.states, [&](const Flags::State &state) {
    return state.input == example.declared->name;
  });
}

/// An example that does not fit its input is refused once there is a graph.
static bool hasRightRank(const InputExample &example) {
  const auto &dims = example.declared->shape;
  return dims && dims->size() == example.shape.size();
}

static std::map<std::string, Sightings> sightDims(const Flags &flags) {
  std::map<std::string, Sightings> names;
  for (const InputExample &example : flags.examples) {
    if (!hasRightRank(example))
      continue;
    for (auto [dim, size] : zip(*example.declared->shape, example.shape)) {
      if (dim.size >= 0 || dim.name.empty() || dim.needsNoFlag)
        continue;
      names[dim.name].sizes.insert(size);
      names[dim.name].isOnlyInStates &= isState(flags, example);
    }
  }
  return names;
}

void takeSizesFromExamples(const ModelSummary &model, const Flags &flags,
                           ImportOptions &options) {
  // A state needs a range to grow in. One call adds the rows of some input.
  int64_t growth = 1;
  for (const InputExample &example : flags.examples)
    for (int64_t size : example.shape)
      growth = std::max(growth, size);

  // Exporters reuse a name for unrelated axes. Such a name gets no size, and
  // its inputs get whole shapes.
  for (const auto &[name, seen] : sightDims(flags)) {
    int64_t size = *seen.sizes.begin();
    if (seen.sizes.size() == 1 && model.dims.contains(name))
      options.dims.try_emplace(
          name, seen.isOnlyInStates
                    ? graph::Size::named(name, size, size + growth)
                    : graph::Size(size));
  }
  auto isOpen = [&](const ModelSummary::Dim &dim) {
    return dim.size < 0 && !dim.needsNoFlag && !options.dims.contains(dim.name);
  };
  for (const InputExample &example : flags.examples) {
    const ModelSummary::Tensor &input = *example.declared;
    if (options.constants.contains(input.name) ||
        (input.shape &&
         !(hasRightRank(example) && any_of(*input.shape, isOpen))))
      continue;
    graph::Sizes shape = graph::toSizes(example.shape);
    if (input.shape)
      for (auto [dim, size] : zip(*input.shape, shape))
        if (dim.size >= 0 || options.dims.contains(dim.name))
          size = dim.size >= 0 ? dim.size : options.dims[dim.name];
    options.shapes.try_emplace(input.name, shape);
  }
}

} // namespace gcomp
