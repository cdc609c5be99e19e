//===- Depfile.h - Dependencies for Make and Ninja --------------*- C++ -*-===//

#ifndef GCOMP_DRIVER_DEPFILE_H
#define GCOMP_DRIVER_DEPFILE_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <string>

namespace gcomp {

/// The rule that makes `target` depend on `model` (unless that is empty) and on
/// `others`. With `phony`, each of the others gets an empty rule, so that Make
/// goes on when one is deleted. Fails for a path that would be misread.
llvm::Expected<std::string> formatDepfile(llvm::StringRef target,
                                          llvm::StringRef model,
                                          llvm::ArrayRef<std::string> others,
                                          bool phony);

} // namespace gcomp

#endif // GCOMP_DRIVER_DEPFILE_H
