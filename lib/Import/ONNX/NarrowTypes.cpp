//===- NarrowTypes.cpp - Floats of 8 bits, and types under a byte ---------===//

#include "NarrowTypes.h"

#include "GraphImporter.h"
#include "Ops/Idioms.h"

#include "llvm/ADT/SmallVectorExtras.h"

#include <array>
#include <cmath>

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

constexpr int byteWidth = 8;

constexpr NarrowType narrowTypes[] = {
    {DataType::Float8E4M3FN, 8, APFloat::S_Float8E4M3FN},
    {DataType::Float8E4M3FNUZ, 8, APFloat::S_Float8E4M3FNUZ},
    {DataType::Float8E5M2, 8, APFloat::S_Float8E5M2},
    {DataType::Float8E5M2FNUZ, 8, APFloat::S_Float8E5M2FNUZ},
    {DataType::Float8E8M0, 8, APFloat::S_Float8E8M0FNU},
    {DataType::Float6E2M3, 6, APFloat::S_Float6E2M3FN},
    {DataType::Float6E3M2, 6, APFloat::S_Float6E3M2FN},
    {DataType::Float4E2M1, 4, APFloat::S_Float4E2M1FN},
    {DataType::UInt4, 4, std::nullopt},
    {DataType::Int4, 4, std::nullopt, true},
    {DataType::UInt2, 2, std::nullopt},
    {DataType::Int2, 2, std::nullopt, true},
};

const NarrowType *NarrowType::find(int64_t dataType) {
  for (const NarrowType &type : narrowTypes)
    if (static_cast<int64_t>(type.dataType) == dataType)
      return &type;
  return nullptr;
}

const NarrowType *NarrowType::of(Value value) {
  auto type = value ? dyn_cast<RankedTensorType>(value.getType()) : nullptr;
  auto mark =
      type ? dyn_cast_or_null<IntegerAttr>(type.getEncoding()) : nullptr;
  return mark ? find(mark.getInt()) : nullptr;
}

Type NarrowType::getStorage(MLIRContext *context) const {
  return IntegerType::get(context, byteWidth,
                          isSigned ? IntegerType::Signless
                                   : IntegerType::Unsigned);
}

Type getStoredType(MLIRContext *context, int64_t dataType) {
  const NarrowType *narrow = NarrowType::find(dataType);
  return narrow ? narrow->getStorage(context)
                : getElementType(context, dataType);
}

Value NarrowType::wrap(GraphBuilder &b, Value bytes) const {
  auto type = typeOf(bytes).cloneWithEncoding(
      b.getI64IntegerAttr(static_cast<int64_t>(dataType)));
  return UnrealizedConversionCastOp::create(b, type, bytes).getResult(0);
}

Value NarrowType::adopt(GraphBuilder &b, Value bytes) const {
  if (int spare = byteWidth - width; spare > 0)
    bytes = b.binary(ScalarOp::ShiftRight,
                     b.binary(ScalarOp::ShiftLeft, bytes, spare), spare);
  return wrap(b, bytes);
}

Value unwrapNarrow(Value value) {
  return NarrowType::of(value) ? value.getDefiningOp()->getOperand(0) : value;
}

//===----------------------------------------------------------------------===//
// Conversions
//===----------------------------------------------------------------------===//

namespace {
/// The fields of f32 or f64 numbers, by way of signed integers as wide.
struct FloatFields {
  FloatFields(NodeBuilder &n, Type real)
      : n(n), real(real),
        integer(n.getIntegerType(real.getIntOrFloatBitWidth())),
        fractionWidth(cast<FloatType>(real).getFPMantissaWidth() - 1),
        bias(APFloat::semanticsMaxExponent(
            cast<FloatType>(real).getFloatSemantics())) {}

  Value getBits(Value x) const { return bitcast(n, x, integer); }
  /// For the bits of a positive number.
  Value getExponent(Value bits) const {
    return n.sub(shiftRight(n, bits, fractionWidth), bias);
  }
  Value getPowerOfTwo(Value exponent) const {
    return bitcast(n, shiftLeft(n, n.add(exponent, bias), fractionWidth), real);
  }

  NodeBuilder &n;
  Type real, integer;
  int64_t fractionWidth, bias;
};
} // namespace

static int64_t getCode(const APFloat &value) {
  return static_cast<int64_t>(value.bitcastToAPInt().getZExtValue());
}

/// The codes of the f32 or f64 `x`, rounded to nearest, ties to even.
static Value encodeFloats(NodeBuilder &n, Value x,
                          const llvm::fltSemantics &format) {
  FloatFields fields(n, elementOf(x));
  int64_t fractionWidth = APFloat::semanticsPrecision(format) - 1;
  int64_t lowestExponent = APFloat::semanticsMinExponent(format);
  int64_t signBit = int64_t{1} << (APFloat::semanticsSizeInBits(format) - 1);
  APFloat largest = APFloat::getLargest(format);
  bool hasNaN = APFloat::semanticsHasNaN(format);
  int64_t nan = hasNaN ? getCode(APFloat::getNaN(format)) : 0;

  // Each exponent has its run of codes, and rounding may carry into the next.
  Value size = n.min(n.abs(x), 2 * largest.convertToDouble());
  Value exponent =
      n.max(fields.getExponent(fields.getBits(size)), lowestExponent);
  Value steps =
      n.mul(size, fields.getPowerOfTwo(n.sub(fractionWidth, exponent)));
  Value code =
      n.add(shiftLeft(n, n.sub(exponent, lowestExponent), fractionWidth),
            n.cast(n.unary(ScalarOp::Round, steps), fields.integer));

  int64_t overflow = getCode(largest);
  if (hasNaN && !n.boolAttr("saturate", true))
    overflow = APFloat::semanticsHasInf(format)
                   ? getCode(APFloat::getInf(format))
                   : nan;
  code = n.select(n.gt(code, getCode(largest)), overflow, code);
  Value isNaN = n.ne(x, x);
  code = n.select(isNaN, nan, code);
  Value negative = n.lt(fields.getBits(x), 0);
  // Where the code of -0 means NaN, 0 has no sign.
  if (nan == signBit)
    negative = n.both(negative, n.ne(code, 0));
  return n.select(negative, n.binary(ScalarOp::Or, code, signBit), code);
}

/// The codes of float8e8m0, which are biased exponents, for the f64 `x`.
static Value encodeExponents(NodeBuilder &n, Value x) {
  constexpr int bias = 127;
  constexpr int nan = 255;
  FloatFields fields(n, n.getF64Type());
  StringRef mode = n.choiceAttr("round_mode", {"up", "down", "nearest"});
  int64_t unit = int64_t{1} << fields.fractionWidth;
  int64_t carry = mode == "up" ? unit - 1 : (mode == "down" ? 0 : unit / 2);
  Value exponent = fields.getExponent(n.add(fields.getBits(n.abs(x)), carry));
  Value code = n.add(clamp(n, exponent, -bias, bias), bias);
  if (!n.boolAttr("saturate", true))
    code = n.select(n.le(n.abs(exponent), bias), code, nan);
  return n.select(n.ne(x, x), nan, code);
}

Value NarrowType::encode(NodeBuilder &n, Value x) const {
  Type storage = getStorage(n.getContext());
  Type own = elementOf(x);
  if (!format) {
    if (isFloat(own))
      x = n.cast(n.unary(ScalarOp::Round, x), n.getI64Type());
    return adopt(n, n.cast(x, storage));
  }
  if (dataType == DataType::Float8E8M0)
    return wrap(n,
                n.cast(encodeExponents(n, n.cast(x, n.getF64Type())), storage));
  // No number that is in range is rounded twice.
  x = n.cast(x, own.isF64() ? own : n.getF32Type());
  return wrap(n, n.cast(encodeFloats(n, x, APFloat::EnumToSemantics(*format)),
                        storage));
}

static Value decode(NodeBuilder &n, Value value) {
  const NarrowType *type = NarrowType::of(value);
  if (!type || !type->format)
    return unwrapNarrow(value);
  const llvm::fltSemantics &format = APFloat::EnumToSemantics(*type->format);
  auto table = llvm::map_to_vector(llvm::seq(1 << type->width), [&](int code) {
    APFloat number(format, APInt(type->width, code));
    // Converted, the NaN of a format without a fraction would be infinite.
    return number.isNaN() ? std::numeric_limits<double>::quiet_NaN()
                          : number.convertToDouble();
  });
  auto tableType = RankedTensorType::get({std::ssize(table)}, n.getF32Type());
  return n.gather(n.constant(HostTensor::ofFloats(tableType, table)),
                  unwrapNarrow(value), 0);
}

//===----------------------------------------------------------------------===//
// Nodes
//===----------------------------------------------------------------------===//

const NarrowType *findNarrowTarget(NodeBuilder &n, StringRef attribute,
                                   size_t like) {
  if (int64_t dataType = n.intAttr(attribute, 0))
    return NarrowType::find(dataType);
  return n.has(like) ? NarrowType::of(n.anyInput(like)) : nullptr;
}

void decodeNarrowInputs(NodeBuilder &n) {
  n.setOperands(llvm::map_to_vector(
      n.getOperands(), [&](Value operand) { return decode(n, operand); }));
}

bool convertIfNarrow(NodeBuilder &n, const OpEntry &entry) {
  static constexpr std::array<StringLiteral, 7> converters = {
      "Cast",
      "CastLike",
      "DequantizeLinear",
      "QuantizeLinear",
      "com.microsoft.DequantizeLinear",
      "com.microsoft.GatherBlockQuantized",
      "com.microsoft.QuantizeLinear"};
  // These give the elements of their first input, or of their attribute.
  static constexpr std::array<StringLiteral, 11> movers = {
      "Constant", "ConstantOfShape", "Expand",   "Flatten",
      "Gather",   "Identity",        "Reshape",  "Slice",
      "Squeeze",  "Transpose",       "Unsqueeze"};
  const NarrowType *type = nullptr;
  bool isMoved = true;
  for (auto [i, operand] : llvm::enumerate(n.getOperands())) {
    if (const NarrowType *own = NarrowType::of(operand)) {
      type = own;
      isMoved &= i == 0 && entry.name != "ConstantOfShape";
    }
  }
  for (const Attribute &given : n.getNode().attributes)
    if (const Attribute *attribute = n.getScope().resolve(given);
        !type && attribute && attribute->tensor)
      type = NarrowType::find(attribute->tensor->dataType);
  if (!type || llvm::is_contained(converters, entry.name))
    return false;

  bool measures = entry.name == "Shape" || entry.name == "Size";
  if (!measures && !(isMoved && llvm::is_contained(movers, entry.name))) {
    n.fail("computes with " +
           describeUnsupportedType(static_cast<int64_t>(type->dataType)));
    return true;
  }
  n.setOperands(llvm::map_to_vector(n.getOperands(), unwrapNarrow));
  entry.convert(n);
  if (!measures && !n.failed())
    n.yield(type->wrap(n, n.getResults().front()));
  return true;
}

} // namespace gcomp::onnx
