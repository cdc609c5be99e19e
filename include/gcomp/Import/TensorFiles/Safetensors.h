//===- Safetensors.h - The .safetensors format ------------------*- C++ -*-===//

#ifndef GCOMP_IMPORT_TENSORFILES_SAFETENSORS_H
#define GCOMP_IMPORT_TENSORFILES_SAFETENSORS_H

#include "gcomp/Dialect/Graph/HostTensor.h"
#include "gcomp/Support/JSON.h"

namespace gcomp {

/// An open .safetensors file. A tensor is checked when it is asked for, so one
/// of an unsupported type does not get in the way of the others.
class Safetensors {
public:
  /// Whether `bytes` open as the format does.
  static bool matches(llvm::StringRef bytes);
  static llvm::Expected<Safetensors> open(mlir::MLIRContext *context,
                                          const MappedFile &file);

  /// Sorted.
  std::vector<llvm::StringRef> getKeys() const;
  /// A view of the file.
  llvm::Expected<graph::HostTensor> read(llvm::StringRef key) const;

private:
  Safetensors() = default;

  mlir::MLIRContext *context = nullptr;
  MappedFile file;
  llvm::StringRef data;
  std::unique_ptr<json::Document> header;
  llvm::StringMap<const json::Value *> entries;
};

} // namespace gcomp

#endif // GCOMP_IMPORT_TENSORFILES_SAFETENSORS_H
