//===- Derivatives.cpp - What --grad and --jacobian add -------------------===//

#include "gcomp/Transforms/Derivatives.h"

#include "Bodies.h"

#include "mlir/IR/SymbolTable.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

/// A private copy of `entry` that gives `output` alone.
static func::FuncOp project(func::FuncOp entry, unsigned output,
                            SymbolTable &symbols) {
  func::FuncOp copy = entry.clone();
  copy.setName((entry.getName() + ".output").str());
  copy.setPrivate();
  copy.removeArgAttrsAttr();
  copy.removeResAttrsAttr();
  Operation *terminator = copy.front().getTerminator();
  Value result = terminator->getOperand(output);
  terminator->setOperands(result);
  copy.setFunctionType(
      copy.getFunctionType().clone(copy.getArgumentTypes(), result.getType()));
  symbols.insert(copy);
  return copy;
}

static ValueRange buildGrad(GraphBuilder &b, func::FuncOp callee,
                            ValueRange arguments, ArrayRef<int64_t> wrt,
                            Value seed = nullptr) {
  SmallVector<Value> inputs = arguments;
  if (seed)
    inputs.push_back(seed);
  SmallVector<Type> types;
  for (int64_t position : wrt)
    types.push_back(arguments[position].getType());
  return GradOp::create(b, types, inputs, SymbolRefAttr::get(callee), wrt,
                        seed != nullptr)
      .getResults();
}

/// One row per trip of a loop. `differentiate` runs the forward pass before it.
static SmallVector<Value> buildJacobians(GraphBuilder &b, func::FuncOp callee,
                                         ValueRange arguments,
                                         ArrayRef<int64_t> wrt) {
  auto output = cast<RankedTensorType>(callee.getResultTypes().front());
  Size rows = productOf(sizesOf(output));
  SmallVector<Value> matrices;
  for (int64_t position : wrt)
    matrices.push_back(b.splat(elementOf(arguments[position]),
                               {rows, productOf(sizesOf(arguments[position]))},
                               0));

  auto addRow = [&](Value row, ValueRange carried) {
    Value seed =
        b.reshape(b.cast(b.eq(b.iota(rows), row), output.getElementType()),
                  sizesOf(output));
    SmallVector<Value> updated;
    for (auto [gradient, matrix] :
         llvm::zip(buildGrad(b, callee, arguments, wrt, seed), carried))
      updated.push_back(b.dynamicUpdateSlice(
          matrix, b.reshape(gradient, {1, productOf(sizesOf(gradient))}),
          {row, b.index(0)}));
    return updated;
  };
  if (rows != 0 && !b.failed())
    matrices = buildLoop(b, rows, matrices, addRow).getResults();
  for (auto [matrix, position] : llvm::zip(matrices, wrt)) {
    Sizes shape = sizesOf(output);
    llvm::append_range(shape, sizesOf(arguments[position]));
    matrix = b.reshape(matrix, shape);
  }
  return matrices;
}

LogicalResult appendDerivatives(func::FuncOp entry,
                                ArrayRef<GradientRequest> requests) {
  // All inputs of one output and kind share a backward pass.
  struct Group {
    func::FuncOp callee;
    SmallVector<int64_t> wrt, slots;
  };
  llvm::MapVector<std::pair<unsigned, int>, Group> groups;
  for (auto [slot, request] : llvm::enumerate(requests)) {
    Group &group = groups[{request.output, request.jacobian}];
    group.wrt.push_back(request.input);
    group.slots.push_back(static_cast<int64_t>(slot));
  }
  SymbolTable symbols(entry->getParentOp());
  for (auto &[key, group] : groups)
    group.callee = project(entry, key.first, symbols);

  Operation *terminator = entry.front().getTerminator();
  GraphBuilder b(terminator);
  SmallVector<Value> results(requests.size());
  for (auto &[key, group] : groups) {
    SmallVector<Value> values =
        key.second
            ? buildJacobians(b, group.callee, entry.getArguments(), group.wrt)
            : SmallVector<Value>(
                  buildGrad(b, group.callee, entry.getArguments(), group.wrt));
    for (auto [slot, value] : llvm::zip(group.slots, values))
      results[slot] = value;
  }
  if (b.failed())
    return failure();

  for (auto [request, result] : llvm::zip(requests, results)) {
    unsigned position = terminator->getNumOperands();
    terminator->insertOperands(position, result);
    DictionaryAttr named = b.getDictionaryAttr(
        b.getNamedAttr(nameAttr, b.getStringAttr(request.name)));
    if (failed(entry.insertResult(position, result.getType(), named)))
      return failure();
  }
  return success();
}

} // namespace gcomp
