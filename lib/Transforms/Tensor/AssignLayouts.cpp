//===- AssignLayouts.cpp - The `assign-layouts` pass ----------------------===//
//
// One sweep in program order. An op whose operand is stored permuted is rebuilt
// on the stored tensor, and its result is then permuted too. Each such result
// is also built in its own order, for users that need it; most of those die.
//
//===----------------------------------------------------------------------===//

#include "ConvTranspose.h"
#include "Layout.h"
#include "Rules.h"

#include "gcomp/Dialect/Exec/SizeOps.h"
#include "gcomp/Dialect/Graph/TensorOps.h"
#include "gcomp/Transforms/Passes.h"

#include "mlir/IR/Iterators.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace gcomp::exec;
using namespace gcomp::graph;

namespace gcomp {

#define GEN_PASS_DEF_ASSIGNLAYOUTS
#include "gcomp/Transforms/Passes.h.inc"

/// Shorter rows do not fill a vector.
constexpr int64_t minRowLength = 8;

static std::optional<Window> windowOf(Operation *op) {
  return TypeSwitch<Operation *, std::optional<Window>>(op)
      .Case<ConvOp, ConvTransposeOp, MaxPoolOp, SumPoolOp>(
          [](auto op) { return op.getGeometry(); })
      .Default([](Operation *) { return std::nullopt; });
}

/// Whether `op` can run on permuted operands.
static bool canPermute(Operation *op) {
  return isa<ElementwiseOp, ReduceOp, ReshapeOp, TransposeOp, BroadcastOp,
             SliceOp, PadOp, ConcatOp, GatherOp, ScatterOp, DynamicSliceOp,
             DynamicUpdateSliceOp, SoftmaxOp, CumsumOp, CumprodOp, ArgsortOp,
             MaskOp, ReadBlockOp, WriteBlockOp>(op) &&
         countOf(op->getResult(0)) != 0 &&
         llvm::all_of(op->getOperands(),
                      [](Value operand) { return countOf(operand) != 0; });
}

/// The `axis` attribute of `op`, an axis of its first operand.
static int64_t axisOf(Operation *op) {
  return resolveAxis(op->getAttrOfType<IntegerAttr>("axis").getInt(),
                     rankOf(op->getOperand(0)));
}

/// The shape of what a gather from `data` gives, with its indices flattened.
static Shape withFlatIndices(Operation *op) {
  Shape shape(shapeOf(op->getOperand(0)));
  shape[axisOf(op)] = countOf(op->getOperand(1));
  return shape;
}

/// The axes along which `op` needs to count positions.
static Shape findWholeAxes(Operation *op) {
  int64_t rank = rankOf(op->getOperand(0));
  Shape axes;
  if (isa<ElementwiseOp, ReduceOp, BroadcastOp>(op))
    return axes;
  if (!isa<SliceOp, PadOp, DynamicSliceOp, DynamicUpdateSliceOp, ReadBlockOp,
           WriteBlockOp>(op))
    return {axisOf(op)};
  auto slice = dyn_cast<SliceOp>(op);
  Shape steps = valuesOr(slice ? slice.getSteps() : std::nullopt, rank, 1);
  for (int64_t axis = 0; axis < rank; ++axis)
    if (!isa<SliceOp, PadOp>(op) || steps[axis] != 1 ||
        shapeOf(op->getOperand(0))[axis] != shapeOf(op->getResult(0))[axis])
      axes.push_back(axis);
  return axes;
}

namespace {

class Assignment {
public:
  Assignment(ConstantFolder &constants, bool optimize)
      : constants(constants), optimize(optimize) {}

  LogicalResult run(func::FuncOp function);

private:
  TensorLayout layoutOf(Value value) const;
  Value transposed(GraphBuilder &b, Value value, ArrayRef<int64_t> shape,
                   ArrayRef<int64_t> perm) const;
  std::optional<LayoutFrame> chooseFrame(Operation *op) const;
  Value rebuildInFrame(GraphBuilder &b, Operation *op,
                       const LayoutFrame &frame) const;
  std::optional<TensorLayout> rewriteWindow(GraphBuilder &b, Operation *op,
                                            Window window) const;
  bool standsAlone(Operation *op, const Window &window) const;
  std::optional<TensorLayout> rewrite(GraphBuilder &b, Operation *op) const;

  ConstantFolder &constants;
  bool optimize;
  /// The layouts that are not plain.
  llvm::DenseMap<Value, TensorLayout> layouts;
  /// The ops that lead to a channels-first window through permutable ops.
  llvm::DenseSet<Operation *> feedsWindow;
};

struct AssignLayoutsPass : impl::AssignLayoutsBase<AssignLayoutsPass> {
  using Base::Base;

  void runOnOperation() override {
    ConstantFolder constants(getOperation());
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (failed(Assignment(constants, optimize).run(function)))
        return signalPassFailure();
  }
};

} // namespace

TensorLayout Assignment::layoutOf(Value value) const {
  auto found = layouts.find(value);
  return found == layouts.end() ? TensorLayout::plain(value) : found->second;
}

/// `value` reshaped and transposed, made from its stored form if it has one.
Value Assignment::transposed(GraphBuilder &b, Value value,
                             ArrayRef<int64_t> shape,
                             ArrayRef<int64_t> perm) const {
  if (countOf(value) != 0) {
    if (std::optional<TensorLayout> moved =
            layoutOf(value).transposed(shape, perm)) {
      Shape result;
      for (int64_t axis : perm)
        result.push_back(shape[axis]);
      if (moved->isPlain() || layouts.contains(value))
        return moved->build(b, result);
    }
  }
  return b.transpose(b.reshape(value, shape), perm);
}

/// The frame of the largest permuted operand of `op`.
std::optional<LayoutFrame> Assignment::chooseFrame(Operation *op) const {
  Value anchor;
  for (OpOperand &use : op->getOpOperands()) {
    bool isIndices =
        isa<GatherOp, ScatterOp>(op) && use.getOperandNumber() == 1;
    if (!isIndices && layouts.contains(use.get()) &&
        (!anchor || countOf(use.get()) > countOf(anchor)))
      anchor = use.get();
  }
  if (!anchor)
    return std::nullopt;

  Shape shape(shapeOf(anchor));
  if (isa<ElementwiseOp, BroadcastOp>(op)) {
    // Transposing a larger operand would cost more than it saves.
    for (Value operand : op->getOperands())
      if (countOf(operand) > countOf(anchor) && !getConstant(operand))
        return std::nullopt;
    shape.insert(shape.begin(), rankOf(op->getResult(0)) - rankOf(anchor), 1);
  } else if (isa<ScatterOp>(op) && anchor != op->getOperand(0)) {
    shape = withFlatIndices(op);
  }
  return LayoutFrame::of(layoutOf(anchor), shape, findWholeAxes(op));
}

Value Assignment::rebuildInFrame(GraphBuilder &b, Operation *op,
                                 const LayoutFrame &frame) const {
  auto enterAs = [&](Value value, ArrayRef<int64_t> shape) -> Value {
    return transposed(b, value, frame.split(shape), frame.order);
  };
  auto enter = [&](Value value) { return enterAs(value, shapeOf(value)); };
  auto axis = [&] { return frame.locate(axisOf(op)).front(); };
  auto flatten = [&](Value value) { return b.reshape(value, countOf(value)); };
  auto arrangeStarts = [&](ValueRange starts) {
    return llvm::map_to_vector(frame.order,
                               [&](int64_t digit) { return starts[digit]; });
  };
  auto resultShape = [&] { return frame.arrange(shapeOf(op->getResult(0))); };

  if (isa<ElementwiseOp>(op))
    return rebuild(b, op, llvm::map_to_vector(op->getOperands(), [&](Value x) {
                     return rankOf(x) == 0 ? x : enter(x);
                   }));
  if (isa<ConcatOp>(op))
    return b.concat(llvm::map_to_vector(op->getOperands(), enter), axis());

  Value x = enter(op->getOperand(0));
  int64_t rank = rankOf(op->getOperand(0));
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](ReduceOp op) {
        return b.apply(op->getName().stripDialect(), x,
                       {b.attribute("axes", frame.locate(op.getReducedAxes())),
                        b.flag("keepdims", true)});
      })
      .Case([&](BroadcastOp) { return b.broadcast(x, resultShape()); })
      .Case([&](SliceOp op) {
        return b.slice(x, frame.spread(op.getStarts()), resultShape(),
                       frame.spread(valuesOr(op.getSteps(), rank, 1)));
      })
      .Case([&](PadOp op) {
        return b.pad(x, op.getValue(), frame.spread(op.getLow()),
                     frame.spread(op.getHigh()),
                     frame.spread(valuesOr(op.getInterior(), rank, 0)));
      })
      .Case([&](GatherOp op) {
        return b.gather(x, flatten(op.getIndices()), axis());
      })
      .Case([&](ScatterOp op) {
        return b.scatter(x, flatten(op.getIndices()),
                         enterAs(op.getUpdates(), withFlatIndices(op)), axis(),
                         op.getReduction());
      })
      .Case([&](DynamicSliceOp op) {
        return b.dynamicSlice(x, arrangeStarts(op.getStarts()), resultShape());
      })
      .Case([&](DynamicUpdateSliceOp op) {
        return b.dynamicUpdateSlice(x, enter(op.getUpdate()),
                                    arrangeStarts(op.getStarts()));
      })
      .Case([&](MaskOp op) {
        return MaskOp::create(b, x, op.getCount(), op.getFill(), axis());
      })
      .Case([&](ReadBlockOp op) {
        return ReadBlockOp::create(b, x, arrangeStarts(op.getStarts()),
                                   arrangeStarts(op.getCounts()),
                                   resultShape());
      })
      .Case([&](WriteBlockOp op) {
        return WriteBlockOp::create(b, x, enter(op.getUpdate()),
                                    arrangeStarts(op.getStarts()),
                                    arrangeStarts(op.getCounts()));
      })
      .Default([&](Operation *op) {
        NamedAttrList attributes(op->getAttrs());
        attributes.set("axis", b.getI64IntegerAttr(axis()));
        return b.apply(op->getName().stripDialect(), x, attributes);
      });
}

/// Whether `op` has its channels first and no window beside it, so that vectors
/// along its rows would save two transposes.
bool Assignment::standsAlone(Operation *op, const Window &window) const {
  return optimize && !window.channelsLast && window.rank() > 0 &&
         !layouts.contains(op->getOperand(0)) && !feedsWindow.contains(op) &&
         shapeOf(op->getResult(0)).back() >= minRowLength;
}

/// Whether `op` keeps its channels apart, and reads a row in a few vectors.
static bool suitsRows(Operation *op, const Window &window) {
  auto conv = dyn_cast<ConvOp>(op);
  bool isChannelwise = conv ? shapeOf(conv.getX())[1] == conv.getGroups() &&
                                  shapeOf(conv)[1] == conv.getGroups()
                            : !isa<ConvTransposeOp>(op);
  int64_t stride = window.strides.back();
  return isChannelwise && (stride <= 2 || window.sizes.back() <= stride);
}

/// A 1 x 1 convolution with channels first, as its filter times each image.
static Value multiplyPointwise(GraphBuilder &b, Operation *op,
                               const Window &window) {
  auto conv = dyn_cast<ConvOp>(op);
  auto allAre = [](ArrayRef<int64_t> values, int64_t wanted) {
    return llvm::count(values, wanted) == std::ssize(values);
  };
  // Tiles take bytes only with the weights on the right.
  if (!conv || !isFloat(elementOf(conv)) || conv.getGroups() != 1 ||
      countOf(conv.getX()) == 0 || countOf(conv) == 0 ||
      !allAre(window.sizes, 1) || !allAre(window.strides, 1) ||
      !allAre(window.low, 0) || !allAre(window.high, 0))
    return {};
  ArrayRef<int64_t> shape = shapeOf(conv.getX());
  return b.matmul(b.reshape(conv.getW(), shapeOf(conv.getW()).take_front(2)),
                  b.reshape(conv.getX(), {shape[0], shape[1], -1}));
}

std::optional<TensorLayout>
Assignment::rewriteWindow(GraphBuilder &b, Operation *op, Window window) const {
  if (window.channelsLast && !isa<ConvTransposeOp>(op))
    return std::nullopt;
  if (standsAlone(op, window)) {
    if (suitsRows(op, window))
      return std::nullopt;
    if (Value product = multiplyPointwise(b, op, window))
      return TensorLayout::plain(product);
  }
  Value x = op->getOperand(0);
  Shape order = llvm::to_vector<6>(llvm::seq(rankOf(x)));
  Shape shape(shapeOf(op->getResult(0)));
  if (!std::exchange(window.channelsLast, true)) {
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
    std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
    x = transposed(b, x, shapeOf(x), order);
  }

  Value result;
  if (auto conv = dyn_cast<ConvOp>(op)) {
    result = b.conv(x, conv.getW(), window, conv.getGroups());
  } else if (auto conv = dyn_cast<ConvTransposeOp>(op)) {
    Value w = conv.getW();
    if (optimize)
      w = alignPhases(b, w, window, conv.getGroups());
    result = expandConvTranspose(b, x, w, window, conv.getGroups(), shape);
  } else {
    result =
        b.pool(isa<MaxPoolOp>(op) ? ScalarOp::Max : ScalarOp::Add, x, window);
  }
  if (b.failed())
    return std::nullopt;
  return countOf(result) == 0 ? TensorLayout{result, {}, {}}
                              : TensorLayout::permuted(result, order);
}

/// The layout of a new result for `op`, or nothing to leave it as it is.
std::optional<TensorLayout> Assignment::rewrite(GraphBuilder &b,
                                                Operation *op) const {
  if (std::optional<Window> window = windowOf(op))
    return rewriteWindow(b, op, *window);
  if (!canPermute(op))
    return std::nullopt;
  Value x = op->getOperand(0);
  if (isa<ReshapeOp>(op))
    return layouts.contains(x) ? std::optional(layoutOf(x)) : std::nullopt;
  if (auto transpose = dyn_cast<TransposeOp>(op)) {
    if (!layouts.contains(x) && !feedsWindow.contains(op))
      return std::nullopt;
    return layoutOf(x).transposed(shapeOf(x), transpose.getPermutation());
  }
  std::optional<LayoutFrame> frame = chooseFrame(op);
  if (!frame)
    return std::nullopt;
  Value result = rebuildInFrame(b, op, *frame);
  if (b.failed())
    return std::nullopt;
  return TensorLayout::permuted(result, frame->order);
}

LogicalResult Assignment::run(func::FuncOp function) {
  SmallVector<Operation *> ops;
  bool hasWindows = false;
  function.walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    ops.push_back(op);
    if (std::optional<Window> window = windowOf(op)) {
      hasWindows = true;
      if (!window->channelsLast)
        feedsWindow.insert(op->getOperand(0).getDefiningOp());
    } else if (feedsWindow.contains(op) && canPermute(op)) {
      for (Value operand : op->getOperands())
        feedsWindow.insert(operand.getDefiningOp());
    }
  });
  if (!hasWindows)
    return success();

  for (Operation *op : llvm::reverse(ops)) {
    GraphBuilder b(op);
    std::optional<TensorLayout> layout = rewrite(b, op);
    if (layout) {
      Value result = layout->build(b, shapeOf(op->getResult(0)));
      op->getResult(0).replaceAllUsesWith(result);
      if (!layout->isPlain())
        layouts[result] = *layout;
    }
    if (b.failed())
      return failure();
  }
  constants.eraseDeadOps(function);
  return success();
}

} // namespace gcomp
