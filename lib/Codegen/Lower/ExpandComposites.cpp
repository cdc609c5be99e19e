//===- ExpandComposites.cpp - Composite ops as primitives -----------------===//

#include "KernelOps.h"
#include "Lower/Rewriting.h"
#include "Lower/Trees.h"
#include "Lower/Windows.h"

#include "gcomp/Codegen/Passes.h"
#include "gcomp/Dialect/Exec/ExecOps.h"

#include "llvm/ADT/TypeSwitch.h"

namespace gcomp {
#define GEN_PASS_DEF_EXPANDCOMPOSITES
#include "gcomp/Codegen/Passes.h.inc"
} // namespace gcomp

using namespace mlir;
using namespace gcomp;
using namespace gcomp::graph;

/// A kernel takes a pointer for each piece, and has a loop nest for it.
constexpr size_t maxConcatPieces = 32;

static bool isEmpty(Value value) { return countOf(value) == 0; }

/// The mask that leaves dead elements out of a softmax, or null.
static exec::MaskOp findMask(SoftmaxOp op) {
  auto hides = [](exec::MaskOp mask) {
    std::optional<HostTensor> fill =
        mask.getFill() ? getConstant(mask.getFill()) : std::nullopt;
    return fill && fill->getFloat(0) == -INFINITY;
  };
  auto mask = op.getX().getDefiningOp<exec::MaskOp>();
  for (; mask && hides(mask); mask = mask.getX().getDefiningOp<exec::MaskOp>())
    if (mask.getAxis() == resolveAxis(op.getAxis(), rankOf(op)))
      return mask;
  return {};
}

static Value expandSoftmax(GraphBuilder &b, SoftmaxOp op) {
  // Said by a mask, the zeros let each pass over a row end early.
  exec::MaskOp mask = findMask(op);
  auto zeroDead = [&](Value x) -> Value {
    if (!mask)
      return x;
    return exec::MaskOp::create(b, x, mask.getCount(),
                                b.scalar(elementOf(x), 0), mask.getAxis());
  };
  return computeWide(b, op.getX(), [&](Value x) {
    int64_t axis = op.getAxis();
    Value powers =
        zeroDead(b.exp(b.sub(x, b.reduce(ScalarOp::Max, x, axis, true))));
    // The sum is at least 1, so its reciprocal cannot overflow.
    return b.mul(powers, b.div(1, b.sum(powers, axis, true)));
  });
}

static Value expandMean(GraphBuilder &b, ReduceMeanOp op) {
  Value x = op.getX();
  Type element = elementOf(x);
  int64_t count = countOf(x) / countOf(op);
  if (count == 0)
    return b.splatLike(op, std::nan(""));
  // The count may not fit a narrow integer.
  x = isFloat(element)      ? widen(b, x)
      : isUnsigned(element) ? b.cast(x, b.getIntegerType(64, false))
                            : b.cast(x, b.getI64Type());
  return b.cast(b.div(b.sum(x, op.getReducedAxes(), op.getKeepdims()), count),
                element);
}

static Value expandReduction(GraphBuilder &b, ReduceOp op) {
  Value x = op->getOperand(0);
  if (isEmpty(x))
    return b.broadcast(
        b.constant(neutralElement(op.getCombiner(), elementOf(x))),
        shapeOf(op->getResult(0)));
  if (!isHalf(elementOf(x)))
    return {};
  return computeWide(b, x, [&](Value wide) {
    return b.reduce(op.getCombiner(), wide, op.getReducedAxes(),
                    op.getKeepdims());
  });
}

/// A scatter that adds many updates to each element does so in a wider type.
static Value expandScatter(GraphBuilder &b, ScatterOp op) {
  if (op.getCombiner() != ScalarOp::Add)
    return {};
  Type element = elementOf(op);
  Type wide = runningType(ScalarOp::Add, element,
                          countOf(op.getUpdates()) / countOf(op));
  if (!wide.isF64() || wide == element)
    return {};
  return b.cast(b.scatter(b.cast(op.getData(), wide), op.getIndices(),
                          b.cast(op.getUpdates(), wide), op.getAxis(), "add"),
                element);
}

static Value expandConcat(GraphBuilder &b, ConcatOp op) {
  SmallVector<Value> pieces(op.getInputs());
  llvm::erase_if(pieces, isEmpty);
  while (pieces.size() > maxConcatPieces) {
    SmallVector<Value> joined;
    for (size_t i = 0; i < pieces.size(); i += maxConcatPieces)
      joined.push_back(
          b.concat(ArrayRef(pieces).drop_front(i).take_front(maxConcatPieces),
                   op.getAxis()));
    pieces = std::move(joined);
  }
  return b.concat(pieces, op.getAxis());
}

/// The result of an op with an empty operand, if it takes no kernel of the op's
/// own. What is left must report a bad index.
static Value expandEmptyOperand(GraphBuilder &b, Operation *op) {
  Value result = op->getResult(0);
  return TypeSwitch<Operation *, Value>(op)
      .Case<MatmulOp, ConvOp, SumPoolOp, exec::ReadBlockOp>(
          [&](Operation *) { return b.splatLike(result, 0); })
      .Case([&](MaxPoolOp) {
        return b.broadcast(
            b.constant(neutralElement(ScalarOp::Max, elementOf(result))),
            shapeOf(result));
      })
      .Case([&](PadOp pad) {
        return b.broadcast(pad.getValue(), shapeOf(result));
      })
      .Case<ScatterOp, DynamicUpdateSliceOp, exec::WriteBlockOp>(
          [&](Operation *) { return op->getOperand(0); })
      .Default(Value());
}

/// Without `costs` to weigh it by, Winograd's algorithm is not used.
static Value expand(GraphBuilder &b, Operation *op, const CostModel *costs) {
  if (isa<ConstantOp>(op))
    return {};
  if (isEmpty(op->getResult(0)))
    return b.splatLike(op->getResult(0), 0);
  if (llvm::any_of(op->getOperands(), isEmpty))
    if (Value result = expandEmptyOperand(b, op))
      return result;
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](SoftmaxOp op) { return expandSoftmax(b, op); })
      .Case([&](ReduceMeanOp op) { return expandMean(b, op); })
      .Case([&](ReduceOp op) { return expandReduction(b, op); })
      .Case([&](ScatterOp op) { return expandScatter(b, op); })
      .Case([&](ConcatOp op) { return expandConcat(b, op); })
      .Case([&](TreeEnsembleOp op) { return expandTrees(b, op); })
      .Case([&](ConvOp op) {
        Value result = costs ? expandWinograd(b, op, *costs) : Value();
        return result ? result : expandConv(b, op);
      })
      .Case([&](MaxPoolOp op) {
        return expandPool(b, op, op.getGeometry(), ScalarOp::Max);
      })
      .Case([&](SumPoolOp op) {
        return expandPool(b, op, op.getGeometry(), ScalarOp::Add);
      })
      .Default(Value());
}

/// Checks that the passes before have left only what code generation knows.
static WalkResult checkExpandable(Operation *op) {
  bool ready = TypeSwitch<Operation *, bool>(op)
                   .Case([](ConvOp op) {
                     return op.getChannelsLast() ||
                            (shapeOf(op.getX())[1] == op.getGroups() &&
                             shapeOf(op)[1] == op.getGroups());
                   })
                   .Case([](ConvTransposeOp) { return false; })
                   .Default([](Operation *op) {
                     return llvm::all_of(op->getResultTypes(), isTensor) &&
                            !llvm::is_contained({"call", "grad", "grad_mode"},
                                                op->getName().stripDialect());
                   });
  if (ready)
    return WalkResult::advance();
  return op->emitOpError("must be lowered before code generation");
}

namespace {
struct ExpandComposites : gcomp::impl::ExpandCompositesBase<ExpandComposites> {
  using Base::Base;

  void runOnOperation() override {
    CostModel costs(*machine);
    if (getOperation().walk(checkExpandable).wasInterrupted() ||
        failed(rewriteTensorOps(
            getOperation(), [&](GraphBuilder &b, Operation *op) {
              return expand(b, op, winograd ? &costs : nullptr);
            })))
      signalPassFailure();
  }
};
} // namespace
