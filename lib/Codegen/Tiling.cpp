//===- Tiling.cpp - How a matrix product is cut up ------------------------===//

#include "Tiling.h"

#include "gcomp/Dialect/Graph/Types.h"

#include "llvm/Support/MathExtras.h"

#include <numeric>

using llvm::divideCeilSigned;

namespace gcomp {

/// Two multiply-add units with a latency of four cycles.
constexpr int64_t sumsInFlight = 8;
/// Each row may need a pointer, and x86-64 has few registers for them.
constexpr int64_t maxTileRows = 12;
/// With weights that stay in cache, short blocks keep the rows of the left
/// operand and of the result in the first-level cache.
constexpr int64_t tilesPerShortBlock = 8;
/// A longer block of the left operand is taken to stay in the shared cache.
constexpr int64_t privateCachesPerBlock = 2;
/// With fewer, adding up the lanes at the end costs what sharing has saved.
constexpr int64_t minStepsToShareVector = 16;

int64_t vectorLanes(const IsaInfo &isa, mlir::Type element) {
  return isa.vectorBytes / std::max<int64_t>(graph::elementBytes(element), 4);
}

/// The size of the parts when `total` is cut into as few, and as even, parts of
/// at most `limit` as possible.
static int64_t evenPart(int64_t total, int64_t limit) {
  return divideCeilSigned(total, divideCeilSigned(total, limit));
}

int64_t choosePanelWidth(const IsaInfo &isa, mlir::Type element, int64_t k,
                         int64_t n) {
  // Every tile streams its whole panel, which should stay in cache meanwhile.
  int64_t fitting = isa.cacheBytes / 2 / (k * isa.vectorBytes);
  int64_t limit = fitting >= isa.tileVectors ? isa.tileVectors : 2;
  int64_t lanes = vectorLanes(isa, element);
  return std::min(n, lanes * evenPart(divideCeilSigned(n, lanes), limit));
}

int64_t choosePanelPitch(const IsaInfo &isa, mlir::Type element, int64_t k,
                         int64_t n) {
  int64_t width = choosePanelWidth(isa, element, k, n);
  int64_t lanes = vectorLanes(isa, element);
  return static_cast<int64_t>(width < lanes ? llvm::PowerOf2Ceil(width)
                                            : llvm::alignTo(width, lanes));
}

Tiling chooseTiling(const IsaInfo &isa, const ProductShape &shape) {
  auto [element, m, k, n, line, run, band, isPacked] = shape;
  line = std::gcd(line, band);
  int64_t lanes = vectorLanes(isa, element);
  int64_t columns = choosePanelWidth(isa, element, k, n);
  int64_t vectors = divideCeilSigned(columns, lanes);
  int64_t maxRows = std::min(isa.tileAccumulators / vectors, maxTileRows);
  // Within a line, one pointer serves all rows. That is worth a few more tiles.
  if (4 * evenPart(line, maxRows) < 3 * maxRows)
    line = band;
  int64_t rows = evenPart(line, maxRows);

  int64_t depth = 1;
  int64_t pitch = choosePanelPitch(isa, element, k, n);
  if (isPacked && pitch < lanes && k >= minStepsToShareVector)
    depth = std::gcd(lanes / pitch, run);
  int64_t chains = std::clamp<int64_t>(sumsInFlight / (rows * vectors), 1,
                                       divideCeilSigned(run, 4 * depth));

  int64_t bytes = graph::elementBytes(element);
  int64_t blockLimit = tilesPerShortBlock;
  if (k * n * bytes > isa.cacheBytes / 2)
    blockLimit = std::max(blockLimit, privateCachesPerBlock * isa.cacheBytes /
                                          (rows * k * bytes));
  int64_t tiles = m / line * divideCeilSigned(line, rows);
  int64_t block = band < m ? tiles / (m / band) : evenPart(tiles, blockLimit);
  return {rows, columns, line, depth, chains, tiles, block};
}

} // namespace gcomp
