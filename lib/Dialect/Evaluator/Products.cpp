//===- Products.cpp - Evaluates matrix products ---------------------------===//

#include "gcomp/Dialect/Graph/Evaluator.h"

#include "Conversion.h"
#include "Families.h"
#include "LoopNest.h"

#include <array>
#include <cstring>

using namespace mlir;

namespace gcomp::graph {

/// A tile of sums that fits the registers of any CPU.
constexpr int64_t tileRows = 4;
constexpr int64_t tileBytes = 32;
/// Terms are summed in blocks of this many, which keeps a panel in the cache
/// and the error of a long sum small.
constexpr int64_t blockDepth = 256;
/// The rows that go through one panel, and stay in the cache for the next.
constexpr int64_t blockRows = 128;

namespace {
/// Adds the product of an `m` by `k` and a `k` by `n` matrix to `c`.
template <typename T>
struct Multiplier {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  /// The sums of the blocks are added in this.
  using Total = std::conditional_t<std::is_integral_v<T>, T, double>;
  static constexpr int64_t tileColumns = tileBytes / sizeof(Wrapping);

  void addTile(ArrayRef<Wrapping> panel, int64_t top, int64_t left,
               int64_t first) {
    // Spelled out, so that the speed does not depend on how gcomp is built.
    using Row [[gnu::vector_size(tileBytes)]] = Wrapping;
    auto rowOf = [&](int64_t i) {
      return &a[(std::min(top + i, m - 1) * k) + first];
    };
    std::array<const T *, tileRows> rows = {rowOf(0), rowOf(1), rowOf(2),
                                            rowOf(3)};
    Row sum0{}, sum1{}, sum2{}, sum3{};
    for (int64_t p = 0; p < std::ssize(panel) / tileColumns; ++p) {
      Row row;
      std::memcpy(&row, &panel[p * tileColumns], tileBytes);
      sum0 += row * static_cast<Wrapping>(rows[0][p]);
      sum1 += row * static_cast<Wrapping>(rows[1][p]);
      sum2 += row * static_cast<Wrapping>(rows[2][p]);
      sum3 += row * static_cast<Wrapping>(rows[3][p]);
    }
    auto addRow = [&](int64_t i, const Row &sum) {
      for (int64_t j = 0; top + i < m && j < std::min(tileColumns, n - left);
           ++j)
        c[((top + i) * n) + left + j] += sum[j];
    };
    addRow(0, sum0);
    addRow(1, sum1);
    addRow(2, sum2);
    addRow(3, sum3);
  }

  void addBlock(int64_t top, int64_t first) {
    int64_t depth = std::min(blockDepth, k - first);
    std::vector<Wrapping> panel(depth * tileColumns);
    for (int64_t left = 0; left < n; left += tileColumns) {
      for (int64_t p = 0; p < depth; ++p)
        std::copy_n(&b[((first + p) * n) + left],
                    std::min(tileColumns, n - left), &panel[p * tileColumns]);
      for (int64_t i = top; i < std::min(top + blockRows, m); i += tileRows)
        addTile(panel, i, left, first);
    }
  }

  void run() {
    for (int64_t top = 0; top < m; top += blockRows)
      for (int64_t first = 0; first < k; first += blockDepth)
        addBlock(top, first);
  }

  Total *c;
  const T *a, *b;
  int64_t m, k, n;
};
} // namespace

HostTensor multiplyMatrices(RankedTensorType type, const HostTensor &a,
                            const HostTensor &b) {
  ArrayRef<int64_t> matrixA = a.getShape().take_back(2);
  ArrayRef<int64_t> matrixB = b.getShape().take_back(2);
  int64_t m = product(matrixA.drop_back());
  int64_t k = matrixA.back();
  int64_t n = product(matrixB.drop_front());
  if (k == 0)
    return HostTensor::splat(type, 0);

  ArrayRef<int64_t> batch =
      type.getShape().drop_back(matrixA.size() + matrixB.size() - 2);
  auto batchStrides = [&](const HostTensor &x, size_t matrixRank) {
    Shape strides(batch.size(), 0);
    Shape own = rowMajorStrides(x.getShape());
    for (size_t i = 1; i + matrixRank <= own.size(); ++i)
      if (size_t axis = own.size() - matrixRank - i; x.getShape()[axis] != 1)
        strides[batch.size() - i] = own[axis];
    return strides;
  };
  SmallVector<Loop> loops = makeLoops(batch, {batchStrides(a, matrixA.size()),
                                              batchStrides(b, matrixB.size()),
                                              rowMajorStrides(batch)});
  Format format(type.getElementType());
  return HostTensor::create(type, [&](MutableArrayRef<char> out) {
    withComputeType(format, [&]<typename T>(T) {
      std::vector<T> left = loadAll<T>(a);
      std::vector<T> right = loadAll<T>(b);
      std::vector<typename Multiplier<T>::Total> sums(type.getNumElements());
      runLoops(loops, [&](const Loop::Offsets &at) {
        Multiplier<T>{
            &sums[at[2] * m * n], &left[at[0]], &right[at[1]], m, k, n}
            .run();
      });
      storeScalars(out.data(), format, sums.data(), std::ssize(sums));
    });
  });
}

} // namespace gcomp::graph
