//===- StridedMapTest.cpp - Maps against lists of their positions ---------===//

#include "gcomp/Dialect/Exec/StridedMap.h"

#include <catch2/catch.hpp>

#include <algorithm>
#include <numeric>
#include <random>
#include <set>
#include <vector>

using gcomp::exec::StridedMap;
using gcomp::graph::Shape;

namespace {

using Positions = std::vector<int64_t>;
constexpr int trials = 4000;

Positions listPositions(llvm::ArrayRef<int64_t> sizes,
                        llvm::ArrayRef<int64_t> strides, int64_t offset) {
  Positions positions = {offset};
  for (auto [size, stride] : llvm::zip_equal(sizes, strides)) {
    Positions longer;
    for (int64_t start : positions)
      for (int64_t i = 0; i < size; ++i)
        longer.push_back(start + (i * stride));
    positions = std::move(longer);
  }
  return positions;
}

Positions listPositions(const StridedMap &map) {
  return listPositions(map.getSizes(), map.getStrides(), map.getOffset());
}

Positions compose(const StridedMap &first, const StridedMap &second) {
  Positions positions = listPositions(first);
  Positions table = listPositions(second);
  for (int64_t &position : positions)
    position = table.at(position);
  return positions;
}

Positions countTo(int64_t count) {
  Positions positions(count);
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

/// Makes the same maps on every run.
class Sampler {
public:
  explicit Sampler(unsigned seed) : engine(seed) {}

  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine() % (high - low + 1));
  }

  /// Any sizes and strides, such that no position is negative.
  StridedMap any() {
    Shape sizes;
    Shape strides;
    int64_t offset = between(0, 1) * between(0, 5);
    for (int64_t rank = between(0, 3); rank > 0; --rank) {
      sizes.push_back(between(1, 4));
      strides.push_back(between(-4, 8));
      offset -= std::min<int64_t>(strides.back(), 0) * (sizes.back() - 1);
    }
    StridedMap map(sizes, strides, offset);
    REQUIRE(listPositions(map) == listPositions(sizes, strides, offset));
    return map;
  }

  Shape shapeOf(int64_t count) {
    Shape shape;
    for (int64_t rank = between(0, 4); rank > 0; --rank) {
      shape.push_back(std::gcd(count, between(2, 12)));
      count /= shape.back();
    }
    shape.push_back(count);
    return shape;
  }

  StridedMap transposeOf(const Shape &shape) {
    Positions perm = countTo(std::ssize(shape));
    for (int64_t i = 1; i < std::ssize(perm); ++i)
      std::swap(perm[i], perm[between(0, i)]);
    return StridedMap::transpose(shape, perm);
  }

  StridedMap sliceOf(const Shape &whole) {
    Shape starts;
    Shape sizes;
    Shape steps;
    for (int64_t size : whole) {
      int64_t step = between(1, 3);
      sizes.push_back(between(1, ((size - 1) / step) + 1));
      int64_t span = (sizes.back() - 1) * step;
      bool backwards = between(0, 2) == 0;
      starts.push_back(between(0, size - 1 - span) + (backwards ? span : 0));
      steps.push_back(backwards ? -step : step);
    }
    return StridedMap::block(whole, starts, sizes, steps);
  }

  /// Some view of a tensor with `count` elements.
  StridedMap viewOf(int64_t count) {
    if (StridedMap map = any(); between(0, 1) && map.reach().second < count)
      return map;
    Shape shape = shapeOf(count);
    return between(0, 1) ? transposeOf(shape) : sliceOf(shape);
  }

private:
  std::mt19937 engine;
};

} // namespace

TEST_CASE("a map knows its size, its reach and whether it repeats") {
  Sampler sampler(1);
  for (int trial = 0; trial < trials; ++trial) {
    StridedMap map = sampler.any();
    Positions positions = listPositions(map);
    std::set<int64_t> distinct(positions.begin(), positions.end());
    CAPTURE(positions);
    REQUIRE(map.size() == std::ssize(positions));
    REQUIRE(map.reach() == std::pair(*distinct.begin(), *distinct.rbegin()));
    REQUIRE(map.isIdentity(map.size()) == (positions == countTo(map.size())));
    REQUIRE_FALSE(map.isIdentity(map.size() + 1));
    if (distinct.size() < positions.size())
      REQUIRE(map.repeats());
  }
}

TEST_CASE("transposes and slices do not repeat") {
  Sampler sampler(2);
  for (int trial = 0; trial < trials; ++trial) {
    Shape shape = sampler.shapeOf(720);
    REQUIRE_FALSE(sampler.transposeOf(shape).repeats());
    REQUIRE_FALSE(sampler.sliceOf(shape).repeats());
  }
}

TEST_CASE("named maps select what their ops do") {
  CHECK(listPositions(StridedMap::transpose({2, 3}, {1, 0})) ==
        Positions{0, 3, 1, 4, 2, 5});
  CHECK(listPositions(StridedMap::broadcast({2, 1}, {2, 2, 2})) ==
        Positions{0, 0, 1, 1, 0, 0, 1, 1});
  CHECK(listPositions(StridedMap::block({3, 5}, {1, 4}, {2, 2}, {1, -3})) ==
        Positions{9, 6, 14, 11});
  CHECK(listPositions(StridedMap::block({3, 5}, {2, 0}, {1, 2},
                                        {INT64_MAX, 1})) == Positions{10, 11});
}

TEST_CASE("exactly the forward permutations are inverted") {
  Sampler sampler(3);
  for (int trial = 0; trial < trials; ++trial) {
    StridedMap map =
        trial % 2 ? sampler.any() : sampler.transposeOf(sampler.shapeOf(72));
    Positions sorted = listPositions(map);
    CAPTURE(map.getSizes(), map.getStrides(), map.getOffset());
    llvm::sort(sorted);
    std::optional<StridedMap> back = map.invert(map.size());
    REQUIRE(back.has_value() ==
            (sorted == countTo(map.size()) && map.getOffset() == 0));
    REQUIRE_FALSE(map.invert(map.size() + 1));
    if (back)
      REQUIRE(compose(map, *back) == sorted);
  }
}

TEST_CASE("a merged map reads what its two parts do") {
  Sampler sampler(4);
  int merges = 0;
  for (int trial = 0; trial < trials; ++trial) {
    StridedMap inner = sampler.viewOf(360);
    StridedMap outer = sampler.viewOf(inner.size());
    CAPTURE(trial);
    if (std::optional<StridedMap> merged = outer.then(inner)) {
      REQUIRE(listPositions(*merged) == compose(outer, inner));
      ++merges;
    }
    // A reshape never stands in the way.
    REQUIRE(StridedMap::identity(inner.size()).then(inner) == inner);
    REQUIRE(outer.then(StridedMap::identity(inner.size())) == outer);
  }
  CHECK(merges > trials / 2);
}

TEST_CASE("maps merge past 32 bits") {
  constexpr int64_t side = int64_t{1} << 18;
  StridedMap turn = StridedMap::transpose({side, side}, {1, 0});
  CHECK(turn.then(turn) == StridedMap::identity(side * side));
  CHECK(turn.invert(side * side) == turn);
  CHECK(turn.reach().second == (side * side) - 1);
}
