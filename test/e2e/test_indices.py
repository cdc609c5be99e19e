"""Gathers and scatters of single elements, whose vectors run along the indices."""

import numpy as np
import pytest
from graphs import Graph
from harness import ERROR_INDEX

SIZE = 60
PATTERNS = {
    "overlapping runs": np.arange(19) + np.array([[0], [1], [41], [3]]),
    "runs with a step": 3 * np.arange(20) + np.array([[2], [0], [2]]),
    "falling": np.arange(18, -1, -1) + np.array([[0], [30]]),
    "repeated": np.full((2, 9), 59),
    "a run that breaks off": np.append(np.arange(22), 7),
    "scattered": np.random.default_rng(0).integers(0, SIZE, 37),
    "from the end": np.arange(-10, 11),
}


@pytest.mark.parametrize("known", [True, False], ids=["constant", "input"])
def test_patterns(build, target, known):
    random = np.random.default_rng(0)
    g = Graph()
    inputs, wanted = [], []

    def given(array):
        inputs.append(array)
        return g.input(None, array)

    x = random.integers(-99, 99, (3, SIZE)).astype(np.float32)
    data = given(x)
    for pattern in PATTERNS.values():
        indices = g.constant(pattern) if known else given(pattern)
        updates = random.integers(-99, 99, (3, *pattern.shape)).astype(np.float32)
        changes = given(updates)
        g.output(g.gather(data, indices, axis=1))
        g.output(g.scatter(data, indices, changes, axis=1, reduction="add"))
        g.output(g.scatter(data, indices, changes, axis=1))
        sums, last = x.copy(), x.copy()
        for at in np.ndindex(pattern.shape):
            sums[:, pattern[at]] += updates[:, *at]
            last[:, pattern[at]] = updates[:, *at]
        wanted += [x[:, pattern], sums, last]
    for got, expected in zip(build(g, target=target)(*inputs), wanted, strict=True):
        np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize("bad", [SIZE, -SIZE - 1, 2**32, -(2**63)])
def test_a_bad_index_in_any_lane_is_a_status(build, bad):
    x = np.zeros(SIZE, np.float32)
    g = Graph()
    g.output(g.gather(g.input("x", x), g.input("i", "i64[19]")))
    model = build(g)
    for lane in (0, 7, 18):
        assert model.status(x, np.where(np.arange(19) == lane, bad, 5)) == ERROR_INDEX


def test_a_constant_run_that_leaves_the_axis_is_a_status(build):
    x = np.zeros(SIZE, np.float32)
    g = Graph()
    g.output(g.gather(g.input("x", x), g.constant(np.arange(45, SIZE + 1))))
    assert build(g).status(x) == ERROR_INDEX


def test_indices_from_a_series_are_those_of_the_run(build, target):
    """They rise evenly only if every `exp` is rounded to the nearest."""
    count = 300_000
    x = np.arange(count + 1, dtype=np.float32)
    nearest = np.exp(np.arange(32) / 8).astype(np.float32)
    g = Graph()
    places = g.iota(shape=[count // 32, 32], axis=1)
    powers = g.exp(g.div(g.cast(places, to="f32"), 8))
    misses = g.cast(g.ne(powers, g.constant(nearest)), to="i64")
    indices = g.add(g.iota(shape=[count], axis=0), g.reshape(misses, shape=[count]))
    g.output(indices, g.gather(g.input("x", x), indices))
    indices, gathered = build(g, target=target)(x)
    np.testing.assert_array_equal(gathered, x[indices])
