//===- FewRows.cpp - Products that should not copy an operand -------------===//

#include "Extents/FewRows.h"

#include "gcomp/Dialect/Graph/GraphBuilder.h"

using namespace mlir;
using namespace gcomp::exec;
using namespace gcomp::graph;

namespace gcomp {

/// So many rows are a tile or two, as are the queries of heads that share keys.
constexpr int64_t maxFewRows = 12;
/// A turned panel this deep stays in the first-level cache, and rows this long
/// lie close enough to be read without one.
constexpr int64_t maxShortSide = 256;

static bool mayHaveFewRows(ContractionOp product, const Extents &needed) {
  SmallVector<Extents> axes = needed.perAxis(shapeOf(product));
  if (product.getM() <= maxFewRows && !axes[2].isWhole())
    return true;
  // A size that limits the right operand too keeps the two in proportion.
  Extents rows = axes[1];
  for (const Extents &other : {axes[2], findTerms(product)})
    for (const Extent &extent : other.list())
      rows.keepSizes(
          [&](Value size) { return size != extent.count.terms.front().size; });
  return !rows.isWhole();
}

/// The right operand as it was before any copy into panels; null for weights.
static Value findMatrix(ContractionOp product) {
  if (!product.getPanels())
    return product.getRight();
  auto copy = product.getRight().getDefiningOp<CopyOp>();
  if (!copy || product.getGroup() > 1 ||
      shapeOf(copy)[1] * product.getPitch() != product.getN())
    return {};
  GraphBuilder b(product);
  return createView(b, copy.getSource(),
                    StridedMap::transpose(shapeOf(copy), {0, 2, 1, 3}),
                    {product.getBatch(), product.getK(), product.getN()});
}

static bool hasDenseColumns(Value matrix) {
  auto view = matrix.getDefiningOp<ViewOp>();
  return view && view.getStrides().size() > 1 && view.getStrides().back() > 1 &&
         view.getSizes().back() == shapeOf(matrix).back() &&
         view.getStrides().drop_back().back() == 1;
}

void avoidCopyForFewRows(ContractionOp product, const Extents &needed) {
  if (product.hasBlocks() || !isFloat(elementOf(product.getRight())) ||
      !mayHaveFewRows(product, needed))
    return;
  Value matrix = findMatrix(product);
  if (!matrix)
    return;
  bool turns = hasDenseColumns(matrix);
  if ((turns ? product.getK() : product.getN()) > maxShortSide)
    return;
  product.getRightMutable().assign(matrix);
  product.removePanelsAttr();
  if (turns)
    product->setAttr(readsColumnsAttr, UnitAttr::get(product.getContext()));
}

} // namespace gcomp
