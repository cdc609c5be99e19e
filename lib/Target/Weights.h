//===- Weights.h - Where the weights go in each kind of output --*- C++ -*-===//
//
// To the optimiser the weights are a declaration, so LLVM never holds a copy.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_LIB_TARGET_WEIGHTS_H
#define GCOMP_LIB_TARGET_WEIGHTS_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace llvm {
class Module;
} // namespace llvm

namespace gcomp {

struct ProgramLayout;

/// Gives `weightsSymbol` its size and alignment, and fails if the target cannot
/// address that much.
llvm::Error declareWeights(llvm::Module &module, const ProgramLayout &layout);

/// Defines the weights in the module itself, for outputs that are text.
void embedWeights(llvm::Module &module, const ProgramLayout &layout);

/// Defines the weights as the start of an empty section.
void reserveWeightSection(llvm::Module &module, const ProgramLayout &layout);
/// Writes the ELF `object` made from that module, with the section filled.
void writeWithWeights(llvm::MutableArrayRef<char> object,
                      const llvm::Module &module, const ProgramLayout &layout,
                      llvm::raw_ostream &os);

} // namespace gcomp

#endif // GCOMP_LIB_TARGET_WEIGHTS_H
