"""Graphs whose sizes vary: the ops that cannot simply be padded, sizes that do not
fit, and the flags and formats that give ranges."""

import json
import re

import numpy as np
import pytest
from graphs import Graph, save
from harness import ERROR_INDEX, ERROR_SIZE, OK, ROOT, gcomp

RANGES = ["--dim", "n=0..5", "--dim", "m=1..4"]


def numbers(*shape):
    return (
        np.random.default_rng(0).permutation(np.prod(shape)).reshape(shape).astype("f")
    )


def graph_of(build):
    g = Graph()
    return g.output(*build(g, g.input("x", "f32[n,m]")))


def moves(g, x):
    turned = g.transpose(x)
    return [
        g.reshape(x, shape=["m", -1]),
        g.reshape(g.concat(x, x, axis=1), shape=[2, "n*m"]),
        g.concat(x, g.neg(x), x, axis=0),
        g.slice(x, starts=[0, "m-1"], shape=["n", "(m+1)/2"], steps=[1, -2]),
        g.slice(turned, starts=["m/2", 0], shape=["m-m/2", "min(n,3)"]),
        g.pad(x, 7, low=["m", 1], high=[1, "n"], interior=[1, 0]),
        g.pad(x, 7, low=[0, 1], high=["5-n", 2], interior=[0, 2]),
        g.gather(turned, -1),
        g.argsort(x, descending=True),
        g.reduce_mean(x, axes=[1]),
    ]


def moves_in_numpy(x):
    n, m = x.shape

    def pad(low, high, steps):
        inner = [
            max(size - 1, 0) * (s - 1) + size
            for size, s in zip(x.shape, steps, strict=True)
        ]
        spaced = np.full(inner, 7, "f")
        spaced[:: steps[0], :: steps[1]] = x
        return np.pad(spaced, list(zip(low, high, strict=True)), constant_values=7)

    return [
        x.reshape(m, n),
        np.concatenate([x, x], 1).reshape(2, n * m),
        np.concatenate([x, -x, x]),
        x[:, ::-2],
        x.T[m // 2 :, :3],
        pad([m, 1], [1, n], [2, 1]),
        pad([0, 1], [5 - n, 2], [1, 3]),
        x[:, -1],
        np.argsort(-x),
        x.mean(1),
    ]


@pytest.mark.parametrize("level", [["-O0"], []], ids=["O0", "optimised"])
def test_ops_that_move_live_elements(build, level):
    model = build(graph_of(moves), *RANGES, *level)
    inputs = [[numbers(n, m)] for n in (5, 0, 1, 3) for m in (4, 1, 3)]
    for (x,), results in zip(inputs, model.calls(inputs), strict=True):
        for found, expected in zip(results, moves_in_numpy(x), strict=True):
            np.testing.assert_array_equal(found, expected, strict=True)


MISFITS = {
    "a varying axis is not repeated": (
        lambda g, x: g.add(x, g.transpose(x)),
        (1, 3),
        ERROR_SIZE,
    ),
    "reshape": (lambda g, x: g.reshape(x, shape=[-1, 2]), (3, 3), ERROR_SIZE),
    "slice": (lambda g, x: g.slice(x, starts=[1, 0], shape=[1, 1]), (1, 4), ERROR_SIZE),
    "negative size": (lambda g, x: g.iota(shape=["n-2"]), (1, 1), ERROR_SIZE),
    "window": (
        lambda g, x: g.sum_pool(g.reshape(x, shape=[1, "n", "m"]), window=[2]),
        (2, 1),
        ERROR_SIZE,
    ),
    "gather": (lambda g, x: g.gather(x, 1), (1, 1), ERROR_INDEX),
    "negative gather": (lambda g, x: g.gather(x, -2), (1, 1), ERROR_INDEX),
    "fixed block": (
        lambda g, x: g.dynamic_slice(x, 1, 0, shape=[1, 1]),
        (1, 4),
        ERROR_INDEX,
    ),
    "varying block": (
        lambda g, x: g.dynamic_slice(x, 0, 0, shape=["m", 1]),
        (2, 3),
        ERROR_INDEX,
    ),
    "varying update": (
        lambda g, x: g.dynamic_update_slice(x, g.transpose(x), 0, 0),
        (2, 3),
        ERROR_INDEX,
    ),
}


@pytest.mark.parametrize("case", MISFITS)
def test_sizes_within_the_bounds_that_do_not_fit(build, case):
    op, shape, status = MISFITS[case]
    model = build(graph_of(lambda g, x: [op(g, x)]), *RANGES)
    assert model.status(numbers(2, 2)) == OK
    assert model.status(numbers(*shape)) == status


def test_dead_elements_do_not_fail(build):
    g = Graph()
    x = g.input("x", "i32[n]")
    table = g.constant(np.arange(10, 14, dtype=np.int32))
    g.output(g.div(12, x), g.gather(table, x), g.scatter(table, x, x, reduction="add"))
    results = build(g, "--dim", "n=0..9")(np.array([3, -4, 3], np.int32))
    assert [r.tolist() for r in results] == [[4, -3, 4], [13, 10, 13], [6, 11, 12, 19]]


def test_a_gradient_sums_live_elements_only(build):
    g = Graph()
    x, w = g.input("x", "f32[n,3]"), g.input("w", "f32[3]")
    g.output(g.node("div", w, g.log(x), outputs="y"))
    model = build(g, "--dim", "n=1..6", "--grad", "y=w", "--jacobian", "y=x")
    x, w = numbers(2, 3) + 2, numbers(3)
    found = model.named(x, w)
    np.testing.assert_allclose(found["dy_dw"], (1 / np.log(x)).sum(0), rtol=1e-6)
    slopes = np.diag((-w / np.log(x) ** 2 / x).ravel()).reshape(2, 3, 2, 3)
    np.testing.assert_allclose(found["jy_dx"], slopes, rtol=1e-6)


def test_an_entry_that_is_also_called(build):
    g = Graph()
    total = g.function("total", export=True)
    total.output(total.reduce_sum(total.input("x", "f32[n,m]"), axes=[0]))
    g.output(g.call(g.neg(g.input("x", "f32[n,m]")), callee="total"))
    model, x = build(g, *RANGES), numbers(3, 2)
    np.testing.assert_array_equal(model(x)[0], -x.sum(0))
    np.testing.assert_array_equal(model(x, entry="total")[0], x.sum(0))


@pytest.fixture(params=["json", "mlir"])
def example(request, tmp_path):
    """The manual's graph, as gcomp stores it."""
    manual = (ROOT / "docs" / "sizes.md").read_text()
    source = save(
        json.loads(re.search("```json(.*?)```", manual, re.S)[1]), tmp_path / "a"
    )
    stored = tmp_path / f"stored.{request.param}"
    gcomp(source, "-o", stored)
    return stored


def test_a_stored_graph_keeps_its_ranges(build, example):
    positive, percent = build(example)(np.array([2, -1, 0, 5, 1], "f"))
    assert (positive.tolist(), percent) == ([2, 5, 1], 60)


def test_a_flag_narrows_a_stored_range(build, example):
    narrow = build(example, "--dim", "n=2..3")
    assert narrow.entry()["sizes"][0] == {
        "name": "n",
        "role": "input",
        "min": 2,
        "max": 3,
    }
    fixed = build(example, "--shape", "x=2")
    assert [size["role"] for size in fixed.entry()["sizes"]] == ["output"]
    assert fixed(np.array([-1, 4], "f"))[0].tolist() == [4]


def test_a_flag_cannot_widen_a_stored_range(example, tmp_path):
    error = gcomp(example, "--dim", "n=0..101", "-o", tmp_path / "a.o", status=1).stderr
    assert "holds for n{0..100} only" in error


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--dim", "n=5..2"], "expected NAME=SIZE or NAME=LOW..HIGH"),
        (["--dim", "n=1..2", "--dim", "n=1..3"], "'n' already has the size 1..2"),
        (["--dim", "n=1..2", "--shape", "x=1..3,2"], "is given the shape [1..3,2]"),
        (["--shape", "x=1..,2"], "expected sizes or ranges"),
        ([*RANGES, "--bound", "x=-1"], "expected [VALUE=]N"),
        ([*RANGES, "--bound", "3"], "--bound is for ONNX models"),
        ([*RANGES, "--last", "x=2"], "f32[n,m] has no such axis"),
    ],
)
def test_bad_ranges(tmp_path, flags, message):
    source = save(graph_of(lambda g, x: [x]), tmp_path / "a.json")
    assert message in gcomp(source, *flags, "-o", tmp_path / "a.o", status=2).stderr


@pytest.mark.parametrize(
    ("type", "message"),
    [
        ("f32[n{1..2},n{1..3}]", "the size 'n' has two ranges"),
        ("f32[n{3..2}]", "the range of 'n' must rise"),
        ("f32['n]", "expected '''"),
        ("f32[min(n{1..2})]", "expected ','"),
        (f"f32[{'(' * 300}n{')' * 300}]", "nests deeper than the limit"),
        (f"f32[{'*'.join(['n{0..99999}'] * 4)}]", "too large or too long"),
    ],
    ids=range(6),
)
def test_bad_sizes(tmp_path, type, message):
    g = Graph()
    source = save(g.output(g.input("x", type)), tmp_path / "a.json")
    assert message in gcomp(source, "-o", tmp_path / "a.o", status=1).stderr


@pytest.mark.parametrize("shared", [False, True])
def test_only_the_last_position_is_computed(build, tmp_path, shared):
    g = Graph()
    x, w = g.input("x", "f32[m,n,6]"), numbers(6, 7)
    blocks = g.reshape(x, shape=["m", "n", 2, 3])
    centred = g.sub(blocks, g.reduce_max(blocks, axes=[3], keepdims=True))
    product = g.matmul(g.reshape(centred, shape=["m", "n", 6]), g.constant(w))
    g.output(g.node("relu", g.neg(product), outputs="y"), *[centred] * shared)
    flags = [*RANGES, "--last", "y=-2"]
    model, x = build(g, *flags), numbers(2, 3, 6)
    centred = x - x.reshape(2, 3, 2, 3).max(3).repeat(3, 2)
    np.testing.assert_array_equal(model(x)[0], -centred[:, -1:] @ w, strict=True)
    assert model.status(numbers(2, 0, 6)) == ERROR_SIZE

    text = gcomp(
        save(g, tmp_path / "a.json"), *flags, "--emit", "mlir", "-o", "-"
    ).stdout
    assert re.search(r"graph.matmul .* -> tensor<4x1x7xf32", text)
    assert bool(re.search(r"graph.sub .* -> tensor<4x1x2x3xf32", text)) != shared


def test_empty_tensors_fit(build):
    g = Graph()
    x, indices = g.input("x", "f32[n,m]"), g.input("i", "i64[n]")
    g.output(
        g.reshape(x, shape=["n", 3]),
        g.gather(g.constant(numbers(0, 2)), indices),
        g.div(indices, 0),
    )
    results = build(g, *RANGES)(numbers(0, 2), np.zeros(0, np.int64))
    assert [y.shape for y in results] == [(0, 3), (0, 2), (0,)]


def test_an_unused_op_checks_nothing(build):
    g = graph_of(lambda g, x: [g.neg(x), g.neg(g.reshape(x, shape=[4]))][:1])
    assert build(g, *RANGES).status(numbers(1, 1)) == OK


def test_dead_elements_take_no_share_of_a_gradient(build):
    g = Graph()
    g.output(g.node("reduce_max", g.input("x", "f32[n]"), outputs="y"))
    model = build(g, "--dim", "n=1..8", "--grad", "y=x")
    assert model.named(np.full(2, -np.inf, "f"))["dy_dx"].tolist() == [0.5, 0.5]


def test_a_flag_changes_which_size_is_the_narrower(build, tmp_path):
    g = Graph()
    g.output(g.add(g.input("x", "f32[n{1..8}]"), g.input("w", "f32[m{1..9}]")))
    gcomp(save(g, tmp_path / "a.json"), "-o", tmp_path / "a.mlir")
    x = numbers(3)
    np.testing.assert_array_equal(
        build(tmp_path / "a.mlir", "--dim", "m=3")(x, x)[0], 2 * x
    )


def test_shapes_that_disagree_on_a_stored_range(tmp_path):
    g = Graph()
    g.output(g.input("x", "f32[n{1..8}]"), g.input("w", "f32[n]"))
    flags = ["--shape", "x=2", "--shape", "w=3", "-o", tmp_path / "a.o"]
    error = gcomp(save(g, tmp_path / "a.json"), *flags, status=2).stderr
    assert "the dimension 'n' is 2" in error


def test_a_reshape_of_sizes_too_long_to_compare(tmp_path):
    def sums(letters):
        return [f"{letter}{{0..1}}+1" for letter in letters]

    g = Graph()
    x = g.input("x", f"f32[{','.join(sums('abcdefg'))}]")
    source = save(g.output(g.reshape(x, shape=sums("hijklmn"))), tmp_path / "a.json")
    assert (
        "too large or too long"
        in gcomp(source, "-o", tmp_path / "a.o", status=1).stderr
    )
