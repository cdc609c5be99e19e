//===- KernelOps.cpp - What fusion and the emitters agree on --------------===//

#include "KernelOps.h"

#include "Lower/Rewriting.h"

#include <numeric>

using namespace mlir;
using namespace gcomp::exec;
using namespace gcomp::graph;

namespace gcomp {

/// Shorter rows are reduced side by side, one in each lane.
constexpr int64_t minRowLength = 8;
/// Adding this many equal terms in f32 errs by under 1e-5.
constexpr int64_t maxNarrowTerms = 512;

bool isStored(Value x) { return isa<BlockArgument>(stripViews(x)); }

bool isDynamicView(Operation *op) {
  auto gather = dyn_cast<GatherOp>(op);
  return gather ? countOf(gather.getIndices()) == 1 : isa<DynamicSliceOp>(op);
}

int64_t indexRunOf(Operation *op) {
  auto known = op->getAttrOfType<IndicesAttr>(indicesAttr);
  return known ? known.getRun() : 1;
}

int64_t rowLengthOf(Operation *op) {
  if (!isa<ReduceOp>(op))
    return 0;
  ArrayRef<int64_t> shape = shapeOf(op->getOperand(0));
  return shape[2] == 1 && shape[1] >= minRowLength ? shape[1] : 0;
}

int64_t broadcastRowOf(ViewOp view) {
  int64_t rows = countOf(view.getSource());
  int64_t row = countOf(view) / rows;
  return row > 1 && view.getMap() == StridedMap({rows, row}, {1, 0}) ? row : 0;
}

int64_t interleavedWaysOf(ViewOp view) {
  ArrayRef<int64_t> sizes = view.getSizes();
  bool interleaves = sizes.size() > 1 &&
                     (sizes.back() == 2 || sizes.back() == 4) &&
                     view.getStrides().drop_back().back() == 1;
  return interleaves ? sizes.back() : 1;
}

StridedMap coordinateMap(const AxisSplit &split) {
  return {{split.outer, split.size, split.inner}, {0, 1, 0}};
}

int64_t uniformRunOf(Operation *op) {
  if (auto pad = dyn_cast<PadOp>(op)) {
    int64_t run = 1;
    for (auto [padded, size] :
         llvm::reverse(llvm::zip(shapeOf(pad), shapeOf(pad.getX())))) {
      if (padded != size)
        break;
      run *= size;
    }
    return run;
  }
  int64_t run = 0;
  for (Value piece : op->getOperands()) {
    AxisSplit split(piece, cast<ConcatOp>(op).getAxis());
    run = std::gcd(run, split.size * split.inner);
  }
  return run;
}

Type runningType(ScalarOp combiner, Type element, int64_t length) {
  if (!isFloat(element) || element.isF64())
    return element;
  if (combiner == ScalarOp::Add && length > maxNarrowTerms)
    return Float64Type::get(element.getContext());
  return Float32Type::get(element.getContext());
}

AxisSplit::AxisSplit(Value tensor, int64_t axis) {
  ArrayRef<int64_t> shape = shapeOf(tensor);
  axis = resolveAxis(axis, rankOf(tensor));
  outer = product(shape.take_front(axis));
  size = shape[axis];
  inner = product(shape.drop_front(axis + 1));
}

} // namespace gcomp
