//===- NarrowProducts.cpp - Integer products of 16-bit operands -----------===//
//
// A quantised layer arrives as a product of i32 whose operands are bytes less
// their zero points. Those fit 16 bits, of which some CPUs multiply twice as
// many at once, exactly.
//
//===----------------------------------------------------------------------===//

#include "CostModel.h"

#include "gcomp/Codegen/Passes.h"
#include "gcomp/Dialect/Graph/ElementwiseOps.h"
#include "gcomp/Dialect/Graph/Evaluator.h"
#include "gcomp/Dialect/Graph/GraphBuilder.h"
#include "gcomp/Dialect/Graph/HeldWeights.h"

namespace gcomp {
#define GEN_PASS_DEF_NARROWPRODUCTS
#include "gcomp/Codegen/Passes.h.inc"
} // namespace gcomp

using namespace mlir;
using namespace gcomp;
using namespace gcomp::exec;
using namespace gcomp::graph;

/// From a product to its bytes lie a few views, a pad and a subtraction.
constexpr int maxDepth = 8;
/// Stands for any magnitude that does not fit.
constexpr int64_t tooLarge = int64_t{INT16_MAX} + 1;

/// Whether `op` only moves the elements of its operands.
static bool moves(Operation *op) {
  return isa_and_nonnull<ViewOp, CopyOp, PadOp>(op);
}

namespace {
class Narrower {
public:
  explicit Narrower(ModuleOp module) : weights(module) {}

  void narrowOperands(ContractionOp product);

private:
  /// A bound on the magnitude of an i32 tensor's elements.
  int64_t magnitudeOf(Value value, int depth = maxDepth);
  Value narrow(GraphBuilder &b, Value value);

  HeldWeights weights;
  DenseMap<Attribute, int64_t> magnitudes;
};
} // namespace

int64_t Narrower::magnitudeOf(Value value, int depth) {
  Operation *op = value.getDefiningOp();
  if (!op || depth == 0)
    return tooLarge;
  if (auto constant = dyn_cast<ConstantOp>(op)) {
    auto [entry, isNew] = magnitudes.try_emplace(constant.getValue(), 0);
    HostTensor data = HostTensor::of(constant.getValue());
    for (int64_t i = 0, count = data.isSplat() ? 1 : data.size();
         isNew && i < count; ++i)
      entry->second = std::max(entry->second, std::abs(data.getInt(i)));
    return entry->second;
  }
  if (auto cast = dyn_cast<CastOp>(op))
    return elementBytes(elementOf(cast.getX())) == 1 ? UINT8_MAX : tooLarge;
  if (!moves(op) && !isa<AddOp, SubOp>(op))
    return tooLarge;
  int64_t bound = 0;
  for (Value operand : op->getOperands()) {
    int64_t own = magnitudeOf(operand, depth - 1);
    bound = moves(op) ? std::max(bound, own) : bound + own;
  }
  return bound;
}

/// The cast goes beneath the ops that move elements, so that each is cast once.
Value Narrower::narrow(GraphBuilder &b, Value value) {
  Operation *op = value.getDefiningOp();
  Type element = b.getI16Type();
  if (moves(op)) {
    auto operands = llvm::map_to_vector(op->getOperands(),
                                        [&](Value x) { return narrow(b, x); });
    Operation *copy = b.clone(*op);
    copy->setOperands(operands);
    copy->getResult(0).setType(typeOf(value).clone(element));
    return copy->getResult(0);
  }
  Value cast = b.cast(value, element);
  std::optional<HostTensor> data = getConstant(value);
  if (data)
    data = evaluateOp(cast.getDefiningOp(), *data);
  if (!data)
    return cast;
  cast.getDefiningOp()->erase();
  return b.constant(*data);
}

void Narrower::narrowOperands(ContractionOp product) {
  if (llvm::any_of(product->getOperands(),
                   [&](Value x) { return magnitudeOf(x) >= tooLarge; }))
    return;
  GraphBuilder b(product);
  b.setListener(&weights);
  for (OpOperand &operand : product->getOpOperands()) {
    Value wide = operand.get();
    operand.set(narrow(b, wide));
    weights.eraseIfUnused(wide);
  }
}

/// Whether the tiles could take two steps of k at once: packed weights on the
/// right, and pairs that lie side by side on the left.
static bool canPair(ContractionOp product, const CostModel &costs) {
  Value right = product.getRight();
  while (auto view = right.getDefiningOp<ViewOp>())
    right = view.getSource();
  auto left = product.getLeft().getDefiningOp<ViewOp>();
  return llvm::all_of(
             product->getOperands(),
             [](Value x) { return elementOf(x).isSignlessInteger(32); }) &&
         getConstant(right) && costs.multipliesPairs(product) &&
         (!left || (left.getMap().innerStride() == 1 &&
                    left.getMap().innerSize() % 2 == 0));
}

namespace {
struct NarrowProducts : gcomp::impl::NarrowProductsBase<NarrowProducts> {
  using Base::Base;

  void runOnOperation() override {
    CostModel costs(*machine);
    Narrower narrower(getOperation());
    getOperation().walk([&](ContractionOp product) {
      if (canPair(product, costs))
        narrower.narrowOperands(product);
    });
  }
};
} // namespace
