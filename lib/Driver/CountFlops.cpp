//===- CountFlops.cpp - The arithmetic that a model stands for ------------===//

#include "CountFlops.h"

#include "gcomp/Dialect/Graph/ControlOps.h"
#include "gcomp/Dialect/Graph/HostTensor.h"
#include "gcomp/Dialect/Graph/TensorOps.h"
#include "gcomp/Support/Locations.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

static FlopCount countOp(Operation *op) {
  auto multiplyAdds = [&](int64_t elements, int64_t each) {
    FlopCount count{2.0 * static_cast<double>(elements) * each};
    count.byNode[getNodeNames(op->getLoc()).front()] = count.flops;
    return count;
  };
  if (auto matmul = dyn_cast<MatmulOp>(op))
    return multiplyAdds(countOf(matmul), shapeOf(matmul.getA()).back());
  if (auto conv = dyn_cast<ConvOp>(op))
    return multiplyAdds(countOf(conv),
                        product(shapeOf(conv.getW()).drop_front()));
  if (auto conv = dyn_cast<ConvTransposeOp>(op))
    return multiplyAdds(countOf(conv.getX()),
                        product(shapeOf(conv.getW()).drop_front()));
  if (auto branch = dyn_cast<IfOp>(op)) {
    FlopCount a = countFlops(branch.getThenBody());
    FlopCount b = countFlops(branch.getElseBody());
    return {std::min(a.flops, b.flops),
            a.exact && b.exact && a.flops == b.flops};
  }
  if (auto loop = dyn_cast<ForOp>(op))
    if (std::optional<HostTensor> trips = getConstant(loop.getCount())) {
      double times = std::max(trips->getFloat(0), 0.0);
      FlopCount count = countFlops(loop.getBody());
      count.flops *= times;
      for (auto &node : count.byNode)
        node.second *= times;
      return count;
    }
  return {0, llvm::all_of(op->getRegions(), [](Region &body) {
            FlopCount count = countFlops(body);
            return count.exact && count.flops == 0;
          })};
}

FlopCount countFlops(Region &body) {
  FlopCount total;
  for (Operation &op : body.getOps()) {
    FlopCount count = countOp(&op);
    total.flops += count.flops;
    total.exact &= count.exact;
    for (const auto &node : count.byNode)
      total.byNode[node.first()] += node.second;
  }
  return total;
}

} // namespace gcomp
