//===- Quantization.cpp - Linear quantisation -----------------------------===//

#include "Quantization.h"

#include "../NarrowTypes.h"
#include "../OpTable.h"
#include "Idioms.h"
#include "Windows.h"

#include "gcomp/Dialect/Graph/Quantize.h"

#include <array>

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

/// A scale or zero point that has one value, or one for each slice along `axis`
/// of a tensor of `rank`, to broadcast. One of higher rank is ready as it is.
static Value spread(NodeBuilder &n, Value parameter, int64_t axis,
                    int64_t rank) {
  if (totalOf(parameter) == 1)
    return n.reshape(parameter, {});
  if (rankOf(parameter) > 1)
    return parameter;
  return alongAxis(n, parameter, n.checkAxis(axis, rank), rank);
}

namespace {
/// The first input of a QuantizeLinear or a DequantizeLinear. With blocks,
/// their axis is split in two, so that a parameter need not be repeated, and
/// constant weights fold.
class Blocking {
public:
  explicit Blocking(NodeBuilder &n);

  Value getInput() const { return x; }
  /// Input `i`, a parameter per tensor, per axis or per block, to broadcast to
  /// that; null if it is omitted.
  Value getParameter(size_t i) const;
  /// `y`, which is shaped as getInput(), in the shape of the node's result.
  Value restore(Value y) const;

private:
  NodeBuilder &n;
  Value x;
  int64_t axis, blockSize;
};
} // namespace

Blocking::Blocking(NodeBuilder &n)
    : n(n), x(n.input(0)), axis(n.intAttr("axis", 1)),
      blockSize(n.intAttr("block_size", 0)) {
  if (blockSize == 0)
    return;
  axis = n.checkAxis(axis, rankOf(x));
  if (!n.expectList(blockSize, "block_size", 1, 1))
    return;
  int64_t size = n.fixedSize(x, axis);
  blockSize = std::min(blockSize, std::max<int64_t>(size, 1));
  int64_t blocks = llvm::divideCeilSigned(size, blockSize);
  x = reshapeAxes(n, resizeAxis(n, x, axis, blocks * blockSize), axis, axis + 1,
                  {blocks, blockSize});
}

Value Blocking::getParameter(size_t i) const {
  if (!n.has(i))
    return {};
  Value parameter = n.input(i);
  if (blockSize == 0) {
    parameter = spread(n, parameter, axis, rankOf(x));
  } else if (!n.failed()) {
    Sizes blocks = sizesOf(x);
    blocks.erase(blocks.begin() + axis + 1);
    n.expectShape(parameter, "a parameter for each block,", blocks);
    parameter = unsqueeze(n, parameter, axis + 1);
  }
  std::optional<Sizes> both = broadcastSizes(sizesOf(x), sizesOf(parameter));
  n.expectEqual(both.value_or(Sizes()), sizesOf(x),
                "parameters that fit " + describe(n.input(0)) + ", found " +
                    describe(n.input(i)));
  return parameter;
}

Value Blocking::restore(Value y) const {
  if (blockSize == 0 || n.failed())
    return y;
  y = reshapeAxes(n, y, axis, axis + 2, sizeOf(y, axis) * blockSize);
  return resizeAxis(n, y, axis, sizeOf(n.input(0), axis));
}

/// Rounds `x`, adds the zero point unless it is null, and saturates.
static Value quantize(NodeBuilder &n, Value x, Value zeroPoint, Type to) {
  n.expect(isInteger(to), "to quantise to integers, found " + formatType(to));
  Value rounded = n.unary(ScalarOp::Round, n.cast(x, n.getF32Type()));
  if (zeroPoint)
    rounded = n.add(rounded, n.cast(zeroPoint, n.getF32Type()));
  return n.cast(rounded, to);
}

/// `x` less the zero point, unless that is null, as i32.
static Value center(NodeBuilder &n, Value x, Value zeroPoint) {
  n.expect(isInteger(elementOf(x)), "quantised integers, found " + describe(x));
  x = n.cast(x, n.getI32Type());
  return zeroPoint ? n.sub(x, n.cast(zeroPoint, n.getI32Type())) : x;
}

/// The same for a narrow type. It gives the bytes that hold the result.
static Value quantize(NodeBuilder &n, Value x, Value zeroPoint,
                      const NarrowType &to) {
  if (!to.format)
    return clamp(n, quantize(n, x, zeroPoint, to.getStorage(n.getContext())),
                 to.getLowestInteger(), to.getHighestInteger());
  x = n.cast(x, elementOf(x).isF64() ? elementOf(x) : n.getF32Type());
  if (zeroPoint)
    x = n.add(x, n.cast(zeroPoint, elementOf(x)));
  return unwrapNarrow(to.encode(n, x));
}

static void convertQuantizeLinear(NodeBuilder &n) {
  const NarrowType *narrow = findNarrowTarget(n, "output_dtype", 2);
  decodeNarrowInputs(n);
  n.input(1); // The scale is required.
  Blocking blocking(n);
  Value scale = blocking.getParameter(1);
  Value zeroPoint = blocking.getParameter(2);
  if (n.failed())
    return;
  Type precision =
      n.typeAttr("precision",
                 isFloat(elementOf(scale)) ? elementOf(scale) : n.getF64Type());
  Value ratio =
      n.div(n.cast(blocking.getInput(), precision), n.cast(scale, precision));
  if (narrow) {
    Value bytes = quantize(n, ratio, zeroPoint, *narrow);
    n.yield(narrow->wrap(n, blocking.restore(bytes)));
    return;
  }
  Type to = n.typeAttr("output_dtype", zeroPoint ? elementOf(zeroPoint)
                                                 : n.getIntegerType(8, false));
  n.yield(blocking.restore(quantize(n, ratio, zeroPoint, to)));
}

static void convertDequantizeLinear(NodeBuilder &n) {
  const NarrowType *narrow = NarrowType::of(n.anyInput(0));
  decodeNarrowInputs(n);
  Type to = n.typeAttr("output_dtype", elementOf(n.input(1)));
  Blocking blocking(n);
  Value scale = blocking.getParameter(1);
  Value zeroPoint = blocking.getParameter(2);
  if (n.failed())
    return;
  Value x = blocking.getInput();
  if (!narrow || !narrow->format)
    x = center(n, x, zeroPoint);
  else if (zeroPoint)
    x = n.sub(x, zeroPoint);
  Value y = n.mul(n.cast(x, n.getF32Type()), n.cast(scale, n.getF32Type()));
  n.yield(blocking.restore(n.cast(y, to)));
}

/// `x` as u8, then the scale and the zero point that its range gives.
static std::array<Value, 3> quantizeByRange(NodeBuilder &n, Value x) {
  constexpr int steps = std::numeric_limits<uint8_t>::max();
  Type to = n.getIntegerType(8, false);
  n.expectFloats(x);
  Shape axes = axisRange(0, rankOf(x));
  Value lowest = n.min(n.reduce(ScalarOp::Min, x, axes), 0);
  Value range = n.sub(n.max(n.reduce(ScalarOp::Max, x, axes), 0), lowest);
  Value step = n.div(range, steps);
  Value scale = n.select(n.eq(step, 0), 1, step);
  Value zeroPoint = quantize(n, n.neg(n.div(lowest, scale)), {}, to);
  return {quantize(n, n.div(x, scale), zeroPoint, to), scale, zeroPoint};
}

Value roundByRange(NodeBuilder &n, Value x) {
  auto [codes, scale, zeroPoint] = quantizeByRange(n, x);
  return dequantize(n, codes, zeroPoint, scale);
}

static void convertDynamicQuantizeLinear(NodeBuilder &n) {
  n.yield(quantizeByRange(n, n.input(0)));
}

/// The integers in input `i` less the zero point in input `zeroPoint`, which
/// may be omitted, or run along `axis`.
static Value getCentered(NodeBuilder &n, size_t i, size_t zeroPoint,
                         int64_t axis) {
  Value x = n.input(i);
  return center(n, x,
                n.has(zeroPoint)
                    ? spread(n, n.input(zeroPoint), axis, rankOf(x))
                    : Value());
}

static void convertMatMulInteger(NodeBuilder &n) {
  Value a = getCentered(n, 0, 2, -2);
  n.yield(n.matmul(a, getCentered(n, 1, 3, -1)));
}

static void convertConvInteger(NodeBuilder &n) {
  Value x = getCentered(n, 0, 2, 1);
  n.yield(convolve(n, x, getCentered(n, 1, 3, 0)));
}

namespace {
/// The inputs that QLinearMatMul and QLinearConv share.
enum QLinearInput : uint8_t {
  A,
  ScaleA,
  ZeroA,
  B,
  ScaleB,
  ZeroB,
  ScaleY,
  ZeroY,
  Bias
};
} // namespace

/// The i32 `sums` in the result's quantisation. The scales of the operands may
/// run along `axisA` and `axisB` of the sums.
static Value requantize(NodeBuilder &n, Value sums, int64_t axisA,
                        int64_t axisB) {
  auto parameter = [&](size_t i, int64_t axis) {
    return n.cast(spread(n, n.input(i), axis, rankOf(sums)), n.getF32Type());
  };
  Value scales = n.mul(parameter(ScaleA, axisA), parameter(ScaleB, axisB));
  Value factor = n.div(scales, parameter(ScaleY, axisA));
  Value scaled = n.mul(n.cast(sums, n.getF32Type()), factor);
  return quantize(n, scaled, parameter(ZeroY, axisA),
                  elementOf(n.input(ZeroY)));
}

static void convertQLinearMatMul(NodeBuilder &n) {
  Value a = getCentered(n, A, ZeroA, -2);
  n.yield(requantize(n, n.matmul(a, getCentered(n, B, ZeroB, -1)), -2, -1));
}

static void convertQLinearConv(NodeBuilder &n) {
  n.scalarInput(ScaleA);
  Value x = getCentered(n, A, ZeroA, 1);
  Value sums = convolve(n, x, getCentered(n, B, ZeroB, 0));
  n.yield(requantize(n, addChannelBias(n, sums, Bias), 1, 1));
}

//===----------------------------------------------------------------------===//
// What ONNX Runtime's quantiser writes between QLinearConv and QLinearMatMul
//===----------------------------------------------------------------------===//

/// The real values of input `i`, whose scale and zero point follow it.
static Value getDequantized(NodeBuilder &n, size_t i) {
  Value x =
      center(n, n.input(i), n.has(i + 2) ? n.scalarInput(i + 2) : Value());
  return n.mul(n.cast(x, n.getF32Type()), n.scalarInput(i + 1));
}

/// Yields `y` by the scale in input `i` and the zero point after it. Without
/// one, it takes the type of the first input.
static void yieldQuantized(NodeBuilder &n, Value y, size_t i) {
  Value zeroPoint = n.has(i + 1) ? n.scalarInput(i + 1) : Value();
  n.yield(quantize(n, n.div(y, n.scalarInput(i)), zeroPoint,
                   elementOf(zeroPoint ? zeroPoint : n.input(0))));
}

template <Value (*Function)(NodeBuilder &, Value)>
static void convertQLinearUnary(NodeBuilder &n) {
  n.expect(!n.boolAttr("channels_last"), "channels first");
  yieldQuantized(n, Function(n, getDequantized(n, 0)), 3);
}

static Value sigmoid(NodeBuilder &n, Value x) {
  return n.unary(ScalarOp::Sigmoid, x);
}

static Value leakyReluOf(NodeBuilder &n, Value x) {
  return leakyRelu(n, x, n.floatAttr("alpha", 0.01));
}

static Value quantizedAveragePool(NodeBuilder &n, Value x) {
  return n.boolAttr("count_include_pad") ? averageWholeWindows(n, x)
                                         : averagePool(n, x);
}

static Value globalAveragePool(NodeBuilder &n, Value x) {
  return n.mean(x, axisRange(2, rankOf(x)), true);
}

static Value softmax(NodeBuilder &n, Value x) {
  int64_t axis = n.checkAxis(n.intAttr("axis", -1), rankOf(x));
  Value rows = n.intAttr("opset") < 13 ? flattenFrom(n, x, axis) : x;
  return n.reshape(n.softmax(rows, axis), sizesOf(x));
}

template <ScalarOp Op>
static void convertQLinearBinary(NodeBuilder &n) {
  Value a = getDequantized(n, A);
  yieldQuantized(n, n.binary(Op, a, getDequantized(n, B)), ScaleY);
}

static void convertQLinearWhere(NodeBuilder &n) {
  Value a = getDequantized(n, 1 + A);
  yieldQuantized(n, n.select(n.input(0), a, getDequantized(n, 1 + B)),
                 1 + ScaleY);
}

static void convertQLinearConcat(NodeBuilder &n) {
  Values parts;
  for (size_t i = 2; i < n.inputCount(); i += 3)
    parts.push_back(getDequantized(n, i));
  yieldQuantized(n, n.concat(parts, n.intAttr("axis")), 0);
}

static void convertQGemm(NodeBuilder &n) {
  enum Input : uint8_t { Addend = 6, ResultScale };
  auto matrix = [&](size_t i, size_t zeroPoint, StringRef name) {
    bool transposed = n.boolAttr(name);
    n.expectRank(n.input(i), "matrices", 2);
    Value x = getCentered(n, i, zeroPoint, transposed ? 0 : 1);
    return transposed ? n.transpose(x, {1, 0}) : x;
  };
  Value a = matrix(A, ZeroA, "transA");
  Value sums = n.matmul(a, matrix(B, ZeroB, "transB"));
  if (n.has(Addend))
    sums = n.add(sums, n.input(Addend));
  Value scale = n.mul(n.mul(n.scalarInput(ScaleA), n.floatAttr("alpha", 1)),
                      spread(n, n.input(ScaleB), 1, 2));
  Value y = n.mul(n.cast(sums, n.getF32Type()), scale);
  if (n.has(ResultScale))
    yieldQuantized(n, y, ResultScale);
  else
    n.yield(y);
}

/// Yields the product of the centred `a` and input 1, in real numbers. The
/// arguments after the scale of `a` are the positions of further inputs.
static void yieldRealProduct(NodeBuilder &n, Value a, Value scaleA,
                             size_t scaleB, size_t zeroB, size_t bias) {
  Value sums = n.matmul(a, getCentered(n, 1, zeroB, -1));
  auto real = [&](Value x) { return n.cast(x, n.getF32Type()); };
  Value scale = n.mul(real(spread(n, scaleA, -1, rankOf(sums))),
                      real(spread(n, n.input(scaleB), -1, rankOf(sums))));
  Value y = n.mul(real(sums), scale);
  if (n.has(bias))
    y = n.add(y, real(n.input(bias)));
  n.expectShape(y, "scales and a bias that fit a result", sizesOf(sums));
  n.yield(n.cast(y, elementOf(scaleA)));
}

static void convertMatMulIntegerToFloat(NodeBuilder &n) {
  yieldRealProduct(n, getCentered(n, 0, 4, -2), n.input(2), 3, 5, 6);
}

static void convertDynamicQuantizeMatMul(NodeBuilder &n) {
  auto [a, scale, zeroPoint] = quantizeByRange(n, n.input(0));
  yieldRealProduct(n, center(n, a, zeroPoint), scale, 2, 3, 4);
}

OpFamily getQuantizationOps() {
  constexpr StringLiteral window =
      "auto_pad dilations group kernel_shape pads strides";
  constexpr StringLiteral blocks = "Fixed: an axis that is in blocks.";
  constexpr StringLiteral channelsFirst = "Without `channels_last`.";
  static const OpEntry ops[] = {
      {"ConvInteger", 10, 4, convertConvInteger, window},
      {"DequantizeLinear", 10, 3, convertDequantizeLinear,
       "axis block_size output_dtype", blocks},
      {"DynamicQuantizeLinear", 11, 1, convertDynamicQuantizeLinear},
      {"MatMulInteger", 10, 4, convertMatMulInteger},
      {"QLinearConv", 10, 9, convertQLinearConv, window},
      {"QLinearMatMul", 10, 8, convertQLinearMatMul},
      {"QuantizeLinear", 10, 3, convertQuantizeLinear,
       "axis block_size output_dtype precision saturate", blocks},
      {"com.microsoft.DequantizeLinear", 1, 3, convertDequantizeLinear, "axis"},
      {"com.microsoft.DynamicQuantizeMatMul", 1, 5,
       convertDynamicQuantizeMatMul},
      {"com.microsoft.GatherBlockQuantized", 1, 4, convertGatherBlockQuantized,
       "bits block_size gather_axis quantize_axis",
       "Codes that share a `uint8` are constants."},
      {"com.microsoft.MatMulIntegerToFloat", 1, 7, convertMatMulIntegerToFloat},
      {"com.microsoft.MatMulNBits", 1, 6, convertMatMulNBits,
       "K N accuracy_level bits block_size",
       "Codes that share a `uint8` are constants, as is `g_idx`."},
      {"com.microsoft.QGemm", 1, 9, convertQGemm, "alpha transA transB"},
      {"com.microsoft.QLinearAdd", 1, 8, convertQLinearBinary<ScalarOp::Add>},
      {"com.microsoft.QLinearAveragePool", 1, 5,
       convertQLinearUnary<quantizedAveragePool>,
       "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads "
       "strides",
       channelsFirst},
      {"com.microsoft.QLinearConcat", 1, variadic, convertQLinearConcat,
       "axis"},
      {"com.microsoft.QLinearGlobalAveragePool", 1, 5,
       convertQLinearUnary<globalAveragePool>, "channels_last", channelsFirst},
      {"com.microsoft.QLinearLeakyRelu", 1, 5, convertQLinearUnary<leakyReluOf>,
       "alpha"},
      {"com.microsoft.QLinearMul", 1, 8, convertQLinearBinary<ScalarOp::Mul>},
      {"com.microsoft.QLinearSigmoid", 1, 5, convertQLinearUnary<sigmoid>},
      {"com.microsoft.QLinearSoftmax", 1, 5, convertQLinearUnary<softmax>,
       "axis opset"},
      {"com.microsoft.QLinearWhere", 1, 9, convertQLinearWhere},
      {"com.microsoft.QuantizeLinear", 1, 3, convertQuantizeLinear, "axis"},
  };
  return ops;
}

} // namespace gcomp::onnx
