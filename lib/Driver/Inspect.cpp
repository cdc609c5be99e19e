//===- Inspect.cpp - gcomp inspect ----------------------------------------===//

#include "Compilation.h"
#include "Diagnostics.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace llvm;

namespace gcomp {

using Tensor = ModelSummary::Tensor;
using Counts = std::map<std::string, int64_t>;

/// `f32[batch,?,3]`.
static std::string formatDeclaredType(const Tensor &tensor) {
  std::string element =
      tensor.element ? graph::formatType(tensor.element) : "?";
  if (!tensor.shape)
    return element + "[...]";
  SmallVector<std::string> sizes;
  for (const ModelSummary::Dim &dim : *tensor.shape)
    sizes.push_back(dim.size >= 0      ? std::to_string(dim.size)
                    : dim.name.empty() ? "?"
                                       : dim.name);
  return element + "[" + join(sizes, ",") + "]";
}

/// The model's outputs, with the types that were inferred, if any were.
static std::vector<Tensor> listOutputs(const Model &model,
                                       const Interface &interface) {
  std::vector<Tensor> outputs = model.getSummary().outputs;
  if (interface.entries.empty() || interface.entries.front().name != "main")
    return outputs;
  StringMap<mlir::RankedTensorType> types;
  for (const Interface::Buffer &buffer : interface.entries.front().buffers)
    if (buffer.role != Interface::Role::Input)
      types[buffer.resultName] = buffer.type;
  for (Tensor &output : outputs) {
    mlir::RankedTensorType type = types.lookup(output.name);
    if (!type)
      continue;
    output.element = type.getElementType();
    output.shape.emplace();
    for (int64_t size : type.getShape())
      output.shape->push_back({size, ""});
  }
  return outputs;
}

static void printText(const Model &model, const Interface &interface,
                      raw_ostream &os) {
  auto printLine = [&](const Twine &line) {
    os << makePrintable(line.str()) << "\n";
  };
  auto printTensors = [&](StringRef title, ArrayRef<Tensor> tensors) {
    printLine(title + ":");
    for (const Tensor &tensor : tensors)
      printLine("  " + tensor.name + ": " + formatDeclaredType(tensor) +
                (tensor.hasDefault ? " (has a default)" : ""));
  };
  auto printCounts = [&](StringRef title, const Counts &counts) {
    printLine(title + (counts.empty() ? ": none" : ":"));
    for (const auto &[name, count] : counts)
      printLine(formatv("  {0,6}  {1}", count, name));
  };

  const ModelSummary &summary = model.getSummary();
  printLine("format: " + model.getFormat());
  printTensors("inputs", summary.inputs);
  printTensors("outputs", listOutputs(model, interface));
  printLine("named dimensions: " +
            (summary.dims.empty() ? "none" : join(summary.dims, ", ")));
  printLine("weights: " + Twine(summary.weightBytes) + " bytes");
  printCounts("ops", summary.opCounts);
  printCounts("unsupported ops", summary.unsupportedOps);
  for (const Interface::Entry &entry : interface.entries) {
    printLine("entry " + entry.name + ":");
    for (const Interface::Buffer &buffer : entry.buffers)
      printLine("  " + getRoleName(buffer.role) + " " + buffer.name + ": " +
                graph::formatType(buffer.type));
  }
}

static std::string toUTF8(StringRef text) {
  return json::isUTF8(text) ? text.str() : json::fixUTF8(text);
}

static json::Array describeTensors(ArrayRef<Tensor> tensors) {
  json::Array list;
  for (const Tensor &tensor : tensors) {
    json::Object entry{
        {"name", toUTF8(tensor.name)}, {"dtype", nullptr}, {"shape", nullptr}};
    if (tensor.element)
      entry["dtype"] = graph::formatType(tensor.element);
    if (tensor.shape)
      entry["shape"] = json::Array(
          map_range(*tensor.shape, [](const ModelSummary::Dim &dim) {
            return dim.size >= 0      ? json::Value(dim.size)
                   : dim.name.empty() ? json::Value(nullptr)
                                      : json::Value(toUTF8(dim.name));
          }));
    if (tensor.hasDefault)
      entry["has_default"] = true;
    list.push_back(std::move(entry));
  }
  return list;
}

static json::Object describeCounts(const Counts &counts) {
  json::Object object;
  for (const auto &[name, count] : counts)
    object[toUTF8(name)] = count;
  return object;
}

static void printJSON(const Compilation &compilation, raw_ostream &os) {
  const ModelSummary &summary = compilation.getModel().getSummary();
  json::Object root{
      {"format", compilation.getModel().getFormat()},
      {"inputs", describeTensors(summary.inputs)},
      {"outputs", describeTensors(listOutputs(compilation.getModel(),
                                              compilation.getInterface()))},
      {"dims", json::Array(map_range(summary.dims, toUTF8))},
      {"weight_bytes", summary.weightBytes},
      {"ops", describeCounts(summary.opCounts)},
      {"unsupported_ops", describeCounts(summary.unsupportedOps)}};
  if (!compilation.getInterface().entries.empty()) {
    json::Value info = cantFail(json::parse(
        formatModelInfo(compilation.getInterface(), compilation.getTarget())));
    root["entries"] = *info.getAsObject()->get("entries");
  }
  os << formatv("{0:2}\n", json::Value(std::move(root)));
}

static bool changesSignature(const CompileOptions &options) {
  return !(options.dims.empty() && options.shapes.empty() &&
           options.constants.empty() && options.outputs.empty() &&
           options.entries.empty() && options.states.empty() &&
           options.grads.empty() && options.jacobians.empty());
}

static Error inspect(const CompileOptions &options, bool asJSON) {
  Compilation compilation(options);
  if (Error error = compilation.open())
    return error;
  // What the file declares is worth showing even if it does not import.
  Error error =
      changesSignature(options) ? compilation.import() : Error::success();
  if (!changesSignature(options) &&
      any_of(compilation.getModel().getSummary().outputs,
             [](const Tensor &output) { return !output.shape; })) {
    // Only to infer the outputs' types, which open dimensions may prevent.
    mlir::ScopedDiagnosticHandler quiet(compilation.getContext(),
                                        [](mlir::Diagnostic &) {});
    consumeError(compilation.import());
  }
  compilation.endProgress();
  if (asJSON)
    printJSON(compilation, outs());
  else
    printText(compilation.getModel(), compilation.getInterface(), outs());
  return error;
}

ExitStatus inspectCommand(const CompileOptions &options, bool json) {
  return report(inspect(options, json));
}

} // namespace gcomp
