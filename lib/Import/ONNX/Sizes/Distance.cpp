//===- Distance.cpp - The length between two run-time bounds --------------===//

#include "Distance.h"

#include "../GraphImporter.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

std::optional<Size> findDistance(NodeBuilder &n, Value distances,
                                 int64_t position) {
  std::optional<Size> size = n.findSize(distances, position);
  if (size || n.failed() || !SizeAnalysis::isShort(distances))
    return size;
  size = n.getImporter().getAnalysis().guess(distances, position).getExact();
  if (size)
    n.checkSizes(n.eq(n.elementAt(distances, position),
                      n.number(*size, elementOf(distances))),
                 "bounds that do not overflow");
  return size;
}

} // namespace gcomp::onnx
