//===- TensorReader.h - Computes elements on demand -------------*- C++ -*-===//

#ifndef GCOMP_LIB_CODEGEN_EMIT_TENSORREADER_H
#define GCOMP_LIB_CODEGEN_EMIT_TENSORREADER_H

#include "Emit/LiveUnits.h"
#include "Emit/ScalarOps.h"

#include "gcomp/Dialect/Exec/SizeOps.h"

namespace gcomp {

/// Emits the code for some elements of any value in a kernel's body, by asking
/// in turn for the elements of its operands that they need. Views only change
/// the index. Emitters differ in the order in which they ask.
class TensorReader {
public:
  using Value = mlir::Value;

  TensorReader(LoopBuilder &b, ScalarEmitter &scalars)
      : b(b), scalars(scalars) {}

  /// The elements at `index`: a vector, or a scalar if all lanes are equal.
  Value read(Value tensor, const Index &index);

  /// From now on `tensor` lies at `pointer`, which holds its element `first`.
  /// With a `ring`, positions wrap around after that many elements.
  void bindMemory(Value tensor, Value pointer, Index first = 0,
                  int64_t ring = 0) {
    memory[tensor] = {pointer, std::move(first), ring};
  }
  /// From now on each read of `tensor` is for these elements.
  void bindElements(Value tensor, Value elements) { bound[tensor] = elements; }
  /// Gives the answer to a later read, which the emitter has a faster way to.
  void remember(Value tensor, const Index &index, Value elements) {
    known[{tensor.getAsOpaquePointer(), index.key()}] = elements;
  }
  /// From now on each read of `view` is for these elements of its source.
  void bindSourceIndex(Value view, Index index) {
    sourceIndices[view] = std::move(index);
  }

  /// Checks the starts of a dynamic view; this must precede any read of it.
  void resolveStarts(mlir::Operation *view);
  /// Where a block at run-time `starts` begins in `data`, checked for `op`.
  Index locateBlock(mlir::Operation *op, Value data, mlir::ValueRange starts,
                    llvm::ArrayRef<int64_t> block);
  /// The indices of a gather or scatter `at` some places, as positions along an
  /// axis of `size`. Nothing if the lanes are not known to be evenly spaced.
  std::optional<Index> readPositions(mlir::Operation *op, const Index &at,
                                     int64_t size);

  /// Those of `size` numbers that lie within `extents`.
  LiveUnits findLive(const Extents &extents, int64_t size);
  /// The same along each axis of `shape`.
  llvm::SmallVector<LiveUnits> findLiveAxes(const Extents &extents,
                                            llvm::ArrayRef<int64_t> shape);
  /// After how many of its terms `op` may end, or null.
  Value findLiveTerms(mlir::Operation *op);

  /// `sum`, or nothing if it is null, combined with elements of `op`'s operand.
  Value accumulate(graph::ReduceOp op, Value sum, const Index &index);
  Value neutral(graph::ReduceOp op);

  /// Elements of an operand of `op`, in the type of its sums.
  Value readFactor(exec::ContractionOp op, Value operand, const Index &index);
  /// Where an element of the right matrix lies in the right operand.
  Index locateRight(exec::ContractionOp op, const Index &batch,
                    const Index &depth, const Index &column);

  /// The address of an element of an input, seen through static views.
  Value addressOf(Value tensor, const Index &index);

private:
  /// Null if the lanes do not stay evenly spaced on the way.
  Value tryCompute(mlir::Operation *op, const Index &index);
  Value tryLoad(Value tensor, const Index &index);
  Value readEachLane(Value tensor, const Index &index);
  Value readElementwise(graph::ElementwiseOp op, const Index &index);
  /// Null unless `op` casts a rounded f32, plus a zero point, to a byte.
  Value readQuantized(graph::ElementwiseOp op, const Index &index);
  Value readMapped(Value source, const exec::StridedMap &map,
                   const Index &index, const Index &shift = 0);
  Value readInterleaved(exec::ViewOp view, const Index &index);
  Value readMask(exec::MaskOp op, const Index &index);
  Value readIota(graph::IotaOp op, const Index &index);
  Value readGather(graph::GatherOp op, const Index &index);
  Value readConcat(graph::ConcatOp op, const Index &index);
  Value readPad(graph::PadOp op, const Index &index);
  Value readReduction(graph::ReduceOp op, const Index &index);
  Value readProduct(exec::ContractionOp op, const Index &index);
  /// Positions outside `size` fail the kernel, and become 0.
  Value checkPositions(mlir::Operation *op, Value positions, int64_t size);
  /// The same for the indices of `op`; a negative one counts from the end.
  Value readIndices(mlir::Operation *op, const Index &at, int64_t size);
  Value readInteger(Value tensor, const Index &at);

  struct Memory {
    Value pointer;
    Index first;
    int64_t ring;
  };

  LoopBuilder &b;
  ScalarEmitter &scalars;
  llvm::DenseMap<Value, Memory> memory;
  llvm::DenseMap<Value, Value> bound;
  llvm::DenseMap<Value, Index> sourceIndices, starts;
  std::map<std::pair<void *, Index::Key>, Value> known;
  Value laneBuffer;
};

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_EMIT_TENSORREADER_H
