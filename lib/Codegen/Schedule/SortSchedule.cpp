//===- SortSchedule.cpp - Insertion, or a radix sort ----------------------===//

#include "KernelOps.h"
#include "Schedule/Nests.h"

using namespace mlir;
using namespace gcomp::exec;
using namespace gcomp::graph;

namespace gcomp {

/// An insertion goes through all items that are held. With more than this many,
/// a radix sort is faster, for all its counters.
constexpr int64_t maxInserted = 32;
/// The same for a line so long that the counters do not matter. If it is
/// already in the reverse order, every element is inserted.
constexpr int64_t maxInsertedInLongLine = 16;
constexpr int64_t minLongLine = 16384;
/// The same, where lines share that work among the lanes of a vector.
constexpr int64_t maxInsertedAcross = 64;
/// In a longer line most vectors are skipped, so it is best read along its
/// length, if that is how it lies in memory.
constexpr int64_t maxShortLine = 128;
/// A buffer this many times the wanted items is sorted only a few times, as
/// each sort leaves a bound that fewer elements beat.
constexpr int64_t bufferFactor = 3;

SortAttr scheduleSort(NestRequest request, SortOp op, int64_t &scratchBytes) {
  AxisSplit split(op.getX(), 1);
  int64_t lanes = request.lanesFor(op.getX());
  int64_t count = op.getCount();
  int64_t neighbours = split.inner > 1 ? split.inner : split.outer;
  bool across = lanes > 1 && 2 * neighbours >= lanes &&
                count <= maxInsertedAcross &&
                (split.inner > 1 || split.size <= maxShortLine);
  bool radix =
      !across &&
      count > (split.size < minLongLine ? maxInserted : maxInsertedInLongLine);
  int64_t capacity =
      radix ? std::min(split.size, std::max(bufferFactor * count, sortRadix))
            : count + 1;
  auto nest = SortAttr::get(op.getContext(), lanes, capacity, across, radix);
  scratchBytes += SortScratch(op, nest).bytes;
  return nest;
}

} // namespace gcomp
