//===- LoadedModel.cpp - A model linked into this process -----------------===//

#include "gcomp/Target/LoadedModel.h"

#include "gcomp/Codegen/Program.h"

#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace llvm;

namespace gcomp {

Expected<std::unique_ptr<WritableMemoryBuffer>> allocateAligned(size_t bytes) {
  std::unique_ptr<WritableMemoryBuffer> buffer =
      WritableMemoryBuffer::getNewUninitMemBuffer(bytes, "",
                                                  Align(bufferAlignment));
  if (!buffer)
    return createStringError("cannot allocate " + Twine(bytes) + " bytes");
  std::memset(buffer->getBufferStart(), 0, bytes);
  return buffer;
}

LoadedModel::LoadedModel() = default;
LoadedModel::LoadedModel(LoadedModel &&) noexcept = default;
LoadedModel &LoadedModel::operator=(LoadedModel &&) noexcept = default;
LoadedModel::~LoadedModel() = default;

template <typename Function>
static Error lookUp(orc::LLJIT &jit, const Twine &name, Function *&function) {
  Expected<orc::ExecutorAddr> address = jit.lookup(name.str());
  if (!address)
    return address.takeError();
  function = address->toPtr<Function *>();
  return Error::success();
}

Expected<LoadedModel> LoadedModel::load(ArrayRef<char> object,
                                        const ProgramLayout &layout,
                                        StringRef prefix) {
  LoadedModel model;
  if (Error error = allocateAligned(layout.weightBytes).moveInto(model.weights))
    return error;
  char *weights = model.weights->getBufferStart();
  for (const ProgramLayout::Weight &weight : layout.weights)
    copy(weight.bytes, weights + weight.offset);

  // A model has no initialisers, and the platform that runs them is compiled.
  if (Error error = orc::LLJITBuilder()
                        .setPlatformSetUp(orc::setUpInactivePlatform)
                        .create()
                        .moveInto(model.jit))
    return error;
  orc::LLJIT &jit = *model.jit;
  orc::SymbolMap symbols;
  symbols[jit.mangleAndIntern(weightsSymbol)] =
      orc::ExecutorSymbolDef::fromPtr(weights);
  cantFail(jit.getMainJITDylib().define(orc::absoluteSymbols(symbols)));
  if (Error error = jit.addObjectFile(MemoryBuffer::getMemBufferCopy(
          StringRef(object.data(), object.size()), prefix)))
    return error;

  if (Error error = lookUp(jit, prefix + "_call", model.call))
    return error;
  if (Error error = lookUp(jit, prefix + "_cpu", model.getCpu))
    return error;
  if (Error error = lookUp(jit, prefix + "_error", model.getError))
    return error;
  if (Error error = lookUp(jit, prefix + "_failed_node", model.getFailedNode))
    return error;
  if (Error error =
          lookUp(jit, prefix + "_workspace_size", model.getWorkspaceSize))
    return error;
  return model;
}

} // namespace gcomp
