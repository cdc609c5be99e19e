//===- Sweep.h - The order in which a kernel goes through memory *- C++ -*-===//
//
// A kernel's work is a list of rows, done in steps of one or more. Where a
// tensor is read or written from front to back as the steps go, a range of
// steps needs just a range of it. That is what lets kernels take turns on
// bands.
//
// The templates compute with `int64_t` through HostArithmetic, to size buffers,
// and with values through a CodeBuilder, to run the steps. So the two agree.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_DIALECT_EXEC_SWEEP_H
#define GCOMP_DIALECT_EXEC_SWEEP_H

#include "gcomp/Dialect/Exec/ExecOps.h"

namespace gcomp::exec {

struct HostArithmetic {
  using Value = int64_t;

  static Value i64(Value a) { return a; }
  static Value add(Value a, Value b) { return a + b; }
  static Value sub(Value a, Value b) { return a - b; }
  static Value mul(Value a, Value b) { return a * b; }
  static Value div(Value a, Value b, bool) { return a / b; }
  static bool lt(Value a, Value b) { return a < b; }
  static Value select(bool cond, Value a, Value b) { return cond ? a : b; }
};

template <typename B, typename V = typename B::Value>
V lesser(B &b, V x, V y) {
  return b.select(b.lt(x, y), x, y);
}

/// `map` at `position`, which may be one past its last.
template <typename B, typename V = typename B::Value>
V applyMap(B &b, const StridedMap &map, V position) {
  V result = b.i64(map.getOffset());
  graph::Shape units = graph::rowMajorStrides(map.getSizes());
  for (auto [unit, stride] : llvm::zip(units, map.getStrides())) {
    V digit = b.div(position, unit, true);
    position = b.sub(position, b.mul(digit, unit));
    result = b.add(result, b.mul(digit, stride));
  }
  return result;
}

/// At how many positions an increasing `map` is below `limit`.
template <typename B, typename V = typename B::Value>
V countBelow(B &b, const StridedMap &map, V limit) {
  V room = b.sub(limit, map.getOffset() + 1);
  auto none = b.lt(room, 0);
  V count = b.i64(1);
  graph::Shape units = graph::rowMajorStrides(map.getSizes());
  for (auto [size, unit, stride] :
       llvm::zip(map.getSizes(), units, map.getStrides())) {
    V digit = lesser(b, b.div(room, stride, true), b.i64(size - 1));
    room = b.sub(room, b.mul(digit, stride));
    count = b.add(count, b.mul(digit, unit));
  }
  return b.select(none, b.i64(0), count);
}

/// How the rows of a kernel's work go through a tensor of `count` elements.
struct Access {
  /// Where each row begins; increasing.
  StridedMap starts;
  /// How far a row may reach past the beginning of the next.
  int64_t halo;
  int64_t count;
};

struct Sweep {
  /// The sweep of a scheduled kernel, if its nest can do any range of steps.
  static std::optional<Sweep> of(KernelOp kernel);

  /// The first row of each step.
  StridedMap firstRows;
  int64_t rows;
  /// A row of a product is that row of every matrix in its batch.
  bool spansBatch = false;
  /// For the result and for each input, if it is gone through in order.
  std::optional<Access> write = {};
  llvm::SmallVector<std::optional<Access>> reads = {};

  int64_t steps() const { return firstRows.size(); }

  /// Where `step` begins in a tensor.
  template <typename B, typename V = typename B::Value>
  V startOf(B &b, const Access &access, V step) const {
    return applyMap(b, access.starts, applyMap(b, firstRows, step));
  }
  /// The end of what the steps before `step` read of a tensor.
  template <typename B, typename V = typename B::Value>
  V readBefore(B &b, const Access &access, V step) const {
    return lesser(b, b.add(startOf(b, access, step), access.halo),
                  b.i64(access.count));
  }
  /// The end of what the steps before `step` write. Padding goes with the step
  /// before it, or with the first.
  template <typename B, typename V = typename B::Value>
  V writtenBefore(B &b, V step) const {
    V end = b.select(b.lt(step, steps()), startOf(b, *write, step),
                     b.i64(write->count));
    return b.select(b.lt(step, 1), b.i64(0), end);
  }
  /// The steps that it takes to write all before `end`, and at least one.
  template <typename B, typename V = typename B::Value>
  V stepsToWrite(B &b, V end) const {
    V count = countBelow(b, firstRows, countBelow(b, write->starts, end));
    return b.select(b.lt(count, 1), b.i64(1), count);
  }
};

/// Kernels of which each reads the result of the one before, and no other does.
class Chain {
public:
  /// Adds `kernel` at the end, if the sweeps allow that.
  bool append(KernelOp kernel);

  llvm::ArrayRef<KernelOp> getKernels() const { return kernels; }
  const Sweep &getSweep(size_t i) const { return sweeps[i]; }
  /// How the next kernel reads the result of kernel `i`.
  const Access &getLink(size_t i) const { return links[i]; }
  size_t size() const { return kernels.size(); }
  /// Those of the last kernel.
  int64_t steps() const { return sweeps.back().steps(); }

  /// The step at which each kernel begins, if the last is to begin at `step`
  /// and nothing has been computed yet.
  template <typename B, typename V = typename B::Value>
  llvm::SmallVector<V> beginnings(B &b, V step) const {
    llvm::SmallVector<V> at(size(), step);
    for (size_t i = size() - 1; i-- > 0;) {
      V needed = sweeps[i + 1].startOf(b, links[i], at[i + 1]);
      at[i] = b.sub(sweeps[i].stepsToWrite(b, b.add(needed, 1)), 1);
    }
    return at;
  }
  /// The steps that each kernel must have done, for the last to do `step`.
  template <typename B, typename V = typename B::Value>
  llvm::SmallVector<V> ends(B &b, V step) const {
    llvm::SmallVector<V> at(size(), lesser(b, step, b.i64(steps())));
    for (size_t i = size() - 1; i-- > 0;)
      at[i] = sweeps[i].stepsToWrite(
          b, sweeps[i + 1].readBefore(b, links[i], at[i + 1]));
    return at;
  }

  /// For each result but the last, the most elements that are live at once when
  /// a band is `height` steps. Any band may be the first of a task.
  llvm::SmallVector<int64_t> liveCounts(int64_t height) const;

private:
  llvm::SmallVector<KernelOp> kernels;
  llvm::SmallVector<Sweep, 0> sweeps;
  llvm::SmallVector<Access, 0> links;
};

} // namespace gcomp::exec

#endif // GCOMP_DIALECT_EXEC_SWEEP_H
