//===- LoopUnrollBudget.cpp - Unrolls loops within a budget ---------------===//

#include "Prune.h"

#include "gcomp/Dialect/Graph/GraphBuilder.h"
#include "gcomp/Support/Remarks.h"
#include "gcomp/Transforms/Functions.h"
#include "gcomp/Transforms/Passes.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Support/MathExtras.h"

#include <set>

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

#define GEN_PASS_DEF_LOOPUNROLLBUDGETPASS
#include "gcomp/Transforms/Passes.h.inc"

constexpr llvm::StringLiteral passName = "loop-unroll-budget";

/// Unrolling stops at this size of the whole program, whatever the budget, so
/// that it never causes inlining to be refused.
constexpr int64_t maxProgramNodes = maxExpansion / 2;

static bool isLoop(Operation *op) { return isa<ForOp, WhileOp>(op); }

static int64_t clampSize(uint64_t nodes) {
  return static_cast<int64_t>(std::min<uint64_t>(nodes, maxExpansion));
}

namespace {

struct Nest {
  int64_t number = 0;
  int64_t spent = 0;
  /// Whether later runs need to know of it.
  bool isRecorded = false;
};

class Unroller {
public:
  Unroller(ModuleOp module, int64_t budget);

  /// Callees must come before their callers.
  void run(func::FuncOp function, bool explain);

private:
  /// The nest that `op` is recorded in, or else a new one.
  Nest &findNest(Operation *op);
  void visit(Operation *op, Nest *nest);
  void visitLoop(Operation *loop, Nest &nest);
  std::optional<int64_t> decide(Operation *loop, Nest &nest);
  void unroll(Operation *loop, int64_t trips);
  int64_t measure(Region &body);
  bool hasCondition(Operation *loop);

  int64_t budget;
  int64_t programNodes = 0;
  std::map<int64_t, Nest> nests;
  DenseMap<Operation *, Nest *> nestOf;
  /// Why each loop stays; filled only while remarks are on.
  DenseMap<Operation *, std::string> reasons;
  Graveyard graveyard;
  Evaluator evaluator;
  NeedsAnalysis analysis;
};

} // namespace

/// The number and spending in the `graph.nest` of `op`; empty if it has none.
static ArrayRef<int64_t> readNest(Operation *op) {
  auto record =
      dyn_cast_or_null<DenseI64ArrayAttr>(op->getDiscardableAttr(nestAttr));
  return record && record.size() == 2 ? record.asArrayRef()
                                      : ArrayRef<int64_t>();
}

Unroller::Unroller(ModuleOp module, int64_t budget)
    : budget(budget > 0 ? budget : maxProgramNodes), analysis(module) {
  module.walk([&](Operation *op) {
    if (ArrayRef<int64_t> record = readNest(op); !record.empty())
      nests[record[0]] = {record[0], record[1], true};
  });
  NeedsAnalysis sizes(module);
  for (auto function : module.getOps<func::FuncOp>())
    if (function.isPublic()) {
      const Needs &needs = sizes.getAll(function);
      programNodes += clampSize(std::max(needs.nodes, needs.calls));
    }
}

Nest &Unroller::findNest(Operation *op) {
  if (ArrayRef<int64_t> record = readNest(op); !record.empty())
    return nests[record[0]];
  int64_t number = nests.empty() ? 0 : nests.rbegin()->first + 1;
  return nests[number] = {number};
}

int64_t Unroller::measure(Region &body) {
  int64_t nodes = 0;
  body.walk([&](Operation *op) {
    if (isa<CallOp>(op)) {
      // Calls that lead to no node still cost their copies.
      const Needs &callee = analysis.getUsed(op);
      nodes += std::max(clampSize(callee.nodes), clampSize(callee.calls) + 1);
    } else if (isNode(op)) {
      ++nodes;
    }
  });
  return nodes;
}

/// Whether the condition of `loop` has to run, though its value is known.
bool Unroller::hasCondition(Operation *loop) {
  auto conditional = dyn_cast<WhileOp>(loop);
  return conditional &&
         llvm::any_of(conditional.getCond().front(),
                      [&](Operation &op) { return analysis.hasEffects(&op); });
}

/// Gives the trip count if `loop` fits, and then charges it to `nest`.
std::optional<int64_t> Unroller::decide(Operation *loop, Nest &nest) {
  auto keep = [&](const char *format, const auto &...values) {
    if (remarksEnabled(loop->getContext()))
      reasons[loop] = llvm::formatv(format, values...).str();
    return std::nullopt;
  };

  if (loop->hasAttr(rolledAttr))
    return keep("it bounds the size of a gradient");

  // An empty body counts as one node, or it would be unrolled for any count.
  int64_t perTrip = std::max<int64_t>(measure(loop->getRegions().back()), 1);
  // The loop itself and one copy of its body are there already.
  int64_t present = perTrip + 1;
  if (auto conditional = dyn_cast<WhileOp>(loop)) {
    int64_t condition = measure(conditional.getCond());
    (hasCondition(loop) ? perTrip : present) += condition;
  }
  int64_t nestRoom = std::max<int64_t>(budget - nest.spent, 0);
  int64_t programRoom = std::max<int64_t>(maxProgramNodes - programNodes, 0);
  int64_t maxTrips = (std::min(nestRoom, programRoom) + present) / perTrip;

  std::optional<int64_t> trips = countTrips(loop, evaluator, maxTrips);
  if (!trips)
    return keep("its trip count is not known at compile time");
  if (*trips > maxTrips) {
    const char *bound = isa<WhileOp>(loop) ? "at least " : "";
    if (programRoom <= nestRoom)
      return keep("{0}{1} trips of {2} node(s) would take the program past {3} "
                  "nodes",
                  bound, *trips, perTrip, maxProgramNodes);
    return keep("{0}{1} trips of {2} node(s) are over the budget, of which {3} "
                "of {4} nodes are left",
                bound, *trips, perTrip, nestRoom, budget);
  }

  int64_t growth = std::max<int64_t>(*trips * perTrip - present, 0);
  nest.spent += growth;
  nest.isRecorded = true;
  programNodes += growth;
  remarkDone(loop->getLoc(), passName,
             "unrolled {0} trip(s) of {1} node(s), which adds {2}", *trips,
             perTrip, growth);
  return trips;
}

void Unroller::unroll(Operation *loop, int64_t trips) {
  Region &body = loop->getRegions().back();
  for (Operation &op : llvm::make_early_inc_range(body.front()))
    if (op.hasTrait<OpTrait::ConstantLike>())
      op.moveBefore(loop);

  GraphBuilder builder(loop);
  bool runsCondition = hasCondition(loop);
  SmallVector<Value> carried =
      loop->getOperands().take_back(loop->getNumResults());
  for (int64_t trip = 0;; ++trip) {
    if (runsCondition)
      inlineBody(builder, loop->getRegion(0), carried);
    if (trip == trips)
      break;
    if (auto counted = dyn_cast<ForOp>(loop))
      carried.insert(carried.begin(), body.getArgument(0).use_empty()
                                          ? counted.getCount()
                                          : builder.index(trip));
    carried = inlineBody(builder, body, carried);
  }
  loop->replaceAllUsesWith(carried);
}

void Unroller::visitLoop(Operation *loop, Nest &nest) {
  std::optional<int64_t> trips = decide(loop, nest);
  if (!trips)
    return;
  Block *block = loop->getBlock();
  Operation *before = loop->getPrevNode();
  unroll(loop, *trips);
  SmallVector<Operation *> copies;
  for (Operation *op = before ? before->getNextNode() : &block->front();
       op != loop; op = op->getNextNode())
    copies.push_back(op);
  graveyard.bury(loop);
  // The count of an inner loop may have depended on this one's trip.
  for (Operation *copy : copies)
    visit(copy, &nest);
}

void Unroller::visit(Operation *op, Nest *nest) {
  if (!nest && (isLoop(op) || !readNest(op).empty()))
    nest = &findNest(op);
  if (nest && (isLoop(op) || isa<CallOp>(op)))
    nestOf[op] = nest;
  for (Region &body : op->getRegions())
    for (Operation &inner : llvm::make_early_inc_range(body.front()))
      visit(&inner, nest);
  if (isLoop(op))
    visitLoop(op, *nest);
}

void Unroller::run(func::FuncOp function, bool explain) {
  pruneFunction(function, analysis);
  visit(function, nullptr);

  // Copies of one loop share a place, and mostly a reason too.
  std::set<std::pair<const void *, std::string>> explained;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    auto reason = reasons.find(op);
    if (explain && reason != reasons.end() &&
        explained.emplace(op->getLoc().getAsOpaquePointer(), reason->second)
            .second)
      remarkMissed(op->getLoc(), passName, "kept a loop: {0}", reason->second);
    if (Nest *nest = nestOf.lookup(op); nest && nest->isRecorded)
      op->setDiscardableAttr(
          nestAttr, DenseI64ArrayAttr::get(op->getContext(),
                                           {nest->number, nest->spent}));
  });
}

/// The entries that nothing calls, and the functions that those reach through a
/// single call outside any loop nest: the loops of these are all that their
/// nests hold. Callers come first.
static SmallVector<func::FuncOp> findFunctionsRunOnce(ModuleOp module) {
  SymbolTable symbols(module);
  DenseMap<StringAttr, int64_t> callCounts;
  module.walk([&](Operation *op) {
    if (FlatSymbolRefAttr name = getCalleeName(op))
      ++callCounts[name.getAttr()];
  });

  SmallVector<func::FuncOp> functions;
  for (auto function : module.getOps<func::FuncOp>())
    if (function.isPublic() && !callCounts.contains(function.getNameAttr()))
      functions.push_back(function);
  for (size_t i = 0; i < functions.size(); ++i)
    func::FuncOp(functions[i]).walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (isLoop(op) || !readNest(op).empty())
        return WalkResult::skip();
      FlatSymbolRefAttr name = getCalleeName(op);
      if (name && callCounts.at(name.getAttr()) == 1) {
        auto callee = symbols.lookup<func::FuncOp>(name.getAttr());
        if (!callee.isPublic())
          functions.push_back(callee);
      }
      return WalkResult::advance();
    });
  return functions;
}

static bool hasLoop(func::FuncOp function) {
  auto stopAtLoop = [](Operation *op) {
    return isLoop(op) ? WalkResult::interrupt() : WalkResult::advance();
  };
  return function.walk(stopAtLoop).wasInterrupted();
}

namespace {

struct LoopUnrollBudget : impl::LoopUnrollBudgetPassBase<LoopUnrollBudget> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (failed(flattenTuples(module)))
      return signalPassFailure();

    SmallVector<func::FuncOp> functions = findFunctionsRunOnce(module);
    llvm::erase_if(functions, std::not_fn(hasLoop));
    if (functions.empty())
      return;
    Unroller unroller(module, budget);
    for (func::FuncOp function : llvm::reverse(functions))
      unroller.run(function, explain);
  }
};

} // namespace

} // namespace gcomp
