//===- Npy.h - NumPy's file format ------------------------------*- C++ -*-===//
//
// NumPy has no bf16. Such a tensor is stored as ml_dtypes stores it, as opaque
// elements of two bytes (`V2`); `array.view(ml_dtypes.bfloat16)` restores it.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_IMPORT_TENSORFILES_NPY_H
#define GCOMP_IMPORT_TENSORFILES_NPY_H

#include "gcomp/Dialect/Graph/HostTensor.h"
#include "gcomp/Support/Files.h"

namespace gcomp {

bool isNpy(llvm::StringRef bytes);

/// Reads any version, order and byte order. The tensor views the file, unless
/// its elements have to be rearranged.
llvm::Expected<graph::HostTensor> readNpy(mlir::MLIRContext *context,
                                          const MappedFile &file);
/// mapFile(), then the above.
llvm::Expected<graph::HostTensor> readNpy(mlir::MLIRContext *context,
                                          llvm::StringRef path);

void writeNpy(const graph::HostTensor &tensor, llvm::raw_ostream &os);

/// `tensor` with each `bool` byte made 0 or 1, as generated code expects. Files
/// may hold others.
graph::HostTensor normalizeBooleans(const graph::HostTensor &tensor);

} // namespace gcomp

#endif // GCOMP_IMPORT_TENSORFILES_NPY_H
