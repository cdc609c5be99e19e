//===- Arithmetic.cpp - Evaluates reductions and products -----------------===//

#include "Conversion.h"
#include "Families.h"

#include "gcomp/Dialect/Graph/Evaluator.h"
#include "gcomp/Dialect/Graph/TensorOps.h"

#include "llvm/ADT/TypeSwitch.h"

#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

using namespace mlir;

namespace gcomp::graph {

/// The multiplications of a matrix product that take at most a tenth of a
/// second.
constexpr double maxMultiplications = 1 << 27;
/// The elements that a sort or a running sum handles in about as long.
constexpr int64_t maxSerialElements = 1 << 21;

/// `x` in the type that its sums are kept in.
static HostTensor widen(const HostTensor &x) {
  Type element = x.getElementType();
  return isHalf(element) ? convert(x, Float32Type::get(element.getContext()))
                         : x;
}

/// `x` in a type in which a long sum can go in order.
static HostTensor widenFully(const HostTensor &x) {
  Type element = x.getElementType();
  return isFloat(element) ? convert(x, Float64Type::get(element.getContext()))
                          : x;
}

/// A splat of what `combiner` gives for no elements.
static HostTensor identity(ScalarOp combiner, RankedTensorType type) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (combiner == ScalarOp::Add || combiner == ScalarOp::Mul)
    return HostTensor::splat(type, combiner == ScalarOp::Mul ? 1 : 0);
  if (combiner == ScalarOp::Min)
    return HostTensor::splat(type, infinity);
  return HostTensor::splat(type, isBool(type.getElementType()) ? 0 : -infinity);
}

/// Combines `x` along `axes` into a tensor of `shape`, pairwise.
static HostTensor reduce(ScalarOp combiner, const HostTensor &x,
                         ArrayRef<int64_t> axes, ArrayRef<int64_t> shape) {
  RankedTensorType type = x.getType().clone(shape);
  HostTensor start = identity(combiner, type);
  if (x.size() == 0)
    return start;
  Shape perm(axes);
  for (int64_t axis : llvm::seq(x.getType().getRank()))
    if (!llvm::is_contained(axes, axis))
      perm.push_back(axis);
  HostTensor ordered = dense(permute(x, perm));
  std::vector<char> rows = ordered.getBytes().vec();
  Format format(x.getElementType());
  int64_t length = type.getNumElements();
  for (int64_t count = x.size() / length; count > 1; count -= count / 2) {
    const char *tail = &rows[(count - count / 2) * length * format.bytes];
    applyScalar(combiner, format, rows.data(), {rows.data()}, {tail},
                count / 2 * length);
  }
  return HostTensor::create(type, [&](MutableArrayRef<char> out) {
    applyScalar(combiner, format, out.data(), {rows.data()},
                {start.getBytes().data(), true}, length);
  });
}

static MaybeTensor reduction(ReduceOp op, RankedTensorType type, HostTensor x) {
  bool isMean = isa<ReduceMeanOp>(op.getOperation());
  Type element = x.getElementType();
  int64_t count = x.size() / type.getNumElements();
  if (isMean && !isFloat(element)) {
    // Neither the sum nor the count need fit the element type.
    x = convert(x,
                IntegerType::get(element.getContext(), 64,
                                 cast<IntegerType>(element).getSignedness()));
    count = std::max<int64_t>(count, 1);
  }
  HostTensor total =
      reduce(op.getCombiner(), widen(x), op.getReducedAxes(), type.getShape());
  if (!isMean)
    return total;
  return mapScalar(ScalarOp::Div, total.getType(),
                   {total, HostTensor::ofInts(total.getType(), count)});
}

static MaybeTensor softmax(const HostTensor &x, int64_t axis) {
  Shape kept(x.getShape());
  kept[axis] = 1;
  RankedTensorType type = x.getType();
  MaybeTensor y =
      mapScalar(ScalarOp::Sub, type, {x, reduce(ScalarOp::Max, x, axis, kept)});
  if (y)
    y = mapScalar(ScalarOp::Exp, type, *y);
  if (y)
    y = mapScalar(ScalarOp::Div, type,
                  {*y, reduce(ScalarOp::Add, *y, axis, kept)});
  return y;
}

static HostTensor scan(ScalarOp combiner, const HostTensor &x, int64_t axis) {
  Format format(x.getElementType());
  int64_t length = product(x.getShape().drop_front(axis + 1));
  HostTensor stored = dense(x);
  return HostTensor::create(x.getType(), [&](MutableArrayRef<char> out) {
    llvm::copy(stored.getBytes(), out.begin());
    for (int64_t row = 0, rows = x.size() / length; row < rows; ++row) {
      char *at = &out[row * length * format.bytes];
      if (row % x.getShape()[axis] != 0)
        applyScalar(combiner, format, at, {at - length * format.bytes}, {at},
                    length);
    }
  });
}

static HostTensor argsort(ArgsortOp op, RankedTensorType type,
                          const HostTensor &x) {
  int64_t axis = resolveAxis(op.getAxis(), type.getRank());
  int64_t size = type.getDimSize(axis);
  int64_t stride = product(type.getShape().drop_front(axis + 1));
  bool descending = op.getDescending();
  std::vector<int64_t> result(x.size());
  std::vector<int64_t> order(size);
  auto sortLine = [&](int64_t first,
                      function_ref<bool(int64_t, int64_t)> less) {
    std::iota(order.begin(), order.end(), 0);
    llvm::sort(order, [&](int64_t i, int64_t j) {
      if (less(first + i * stride, first + j * stride))
        return !descending;
      return less(first + j * stride, first + i * stride) ? descending : i < j;
    });
    for (auto [i, index] : llvm::enumerate(order))
      result[first + i * stride] = index;
  };
  withComputeType(Format(x.getElementType()), [&]<typename T>(T) {
    std::vector<T> keys = loadAll<T>(x);
    for (int64_t line = 0, lines = x.size() / size; line < lines; ++line)
      sortLine(line / stride * stride * size + line % stride,
               [&](int64_t i, int64_t j) {
                 return keys[i] < keys[j] ||
                        (std::isnan(keys[j]) && !std::isnan(keys[i]));
               });
  });
  return HostTensor::ofInts(type, result);
}

static MaybeTensor matmul(RankedTensorType type, const HostTensor &a,
                          const HostTensor &b) {
  if (static_cast<double>(type.getNumElements()) *
          static_cast<double>(a.getShape().back()) >
      maxMultiplications)
    return std::nullopt;
  return multiplyMatrices(type, a, b);
}

MaybeTensor evaluateArithmetic(Operation *op, RankedTensorType type,
                               Tensors operands) {
  if (!canAfford(type, operands) ||
      !llvm::all_of(operands, [&](const HostTensor &operand) {
        return canAfford(operand.getType(), operands);
      }))
    return std::nullopt;
  if (isa<CumsumOp, CumprodOp, ArgsortOp>(op) &&
      type.getNumElements() > maxSerialElements)
    return std::nullopt;

  auto axisOf = [&](auto op) {
    return resolveAxis(op.getAxis(), type.getRank());
  };
  MaybeTensor result =
      TypeSwitch<Operation *, MaybeTensor>(op)
          .Case([&](ReduceOp op) { return reduction(op, type, operands[0]); })
          .Case([&](SoftmaxOp op) {
            return softmax(widen(operands[0]), axisOf(op));
          })
          .Case([&](CumsumOp op) {
            return scan(ScalarOp::Add, widenFully(operands[0]), axisOf(op));
          })
          .Case([&](CumprodOp op) {
            return scan(ScalarOp::Mul, widen(operands[0]), axisOf(op));
          })
          .Case([&](ArgsortOp op) { return argsort(op, type, operands[0]); })
          .Case(
              [&](MatmulOp) { return matmul(type, operands[0], operands[1]); })
          .Default([](Operation *) { return std::nullopt; });
  if (!result)
    return std::nullopt;
  return convert(*result, type.getElementType());
}

} // namespace gcomp::graph
