//===- StridedMap.cpp - Where a view's elements lie -----------------------===//

#include "gcomp/Dialect/Exec/StridedMap.h"

#include "llvm/ADT/Sequence.h"

using namespace llvm;
using namespace gcomp::graph;

namespace gcomp::exec {

StridedMap::StridedMap(ArrayRef<int64_t> allSizes, ArrayRef<int64_t> allStrides,
                       int64_t offset)
    : offset(offset) {
  for (auto [size, stride] : zip_equal(allSizes, allStrides)) {
    if (size == 1)
      continue;
    if (!sizes.empty() && strides.back() == size * stride) {
      sizes.back() *= size;
      strides.back() = stride;
      continue;
    }
    sizes.push_back(size);
    strides.push_back(stride);
  }
}

StridedMap StridedMap::transpose(ArrayRef<int64_t> shape,
                                 ArrayRef<int64_t> perm) {
  Shape dense = rowMajorStrides(shape);
  Shape sizes;
  Shape strides;
  for (int64_t axis : perm) {
    sizes.push_back(shape[axis]);
    strides.push_back(dense[axis]);
  }
  return {sizes, strides};
}

StridedMap StridedMap::broadcast(ArrayRef<int64_t> from, ArrayRef<int64_t> to) {
  Shape strides(to.size() - from.size(), 0);
  for (auto [size, stride] : zip(from, rowMajorStrides(from)))
    strides.push_back(size == 1 ? 0 : stride);
  return {to, strides};
}

StridedMap StridedMap::block(ArrayRef<int64_t> whole, ArrayRef<int64_t> starts,
                             ArrayRef<int64_t> shape, ArrayRef<int64_t> steps) {
  Shape strides = rowMajorStrides(whole);
  int64_t offset = 0;
  for (auto [start, stride] : zip(starts, strides))
    offset += start * stride;
  for (auto [stride, step, size] : zip(strides, steps, shape))
    stride *= size > 1 ? step : 1;
  return {shape, strides, offset};
}

std::pair<int64_t, int64_t> StridedMap::reach() const {
  int64_t low = offset;
  int64_t high = offset;
  for (auto [size, stride] : zip(sizes, strides))
    (stride < 0 ? low : high) += (size - 1) * stride;
  return {low, high};
}

SmallVector<size_t> StridedMap::axesByStride() const {
  auto axes = to_vector_of<size_t>(seq(sizes.size()));
  sort(axes, [&](size_t a, size_t b) {
    return std::pair(std::abs(strides[a]), a) <
           std::pair(std::abs(strides[b]), b);
  });
  return axes;
}

bool StridedMap::repeats() const {
  int64_t covered = 0;
  for (size_t axis : axesByStride()) {
    if (std::abs(strides[axis]) <= covered)
      return true;
    covered += (sizes[axis] - 1) * std::abs(strides[axis]);
  }
  return false;
}

std::optional<StridedMap> StridedMap::invert(int64_t count) const {
  Shape dense = rowMajorStrides(sizes);
  Shape backSizes;
  Shape backStrides;
  int64_t covered = 1;
  for (size_t axis : axesByStride()) {
    if (strides[axis] != covered)
      return std::nullopt;
    covered *= sizes[axis];
    backSizes.insert(backSizes.begin(), sizes[axis]);
    backStrides.insert(backStrides.begin(), dense[axis]);
  }
  if (offset != 0 || covered != count)
    return std::nullopt;
  return StridedMap(backSizes, backStrides);
}

std::optional<StridedMap> StridedMap::then(const StridedMap &source) const {
  // Each axis of this map must move along one axis of the source without ever
  // carrying into the next. Axes that span several are split first.
  Shape dense = rowMajorStrides(source.sizes);
  Shape low;
  int64_t newOffset = source.offset;
  for (auto [size, unit, stride] : zip(source.sizes, dense, source.strides)) {
    low.push_back(offset / unit % size);
    newOffset += low.back() * stride;
  }
  Shape high = low;

  Shape newSizes;
  Shape newStrides;
  for (auto [wholeSize, firstStride] : reverse(zip(sizes, strides))) {
    int64_t size = wholeSize;
    int64_t stride = firstStride;
    if (stride == 0) {
      newSizes.push_back(size);
      newStrides.push_back(0);
      continue;
    }
    while (size > 1) {
      size_t axis =
          find_if(dense,
                  [&](int64_t unit) { return unit <= std::abs(stride); }) -
          dense.begin();
      if (axis == dense.size() || stride % dense[axis] != 0)
        return std::nullopt;
      int64_t step = stride / dense[axis];
      int64_t part = size;
      int64_t period = source.sizes[axis] / std::abs(step);
      if (source.sizes[axis] % step == 0 && period > 1 && size % period == 0)
        part = period;
      (step < 0 ? low : high)[axis] += (part - 1) * step;
      if (low[axis] < 0 || high[axis] >= source.sizes[axis])
        return std::nullopt;
      newSizes.push_back(part);
      newStrides.push_back(step * source.strides[axis]);
      size /= part;
      stride *= part;
    }
  }
  return StridedMap(to_vector(reverse(newSizes)),
                    to_vector(reverse(newStrides)), newOffset);
}

} // namespace gcomp::exec
