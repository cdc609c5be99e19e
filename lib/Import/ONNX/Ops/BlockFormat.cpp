//===- BlockFormat.cpp - Weights in GGUF's quantised blocks ---------------===//

#include "../OpTable.h"
#include "Idioms.h"

#include "llvm/ADT/SmallVectorExtras.h"

#include <array>
#include <climits>
#include <cmath>

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

namespace {
/// Reads the fields of all blocks at once. Each result has a row per block. No
/// op repeats its operand, which would keep constant weights from folding.
class Blocks {
public:
  Blocks(NodeBuilder &n, Value bytes) : n(n), bytes(bytes) {}

  /// `count` bytes, as i32.
  Value read(int64_t offset, int64_t count) const {
    return n.cast(n.sliceAxis(bytes, 1, offset, count), n.getI32Type());
  }
  Value readSigned(int64_t offset, int64_t count) const {
    return n.cast(read(offset, count), n.getI8Type());
  }
  /// One little-endian float, as f32.
  Value readFloat(int64_t offset, Type real) const {
    Value word = read(offset, 1);
    for (int64_t i = 1; i < elementBytes(real); ++i)
      word = n.either(word, shiftLeft(n, read(offset + i, 1), 8 * i));
    word = n.cast(word, n.getIntegerType(real.getIntOrFloatBitWidth()));
    return n.cast(bitcast(n, word, real), n.getF32Type());
  }
  Value readHalf(int64_t offset) const {
    return readFloat(offset, n.getF16Type());
  }
  /// The codes of `width` bits in `count` bytes. Each `run` of bytes gives the
  /// lowest code of each byte, then the next of each, and so on.
  Value readCodes(int64_t offset, int64_t count, int64_t width,
                  int64_t run) const {
    Value runs =
        reshapeAxes(n, read(offset, count), 1, 2, {count / run, 1, run});
    Values planes;
    for (int64_t first = 0; first < CHAR_BIT; first += width)
      planes.push_back(takeBits(n, runs, first, width));
    return flattenFrom(n, n.concat(planes, 2), 1);
  }
  /// `low`, with the bits of `high` from bit `position` on.
  Value extend(Value low, Value high, int64_t position) const {
    return n.either(low, shiftLeft(n, high, position));
  }
  /// `op` of `x` and `shared`, in f32. Each column of `shared` serves an equal
  /// part of a row.
  Value combine(ScalarOp op, Value x, Value shared) const {
    if (n.failed())
      return x;
    int64_t count = n.fixedSize(shared, 1);
    Value parts = reshapeAxes(n, x, 1, 2, {count, n.fixedSize(x, 1) / count});
    return flattenFrom(
        n,
        n.binary(op, n.cast(parts, n.getF32Type()),
                 n.cast(unsqueeze(n, shared, 2), n.getF32Type())),
        1);
  }
  Value scale(Value codes, Value factors) const {
    return combine(ScalarOp::Mul, codes, factors);
  }
  Value lookUp(Value codes, ArrayRef<double> table) const {
    auto type = RankedTensorType::get({std::ssize(table)}, n.getF32Type());
    return n.gather(n.constant(HostTensor::ofFloats(type, table)), codes, 0);
  }

  NodeBuilder &n;

private:
  Value bytes;
};

struct Format {
  StringRef name;
  /// In one block.
  int64_t elements, bytes;
  Value (*decode)(const Blocks &);
};
} // namespace

//===----------------------------------------------------------------------===//
// One scale for the block
//===----------------------------------------------------------------------===//

/// 32 codes of five bits, whose highest bits come first.
static Value readFiveBits(const Blocks &b, int64_t offset) {
  return b.extend(b.readCodes(offset + 4, 16, 4, 16),
                  b.readCodes(offset, 4, 1, 1), 4);
}

static Value decodeQ40(const Blocks &b) {
  return b.scale(b.n.sub(b.readCodes(2, 16, 4, 16), 8), b.readHalf(0));
}

static Value decodeQ41(const Blocks &b) {
  return b.n.add(b.scale(b.readCodes(4, 16, 4, 16), b.readHalf(0)),
                 b.readHalf(2));
}

static Value decodeQ50(const Blocks &b) {
  return b.scale(b.n.sub(readFiveBits(b, 2), 16), b.readHalf(0));
}

static Value decodeQ51(const Blocks &b) {
  return b.n.add(b.scale(readFiveBits(b, 4), b.readHalf(0)), b.readHalf(2));
}

template <int CodesAt>
static Value decodeQ8(const Blocks &b) {
  return b.scale(b.readSigned(CodesAt, 32), b.readHalf(0));
}

static Value decodeQ8K(const Blocks &b) {
  return b.scale(b.readSigned(4, 256), b.readFloat(0, b.n.getF32Type()));
}

static Value decodeQ10(const Blocks &b) {
  return b.scale(b.n.sub(b.n.mul(b.readCodes(2, 16, 1, 1), 2), 1),
                 b.readHalf(0));
}

static Value decodeQ20(const Blocks &b) {
  return b.scale(b.n.sub(b.readCodes(2, 16, 2, 1), 1), b.readHalf(0));
}

static Value decodeTQ20(const Blocks &b) {
  return b.scale(b.n.sub(b.readCodes(0, 64, 2, 32), 1), b.readHalf(64));
}

/// A byte is a fraction of 256, whose digits in base 3 are the codes.
static Value decodeTQ10(const Blocks &b) {
  NodeBuilder &n = b.n;
  Values parts;
  for (auto [offset, run, digits] :
       {std::array{0, 32, 5}, {32, 16, 5}, {48, 4, 4}}) {
    for (int digit = 0, power = 1; digit < digits; ++digit, power *= 3) {
      Value fraction = takeBits(n, n.mul(b.read(offset, run), power), 0, 8);
      parts.push_back(shiftRight(n, n.mul(fraction, 3), 8));
    }
  }
  return b.scale(n.sub(n.concat(parts, 1), 1), b.readHalf(52));
}

//===----------------------------------------------------------------------===//
// Parts of the block with quantised scales of their own
//===----------------------------------------------------------------------===//

/// `codes * scales - offsets`, of which the last two are in units that the two
/// f16 at `units` give.
static Value scaleAndLower(const Blocks &b, Value codes, Value scales,
                           Value offsets, int64_t units) {
  return b.combine(ScalarOp::Sub,
                   b.scale(codes, b.scale(scales, b.readHalf(units))),
                   b.scale(offsets, b.readHalf(units + 2)));
}

static Value decodeQ2K(const Blocks &b) {
  Value pairs = b.read(0, 16);
  return scaleAndLower(b, b.readCodes(16, 64, 2, 32),
                       takeBits(b.n, pairs, 0, 4), takeBits(b.n, pairs, 4, 4),
                       80);
}

static Value decodeQ3K(const Blocks &b) {
  Value codes =
      b.extend(b.readCodes(32, 64, 2, 32), b.readCodes(0, 32, 1, 32), 2);
  Value scales =
      b.extend(b.readCodes(96, 8, 4, 8), b.readCodes(104, 4, 2, 4), 4);
  return b.scale(b.n.sub(codes, 4),
                 b.scale(b.n.sub(scales, 32), b.readHalf(108)));
}

/// Eight scales and eight offsets of six bits lie in bytes 4 to 15. The first
/// four of each have a byte, whose spare bits complete the other four.
static Value scaleEighths(const Blocks &b, Value codes) {
  NodeBuilder &n = b.n;
  auto readSixBits = [&](int64_t which) {
    Value whole = b.read(4 + (4 * which), 4);
    Value low = takeBits(n, b.read(12, 4), 4 * which, 4);
    return n.concat(
        {takeBits(n, whole, 0, 6), b.extend(low, shiftRight(n, whole, 6), 4)},
        1);
  };
  return scaleAndLower(b, codes, readSixBits(0), readSixBits(1), 0);
}

static Value decodeQ4K(const Blocks &b) {
  return scaleEighths(b, b.readCodes(16, 128, 4, 32));
}

static Value decodeQ5K(const Blocks &b) {
  return scaleEighths(
      b, b.extend(b.readCodes(48, 128, 4, 32), b.readCodes(16, 32, 1, 32), 4));
}

static Value decodeQ6K(const Blocks &b) {
  Value codes =
      b.extend(b.readCodes(0, 128, 4, 64), b.readCodes(128, 64, 2, 32), 4);
  return b.scale(b.n.sub(codes, 32),
                 b.scale(b.readSigned(192, 16), b.readHalf(208)));
}

//===----------------------------------------------------------------------===//
// Codes that stand for uneven steps
//===----------------------------------------------------------------------===//

static Value readUnevenSteps(const Blocks &b, int64_t offset, int64_t count) {
  return b.lookUp(b.readCodes(offset, count, 4, 16),
                  {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53,
                   69, 89, 113});
}

static Value decodeIQ4NL(const Blocks &b) {
  return b.scale(readUnevenSteps(b, 2, 16), b.readHalf(0));
}

static Value decodeIQ4XS(const Blocks &b) {
  Value scales = b.extend(b.readCodes(4, 4, 4, 1), b.readCodes(2, 2, 2, 1), 4);
  return b.scale(readUnevenSteps(b, 8, 128),
                 b.scale(b.n.sub(scales, 32), b.readHalf(0)));
}

/// Twice the values of floats of four bits; the scales make up for that.
static Value lookUpFloat4(const Blocks &b, Value codes) {
  return b.lookUp(codes,
                  {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12});
}

/// The value of each of `bytes` by `decode`.
static Value lookUpBytes(const Blocks &b, Value bytes, double (*decode)(int)) {
  return b.lookUp(bytes, llvm::map_to_vector(llvm::seq(256), decode));
}

static Value decodeMXFP4(const Blocks &b) {
  Value scale = lookUpBytes(
      b, b.read(0, 1), [](int byte) { return std::ldexp(0.5, byte - 127); });
  return b.scale(lookUpFloat4(b, b.readCodes(1, 16, 4, 16)), scale);
}

/// The scales are unsigned floats with a mantissa of three bits, and 0 for NaN.
static Value decodeNVFP4(const Blocks &b) {
  Value scales = lookUpBytes(b, b.read(0, 4), [](int byte) {
    int exponent = (byte >> 3) & 15;
    int mantissa = (byte & 7) + (exponent > 0 ? 8 : 0);
    return byte == 127 ? 0 : std::ldexp(mantissa, std::max(exponent, 1) - 11);
  });
  return b.scale(lookUpFloat4(b, b.readCodes(4, 32, 4, 8)), scales);
}

constexpr Format formats[] = {
    {"gguf:iq4_nl", 32, 18, decodeIQ4NL},
    {"gguf:iq4_xs", 256, 136, decodeIQ4XS},
    {"gguf:mxfp4", 32, 17, decodeMXFP4},
    {"gguf:nvfp4", 64, 36, decodeNVFP4},
    {"gguf:q1_0", 128, 18, decodeQ10},
    {"gguf:q2_0", 64, 18, decodeQ20},
    {"gguf:q2_k", 256, 84, decodeQ2K},
    {"gguf:q3_k", 256, 110, decodeQ3K},
    {"gguf:q4_0", 32, 18, decodeQ40},
    {"gguf:q4_1", 32, 20, decodeQ41},
    {"gguf:q4_k", 256, 144, decodeQ4K},
    {"gguf:q5_0", 32, 22, decodeQ50},
    {"gguf:q5_1", 32, 24, decodeQ51},
    {"gguf:q5_k", 256, 176, decodeQ5K},
    {"gguf:q6_k", 256, 210, decodeQ6K},
    {"gguf:q8_0", 32, 34, decodeQ8<2>},
    {"gguf:q8_1", 32, 36, decodeQ8<4>},
    {"gguf:q8_k", 256, 292, decodeQ8K},
    {"gguf:tq1_0", 256, 54, decodeTQ10},
    {"gguf:tq2_0", 256, 66, decodeTQ20},
};

static void convertDequantizePacked(NodeBuilder &n) {
  Value x = n.input(0);
  Shape shape = n.intsAttr("shape");
  Type element = n.typeAttr("output_dtype", n.getF32Type());
  n.stringAttr("format"); // It has no default.
  auto names = llvm::map_to_vector(
      formats, [](const Format &format) { return format.name; });
  const Format &format =
      formats[llvm::find(names, n.choiceAttr("format", names)) - names.begin()];
  if (!n.expect(elementOf(x).isUnsignedInteger(8),
                "bytes, found " + describe(x)) ||
      !n.expect(isFloat(element), "a floating-point type in 'output_dtype'") ||
      !n.expect(!shape.empty() && isValidShape(shape) &&
                    shape.back() % format.elements == 0,
                "a 'shape' that ends in a multiple of " +
                    Twine(format.elements) + ", found " + formatShape(shape)))
    return;
  int64_t count = product(shape) / format.elements;
  if (!n.expectShape(x, "bytes", {count * format.bytes}))
    return;
  Value y = format.decode(Blocks(n, n.reshape(x, {count, format.bytes})));
  n.yield(n.cast(n.reshape(y, shape), element));
}

OpFamily getBlockFormatOps() {
  static const OpEntry ops[] = {
      {"DequantizePacked", 29, 1, convertDequantizePacked,
       "format output_dtype shape",
       "Without the formats that need a codebook: `iq1`, `iq2` and `iq3`."},
  };
  return ops;
}

} // namespace gcomp::onnx
