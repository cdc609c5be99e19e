//===- Program.h - What code generation hands to the target -----*- C++ -*-===//
//
// Code generation ends in a module of the LLVM dialect. For each entry NAME it
// defines
//
//   i32 @entry.NAME(ptr buffers, ptr arena, ptr frame)
//
// which returns a status. `buffers` holds one pointer per argument, then one
// per result that is not state. `arena` is aligned to `bufferAlignment`, and
// holds `arenaBytes`, then `scratchBytes` for each thread. `frame` is only
// passed on. Every other definition is internal. The target defines the two
// symbols that the module declares:
//
//   @gcomp.weights: the read-only bytes that `weights` lays out.
//   i32 @gcomp.launch(ptr frame, ptr kernel, ptr args, i32 maxTasks, ptr name):
//     picks a `count` from 1 to `maxTasks` and no more than the threads, runs
//       i32 kernel(ptr args, ptr scratch, i32 task, i32 count)
//     for each task with the scratch of that number, and returns the largest
//     status. `name` is null unless the program is traced; every kernel is then
//     launched this way, and otherwise only those worth splitting.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_CODEGEN_PROGRAM_H
#define GCOMP_CODEGEN_PROGRAM_H

#include "mlir/IR/BuiltinOps.h"

#include <string>
#include <vector>

namespace gcomp {

constexpr llvm::StringLiteral entryPrefix = "entry.";
constexpr llvm::StringLiteral weightsSymbol = "gcomp.weights";
constexpr llvm::StringLiteral launchSymbol = "gcomp.launch";

/// A cache line, which is also the widest vector.
constexpr int64_t bufferAlignment = 64;

/// The statuses of the C interface.
enum class Status : int16_t {
  Ok,
  Cpu,
  Argument,
  Index,
  Divide,
  Size,
  FirstAssert = 256
};

/// Within a program, Index, Divide and Size are shifted left by this much. The
/// bits below hold the number of the site that failed.
constexpr int siteBits = 24;

struct ProgramLayout {
  struct Weight {
    int64_t offset;
    /// Owned by the module's context.
    llvm::ArrayRef<char> bytes;
  };

  /// Both are multiples of `bufferAlignment`, and cover every entry.
  int64_t arenaBytes = 0;
  int64_t scratchBytes = 0;
  /// In order of offset; the gaps are zero.
  std::vector<Weight> weights;
  int64_t weightBytes = 0;
  /// Message i belongs to the status FirstAssert + i.
  std::vector<std::string> assertMessages;
  /// The node that each site comes from, in words.
  std::vector<std::string> sites;
};

/// Reads the layout that code generation left on `module`, and removes it.
ProgramLayout takeProgramLayout(mlir::ModuleOp module);
/// Moves the layout to a module whose kernels are yet to be emitted. That only
/// adds to it, so its layout then serves both, with equal weights held once.
void handOnProgramLayout(mlir::ModuleOp from, mlir::ModuleOp to);

} // namespace gcomp

#endif // GCOMP_CODEGEN_PROGRAM_H
