"""Attention whose queries each see a range of keys, which runs as one kernel."""

import numpy as np
import pytest
from graphs import Graph


def attend(scores, values):
    with np.errstate(invalid="ignore"):
        weights = np.exp(scores - scores.max(-1, keepdims=True, initial=-np.inf))
        return weights / weights.sum(-1, keepdims=True) @ values


def build_kernel(build, g, *flags, **options):
    model = build(g, "--remarks", *flags, **options)
    assert "form-attention" not in model.stderr
    return model


def ranged_attention(rows, keys, depth, width):
    g = Graph()
    q, k = (
        g.input("q", f"f32[2,{rows},{depth}]"),
        g.input("k", f"f32[2,{keys},{depth}]"),
    )
    v, bias = g.input("v", f"f32[{keys},{width}]"), g.input("bias", f"f32[2,1,{keys}]")
    first, last = (
        g.input("first", f"i64[{rows},1]"),
        g.input("last", f"i64[2,{rows},1]"),
    )
    scores = g.div(g.matmul(q, g.transpose(k, perm=[0, 2, 1])), 4)
    scores = g.add(g.mul(g.tanh(scores), 9), bias)
    positions = g.iota(shape=[keys])
    seen = g.and_(g.ge(positions, first), g.le(positions, last))
    hidden = g.constant(type="f32[]", value="-inf")
    y = g.matmul(g.softmax(g.select(seen, scores, hidden)), v)
    return g.output(g.transpose(g.neg(y), perm=[1, 0, 2]))


def make_case(rows, keys, depth, width):
    random = np.random.default_rng(rows)
    shapes = [(2, rows, depth), (2, keys, depth), (keys, width), (2, 1, keys)]
    q, k, v, bias = (random.normal(size=shape).astype("f") for shape in shapes)
    first = np.arange(rows)[:, None] * 3 - 9
    last = first + random.integers(9, 120, (2, rows, 1))
    # The limits of i64, a query that sees nothing, and a NaN.
    first[0], last[:, 0] = np.iinfo(np.int64).min, np.iinfo(np.int64).max
    last[0, -1] = -5
    q[1, rows // 2, 0] = np.nan
    scores = np.tanh(q.astype("d") @ k.transpose(0, 2, 1) / 4) * 9 + bias
    seen = (np.arange(keys) >= first) & (np.arange(keys) <= last)
    y = -attend(np.where(seen, scores, -np.inf), v).transpose(1, 0, 2)
    return [q, k, v, bias, first, last], y


@pytest.mark.parametrize(
    "sizes", [(37, 131, 16, 16), (3, 2, 5, 7), (3, 70, 12, 40)], ids=str
)
def test_fixed_sizes(build, target, sizes):
    model = build_kernel(build, ranged_attention(*sizes), target=target)
    inputs, expected = make_case(*sizes)
    (y,) = model(*inputs)
    np.testing.assert_allclose(y, expected, rtol=1e-4, atol=1e-5)
    np.testing.assert_array_equal(model(*inputs, threads=3, guard="start")[0], y)


def test_sizes_that_vary(build):
    g = ranged_attention("rows", "keys", 32, 32)
    model = build_kernel(build, g, "--dim", "rows=1..70,keys=0..200")
    sizes = [(70, 200), (1, 200), (9, 0), (8, 1), (4, 99), (17, 49), (33, 197)]
    cases = [make_case(rows, keys, 32, 32) for rows, keys in sizes]
    results = model.calls([inputs for inputs, _ in cases], threads=2)
    for (y,), (_, expected) in zip(results, cases, strict=True):
        np.testing.assert_allclose(y, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("form", ["keep", "hide", "add", "holes"])
def test_constant_masks(build, form):
    seen = np.tri(20, 60, 30, bool) & ~np.tri(20, 60, -4, bool)
    seen[5, 10] = form != "holes"
    g = Graph()
    x, k = g.input("x", "f32[3,20,8]"), g.input("k", "f32[3,8,60]")
    scores, hidden = g.matmul(x, k), g.constant(type="f32[]", value="-inf")
    if form == "add":
        scores = g.add(g.constant(np.where(seen, 0, -np.inf).astype("f")), scores)
    elif form == "hide":
        scores = g.select(g.constant(~seen), hidden, scores)
    else:
        scores = g.select(g.constant(seen), scores, hidden)
    g.output(g.matmul(g.softmax(scores), g.transpose(k, perm=[0, 2, 1])))
    model = build(g, "--remarks")
    assert ("not a range of keys" in model.stderr) == (form == "holes")
    assert model.stderr.count("form-attention") == (form == "holes")

    random = np.random.default_rng(0)
    x, k = (random.normal(size=shape).astype("f") for shape in [(3, 20, 8), (3, 8, 60)])
    expected = attend(np.where(seen, x.astype("d") @ k, -np.inf), k.transpose(0, 2, 1))
    np.testing.assert_allclose(model(x, k)[0], expected, rtol=1e-4, atol=1e-5)
