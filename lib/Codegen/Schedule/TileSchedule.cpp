//===- TileSchedule.cpp - How a matrix product is cut up ------------------===//

#include "KernelOps.h"
#include "Schedule/Nests.h"

#include <numeric>

using namespace mlir;
using namespace gcomp::exec;
using namespace gcomp::graph;
using llvm::divideCeilSigned;

namespace gcomp {

/// With weights that stay in cache, short blocks keep the rows of the left
/// operand and of the result in the first-level cache.
constexpr int64_t tilesPerShortBlock = 8;
/// A longer block of the left operand is taken to stay in the shared cache.
constexpr int64_t privateCachesPerBlock = 2;
/// With fewer, adding up the lanes at the end costs what sharing has saved.
constexpr int64_t minStepsToShareVector = 16;
/// A run of k up to this long is unrolled.
constexpr int64_t maxUnrolledSteps = 4;
/// A tile's totals do not fit in registers, so it restarts its sums less often
/// than a reduction does. That then takes under 1% of its time.
constexpr int64_t restartFactor = 8;
/// Above this cost, the epilogue is a loop over the tile's rows.
constexpr int64_t maxUnrolledEpilogue = 160;
/// Smaller weights are taken to be in cache already.
constexpr int64_t minPrefetchedBytes = int64_t{64} * 1024;

/// Whether the right operand is a constant that lies in memory as panels.
static bool hasPackedWeights(ContractionOp product) {
  Value right = product.getRight();
  if (!product.getPanels() || !isa<BlockArgument>(right))
    return false;
  while (auto input = dyn_cast<BlockArgument>(right)) {
    auto kernel = dyn_cast<KernelOp>(input.getOwner()->getParentOp());
    if (!kernel)
      break;
    right = kernel.getOperand(input.getArgNumber());
  }
  return right.getDefiningOp<ConstantOp>();
}

/// Whether the batch is the groups of a convolution, whose channels share cache
/// lines.
static bool groupsInterleave(ContractionOp product) {
  auto view = product.getLeft().getDefiningOp<ViewOp>();
  return view && view.getStrides().size() > 1 &&
         view.getStrides()[0] < view.getStrides()[1];
}

TilesAttr scheduleTiles(NestRequest request, ContractionOp product) {
  const CostModel &costs = request.costs;
  const Machine &machine = costs.machine;
  Type element = elementOf(product.getRight());
  int64_t m = product.getM();
  int64_t k = product.getK();
  int64_t n = product.getN();
  bool isPacked = hasPackedWeights(product);
  bool interleaved = hasInterleavedBatch(product, request.piece.source);
  int64_t bands = request.kernel.getBands();
  int64_t band =
      m / std::max<int64_t>(bands / (interleaved ? 1 : product.getBatch()), 1);

  int64_t lanes = costs.lanes(product.getAccumulator());
  int64_t columns = product.getPanels() ? product.getPanels()->getWidth()
                                        : costs.panelWidth(element, k, n);
  int64_t vectors = divideCeilSigned(columns, lanes);
  int64_t maxRows = std::clamp<int64_t>(machine.tileAccumulators / vectors, 1,
                                        machine.tileRows);
  // Within a line, one pointer serves all rows. That is worth a few more tiles.
  auto windows = product->getAttrOfType<IntegerAttr>(windowsAttr);
  int64_t line = windows ? std::gcd(band, windows.getInt()) : band;
  if (4 * evenPart(line, maxRows) < 3 * maxRows)
    line = band;
  int64_t rows = evenPart(line, maxRows);

  int64_t run = std::gcd(k, evenRunOf(product.getLeft()));
  int64_t depth = 1;
  if (isPacked && product.getPitch() < lanes && k >= minStepsToShareVector)
    depth = std::gcd(lanes / product.getPitch(), run);
  int64_t chains = std::clamp<int64_t>(machine.latencySlots / (rows * vectors),
                                       1, divideCeilSigned(run, 4 * depth));

  int64_t weightBytes = k * n * elementBytes(element);
  int64_t blockLimit = tilesPerShortBlock;
  if (!costs.staysCached(weightBytes))
    blockLimit =
        std::max(blockLimit, privateCachesPerBlock * machine.cacheBytes /
                                 (rows * k * elementBytes(element)));
  int64_t tiles = m / line * divideCeilSigned(line, rows);
  int64_t block = band < m ? tiles / (m / band) : evenPart(tiles, blockLimit);

  weightBytes *= product.getBatch();
  bool unrolled = chains == 1 && run / depth <= maxUnrolledSteps;
  auto terms = TermsAttr::get(product.getContext(), run / depth, unrolled,
                              chains, chooseRestart(product) * restartFactor);
  bool prefetch = isPacked && block > 1 && weightBytes >= minPrefetchedBytes;
  bool blocksFirst = bands ? interleaved
                           : isPacked && costs.staysCached(weightBytes) &&
                                 groupsInterleave(product);
  int64_t epilogue = vectors * elementwiseSlots(*product->getBlock());
  int64_t inlineRows = std::clamp<int64_t>(
      maxUnrolledEpilogue / std::max<int64_t>(epilogue, 1), 1, rows);
  return TilesAttr::get(product.getContext(), lanes, rows, columns, line, terms,
                        depth, block, prefetch, blocksFirst, inlineRows);
}

} // namespace gcomp
