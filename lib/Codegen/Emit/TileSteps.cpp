//===- TileSteps.cpp - The steps of k in a register tile ------------------===//
//
// Each step loads a row of the right operand's panel as vectors, and multiplies
// it by one element from each row of the left operand.
//
//===----------------------------------------------------------------------===//

#include "Emit/TileSteps.h"

#include "Emit/Conversions.h"
#include "Emit/WordSteps.h"

using namespace mlir;
using namespace gcomp::exec;
using namespace gcomp::graph;

namespace gcomp {

TileSteps::TileSteps(KernelEmitter &kernel, TilesAttr nest, const Tile &tile)
    : kernel(kernel), b(kernel.b), reader(kernel.reader), nest(nest),
      tile(tile), matmul(cast<ContractionOp>(kernel.getOp().getAnchor())),
      m(matmul.getM()), k(matmul.getK()), n(matmul.getN()),
      lanes(nest.getLanes()), pitch(matmul.getPitch()),
      isGrouped(matmul.getGroup() > 1),
      isShared(nest.getDepth() > 1 && !isGrouped) {}

SmallVector<Index> Tile::vectors(int64_t lanes) const {
  SmallVector<Index> vectors;
  for (int64_t start = 0; start < columns; start += lanes)
    vectors.push_back(Index(start) +
                      Index::ramp(std::min(lanes, columns - start)));
  return vectors;
}

Values TileSteps::emitStep(const Index &depth, Values sums) {
  Values right;
  for (const Index &columns : tile.vectors(lanes)) {
    Index first = reader.locateRight(matmul, tile.batch, depth,
                                     tile.column + columns.offset);
    right.push_back(reader.readFactor(matmul, matmul.getRight(),
                                      first + Index::ramp(columns.lanes())));
  }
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

Value TileSteps::addressOfRight(const Index &depth) {
  return reader.addressOf(
      matmul.getRight(),
      reader.locateRight(matmul, tile.batch, depth, tile.column));
}

/// Several steps at once. Lane `column * steps + step` holds a sum of its own,
/// so the left operand is a short vector repeated, which a load can do.
Values TileSteps::emitSharedStep(const Index &depth, Values sums) {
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
  Value right =
      b.load(addressOfRight(depth), b.registerType(element), steps * pitch);
  right =
      arrange(emitCast(b, right, element, matmul.getAccumulator()), transposed);
  for (int64_t row = 0; row < tile.rows; ++row) {
    Value left = reader.readFactor(matmul, matmul.getLeft(),
                                   (tile.batch * m + tile.row + row) * k +
                                       depth + Index::ramp(steps));
    sums[row] =
        b.mulAdd(arrange(b.splat(left, steps), repeated), right, sums[row]);
  }
  return sums;
}

Value TileSteps::addSharedLanes(Value sum) {
  while (CodeBuilder::lanesOf(sum) > pitch) {
    std::array<SmallVector<int64_t>, 2> halves;
    for (int64_t lane = 0; lane < CodeBuilder::lanesOf(sum); ++lane)
      halves[lane % 2].push_back(lane);
    Value even = b.shuffle(sum, sum, halves[0]);
    sum = b.add(even, b.shuffle(sum, sum, halves[1]));
  }
  return b.takeLanes(sum, 0, n);
}

Values TileSteps::start() {
  Value zero = b.number(b.registerType(matmul.getAccumulator()), 0);
  Values sums;
  for (int64_t row = 0; row < tile.rows; ++row)
    for (const Index &columns : tile.vectors(lanes))
      sums.push_back(b.splat(zero, isShared    ? nest.getDepth() * pitch
                                   : isGrouped ? lanes
                                               : columns.lanes()));
  return sums;
}

Values TileSteps::step(const Index &depth, Values sums) {
  if (isGrouped)
    return WordSteps(kernel, nest, tile).step(depth, std::move(sums));
  return isShared ? emitSharedStep(depth, std::move(sums))
                  : emitStep(depth, std::move(sums));
}

Values TileSteps::finish(Values sums) {
  if (isGrouped)
    sums = WordSteps(kernel, nest, tile).finish(std::move(sums));
  SmallVector<Index> vectors = tile.vectors(lanes);
  for (auto [i, sum] : llvm::enumerate(sums))
    sum = isShared ? addSharedLanes(sum)
                   : b.takeLanes(sum, 0, vectors[i % vectors.size()].lanes());
  return sums;
}

} // namespace gcomp
