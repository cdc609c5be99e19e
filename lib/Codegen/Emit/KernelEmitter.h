//===- KernelEmitter.h - The code of one kernel -----------------*- C++ -*-===//

#ifndef GCOMP_LIB_CODEGEN_EMIT_KERNELEMITTER_H
#define GCOMP_LIB_CODEGEN_EMIT_KERNELEMITTER_H

#include "Emit/TensorReader.h"
#include "Extents/OpExtents.h"

#include "gcomp/Dialect/Exec/Sweep.h"

namespace gcomp {

using exec::Piece;

/// The values that the function of a kernel is given.
struct KernelArguments {
  mlir::Value result;
  Values inputs;
  mlir::Value scratch;
  /// Both i32. For a part of another kernel, its first step and its end.
  mlir::Value task, tasks;
};

/// What its callers need to know.
struct KernelTraits {
  /// The most tasks worth splitting it into.
  int64_t maxTasks = 1;
  bool canFail = false;
};

/// The range of `count` units of work that belongs to this task.
std::pair<mlir::Value, mlir::Value>
shareOfTask(CodeBuilder &b, const KernelArguments &arguments,
            graph::Operand count);

/// Fills in a kernel's function, with the loop nests of its schedule, and
/// holds what those loop nests share.
class KernelEmitter {
public:
  KernelEmitter(exec::KernelOp kernel, mlir::Block *entry,
                KernelArguments arguments, const Machine &machine,
                bool vectorMath);

  KernelTraits emit();

  /// Runs `body` on this task's share of `count` independent units of work.
  /// What a unit computes never depends on the number of tasks.
  void forEachUnit(int64_t count, llvm::function_ref<void(Index)> body);
  /// The same, where the tasks share only the live ones.
  void forEachLive(const LiveUnits &units,
                   llvm::function_ref<void(Index)> body);
  /// The same for a grid of them.
  void forEachUnit(llvm::ArrayRef<LiveUnits> axes,
                   llvm::function_ref<void(llvm::ArrayRef<Index>)> body);
  /// Along each axis of `shape`, what is needed of a piece of that shape.
  llvm::SmallVector<LiveUnits> findLive(const Piece &piece,
                                        llvm::ArrayRef<int64_t> shape) {
    return reader.findLiveAxes(extentsOf(kernel, piece), shape);
  }
  void write(const Piece &piece, const Index &index, mlir::Value elements);
  /// Takes elements of the op that the kernel is built around through the
  /// epilogue, and writes them.
  void finish(mlir::Value anchor, const Piece &piece, const Index &index,
              mlir::Value elements);
  /// A place in the memory that is private to the task.
  mlir::Value getScratch(int64_t offset);

  /// Room on the stack for `maxStagedVectors` vectors of any type, which the
  /// loop nests of the kernel use one after the other.
  mlir::Value getStagingArea();

  int64_t lanesFor(mlir::Type element) const {
    return exec::vectorLanes(schedule.getVectorBytes(), element);
  }
  exec::KernelOp getOp() const { return kernel; }
  /// For a part of another kernel: its sweep, and the steps to do now.
  const std::optional<exec::Sweep> &getSweep() const { return sweep; }
  std::pair<mlir::Value, mlir::Value> getSteps();
  mlir::Value getResult() const { return arguments.result; }

  LoopBuilder b;
  ScalarEmitter scalars;
  TensorReader reader;

private:
  void emitNest(const Piece &piece, mlir::Attribute nest);
  void emitOwnNest(const Piece &piece);
  void forEachSlab(const exec::StridedMap &slabs,
                   llvm::function_ref<void(Index)> body);
  /// Runs `body` unless nothing is needed from `first` to the end of its
  /// `span`.
  void whenNeeded(const Index &first, int64_t span,
                  llvm::function_ref<void()> body);
  void emitPadding(graph::PadOp pad);

  exec::KernelOp kernel;
  KernelArguments arguments;
  exec::ScheduleAttr schedule;
  std::optional<exec::Sweep> sweep;
  /// Added to every position that is written.
  Index shift;
  KernelTraits traits;
  mlir::Value stagingArea;
};

/// Transposes as many vectors as each has lanes.
Values transposeSquare(CodeBuilder &b, Values rows);

/// The loop nests; each has a file of its own.
void emitVectors(KernelEmitter &kernel, const Piece &piece,
                 exec::VectorsAttr nest);
void emitSquares(KernelEmitter &kernel, const Piece &piece,
                 exec::SquaresAttr nest);
void emitRows(KernelEmitter &kernel, const Piece &piece, exec::RowsAttr nest);
void emitTiles(KernelEmitter &kernel, const Piece &piece, exec::TilesAttr nest);
void emitAttention(KernelEmitter &kernel, const Piece &piece,
                   exec::AttendAttr nest);
void emitWalks(KernelEmitter &kernel, exec::WalksAttr nest);
void emitSort(KernelEmitter &kernel, exec::SortAttr nest);
void emitWinogradInput(KernelEmitter &kernel, exec::WinogradInputOp op);
void emitWinogradOutput(KernelEmitter &kernel, const Piece &piece,
                        exec::WinogradOutputOp op);
void emitBlockCopy(KernelEmitter &kernel, mlir::Operation *op);
void emitScatter(KernelEmitter &kernel, graph::ScatterOp op);
void emitScan(KernelEmitter &kernel, mlir::Value source,
              graph::ScalarOp combiner);

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_EMIT_KERNELEMITTER_H
