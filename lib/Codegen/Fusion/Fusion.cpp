//===- Fusion.cpp - Groups ops into kernels -------------------------------===//

#include "Fusion/FusionPlan.h"
#include "KernelOps.h"

#include "gcomp/Codegen/Layers.h"
#include "gcomp/Codegen/Passes.h"
#include "gcomp/Dialect/Graph/ControlOps.h"
#include "gcomp/Dialect/Graph/GraphBuilder.h"
#include "gcomp/Support/Remarks.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Iterators.h"

namespace gcomp {
#define GEN_PASS_DEF_FUSION
#include "gcomp/Codegen/Passes.h.inc"
} // namespace gcomp

using namespace mlir;
using namespace gcomp;
using namespace gcomp::exec;
using namespace gcomp::graph;

static bool isUpdate(Operation *op) { return fusesAs(op, FusionKind::Update); }

static bool isSplat(Value value) {
  std::optional<HostTensor> data = getConstant(value);
  return data && data->isSplat();
}

/// Where a splat is needed in memory, a kernel fills it in; it is not stored.
static void broadcastStoredSplats(func::FuncOp function) {
  function.walk([](Operation *op) {
    if (isa<TensorOp>(op) && !isUpdate(op) && !isHint(op))
      return;
    for (OpOperand &operand : op->getOpOperands().take_front(
             isUpdate(op) ? 1 : op->getNumOperands())) {
      Value value = operand.get();
      if (countOf(value) < 2 || !isSplat(stripReshapes(value)))
        continue;
      GraphBuilder b(op);
      Value scalar = b.constant(getConstant(stripReshapes(value))->reshape({}));
      operand.set(createView(b, scalar, {countOf(value), 0}, shapeOf(value)));
    }
  });
}

/// The caller's buffer for a `compact` ends with its elements, so it can be
/// neither copied whole nor read by a kernel.
static void separateReturnedCompacts(func::FuncOp function) {
  for (OpOperand &result : function.front().back().getOpOperands())
    if (auto op = result.get().getDefiningOp<CompactOp>();
        op && !op->hasOneUse())
      result.set(OpBuilder(op).clone(*op)->getResult(0));
}

namespace {
/// Copies the expression beneath a root into the body of a new kernel.
class Outliner {
public:
  explicit Outliner(const FusionPlan &plan) : plan(plan) {}
  KernelOp outline(const FusionPlan::Kernel &planned);

private:
  Value addInput(Value value) {
    inputs.push_back(value);
    return body->addArgument(value.getType(), value.getLoc());
  }
  Value pull(Value value);
  Value copy(Operation *op);

  const FusionPlan &plan;
  std::unique_ptr<Block> body = std::make_unique<Block>();
  SmallVector<Value> inputs;
  DenseMap<Value, Value> inside;
};
} // namespace

Value Outliner::pull(Value value) {
  if (Value known = inside.lookup(value))
    return known;
  Operation *op = value.getDefiningOp();
  bool fused = isSplat(value) ||
               (isa_and_nonnull<TensorOp>(op) && !plan.roots.contains(op));
  Value pulled = fused ? copy(op) : addInput(value);
  inside[value] = pulled;
  return pulled;
}

Value Outliner::copy(Operation *op) {
  SmallVector<Value> operands;
  for (auto [position, operand] : llvm::enumerate(op->getOperands())) {
    // The tensor to update is an input of its own, even if it is also read.
    // Constant starts stay outside, so that unrolled trips share a kernel.
    bool separate = (isUpdate(op) && position == 0) ||
                    (isa<DynamicUpdateSliceOp>(op) && position > 1 &&
                     operand.getDefiningOp<ConstantOp>());
    operands.push_back(separate ? addInput(operand) : pull(operand));
  }
  Operation *clone = op->clone();
  clone->setOperands(operands);
  body->push_back(clone);
  return clone->getResult(0);
}

/// The inputs of which the kernel reads element i only just before it writes
/// element i of its result.
static SmallVector<int64_t> findReusableInputs(Block &body, Value root,
                                               int64_t row) {
  DenseSet<Operation *> readsInOrder;
  auto isReadInOrder = [&](Value value) {
    return llvm::all_of(value.getUsers(), [&](Operation *user) {
      return readsInOrder.contains(user);
    });
  };
  for (Operation &op : llvm::reverse(body)) {
    auto view = dyn_cast<ViewOp>(op);
    bool keepsOrder =
        isa<ElementwiseOp, MaskOp>(op) || (view && view.isReshape());
    // A row is reduced whole before any of it is written.
    bool reducesRow = row && rowLengthOf(&op) == row &&
                      countOf(op.getOperand(0)) == countOf(root) &&
                      !isa<PadOp>(root.getDefiningOp());
    if (reducesRow || (keepsOrder && isReadInOrder(op.getResult(0))))
      readsInOrder.insert(&op);
  }
  SmallVector<int64_t> reusable;
  for (BlockArgument input : body.getArguments())
    if (isReadInOrder(input) && countOf(input) == countOf(root) &&
        elementBytes(elementOf(input)) == elementBytes(elementOf(root)))
      reusable.push_back(input.getArgNumber());
  return reusable;
}

KernelOp Outliner::outline(const FusionPlan::Kernel &planned) {
  Operation *op = planned.root;
  Value root = copy(op);
  SmallVector<int64_t> reusable = findReusableInputs(*body, root, planned.row);
  auto end = OpBuilder(op->getContext());
  end.setInsertionPointToEnd(body.get());
  YieldOp::create(end, op->getLoc(), root);

  GraphBuilder b(op);
  auto kernel =
      KernelOp::create(b, root.getType(), inputs, reusable, isUpdate(op),
                       planned.row, 0, ArrayRef<int64_t>(), ScheduleAttr());
  kernel.getBody().push_back(body.release());
  return kernel;
}

static void fuse(func::FuncOp function, bool viewsOnly) {
  broadcastStoredSplats(function);
  separateReturnedCompacts(function);
  FusionPlan plan = planFusion(function, viewsOnly);
  for (const FusionPlan::Kernel &planned : llvm::reverse(plan.kernels)) {
    KernelOp kernel = Outliner(plan).outline(planned);
    planned.root->replaceAllUsesWith(kernel);
    if (remarksEnabled(kernel.getContext()) && !viewsOnly)
      remarkDone(kernel.getLoc(), "fusion", "kernel {0} gives {1} for '{2}'",
                 kernel.describe(), formatType(kernel.getType()),
                 nameLayers(kernel));
  }
  function.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isa<TensorOp, ConstantOp>(op) && op->use_empty())
      op->erase();
  });
}

namespace {
struct Fusion : gcomp::impl::FusionBase<Fusion> {
  using Base::Base;

  void runOnOperation() override {
    WalkResult check = getOperation().walk([](TensorOp op) -> WalkResult {
      if (op.getFusionKind() == FusionKind::Composite)
        return op.emitOpError("must be lowered before fusion");
      return WalkResult::advance();
    });
    if (check.wasInterrupted())
      return signalPassFailure();
    for (auto function : getOperation().getOps<func::FuncOp>())
      fuse(function, viewsOnly);
  }
};
} // namespace
