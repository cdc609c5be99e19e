//===- SortEmitter.cpp - Selects and sorts along an axis ------------------===//
//
// An element becomes an unsigned key that orders as the element should. The
// best so far are held in scratch memory, and a vector in which no key beats
// the last of them is skipped. A few are kept in order by insertion; more are
// collected, and radix sorted whenever their buffer is full. Both are stable.
//
//===----------------------------------------------------------------------===//

#include "Emit/Conversions.h"
#include "Emit/KernelEmitter.h"
#include "KernelOps.h"

using namespace mlir;
using namespace gcomp::exec;
using namespace gcomp::graph;

namespace gcomp {

namespace {
/// A key and its position in the line; or the arrays that hold such.
struct Item {
  Value key, position;
};

/// Sorts the line at `first`, or one line for each lane of `first`.
class Sorter {
public:
  Sorter(KernelEmitter &kernel, SortAttr nest, Index first, Value wanted);

  void sort();
  void write(const Index &place);

private:
  Item read(const Index &i);
  Index slot(const Index &i) const {
    return i * first.lanes() + Index::ramp(first.lanes());
  }
  /// How many of `count` elements from `start` are live; null for all.
  Value liveOf(int64_t start, int64_t count) {
    return live ? b.clamp(b.sub(live, start), count) : Value();
  }
  Index anySlot(Value i) { return b.variable(i, nest.getCapacity()); }
  Item load(const Item &from, const Index &i);
  void store(const Item &item, const Item &to, const Index &at);
  /// The lanes in which `item` belongs before the last one that is wanted.
  Value qualifies(const Item &item);

  /// Puts `item` in its place among the first `used`, which are in order.
  void insert(const Item &item, Value used);
  void sortByInsertion();
  void distribute(const Item &from, const Item &to, Value used, Value shift);
  void radixSort(Value used);
  void sortByDigits();

  KernelEmitter &kernel;
  LoopBuilder &b;
  SortAttr nest;
  SortOp op;
  AxisSplit split;
  SortScratch scratch;
  Index first;
  Type keyType, positionType;
  Item held;
  /// Each is null unless it varies: the elements that may come before others,
  /// and the positions that are needed.
  Value live, wanted;
};
} // namespace

Sorter::Sorter(KernelEmitter &kernel, SortAttr nest, Index first, Value wanted)
    : kernel(kernel), b(kernel.b), nest(nest),
      op(kernel.getOp().getRoot().getDefiningOp<SortOp>()), split(op.getX(), 1),
      scratch(op, nest), first(std::move(first)),
      keyType(b.intType(8 * scratch.keyBytes)),
      positionType(b.intType(8 * scratch.positionBytes)),
      held{kernel.getScratch(0), kernel.getScratch(scratch.positions)},
      live(kernel.reader.findLiveTerms(op)), wanted(wanted) {}

Item Sorter::read(const Index &i) {
  Type element = elementOf(op.getX());
  Index at = first + i * split.inner;
  Value key = widenHalf(b, kernel.reader.read(op.getX(), at), element);
  unsigned width = CodeBuilder::scalarTypeOf(key).getIntOrFloatBitWidth();
  Value sign = b.fromBits(b.intType(width), uint64_t{1} << (width - 1));
  if (isFloat(element)) {
    // Adding 0 makes the two zeros equal.
    Value bits = b.bitcast(b.add(key, 0), keyType);
    Value flipped =
        b.bitOr(b.shiftRight(bits, int64_t{width} - 1, false), sign);
    key = b.select(b.ne(key, key), -1, b.bitXor(bits, flipped));
  } else if (!isUnsigned(element)) {
    key = b.bitXor(key, sign);
  }
  if (op.getDescending())
    key = b.bitXor(key, -1);
  return {b.splat(b.convert(key, keyType, true), at.lanes()),
          b.splat(b.convert(b.valueOf(i), positionType), at.lanes())};
}

Item Sorter::load(const Item &from, const Index &i) {
  return {b.loadAt(from.key, keyType, slot(i)),
          b.loadAt(from.position, positionType, slot(i))};
}

void Sorter::store(const Item &item, const Item &to, const Index &at) {
  b.storeAt(item.key, to.key, at);
  b.storeAt(item.position, to.position, at);
}

Value Sorter::qualifies(const Item &item) {
  return b.below(item.key, load(held, op.getCount() - 1).key);
}

void Sorter::insert(const Item &item, Value used) {
  // Going through all of them costs less than a mispredicted exit.
  Values front = b.loop(
      b.i64(0), used, {item.key, item.position}, [&](Value step, Values next) {
        Index i = anySlot(b.sub(used, step));
        Item other = load(held, i - 1);
        Value passes = b.below(item.key, other.key);
        store({b.select(passes, other.key, next[0]),
               b.select(passes, other.position, next[1])},
              held, slot(i));
        return Values{b.select(passes, item.key, other.key),
                      b.select(passes, item.position, other.position)};
      });
  store({front[0], front[1]}, held, slot(0));
}

void Sorter::sortByInsertion() {
  int64_t count = op.getCount();
  b.forEach(count, [&](const Index &i) { insert(read(i), b.valueOf(i)); });
  // Element i qualifies with a chance of count / i. While that is likely in one
  // lane or another, a branch on it would only be mispredicted.
  int64_t likely = std::min(split.size, 2 * count * first.lanes());
  b.forEachVector(
      likely - count, 1,
      [&](const Index &i) { insert(read(i + count), b.i64(count)); },
      liveOf(count, likely - count));
  auto offer = [&](const Index &i) {
    Item item = read(i);
    b.when(b.anyLane(qualifies(item)), [&] { insert(item, b.i64(count)); });
  };
  int64_t lanes = nest.getAcross() ? 1 : nest.getLanes();
  b.forEachVector(
      split.size - likely, lanes,
      [&](const Index &i) {
        if (!i.hasLanes())
          return offer(i + likely);
        b.when(b.anyLane(qualifies(read(i + likely))), [&] {
          b.forEach(i.lanes(),
                    [&](const Index &lane) { offer(i.atLane(lane) + likely); });
        });
      },
      liveOf(likely, split.size - likely));
}

/// Moves the items, in the order of the byte of their keys at `shift`.
void Sorter::distribute(const Item &from, const Item &to, Value used,
                        Value shift) {
  Value counters = kernel.getScratch(scratch.counters);
  auto countEach = [&](function_ref<void(Item, Value)> body) {
    b.loop(b.i64(0), used, {}, [&](Value i, Values none) {
      Item item = load(from, anySlot(i));
      Value digit = b.bitAnd(b.shiftRight(item.key, shift), sortRadix - 1);
      Index counter =
          b.variable(b.convert(digit, b.intType(64), true), sortRadix);
      Value before = b.loadAt(counters, positionType, counter);
      b.storeAt(b.add(before, 1), counters, counter);
      body(item, before);
      return none;
    });
  };
  Value zero = b.number(positionType, 0);
  b.forEachVector(sortRadix, nest.getLanes(),
                  [&](const Index &i) { b.storeAt(zero, counters, i); });
  countEach([](Item, Value) {});
  b.fold(sortRadix, {zero}, [&](const Index &i, Values sum) {
    Value own = b.loadAt(counters, positionType, i);
    b.storeAt(sum[0], counters, i);
    return Values{b.add(sum[0], own)};
  });
  countEach([&](Item item, Value place) {
    store(item, to, anySlot(b.convert(place, b.intType(64), true)));
  });
}

void Sorter::radixSort(Value used) {
  Item spare = {kernel.getScratch(scratch.spare),
                kernel.getScratch(scratch.spare + scratch.positions)};
  Type element = elementOf(op.getX());
  int64_t bytes = isFloat(element) ? scratch.keyBytes : elementBytes(element);
  b.forEach(llvm::divideCeilSigned(bytes, 2), [&](const Index &pair) {
    Value shift = b.convert(b.valueOf(pair * 16), keyType);
    distribute(held, spare, used, shift);
    distribute(spare, held, used, b.add(shift, 8));
  });
}

void Sorter::sortByDigits() {
  int64_t capacity = nest.getCapacity();
  int64_t lanes = nest.getLanes();
  Value taken = liveOf(0, capacity);
  if (taken) {
    Value least =
        wanted && capacity == split.size ? wanted : b.i64(op.getCount());
    taken = b.select(b.lt(taken, least), least, taken);
  }
  b.forEachVector(
      capacity, lanes, [&](const Index &i) { store(read(i), held, i); }, taken);
  radixSort(taken ? taken : b.i64(capacity));
  if (capacity == split.size)
    return;

  Value count = b.i64(op.getCount());
  auto collect = [&](const Index &i, Value used) {
    used = b.branch(
        b.gt(used, capacity - lanes),
        [&] {
          radixSort(used);
          return Values{count};
        },
        [&] { return Values{used}; })[0];
    // Each is stored, but the next overwrites it unless it qualifies.
    return b.fold(i.lanes(), {used}, [&](const Index &lane, Values end) {
      Item item = read(i.atLane(lane));
      store(item, held, anySlot(end[0]));
      return Values{
          b.add(end[0], b.convert(qualifies(item), b.intType(64), true))};
    });
  };
  radixSort(b.foldVectors(
      split.size - capacity, lanes, {count},
      [&](const Index &rest, Values used) {
        Index i = rest + capacity;
        return b.branch(
            b.anyLane(qualifies(read(i))), [&] { return collect(i, used[0]); },
            [&] { return used; });
      },
      liveOf(capacity, split.size - capacity))[0]);
}

void Sorter::sort() {
  if (nest.getRadix())
    sortByDigits();
  else
    sortByInsertion();
}

void Sorter::write(const Index &place) {
  b.forEachVector(
      op.getCount(), 1,
      [&](const Index &i) {
        b.storeAt(b.convert(load(held, i).position, b.intType(64), true),
                  kernel.getResult(), place + i * split.inner);
      },
      wanted);
}

void emitSort(KernelEmitter &kernel, SortAttr nest) {
  LoopBuilder &b = kernel.b;
  auto op = kernel.getOp().getRoot().getDefiningOp<SortOp>();
  AxisSplit split(op.getX(), 1);
  // Neighbouring lines lie along the inner axis, if there is one.
  bool alongInner = split.inner > 1;
  int64_t neighbours = alongInner ? split.inner : split.outer;
  int64_t together = nest.getAcross() ? nest.getLanes() : 1;
  SmallVector<LiveUnits> live = kernel.findLive(Piece::whole(op), shapeOf(op));
  Value wanted = live[1].end(b);
  live = {alongInner ? live[0] : LiveUnits(),
          live[alongInner ? 2 : 0].inParts(b, together)};
  kernel.forEachUnit(live, [&](ArrayRef<Index> at) {
    b.withPart(at[1], neighbours, together, [&](const Index &start, int64_t n) {
      auto firstOf = [&](int64_t size) {
        Index lines = start + Index::ramp(n);
        return alongInner ? at[0] * (size * split.inner) + lines : lines * size;
      };
      Sorter sorter(kernel, nest, firstOf(split.size), wanted);
      sorter.sort();
      sorter.write(firstOf(op.getCount()));
    });
  });
}

} // namespace gcomp
