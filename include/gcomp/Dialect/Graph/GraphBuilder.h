//===- GraphBuilder.h - Checked construction of graph ops -------*- C++ -*-===//

#ifndef GCOMP_DIALECT_GRAPH_GRAPHBUILDER_H
#define GCOMP_DIALECT_GRAPH_GRAPHBUILDER_H

#include "gcomp/Dialect/Graph/GraphDialect.h"
#include "gcomp/Dialect/Graph/HostTensor.h"

#include "mlir/IR/Builders.h"

namespace gcomp::graph {

/// An operand of an elementwise op: a tensor, or a number that takes the
/// element type of the tensor beside it.
struct Operand {
  Operand(mlir::Value value) : value(value) {}
  template <typename T>
  Operand(mlir::detail::TypedValue<T> value) : value(value) {}
  Operand(double number) : number(number) {}
  Operand(int number) : number(number) {}
  Operand(int64_t number) : number(static_cast<double>(number)) {}

  mlir::Value value;
  double number = 0;
};

/// The sizes that an op is given: numbers, or sizes that may vary.
struct SizeList : Sizes {
  SizeList() = default;
  SizeList(std::initializer_list<graph::Size> sizes) : Sizes(sizes) {}
  SizeList(int64_t size) : Sizes{graph::Size(size)} {}
  SizeList(const graph::Size &size) : Sizes{size} {}
  template <typename List, typename = decltype(std::declval<List>().begin())>
  SizeList(const List &sizes) : Sizes(sizes.begin(), sizes.end()) {}
};

/// Builds tensor ops as expressions, applying each op's shape rule.
///
/// The first op that breaks its rule is reported at the builder's location, and
/// failed() is true from then on. That op and all later ones give a placeholder
/// `f32[]`, so an expression needs one check, at its end, or before a shape in
/// it is indexed. An op that would change nothing (a reshape to the same shape)
/// gives its operand.
class GraphBuilder : public mlir::ImplicitLocOpBuilder {
public:
  using Ints = llvm::ArrayRef<int64_t>;
  using Value = mlir::Value;

  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;
  /// Inserts before `op`, with its location.
  explicit GraphBuilder(mlir::Operation *op)
      : ImplicitLocOpBuilder(op->getLoc(), op) {}

  bool failed() const { return hasFailed; }

  /// Any op with a shape rule and one result, by its name without `graph.`.
  Value apply(llvm::StringRef name, mlir::ValueRange operands,
              llvm::ArrayRef<mlir::NamedAttribute> attributes = {});

  Value constant(const HostTensor &data);
  Value splat(mlir::Type element, const SizeList &shape, double value);
  Value scalar(mlir::Type element, double value) {
    return splat(element, {}, value);
  }
  Value splatLike(Value x, double value) {
    return splat(elementOf(x), sizesOf(x), value);
  }
  /// An `i64[]`, and an `i64[n]`.
  Value index(const Size &value);
  Value indices(const SizeList &values);
  /// Gives the name `size` the value of `count`, an `i64[]`.
  void defineSize(Value count, const Size &size);
  Value iota(const SizeList &shape, int64_t axis = 0);

  Value unary(ScalarOp op, Value x);
  Value binary(ScalarOp op, Operand a, Operand b);
  Value add(Operand a, Operand b) { return binary(ScalarOp::Add, a, b); }
  Value sub(Operand a, Operand b) { return binary(ScalarOp::Sub, a, b); }
  Value mul(Operand a, Operand b) { return binary(ScalarOp::Mul, a, b); }
  Value div(Operand a, Operand b) { return binary(ScalarOp::Div, a, b); }
  Value max(Operand a, Operand b) { return binary(ScalarOp::Max, a, b); }
  Value min(Operand a, Operand b) { return binary(ScalarOp::Min, a, b); }
  Value eq(Operand a, Operand b) { return binary(ScalarOp::Eq, a, b); }
  Value ne(Operand a, Operand b) { return binary(ScalarOp::Ne, a, b); }
  Value lt(Operand a, Operand b) { return binary(ScalarOp::Lt, a, b); }
  Value le(Operand a, Operand b) { return binary(ScalarOp::Le, a, b); }
  Value gt(Operand a, Operand b) { return binary(ScalarOp::Gt, a, b); }
  Value ge(Operand a, Operand b) { return binary(ScalarOp::Ge, a, b); }
  Value both(Value a, Value b) { return binary(ScalarOp::And, a, b); }
  Value either(Value a, Value b) { return binary(ScalarOp::Or, a, b); }
  Value neg(Value x) { return unary(ScalarOp::Neg, x); }
  Value abs(Value x) { return unary(ScalarOp::Abs, x); }
  Value exp(Value x) { return unary(ScalarOp::Exp, x); }
  Value log(Value x) { return unary(ScalarOp::Log, x); }
  Value sqrt(Value x) { return unary(ScalarOp::Sqrt, x); }
  /// At least one of `a` and `b` is a tensor.
  Value select(Value cond, Operand a, Operand b);
  Value cast(Value x, mlir::Type to);

  Value reshape(Value x, const SizeList &shape);
  Value transpose(Value x, Ints perm);
  Value broadcast(Value x, const SizeList &shape);
  Value slice(Value x, const SizeList &starts, const SizeList &shape,
              Ints steps = {});
  Value sliceAxis(Value x, int64_t axis, const Size &start, const Size &size,
                  int64_t step = 1);
  Value pad(Value x, Operand value, const SizeList &low, const SizeList &high,
            Ints interior = {});
  Value concat(mlir::ValueRange inputs, int64_t axis);
  Value gather(Value data, Value indices, int64_t axis);
  Value scatter(Value data, Value indices, Value updates, int64_t axis,
                llvm::StringRef reduction = "none");
  Value dynamicSlice(Value data, mlir::ValueRange starts,
                     const SizeList &shape);
  Value dynamicUpdateSlice(Value data, Value update, mlir::ValueRange starts);

  /// `combiner` is Add, Mul, Max or Min.
  Value reduce(ScalarOp combiner, Value x, Ints axes, bool keepdims = false);
  Value sum(Value x, Ints axes, bool keepdims = false) {
    return reduce(ScalarOp::Add, x, axes, keepdims);
  }
  Value mean(Value x, Ints axes, bool keepdims = false);
  Value softmax(Value x, int64_t axis);
  Value matmul(Value a, Value b);
  /// The convolutions take `window.sizes` from `w`. Empty lists are defaults.
  Value conv(Value x, Value w, const Window &window, int64_t groups = 1);
  Value convTranspose(Value x, Value w, const Window &window,
                      int64_t groups = 1);
  /// `combiner` is Max or Add.
  Value pool(ScalarOp combiner, Value x, const Window &window);

  mlir::NamedAttribute attribute(llvm::StringRef name, Ints values);
  mlir::NamedAttribute attribute(llvm::StringRef name, int64_t value);
  mlir::NamedAttribute flag(llvm::StringRef name, bool value);

private:
  mlir::NamedAttribute sizeList(llvm::StringRef name, const SizeList &sizes);
  Value materialize(Operand operand, Value beside);
  Value applyWindow(llvm::StringRef name, mlir::ValueRange operands,
                    const Window &window, mlir::NamedAttribute own);

  bool hasFailed = false;
};

} // namespace gcomp::graph

#endif // GCOMP_DIALECT_GRAPH_GRAPHBUILDER_H
