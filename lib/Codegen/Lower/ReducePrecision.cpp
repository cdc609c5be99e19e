//===- ReducePrecision.cpp - Rounds the operands of products --------------===//

#include "Lower/Rewriting.h"

#include "gcomp/Codegen/Passes.h"
#include "gcomp/Dialect/Graph/ElementwiseOps.h"
#include "gcomp/Dialect/Graph/Evaluator.h"
#include "gcomp/Dialect/Graph/HeldWeights.h"
#include "gcomp/Dialect/Graph/Quantize.h"
#include "gcomp/Support/Remarks.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SmallVectorExtras.h"

#include <cmath>

namespace gcomp {
#define GEN_PASS_DEF_REDUCEPRECISION
#include "gcomp/Codegen/Passes.h.inc"
} // namespace gcomp

using namespace mlir;
using namespace gcomp;
using namespace gcomp::exec;
using namespace gcomp::graph;

/// Along k, the 4-bit weights that share a scale.
constexpr int64_t int4Block = 32;
/// With fewer weights, rounding the input takes longer than the product.
constexpr int64_t minWeights = 1024;

static void remarkKept(Operation *op, const char *reason) {
  remarkMissed(op->getLoc(), "reduce-precision",
               "'{0}' keeps its precision: {1}", op->getName().stripDialect(),
               reason);
}

/// The f32 elements of `value`, if it is a float constant that is at most moved
/// and cast.
static std::optional<HostTensor> readWeights(Value value) {
  Value source = value;
  while (isa_and_nonnull<ReshapeOp, TransposeOp, SliceOp, CastOp>(
      source.getDefiningOp()))
    source = source.getDefiningOp()->getOperand(0);
  if (!getConstant(source) || !isFloat(elementOf(source)) ||
      !isFloat(elementOf(value)) || elementOf(value).isF64())
    return std::nullopt;
  GraphBuilder b(value.getLoc(), value.getContext());
  b.setInsertionPointAfterValue(value);
  Value wide = widen(b, value);
  std::optional<HostTensor> data = Evaluator().evaluate(wide);
  if (wide != value)
    wide.getDefiningOp()->erase();
  return data ? std::optional(data->expand()) : data;
}

/// Writes the codes of one block, from `lowest` to `highest`, and gives its
/// scale.
static float quantizeBlock(ArrayRef<float> values, char *codes, float lowest,
                           float highest) {
  // The weight of the largest magnitude gets the code of the largest.
  float extreme = *llvm::max_element(
      values, [](float a, float b) { return std::abs(a) < std::abs(b); });
  double factor = extreme == 0 ? 0 : static_cast<double>(lowest) / extreme;
  double along = 0;
  double squares = 0;
  for (auto [i, value] : llvm::enumerate(values)) {
    double code =
        std::clamp<double>(std::rint(value * factor), lowest, highest);
    codes[i] = static_cast<char>(static_cast<int>(code));
    along += code * value;
    squares += code * code;
  }
  // The scale with the least squared error, for these codes.
  return squares == 0 ? 0 : static_cast<float>(along / squares);
}

namespace {
/// A matrix of `[n, k]` in fewer bits.
struct Reduced {
  HostTensor values;
  /// `[n, blocks, 1]`, for integers of `[n, blocks, size]`.
  std::optional<HostTensor> scales;

  /// As a tensor of f32.
  Value build(GraphBuilder &b, ArrayRef<int64_t> shape) const {
    Value stored = b.constant(values);
    return b.reshape(scales ? dequantize(b, stored, {}, b.constant(*scales))
                            : b.cast(stored, b.getF32Type()),
                     shape);
  }
};
} // namespace

/// Nothing if a weight is not finite.
static std::optional<Reduced> quantize(const HostTensor &matrix,
                                       bool inNibbles) {
  int64_t n = matrix.getShape()[0];
  int64_t k = matrix.getShape()[1];
  int64_t block = inNibbles ? int4Block : k;
  float highest = inNibbles ? 7 : INT8_MAX;
  float lowest = inNibbles ? -8 : -highest;
  SmallVector<double> scales;
  SmallVector<float> values(block);
  bool isFinite = true;
  auto fill = [&](MutableArrayRef<char> codes) {
    for (int64_t i = 0; i < n * k && isFinite; i += block) {
      std::memcpy(values.data(), &matrix.getBytes()[i * sizeof(float)],
                  values.size_in_bytes());
      isFinite = llvm::all_of(values, [](float x) { return std::isfinite(x); });
      if (isFinite)
        scales.push_back(quantizeBlock(values, &codes[i], lowest, highest));
    }
  };
  Type byte = IntegerType::get(matrix.getType().getContext(), CHAR_BIT);
  HostTensor codes = HostTensor::create(
      RankedTensorType::get({n, k / block, block}, byte), fill);
  if (!isFinite)
    return std::nullopt;
  return Reduced{codes, HostTensor::ofFloats(
                            matrix.getType().clone({n, k / block, 1}), scales)};
}

namespace {
class Reducer {
public:
  Reducer(ModuleOp module, StringRef precision);

  /// Products of one kind that share their weights.
  void reduceAll(ArrayRef<Operation *> products);

private:
  std::optional<Reduced> reduce(Operation *product, const HostTensor &matrix,
                                bool isTied);
  /// The gathers from a table with the rows of `matrix`.
  SmallVector<GatherOp> findTied(const HostTensor &matrix);

  StringRef precision;
  HeldWeights weights;
  SmallVector<GatherOp> lookups;
};
} // namespace

Reducer::Reducer(ModuleOp module, StringRef precision)
    : precision(precision), weights(module) {
  module.walk([&](GatherOp op) {
    if (!getConstant(op.getIndices()))
      lookups.push_back(op);
  });
}

std::optional<Reduced> Reducer::reduce(Operation *product,
                                       const HostTensor &matrix, bool isTied) {
  auto keep = [&](const char *reason) {
    remarkKept(product, reason);
    return std::nullopt;
  };
  if (matrix.size() < minWeights)
    return keep("it has too few weights to gain by less");
  if (isa<ConvOp>(product) && shapeOf(product->getOperand(1))[1] == 1)
    return keep("it reads one channel at a time");
  if (precision == "bf16") {
    GraphBuilder b(product);
    b.setListener(&weights);
    Value cast =
        b.cast(b.splat(b.getF32Type(), matrix.getShape(), 0), b.getBF16Type());
    std::optional<HostTensor> rounded =
        evaluateOp(cast.getDefiningOp(), matrix);
    weights.eraseIfUnused(cast);
    return rounded ? std::optional(Reduced{*rounded, {}}) : std::nullopt;
  }
  if (isa<ConvOp>(product))
    return keep("an image has no rows to scale; quantise the model instead");
  bool inNibbles =
      precision == "int4" && !isTied && matrix.getShape()[1] % int4Block == 0;
  std::optional<Reduced> reduced = quantize(matrix, inNibbles);
  return reduced ? reduced : keep("some of its weights are not finite");
}

SmallVector<GatherOp> Reducer::findTied(const HostTensor &matrix) {
  return llvm::filter_to_vector(lookups, [&](GatherOp op) {
    if (shapeOf(op.getData()) != matrix.getShape())
      return false;
    std::optional<HostTensor> table = readWeights(op.getData());
    return table && table->getBytes() == matrix.getBytes();
  });
}

void Reducer::reduceAll(ArrayRef<Operation *> products) {
  Value wide = products.front()->getOperand(1);
  Shape shape(shapeOf(wide));
  bool isMatmul = isa<MatmulOp>(products.front());
  std::optional<HostTensor> matrix = readWeights(wide);
  if (!matrix || matrix->size() == 0)
    return;
  if (isa<ConvTransposeOp>(products.front()) || (isMatmul && shape.size() != 2))
    return remarkKept(products.front(), "its weights are not one matrix");
  if (isMatmul) {
    matrix = copyView(*matrix, StridedMap::transpose(shape, {1, 0}));
    std::swap(shape[0], shape[1]);
  }
  matrix = matrix->reshape({shape[0], matrix->size() / shape[0]});
  // A tied matrix gives logits, of which small differences count, from an input
  // with outliers. It keeps 8 bits, and that input is not rounded.
  SmallVector<GatherOp> tied = findTied(*matrix);
  std::optional<Reduced> reduced =
      reduce(products.front(), *matrix, !tied.empty());
  if (!reduced)
    return;
  for (GatherOp op : tied) {
    GraphBuilder b(op);
    b.setListener(&weights);
    Value table = op.getData();
    op.getDataMutable().assign(
        b.cast(reduced->build(b, shapeOf(table)), elementOf(table)));
    weights.eraseIfUnused(table);
  }

  GraphBuilder shared(wide.getLoc(), wide.getContext());
  shared.setListener(&weights);
  shared.setInsertionPointAfterValue(wide);
  Value narrow = reduced->build(shared, shape);
  if (isMatmul)
    narrow = shared.transpose(narrow, {1, 0});
  for (Operation *op : products) {
    GraphBuilder b(op);
    Value result = op->getResult(0);
    result.replaceAllUsesWith(computeWide(b, op->getOperand(0), [&](Value x) {
      if (reduced->scales && tied.empty())
        x = roundToBytes(b, x, reduced->values.getShape().back());
      return b.apply(op->getName().stripDialect(), {x, narrow}, op->getAttrs());
    }));
    weights.eraseIfUnused(result);
  }
}

namespace {
struct ReducePrecision : gcomp::impl::ReducePrecisionBase<ReducePrecision> {
  using Base::Base;

  void runOnOperation() override {
    llvm::MapVector<std::pair<Value, OperationName>, SmallVector<Operation *>>
        groups;
    getOperation().walk([&](Operation *op) {
      if (isa<MatmulOp, ConvOp, ConvTransposeOp>(op))
        groups[{op->getOperand(1), op->getName()}].push_back(op);
    });
    Reducer reducer(getOperation(), precision);
    for (auto &[key, products] : groups)
      reducer.reduceAll(products);
  }
};
} // namespace
