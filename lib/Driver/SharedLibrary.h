//===- SharedLibrary.h - Linking for --emit so ------------------*- C++ -*-===//

#ifndef GCOMP_LIB_DRIVER_SHAREDLIBRARY_H
#define GCOMP_LIB_DRIVER_SHAREDLIBRARY_H

#include "gcomp/Driver/OutputFiles.h"

namespace gcomp {

class Target;

/// Adds the library `path` to `files`, linked by the target's C compiler from
/// the object that `writeObject` gives.
llvm::Error linkSharedLibrary(OutputFiles &files, llvm::StringRef path,
                              OutputFiles::Writer writeObject,
                              const Target &target);

} // namespace gcomp

#endif // GCOMP_LIB_DRIVER_SHAREDLIBRARY_H
