//===- LiveUnits.cpp - Loops that end at run-time counts ------------------===//

#include "Emit/LiveUnits.h"

using namespace mlir;

namespace gcomp {

static Value countOf(LoopBuilder &b, const LiveUnits::Digit &digit) {
  return digit.count ? digit.count : b.i64(digit.size);
}

Value emitCount(LoopBuilder &b, const Count &count, int64_t most,
                function_ref<Value(Value)> read) {
  Value largest;
  for (const Count::Term &term : count.terms) {
    // With as many steps as reach `most`, nothing overflows.
    int64_t enough = std::max<int64_t>(most - term.offset, 0) / term.scale + 1;
    Value steps =
        b.div(b.add(b.clamp(read(term.size), graph::maxElements), term.add),
              term.divisor, true);
    Value value = b.add(b.mul(b.clamp(steps, enough), term.scale), term.offset);
    largest = largest ? b.select(b.lt(largest, value), value, largest) : value;
  }
  return b.clamp(largest, most);
}

LiveUnits LiveUnits::within(LoopBuilder &b, const Extents &extents,
                            int64_t size, function_ref<Value(Value)> read) {
  LiveUnits units;
  units.digits.clear();
  for (const Extents::Digit &digit : extents.digits(size))
    units.digits.push_back(
        {digit.size,
         digit.count ? emitCount(b, *digit.count, digit.size, read) : Value()});
  return units;
}

LiveUnits LiveUnits::join(ArrayRef<LiveUnits> axes) {
  LiveUnits joined;
  joined.digits.clear();
  for (const LiveUnits &axis : axes)
    for (const Digit &digit : axis.digits)
      if (digit.size > 1 || digit.count)
        joined.digits.push_back(digit);
  return joined.isWhole() ? LiveUnits(joined.size()) : joined;
}

int64_t LiveUnits::size() const {
  int64_t size = 1;
  for (const Digit &digit : digits)
    size *= digit.size;
  return size;
}

bool LiveUnits::isWhole() const {
  return llvm::none_of(digits, [](const Digit &digit) { return digit.count; });
}

Value LiveUnits::total(LoopBuilder &b) const {
  Value total = countOf(b, digits.front());
  for (const Digit &digit : llvm::drop_begin(digits))
    total = b.mul(total, countOf(b, digit));
  return total;
}

Value LiveUnits::end(LoopBuilder &b) const {
  const Digit &first = digits.front();
  if (!first.count || digits.size() == 1)
    return first.count;
  return b.mul(first.count, size() / first.size);
}

LiveUnits LiveUnits::inParts(LoopBuilder &b, int64_t length) const {
  if (length == 1)
    return *this;
  Value last = end(b);
  return {llvm::divideCeilSigned(size(), length),
          last ? b.divideUp(last, length) : Value()};
}

Value LiveUnits::rankOf(LoopBuilder &b, Value number) const {
  if (isWhole())
    return number;
  Value rank = b.i64(0);
  // Past a dead digit, the others add no live numbers.
  Value isLive = b.number(b.intType(1), 1);
  int64_t unit = size();
  for (const Digit &digit : digits) {
    unit /= digit.size;
    Value value = b.div(number, unit, true);
    number = b.sub(number, b.mul(value, unit));
    Value count = countOf(b, digit);
    Value isBelow = b.lt(value, count);
    rank = b.add(b.mul(rank, count),
                 b.select(isLive, b.select(isBelow, value, count), 0));
    isLive = b.bitAnd(isLive, isBelow);
  }
  return rank;
}

Values LiveUnits::split(LoopBuilder &b, Value rank) const {
  // Many CPUs divide 32 bits several times as fast.
  Type type = b.intType(llvm::isUInt<32>(size()) ? 32 : 64);
  Values values(digits.size());
  for (size_t i = digits.size() - 1; i > 0; --i) {
    Value count = countOf(b, digits[i]);
    Value divisor = b.convert(b.select(b.lt(count, 1), 1, count), type);
    Value outer = b.convert(b.div(b.convert(rank, type), divisor, true),
                            b.intType(64), true);
    values[i] = b.sub(rank, b.mul(outer, count));
    rank = outer;
  }
  values.front() = rank;
  return values;
}

Index LiveUnits::combine(LoopBuilder &b, const Values &values) const {
  Index number;
  for (auto [digit, value] : llvm::zip(digits, values))
    number = number * digit.size + b.variable(value, digit.size);
  return number;
}

Index LiveUnits::at(LoopBuilder &b, Value rank) const {
  return combine(b, split(b, rank));
}

Value LiveUnits::numberAt(LoopBuilder &b, Value rank) const {
  return b.select(b.lt(rank, total(b)), b.valueOf(at(b, rank)), size());
}

void LiveUnits::forEach(LoopBuilder &b, Value begin, Value end,
                        function_ref<void(Index, Value)> body) const {
  if (digits.size() == 1) {
    b.loop(begin, end, {}, [&](Value rank, Values none) {
      body(b.variable(rank, size()), rank);
      return none;
    });
    return;
  }
  // The digits count on like an odometer, so that a trip takes no division.
  b.loop(begin, end, split(b, begin), [&](Value rank, Values values) {
    body(combine(b, values), rank);
    Value carry = b.i64(1);
    for (size_t i = digits.size() - 1; i > 0; --i) {
      Value next = b.add(values[i], carry);
      Value wraps = b.eq(next, countOf(b, digits[i]));
      values[i] = b.select(wraps, 0, next);
      carry = b.convert(wraps, b.intType(64), true);
    }
    values.front() = b.add(values.front(), carry);
    return values;
  });
}

void LiveUnits::forEach(LoopBuilder &b, function_ref<void(Index)> body) const {
  if (isWhole())
    return b.forEach(size(), body);
  forEach(b, b.i64(0), total(b), [&](const Index &unit, Value) { body(unit); });
}

} // namespace gcomp
