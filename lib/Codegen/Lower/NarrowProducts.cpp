//===- NarrowProducts.cpp - Kernels widen in their registers --------------===//
//
// The ops of a graph take operands of one type, so a narrow one is cast first.
// Left at that, the wide tensor would be stored.
//
//===----------------------------------------------------------------------===//

#include "ByteProducts.h"
#include "Lower/Rewriting.h"

#include "gcomp/Codegen/Passes.h"
#include "gcomp/Dialect/Graph/ControlOps.h"
#include "gcomp/Dialect/Graph/ElementwiseOps.h"
#include "gcomp/Dialect/Graph/HeldWeights.h"
#include "gcomp/Dialect/Graph/Quantize.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SmallVectorExtras.h"

namespace gcomp {
#define GEN_PASS_DEF_NARROWPRODUCTS
#include "gcomp/Codegen/Passes.h.inc"
} // namespace gcomp

using namespace mlir;
using namespace gcomp;
using namespace gcomp::exec;
using namespace gcomp::graph;

/// Each tensor that products read as bf16, and its cast.
using Roundings = llvm::MapVector<Value, Value>;

/// The bytes or halves that `value` is a cast of, beneath views and copies.
static Value narrowSourceOf(Value value) {
  while (isa_and_nonnull<ViewOp, CopyOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  auto cast = value.getDefiningOp<CastOp>();
  if (!cast)
    return {};
  Type from = elementOf(cast.getX());
  Type to = elementOf(cast);
  bool isExact = isByte(from) ? to.isF32() || to.isSignlessInteger(32)
                              : isHalf(from) && to.isF32();
  return isExact ? cast.getX() : Value();
}

/// The views and copies that lead to `value`, on another `source`.
static Value viewAlike(GraphBuilder &b, Value value, Value source) {
  if (auto copy = value.getDefiningOp<CopyOp>()) {
    Value x = viewAlike(b, copy.getSource(), source);
    return CopyOp::create(b, x.getType(), x);
  }
  auto view = value.getDefiningOp<ViewOp>();
  return view ? createView(b, viewAlike(b, view.getSource(), source),
                           view.getMap(), shapeOf(view))
              : source;
}

/// `x`, or a copy of it if its runs of `group` elements do not lie together.
static Value keepTogether(GraphBuilder &b, Value x, int64_t group) {
  for (Value part = x; auto view = part.getDefiningOp<ViewOp>();
       part = view.getSource())
    if (!view.isReshape() && (view.getMap().innerStride() != 1 ||
                              view.getMap().innerSize() % group != 0))
      return CopyOp::create(b, x.getType(), x);
  return x;
}

/// The cast goes beneath the ops that move elements, so that each is cast once.
static Value roundToBf16(GraphBuilder &b, Value value, Roundings &roundings) {
  Operation *op = value.getDefiningOp();
  if (std::optional<double> number = getSplatValue(value))
    return b.splat(b.getBF16Type(), shapeOf(value), *number);
  if (!isa_and_nonnull<ViewOp, CopyOp, PadOp>(op)) {
    GraphBuilder shared(value.getLoc(), value.getContext());
    shared.setInsertionPointAfterValue(value);
    Value &rounded = roundings[value];
    return rounded = rounded ? rounded : shared.cast(value, b.getBF16Type());
  }
  auto operands = llvm::map_to_vector(
      op->getOperands(), [&](Value x) { return roundToBf16(b, x, roundings); });
  Operation *copy = b.clone(*op);
  copy->setOperands(operands);
  copy->getResult(0).setType(typeOf(value).clone(b.getBF16Type()));
  return copy->getResult(0);
}

/// Whether `user` adds its operand, and only ReLUs take the sum.
static bool isResidual(Operation *user) {
  if (isa<ViewOp>(user))
    return llvm::all_of(user->getUsers(), isResidual);
  return isa<AddOp>(user) &&
         llvm::all_of(user->getUsers(), llvm::IsaPred<ReluOp>);
}

/// A residual from one ReLU to the next adds the `rounded` tensor too, so that
/// `wide` is never stored. Other sums may be states, which would lose their
/// small updates.
static void shareRounding(Value wide, Value rounded) {
  Operation *cast = rounded.getDefiningOp();
  auto isOther = [&](Operation *user) { return user != cast; };
  auto others = llvm::filter_to_vector(wide.getUsers(), isOther);
  if (wide == rounded || !wide.getDefiningOp<ReluOp>() ||
      !llvm::all_of(others, isResidual))
    return;
  for (Operation *user : others)
    user->replaceUsesOfWith(wide,
                            GraphBuilder(user).cast(rounded, elementOf(wide)));
}

/// Whether there is a loop, a state, or weights that serve twice as in an
/// unrolled loop. What looks like a residual may then be a state.
static bool mayRecur(Operation *root) {
  DenseSet<Value> seen;
  bool found = false;
  root->walk([&](Operation *op) {
    found |= isa<ForOp, WhileOp>(op);
    if (auto function = dyn_cast<func::FuncOp>(op))
      for (unsigned i : llvm::seq(function.getNumResults()))
        found |= function.getResultAttr(i, stateAttr) != nullptr;
    if (auto product = dyn_cast<ContractionOp>(op)) {
      Value weights = stripViews(product.getRight());
      found |= getConstant(weights) && !seen.insert(weights).second;
    }
  });
  return found;
}

static void narrowOperands(ContractionOp product, Roundings *roundings) {
  GraphBuilder b(product);
  Value weights = narrowSourceOf(product.getRight());
  if (weights && (getConstant(stripViews(weights)) ||
                  product.getAccumulator().isInteger()))
    product.getRightMutable().assign(viewAlike(b, product.getRight(), weights));

  Value left = product.getLeft();
  Type right = elementOf(product.getRight());
  Value bytes = narrowSourceOf(left);
  if (bytes && isByte(right) && isInteger(elementOf(left)))
    left = viewAlike(b, left, bytes);
  else if (roundings && right.isBF16() && product.getK() % 2 == 0)
    left = roundToBf16(b, left, *roundings);
  else if (!product.hasLeftBlocks())
    return;
  product.getLeftMutable().assign(
      keepTogether(b, left, bytesPerWord / elementBytes(elementOf(left))));
}

/// Windows read each byte several times, and widen it each time.
static void narrowWindows(ViewOp view) {
  Value bytes = narrowSourceOf(view.getSource());
  if (!bytes || !isByte(elementOf(bytes)) || !view.getMap().repeats() ||
      llvm::any_of(view->getUsers(), llvm::IsaPred<ContractionOp>))
    return;
  GraphBuilder b(view);
  view.replaceAllUsesWith(b.cast(viewAlike(b, view, bytes), elementOf(view)));
}

namespace {
struct NarrowProducts : gcomp::impl::NarrowProductsBase<NarrowProducts> {
  using Base::Base;

  void runOnOperation() override {
    bool roundsLeft = bf16 && !machine->bf16Dot.empty();
    Roundings roundings;
    getOperation().walk([&](ContractionOp product) {
      narrowOperands(product, roundsLeft ? &roundings : nullptr);
    });
    getOperation().walk(narrowWindows);
    HeldWeights(getOperation()).eraseDeadOps(getOperation());
    if (roundings.empty() || mayRecur(getOperation()))
      return;
    for (auto [wide, rounded] : roundings)
      shareRounding(wide, rounded);
  }
};
} // namespace
