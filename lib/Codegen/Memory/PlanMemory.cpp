//===- PlanMemory.cpp - Gives every tensor a buffer -----------------------===//
//
// This follows a register allocator out of SSA form. Wherever values must share
// a buffer (a loop's slot, an update in place, an output), a copy first makes
// that safe. Then each copy whose two sides are never needed at once is removed
// by giving them one buffer.
//
//===----------------------------------------------------------------------===//

#include "Memory/ArenaPacking.h"
#include "Memory/Storage.h"

#include "gcomp/Codegen/Passes.h"
#include "gcomp/Dialect/Exec/ExecOps.h"
#include "gcomp/Dialect/Graph/ControlOps.h"
#include "gcomp/Support/Remarks.h"

namespace gcomp {
#define GEN_PASS_DEF_PLANMEMORY
#include "gcomp/Codegen/Passes.h.inc"
} // namespace gcomp

using namespace mlir;
using namespace gcomp;
using namespace gcomp::exec;
using namespace gcomp::graph;

namespace {
class MemoryPlanner {
public:
  explicit MemoryPlanner(func::FuncOp function);
  void run();

private:
  void insertCopy(OpOperand &operand, StringRef purpose);
  void insertCopies(Operation *op);
  void insertResultCopies(Operation *ret);
  void mergeRequired(Operation *op, StorageMap &storage);
  void bindParameters(StorageMap &storage);
  void assignBuffers(StorageMap &storage);
  IntegerAttr stateOf(unsigned result) {
    return function.getResultAttrOfType<IntegerAttr>(result, stateAttr);
  }

  struct Copy {
    CopyOp op;
    StringRef purpose;
    int64_t depth;
    size_t number;
  };

  func::FuncOp function;
  /// Everything but the contents of kernels and the copies.
  std::vector<Operation *> ops;
  std::vector<Copy> copies;
};
} // namespace

MemoryPlanner::MemoryPlanner(func::FuncOp function) : function(function) {
  function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    ops.push_back(op);
    return isa<KernelOp>(op) ? WalkResult::skip() : WalkResult::advance();
  });
}

void MemoryPlanner::insertCopy(OpOperand &operand, StringRef purpose) {
  Operation *user = operand.getOwner();
  Value value = operand.get();
  OpBuilder b(user);
  auto copy = CopyOp::create(b, value.getLoc(), value.getType(), value);
  operand.set(copy);
  int64_t depth = 0;
  for (Operation *op = user; op != function; op = op->getParentOp())
    ++depth;
  copies.push_back({copy, purpose, depth, copies.size()});
}

void MemoryPlanner::insertResultCopies(Operation *ret) {
  for (OpOperand &result : ret->getOpOperands())
    if (stateOf(result.getOperandNumber()))
      insertCopy(result, "state");
  for (bool state : {false, true})
    for (OpOperand &result : ret->getOpOperands())
      if (static_cast<bool>(stateOf(result.getOperandNumber())) == state)
        insertCopy(result, state ? "state" : "");
}

/// Whether `op` ends a trip of a loop.
static bool endsTrip(Operation *op) {
  Operation *parent = op->getParentOp();
  return isa<YieldOp>(op) && isa<ForOp, WhileOp>(parent) &&
         op->getParentRegion() == &parent->getRegions().back();
}

/// The operands of `op` that go into a loop's slots or a branch's results.
static MutableArrayRef<OpOperand> slotOperands(Operation *op) {
  if (isa<ForOp>(op))
    return op->getOpOperands().drop_front();
  if (isa<WhileOp>(op) || endsTrip(op) ||
      (isa<YieldOp>(op) && isa<IfOp>(op->getParentOp())))
    return op->getOpOperands();
  return {};
}

void MemoryPlanner::insertCopies(Operation *op) {
  if (isa<func::ReturnOp>(op))
    return insertResultCopies(op);
  if (auto kernel = dyn_cast<KernelOp>(op); kernel && kernel.getUpdates())
    insertCopy(op->getOpOperand(0), "a tensor to be updated");
  // All next values are read before any slot is written, as a swap needs.
  for (int round = endsTrip(op) ? 2 : 1; round > 0; --round)
    for (OpOperand &operand : slotOperands(op))
      insertCopy(operand, endsTrip(op) ? "a carried value" : "");
}

void MemoryPlanner::mergeRequired(Operation *op, StorageMap &storage) {
  if (auto kernel = dyn_cast<KernelOp>(op); kernel && kernel.getUpdates())
    storage.merge(op->getOperand(0), kernel);
  Operation *owner = isa<YieldOp>(op) ? op->getParentOp() : op;
  for (auto [operand, result] :
       llvm::zip(slotOperands(op), owner->getResults()))
    storage.merge(operand.get(), result);
  if (isa<ForOp, WhileOp>(op))
    for (Region &region : op->getRegions())
      for (auto [argument, result] :
           llvm::zip(region.getArguments().take_back(op->getNumResults()),
                     op->getResults()))
        storage.merge(argument, result);
}

void MemoryPlanner::bindParameters(StorageMap &storage) {
  int64_t position = 0;
  for (Value input : function.getArguments()) {
    storage.lookup(input).parameter = position++;
    storage.lookup(input).readOnly = true;
  }
  for (OpOperand &result : function.front().back().getOpOperands()) {
    if (IntegerAttr state = stateOf(result.getOperandNumber())) {
      Value input = function.getArgument(state.getInt());
      storage.lookup(input).readOnly = false;
      storage.merge(input, result.get());
    } else {
      storage.lookup(result.get()).parameter = position++;
    }
  }
}

/// The values whose buffers `op` records.
static SmallVector<Value> placedValues(Operation *op) {
  if (isa<ViewOp>(op) || op->hasTrait<OpTrait::ConstantLike>())
    return {};
  SmallVector<Value> values(op->getResults());
  if (auto loop = dyn_cast<ForOp>(op))
    values.push_back(loop.getBody().getArgument(0));
  return values;
}

void MemoryPlanner::assignBuffers(StorageMap &storage) {
  for (const Copy &copy : copies)
    ops.push_back(copy.op);
  DenseMap<Storage *, size_t> numbers;
  std::vector<ArenaBuffer> buffers;
  for (Operation *op : ops) {
    for (Value value : placedValues(op)) {
      Storage &s = storage.lookup(value);
      // Whole steps, so that what an op reads and writes never half overlaps.
      if (!s.parameter && numbers.try_emplace(&s, buffers.size()).second)
        buffers.push_back({s.bytes, s.lives.begin()->first / 2,
                           s.lives.rbegin()->second / 2});
    }
  }

  Builder b(function);
  function->setAttr(arenaBytesAttr, b.getI64IntegerAttr(packArena(buffers)));
  for (Operation *op : ops) {
    SmallVector<Attribute> places;
    for (Value value : placedValues(op)) {
      Storage &s = storage.lookup(value);
      if (s.parameter)
        places.push_back(b.getAttr<ParameterAttr>(*s.parameter));
      else
        places.push_back(b.getAttr<ArenaAttr>(buffers[numbers[&s]].offset));
    }
    if (!places.empty())
      op->setAttr(buffersAttr, b.getArrayAttr(places));
  }
}

void MemoryPlanner::run() {
  for (Operation *op : ops)
    insertCopies(op);
  StorageMap storage(function);
  for (Operation *op : ops)
    mergeRequired(op, storage);
  bindParameters(storage);

  // Copies in inner loops run most often, so they get the first chance.
  llvm::sort(copies, [](const Copy &a, const Copy &b) {
    return std::pair(-a.depth, a.number) < std::pair(-b.depth, b.number);
  });
  std::vector<CopyOp> needless;
  for (Copy &copy : copies) {
    if (storage.tryMerge(copy.op.getSource(), copy.op))
      needless.push_back(copy.op);
    else if (!copy.purpose.empty() && countOf(copy.op) > 0)
      remarkMissed(copy.op.getLoc(), "plan-memory",
                   "{0} is copied ({1}): its buffer is read-only, or holds a "
                   "value that is still needed",
                   copy.purpose, formatType(copy.op.getType()));
  }
  for (Operation *op : ops)
    if (auto kernel = dyn_cast<KernelOp>(op))
      for (int64_t input : kernel.getReusable())
        if (storage.tryMerge(op->getOperand(input), kernel))
          break;

  assignBuffers(storage);
  for (CopyOp copy : needless) {
    copy.replaceAllUsesWith(copy.getSource());
    copy.erase();
  }
}

namespace {
struct PlanMemory : gcomp::impl::PlanMemoryBase<PlanMemory> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      MemoryPlanner(function).run();
  }
};
} // namespace
