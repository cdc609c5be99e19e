//===- LiveUnits.h - Loops that end at run-time counts ----------*- C++ -*-===//

#ifndef GCOMP_LIB_CODEGEN_EMIT_LIVEUNITS_H
#define GCOMP_LIB_CODEGEN_EMIT_LIVEUNITS_H

#include "Emit/LoopBuilder.h"
#include "Extents/Extents.h"

namespace gcomp {

/// The numbers from 0 up to `size()`, written in digits of a mixed radix. A
/// number is live if each digit is below its count. Its rank is the number of
/// live ones before it.
class LiveUnits {
public:
  using Value = mlir::Value;

  struct Digit {
    int64_t size;
    /// From 0 to `size`; null if that is `size`.
    Value count;
  };

  LiveUnits(int64_t size = 1, Value count = {}) : digits{{size, count}} {}
  /// Those of `size` numbers that lie within `extents`. `read` gives the value
  /// of a size.
  static LiveUnits within(LoopBuilder &b, const Extents &extents, int64_t size,
                          llvm::function_ref<Value(Value)> read);
  /// The digits of all `axes`, the first outermost.
  static LiveUnits join(llvm::ArrayRef<LiveUnits> axes);

  int64_t size() const;
  bool isWhole() const;
  /// How many are live.
  Value total(LoopBuilder &b) const;
  /// No number from here on is live; null if that is `size()`.
  Value end(LoopBuilder &b) const;
  /// The parts of `length` numbers, the last maybe shorter, up to `end()`.
  LiveUnits inParts(LoopBuilder &b, int64_t length) const;

  /// The rank of any `number` up to `size()`.
  Value rankOf(LoopBuilder &b, Value number) const;
  /// The live number of a rank below `total()`.
  Index at(LoopBuilder &b, Value rank) const;
  /// The same as a value, and `size()` for a rank that is too high.
  Value numberAt(LoopBuilder &b, Value rank) const;
  /// Runs `body` on the live numbers of a range of ranks, and on their ranks.
  void forEach(LoopBuilder &b, Value begin, Value end,
               llvm::function_ref<void(Index, Value)> body) const;
  void forEach(LoopBuilder &b, llvm::function_ref<void(Index)> body) const;

private:
  Values split(LoopBuilder &b, Value rank) const;
  Index combine(LoopBuilder &b, const Values &values) const;

  llvm::SmallVector<Digit, 2> digits;
};

/// `count`, but no less than 0 or more than `most`.
mlir::Value emitCount(LoopBuilder &b, const Count &count, int64_t most,
                      llvm::function_ref<mlir::Value(mlir::Value)> read);

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_EMIT_LIVEUNITS_H
