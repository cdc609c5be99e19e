//===- Trees.cpp - Decision trees as tables -------------------------------===//
//
// Numbers become unsigned keys of the same order, and a feature has one column
// in which NaN is the lowest key and one in which it is the highest. The two
// children of a branch lie side by side. A step of a walk is then a comparison
// and an addition with carry, whatever the floating-point mode.
//
//===----------------------------------------------------------------------===//

#include "Lower/Trees.h"

#include "gcomp/Dialect/Exec/ExecOps.h"
#include "gcomp/Dialect/Graph/Evaluator.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

/// Picking a column out costs about as much as making keys of this many.
constexpr int64_t columnsPerPick = 8;

static Value makeInts(GraphBuilder &b, Type element, ArrayRef<int64_t> values) {
  return b.constant(HostTensor::ofInts(
      RankedTensorType::get({std::ssize(values)}, element), values));
}

/// Both zeros get the same key. Keys stay ordered when they are cast to `word`.
static Value makeKeys(GraphBuilder &b, Value x, bool nanIsLowest, Type word) {
  unsigned width = elementOf(x).getIntOrFloatBitWidth();
  Value bits = b.apply(
      "bitcast", x,
      b.getNamedAttr("to", TypeAttr::get(b.getIntegerType(width, false))));
  double sign = std::ldexp(1.0, static_cast<int>(width) - 1);
  Value keys = b.select(b.lt(bits, sign), b.add(bits, sign), b.neg(bits));
  // Infinity saturates.
  double nanKey = nanIsLowest ? 0 : std::numeric_limits<double>::infinity();
  return b.cast(b.select(b.ne(x, x), nanKey, keys), word);
}

namespace {
class TreeLayout {
public:
  explicit TreeLayout(TreeEnsembleOp op);

  Value build(GraphBuilder &b);

private:
  bool isLeaf(int64_t node) const { return node >= branches; }
  void chooseColumns();
  void placeNodes();
  Value buildKeys(GraphBuilder &b, Type word);
  Value buildNodes(GraphBuilder &b, Type word);

  TreeEnsembleOp op;
  int64_t branches;
  /// The features that get keys, and whether any NaN goes right, or left.
  Shape picked;
  std::array<bool, 2> hasSide = {false, false};
  /// For each branch: its column of keys, and the slot of its left child.
  Shape columns, pairs;
  /// The node in each slot. One with several parents has as many slots.
  Shape slots;
  /// The slot and the depth of each tree.
  Shape trees;
};
} // namespace

TreeLayout::TreeLayout(TreeEnsembleOp op)
    : op(op), branches(countOf(op.getThresholds())) {
  chooseColumns();
  placeNodes();
}

void TreeLayout::chooseColumns() {
  picked.assign(op.getFeatures().begin(), op.getFeatures().end());
  llvm::sort(picked);
  picked.erase(llvm::unique(picked), picked.end());
  if (int64_t all = shapeOf(op.getX())[1];
      all <= std::ssize(picked) * columnsPerPick)
    picked = llvm::to_vector<6>(llvm::seq(all));

  Shape sides = valuesOr(op.getMissingLeft(), branches, 0);
  for (int64_t side : sides)
    hasSide[side] = true;
  // Column 0 is for the leaves.
  for (auto [feature, side] : llvm::zip_equal(op.getFeatures(), sides))
    columns.push_back(1 +
                      (llvm::lower_bound(picked, feature) - picked.begin()) +
                      (side == 1 && hasSide[0] ? std::ssize(picked) : 0));
}

/// Slots keep the order of the branches, so every step leads a short way on.
void TreeLayout::placeNodes() {
  ArrayRef<int64_t> left = op.getLeft();
  ArrayRef<int64_t> right = op.getRight();
  Shape depths(branches);
  auto depthOf = [&](int64_t node) { return isLeaf(node) ? 0 : depths[node]; };
  for (int64_t i = branches - 1; i >= 0; --i)
    depths[i] = 1 + std::max(depthOf(left[i]), depthOf(right[i]));

  llvm::DenseSet<int64_t> roots(llvm::from_range, op.getRoots());
  for (int64_t i = 0; i < branches; ++i) {
    if (roots.contains(i))
      slots.push_back(i);
    pairs.push_back(std::ssize(slots));
    slots.append({left[i], right[i]});
  }
  for (int64_t root : op.getRoots()) {
    trees.append(
        {isLeaf(root) ? std::ssize(slots) : pairs[root] - 1, depthOf(root)});
    if (isLeaf(root))
      slots.push_back(root);
  }
}

Value TreeLayout::buildKeys(GraphBuilder &b, Type word) {
  Value x = op.getX();
  SmallVector<Value> parts = {b.splat(word, {shapeOf(x)[0], 1}, 0)};
  if (branches > 0 && std::ssize(picked) < shapeOf(x)[1])
    x = b.gather(x, b.indices(picked), 1);
  for (int side : {0, 1})
    if (hasSide[side])
      parts.push_back(makeKeys(b, x, /*nanIsLowest=*/side == 1, word));
  return b.concat(parts, 1);
}

Value TreeLayout::buildNodes(GraphBuilder &b, Type word) {
  Shape links;
  for (auto [slot, node] : llvm::enumerate(slots))
    links.push_back(isLeaf(node)
                        ? 0
                        : (pairs[node] - static_cast<int64_t>(slot))
                                  << (word.getIntOrFloatBitWidth() / 2) |
                              columns[node]);
  SmallVector<Value, 2> parts;
  if (branches > 0)
    parts.push_back(
        makeKeys(b, op.getThresholds(), /*nanIsLowest=*/true, word));
  parts.push_back(b.cast(b.iota(shapeOf(op.getLeaves())[0]), word));
  Value bounds =
      b.gather(b.concat(parts, 0), makeInts(b, b.getI32Type(), slots), 0);
  Shape column = {std::ssize(slots), 1};
  Value nodes = b.concat(
      {b.reshape(bounds, column), b.reshape(makeInts(b, word, links), column)},
      1);
  std::optional<HostTensor> known = Evaluator().evaluate(nodes);
  return known ? b.constant(*known) : nodes;
}

Value TreeLayout::build(GraphBuilder &b) {
  // Half a word holds a column, and the other half a distance.
  int64_t largest = 0;
  for (auto [slot, node] : llvm::enumerate(slots))
    if (!isLeaf(node))
      largest = std::max(
          {largest, columns[node], pairs[node] - static_cast<int64_t>(slot)});
  bool isNarrow = elementOf(op).isF32() && llvm::isUInt<16>(largest);
  Type word = b.getIntegerType(isNarrow ? 32 : 64, false);

  int64_t groups = op.getGroups();
  int64_t count = std::ssize(op.getRoots());
  Value table = b.reshape(makeInts(b, b.getI32Type(), trees),
                          {groups, count / groups, 2});
  Value keys = buildKeys(b, word);
  Value nodes = buildNodes(b, word);
  int64_t steps = 0;
  for (int64_t i = 0; i < count; ++i)
    steps += trees[(2 * i) + 1] + 1;
  if (b.failed())
    return {};
  Value sums = exec::WalkTreesOp::create(b, op.getType().clone(b.getF64Type()),
                                         keys, nodes, table, op.getLeaves(),
                                         op.getReduction(), steps);
  return b.cast(sums, elementOf(op));
}

Value expandTrees(GraphBuilder &b, TreeEnsembleOp op) {
  return TreeLayout(op).build(b);
}

} // namespace gcomp
