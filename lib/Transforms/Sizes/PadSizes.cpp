//===- PadSizes.cpp - From sizes that vary to static shapes ---------------===//
//
// Each function is built anew, so that the old one still tells the sizes of
// every value.
//
//===----------------------------------------------------------------------===//

#include "Padding.h"

#include "gcomp/Dialect/Exec/SizeOps.h"
#include "gcomp/Dialect/Graph/ControlOps.h"
#include "gcomp/Dialect/Graph/Signature.h"
#include "gcomp/Dialect/Graph/TensorOps.h"
#include "gcomp/Transforms/Passes.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Iterators.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

#define GEN_PASS_DEF_PADSIZES
#include "gcomp/Transforms/Passes.h.inc"

namespace {

class ModulePadder {
public:
  explicit ModulePadder(ModuleOp module);

  LogicalResult run();

private:
  /// What a call must know of its callee, from before that is padded.
  struct Callee {
    EntrySizes sizes;
    /// Whether its results have a size that it defines itself.
    bool leaksSize = false;
  };

  void separateCallers();
  LogicalResult padFunction(func::FuncOp function);
  void enter(Padding &b, func::FuncOp entry, const EntrySizes &sizes);
  SmallVector<Value> leave(Padding &b, func::FuncOp entry,
                           const EntrySizes &sizes);
  void padBody(Padding &b, Block &body);
  void padTensorOp(Padding &b, Operation *op);
  void padControlOp(Padding &b, Operation *op);
  void passSizes(Padding &b, Operation *call);
  Padded lookup(Padding &b, Value value);
  Value lookupAs(Padding &b, Value value, Type type);

  ModuleOp module;
  SymbolTableCollection symbols;
  /// Gives the type at its bounds.
  AttrTypeReplacer bounded;
  bool isDifferentiated = false;
  llvm::DenseMap<StringAttr, Callee> callees;
  IRMapping padded;
};

struct PadSizes : impl::PadSizesBase<PadSizes> {
  void runOnOperation() override;
};

} // namespace

static bool hasSizes(Operation *op) {
  auto varies = [](TypeRange types) {
    return llvm::any_of(types, [](Type type) { return isVarying(type); });
  };
  return isa<SizeOp>(op) || varies(op->getOperandTypes()) ||
         varies(op->getResultTypes()) || !getVaryingAttributes(op).empty() ||
         llvm::any_of(op->getRegions(), [&](Region &body) {
           return varies(body.getArgumentTypes());
         });
}

static Sizes findNames(TypeRange types) {
  Sizes names;
  AttrTypeWalker walker;
  walker.addWalk([&](SizesAttr list) {
    for (const Size &size : list.getSizes())
      names.append(size.getNames());
  });
  for (Type type : types)
    walker.walk(type);
  return names;
}

/// Their checks would outlive them.
static void eraseUnusedOps(func::FuncOp function) {
  function.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isa<TensorOp>(op) && op->use_empty())
      op->erase();
  });
}

ModulePadder::ModulePadder(ModuleOp module) : module(module) {
  bounded.addReplacement([](RankedTensorType type) {
    return std::pair(
        Type(RankedTensorType::get(type.getShape(), type.getElementType())),
        WalkResult::skip());
  });
  module.walk([&](GradOp) { isDifferentiated = true; });
}

Padded ModulePadder::lookup(Padding &b, Value value) {
  Padded x{padded.lookup(value), sizesOf(value)};
  if (b.isDifferentiated && isFloat(elementOf(value)) && isVarying(x.sizes))
    x.data = b.maskAll(x, b.scalar(elementOf(value), 0));
  return x;
}

Value ModulePadder::lookupAs(Padding &b, Value value, Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? b.fit(lookup(b, value).data, tensor.getShape())
                : padded.lookup(value);
}

void ModulePadder::padTensorOp(Padding &b, Operation *op) {
  SmallVector<Padded> operands;
  for (Value operand : op->getOperands())
    operands.push_back(lookup(b, operand));
  Sizes sizes = sizesOf(op->getResult(0));
  for (const Size &size : sizes)
    b.requireAtMost(0, size);
  Value result = padMovement(b, op, operands);
  if (!result)
    result = padArithmetic(b, op, operands);
  if (!result)
    b.fail("'" + op->getName().stripDialect() + "' expects fixed sizes");
  if (b.failed())
    return;
  // An axis that varies keeps an element for masked indices to read.
  Shape shape = b.boundsOf(sizes);
  for (auto [length, size, own] : llvm::zip(shape, sizes, shapeOf(result)))
    if (!size.isFixed())
      length = std::min(length, std::max<int64_t>(own, 1));
  padded.map(op->getResult(0), b.fit(result, shape));
}

/// Adds the arguments that a padded function has gained.
void ModulePadder::passSizes(Padding &b, Operation *call) {
  auto name = call->getAttrOfType<FlatSymbolRefAttr>("callee");
  if (!name)
    return;
  const Callee &callee = callees.at(name.getAttr());
  auto grad = dyn_cast<GradOp>(call);
  if (callee.leaksSize && !grad)
    b.fail("'" + name.getValue() +
           "' gives a size that it defines, which cannot leave it");
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(call);
  call->insertOperands(call->getNumOperands() - (grad && grad.getSeed()),
                       b.valuesOf(callee.sizes.given));
}

/// A gradient passes only through a loop whose trips are known. So `loop` makes
/// `most` trips, and those past its count do nothing.
static void fixTrips(Padding &b, ForOp loop, int64_t most) {
  OpBuilder::InsertionGuard guard(b);
  Value count = loop.getCount();
  b.setInsertionPoint(loop);
  loop.getCountMutable().assign(b.index(most));
  Block *trip = &loop.getBody().front();
  Block *body = b.createBlock(trip);
  for (BlockArgument input : trip->getArguments())
    input.replaceAllUsesWith(
        body->addArgument(input.getType(), input.getLoc()));
  trip->eraseArguments(0, trip->getNumArguments());
  auto branch =
      IfOp::create(b, loop.getResultTypes(), b.lt(body->getArgument(0), count));
  YieldOp::create(b, branch.getResults());
  trip->moveBefore(&branch.getThenBody(), branch.getThenBody().end());
  b.createBlock(&branch.getElseBody());
  YieldOp::create(b, body->getArguments().drop_front());
}

void ModulePadder::padControlOp(Padding &b, Operation *op) {
  b.valuesOf(findNames(op->getResultTypes()));
  // A state keeps its capacity through branches and loops, to grow in place.
  bool isLocal = isa<IfOp, ForOp, WhileOp, GradModeOp>(op);
  auto convert = [&](Type type) -> Type {
    auto tensor = dyn_cast<RankedTensorType>(type);
    if (!tensor || !isLocal)
      return bounded.replace(type);
    return RankedTensorType::get(b.boundsOf(sizesOf(tensor)),
                                 tensor.getElementType());
  };
  auto convertOperands = [&](Padding &builder, Operation *user) {
    return llvm::map_to_vector(user->getOperands(), [&](Value operand) {
      Value data = lookupAs(builder, operand, convert(operand.getType()));
      if (!isa<ForOp, WhileOp>(op) || !isa<RankedTensorType>(data.getType()))
        return data;
      return builder.maskAll({data, sizesOf(operand)}, nullptr);
    });
  };

  SmallVector<Value> operands = convertOperands(b, op);
  Operation *copy = b.insert(op->cloneWithoutRegions(padded));
  copy->setOperands(operands);
  for (Value result : copy->getResults())
    result.setType(convert(result.getType()));
  passSizes(b, copy);
  for (auto [body, region] : llvm::zip(op->getRegions(), copy->getRegions())) {
    Padding inner = b;
    Block *block = inner.createBlock(&region);
    for (Value input : body.getArguments())
      padded.map(input,
                 block->addArgument(convert(input.getType()), input.getLoc()));
    padBody(inner, body.front());
    if (!inner.failed())
      YieldOp::create(inner, convertOperands(inner, &body.front().back()));
    if (inner.failed())
      return b.fail();
  }
  if (auto loop = dyn_cast<ForOp>(op); loop && isDifferentiated)
    if (auto trips = loop.getCount().getDefiningOp<SizeOp>();
        trips && !trips.getSize().isFixed())
      fixTrips(b, cast<ForOp>(copy), b.boundOf(trips.getSize()));
}

/// All but the terminator.
void ModulePadder::padBody(Padding &b, Block &body) {
  for (Operation &op : body.without_terminator()) {
    b.setLoc(op.getLoc());
    if (auto size = dyn_cast<SizeOp>(op)) {
      padded.map(size.getResult(), b.valueOf(size.getSize()));
    } else if (auto definition = dyn_cast<DefineSizeOp>(op)) {
      b.defineInRange(definition.getSize(),
                      padded.lookup(definition.getCount()));
    } else if (!isa<TensorOp, ConstantOp>(op)) {
      padControlOp(b, &op);
    } else if (hasSizes(&op)) {
      padTensorOp(b, &op);
    } else {
      b.clone(op, padded);
    }
    if (b.failed())
      return;
  }
  b.setLoc(body.back().getLoc());
}

/// The argument of `entry` whose buffer `result` shares, if any.
static Value findState(func::FuncOp entry, unsigned result) {
  auto state = entry.getResultAttrOfType<IntegerAttr>(result, stateAttr);
  return state ? entry.getArgument(state.getInt()) : Value();
}

/// Inputs are dense, and states are padded already.
void ModulePadder::enter(Padding &b, func::FuncOp entry,
                         const EntrySizes &sizes) {
  if (!sizes.given.empty()) {
    Value list = b.getBlock()->addArgument(
        getTensorType(Size(std::ssize(sizes.given)), b.getI64Type()),
        b.getLoc());
    for (int64_t i = 0; i < std::ssize(sizes.given); ++i)
      b.define(sizes.given[i], b.reshape(b.sliceAxis(list, 0, i, 1), {}));
  }
  llvm::SmallPtrSet<Value, 8> states;
  for (auto [i, type] : llvm::enumerate(entry.getResultTypes())) {
    Value state = findState(entry, i);
    if (!state)
      continue;
    states.insert(state);
    // A call that would overflow a state fails before it has changed any.
    for (auto [size, capacity] : llvm::zip(sizesOf(type), shapeOf(state)))
      if (!size.isFixed() &&
          llvm::all_of(size.getNames(),
                       [&](const Size &name) { return b.isDefined(name); }))
        b.limit(size, capacity);
  }
  for (Value input : entry.getArguments()) {
    Sizes own = sizesOf(input);
    for (const Size &size : own)
      b.requireAtMost(0, size);
    if (isVarying(own) && !states.contains(input))
      padded.map(input, exec::SpreadOp::create(b, padded.lookup(input),
                                               b.valuesOf(own)));
  }
}

SmallVector<Value> ModulePadder::leave(Padding &b, func::FuncOp entry,
                                       const EntrySizes &sizes) {
  SmallVector<Value> results;
  for (auto [i, value] : llvm::enumerate(entry.front().back().getOperands())) {
    Value data = padded.lookup(value);
    Sizes own = sizesOf(value);
    if (Value state = findState(entry, i)) {
      for (auto [size, capacity] : llvm::zip(own, shapeOf(state)))
        b.requireAtMost(size, capacity);
      data = b.maskAll({b.fit(data, shapeOf(state)), own}, nullptr);
    } else if (isVarying(own)) {
      data = exec::CompactOp::create(b, data, b.valuesOf(own));
    }
    results.push_back(data);
  }
  SmallVector<Value> reported;
  for (const EntrySizes::Reported &axis : sizes.reported)
    reported.push_back(b.reshape(b.valueOf(axis.size), 1));
  if (!reported.empty())
    results.push_back(b.concat(reported, 0));
  return results;
}

LogicalResult ModulePadder::padFunction(func::FuncOp function) {
  Region body;
  Padding b(function.getLoc(), isDifferentiated);
  Block *block = b.createBlock(&body);
  padded.clear();
  for (Value input : function.getArguments())
    padded.map(input, block->addArgument(bounded.replace(input.getType()),
                                         input.getLoc()));
  const EntrySizes &sizes = callees.at(function.getNameAttr()).sizes;
  if (function.isPublic())
    enter(b, function, sizes);
  else
    for (const Size &name : sizes.given)
      b.define(name,
               block->addArgument(RankedTensorType::get({}, b.getI64Type()),
                                  b.getLoc()));

  // An argument cannot have a size that the function goes on to define.
  b.valuesOf(findNames(function.getArgumentTypes()));

  eraseUnusedOps(function);
  padBody(b, function.front());
  if (b.failed())
    return failure();
  SmallVector<Value> results;
  if (function.isPublic())
    results = leave(b, function, sizes);
  else
    for (Value value : function.front().back().getOperands())
      results.push_back(lookupAs(b, value, bounded.replace(value.getType())));
  if (b.failed())
    return failure();
  func::ReturnOp::create(b, results);

  // This also gives the added arguments and results empty attributes.
  function.setType(b.getFunctionType(block->getArgumentTypes(),
                                     ValueRange(results).getTypes()));
  function.getBody().takeBody(body);
  return success();
}

/// An entry's buffers are dense, so its callers get a copy.
void ModulePadder::separateCallers() {
  SymbolTable &table = symbols.getSymbolTable(module);
  llvm::DenseMap<Operation *, FlatSymbolRefAttr> copies;
  SmallVector<Operation *> pending(llvm::make_pointer_range(module.getOps()));
  while (!pending.empty()) {
    pending.pop_back_val()->walk([&](Operation *op) {
      auto name = op->getAttrOfType<FlatSymbolRefAttr>("callee");
      auto callee = name ? table.lookup<func::FuncOp>(name.getAttr()) : nullptr;
      if (!callee || !callee.isPublic())
        return;
      if (!copies.contains(callee)) {
        func::FuncOp copy = callee.clone();
        copy.setPrivate();
        copies[callee] = FlatSymbolRefAttr::get(table.insert(copy));
        pending.push_back(copy);
      }
      op->setAttr("callee", copies[callee]);
    });
  }
}

LogicalResult ModulePadder::run() {
  separateCallers();
  for (auto function : module.getOps<func::FuncOp>()) {
    Callee &callee = callees[function.getNameAttr()];
    if (function.isPublic())
      callee.sizes = EntrySizes::of(function);
    else
      callee.sizes.given = findGivenSizes(function, symbols);
    for (const Size &name : findNames(function.getResultTypes()))
      callee.leaksSize |= !llvm::is_contained(callee.sizes.given, name);
  }
  for (auto function : module.getOps<func::FuncOp>())
    if (failed(padFunction(function)))
      return failure();
  return success();
}

void PadSizes::runOnOperation() {
  auto visit = [](Operation *op) {
    return hasSizes(op) ? WalkResult::interrupt() : WalkResult::advance();
  };
  if (getOperation().walk(visit).wasInterrupted() &&
      failed(ModulePadder(getOperation()).run()))
    signalPassFailure();
}

} // namespace gcomp
