//===- ControlOps.cpp - Closures, calls, branches and loops ---------------===//

#include "gcomp/Dialect/Graph/ControlOps.h"

#include "mlir/IR/Builders.h"

#define GET_OP_CLASSES
#include "gcomp/Dialect/Graph/ControlOps.cpp.inc"

using namespace mlir;

namespace gcomp::graph {

void GraphDialect::addControlOps() {
  addOperations<
#define GET_OP_LIST
#include "gcomp/Dialect/Graph/ControlOps.cpp.inc"
      >();
}

static InFlightDiagnostic reject(Operation *op) {
  return emitError(op->getLoc()) << "'" << op->getName().stripDialect() << "' ";
}

static LogicalResult checkTypes(Operation *op, const Twine &what,
                                TypeRange expected, TypeRange found) {
  if (llvm::equal(expected, found))
    return success();
  auto format = [&](TypeRange types) {
    return formatType(TupleType::get(op->getContext(), types));
  };
  return reject(op) << "expects " << what << " of " << format(expected)
                    << ", found " << format(found);
}

static LogicalResult checkBody(Operation *op, StringRef name, Region &body,
                               TypeRange inputs, TypeRange outputs) {
  auto yield = dyn_cast<YieldOp>(body.front().back());
  if (!yield)
    return reject(op) << "expects '" << name << "' to end in graph.yield";
  if (failed(checkTypes(op, "'" + name + "' inputs", inputs,
                        body.getArgumentTypes())))
    return failure();
  return checkTypes(op, "'" + name + "' outputs", outputs,
                    yield.getOperandTypes());
}

static Type scalarType(Operation *op, unsigned width) {
  return RankedTensorType::get({}, IntegerType::get(op->getContext(), width));
}

LogicalResult ClosureOp::verifyRegions() {
  return checkBody(*this, "body", getBody(), getType().getInputs(),
                   getType().getResults());
}

template <typename Op>
static FailureOr<FunctionType> calleeType(Op op,
                                          SymbolTableCollection &symbols) {
  if (FlatSymbolRefAttr callee = op.getCalleeAttr()) {
    if (auto function =
            symbols.lookupNearestSymbolFrom<func::FuncOp>(op, callee))
      return function.getFunctionType();
    return reject(op) << "names no function: '" << callee.getValue() << "'";
  }
  Value closure = op.getClosure();
  if (closure && isa<FunctionType>(closure.getType()))
    return cast<FunctionType>(closure.getType());
  return reject(op) << "expects a function or a closure as its callee";
}

LogicalResult CallOp::verifySymbolUses(SymbolTableCollection &symbols) {
  FailureOr<FunctionType> type = calleeType(*this, symbols);
  if (failed(type) || failed(checkTypes(*this, "arguments", type->getInputs(),
                                        getArguments().getTypes())))
    return failure();
  return checkTypes(*this, "results", type->getResults(), getResultTypes());
}

static bool isFloatTensor(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && isFloat(tensor.getElementType());
}

LogicalResult GradOp::verifySymbolUses(SymbolTableCollection &symbols) {
  FailureOr<FunctionType> type = calleeType(*this, symbols);
  if (failed(type))
    return failure();
  if (type->getNumResults() == 0 || !isFloatTensor(type->getResult(0)))
    return reject(*this) << "expects a callee whose first result is a "
                            "floating-point tensor, found "
                         << formatType(*type);
  SmallVector<Type> arguments(type->getInputs());
  SmallVector<Type> gradients;
  for (int64_t position : getWrt()) {
    if (position < 0 || position >= std::ssize(arguments) ||
        !isFloatTensor(arguments[position]))
      return reject(*this) << "expects 'wrt' to name floating-point tensor "
                              "arguments of "
                           << formatType(*type) << ", found " << position;
    gradients.push_back(arguments[position]);
  }
  if (getSeed())
    arguments.push_back(type->getResult(0));
  if (failed(
          checkTypes(*this, "arguments", arguments, getArguments().getTypes())))
    return failure();
  return checkTypes(*this, "results", gradients, getResultTypes());
}

LogicalResult TupleOp::inferReturnTypes(MLIRContext *context,
                                        std::optional<Location>, Adaptor op,
                                        SmallVectorImpl<Type> &types) {
  types.push_back(TupleType::get(context, op.getValues().getTypes()));
  return success();
}

LogicalResult UntupleOp::inferReturnTypes(MLIRContext *,
                                          std::optional<Location> loc,
                                          Adaptor op,
                                          SmallVectorImpl<Type> &types) {
  Type type = op.getTuple().getType();
  auto tuple = dyn_cast<TupleType>(type);
  if (!tuple)
    return emitOptionalError(loc, "'untuple' expects a tuple, found ",
                             formatType(type));
  llvm::append_range(types, tuple.getTypes());
  return success();
}

LogicalResult IfOp::verifyRegions() {
  return success(
      succeeded(checkTypes(*this, "a condition", scalarType(*this, 1),
                           getCond().getType())) &&
      succeeded(
          checkBody(*this, "then", getThenBody(), {}, getResultTypes())) &&
      succeeded(checkBody(*this, "else", getElseBody(), {}, getResultTypes())));
}

LogicalResult ForOp::verifyRegions() {
  Type count = getCount().getType();
  return success(
      succeeded(checkTypes(*this, "a count", scalarType(*this, 64), count)) &&
      succeeded(checkBody(*this, "body", getBody(), getOperandTypes(),
                          getCarried().getTypes())) &&
      succeeded(checkTypes(*this, "results", getCarried().getTypes(),
                           getResultTypes())));
}

LogicalResult WhileOp::verifyRegions() {
  TypeRange carried = getCarried().getTypes();
  return success(
      succeeded(
          checkBody(*this, "cond", getCond(), carried, scalarType(*this, 1))) &&
      succeeded(checkBody(*this, "body", getBody(), carried, carried)) &&
      succeeded(checkTypes(*this, "results", carried, getResultTypes())));
}

LogicalResult AssertOp::verify() {
  return checkTypes(*this, "a condition", scalarType(*this, 1),
                    getCond().getType());
}

LogicalResult GradModeOp::verifyRegions() {
  return checkBody(*this, "body", getBody(), {}, getResultTypes());
}

} // namespace gcomp::graph
