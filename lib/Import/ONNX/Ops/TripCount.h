//===- TripCount.h - What follows from a loop's counters --------*- C++ -*-===//

#ifndef GCOMP_LIB_IMPORT_ONNX_OPS_TRIPCOUNT_H
#define GCOMP_LIB_IMPORT_ONNX_OPS_TRIPCOUNT_H

#include "Idioms.h"

namespace gcomp::onnx {

/// The trips, at most `limit`, until `body` gives false in `proceed`, if that
/// follows from constants. The body takes the trip's number and the carried
/// values, which begin as `initial` and go on as `next`.
std::optional<int64_t> findTripCount(NodeBuilder &n, mlir::Block &body,
                                     mlir::ValueRange initial,
                                     mlir::ValueRange next, Value proceed,
                                     int64_t limit);

/// What `result` of such a body is on the last of `trips`, or if `stacks` on
/// each of them, along a new first axis. Nothing unless that follows from
/// constants, with no more work than copying the body for each trip may take.
std::optional<graph::HostTensor> findResult(NodeBuilder &n, mlir::Block &body,
                                            mlir::ValueRange initial,
                                            mlir::ValueRange next, Value result,
                                            int64_t trips, bool stacks);

} // namespace gcomp::onnx

#endif // GCOMP_LIB_IMPORT_ONNX_OPS_TRIPCOUNT_H
