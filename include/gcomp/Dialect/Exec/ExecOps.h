//===- ExecOps.h - Views, kernels and buffers -------------------*- C++ -*-===//

#ifndef GCOMP_DIALECT_EXEC_EXECOPS_H
#define GCOMP_DIALECT_EXEC_EXECOPS_H

#include "gcomp/Dialect/Exec/StridedMap.h"
#include "gcomp/Dialect/Graph/TensorOps.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "gcomp/Dialect/Exec/ExecDialect.h.inc"

#define GET_ATTRDEF_CLASSES
#include "gcomp/Dialect/Exec/ExecAttrs.h.inc"

namespace gcomp::exec {

/// A tensor of a kernel's body, and where its elements go in the result.
struct Piece {
  mlir::Value source;
  StridedMap placement;

  /// The whole result.
  static Piece whole(mlir::Value source) {
    return {source, StridedMap::identity(graph::countOf(source))};
  }
};

} // namespace gcomp::exec

#define GET_OP_CLASSES
#include "gcomp/Dialect/Exec/ExecOps.h.inc"

namespace gcomp::exec {

/// On a reduction or matmul over windows: how many windows lie side by side.
constexpr llvm::StringLiteral windowsAttr = "exec.windows";
/// On a reduction or product that its nest does not order: its TermsAttr.
constexpr llvm::StringLiteral termsAttr = "exec.terms";
/// On a gather or scatter whose indices are known: their IndicesAttr.
constexpr llvm::StringLiteral indicesAttr = "exec.indices";
/// A list of ExtentAttr. On a kernel: no element outside them is needed. On an
/// op with terms: those outside them are left out, or change nothing.
constexpr llvm::StringLiteral extentsAttr = "exec.extents";
/// On a product: it reads a transposed right operand where it lies.
constexpr llvm::StringLiteral readsColumnsAttr = "exec.reads_columns";
/// On an op: the buffer of each result, and on a `for` last that of its
/// counter.
constexpr llvm::StringLiteral buffersAttr = "exec.buffers";
/// On a function: the bytes of the workspace that its buffers take.
constexpr llvm::StringLiteral arenaBytesAttr = "exec.arena_bytes";

/// The vectors that a nest may keep on the stack, and that one index may span.
constexpr int64_t maxStagedVectors = 32;
constexpr int64_t maxVectorsAtOnce = 4;

/// A radix sort goes byte by byte.
constexpr int64_t sortRadix = 256;

/// The arrays of a sort in its scratch memory. The keys come first.
struct SortScratch {
  SortScratch(SortOp op, SortAttr nest);

  int64_t keyBytes, positionBytes;
  /// Offsets. A radix sort alone has the spare keys and positions, and
  /// counters.
  int64_t positions, spare, counters;
  int64_t bytes;
};

/// How many elements a vector of `vectorBytes` holds, and at least one. Narrow
/// types get as many lanes as f32, in which they are mostly computed.
int64_t vectorLanes(int64_t vectorBytes, mlir::Type element);

/// The terms of a reduction or product, the elements in a line of a sort, or
/// the indices of a scatter. 0 for any other op.
int64_t countTerms(mlir::Operation *op);

/// The kind that a TensorOp declares.
inline graph::FusionKind fusionKindOf(mlir::Operation *op) {
  return llvm::cast<graph::TensorOp>(op).getFusionKind();
}
/// Whether `op` is a TensorOp of that kind.
inline bool fusesAs(mlir::Operation *op, graph::FusionKind kind) {
  return llvm::isa<graph::TensorOp>(op) && fusionKindOf(op) == kind;
}

/// The view that rearranges `anchor` on its way to `end`; fusion allows one.
ViewOp findPermutation(mlir::Value anchor, mlir::Value end);

/// Whether both the left operand and the result, which is finished as `end`,
/// lie in memory with the batch inside the rows: `[m, batch, ...]`.
bool hasInterleavedBatch(ContractionOp matmul, mlir::Value end);

llvm::SmallVector<Piece> piecesOf(graph::ConcatOp concat);
/// Where the elements of the padded tensor lie in the result.
StridedMap placementOf(graph::PadOp pad);

/// A view of `source` with `shape`, merged with the views that it reads where
/// one map can say it all. Gives an existing value if no view is needed.
mlir::Value createView(mlir::ImplicitLocOpBuilder &builder, mlir::Value source,
                       StridedMap map, llvm::ArrayRef<int64_t> shape);
mlir::Value createReshape(mlir::ImplicitLocOpBuilder &builder,
                          mlir::Value source, llvm::ArrayRef<int64_t> shape);

/// The tensor beneath any reshaping views.
mlir::Value stripReshapes(mlir::Value value);

/// Where attention keeps each of its parts in scratch memory, in bytes.
struct AttentionScratch {
  AttentionScratch(AttentionOp op, AttendAttr nest);

  int64_t bytes = 0;
  int64_t queries, sums, scores, first, last;
};

} // namespace gcomp::exec

#endif // GCOMP_DIALECT_EXEC_EXECOPS_H
