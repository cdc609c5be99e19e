//===- Quantized.cpp - Finds the bytes behind a tensor --------------------===//

#include "Lower/Quantized.h"

#include "ByteProducts.h"
#include "Lower/Rewriting.h"

#include "gcomp/Dialect/Exec/SizeOps.h"
#include "gcomp/Dialect/Graph/ElementwiseOps.h"
#include "gcomp/Dialect/Graph/Quantize.h"

#include <numeric>

using namespace mlir;
using namespace gcomp::exec;
using namespace gcomp::graph;

namespace gcomp {

constexpr int nibbleValues = 16;

/// Whether each element of `zero` is a value of the type `element`.
static bool isInRange(Value zero, Type element) {
  std::optional<HostTensor> data = getConstant(zero);
  if (!data) {
    auto cast = zero.getDefiningOp<CastOp>();
    return cast && elementOf(cast.getX()) == element;
  }
  int64_t lowest = isUnsigned(element) ? 0 : INT8_MIN;
  return llvm::all_of(llvm::seq(data->isSplat() ? 1 : data->size()),
                      [&](int64_t i) {
                        return data->getInt(i) >= lowest &&
                               data->getInt(i) <= lowest + UINT8_MAX;
                      });
}

static bool masksWithZeros(Operation *op) {
  auto mask = dyn_cast<MaskOp>(op);
  std::optional<HostTensor> fill =
      mask && mask.getFill() ? getConstant(mask.getFill()) : std::nullopt;
  return fill && fill->getFloat(0) == 0;
}

std::optional<Quantized> Quantized::match(Value value) {
  Quantized found;
  for (Operation *op = value.getDefiningOp(); op; op = value.getDefiningOp()) {
    if (isa<ReshapeOp, TransposeOp, SliceOp>(op) || masksWithZeros(op))
      found.moves.insert(found.moves.begin(), op);
    else if (isa<CastOp>(op) && isFloat(elementOf(op->getOperand(0))) &&
             isFloat(elementOf(value)))
      found.casts.insert(found.casts.begin(), elementOf(value));
    else
      break;
    value = op->getOperand(0);
  }
  // Steps to the first operand of an `Op` that keeps its shape.
  auto peel = [&]<typename Op>(bool applies, Value *second = nullptr) {
    auto op = value.getDefiningOp<Op>();
    if (!applies || !op || shapeOf(op->getOperand(0)) != shapeOf(value))
      return false;
    if (second)
      *second = op->getOperand(1);
    value = op->getOperand(0);
    return true;
  };
  auto isWord = [&] { return elementOf(value).isSignlessInteger(32); };
  peel.operator()<MulOp>(elementOf(value).isF32(), &found.scale);
  bool isCast = peel.operator()<CastOp>(elementOf(value).isF32());
  if (isWord()) {
    peel.operator()<SubOp>(true, &found.zero);
    isCast = peel.operator()<CastOp>(true);
  }
  if (!isCast || !isByte(elementOf(value)) || countOf(value) == 0 ||
      (found.zero && !isInRange(found.zero, elementOf(value))))
    return std::nullopt;
  found.codes = value;
  return found;
}

Value Quantized::moveCodes(GraphBuilder &b) const {
  Value x = codes;
  for (Operation *op : moves) {
    auto mask = dyn_cast<MaskOp>(op);
    if (!mask) {
      x = b.apply(op->getName().stripDialect(), x, op->getAttrs());
      continue;
    }
    Value fill = zero ? b.cast(b.reshape(zero, {}), elementOf(x))
                      : b.scalar(elementOf(x), 0);
    x = MaskOp::create(b, x, mask.getCount(), fill, mask.getAxis());
  }
  return x;
}

Value Quantized::castAlike(GraphBuilder &b, Value x) const {
  for (Type type : casts)
    x = b.cast(x, type);
  return x;
}

//===----------------------------------------------------------------------===//
// Weights
//===----------------------------------------------------------------------===//

QuantizedMatrix::QuantizedMatrix(HostTensor allCodes, HostTensor allZeros,
                                 HostTensor allScales)
    : codes(std::move(allCodes)), zeros(std::move(allZeros)),
      scales(std::move(allScales)),
      isSigned(!isUnsigned(codes.getElementType())) {
  int offset = isSigned ? nibbleValues / 2 : 0;
  auto fits = [&](int64_t code) {
    return code + offset >= 0 && code + offset < nibbleValues;
  };
  if (getBlockSize() % (2 * bytesPerWord) == 0 &&
      llvm::all_of(llvm::seq(codes.size()),
                   [&](int64_t i) { return fits(codeAt(i)); }) &&
      llvm::all_of(zeros.getInts(), fits))
    nibbleOffset = offset;
}

int QuantizedMatrix::codeAt(int64_t i) const {
  auto byte = static_cast<uint8_t>(codes.getBytes()[i]);
  return isSigned ? llvm::SignExtend32<CHAR_BIT>(byte) : byte;
}

std::optional<QuantizedMatrix> QuantizedMatrix::match(Value weights, int64_t n,
                                                      bool transposed) {
  std::optional<Quantized> found = Quantized::match(weights);
  if (!found || llvm::any_of(found->moves, masksWithZeros))
    return std::nullopt;
  int64_t k = countOf(weights) / n;
  Builder types(weights.getContext());
  struct Part {
    HostTensor data;
    StridedMap map;
  };
  // The elements of an operand that go with each of `[n, k]`.
  auto trace = [&](Value operand, Type type,
                   double fallback) -> std::optional<Part> {
    std::optional<HostTensor> data =
        operand ? getConstant(operand)
                : HostTensor::splat(RankedTensorType::get({}, type), fallback);
    if (!data)
      return std::nullopt;
    std::optional<StridedMap> map =
        StridedMap::broadcast(data->getShape(), shapeOf(found->codes));
    for (Operation *op : found->moves)
      if (map && !isa<ReshapeOp>(op))
        map = mapOf(op).then(*map);
    if (map && transposed)
      map = StridedMap::transpose({k, n}, {1, 0}).then(*map);
    return map ? std::optional(Part{data->expand(), *map}) : std::nullopt;
  };
  std::optional<Part> codes = trace(found->codes, {}, 0);
  std::optional<Part> zeros = trace(found->zero, types.getI32Type(), 0);
  std::optional<Part> scales = trace(found->scale, types.getF32Type(), 1);
  if (!codes || !zeros || !scales)
    return std::nullopt;

  int64_t block = k;
  for (const StridedMap *map : {&zeros->map, &scales->map})
    block = std::gcd(block, map->innerStride() == 0 ? map->innerSize() : 1);
  StridedMap firsts({n, k / block}, {k, block});
  std::optional<StridedMap> zeroMap = firsts.then(zeros->map);
  std::optional<StridedMap> scaleMap = firsts.then(scales->map);
  if (!zeroMap || !scaleMap || (block < k && block % bytesPerWord != 0))
    return std::nullopt;
  return QuantizedMatrix(
      copyView(codes->data, codes->map).reshape({n, k}),
      copyView(zeros->data, *zeroMap).reshape({n, k / block}),
      copyView(scales->data, *scaleMap).reshape({n, k / block}));
}

const SignedWeights &QuantizedMatrix::asSigned() {
  if (signedForm)
    return *signedForm;
  int64_t k = getK();
  SmallVector<int64_t> rest = zeros.getInts();
  SmallVector<int64_t> sums(getN(), 0);
  int bound = 0;
  Builder types(codes.getType().getContext());
  auto fill = [&](MutableArrayRef<char> values) {
    for (int64_t row = 0; row < getN(); ++row) {
      int lowest = codeAt(row * k);
      int highest = lowest;
      for (int64_t i = row * k; i < (row + 1) * k; ++i) {
        lowest = std::min(lowest, codeAt(i));
        highest = std::max(highest, codeAt(i));
        sums[row] += codeAt(i) - rest[row];
      }
      // As much of the zero point as leaves the codes within an i8.
      int shift = std::clamp(static_cast<int>(rest[row]), highest - INT8_MAX,
                             lowest - INT8_MIN);
      for (int64_t i = row * k; i < (row + 1) * k; ++i)
        values[i] = static_cast<char>(codeAt(i) - shift);
      rest[row] -= shift;
      bound = std::max({bound, highest - shift, shift - lowest});
    }
  };
  HostTensor values =
      HostTensor::create(codes.getType().clone(types.getI8Type()), fill);
  auto perOutput = RankedTensorType::get({getN()}, types.getI32Type());
  std::optional<HostTensor> left;
  if (llvm::count(rest, 0) != getN())
    left = HostTensor::ofInts(perOutput, rest);
  return signedForm.emplace(SignedWeights{
      values, left, HostTensor::ofInts(perOutput, sums), std::max(bound, 1)});
}

const BlockedWeights &QuantizedMatrix::asBlocks() {
  if (blockedForm)
    return *blockedForm;
  Type byte = Builder(codes.getType().getContext()).getIntegerType(8, false);
  int offset = nibbleOffset.value_or(isSigned ? -INT8_MIN : 0);
  auto type =
      RankedTensorType::get({getN(), getK() / (hasNibbles() ? 2 : 1)}, byte);
  HostTensor stored = HostTensor::create(type, [&](MutableArrayRef<char> out) {
    for (int64_t i = 0; i < std::ssize(out); ++i) {
      int64_t low = hasNibbles() ? 2 * i - i % bytesPerWord : i;
      int high = hasNibbles() ? codeAt(low + bytesPerWord) + offset : 0;
      out[i] = static_cast<char>(codeAt(low) + offset + high * nibbleValues);
    }
  });
  SmallVector<int64_t> shifted = zeros.getInts();
  if (llvm::all_equal(shifted))
    shifted.truncate(1);
  for (int64_t &zero : shifted)
    zero += offset;
  return blockedForm.emplace(BlockedWeights{
      stored, HostTensor::ofInts(zeros.getType().clone(byte), shifted)});
}

} // namespace gcomp
