//===- Fuzz.cpp - What each fuzzer does with an input ---------------------===//
//
// Beyond not crashing: a refusal comes with a message, and what was read can be
// written and read again.
//
//===----------------------------------------------------------------------===//

#include "Fuzz.h"

#include "gcomp/Import/JSON/JSONGraph.h"
#include "gcomp/Import/Load.h"
#include "gcomp/Import/TensorFiles/Npy.h"
#include "gcomp/Import/TensorFiles/Safetensors.h"
#include "gcomp/Import/Text/TextGraph.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using llvm::Expected;

namespace gcomp {

static void require(bool holds, const Twine &complaint) {
  if (!holds)
    llvm::report_fatal_error(complaint);
}

/// With no terminator after it, so that ASan sees a read past the end.
static MappedFile viewAsFile(StringRef bytes) {
  return llvm::MemoryBuffer::getMemBuffer(bytes, "input", false);
}

/// A context keeps every type and attribute, yet is slow to make.
static MLIRContext *getContext() {
  constexpr int inputsPerContext = 200;
  static std::unique_ptr<MLIRContext> context;
  static int inputs = 0;
  if (inputs++ % inputsPerContext == 0)
    context = std::make_unique<MLIRContext>(MLIRContext::Threading::DISABLED);
  return context.get();
}

/// Flags that leave no size open, and that choose an output for half of the
/// inputs.
static LoadOptions chooseFlags(const ModelSummary &summary, size_t choice) {
  LoadOptions options;
  options.keepNames = true;
  for (const std::string &name : summary.dims)
    options.dims.push_back(name + "=2");
  auto format = [](const ModelSummary::Dim &dim) {
    return std::to_string(dim.size < 0 ? 2 : dim.size);
  };
  for (const ModelSummary::Tensor &input : summary.inputs)
    if (input.shape && !input.hasDefault)
      options.shapes.push_back(
          input.name + "=" +
          llvm::join(llvm::map_range(*input.shape, format), ","));
  if (choice % 2 && !summary.values.empty())
    options.outputs.push_back(
        *std::next(summary.values.begin(),
                   static_cast<ptrdiff_t>(choice / 2 % summary.values.size())));
  return options;
}

/// Gives null, and the reason, if the model is refused.
static OwningOpRef<ModuleOp> load(MLIRContext *context, StringRef bytes,
                                  size_t choice, std::string &reason) {
  ScopedDiagnosticHandler handler(
      context, [&](Diagnostic &diagnostic) { reason += diagnostic.str(); });
  auto refuse = [&](llvm::Error error) {
    if (error.isA<ReportedError>())
      llvm::consumeError(std::move(error));
    else
      reason += toString(std::move(error));
    require(!reason.empty(), "refused without a message");
    return nullptr;
  };
  auto model = Model::open(context, viewAsFile(bytes), {"-", false});
  if (!model)
    return refuse(model.takeError());
  auto module = (*model)->load(chooseFlags((*model)->getSummary(), choice));
  if (!module)
    return refuse(module.takeError());
  return std::move(*module);
}

static void fuzzModel(StringRef bytes) {
  MLIRContext *context = getContext();
  std::string reason;
  OwningOpRef<ModuleOp> module = load(context, bytes, bytes.size(), reason);
  if (!module)
    return;
  std::string written;
  llvm::raw_string_ostream os(written);
  if (bytes.size() % 4 < 2)
    writeJSONGraph(*module, os);
  else
    writeTextGraph(*module, os);
  bool isRead = static_cast<bool>(load(context, written, 0, reason));
  // Recursive text gets past its reader, and is refused by a pass.
  require(isRead || reason.starts_with("recursion"),
          "cannot read what was written: " + reason);
}

// The first bytes decide the format, and each fuzzer keeps to its own.
void fuzzJSON(std::string_view bytes) {
  if (!bytes.starts_with('\x08') && !StringRef(bytes).contains("func.func"))
    fuzzModel(bytes);
}

void fuzzText(std::string_view bytes) {
  if (StringRef(bytes).contains("func.func"))
    fuzzModel(bytes);
}

void fuzzONNX(std::string_view bytes) {
  if (bytes.starts_with('\x08') || StringRef(bytes).contains("\"graph\""))
    fuzzModel(bytes);
}

static void checkTensor(Expected<graph::HostTensor> tensor) {
  if (!tensor) {
    require(!toString(tensor.takeError()).empty(), "refused without a message");
    return;
  }
  std::string written;
  llvm::raw_string_ostream os(written);
  writeNpy(*tensor, os);
  Expected<graph::HostTensor> again =
      readNpy(tensor->getType().getContext(), viewAsFile(written));
  require(again && again->getType() == tensor->getType() &&
              again->getBytes() == tensor->getBytes(),
          "a tensor changed on its way through .npy");
}

void fuzzNpy(std::string_view bytes) {
  checkTensor(readNpy(getContext(), viewAsFile(bytes)));
}

void fuzzSafetensors(std::string_view bytes) {
  Expected<Safetensors> file =
      Safetensors::open(getContext(), viewAsFile(bytes));
  if (!file) {
    checkTensor(file.takeError());
    return;
  }
  for (StringRef key : file->getKeys())
    checkTensor(file->read(key));
  checkTensor(file->read("weight"));
}

} // namespace gcomp
