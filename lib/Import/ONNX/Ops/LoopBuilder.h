//===- LoopBuilder.h - What Loop and Scan share -----------------*- C++ -*-===//

#ifndef GCOMP_LIB_IMPORT_ONNX_OPS_LOOPBUILDER_H
#define GCOMP_LIB_IMPORT_ONNX_OPS_LOOPBUILDER_H

#include "Idioms.h"

namespace gcomp::onnx {

/// What one trip gives.
struct Trip {
  /// Whether another may follow.
  Value proceed;
  Values carried;
  /// The rows of the scan outputs; null for those that are not wanted.
  Values rows;
};

/// Maps the trip's number and the carried values to the trip, or gives nothing
/// after reporting an error.
using LoopBody =
    llvm::function_ref<std::optional<Trip>(Value, mlir::ValueRange)>;

/// The last carried values, then the scan outputs; empty if `n` has failed.
/// `count` is null if only the condition ends the loop.
Values buildLoop(NodeBuilder &n, Value count, Value cond, const Values &initial,
                 LoopBody body);

} // namespace gcomp::onnx

#endif // GCOMP_LIB_IMPORT_ONNX_OPS_LOOPBUILDER_H
