//===- CodeBuilder.cpp - Scalar and vector instructions -------------------===//

#include "Emit/CodeBuilder.h"

#include "gcomp/Codegen/Program.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using gcomp::graph::ScalarOp;

namespace gcomp {

static Type withLanes(Type scalar, int64_t lanes) {
  return lanes == 1 ? scalar : VectorType::get(lanes, scalar);
}

static bool isFloat(Value value) {
  return CodeBuilder::scalarTypeOf(value).isFloat();
}

CodeBuilder::CodeBuilder(Location loc, Block *entry, const Machine &machine)
    : builder(ImplicitLocOpBuilder::atBlockEnd(loc, entry)), entry(entry),
      machine(machine) {}

Type CodeBuilder::registerType(Type element) {
  return element.isF32() || element.isF64()
             ? element
             : intType(element.getIntOrFloatBitWidth());
}

Type CodeBuilder::scalarTypeOf(Value value) {
  return getElementTypeOrSelf(value);
}

int64_t CodeBuilder::lanesOf(Value value) {
  auto vector = dyn_cast<VectorType>(value.getType());
  return vector ? vector.getNumElements() : 1;
}

bool CodeBuilder::isAvailable(Value value) const {
  return value.getParentRegion()->isAncestor(
      builder.getInsertionBlock()->getParent());
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

Value CodeBuilder::fromBits(Type type, uint64_t bits) {
  APInt pattern(type.getIntOrFloatBitWidth(), bits, false, true);
  TypedAttr value;
  if (auto format = dyn_cast<FloatType>(type))
    value = FloatAttr::get(type, APFloat(format.getFloatSemantics(), pattern));
  else
    value = IntegerAttr::get(type, pattern);
  return constant(value);
}

Value CodeBuilder::constant(TypedAttr value) {
  Value &known = constants[value];
  if (!known) {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(entry);
    known = arith::ConstantOp::create(builder, value);
  }
  return known;
}

Value CodeBuilder::number(Type type, double value) {
  return fromBits(type, type.isFloat() ? graph::encodeFloat(type, value)
                                       : static_cast<int64_t>(value));
}

Values CodeBuilder::unify(ArrayRef<Operand> operands) {
  Type type;
  int64_t lanes = 1;
  for (const Operand &operand : operands) {
    if (operand.value) {
      type = scalarTypeOf(operand.value);
      lanes = std::max(lanes, lanesOf(operand.value));
    }
  }
  Values values;
  for (const Operand &operand : operands)
    values.push_back(splat(
        operand.value ? operand.value : number(type, operand.number), lanes));
  return values;
}

template <typename FloatOp, typename IntOp>
Value CodeBuilder::binary(Operand a, Operand b) {
  Values v = unify({a, b});
  if (isFloat(v[0]))
    return FloatOp::create(builder, v[0], v[1]);
  return IntOp::create(builder, v[0], v[1]);
}

Value CodeBuilder::add(Operand a, Operand b) {
  return binary<arith::AddFOp, arith::AddIOp>(a, b);
}
Value CodeBuilder::sub(Operand a, Operand b) {
  return binary<arith::SubFOp, arith::SubIOp>(a, b);
}
Value CodeBuilder::mul(Operand a, Operand b) {
  return binary<arith::MulFOp, arith::MulIOp>(a, b);
}
Value CodeBuilder::div(Operand a, Operand b, bool isUnsigned) {
  return isUnsigned ? binary<arith::DivFOp, arith::DivUIOp>(a, b)
                    : binary<arith::DivFOp, arith::DivSIOp>(a, b);
}
Value CodeBuilder::rem(Operand a, Operand b, bool isUnsigned) {
  return isUnsigned ? binary<arith::RemFOp, arith::RemUIOp>(a, b)
                    : binary<arith::RemFOp, arith::RemSIOp>(a, b);
}
Value CodeBuilder::bitAnd(Operand a, Operand b) {
  return arith::AndIOp::create(builder, unify({a, b}));
}
Value CodeBuilder::bitOr(Operand a, Operand b) {
  return arith::OrIOp::create(builder, unify({a, b}));
}
Value CodeBuilder::bitXor(Operand a, Operand b) {
  return arith::XOrIOp::create(builder, unify({a, b}));
}
Value CodeBuilder::shiftLeft(Operand a, Operand b) {
  Values v = unify({a, b});
  return arith::ShLIOp::create(builder, v[0], v[1]);
}
Value CodeBuilder::shiftRight(Operand a, Operand b, bool isUnsigned) {
  Values v = unify({a, b});
  if (isUnsigned)
    return arith::ShRUIOp::create(builder, v[0], v[1]);
  return arith::ShRSIOp::create(builder, v[0], v[1]);
}

Value CodeBuilder::neg(Value x) {
  return isFloat(x) ? arith::NegFOp::create(builder, x) : sub(0, x);
}

Value CodeBuilder::mulAdd(Operand a, Operand b, Operand c) {
  // vector.fma would be a library call on a CPU without the instruction.
  Values v = unify({a, b, c});
  if (isFloat(v[0]))
    return LLVM::FMulAddOp::create(builder, v[0], v[1], v[2]);
  return add(mul(v[0], v[1]), v[2]);
}

Value CodeBuilder::compare(ScalarOp op, Operand a, Operand b, bool isUnsigned) {
  using F = arith::CmpFPredicate;
  using I = arith::CmpIPredicate;
  Values v = unify({a, b});
  auto by = [&](F floats, I signeds, I unsigneds) -> Value {
    if (isFloat(v[0]))
      return arith::CmpFOp::create(builder, floats, v[0], v[1]);
    return arith::CmpIOp::create(builder, isUnsigned ? unsigneds : signeds,
                                 v[0], v[1]);
  };
  switch (op) {
  case ScalarOp::Eq:
    return by(F::OEQ, I::eq, I::eq);
  case ScalarOp::Ne:
    return by(F::UNE, I::ne, I::ne);
  case ScalarOp::Lt:
    return by(F::OLT, I::slt, I::ult);
  case ScalarOp::Le:
    return by(F::OLE, I::sle, I::ule);
  case ScalarOp::Gt:
    return by(F::OGT, I::sgt, I::ugt);
  case ScalarOp::Ge:
    return by(F::OGE, I::sge, I::uge);
  default:
    llvm_unreachable("not a comparison");
  }
}

Value CodeBuilder::select(Value cond, Operand a, Operand b) {
  Values v = unify({a, b});
  int64_t lanes = std::max(lanesOf(cond), lanesOf(v[0]));
  return arith::SelectOp::create(builder, cond, splat(v[0], lanes),
                                 splat(v[1], lanes));
}

Value CodeBuilder::convert(Value x, Type to, bool isUnsigned) {
  Type from = scalarTypeOf(x);
  if (from == to)
    return x;
  bool widens = to.getIntOrFloatBitWidth() > from.getIntOrFloatBitWidth();
  StringRef name;
  if (from.isFloat() && to.isFloat())
    name = widens ? "arith.extf" : "arith.truncf";
  else if (from.isFloat())
    name = isUnsigned ? "arith.fptoui" : "arith.fptosi";
  else if (to.isFloat())
    name = isUnsigned ? "arith.uitofp" : "arith.sitofp";
  else if (widens)
    name = isUnsigned ? "arith.extui" : "arith.extsi";
  else
    name = "arith.trunci";
  return builder
      .OpBuilder::create(builder.getLoc(), builder.getStringAttr(name), x,
                         withLanes(to, lanesOf(x)))
      ->getResult(0);
}

Value CodeBuilder::bitcast(Value x, Type to) {
  if (scalarTypeOf(x) == to)
    return x;
  return arith::BitcastOp::create(builder, withLanes(to, lanesOf(x)), x);
}

/// The type with the bits of `x`, in lanes of `scalar`.
static Type regrouped(Value x, Type scalar) {
  return withLanes(scalar,
                   CodeBuilder::lanesOf(x) *
                       CodeBuilder::scalarTypeOf(x).getIntOrFloatBitWidth() /
                       scalar.getIntOrFloatBitWidth());
}

Value CodeBuilder::regroup(Value x, Type to) {
  if (scalarTypeOf(x) == to)
    return x;
  return LLVM::BitcastOp::create(builder, regrouped(x, to), x);
}

Value CodeBuilder::intrinsic(StringRef name, Values operands) {
  Type scalar = scalarTypeOf(operands.front());
  return intrinsic(name, std::move(operands), scalar);
}

Value CodeBuilder::intrinsic(StringRef name, Values operands, Type scalar) {
  return LLVM::CallIntrinsicOp::create(
             builder, regrouped(operands.front(), scalar),
             builder.getStringAttr("llvm." + name), operands)
      .getResult(0);
}

Value CodeBuilder::callLibrary(StringRef name, Values operands) {
  Type type = scalarTypeOf(operands.front());
  std::string symbol = (name + (type.isF32() ? "f" : "")).str();
  auto module = entry->getParentOp()->getParentOfType<ModuleOp>();
  // Declarations are kept at the front, where the search ends soon.
  auto function = module.lookupSymbol<LLVM::LLVMFuncOp>(symbol);
  if (!function) {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(module.getBody());
    function = LLVM::LLVMFuncOp::create(
        builder, symbol,
        LLVM::LLVMFunctionType::get(type,
                                    SmallVector<Type>(operands.size(), type)));
  }

  operands = unify(llvm::to_vector_of<Operand>(operands));
  int64_t lanes = lanesOf(operands.front());
  Value result = operands.front();
  for (int64_t lane = 0; lane < lanes; ++lane) {
    Values scalars;
    for (Value operand : operands)
      scalars.push_back(takeLanes(operand, lane, 1));
    result = insert(call(function, scalars), result, lane);
  }
  return result;
}

//===----------------------------------------------------------------------===//
// Lanes
//===----------------------------------------------------------------------===//

Value CodeBuilder::splat(Value x, int64_t lanes) {
  if (lanesOf(x) == lanes)
    return x;
  assert(lanesOf(x) == 1 && "vectors of different lengths");
  auto type = VectorType::get(lanes, x.getType());
  auto scalar = x.getDefiningOp<arith::ConstantOp>();
  if (!scalar)
    return vector::BroadcastOp::create(builder, type, x);
  return constant(DenseElementsAttr::get(type, Attribute(scalar.getValue())));
}

Value CodeBuilder::extract(Value x, Value lane) {
  return lanesOf(x) == 1 ? x : LLVM::ExtractElementOp::create(builder, x, lane);
}

Value CodeBuilder::insert(Value scalar, Value vector, int64_t lane) {
  if (lanesOf(vector) == 1)
    return scalar;
  return vector::InsertOp::create(builder, scalar, vector, lane);
}

Value CodeBuilder::takeLanes(Value x, int64_t first, int64_t count,
                             Value fill) {
  int64_t lanes = lanesOf(x);
  if (first == 0 && count == lanes)
    return x;
  if (count == 1)
    return vector::ExtractOp::create(builder, x, first);
  if (lanes == 1)
    return insert(x, splat(fill ? fill : x, count), 0);
  SmallVector<int64_t> mask;
  for (int64_t lane = first; lane < first + count; ++lane)
    mask.push_back(std::min(lane, lanes));
  return shuffle(x, fill ? splat(fill, lanes) : x, mask);
}

Value CodeBuilder::shuffle(Value x, Value y, ArrayRef<int64_t> lanes) {
  if (lanes.size() == 1)
    return vector::ExtractOp::create(builder, lanes[0] < lanesOf(x) ? x : y,
                                     lanes[0] % lanesOf(x));
  return vector::ShuffleOp::create(builder, x, y, lanes);
}

Value CodeBuilder::anyLane(Value flags) {
  if (lanesOf(flags) == 1)
    return flags;
  return vector::ReductionOp::create(builder, vector::CombiningKind::OR, flags);
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

static Type memoryType(Type type) {
  return type.isInteger(1) ? IntegerType::get(type.getContext(), 8) : type;
}

Value CodeBuilder::advance(Value pointer, Type type, Value count) {
  return LLVM::GEPOp::create(builder, pointer.getType(), memoryType(type),
                             pointer, count);
}

Value CodeBuilder::tailMask(int64_t lanes) {
  if (!machine.hasMaskedMemory || llvm::isPowerOf2_64(lanes))
    return {};
  SmallVector<bool> flags(llvm::PowerOf2Ceil(lanes), false);
  std::fill_n(flags.begin(), lanes, true);
  return constant(builder.getBoolVectorAttr(flags));
}

Value CodeBuilder::load(Value pointer, Type type, int64_t lanes) {
  if (type.isInteger(1))
    return ne(load(pointer, memoryType(type), lanes), 0);
  int32_t alignment = static_cast<int32_t>(graph::elementBytes(type));
  Value mask = tailMask(lanes);
  if (!mask)
    return LLVM::LoadOp::create(builder, withLanes(type, lanes), pointer,
                                alignment);
  Value zeros = splat(number(type, 0), lanesOf(mask));
  Value wide =
      LLVM::MaskedLoadOp::create(builder, zeros.getType(), pointer, mask, zeros,
                                 builder.getI32IntegerAttr(alignment));
  return takeLanes(wide, 0, lanes);
}

void CodeBuilder::store(Value value, Value pointer) {
  value = convert(value, memoryType(scalarTypeOf(value)), true);
  auto alignment =
      static_cast<uint32_t>(graph::elementBytes(scalarTypeOf(value)));
  if (Value mask = tailMask(lanesOf(value)))
    LLVM::MaskedStoreOp::create(builder, takeLanes(value, 0, lanesOf(mask)),
                                pointer, mask, alignment);
  else
    LLVM::StoreOp::create(builder, value, pointer, alignment);
}

void CodeBuilder::prefetch(Value pointer) {
  // For reading, into the second-level data cache.
  LLVM::Prefetch::create(builder, pointer, /*rw=*/0, /*hint=*/2, /*cache=*/1);
}

Value CodeBuilder::allocate(int64_t bytes) {
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(entry);
  Value size = LLVM::ConstantOp::create(builder, intType(64), bytes);
  return LLVM::AllocaOp::create(builder,
                                builder.getType<LLVM::LLVMPointerType>(),
                                intType(8), size, bufferAlignment);
}

//===----------------------------------------------------------------------===//
// Control
//===----------------------------------------------------------------------===//

Values CodeBuilder::loop(Value begin, Value end, const Values &carried,
                         function_ref<Values(Value, Values)> body) {
  Type counter = counterType();
  begin = convert(begin, counter);
  end = convert(end, counter);
  auto op = scf::ForOp::create(builder, begin, end, number(counter, 1), carried,
                               [](OpBuilder &, Location, Value, ValueRange) {});
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(op.getBody());
  scf::YieldOp::create(builder, body(convert(op.getInductionVar(), intType(64)),
                                     Values(op.getRegionIterArgs())));
  return op.getResults();
}

Values CodeBuilder::loopWhile(const Values &carried,
                              function_ref<Value(Values)> cond, Body body) {
  TypeRange types{ValueRange(carried)};
  SmallVector<Location> locations(carried.size(), builder.getLoc());
  auto op = scf::WhileOp::create(builder, types, carried);
  OpBuilder::InsertionGuard guard(builder);
  Values before(builder.createBlock(&op.getBefore(), {}, types, locations)
                    ->getArguments());
  scf::ConditionOp::create(builder, cond(before), before);
  Values after(builder.createBlock(&op.getAfter(), {}, types, locations)
                   ->getArguments());
  scf::YieldOp::create(builder, body(after));
  return op.getResults();
}

Values CodeBuilder::branch(Value cond, function_ref<Values()> then,
                           function_ref<Values()> otherwise) {
  // The result types are known only once a side is built, and the sides need a
  // place in the function meanwhile.
  auto draft = scf::IfOp::create(builder, TypeRange(), cond, true, true);
  Values results;
  for (auto [region, side] :
       llvm::zip(draft->getRegions(), std::array{then, otherwise})) {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToEnd(&region.front());
    results = side();
    scf::YieldOp::create(builder, results);
  }
  auto op = scf::IfOp::create(builder, TypeRange(ValueRange(results)), cond,
                              false, false);
  op.getThenRegion().takeBody(draft.getThenRegion());
  op.getElseRegion().takeBody(draft.getElseRegion());
  draft.erase();
  return op.getResults();
}

void CodeBuilder::when(Value cond, function_ref<void()> then,
                       function_ref<void()> otherwise) {
  auto run = [](function_ref<void()> side) {
    if (side)
      side();
    return Values();
  };
  branch(cond, [&] { return run(then); }, [&] { return run(otherwise); });
}

Value CodeBuilder::call(Operation *function, const Values &arguments) {
  return LLVM::CallOp::create(builder, cast<LLVM::LLVMFuncOp>(function),
                              arguments)
      .getResult();
}

void CodeBuilder::returnValue(Value value) {
  LLVM::ReturnOp::create(builder, value);
}

} // namespace gcomp
