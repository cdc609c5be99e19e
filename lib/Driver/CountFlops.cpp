//===- CountFlops.cpp - The arithmetic that a model stands for ------------===//

#include "CountFlops.h"

#include "gcomp/Dialect/Graph/ControlOps.h"
#include "gcomp/Dialect/Graph/HostTensor.h"
#include "gcomp/Dialect/Graph/TensorOps.h"
#include "gcomp/Support/Locations.h"

#include <cmath>

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

/// The sizes whose product is the op's multiply-adds; none for other ops.
static Sizes listFactors(Operation *op) {
  auto join = [](Value each, ArrayRef<Size> terms) {
    Sizes factors = sizesOf(each);
    llvm::append_range(factors, terms);
    return factors;
  };
  if (auto matmul = dyn_cast<MatmulOp>(op))
    return join(matmul, sizesOf(matmul.getA()).back());
  if (auto conv = dyn_cast<ConvOp>(op))
    return join(conv, toSizes(shapeOf(conv.getW()).drop_front()));
  if (auto conv = dyn_cast<ConvTransposeOp>(op))
    return join(conv.getX(), toSizes(shapeOf(conv.getW()).drop_front()));
  return {};
}

static double multiplyBounds(ArrayRef<Size> factors) {
  return llvm::accumulate(boundsOf(factors), 1.0, std::multiplies<double>());
}

FlopCounter::FlopCounter(ModuleOp imported,
                         function_ref<Size(const Size &)> substitute) {
  imported.walk([&](Operation *op) {
    Sizes factors = listFactors(op);
    if (factors.empty())
      return;
    isAnyVarying |= isVarying(factors);
    Share &share = shares[op->getLoc()];
    share.atBounds += multiplyBounds(factors);
    for (Size &factor : factors) {
      Size known = substitute(factor);
      share.exact &= known.isFixed();
      factor = std::max<int64_t>(known.lowest(), 0);
    }
    share.actual += multiplyBounds(factors);
  });
}

FlopCount FlopCounter::countProduct(Location loc, double multiplyAdds) const {
  FlopCount count{2 * multiplyAdds};
  if (isAnyVarying && multiplyAdds > 0) {
    Share share{.exact = false};
    loc->walk([&](Location part) {
      share = shares.lookup_or(part, share);
      return shares.contains(part) ? WalkResult::interrupt()
                                   : WalkResult::advance();
    });
    count = {
        std::round(count.flops * share.actual / std::max(share.atBounds, 1.0)),
        share.exact};
  }
  count.byNode[getNodeNames(loc).front()] = count.flops;
  return count;
}

FlopCount FlopCounter::countOp(Operation *op) const {
  if (Sizes factors = listFactors(op); !factors.empty())
    return countProduct(op->getLoc(), multiplyBounds(factors));
  if (auto branch = dyn_cast<IfOp>(op)) {
    FlopCount a = count(branch.getThenBody());
    FlopCount b = count(branch.getElseBody());
    return {std::min(a.flops, b.flops),
            a.exact && b.exact && a.flops == b.flops};
  }
  if (auto loop = dyn_cast<ForOp>(op))
    if (std::optional<HostTensor> trips = getConstant(loop.getCount())) {
      double times = std::max(trips->getFloat(0), 0.0);
      FlopCount total = count(loop.getBody());
      total.flops *= times;
      for (auto &node : total.byNode)
        node.second *= times;
      return total;
    }
  return {0, llvm::all_of(op->getRegions(), [&](Region &body) {
            FlopCount inner = count(body);
            return inner.exact && inner.flops == 0;
          })};
}

FlopCount FlopCounter::count(Region &body) const {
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
