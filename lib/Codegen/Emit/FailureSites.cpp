//===- FailureSites.cpp - The ops that can fail at run time ---------------===//

#include "Emit/FailureSites.h"

#include "gcomp/Dialect/Graph/ControlOps.h"
#include "gcomp/Dialect/Graph/ElementwiseOps.h"
#include "gcomp/Dialect/Graph/TensorOps.h"
#include "gcomp/Support/Locations.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

static bool isSite(Operation &op) {
  if (isa<DivOp, RemOp>(op))
    return !isFloat(elementOf(op.getResult(0)));
  return isa<GatherOp, ScatterOp, DynamicSliceOp, DynamicUpdateSliceOp>(op);
}

int32_t getSiteNumber(Operation *op) {
  assert(isSite(*op) && "every op that can fail is a site");
  return static_cast<int32_t>(std::count_if(std::next(op->getIterator()),
                                            op->getBlock()->end(), isSite));
}

ArrayAttr describeSites(Operation *kernel) {
  Builder b(kernel);
  if (isa<AssertOp>(kernel))
    return b.getStrArrayAttr({describeNode(kernel->getLoc())});
  // The kernels that take turns on a band each count from 0.
  SmallVector<SmallVector<std::string, 1>> nodes;
  kernel->walk([&](Operation *op) {
    if (!isSite(*op))
      return;
    size_t number = getSiteNumber(op);
    nodes.resize(std::max(nodes.size(), number + 1));
    std::string node = describeNode(op->getLoc());
    if (!llvm::is_contained(nodes[number], node))
      nodes[number].push_back(node);
  });
  return b.getArrayAttr(
      llvm::map_to_vector(nodes, [&](ArrayRef<std::string> names) -> Attribute {
        return b.getStringAttr(llvm::join(names, " or "));
      }));
}

} // namespace gcomp
