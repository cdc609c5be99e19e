//===- RowBlocks.cpp - Gradients of wide chains, block by block -----------===//
//
// A chain is traced back from its exit, an op that is much smaller than an
// operand. Each value on the way has the rows on one axis, which may hold them
// several times over where a reshape has merged it with those before it.
//
//===----------------------------------------------------------------------===//

#include "RowBlocks.h"

#include "Activity.h"
#include "Bodies.h"

#include "gcomp/Dialect/Graph/ElementwiseOps.h"
#include "gcomp/Dialect/Graph/TensorOps.h"
#include "gcomp/Support/Remarks.h"
#include "gcomp/Transforms/Functions.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

#include <numeric>

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

/// Below this, a value is cheaper to keep than to compute again.
constexpr int64_t minWideBytes = int64_t{8} << 20;
/// How many times its inputs and output together a chain's widest value must
/// be. The hidden layer of a transformer's MLP, at 2, is not worth the work.
constexpr int64_t minRatio = 4;
/// A smaller block would spend its time on starting kernels.
constexpr int64_t minBlockBytes = int64_t{1} << 20;
/// Rows in a block are a multiple of this, which suits vectors and tiles.
constexpr int64_t rowMultiple = 16;
/// These bound the recursion. The second is the number of ops from a wide value
/// to a statistic of its rows, such as the inverse of a deviation.
constexpr size_t maxChainOps = 256;
constexpr int maxStatisticDepth = 6;

/// The axis of an operand that every block reads all of.
constexpr int64_t whole = -1;

/// The axis of `x` that broadcasting lines up with `axis` of `result`.
static int64_t alignAxis(Value x, Value result, int64_t axis) {
  axis -= rankOf(result) - rankOf(x);
  return axis < 0 || shapeOf(x)[axis] == 1 ? whole : axis;
}

static std::optional<Shape> findReshapedAxis(ReshapeOp op, int64_t axis) {
  ArrayRef<int64_t> shape = shapeOf(op.getX());
  int64_t stride = product(shapeOf(op).drop_front(axis + 1));
  for (int64_t i = 0; i < std::ssize(shape); ++i)
    if (shape[i] > 1 && product(shape.drop_front(i + 1)) == stride)
      return Shape{i};
  return std::nullopt;
}

/// For each operand, the axis that a block along `axis` of the result reads
/// just that block of. None if `op` does not work that way.
static std::optional<Shape> findOperandAxes(Operation *op, int64_t axis) {
  Value result = op->getResult(0);
  auto aligned = [&] {
    return Shape(llvm::map_range(op->getOperands(), [&](Value operand) {
      return alignAxis(operand, result, axis);
    }));
  };
  if (isa<ElementwiseOp, BroadcastOp>(op))
    return aligned();
  if (auto reshape = dyn_cast<ReshapeOp>(op))
    return findReshapedAxis(reshape, axis);
  if (auto transpose = dyn_cast<TransposeOp>(op))
    return Shape{transpose.getPermutation()[axis]};
  if (auto softmax = dyn_cast<SoftmaxOp>(op);
      softmax && resolveAxis(softmax.getAxis(), rankOf(result)) != axis)
    return Shape{axis};
  if (auto reduce = dyn_cast<ReduceOp>(op)) {
    SmallVector<int64_t> reduced = reduce.getReducedAxes();
    llvm::sort(reduced);
    if (rankOf(result) < rankOf(op->getOperand(0)))
      for (int64_t gone : reduced)
        axis += gone <= axis ? 1 : 0;
    return Shape{axis};
  }
  if (auto matmul = dyn_cast<MatmulOp>(op);
      matmul && rankOf(matmul.getA()) > 1) {
    if (rankOf(matmul.getB()) == 1)
      return Shape{axis, whole};
    Shape axes = aligned();
    if (int64_t fromEnd = rankOf(result) - axis; fromEnd <= 2)
      axes[fromEnd - 1] = whole;
    return axes;
  }
  return std::nullopt;
}

static Value widestOperand(Operation *op) {
  return *llvm::max_element(op->getOperands(), [](Value a, Value b) {
    return countOf(a) < countOf(b);
  });
}

static bool isExit(Operation *op) {
  if (!isa<MatmulOp, ReduceOp>(op))
    return false;
  Value wide = widestOperand(op);
  return tensorBytes(wide.getType()) >= minWideBytes &&
         countOf(wide) / minRatio >= countOf(op->getResult(0));
}

namespace {

class Chain {
public:
  Chain(Operation *exit, int64_t axis, const DenseSet<Value> &active,
        ValueRange inputs)
      : exit(exit->getResult(0)), exitAxis(axis), active(active),
        inputs(inputs), widest(widestOperand(exit)),
        length(shapeOf(this->exit)[axis]) {
    if (length > 1)
      trace(this->exit, axis);
  }

  /// The rows that blocks can be made of; 1 if there should be no loop.
  int64_t getLength() const {
    return savesMemory() && !losesMask() ? length : 1;
  }
  /// The values that no gradient passes through once there is a loop.
  ArrayRef<Value> getInner() const { return inner.getArrayRef(); }
  /// Builds a loop that gives the same as the exit.
  Value roll(GraphBuilder &b);

private:
  using Cut = std::pair<Value, int64_t>;

  void trace(Value value, int64_t axis);
  bool belongs(Value value) const;
  bool isStatistic(Value value, int depth) const;
  /// The elements of the output, and of the inputs that get a gradient.
  int64_t countEdges() const;
  bool savesMemory() const;
  bool losesMask() const;
  void chooseRows();

  /// Three axes for `cut`: all before its rows, `size` of them, and all after.
  Shape splitShape(Cut cut, int64_t size) const;
  Shape blockShape(Cut cut) const;
  Value buildBlock(GraphBuilder &b, Cut cut, Value start);

  Value exit;
  int64_t exitAxis;
  const DenseSet<Value> &active;
  ValueRange inputs;
  Value widest;
  int64_t length;
  int64_t rows = 0;
  /// For each value that the loop computes, the axes of its operands.
  DenseMap<Cut, Shape> operandAxes;
  SetVector<Value> inner;
  SetVector<Cut> leaves;
  DenseMap<Cut, Value> blocks;
};

} // namespace

/// Whether `value` follows in a few cheap steps from an active one of the
/// chain.
bool Chain::isStatistic(Value value, int depth) const {
  Operation *op = value.getDefiningOp();
  return depth > 0 && isa_and_present<ElementwiseOp, ReduceOp, ReshapeOp>(op) &&
         llvm::any_of(op->getOperands(), [&](Value operand) {
           return (inner.contains(operand) && active.contains(operand)) ||
                  isStatistic(operand, depth - 1);
         });
}

bool Chain::belongs(Value value) const {
  Operation *op = value.getDefiningOp();
  if (!op || op->getBlock() != exit.getDefiningOp()->getBlock() ||
      op->getNumResults() != 1 || llvm::is_contained(inputs, value) ||
      operandAxes.size() >= maxChainOps)
    return false;
  // A mask lacks the heads of what it masks, and is still too large to keep.
  bool isWide = active.contains(value)
                    ? countOf(value) >= countOf(widest) / minRatio
                    : countOf(value) > countOf(exit);
  return value == exit || isWide || isStatistic(value, maxStatisticDepth);
}

void Chain::trace(Value value, int64_t axis) {
  if (operandAxes.contains({value, axis}))
    return;
  std::optional<Shape> axes;
  if (axis != whole) {
    length = std::gcd(length, shapeOf(value)[axis]);
    if (belongs(value))
      axes = findOperandAxes(value.getDefiningOp(), axis);
  }
  if (!axes) {
    leaves.insert({value, axis});
    return;
  }
  operandAxes[{value, axis}] = *axes;
  inner.insert(value);
  // The widest first, so that statistics of it are known as such.
  SmallVector<Cut> operands;
  for (auto [operand, along] :
       llvm::zip(value.getDefiningOp()->getOperands(), *axes))
    operands.emplace_back(operand, along);
  llvm::sort(operands,
             [](Cut a, Cut b) { return countOf(a.first) > countOf(b.first); });
  for (auto [operand, along] : operands)
    trace(operand, along);
}

int64_t Chain::countEdges() const {
  int64_t count = countOf(exit);
  for (auto [leaf, axis] : leaves)
    count += active.contains(leaf) ? countOf(leaf) : 0;
  return count;
}

bool Chain::savesMemory() const {
  auto isActive = [&](Value value) { return active.contains(value); };
  // Any other way for the gradient would need the wide values after all.
  auto leadsOutside = [&](Operation *user) {
    return user->getNumResults() == 0 ||
           (llvm::any_of(user->getResults(), isActive) &&
            !inner.contains(user->getResult(0)));
  };
  return inner.contains(widest) && isActive(widest) &&
         countEdges() <= countOf(widest) / minRatio &&
         llvm::none_of(leaves,
                       [&](Cut leaf) {
                         return isActive(leaf.first) &&
                                inner.contains(leaf.first);
                       }) &&
         llvm::none_of(llvm::drop_begin(inner), [&](Value value) {
           return isActive(value) &&
                  llvm::any_of(value.getUsers(), leadsOutside);
         });
}

/// Whether a `select` in the chain hides the slope of an elementwise op before
/// the chain, which may be infinite. Its zeros would leave a loop as plain
/// numbers, and no longer as a `Masked` gradient.
bool Chain::losesMask() const {
  return llvm::any_of(inner, [&](Value value) {
    auto select = value.getDefiningOp<SelectOp>();
    if (!select)
      return false;
    SetVector<Value> hidden;
    hidden.insert(value);
    for (size_t i = 0; i < hidden.size(); ++i) {
      Value x = hidden[i];
      if (!active.contains(x) || !x.getDefiningOp<ElementwiseOp>() ||
          broadcastShapes(shapeOf(select.getCond()), shapeOf(x)) !=
              Shape(shapeOf(x)))
        continue;
      if (!inner.contains(x))
        return true;
      hidden.insert_range(x.getDefiningOp()->getOperands());
    }
    return false;
  });
}

/// Each trip also reads the whole inputs and adds to their gradients. Blocks of
/// about their size hide that, and keep the memory in proportion to them.
void Chain::chooseRows() {
  int64_t trips = std::min(2 * countOf(widest) / countEdges(),
                           tensorBytes(widest.getType()) / minBlockBytes);
  rows = llvm::divideCeilSigned(length, trips);
  if (rows > rowMultiple)
    rows = llvm::divideCeilSigned(rows, rowMultiple) * rowMultiple;
}

Shape Chain::splitShape(Cut cut, int64_t size) const {
  int64_t stride = product(shapeOf(cut.first).drop_front(cut.second + 1));
  return {countOf(cut.first) / length / stride, size, stride};
}

Shape Chain::blockShape(Cut cut) const {
  Shape shape(shapeOf(cut.first));
  shape[cut.second] = shape[cut.second] / length * rows;
  return shape;
}

Value Chain::buildBlock(GraphBuilder &b, Cut cut, Value start) {
  if (Value known = blocks.lookup(cut))
    return known;
  auto [value, axis] = cut;
  auto axes = operandAxes.find(cut);
  if (axes == operandAxes.end()) {
    Value zero = b.index(0);
    Value block = b.dynamicSlice(b.reshape(value, splitShape(cut, length)),
                                 {zero, start, zero}, splitShape(cut, rows));
    return blocks[cut] = b.reshape(block, blockShape(cut));
  }

  Operation *op = value.getDefiningOp();
  SmallVector<Value> operands;
  for (auto [operand, along] : llvm::zip(op->getOperands(), axes->second))
    operands.push_back(buildBlock(b, {operand, along}, start));
  NamedAttrList attributes(op->getAttrs());
  if (isa<ReshapeOp, BroadcastOp>(op))
    attributes.set("shape", b.getDenseI64ArrayAttr(blockShape(cut)));
  b.setLoc(op->getLoc());
  return blocks[cut] = b.apply(op->getName().stripDialect(), operands,
                               attributes.getAttrs());
}

Value Chain::roll(GraphBuilder &b) {
  chooseRows();
  // The gradient of a whole input is summed over the trips, in f32 at least.
  SmallVector<std::pair<Value, Value>> wholes;
  for (auto [leaf, axis] : leaves)
    if (axis == whole)
      wholes.emplace_back(leaf, isHalf(elementOf(leaf)) && active.contains(leaf)
                                    ? b.cast(leaf, b.getF32Type())
                                    : leaf);

  Cut result = {exit, exitAxis};
  int64_t trips = llvm::divideCeilSigned(length, rows);
  Value empty = b.splat(elementOf(exit), splitShape(result, length), 0);
  ForOp loop = buildLoop(b, trips, empty, [&](Value trip, ValueRange carried) {
    for (auto [leaf, widened] : wholes)
      blocks[{leaf, whole}] = b.cast(widened, elementOf(leaf));
    // The last block overlaps the one before. It overwrites the rows that they
    // share, so only its own copy of them gets a gradient.
    Value start = b.min(b.mul(trip, rows), length - rows);
    Value block =
        b.reshape(buildBlock(b, result, start), splitShape(result, rows));
    Value zero = b.index(0);
    return SmallVector<Value>{
        b.dynamicUpdateSlice(carried.front(), block, {zero, start, zero})};
  });
  loop->setDiscardableAttr(rolledAttr, b.getUnitAttr());
  remarkDone(exit.getLoc(), "differentiate",
             "the gradient runs on {0} blocks of {1} rows", trips, rows);
  return b.reshape(loop.getResult(0), shapeOf(exit));
}

SmallVector<Detour> rollWideChains(GradModeOp scope, ValueRange inputs) {
  SmallVector<Operation *> exits;
  scope.walk([&](Operation *op) {
    if (isExit(op))
      exits.push_back(op);
  });
  if (exits.empty())
    return {};
  Region &body = scope.getBody();
  DenseSet<Value> active =
      findActiveValues(body, inputs, terminatorOf(body)->getOperand(0));

  // From the last, as the reductions inside a chain look like exits too.
  SmallVector<Detour> detours;
  for (Operation *op : llvm::reverse(exits)) {
    Value exit = op->getResult(0);
    if (!active.contains(exit))
      continue;
    std::optional<Chain> best;
    for (int64_t axis = 0; axis < rankOf(exit); ++axis)
      if (Chain chain(op, axis, active, inputs);
          chain.getLength() > (best ? best->getLength() : 1))
        best.emplace(std::move(chain));
    if (!best)
      continue;
    GraphBuilder b(op->getLoc(), op->getNextNode());
    Value rolled = copyOf(b, best->roll(b));
    exit.replaceAllUsesWith(rolled);
    detours.push_back({&rolled.getDefiningOp()->getOpOperand(0), exit});
    for (Value value : best->getInner())
      active.erase(value);
  }
  return detours;
}

} // namespace gcomp
