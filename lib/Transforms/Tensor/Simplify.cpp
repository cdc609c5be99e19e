//===- Simplify.cpp - The `simplify` pass ---------------------------------===//
//
// One sweep in program order. An op's operands are final when it is reached, so
// each op is rewritten, hoisted and looked up among its equals once.
//
//===----------------------------------------------------------------------===//

#include "Rules.h"

#include "gcomp/Dialect/Graph/ControlOps.h"
#include "gcomp/Dialect/Graph/ElementwiseOps.h"
#include "gcomp/Dialect/Graph/Quantize.h"
#include "gcomp/Dialect/Graph/TensorOps.h"
#include "gcomp/Transforms/Passes.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

#define GEN_PASS_DEF_SIMPLIFY
#include "gcomp/Transforms/Passes.h.inc"

/// Sizes, counters and conditions are no larger than this.
constexpr int64_t maxControlElements = 64;

/// Whether rewriting `op` may reveal a constant condition or trip count.
static bool mayDecideControl(Operation *op) {
  Value result = op->getResult(0);
  return !isFloat(elementOf(result)) && countOf(result) <= maxControlElements;
}

static bool canFail(Operation *op) {
  if (isa<DivOp, RemOp>(op))
    return !isFloat(elementOf(op->getResult(0))) &&
           getSplatValue(op->getOperand(1)).value_or(0) == 0;
  return isa<GatherOp, ScatterOp, DynamicSliceOp, DynamicUpdateSliceOp>(op);
}

/// Moves `op` out of the loops around it that it does not depend on.
static void hoist(Operation *op) {
  // These cost nothing inside their users, and memory if they are kept.
  if (isa<BroadcastOp, IotaOp>(op))
    return;
  while (isa<ForOp, WhileOp>(op->getParentOp()) && !canFail(op) &&
         llvm::none_of(op->getOperands(), [&](Value operand) {
           return operand.getParentBlock() == op->getBlock();
         }))
    op->moveBefore(op->getParentOp());
}

namespace {

struct EqualOps : llvm::DenseMapInfo<Operation *> {
  static unsigned getHashValue(const Operation *key) {
    auto *op = const_cast<Operation *>(key);
    return llvm::hash_combine(
        op->getName(), op->hashProperties(),
        llvm::hash_combine_range(op->operand_begin(), op->operand_end()));
  }
  static bool isEqual(const Operation *left, const Operation *right) {
    auto *a = const_cast<Operation *>(left);
    auto *b = const_cast<Operation *>(right);
    auto isOp = [](Operation *op) {
      return op != getEmptyKey() && op != getTombstoneKey();
    };
    return a == b ||
           (isOp(a) && isOp(b) && a->getName() == b->getName() &&
            llvm::equal(a->getOperands(), b->getOperands()) &&
            a->getName().compareOpProperties(a->getPropertiesStorage(),
                                             b->getPropertiesStorage()));
  }
};

class Sweep {
public:
  Sweep(ConstantFolder &constants, bool applyRules, bool optimize)
      : constants(constants), applyRules(applyRules), optimize(optimize) {}

  void run(Operation *parent);
  bool changed = false;

private:
  /// Gives the op to visit next.
  Operation *visit(Operation *op);
  /// Whether `op` is open to more than constant folding.
  bool mayChange(Operation *op) const {
    return optimize || isa<ConstantOp>(op) || mayDecideControl(op);
  }
  Value rewrite(GraphBuilder &b, Operation *op);
  Operation *findEqual(Operation *op);
  void replace(Operation *op, Value value);

  ConstantFolder &constants;
  bool applyRules;
  bool optimize;
  /// The tensor ops that were visited and kept, for each open block.
  llvm::DenseMap<Block *, llvm::DenseSet<Operation *, EqualOps>> kept;
};

struct SimplifyPass : impl::SimplifyBase<SimplifyPass> {
  using Base::Base;

  void runOnOperation() override;
};

} // namespace

void Sweep::run(Operation *parent) {
  for (Region &region : parent->getRegions()) {
    for (Block &block : region) {
      for (Operation *op = block.empty() ? nullptr : &block.front(); op;)
        op = visit(op);
      kept.erase(&block);
    }
  }
}

Value Sweep::rewrite(GraphBuilder &b, Operation *op) {
  if (isa<ConstantOp>(op) || (optimize && widensWeights(op)))
    return nullptr;
  Value value = constants.fold(b, op);
  if (value || !applyRules || !mayChange(op))
    return value;
  value = simplifyElementwise(b, op);
  if (!value)
    value = simplifyMovement(b, op);
  if (!value)
    value = simplifySizeOp(b, op);
  if (!value)
    value = foldIntoWeights(b, op, constants);
  return value;
}

Operation *Sweep::findEqual(Operation *op) {
  for (Block *block = op->getBlock();;
       block = block->getParentOp()->getBlock()) {
    if (auto ops = kept.find(block); ops != kept.end())
      if (auto equal = ops->second.find(op); equal != ops->second.end())
        return *equal;
    // Any other body may run under another grad mode.
    if (!isa<IfOp, ForOp, WhileOp>(block->getParentOp()))
      return nullptr;
  }
}

/// Also erases the visited ops that die, which keeps counts of uses exact and
/// frees each weight as soon as it has been folded.
void Sweep::replace(Operation *op, Value value) {
  changed = true;
  op->getResult(0).replaceAllUsesWith(value);
  SmallVector<Operation *> dead = {op};
  while (!dead.empty()) {
    Operation *next = dead.pop_back_val();
    llvm::SmallSetVector<Operation *, 4> producers;
    for (Value operand : next->getOperands())
      if (Operation *producer = operand.getDefiningOp())
        producers.insert(producer);
    if (next != op)
      kept[next->getBlock()].erase(next);
    constants.erase(next);
    for (Operation *producer : producers)
      if (producer->use_empty() && isa<ConstantOp, TensorOp>(producer))
        dead.push_back(producer);
  }
}

Operation *Sweep::visit(Operation *op) {
  Operation *next = op->getNextNode();
  if (!isa<ConstantOp, TensorOp>(op)) {
    run(op);
    return next;
  }

  Operation *previous = op->getPrevNode();
  GraphBuilder b(op);
  b.setListener(&constants);
  if (Value value = rewrite(b, op)) {
    assert(value.getType() == op->getResult(0).getType());
    Operation *first =
        previous ? previous->getNextNode() : &op->getBlock()->front();
    if (first != op)
      next = first;
    replace(op, value);
    return next;
  }

  if (!mayChange(op))
    return next;
  hoist(op);
  if (Operation *equal = findEqual(op))
    replace(op, equal->getResult(0));
  else
    kept[op->getBlock()].insert(op);
  return next;
}

void SimplifyPass::runOnOperation() {
  ModuleOp module = getOperation();
  bool hasModes =
      module.walk([](GradModeOp) { return WalkResult::interrupt(); })
          .wasInterrupted();
  ConstantFolder constants(module);
  constants.eraseDeadOps(module);
  // A rule that needs a sole user may apply only once later ops have merged.
  for (int round = 0; round < 2; ++round) {
    Sweep sweep(constants, !hasModes, optimize);
    sweep.run(module);
    if (!sweep.changed)
      break;
    constants.eraseDeadOps(module);
  }
}

} // namespace gcomp
