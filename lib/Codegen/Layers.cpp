//===- Layers.cpp - The model's own names for a kernel --------------------===//

#include "gcomp/Codegen/Layers.h"

#include "gcomp/Dialect/Exec/ExecOps.h"
#include "gcomp/Support/Locations.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace gcomp::exec;
using namespace gcomp::graph;

namespace gcomp {

/// Enough for the kernels of attention, and still a name that fits a line.
constexpr size_t maxNamedLayers = 4;

static bool setsLoops(Operation *op) {
  return llvm::any_of(std::array{FusionKind::Anchor, FusionKind::Standalone,
                                 FusionKind::Reduction, FusionKind::Update},
                      [&](FusionKind kind) { return fusesAs(op, kind); });
}

static double workOf(Operation *op) {
  if (auto product = dyn_cast<ContractionOp>(op))
    return static_cast<double>(countOf(product)) * product.getK();
  return static_cast<double>(countOf(fusesAs(op, FusionKind::Reduction)
                                         ? op->getOperand(0)
                                         : op->getResult(0)));
}

/// The last op that does more than put the result in its place. Layouts and
/// padding come from the layer that reads it.
static Operation *findProducer(KernelOp kernel) {
  for (Operation &op : llvm::reverse(kernel.getBody().front()))
    if (fusesAs(&op, FusionKind::Elementwise))
      return &op;
  return kernel.getRoot().getDefiningOp();
}

SmallVector<Layer> listLayers(Operation *kernel) {
  SmallVector<Layer> layers;
  auto add = [&](Operation *op, double work) {
    for (const std::string &name : getNodeNames(op->getLoc())) {
      Layer *known = llvm::find_if(
          layers, [&](const Layer &layer) { return layer.name == name; });
      if (known == layers.end())
        known = &layers.emplace_back(Layer{name});
      known->work += work;
    }
  };
  KernelOp last;
  kernel->walk([&](Operation *op) {
    if (setsLoops(op))
      add(op, workOf(op));
    else if (isa<KernelOp>(op) && (op != kernel || !last))
      last = cast<KernelOp>(op);
  });
  if (layers.empty())
    add(findProducer(last), 0);
  return layers;
}

std::string nameLayers(Operation *kernel) {
  SmallVector<std::string> names = llvm::map_to_vector(
      listLayers(kernel), [](const Layer &layer) { return layer.name; });
  if (size_t count = names.size(); count > maxNamedLayers) {
    names.truncate(maxNamedLayers);
    names.back() = std::to_string(count - maxNamedLayers + 1) + " more";
  }
  return llvm::join(names, " + ");
}

} // namespace gcomp
