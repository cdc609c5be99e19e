//===- Extents.h - The part of a tensor that matters at run time *- C++ -*-===//
//
// A part is said in row-major positions, as a StridedMap is, so a reshape
// changes nothing. Whatever cannot be said exactly is said of a larger part.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_LIB_CODEGEN_EXTENTS_EXTENTS_H
#define GCOMP_LIB_CODEGEN_EXTENTS_EXTENTS_H

#include "gcomp/Dialect/Exec/StridedMap.h"

namespace gcomp {

/// A number that is known at run time: the largest of a few terms.
struct Count {
  /// `(max(size, 0) + add) / divisor * scale + offset`, where `size` is an i64
  /// tensor of one element, and `add` is from 0 up to `divisor`.
  struct Term {
    mlir::Value size;
    int64_t add = 0, divisor = 1, scale = 1, offset = 0;
  };

  Count operator+(int64_t number) const;
  Count operator*(int64_t factor) const;
  /// At least this over `divisor`, rounded up.
  Count over(int64_t divisor) const;
  /// Whether this is known never to exceed `other`.
  bool isAtMost(const Count &other) const;

  llvm::SmallVector<Term, 1> terms;
};

/// The positions that are below `count`, modulo `period`.
struct Extent {
  int64_t period;
  Count count;
};

/// The positions that lie within each of some extents.
class Extents {
public:
  Extents() = default;
  Extents(int64_t period, const Count &count) { narrow(Extent{period, count}); }

  /// The longest period comes first, and none twice.
  llvm::ArrayRef<Extent> list() const { return extents; }
  bool isWhole() const { return extents.empty(); }
  /// The count for just that period, or null.
  const Count *find(int64_t period) const;
  /// Whether all positions are known to lie within `other`.
  bool isWithin(const Extents &other) const;

  /// Keeps the positions that are also in `other`. Of two counts for one
  /// period, that of `other` stays, unless it is known to be the larger.
  void narrow(const Extents &other);
  /// Adds the positions of `other`.
  void widen(const Extents &other);
  /// Gives up the extents that depend on a size which `isKnown` refuses.
  void keepSizes(llvm::function_ref<bool(mlir::Value)> isKnown);

  /// Names a size by another value that is equal to it.
  void replaceSize(mlir::Value size, mlir::Value equal);

  /// The indices along each axis of a tensor of `shape`, and the reverse.
  llvm::SmallVector<Extents, 4> perAxis(llvm::ArrayRef<int64_t> shape) const;
  static Extents ofAxes(llvm::ArrayRef<int64_t> shape,
                        llvm::ArrayRef<Extents> axes);
  /// Of `size` positions, the parts of `length` in which any lies.
  Extents inParts(int64_t size, int64_t length) const;

  /// What these positions of a view read of a source of `shape`.
  Extents readThrough(const exec::StridedMap &map,
                      llvm::ArrayRef<int64_t> shape) const;
  /// The positions of a view that read any of these in its source.
  Extents seenThrough(const exec::StridedMap &map) const;

  struct Digit {
    int64_t size;
    std::optional<Count> count;
  };
  /// `size` positions in a mixed radix, with a digit for each extent.
  llvm::SmallVector<Digit> digits(int64_t size) const;

private:
  void narrow(const Extent &extent);

  llvm::SmallVector<Extent, 0> extents;
};

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_EXTENTS_EXTENTS_H
