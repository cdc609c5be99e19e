//===- AddressSpace.cpp - Whether a model fits 32 bits --------------------===//

#include "gcomp/Target/AddressSpace.h"

#include "gcomp/Codegen/Program.h"
#include "gcomp/Dialect/Graph/Types.h"
#include "gcomp/Target/Interface.h"
#include "gcomp/Target/Target.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace gcomp {

/// Counters and offsets are signed.
static constexpr int64_t maxCount = INT32_MAX;

LogicalResult checkTensorsFit(ModuleOp kernels, const Target &target) {
  if (target.getTriple().isArch64Bit())
    return success();
  WalkResult result = kernels.walk([&](Operation *op) -> WalkResult {
    for (Type type : op->getResultTypes())
      if (int64_t count = cast<ShapedType>(type).getNumElements();
          count > maxCount)
        return op->emitError()
               << "this goes through " << count << " elements, but code for "
               << target.getTriple().str() << " has 32 bits and counts to "
               << maxCount;
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

llvm::Error checkProgramFits(const Interface &interface,
                             const ProgramLayout &layout,
                             const Target &target) {
  if (target.getTriple().isArch64Bit())
    return llvm::Error::success();
  int64_t workspace = getWorkspaceBaseBytes(layout) + layout.scratchBytes;
  for (const Interface::Entry &entry : interface.entries) {
    int64_t buffers = 0;
    for (const Interface::Buffer &buffer : entry.buffers)
      buffers += graph::tensorBytes(buffer.type);
    if (layout.weightBytes + workspace + buffers > maxCount)
      return llvm::createStringError(llvm::formatv(
          "'{0}' needs {1} MiB of weights, {2} MiB of workspace and {3} MiB of "
          "inputs and outputs, but code for {4} has 32 bits and reaches less "
          "than 2048 MiB in all",
          entry.name, layout.weightBytes >> 20, workspace >> 20, buffers >> 20,
          target.getTriple().str()));
  }
  return llvm::Error::success();
}

} // namespace gcomp
