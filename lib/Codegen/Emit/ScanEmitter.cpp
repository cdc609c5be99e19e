//===- ScanEmitter.cpp - Running sums and products ------------------------===//

#include "Emit/Conversions.h"
#include "Emit/KernelEmitter.h"
#include "KernelOps.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

/// The sums of a strip of columns; its rows are then long enough for the
/// hardware to prefetch.
constexpr int64_t stripBytes = 8192;

void emitScan(KernelEmitter &kernel, Value source, ScalarOp combiner) {
  LoopBuilder &b = kernel.b;
  AxisSplit split(source, 1);
  Type element = elementOf(source);
  Type carried = runningType(combiner, element, split.size);
  Type type = b.registerType(carried);
  // Adding to -0 changes no number, not even -0.
  Value neutral = b.number(type, combiner == ScalarOp::Mul ? 1 : -0.0);
  auto advance = [&](Value sum, const Index &at) {
    Value term = emitCast(b, kernel.reader.read(source, at), element, carried);
    sum = kernel.scalars.emit(combiner, carried, {sum, term});
    b.storeAt(emitCast(b, sum, carried, element), kernel.getResult(), at);
    return sum;
  };

  int64_t lanes = kernel.lanesFor(element);
  SmallVector<LiveUnits> live =
      kernel.findLive(Piece::whole(kernel.getOp().getRoot()), shapeOf(source));
  Value end = live[1].end(b);
  auto foldRows = [&](const Values &sums,
                      function_ref<Values(Index, Values)> body) {
    return end ? b.foldRange(b.i64(0), end, split.size, sums, body)
               : b.fold(split.size, sums, body);
  };
  if (split.inner <= lanes) {
    Index columns = Index::ramp(split.inner);
    return kernel.forEachLive(live[0], [&](const Index &outer) {
      foldRows({b.splat(neutral, split.inner)},
               [&](const Index &i, Values sum) {
                 Index row = outer * split.size + i;
                 return Values{advance(sum[0], row * split.inner + columns)};
               });
    });
  }

  // A strip of columns goes row by row, as it lies in memory, with its sums on
  // the stack.
  int64_t strip = stripBytes / elementBytes(carried);
  Value sums = b.allocate(stripBytes);
  kernel.forEachUnit(
      {live[0], live[2].inParts(b, strip)}, [&](ArrayRef<Index> at) {
        b.withPart(
            at[1], split.inner, strip, [&](const Index &left, int64_t width) {
              b.forEachVector(width, lanes, [&](const Index &j) {
                b.storeAt(neutral, sums, j);
              });
              foldRows({}, [&](const Index &i, Values none) {
                Index first = (at[0] * split.size + i) * split.inner + left;
                b.forEachVector(width, lanes, [&](const Index &j) {
                  b.storeAt(advance(b.loadAt(sums, type, j), first + j), sums,
                            j);
                });
                return none;
              });
            });
      });
}

} // namespace gcomp
