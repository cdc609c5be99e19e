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
#include "KernelOps.h"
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
  TileEmitter(KernelEmitter &kernel, const Piece &piece, MatmulOp matmul,
              const ProductShape &shape)
      : kernel(kernel), b(kernel.b), piece(piece), matmul(matmul),
        element(shape.element), m(shape.m), k(shape.k), n(shape.n),
        run(shape.run), lanes(kernel.lanesFor(element)),
        pitch(choosePanelPitch(b.getIsa(), element, k, n)),
        tiling(chooseTiling(b.getIsa(), shape)) {}

  void emit();

private:
  /// The columns of each vector in a row of the tile.
  SmallVector<Index> vectorsOf(const Tile &tile) const;
  void emitTile(const Tile &tile, const Index &turn);
  Values emitStep(const Tile &tile, const Index &depth, Values sums);
  Values emitSharedStep(const Tile &tile, const Index &depth, Values sums);
  Value addSharedLanes(Value sum);
  bool groupsInterleave();
  void prefetchNextPanel(const Tile &tile, const Index &turn,
                         const Index &depth);
  void emitEpilogue(const Tile &tile, const Values &sums);

  KernelEmitter &kernel;
  LoopBuilder &b;
  const Piece &piece;
  MatmulOp matmul;
  Type element;
  int64_t m, k, n, run, lanes, pitch;
  Tiling tiling;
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

/// Several steps at once. Lane `column * steps + step` holds a sum of its own,
/// so the left operand is a short vector repeated, which a load can do.
Values TileEmitter::emitSharedStep(const Tile &tile, const Index &depth,
                                   Values sums) {
  int64_t steps = tiling.depth;
  SmallVector<int64_t> transposed;
  SmallVector<int64_t> repeated;
  for (int64_t lane = 0; lane < steps * pitch; ++lane) {
    transposed.push_back(lane % steps * pitch + lane / steps);
    repeated.push_back(lane % steps);
  }
  auto arrange = [&](Value x, ArrayRef<int64_t> order) {
    x = widenHalf(b, x, element);
    return b.shuffle(x, x, order);
  };
  Value panel =
      kernel.reader.addressOf(matmul.getB(), (tile.batch * k + depth) * n);
  Value right = arrange(b.load(panel, b.registerType(element), steps * pitch),
                        transposed);
  for (int64_t row = 0; row < tile.rows; ++row) {
    Value left = kernel.reader.read(matmul.getA(),
                                    (tile.batch * m + tile.row + row) * k +
                                        depth + Index::ramp(steps));
    sums[row] =
        b.mulAdd(arrange(b.splat(left, steps), repeated), right, sums[row]);
  }
  return sums;
}

Value TileEmitter::addSharedLanes(Value sum) {
  while (CodeBuilder::lanesOf(sum) > pitch) {
    std::array<SmallVector<int64_t>, 2> halves;
    for (int64_t lane = 0; lane < CodeBuilder::lanesOf(sum); ++lane)
      halves[lane % 2].push_back(lane);
    Value even = b.shuffle(sum, sum, halves[0]);
    sum = b.add(even, b.shuffle(sum, sum, halves[1]));
  }
  return b.takeLanes(sum, 0, n);
}

/// Panels follow each other in memory, as do the weights of successive kernels.
/// The tiles that share a panel each fetch a part of the next, as they go.
void TileEmitter::prefetchNextPanel(const Tile &tile, const Index &turn,
                                    const Index &depth) {
  if (!matmul->hasAttr(exec::packedAttr) || tiling.tilesPerBlock == 1 ||
      tensorBytes(matmul.getB().getType()) < minPrefetchedBytes)
    return;
  int64_t rowBytes = pitch * elementBytes(element);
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

  Value spilled = kernel.getStagingArea();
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
  int64_t chains = tiling.chains;
  int64_t depth = tiling.depth;
  Value zero = b.number(arithmeticType(b, element), 0);
  Values sums;
  for (int64_t i = 0; i < chains * tile.rows; ++i)
    for (const Index &columns : vectorsOf(tile))
      sums.push_back(
          b.splat(zero, depth > 1 ? depth * pitch : columns.lanes()));

  sums = b.fold(k / run, sums, [&](const Index &part, Values carried) {
    auto step = [&](const Index &i, Values chain) {
      Index at = part * run + i * depth;
      prefetchNextPanel(tile, turn, at);
      return depth > 1 ? emitSharedStep(tile, at, std::move(chain))
                       : emitStep(tile, at, std::move(chain));
    };
    if (chains > 1 || run / depth > maxUnrolledSteps)
      return b.foldVectors(run / depth, 1, chains, std::move(carried), step);
    for (int64_t i = 0; i < run / depth; ++i)
      carried = step(i, carried);
    return carried;
  });

  // Each pair of chains is added into a new one, until a single one is last.
  size_t size = sums.size() / chains;
  for (size_t pair = 0; pair + size < sums.size(); pair += 2 * size)
    for (size_t i = pair; i < pair + size; ++i)
      sums.push_back(b.add(sums[i], sums[i + size]));
  sums.erase(sums.begin(), sums.end() - size);
  if (depth > 1)
    for (Value &sum : sums)
      sum = addSharedLanes(sum);
  emitEpilogue(tile, sums);
}

/// Whether the batch is the groups of a convolution, whose channels share cache
/// lines, and whose weights all fit in the cache.
bool TileEmitter::groupsInterleave() {
  auto view = matmul.getA().getDefiningOp<exec::ViewOp>();
  return view && view.getStrides().size() > 1 &&
         view.getStrides()[0] < view.getStrides()[1] &&
         matmul->hasAttr(exec::packedAttr) &&
         tensorBytes(matmul.getB().getType()) <= b.getIsa().cacheBytes / 2;
}

void TileEmitter::emit() {
  Shape units = {shapeOf(matmul)[0],
                 divideCeilSigned(tiling.tiles, tiling.tilesPerBlock),
                 divideCeilSigned(n, tiling.columns), tiling.tilesPerBlock};
  // Bands follow the rows of the left operand as they lie in memory.
  bool blocksFirst = kernel.getBands()
                         ? hasInterleavedBatch(matmul, piece.source)
                         : groupsInterleave();
  if (blocksFirst)
    std::swap(units[0], units[1]);
  kernel.forEachUnit(product(units), [&](const Index &unit) {
    SmallVector<Index> at = b.split(unit, units);
    if (blocksFirst)
      std::swap(at[0], at[1]);
    Index number = at[1] * tiling.tilesPerBlock + at[3];
    b.withPart(number, tiling.tiles, 1, [&](const Index &tile, int64_t) {
      auto [line, part] =
          b.divide(tile, divideCeilSigned(tiling.line, tiling.rows));
      b.withPart(at[2], n, tiling.columns,
                 [&](const Index &column, int64_t columns) {
                   b.withPart(part, tiling.line, tiling.rows,
                              [&](const Index &row, int64_t rows) {
                                emitTile({at[0], line * tiling.line + row,
                                          column, rows, columns},
                                         at[3]);
                              });
                 });
    });
  });
}

void emitTiles(KernelEmitter &kernel, const Piece &piece, MatmulOp matmul) {
  int64_t m = shapeOf(matmul)[1];
  int64_t k = shapeOf(matmul.getA())[2];
  auto windows = matmul->getAttrOfType<IntegerAttr>(exec::windowsAttr);
  int64_t outer =
      hasInterleavedBatch(matmul, piece.source) ? 1 : shapeOf(matmul)[0];
  int64_t bandsEach = std::max<int64_t>(kernel.getBands() / outer, 1);
  ProductShape shape = {.element = elementOf(matmul),
                        .m = m,
                        .k = k,
                        .n = shapeOf(matmul)[2],
                        .line = windows ? std::gcd(m, windows.getInt()) : m,
                        .run = std::gcd(k, evenRunOf(matmul.getA())),
                        .band = m / bandsEach,
                        .isPacked = matmul->hasAttr(exec::packedAttr)};
  TileEmitter(kernel, piece, matmul, shape).emit();
}

} // namespace gcomp
