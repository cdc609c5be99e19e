//===- SharedLibrary.h - Linking for --emit so ------------------*- C++ -*-===//

#ifndef GCOMP_LIB_DRIVER_SHAREDLIBRARY_H
#define GCOMP_LIB_DRIVER_SHAREDLIBRARY_H

#include "gcomp/Driver/OutputFiles.h"

namespace gcomp {

class Target;

/// The path of a C compiler that links for `target`.
llvm::Expected<std::string> findLinker(const Target &target);

/// Adds the library `path` to `files`, linked from the object that
/// `writeObject` gives.
llvm::Error linkSharedLibrary(OutputFiles &files, llvm::StringRef path,
                              OutputFiles::Writer writeObject,
                              llvm::StringRef linker, const Target &target);

} // namespace gcomp

#endif // GCOMP_LIB_DRIVER_SHAREDLIBRARY_H
