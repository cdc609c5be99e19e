//===- InventInputs.h - Values for inputs that were not given ---*- C++ -*-===//

#ifndef GCOMP_LIB_DRIVER_INVENTINPUTS_H
#define GCOMP_LIB_DRIVER_INVENTINPUTS_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace gcomp {

class Invocation;

/// Makes up the inputs at the positions `missing`, always alike, and makes one
/// call. Floats are in [-1, 1], or if `positive` in (0, 1].
llvm::Error inventInputs(Invocation &invocation, llvm::ArrayRef<size_t> missing,
                         bool positive = false);

} // namespace gcomp

#endif // GCOMP_LIB_DRIVER_INVENTINPUTS_H
