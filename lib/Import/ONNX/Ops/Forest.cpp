//===- Forest.cpp - Decision trees as a tree_ensemble ---------------------===//
//
// The op has one test, `x <= threshold`. Any other cuts the numbers into
// intervals whose outcomes alternate, and becomes a binary search among them.
//
//===----------------------------------------------------------------------===//

#include "Forest.h"

#include "Classical.h"

#include <cmath>

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

/// Each distinct leaf takes a weight for every target, so a short file could
/// otherwise ask for any amount of memory. This is 1 GiB of f64.
constexpr int64_t maxLeafWeights = int64_t{1} << 27;

namespace {

class ForestBuilder {
public:
  ForestBuilder(NodeBuilder &n, const Forest &forest, Value x)
      : n(n), forest(forest), x(x), built(forest.nodes.size()) {}

  Value build();

private:
  using Mode = Forest::Mode;
  using Aggregate = Forest::Aggregate;
  /// A branch's position in the lists below, or the complement of a leaf's.
  using Link = int64_t;

  void sortNodes();
  bool checkNode(const Forest::Node &node);
  SmallVector<Shape> groupTrees();
  double atMost(double bound, bool strictly) const;
  Link addLeaf(ArrayRef<Forest::Vote> votes);
  Link addTest(const Forest::Node &node);
  Link addSearch(int64_t feature, ArrayRef<double> cuts, Link even, Link odd,
                 size_t missing);
  Value createOp(Shape roots, int64_t groups);
  double getNeutral() const {
    return forest.aggregate == Aggregate::Min   ? infinity
           : forest.aggregate == Aggregate::Max ? -infinity
                                                : 0;
  }

  NodeBuilder &n;
  const Forest &forest;
  Value x;
  /// The nodes that a root reaches, each after its children.
  Shape order;
  std::vector<Link> built;

  /// The targets that a leaf has room for: all, or else only its tree's.
  int64_t width = 0;
  Shape features, lefts, rights, missingLeft;
  std::vector<double> thresholds, weights;
  /// By the bytes of their weights; most leaves of a classifier are alike.
  llvm::StringMap<Link> leaves;
};

} // namespace

bool ForestBuilder::checkNode(const Forest::Node &node) {
  auto check = [&](int64_t value, int64_t count, StringRef what) {
    return n.expect(value >= 0 && value < count, what + " from 0 to " +
                                                     Twine(count - 1) +
                                                     ", found " + Twine(value));
  };
  if (node.mode == Mode::Leaf)
    return llvm::all_of(node.votes, [&](Forest::Vote vote) {
      return check(vote.target, forest.targets, "targets");
    });
  return check(node.feature, n.fixedSize(x, 1), "features");
}

void ForestBuilder::sortNodes() {
  enum class State : uint8_t { New, Open, Done };
  std::vector<State> states(forest.nodes.size(), State::New);
  // The complement of a position closes that node.
  Shape pending = forest.roots;
  while (!pending.empty()) {
    int64_t i = pending.pop_back_val();
    if (i < 0) {
      states[~i] = State::Done;
      order.push_back(~i);
      continue;
    }
    if (states[i] == State::Done)
      continue;
    const Forest::Node &node = forest.nodes[i];
    if (!n.expect(states[i] == State::New,
                  "trees, found a cycle through the node at position " +
                      Twine(i)) ||
        !checkNode(node))
      return;
    states[i] = State::Open;
    pending.push_back(~i);
    if (node.mode != Mode::Leaf)
      pending.append({node.ifTrue, node.ifFalse});
  }
}

/// The roots for each target, if each tree votes for only one, as in boosting.
/// Else all roots, as one group.
SmallVector<Shape> ForestBuilder::groupTrees() {
  constexpr int64_t none = -1;
  std::vector<int64_t> targets(forest.nodes.size(), none);
  for (int64_t i : order) {
    const Forest::Node &node = forest.nodes[i];
    SmallVector<int64_t> found;
    if (node.mode != Mode::Leaf)
      found = {targets[node.ifTrue], targets[node.ifFalse]};
    for (Forest::Vote vote : node.votes)
      found.push_back(vote.target);
    llvm::erase(found, none);
    if (!llvm::all_equal(found))
      return {forest.roots};
    targets[i] = found.empty() ? none : found.front();
  }
  SmallVector<Shape> groups(forest.targets);
  for (int64_t root : forest.roots)
    groups[std::max<int64_t>(targets[root], 0)].push_back(root);
  return groups;
}

/// The largest number of `x`'s type up to `bound`; NaN if there is none.
double ForestBuilder::atMost(double bound, bool strictly) const {
  if (strictly && bound == -infinity)
    return std::nan("");
  if (strictly)
    bound = std::nextafter(bound, -infinity);
  if (elementOf(x).isF64())
    return bound;
  APFloat number(bound);
  bool isInexact = false;
  number.convert(APFloat::IEEEsingle(), APFloat::rmTowardNegative, &isInexact);
  return number.convertToDouble();
}

ForestBuilder::Link ForestBuilder::addLeaf(ArrayRef<Forest::Vote> votes) {
  SmallVector<double> row(width, getNeutral());
  for (auto [target, weight] : votes) {
    double &slot = row[target % width];
    slot = forest.aggregate == Aggregate::Min   ? std::min(slot, weight)
           : forest.aggregate == Aggregate::Max ? std::max(slot, weight)
                                                : slot + weight;
  }
  auto [entry, isNew] = leaves.try_emplace(
      StringRef(reinterpret_cast<char *>(row.data()), row.size_in_bytes()),
      ~static_cast<Link>(leaves.size()));
  if (isNew)
    llvm::append_range(weights, row);
  return entry->second;
}

/// Interval i ends with `cuts[i]`. NaN goes the way of interval `missing`,
/// which is 0 or 1.
ForestBuilder::Link ForestBuilder::addSearch(int64_t feature,
                                             ArrayRef<double> cuts, Link even,
                                             Link odd, size_t missing) {
  if (cuts.empty())
    return even;
  size_t middle = (cuts.size() - 1) / 2;
  bool flips = middle % 2 == 0;
  Link right = addSearch(feature, cuts.drop_front(middle + 1),
                         flips ? odd : even, flips ? even : odd, 0);
  Link left = addSearch(feature, cuts.take_front(middle), even, odd, missing);
  features.push_back(feature);
  thresholds.push_back(cuts[middle]);
  lefts.push_back(left);
  rights.push_back(right);
  missingLeft.push_back(missing <= middle);
  return std::ssize(features) - 1;
}

ForestBuilder::Link ForestBuilder::addTest(const Forest::Node &node) {
  SmallVector<double> values;
  llvm::copy_if(node.values, std::back_inserter(values),
                [](double value) { return !std::isnan(value); });
  llvm::sort(values);
  values.erase(llvm::unique(values), values.end());

  Mode mode = node.mode;
  bool startsTrue = llvm::is_contained({Mode::Leq, Mode::Lt, Mode::Neq}, mode);
  SmallVector<double> cuts;
  for (double value : values) {
    if (mode != Mode::Leq && mode != Mode::Gt)
      cuts.push_back(atMost(value, /*strictly=*/true));
    if (mode != Mode::Lt && mode != Mode::Gte)
      cuts.push_back(atMost(value, /*strictly=*/false));
  }
  // All numbers compare alike with NaN.
  if (cuts.empty()) {
    cuts.push_back(infinity);
    startsTrue = mode == Mode::Neq;
  }
  bool missingIsTrue = node.missingIsTrue || mode == Mode::Neq;
  return addSearch(node.feature, cuts,
                   built[startsTrue ? node.ifTrue : node.ifFalse],
                   built[startsTrue ? node.ifFalse : node.ifTrue],
                   missingIsTrue == startsTrue ? 0 : 1);
}

Value ForestBuilder::createOp(Shape roots, int64_t groups) {
  // Branches were added after their children, and the op wants them before.
  int64_t branches = std::ssize(features);
  for (Shape *links : {&roots, &lefts, &rights})
    for (Link &link : *links)
      link = link < 0 ? branches + ~link : branches - 1 - link;
  for (Shape *list : {&features, &lefts, &rights, &missingLeft})
    std::ranges::reverse(*list);
  std::ranges::reverse(thresholds);

  SmallVector<NamedAttribute> attributes = {
      n.attribute("roots", roots), n.attribute("features", features),
      n.attribute("left", lefts), n.attribute("right", rights),
      n.attribute("groups", groups)};
  if (llvm::is_contained(missingLeft, 1))
    attributes.push_back(n.attribute("missing_left", missingLeft));
  if (getNeutral() != 0)
    attributes.emplace_back(
        "reduction",
        n.getStringAttr(forest.aggregate == Aggregate::Min ? "min" : "max"));
  Value table = n.reshape(makeVector(n, elementOf(x), weights),
                          {static_cast<int64_t>(leaves.size()), width});
  return n.apply("tree_ensemble",
                 {x, makeVector(n, elementOf(x), thresholds), table},
                 attributes);
}

Value ForestBuilder::build() {
  if (n.expect(forest.targets > 0 && forest.targets <= maxListSize,
               "from 1 to " + Twine(maxListSize) + " targets, found " +
                   Twine(forest.targets)))
    sortNodes();
  if (n.failed())
    return x;
  SmallVector<Shape> groups = groupTrees();
  width = forest.targets / std::ssize(groups);
  int64_t longest = 0;
  for (const Shape &group : groups)
    longest = std::max<int64_t>(longest, std::ssize(group));
  int64_t leafCount = llvm::count_if(
      order, [&](int64_t i) { return forest.nodes[i].mode == Mode::Leaf; });
  if (!n.expect(std::max(leafCount * width, longest * std::ssize(groups)) <=
                    maxLeafWeights,
                "at most " + Twine(maxLeafWeights) +
                    " pairs of a leaf and a target"))
    return x;

  for (int64_t i : order) {
    const Forest::Node &node = forest.nodes[i];
    built[i] = node.mode == Mode::Leaf ? addLeaf(node.votes) : addTest(node);
  }
  Shape roots;
  for (const Shape &group : groups)
    for (int64_t i = 0; i < longest; ++i)
      roots.push_back(i < std::ssize(group) ? built[group[i]] : addLeaf({}));
  Value y = createOp(roots, std::ssize(groups));
  if (forest.aggregate == Aggregate::Average)
    return n.div(y, std::max<int64_t>(std::ssize(forest.roots), 1));
  // A target without a vote is 0.
  return getNeutral() == 0 ? y : n.select(n.eq(y, getNeutral()), 0, y);
}

Value buildForest(NodeBuilder &n, const Forest &forest, Value x) {
  return ForestBuilder(n, forest, x).build();
}

} // namespace gcomp::onnx
