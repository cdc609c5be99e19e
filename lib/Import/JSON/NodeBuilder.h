//===- NodeBuilder.h - Turns the nodes of a function into ops ---*- C++ -*-===//

#ifndef GCOMP_LIB_IMPORT_JSON_NODEBUILDER_H
#define GCOMP_LIB_IMPORT_JSON_NODEBUILDER_H

#include "Constants.h"
#include "Syntax.h"

#include "gcomp/Import/Importer.h"
#include "gcomp/Support/TypeLimits.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Builders.h"

namespace gcomp::json {

/// What the functions of one import share.
struct BuildContext {
  BuildContext(mlir::MLIRContext *context, const Document &document,
               graph::NameResolver resolve, ConstantReader &constants)
      : context(context), document(document), resolve(resolve),
        constants(constants) {}

  /// The type that a checked string spells, at the sizes of this import.
  /// Reports an error and gives null if it is too large or a size is open.
  mlir::Type getType(const Value &text);

  mlir::MLIRContext *context;
  const Document &document;
  graph::NameResolver resolve;
  ConstantReader &constants;
  /// A function with its results known, or null after an error at `call`.
  std::function<mlir::func::FuncOp(FunctionId, mlir::Location call)> getCallee;
  TypeLimits typeLimits;
  llvm::StringMap<mlir::Type> types;
  /// Tensors from files, by address, so that each is hashed once.
  llvm::DenseMap<std::pair<const char *, mlir::Type>, mlir::ElementsAttr>
      weights;
  /// The bodies that are being built, one inside the other.
  int64_t depth = 0;
};

/// Ops are verified as they are made, so later rules can rely on earlier types.
class NodeBuilder {
public:
  /// Appends to `block`.
  NodeBuilder(BuildContext &shared, const Function &function,
              mlir::Block *block);

  mlir::LogicalResult build(const Node &node);
  /// A named constant in the place of an input.
  void bindConstant(const Parameter &input, const graph::HostTensor &data);
  void bind(ValueId id, mlir::Value value) { values[id] = value; }
  mlir::Value lookup(ValueId id) const { return values[id]; }

private:
  mlir::Operation *buildConstant(const Node &node, mlir::Location loc);
  mlir::Operation *buildVaryingConstant(const Node &node, mlir::Location loc,
                                        mlir::RankedTensorType type);
  mlir::Operation *buildOp(const Node &node, mlir::Location loc);
  mlir::LogicalResult buildBody(const Body &body, mlir::Region &region);
  /// Null after an error.
  mlir::Attribute buildAttribute(const AttributeSpec &spec, const Value &value);
  mlir::FunctionType resolveCallee(const Node &node,
                                   mlir::OperationState &state);
  mlir::LogicalResult addOperands(const Node &node, mlir::TypeRange parameters,
                                  mlir::OperationState &state);
  mlir::Type findLiteralElement(const Node &node, size_t position,
                                mlir::TypeRange parameters) const;
  void attachNames(const Node &node, mlir::Operation *op);

  BuildContext &shared;
  const Document &document;
  const Function &function;
  mlir::OpBuilder builder;
  std::vector<mlir::Value> values;
};

} // namespace gcomp::json

#endif // GCOMP_LIB_IMPORT_JSON_NODEBUILDER_H
