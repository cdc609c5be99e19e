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

/// The columns in a row of a packed panel. Whole vectors keep every row
/// aligned, unless that would mostly store zeros.
int64_t choosePanelPitch(const IsaInfo &isa, mlir::Type element, int64_t k,
                         int64_t n);

struct ProductShape {
  mlir::Type element;
  int64_t m, k, n;
  /// Runs of this many rows of the left operand, and of this many elements in a
  /// row, are evenly spaced in memory. They divide m and k.
  int64_t line, run;
  /// The rows that must be done, in all columns, before the next; divides m.
  int64_t band;
  bool isPacked;
};

struct Tiling {
  /// The register tile.
  int64_t rows, columns;
  /// No tile crosses a multiple of this many rows.
  int64_t line;
  /// Steps of k that share a vector, when the columns leave lanes free.
  int64_t depth;
  /// Sums kept apart over k, so that a small tile still fills the pipelines.
  int64_t chains;
  /// The tiles in a column of the result, and how many of them, one below the
  /// other, use a panel before the next does.
  int64_t tiles, tilesPerBlock;
};

Tiling chooseTiling(const IsaInfo &isa, const ProductShape &shape);

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_TILING_H
