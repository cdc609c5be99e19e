//===- Conversion.cpp - Loads and stores of every type --------------------===//

#include "Conversion.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

using namespace mlir;

namespace gcomp::graph {

Format::Format(Type element) : bytes(elementBytes(element)) {
  if (element.isF32())
    kind = F32;
  else if (element.isF64())
    kind = F64;
  else if (element.isF16())
    kind = F16;
  else if (element.isBF16())
    kind = BF16;
  else if (isBool(element))
    kind = Bool;
  else if (!isUnsigned(element))
    kind = Signed;
}

static float decodeF16(uint16_t half) {
  uint32_t sign = (half & 0x8000U) << 16;
  uint32_t rest = half & 0x7fffU;
  uint32_t bits = (rest << 13) + ((127U - 15) << 23);
  if (rest >= 0x7c00)
    bits |= 0x7f800000;
  else if (rest < 0x400)
    bits = std::bit_cast<uint32_t>(static_cast<float>(rest) * 0x1p-24F);
  return std::bit_cast<float>(sign | bits);
}

static float decodeBF16(uint16_t half) {
  return std::bit_cast<float>(uint32_t{half} << 16);
}

/// `bits >> shift`, to nearest with ties to even.
static uint32_t shiftRounding(uint32_t bits, int shift) {
  return (bits + (1U << (shift - 1)) - 1 + ((bits >> shift) & 1)) >> shift;
}

static uint16_t encodeF16(float value) {
  uint32_t sign = (std::bit_cast<uint32_t>(value) >> 16) & 0x8000;
  float size = std::abs(value);
  auto bits = std::bit_cast<uint32_t>(size);
  if (std::isnan(value))
    return sign | 0x7e00;
  if (size >= 0x1p16F)
    return sign | 0x7c00;
  // The last place of 0.5 is worth as much as the smallest subnormal f16.
  if (size < 0x1p-14F)
    return sign | (std::bit_cast<uint32_t>(size + 0.5F) & 0x7ff);
  return sign | shiftRounding(bits - ((127U - 15) << 23), 13);
}

static uint16_t encodeBF16(float value) {
  auto bits = std::bit_cast<uint32_t>(value);
  return std::isnan(value) ? (bits >> 16) | 0x40 : shiftRounding(bits, 16);
}

/// `value` as a float that is odd unless it is exact, so that rounding it again
/// to 16 bits equals rounding `value` once.
template <typename T>
static float roundToOdd(T value) {
  if constexpr (std::is_same_v<T, float>) {
    return value;
  } else if constexpr (std::is_same_v<T, double>) {
    auto nearest = static_cast<float>(value);
    if (nearest == value || std::isnan(value))
      return nearest;
    auto bits = std::bit_cast<uint32_t>(nearest);
    return std::bit_cast<float>(
        (bits - (std::abs(nearest) > std::abs(value) ? 1 : 0)) | 1);
  } else {
    bool negative = std::cmp_less(value, 0);
    auto size = static_cast<uint64_t>(value);
    size = negative ? -size : size;
    int spare = std::max(static_cast<int>(std::bit_width(size)) - 24, 0);
    uint64_t last = uint64_t{1} << spare;
    if (size & (last - 1))
      size = (size & -last) | last;
    return negative ? -static_cast<float>(size) : static_cast<float>(size);
  }
}

/// Floats saturate, and integers wrap.
template <typename To, typename T>
static To toInteger(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value))
      return 0;
    if (value <= static_cast<T>(Limits::min()))
      return Limits::min();
    if (value >= static_cast<T>(Limits::max()))
      return Limits::max();
  }
  return static_cast<To>(value);
}

/// Calls `body` with a zero of the C type of an integer `format`.
template <typename Body>
static void withIntegerType(Format format, Body body) {
  bool isSigned = format.kind == Format::Signed;
  switch (format.bytes) {
  case 1:
    return isSigned ? body(int8_t{}) : body(uint8_t{});
  case 2:
    return isSigned ? body(int16_t{}) : body(uint16_t{});
  case 4:
    return isSigned ? body(int32_t{}) : body(uint32_t{});
  default:
    return isSigned ? body(int64_t{}) : body(uint64_t{});
  }
}

template <typename Stored, typename T, typename Convert>
static void readEach(T *values, const char *in, int64_t count,
                     Convert convert) {
  for (int64_t i = 0; i < count; ++i) {
    Stored stored;
    std::memcpy(&stored, in + i * sizeof stored, sizeof stored);
    values[i] = convert(stored);
  }
}

template <typename T>
void loadScalars(T *values, Format format, const char *in, int64_t count) {
  if (format.bytes == sizeof(T)) {
    std::memcpy(values, in, count * sizeof(T));
  } else if constexpr (std::is_floating_point_v<T>) {
    if (format.kind == Format::F16)
      readEach<uint16_t>(values, in, count,
                         [](uint16_t x) { return decodeF16(x); });
    else
      readEach<uint16_t>(values, in, count,
                         [](uint16_t x) { return decodeBF16(x); });
  } else if (format.kind == Format::Bool) {
    readEach<uint8_t>(values, in, count, [](uint8_t x) { return x != 0; });
  } else {
    withIntegerType(format, [&]<typename Stored>(Stored) {
      readEach<Stored>(values, in, count,
                       [](Stored x) { return static_cast<T>(x); });
    });
  }
}

template <typename T>
void storeScalars(char *out, Format format, const T *values, int64_t count) {
  auto writeEach = [=](auto convert) {
    for (int64_t i = 0; i < count; ++i) {
      auto stored = convert(values[i]);
      std::memcpy(out + i * sizeof stored, &stored, sizeof stored);
    }
  };
  switch (format.kind) {
  case Format::F16:
    return writeEach([](T x) { return encodeF16(roundToOdd(x)); });
  case Format::BF16:
    return writeEach([](T x) { return encodeBF16(roundToOdd(x)); });
  case Format::F32:
    if constexpr (std::is_same_v<T, float>)
      std::memcpy(out, values, count * sizeof(T));
    else
      writeEach([](T x) { return static_cast<float>(x); });
    return;
  case Format::F64:
    return writeEach([](T x) { return static_cast<double>(x); });
  case Format::Bool:
    return writeEach([](T x) { return x != 0; });
  case Format::Signed:
  case Format::Unsigned:
    return withIntegerType(format, [&]<typename To>(To) {
      writeEach([](T x) { return toInteger<To>(x); });
    });
  }
}

template void loadScalars(float *, Format, const char *, int64_t);
template void loadScalars(double *, Format, const char *, int64_t);
template void loadScalars(int64_t *, Format, const char *, int64_t);
template void loadScalars(uint64_t *, Format, const char *, int64_t);
template void storeScalars(char *, Format, const float *, int64_t);
template void storeScalars(char *, Format, const double *, int64_t);
template void storeScalars(char *, Format, const int64_t *, int64_t);
template void storeScalars(char *, Format, const uint64_t *, int64_t);

void convertScalars(Format to, char *out, Format from, const char *in,
                    int64_t count) {
  withComputeType(from, [&]<typename T>(T) {
    std::array<T, chunkSize> values;
    for (int64_t done = 0; done < count; done += chunkSize) {
      int64_t size = std::min(chunkSize, count - done);
      loadScalars(values.data(), from, in + done * from.bytes, size);
      storeScalars(out + done * to.bytes, to, values.data(), size);
    }
  });
}

} // namespace gcomp::graph
