//===- SplitProducts.cpp - Deep products, a block of k at a time ----------===//
//
// A tile streams a whole panel of the right operand. If that does not fit the
// cache, every tile fetches it again. The blocks of k then become a batch of
// shallow products, which threads can share too, and their results are summed.
//
//===----------------------------------------------------------------------===//

#include "CostModel.h"
#include "Lower/Rewriting.h"

#include "gcomp/Codegen/Passes.h"

namespace gcomp {
#define GEN_PASS_DEF_SPLITPRODUCTS
#include "gcomp/Codegen/Passes.h.inc"
} // namespace gcomp

using namespace mlir;
using namespace gcomp;
using namespace gcomp::exec;
using namespace gcomp::graph;

/// In a shallower block, storing the sums takes a notable share of the time.
constexpr int64_t minDepth = 256;

/// The steps of k in a block, or 0 to leave the product whole.
static int64_t chooseDepth(ContractionOp op, const CostModel &costs) {
  Type element = elementOf(op.getRight());
  int64_t k = op.getK();
  int64_t bytes = elementBytes(element);
  int64_t cache = costs.machine.cacheBytes;
  int64_t width = costs.panelWidth(element, k, op.getN());
  if (op.hasBlocks() || op.getM() <= costs.machine.tileRows / 2 ||
      k * width * bytes <= cache)
    return 0;
  // Both operands of a block stay in cache, or else a panel does.
  int64_t depth = cache / 2 / ((op.getM() + op.getN()) * bytes);
  if (depth < minDepth)
    depth = cache / 2 / (width * bytes);
  // The blocks' sums must not take more memory than the operands.
  if (op.getM() * op.getN() > depth * (op.getM() + op.getN()))
    return 0;
  depth -= depth % op.getGroup();
  for (int64_t even = depth; even > depth / 2; even -= op.getGroup())
    if (k % even == 0)
      return even;
  return depth;
}

/// `count` blocks of `depth` along `axis`, from `first`, each as one of a
/// batch.
static Value viewBlocks(GraphBuilder &b, Value x, int64_t axis, int64_t first,
                        int64_t count, int64_t depth) {
  Shape shape(shapeOf(x));
  Shape strides = rowMajorStrides(shape);
  int64_t unit = strides[axis];
  shape[axis] = depth;
  Shape sizes = shape;
  sizes.insert(sizes.begin() + 1, count);
  strides.insert(strides.begin() + 1, depth * unit);
  shape.front() *= count;
  return createView(b, x, {sizes, strides, first * unit}, shape);
}

/// Whether a view has merged with those that it reads. If not, each step of k
/// would take a division.
static bool hasMerged(Value x) {
  auto view = x.getDefiningOp<ViewOp>();
  return !view || !view.getSource().getDefiningOp<ViewOp>();
}

static Value split(GraphBuilder &b, ContractionOp op, int64_t depth) {
  auto sumBlocks = [&](int64_t first, int64_t count, int64_t size) -> Value {
    Value left = viewBlocks(b, op.getLeft(), 2, first, count, size);
    Value right = viewBlocks(b, op.getRight(), op.getPanels() ? 2 : 1, first,
                             count, size);
    Shape shape = {op.getBatch() * count, op.getM(), op.getN()};
    if (!hasMerged(left) || !hasMerged(right) || !isValidShape(shape))
      return {};
    Value sums = ContractionOp::create(
        b, RankedTensorType::get(shape, op.getAccumulator()), left, right,
        op.getAccumulator(), op.getPanelsAttr());
    if (count > 1)
      sums = b.sum(
          createReshape(b, sums, {op.getBatch(), count, op.getM() * op.getN()}),
          1);
    return createReshape(b, sums, shapeOf(op));
  };
  int64_t rest = op.getK() % depth;
  Value total = sumBlocks(0, op.getK() / depth, depth);
  if (total && rest > 0) {
    Value last = sumBlocks(op.getK() - rest, 1, rest);
    total = last ? b.add(total, last) : Value();
  }
  return total ? b.cast(total, elementOf(op)) : Value();
}

namespace {
struct SplitProducts : gcomp::impl::SplitProductsBase<SplitProducts> {
  using Base::Base;

  void runOnOperation() override {
    CostModel costs(*machine);
    auto rewrite = [&](GraphBuilder &b, Operation *op) {
      auto product = dyn_cast<ContractionOp>(op);
      int64_t depth = product ? chooseDepth(product, costs) : 0;
      return depth ? split(b, product, depth) : Value();
    };
    if (failed(rewriteTensorOps(getOperation(), rewrite)))
      signalPassFailure();
  }
};
} // namespace
