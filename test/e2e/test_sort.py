"""Each way to select or sort, against NumPy's stable sort."""

import numpy as np
import pytest
from graphs import DTYPES, Graph

# A shape, whose middle axis is sorted, and how many positions are taken.
FORMS = [
    ((1, 1, 1), 1),
    # Insertion: along a line, across the inner axis, and across the outer.
    ((2, 1003, 1), 7),
    ((2, 301, 19), 5),
    ((19, 40, 1), 40),
    # Digits: a buffer that fills many times, a line with a stride, a full sort.
    ((1, 5003, 1), 100),
    ((1, 700, 3), 65),
    ((2, 1003, 1), 1003),
]


def make_lines(shape, element, random):
    """Many ties, the ends of the type, and for floats both zeros and both NaNs."""
    dtype = DTYPES[element]
    if element == "bool":
        return random.random(shape) < 0.5
    anything = np.frombuffer(random.bytes(np.prod(shape) * dtype.itemsize), dtype)
    if dtype.kind in "iu":
        special = np.array([0, 1, np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
    else:
        special = np.array([0, -0.0, np.inf, -np.inf, np.nan, -np.nan, 1], dtype)
    ties = random.random(shape) < 0.02
    return np.where(ties, random.choice(special, shape), anything.reshape(shape))


def order_of(x, descending):
    wide = x if x.dtype.kind in "iub" else x.astype(np.float64)
    ranks = np.unique(wide, return_inverse=True)[1].reshape(x.shape)
    return np.argsort(-ranks if descending else ranks, axis=1, kind="stable")


def check(build, lines, *flags, **options):
    g = Graph()
    wanted = []
    for x, count, descending in lines:
        order = g.argsort(g.input(None, x), axis=1, descending=descending)
        wanted.append(order_of(x, descending)[:, :count])
        g.output(g.slice(order, starts=[0, 0, 0], shape=list(wanted[-1].shape)))
    results = build(g, *flags, **options)(*(x for x, _, _ in lines), threads=2)
    for got, order, (x, count, _) in zip(results, wanted, lines, strict=True):
        np.testing.assert_array_equal(got, order, f"{count} of {x.dtype}{x.shape}")


def each_form(*elements):
    random = np.random.default_rng(0)
    return [
        (make_lines(shape, element, random), count, (i + j) % 2 == 0)
        for i, element in enumerate(elements)
        for j, (shape, count) in enumerate(FORMS)
    ]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_each_target(build, target):
    check(build, each_form("f32", "i64"), target=target)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("flags", [["-O0"], []], ids=["O0", "default"])
def test_each_kind_of_key(build, flags):
    check(build, each_form("f64", "f32", "f16", "i8", "u16", "bool"), *flags)


def test_lines_in_which_every_element_qualifies(build):
    rising = np.arange(3001, dtype=np.float32).reshape(1, -1, 1)
    check(build, [(rising, count, True) for count in (1, 32, 33, 1000, 1001)])


def test_slices_that_start_late_or_run_backwards(build):
    x = np.random.default_rng(0).permutation(200).astype(np.int32)
    g = Graph()
    order = g.argsort(g.input("x", x))
    g.output(g.slice(order, starts=[3], shape=[4], steps=[2]))
    g.output(g.slice(order, starts=[12], shape=[5], steps=[-3]))
    late, backwards = build(g)(x)
    np.testing.assert_array_equal(late, np.argsort(x)[3:11:2])
    np.testing.assert_array_equal(backwards, np.argsort(x)[12::-3])
