//===- CodeBuilder.h - Scalar and vector instructions -----------*- C++ -*-===//

#ifndef GCOMP_LIB_CODEGEN_EMIT_CODEBUILDER_H
#define GCOMP_LIB_CODEGEN_EMIT_CODEBUILDER_H

#include "gcomp/Codegen/Machine.h"
#include "gcomp/Dialect/Graph/GraphBuilder.h"

namespace gcomp {

using Values = llvm::SmallVector<mlir::Value, 4>;

/// Builds the `arith`, `vector` and `scf` ops of a kernel, and its accesses to
/// memory. Operands may mix scalars, vectors of one length, and numbers. Each
/// arithmetic method serves floats and integers.
///
/// In a register, `bool` is i1, the other integers are signless, and f16 and
/// bf16 are their bits as i16.
class CodeBuilder {
public:
  using Operand = graph::Operand;
  using Type = mlir::Type;
  using Value = mlir::Value;

  /// Appends to `entry`, the first block of an `llvm.func`.
  CodeBuilder(mlir::Location loc, mlir::Block *entry, const Machine &machine);

  const Machine &getMachine() const { return machine; }
  Type intType(unsigned width) { return builder.getIntegerType(width); }
  /// Counters and indices are passed around as i64, but computed in this type.
  /// On 32 bits LLVM then drops the conversions.
  Type counterType() { return intType(machine.indexBits); }
  Type f16() { return builder.getF16Type(); }
  Type f32() { return builder.getF32Type(); }
  Type f64() { return builder.getF64Type(); }
  Type registerType(Type element);
  static Type scalarTypeOf(Value value);
  static int64_t lanesOf(Value value);
  /// Whether code at the current point may use `value`.
  bool isAvailable(Value value) const;

  Value number(Type type, double value);
  Value fromBits(Type type, uint64_t bits);
  Value i64(int64_t value) { return fromBits(intType(64), value); }

  Value add(Operand a, Operand b);
  Value sub(Operand a, Operand b);
  Value mul(Operand a, Operand b);
  Value div(Operand a, Operand b, bool isUnsigned = false);
  Value rem(Operand a, Operand b, bool isUnsigned = false);
  Value neg(Value x);
  /// a * b + c, rounded once where the CPU can.
  Value mulAdd(Operand a, Operand b, Operand c);
  Value bitAnd(Operand a, Operand b);
  Value bitOr(Operand a, Operand b);
  Value bitXor(Operand a, Operand b);
  Value shiftLeft(Operand a, Operand b);
  Value shiftRight(Operand a, Operand b, bool isUnsigned = true);
  /// `op` is a comparison. Only Ne holds for a NaN.
  Value compare(graph::ScalarOp op, Operand a, Operand b,
                bool isUnsigned = false);
  Value eq(Operand a, Operand b) { return compare(graph::ScalarOp::Eq, a, b); }
  Value ne(Operand a, Operand b) { return compare(graph::ScalarOp::Ne, a, b); }
  Value lt(Operand a, Operand b) { return compare(graph::ScalarOp::Lt, a, b); }
  Value gt(Operand a, Operand b) { return compare(graph::ScalarOp::Gt, a, b); }
  /// a < b, for unsigned integers.
  Value below(Operand a, Operand b) {
    return compare(graph::ScalarOp::Lt, a, b, true);
  }
  Value select(Value cond, Operand a, Operand b);
  /// These give `x` if either operand is NaN.
  Value atLeast(Value x, Operand low) { return select(gt(low, x), low, x); }
  Value atMost(Value x, Operand high) { return select(lt(high, x), high, x); }
  /// As in C, to the scalar type `to`; `isUnsigned` is said of the integer
  /// side, or of the source if both are integers.
  Value convert(Value x, Type to, bool isUnsigned = false);
  Value bitcast(Value x, Type to);
  /// The same bits, in as many lanes of `to` as they fill.
  Value regroup(Value x, Type to);
  /// The LLVM intrinsic `name`, whose result is like its first operand.
  Value intrinsic(llvm::StringRef name, Values operands);
  /// The same, with a result of as many bits in lanes of `scalar`.
  Value intrinsic(llvm::StringRef name, Values operands, Type scalar);
  /// The C library's function `name`, or its float variant, on each lane.
  Value callLibrary(llvm::StringRef name, Values operands);

  /// `x` with `lanes` lanes, which it has already unless it is a scalar.
  Value splat(Value x, int64_t lanes);
  Value extract(Value x, Value lane);
  Value insert(Value scalar, Value vector, int64_t lane);
  /// `count` lanes of `x` from `first`. Those past its end are `fill`.
  Value takeLanes(Value x, int64_t first, int64_t count, Value fill = {});
  /// Lane i of the result is lane `lanes[i]` of `x` followed by `y`.
  Value shuffle(Value x, Value y, llvm::ArrayRef<int64_t> lanes);
  Value anyLane(Value flags);

  /// `pointer` advanced by `count` values of `type`.
  Value advance(Value pointer, Type type, Value count);
  /// Consecutive elements; nothing past the last is touched.
  Value load(Value pointer, Type type, int64_t lanes = 1);
  void store(Value value, Value pointer);
  void prefetch(Value pointer);
  Value allocate(int64_t bytes);

  using Body = llvm::function_ref<Values(Values)>;
  /// Runs `body` with i64 counters from `begin` up to `end`.
  Values loop(Value begin, Value end, const Values &carried,
              llvm::function_ref<Values(Value, Values)> body);
  Values loopWhile(const Values &carried,
                   llvm::function_ref<Value(Values)> cond, Body body);
  Values branch(Value cond, llvm::function_ref<Values()> then,
                llvm::function_ref<Values()> otherwise);
  void when(Value cond, llvm::function_ref<void()> then,
            llvm::function_ref<void()> otherwise = {});
  /// Calls an `llvm.func` with one result.
  Value call(mlir::Operation *function, const Values &arguments);
  void returnValue(Value value);

private:
  /// Each constant is made once, at the start of the function.
  Value constant(mlir::TypedAttr value);
  /// The operands as values of one type.
  Values unify(llvm::ArrayRef<Operand> operands);
  template <typename FloatOp, typename IntOp>
  Value binary(Operand a, Operand b);
  /// A mask for a vector that holds `lanes` lanes, if one should be used.
  Value tailMask(int64_t lanes);

  mlir::ImplicitLocOpBuilder builder;
  mlir::Block *entry;
  const Machine &machine;
  llvm::DenseMap<mlir::Attribute, Value> constants;
};

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_EMIT_CODEBUILDER_H
