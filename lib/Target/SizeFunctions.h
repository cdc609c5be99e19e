//===- SizeFunctions.h - The C interface to run-time sizes ------*- C++ -*-===//

#ifndef GCOMP_LIB_TARGET_SIZEFUNCTIONS_H
#define GCOMP_LIB_TARGET_SIZEFUNCTIONS_H

#include "gcomp/Target/Interface.h"

namespace llvm {
class Function;
class Module;
} // namespace llvm

namespace gcomp {

/// A function like `program`, which takes the buffers of the C interface. It
/// checks the sizes, and hands `program` the two halves of their struct. Each
/// way in which that can fail adds to `sites`.
llvm::Function *addSizeChecks(llvm::Function &program,
                              const Interface::Entry &entry,
                              std::vector<std::string> &sites);

/// Defines `model_infer` for each entry with sizes, and `model_call_infer` if
/// there is any.
void addInferFunctions(llvm::Module &module, const Interface &interface);

} // namespace gcomp

#endif // GCOMP_LIB_TARGET_SIZEFUNCTIONS_H
