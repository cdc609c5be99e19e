//===- Idioms.h - Expressions that several op families use ------*- C++ -*-===//
//
// Each is safe to call after a failure, when values are placeholders.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_LIB_IMPORT_ONNX_OPS_IDIOMS_H
#define GCOMP_LIB_IMPORT_ONNX_OPS_IDIOMS_H

#include "../NodeBuilder.h"

namespace gcomp::onnx {

using mlir::Value;
using Ints = llvm::ArrayRef<int64_t>;
using graph::Size;
using graph::SizeList;
using SizeRef = llvm::ArrayRef<Size>;

constexpr double infinity = std::numeric_limits<double>::infinity();

/// The axes from `first` up to, but without, `end`.
graph::Shape axisRange(int64_t first, int64_t end);
/// The lists one after the other.
graph::Shape join(llvm::ArrayRef<Ints> parts);
graph::Sizes joinSizes(llvm::ArrayRef<SizeList> parts);
/// The sizes of the axes of `x` from `first` on, and of those before `end`.
graph::Sizes sizesFrom(Value x, int64_t first);
graph::Sizes sizesBefore(Value x, int64_t end);
/// `a * b` for sizes, or a size past the limit if that overflows.
int64_t multiplySizes(int64_t a, int64_t b);

Value flatten(NodeBuilder &n, Value x);
/// `x` with its axes from `first` up to `end` replaced by `sizes`.
Value reshapeAxes(NodeBuilder &n, Value x, int64_t first, int64_t end,
                  const SizeList &sizes);
/// `x` with the axes from `first` on merged into one.
Value flattenFrom(NodeBuilder &n, Value x, int64_t first);
inline Value unsqueeze(NodeBuilder &n, Value x, int64_t axis) {
  return reshapeAxes(n, x, axis, axis, {1});
}
inline Value squeeze(NodeBuilder &n, Value x, int64_t axis) {
  return reshapeAxes(n, x, axis, axis + 1, {});
}
/// The slice at `position` of `axis`, without that axis.
inline Value pick(NodeBuilder &n, Value x, int64_t axis, const Size &position) {
  return squeeze(n, n.sliceAxis(x, axis, position, 1), axis);
}
/// The elements of `x` along `axis` of a tensor of `rank`, to broadcast.
Value alongAxis(NodeBuilder &n, Value x, int64_t axis, int64_t rank);
Value moveAxis(NodeBuilder &n, Value x, int64_t from, int64_t to);
Value flip(NodeBuilder &n, Value x, int64_t axis);
/// Each slice along `axis`, `times` in a row.
Value repeatEach(NodeBuilder &n, Value x, int64_t axis, const Size &times);
/// The tensors joined along a new `axis`.
Value stack(NodeBuilder &n, mlir::ValueRange parts, int64_t axis);
/// `x` padded with `value`, and cut where the padding is negative.
Value padOrCrop(NodeBuilder &n, Value x, graph::Operand value,
                const SizeList &low, const SizeList &high);
/// `x` cut, or filled with zeros, to have `size` elements along `axis`.
Value resizeAxis(NodeBuilder &n, Value x, int64_t axis, const Size &size);
/// 0, 1, ... `count - 1`.
inline Value ramp(NodeBuilder &n, const Size &count, mlir::Type element) {
  return n.cast(n.iota({count}), element);
}

/// `size` as an operand beside `x`.
inline graph::Operand like(NodeBuilder &n, const Size &size, Value x) {
  return size.isFixed() ? graph::Operand(size.highest())
                        : n.number(size, graph::elementOf(x));
}
/// `x` broadcast with `shape`, as by ONNX's Expand. Unlike in a graph op, an
/// axis that varies is repeated when it is 1.
Value expand(NodeBuilder &n, Value x, const SizeList &shape);
/// Lets the node's inputs broadcast in that way along the axes whose sizes
/// follow from data.
void alignInputs(NodeBuilder &n);

/// The Max or Min of `x` and `bound`. As in PyTorch's `clamp`, the slope at the
/// bound is 0 if that is a number, and is shared with it if it is a tensor.
Value applyBound(NodeBuilder &n, graph::ScalarOp combiner, Value x,
                 graph::Operand bound);
inline Value clamp(NodeBuilder &n, Value x, graph::Operand lowest,
                   graph::Operand highest) {
  return applyBound(n, graph::ScalarOp::Min,
                    applyBound(n, graph::ScalarOp::Max, x, lowest), highest);
}
/// `x` above 0, and `x * slope` from there down.
inline Value leakyRelu(NodeBuilder &n, Value x, graph::Operand slope) {
  return n.select(n.gt(x, 0), x, n.mul(x, slope));
}
/// Whether `x` is from 0 up to, but without, `end`.
inline Value isBelow(NodeBuilder &n, Value x, const Size &end) {
  return n.both(n.ge(x, 0), n.lt(x, like(n, end, x)));
}
/// Whether the floats `x` are negative, or -0.
inline Value hasSignBit(NodeBuilder &n, Value x) {
  return n.either(n.lt(x, 0), n.lt(n.div(1, x), 0));
}
/// Whether all of the bools `flags` are false at compile time.
bool isKnownFalse(NodeBuilder &n, Value flags);
/// The bits of `x` as elements of `to`, which is as wide.
Value bitcast(NodeBuilder &n, Value x, mlir::Type to);
inline Value shiftLeft(NodeBuilder &n, graph::Operand x, graph::Operand count) {
  return n.binary(graph::ScalarOp::ShiftLeft, x, count);
}
inline Value shiftRight(NodeBuilder &n, Value x, graph::Operand count) {
  return n.binary(graph::ScalarOp::ShiftRight, x, count);
}
/// The `count` bits of `x` from bit `first` on; at most 32.
inline Value takeBits(NodeBuilder &n, Value x, graph::Operand first,
                      int64_t count) {
  return n.both(shiftRight(n, x, first),
                n.scalar(graph::elementOf(x),
                         static_cast<double>((int64_t{1} << count) - 1)));
}
/// The remainder with the sign of `b`.
Value floorMod(NodeBuilder &n, Value a, graph::Operand b);
/// log(1 + exp(x)), without overflow.
Value softplus(NodeBuilder &n, Value x);
/// `x` above 0, and `alpha * (exp(x) - 1)` below.
Value elu(NodeBuilder &n, Value x, double alpha);
Value logSoftmax(NodeBuilder &n, Value x, int64_t axis);
/// The weight of Keys' cubic interpolation at `distance`, with the slope `a`.
Value cubicWeight(NodeBuilder &n, Value distance, double a);
/// Where the Max or Min along `axis` first is, or last; the axis keeps size 1.
/// NaN wins over any number.
Value findExtreme(NodeBuilder &n, graph::ScalarOp combiner, Value x,
                  int64_t axis, bool last = false);
/// The row-major position of each element of `shape`.
Value getRowMajorPositions(NodeBuilder &n, const SizeList &shape);
/// ONNX's GatherElements, with i64 indices.
Value gatherElements(NodeBuilder &n, Value data, Value indices, int64_t axis);

/// The one bool in `value`, as a scalar.
Value getCondition(NodeBuilder &n, Value value);
std::optional<int64_t> findKnown(NodeBuilder &n, Value scalar);
/// Moves a scratch block into an op.
void moveBlock(mlir::Block *block, mlir::Region &region);
/// Moves the ops of a scratch block to where `n` inserts.
void inlineBlock(NodeBuilder &n, mlir::Block *block);
/// The slice at the run-time `position` of axis 0, without that axis.
Value readRow(NodeBuilder &n, Value rows, Value position);
Value writeRow(NodeBuilder &n, Value rows, Value position, Value row);
/// A `for` loop; `body` maps the trip's number and the carried values to the
/// next ones.
Values buildFor(NodeBuilder &n, Value count, mlir::ValueRange carried,
                llvm::function_ref<Values(Value, mlir::ValueRange)> body);
/// A `while` loop; `test` gives a scalar.
Values buildWhile(NodeBuilder &n, mlir::ValueRange carried,
                  llvm::function_ref<Value(mlir::ValueRange)> test,
                  llvm::function_ref<Values(mlir::ValueRange)> body);
/// Fails with `message`: now if the scalar `cond` is known to be false, and
/// else when it is at run time.
void require(NodeBuilder &n, Value cond, const llvm::Twine &message);

Attribute makeFloatAttribute(llvm::StringRef name, double value);
/// The first output of ONNX's `op` in the newest opset. Null inputs are
/// omitted, and attributes that the op does not have are ignored.
Value applyOp(NodeBuilder &n, llvm::StringRef op, llvm::ArrayRef<Value> inputs,
              llvm::ArrayRef<Attribute> attributes = {});

} // namespace gcomp::onnx

#endif // GCOMP_LIB_IMPORT_ONNX_OPS_IDIOMS_H
