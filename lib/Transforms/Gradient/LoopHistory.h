//===- LoopHistory.h - What a loop saves for its gradient -------*- C++ -*-===//

#ifndef GCOMP_LIB_TRANSFORMS_GRADIENT_LOOPHISTORY_H
#define GCOMP_LIB_TRANSFORMS_GRADIENT_LOOPHISTORY_H

#include "Bodies.h"

namespace gcomp {

/// Lets a backward loop have the carried values that each trip began with.
///
/// Most are saved whole, in stacks with a row for each trip. Of one that a trip
/// only updates in part, the overwritten elements are saved. The backward loop
/// carries that value from its final state, and rewinds it trip by trip.
/// Pruning drops whatever the backward loop turns out not to read.
class LoopHistory {
public:
  /// Adds the stacks to the inputs and outputs of the body of `loop`.
  LoopHistory(graph::GraphBuilder &b, graph::ForOp loop, int64_t trips);

  /// The operands that the loop needs for them.
  mlir::ValueRange getEmptyStacks() const { return emptyStacks; }
  /// Of `results` of the loop, those that the backward loop has to carry.
  llvm::SmallVector<mlir::Value> selectRewound(mlir::ValueRange results) const;
  /// The carried values before `trip`, from the filled `stacks` and from what
  /// selectRewound() picks of those after it.
  llvm::SmallVector<mlir::Value>
  restore(mlir::Value trip, mlir::ValueRange stacks, mlir::ValueRange rewound);

private:
  /// An update, and the elements that were in its places.
  struct Undo {
    mlir::Operation *update;
    mlir::Value overwritten;
  };
  struct Slot {
    mlir::Value input;
    /// From the last to the first; none if the value is saved whole.
    llvm::SmallVector<Undo> undos;
  };

  /// Stacks up `value`, from the builder's place, if it differs between trips.
  void save(mlir::Value value);

  graph::GraphBuilder &b;
  graph::ForOp loop;
  int64_t trips;
  llvm::SmallVector<Slot> slots;
  llvm::SmallVector<mlir::Value> emptyStacks;
  llvm::DenseMap<mlir::Value, size_t> stackOf;
};

} // namespace gcomp

#endif // GCOMP_LIB_TRANSFORMS_GRADIENT_LOOPHISTORY_H
