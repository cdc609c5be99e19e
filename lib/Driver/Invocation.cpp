//===- Invocation.cpp - An entry, ready to be called in process -----------===//

#include "Invocation.h"

#include "gcomp/Dialect/Graph/Signature.h"
#include "gcomp/Import/TensorFiles/Npy.h"
#include "gcomp/Runtime/gcomp_pool.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace gcomp {

void Invocation::stopThreads() {
  gcomp_pool_destroy(std::exchange(pool, nullptr));
  context.parallel = nullptr;
}

Error Invocation::findEntry() {
  SmallVector<StringRef> names;
  for (const Interface::Entry &entry : compilation.getInterface().entries) {
    entryNumber = static_cast<int32_t>(names.size());
    if (options.entry.empty() || entry.name == options.entry)
      return Error::success();
    names.push_back(entry.name);
  }
  return usageError("--call: there is no entry '" + options.entry +
                    "'; the model has " + join(names, ", "));
}

Error Invocation::readInput(StringRef argument) {
  // A name may hold `=` itself, so the longest one that fits is meant.
  ArrayRef<Interface::Buffer> all = getEntry().buffers;
  const Interface::Buffer *buffer = nullptr;
  SmallVector<StringRef> names;
  for (const Interface::Buffer &candidate : all) {
    if (candidate.role == Interface::Role::Output)
      continue;
    names.push_back(candidate.name);
    if (argument.starts_with(candidate.name + "=") &&
        (!buffer || candidate.name.size() > buffer->name.size()))
      buffer = &candidate;
  }
  if (!buffer)
    return usageError("--input " + argument +
                      ": expected NAME=FILE, with the name of an input (" +
                      (names.empty() ? "there is none" : join(names, ", ")) +
                      ")");
  std::optional<graph::HostTensor> &value = inputs[buffer - all.data()];
  if (value)
    return usageError("--input: '" + buffer->name + "' is given twice");

  StringRef path = argument.drop_front(buffer->name.size() + 1);
  if (Error error = readNpy(compilation.getContext(), path).moveInto(value))
    return error;
  if (value->getType() != buffer->type)
    return makeError(formatv("{0}: expected {1} for input '{2}', found {3}",
                             path, graph::formatType(buffer->type),
                             buffer->name,
                             graph::formatType(value->getType())));
  return Error::success();
}

static bool isRandomState(const Interface::Buffer &buffer) {
  return buffer.role == Interface::Role::State &&
         StringRef(buffer.name).rtrim('_') == graph::randomStateName &&
         graph::formatType(buffer.type) == "u64[2]";
}

Error Invocation::readInputs() {
  if (Error error = compilation.open())
    return error;
  if (!compilation.getTarget().isHostArchitecture())
    return usageError("this machine cannot run code for " +
                      compilation.getTarget().getTriple().str() +
                      "; leave out --target");
  if (Error error = compilation.import())
    return error;
  if (Error error = findEntry())
    return error;
  inputs.resize(getEntry().buffers.size());
  for (const std::string &argument : options.inputs)
    if (Error error = readInput(argument))
      return error;
  for (auto [buffer, value] : zip_equal(getEntry().buffers, inputs))
    if (isRandomState(buffer) && !value)
      value = graph::HostTensor::ofInts(
          buffer.type, {static_cast<int64_t>(options.seed), 0});
  return Error::success();
}

SmallVector<size_t> Invocation::getMissingInputs() const {
  SmallVector<size_t> missing;
  for (auto [i, buffer] : enumerate(getEntry().buffers))
    if (buffer.role != Interface::Role::Output && !inputs[i])
      missing.push_back(i);
  return missing;
}

Error Invocation::allocate() {
  for (const Interface::Buffer &buffer : getEntry().buffers) {
    if (Error error = allocateAligned(graph::tensorBytes(buffer.type))
                          .moveInto(buffers.emplace_back()))
      return error;
    pointers.push_back(buffers.back()->getBufferStart());
  }
  pool = gcomp_pool_create(options.threads);
  if (!pool)
    return makeError("cannot start " + Twine(options.threads) + " threads");
  context = gcomp_pool_context(pool);
  return allocateAligned(model->getWorkspaceSize(options.threads))
      .moveInto(workspace);
}

Error Invocation::load() {
  Expected<NativeModule> native = compilation.lower();
  if (!native)
    return native.takeError();
  weightBytes = native->getLayout().weightBytes;
  mlir::TimingScope step = compilation.startStep("generating machine code");
  Expected<SmallVector<char, 0>> object = native->emitObjectWithoutWeights();
  if (!object)
    return object.takeError();
  compilation.endProgress();
  if (Error error = LoadedModel::load(*object, native->getLayout(),
                                      compilation.getInterface().prefix)
                        .moveInto(model))
    return error;
  return compilation.checkInputsUnchanged(allocate());
}

void Invocation::fillBuffers() {
  for (auto [input, buffer] : zip_equal(inputs, buffers)) {
    if (!input)
      continue;
    graph::HostTensor dense = input->expand();
    copy(dense.getBytes(), buffer->getBufferStart());
  }
}

Error Invocation::check(int32_t status) const {
  if (status == GCOMP_OK)
    return Error::success();
  StringRef node = model->getFailedNode(status, workspace->getBufferStart());
  return makeError(formatv("'{0}' failed with status {1}: {2}{3}{4}",
                           getEntry().name, status, model->getError(status),
                           node.empty() ? "" : " in ", node));
}

graph::HostTensor Invocation::getBuffer(size_t position) const {
  return {getEntry().buffers[position].type, buffers[position]->getBuffer(),
          /*owner=*/nullptr};
}

} // namespace gcomp
