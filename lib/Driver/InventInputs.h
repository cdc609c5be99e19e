//===- InventInputs.h - Values for inputs that were not given ---*- C++ -*-===//

#ifndef GCOMP_LIB_DRIVER_INVENTINPUTS_H
#define GCOMP_LIB_DRIVER_INVENTINPUTS_H

#include "llvm/Support/Error.h"

namespace gcomp {

class Invocation;

/// Makes up the inputs that have no value, always alike, and makes one call.
llvm::Error inventInputs(Invocation &invocation);

} // namespace gcomp

#endif // GCOMP_LIB_DRIVER_INVENTINPUTS_H
