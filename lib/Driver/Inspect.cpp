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

namespace {
/// What came of taking the model through the stages that can refuse a graph.
struct Verdict {
  /// Why that could not be tried; empty if it was.
  std::string obstacle;
  std::vector<std::string> problems;
};
} // namespace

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
      types[buffer.resultName] = buffer.resultType;
  for (Tensor &output : outputs) {
    mlir::RankedTensorType type = types.lookup(output.name);
    if (!type)
      continue;
    output.element = type.getElementType();
    output.shape.emplace();
    for (const graph::Size &size : graph::sizesOf(type))
      output.shape->push_back(
          {size.isFixed() ? size.highest() : -1,
           size.getName().empty() ? size.str() : size.getName().str()});
  }
  return outputs;
}

static std::string describeField(const Interface::Entry &entry,
                                 const Interface::Field &field) {
  graph::Size range = field.getVariable();
  return formatv("{0}: {1}..{2}, {3}", field.name, range.lowest(),
                 range.highest(),
                 field.role == Interface::Role::Input ? "from the caller"
                 : entry.isForeseen(field.size) ? "equal to " + field.size.str()
                                                : "from data");
}

static void printText(const Model &model, const Interface &interface,
                      const Verdict &verdict, raw_ostream &os) {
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
  if (summary.hasMain) {
    printTensors("inputs", summary.inputs);
    printTensors("outputs", listOutputs(model, interface));
  }
  // Once they are imported, they are listed below with all their types.
  if (interface.entries.empty()) {
    for (const ModelSummary::Export &entry : summary.exports) {
      printTensors("inputs of " + entry.name, entry.inputs);
      printTensors("outputs of " + entry.name, entry.outputs);
    }
  }
  printLine("named dimensions: " +
            (summary.dims.empty() ? "none" : join(summary.dims, ", ")));
  printLine("weights: " + Twine(summary.weightBytes) + " bytes");
  printCounts("ops", summary.opCounts);
  // A supported op may still be used in a way that is not.
  if (!summary.unsupportedOps.empty() ||
      (verdict.obstacle.empty() && verdict.problems.empty()))
    printCounts("unsupported ops", summary.unsupportedOps);
  for (const Interface::Entry &entry : interface.entries) {
    printLine("entry " + entry.name + ":");
    for (const Interface::Buffer &buffer : entry.buffers)
      printLine("  " + getRoleName(buffer.role) + " " + buffer.name + ": " +
                graph::formatType(buffer.type) +
                (buffer.resultType && buffer.resultType != buffer.type
                     ? ", then " + graph::formatType(buffer.resultType)
                     : ""));
    for (const Interface::Field &field : entry.sizes)
      printLine("  size " + describeField(entry, field));
  }
  if (!verdict.obstacle.empty())
    printLine("problems: not checked, as " + verdict.obstacle);
  else
    printLine(verdict.problems.empty() ? "problems: none found" : "problems:");
  for (StringRef problem : verdict.problems)
    for (StringRef line : split(problem, '\n'))
      printLine("  " + line);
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

static void printJSON(const Compilation &compilation, const Verdict &verdict,
                      raw_ostream &os) {
  const ModelSummary &summary = compilation.getModel().getSummary();
  json::Object root{
      {"format", compilation.getModel().getFormat()},
      {"inputs", describeTensors(summary.inputs)},
      {"outputs", describeTensors(listOutputs(compilation.getModel(),
                                              compilation.getInterface()))},
      {"dims", json::Array(map_range(summary.dims, toUTF8))},
      {"weight_bytes", summary.weightBytes},
      {"ops", describeCounts(summary.opCounts)},
      {"unsupported_ops", describeCounts(summary.unsupportedOps)},
      {"problems", nullptr}};
  if (verdict.obstacle.empty())
    root["problems"] = json::Array(map_range(verdict.problems, toUTF8));
  if (!summary.exports.empty())
    root["exports"] = json::Array(map_range(
        summary.exports, [](const ModelSummary::Export &entry) -> json::Value {
          return json::Object{{"name", toUTF8(entry.name)},
                              {"inputs", describeTensors(entry.inputs)},
                              {"outputs", describeTensors(entry.outputs)}};
        }));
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
           options.grads.empty() && options.jacobians.empty() &&
           options.bounds.empty() && options.lasts.empty());
}

/// Fails only if flags ask for the entries, and the model does not import.
static Error judge(Compilation &compilation, const CompileOptions &options,
                   Verdict &verdict) {
  bool mustImport = changesSignature(options);
  mlir::ScopedDiagnosticHandler collect(
      compilation.getContext(), [&](mlir::Diagnostic &diagnostic) {
        if (diagnostic.getSeverity() != mlir::DiagnosticSeverity::Error)
          return failure();
        verdict.problems.push_back(
            describeDiagnostic(diagnostic, options.input));
        return success(!mustImport);
      });
  Error error = compilation.import();
  if (!error) {
    mustImport = false;
    error = compilation.runStages(Stage::Graph);
  }
  if (error.isA<UsageError>())
    verdict.obstacle = toStringWithoutConsuming(error);
  else if (error && verdict.problems.empty())
    verdict.problems.push_back(toStringWithoutConsuming(error));
  if (mustImport)
    return error;
  consumeError(std::move(error));
  return Error::success();
}

static Error inspect(const CompileOptions &options, bool asJSON) {
  Compilation compilation(options);
  if (Error error = compilation.open())
    return error;
  // What the file declares is worth showing even if it does not import.
  Verdict verdict;
  Error error = judge(compilation, options, verdict);
  compilation.endProgress();
  if (asJSON)
    printJSON(compilation, verdict, outs());
  else
    printText(compilation.getModel(), compilation.getInterface(), verdict,
              outs());
  return error;
}

ExitStatus inspectCommand(const CompileOptions &options, bool json) {
  return report(inspect(options, json));
}

} // namespace gcomp
