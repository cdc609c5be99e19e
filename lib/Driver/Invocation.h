//===- Invocation.h - An entry, ready to be called in process ---*- C++ -*-===//

#ifndef GCOMP_LIB_DRIVER_INVOCATION_H
#define GCOMP_LIB_DRIVER_INVOCATION_H

#include "CallSizes.h"
#include "Compilation.h"
#include "gcomp/Runtime/gcomp_context.h"
#include "gcomp/Target/LoadedModel.h"

struct gcomp_pool;

namespace gcomp {

/// What `run` and `bench` share. The steps are taken in order.
class Invocation {
public:
  Invocation(Compilation &compilation, CallOptions options)
      : compilation(compilation), options(std::move(options)) {}
  Invocation(const Invocation &) = delete;
  Invocation &operator=(const Invocation &) = delete;
  ~Invocation() { stopThreads(); }

  /// Imports the model, finds the entry and reads the --input files. Those give
  /// the dimensions that are open, and the sizes of the call.
  llvm::Error readInputs();
  /// The positions of the inputs and states that have no value yet.
  llvm::SmallVector<size_t> getMissingInputs() const;
  /// The sizes that nothing gave, and that are as large as they can be.
  llvm::ArrayRef<std::string> getAssumedSizes() const { return assumedSizes; }
  CallSizes &getSizes() { return *sizes; }
  /// The type of an input or a state, at the sizes of the call.
  mlir::RankedTensorType getInputType(size_t position) const;
  void setInput(size_t position, const graph::HostTensor &value) {
    inputs[position] = value;
  }
  /// Compiles the model and links it into this process.
  llvm::Error load();
  /// Copies the inputs into their buffers, which also resets the states.
  void fillBuffers();
  int32_t call() {
    return model->call(entryNumber, pointers.data(),
                       workspace->getBufferStart(), &context);
  }

  /// Further calls run on the calling thread.
  void stopThreads();

  /// The error that the last call's status stands for, or success.
  llvm::Error check(int32_t status) const;
  const Interface::Entry &getEntry() const {
    return compilation.getInterface().entries[entryNumber];
  }
  /// An output or a state as the last call left it, at its actual sizes.
  graph::HostTensor getBuffer(size_t position) const;
  /// The CPU whose variant of the code runs here.
  llvm::StringRef getCpu() const { return model->getCpu(); }
  gcomp_context &getContext() { return context; }
  size_t getWorkspaceBytes() const { return workspace->getBufferSize(); }
  int64_t getWeightBytes() const { return weightBytes; }

private:
  llvm::Error findEntry();
  llvm::Expected<graph::HostTensor> readFile(llvm::StringRef path);
  llvm::Expected<std::vector<InputExample>> readExamples();
  llvm::Error readInput(llvm::StringRef argument);
  llvm::Error checkInput(size_t position) const;
  llvm::Error settleSizes();
  llvm::Error allocate();

  Compilation &compilation;
  CallOptions options;
  int32_t entryNumber = 0;
  /// By path, since a pipe can be read only once.
  llvm::StringMap<graph::HostTensor> files;
  std::optional<CallSizes> sizes;
  std::vector<std::string> assumedSizes;
  /// These three have an element for each of the entry's buffers.
  std::vector<llvm::StringRef> paths;
  std::vector<std::optional<graph::HostTensor>> inputs;
  std::vector<std::unique_ptr<llvm::WritableMemoryBuffer>> buffers;
  std::vector<void *> pointers;
  std::unique_ptr<llvm::WritableMemoryBuffer> workspace;
  std::optional<LoadedModel> model;
  int64_t weightBytes = 0;
  gcomp_pool *pool = nullptr;
  gcomp_context context = {};
};

/// The position in `names` of the one that `argument` starts with, which is the
/// NAME=FILE of `flag`. The error says that it should be that of `kind`.
llvm::Expected<size_t> matchName(llvm::StringRef flag, llvm::StringRef argument,
                                 llvm::StringRef kind,
                                 llvm::ArrayRef<llvm::StringRef> names);

} // namespace gcomp

#endif // GCOMP_LIB_DRIVER_INVOCATION_H
