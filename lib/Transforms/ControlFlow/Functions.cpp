//===- Functions.cpp - The call graph, and cloning of bodies --------------===//

#include "gcomp/Transforms/Functions.h"

#include "gcomp/Dialect/Graph/TensorOps.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

FlatSymbolRefAttr getCalleeName(Operation *op) {
  return TypeSwitch<Operation *, FlatSymbolRefAttr>(op)
      .Case<CallOp, GradOp>([](auto call) { return call.getCalleeAttr(); })
      .Default(nullptr);
}

namespace {

struct CallSite {
  Operation *op;
  func::FuncOp callee;
  /// The bodies around it, its function's included.
  int64_t depth;
};

/// A function on the path of the search, and how far its calls are followed.
struct Visit {
  func::FuncOp function;
  SmallVector<CallSite, 0> sites;
  size_t next = 0;
  /// The deepest nesting found in and below it.
  int64_t depth = 0;
};

} // namespace

static void scanBody(Region &body, int64_t depth, const SymbolTable &symbols,
                     Visit &visit) {
  visit.depth = std::max(visit.depth, depth);
  for (Operation &op : body.getOps()) {
    if (FlatSymbolRefAttr name = getCalleeName(&op))
      visit.sites.push_back(
          {&op, symbols.lookup<func::FuncOp>(name.getAttr()), depth});
    for (Region &inner : op.getRegions())
      scanBody(inner, depth + 1, symbols, visit);
  }
}

static LogicalResult reportCycle(MutableArrayRef<Visit> path, CallSite site) {
  while (path.front().function != site.callee)
    path = path.drop_front();
  InFlightDiagnostic error = emitError(site.op->getLoc())
                             << "recursion is not supported: ";
  for (Visit &visit : path)
    error << "'" << visit.function.getName() << "' -> ";
  return error << "'" << site.callee.getName() << "'; write it as a loop";
}

static LogicalResult checkSignature(func::FuncOp function) {
  if (!function.getBody().hasOneBlock())
    return emitError(function.getLoc()) << "function '" << function.getName()
                                        << "' needs a body of one block";
  if (!function.isPublic())
    return success();
  for (Type type : llvm::concat<const Type>(function.getArgumentTypes(),
                                            function.getResultTypes()))
    if (isa<TupleType, FunctionType>(type))
      return emitError(function.getLoc())
             << "exported function '" << function.getName()
             << "' can take and give only tensors, found a "
             << (isa<TupleType>(type) ? "tuple" : "closure");
  return success();
}

LogicalResult checkFunctions(ModuleOp module) {
  constexpr int64_t onPath = -1;
  SymbolTable symbols(module);
  DenseMap<Operation *, int64_t> depths;
  SmallVector<Visit> path;
  auto enter = [&](func::FuncOp function) {
    depths[function] = onPath;
    path.push_back({function, {}});
    scanBody(function.getBody(), 1, symbols, path.back());
  };

  for (auto root : module.getOps<func::FuncOp>()) {
    if (failed(checkSignature(root)))
      return failure();
    if (!depths.contains(root))
      enter(root);
    while (!path.empty()) {
      Visit &visit = path.back();
      if (visit.next == visit.sites.size()) {
        if (visit.depth > maxCallDepth)
          return emitError(visit.function.getLoc())
                 << "calls and bodies nest more than " << maxCallDepth
                 << " deep below '" << visit.function.getName() << "'";
        depths[visit.function] = visit.depth;
        path.pop_back();
        continue;
      }
      CallSite site = visit.sites[visit.next];
      auto known = depths.find(site.callee);
      if (known == depths.end()) {
        enter(site.callee);
        continue;
      }
      if (known->second == onPath)
        return reportCycle(path, site);
      visit.depth = std::max(visit.depth, site.depth + known->second);
      ++visit.next;
    }
  }
  return success();
}

void eraseUnreachableFunctions(ModuleOp module) {
  SymbolTable symbols(module);
  SetVector<Operation *> reached;
  for (auto function : module.getOps<func::FuncOp>())
    if (function.isPublic())
      reached.insert(function);
  for (size_t i = 0; i < reached.size(); ++i)
    reached[i]->walk([&](Operation *op) {
      if (FlatSymbolRefAttr name = getCalleeName(op))
        reached.insert(symbols.lookup(name.getAttr()));
    });
  for (auto function :
       llvm::make_early_inc_range(module.getOps<func::FuncOp>()))
    if (!reached.contains(function))
      function.erase();
}

SmallVector<Value> inlineBody(OpBuilder &builder, Region &body,
                              ValueRange arguments) {
  IRMapping mapping;
  mapping.map(body.getArguments(), arguments);
  for (Operation &op : body.front().without_terminator())
    builder.clone(op, mapping);
  SmallVector<Value> outputs;
  for (Value output : body.front().getTerminator()->getOperands())
    outputs.push_back(mapping.lookupOrDefault(output));
  return outputs;
}

Operation *createLike(OpBuilder &builder, Operation *op, ValueRange operands,
                      TypeRange results) {
  return builder.insert(
      Operation::create(op->getLoc(), op->getName(), results, operands,
                        op->getRawDictionaryAttrs(), op->getPropertiesStorage(),
                        /*successors=*/{}, op->getNumRegions()));
}

Value createZeros(OpBuilder &builder, Location loc, Type type) {
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    return ConstantOp::create(builder, loc,
                              HostTensor::splat(tensor, 0).toAttribute());
  SmallVector<Value> parts;
  for (Type part : cast<TupleType>(type))
    parts.push_back(createZeros(builder, loc, part));
  return TupleOp::create(builder, loc, type, parts);
}

} // namespace gcomp
