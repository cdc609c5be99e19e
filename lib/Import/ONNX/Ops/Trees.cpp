//===- Trees.cpp - The attributes of ai.onnx.ml's tree ensembles ----------===//

#include "../OpTable.h"
#include "Classical.h"
#include "Forest.h"

#include "llvm/ADT/StringSwitch.h"

#include <cmath>

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

using Mode = Forest::Mode;

static std::vector<double> readTensor(NodeBuilder &n, StringRef name) {
  std::vector<double> values;
  if (n.hasAttr(name))
    if (std::optional<HostTensor> data = n.tensorAttr(name))
      for (int64_t i = 0; i < data->size(); ++i)
        values.push_back(data->getFloat(i));
  return values;
}

/// The attribute `name`, or its form that can hold f64.
static std::vector<double> readReals(NodeBuilder &n, const std::string &name) {
  return n.hasAttr(name + "_as_tensor") ? readTensor(n, name + "_as_tensor")
                                        : n.floatsAttr(name).vec();
}

static bool expectSize(NodeBuilder &n, const Twine &name, size_t found,
                       size_t size) {
  return n.expect(found == size, Twine(size) + " entries in '" + name +
                                     "', found " + Twine(found));
}

/// Always has `size` entries.
static Shape readInts(NodeBuilder &n, const std::string &name, size_t size) {
  Shape values = n.intsAttr(name);
  expectSize(n, name, values.size(), size);
  values.resize(size);
  return values;
}

/// What both forms say alike of their first `count` nodes.
static void readTests(NodeBuilder &n, Forest &forest, size_t count) {
  const std::string missingName = "nodes_missing_value_tracks_true";
  Shape features = readInts(n, "nodes_featureids", count);
  Shape missing = n.intsAttr(missingName).empty()
                      ? Shape(count, 0)
                      : readInts(n, missingName, count);
  for (auto [node, feature, isTrue] :
       llvm::zip(forest.nodes, features, missing)) {
    node.feature = feature;
    node.missingIsTrue = isTrue != 0;
  }
}

/// Integers are compared as f64, which holds more of them exactly.
static Value readRows(NodeBuilder &n) {
  Value x = toRows(n, n.input(0));
  return isFloat(elementOf(x)) ? toReal(n, x) : n.cast(x, n.getF64Type());
}

//===----------------------------------------------------------------------===//
// TreeEnsembleClassifier and TreeEnsembleRegressor
//===----------------------------------------------------------------------===//

namespace {

/// A forest whose nodes are named by a tree's id and an id within that tree.
class NamedForest : public Forest {
public:
  /// The attributes of the votes begin with `prefix`.
  NamedForest(NodeBuilder &n, const std::string &prefix);

  /// In the order of their leaves.
  std::vector<Vote> votes;

private:
  int64_t find(int64_t tree, int64_t id);
  void readNodes();
  void readVotes(const std::string &prefix);

  NodeBuilder &n;
  std::vector<double> thresholds;
  /// A tree, an id and a position, sorted.
  std::vector<std::tuple<int64_t, int64_t, int64_t>> names;
};

} // namespace

NamedForest::NamedForest(NodeBuilder &n, const std::string &prefix) : n(n) {
  readNodes();
  readVotes(prefix);
}

int64_t NamedForest::find(int64_t tree, int64_t id) {
  auto found = llvm::lower_bound(names, std::tuple(tree, id, int64_t{0}));
  if (found != names.end() && get<0>(*found) == tree && get<1>(*found) == id)
    return get<2>(*found);
  n.fail("refers to node " + Twine(id) + " of tree " + Twine(tree) +
         ", which it does not have");
  return 0;
}

static Mode parseMode(NodeBuilder &n, StringRef name) {
  std::optional<Mode> mode = llvm::StringSwitch<std::optional<Mode>>(name)
                                 .Case("LEAF", Mode::Leaf)
                                 .Case("BRANCH_LEQ", Mode::Leq)
                                 .Case("BRANCH_LT", Mode::Lt)
                                 .Case("BRANCH_GTE", Mode::Gte)
                                 .Case("BRANCH_GT", Mode::Gt)
                                 .Case("BRANCH_EQ", Mode::Eq)
                                 .Case("BRANCH_NEQ", Mode::Neq)
                                 .Default(std::nullopt);
  if (!mode)
    n.fail("has the unknown mode '" + name + "' in 'nodes_modes'");
  return mode.value_or(Mode::Leaf);
}

void NamedForest::readNodes() {
  ArrayRef<std::string> modes = n.stringsAttr("nodes_modes");
  size_t count = modes.size();
  Shape trees = readInts(n, "nodes_treeids", count);
  Shape ids = readInts(n, "nodes_nodeids", count);
  Shape ifTrue = readInts(n, "nodes_truenodeids", count);
  Shape ifFalse = readInts(n, "nodes_falsenodeids", count);
  thresholds = readReals(n, "nodes_values");
  if (!expectSize(n, "nodes_values", thresholds.size(), count))
    return;

  // The first node of each tree is its root.
  std::set<int64_t> seen;
  for (size_t i = 0; i < count; ++i) {
    names.emplace_back(trees[i], ids[i], i);
    if (seen.insert(trees[i]).second)
      roots.push_back(static_cast<int64_t>(i));
  }
  llvm::sort(names);
  nodes.resize(count);
  readTests(n, *this, count);
  for (auto [i, node] : llvm::enumerate(nodes)) {
    if (std::cmp_not_equal(find(trees[i], ids[i]), i))
      n.fail("has node " + Twine(ids[i]) + " of tree " + Twine(trees[i]) +
             " twice");
    node.mode = parseMode(n, modes[i]);
    if (node.mode == Mode::Leaf)
      continue;
    node.values = thresholds[i];
    node.ifTrue = find(trees[i], ifTrue[i]);
    node.ifFalse = find(trees[i], ifFalse[i]);
  }
}

void NamedForest::readVotes(const std::string &prefix) {
  std::vector<double> weights = readReals(n, prefix + "_weights");
  Shape trees = readInts(n, prefix + "_treeids", weights.size());
  Shape ids = readInts(n, prefix + "_nodeids", weights.size());
  Shape voted = readInts(n, prefix + "_ids", weights.size());
  std::vector<std::pair<int64_t, size_t>> owners;
  for (size_t i = 0; i < weights.size() && !n.failed(); ++i)
    owners.emplace_back(find(trees[i], ids[i]), i);
  if (n.failed())
    return;
  llvm::sort(owners);
  votes.reserve(owners.size());
  for (auto [position, i] : owners) {
    // Old exporters also wrote votes for branches, which never count.
    Node &node = nodes[position];
    if (node.mode != Mode::Leaf)
      continue;
    votes.push_back({voted[i], weights[i]});
    node.votes = ArrayRef(votes).take_back(node.votes.size() + 1);
  }
}

static Value addBase(NodeBuilder &n, Value scores, ArrayRef<double> base) {
  if (n.failed() || base.empty() ||
      !expectSize(n, "base_values", base.size(), n.fixedSize(scores, 1)))
    return scores;
  return n.add(scores, makeVector(n, elementOf(scores), base));
}

static void convertTreeEnsembleRegressor(NodeBuilder &n) {
  using enum Forest::Aggregate;
  NamedForest forest(n, "target");
  forest.targets = n.intAttr("n_targets");
  forest.aggregate = std::array{Sum, Average, Min, Max}[readChoice(
      n, "aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"})];
  Value scores = buildForest(n, forest, readRows(n));
  yieldScores(n, addBase(n, scores, readReals(n, "base_values")));
}

static void convertTreeEnsembleClassifier(NodeBuilder &n) {
  ArrayAttr labels = readLabels(n, "classlabels_int64s");
  NamedForest forest(n, "class");
  std::vector<double> base = readReals(n, "base_values");
  // Two classes may share one score. Under either id it speaks for the second.
  int64_t id = forest.votes.empty() ? 0 : forest.votes.front().target;
  bool isShared = labels.size() == 2 && (id == 0 || id == 1) &&
                  llvm::all_of(forest.votes, [&](Forest::Vote vote) {
                    return vote.target == id;
                  });
  forest.targets = isShared ? 1 : std::ssize(labels);
  if (isShared) {
    for (Forest::Vote &vote : forest.votes)
      vote.target = 0;
    if (base.size() == 2)
      base = {base[id]};
  }
  Value scores = addBase(n, buildForest(n, forest, readRows(n)), base);
  if (isShared) {
    // It is a probability, or else a margin.
    bool isProbability =
        llvm::is_contained({Transform::None, Transform::Probit},
                           readTransform(n)) &&
        llvm::all_of(forest.votes,
                     [](Forest::Vote vote) { return vote.weight >= 0; });
    scores =
        n.concat({isProbability ? n.sub(1, scores) : n.neg(scores), scores}, 1);
  }
  yieldClasses(n, labels, scores);
}

//===----------------------------------------------------------------------===//
// TreeEnsemble
//===----------------------------------------------------------------------===//

/// An integer that must name one of the enumerators up to `last`.
template <typename Enum>
static Enum toEnum(NodeBuilder &n, double value, StringRef name, Enum last) {
  bool isValid = value >= 0 && value <= static_cast<int>(last);
  n.expect(isValid, "numbers from 0 to " + Twine(static_cast<int>(last)) +
                        " in '" + name + "'");
  return isValid ? static_cast<Enum>(static_cast<int>(value)) : last;
}

static void convertTreeEnsemble(NodeBuilder &n) {
  std::vector<double> splits = readTensor(n, "nodes_splits");
  std::vector<double> modes = readTensor(n, "nodes_modes");
  std::vector<double> members = readTensor(n, "membership_values");
  std::vector<double> weights = readTensor(n, "leaf_weights");
  int64_t branches = std::ssize(splits);
  if (!expectSize(n, "nodes_modes", modes.size(), branches))
    return;

  // The branches come first, then the leaves.
  Forest forest;
  forest.nodes.resize(branches);
  readTests(n, forest, branches);
  auto locate = [&](int64_t id, bool isLeaf, StringRef name) {
    int64_t count = isLeaf ? std::ssize(weights) : branches;
    if (!n.expect(id >= 0 && id < count, "positions below " + Twine(count) +
                                             " in '" + name + "', found " +
                                             Twine(id)))
      return int64_t{0};
    return isLeaf ? branches + id : id;
  };
  for (auto [side, child] : {std::pair("nodes_true", &Forest::Node::ifTrue),
                             {"nodes_false", &Forest::Node::ifFalse}}) {
    std::string name = side + std::string("nodeids");
    Shape ids = readInts(n, name, branches);
    Shape isLeaf = readInts(n, side + std::string("leafs"), branches);
    for (auto [i, node] : llvm::enumerate(forest.nodes))
      node.*child = locate(ids[i], isLeaf[i] != 0, name);
  }
  ArrayRef<double> sets = members;
  for (auto [i, node] : llvm::enumerate(forest.nodes)) {
    node.mode = toEnum(n, modes[i], "nodes_modes", Mode::Member);
    node.values = splits[i];
    if (node.mode != Mode::Member ||
        !n.expect(!sets.empty(), "a set in 'membership_values' for each test "
                                 "of membership"))
      continue;
    node.values = sets.take_until([](double v) { return std::isnan(v); });
    sets = sets.drop_front(std::min(node.values.size() + 1, sets.size()));
  }
  std::vector<Forest::Vote> votes;
  Shape targets = readInts(n, "leaf_targetids", weights.size());
  for (auto [target, weight] : llvm::zip_equal(targets, weights))
    votes.push_back({target, weight});
  for (const Forest::Vote &vote : votes)
    forest.nodes.emplace_back().votes = vote;
  for (int64_t root : n.intsAttr("tree_roots"))
    forest.roots.push_back(locate(root, false, "tree_roots"));
  forest.targets = n.intAttr("n_targets");
  forest.aggregate = toEnum(n, n.intAttr("aggregate_function", 1),
                            "aggregate_function", Forest::Aggregate::Max);
  Transform transform = toEnum(n, n.intAttr("post_transform", 0),
                               "post_transform", Transform::Probit);

  n.expectFloats(n.input(0));
  Value y = applyTransform(n, transform, buildForest(n, forest, readRows(n)));
  n.yield(n.cast(y, elementOf(n.input(0))));
}

OpFamily getTreeOps() {
  static const OpEntry ops[] = {
      {"ai.onnx.ml.TreeEnsemble", 5, 1, convertTreeEnsemble,
       "aggregate_function leaf_targetids leaf_weights membership_values "
       "n_targets nodes_falseleafs nodes_falsenodeids nodes_featureids "
       "nodes_hitrates nodes_missing_value_tracks_true nodes_modes "
       "nodes_splits nodes_trueleafs nodes_truenodeids post_transform "
       "tree_roots"},
      {"ai.onnx.ml.TreeEnsembleClassifier", 1, 1, convertTreeEnsembleClassifier,
       "base_values base_values_as_tensor class_ids class_nodeids "
       "class_treeids class_weights class_weights_as_tensor classlabels_int64s "
       "classlabels_strings nodes_falsenodeids nodes_featureids nodes_hitrates "
       "nodes_hitrates_as_tensor nodes_missing_value_tracks_true nodes_modes "
       "nodes_nodeids nodes_treeids nodes_truenodeids nodes_values "
       "nodes_values_as_tensor post_transform"},
      {"ai.onnx.ml.TreeEnsembleRegressor", 1, 1, convertTreeEnsembleRegressor,
       "aggregate_function base_values base_values_as_tensor n_targets "
       "nodes_falsenodeids nodes_featureids nodes_hitrates "
       "nodes_hitrates_as_tensor nodes_missing_value_tracks_true nodes_modes "
       "nodes_nodeids nodes_treeids nodes_truenodeids nodes_values "
       "nodes_values_as_tensor post_transform target_ids target_nodeids "
       "target_treeids target_weights target_weights_as_tensor"},
  };
  return ops;
}

} // namespace gcomp::onnx
