//===- LoadedModel.h - A model linked into this process ---------*- C++ -*-===//

#ifndef GCOMP_TARGET_LOADEDMODEL_H
#define GCOMP_TARGET_LOADEDMODEL_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <memory>

struct gcomp_context;

namespace llvm {
class WritableMemoryBuffer;
namespace orc {
class LLJIT;
} // namespace orc
} // namespace llvm

namespace gcomp {

struct ProgramLayout;

/// Zeroed bytes that start on a cache line.
llvm::Expected<std::unique_ptr<llvm::WritableMemoryBuffer>>
allocateAligned(size_t bytes);

/// The functions of the C interface, valid for as long as this object lives.
class LoadedModel {
public:
  /// Links what NativeModule::emitObjectWithoutWeights() gave.
  static llvm::Expected<LoadedModel> load(llvm::ArrayRef<char> object,
                                          const ProgramLayout &layout,
                                          llvm::StringRef prefix);

  LoadedModel(LoadedModel &&) noexcept;
  LoadedModel &operator=(LoadedModel &&) noexcept;
  ~LoadedModel();

  int32_t (*call)(int32_t entry, void *const *buffers, void *workspace,
                  const gcomp_context *context) = nullptr;
  size_t (*getWorkspaceSize)(int32_t threads) = nullptr;
  const char *(*getCpu)() = nullptr;
  const char *(*getError)(int32_t status) = nullptr;
  const char *(*getFailedNode)(int32_t status, const void *workspace) = nullptr;

private:
  LoadedModel();

  std::unique_ptr<llvm::WritableMemoryBuffer> weights;
  std::unique_ptr<llvm::orc::LLJIT> jit;
};

} // namespace gcomp

#endif // GCOMP_TARGET_LOADEDMODEL_H
