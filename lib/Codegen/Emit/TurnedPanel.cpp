//===- TurnedPanel.cpp - A transposed operand, panel by panel -------------===//

#include "Emit/TurnedPanel.h"

using namespace mlir;
using namespace gcomp::exec;
using namespace gcomp::graph;

namespace gcomp {

TurnedPanel::TurnedPanel(KernelEmitter &kernel, TilesAttr nest)
    : kernel(kernel), b(kernel.b), nest(nest),
      matmul(cast<ContractionOp>(kernel.getOp().getAnchor())),
      buffer(kernel.getScratch(0)), held(b.allocate(sizeof(int64_t))) {
  b.store(b.i64(-1), held);
}

Index TurnedPanel::locate(const Tile &tile, const Index &depth) {
  return kernel.reader.locateRight(matmul, tile.batch, depth, tile.column);
}

/// Copies a vector of `depths` by one of `columns`.
void TurnedPanel::turn(const Tile &tile, const Index &depths,
                       const Index &columns) {
  auto read = [&](const Index &depth, const Index &column) {
    return kernel.reader.read(matmul.getRight(), locate(tile, depth) + column);
  };
  int64_t lanes = nest.getLanes();
  if (depths.lanes() < lanes || columns.lanes() < lanes)
    return b.forEach(depths.lanes(), [&](const Index &lane) {
      Index depth = depths.atLane(lane);
      b.storeAt(read(depth, columns), buffer, slot(depth) + columns);
    });
  Values square;
  for (int64_t lane = 0; lane < lanes; ++lane)
    square.push_back(b.splat(read(depths, columns.atLane(lane)), lanes));
  // The hardware does not follow so many short streams into the next panel.
  auto view = matmul.getRight().getDefiningOp<ViewOp>();
  if (view && isa<BlockArgument>(view.getSource()))
    for (int64_t lane = 0; lane < lanes; ++lane)
      b.prefetch(b.advance(
          kernel.reader.addressOf(view, locate(tile, depths.atLane(0)) +
                                            columns.atLane(lane)),
          b.registerType(elementOf(view)),
          b.i64(nest.getColumns() * view.getMap().innerStride())));
  square = transposeSquare(b, square);
  for (int64_t lane = 0; lane < lanes; ++lane)
    b.storeAt(square[lane], buffer, slot(depths.atLane(lane)) + columns);
}

void TurnedPanel::fetch(const Tile &tile) {
  Value wanted = b.valueOf(locate(tile, 0));
  b.when(b.ne(b.load(held, b.intType(64)), wanted), [&] {
    b.store(wanted, held);
    b.forEachVector(tile.columns, nest.getLanes(), [&](const Index &columns) {
      b.forEachVector(
          matmul.getK(), nest.getLanes(),
          [&](const Index &depths) { turn(tile, depths, columns); },
          kernel.reader.findLiveTerms(matmul));
    });
  });
}

void TurnedPanel::offer(const Tile &tile, const Index &depth) {
  Type type = b.registerType(elementOf(matmul.getRight()));
  for (const Index &columns : tile.vectors(nest.getLanes()))
    kernel.reader.remember(matmul.getRight(), locate(tile, depth) + columns,
                           b.loadAt(buffer, type, slot(depth) + columns));
}

} // namespace gcomp
