"""Values that compilers tend to get wrong, as constants and at run time."""

import numpy as np
import pytest
from graphs import DTYPES, Graph
from harness import ERROR_DIVIDE, ERROR_INDEX, OK

NAN, INF = np.nan, np.inf
WAYS = [("native", "-O0"), ("native",), ("x86-64",), ("x86-64-v3",), ("aarch64",)]


@pytest.fixture(params=WAYS, ids=" ".join)
def compile_(build, request):
    target, *flags = request.param
    return lambda graph: build(graph, *flags, target=target)


def f32(values):
    return np.array(values, np.float32)


class Table:
    """Many small cases in one graph, each with constant and run-time operands."""

    def __init__(self):
        self.graph, self.inputs, self.expected = Graph(), [], []

    def expect(self, result, op, *operands, **keys):
        g = self.graph
        self.inputs += operands
        for names in (
            [g.input(None, x) for x in operands],
            [g.constant(x) for x in operands],
        ):
            g.output(g.node(op, *names, **keys))
            self.expected.append((np.asarray(result), f"{op} of {operands}"))

    def check(self, compile_):
        outputs = compile_(self.graph)(*self.inputs)
        for found, (expected, case) in zip(outputs, self.expected, strict=True):
            assert found.shape == expected.shape, case
            if found.dtype.kind in "iub":
                assert found.tolist() == expected.tolist(), case
            else:
                found = found.astype(float)
                np.testing.assert_allclose(found, expected, rtol=2e-6, err_msg=case)


def test_floats(compile_):
    table = Table()
    # Row i has its NaN at place i: in every lane of a vector, and in the tail.
    holes = np.eye(19, dtype=bool)
    x, ones = f32(np.where(holes, NAN, 0)), np.ones((19, 19), np.float32)
    for op, result in {"relu": 0, "tanh": 0, "sigmoid": 0.5, "erf": 0}.items():
        table.expect(np.where(holes, NAN, result), op, x)
    for op, result in {"max": 1, "min": 0}.items():
        table.expect(np.where(holes, NAN, result), op, x, ones)
        table.expect(np.where(holes, NAN, result), op, ones, x)
        for axis in (0, 1):
            table.expect([NAN] * 19, f"reduce_{op}", x, axes=[axis])
    table.expect(np.full((1, 19, 1), NAN), "max_pool", x[None], window=[19])

    table.expect([0.5, 0, 0.5], "softmax", f32([0, -INF, 0]))
    table.expect([0.5, 0.5], "softmax", f32([1e4, 1e4]))
    table.expect([1, -1, 1], "tanh", f32([100, -100, INF]))
    table.expect([0, 1, 0], "sigmoid", f32([-200, 200, -INF]))
    table.expect([0, INF, 0, INF], "exp", f32([-200, 200, -INF, INF]))
    table.expect([-INF, NAN, np.log(2.0**-140)], "log", f32([0, -1, 2.0**-140]))
    large = f32([1e6, -3e9, 1e30, INF])
    with np.errstate(invalid="ignore"):
        table.expect(np.sin(large.astype(float)), "sin", large)
        table.expect(np.cos(large.astype(float)), "cos", large)
    table.check(compile_)


def test_integers_and_casts(compile_):
    table = Table()
    for dtype in (np.int8, np.int32, np.int64):
        lowest = np.iinfo(dtype).min
        a, b = np.array([7, -7, lowest], dtype), np.array([-2, 2, -1], dtype)
        table.expect([-3, -3, lowest], "div", a, b)
        table.expect([1, -1, 0], "rem", a, b)
    table.expect([5, 3, 1], "gather", f32([1, 2, 3, 4, 5]), np.array([-1, -3, 0]))
    table.expect([9, 6, 3], "slice", np.arange(10), starts=[9], shape=[3], steps=[-3])

    table.expect([200], "cast", np.array([200], np.uint8), to="f32")
    table.expect([2.0**64], "cast", np.array([2**64 - 1], np.uint64), to="f32")
    table.expect([True, False], "cast", np.array([256, 0], np.int32), to="bool")
    table.expect([True, False, True], "cast", f32([NAN, -0.0, 0.5]), to="bool")
    for name in ("i8", "u8", "i32", "u32", "i64", "u64"):
        limits = np.iinfo(DTYPES[name])
        saturated = np.array([0, limits.max, limits.min, 1, 0], DTYPES[name])
        table.expect(saturated, "cast", f32([NAN, 1e30, -INF, 1.9, -0.9]), to=name)
    ties = f32([1 + 2.0**-8, 1 + 3 * 2.0**-8, NAN, 2.0**-130])
    table.expect([1, 1 + 2.0**-6, NAN, 2.0**-130], "cast", ties, to="bf16")
    table.expect([INF, 2.0**-24, 2048], "cast", f32([65520, 2.0**-24, 2049]), to="f16")
    table.check(compile_)


def test_empty_tensors(compile_):
    table = Table()
    empty = np.zeros((2, 0, 4), np.float32)
    results = {"sum": 0, "prod": 1, "max": -INF, "min": INF, "mean": NAN}
    for kind, result in results.items():
        table.expect(np.full((2, 4), result), f"reduce_{kind}", empty, axes=[1])
    table.expect(np.zeros((3, 5)), "matmul", f32(np.ones((3, 0))), f32(np.ones((0, 5))))
    table.expect(empty, "softmax", empty, axis=1)
    table.expect([1, 2], "concat", f32([]), f32([1, 2]), f32([]))
    table.expect([7, 7], "pad", f32([]), f32(7), low=[1], high=[1])
    table.check(compile_)


def test_failures_are_statuses(compile_):
    g = Graph()
    data = g.constant(f32([1, 2, 3, 4, 5]))
    divisor, index, place = (g.input(name, "i32[19]") for name in "dip")
    read, write = g.input("r", "i64[]"), g.input("w", "i64[]")
    g.output(
        g.div(1, divisor),
        g.gather(data, index),
        g.scatter(data, place, g.constant(f32([0] * 19))),
        g.dynamic_slice(data, read, shape=[2]),
        g.dynamic_update_slice(data, g.constant(f32([0, 0])), write),
    )
    model = compile_(g)
    good = {"d": [1] * 19, "i": [-5] * 19, "p": [4] * 19, "r": 3, "w": 3}
    assert model.status(good) == OK
    for lane in (0, 9, 18):
        for name, bad in [("d", 0), ("i", 5), ("i", -6), ("p", 5), ("p", -(2**31))]:
            values = good[name][:lane] + [bad] + good[name][lane + 1 :]
            expected = ERROR_DIVIDE if name == "d" else ERROR_INDEX
            assert model.status(good | {name: values}) == expected, (name, lane)
    for name in "rw":
        for bad in (4, -1, 2**63 - 1, 2**32):
            assert model.status(good | {name: bad}) == ERROR_INDEX, (name, bad)


@pytest.mark.parametrize("flags", [["-O0"], []])
def test_constant_failures_are_statuses(build, flags):
    g = Graph()
    g.output(g.div(1, g.constant(np.array(0, np.int32))))
    other = g.function("other", export=True)
    other.output(other.gather(other.constant(f32([1, 2, 3, 4, 5])), 5))
    model = build(g, *flags)
    assert (model.status(), model.status(entry="other")) == (ERROR_DIVIDE, ERROR_INDEX)


def test_outputs_that_pass_through_or_have_other_users(compile_):
    g = Graph()
    x = g.input("x", "f32[1,1,4]")
    pooled = g.max_pool(x, window=[2], strides=[2])
    y = g.add(pooled, g.relu(pooled))
    g.output(x, g.constant(f32([5, 6])), y, y, pooled, x)
    outputs = [o.ravel().tolist() for o in compile_(g)([[[-3, -1, 2, 4]]])]
    assert outputs == [
        [-3, -1, 2, 4],
        [5, 6],
        [-1, 8],
        [-1, 8],
        [-1, 4],
        [-3, -1, 2, 4],
    ]


def test_tails_beside_an_unmapped_page(compile_):
    g, inputs, expected = Graph(), [], []
    for size in (1, 15, 17, 63):
        for dtype in (np.float32, np.float16, np.uint8):
            array = (np.arange(size) % 5).astype(dtype)
            x = g.input(None, array)
            g.output(g.add(x, x), g.reduce_max(x))
            inputs.append(array)
            expected += [array + array, array.max()]
        array = f32(np.arange(3 * size) % 4).reshape(3, size)
        x = g.input(None, array)
        flipped = g.transpose(x)
        g.output(flipped, g.matmul(flipped, x), g.reduce_sum(x, axes=[0]))
        inputs.append(array)
        expected += [array.T, array.T @ array, array.sum(0)]
    model = compile_(g)
    for guard in ("start", "end"):
        for found, wanted in zip(model(*inputs, guard=guard), expected, strict=True):
            np.testing.assert_array_equal(found, wanted)
