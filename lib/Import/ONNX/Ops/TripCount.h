//===- TripCount.h - Where a loop's condition ends it -----------*- C++ -*-===//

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

} // namespace gcomp::onnx

#endif // GCOMP_LIB_IMPORT_ONNX_OPS_TRIPCOUNT_H
