//===- StridedCopy.cpp - Fast copies between layouts ----------------------===//

#include "gcomp/Dialect/Graph/StridedCopy.h"

#include "LoopNest.h"

#include <cstring>

using namespace mlir;

namespace gcomp::graph {

/// A transposing tile's side. Its source lines stay in the first-level cache
/// even when a stride that is a power of two maps them to few sets.
constexpr int64_t tileSide = 16;

/// The positions of the two sides in a Loop's strides.
constexpr int source = 0;
constexpr int target = 1;

/// Copies `rows` by `columns` elements, a strip of `side` columns at a time.
/// With a `Width` of 0, elements have `anyWidth` bytes.
template <int64_t Width>
static void copyPlane(char *dst, const char *src, int64_t anyWidth, Loop rows,
                      Loop columns, int64_t side) {
  int64_t width = Width ? Width : anyWidth;
  int64_t fromStep = columns.strides[source] * width;
  int64_t toStep = columns.strides[target] * width;
  // A band is short enough for its destination lines and pages to stay cached.
  int64_t band = 4 * tileSide;
  for (int64_t top = 0; top < rows.trips; top += band) {
    int64_t bottom = std::min(top + band, rows.trips);
    for (int64_t left = 0; left < columns.trips; left += side) {
      int64_t right = std::min(left + side, columns.trips);
      for (int64_t row = top; row < bottom; ++row) {
        const char *from = src + row * rows.strides[source] * width;
        char *to = dst + row * rows.strides[target] * width;
        for (int64_t column = left; column < right; ++column)
          std::memcpy(to + column * toStep, from + column * fromStep, width);
      }
    }
  }
}

void copyStrided(char *dst, const char *src, int64_t elementBytes,
                 ArrayRef<int64_t> shape, ArrayRef<int64_t> srcStrides,
                 ArrayRef<int64_t> dstStrides) {
  if (product(shape) == 0)
    return;
  SmallVector<Loop> loops =
      makeLoops(shape, {Shape(srcStrides), Shape(dstStrides)});
  Loop columns = loops.pop_back_val();
  if (columns.strides[source] == 1 && columns.strides[target] == 1) {
    runLoops(loops, [&](const Loop::Offsets &at) {
      std::memcpy(dst + at[target] * elementBytes,
                  src + at[source] * elementBytes,
                  columns.trips * elementBytes);
    });
    return;
  }

  // The rows are the loop that reads the nearest neighbours.
  auto reach = [](const Loop &loop) { return std::abs(loop.strides[source]); };
  Loop rows;
  if (!loops.empty()) {
    Loop *nearest = &loops.back();
    for (Loop &loop : loops)
      if (reach(loop) != 0 && reach(loop) < reach(*nearest))
        nearest = &loop;
    rows = *nearest;
    loops.erase(nearest);
  }
  int64_t side = reach(rows) < reach(columns) ? tileSide : columns.trips;
  auto *copy = copyPlane<0>;
  if (elementBytes == 1)
    copy = copyPlane<1>;
  else if (elementBytes == 2)
    copy = copyPlane<2>;
  else if (elementBytes == 4)
    copy = copyPlane<4>;
  else if (elementBytes == 8)
    copy = copyPlane<8>;
  runLoops(loops, [&](const Loop::Offsets &at) {
    copy(dst + at[target] * elementBytes, src + at[source] * elementBytes,
         elementBytes, rows, columns, side);
  });
}

void copyStrided(char *dst, const char *src, int64_t elementBytes,
                 ArrayRef<int64_t> shape, ArrayRef<int64_t> srcStrides) {
  copyStrided(dst, src, elementBytes, shape, srcStrides,
              rowMajorStrides(shape));
}

} // namespace gcomp::graph
