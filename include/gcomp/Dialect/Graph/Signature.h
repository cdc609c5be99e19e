//===- Signature.h - What an entry says besides its types -------*- C++ -*-===//

#ifndef GCOMP_DIALECT_GRAPH_SIGNATURE_H
#define GCOMP_DIALECT_GRAPH_SIGNATURE_H

#include "gcomp/Dialect/Graph/Types.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace gcomp::graph {

/// The `u64[2]` state of an entry that draws: a seed and a position. The name
/// gains underscores for as long as the model has another use for it.
constexpr llvm::StringLiteral randomStateName = "random";

/// On an entry's result: a list of i64 or of strings. They are what the values
/// of an integer result stand for, or the columns of a float result.
constexpr llvm::StringLiteral labelsAttr = "graph.labels";

/// The names that `function`, or one that it calls, uses and no `define_size`
/// there defines: first those of its arguments, in order.
Sizes findGivenSizes(mlir::func::FuncOp function,
                     mlir::SymbolTableCollection &symbols);

/// The sizes that an entry and its caller exchange.
///
/// `pad-sizes` appends an `i64[given.size()]` argument to an entry, and an
/// `i64[reported.size()]` result, each unless it would be empty. The entry
/// relies on each given size being in its range.
struct EntrySizes {
  struct Reported {
    unsigned result;
    int64_t axis;
    Size size;
    /// Whether it follows from the given sizes alone.
    bool isForeseen;
  };

  static EntrySizes of(mlir::func::FuncOp entry);
  bool empty() const { return given.empty() && reported.empty(); }

  /// Each is a name.
  Sizes given;
  /// The varying axes of outputs that are not just a given size, and those of
  /// states that are not foreseen.
  llvm::SmallVector<Reported> reported;
};

/// Whether an argument and a result can share a state's buffer: their types are
/// equal, but for one axis of the argument that varies.
bool canShareBuffer(mlir::Type argument, mlir::Type result);

} // namespace gcomp::graph

#endif // GCOMP_DIALECT_GRAPH_SIGNATURE_H
