"""Attention whose queries each see a range of keys, which runs as one kernel."""

import numpy as np
import pytest
from graphs import Graph
from onnx_graphs import parse, save


def attend(scores, values):
    with np.errstate(invalid="ignore"):
        weights = np.exp(scores - scores.max(-1, keepdims=True, initial=-np.inf))
        return weights / weights.sum(-1, keepdims=True) @ values


def build_kernel(build, g, *flags, **options):
    model = build(g, "--print-after", "form-attention", *flags, **options)
    assert "exec.attention" in model.stderr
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


@pytest.mark.parametrize("sizes", ["s=20,t=30", "s=1..40,t=1..50"])
@pytest.mark.parametrize("form", ["window", "lengths", "flags", "floats"])
def test_onnx_masks_that_leave_a_query_no_key(build, tmp_path, form, sizes):
    operands = {
        "window": ", left_window_size = 4> (q, k, v",
        "lengths": '> (q, k, v, "", "", "", lengths',
    }.get(form, f"> (q, k, v, {form}")
    text = f"""g (float[2,4,s,8] q, float[2,2,t,8] k, float[2,2,t,8] v,
            int64[2] lengths, bool[2,1,1,t] flags, float[2,1,1,t] floats) => (y) {{
        y = Attention <is_causal = 1 {operands})
    }}"""
    path = save(parse(text, 25), tmp_path)
    model = build_kernel(build, path, "--dim", sizes)
    random = np.random.default_rng(0)
    for rows, keys in [(20, 30), (33, 9)] if ".." in sizes else [(20, 30)]:
        q = random.normal(size=(2, 4, rows, 8)).astype("f")
        k, v = random.normal(size=(2, 2, 2, keys, 8)).astype("f")
        lengths, flags = np.array([keys, 7]), random.random((2, 1, 1, keys)) < 0.7
        flags[1, ..., :3] = False
        floats = np.where(flags, random.normal(size=flags.shape), -np.inf).astype("f")
        ahead = np.arange(keys) - np.arange(rows)[:, None]
        seen = {
            "window": (ahead <= 0) & (ahead >= -4),
            "lengths": ahead <= (lengths - rows)[:, None, None, None],
        }.get(form, (ahead <= 0) & flags)
        if form == "flags":
            k[1, :, 0] = np.nan
        scores = q.astype("d") @ k.repeat(2, 1).swapaxes(2, 3) / 8**0.5
        scores += floats if form == "floats" else 0
        y = attend(np.where(seen, scores, -np.inf), v.repeat(2, 1))
        (found,) = model(q, k, v, lengths, flags, floats)
        expected = np.where(seen.any(-1, keepdims=True), y, 0)
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)
