//===- SequentialEmitter.cpp - Ops that go along an axis in order ---------===//

#include "Emit/Conversions.h"
#include "Emit/KernelEmitter.h"
#include "KernelOps.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

void emitScatter(KernelEmitter &kernel, ScatterOp op) {
  LoopBuilder &b = kernel.b;
  AxisSplit data(op, op.getAxis());
  int64_t count = countOf(op.getIndices());
  Type element = elementOf(op);
  kernel.forEachUnit(data.outer, [&](const Index &outer) {
    b.forEach(count, [&](const Index &i) {
      Index position =
          kernel.reader.readPosition(op, op.getIndices(), i, data.size);
      b.forEachVector(
          data.inner, kernel.lanesFor(element), [&](const Index &j) {
            Index place = (outer * data.size + position) * data.inner + j;
            Value update = kernel.reader.read(
                op.getUpdates(), (outer * count + i) * data.inner + j);
            if (std::optional<ScalarOp> combiner = op.getCombiner())
              update = kernel.scalars.emit(
                  *combiner, element,
                  {b.loadAt(kernel.getResult(), b.registerType(element), place),
                   update});
            b.storeAt(update, kernel.getResult(), place);
          });
    });
  });
}

void emitScan(KernelEmitter &kernel, Value source, ScalarOp combiner) {
  LoopBuilder &b = kernel.b;
  AxisSplit split(source, 1);
  Type element = elementOf(source);
  Type type = arithmeticType(b, element);
  // Adding to -0 changes no number, not even -0.
  Value neutral = b.number(type, combiner == ScalarOp::Mul ? 1 : -0.0);
  kernel.forEachUnit(split.outer, [&](const Index &outer) {
    b.forEachVector(split.inner, kernel.lanesFor(element), [&](const Index &j) {
      b.fold(
          split.size, {b.splat(neutral, j.lanes())},
          [&](const Index &i, Values sum) {
            Index at = (outer * split.size + i) * split.inner + j;
            Value term = widenHalf(b, kernel.reader.read(source, at), element);
            sum[0] = kernel.scalars.emit(combiner, type, {sum[0], term});
            b.storeAt(narrowHalf(b, sum[0], element), kernel.getResult(), at);
            return sum;
          });
    });
  });
}

namespace {
/// Heapsort on the indices of one line, in place in the result. Ties are broken
/// by index, which makes it stable.
class Sorter {
public:
  Sorter(KernelEmitter &kernel, ArgsortOp op, Index first)
      : kernel(kernel), b(kernel.b), op(op), split(op, 1),
        first(std::move(first)) {}

  void sort();

private:
  Index at(Value i) { return first + b.variable(i, split.size) * split.inner; }
  Value get(Value i) {
    return b.loadAt(kernel.getResult(), b.intType(64), at(i));
  }
  void set(Value i, Value index) {
    b.storeAt(index, kernel.getResult(), at(i));
  }
  /// Whether the element with index `i` belongs before that with index `j`.
  Value precedes(Value i, Value j);
  /// Puts `index` at `hole` or beneath it, in a heap of `size`.
  void sink(Value index, Value hole, Value size);

  KernelEmitter &kernel;
  LoopBuilder &b;
  ArgsortOp op;
  AxisSplit split;
  Index first;
};
} // namespace

Value Sorter::precedes(Value i, Value j) {
  Type element = elementOf(op.getX());
  Value x = widenHalf(b, kernel.reader.read(op.getX(), at(i)), element);
  Value y = widenHalf(b, kernel.reader.read(op.getX(), at(j)), element);
  if (op.getDescending())
    std::swap(x, y);
  auto less = [&](Value low, Value high) {
    Value onlyHighIsNaN = b.bitAnd(b.eq(low, low), b.ne(high, high));
    return b.bitOr(onlyHighIsNaN,
                   b.compare(ScalarOp::Lt, low, high, isUnsigned(element)));
  };
  Value before = less(x, y);
  Value after = less(y, x);
  return b.select(b.eq(before, after), b.lt(i, j), before);
}

void Sorter::sink(Value index, Value hole, Value size) {
  // The second value is the first child, or `size` once the place is found.
  auto childOf = [&](Value parent) { return b.add(b.add(parent, parent), 1); };
  Values end = b.loopWhile(
      {hole, childOf(hole)}, [&](Values v) { return b.lt(v[1], size); },
      [&](Values v) {
        Value sibling = b.add(v[1], 1);
        sibling = b.select(b.lt(sibling, size), sibling, v[1]);
        Value left = get(v[1]);
        Value child = b.select(precedes(left, get(sibling)), sibling, v[1]);
        Value later = get(child);
        Value moves = precedes(index, later);
        set(v[0], later);
        return Values{b.select(moves, child, v[0]),
                      b.select(moves, childOf(child), size)};
      });
  set(end[0], index);
}

void Sorter::sort() {
  Value size = b.i64(split.size);
  b.forEach(split.size, [&](const Index &i) {
    b.storeAt(b.valueOf(i), kernel.getResult(), first + i * split.inner);
  });
  b.forEach(split.size / 2, [&](const Index &i) {
    Value parent = b.valueOf(Index(split.size / 2 - 1) - i);
    sink(get(parent), parent, size);
  });
  b.forEach(split.size - 1, [&](const Index &i) {
    Value last = b.valueOf(Index(split.size - 1) - i);
    Value displaced = get(last);
    set(last, get(b.i64(0)));
    sink(displaced, b.i64(0), last);
  });
}

void emitArgsort(KernelEmitter &kernel, ArgsortOp op) {
  AxisSplit split(op, 1);
  kernel.forEachUnit(split.outer * split.inner, [&](const Index &line) {
    auto [outer, inner] = kernel.b.divide(line, split.inner);
    Sorter(kernel, op, outer * (split.size * split.inner) + inner).sort();
  });
}

} // namespace gcomp
