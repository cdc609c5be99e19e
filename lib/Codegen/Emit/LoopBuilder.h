//===- LoopBuilder.h - Loops and accesses by index --------------*- C++ -*-===//

#ifndef GCOMP_LIB_CODEGEN_EMIT_LOOPBUILDER_H
#define GCOMP_LIB_CODEGEN_EMIT_LOOPBUILDER_H

#include "Emit/CodeBuilder.h"
#include "Emit/Index.h"

#include "gcomp/Dialect/Exec/ExecOps.h"

#include <map>

namespace gcomp {

/// Adds to CodeBuilder what works on an Index.
class LoopBuilder : public CodeBuilder {
public:
  using CodeBuilder::CodeBuilder;

  /// An i64 that is known to lie from 0 up to `extent`.
  Index variable(Value value, int64_t extent);
  /// The i64 value, or vector of them.
  Value valueOf(const Index &index);

  /// `value` if it lies from 0 to `most`, and else the nearer of those.
  Value clamp(Value value, Operand most);
  /// `count` over `divisor`, rounded up; neither is negative.
  Value divideUp(Value count, Operand divisor);

  struct Division {
    Index quotient, remainder;
  };
  /// Divides an index that is never negative. Gives nothing if the lanes would
  /// not stay evenly spaced; an index without lanes always divides.
  std::optional<Division> tryDivide(const Index &index, int64_t divisor);
  Division divide(const Index &index, int64_t divisor);
  /// The row-major coordinates of an index without lanes.
  llvm::SmallVector<Index> split(Index index, llvm::ArrayRef<int64_t> sizes);
  std::optional<Index> tryApply(const exec::StridedMap &map, Index index);

  /// `index` in a buffer that wraps around after `ring` elements, or never for
  /// 0.
  std::optional<Index> tryWrap(const Index &index, int64_t ring);

  Value address(Value base, Type type, const Index &index);
  Value loadAt(Value base, Type type, const Index &index);
  /// A scalar `value` goes to every lane.
  void storeAt(Value value, Value base, const Index &index);

  void forEach(int64_t extent, llvm::function_ref<void(Index)> body);
  /// From `begin` up to `end`, which is at most `extent`.
  void forEachIn(Value begin, Value end, int64_t extent,
                 llvm::function_ref<void(Index)> body);
  Values fold(int64_t extent, const Values &carried,
              llvm::function_ref<Values(Index, Values)> body);
  Values foldRange(Value begin, Value end, int64_t extent,
                   const Values &carried,
                   llvm::function_ref<Values(Index, Values)> body);
  /// Folds `extent` elements, `lanes` at a time and in the given order. Its
  /// chains are equal parts of `sums`. The last index of a run may have fewer
  /// lanes.
  ///
  /// Here and below, a `live` count of up to `extent` ends the loop early:
  /// exactly for one lane, and else after a whole vector or run.
  Values foldTerms(int64_t extent, int64_t lanes, exec::TermsAttr order,
                   const Values &sums,
                   llvm::function_ref<Values(Index, Values)> body,
                   Value live = {});
  /// Folds `extent` elements in order, `lanes` at a time or at last fewer.
  Values foldVectors(int64_t extent, int64_t lanes, const Values &carried,
                     llvm::function_ref<Values(Index, Values)> body,
                     Value live = {});
  void forEachVector(int64_t extent, int64_t lanes,
                     llvm::function_ref<void(Index)> body, Value live = {});
  /// Runs `body` on the start and size of part `which`, when `total` is cut
  /// into parts of `size`. A shorter last part gets code of its own, and a part
  /// past the end is skipped.
  void withPart(const Index &which, int64_t total, int64_t size,
                llvm::function_ref<void(Index, int64_t)> body);

private:
  /// As fold(), for a body that adds to `sums`. After each `restart` trips, if
  /// that is not 0, it goes on from zero, and the parts are added likewise.
  Values foldInBlocks(int64_t extent, int64_t restart, const Values &sums,
                      llvm::function_ref<Values(Index, Values)> body,
                      Value live = {});
  /// As foldVectors(), from the vector `first` up to `live`. Without `first`,
  /// only the short one at the end.
  Values foldLiveVectors(int64_t extent, int64_t lanes, Value first, Value live,
                         Values carried,
                         llvm::function_ref<Values(Index, Values)> body);
  Division emitDivision(const Index &index, int64_t divisor);

  int64_t nextId = 0;
  std::map<std::pair<Index::Key, int64_t>, std::pair<Value, Division>>
      divisions;
};

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_EMIT_LOOPBUILDER_H
