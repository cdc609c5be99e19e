//===- LiftClosures.cpp - Turns closures into functions -------------------===//
//
// The module is rebuilt from its entries. Each function or closure body is
// rewritten once for each list of argument layouts that it is called with, so
// that within it the candidates of every closure are known.
//
//===----------------------------------------------------------------------===//

#include "ClosureLayout.h"
#include "TupleLimits.h"

#include "gcomp/Dialect/Graph/ElementwiseOps.h"
#include "gcomp/Transforms/Functions.h"
#include "gcomp/Transforms/Passes.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/CSE.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

#include <array>

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

#define GEN_PASS_DEF_LIFTCLOSURESPASS
#include "gcomp/Transforms/Passes.h.inc"

namespace {

using Layouts = std::vector<const Layout *>;
using HeldValues = SmallVector<Held>;

struct Closure {
  ClosureOp op;
  SetVector<Value> captures;
};

struct Instance {
  func::FuncOp function;
  Layouts results;
};

/// A rewritten body that has no op to hold it yet, and no terminator.
struct Body {
  std::unique_ptr<Block> block;
  HeldValues outputs;
};

/// What all the functions of the new module share.
class Lifter {
public:
  explicit Lifter(ModuleOp module);
  LogicalResult run();

  /// The version of a function or closure op for these arguments. A closure's
  /// start with its context. Null after an error.
  const Instance *specialize(Operation *callee, const Layouts &arguments);

  SymbolTable symbols;
  LayoutTable layouts;
  TupleLimits limits;
  std::vector<Closure> closures;
  DenseMap<Operation *, unsigned> closureNumbers;
  int64_t depth = 0;
  int64_t nodesLeft = maxExpansion;

private:
  std::string chooseName(Operation *callee);

  ModuleOp module;
  std::map<std::pair<Operation *, Layouts>, Instance> instances;
  DenseSet<Operation *> named;
  /// Every name in use, with the last suffix given to it.
  llvm::StringMap<unsigned> names;
};

/// Rewrites the ops of one function or closure body.
class BodyRewriter {
public:
  BodyRewriter(Lifter &lifter, Location loc)
      : lifter(lifter), layouts(lifter.layouts),
        builder(loc, loc.getContext()) {}

  /// If there are `captures`, the first argument is the context that has them.
  FailureOr<Body> rewriteBody(Region &source, const Layouts &arguments,
                              const SetVector<Value> *captures = nullptr);

private:
  LogicalResult rewriteOp(Operation *op);
  LogicalResult rewriteCall(Operation *op, Value closure, ValueRange arguments);
  LogicalResult rewriteBranches(Operation *op);
  LogicalResult rewriteLoop(Operation *op, ValueRange carried);

  Held pack(ArrayRef<Value> values);
  HeldValues unpackHeld(Held tuple);
  FailureOr<HeldValues> callKnown(Operation *op, Operation *callee,
                                  ArrayRef<Held> arguments);
  FailureOr<HeldValues> dispatch(Operation *op, Value tag,
                                 ArrayRef<unsigned> candidates,
                                 ArrayRef<Held> contexts,
                                 ArrayRef<Held> arguments);
  Layouts joinOutputs(const Layouts &known, const Body &body);
  SmallVector<Value> widenAll(Operation *op, ArrayRef<Held> values,
                              const Layouts &to);
  Value fillContext(Operation *op, unsigned candidate, const Layout *context);
  void finishBody(Operation *op, Body &body, const Layouts &outputs,
                  Region &into);

  Held lookup(Value source);
  HeldValues lookupAll(ValueRange sources);
  void define(ValueRange sources, ArrayRef<Held> values);

  Lifter &lifter;
  LayoutTable &layouts;
  ImplicitLocOpBuilder builder;
  IRMapping mapping;
  /// By source value; those that are missing are tensors.
  DenseMap<Value, const Layout *> layoutOf;
};

} // namespace

static SmallVector<Value> valuesOf(ArrayRef<Held> held) {
  return llvm::map_to_vector(held, [](Held one) { return one.value; });
}

static Layouts layoutsOf(ArrayRef<Held> held) {
  Layouts layouts;
  for (Held one : held)
    layouts.push_back(one.layout);
  return layouts;
}

static SmallVector<Type> typesOf(const Layouts &layouts) {
  return llvm::map_to_vector(layouts,
                             [](const Layout *one) { return one->type; });
}

static HeldValues hold(ValueRange values, const Layouts &layouts) {
  HeldValues held;
  for (auto [value, layout] : llvm::zip_equal(values, layouts))
    held.push_back({value, layout});
  return held;
}

Held BodyRewriter::lookup(Value source) {
  const Layout *layout = layoutOf.lookup(source);
  return {mapping.lookup(source),
          layout ? layout : layouts.getTensor(source.getType())};
}

HeldValues BodyRewriter::lookupAll(ValueRange sources) {
  return llvm::map_to_vector(sources, [&](Value one) { return lookup(one); });
}

void BodyRewriter::define(ValueRange sources, ArrayRef<Held> values) {
  for (auto [source, held] : llvm::zip_equal(sources, values)) {
    mapping.map(source, held.value);
    layoutOf[source] = held.layout;
  }
}

Held BodyRewriter::pack(ArrayRef<Value> values) {
  HeldValues parts = lookupAll(values);
  const Layout *layout = layouts.getTuple(layoutsOf(parts));
  return {TupleOp::create(builder, layout->type, valuesOf(parts)), layout};
}

HeldValues BodyRewriter::unpackHeld(Held tuple) {
  return hold(unpack(builder, tuple.value), tuple.layout->parts);
}

//===----------------------------------------------------------------------===//
// Where control flow meets
//===----------------------------------------------------------------------===//

static bool isDefinedBefore(Value value, Operation *op) {
  Operation *user = value.getParentBlock()->findAncestorOpInBlock(*op);
  Operation *definition = value.getDefiningOp();
  return user && (!definition || definition->isBeforeInBlock(user));
}

// The candidate's real captures are the best filling, where `op` can see them.
// Every path then gives the same value, which is later forwarded, so a captured
// weight stays a constant and is not copied through a branch.
Value BodyRewriter::fillContext(Operation *op, unsigned candidate,
                                const Layout *context) {
  SmallVector<Value> parts;
  for (auto [capture, layout] :
       llvm::zip_equal(lifter.closures[candidate].captures, context->parts)) {
    if (mapping.contains(capture) && isDefinedBefore(capture, op) &&
        lookup(capture).layout == layout) {
      parts.push_back(mapping.lookup(capture));
      continue;
    }
    parts.push_back(createZeros(builder, op->getLoc(), layout->type));
    lifter.nodesLeft -= lifter.limits.countParts(layout->type);
  }
  return TupleOp::create(builder, context->type, parts);
}

SmallVector<Value> BodyRewriter::widenAll(Operation *op, ArrayRef<Held> values,
                                          const Layouts &to) {
  auto fill = [&](unsigned candidate, const Layout *context) {
    return fillContext(op, candidate, context);
  };
  SmallVector<Value> widened;
  for (auto [value, layout] : llvm::zip_equal(values, to))
    widened.push_back(widen(builder, value, layout, fill));
  return widened;
}

Layouts BodyRewriter::joinOutputs(const Layouts &known, const Body &body) {
  Layouts joined;
  for (auto [layout, output] : llvm::zip_equal(known, body.outputs))
    joined.push_back(layouts.join(layout, output.layout));
  return joined;
}

void BodyRewriter::finishBody(Operation *op, Body &body, const Layouts &outputs,
                              Region &into) {
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(body.block.get());
  builder.setLoc(op->getLoc());
  YieldOp::create(builder, widenAll(op, body.outputs, outputs));
  into.push_back(body.block.release());
}

static LogicalResult checkSizes(Lifter &lifter, Operation *op,
                                const Layouts &layouts) {
  return success(llvm::all_of(layouts, [&](const Layout *layout) {
    return succeeded(lifter.limits.check(op->getLoc(), layout->type));
  }));
}

/// An `if`, or a `grad_mode`, which is like one with a single branch.
LogicalResult BodyRewriter::rewriteBranches(Operation *op) {
  SmallVector<Body, 2> bodies;
  for (Region &source : op->getRegions()) {
    FailureOr<Body> body = rewriteBody(source, {});
    if (failed(body))
      return failure();
    bodies.push_back(std::move(*body));
  }
  Layouts results = joinOutputs(layoutsOf(bodies[0].outputs), bodies.back());
  if (failed(checkSizes(lifter, op, results)))
    return failure();
  Operation *rewritten = createLike(
      builder, op, valuesOf(lookupAll(op->getOperands())), typesOf(results));
  for (auto [body, region] : llvm::zip(bodies, rewritten->getRegions()))
    finishBody(op, body, results, region);
  define(op->getResults(), hold(rewritten->getResults(), results));
  return success();
}

/// The closures in these types, not counting those that closures capture.
static int64_t countClosures(TypeRange types) {
  int64_t count = 0;
  for (Type type : types) {
    if (auto tuple = dyn_cast<TupleType>(type))
      count += countClosures(tuple.getTypes());
    count += isa<FunctionType>(type) ? 1 : 0;
  }
  return count;
}

// The body is rewritten until the carried layouts hold what it gives. Each try
// moves a candidate on by at least one carried closure, so layouts that still
// grow after passing through all of them a few times never stop.
LogicalResult BodyRewriter::rewriteLoop(Operation *op, ValueRange carried) {
  constexpr int64_t triesPerClosure = 4;
  int64_t triesLeft = triesPerClosure * (countClosures(carried) + 1);
  HeldValues operands = lookupAll(op->getOperands());
  Layouts inputs = layoutsOf(operands);
  // A `for` has its count before the carried values.
  auto firstCarried = inputs.end() - std::ssize(carried);
  Layouts results(firstCarried, inputs.end());
  FailureOr<Body> body;
  while (true) {
    body = rewriteBody(op->getRegions().back(), inputs);
    if (failed(body))
      return failure();
    Layouts joined = joinOutputs(results, *body);
    if (joined == results)
      break;
    if (--triesLeft == 0)
      return emitError(op->getLoc())
             << "this loop carries a closure that captures its own earlier "
                "value, so its context would grow on every trip";
    if (failed(checkSizes(lifter, op, joined)))
      return failure();
    results = joined;
    llvm::copy(results, firstCarried);
  }

  builder.setLoc(op->getLoc());
  Operation *rewritten =
      createLike(builder, op, widenAll(op, operands, inputs), typesOf(results));
  finishBody(op, *body, results, rewritten->getRegions().back());
  if (auto loop = dyn_cast<WhileOp>(op)) {
    FailureOr<Body> cond = rewriteBody(loop.getCond(), inputs);
    if (failed(cond))
      return failure();
    finishBody(op, *cond, layoutsOf(cond->outputs), rewritten->getRegion(0));
  }
  define(op->getResults(), hold(rewritten->getResults(), results));
  return success();
}

//===----------------------------------------------------------------------===//
// Calls
//===----------------------------------------------------------------------===//

FailureOr<HeldValues> BodyRewriter::callKnown(Operation *op, Operation *callee,
                                              ArrayRef<Held> arguments) {
  auto grad = dyn_cast<GradOp>(op);
  size_t seeds = grad && grad.getSeed() ? 1 : 0;
  const Instance *instance =
      lifter.specialize(callee, layoutsOf(arguments.drop_back(seeds)));
  if (!instance)
    return failure();

  Layouts results = instance->results;
  if (grad) {
    results.clear();
    for (Type type : grad.getResultTypes())
      results.push_back(layouts.getTensor(type));
  }
  Operation *call =
      createLike(builder, op, valuesOf(arguments), typesOf(results));
  call->setAttr("callee", SymbolRefAttr::get(instance->function));
  if (grad && isa<ClosureOp>(callee))
    cast<GradOp>(call).setWrt(llvm::map_to_vector(
        grad.getWrt(), [](int64_t position) { return position + 1; }));
  return hold(call->getResults(), results);
}

/// Calls the candidate that `tag` names, which a binary search finds.
FailureOr<HeldValues> BodyRewriter::dispatch(Operation *op, Value tag,
                                             ArrayRef<unsigned> candidates,
                                             ArrayRef<Held> contexts,
                                             ArrayRef<Held> arguments) {
  if (candidates.size() == 1) {
    HeldValues all = {contexts.front()};
    llvm::append_range(all, arguments);
    return callKnown(op, lifter.closures[candidates.front()].op, all);
  }

  size_t half = candidates.size() / 2;
  std::array<size_t, 3> bounds = {0, half, candidates.size()};
  std::array<Body, 2> bodies;
  for (auto [side, body] : llvm::enumerate(bodies)) {
    OpBuilder::InsertionGuard guard(builder);
    body.block = std::make_unique<Block>();
    builder.setInsertionPointToEnd(body.block.get());
    size_t start = bounds[side];
    size_t count = bounds[side + 1] - start;
    FailureOr<HeldValues> outputs =
        dispatch(op, tag, candidates.slice(start, count),
                 contexts.slice(start, count), arguments);
    if (failed(outputs))
      return failure();
    body.outputs = *outputs;
  }
  Layouts results = joinOutputs(layoutsOf(bodies[0].outputs), bodies[1]);
  if (failed(checkSizes(lifter, op, results)))
    return failure();
  Value low = LtOp::create(builder, tag, createTag(builder, candidates[half]));
  auto branch = IfOp::create(builder, typesOf(results), low);
  for (auto [body, region] : llvm::zip(bodies, branch->getRegions()))
    finishBody(op, body, results, region);
  return hold(branch.getResults(), results);
}

LogicalResult BodyRewriter::rewriteCall(Operation *op, Value closure,
                                        ValueRange arguments) {
  FailureOr<HeldValues> results;
  if (closure) {
    Held held = lookup(closure);
    auto [tag, contexts] = unpackClosure(builder, held);
    results =
        dispatch(op, tag, held.layout->candidates,
                 hold(contexts, held.layout->parts), lookupAll(arguments));
  } else {
    results = callKnown(op, lifter.symbols.lookup(getCalleeName(op).getAttr()),
                        lookupAll(arguments));
  }
  if (failed(results))
    return failure();
  define(op->getResults(), *results);
  return success();
}

//===----------------------------------------------------------------------===//
// Bodies and functions
//===----------------------------------------------------------------------===//

LogicalResult BodyRewriter::rewriteOp(Operation *op) {
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case([&](ClosureOp) {
        unsigned number = lifter.closureNumbers.at(op);
        Held context = pack(lifter.closures[number].captures.getArrayRef());
        const Layout *layout = layouts.getClosure({number}, {context.layout});
        define(op->getResults(), Held{context.value, layout});
        return checkSizes(lifter, op, {layout});
      })
      .Case([&](TupleOp tuple) {
        Held packed = pack(SmallVector<Value>(tuple.getValues()));
        define(op->getResults(), packed);
        return checkSizes(lifter, op, {packed.layout});
      })
      .Case([&](UntupleOp untuple) {
        define(op->getResults(), unpackHeld(lookup(untuple.getTuple())));
        return success();
      })
      .Case<CallOp, GradOp>([&](auto call) {
        return rewriteCall(op, call.getClosure(), call.getArguments());
      })
      .Case<IfOp, GradModeOp>([&](auto) { return rewriteBranches(op); })
      .Case<ForOp, WhileOp>(
          [&](auto loop) { return rewriteLoop(op, loop.getCarried()); })
      .Default([&](Operation *) {
        builder.clone(*op, mapping);
        return success();
      });
}

FailureOr<Body> BodyRewriter::rewriteBody(Region &source,
                                          const Layouts &arguments,
                                          const SetVector<Value> *captures) {
  Location loc = source.getLoc();
  llvm::SaveAndRestore nesting(lifter.depth, lifter.depth + 1);
  if (lifter.depth > maxCallDepth)
    return emitError(loc) << "calls and bodies nest more than " << maxCallDepth
                          << " deep here";

  Body body = {std::make_unique<Block>(), {}};
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(body.block.get());
  for (const Layout *layout : arguments)
    body.block->addArgument(layout->type, loc);
  HeldValues inputs = hold(body.block->getArguments(), arguments);
  if (captures)
    define(captures->getArrayRef(), unpackHeld(inputs.front()));
  define(source.getArguments(),
         ArrayRef(inputs).take_back(source.getNumArguments()));

  lifter.nodesLeft -= 1;
  for (Operation &op : source.front().without_terminator()) {
    if (--lifter.nodesLeft < 0)
      return emitError(op.getLoc())
             << "specialising functions for their closures would add more than "
             << maxExpansion << " nodes";
    builder.setLoc(op.getLoc());
    if (failed(rewriteOp(&op)))
      return failure();
  }
  body.outputs = lookupAll(source.front().getTerminator()->getOperands());
  return body;
}

static void cleanUp(func::FuncOp function) {
  bool hasMode = false;
  function.walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    hasMode |= isa<GradModeOp>(op);
    if (isOpTriviallyDead(op))
      op->erase();
  });
  // Equal ops under different modes have different gradients.
  if (hasMode)
    return;
  IRRewriter rewriter(function);
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, function);
}

std::string Lifter::chooseName(Operation *callee) {
  auto function = dyn_cast<func::FuncOp>(callee);
  if (function && named.insert(function).second)
    return function.getName().str();
  std::string stem =
      function ? function.getName().str()
               : callee->getParentOfType<func::FuncOp>().getName().str() +
                     ".closure";
  std::string name = stem;
  while (!names.try_emplace(name, 0).second)
    name = stem + "." + std::to_string(++names[stem]);
  return name;
}

const Instance *Lifter::specialize(Operation *callee,
                                   const Layouts &arguments) {
  if (auto known = instances.find({callee, arguments});
      known != instances.end())
    return &known->second;

  auto source = dyn_cast<func::FuncOp>(callee);
  Location loc = callee->getLoc();
  std::string name = chooseName(callee);
  FailureOr<Body> body =
      BodyRewriter(*this, loc)
          .rewriteBody(callee->getRegion(0), arguments,
                       source ? nullptr
                              : &closures[closureNumbers.at(callee)].captures);
  if (failed(body))
    return nullptr;

  Layouts results = layoutsOf(body->outputs);
  OpBuilder builder(source ? source : callee->getParentOfType<func::FuncOp>());
  FunctionType type =
      builder.getFunctionType(typesOf(arguments), typesOf(results));
  func::FuncOp function;
  if (source) {
    function = builder.cloneWithoutRegions(source);
    function.setName(name);
    function.setFunctionType(type);
  } else {
    function = func::FuncOp::create(builder, loc, name, type);
    function.setPrivate();
  }
  function.push_back(body->block.release());
  builder.setInsertionPointToEnd(&function.front());
  func::ReturnOp::create(builder, loc, valuesOf(body->outputs));
  if (!source)
    cleanUp(function);
  return &(instances[{callee, arguments}] = {function, results});
}

static SetVector<Value> findCaptures(ClosureOp closure) {
  // Upstream's search lists what a body uses before its op's own operands.
  SetVector<Value> captures;
  closure.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    for (Value operand : op->getOperands())
      if (!closure.getBody().isAncestor(operand.getParentRegion()))
        captures.insert(operand);
  });
  return captures;
}

Lifter::Lifter(ModuleOp module)
    : symbols(module), layouts(module.getContext()), module(module) {
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    ++nodesLeft;
    if (auto function = dyn_cast<func::FuncOp>(op))
      names[function.getName()] = 0;
    if (auto closure = dyn_cast<ClosureOp>(op)) {
      closureNumbers[op] = closures.size();
      closures.push_back({closure, findCaptures(closure)});
    }
  });
}

LogicalResult Lifter::run() {
  if (closures.empty())
    return success();
  auto sources = llvm::to_vector(module.getOps<func::FuncOp>());
  for (func::FuncOp source : sources) {
    if (!source.isPublic())
      continue;
    Layouts arguments;
    for (Type type : source.getArgumentTypes())
      arguments.push_back(layouts.getTensor(type));
    if (!specialize(source, arguments))
      return failure();
  }
  for (func::FuncOp source : sources)
    source.erase();
  return success();
}

LogicalResult liftClosures(ModuleOp module) {
  if (failed(checkFunctions(module)) || failed(Lifter(module).run()))
    return failure();
  eraseUnreachableFunctions(module);
  return success();
}

namespace {

struct LiftClosures : impl::LiftClosuresPassBase<LiftClosures> {
  void runOnOperation() override {
    if (failed(liftClosures(getOperation())))
      signalPassFailure();
  }
};

} // namespace

} // namespace gcomp
