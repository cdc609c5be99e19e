//===- OpExtents.cpp - What each op needs of its operands -----------------===//

#include "Extents/OpExtents.h"

#include "KernelOps.h"
#include "Lower/Rewriting.h"

#include "gcomp/Dialect/Graph/ControlOps.h"
#include "gcomp/Dialect/Graph/ElementwiseOps.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace gcomp::exec;
using namespace gcomp::graph;

namespace gcomp {

/// The first `count * scale + offset` of `size` positions. All kernels name a
/// size by the value that holds it outside them.
static Extents upTo(int64_t size, Value count, int64_t scale = 1,
                    int64_t offset = 0) {
  count = stripReshapes(count);
  if (auto input = dyn_cast<BlockArgument>(count))
    if (auto kernel = dyn_cast<KernelOp>(input.getOwner()->getParentOp()))
      count = stripReshapes(kernel->getOperand(input.getArgNumber()));
  if (count.getDefiningOp<ConstantOp>())
    return {};
  return {size, Count{{{.size = count, .scale = scale, .offset = offset}}}};
}

Extents extentsOf(MaskOp mask) {
  AxisSplit split(mask, mask.getAxis());
  return upTo(split.size * split.inner, mask.getCount(), split.inner);
}

/// The steps of k that a `stop` leaves to `product`.
static Extents termsOf(ContractionOp product) {
  auto stop = product.getLeft().getDefiningOp<StopOp>();
  return stop ? upTo(product.getK(), stop.getCount(), stop.getStride())
              : Extents();
}

/// Gives an operand the extents along each axis that `change` makes of the
/// result's. It is asked only where their sizes differ, and there is a count.
static Extents
alongAxes(const Extents &needed, Value result, Value operand,
          function_ref<std::optional<Count>(size_t, const Count &)> change) {
  SmallVector<Extents> axes = needed.perAxis(shapeOf(result));
  for (auto [i, axis, from, to] :
       llvm::enumerate(axes, shapeOf(result), shapeOf(operand))) {
    if (from == to)
      continue;
    const Count *count = axis.find(from);
    std::optional<Count> changed = count ? change(i, *count) : std::nullopt;
    axis = changed ? Extents(to, *changed) : Extents();
  }
  return Extents::ofAxes(shapeOf(operand), axes);
}

/// For an op that may read anywhere along the middle axis of `operand`.
static Extents acrossAxis(const Extents &needed, Value result,
                          const AxisSplit &operand) {
  int64_t length = countOf(result) / (operand.outer * operand.inner);
  SmallVector<Extents> axes =
      needed.perAxis({operand.outer, length, operand.inner});
  axes[1] = {};
  return Extents::ofAxes({operand.outer, operand.size, operand.inner}, axes);
}

static Extents neededOfFactor(ContractionOp op, OpOperand &operand,
                              const Extents &needed) {
  SmallVector<Extents> axes = needed.perAxis(shapeOf(op));
  ArrayRef<int64_t> shape = shapeOf(operand.get());
  if (&operand == &op.getLeftMutable())
    return Extents::ofAxes(shape, {axes[0], axes[1], termsOf(op)});
  if (op.hasLeftBlocks() &&
      llvm::is_contained(op.getBlocks().take_back(2), operand.get()))
    return Extents::ofAxes(shape, {axes[0], axes[1], {}});
  if (&operand != &op.getRightMutable())
    return {};
  if (!op.getPanels())
    return Extents::ofAxes(shape, {axes[0], termsOf(op), axes[2]});
  return Extents::ofAxes(
      shape, {axes[0], axes[2].inParts(op.getN(), op.getPanels()->getWidth()),
              termsOf(op)});
}

static Extents neededOfAttention(AttentionOp op, OpOperand &operand,
                                 const Extents &needed) {
  SmallVector<Extents> axes = needed.perAxis(shapeOf(op));
  if (!llvm::is_contained({&op.getQueriesMutable(), &op.getFirstMutable(),
                           &op.getLastMutable()},
                          &operand))
    axes[1] = upTo(op.getKeyCount(), op.getCount());
  return Extents::ofAxes(shapeOf(operand.get()), ArrayRef(axes).take_front(2));
}

/// A patch is transformed as a whole, so any NaN in it reaches all its pixels.
static Extents neededOfImage(WinogradInputOp op, const Extents &needed) {
  SmallVector<Extents> axes = needed.perAxis(shapeOf(op));
  ArrayRef<int64_t> image = shapeOf(op.getImage());
  for (size_t i : {1, 2}) {
    const Count *patches = axes[i].find(shapeOf(op)[i]);
    axes[i] = patches ? Extents(image[i], *patches * op.getTile() +
                                              (2 - op.getLow()[i - 1]))
                      : Extents();
  }
  return Extents::ofAxes(image, ArrayRef(axes).take_front(3));
}

static Extents neededOfPatches(WinogradOutputOp op, const Extents &needed) {
  SmallVector<Extents> axes = needed.perAxis(shapeOf(op));
  for (size_t i : {1, 2})
    axes[i] = axes[i].inParts(shapeOf(op)[i], op.getTile());
  return Extents::ofAxes(shapeOf(op.getPatches()),
                         ArrayRef(axes).take_front(3));
}

static Extents neededOfBlock(Operation *op, const BlockCopy &copy) {
  ArrayRef<int64_t> shape = shapeOf(copy.source);
  SmallVector<Extents> axes(shape.size());
  for (auto [i, axis, size] : llvm::enumerate(axes, shape)) {
    int64_t start = 0;
    if (isa<ReadBlockOp>(op)) {
      std::optional<HostTensor> known = getConstant(copy.starts[i]);
      start = known ? std::clamp<int64_t>(known->getInt(0), 0, size) : size;
    }
    axis = upTo(size, copy.counts[i], 1, start);
  }
  if (!isa<SpreadOp>(op))
    return Extents::ofAxes(shape, axes);
  // The dense elements are no more than the first axis alone leaves.
  return Extents::ofAxes(shape, ArrayRef(axes).take_front());
}

Extents neededOf(OpOperand &operand, const Extents &needed) {
  Operation *op = operand.getOwner();
  Value x = operand.get();
  Value result = op->getResult(0);
  unsigned position = operand.getOperandNumber();
  if (countOf(x) < 2 || countOf(result) == 0)
    return {};
  if (fusesAs(op, FusionKind::Update) && position == 0)
    return needed;
  if (std::optional<BlockCopy> copy = BlockCopy::of(op))
    return neededOfBlock(op, *copy);
  auto anywhere = [](size_t, const Count &) { return std::optional<Count>(); };
  return TypeSwitch<Operation *, Extents>(op)
      .Case<DivOp, RemOp>([&](Operation *) {
        return position == 0 || isFloat(elementOf(x)) ? needed : Extents();
      })
      .Case<ElementwiseOp, CopyOp, StopOp>([&](Operation *) { return needed; })
      .Case([&](MaskOp op) {
        Extents both = needed;
        both.narrow(extentsOf(op));
        return both;
      })
      .Case([&](ViewOp op) {
        return needed.readThrough(op.getMap(), shapeOf(x));
      })
      .Case(
          [&](ContractionOp op) { return neededOfFactor(op, operand, needed); })
      .Case<ReduceOp, SortOp>(
          [&](Operation *) { return acrossAxis(needed, result, {x, 1}); })
      .Case<CumsumOp, CumprodOp>([&](Operation *) {
        SmallVector<Extents> axes = needed.perAxis(shapeOf(x));
        axes[1] = axes[1].inParts(shapeOf(x)[1], 1);
        return Extents::ofAxes(shapeOf(x), axes);
      })
      .Case([&](GatherOp op) {
        return position == 0 ? acrossAxis(needed, result, {x, op.getAxis()})
                             : Extents();
      })
      .Case([&](ScatterOp op) {
        AxisSplit updates(result, op.getAxis());
        updates.size = countOf(op.getIndices());
        return position == 2 ? acrossAxis(needed, result, updates) : Extents();
      })
      .Case<DynamicSliceOp, DynamicUpdateSliceOp>(
          [&](Operation *) { return alongAxes(needed, result, x, anywhere); })
      .Case([&](PadOp op) {
        Shape gaps = valuesOr(op.getInterior(), rankOf(x), 0);
        return alongAxes(needed, result, x, [&](size_t i, const Count &count) {
          return (count + -op.getLow()[i]).over(gaps[i] + 1);
        });
      })
      .Case([&](ConcatOp op) {
        return alongAxes(needed, result, x, [&](size_t i, Count count) {
          for (Value before : op.getInputs().take_front(position))
            count = count + -shapeOf(before)[i];
          return count;
        });
      })
      .Case([&](AttentionOp op) {
        return neededOfAttention(op, operand, needed);
      })
      .Case([&](WinogradInputOp op) { return neededOfImage(op, needed); })
      .Case([&](WinogradOutputOp op) { return neededOfPatches(op, needed); })
      .Case([&](WalkTreesOp) {
        return position == 0
                   ? Extents::ofAxes(shapeOf(x),
                                     needed.perAxis(shapeOf(result)).front())
                   : Extents();
      })
      .Default(Extents());
}

/// A mask lies beneath no more than a few views and casts.
constexpr int maxSearchDepth = 8;

/// Outside these, masks leave in `value` what `combiner` takes no notice of.
/// With `isSort`, that is what comes last when it picks the first.
static Extents findTerms(Value value, ScalarOp combiner, bool isSort,
                         int depth = 0) {
  Operation *op = value.getDefiningOp();
  if (!op || depth == maxSearchDepth)
    return {};
  auto beneath = [&](Value x) {
    return findTerms(x, combiner, isSort, depth + 1);
  };
  auto isNeutral = [&](const HostTensor &fill) {
    Type element = fill.getElementType();
    if (isSort && combiner == ScalarOp::Min && isFloat(element))
      return std::isnan(fill.getFloat(0));
    return fill.getBits(0) == neutralElement(combiner, element).getBits(0);
  };
  return TypeSwitch<Operation *, Extents>(op)
      .Case([&](MaskOp op) {
        std::optional<HostTensor> fill =
            op.getFill() ? getConstant(op.getFill()) : std::nullopt;
        if (!fill || !isNeutral(*fill))
          return op.getFill() ? Extents() : beneath(op.getX());
        Extents terms = beneath(op.getX());
        terms.narrow(extentsOf(op));
        return terms;
      })
      .Case([&](ViewOp op) {
        Extents terms = beneath(op.getSource());
        return op.isReshape() ? terms : terms.seenThrough(op.getMap());
      })
      .Case([&](CopyOp op) { return beneath(op.getSource()); })
      .Case([&](CastOp) {
        Value x = op->getOperand(0);
        bool staysNeutral =
            combiner == ScalarOp::Add ||
            (isFloat(elementOf(x)) && isFloat(elementOf(value)));
        return staysNeutral ? beneath(x) : Extents();
      })
      .Case<AddOp, MulOp>([&](Operation *) {
        // Both must be 0, since 0 times NaN is NaN.
        Extents terms =
            combiner == ScalarOp::Add ? beneath(op->getOperand(0)) : Extents();
        if (!terms.isWhole())
          terms.widen(beneath(op->getOperand(1)));
        return terms;
      })
      .Default(Extents());
}

Extents findTerms(Value value, ScalarOp combiner) {
  return findTerms(value, combiner, false);
}

Extents findTerms(Operation *op) {
  auto alongMiddle = [](const Extents &terms, ArrayRef<int64_t> shape) {
    return terms.perAxis(shape)[1];
  };
  return TypeSwitch<Operation *, Extents>(op)
      .Case([&](ContractionOp op) { return termsOf(op); })
      .Case([&](ReduceOp op) {
        Value x = op->getOperand(0);
        return alongMiddle(findTerms(x, op.getCombiner()), shapeOf(x));
      })
      .Case([&](SortOp op) {
        ScalarOp order = op.getDescending() ? ScalarOp::Max : ScalarOp::Min;
        return alongMiddle(findTerms(op.getX(), order, true),
                           shapeOf(op.getX()));
      })
      .Case([&](ScatterOp op) {
        if (op.getCombiner() != ScalarOp::Add)
          return Extents();
        AxisSplit data(op, op.getAxis());
        Extents terms = alongMiddle(findTerms(op.getUpdates(), ScalarOp::Add),
                                    {data.outer, countTerms(op), data.inner});
        // An index of 0 cannot fail.
        terms.widen(findTerms(op.getIndices(), ScalarOp::Add));
        return terms;
      })
      .Default(Extents());
}

void NeededParts::note(Value value, Extents needed) {
  // A size from within a loop is another on each trip.
  needed.keepSizes([&](Value size) {
    return size.getParentRegion()->isAncestor(value.getParentRegion());
  });
  if (auto [known, isNew] = parts.try_emplace(value, needed); !isNew)
    known->second.widen(needed);
}

Extents NeededParts::forUse(OpOperand &operand) const {
  Operation *op = operand.getOwner();
  if (isa<TensorOp>(op))
    return neededOf(operand, lookup(op->getResult(0)));
  Operation *parent = op->getParentOp();
  if (isa<YieldOp>(op) && isa<IfOp, KernelOp>(parent)) {
    Extents needed = lookup(parent->getResult(operand.getOperandNumber()));
    // A branch may give the size as well.
    if (isa<IfOp>(parent))
      for (auto [result, given] :
           llvm::zip(parent->getResults(), op->getOperands()))
        needed.replaceSize(result, stripReshapes(given));
    return needed;
  }
  if (isa<KernelOp>(op))
    return lookup(op->getRegion(0).getArgument(operand.getOperandNumber()));
  return {};
}

} // namespace gcomp
