//===- CostModel.cpp - How long code takes on a machine -------------------===//

#include "CostModel.h"

#include "gcomp/Codegen/Program.h"
#include "gcomp/Dialect/Exec/SizeOps.h"
#include "gcomp/Dialect/Graph/ScalarClass.h"

#include "gcomp/Dialect/Graph/TensorOps.h"

using namespace mlir;
using namespace gcomp::exec;
using namespace gcomp::graph;
using llvm::divideCeilSigned;

namespace gcomp {

/// A division, a square root or a conversion.
constexpr int64_t divisionSlots = 4;
/// A comparison and a blend.
constexpr int64_t maskSlots = 2;
/// An elementary function, such as `exp`.
constexpr int64_t functionSlots = 16;
/// Putting one item of a sort in its place.
constexpr int64_t sortedSlots = 64;
/// A vector through one of Winograd's transforms, with its load and store.
constexpr int64_t winogradSlots = 20;
/// One step of one walk through a tree.
constexpr int64_t stepSlots = 4;
/// Among more vectors of columns, a slow last one hardly counts.
constexpr int64_t maxUnevenVectors = 16;
/// A core's share of the shared cache is as large as this many private ones.
constexpr int64_t privateCachesShared = 4;
/// Only the first tile of a block waits for memory; this makes that a small
/// part.
constexpr int64_t rowsToHideMemory = 96;
/// A tile of weights in blocks needs registers for the sums of a block, and
/// rows enough to pay for decoding.
constexpr int64_t blockedVectors = 2;

int64_t evenPart(int64_t total, int64_t limit) {
  return divideCeilSigned(total, divideCeilSigned(total, limit));
}

int64_t elementwiseSlots(Operation *op) {
  if (isa<MaskOp>(op))
    return maskSlots;
  auto elementwise = dyn_cast<ElementwiseOp>(op);
  if (!elementwise)
    return 0;
  ScalarOp kind = elementwise.getScalarOp();
  if (kind == ScalarOp::Pow || kind == ScalarOp::Rem ||
      classOf(kind) == ScalarClass::Elementary)
    return functionSlots;
  bool converts = isHalf(elementOf(op->getResult(0))) || kind == ScalarOp::Cast;
  return converts || kind == ScalarOp::Div || kind == ScalarOp::Sqrt
             ? divisionSlots
             : 1;
}

int64_t elementwiseSlots(Block &body) {
  int64_t slots = 0;
  for (Operation &op : body)
    slots += elementwiseSlots(&op);
  return slots;
}

double CostModel::kernelSlots(KernelOp kernel) const {
  double slots = 0;
  double bytes = kernel.getUpdates() ? 0 : tensorBytes(kernel.getType());
  for (Operation &op : kernel.getBody().front().without_terminator()) {
    if (auto part = dyn_cast<KernelOp>(op)) {
      slots += kernelSlots(part);
      continue;
    }
    if (auto walks = dyn_cast<WalkTreesOp>(op))
      slots +=
          static_cast<double>(walks.getSteps()) * shapeOf(walks)[0] * stepSlots;
    Value result = op.getResult(0);
    int64_t each = elementwiseSlots(&op);
    if (isa<ContractionOp>(op))
      each = shapeOf(op.getOperand(0))[2];
    else if (isa<ReduceOp>(op))
      each = shapeOf(op.getOperand(0))[1];
    else if (auto attention = dyn_cast<AttentionOp>(op))
      each = attention.getKeyCount() *
             (attention.getDepth() + attention.getWidth() + functionSlots) /
             attention.getWidth();
    else if (isa<SortOp>(op))
      slots += static_cast<double>(countOf(result)) * sortedSlots;
    slots +=
        static_cast<double>(each) * countOf(result) / lanes(elementOf(result));
    // A slice or gather reads no more than it gives.
    bool readsAll =
        isa<AttentionOp, ContractionOp, ReduceOp, SortOp, WinogradOutputOp>(op);
    for (Value operand : op.getOperands().drop_front(
             kernel.getUpdates() && result == kernel.getRoot()))
      if (isa<BlockArgument>(operand))
        bytes +=
            std::min(countOf(operand), countOf(readsAll ? operand : result)) *
            elementBytes(elementOf(operand));
  }
  return std::max(slots, bytes / machine.sharedBytesPerSlot);
}

double CostModel::productSlots(Type element, double m, double k,
                               double n) const {
  return std::max<double>(m, machine.streamSlots) * k * n / lanes(element);
}

double CostModel::transformSlots(double count) const {
  return count * sizeof(float) / machine.vectorBytes * winogradSlots;
}

int64_t CostModel::rowsToHide(int64_t bytes) const {
  if (bytes <= machine.cacheBytes)
    return machine.tileRows;
  if (bytes <= privateCachesShared * machine.cacheBytes)
    return 2 * machine.tileRows;
  return rowsToHideMemory;
}

int64_t CostModel::panelWidth(Type element, int64_t k, int64_t n) const {
  // Every tile streams its whole panel, which should stay in cache meanwhile.
  auto fits = [&](int64_t vectors) {
    return staysCached(k * vectors * lanes(element) * elementBytes(element));
  };
  int64_t limit = fits(machine.tileVectors) ? machine.tileVectors : 2;
  int64_t vectors = divideCeilSigned(n, lanes(element));
  // A last panel of one vector has too few sums to fill the pipelines.
  if (limit == 2 && vectors % 2 == 1 && vectors % 3 != 1 &&
      vectors <= maxUnevenVectors &&
      machine.tileAccumulators / 3 * 2 >= machine.latencySlots && fits(3))
    limit = 3;
  return std::min(n, lanes(element) * evenPart(vectors, limit));
}

int64_t CostModel::tileColumns(ContractionOp product) const {
  Type element = elementOf(product.getRight());
  return product.hasBlocks()
             ? std::min(product.getN(), blockedVectors * lanes(element))
             : panelWidth(element, product.getK(), product.getN());
}

int64_t CostModel::storedLanes(Type element) const {
  return machine.sharesWeights ? vectorLanes(bufferAlignment, element)
                               : lanes(element);
}

} // namespace gcomp
