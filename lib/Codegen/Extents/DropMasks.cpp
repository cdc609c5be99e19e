//===- DropMasks.cpp - Removes the masks that no reader notices -----------===//

#include "Extents/OpExtents.h"
#include "Lower/Rewriting.h"

#include "gcomp/Codegen/Passes.h"

namespace gcomp {
#define GEN_PASS_DEF_DROPMASKS
#include "gcomp/Codegen/Passes.h.inc"
} // namespace gcomp

using namespace mlir;
using namespace gcomp;
using namespace gcomp::exec;
using namespace gcomp::graph;

/// A panel this deep stays in the first-level cache.
constexpr int64_t maxTurnedSteps = 256;

/// So many rows are a tile or two, as are the queries of heads that share keys.
constexpr int64_t maxFewRows = 12;

/// Ends the sums of `product` where masks make both of its operands zero.
static void stopAtMask(ContractionOp product) {
  // A tile takes the rows of a group in one step.
  if (product.getGroup() > 1 || product->getNumOperands() > 2)
    return;
  Value left = product.getLeft();
  Value right = product.getRight();
  Extents terms = findTerms(left, ScalarOp::Add).perAxis(shapeOf(left)).back();
  terms.widen(findTerms(right, ScalarOp::Add)
                  .perAxis(shapeOf(right))[rankOf(right) - 2]);
  const Count *count = terms.find(product.getK());
  if (!count || count->terms.size() > 1)
    return;
  const Count::Term &term = count->terms.front();
  if (term.divisor > 1 || term.offset != 0 || term.scale >= product.getK())
    return;
  GraphBuilder b(product);
  product.getLeftMutable().assign(StopOp::create(
      b, left.getType(), left, createReshape(b, term.size, {}), term.scale));
}

/// Whether the rows of `product` may be few while its right operand is large,
/// as when a token attends to a cache. Copying that would then take longer than
/// the product.
static bool mayHaveFewRows(ContractionOp product, const Extents &needed) {
  SmallVector<Extents> axes = needed.perAxis(shapeOf(product));
  Extents own = axes[1];
  for (const Extents &other : {axes[2], findTerms(product)})
    for (const Extent &extent : other.list())
      own.keepSizes(
          [&](Value size) { return size != extent.count.terms.front().size; });
  bool areFew = product.getM() <= maxFewRows && !axes[2].isWhole();
  return (areFew || !own.isWhole()) && product->getNumOperands() == 2 &&
         isFloat(elementOf(product.getRight()));
}

/// Undoes the copy into panels that `pack-weights` has made of a right operand.
static void unpack(ContractionOp product) {
  auto copy = product.getRight().getDefiningOp<CopyOp>();
  if (!copy || !product.getPanels() || product.getGroup() > 1 ||
      shapeOf(copy)[1] * product.getPitch() != product.getN())
    return;
  GraphBuilder b(product);
  product.getRightMutable().assign(createView(
      b, copy.getSource(), StridedMap::transpose(shapeOf(copy), {0, 2, 1, 3}),
      {product.getBatch(), product.getK(), product.getN()}));
  product.removePanelsAttr();
}

/// Whether the right operand is a view whose columns are dense, and short.
static bool canReadColumns(ContractionOp product) {
  auto view = product.getRight().getDefiningOp<ViewOp>();
  return view && !product.getPanels() && product.getK() <= maxTurnedSteps &&
         view.getMap().innerStride() > 1 &&
         view.getMap().innerSize() == product.getN() &&
         view.getStrides().size() > 1 &&
         view.getStrides().drop_back().back() == 1;
}

/// Whether the `needed` part of the result of `mask` is all its operand's.
static bool isIdle(MaskOp mask, const Extents &needed) {
  Extents own = extentsOf(mask);
  return own.isWhole() ? !mask.getFill() : needed.isWithin(own);
}

static void visit(Block &block, NeededParts &parts,
                  SmallVectorImpl<ContractionOp> &withFewRows) {
  for (Operation &op : llvm::reverse(block)) {
    if (isa<TensorOp>(op) && !parts.isUsed(op.getResult(0)))
      continue;
    for (Region &region : op.getRegions())
      visit(region.front(), parts, withFewRows);
    if (auto product = dyn_cast<ContractionOp>(op)) {
      stopAtMask(product);
      if (mayHaveFewRows(product, parts.lookup(product))) {
        unpack(product);
        withFewRows.push_back(product);
      }
    }
    for (OpOperand &operand : op.getOpOperands()) {
      Extents needed = parts.forUse(operand);
      while (auto mask = operand.get().getDefiningOp<MaskOp>()) {
        if (!isIdle(mask, needed))
          break;
        operand.set(mask.getX());
      }
      parts.note(operand.get(), needed);
    }
  }
}

static Value mergeViews(GraphBuilder &b, Operation *op) {
  auto view = dyn_cast<ViewOp>(op);
  return view && view.getSource().getDefiningOp<ViewOp>()
             ? createView(b, view.getSource(), view.getMap(), shapeOf(view))
             : Value();
}

namespace {
struct DropMasks : gcomp::impl::DropMasksBase<DropMasks> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (!module.walk([](MaskOp) { return WalkResult::interrupt(); })
             .wasInterrupted())
      return;
    SmallVector<ContractionOp> withFewRows;
    for (auto function : module.getOps<func::FuncOp>()) {
      NeededParts parts;
      visit(function.front(), parts, withFewRows);
    }
    if (failed(rewriteTensorOps(module, mergeViews)))
      return signalPassFailure();
    for (ContractionOp product : withFewRows)
      if (canReadColumns(product))
        product->setAttr(readsColumnsAttr, UnitAttr::get(&getContext()));
  }
};
} // namespace
