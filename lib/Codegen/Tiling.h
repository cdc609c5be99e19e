//===- Tiling.h - How a matrix product is cut up ----------------*- C++ -*-===//

#ifndef GCOMP_LIB_CODEGEN_TILING_H
#define GCOMP_LIB_CODEGEN_TILING_H

#include "gcomp/Codegen/Isa.h"

#include "mlir/IR/Types.h"

namespace gcomp {

/// How many elements a vector holds. Narrow types get as many lanes as f32, in
/// which they are mostly computed.
int64_t vectorLanes(const IsaInfo &isa, mlir::Type element);

/// The columns of a `k` by `n` right operand that one register tile covers. It
/// does not depend on the left operand, so entries share packed weights.
int64_t choosePanelWidth(const IsaInfo &isa, mlir::Type element, int64_t k,
                         int64_t n);

struct Tiling {
  /// The register tile.
  int64_t rows, columns;
  /// Sums kept apart over k, so that a small tile still fills the pipelines.
  int64_t chains;
  /// How many tiles, one below the other, use a panel before the next does.
  int64_t tilesPerBlock;
};

Tiling chooseTiling(const IsaInfo &isa, mlir::Type element, int64_t m,
                    int64_t k, int64_t n);

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_TILING_H
