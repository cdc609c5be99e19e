//===- ScatterEmitter.cpp - Updates, one after the other ------------------===//

#include "Emit/KernelEmitter.h"
#include "KernelOps.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

void emitScatter(KernelEmitter &kernel, ScatterOp op) {
  LoopBuilder &b = kernel.b;
  AxisSplit data(op, op.getAxis());
  int64_t count = countOf(op.getIndices());
  Type element = elementOf(op);
  int64_t lanes = kernel.lanesFor(element);
  auto update = [&](const Index &from, const Index &place) {
    Value elements = kernel.reader.read(op.getUpdates(), from);
    if (std::optional<ScalarOp> combiner = op.getCombiner())
      elements = kernel.scalars.emit(
          *combiner, element,
          {b.loadAt(kernel.getResult(), b.registerType(element), place),
           elements});
    b.storeAt(elements, kernel.getResult(), place);
  };
  // Single elements go in vectors along a run, whose positions all differ.
  int64_t run = data.inner == 1 ? indexRunOf(op) : 1;
  SmallVector<LiveUnits> live =
      kernel.findLive(Piece::whole(op), {data.outer, data.size * data.inner});
  LiveUnits parts = run > 1
                        ? LiveUnits(count / run)
                        : kernel.reader.findLive(getRecordedExtents(op), count);
  kernel.forEachLive(live[0], [&](const Index &outer) {
    parts.forEach(b, [&](const Index &part) {
      b.forEachVector(run, lanes, [&](const Index &rest) {
        Index i = part * run + rest;
        Index position = *kernel.reader.readPositions(op, i, data.size);
        b.forEachVector(data.inner, lanes, [&](const Index &j) {
          update((outer * count + i) * data.inner + j,
                 (outer * data.size + position) * data.inner + j);
        });
      });
    });
  });
}

} // namespace gcomp
