//===- RandomState.cpp - The state behind random draws --------------------===//

#include "RandomState.h"

#include "gcomp/Dialect/Graph/ControlOps.h"
#include "gcomp/Dialect/Graph/Signature.h"

#include "mlir/IR/BuiltinOps.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

/// Marks a stand-in, whose operand is the number of its positions.
constexpr StringLiteral drawAttr = "draw";

static Type getWordType(Builder &b) { return b.getIntegerType(64, false); }

RandomRange reserveRandomRange(GraphBuilder &b, const Size &count) {
  Type word = RankedTensorType::get({}, getWordType(b));
  auto op = UnrealizedConversionCastOp::create(
      b, TypeRange{word, word}, b.cast(b.index(count), getWordType(b)));
  op->setDiscardableAttr(drawAttr, b.getUnitAttr());
  return {op.getResult(0), op.getResult(1)};
}

bool isRandomRange(Operation *op) {
  return isa<UnrealizedConversionCastOp>(op) && op->hasAttr(drawAttr);
}

static bool draws(Operation *op) {
  return op
      ->walk([](Operation *inner) {
        return isRandomRange(inner) ? WalkResult::interrupt()
                                    : WalkResult::advance();
      })
      .wasInterrupted();
}

static Value threadBlock(Block &block, RandomRange unused);

/// Replaces a loop or a branch with one that also gives the position after it.
static Value threadBodies(Operation *op, RandomRange unused) {
  bool isLoop = isa<ForOp, WhileOp>(op);
  Type word = unused.first.getType();
  OperationState state(op->getLoc(), op->getName(), op->getOperands(),
                       op->getResultTypes(), op->getAttrs());
  state.addTypes(word);
  if (isLoop)
    state.addOperands(unused.first);
  for (Region &region : op->getRegions()) {
    Block &body = region.front();
    Value first = isLoop ? body.addArgument(word, op->getLoc()) : unused.first;
    // The test of a `while` only reads what its body has computed.
    if (!isa<WhileOp>(op) || &region != &cast<WhileOp>(op).getCond())
      body.back().insertOperands(body.back().getNumOperands(),
                                 threadBlock(body, {unused.seed, first}));
    state.addRegion()->takeBody(region);
  }
  ResultRange results = OpBuilder(op).create(state)->getResults();
  op->replaceAllUsesWith(results.drop_back());
  op->erase();
  return results.back();
}

/// Gives the first position that is still unused at the end of `block`.
static Value threadBlock(Block &block, RandomRange unused) {
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (isRandomRange(&op)) {
      op.replaceAllUsesWith(ValueRange{unused.seed, unused.first});
      unused.first = GraphBuilder(&op).add(unused.first, op.getOperand(0));
      op.erase();
    } else if (op.getNumRegions() > 0 && draws(&op)) {
      unused.first = threadBodies(&op, unused);
    }
  }
  return unused.first;
}

static StringAttr chooseName(func::FuncOp main) {
  DenseSet<mlir::Attribute> taken;
  for (unsigned i = 0; i < main.getNumArguments(); ++i)
    taken.insert(main.getArgAttr(i, nameAttr));
  for (unsigned i = 0; i < main.getNumResults(); ++i)
    taken.insert(main.getResultAttr(i, nameAttr));
  auto name = StringAttr::get(main.getContext(), randomStateName);
  while (taken.contains(name))
    name = StringAttr::get(main.getContext(), name.getValue() + "_");
  return name;
}

void threadRandomState(func::FuncOp main) {
  if (!draws(main))
    return;
  Block &body = main.front();
  GraphBuilder b(main.getLoc(), OpBuilder::atBlockBegin(&body));
  Type type = RankedTensorType::get({2}, getWordType(b));
  unsigned input = main.getNumArguments();
  unsigned output = main.getNumResults();
  NamedAttrList attributes;
  attributes.set(nameAttr, chooseName(main));
  (void)main.insertArgument(
      input, type, attributes.getDictionary(b.getContext()), main.getLoc());
  attributes.set(stateAttr, b.getI64IntegerAttr(input));
  (void)main.insertResult(output, type,
                          attributes.getDictionary(b.getContext()));

  Value seed = b.sliceAxis(main.getArgument(input), 0, 0, 1);
  Value first = b.sliceAxis(main.getArgument(input), 0, 1, 1);
  Value end = threadBlock(body, {b.reshape(seed, {}), b.reshape(first, {})});
  b.setInsertionPoint(body.getTerminator());
  body.getTerminator()->insertOperands(
      output, b.concat({seed, b.reshape(end, {1})}, 0));
}

} // namespace gcomp::onnx
