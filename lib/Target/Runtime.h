//===- Runtime.h - The C interface around a program -------------*- C++ -*-===//

#ifndef GCOMP_LIB_TARGET_RUNTIME_H
#define GCOMP_LIB_TARGET_RUNTIME_H

#include "llvm/ADT/ArrayRef.h"

namespace llvm {
class Module;
} // namespace llvm

namespace gcomp {

class Target;
struct Interface;
struct ProgramLayout;
struct Variant;

/// Defines `launchSymbol`, `chooseCpuSymbol` and the functions that the header
/// declares, which are then the only global definitions. Local symbols start
/// with the module's name, so that a profile tells models apart.
void addRuntime(llvm::Module &module, const Interface &interface,
                const ProgramLayout &layout, const Target &target,
                llvm::ArrayRef<Variant> variants);

} // namespace gcomp

#endif // GCOMP_LIB_TARGET_RUNTIME_H
