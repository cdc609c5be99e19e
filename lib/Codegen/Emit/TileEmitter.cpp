//===- TileEmitter.cpp - Matrix products in register tiles ----------------===//
//
// A tile of the result stays in registers over the whole of k, which TileSteps
// goes through. The epilogue runs before the only store.
//
//===----------------------------------------------------------------------===//

#include "Emit/Conversions.h"
#include "Emit/TurnedPanel.h"

using namespace mlir;
using namespace gcomp::exec;
using namespace gcomp::graph;
using llvm::divideCeilSigned;

namespace gcomp {

namespace {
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
                                : nest.getBlock()) {
    SmallVector<LiveUnits> live = kernel.reader.findLiveAxes(
        extentsOfAnchor(kernel.getOp(), piece),
        {matmul.getBatch(), m / nest.getLine(), nest.getLine(), n});
    liveBatch = live[0];
    liveTiles = LiveUnits::join({live[1], live[2].inParts(b, nest.getRows())});
    livePanels = live[3].inParts(b, nest.getColumns());
    liveRows = live[2].end(b);
    if (liveRows && !kernel.getSweep() &&
        std::ssize(nest.getShortTiles()) + 1 == nest.getRows() &&
        nest.getRows() > 1) {
      Value count = b.divideUp(liveRows, nest.getRows());
      evenRows = b.divideUp(liveRows, b.atLeast(count, 1));
    }
    if (nest.getTurned())
      turned.emplace(kernel, nest);
    liveSteps = kernel.reader.findLiveTerms(matmul);
  }

  void emitBlocks();
  /// Takes the steps of this call as one block.
  void emitBand();

private:
  void emitTileAt(const Index &batch, const Index &tile, const Index &panel,
                  const Index &turn);
  /// Runs `body` on the first row, the height and the terms of tile `part` of a
  /// line, which is the first of `choices` that holds its live rows.
  void withLiveRows(const Index &part, ArrayRef<ShortTileAttr> choices,
                    function_ref<void(Index, int64_t, TermsAttr)> body);
  void emitTile(const Tile &tile, TermsAttr terms, const Index &turn);
  void prefetchNextPanel(const Tile &tile, int64_t turns, const Index &turn,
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
  LiveUnits liveBatch, liveTiles, livePanels;
  /// Each is null unless it varies: the rows of a line, the steps of k, and the
  /// tiles of a block.
  Value liveRows, liveSteps, liveBlock;
  /// With tiles of every height, a line is cut evenly, into tiles this high.
  Value evenRows;
  std::optional<TurnedPanel> turned;
};
} // namespace

/// Panels follow each other in memory, as do the weights of successive kernels.
/// The tiles that share a panel each fetch a part of the next, as they go.
void TileEmitter::prefetchNextPanel(const Tile &tile, int64_t turns,
                                    const Index &turn, const Index &depth) {
  int64_t rowBytes = std::max(pitch, nest.getColumns()) *
                     elementBytes(elementOf(matmul.getRight())) /
                     matmul.getStepsPerRow();
  int64_t share = divideCeilSigned(rowBytes, block);
  // The first step of each trip fetches for all of them.
  if (depth.offset / nest.getDepth() % turns != 0)
    return;
  Value panel = TileSteps(kernel, nest, tile).addressOfRight(0);
  if (liveBlock) {
    // There are as many fetches as two tiles need; those of more overlap.
    int64_t steps = turns * nest.getDepth();
    int64_t fetches = divideCeilSigned(rowBytes * steps, 2 * bufferAlignment);
    // A lone tile only waits for memory, which serves one stream best.
    Value part =
        b.select(b.gt(liveBlock, 1), b.divideUp(b.i64(rowBytes), liveBlock), 0);
    Value first = b.add(b.mul(b.valueOf(turn * k + depth), part), k * rowBytes);
    // With a pointer for each, LLVM would spill the tile's vectors to make
    // room.
    Value start = b.advance(panel, b.intType(8), first);
    for (int64_t i = 0; i < fetches; ++i)
      b.prefetch(b.address(start, b.intType(8), i * bufferAlignment));
    return;
  }
  for (int64_t line = 0; line < share * turns * nest.getDepth();
       line += bufferAlignment)
    b.prefetch(b.address(panel, b.intType(8),
                         (turn * k + depth) * share + k * rowBytes + line));
}

void TileEmitter::emitEpilogue(const Tile &tile, const Values &sums) {
  SmallVector<Index> vectors = tile.vectors(lanes);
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

void TileEmitter::emitTile(const Tile &tile, TermsAttr terms,
                           const Index &turn) {
  int64_t chains = terms.getChains();
  int64_t depth = nest.getDepth();
  TileSteps steps(kernel, nest, tile);
  Values sums;
  for (int64_t i = 0; i < chains; ++i)
    sums.append(steps.start());

  sums = b.foldTerms(
      k / depth, 1, terms, sums,
      [&](const Index &i, Values chain) {
        if (nest.getPrefetch())
          prefetchNextPanel(tile, terms.getTurns(), turn, i * depth);
        if (turned)
          turned->offer(tile, i * depth);
        return steps.step(i * depth, std::move(chain));
      },
      liveSteps);

  // Each pair of chains is added into a new one, until a single one is last.
  size_t size = sums.size() / chains;
  for (size_t pair = 0; pair + size < sums.size(); pair += 2 * size)
    for (size_t i = pair; i < pair + size; ++i)
      sums.push_back(b.add(sums[i], sums[i + size]));
  sums.erase(sums.begin(), sums.end() - size);
  emitEpilogue(tile, steps.finish(std::move(sums)));
}

void TileEmitter::withLiveRows(
    const Index &part, ArrayRef<ShortTileAttr> choices,
    function_ref<void(Index, int64_t, TermsAttr)> body) {
  int64_t full = nest.getRows();
  Value first =
      evenRows ? b.mul(b.valueOf(part), evenRows) : b.valueOf(part * full);
  auto take = [&](int64_t rows, TermsAttr terms) {
    if (evenRows)
      return body(b.variable(first, nest.getLine() - rows + 1), rows, terms);
    int64_t places = (nest.getLine() - rows) / full + 1;
    body(b.variable(b.valueOf(part), places) * full, rows, terms);
  };
  if (choices.empty())
    return take(full, nest.getTerms());
  Value left = b.sub(liveRows, first);
  ShortTileAttr lowest = choices.front();
  b.when(
      b.gt(evenRows ? lesser(b, left, evenRows) : left, lowest.getRows()),
      [&] { withLiveRows(part, choices.drop_front(), body); },
      [&] { take(lowest.getRows(), lowest.getTerms()); });
}

void TileEmitter::emitTileAt(const Index &batch, const Index &tile,
                             const Index &panel, const Index &turn) {
  auto [line, part] = b.divide(tile, tilesPerLine);
  b.withPart(
      panel, n, nest.getColumns(), [&](const Index &column, int64_t columns) {
        if (turned)
          turned->fetch({batch, 0, column, 0, columns});
        auto emit = [&](const Index &row, int64_t rows, TermsAttr terms) {
          emitTile({batch, line * nest.getLine() + row, column, rows, columns},
                   terms, turn);
        };
        if (liveRows && !nest.getShortTiles().empty())
          return withLiveRows(part, nest.getShortTiles(), emit);
        b.withPart(part, nest.getLine(), nest.getRows(),
                   [&](const Index &row, int64_t rows) {
                     emit(row, rows, nest.getTerms());
                   });
      });
}

void TileEmitter::emitBlocks() {
  // Blocks consist of live tiles, so a small size reads each panel once.
  Value total;
  Value liveBlocks;
  if (!liveTiles.isWhole()) {
    total = liveTiles.total(b);
    liveBlocks = b.divideUp(total, block);
    liveBlock = b.atLeast(b.divideUp(total, b.atLeast(liveBlocks, 1)), 1);
  }
  std::array<LiveUnits, 4> units = {
      liveBatch,
      {divideCeilSigned(tiles, block), liveBlocks},
      livePanels,
      {block, liveBlock}};
  if (nest.getBlocksFirst())
    std::swap(units[0], units[1]);
  kernel.forEachUnit(units, [&](ArrayRef<Index> unit) {
    SmallVector<Index> at(unit);
    if (nest.getBlocksFirst())
      std::swap(at[0], at[1]);
    if (total) {
      Value rank = b.add(b.mul(b.valueOf(at[1]), liveBlock), b.valueOf(at[3]));
      return b.when(b.lt(rank, total), [&] {
        emitTileAt(at[0], liveTiles.at(b, rank), at[2], at[3]);
      });
    }
    b.withPart(at[1] * block + at[3], tiles, 1,
               [&](const Index &tile, int64_t) {
                 emitTileAt(at[0], tile, at[2], at[3]);
               });
  });
}

void TileEmitter::emitBand() {
  const Sweep &sweep = *kernel.getSweep();
  auto [first, last] = kernel.getSteps();
  LiveUnits outer =
      LiveUnits::join({sweep.spansBatch ? liveBatch : LiveUnits(), livePanels});
  LiveUnits steps =
      LiveUnits::join({sweep.spansBatch ? LiveUnits() : liveBatch, liveTiles});
  first = steps.rankOf(b, first);
  last = steps.rankOf(b, last);
  outer.forEach(b, [&](const Index &unit) {
    auto [spanned, panel] = b.divide(unit, panels);
    steps.forEach(b, first, last, [&](const Index &step, Value rank) {
      auto [batch, tile] = b.divide(step, tiles);
      Index turn = b.variable(b.sub(rank, first), sweep.steps());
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
