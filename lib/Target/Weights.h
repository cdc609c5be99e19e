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

class Platform;
struct ProgramLayout;

/// Gives `weightsSymbol` its size and alignment, and fails if the target cannot
/// address that much.
llvm::Error declareWeights(llvm::Module &module, const ProgramLayout &layout,
                           const Platform &platform);

/// Defines the weights in the module itself, for outputs that are text.
void embedWeights(llvm::Module &module, const ProgramLayout &layout,
                  const Platform &platform);

/// Defines the weights as the start of an empty section.
void reserveWeightSection(llvm::Module &module, const Platform &platform);
/// Writes the `object` made from that module, with the section filled.
void writeWithWeights(llvm::MutableArrayRef<char> object,
                      const llvm::Module &module, const ProgramLayout &layout,
                      const Platform &platform, llvm::raw_ostream &os);

} // namespace gcomp

#endif // GCOMP_LIB_TARGET_WEIGHTS_H
