//===- QuantizationBlocks.cpp - ONNX Runtime's weights of a few bits ------===//

#include "../NarrowTypes.h"
#include "../Weights.h"
#include "Idioms.h"
#include "Quantization.h"

#include "gcomp/Dialect/Graph/Quantize.h"

#include <climits>

using namespace mlir;
using namespace gcomp::graph;
using llvm::divideCeilSigned;

namespace gcomp::onnx {

static int64_t readBits(NodeBuilder &n) {
  int64_t bits = n.intAttr("bits", 4);
  return n.expect(llvm::is_contained({2, 4, 8}, bits),
                  "2, 4 or 8 bits, found " + Twine(bits))
             ? bits
             : CHAR_BIT;
}

/// The codes that fill the bytes of input `i`, along its last axis.
static Value unpackInput(NodeBuilder &n, size_t i, int64_t bits) {
  Value bytes = n.input(i);
  if (!n.expect(elementOf(bytes).isUnsignedInteger(CHAR_BIT) &&
                    rankOf(bytes) > 0,
                "codes in a tensor of u8, found " + describe(bytes)) ||
      bits == CHAR_BIT)
    return bytes;
  std::optional<HostTensor> data = n.evaluate(bytes);
  Shape shape = n.fixedShape(bytes);
  shape.back() *= CHAR_BIT / bits;
  if (!n.expect(data.has_value(), "constant codes in input " + Twine(i)) ||
      !n.expect(isValidShape(shape), "codes within the size limit"))
    return bytes;
  return n.constant(unpackBits(typeOf(bytes).clone(shape),
                               data->expand().getBytes(),
                               static_cast<int>(bits), false));
}

/// The positions along k in the order of their blocks, if `indices` gives each
/// block its size.
static std::optional<Shape> sortIntoBlocks(Ints indices, int64_t size) {
  Shape order = axisRange(0, std::ssize(indices));
  llvm::sort(order, [&](int64_t a, int64_t b) {
    return std::pair(indices[a], a) < std::pair(indices[b], b);
  });
  for (int64_t i = 0; i < std::ssize(order); ++i)
    if (indices[order[i]] != i / size)
      return std::nullopt;
  return order;
}

void convertMatMulNBits(NodeBuilder &n) {
  enum Input : uint8_t { A, B, Scales, Zeros, Groups, Bias };
  constexpr int64_t int8Level = 4;
  n.widen();
  int64_t k = n.intAttr("K");
  int64_t columns = n.intAttr("N");
  int64_t size = n.intAttr("block_size");
  int64_t bits = readBits(n);
  Value a = n.input(A);
  if (!n.expectList({k, columns, size}, "K, N and block_size", 3, 1) ||
      !n.expectFloats(a) || !n.expectRank(a, "an input", 1, maxRank) ||
      !n.expectFit(n.fixedSize(a, rankOf(a) - 1) == k,
                   "an input whose last axis is K, " + Twine(k) + ", found " +
                       describe(a)))
    return;
  int64_t blocks = divideCeilSigned(k, size);
  auto perBlock = [&](Value x) { return n.reshape(x, {columns, blocks, 1}); };
  Value codes = n.reshape(unpackInput(n, B, bits), {columns, blocks * size});
  Value scales = perBlock(n.input(Scales));
  Value zeros = n.scalar(elementOf(codes), 1 << (bits - 1));
  Value offsets;
  if (n.has(Zeros) && isFloat(elementOf(n.input(Zeros)))) {
    offsets =
        n.mul(n.sub(n.cast(zeros, elementOf(scales)), perBlock(n.input(Zeros))),
              scales);
  } else if (n.has(Zeros)) {
    Value rows = n.reshape(unpackInput(n, Zeros, bits), {columns, -1});
    zeros = perBlock(n.sliceAxis(rows, 1, 0, blocks));
  }
  if (n.has(Groups)) {
    Shape groups = n.knownInts(Groups);
    groups.truncate(std::min<size_t>(groups.size(), k));
    std::optional<Shape> order = sortIntoBlocks(groups, size);
    if (!n.expect(std::ssize(groups) == k && order,
                  "a g_idx that gives each block its size"))
      return;
    a = n.gather(a, n.indices(*order), -1);
    codes = n.gather(codes,
                     n.indices(join({*order, axisRange(k, blocks * size)})), 1);
  }
  if (n.failed())
    return;

  int64_t last = rankOf(a) - 1;
  a = resizeAxis(n, a, last, blocks * size);
  Value w =
      dequantize(n, n.reshape(codes, {columns, blocks, size}), zeros, scales);
  auto multiply = [&](Value x, Value rows) {
    return n.matmul(x, n.transpose(n.reshape(rows, {columns, -1}), {1, 0}));
  };
  bool inBytes = n.intAttr("accuracy_level", 0) == int8Level && !n.failed();
  Value y = multiply(inBytes ? roundToBytes(n, a, size) : a, w);
  // A zero point that is no integer shifts all the weights of its block.
  if (offsets)
    y = n.add(
        y,
        multiply(n.sum(reshapeAxes(n, a, last, last + 1, {blocks, size}), -1),
                 offsets));
  if (n.has(Bias) && n.expectShape(n.input(Bias), "a bias", {columns}))
    y = n.add(y, n.input(Bias));
  n.yield(y);
}

void convertGatherBlockQuantized(NodeBuilder &n) {
  enum Input : uint8_t { Data, Indices, Scales, Zeros };
  const NarrowType *narrow = NarrowType::of(n.anyInput(Data));
  if (!n.expect(!narrow || !narrow->format, "a table of integers"))
    return;
  decodeNarrowInputs(n);
  int64_t bits = readBits(n);
  auto read = [&](size_t i) {
    return narrow ? n.input(i) : unpackInput(n, i, bits);
  };
  Value codes = read(Data);
  Value scales = n.input(Scales);
  int64_t axis = n.checkAxis(n.intAttr("quantize_axis", 1), rankOf(codes));
  int64_t along = n.checkAxis(n.intAttr("gather_axis", 0), rankOf(codes));
  int64_t size = n.intAttr("block_size", 128);
  if (!n.expectList(size, "block_size", 1, 1) || !n.expectFloats(scales))
    return;
  int64_t length = n.fixedSize(codes, axis);
  size = std::min(size, std::max<int64_t>(length, 1));
  Shape each = n.fixedShape(codes);
  if (n.failed())
    return;
  int64_t blocks = each[axis] = divideCeilSigned(length, size);
  if (!n.expectShape(scales, "a scale for each block,", each))
    return;
  Value zeros = narrow ? Value() : n.scalar(elementOf(codes), 1 << (bits - 1));
  if (n.has(Zeros)) {
    zeros = read(Zeros);
    if (!narrow && n.expectRank(zeros, "zero points", rankOf(codes)))
      zeros = n.sliceAxis(zeros, -1, 0, each.back());
    if (!n.expectShape(zeros, "a zero point for each block,", each))
      return;
    zeros = unsqueeze(n, zeros, axis + 1);
  }
  codes = reshapeAxes(n, resizeAxis(n, codes, axis, blocks * size), axis,
                      axis + 1, {blocks, size});
  Value table = dequantize(n, codes, zeros, unsqueeze(n, scales, axis + 1));
  table = reshapeAxes(n, table, axis, axis + 2, {blocks * size});
  // A table stays narrow only in whole blocks, so its rows are cut last.
  Value indices = n.indexInput(Indices);
  Value rows =
      axis == along
          ? n.gather(resizeAxis(n, table, axis, length), indices, along)
          : resizeAxis(n, n.gather(table, indices, along),
                       axis < along ? axis : axis + rankOf(indices) - 1,
                       length);
  n.yield(n.cast(rows, elementOf(scales)));
}

} // namespace gcomp::onnx
