//===- Pullback.cpp - Builds backward closures ----------------------------===//
//
// A body is walked backwards, into a closure at its end. An op with bodies gets
// one more result, which is its own backward closure or the values it saved.
//
//===----------------------------------------------------------------------===//

#include "Pullback.h"

#include "Activity.h"
#include "Bodies.h"
#include "Gradients.h"
#include "LoopHistory.h"
#include "RowBlocks.h"

#include "gcomp/Dialect/Graph/TensorOps.h"
#include "gcomp/Transforms/Functions.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

/// A `while` is counted by running its condition, at microseconds a trip.
constexpr int64_t maxCountedTrips = 1 << 18;

namespace {

class Backward {
public:
  Backward(Location loc, DenseSet<Value> active)
      : b(loc, loc.getContext()), active(std::move(active)) {}

  /// Adds a closure to the end of `body`, from gradients of `seeded` to those
  /// of `wanted`. Null after an error.
  Value buildClosure(Block &body, ArrayRef<Value> seeded,
                     ArrayRef<Value> wanted);

private:
  /// Replaces `op` by one that also gives `extra` as results, and gives those.
  ValueRange addResults(Operation *op, TypeRange extra,
                        ValueRange operands = {});
  LogicalResult visit(Adjoints &adjoints, Operation *op);
  LogicalResult visitBranches(Adjoints &adjoints, Operation *op);
  LogicalResult visitLoop(Adjoints &adjoints, Operation *op);
  void visitInertLoop(Adjoints &adjoints, Operation *op);
  ForOp convertToFor(WhileOp loop, int64_t trips);
  ValueRange runBackwards(ForOp loop, int64_t trips, ArrayRef<unsigned> slots,
                          ArrayRef<Value> captures, ValueRange gradients);
  Value replayTrip(ArrayRef<Operation *> ops, ValueRange inputs,
                   ArrayRef<unsigned> slots, ArrayRef<Value> captures);
  SmallVector<Value> findActiveCaptures(Operation *op) const;
  ValueRange call(Value closure, ValueRange arguments);
  void retire(Operation *op);

  GraphBuilder b;
  DenseSet<Value> active;
  /// Replaced ops stay allocated, so that `active` names no recycled value.
  Block retired;
};

} // namespace

void Backward::retire(Operation *op) {
  op->dropAllReferences();
  op->moveBefore(&retired, retired.end());
}

ValueRange Backward::addResults(Operation *op, TypeRange extra,
                                ValueRange operands) {
  SmallVector<Type> types(op->getResultTypes());
  llvm::append_range(types, extra);
  SmallVector<Value> inputs = op->getOperands();
  llvm::append_range(inputs, operands);
  OpBuilder builder(op);
  Operation *wider = createLike(builder, op, inputs, types);
  for (auto [to, from] : llvm::zip(wider->getRegions(), op->getRegions()))
    to.takeBody(from);
  op->replaceAllUsesWith(wider->getResults().drop_back(extra.size()));
  retire(op);
  return wider->getResults().take_back(extra.size());
}

ValueRange Backward::call(Value closure, ValueRange arguments) {
  SmallVector<Value> inputs = {closure};
  llvm::append_range(inputs, arguments);
  return CallOp::create(b, cast<FunctionType>(closure.getType()).getResults(),
                        inputs, FlatSymbolRefAttr())
      .getResults();
}

SmallVector<Value> Backward::findActiveCaptures(Operation *op) const {
  SetVector<Value> captures;
  getUsedValuesDefinedAbove(op->getRegions(), captures);
  return llvm::filter_to_vector(
      captures, [&](Value value) { return active.contains(value); });
}

Value Backward::buildClosure(Block &body, ArrayRef<Value> seeded,
                             ArrayRef<Value> wanted) {
  SmallVector<Operation *> ops;
  for (Operation &op : body)
    ops.push_back(&op);
  OpBuilder::InsertionGuard guard(b);
  Location loc = b.getLoc();
  b.setInsertionPoint(&body, body.mightHaveTerminator() ? std::prev(body.end())
                                                        : body.end());
  FunctionType type = b.getFunctionType(TypeRange(ValueRange(seeded)),
                                        TypeRange(ValueRange(wanted)));
  auto closure = ClosureOp::create(b, type);
  Block *block = addBody(b, closure.getBody(), type.getInputs());

  Adjoints adjoints(b, active);
  for (BlockArgument gradient : block->getArguments())
    adjoints.add(seeded[gradient.getArgNumber()], [&] { return gradient; });
  // Inputs of the body may be results of its first ops, where the walk ends.
  DenseSet<Value> leaves(wanted.begin(), wanted.end());
  for (Operation *op : llvm::reverse(ops)) {
    if (llvm::none_of(op->getResults(), [&](Value result) {
          return active.contains(result) && !leaves.contains(result);
        }))
      continue;
    b.setLoc(op->getLoc());
    if (failed(visit(adjoints, op)) || b.failed())
      return nullptr;
  }
  b.setLoc(loc);
  YieldOp::create(b, llvm::map_to_vector(wanted, [&](Value value) {
                    return adjoints.takeOrZero(value);
                  }));
  return closure;
}

LogicalResult Backward::visit(Adjoints &adjoints, Operation *op) {
  if (isa<IfOp, GradModeOp>(op))
    return visitBranches(adjoints, op);
  if (isa<ForOp, WhileOp>(op))
    return visitLoop(adjoints, op);
  Value g = adjoints.take(op->getResult(0));
  if (!g || b.failed())
    return success();
  for (auto *rule :
       {differentiateElementwise, differentiateMovement, differentiateIndexing,
        differentiateReduction, differentiateProduct, differentiatePool,
        differentiateSizeOp})
    if (rule(adjoints, op, g))
      return success();
  InFlightDiagnostic error = emitError(op->getLoc())
                             << "cannot differentiate this '"
                             << op->getName().stripDialect() << "'";
  if (auto pool = dyn_cast<MaxPoolOp>(op))
    error << ": its window " << formatShape(pool.getWindow())
          << " is too large for " << formatType(pool.getX().getType());
  return error;
}

/// An `if`, or a `grad_mode`, which is like one with a single branch.
LogicalResult Backward::visitBranches(Adjoints &adjoints, Operation *op) {
  SmallVector<Value> gradients;
  SmallVector<unsigned> positions;
  for (OpResult result : op->getResults()) {
    if (Value gradient = adjoints.take(result)) {
      gradients.push_back(gradient);
      positions.push_back(result.getResultNumber());
    }
  }
  // The closure goes on with the sums that the captures have so far.
  SmallVector<Value> captures = findActiveCaptures(op);
  SmallVector<Value> continued;
  for (Value capture : captures) {
    if (Value sum = adjoints.take(capture)) {
      gradients.push_back(sum);
      continued.push_back(capture);
    }
  }

  Type type;
  for (Region &body : op->getRegions()) {
    SmallVector<Value> seeded;
    for (unsigned position : positions)
      seeded.push_back(terminatorOf(body)->getOperand(position));
    llvm::append_range(seeded, continued);
    Value closure = buildClosure(body.front(), seeded, captures);
    if (!closure)
      return failure();
    appendOutputs(body, closure);
    type = closure.getType();
  }
  ValueRange sums = call(addResults(op, type).front(), gradients);
  for (size_t i = 0; i < sums.size(); ++i)
    adjoints.add(captures[i], [&] { return sums[i]; });
  return success();
}

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

/// The condition stays for its asserts, before each trip and after the last.
ForOp Backward::convertToFor(WhileOp loop, int64_t trips) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(loop);
  auto counted = ForOp::create(b, loop.getResultTypes(), b.index(trips),
                               loop.getCarried());
  inlineBody(b, loop.getCond(), counted.getResults());
  Region &body = counted.getBody();
  body.takeBody(loop.getBody());
  b.setInsertionPointToStart(&body.front());
  inlineBody(b, loop.getCond(), body.getArguments());
  body.insertArgument(0U, counted.getCount().getType(), loop.getLoc());
  loop.replaceAllUsesWith(counted.getResults());
  retire(loop);
  return counted;
}

/// Runs `ops`, which a loop's body was made of, in its own mode, and gives its
/// backward closure over the carried values in `slots` and then `captures`.
Value Backward::replayTrip(ArrayRef<Operation *> ops, ValueRange inputs,
                           ArrayRef<unsigned> slots, ArrayRef<Value> captures) {
  Region &body = *ops.front()->getParentRegion();
  return underMode(b, isGradModeOn(ops.front()), [&] {
    IRMapping mapping;
    mapping.map(body.getArguments(), inputs);
    for (Operation *op : ops)
      if (!isa<AssertOp, YieldOp>(op))
        b.clone(*op, mapping);
    for (auto [original, copy] : mapping.getValueMap())
      if (active.contains(original))
        active.insert(copy);

    SmallVector<Value> seeded;
    SmallVector<Value> wanted;
    for (unsigned slot : slots) {
      seeded.push_back(
          mapping.lookupOrDefault(terminatorOf(body)->getOperand(slot)));
      wanted.push_back(inputs[slot + 1]);
    }
    llvm::append_range(seeded, captures);
    llvm::append_range(wanted, captures);
    return buildClosure(*b.getBlock(), seeded, wanted);
  });
}

/// Builds the backward loop, from `gradients` of the results in `slots` and
/// then of `captures` to those of the first values. Empty after an error.
ValueRange Backward::runBackwards(ForOp loop, int64_t trips,
                                  ArrayRef<unsigned> slots,
                                  ArrayRef<Value> captures,
                                  ValueRange gradients) {
  auto ops = llvm::to_vector(llvm::make_pointer_range(loop.getBody().front()));
  LoopHistory history(b, loop, trips);
  if (b.failed())
    return {};
  ValueRange empty = history.getEmptyStacks();
  ValueRange stacks = addResults(loop, TypeRange(empty), empty);
  Operation *forward = ops.front()->getParentOp();
  SmallVector<Value> carried = gradients;
  llvm::append_range(carried, history.selectRewound(forward->getResults()));

  Value closure;
  ForOp reverse = buildLoop(b, trips, carried, [&](Value back, ValueRange now) {
    Value trip = b.sub(b.index(trips - 1), back);
    SmallVector<Value> inputs =
        history.restore(trip, stacks, now.drop_front(gradients.size()));
    SmallVector<Value> next = history.selectRewound(inputs);
    inputs.insert(inputs.begin(), trip);
    if ((closure = replayTrip(ops, inputs, slots, captures))) {
      ValueRange sums = call(closure, now.take_front(gradients.size()));
      next.insert(next.begin(), sums.begin(), sums.end());
    }
    return next;
  });
  if (Attribute rolled = forward->getDiscardableAttr(rolledAttr))
    reverse->setDiscardableAttr(rolledAttr, rolled);
  return reverse.getResults().take_front(closure ? gradients.size() : 0);
}

static FailureOr<int64_t> requireTrips(Operation *loop) {
  Evaluator evaluator;
  std::optional<int64_t> trips = countTrips(loop, evaluator, maxCountedTrips);
  if (trips && (isa<ForOp>(loop) || *trips <= maxCountedTrips))
    return *trips;
  InFlightDiagnostic error = emitError(loop->getLoc())
                             << "cannot differentiate this '"
                             << loop->getName().stripDialect() << "': ";
  if (trips)
    error << "it does not end within " << maxCountedTrips << " trips";
  else
    error << "its number of trips is not known at compile time";
  return error << "; use a 'for' with a constant count, or run it with grad "
                  "mode off";
}

/// A loop whose body gives only constants, as it does with grad mode off. It
/// needs no trip count: gradients pass only if there was no trip at all.
void Backward::visitInertLoop(Adjoints &adjoints, Operation *op) {
  SmallVector<Value> firsts = op->getOperands().take_back(op->getNumResults());
  SmallVector<Value> gradients = llvm::map_to_vector(
      op->getResults(), [&](Value result) { return adjoints.take(result); });
  GraphBuilder before(op);
  Value no = before.splat(b.getI1Type(), {}, 0);
  Value yes = before.splat(b.getI1Type(), {}, 1);
  for (Region &region : op->getRegions())
    region.addArgument(no.getType(), op->getLoc());
  appendOutputs(op->getRegions().back(), yes);
  Value hasRun = addResults(op, no.getType(), no).front();
  for (size_t i = 0; i < firsts.size(); ++i)
    if (gradients[i])
      adjoints.add(firsts[i],
                   [&] { return b.select(hasRun, 0, gradients[i]); });
}

LogicalResult Backward::visitLoop(Adjoints &adjoints, Operation *op) {
  if (llvm::none_of(terminatorOf(op->getRegions().back())->getOperands(),
                    [&](Value next) { return active.contains(next); })) {
    visitInertLoop(adjoints, op);
    return success();
  }
  FailureOr<int64_t> trips = requireTrips(op);
  if (failed(trips))
    return failure();
  size_t count = op->getNumResults();
  SmallVector<unsigned> slots;
  SmallVector<Value> gradients;
  for (auto [result, input] :
       llvm::zip(op->getResults(),
                 op->getRegions().back().getArguments().take_back(count))) {
    if (active.contains(input)) {
      slots.push_back(result.getResultNumber());
      gradients.push_back(adjoints.takeOrZero(result));
    }
  }
  auto loop = dyn_cast<ForOp>(op);
  if (!loop)
    loop = convertToFor(cast<WhileOp>(op), *trips);

  SmallVector<Value> firsts = loop.getCarried();
  SmallVector<Value> captures;
  if (*trips > 0) {
    captures = findActiveCaptures(loop);
    for (Value capture : captures)
      gradients.push_back(adjoints.takeOrZero(capture));
    gradients = runBackwards(loop, *trips, slots, captures, gradients);
    if (gradients.empty())
      return failure();
  }

  for (size_t i = 0; i < gradients.size(); ++i)
    adjoints.add(i < slots.size() ? firsts[slots[i]]
                                  : captures[i - slots.size()],
                 [&] { return gradients[i]; });
  return success();
}

Value buildPullback(GradModeOp scope, ValueRange inputs) {
  markNorms(scope);
  SmallVector<Detour> detours = rollWideChains(scope, inputs);
  Region &body = scope.getBody();
  Value output = terminatorOf(body)->getOperand(0);
  Backward backward(scope.getLoc(), findActiveValues(body, inputs, output));
  Value closure =
      backward.buildClosure(body.front(), output, llvm::to_vector(inputs));
  if (!closure)
    return nullptr;
  for (auto [use, original] : detours)
    use->set(original);
  terminatorOf(body)->setOperands(closure);
  scope.getResult(0).setType(closure.getType());
  return scope.getResult(0);
}

} // namespace gcomp
