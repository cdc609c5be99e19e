//===- Index.h - Positions in a tensor --------------------------*- C++ -*-===//

#ifndef GCOMP_LIB_CODEGEN_EMIT_INDEX_H
#define GCOMP_LIB_CODEGEN_EMIT_INDEX_H

#include "mlir/IR/Value.h"

namespace gcomp {

/// The row-major positions of the lanes of a vector, as a linear function of
/// run-time values whose ranges are known. The ranges let most divisions that
/// views ask for be done at compile time.
struct Index {
  /// `factor` times a value from 0 up to, but not including, `extent`.
  struct Term {
    /// Terms are sorted by this, so those of outer loops come first.
    int64_t id;
    mlir::Value value;
    int64_t extent;
    int64_t factor;
  };
  /// The term of the lane number has this id, and no value.
  static constexpr int64_t laneId = INT64_MAX;

  Index(int64_t offset = 0) : offset(offset) {}
  /// 0, 1, ... in `count` lanes.
  static Index ramp(int64_t count);

  Index operator+(const Index &other) const;
  Index operator-(const Index &other) const { return *this + other * -1; }
  Index operator*(int64_t factor) const;

  bool hasLanes() const { return !terms.empty() && terms.back().id == laneId; }
  int64_t lanes() const { return hasLanes() ? terms.back().extent : 1; }
  int64_t laneStride() const { return hasLanes() ? terms.back().factor : 0; }
  /// The position of one lane.
  Index atLane(const Index &lane) const;

  int64_t lowest() const;
  int64_t highest() const;

  /// Equal for equal functions.
  using Key = llvm::SmallVector<int64_t, 12>;
  Key key() const;

  llvm::SmallVector<Term, 4> terms;
  int64_t offset;
};

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_EMIT_INDEX_H
