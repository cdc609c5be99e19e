//===- StridedMap.h - Where a view's elements lie ---------------*- C++ -*-===//

#ifndef GCOMP_DIALECT_EXEC_STRIDEDMAP_H
#define GCOMP_DIALECT_EXEC_STRIDEDMAP_H

#include "gcomp/Dialect/Graph/Types.h"

namespace gcomp::exec {

/// Maps position i of a view to a position in its source: i is split into
/// row-major coordinates over `sizes`, which `strides` weigh and `offset`
/// shifts. Both positions count elements in row-major order, so neither
/// tensor's shape matters, and a reshape is the identity.
///
/// Maps are canonical: no size is 1, and neighbours that act as one axis are
/// merged.
class StridedMap {
public:
  StridedMap(llvm::ArrayRef<int64_t> sizes, llvm::ArrayRef<int64_t> strides,
             int64_t offset = 0);

  static StridedMap identity(int64_t count) { return {count, 1}; }
  static StridedMap transpose(llvm::ArrayRef<int64_t> shape,
                              llvm::ArrayRef<int64_t> perm);
  static StridedMap broadcast(llvm::ArrayRef<int64_t> from,
                              llvm::ArrayRef<int64_t> to);
  /// The block of `shape` at `starts` in a tensor of shape `whole`.
  static StridedMap block(llvm::ArrayRef<int64_t> whole,
                          llvm::ArrayRef<int64_t> starts,
                          llvm::ArrayRef<int64_t> shape,
                          llvm::ArrayRef<int64_t> steps = {});

  llvm::ArrayRef<int64_t> getSizes() const { return sizes; }
  llvm::ArrayRef<int64_t> getStrides() const { return strides; }
  int64_t getOffset() const { return offset; }
  int64_t size() const { return graph::product(sizes); }
  /// The size and stride of the innermost axis.
  int64_t innerSize() const { return sizes.empty() ? 1 : sizes.back(); }
  int64_t innerStride() const { return strides.empty() ? 1 : strides.back(); }
  /// The lowest and the highest position that is read.
  std::pair<int64_t, int64_t> reach() const;

  /// Whether this reads all of a source of `count` elements, in order.
  bool isIdentity(int64_t count) const { return *this == identity(count); }
  /// Whether some element of the source may be read twice.
  bool repeats() const;
  /// The map back, if this reads each of `count` elements once and forwards.
  std::optional<StridedMap> invert(int64_t count) const;
  /// This map followed by `source`, the map of the view that it reads, if one
  /// map can say both.
  std::optional<StridedMap> then(const StridedMap &source) const;

  bool operator==(const StridedMap &) const = default;

private:
  /// The axes, from the smallest step to the largest.
  llvm::SmallVector<size_t> axesByStride() const;

  graph::Shape sizes, strides;
  int64_t offset;
};

} // namespace gcomp::exec

#endif // GCOMP_DIALECT_EXEC_STRIDEDMAP_H
