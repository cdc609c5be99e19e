//===- CheckLayers.cpp - The results of layers as outputs -----------------===//

#include "CheckLayers.h"

#include "gcomp/Dialect/Graph/Types.h"
#include "gcomp/Support/Limits.h"
#include "gcomp/Support/Locations.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

/// A check holds a few times this much, which a small machine still has.
constexpr int64_t maxExposedBytes = int64_t{512} << 20;

/// What depends on weights alone stays out, so that it is still folded.
static SmallVector<Value> findLayerResults(func::FuncOp entry) {
  DenseSet<Value> varying(llvm::from_range, entry.getArguments());
  SmallVector<Value> results;
  for (Operation &op : entry.front()) {
    if (op.getNumRegions() == 0 &&
        llvm::none_of(op.getOperands(),
                      [&](Value value) { return varying.contains(value); }))
      continue;
    for (Value result : op.getResults()) {
      varying.insert(result);
      bool leavesNode = llvm::any_of(result.getUsers(), [&](Operation *user) {
        return user->getLoc() != op.getLoc();
      });
      if (leavesNode && isTensor(result.getType()))
        results.push_back(result);
    }
  }
  return results;
}

std::vector<std::string> exposeLayers(func::FuncOp entry, size_t first) {
  // One buffer may go to the sizes.
  int64_t room =
      limits::maxBuffers - 1 - entry.getNumArguments() - entry.getNumResults();
  int64_t bytes = 0;
  std::vector<std::string> names;
  SmallVector<Value> exposed;
  SmallVector<Value> results = findLayerResults(entry);
  for (Value result : ArrayRef(results).drop_front(first)) {
    if (std::ssize(exposed) >= room || bytes > maxExposedBytes)
      break;
    bytes += tensorBytes(typeOf(result));
    exposed.push_back(result);
    names.push_back(getNodeNames(result.getLoc()).front());
  }

  Operation *end = entry.front().getTerminator();
  SmallVector<unsigned> positions(exposed.size(), entry.getNumResults());
  end->insertOperands(end->getNumOperands(), exposed);
  // It fails only for types that are no function's.
  (void)entry.insertResults(positions, ValueRange(exposed).getTypes(), {});
  return names;
}

} // namespace gcomp
