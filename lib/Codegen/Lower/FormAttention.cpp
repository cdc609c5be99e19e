//===- FormAttention.cpp - Two products and a softmax as one op -----------===//

#include "Lower/Rewriting.h"

#include "gcomp/Codegen/Passes.h"
#include "gcomp/Dialect/Exec/SizeOps.h"
#include "gcomp/Dialect/Graph/ElementwiseOps.h"
#include "gcomp/Dialect/Graph/Evaluator.h"
#include "gcomp/Dialect/Graph/TensorOps.h"
#include "gcomp/Support/Remarks.h"

namespace gcomp {
#define GEN_PASS_DEF_FORMATTENTION
#include "gcomp/Codegen/Passes.h.inc"
} // namespace gcomp

using namespace mlir;
using namespace gcomp;
using namespace gcomp::graph;

/// Queries lie in the lanes of a vector. Fewer are faster as plain products.
constexpr int64_t minRows = 3;
/// The queries and the sums of a unit then stay in the first-level cache.
constexpr int64_t maxHeadSize = 256;

namespace {
/// The parts of `exec.attention`, each in the shape that the graph gives it.
struct Parts {
  /// Gives why the scores under `softmax` do not have that form, or "".
  /// Nothing reads the result in the rows that `cleared` marks.
  StringRef match(GraphBuilder &b, SoftmaxOp softmax, Value cleared);
  bool matchKept(GraphBuilder &b, Value keep);
  bool matchTable(GraphBuilder &b, Value mask, double open, double hidden);
  void narrow(GraphBuilder &b, Value from, Value to);

  MatmulOp scores;
  Value count, first, last, bias;
  /// A flag for each key, which is false if no query sees it.
  Value present;
  double scale = 1, softcap = 0;
};
} // namespace

/// The op that gives `x`, if nothing else reads that.
template <typename Op>
static Op soleSource(Value x) {
  return x.hasOneUse() ? x.getDefiningOp<Op>() : Op();
}

/// Whether `x` has size 1 along its `nth` last axis, or lacks that.
static bool isRepeated(Value x, int64_t nth) {
  return rankOf(x) < nth || shapeOf(x)[rankOf(x) - nth] == 1;
}

/// `x` without a mask of zeros from `count` on along its `nth` last axis.
static Value stripZeros(Value x, Value count, int64_t nth) {
  auto mask = x.getDefiningOp<exec::MaskOp>();
  return mask && mask.getCount() == count &&
                 getSplatValue(mask.getFill()) == 0 &&
                 mask.getAxis() == rankOf(x) - nth
             ? mask.getX()
             : x;
}

/// Takes any constant factors and divisors off `x`, and gives their product.
static double stripFactors(Value &x) {
  for (double factor = 1;;) {
    Operation *op = x.hasOneUse() ? x.getDefiningOp() : nullptr;
    if (!isa_and_nonnull<MulOp, DivOp>(op))
      return factor;
    bool isSwapped = isa<MulOp>(op) && getSplatValue(op->getOperand(0));
    std::optional<double> number = getSplatValue(op->getOperand(!isSwapped));
    double next = !number          ? 0
                  : isa<MulOp>(op) ? factor * *number
                                   : factor / *number;
    if (!std::isnormal(static_cast<float>(next)) ||
        op->getOperand(isSwapped).getType() != x.getType())
      return factor;
    factor = next;
    x = op->getOperand(isSwapped);
  }
}

/// Whether `x` is 0, 1, 2 and so on.
static bool isRamp(Value x) {
  if (rankOf(x) != 1 || countOf(x) < 2 || !elementOf(x).isSignlessInteger(64))
    return false;
  std::optional<HostTensor> data = getConstant(x);
  return data ? llvm::all_of(llvm::seq(countOf(x)),
                             [&](int64_t i) { return data->getInt(i) == i; })
              : x.getDefiningOp<IotaOp>() != nullptr;
}

/// Adds the limits that are not null.
void Parts::narrow(GraphBuilder &b, Value from, Value to) {
  if (from)
    first = first ? b.max(first, from) : from;
  if (to)
    last = last ? b.min(last, to) : to;
}

/// Whether `keep` consists of ranges for each query and flags for each key.
bool Parts::matchKept(GraphBuilder &b, Value keep) {
  Operation *op = keep.getDefiningOp();
  if (isa_and_nonnull<AndOp>(op))
    return matchKept(b, op->getOperand(0)) && matchKept(b, op->getOperand(1));
  if (isa_and_nonnull<LeOp, GeOp>(op) && isRamp(op->getOperand(0)) &&
      isRepeated(op->getOperand(1), 1)) {
    Value limit = op->getOperand(1);
    narrow(b, isa<GeOp>(op) ? limit : Value(), isa<LeOp>(op) ? limit : Value());
    return true;
  }
  if (matchTable(b, keep, 1, 0))
    return true;
  if (!isRepeated(keep, 2))
    return false;
  present = present ? b.both(present, keep) : keep;
  return true;
}

/// Whether `mask` is known, and each of its rows is `hidden` but for one run of
/// `open` keys.
bool Parts::matchTable(GraphBuilder &b, Value mask, double open,
                       double hidden) {
  if (isRepeated(mask, 1) || countOf(mask) == 0)
    return false;
  std::optional<HostTensor> table = Evaluator().evaluate(mask);
  if (!table)
    return false;
  int64_t keys = shapeOf(mask).back();
  Shape firsts;
  Shape lasts;
  for (int64_t row = 0; row < countOf(mask); row += keys) {
    int64_t key = 0;
    auto skip = [&](double value) {
      while (key < keys && table->getFloat(row + key) == value)
        ++key;
      return key;
    };
    firsts.push_back(skip(hidden));
    lasts.push_back(skip(open) - 1);
    if (skip(hidden) < keys)
      return false;
  }
  Shape shape(shapeOf(mask));
  shape.back() = 1;
  narrow(b, b.reshape(b.indices(firsts), shape),
         b.reshape(b.indices(lasts), shape));
  return true;
}

/// Flags for the rows of `product` that its only user replaces, or null.
static Value findClearedRows(Value product) {
  auto select = product.hasOneUse() ? dyn_cast<SelectOp>(*product.user_begin())
                                    : SelectOp();
  return select && select->getOperand(2) == product &&
                 isRepeated(select->getOperand(0), 1)
             ? select->getOperand(0)
             : Value();
}

/// Whether `fill` is -inf in the rows that are not `cleared`.
static bool isHidden(Value fill, Value cleared) {
  auto select = fill.getDefiningOp<SelectOp>();
  if (select && select->getOperand(0) == cleared)
    fill = select->getOperand(2);
  return getSplatValue(fill) == -HUGE_VAL;
}

StringRef Parts::match(GraphBuilder &b, SoftmaxOp softmax, Value cleared) {
  Value x = softmax.getX();
  int64_t axis = rankOf(x) - 1;
  if (resolveAxis(softmax.getAxis(), rankOf(x)) != axis)
    return "its softmax is not along the keys";
  if (auto mask = soleSource<exec::MaskOp>(x);
      mask && mask.getAxis() == axis &&
      getSplatValue(mask.getFill()) == -HUGE_VAL) {
    count = mask.getCount();
    x = mask.getX();
  }
  if (auto select = soleSource<SelectOp>(x)) {
    Value cond = select->getOperand(0);
    bool hides = isHidden(select->getOperand(1), cleared);
    if (hides
            ? !matchTable(b, cond, 0, 1)
            : !isHidden(select->getOperand(2), cleared) || !matchKept(b, cond))
      return "its mask is not a range of keys for each query";
    x = select->getOperand(hides ? 2 : 1);
  }
  if (auto sum = soleSource<AddOp>(x)) {
    bool isSwapped = countOf(sum->getOperand(0)) < countOf(sum->getOperand(1));
    Value added = sum->getOperand(!isSwapped);
    x = sum->getOperand(isSwapped);
    if (isRepeated(added, 2))
      bias = added;
    else if (!matchTable(b, added, 0, -HUGE_VAL))
      return "what it adds to its scores differs between queries";
  }
  if (!first && !last)
    return "every query sees every key, so there is nothing to skip";
  scale = stripFactors(x);
  if (auto cap = soleSource<TanhOp>(x)) {
    x = cap->getOperand(0);
    softcap = std::exchange(scale, stripFactors(x));
  }
  scores = soleSource<MatmulOp>(x);
  if (!scores || x.getType() != softmax.getType() ||
      rankOf(scores.getA()) < 2 || rankOf(scores.getB()) < 2)
    return "its scores are not a scaled product that nothing else reads";
  return "";
}

static StringRef refuseSizes(MatmulOp scores, MatmulOp op) {
  ArrayRef<int64_t> shape = shapeOf(scores);
  if (!elementOf(op).isF32() || countOf(op) == 0 ||
      countOf(scores.getB()) == 0 || rankOf(op.getB()) < 2 ||
      shape.drop_back() != shapeOf(op).drop_back() ||
      !llvm::isInt<32>(shape.back()))
    return "its operands are not batches of f32 matrices";
  if (getConstant(scores.getB()) || getConstant(op.getB()))
    return "its keys or values are constant, and can be packed";
  if (shape[shape.size() - 2] < minRows)
    return "it has too few queries to fill a vector";
  if (std::max(shapeOf(scores.getA()).back(), shapeOf(op).back()) > maxHeadSize)
    return "its heads are too large";
  return "";
}

static Value build(GraphBuilder &b, const Parts &parts, MatmulOp op) {
  MatmulOp scores = parts.scores;
  ArrayRef<int64_t> batch = shapeOf(op).drop_back(2);
  // `x` as a batch of matrices, or of the vectors `kept`.
  auto arrange = [&](Value x, ArrayRef<int64_t> matrix,
                     ArrayRef<int64_t> kept) {
    auto prepend = [](ArrayRef<int64_t> front, ArrayRef<int64_t> back) {
      return llvm::to_vector(llvm::concat<const int64_t>(front, back));
    };
    return b.reshape(b.broadcast(x, prepend(batch, matrix)),
                     prepend(product(batch), kept.empty() ? matrix : kept));
  };
  auto matrices = [&](Value x) {
    return arrange(x, shapeOf(x).take_back(2), {});
  };
  int64_t rows = shapeOf(op)[batch.size()];
  int64_t keys = shapeOf(scores).back();
  Value values = matrices(stripZeros(op.getB(), parts.count, 2));
  Value bias = parts.bias ? arrange(parts.bias, {1, keys}, keys) : Value();
  if (parts.present)
    bias = b.select(arrange(parts.present, {1, keys}, keys),
                    bias ? bias : b.scalar(b.getF32Type(), 0), -HUGE_VAL);
  Value result = exec::AttentionOp::create(
      b, typeOf(op).clone({product(batch), rows, shapeOf(op).back()}),
      matrices(scores.getA()), b.transpose(matrices(scores.getB()), {0, 2, 1}),
      values, parts.count ? parts.count : b.index(keys),
      arrange(parts.first ? parts.first : b.index(0), {rows, 1}, rows),
      arrange(parts.last ? parts.last : b.index(keys), {rows, 1}, rows), bias,
      b.getF32FloatAttr(static_cast<float>(parts.scale)),
      b.getF32FloatAttr(static_cast<float>(parts.softcap)));
  return b.reshape(result, shapeOf(op));
}

static Value formAttention(GraphBuilder &b, Operation *user) {
  auto op = dyn_cast<MatmulOp>(user);
  if (!op)
    return {};
  Value weights = exec::stripMasks(op.getA());
  auto slice = weights.getDefiningOp<SliceOp>();
  auto softmax =
      (slice ? slice->getOperand(0) : weights).getDefiningOp<SoftmaxOp>();
  if (!softmax)
    return {};
  Parts parts;
  StringRef reason = slice ? "it uses only some of its weights, as with sinks"
                           : parts.match(b, softmax, findClearedRows(op));
  if (reason.empty() && (!op.getA().hasOneUse() || !softmax->hasOneUse() ||
                         stripZeros(op.getA(), parts.count, 1) != softmax))
    reason = "its weights have another use";
  if (reason.empty())
    reason = refuseSizes(parts.scores, op);
  if (reason.empty())
    return build(b, parts, op);
  remarkMissed(op.getLoc(), "form-attention",
               "attention stays two products: {0}", reason);
  return {};
}

namespace {
struct FormAttention : gcomp::impl::FormAttentionBase<FormAttention> {
  void runOnOperation() override {
    if (failed(rewriteTensorOps(getOperation(), formAttention)))
      signalPassFailure();
  }
};
} // namespace
