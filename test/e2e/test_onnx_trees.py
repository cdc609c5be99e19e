"""The tree ensembles of ai.onnx.ml, in both of their forms."""

from collections import defaultdict

import numpy as np
import pytest
from harness import gcomp
from onnx import numpy_helper
from onnx_graphs import ClassicalCases, f32, save

MODES = ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"]
FEATURES = 5
TINY = np.finfo(np.float32).smallest_subnormal
THRESHOLDS = f32(-np.inf, -2.5, -TINY, -0.0, 0, 0.1, 1, 3, np.inf)
# On each threshold, and as near to it as can be on each side.
INPUTS = np.concatenate(
    [THRESHOLDS, [np.nan] * 3, *(np.nextafter(THRESHOLDS, f32(s)) for s in (-9, 9))],
    dtype=np.float32,
)


def draw_rows(random, count=29):
    return random.choice(INPUTS, (count, FEATURES))


def old_forest(random, prefix, votes, modes=MODES, trees=11):
    """`votes(tree)` gives the targets of a leaf."""
    lists = defaultdict(list)

    def put(stem, **values):
        for name, value in values.items():
            lists[f"{stem}_{name}"].append(value)

    for tree in range(trees):
        depths = [0]
        for node, depth in enumerate(depths):
            is_leaf = random.random() < 0.1 + 0.13 * depth
            put("nodes", treeids=3 * tree, nodeids=node)
            put("nodes", modes="LEAF" if is_leaf else f"BRANCH_{random.choice(modes)}")
            put("nodes", featureids=random.integers(FEATURES))
            put("nodes", values=random.choice(THRESHOLDS))
            put("nodes", missing_value_tracks_true=random.integers(2))
            children = [0, 0] if is_leaf else len(depths) + random.permutation(2)
            put("nodes", truenodeids=children[0], falsenodeids=children[1])
            depths += [] if is_leaf else [depth + 1] * 2
            for target in votes(tree) if is_leaf else []:
                put(prefix, treeids=3 * tree, nodeids=node, ids=target)
                put(prefix, weights=random.normal())
    return dict(lists)


def regressors(c, random):
    x = draw_rows(random)
    for mode in MODES:
        forest = old_forest(random, "target", lambda _: [0], [mode])
        c.add("TreeEnsembleRegressor", x, **forest, n_targets=1)
    for aggregate in ["SUM", "AVERAGE", "MIN", "MAX"]:
        for votes in [lambda tree: [tree % 3], lambda _: random.choice(3, 2)]:
            # Nothing votes for the last target.
            options = {"n_targets": 4, "base_values": [0.5, -1.0, 2.0, 0.0]}
            forest = old_forest(random, "target", votes) | options
            c.add("TreeEnsembleRegressor", x, **forest, aggregate_function=aggregate)
    c.add("TreeEnsembleRegressor", np.float64(x), **forest)
    c.add("TreeEnsembleRegressor", x[0], **forest, gives=c.last()[:1])


def classifiers(c, random):
    x = draw_rows(random)
    for transform in ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]:
        for votes in [lambda tree: [tree % 5], lambda _: range(5)]:
            forest = old_forest(random, "class", votes)
            options = {
                "classlabels_int64s": [9, 7, 5, 3, 1],
                "post_transform": transform,
            }
            c.add("TreeEnsembleClassifier", x, **forest, **options, outputs=2)
    whole = random.integers(-4, 5, x.shape)
    c.add("TreeEnsembleClassifier", whole, **forest, **options, outputs=2)

    # One score for two classes: a margin, and then a probability.
    forest = old_forest(random, "class", lambda _: [0]) | {"classlabels_int64s": [4, 8]}
    for options in [{}, {"post_transform": "LOGISTIC", "base_values": [0.3]}]:
        c.add("TreeEnsembleClassifier", x, **forest, **options, outputs=2)
    forest["class_weights"] = random.random(len(forest["class_ids"])) / 11
    c.add("TreeEnsembleClassifier", x, **forest, outputs=2)


def new_forest(random, dtype, targets):
    lists, members = defaultdict(list), []

    def grow(depth):
        """Gives a position, and whether it is that of a leaf."""
        if depth > 0 and random.random() < 0.2 * depth:
            lists["leaf_targetids"].append(random.integers(targets))
            lists["leaf_weights"].append(random.normal())
            return len(lists["leaf_weights"]) - 1, 1
        children = {"true": grow(depth + 1), "false": grow(depth + 1)}
        for side, (position, is_leaf) in children.items():
            lists[f"nodes_{side}nodeids"].append(position)
            lists[f"nodes_{side}leafs"].append(is_leaf)
        lists["nodes_modes"].append(min(random.integers(9), 6))
        if lists["nodes_modes"][-1] == 6:
            members.extend(
                [*random.choice([0, 1, 3, 4, 70], random.integers(1, 8)), np.nan]
            )
        lists["nodes_featureids"].append(random.integers(FEATURES))
        lists["nodes_splits"].append(random.choice(THRESHOLDS))
        lists["nodes_missing_value_tracks_true"].append(random.integers(2))
        return len(lists["nodes_modes"]) - 1, 0

    lists["tree_roots"] = [grow(0)[0] for _ in range(9)]
    lists["membership_values"] = members
    for name in ["leaf_weights", "nodes_splits", "membership_values", "nodes_modes"]:
        element = np.uint8 if name == "nodes_modes" else dtype
        lists[name] = numpy_helper.from_array(np.array(lists[name], element))
    return dict(lists, n_targets=targets)


def new_ensembles(c, random):
    for dtype in [np.float32, np.float64]:
        x = draw_rows(random).astype(dtype)
        # ONNX Runtime looks in a set for the whole part of a number.
        whole = np.trunc(x.clip(-9, 9))
        for number in range(4):
            forest = new_forest(random, dtype, 1 + number)
            c.add("TreeEnsemble", whole, **forest, aggregate_function=number)
        # By the numbers in the specification; ONNX Runtime swaps these two.
        powers = np.exp(c.last())
        for number, sums in [(1, powers.sum(1, keepdims=True)), (2, 1 + powers)]:
            options = {"aggregate_function": 3, "post_transform": number}
            c.add("TreeEnsemble", whole, **forest, **options, gives=powers / sums)


@pytest.mark.parametrize("flags", [[], ["-O0"]], ids=["optimised", "O0"])
@pytest.mark.parametrize("fill", [regressors, classifiers, new_ensembles])
def test_against_onnx_runtime(build, tmp_path, fill, flags):
    cases = ClassicalCases()
    fill(cases, np.random.default_rng(0))
    model = build(save(cases.model, tmp_path), *flags)
    cases.check(model(cases.inputs), rtol=1e-5, atol=1e-6)


def test_sets_of_any_numbers(run):
    random = np.random.default_rng(0)
    cases = ClassicalCases()
    for size in range(len(THRESHOLDS) + 1):
        members = random.permutation(THRESHOLDS)[:size]
        tensors = {
            "leaf_weights": f32(1, 0),
            "membership_values": f32(*members, np.nan),
            "nodes_modes": np.uint8([6]),
            "nodes_splits": f32(0),
        }
        cases.add(
            "TreeEnsemble",
            INPUTS[:, None],
            **{name: numpy_helper.from_array(array) for name, array in tensors.items()},
            leaf_targetids=[0, 0],
            n_targets=1,
            nodes_falseleafs=[1],
            nodes_falsenodeids=[1],
            nodes_featureids=[0],
            nodes_missing_value_tracks_true=[size % 2],
            nodes_trueleafs=[1],
            nodes_truenodeids=[0],
            tree_roots=[0],
            gives=np.float32(np.isin(INPUTS, members) + np.isnan(INPUTS) * (size % 2))[
                :, None
            ],
        )
    cases.check(run(cases.model, cases.inputs))


def stumps(prefix, weights, **changes):
    """Tree i gives weights[i][0] where feature i is at most 0, and else [1]."""
    count = len(weights)
    return {
        "nodes_treeids": np.repeat(range(count), 3),
        "nodes_nodeids": [0, 1, 2] * count,
        "nodes_featureids": np.repeat(range(count), 3),
        "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"] * count,
        "nodes_values": [0.0] * 3 * count,
        "nodes_truenodeids": [1, 0, 0] * count,
        "nodes_falsenodeids": [2, 0, 0] * count,
        f"{prefix}_treeids": np.repeat(range(count), 2),
        f"{prefix}_nodeids": [1, 2] * count,
        f"{prefix}_ids": [0] * 2 * count,
        f"{prefix}_weights": np.ravel(weights).astype(np.float32),
    } | changes


@pytest.mark.parametrize("trees", [10, 100, 200, 300])
def test_a_tied_vote_goes_to_the_first_class(run, trees):
    """As in scikit-learn, although each vote is a rounded 1 / trees."""
    votes = trees // 2 + np.arange(-1, 2)
    x = np.float32(np.arange(trees) < votes[:, None])
    forest = stumps("class", [[0, 1 / trees]] * trees, classlabels_int64s=[0, 1])
    cases = ClassicalCases()
    cases.add("TreeEnsembleClassifier", x, **forest, gives=[0, 0, 1])
    cases.check(run(cases.model, cases.inputs))


def test_a_margin_without_negative_leaves(run):
    options = {"post_transform": "LOGISTIC", "classlabels_int64s": [0, 1]}
    cases = ClassicalCases()
    forest = stumps("class", [[0, 0.25]], **options)
    cases.add("TreeEnsembleClassifier", f32([0], [1]), **forest, gives=[0, 1])
    cases.check(run(cases.model, cases.inputs))


@pytest.mark.parametrize("threshold", [0.1, 0.7, 1e39, -1e39, np.nan])
def test_a_threshold_that_the_input_cannot_hold(build, tmp_path, threshold):
    with np.errstate(over="ignore"):
        near = f32(threshold, 0, np.inf, -np.inf)
    x = np.concatenate([near, np.nextafter(near, f32(9)), np.nextafter(near, f32(-9))])
    x = x[~np.isnan(x), None]
    tests = [
        np.less_equal,
        np.less,
        np.greater_equal,
        np.greater,
        np.equal,
        np.not_equal,
    ]
    cases = ClassicalCases()
    for mode, test in zip(MODES, tests):
        forest = stumps(
            "target",
            [[1, 0]],
            nodes_modes=[f"BRANCH_{mode}", "LEAF", "LEAF"],
            nodes_values=None,
            nodes_values_as_tensor=numpy_helper.from_array(np.full(3, threshold)),
        )
        expected = np.float32(test(np.float64(x), threshold))
        cases.add("TreeEnsembleRegressor", x, **forest, n_targets=1, gives=expected)
    cases.check(build(save(cases.model, tmp_path))(cases.inputs))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"nodes_truenodeids": [0, 0, 0]}, "found a cycle through the node at"),
        ({"nodes_truenodeids": [5, 0, 0]}, "refers to node 5 of tree 0"),
        ({"target_treeids": [0, 1]}, "refers to node 2 of tree 1"),
        ({"nodes_nodeids": [0, 1, 2, 3]}, "3 entries in 'nodes_nodeids', found 4"),
        ({"nodes_nodeids": [1, 1, 2]}, "has node 1 of tree 0 twice"),
        ({"nodes_featureids": [1, 0, 0]}, "features from 0 to 0, found 1"),
        ({"nodes_modes": ["BRANCH", "LEAF", "LEAF"]}, "unknown mode 'BRANCH'"),
        ({"target_ids": [0, -1]}, "targets from 0 to 0, found -1"),
        ({"n_targets": 2**40}, "targets, found 1099511627776"),
        ({"base_values": [1.0, 2.0]}, "1 entries in 'base_values', found 2"),
    ],
)
def test_errors_in_the_old_form(tmp_path, changes, message):
    cases = ClassicalCases()
    forest = stumps("target", [[1, 2]], n_targets=1) | changes
    cases.add("TreeEnsembleRegressor", f32([0]), **forest, gives=0)
    path = save(cases.model, tmp_path)
    assert message in gcomp(path, "-o", tmp_path / "model.o", status=1).stderr


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tree_roots": [-1]}, "in 'tree_roots', found -1"),
        ({"membership_values": None}, "a set in 'membership_values' for each"),
        ({"aggregate_function": 4}, "from 0 to 3 in 'aggregate_function'"),
        ({"leaf_weights": None}, "positions below 0 in 'nodes_truenodeids'"),
    ],
)
def test_errors_in_the_new_form(tmp_path, changes, message):
    random = np.random.default_rng(0)
    cases = ClassicalCases()
    forest = new_forest(random, np.float32, 1) | changes
    cases.add("TreeEnsemble", draw_rows(random), **forest, gives=0)
    path = save(cases.model, tmp_path)
    assert message in gcomp(path, "-o", tmp_path / "model.o", status=1).stderr
