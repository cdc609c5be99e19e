//===- PadArithmetic.cpp - Ops that compute, on padded tensors ------------===//
//
// Dead elements may hold anything, NaN too. Each op masks those that could
// reach a live element of its result, or make it fail.
//
//===----------------------------------------------------------------------===//

#include "Padding.h"

#include "gcomp/Dialect/Graph/ElementwiseOps.h"
#include "gcomp/Dialect/Graph/TensorOps.h"
#include "gcomp/Dialect/Graph/TreeOps.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

using Operands = MutableArrayRef<Padded>;

static bool isNonZeroConstant(Value x) {
  std::optional<HostTensor> data = getConstant(x);
  return data && llvm::all_of(llvm::seq(data->isSplat() ? 1 : data->size()),
                              [&](int64_t i) { return data->getBits(i) != 0; });
}

static Value padElementwise(Padding &b, Operation *op, Operands operands) {
  Sizes sizes = sizesOf(op->getResult(0));
  Shape shape = b.alignBroadcast(operands, sizes);
  auto fillDead = [&](Padded &x, double fill) {
    x.data = b.maskAll({b.broadcast(x.data, shape), sizes},
                       b.scalar(elementOf(x.data), fill));
  };
  // The gradient of an operand that is repeated is a sum.
  for (Padded &x : operands)
    if (b.isDifferentiated && isFloat(elementOf(x.data)) && x.sizes != sizes &&
        !x.data.getDefiningOp<ConstantOp>())
      fillDead(x, 0);
  if (isa<DivOp, RemOp>(op) && !isFloat(elementOf(op->getResult(0))) &&
      !isNonZeroConstant(operands[1].data))
    fillDead(operands[1], 1);
  return repeat(b, op, operands);
}

static Value padReduction(Padding &b, ReduceOp op, Padded &x) {
  SmallVector<int64_t> axes = op.getReducedAxes();
  Size count = 1;
  for (int64_t axis : axes) {
    x.data = b.mask(x, axis, b.identity(op.getCombiner(), x.data));
    count = count * x.sizes[axis];
  }
  if (!isa<ReduceMeanOp>(op) || count.isFixed())
    return repeat(b, op, x);
  Type element = elementOf(x.data);
  Type wide = isHalf(element)       ? b.getF32Type()
              : isFloat(element)    ? element
              : isUnsigned(element) ? b.getIntegerType(64, false)
                                    : b.getI64Type();
  Value sum = b.sum(b.cast(x.data, wide), axes, op.getKeepdims());
  Value divisor = b.valueOf(isFloat(element) ? count : Size::max(count, 1));
  return b.cast(b.div(sum, b.cast(divisor, wide)), element);
}

/// Dead elements sort last, since the sort is stable.
static Value padArgsort(Padding &b, ArgsortOp op, Padded &x) {
  Type element = elementOf(x.data);
  Value last = op.getDescending() ? b.identity(ScalarOp::Max, x.data)
               : isFloat(element) ? b.scalar(element, std::nan(""))
                                  : b.identity(ScalarOp::Min, x.data);
  x.data = b.mask(x, resolveAxis(op.getAxis(), rankOf(op.getX())), last);
  return repeat(b, op, x);
}

static Value padMatmul(Padding &b, MatmulOp op, Operands operands) {
  Sizes result = sizesOf(op.getResult());
  int64_t matrices = (rankOf(op.getA()) > 1) + (rankOf(op.getB()) > 1);
  b.alignBroadcast(operands, ArrayRef(result).drop_back(matrices), 2);
  if (b.failed())
    return operands[0].data;

  auto &left = operands[0];
  auto &right = operands[1];
  int64_t columns = rankOf(left.data) - 1;
  int64_t rows = std::max<int64_t>(rankOf(right.data) - 2, 0);
  Size depth = unifySizes(left.sizes[columns], right.sizes[rows]).value_or(0);
  int64_t length = depth.isFixed() ? depth.highest()
                                   : std::min(shapeOf(left.data)[columns],
                                              shapeOf(right.data)[rows]);
  // Both, since 0 times NaN is NaN.
  for (auto [x, axis] : {std::pair(&left, columns), {&right, rows}}) {
    b.align(*x, axis, depth, length);
    x->data = b.mask(*x, axis, b.identity(ScalarOp::Add, x->data));
  }
  return repeat(b, op, operands);
}

template <typename Op>
static Value padWindows(Padding &b, Op op, Operands operands) {
  constexpr bool isTransposed = std::is_same_v<Op, ConvTransposeOp>;
  Padded &x = operands[0];
  Window window = op.getGeometry();
  if constexpr (isTransposed || std::is_same_v<Op, ConvOp>) {
    ArrayRef<int64_t> filter = shapeOf(op.getW());
    int64_t channels = isTransposed ? filter[0] : filter[1] * op.getGroups();
    b.align(x, window.channelAxis(), channels, channels);
  }
  ScalarOp combiner = isa<MaxPoolOp>(op) ? ScalarOp::Max : ScalarOp::Add;
  for (int64_t i = 0; i < window.rank(); ++i) {
    int64_t axis = window.spatialAxis(i);
    const Size &size = x.sizes[axis];
    if (!isTransposed)
      b.requireAtMost(window.span(i), size + window.low[i] + window.high[i]);
    x.data = b.fitAxis(x.data, axis, size.highest());
    // Winograd's transforms mix neighbouring windows.
    if (isTransposed || window.high[i] > 0 ||
        (isa<ConvOp>(op) && window.sizes[i] > 1))
      x.data = b.mask(x, axis, b.identity(combiner, x.data));
  }
  return repeat(b, op, operands);
}

static Value padTrees(Padding &b, TreeEnsembleOp op, Operands operands) {
  if (!operands[0].sizes[1].isFixed() || isVarying(operands[1].sizes) ||
      isVarying(operands[2].sizes))
    b.fail("'tree_ensemble' expects only the number of rows to vary");
  return repeat(b, op, operands);
}

Value padArithmetic(Padding &b, Operation *op, Operands operands) {
  if (cast<TensorOp>(op).getFusionKind() == FusionKind::Elementwise)
    return padElementwise(b, op, operands);
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case([&](ReduceOp op) { return padReduction(b, op, operands[0]); })
      .Case([&](SoftmaxOp op) {
        Padded &x = operands[0];
        x.data = b.mask(x, resolveAxis(op.getAxis(), rankOf(x.data)),
                        b.identity(ScalarOp::Max, x.data));
        return repeat(b, op, x);
      })
      .Case<CumsumOp, CumprodOp>(
          [&](auto op) { return repeat(b, op, operands); })
      .Case([&](ArgsortOp op) { return padArgsort(b, op, operands[0]); })
      .Case([&](MatmulOp op) { return padMatmul(b, op, operands); })
      .Case<ConvOp, ConvTransposeOp, MaxPoolOp, SumPoolOp>(
          [&](auto op) { return padWindows(b, op, operands); })
      .Case([&](TreeEnsembleOp op) { return padTrees(b, op, operands); })
      .Default(Value());
}

} // namespace gcomp
