//===- TileSchedule.cpp - How a matrix product is cut up ------------------===//

#include "ByteProducts.h"
#include "KernelOps.h"
#include "Schedule/Nests.h"

#include "gcomp/Codegen/Program.h"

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
/// Counting and branching after each step takes a fifth of the instructions,
/// which shows when another thread shares the core.
constexpr int64_t stepsPerTrip = 4;
constexpr int64_t maxUnrolledRows = 8;
/// Each also has totals, and in a taller tile those no longer fit 32 registers.
constexpr int64_t maxBlockedRows = 6;
/// Above this cost, the epilogue is a loop over the tile's rows.
constexpr int64_t maxUnrolledEpilogue = 160;
/// Smaller weights are taken to be in cache already.
constexpr int64_t minPrefetchedBytes = int64_t{64} * 1024;

/// Whether the right operand is a constant that lies in memory as panels.
static bool hasPackedWeights(ContractionOp product) {
  auto input = dyn_cast<BlockArgument>(product.getRight());
  return product.getPanels() && input &&
         product->getParentOp()
             ->getOperand(input.getArgNumber())
             .getDefiningOp<ConstantOp>();
}

/// Whether the batch is the groups of a convolution, whose channels share cache
/// lines.
static bool groupsInterleave(ContractionOp product) {
  auto view = product.getLeft().getDefiningOp<ViewOp>();
  return view && view.getStrides().size() > 1 &&
         view.getStrides()[0] < view.getStrides()[1];
}

/// The rows that are evenly spaced, both as they are read and as they are
/// written.
static int64_t chooseLine(ContractionOp product, const Piece &piece) {
  int64_t line = product.getM();
  if (auto windows = product->getAttrOfType<IntegerAttr>(windowsAttr))
    line = std::gcd(line, windows.getInt());
  int64_t placed = piece.placement.innerSize();
  if (placed % product.getN() == 0)
    line = std::gcd(line, placed / product.getN());
  return line;
}

/// A multiple of `line` if that is too short, or a part, so that the `needed`
/// rows end once in each line.
static int64_t alignLine(int64_t line, const Extents &needed,
                         function_ref<bool(int64_t)> isTooShort, int64_t m) {
  for (const Extent &extent : llvm::reverse(needed.list()))
    for (int64_t length : {std::gcd(line, extent.period), extent.period})
      if (!isTooShort(length))
        return length;
  return isTooShort(line) ? m : line;
}

/// Tiles of 1, 2, 4... rows, so that none computes twice the rows that are
/// left, and one for the end of a whole line; or else of `everyHeight`. The
/// lowest make up for their few sums with more chains.
static SmallVector<ShortTileAttr>
chooseShortTiles(int64_t line, int64_t rows, int64_t vectors, TermsAttr terms,
                 bool everyHeight, int64_t latency) {
  SmallVector<ShortTileAttr> tiles;
  for (int64_t height = 1; height < rows; ++height) {
    if (!everyHeight && !llvm::isPowerOf2_64(height) && height != line % rows)
      continue;
    int64_t chains =
        std::clamp<int64_t>(latency / (height * vectors), 1,
                            divideCeilSigned(terms.getRun(), stepsPerTrip));
    TermsAttr own = chains <= terms.getChains()
                        ? terms
                        : TermsAttr::get(terms.getContext(), terms.getRun(),
                                         false, chains, terms.getRestart(), 1);
    tiles.push_back(ShortTileAttr::get(terms.getContext(), height, own));
  }
  return tiles;
}

/// The rows of a tile: as many as fit, unless one less spares a line a last
/// tile that is too small to fill the pipelines.
static int64_t chooseRows(int64_t line, int64_t maxRows, int64_t vectors,
                          const Machine &machine) {
  // A step of a tile also takes a slot to load its row of the panel.
  auto slotsFor = [&](int64_t rows) {
    auto tile = [&](int64_t height) {
      return height ? std::max(height * vectors, machine.latencySlots) + 1 : 0;
    };
    return line / rows * tile(rows) + tile(line % rows);
  };
  int64_t rows = evenPart(line, maxRows);
  return rows > 1 && slotsFor(rows - 1) < slotsFor(rows) ? rows - 1 : rows;
}

/// The rows whose sums fit beside the other registers of a step of words.
static int64_t maxWordRows(ContractionOp product,
                           std::optional<ByteMethod> method, int64_t vectors,
                           const Machine &machine) {
  // The left operand takes one, and the right one for each vector.
  int64_t copies = 1;
  int64_t others = 1;
  if (method == ByteMethod::Halves) {
    copies = 2;
    others = 4;
  } else if (method == ByteMethod::Matrices) {
    copies = 3;
  } else if (method && method != ByteMethod::Dot) {
    others = method == ByteMethod::Signs ? 4 : 3;
  }
  if (product.hasBlocks()) {
    copies = 2;
    ++others;
  }
  int64_t rows = (machine.vectorRegisters - others) / vectors - copies;
  return std::max<int64_t>(
      product.hasLeftBlocks() ? std::min(rows, maxBlockedRows) : rows, 1);
}

/// The steps of k in each term, of a `run` that is whole words.
static int64_t chooseWordDepth(ContractionOp product,
                               std::optional<ByteMethod> method, int64_t run) {
  if (product.hasLeftBlocks())
    return product.getK() / shapeOf(product.getLeftSums()).back();
  if (method == ByteMethod::Checked)
    return std::gcd(run, maxCheckedSteps);
  if (method == ByteMethod::Matrices)
    return std::gcd(run, 2 * bytesPerWord);
  return product.getGroup() * product.getStepsPerRow();
}

TilesAttr scheduleTiles(NestRequest request, ContractionOp product,
                        int64_t &scratchBytes) {
  const CostModel &costs = request.costs;
  const Machine &machine = costs.machine;
  Type element = elementOf(product.getRight());
  int64_t m = product.getM();
  int64_t k = product.getK();
  int64_t n = product.getN();
  bool isPacked = hasPackedWeights(product);

  int64_t lanes = costs.lanes(product.getAccumulator());
  int64_t columns = product.getPanels() ? product.getPanels()->getWidth()
                                        : costs.panelWidth(element, k, n);
  if (isPacked && (machine.sharesWeights || machine.compactWeights))
    columns = costs.tileColumns(product);
  int64_t vectors = divideCeilSigned(columns, lanes);
  int64_t maxRows = std::clamp<int64_t>(machine.tileAccumulators / vectors, 1,
                                        machine.tileRows);
  std::optional<ByteMethod> method;
  if (multipliesBytes(product))
    method = chooseByteMethod(product, machine);
  if (product.getGroup() > 1)
    maxRows = std::min(maxRows, maxWordRows(product, method, vectors, machine));
  // Within a line, one pointer serves all rows. That is worth a few more tiles.
  Extents needed = extentsOfAnchor(request.kernel, request.piece)
                       .perAxis(shapeOf(product))[1];
  int64_t line = alignLine(
      chooseLine(product, request.piece), needed,
      [&](int64_t line) { return 4 * evenPart(line, maxRows) < 3 * maxRows; },
      m);
  bool endsEarly = needed.perAxis({m / line, line})[1].find(line);
  int64_t rows = endsEarly ? std::min(line, maxRows)
                           : chooseRows(line, maxRows, vectors, machine);

  int64_t run = std::gcd(k, evenRunOf(product.getLeft()));
  // The left operand is read an element at a time, which no shuffle helps.
  if (auto view = product.getLeft().getDefiningOp<ViewOp>();
      view && interleavedWaysOf(view) > 1)
    run = std::gcd(run, interleavedWaysOf(view));
  if (product.hasBlocks())
    run = product.hasLeftBlocks() ? k : product.getBlockSize();
  if (run % product.getGroup() != 0)
    run = k;
  int64_t depth = chooseWordDepth(product, method, run);
  if (isPacked && !product->hasAttr(extentsAttr) &&
      product.getPitch() < lanes && llvm::isPowerOf2_64(product.getPitch()) &&
      k >= minStepsToShareVector)
    depth = std::gcd(lanes / product.getPitch(), run);
  // Only an instruction that multiplies too has a latency to hide.
  bool waits = !method ||
               (!product.hasBlocks() &&
                (method == ByteMethod::Dot || method == ByteMethod::Matrices));
  int64_t latency = waits ? machine.latencySlots : 1;
  int64_t chains = std::clamp<int64_t>(
      latency / (rows * vectors), 1,
      divideCeilSigned(run, product.hasBlocks() ? depth : 4 * depth));

  int64_t weightBytes = k * n * elementBytes(element);
  int64_t blockLimit = tilesPerShortBlock;
  if (!costs.staysCached(weightBytes))
    blockLimit =
        std::max(blockLimit,
                 privateCachesPerBlock * machine.cacheBytes /
                     (rows * k * elementBytes(elementOf(product.getLeft()))));
  int64_t tiles = m / line * divideCeilSigned(line, rows);
  int64_t block = evenPart(tiles, blockLimit);

  weightBytes *= product.getBatch();
  bool isLight = waits && !machine.compactCode && !product.hasBlocks();
  bool unrolled = isLight && chains == 1 && run / depth <= maxUnrolledSteps;
  // LLVM regroups the steps of a tall tile, or of integers, and then runs out
  // of registers.
  bool staysInOrder = isLight && vectors > 1 && rows <= maxUnrolledRows &&
                      (method || isFloat(product.getAccumulator()));
  int64_t turns = staysInOrder && chains == 1 && run / depth >= 2 * stepsPerTrip
                      ? stepsPerTrip
                      : 1;
  auto terms = TermsAttr::get(
      product.getContext(), run / depth, unrolled, chains,
      chooseRestart(product) * restartFactor / product.getGroup(), turns);
  bool prefetch = isPacked && !machine.compactWeights && block > 1 &&
                  weightBytes >= minPrefetchedBytes;
  bool blocksFirst =
      isPacked && costs.staysCached(weightBytes) && groupsInterleave(product);
  int64_t epilogue = vectors * elementwiseSlots(*product->getBlock());
  int64_t inlineRows =
      std::clamp<int64_t>(maxUnrolledEpilogue / std::max<int64_t>(epilogue, 1),
                          1, machine.compactCode ? 1 : rows);
  SmallVector<ShortTileAttr> shortTiles;
  // Products with large weights are few, and take most of the time.
  if (endsEarly)
    shortTiles =
        chooseShortTiles(line, rows, vectors, terms,
                         isPacked && !costs.staysCached(weightBytes), latency);
  bool turned = product->hasAttr(readsColumnsAttr);
  if (turned)
    scratchBytes +=
        llvm::alignTo(k * columns * elementBytes(element), bufferAlignment);
  return TilesAttr::get(product.getContext(), lanes, rows, columns, line, terms,
                        depth, block, prefetch, blocksFirst, inlineRows,
                        shortTiles, turned);
}

} // namespace gcomp
