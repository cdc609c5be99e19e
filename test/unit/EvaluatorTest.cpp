//===- EvaluatorTest.cpp - Copies, conversions and limits -----------------===//

#include "gcomp/Dialect/Graph/Evaluator.h"
#include "gcomp/Dialect/Graph/GraphBuilder.h"
#include "gcomp/Dialect/Graph/StridedCopy.h"

#include <catch2/catch.hpp>

#include <cmath>
#include <numeric>

using namespace gcomp::graph;
using namespace mlir;

namespace {

struct Scratch {
  Scratch() {
    context.loadDialect<GraphDialect>();
    b.setInsertionPointToEnd(&block);
  }

  HostTensor evaluate(Value value) {
    std::optional<HostTensor> result = Evaluator().evaluate(value);
    REQUIRE(result);
    return result.value_or(HostTensor::splat(typeOf(value), 0));
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  Block block;
  GraphBuilder b{UnknownLoc::get(&context), &context};
};

} // namespace

TEST_CASE("a strided copy puts every element in its place") {
  int64_t width = GENERATE(1, 2, 3, 4, 8);
  Shape shape = {3, 70, 37};
  Shape strides =
      GENERATE(Shape{2590, 37, 1}, Shape{1, 3, 210}, Shape{-2590, 1, -70},
               Shape{0, 5, 0}, Shape{7, 0, 1});
  int64_t middle = product(shape) * width;
  std::vector<char> source(2 * middle);
  for (auto [i, byte] : llvm::enumerate(source))
    byte = static_cast<char>(i % 251);

  std::vector<char> expected;
  for (int64_t i = 0; i < product(shape); ++i) {
    int64_t from =
        i / 2590 * strides[0] + i / 37 % 70 * strides[1] + i % 37 * strides[2];
    for (int64_t byte = 0; byte < width; ++byte)
      expected.push_back(source[middle + from * width + byte]);
  }
  std::vector<char> found(middle);
  copyStrided(found.data(), &source[middle], width, shape, strides);
  CHECK(found == expected);
}

TEST_CASE_METHOD(Scratch, "16-bit floats convert as APFloat converts them") {
  Type half = GENERATE(true, false) ? Type(b.getF16Type()) : b.getBF16Type();
  auto typeFor = [](Type element, size_t count) {
    return RankedTensorType::get({static_cast<int64_t>(count)}, element);
  };
  std::vector<uint16_t> bits(1 << 16);
  std::iota(bits.begin(), bits.end(), 0);
  HostTensor all(typeFor(half, bits.size()),
                 {reinterpret_cast<char *>(bits.data()), 2 * bits.size()},
                 nullptr);
  HostTensor wide = evaluate(b.cast(b.constant(all), b.getF64Type()));

  // Each tie between neighbours, and the doubles on either side of it.
  std::vector<double> values = {65520, 1e300, -1e300, 1e-300};
  int64_t wrong = 0;
  for (int64_t i = 0; i + 1 < all.size(); ++i) {
    double value = all.getFloat(i);
    double found = wide.getFloat(i);
    wrong += std::isnan(value) ? !std::isnan(found) : found != value;
    if (double tie = (value + all.getFloat(i + 1)) / 2; std::isfinite(tie))
      values.insert(values.end(), {value, tie, std::nextafter(tie, 0),
                                   std::nextafter(tie, 2 * tie)});
  }
  CHECK(wrong == 0);
  Value doubles = b.constant(
      HostTensor::ofFloats(typeFor(b.getF64Type(), values.size()), values));
  CHECK(evaluate(b.cast(doubles, half)).getBytes() ==
        HostTensor::ofFloats(typeFor(half, values.size()), values).getBytes());

  int64_t tie = (int64_t{1} << 60) + (int64_t{1} << 52);
  std::vector<int64_t> integers = {tie, tie + 1, -tie - 1, INT64_MIN, 2049};
  CHECK(
      evaluate(b.cast(b.indices(integers), half)).getBytes() ==
      HostTensor::ofInts(typeFor(half, integers.size()), integers).getBytes());
}

TEST_CASE_METHOD(Scratch, "a long chain is evaluated without recursion") {
  Value one = b.index(1);
  Value sum = one;
  for (int i = 1; i < 100'000; ++i)
    sum = b.add(sum, one);
  CHECK(evaluate(sum).getInt(0) == 100'000);
}

TEST_CASE_METHOD(Scratch, "the evaluator declines failures and huge results") {
  Evaluator evaluator;
  Value list = b.indices({1, 2, 3});
  CHECK(!evaluator.evaluate(b.div(list, b.indices({1, 0, 1}))));
  CHECK(!evaluator.evaluate(b.gather(list, b.index(3), 0)));
  CHECK(!evaluator.evaluate(b.dynamicSlice(list, b.index(2), {2})));
  CHECK(!evaluator.evaluate(b.broadcast(list, {1 << 30, 3})));
  CHECK(!evaluator.evaluate(b.iota({1 << 30})));
  CHECK(evaluate(b.neg(b.broadcast(b.index(4), {1 << 30, 3}))).isSplat());
}
