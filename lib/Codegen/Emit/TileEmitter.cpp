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

using namespace mlir;
using namespace gcomp::exec;
using namespace gcomp::graph;
using llvm::divideCeilSigned;

namespace gcomp {

namespace {
struct Tile {
  Index batch, row, column;
  int64_t rows, columns;
};

class TileEmitter {
public:
  TileEmitter(KernelEmitter &kernel, const Piece &piece, TilesAttr nest)
      : kernel(kernel), b(kernel.b), piece(piece), nest(nest),
        matmul(cast<ContractionOp>(kernel.getOp().getAnchor())),
        sumType(b.registerType(matmul.getAccumulator())), m(matmul.getM()),
        k(matmul.getK()), n(matmul.getN()), lanes(nest.getLanes()),
        pitch(matmul.getPitch()),
        tilesPerLine(divideCeilSigned(nest.getLine(), nest.getRows())),
        tiles(m / nest.getLine() * tilesPerLine),
        panels(divideCeilSigned(n, nest.getColumns())),
        block(kernel.getSweep() ? std::min(kernel.getOp().getBand(), tiles)
                                : nest.getBlock()) {}

  void emitBlocks();
  /// Takes the steps of this call as one block.
  void emitBand();

private:
  /// The columns of each vector in a row of the tile, from its first.
  SmallVector<Index> vectorsOf(const Tile &tile) const;
  void emitTileAt(const Index &batch, const Index &tile, const Index &panel,
                  const Index &turn);
  void emitTile(const Tile &tile, const Index &turn);
  Values emitStep(const Tile &tile, const Index &depth, Values sums);
  Values emitSharedStep(const Tile &tile, const Index &depth, Values sums);
  Values emitPairedStep(const Tile &tile, const Index &depth, Values sums);
  Value addSharedLanes(Value sum);
  /// The address of the tile's part of a row of the right operand.
  Value addressOfRight(const Tile &tile, const Index &depth);
  void prefetchNextPanel(const Tile &tile, const Index &turn,
                         const Index &depth);
  void emitEpilogue(const Tile &tile, const Values &sums);

  KernelEmitter &kernel;
  LoopBuilder &b;
  const Piece &piece;
  TilesAttr nest;
  ContractionOp matmul;
  Type sumType;
  int64_t m, k, n, lanes, pitch;
  /// `tiles` lie one below the other, and a `block` of them share a panel.
  int64_t tilesPerLine, tiles, panels, block;
};
} // namespace

SmallVector<Index> TileEmitter::vectorsOf(const Tile &tile) const {
  SmallVector<Index> vectors;
  for (int64_t start = 0; start < tile.columns; start += lanes)
    vectors.push_back(Index(start) +
                      Index::ramp(std::min(lanes, tile.columns - start)));
  return vectors;
}

Values TileEmitter::emitStep(const Tile &tile, const Index &depth,
                             Values sums) {
  TensorReader &reader = kernel.reader;
  Index first = reader.locateRight(matmul, tile.batch, depth, tile.column);
  Values right;
  for (const Index &columns : vectorsOf(tile))
    right.push_back(
        reader.readFactor(matmul, matmul.getRight(), first + columns));
  Value *sum = sums.begin();
  for (int64_t row = 0; row < tile.rows; ++row) {
    Value left =
        reader.readFactor(matmul, matmul.getLeft(),
                          (tile.batch * m + tile.row + row) * k + depth);
    for (Value vector : right) {
      *sum = b.mulAdd(left, vector, *sum);
      ++sum;
    }
  }
  return sums;
}

Value TileEmitter::addressOfRight(const Tile &tile, const Index &depth) {
  return kernel.reader.addressOf(
      matmul.getRight(),
      kernel.reader.locateRight(matmul, tile.batch, depth, tile.column));
}

/// Several steps at once. Lane `column * steps + step` holds a sum of its own,
/// so the left operand is a short vector repeated, which a load can do.
Values TileEmitter::emitSharedStep(const Tile &tile, const Index &depth,
                                   Values sums) {
  int64_t steps = nest.getDepth();
  SmallVector<int64_t> transposed;
  SmallVector<int64_t> repeated;
  for (int64_t lane = 0; lane < steps * pitch; ++lane) {
    transposed.push_back(lane % steps * pitch + lane / steps);
    repeated.push_back(lane % steps);
  }
  auto arrange = [&](Value x, ArrayRef<int64_t> order) {
    return b.shuffle(x, x, order);
  };
  Type element = elementOf(matmul.getRight());
  Value right = b.load(addressOfRight(tile, depth), b.registerType(element),
                       steps * pitch);
  right =
      arrange(emitCast(b, right, element, matmul.getAccumulator()), transposed);
  for (int64_t row = 0; row < tile.rows; ++row) {
    Value left = kernel.reader.readFactor(
        matmul, matmul.getLeft(),
        (tile.batch * m + tile.row + row) * k + depth + Index::ramp(steps));
    sums[row] =
        b.mulAdd(arrange(b.splat(left, steps), repeated), right, sums[row]);
  }
  return sums;
}

/// Two steps at once, in whole vectors, as a panel has zeros past its columns.
Values TileEmitter::emitPairedStep(const Tile &tile, const Index &depth,
                                   Values sums) {
  TensorReader &reader = kernel.reader;
  Index first = reader.locateRight(matmul, tile.batch, depth, tile.column);
  Values right;
  for (int64_t start = 0; start < tile.columns; start += lanes)
    right.push_back(
        b.splat(reader.read(matmul.getRight(),
                            first + 2 * start + Index::ramp(2 * lanes)),
                2 * lanes));
  SmallVector<int64_t> repeated;
  for (int64_t lane = 0; lane < lanes; ++lane)
    repeated.append({0, 1});
  Value *sum = sums.begin();
  for (int64_t row = 0; row < tile.rows; ++row) {
    Value pair = b.splat(
        reader.read(matmul.getLeft(), (tile.batch * m + tile.row + row) * k +
                                          depth + Index::ramp(2)),
        2);
    Value left = b.shuffle(pair, pair, repeated);
    for (Value vector : right) {
      *sum = b.add(*sum, b.multiplyPairs(left, vector));
      ++sum;
    }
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
  int64_t rowBytes = pitch * elementBytes(elementOf(matmul.getRight()));
  int64_t share = divideCeilSigned(rowBytes, block);
  // The first step of each trip fetches for all of them.
  int64_t turns = nest.getTerms().getTurns();
  if (depth.offset / nest.getDepth() % turns != 0)
    return;
  Value panel = addressOfRight(tile, 0);
  for (int64_t line = 0; line < share * turns * nest.getDepth();
       line += bufferAlignment)
    b.prefetch(b.address(panel, b.intType(8),
                         (turn * k + depth) * share + k * rowBytes + line));
}

void TileEmitter::emitEpilogue(const Tile &tile, const Values &sums) {
  SmallVector<Index> vectors = vectorsOf(tile);
  int64_t count = std::ssize(vectors);
  auto finishRow = [&](const Index &row, function_ref<Value(int64_t)> sumOf) {
    for (int64_t v = 0; v < count; ++v)
      kernel.finish(
          matmul, piece,
          (tile.batch * m + tile.row + row) * n + tile.column + vectors[v],
          emitCast(b, sumOf(v), matmul.getAccumulator(), elementOf(matmul)));
  };
  if (tile.rows <= nest.getInlineRows()) {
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
      return b.loadAt(spilled, sumType, slot(row, v));
    });
  });
}

void TileEmitter::emitTile(const Tile &tile, const Index &turn) {
  int64_t chains = nest.getTerms().getChains();
  int64_t depth = nest.getDepth();
  bool isPaired = matmul.getGroup() > 1;
  bool isShared = depth > 1 && !isPaired;
  Value zero = b.number(sumType, 0);
  Values sums;
  for (int64_t i = 0; i < chains * tile.rows; ++i)
    for (const Index &columns : vectorsOf(tile))
      sums.push_back(b.splat(zero, isShared   ? depth * pitch
                                   : isPaired ? lanes
                                              : columns.lanes()));

  sums = b.foldTerms(
      k / depth, 1, nest.getTerms(), sums, [&](const Index &i, Values chain) {
        Index at = i * depth;
        if (nest.getPrefetch())
          prefetchNextPanel(tile, turn, at);
        if (isPaired)
          return emitPairedStep(tile, at, std::move(chain));
        return isShared ? emitSharedStep(tile, at, std::move(chain))
                        : emitStep(tile, at, std::move(chain));
      });

  // Each pair of chains is added into a new one, until a single one is last.
  size_t size = sums.size() / chains;
  for (size_t pair = 0; pair + size < sums.size(); pair += 2 * size)
    for (size_t i = pair; i < pair + size; ++i)
      sums.push_back(b.add(sums[i], sums[i + size]));
  sums.erase(sums.begin(), sums.end() - size);
  SmallVector<Index> vectors = vectorsOf(tile);
  for (auto [i, sum] : llvm::enumerate(sums))
    sum = isShared ? addSharedLanes(sum)
                   : b.takeLanes(sum, 0, vectors[i % vectors.size()].lanes());
  emitEpilogue(tile, sums);
}

void TileEmitter::emitTileAt(const Index &batch, const Index &tile,
                             const Index &panel, const Index &turn) {
  auto [line, part] = b.divide(tile, tilesPerLine);
  b.withPart(panel, n, nest.getColumns(),
             [&](const Index &column, int64_t columns) {
               b.withPart(part, nest.getLine(), nest.getRows(),
                          [&](const Index &row, int64_t rows) {
                            emitTile({batch, line * nest.getLine() + row,
                                      column, rows, columns},
                                     turn);
                          });
             });
}

void TileEmitter::emitBlocks() {
  Shape units = {matmul.getBatch(), divideCeilSigned(tiles, block), panels,
                 block};
  if (nest.getBlocksFirst())
    std::swap(units[0], units[1]);
  kernel.forEachUnit(product(units), [&](const Index &unit) {
    SmallVector<Index> at = b.split(unit, units);
    if (nest.getBlocksFirst())
      std::swap(at[0], at[1]);
    b.withPart(at[1] * block + at[3], tiles, 1,
               [&](const Index &tile, int64_t) {
                 emitTileAt(at[0], tile, at[2], at[3]);
               });
  });
}

void TileEmitter::emitBand() {
  const Sweep &sweep = *kernel.getSweep();
  auto [first, last] = kernel.getSteps();
  int64_t batches = sweep.spansBatch ? matmul.getBatch() : 1;
  b.forEach(batches * panels, [&](const Index &unit) {
    auto [spanned, panel] = b.divide(unit, panels);
    b.forEachIn(first, last, sweep.steps(), [&](const Index &step) {
      auto [batch, tile] = b.divide(step, tiles);
      Index turn = b.variable(b.sub(b.valueOf(step), first), sweep.steps());
      emitTileAt(spanned + batch, tile, panel, turn);
    });
  });
}

void emitTiles(KernelEmitter &kernel, const Piece &piece, TilesAttr nest) {
  TileEmitter emitter(kernel, piece, nest);
  if (kernel.getSweep())
    return emitter.emitBand();
  emitter.emitBlocks();
}

} // namespace gcomp
