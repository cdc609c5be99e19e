//===- Conversions.cpp - From one element type to another -----------------===//
//
// Where the CPU has no instruction, or one that flushes subnormals, 16-bit
// floats are converted with integer operations: LLVM would call functions that
// some C libraries lack.
//
//===----------------------------------------------------------------------===//

#include "Emit/Conversions.h"

#include <bit>
#include <cmath>

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

/// f32 has 13 more bits of fraction than f16, and a bias that is 112 higher.
constexpr int droppedBits = 13;
constexpr int rebias = 112 << 23;
constexpr double smallestNormalHalf = 0x1p-14;

Type arithmeticType(CodeBuilder &b, Type element) {
  return isHalf(element) ? b.f32() : b.registerType(element);
}

static Value widenF16(CodeBuilder &b, Value half) {
  Type i32 = b.intType(32);
  Value bits = b.convert(half, i32, true);
  Value magnitude = b.bitAnd(bits, 0x7fff);
  Value normal = b.add(b.shiftLeft(magnitude, droppedBits), rebias);
  Value subnormal =
      b.bitcast(b.mul(b.convert(magnitude, b.f32()), 0x1p-24), i32);
  Value wide = b.select(
      b.lt(magnitude, 0x0400), subnormal,
      b.select(b.lt(magnitude, 0x7c00), normal, b.bitOr(normal, 0x7f800000)));
  return b.bitcast(b.bitOr(wide, b.shiftLeft(b.bitXor(bits, magnitude), 16)),
                   b.f32());
}

/// `bits` without its low `count` bits, rounded to nearest even.
static Value roundBits(CodeBuilder &b, Value bits, int count) {
  Value odd = b.bitAnd(b.shiftRight(bits, count), 1);
  return b.shiftRight(b.add(b.add(bits, (1 << (count - 1)) - 1), odd), count);
}

static Value narrowF16(CodeBuilder &b, Value x) {
  Type i32 = b.intType(32);
  Value bits = b.bitcast(x, i32);
  Value magnitude = b.bitAnd(bits, 0x7fffffff);
  Value size = b.bitcast(magnitude, b.f32());
  // Beside 0.5, the last place of an f32 is that of a subnormal f16.
  Value subnormal = b.bitAnd(b.bitcast(b.add(size, 0.5), i32), 0x7ff);
  Value normal = roundBits(b, b.sub(magnitude, rebias), droppedBits);
  Value half = b.select(b.lt(size, smallestNormalHalf), subnormal,
                        b.select(b.lt(size, 0x1p16), normal, 0x7c00));
  half = b.select(b.ne(x, x), 0x7e00, half);
  return b.bitOr(half, b.shiftRight(b.bitXor(bits, magnitude), 16));
}

Value widenHalf(CodeBuilder &b, Value x, Type element) {
  if (element.isBF16())
    return b.bitcast(b.shiftLeft(b.convert(x, b.intType(32), true), 16),
                     b.f32());
  if (!element.isF16())
    return x;
  if (b.getMachine().hasHalfConversion)
    return b.convert(b.bitcast(x, b.f16()), b.f32());
  return widenF16(b, x);
}

Value narrowHalf(CodeBuilder &b, Value x, Type element) {
  Type i16 = b.intType(16);
  if (element.isBF16()) {
    Value rounded = roundBits(b, b.bitcast(x, b.intType(32)), 16);
    return b.convert(b.select(b.ne(x, x), 0x7fc0, rounded), i16);
  }
  if (!element.isF16())
    return x;
  if (b.getMachine().hasHalfConversion)
    return b.bitcast(b.convert(x, b.f16()), i16);
  return b.convert(narrowF16(b, x), i16);
}

/// An f64 as an f32 whose last bit is set if any was lost. Rounding that again,
/// to 16 bits, gives the same as rounding once.
static Value roundToOdd(CodeBuilder &b, Value x) {
  Value nearest = b.convert(x, b.f32());
  Value back = b.convert(nearest, b.f64());
  Value bits = b.bitcast(nearest, b.intType(32));
  Value overshot = b.gt(b.intrinsic("fabs", {back}), b.intrinsic("fabs", {x}));
  Value odd = b.bitOr(b.select(overshot, b.sub(bits, 1), bits), 1);
  return b.bitcast(b.select(b.eq(back, x), bits, odd), b.f32());
}

/// A 64-bit integer with the bits that an f64 would round away merged into one.
static Value makeExactInF64(CodeBuilder &b, Value x, bool isUnsigned) {
  constexpr int lowBits = 0xfff;
  Value sticky =
      b.bitAnd(b.bitOr(x, b.add(b.bitAnd(x, lowBits), lowBits)), ~lowBits);
  Value small = b.below(isUnsigned ? x : b.add(x, 0x1p52), 0x1p53);
  return b.select(small, x, sticky);
}

static Value saturate(CodeBuilder &b, Value x, Type to) {
  Type type = b.registerType(to);
  bool noSign = isUnsigned(to);
  double limit = std::ldexp(
      1.0, static_cast<int>(type.getIntOrFloatBitWidth()) - (noSign ? 0 : 1));
  if (type.getIntOrFloatBitWidth() < 32) {
    // The ends are exact as floats, so two instructions clamp to them.
    double low = noSign ? 0 : -limit;
    if (!noSign)
      x = b.select(b.eq(x, x), x, 0);
    x = b.select(b.gt(x, low), x, low);
    x = b.select(b.lt(x, limit - 1), x, limit - 1);
    return b.convert(b.convert(x, b.intType(32)), type);
  }
  auto end = [&](double side) {
    return b.fromBits(type, encodeFloat(to, side * INFINITY));
  };
  Value result = b.convert(x, type, noSign);
  result = b.select(b.compare(ScalarOp::Ge, x, limit), end(1), result);
  result = b.select(b.lt(x, noSign ? 0 : -limit), end(-1), result);
  return b.select(b.ne(x, x), 0, result);
}

/// Most CPUs convert to 64 bits one lane at a time, and most numbers need only
/// 32.
static Value saturateToI64(CodeBuilder &b, Value x, Type to) {
  Value large = b.eq(b.lt(b.intrinsic("fabs", {x}), 0x1p31), 0);
  return b.branch(
      b.anyLane(large), [&] { return Values{saturate(b, x, to)}; },
      [&] { return Values{b.convert(b.convert(x, b.intType(32)), to)}; })[0];
}

Value emitRoundToByte(CodeBuilder &b, Value x, Value whole, Type to) {
  // Beside this, an f32 holds whole numbers, and its bits count them.
  constexpr float rounder = 0x1.8p23;
  constexpr int belowAnyByte = -1024;
  Type i32 = b.intType(32);
  // AVX-512 clamps only from above as it narrows to unsigned bytes.
  constexpr int64_t avx512Bytes = 64;
  bool clampsFloat =
      isUnsigned(to) && b.getMachine().vectorBytes == avx512Bytes;
  Value least = clampsFloat && whole
                    ? b.neg(whole)
                    : b.number(b.f32(), clampsFloat ? 0 : belowAnyByte);
  Value sum = b.add(b.select(b.gt(x, least), x, least), rounder);
  Value offset = b.number(i32, -std::bit_cast<int32_t>(rounder));
  Value result = b.add(b.bitcast(sum, i32),
                       whole ? b.add(offset, b.convert(whole, i32)) : offset);
  if (clampsFloat)
    return b.convert(b.select(b.below(result, UINT8_MAX), result, UINT8_MAX),
                     b.registerType(to));
  int lowest = isUnsigned(to) ? 0 : INT8_MIN;
  if (lowest < 0)
    result = b.select(b.eq(x, x), result, 0);
  // The CPU does this as it packs the lanes.
  result = b.select(b.gt(result, lowest), result, lowest);
  result =
      b.select(b.lt(result, lowest + UINT8_MAX), result, lowest + UINT8_MAX);
  return b.convert(result, b.registerType(to));
}

Value emitCast(CodeBuilder &b, Value x, Type from, Type to) {
  if (from == to)
    return x;
  x = widenHalf(b, x, from);
  if (isBool(to))
    return b.ne(x, 0);
  if (isFloat(from) && !isFloat(to))
    return to.isSignlessInteger(64) && CodeBuilder::lanesOf(x) > 1
               ? saturateToI64(b, x, to)
               : saturate(b, x, to);
  if (isHalf(to) && !from.isF32() && from.getIntOrFloatBitWidth() > 16) {
    if (from.isInteger(64))
      x = makeExactInF64(b, x, isUnsigned(from));
    x = roundToOdd(b, b.convert(x, b.f64(), isUnsigned(from)));
  }
  return narrowHalf(b, b.convert(x, arithmeticType(b, to), isUnsigned(from)),
                    to);
}

} // namespace gcomp
