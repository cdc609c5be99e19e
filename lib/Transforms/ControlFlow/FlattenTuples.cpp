//===- FlattenTuples.cpp - Replaces tuples by their tensors ---------------===//

#include "TupleLimits.h"

#include "gcomp/Transforms/Functions.h"
#include "gcomp/Transforms/Passes.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

#define GEN_PASS_DEF_FLATTENTUPLESPASS
#include "gcomp/Transforms/Passes.h.inc"

/// The most parts in all tuple values together. A part costs an operand or a
/// result, which is about a tenth of what a node does.
constexpr int64_t maxTotalParts = 10 * maxExpansion;

static bool hasTuple(TypeRange types) {
  return llvm::any_of(types, llvm::IsaPred<TupleType>);
}

static SmallVector<Type> flattenTypes(TypeRange types) {
  SmallVector<Type> tensors;
  for (Type type : types) {
    if (auto tuple = dyn_cast<TupleType>(type))
      tuple.getFlattenedTypes(tensors);
    else
      tensors.push_back(type);
  }
  return tensors;
}

namespace {

class Flattener {
public:
  void run(func::FuncOp function);

private:
  void flattenBody(Block &block);
  void flattenOp(Operation *op);
  SmallVector<Value> getTensors(ValueRange values);
  /// Deals `tensors` out to `values`, as many to each as it holds.
  void replace(ValueRange values, ValueRange tensors);

  DenseMap<Value, SmallVector<Value>> tensorsOf;
  /// Ops that are replaced, definitions before uses.
  SmallVector<Operation *> replaced;
  /// Blocks, each with the number of its arguments that are replaced.
  SmallVector<std::pair<Block *, unsigned>> replacedArguments;
};

} // namespace

SmallVector<Value> Flattener::getTensors(ValueRange values) {
  SmallVector<Value> tensors;
  for (Value value : values) {
    if (isa<TupleType>(value.getType()))
      tensors.append(tensorsOf.at(value));
    else
      tensors.push_back(value);
  }
  return tensors;
}

void Flattener::replace(ValueRange values, ValueRange tensors) {
  for (Value value : values) {
    size_t count = flattenTypes(value.getType()).size();
    if (isa<TupleType>(value.getType()))
      tensorsOf[value] = tensors.take_front(count);
    else
      value.replaceAllUsesWith(tensors.front());
    tensors = tensors.drop_front(count);
  }
}

static void moveWrt(GradOp grad) {
  SmallVector<int64_t> starts = {0};
  for (Type type : grad.getArguments().getTypes())
    starts.push_back(starts.back() + std::ssize(flattenTypes(type)));
  SmallVector<int64_t> wrt;
  for (int64_t position : grad.getWrt())
    wrt.push_back(starts[position]);
  grad.setWrt(wrt);
}

void Flattener::flattenOp(Operation *op) {
  if (isa<TupleOp, UntupleOp>(op)) {
    replace(op->getResults(), getTensors(op->getOperands()));
    replaced.push_back(op);
    return;
  }
  if (hasTuple(op->getOperandTypes())) {
    if (auto grad = dyn_cast<GradOp>(op))
      moveWrt(grad);
    op->setOperands(getTensors(op->getOperands()));
  }
  for (Region &body : op->getRegions())
    flattenBody(body.front());
  if (!hasTuple(op->getResultTypes()))
    return;
  OpBuilder builder(op);
  Operation *flat = createLike(builder, op, op->getOperands(),
                               flattenTypes(op->getResultTypes()));
  for (auto [to, from] : llvm::zip(flat->getRegions(), op->getRegions()))
    to.takeBody(from);
  replace(op->getResults(), flat->getResults());
  replaced.push_back(op);
}

void Flattener::flattenBody(Block &block) {
  if (hasTuple(block.getArgumentTypes())) {
    unsigned count = block.getNumArguments();
    for (Type type : flattenTypes(block.getArgumentTypes()))
      block.addArgument(type, block.getParentOp()->getLoc());
    replace(block.getArguments().take_front(count),
            block.getArguments().drop_front(count));
    replacedArguments.emplace_back(&block, count);
  }
  for (Operation &op : block)
    flattenOp(&op);
}

void Flattener::run(func::FuncOp function) {
  flattenBody(function.front());
  for (Operation *op : llvm::reverse(replaced))
    op->erase();
  for (auto [block, count] : replacedArguments)
    block->eraseArguments(0, count);

  FunctionType type = function.getFunctionType();
  if (hasTuple(type.getInputs()))
    function.removeArgAttrsAttr();
  if (hasTuple(type.getResults()))
    function.removeResAttrsAttr();
  function.setFunctionType(type.clone(flattenTypes(type.getInputs()),
                                      flattenTypes(type.getResults())));
}

static LogicalResult checkTupleSizes(ModuleOp module) {
  TupleLimits limits;
  int64_t total = 0;
  auto check = [&](Operation *op) -> WalkResult {
    auto types = llvm::to_vector(op->getResultTypes());
    llvm::append_range(types, op->getOperandTypes());
    for (Type type : llvm::make_filter_range(types, llvm::IsaPred<TupleType>)) {
      if (failed(limits.check(op->getLoc(), type)))
        return failure();
      total += limits.countParts(type);
    }
    if (total > maxTotalParts)
      return emitError(op->getLoc()) << "tuples and closures pass on more than "
                                     << maxTotalParts << " values in all";
    return success();
  };
  return failure(module.walk(check).wasInterrupted());
}

LogicalResult flattenTuples(ModuleOp module) {
  if (failed(liftClosures(module)) || failed(checkTupleSizes(module)))
    return failure();
  for (auto function : module.getOps<func::FuncOp>())
    Flattener().run(function);
  return success();
}

namespace {

struct FlattenTuples : impl::FlattenTuplesPassBase<FlattenTuples> {
  void runOnOperation() override {
    if (failed(flattenTuples(getOperation())))
      signalPassFailure();
  }
};

} // namespace

} // namespace gcomp
