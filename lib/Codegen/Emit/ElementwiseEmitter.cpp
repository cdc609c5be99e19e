//===- ElementwiseEmitter.cpp - One vector after another ------------------===//

#include "Emit/KernelEmitter.h"

using namespace mlir;
using namespace gcomp::graph;
using llvm::divideCeilSigned;

namespace gcomp {

/// Long runs are cut into units of this many elements, for threads to share.
constexpr int64_t unitLength = 4096;
/// A window takes about this many registers, when it shares with its neighbour.
constexpr int64_t registersPerWindow = 4;

/// How many runs of `piece` are windows that lie side by side; 1 if unknown.
static int64_t windowsPerRow(KernelEmitter &kernel, int64_t runs) {
  for (Operation &op : kernel.getBody())
    if (auto windows = op.getAttrOfType<IntegerAttr>(exec::windowsAttr))
      return runs % windows.getInt() == 0 ? windows.getInt() : 1;
  return 1;
}

void emitElementwise(KernelEmitter &kernel, const Piece &piece) {
  LoopBuilder &b = kernel.b;
  int64_t lanes = kernel.lanesFor(elementOf(piece.source));
  int64_t run = kernel.chooseRun(piece);
  int64_t runs = countOf(piece.source) / run;
  // Neighbouring windows are computed together, and so load each element and
  // each weight once.
  int64_t row = lanes > 1 ? windowsPerRow(kernel, runs) : 1;
  int64_t groups =
      divideCeilSigned(row, b.getIsa().vectorRegisters / registersPerWindow);
  int64_t group = divideCeilSigned(row, groups);
  Shape units = {runs / row, groups, divideCeilSigned(run, unitLength)};

  auto emitRuns = [&](const Index &first, int64_t count, int64_t length) {
    b.forEachVector(length, lanes, [&](const Index &i) {
      Values results;
      for (int64_t r = 0; r < count; ++r)
        results.push_back(
            kernel.reader.read(piece.source, first + r * run + i));
      for (int64_t r = 0; r < count; ++r)
        kernel.write(piece, first + r * run + i, results[r]);
    });
  };
  kernel.forEachUnit(product(units), [&](const Index &unit) {
    SmallVector<Index> at = b.split(unit, units);
    b.withPart(at[1], row, group, [&](const Index &window, int64_t count) {
      b.withPart(
          at[2], run, unitLength, [&](const Index &start, int64_t length) {
            emitRuns((at[0] * row + window) * run + start, count, length);
          });
    });
  });
}

} // namespace gcomp
