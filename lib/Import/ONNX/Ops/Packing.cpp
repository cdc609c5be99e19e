//===- Packing.cpp - Small codes, packed into words -----------------------===//

#include "../OpTable.h"
#include "Idioms.h"

#include <numeric>

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

namespace {
/// Every `size` codes are the digits of one number, which takes `width` bits.
struct Grouping {
  int64_t radix = 2, size = 1, width = 1;
};
} // namespace

constexpr int64_t byteWidth = 8;

static Grouping readGrouping(NodeBuilder &n) {
  if (!n.expect(n.hasAttr("bits") != n.hasAttr("radix") &&
                    n.hasAttr("radix") == n.hasAttr("group_size"),
                "either 'bits', or 'radix' and 'group_size'"))
    return {};
  if (n.hasAttr("bits")) {
    int64_t bits = n.intAttr("bits");
    if (!n.expect(bits >= 1 && bits <= byteWidth, "'bits' from 1 to 8"))
      return {};
    return {int64_t{1} << bits, 1, bits};
  }
  int64_t radix = n.intAttr("radix");
  int64_t size = n.intAttr("group_size");
  n.expect(radix >= 2 && radix <= (1 << byteWidth) && size >= 1,
           "a 'radix' from 2 to 256, and a positive 'group_size'");
  int64_t numbers = 1;
  for (int64_t i = 0; i < size && !n.failed(); ++i)
    n.expect(!llvm::MulOverflow(numbers, radix, numbers),
             "groups that fit in 63 bits");
  if (n.failed())
    return {};
  return {radix, size, llvm::Log2_64_Ceil(numbers)};
}

/// The narrowest unsigned type of at least `width` bits.
static Type getWordType(NodeBuilder &n, int64_t width) {
  return n.getIntegerType(llvm::PowerOf2Ceil(std::max(width, byteWidth)),
                          false);
}

/// 1, `radix`, `radix`^2 and so on.
static Value getPlaceValues(NodeBuilder &n, int64_t radix, int64_t count,
                            Type element) {
  Shape values = {1};
  while (std::ssize(values) < count)
    values.push_back(values.back() * radix);
  return n.fold(n.cast(n.indices(values), element));
}

/// `count` numbers, each from `size` of the `digits` along the last axis.
static Value joinDigits(NodeBuilder &n, Value digits, int64_t radix,
                        int64_t size, const Size &count, Type element) {
  int64_t last = rankOf(digits) - 1;
  digits = n.cast(resizeAxis(n, digits, last, count * size), element);
  if (size == 1)
    return digits;
  return n.sum(n.mul(reshapeAxes(n, digits, last, last + 1, {count, size}),
                     getPlaceValues(n, radix, size, element)),
               {-1});
}

/// The `size` digits of each of `numbers`, in a row along the last axis.
static Value splitDigits(NodeBuilder &n, Value numbers, int64_t radix,
                         int64_t size) {
  if (size == 1)
    return numbers;
  int64_t rank = rankOf(numbers);
  Type element = elementOf(numbers);
  Value spread = unsqueeze(n, numbers, rank);
  Value digits;
  if (llvm::isPowerOf2_64(radix)) {
    int64_t bits = llvm::Log2_64(radix);
    digits = takeBits(n, spread, n.mul(ramp(n, size, element), bits), bits);
  } else {
    digits =
        n.binary(ScalarOp::Rem,
                 n.div(spread, getPlaceValues(n, radix, size, element)), radix);
  }
  return n.failed() ? numbers : flattenFrom(n, digits, rank - 1);
}

/// The bits along the last axis of `x`, `from` in each element, as `count`
/// elements of `to` bits.
static Value regroupBits(NodeBuilder &n, Value x, int64_t from, int64_t to,
                         const Size &count) {
  int64_t unit = std::gcd(from, to);
  int64_t radix = int64_t{1} << unit;
  return joinDigits(n, splitDigits(n, x, radix, from / unit), radix, to / unit,
                    count, getWordType(n, to));
}

static int64_t getWordWidth(NodeBuilder &n, Type word) {
  bool fits = n.expect(word.isUnsignedInteger(8) || word.isUnsignedInteger(32),
                       "words of u8 or u32, found " + formatType(word));
  return fits ? word.getIntOrFloatBitWidth() : byteWidth;
}

static void convertPack(NodeBuilder &n) {
  Value x = n.input(0);
  Type byte = getWordType(n, byteWidth);
  Grouping group = readGrouping(n);
  int64_t wordWidth = getWordWidth(n, n.typeAttr("output_type", byte));
  int64_t axis = n.checkAxis(n.intAttr("axis", -1), rankOf(x));
  if (!n.expect(elementOf(x) == byte, "codes of u8, found " + describe(x)))
    return;
  int64_t last = rankOf(x) - 1;
  Size groups = sizeOf(x, axis).ceilDiv(group.size);
  Value numbers = joinDigits(n, moveAxis(n, x, axis, last), group.radix,
                             group.size, groups, getWordType(n, group.width));
  Size words = (groups * group.width).ceilDiv(wordWidth);
  n.yield(moveAxis(n, regroupBits(n, numbers, group.width, wordWidth, words),
                   last, axis));
}

static void convertUnpack(NodeBuilder &n) {
  Value x = n.input(0);
  Grouping group = readGrouping(n);
  int64_t wordWidth = getWordWidth(n, elementOf(x));
  int64_t axis = n.checkAxis(n.intAttr("axis", -1), rankOf(x));
  Size count = n.sizeInput(1);
  if (!n.expectList(count, "count", 1, 0))
    return;
  int64_t last = rankOf(x) - 1;
  Size groups = count.ceilDiv(group.size);
  Size words = (groups * group.width).ceilDiv(wordWidth);
  n.expectEqual(sizeOf(x, axis), words,
                words.str() + " words for " + count.str() + " codes, found " +
                    describe(x));
  Value numbers = regroupBits(n, moveAxis(n, x, axis, last), wordWidth,
                              group.width, groups);
  Value codes = resizeAxis(n, splitDigits(n, numbers, group.radix, group.size),
                           last, count);
  n.yield(moveAxis(n, n.cast(codes, getWordType(n, byteWidth)), last, axis));
}

OpFamily getPackingOps() {
  static const OpEntry ops[] = {
      {"Pack", 29, 1, convertPack, "axis bits group_size output_type radix"},
      {"Unpack", 29, 2, convertUnpack, "axis bits group_size radix", computed},
  };
  return ops;
}

} // namespace gcomp::onnx
