//===- LiveUnits.cpp - Loops that end at run-time counts ------------------===//

#include "Emit/LiveUnits.h"

using namespace mlir;

namespace gcomp {

Value clampCount(CodeBuilder &b, Value value, graph::Operand most) {
  return b.select(b.lt(value, 0), 0, b.select(b.lt(value, most), value, most));
}

Value divideUp(CodeBuilder &b, Value count, graph::Operand divisor) {
  return b.div(b.sub(b.add(count, divisor), 1), divisor, true);
}

static Value countOf(LoopBuilder &b, const LiveUnits::Digit &digit) {
  return digit.count ? digit.count : b.i64(digit.size);
}

LiveUnits LiveUnits::join(ArrayRef<LiveUnits> axes) {
  LiveUnits joined;
  joined.digits.clear();
  for (const LiveUnits &axis : axes)
    for (const Digit &digit : axis.digits)
      if (digit.size > 1 || digit.count)
        joined.digits.push_back(digit);
  return joined.digits.empty() ? LiveUnits() : joined;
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
          last ? divideUp(b, last, length) : Value()};
}

Value LiveUnits::rankOf(LoopBuilder &b, Value number) const {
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

void LiveUnits::forEach(LoopBuilder &b, Value begin, Value end,
                        function_ref<void(Index)> body) const {
  if (digits.size() == 1)
    return b.forEachIn(begin, end, size(), body);
  // The digits count on like an odometer, so that a trip takes no division.
  b.loop(begin, end, split(b, begin), [&](Value, Values values) {
    body(combine(b, values));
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

} // namespace gcomp
