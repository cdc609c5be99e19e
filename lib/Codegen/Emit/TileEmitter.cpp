//===- TileEmitter.cpp - Matrix products in register tiles ----------------===//
//
// A tile of the result stays in registers over the whole of k. Each step loads
// a row of the right operand's panel as vectors, and multiplies it by one
// element from each row of the left operand. The epilogue runs before the only
// store.
//
//===----------------------------------------------------------------------===//

#include "Emit/Conversions.h"
#include "Emit/KernelEmitter.h"
#include "Tiling.h"

#include <numeric>

using namespace mlir;
using namespace gcomp::graph;
using llvm::divideCeilSigned;

namespace gcomp {

/// Above this many instructions, the epilogue is a loop over the tile's rows.
constexpr int64_t maxUnrolledEpilogue = 160;
/// A run of k up to this long is unrolled.
constexpr int64_t maxUnrolledSteps = 4;
/// Smaller weights are taken to be in cache already.
constexpr int64_t minPrefetchedBytes = int64_t{64} * 1024;

namespace {
struct Tile {
  Index batch, row, column;
  int64_t rows, columns;
};

class TileEmitter {
public:
  TileEmitter(KernelEmitter &kernel, const Piece &piece, MatmulOp matmul)
      : kernel(kernel), b(kernel.b), piece(piece), matmul(matmul),
        element(elementOf(matmul)), m(shapeOf(matmul)[1]),
        k(shapeOf(matmul.getA())[2]), n(shapeOf(matmul)[2]),
        lanes(kernel.lanesFor(element)),
        tiling(chooseTiling(b.getIsa(), element, m, k, n)) {}

  void emit();

private:
  /// The columns of each vector in a row of the tile.
  SmallVector<Index> vectorsOf(const Tile &tile) const;
  void emitTile(const Tile &tile, const Index &turn);
  Values emitStep(const Tile &tile, const Index &depth, Values sums);
  void prefetchNextPanel(const Tile &tile, const Index &turn,
                         const Index &depth);
  void emitEpilogue(const Tile &tile, const Values &sums);

  KernelEmitter &kernel;
  LoopBuilder &b;
  const Piece &piece;
  MatmulOp matmul;
  Type element;
  int64_t m, k, n, lanes;
  Tiling tiling;
  Value spilled;
};
} // namespace

SmallVector<Index> TileEmitter::vectorsOf(const Tile &tile) const {
  SmallVector<Index> vectors;
  for (int64_t start = 0; start < tile.columns; start += lanes)
    vectors.push_back(tile.column + start +
                      Index::ramp(std::min(lanes, tile.columns - start)));
  return vectors;
}

Values TileEmitter::emitStep(const Tile &tile, const Index &depth,
                             Values sums) {
  auto read = [&](Value operand, const Index &at) {
    return widenHalf(b, kernel.reader.read(operand, at), element);
  };
  Values right;
  for (const Index &columns : vectorsOf(tile))
    right.push_back(
        read(matmul.getB(), (tile.batch * k + depth) * n + columns));
  Value *sum = sums.begin();
  for (int64_t row = 0; row < tile.rows; ++row) {
    Value left =
        read(matmul.getA(), (tile.batch * m + tile.row + row) * k + depth);
    for (Value vector : right) {
      *sum = b.mulAdd(left, vector, *sum);
      ++sum;
    }
  }
  return sums;
}

/// Panels follow each other in memory, as do the weights of successive kernels.
/// The tiles that share a panel each fetch a part of the next, as they go.
void TileEmitter::prefetchNextPanel(const Tile &tile, const Index &turn,
                                    const Index &depth) {
  if (!matmul->hasAttr(exec::packedAttr) || tiling.tilesPerBlock == 1 ||
      tensorBytes(matmul.getB().getType()) < minPrefetchedBytes)
    return;
  int64_t rowBytes =
      llvm::alignTo(tiling.columns, lanes) * elementBytes(element);
  int64_t share = divideCeilSigned(rowBytes, tiling.tilesPerBlock);
  Value panel =
      kernel.reader.addressOf(matmul.getB(), tile.batch * k * n + tile.column);
  for (int64_t line = 0; line < share; line += bufferAlignment)
    b.prefetch(b.address(panel, b.intType(8),
                         (turn * k + depth) * share + k * rowBytes + line));
}

void TileEmitter::emitEpilogue(const Tile &tile, const Values &sums) {
  SmallVector<Index> vectors = vectorsOf(tile);
  int64_t count = std::ssize(vectors);
  auto finishRow = [&](const Index &row, function_ref<Value(int64_t)> sumOf) {
    for (int64_t v = 0; v < count; ++v)
      kernel.finish(matmul, piece,
                    (tile.batch * m + tile.row + row) * n + vectors[v],
                    narrowHalf(b, sumOf(v), element));
  };
  if (tile.rows == 1 ||
      std::ssize(sums) * kernel.elementwiseCost() <= maxUnrolledEpilogue) {
    for (int64_t row = 0; row < tile.rows; ++row)
      finishRow(row, [&](int64_t v) { return sums[row * count + v]; });
    return;
  }

  if (!spilled)
    spilled = b.allocate(b.getIsa().tileAccumulators * b.getIsa().vectorBytes);
  auto slot = [&](const Index &row, int64_t v) {
    return (row * count + v) * lanes + Index::ramp(vectors[v].lanes());
  };
  for (int64_t i = 0; i < std::ssize(sums); ++i)
    b.storeAt(sums[i], spilled, slot(i / count, i % count));
  b.forEach(tile.rows, [&](const Index &row) {
    finishRow(row, [&](int64_t v) {
      return b.loadAt(spilled, arithmeticType(b, element), slot(row, v));
    });
  });
}

void TileEmitter::emitTile(const Tile &tile, const Index &turn) {
  // The left operand may be a view of windows, with gaps between its runs.
  int64_t run = std::gcd(k, evenRunOf(matmul.getA()));
  int64_t chains = std::min(tiling.chains, run);
  Value zero = b.number(arithmeticType(b, element), 0);
  Values sums;
  for (int64_t i = 0; i < chains * tile.rows; ++i)
    for (const Index &columns : vectorsOf(tile))
      sums.push_back(b.splat(zero, columns.lanes()));

  sums = b.fold(k / run, sums, [&](const Index &part, Values carried) {
    auto step = [&](const Index &i, Values chain) {
      prefetchNextPanel(tile, turn, part * run + i);
      return emitStep(tile, part * run + i, std::move(chain));
    };
    if (chains > 1 || run > maxUnrolledSteps)
      return b.foldVectors(run, 1, chains, std::move(carried), step);
    for (int64_t i = 0; i < run; ++i)
      carried = step(i, carried);
    return carried;
  });

  // Each pair of chains is added into a new one, until a single one is last.
  size_t size = sums.size() / chains;
  for (size_t pair = 0; pair + size < sums.size(); pair += 2 * size)
    for (size_t i = pair; i < pair + size; ++i)
      sums.push_back(b.add(sums[i], sums[i + size]));
  emitEpilogue(tile, Values(ArrayRef(sums).take_back(size)));
}

void TileEmitter::emit() {
  int64_t tiles = divideCeilSigned(m, tiling.rows);
  Shape units = {shapeOf(matmul)[0],
                 divideCeilSigned(tiles, tiling.tilesPerBlock),
                 divideCeilSigned(n, tiling.columns), tiling.tilesPerBlock};
  kernel.forEachUnit(product(units), [&](const Index &unit) {
    SmallVector<Index> at = b.split(unit, units);
    b.withPart(at[2], n, tiling.columns, [&](Index column, int64_t columns) {
      b.withPart(at[1] * tiling.tilesPerBlock + at[3], m, tiling.rows,
                 [&](Index row, int64_t rows) {
                   emitTile({at[0], std::move(row), column, rows, columns},
                            at[3]);
                 });
    });
  });
}

void emitTiles(KernelEmitter &kernel, const Piece &piece, MatmulOp matmul) {
  TileEmitter(kernel, piece, matmul).emit();
}

} // namespace gcomp
