//===- Run.cpp - gcomp run ------------------------------------------------===//

#include "Diagnostics.h"
#include "Invocation.h"
#include "gcomp/Driver/OutputFiles.h"
#include "gcomp/Import/TensorFiles/Npy.h"
#include "gcomp/Target/CNames.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Format.h"

#include <cmath>

using namespace llvm;

namespace gcomp {

/// A tensor is listed in full if that fits on a line or two.
static constexpr int64_t maxListed = 16, listedOfLarge = 4;

static void printElement(const graph::HostTensor &tensor, int64_t index,
                         raw_ostream &os) {
  mlir::Type element = tensor.getElementType();
  if (graph::isBool(element))
    os << (tensor.getInt(index) ? "true" : "false");
  else if (graph::isFloat(element))
    os << format(element.isF64() ? "%.15g" : "%.7g", tensor.getFloat(index));
  else if (graph::isUnsigned(element))
    os << tensor.getBits(index);
  else
    os << tensor.getInt(index);
}

static void printStatistics(const graph::HostTensor &tensor, raw_ostream &os) {
  double low = INFINITY, high = -INFINITY, sum = 0;
  int64_t numbers = 0;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    double value = tensor.getFloat(i);
    if (std::isnan(value))
      continue;
    low = std::min(low, value);
    high = std::max(high, value);
    sum += value;
    ++numbers;
  }
  if (numbers > 0)
    os << format(", min %g, max %g, mean %g", low, high, sum / numbers);
  if (numbers < tensor.size())
    os << ", " << tensor.size() - numbers << " NaN";
}

static void printSummary(StringRef name, const graph::HostTensor &tensor,
                         raw_ostream &os) {
  os << makePrintable(name) << ": " << graph::formatType(tensor.getType())
     << " = [";
  bool isLarge = tensor.size() > maxListed;
  interleaveComma(seq(isLarge ? listedOfLarge : tensor.size()), os,
                  [&](int64_t i) { printElement(tensor, i, os); });
  os << (isLarge ? ", ...]" : "]");
  if (isLarge)
    printStatistics(tensor, os);
  os << "\n";
}

static Error save(const Invocation &invocation, const Compilation &compilation,
                  StringRef folder) {
  if (std::error_code cause = sys::fs::create_directories(folder))
    return makeError("cannot create '" + folder + "': " + cause.message());
  OutputFiles files;
  NameScope stems;
  for (auto [i, buffer] : enumerate(invocation.getEntry().buffers)) {
    if (buffer.role == Interface::Role::Input)
      continue;
    // Whatever the name, the file stays in the folder.
    std::string stem = makePrintable(buffer.resultName);
    replace(stem, '/', '_');
    std::string path = (folder + "/" + stems.claim(stem) + ".npy").str();
    if (Error error = compilation.checkIsNoInput(path))
      return error;
    graph::HostTensor value = invocation.getBuffer(i);
    if (Error error =
            files.write(path, [&](raw_ostream &os) { writeNpy(value, os); }))
      return error;
  }
  return files.commit();
}

static Error run(const CompileOptions &options, const CallOptions &call,
                 StringRef saveFolder) {
  Compilation compilation(options);
  Invocation invocation(compilation, call);
  if (Error error = invocation.readInputs())
    return error;
  std::string missing;
  for (size_t i : invocation.getMissingInputs()) {
    const Interface::Buffer &buffer = invocation.getEntry().buffers[i];
    missing += "\n  --input " + buffer.name + "=FILE.npy, which holds " +
               graph::formatType(buffer.type);
  }
  if (!missing.empty())
    return usageError("every input needs a value; add" + missing);
  for (const std::string &name : invocation.getAssumedSizes())
    missing += " --size " + name + "=N";
  if (!missing.empty())
    return usageError("the inputs do not give every size; add" + missing);

  if (Error error = invocation.load())
    return error;
  invocation.fillBuffers();
  if (Error error = invocation.check(invocation.call()))
    return error;
  invocation.stopThreads();
  for (auto [i, buffer] : enumerate(invocation.getEntry().buffers))
    if (buffer.role != Interface::Role::Input)
      printSummary(buffer.resultName, invocation.getBuffer(i), outs());
  return saveFolder.empty() ? Error::success()
                            : save(invocation, compilation, saveFolder);
}

ExitStatus runCommand(const CompileOptions &options, const CallOptions &call,
                      const std::string &saveFolder) {
  return report(run(options, call, saveFolder));
}

} // namespace gcomp
