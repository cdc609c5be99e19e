//===- Optimize.h - The passes that run on LLVM IR --------------*- C++ -*-===//

#ifndef GCOMP_LIB_TARGET_OPTIMIZE_H
#define GCOMP_LIB_TARGET_OPTIMIZE_H

namespace llvm {
class Module;
class TargetMachine;
} // namespace llvm

namespace gcomp {

/// Cleans up the scalar code around the kernels' vector operations; without
/// `optimize`, only as far as that saves the back end time.
void optimizeModule(llvm::Module &module, llvm::TargetMachine &machine,
                    bool optimize);

} // namespace gcomp

#endif // GCOMP_LIB_TARGET_OPTIMIZE_H
