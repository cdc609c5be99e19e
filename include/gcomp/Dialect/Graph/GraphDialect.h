//===- GraphDialect.h - The graph dialect and its interfaces ----*- C++ -*-===//

#ifndef GCOMP_DIALECT_GRAPH_GRAPHDIALECT_H
#define GCOMP_DIALECT_GRAPH_GRAPHDIALECT_H

#include "gcomp/Dialect/Graph/Types.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "gcomp/Dialect/Graph/GraphDialect.h.inc"
#include "gcomp/Dialect/Graph/GraphEnums.h.inc"

#include "gcomp/Dialect/Graph/GraphInterfaces.h.inc"

#define GET_ATTRDEF_CLASSES
#include "gcomp/Dialect/Graph/GraphAttrs.h.inc"

namespace gcomp::graph {

/// On a function's argument or result: its name, a string.
constexpr llvm::StringLiteral nameAttr = "graph.name";
/// On an entry's result: the position of the argument whose buffer it shares.
constexpr llvm::StringLiteral stateAttr = "graph.state";

/// The attributes behind `Graph_Sizes` and `Graph_Size`.
bool isSizeList(mlir::Attribute list);
bool isOneSize(mlir::Attribute size);
mlir::Attribute getSizeList(mlir::MLIRContext *context,
                            llvm::ArrayRef<Size> sizes);
Sizes sizesOf(mlir::Attribute list);
llvm::ArrayRef<int64_t> boundsOf(mlir::Attribute list);
/// Those attributes of `op` in which a size varies.
llvm::SmallVector<SizesAttr, 2> getVaryingAttributes(mlir::Operation *op);

/// The trait behind `Graph_FusesAs`.
template <FusionKind Kind>
struct FusesAs {
  template <typename Op>
  struct Impl : mlir::OpTrait::TraitBase<Op, Impl> {
    static FusionKind getFusionKind() { return Kind; }
  };
};

} // namespace gcomp::graph

#endif // GCOMP_DIALECT_GRAPH_GRAPHDIALECT_H
