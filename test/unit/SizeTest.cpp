//===- SizeTest.cpp - Expressions against their values --------------------===//

#include "gcomp/Dialect/Graph/Size.h"

#include "llvm/Support/MathExtras.h"

#include <catch2/catch.hpp>

#include <algorithm>
#include <random>
#include <vector>

using gcomp::graph::Size;

namespace {

/// An expression of `a` and `b`, and its value at each point.
struct Sample {
  Size size;
  std::vector<int64_t> values;
};

using Points = std::vector<std::pair<int64_t, int64_t>>;

Sample makeSample(std::mt19937 &random, const Size &a, const Size &b,
                  const Points &points, int depth) {
  Sample sample;
  if (depth == 0 || random() % 5 == 0) {
    unsigned choice = random() % 3;
    int64_t number = static_cast<int64_t>(random() % 12) - 3;
    sample.size = std::array{a, b, Size(number)}[choice];
    for (auto [x, y] : points)
      sample.values.push_back(std::array{x, y, number}[choice]);
    return sample;
  }
  Sample left = makeSample(random, a, b, points, depth - 1);
  Sample right = makeSample(random, a, b, points, depth - 1);
  unsigned choice = random() % 6;
  const Size &p = left.size;
  const Size &q = right.size;
  sample.size = std::array{p + q,           p - q,
                           p * q,           p.floorDiv(Size::max(q, 1)),
                           Size::min(p, q), Size::max(p, q)}[choice];
  for (auto [x, y] : llvm::zip(left.values, right.values))
    sample.values.push_back(
        std::array{x + y, x - y, x * y,
                   llvm::divideFloorSigned(x, std::max<int64_t>(y, 1)),
                   std::min(x, y), std::max(x, y)}[choice]);
  return sample;
}

llvm::Expected<Size> keepRange(llvm::StringRef,
                               const std::optional<Size> &range) {
  return range.value_or(Size());
}

} // namespace

TEST_CASE("a size has the value, the range and the text of its expression") {
  // The larger range is too long to try every value in it.
  int64_t most = GENERATE(9, 100000);
  Size a = Size::named("a", 0, 6);
  Size b = Size::named("it's b", 2, most);
  Points points;
  for (int64_t x : {0, 1, 4, 6})
    for (int64_t y : {int64_t{2}, int64_t{3}, int64_t{7}, most})
      points.emplace_back(x, y);

  std::mt19937 random(most);
  for (int trial = 0; trial < 600; ++trial) {
    auto [size, values] = makeSample(random, a, b, points, most > 9 ? 2 : 3);
    if (!size.isValid())
      continue;
    CAPTURE(size.spell());
    REQUIRE(size.lowest() <= std::ranges::min(values));
    REQUIRE(size.highest() >= std::ranges::max(values));
    REQUIRE(llvm::cantFail(parseSize(size.spell(), keepRange)).spell() ==
            size.spell());
    for (auto [point, value] : llvm::zip(points, values)) {
      Size fixed = size.substitute([&](const Size &name) {
        return name == a ? point.first : point.second;
      });
      REQUIRE(fixed.str() == std::to_string(value));
    }
  }
}

TEST_CASE("equal sizes mostly have one expression") {
  Size n = Size::named("n", 1, 1 << 20);
  Size m = Size::named("m", 0, 8);
  CHECK((m * (n + 1)).str() == "m*n+m");
  CHECK(((2 * n) + 3).floorDiv(2).str() == "n+1");
  CHECK(n.ceilDiv(2).ceilDiv(2) == n.ceilDiv(4));
  CHECK(Size::min(n, INT64_MAX) == n);
  CHECK(Size::min(Size::min(n, m), n) == Size::min(m, n));
  CHECK(((2 * n * n) + n - 1).divideExactly((2 * n) - 1) == n + 1);
  CHECK(!(n + 1).divideExactly(2));
  CHECK(!n.mayEqual(n + 1));
  CHECK(n.mayEqual(m));
}

TEST_CASE("the range of a remainder is exact") {
  Size h = Size::named("h", 32, 640);
  Size padding = (2 * h.ceilDiv(2)) + 1 - h;
  CHECK(padding.lowest() == 1);
  CHECK(padding.highest() == 2);
}

TEST_CASE("a divisor may be positive without its range showing it") {
  for (int64_t most = 1000; most < 20000; most += most / 10) {
    Size n = Size::named("n", 0, most);
    CHECK(Size(100).floorDiv((n * n) - n + 1).highest() >= 100);
    CHECK(Size(100).floorDiv(n - Size::min(n, 1) + 1).highest() >= 100);
  }
}

TEST_CASE("a size that overflows or keeps growing is invalid") {
  Size n = Size::named("n", 0, int64_t{1} << 36);
  CHECK(!(n * n).isValid());
  CHECK(!((n * n) - (n * n)).isValid());
  CHECK(!(Size(INT64_MAX) + 1).isValid());
  Size size = Size::named("k", 0, 1 << 20);
  for (int step = 0; step < 40; ++step)
    size = size.floorDiv(3) + size.floorDiv(7) + 1;
  CHECK(!size.isValid());
}
