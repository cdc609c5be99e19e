//===- Sizes.cpp - Which sizes the flags fix ------------------------------===//

#include "Sizes.h"

#include "Examples.h"

#include "gcomp/Support/Suggest.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace gcomp {

using Tensor = ModelSummary::Tensor;

static std::optional<graph::Sizes> givenShape(const ImportOptions &options,
                                              const Tensor &input) {
  if (auto found = options.shapes.find(input.name);
      found != options.shapes.end())
    return found->second;
  if (auto found = options.constants.find(input.name);
      found != options.constants.end())
    return graph::toSizes(found->second.getShape());
  return std::nullopt;
}

static std::string formatShapeFlag(const Tensor &input) {
  if (!input.shape)
    return formatFlag("--shape", input.name + "=N,N,...");
  auto format = [](const ModelSummary::Dim &dim) {
    return dim.size < 0 ? "N" : std::to_string(dim.size);
  };
  return formatFlag("--shape", input.name + "=" +
                                   join(map_range(*input.shape, format), ","));
}

/// Gives named dimensions the sizes that whole shapes imply. Exporters reuse a
/// name for unrelated axes, so shapes may disagree; such a name gets no size,
/// and an entry in `disputes`.
static Error bindImpliedDims(const ModelSummary &model, ImportOptions &options,
                             std::map<std::string, std::string> &disputes) {
  DimSizes implied;
  for (const Tensor &input : model.inputs) {
    std::optional<graph::Sizes> shape = givenShape(options, input);
    if (!shape || !input.shape)
      continue;
    for (auto [dim, given] : zip(*input.shape, *shape)) {
      if (dim.size >= 0 || dim.name.empty())
        continue;
      if (!model.dims.contains(dim.name))
        return usageError("the input '" + input.name + "' has the size " +
                          dim.name + ", which only --dim can set");
      graph::Size size =
          given.isFixed()
              ? given
              : graph::Size::named(dim.name, given.lowest(), given.highest());
      bool isExplicit = options.dims.contains(dim.name);
      graph::Size known =
          isExplicit ? options.dims[dim.name]
                     : implied.try_emplace(dim.name, size).first->second;
      if (known == size)
        continue;
      std::string dispute =
          "the dimension '" + dim.name + "' is " + formatRange(known) +
          ", but the input '" + input.name + "', declared as " +
          formatDeclaredType(input) + ", is given the shape [" +
          join(map_range(*shape, formatRange), ",") + "]";
      if (isExplicit || dim.needsNoFlag)
        return usageError(dispute);
      disputes.emplace(dim.name, dispute);
    }
  }
  for (const auto &[name, size] : implied)
    if (!disputes.contains(name))
      options.dims.emplace(name, size);
  // A range takes the name of its axis, where all agree on that.
  for (const Tensor &input : model.inputs)
    if (input.shape && options.shapes.contains(input.name))
      for (auto [dim, size] : zip(*input.shape, options.shapes[input.name]))
        if (dim.size < 0 && options.dims.contains(dim.name))
          size = options.dims[dim.name];
  return Error::success();
}

Expected<ImportSizes> resolveSizes(Importer &importer,
                                   const ModelSummary &model,
                                   const Flags &flags,
                                   const DimSizes &overrides) {
  ImportSizes sizes{flags.import, {}};
  ImportOptions &options = sizes.options;
  for (const auto &[name, size] : overrides)
    options.dims[name] = size;
  std::map<std::string, std::string> disputes;
  if (Error error = bindImpliedDims(model, options, disputes))
    return error;
  // Examples do not bring back a `main` that --entry replaces.
  if (flags.entries.empty() || !overrides.empty())
    takeSizesFromExamples(model, flags, options);

  std::set<std::string> neededInputs =
      importer.findNeededInputs(options.outputs);
  for (const Flags::State &state : flags.states)
    neededInputs.insert(state.input);
  for (const Flags::Gradient &gradient : flags.gradients)
    neededInputs.insert(gradient.input);

  std::set<std::string> neededDims = importer.findNeededDims(options.outputs);
  std::vector<std::string> shapeFlags;
  for (const Tensor &input : model.inputs) {
    if (input.hasDefault || !neededInputs.contains(input.name) ||
        givenShape(options, input))
      continue;
    if (!input.shape || any_of(*input.shape, [](const ModelSummary::Dim &dim) {
          return dim.size < 0 && dim.name.empty();
        })) {
      shapeFlags.push_back(formatShapeFlag(input));
      continue;
    }
    for (const ModelSummary::Dim &dim : *input.shape)
      if (dim.size < 0 && !dim.needsNoFlag)
        neededDims.insert(dim.name);
  }
  for (const std::string &name : neededDims) {
    if (disputes.contains(name))
      return usageError(disputes[name]);
    if (!options.dims.contains(name))
      sizes.missingFlags.push_back(formatFlag("--dim", name + "=N"));
  }
  append_range(sizes.missingFlags, shapeFlags);
  return sizes;
}

} // namespace gcomp
