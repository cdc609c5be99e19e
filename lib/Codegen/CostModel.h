//===- CostModel.h - How long code takes on a machine -----------*- C++ -*-===//
//
// Every choice that weighs one way against another asks here. Costs are in the
// slots of Machine.h.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_LIB_CODEGEN_COSTMODEL_H
#define GCOMP_LIB_CODEGEN_COSTMODEL_H

#include "gcomp/Codegen/Machine.h"
#include "gcomp/Dialect/Exec/ExecOps.h"

namespace gcomp {

/// One vector through an elementwise op; 0 for any other op.
int64_t elementwiseSlots(mlir::Operation *op);
/// One vector through all elementwise ops of a kernel.
int64_t elementwiseSlots(mlir::Block &body);

class CostModel {
public:
  explicit CostModel(const Machine &machine) : machine(machine) {}

  int64_t lanes(mlir::Type element) const {
    return exec::vectorLanes(machine.vectorBytes, element);
  }
  /// Whether data of this size stays in the private cache while others stream
  /// through it.
  bool staysCached(int64_t bytes) const {
    return bytes <= machine.cacheBytes / 2;
  }

  /// A whole kernel: its arithmetic or its traffic, whichever takes longer.
  double kernelSlots(exec::KernelOp kernel) const;
  /// `m` rows times a `k` by `n` matrix that streams from memory.
  double productSlots(mlir::Type element, double m, double k, double n) const;
  /// Taking `count` f32 through a Winograd transform, and through the cache.
  double transformSlots(double count) const;

  /// The rows of a product that hide the time it takes to fetch a right operand
  /// of this size once more.
  int64_t rowsToHide(int64_t bytes) const;

  /// The columns of a `k` by `n` right operand that one register tile covers.
  /// The left operand has no say, so that entries share packed weights.
  int64_t panelWidth(mlir::Type element, int64_t k, int64_t n) const;

  /// The same for a product whose right operand is a constant.
  int64_t tileColumns(exec::ContractionOp product) const;
  /// The lanes that the layout of weights goes by.
  int64_t storedLanes(mlir::Type element) const;

  const Machine &machine;
};

/// The size of the parts when `total` is cut into as few, and as even, parts of
/// at most `limit` as possible.
int64_t evenPart(int64_t total, int64_t limit);

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_COSTMODEL_H
