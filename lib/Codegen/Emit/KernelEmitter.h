//===- KernelEmitter.h - The code of one kernel -----------------*- C++ -*-===//

#ifndef GCOMP_LIB_CODEGEN_EMIT_KERNELEMITTER_H
#define GCOMP_LIB_CODEGEN_EMIT_KERNELEMITTER_H

#include "Emit/TensorReader.h"

#include "gcomp/Dialect/Exec/ExecOps.h"

namespace gcomp {

/// A tensor of a kernel's body, and where its elements go in the result.
struct Piece {
  mlir::Value source;
  exec::StridedMap placement;
  Index shift = 0;

  /// The whole result.
  static Piece whole(mlir::Value source) {
    return {source, exec::StridedMap::identity(graph::countOf(source))};
  }
};

/// The values that the function of a kernel is given.
struct KernelArguments {
  mlir::Value result;
  Values inputs;
  mlir::Value scratch;
  /// Both i32.
  mlir::Value task, tasks;
};

/// What its callers need to know.
struct KernelTraits {
  /// The most tasks worth splitting it into.
  int64_t maxTasks = 1;
  int64_t scratchBytes = 0;
  bool canFail = false;
};

/// Roughly the cycles that a kernel takes.
int64_t estimateCycles(exec::KernelOp kernel, const IsaInfo &isa);

/// The range of `count` units of work that belongs to this task.
std::pair<mlir::Value, mlir::Value>
shareOfTask(CodeBuilder &b, const KernelArguments &arguments, int64_t count);

/// Fills in a kernel's function, with the loop nest that suits its body, and
/// holds what those loop nests share.
class KernelEmitter {
public:
  KernelEmitter(exec::KernelOp kernel, mlir::Block *entry,
                KernelArguments arguments, const IsaInfo &isa, bool optimize);

  KernelTraits emit();

  /// Runs `body` on this task's share of `count` independent units of work.
  /// What a unit computes never depends on the number of tasks.
  void forEachUnit(int64_t count, llvm::function_ref<void(Index)> body);
  void write(const Piece &piece, const Index &index, mlir::Value elements);
  /// Takes elements of the op that the kernel is built around through the
  /// epilogue, and writes them.
  void finish(mlir::Value anchor, const Piece &piece, const Index &index,
              mlir::Value elements);
  /// Memory that is private to the task.
  mlir::Value reserveScratch(int64_t bytes);

  /// Room on the stack for `maxStagedVectors` vectors of any type, which the
  /// loop nests of the kernel use one after the other.
  mlir::Value getStagingArea();
  static constexpr int64_t maxStagedVectors = 32;

  int64_t lanesFor(mlir::Type element) const;
  /// The run length to make inner loops of, for `piece`.
  int64_t chooseRun(const Piece &piece) const;
  /// The instructions that the elementwise ops take for one vector.
  int64_t elementwiseCost();
  mlir::Block &getBody() { return kernel.getBody().front(); }
  int64_t getBands() { return kernel.getBands(); }
  mlir::Value getResult() const { return arguments.result; }

  LoopBuilder b;
  ScalarEmitter scalars;
  TensorReader reader;

private:
  void emitRoot(mlir::Operation *root);
  void emitPiece(const Piece &piece);
  void emitPadding(graph::PadOp pad);

  exec::KernelOp kernel;
  KernelArguments arguments;
  bool optimize;
  int64_t worthwhileTasks;
  KernelTraits traits;
  mlir::Value stagingArea;
};

/// The loop nests; each has a file of its own.
void emitElementwise(KernelEmitter &kernel, const Piece &piece);
void emitRows(KernelEmitter &kernel, const Piece &piece, int64_t row);
void emitTiles(KernelEmitter &kernel, const Piece &piece,
               graph::MatmulOp matmul);
void emitWinogradInput(KernelEmitter &kernel, exec::WinogradInputOp op);
void emitWinogradOutput(KernelEmitter &kernel, const Piece &piece,
                        exec::WinogradOutputOp op);
void emitScatter(KernelEmitter &kernel, graph::ScatterOp op);
void emitScan(KernelEmitter &kernel, mlir::Value source,
              graph::ScalarOp combiner);
void emitArgsort(KernelEmitter &kernel, graph::ArgsortOp op);

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_EMIT_KERNELEMITTER_H
