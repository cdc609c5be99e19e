//===- Invocation.cpp - An entry, ready to be called in process -----------===//

#include "Invocation.h"

#include "gcomp/Dialect/Graph/Signature.h"
#include "gcomp/Dialect/Graph/StridedCopy.h"
#include "gcomp/Import/TensorFiles/Npy.h"
#include "gcomp/Runtime/gcomp_pool.h"

#include "llvm/ADT/SmallVectorExtras.h"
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

/// The position of the name that NAME=FILE starts with. A name may hold `=`
/// itself, so the longest one that fits is meant.
static std::optional<size_t> findName(StringRef argument,
                                      ArrayRef<StringRef> names) {
  std::optional<size_t> found;
  for (auto [i, name] : enumerate(names))
    if (argument.starts_with((name + "=").str()) &&
        (!found || name.size() > names[*found].size()))
      found = i;
  return found;
}

Expected<size_t> matchName(StringRef flag, StringRef argument, StringRef kind,
                           ArrayRef<StringRef> names) {
  if (std::optional<size_t> found = findName(argument, names))
    return *found;
  return usageError(
      flag + " " + argument + ": expected NAME=FILE, with the name of " + kind +
      " (" + (names.empty() ? "there is none" : join(names, ", ")) + ")");
}

Expected<graph::HostTensor> Invocation::readFile(StringRef path) {
  if (auto known = files.find(path); known != files.end())
    return known->second;
  Expected<graph::HostTensor> value = readNpy(compilation.getContext(), path);
  if (value)
    files.try_emplace(path, *value);
  return value;
}

Expected<std::vector<InputExample>> Invocation::readExamples() {
  const ModelSummary &model = compilation.getModel().getSummary();
  ArrayRef<ModelSummary::Tensor> declared = model.inputs;
  for (const ModelSummary::Export &entry : reverse(model.exports))
    if (options.entry.empty() ? !model.hasMain : entry.name == options.entry)
      declared = entry.inputs;
  auto names = map_to_vector(declared,
                             [](auto &input) { return StringRef(input.name); });
  std::vector<InputExample> examples;
  for (StringRef argument : options.inputs) {
    std::optional<size_t> i = findName(argument, names);
    if (!i || declared[*i].hasDefault)
      continue;
    Expected<graph::HostTensor> value =
        readFile(argument.drop_front(names[*i].size() + 1));
    if (!value)
      return value.takeError();
    examples.push_back({&declared[*i], graph::Shape(value->getShape())});
  }
  return examples;
}

Error Invocation::readInput(StringRef argument) {
  SmallVector<StringRef> names;
  for (const Interface::Buffer &buffer : getEntry().buffers)
    if (buffer.role != Interface::Role::Output)
      names.push_back(buffer.name);
  Expected<size_t> i = matchName("--input", argument, "an input", names);
  if (!i)
    return i.takeError();
  if (inputs[*i])
    return usageError("--input: '" + names[*i] + "' is given twice");
  paths[*i] = argument.drop_front(names[*i].size() + 1);
  return readFile(paths[*i]).moveInto(inputs[*i]);
}

mlir::RankedTensorType Invocation::getInputType(size_t position) const {
  mlir::RankedTensorType type = getEntry().buffers[position].type;
  return sizes->getType(graph::sizesOf(type), type.getElementType());
}

Error Invocation::checkInput(size_t position) const {
  mlir::RankedTensorType expected = getInputType(position);
  mlir::RankedTensorType found = inputs[position]->getType();
  if (found == expected)
    return Error::success();
  const Interface::Buffer &buffer = getEntry().buffers[position];
  std::string text = formatv("{0}: expected {1} for input '{2}', found {3}",
                             paths[position], graph::formatType(expected),
                             buffer.name, graph::formatType(found));
  graph::Sizes axes = graph::sizesOf(expected);
  bool mayFit = found.getElementType() == expected.getElementType() &&
                llvm::equal(axes, graph::sizesOf(found),
                            std::mem_fn(&graph::Size::mayEqual));
  std::set<std::string> hints;
  for (const graph::Size &axis : axes)
    for (const graph::Size &name : axis.getNames())
      hints.insert(mayFit ? "--size " + name.getName().str() + "=N"
                          : formatv("'{0}' is {1}..{2}", name.getName(),
                                    name.lowest(), name.highest()));
  if (hints.empty())
    return makeError(text);
  if (mayFit)
    return usageError(text + ", which settles no size; add " +
                      join(hints, " "));
  return makeError(text + "; " + join(hints, ", "));
}

Error Invocation::settleSizes() {
  sizes.emplace(getEntry());
  for (StringRef argument : options.sizes)
    if (Error error = sizes->set(argument))
      return error;
  // One input's `past+seq` may need another's `seq`.
  for (bool learnt = true; std::exchange(learnt, false);)
    for (auto [buffer, value] : zip_equal(getEntry().buffers, inputs))
      learnt |= value && sizes->learn(buffer.type, value->getShape());
  for (auto [i, value] : enumerate(inputs))
    if (value)
      if (Error error = checkInput(i))
        return error;
  assumedSizes = sizes->assumeLargest();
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
  if (!compilation.getTarget().runsHere())
    return usageError("this machine cannot run code for " +
                      compilation.getTarget().getTriple().str() +
                      "; leave out --target");
  Expected<std::vector<InputExample>> examples = readExamples();
  if (!examples)
    return examples.takeError();
  if (Error error = compilation.import(/*keepNames=*/false, *examples))
    return error;
  if (Error error = findEntry())
    return error;
  inputs.resize(getEntry().buffers.size());
  paths.resize(inputs.size());
  for (const std::string &argument : options.inputs)
    if (Error error = readInput(argument))
      return error;
  for (auto [buffer, value] : zip_equal(getEntry().buffers, inputs))
    if (isRandomState(buffer) && !value)
      value = graph::HostTensor::ofInts(
          buffer.type, {static_cast<int64_t>(options.seed), 0});
  return settleSizes();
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
  pointers.push_back(sizes->getValues().data());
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
  for (auto [input, memory, buffer] :
       zip_equal(inputs, buffers, getEntry().buffers)) {
    if (!input || input->size() == 0)
      continue;
    graph::HostTensor dense = input->expand();
    ArrayRef<int64_t> shape = dense.getShape();
    bool isState = buffer.role == Interface::Role::State;
    graph::copyStrided(
        memory->getBufferStart(), dense.getBytes().data(),
        graph::elementBytes(dense.getElementType()), shape,
        graph::rowMajorStrides(shape),
        graph::rowMajorStrides(isState ? buffer.type.getShape() : shape));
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
  const Interface::Buffer &buffer = getEntry().buffers[position];
  mlir::Type element = buffer.type.getElementType();
  mlir::RankedTensorType type = sizes->getType(buffer.resultSizes, element);
  ArrayRef<char> memory = buffers[position]->getBuffer();
  if (buffer.role != Interface::Role::State || type.getNumElements() == 0)
    return {type, memory.take_front(graph::tensorBytes(type)),
            /*owner=*/nullptr};
  return graph::HostTensor::create(type, [&](MutableArrayRef<char> dense) {
    graph::copyStrided(dense.data(), memory.data(),
                       graph::elementBytes(element), type.getShape(),
                       graph::rowMajorStrides(buffer.type.getShape()));
  });
}

} // namespace gcomp
