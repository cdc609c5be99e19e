//===- Nests.h - Chooses the loops of one piece of a kernel -----*- C++ -*-===//

#ifndef GCOMP_LIB_CODEGEN_SCHEDULE_NESTS_H
#define GCOMP_LIB_CODEGEN_SCHEDULE_NESTS_H

#include "CostModel.h"
#include "Extents/OpExtents.h"

namespace gcomp {

/// What the choice of a nest depends on.
struct NestRequest {
  exec::KernelOp kernel;
  const exec::Piece &piece;
  const CostModel &costs;
  /// 0 for scalar code.
  int64_t vectorBytes;

  int64_t lanesFor(mlir::Value tensor) const {
    return exec::vectorLanes(vectorBytes, graph::elementOf(tensor));
  }
};

/// A VectorsAttr or a SquaresAttr.
mlir::Attribute scheduleElementwise(NestRequest request);
/// Adds what it keeps between passes to `scratchBytes`.
exec::RowsAttr scheduleRows(NestRequest request, int64_t &scratchBytes);
exec::TilesAttr scheduleTiles(NestRequest request, exec::ContractionOp product,
                              int64_t &scratchBytes);
exec::SortAttr scheduleSort(NestRequest request, exec::SortOp op,
                            int64_t &scratchBytes);

/// The terms after which a chain of the reduction or product `op` restarts,
/// where a term is not much more work than an addition.
int64_t chooseRestart(mlir::Operation *op);

/// The length of the aligned runs of `tensor` within which lanes are expected
/// to stay evenly spaced. A wrong guess costs only speed.
int64_t evenRunOf(mlir::Value tensor);
/// The run length to make inner loops of.
int64_t chooseRun(const exec::Piece &piece);
/// `run`, or a part of it, so that the shortest useful period of `needed` is
/// whole runs.
int64_t alignRun(int64_t run, const Extents &needed);
/// How many vectors should go at once through an expression of `slots`.
int64_t vectorsInFlight(int64_t slots);
/// As many of the `wanted` vectors at once as suit a run of `available`.
int64_t vectorsAtOnce(int64_t wanted, int64_t available);

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_SCHEDULE_NESTS_H
