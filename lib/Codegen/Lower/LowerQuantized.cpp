//===- LowerQuantized.cpp - Layers that read bytes as they are ------------===//
//
// With x = (p - a) * s and w = (q - b) * t, their product along k is
//   (sum(p * q) - b * sum(p) - a * sum(q - b)) * s * t.
// The first sum multiplies bytes. The last is a constant, and b is mostly 0.
//
//===----------------------------------------------------------------------===//

#include "ByteProducts.h"
#include "Lower/Divisors.h"
#include "Lower/Quantized.h"
#include "Lower/Rewriting.h"
#include "Lower/Windows.h"

#include "gcomp/Codegen/Passes.h"
#include "gcomp/Dialect/Graph/ElementwiseOps.h"
#include "gcomp/Dialect/Graph/Evaluator.h"
#include "gcomp/Dialect/Graph/HeldWeights.h"
#include "gcomp/Dialect/Graph/Quantize.h"
#include "gcomp/Support/Remarks.h"

#include "llvm/ADT/MapVector.h"

#include <numeric>

namespace gcomp {
#define GEN_PASS_DEF_LOWERQUANTIZED
#include "gcomp/Codegen/Passes.h.inc"
} // namespace gcomp

using namespace mlir;
using namespace gcomp;
using namespace gcomp::exec;
using namespace gcomp::graph;

/// So many products of bytes have an exact sum in an f32, and in an i32.
constexpr int64_t largestProduct = int64_t{UINT8_MAX} * UINT8_MAX;
constexpr int64_t maxTermsInF32 = (1 << 24) / largestProduct;
constexpr int64_t maxTermsInI32 = INT32_MAX / largestProduct;
/// Fewer channels would leave half of each word or more empty.
constexpr int64_t minChannelsPerWord = 3;
constexpr int signBit = 128;

static void remarkFloat(Operation *op, const char *reason) {
  remarkMissed(op->getLoc(), "lower-quantized", "'{0}' stays {1}: {2}",
               op->getName().stripDialect(),
               isFloat(elementOf(op->getResult(0))) ? "float" : "32 bits",
               reason);
}

static bool isUniform(Value parameter) {
  return !parameter || countOf(parameter) == 1;
}

/// `x` as bytes with one scale and zero point, or with `perRow` one for each
/// row.
static std::optional<Quantized> matchInput(Value x, bool perRow) {
  std::optional<Quantized> found = Quantized::match(x);
  auto fits = [&](Value parameter) {
    return isUniform(parameter) ||
           (perRow && found->moves.empty() && shapeOf(parameter).back() == 1);
  };
  return found && fits(found->zero) && fits(found->scale) ? found
                                                          : std::nullopt;
}

/// The length of the blocks in which `x` is i8 times a scale; 0 if it is not.
static int64_t symmetricBlockOf(const std::optional<Quantized> &x) {
  bool fits = x && !x->zero && x->scale && rankOf(x->codes) > 0 &&
              !isUnsigned(elementOf(x->codes)) &&
              (isUniform(x->scale) || shapeOf(x->scale).back() == 1) &&
              llvm::all_of(x->moves, llvm::IsaPred<ReshapeOp>);
  return fits ? shapeOf(x->codes).back() : 0;
}

static Value asParameter(GraphBuilder &b, Value parameter) {
  return countOf(parameter) == 1 ? b.reshape(parameter, {}) : parameter;
}

static Value zeroOf(GraphBuilder &b, const Quantized &x) {
  return x.zero ? asParameter(b, x.zero) : b.scalar(b.getI32Type(), 0);
}

static Value scaleOf(GraphBuilder &b, const Quantized &x) {
  return x.scale ? asParameter(b, x.scale) : b.scalar(b.getF32Type(), 1);
}

/// Moves the padding of `window` to `codes`, which gain `channels` too.
static Value padCodes(GraphBuilder &b, Value codes, Value zero, Window &window,
                      int64_t channels = 0) {
  Value padded =
      padImage(b, codes, b.cast(zero, elementOf(codes)), window, channels);
  window.low.assign(window.rank(), 0);
  window.high.assign(window.rank(), 0);
  return padded;
}

/// `x` with zeros that make `axis` whole words of bytes.
static Value padToWords(GraphBuilder &b, Value x, int64_t axis) {
  axis = resolveAxis(axis, rankOf(x));
  Shape high(rankOf(x), 0);
  high[axis] = -shapeOf(x)[axis] & (bytesPerWord - 1);
  return b.pad(x, 0, Shape(high.size(), 0), high);
}

static Value lowerPool(GraphBuilder &b, Operation *op, Window window) {
  std::optional<Quantized> x = matchInput(op->getOperand(0), false);
  if (!x || !x->scale)
    return {};
  if (isa<SumPoolOp>(op)) {
    if (!x->casts.empty() || product(window.sizes) > INT32_MAX / UINT8_MAX)
      return {};
    Value zero = zeroOf(b, *x);
    Value codes = padCodes(b, x->moveCodes(b), zero, window);
    Value sums = b.pool(ScalarOp::Add, b.cast(codes, b.getI32Type()), window);
    return dequantize(b, sums, b.mul(zero, product(window.sizes)),
                      scaleOf(b, *x));
  }
  // The largest code gives the largest value, if each window has one.
  std::optional<HostTensor> scale = getConstant(x->scale);
  if (!scale || !(scale->getFloat(0) > 0))
    return {};
  for (int64_t i = 0; i < window.rank(); ++i)
    if (window.dilations[i] > 1 ||
        std::max(window.low[i], window.high[i]) >= window.sizes[i])
      return {};
  Value largest = b.pool(ScalarOp::Max, x->moveCodes(b), window);
  return x->castAlike(b, dequantize(b, largest, zeroOf(b, *x), scaleOf(b, *x)));
}

/// The rows of a table that are looked up are decoded, and no others.
static Value lowerGather(GraphBuilder &b, GatherOp op, QuantizedMatrix &table) {
  auto lookUp = [&](const HostTensor &rows) {
    return b.gather(b.constant(rows), b.reshape(op.getIndices(), -1), 0);
  };
  int64_t count = countOf(op.getIndices());
  Value codes;
  Value zeros;
  if (table.prefersBlocks()) {
    codes = lookUp(table.asBlocks().codes);
    zeros = lookUp(table.asBlocks().zeros);
  } else {
    const SignedWeights &weights = table.asSigned();
    codes = lookUp(weights.values);
    zeros = weights.zeros ? lookUp(*weights.zeros) : Value();
  }
  if (table.hasNibbles()) {
    constexpr int64_t width = CHAR_BIT / 2;
    auto type = RankedTensorType::get({2, 1}, elementOf(codes));
    codes =
        b.binary(ScalarOp::ShiftRight, b.reshape(codes, {-1, 1, bytesPerWord}),
                 b.constant(HostTensor::ofInts(type, {0, width})));
    codes = b.binary(ScalarOp::And, codes, (1 << width) - 1);
  }
  auto inBlocks = [&](Value x) {
    return x ? b.reshape(x, {count, table.getK() / table.getBlockSize(), -1})
             : x;
  };
  Value rows = dequantize(b, inBlocks(codes), inBlocks(zeros),
                          inBlocks(lookUp(table.getScales())));
  return Quantized::match(op.getData())
      ->castAlike(b, b.reshape(rows, shapeOf(op)));
}

static Value multiplyBlocks(GraphBuilder &b, MatmulOp op, QuantizedMatrix &w) {
  int64_t k = w.getK();
  int64_t m = countOf(op.getA()) / k;
  auto matrix = [&](const HostTensor &rows) {
    Shape shape = {1, rows.getShape()[1], rows.getShape()[0]};
    if (rows.isSplat())
      return b.constant(rows.reshape(shape));
    return createView(b, b.constant(rows),
                      StridedMap::transpose(rows.getShape(), {1, 0}), shape);
  };
  SmallVector<Value> blocks = {matrix(w.getScales()),
                               matrix(w.asBlocks().zeros)};
  std::optional<Quantized> x = Quantized::match(op.getA());
  int64_t size = symmetricBlockOf(x);
  int64_t run = std::gcd(std::gcd(size, w.getBlockSize()), maxShortSteps);
  Value left;
  if (size > 0 && k % size == 0 && run % (2 * bytesPerWord) == 0) {
    left = x->codes;
    Shape each(shapeOf(left));
    each.back() = 1;
    Value runs = b.reshape(b.cast(left, b.getI32Type()), {1, m, k / run, run});
    blocks.push_back(b.reshape(b.broadcast(x->scale, each), {1, m, k / size}));
    blocks.push_back(b.sum(runs, -1));
  } else {
    remarkFloat(op, "its weights are in blocks, and its input is not");
    left = widen(b, op.getA());
  }
  Value sums = ContractionOp::create(
      b, RankedTensorType::get({1, m, w.getN()}, b.getF32Type()),
      b.reshape(left, {1, m, k}), matrix(w.asBlocks().codes), blocks,
      b.getF32Type(), PanelsAttr(), w.hasNibbles());
  return b.cast(b.reshape(sums, shapeOf(op)), elementOf(op));
}

namespace {
class Lowering {
public:
  Lowering(ModuleOp module, const Machine &machine)
      : machine(machine), weights(module) {}

  /// Ops of one kind that share their weights or their table.
  LogicalResult lowerAll(ArrayRef<Operation *> ops);
  void removeUnused(ModuleOp module) { weights.eraseDeadOps(module); }

private:
  Value lower(GraphBuilder &b, Operation *op,
              std::optional<QuantizedMatrix> &w);
  Value multiply(GraphBuilder &b, Operation *op, QuantizedMatrix &w,
                 std::optional<Quantized> x);
  Value multiplyActivations(GraphBuilder &b, Quantized x, Quantized w,
                            Type element);
  void chooseSign(GraphBuilder &b, Quantized &x, int64_t bound,
                  int64_t channels);
  Value flipSign(Value codes);

  const Machine &machine;
  HeldWeights weights;
};
} // namespace

/// The same bytes with 128 added or taken away, as the other type. All other
/// users undo that, so that only one of the two tensors is stored.
Value Lowering::flipSign(Value codes) {
  auto bitcast = codes.getDefiningOp<BitcastOp>();
  if (auto undone = bitcast ? bitcast.getX().getDefiningOp<XorOp>() : XorOp()) {
    std::optional<HostTensor> bits = getConstant(undone.getB());
    if (bits && bits->size() == 1 && bits->getBits(0) == signBit &&
        undone.getA().getType() == undone.getType() &&
        elementOf(undone) != elementOf(codes))
      return undone.getA();
  }
  GraphBuilder b(codes.getLoc(), codes.getContext());
  b.setInsertionPointAfterValue(codes);
  auto flip = [&](Value x) {
    bool wasUnsigned = isUnsigned(elementOf(x));
    Type to = wasUnsigned ? b.getI8Type() : b.getIntegerType(8, false);
    return b.apply("bitcast",
                   b.binary(ScalarOp::Xor, x, wasUnsigned ? signBit : -signBit),
                   b.getNamedAttr("to", TypeAttr::get(to)));
  };
  Value flipped = flip(codes);
  if (isa<OpResult>(codes))
    codes.replaceAllUsesExcept(
        flip(flipped), flipped.getDefiningOp()->getOperand(0).getDefiningOp());
  return flipped;
}

void Lowering::chooseSign(GraphBuilder &b, Quantized &x, int64_t bound,
                          int64_t channels) {
  bool wasUnsigned = isUnsigned(elementOf(x.codes));
  x.zero = zeroOf(b, x);
  std::optional<HostTensor> zero = Evaluator().evaluate(x.zero);
  bool startsAtZero = zero && zero->getInt(0) == (wasUnsigned ? 0 : INT8_MIN);
  if (wasUnsigned ==
      prefersUnsignedLeft(machine, bound,
                          startsAtZero && channels % minCheckedSteps == 0))
    return;
  x.codes = flipSign(x.codes);
  x.zero = b.add(x.zero, wasUnsigned ? -signBit : signBit);
}

/// A product whose weights have a scale for each output. Without `x`, its input
/// stays float.
Value Lowering::multiply(GraphBuilder &b, Operation *op, QuantizedMatrix &w,
                         std::optional<Quantized> x) {
  auto conv = dyn_cast<ConvOp>(op);
  Window window = conv ? conv.getGeometry() : Window();
  Value result = op->getResult(0);
  Type element = elementOf(result);
  const SignedWeights &stored = w.asSigned();
  Shape shape = conv ? Shape(shapeOf(conv.getW())) : Shape{w.getN(), w.getK()};
  int64_t channels = shape[1];
  // One for each output, along an axis with so many others after it.
  auto spread = [&](const HostTensor &values, int64_t after) {
    Shape sizes(after + 1, 1);
    sizes.front() = w.getN();
    return b.constant(values.reshape(sizes));
  };
  auto perOutput = [&](const HostTensor &values) {
    return spread(values, window.channelsLast ? 0 : window.rank());
  };

  // What cannot fill words multiplies numbers, of a type that is exact.
  bool isGrouped = conv && conv.getGroups() > 1;
  bool asWords = x && channels >= minChannelsPerWord &&
                 !(isGrouped && channels % bytesPerWord != 0);
  // Floats would cancel if the zero point were taken off their sum.
  bool isCentred = x ? !asWords || (isGrouped && stored.zeros)
                     : isGrouped || channels == 1 || stored.zeros;
  asWords &= !isCentred;
  Type type = x && (asWords || w.getK() > maxTermsInF32) ? Type(b.getI32Type())
                                                         : b.getF32Type();
  int64_t extra = asWords ? -channels & (bytesPerWord - 1) : 0;

  Value left = x ? Value() : widen(b, op->getOperand(0));
  if (x) {
    if (asWords)
      chooseSign(b, *x, stored.bound, channels);
    left = x->moveCodes(b);
    if (conv)
      left = padCodes(b, left, zeroOf(b, *x), window, extra);
    else if (asWords)
      left = padToWords(b, left, -1);
    left = b.cast(left, type);
  }
  auto multiplyBy = [&](Value rows) {
    if (asWords)
      rows = padToWords(b, rows, 1);
    rows = b.cast(
        foldConstant(b, conv ? rows : b.transpose(rows, {1, 0}), weights),
        type);
    return conv ? b.conv(left, rows, window, conv.getGroups())
                : b.matmul(left, rows);
  };

  Value rows = b.constant(stored.values.reshape(shape));
  if (isCentred)
    rows = b.cast(rows, type);
  if (isCentred && stored.zeros)
    rows = b.sub(rows, b.cast(spread(*stored.zeros, window.rank() + 1), type));
  // Differences of bytes are exact in f16, which tiles read as it is.
  if (!x && stored.zeros && channels > 1)
    rows = b.cast(rows, b.getF16Type());
  Value sums = multiplyBy(rows);
  if (!isCentred && stored.zeros) {
    Shape one = shape;
    one.front() = 1;
    sums = b.sub(sums, b.mul(multiplyBy(b.splat(type, one, 1)),
                             b.cast(perOutput(*stored.zeros), type)));
  }
  if (x)
    sums =
        b.sub(sums, b.cast(b.mul(zeroOf(b, *x), perOutput(stored.sums)), type));
  if (isFloat(element)) {
    Value scale = perOutput(w.getScales());
    sums = b.mul(b.cast(sums, b.getF32Type()),
                 x ? b.mul(scaleOf(b, *x), scale) : scale);
  }
  return b.cast(b.reshape(sums, shapeOf(result)), element);
}

/// An integer product of two matrices that are both known only at run time.
Value Lowering::multiplyActivations(GraphBuilder &b, Quantized x, Quantized w,
                                    Type element) {
  chooseSign(b, x, -INT8_MIN, 0);
  w.zero = zeroOf(b, w);
  if (isUnsigned(elementOf(w.codes))) {
    w.codes = flipSign(w.codes);
    w.zero = b.sub(w.zero, signBit);
  }
  Value left = x.moveCodes(b);
  Value right = w.moveCodes(b);
  auto wide = [&](Value codes) { return b.cast(codes, b.getI32Type()); };
  Value factor = wide(padToWords(b, left, -1));
  Value sums = b.matmul(factor, wide(padToWords(b, right, -2)));
  sums = b.sub(sums, b.mul(w.zero, b.sum(wide(left), -1, true)));
  sums =
      b.sub(sums, b.mul(x.zero, b.sum(b.sub(wide(right), w.zero), -2, true)));
  return isFloat(element)
             ? b.cast(
                   dequantize(b, sums, {}, b.mul(scaleOf(b, x), scaleOf(b, w))),
                   element)
             : sums;
}

/// Whether `value` is an f16 or bf16 constant that is cast and then moved.
static bool isWidenedHalf(Value value) {
  while (
      isa_and_nonnull<ReshapeOp, TransposeOp, SliceOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  auto cast = value.getDefiningOp<CastOp>();
  return cast && isHalf(elementOf(cast.getX())) && getConstant(cast.getX());
}

/// Whether the first operands behind `value` end in a cast that did not fold.
static bool startsNarrow(Value value) {
  Operation *op = value.getDefiningOp();
  while (isa_and_nonnull<ReshapeOp, TransposeOp, SliceOp, CastOp, SubOp, MulOp>(
      op)) {
    if (widensWeights(op))
      return true;
    op = op->getOperand(0).getDefiningOp();
  }
  return false;
}

static unsigned weightsPosition(Operation *op) {
  return isa<MatmulOp, ConvOp>(op) ? 1 : 0;
}

static std::optional<QuantizedMatrix> matchWeights(Operation *op) {
  Value w = op->getOperand(weightsPosition(op));
  Type element = elementOf(w);
  if (countOf(w) == 0 || rankOf(w) < 2 || element.isF64())
    return std::nullopt;
  if (isa<MatmulOp>(op) && product(shapeOf(w).drop_back(2)) == 1)
    return QuantizedMatrix::match(w, shapeOf(w).back(), true);
  if (isa<ConvOp>(op) || (isa<GatherOp>(op) && isFloat(element)))
    return QuantizedMatrix::match(w, shapeOf(w).front(), false);
  return std::nullopt;
}

/// Weights whose last block is short are the first rows of a matrix in whole
/// blocks. The product takes all of that, and zeros after its input.
static void restoreLastBlock(MatmulOp op) {
  auto transpose = op.getB().getDefiningOp<TransposeOp>();
  Value stored = transpose ? transpose.getX() : op.getB();
  auto slice = stored.getDefiningOp<SliceOp>();
  if (!slice || rankOf(slice) != 2 || !startsNarrow(slice) ||
      matchWeights(op) || !Quantized::match(slice))
    return;
  ArrayRef<int64_t> whole = shapeOf(slice.getX());
  int64_t axis = transpose ? 1 : 0;
  if (mapOf(slice) != StridedMap::block(whole, {}, shapeOf(slice)) ||
      whole[1 - axis] != shapeOf(slice)[1 - axis] ||
      (transpose && transpose.getPermutation().front() == 0))
    return;
  Shape high(rankOf(op.getA()), 0);
  high.back() = whole[axis] - shapeOf(slice)[axis];
  std::optional<QuantizedMatrix> w =
      QuantizedMatrix::match(slice.getX(), whole[1 - axis], !transpose);
  if (!w || high.back() >= w->getBlockSize())
    return;
  GraphBuilder b(op);
  op->setOperands(
      {b.pad(op.getA(), 0, Shape(high.size(), 0), high),
       transpose ? b.transpose(slice.getX(), {1, 0}) : slice.getX()});
}

/// Gives null to leave `op`, with its weights as wide constants.
Value Lowering::lower(GraphBuilder &b, Operation *op,
                      std::optional<QuantizedMatrix> &w) {
  if (auto pool = dyn_cast<MaxPoolOp>(op))
    return lowerPool(b, op, pool.getGeometry());
  if (auto pool = dyn_cast<SumPoolOp>(op))
    return lowerPool(b, op, pool.getGeometry());
  if (auto gather = dyn_cast<GatherOp>(op)) {
    int64_t axis = resolveAxis(gather.getAxis(), rankOf(gather.getData()));
    if (w)
      return axis == 0 ? lowerGather(b, gather, *w) : Value();
    auto cast = gather.getData().getDefiningOp<CastOp>();
    return cast && isWidenedHalf(cast)
               ? b.cast(b.gather(cast.getX(), gather.getIndices(), axis),
                        elementOf(gather))
               : Value();
  }

  Value input = op->getOperand(0);
  auto matmul = dyn_cast<MatmulOp>(op);
  std::optional<Quantized> x = matchInput(input, matmul && rankOf(input) > 1);
  bool isReal = isFloat(elementOf(input));
  if (!w && matmul && x && !elementOf(input).isF64() &&
      (!isReal || shapeOf(input).back() <= maxTermsInI32) &&
      std::min(rankOf(input), rankOf(matmul.getB())) > 1)
    if (std::optional<Quantized> right = matchInput(matmul.getB(), false))
      return multiplyActivations(b, *x, *right, elementOf(input));
  if (!w) {
    if (isa<ConvTransposeOp>(op) && Quantized::match(input))
      remarkFloat(op, "it has no integer form");
    else if (Quantized::match(op->getOperand(1)))
      remarkFloat(op, "its second operand has several scales, and is not one "
                      "constant matrix with one for each output or block");
    else if (Quantized::match(input))
      remarkFloat(op, "its second operand is not quantised");
    return {};
  }
  if (getConstant(input))
    return {};
  if (isReal && w->getK() > maxTermsInI32)
    x.reset();
  bool isPerOutput = w->getBlockSize() == w->getK();
  bool decodes =
      !x && isPerOutput && w->getK() % bytesPerWord == 0 && w->asSigned().zeros;
  if (matmul && isReal && (w->prefersBlocks() || decodes) &&
      (!isPerOutput || !x || symmetricBlockOf(x) > 0))
    return multiplyBlocks(b, matmul, *w);
  if (!isPerOutput) {
    remarkFloat(op, "its weights have several scales or zero points along k");
    return {};
  }
  if (!x)
    remarkFloat(op, "its input is not bytes with one scale, or one for each "
                    "row, whose sums fit 32 bits");
  return x || isReal ? multiply(b, op, *w, x) : Value();
}

LogicalResult Lowering::lowerAll(ArrayRef<Operation *> ops) {
  std::optional<QuantizedMatrix> w = matchWeights(ops.front());
  for (Operation *op : ops) {
    GraphBuilder b(op);
    b.setListener(&weights);
    Value result = op->getResult(0);
    Value lowered = countOf(result) > 0 ? lower(b, op, w) : Value();
    if (b.failed())
      return failure();
    if (lowered) {
      result.replaceAllUsesWith(lowered);
      weights.eraseIfUnused(result);
      continue;
    }
    // Tiles read halves as they are, which a depthwise convolution cannot.
    Value own = op->getOperand(weightsPosition(op));
    bool isDepthwise = isa<ConvOp>(op) && shapeOf(own)[1] == 1;
    if (isa<MatmulOp, ConvOp>(op) && startsNarrow(own) &&
        (!isWidenedHalf(own) || isDepthwise)) {
      op->setOperand(1, foldConstant(b, own, weights));
      weights.eraseIfUnused(own);
    }
  }
  return success();
}

namespace {
struct LowerQuantized : gcomp::impl::LowerQuantizedBase<LowerQuantized> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk(restoreLastBlock);
    llvm::MapVector<std::pair<Value, OperationName>, SmallVector<Operation *>>
        groups;
    getOperation().walk([&](Operation *op) {
      if (isa<MatmulOp, ConvOp, ConvTransposeOp, GatherOp, MaxPoolOp,
              SumPoolOp>(op))
        groups[{op->getOperand(weightsPosition(op)), op->getName()}].push_back(
            op);
    });
    Lowering lowering(getOperation(), *machine);
    for (auto &[key, ops] : groups)
      if (failed(lowering.lowerAll(ops)))
        return signalPassFailure();
    lowering.removeUnused(getOperation());
    absorbDivisors(getOperation());
  }
};
} // namespace
