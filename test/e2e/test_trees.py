"""The op `tree_ensemble`, against a walk in NumPy."""

import numpy as np
import pytest
from graphs import Graph, save
from harness import gcomp


class Forest:
    """Full trees, or with `shared`, branches that lead to any later nodes."""

    def __init__(self, trees, depth, columns=6, width=1, dtype="f4", shared=False):
        random = self.random = np.random.default_rng(trees)
        self.columns, self.dtype = columns, dtype
        size = 2**depth - 1
        branches, count = trees * size, 40
        tree, node = np.divmod(np.arange(branches), max(size, 1))
        self.keys = {"roots": np.arange(trees) * size % (branches + count)}
        for key, child in [("left", 2 * node + 1), ("right", 2 * node + 2)]:
            leaf = branches + random.integers(count, size=branches)
            self.keys[key] = np.where(child < size, tree * size + child, leaf)
            if shared:
                self.keys[key] = random.integers(np.arange(branches) + 1, leaf + 1)
        self.keys["features"] = random.integers(columns, size=branches)
        self.keys["missing_left"] = random.integers(2, size=branches)
        self.thresholds = self.draw(branches)
        self.leaves = random.normal(size=(count, width)).astype(dtype)

    def draw(self, *shape):
        values = [np.nan, -np.nan, -np.inf, np.inf, -0.0, *np.arange(-8, 9) / 3]
        return self.random.choice(values, shape).astype(self.dtype)

    def graph(self, x, known=True, **options):
        g = Graph()
        operands = [g.input("x", x)]
        for array in [self.thresholds, self.leaves]:
            operands.append(g.constant(array) if known else g.input(None, array))
        keys = {key: values.tolist() for key, values in self.keys.items()}
        g.output(g.tree_ensemble(*operands, **keys, **options, outputs="y"))
        return g

    def walk(self, x, groups=1, reduction="add"):
        keys, branches = self.keys, len(self.thresholds)
        nodes = np.tile(keys["roots"], (len(x), 1))
        while (going := nodes < branches).any():
            at = nodes[going]
            value = x[np.nonzero(going)[0], keys["features"][at]]
            left = np.where(
                np.isnan(value), keys["missing_left"][at], value <= self.thresholds[at]
            )
            nodes[going] = np.where(left, keys["left"][at], keys["right"][at])
        terms = np.float64(self.leaves)[nodes.reshape(len(x), groups, -1) - branches]
        combine = {"add": np.add, "max": np.maximum, "min": np.minimum}[reduction]
        sums = combine.accumulate(terms, axis=2)[:, :, -1]
        return sums.reshape(len(x), -1).astype(self.dtype)


# The forest, the rows and the op's other keys.
CASES = {
    "one row": (Forest(19, 5), 1, {}),
    "blocks and a rest": (Forest(30, 6, width=3), 1003, {}),
    "groups": (Forest(36, 4, width=2), 300, {"groups": 3}),
    "wide leaves": (Forest(5, 3, width=21), 11, {"reduction": "max"}),
    "f64": (Forest(12, 5, dtype="f8"), 21, {"groups": 4, "reduction": "min"}),
    "shared nodes": (Forest(20, 4, shared=True), 50, {}),
    "only leaves": (Forest(3, 0), 9, {}),
    "few of many columns": (Forest(2, 2, columns=500), 9, {}),
    "far links": (Forest(1, 17), 40, {}),
    "many columns": (Forest(6, 11, columns=40_000), 9, {}),
}


@pytest.mark.parametrize("flags", [[], ["-O0"]], ids=["optimised", "O0"])
@pytest.mark.parametrize("name", CASES)
def test_every_bit_of_the_sums(build, name, flags):
    forest, rows, options = CASES[name]
    x = forest.draw(rows, forest.columns)
    model = build(forest.graph(x, **options), *flags)
    for run in [{"threads": 3}, {"guard": "start"}]:
        np.testing.assert_array_equal(model(x, **run)[0], forest.walk(x, **options))


def test_thresholds_and_leaves_as_inputs(build, target):
    forest = Forest(14, 4, width=5)
    x = forest.draw(21, 6)
    model = build(forest.graph(x, known=False, groups=2), target=target)
    (y,) = model(x, forest.thresholds, forest.leaves)
    np.testing.assert_array_equal(y, forest.walk(x, groups=2))


@pytest.mark.parametrize("shape", [(0, 1), (3, 0)])
def test_an_empty_result(build, shape):
    forest = Forest(2, 2, width=shape[1])
    x = forest.draw(shape[0], 6)
    assert build(forest.graph(x))(x)[0].shape == shape


def test_it_is_stored_and_read_again(build, tmp_path):
    forest = Forest(6, 3, width=2)
    x = forest.draw(9, 6)
    path = save(forest.graph(x, groups=2, reduction="max"), tmp_path / "first.json")
    for name in ["second.mlir", "third.json"]:
        gcomp(path, "-o", path := tmp_path / name)
    np.testing.assert_array_equal(build(path)(x)[0], forest.walk(x, 2, "max"))


def test_code_does_not_grow_with_the_nodes(tmp_path):
    lines = []
    for forest in [Forest(16, 4), Forest(64, 9)]:
        path = save(forest.graph(forest.draw(20, 6)), tmp_path / "model.json")
        gcomp(path, "-o", tmp_path / "model.ll")
        lines.append((tmp_path / "model.ll").read_text().count("\n"))
    assert lines[1] < 1.2 * lines[0]


def test_it_has_no_gradient(tmp_path):
    forest = Forest(2, 2)
    path = save(forest.graph(forest.draw(1, 6)), tmp_path / "model.json")
    result = gcomp(path, "--grad", "y=x", "-o", tmp_path / "model.o", status=1)
    assert "cannot differentiate this 'tree_ensemble'" in result.stderr


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"left": [0]}, "entry 0 of 'left' from 1 to 2, found 0"),
        ({"right": [3]}, "entry 0 of 'right' from 1 to 2, found 3"),
        ({"roots": [0, -1]}, "entry 1 of 'roots' from 0 to 2, found -1"),
        ({"features": [4]}, "entry 0 of 'features' from 0 to 3, found 4"),
        ({"missing_left": [2]}, "entry 0 of 'missing_left' from 0 to 1, found 2"),
        ({"left": [1, 2]}, "1 entries in 'left', found 2"),
        ({"roots": []}, "one or more roots for each of 1 equal groups, found 0"),
        ({"groups": 0}, "one or more roots for each of 0 equal groups"),
        ({"groups": 2}, "one or more roots for each of 2 equal groups"),
        ({"reduction": "mul"}, "add, max or min in 'reduction'"),
        ({"types": "f32[4] f32[1] f32[2,1]"}, "a matrix, a vector and a matrix"),
        ({"types": "f32[1,4] f64[1] f32[2,1]"}, "one element type"),
        ({"types": "i32[1,4] i32[1] i32[2,1]"}, "f32 or f64, found i32[1,4]"),
        ({"types": "f32[1,4] f32[1] f32[4000000000,1]"}, "columns or nodes"),
    ],
)
def test_no_walk_can_stray(tmp_path, changes, message):
    keys = {"roots": [0], "features": [3], "left": [1], "right": [2]} | changes
    types = keys.pop("types", "f32[1,4] f32[1] f32[2,1]").split()
    g = Graph()
    g.output(g.tree_ensemble(*(g.input(None, text) for text in types), **keys))
    path = save(g, tmp_path / "model.json")
    assert message in gcomp(path, "-o", tmp_path / "model.o", status=1).stderr


def test_rows_that_vary(build):
    """Rows walk eight at a time, so some past the last live one walk too."""
    forest = Forest(trees=20, depth=4, dtype="f8", shared=True)
    model = build(forest.graph("f64[rows{0..48},6]"))
    batches = [forest.draw(rows, 6) for rows in [1, 11, 48, 5]]
    for x, (y,) in zip(batches, model.calls([[x] for x in batches]), strict=True):
        np.testing.assert_allclose(y, forest.walk(x), rtol=1e-6)
