//===- Fourier.cpp - The discrete Fourier transform -----------------------===//
//
// A short transform is a product with its matrix. A longer one is split into
// short ones, as by Cooley and Tukey, and one with a large prime factor becomes
// a convolution, as by Bluestein. All are made of products and elementwise ops,
// so they run in register tiles and have gradients.
//
//===----------------------------------------------------------------------===//

#include "Fourier.h"

#include <cmath>
#include <complex>
#include <numbers>

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

/// Up to this length, one product is faster than two and the pass between them.
constexpr int64_t maxDirectLength = 64;
/// A step takes 4 multiplications for each point and unit of its radix. Above
/// this radix, a further step costs less.
constexpr int64_t maxRadix = 32;
/// Above this, a prime's matrix costs more than the two transforms, of twice
/// the length, that a convolution takes.
constexpr int64_t maxPrimeRadix = 128;

using Complex = std::complex<double>;

/// `k / length` of a turn, clockwise unless `inverse`; exact at the quarters.
static Complex getTurn(int64_t k, int64_t length, bool inverse) {
  k %= length;
  int64_t quarters = 4 * k / length;
  double angle = std::numbers::pi / 2 *
                 static_cast<double>((4 * k) - (quarters * length)) /
                 static_cast<double>(length);
  Complex turn = std::polar(1.0, angle);
  for (int64_t i = 0; i < quarters; ++i)
    turn = {-turn.imag(), turn.real()};
  return inverse ? turn : std::conj(turn);
}

/// `[rows, 2, columns]`, with the real parts of each row before the imaginary.
static Value makeTable(NodeBuilder &n, Type element, int64_t rows,
                       int64_t columns,
                       function_ref<Complex(int64_t, int64_t)> entry) {
  std::vector<double> parts(rows * 2 * columns);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      Complex number = entry(row, column);
      parts[(2 * row * columns) + column] = number.real();
      parts[(((2 * row) + 1) * columns) + column] = number.imag();
    }
  }
  return n.constant(HostTensor::ofFloats(
      RankedTensorType::get({rows, 2, columns}, element), parts));
}

/// The matrix of a transform of `length`, cut to the given sizes, as `[parts,
/// inputs, result parts, results]`.
static Value getMatrix(NodeBuilder &n, Type element, int64_t length,
                       bool inverse, Ints sizes) {
  int64_t inputs = sizes[1];
  double scale = inverse ? 1 / static_cast<double>(length) : 1;
  Value table = makeTable(
      n, element, sizes[0] * inputs, sizes[3], [&](int64_t row, int64_t k) {
        Complex unit = row < inputs ? Complex(scale, 0) : Complex(0, scale);
        return unit * getTurn(row % inputs * k, length, inverse);
      });
  return n.reshape(n.sliceAxis(table, 1, 0, sizes[2]), sizes);
}

/// The complex product of tensors that broadcast, and have their parts along
/// `axis`, which counts from the end. `x` may be real.
static Value multiply(NodeBuilder &n, Value x, Value factor, int64_t axis) {
  if (n.failed() || sizeOf(x, axis) == 1)
    return n.mul(x, factor);
  Value imaginary = n.sliceAxis(factor, axis, 1, 1);
  return n.add(n.mul(x, n.sliceAxis(factor, axis, 0, 1)),
               n.mul(flip(n, x, rankOf(x) + axis),
                     n.concat({n.neg(imaginary), imaginary}, axis)));
}

/// As few and as even factors of `length` as will do, the largest first. None
/// if it has too large a prime factor.
static Shape chooseRadices(int64_t length) {
  if (length <= maxDirectLength)
    return {length};
  Shape primes;
  for (int64_t prime = 2; prime <= maxPrimeRadix; ++prime)
    for (; length % prime == 0; length /= prime)
      primes.push_back(prime);
  if (length > 1)
    return {};
  for (size_t steps = 1;; ++steps) {
    Shape radices(steps, 1);
    bool fits = true;
    for (int64_t prime : llvm::reverse(primes)) {
      int64_t &smallest = *llvm::min_element(radices);
      fits &= smallest == 1 || smallest * prime <= maxRadix;
      smallest *= prime;
    }
    if (fits) {
      llvm::sort(radices, std::greater());
      return radices;
    }
  }
}

/// `x` padded with zeros along its last axis.
static Value extend(NodeBuilder &n, Value x, int64_t length) {
  if (n.failed())
    return x;
  return n.pad(x, 0, {0, 0, 0}, {0, 0, length - sizeOf(x, 2)});
}

/// From `[batch, parts, inputs]` to `[batch, result parts, results]`, for a
/// length with several radices. Each step transforms the leading digit of the
/// position, and makes it the leading digit of the frequency so far.
static Value transformInSteps(NodeBuilder &n, Value x,
                              const Transform &transform) {
  if (n.failed())
    return x;
  Type element = elementOf(x);
  Size batch = sizeOf(x, 0);
  int64_t parts = n.fixedSize(x, 1);
  int64_t rest = transform.length;
  int64_t done = 1;
  x = n.transpose(extend(n, x, rest), {0, 2, 1});
  for (int64_t radix : chooseRadices(transform.length)) {
    rest /= radix;
    bool last = rest == 1;
    int64_t newParts = last ? transform.countResultParts() : 2;
    int64_t digits =
        last ? llvm::divideCeilSigned(transform.countResults(), done) : radix;
    Value matrix = n.reshape(getMatrix(n, element, radix, transform.inverse,
                                       {parts, radix, newParts, digits}),
                             {parts * radix, newParts * digits});
    x = n.transpose(n.reshape(x, {batch, radix, rest, parts, done}),
                    {0, 2, 3, 1, 4});
    // Vectors run along the frequencies, as soon as there are any.
    x = done == 1
            ? n.matmul(n.reshape(x, {batch * rest, parts * radix}), matrix)
            : n.matmul(n.transpose(matrix, {1, 0}),
                       n.reshape(x, {batch * rest, parts * radix, done}));
    x = n.reshape(x, {batch, rest, newParts, digits, done});
    if (!last) {
      Value turns =
          makeTable(n, element, rest, radix, [&](int64_t i, int64_t k) {
            return getTurn(i * k, rest * radix, transform.inverse);
          });
      x = multiply(n, x, unsqueeze(n, turns, 3), -3);
    }
    parts = newParts;
    done *= digits;
  }
  return n.sliceAxis(n.reshape(x, {batch, parts, done}), 2, 0,
                     transform.countResults());
}

/// The same for any length. As 2jk = j^2 + k^2 - (k - j)^2, the transform is a
/// convolution between two products with a chirp.
static Value transformByChirp(NodeBuilder &n, Value x,
                              const Transform &transform) {
  Type element = elementOf(x);
  int64_t length = transform.length;
  int64_t results = transform.countResults();
  // At most an eighth longer than it must be, with small factors only.
  uint64_t needed = length + results;
  auto cycle =
      static_cast<int64_t>(llvm::alignTo(needed, llvm::bit_floor(needed) / 8));
  auto chirpAt = [&](int64_t j) {
    return getTurn(j * j, 2 * length, transform.inverse);
  };
  Value chirp = makeTable(n, element, 1, length,
                          [&](int64_t, int64_t j) { return chirpAt(j); });
  double scale = transform.inverse ? 1 / static_cast<double>(length) : 1;
  Value filter =
      makeTable(n, n.getF64Type(), 1, cycle, [&](int64_t, int64_t j) {
        return scale * std::conj(chirpAt(j < results ? j : cycle - j));
      });
  Transform forward{cycle, false, false};
  Value response = n.cast(transformInSteps(n, filter, forward), element);

  x = multiply(n, x, n.sliceAxis(chirp, 2, 0, sizeOf(x, 2)), -2);
  x = multiply(n, transformInSteps(n, x, forward), response, -2);
  x = transformInSteps(n, x, {cycle, true, false});
  x = multiply(n, n.sliceAxis(x, 2, 0, results),
               n.sliceAxis(chirp, 2, 0, results), -2);
  return n.sliceAxis(x, 1, 0, transform.countResultParts());
}

/// From `[batch, inputs, parts]` to `[batch, results * result parts]`.
static Value transformDirectly(NodeBuilder &n, Value x,
                               const Transform &transform) {
  int64_t inputs = n.fixedSize(x, 1);
  int64_t parts = n.fixedSize(x, 2);
  int64_t results = transform.countResults();
  int64_t resultParts = transform.countResultParts();
  Value matrix = getMatrix(n, elementOf(x), transform.length, transform.inverse,
                           {parts, inputs, resultParts, results});
  return n.matmul(flattenFrom(n, x, 1),
                  n.reshape(n.transpose(matrix, {1, 0, 3, 2}),
                            {inputs * parts, results * resultParts}));
}

Value applyTransform(NodeBuilder &n, Value x, const Transform &transform) {
  // The tables are about as long as the transform.
  if (!n.expectFloats(x) ||
      !n.expect(transform.length >= 1 && transform.length <= maxListSize,
                "a length from 1 to " + Twine(maxListSize) + ", found " +
                    Twine(transform.length)))
    return x;
  Sizes outer = sizesBefore(x, rankOf(x) - 2);
  int64_t parts = n.fixedSize(x, -1);
  int64_t inputs = std::min(n.fixedSize(x, -2), transform.countInputs());
  if (!n.expect(parts == 1 || parts == 2,
                "a last axis of size 1 or 2, found " + Twine(parts)))
    return x;
  Sizes shape = joinSizes(
      {outer, {transform.countResults(), transform.countResultParts()}});
  x = n.reshape(n.sliceAxis(x, -2, 0, inputs),
                {productOf(outer), inputs, parts});
  if (transform.onesided && transform.inverse) {
    // Half a spectrum stands for its mirror image too.
    Value j = n.iota({inputs, 1});
    Value mirrored = n.both(n.gt(j, 0), n.lt(n.mul(j, 2), transform.length));
    x = n.mul(x, n.fold(n.add(n.cast(mirrored, elementOf(x)), 1)));
  }
  if (n.failed())
    return x;

  size_t steps = chooseRadices(transform.length).size();
  if (steps == 1)
    return n.reshape(transformDirectly(n, x, transform), shape);
  x = n.transpose(x, {0, 2, 1});
  x = steps == 0 ? transformByChirp(n, x, transform)
                 : transformInSteps(n, x, transform);
  return n.reshape(n.transpose(x, {0, 2, 1}), shape);
}

} // namespace gcomp::onnx
