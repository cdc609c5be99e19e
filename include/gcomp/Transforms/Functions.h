//===- Functions.h - Utilities for functions, tuples and loops --*- C++ -*-===//

#ifndef GCOMP_TRANSFORMS_FUNCTIONS_H
#define GCOMP_TRANSFORMS_FUNCTIONS_H

#include "gcomp/Dialect/Graph/ControlOps.h"
#include "gcomp/Dialect/Graph/Evaluator.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"

namespace gcomp {

/// How deep calls and bodies, counted together, may nest; and so may tuples.
/// Passes recurse that deep, which the default stack holds with room to spare.
constexpr int64_t maxCallDepth = 2048;
/// The most nodes that specialising, unrolling or inlining may add. More would
/// take gigabytes and hours to compile.
constexpr int64_t maxExpansion = 1'000'000;

/// Marks a loop that is there to bound memory or code, and is never unrolled.
constexpr llvm::StringLiteral rolledAttr = "graph.rolled";

/// The function that a `call` or `grad` names; null for all else.
mlir::FlatSymbolRefAttr getCalleeName(mlir::Operation *op);

/// Reports recursion, nesting beyond `maxCallDepth`, a function with no body,
/// and an entry that takes or gives anything but tensors.
mlir::LogicalResult checkFunctions(mlir::ModuleOp module);

/// Erases the functions that no entry reaches.
void eraseUnreachableFunctions(mlir::ModuleOp module);

/// What the passes of these names do. The second includes the first, and each
/// costs a few walks when there is nothing to do.
mlir::LogicalResult liftClosures(mlir::ModuleOp module);
mlir::LogicalResult flattenTuples(mlir::ModuleOp module);

/// Clones the body of a function or control op at `builder`, with `arguments`
/// for its inputs, and gives its outputs.
llvm::SmallVector<mlir::Value> inlineBody(mlir::OpBuilder &builder,
                                          mlir::Region &body,
                                          mlir::ValueRange arguments);

/// An op of the same kind, place and attributes as `op`, with empty regions.
mlir::Operation *createLike(mlir::OpBuilder &builder, mlir::Operation *op,
                            mlir::ValueRange operands, mlir::TypeRange results);

/// Zeros of a tensor type, or of a tuple of such.
mlir::Value createZeros(mlir::OpBuilder &builder, mlir::Location loc,
                        mlir::Type type);

/// How often the body of a `for` or `while` runs, if that follows from
/// constants. A `while` is simulated for at most `limit` trips, and one that
/// goes on gives `limit` + 1.
std::optional<int64_t> countTrips(mlir::Operation *loop,
                                  graph::Evaluator &evaluator, int64_t limit);

} // namespace gcomp

#endif // GCOMP_TRANSFORMS_FUNCTIONS_H
