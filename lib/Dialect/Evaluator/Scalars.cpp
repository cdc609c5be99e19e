//===- Scalars.cpp - Scalar functions over runs of elements ---------------===//

#include "Scalars.h"

#include "Conversion.h"

#include "gcomp/Dialect/Graph/ScalarClass.h"

#include <cmath>

using namespace mlir;

namespace gcomp::graph {

template <typename T>
static T maximum(T a, T b) {
  if (std::isnan(a) || a > b || (a == b && !std::signbit(a)))
    return a;
  return b;
}

template <typename T>
static T minimum(T a, T b) {
  if (std::isnan(a) || a < b || (a == b && std::signbit(a)))
    return a;
  return b;
}

template <typename T>
using UnaryFunction = T (*)(T);

template <typename T>
static UnaryFunction<T> floatFunction(ScalarOp op) {
  using enum ScalarOp;
  switch (op) {
  case Neg:
    return [](T x) { return -x; };
  case Abs:
    return [](T x) { return std::abs(x); };
  case Relu:
    return [](T x) { return maximum(x, T{0}); };
  case Floor:
    return [](T x) { return std::floor(x); };
  case Ceil:
    return [](T x) { return std::ceil(x); };
  case Round:
    return [](T x) { return std::nearbyint(x); };
  case Sqrt:
    return [](T x) { return std::sqrt(x); };
  case Exp:
    return [](T x) { return std::exp(x); };
  case Expm1:
    return [](T x) { return std::expm1(x); };
  case Log:
    return [](T x) { return std::log(x); };
  case Log1p:
    return [](T x) { return std::log1p(x); };
  case Tanh:
    return [](T x) { return std::tanh(x); };
  case Sigmoid:
    return [](T x) { return 1 / (1 + std::exp(-x)); };
  case Erf:
    return [](T x) { return std::erf(x); };
  case Sin:
    return [](T x) { return std::sin(x); };
  case Cos:
    return [](T x) { return std::cos(x); };
  case Tan:
    return [](T x) { return std::tan(x); };
  case Asin:
    return [](T x) { return std::asin(x); };
  case Acos:
    return [](T x) { return std::acos(x); };
  case Atan:
    return [](T x) { return std::atan(x); };
  case Sinh:
    return [](T x) { return std::sinh(x); };
  case Cosh:
    return [](T x) { return std::cosh(x); };
  case Asinh:
    return [](T x) { return std::asinh(x); };
  case Acosh:
    return [](T x) { return std::acosh(x); };
  case Atanh:
    return [](T x) { return std::atanh(x); };
  default:
    llvm_unreachable("not a unary function of floats");
  }
}

template <typename T>
static uint64_t integerPower(T base, T exponent) {
  if (std::cmp_less(exponent, 0)) {
    if (std::cmp_equal(base, -1))
      return exponent % 2 ? base : 1;
    return base == 1;
  }
  uint64_t result = 1;
  for (uint64_t square = base; exponent; exponent >>= 1, square *= square)
    if (exponent & 1)
      result *= square;
  return result;
}

/// An integer op in 64 bits, whose low bits are right for narrower types.
template <typename T>
static uint64_t integerResult(ScalarOp op, Format format, T a, T b) {
  using enum ScalarOp;
  uint64_t x = a;
  uint64_t y = b;
  bool negative = std::cmp_less(a, 0);
  switch (op) {
  case Add:
    return x + y;
  case Sub:
    return x - y;
  case Mul:
    return x * y;
  case Div:
    return std::cmp_equal(b, -1) ? -x : a / b;
  case Rem:
    return std::cmp_equal(b, -1) ? 0 : a % b;
  case Pow:
    return integerPower(a, b);
  case Max:
    return std::max(a, b);
  case Min:
    return std::min(a, b);
  case And:
    return x & y;
  case Or:
    return x | y;
  case Xor:
    return x ^ y;
  case Not:
    return format.kind == Format::Bool ? x ^ 1 : ~x;
  case ShiftLeft:
    return y < 64 ? x << y : 0;
  case ShiftRight:
    if (y < 64)
      return a >> y;
    return negative ? ~uint64_t{0} : 0;
  case Neg:
    return -x;
  case Abs:
    return negative ? -x : x;
  case Relu:
    return negative ? 0 : x;
  default:
    llvm_unreachable("not a function of integers");
  }
}

template <typename T>
static bool compare(ScalarOp op, T a, T b) {
  using enum ScalarOp;
  if (a < b)
    return op == Lt || op == Le || op == Ne;
  if (a > b)
    return op == Gt || op == Ge || op == Ne;
  if (a == b)
    return op == Eq || op == Le || op == Ge;
  return op == Ne;
}

/// Replaces each of `a` with its result.
template <typename T>
static bool computeChunk(ScalarOp op, Format format, T *a, const T *b,
                         int64_t count) {
  using enum ScalarOp;
  auto each = [=](auto function) {
    for (int64_t i = 0; i < count; ++i)
      a[i] = static_cast<T>(function(a[i], b[i]));
    return true;
  };
  if constexpr (std::is_integral_v<T>) {
    if ((op == Div || op == Rem) && std::count(b, b + count, 0))
      return false;
    return each([=](T x, T y) { return integerResult(op, format, x, y); });
  } else {
    switch (op) {
    case Add:
      return each(std::plus<T>());
    case Sub:
      return each(std::minus<T>());
    case Mul:
      return each(std::multiplies<T>());
    case Div:
      return each(std::divides<T>());
    case Rem:
      return each([](T x, T y) { return std::fmod(x, y); });
    case Pow:
      return each([](T x, T y) { return std::pow(x, y); });
    case Max:
      return each(maximum<T>);
    case Min:
      return each(minimum<T>);
    default:
      std::transform(a, a + count, a, floatFunction<T>(op));
      return true;
    }
  }
}

template <typename T>
static void loadChunk(T *values, Format format, Run run, int64_t start,
                      int64_t count) {
  if (!run.repeated)
    return loadScalars(values, format, run.data + start * format.bytes, count);
  loadScalars(values, format, run.data, 1);
  std::fill_n(values + 1, count - 1, T{values[0]});
}

bool applyScalar(ScalarOp op, Format format, char *out, Run a, Run b,
                 int64_t count) {
  return withComputeType(format, [&]<typename T>(T) {
    std::array<T, chunkSize> left;
    std::array<T, chunkSize> right;
    const T *second = b.data ? right.data() : left.data();
    for (int64_t done = 0; done < count; done += chunkSize) {
      int64_t size = std::min(chunkSize, count - done);
      loadChunk(left.data(), format, a, done, size);
      if (b.data && (done == 0 || !b.repeated))
        loadChunk(right.data(), format, b, done, size);
      if (isComparison(op)) {
        for (int64_t i = 0; i < size; ++i)
          out[done + i] = compare(op, left[i], second[i]);
        continue;
      }
      if (!computeChunk(op, format, left.data(), second, size))
        return false;
      storeScalars(out + done * format.bytes, format, left.data(), size);
    }
    return true;
  });
}

} // namespace gcomp::graph
