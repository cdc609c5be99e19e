//===- MergeProducts.cpp - Products of one input become one ---------------===//

#include "CostModel.h"
#include "Lower/Rewriting.h"

#include "gcomp/Codegen/Passes.h"
#include "gcomp/Dialect/Graph/HeldWeights.h"
#include "gcomp/Support/Remarks.h"

#include "llvm/ADT/MapVector.h"

namespace gcomp {
#define GEN_PASS_DEF_MERGEPRODUCTS
#include "gcomp/Codegen/Passes.h.inc"
} // namespace gcomp

using namespace mlir;
using namespace gcomp;
using namespace gcomp::graph;
using llvm::divideCeilSigned;

/// Loading a vector, finishing it and storing it in a kernel of its own.
constexpr int64_t passSlots = 4;

/// Like ops, one for each sibling.
using Layer = SmallVector<Operation *>;

static int64_t columnsOf(Operation *op) {
  return shapeOf(op->getResult(0)).back();
}

/// The axis of the weights that gives the last of the result, if `op` is a
/// product with constant weights.
static std::optional<int64_t> columnAxisOf(Operation *op) {
  auto conv = dyn_cast<ConvOp>(op);
  if (!isa<MatmulOp>(op) &&
      !(conv && conv.getGroups() == 1 && conv.getChannelsLast()))
    return std::nullopt;
  Value weights = op->getOperand(1);
  std::optional<HostTensor> data = getConstant(weights);
  if (!data || data->isSplat() || countOf(op->getResult(0)) == 0 ||
      countOf(weights) == 0 || (!conv && rankOf(weights) != 2))
    return std::nullopt;
  return conv ? 0 : 1;
}

/// Whether `constant` has at most one value for each column.
static bool isPerColumn(Value constant) {
  return getConstant(constant) &&
         (rankOf(constant) == 0 ||
          countOf(constant) == shapeOf(constant).back());
}

/// The users of `last`, if all do the same to it, with constants for each
/// column.
static std::optional<Layer> nextLayer(const Layer &last) {
  Layer next;
  for (Operation *op : last) {
    if (!op->hasOneUse())
      return std::nullopt;
    Operation *user = *op->user_begin();
    Operation *first = next.empty() ? user : next.front();
    if (!isa<ElementwiseOp>(user) || user->getName() != first->getName() ||
        user->getAttrDictionary() != first->getAttrDictionary() ||
        user->getBlock() != op->getBlock() ||
        user->getResult(0).getType() != op->getResult(0).getType() ||
        op->use_begin()->getOperandNumber() !=
            last.front()->use_begin()->getOperandNumber())
      return std::nullopt;
    for (Value operand : user->getOperands())
      if (operand != op->getResult(0) && !isPerColumn(operand))
        return std::nullopt;
    next.push_back(user);
  }
  return next;
}

/// Whether a part of the merged result could not be read where it lies.
static bool needsPass(Operation *op) {
  return llvm::any_of(op->getUsers(), [](Operation *user) {
    return isa<ReshapeOp, TransposeOp>(user) ? needsPass(user)
                                             : !isa<MatmulOp, ConcatOp>(user);
  });
}

/// Weighs one row, so that entries and CPUs which share weights all choose
/// alike.
static bool isWorthMerging(const Layer &products, const Layer &ends,
                           const CostModel &costs) {
  Value weights = products.front()->getOperand(1);
  int64_t lanes = costs.storedLanes(elementOf(weights));
  int64_t depth = countOf(weights) / columnsOf(products.front());
  int64_t apart = 0;
  int64_t columns = 0;
  int64_t passes = 0;
  for (Operation *end : ends) {
    int64_t vectors = divideCeilSigned(columnsOf(end), lanes);
    apart += vectors * depth;
    columns += columnsOf(end);
    passes += needsPass(end) ? vectors * passSlots : 0;
  }
  return divideCeilSigned(columns, lanes) * depth + passes <= apart;
}

namespace {
class Merger {
public:
  explicit Merger(ModuleOp module) : weights(module) {}

  void merge(ArrayRef<Layer> layers);

private:
  Value joinOperands(GraphBuilder &b, const Layer &layer, unsigned position);

  HeldWeights weights;
};
} // namespace

Value Merger::joinOperands(GraphBuilder &b, const Layer &layer,
                           unsigned position) {
  std::optional<int64_t> axis = columnAxisOf(layer.front());
  auto constantOf = [&](Operation *op) {
    return op->getOperand(position).getDefiningOp<ConstantOp>();
  };
  ConstantOp first = constantOf(layer.front());
  if (!axis && rankOf(first) == 0 && llvm::all_of(layer, [&](Operation *op) {
        return constantOf(op).getValue() == first.getValue();
      }))
    return b.clone(*first)->getResult(0);
  SmallVector<Value> parts;
  for (Operation *op : layer) {
    // A copy, as the constant may come after the first sibling.
    Value part = b.clone(*constantOf(op))->getResult(0);
    parts.push_back(
        axis ? part
             : b.broadcast(b.reshape(part, countOf(part)), columnsOf(op)));
  }
  return foldConstant(b, b.concat(parts, axis.value_or(0)), weights);
}

void Merger::merge(ArrayRef<Layer> layers) {
  Operation *first = layers.front().front();
  GraphBuilder b(first);
  b.setListener(&weights);
  Value merged = first->getOperand(0);
  Value replaced = merged;
  for (const Layer &layer : layers) {
    Operation *op = layer.front();
    b.setLoc(b.getFusedLoc(
        llvm::map_to_vector(layer, std::mem_fn(&Operation::getLoc))));
    SmallVector<Value> operands;
    for (auto [i, operand] : llvm::enumerate(op->getOperands()))
      operands.push_back(operand == replaced ? merged
                                             : joinOperands(b, layer, i));
    merged = b.apply(op->getName().stripDialect(), operands, op->getAttrs());
    replaced = op->getResult(0);
  }
  remarkDone(first->getLoc(), "merge-products",
             "{0} products of one input become one", layers.front().size());

  int64_t start = 0;
  for (Operation *end : layers.back()) {
    b.setLoc(end->getLoc());
    end->getResult(0).replaceAllUsesWith(
        b.sliceAxis(merged, rankOf(merged) - 1, start, columnsOf(end)));
    start += columnsOf(end);
  }
  for (Operation *end : layers.back())
    weights.eraseIfUnused(end->getResult(0));
}

/// The products that differ only in their columns, each group in program order.
static SmallVector<Layer> findSiblings(ModuleOp module) {
  llvm::MapVector<std::tuple<Block *, Value, Attribute, Type>, Layer> groups;
  module.walk([&](Operation *op) {
    std::optional<int64_t> axis = columnAxisOf(op);
    if (!axis || getConstant(op->getOperand(0)))
      return;
    Shape column(shapeOf(op->getOperand(1)));
    column[*axis] = 1;
    groups[{op->getBlock(), op->getOperand(0), op->getAttrDictionary(),
            typeOf(op->getOperand(1)).clone(column)}]
        .push_back(op);
  });
  SmallVector<Layer> siblings;
  for (auto &[key, group] : groups)
    if (group.size() > 1)
      siblings.push_back(std::move(group));
  return siblings;
}

/// Whether the merged result and its weights stay within the size limit.
static bool fitsLimits(const Layer &products) {
  int64_t count = 0;
  for (Operation *op : products)
    count += countOf(op->getResult(0)) + countOf(op->getOperand(1));
  return count <= maxElements;
}

namespace {
struct MergeProducts : gcomp::impl::MergeProductsBase<MergeProducts> {
  using Base::Base;

  void runOnOperation() override {
    CostModel costs(*machine);
    Merger merger(getOperation());
    for (const Layer &products : findSiblings(getOperation())) {
      SmallVector<Layer> layers = {products};
      while (std::optional<Layer> next = nextLayer(layers.back()))
        layers.push_back(*next);
      if (fitsLimits(products) &&
          isWorthMerging(products, layers.back(), costs))
        merger.merge(layers);
    }
  }
};
} // namespace
