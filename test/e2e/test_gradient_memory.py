"""The memory of a gradient grows as its inputs do, and its values stay right."""

import numpy as np
import pytest
from graphs import DTYPES, Graph
from harness import execute
from onnx_graphs import parse, save
from programs import link

MB = 2**20
LEVELS = pytest.mark.parametrize("flags", [[], ["-O0"]], ids=["optimised", "-O0"])


def workspace_of(model):
    source = model.folder / "main.c"
    source.write_text(
        '#include "model.h"\n#include <stdio.h>\n'
        'int main(void) { printf("%zu", (size_t)MODEL_WORKSPACE_SIZE(1)); }\n'
    )
    return int(execute(*link(model.folder, source)).stdout)


def normal(*shapes, dtype=np.float32):
    rng = np.random.default_rng(3)
    return [rng.standard_normal(shape).astype(dtype) for shape in shapes]


def assert_close(found, expected, tolerance):
    for a, b in zip(found, expected, strict=True):
        assert np.abs(a - b).max() <= tolerance * np.abs(b).max()


def gradients_alone(arrays, function):
    """A graph of the gradients of a function, the last array being the seed."""
    g = Graph()
    f = g.function("f")
    f.output(function(f, *(f.input(None, array) for array in arrays[:-1])))
    xs = [g.input(None, array) for array in arrays]
    wrt = list(range(len(xs) - 1))
    return g.output(*g.grad(*xs, callee="f", wrt=wrt, seed=True, outputs=len(wrt)))


def attention(b, q, k, v):
    return b.matmul(b.softmax(b.matmul(q, b.transpose(k, perm=[0, 2, 1]))), v)


def spelled_out_attention(b, q, k, v):
    scores = b.matmul(q, b.transpose(k, perm=[0, 2, 1]))
    powers = b.exp(b.sub(scores, b.reduce_max(scores, axes=[2], keepdims=True)))
    return b.matmul(b.div(powers, b.reduce_sum(powers, axes=[2], keepdims=True)), v)


def attention_gradients(q, k, v, seed, scale=1, seen=True):
    q, k, v, seed = (x.astype(np.float64) for x in (q, k, v, seed))
    weights = np.where(seen, np.exp(q @ k.swapaxes(-1, -2) * scale), 0)
    weights /= weights.sum(-1, keepdims=True)
    pull = seed @ v.swapaxes(-1, -2)
    pull = weights * (pull - (weights * pull).sum(-1, keepdims=True)) * scale
    return pull @ k, pull.swapaxes(-1, -2) @ q, weights.swapaxes(-1, -2) @ seed


@LEVELS
@pytest.mark.parametrize("function", [attention, spelled_out_attention])
def test_attention_at_a_prime_length(build, function, flags):
    arrays = normal(*[(2, 1031, 4)] * 4)
    model = build(gradients_alone(arrays, function), *flags)
    assert_close(model(*arrays), attention_gradients(*arrays), 1e-5)
    assert workspace_of(model) < 2 * 1031**2 * 4


def test_workspace_of_attention_is_linear_in_the_length(build):
    for length in (1280, 5113, 5120, 20_480):
        arrays = [np.empty((4, length, 32), np.float32)] * 4
        model = build(gradients_alone(arrays, attention))
        assert workspace_of(model) < 12 * arrays[0].nbytes, length


def test_blocks_are_summed_in_f32(build):
    """With even weights each block's sum is exact, and bf16 would lose its last bit."""
    zeros = np.zeros((1, 4096, 1), DTYPES["bf16"])
    arrays = [zeros, zeros, zeros, np.full_like(zeros, 1 + 2**-7)]
    assert (build(gradients_alone(arrays, attention))(*arrays)[2] == arrays[3]).all()


def test_causal_attention_with_shared_heads(build, tmp_path):
    length = 769
    text = f"""g (float[1,4,{length},4] q, float[1,2,{length},4] k,
        float[1,2,{length},4] v) => (float[1,4,{length},4] y, float[1,2,{length},4] z) {{
            y = Attention <is_causal = 1> (q, k, v)
            z = Neg(v)
    }}"""
    asked = ["--output=z", "--grad=y=q", "--grad=y=k", "--grad=y=v"]
    model = build(save(parse(text, 23), tmp_path), *asked)
    q, k, v = normal((1, 4, length, 4), *[(1, 2, length, 4)] * 2)
    dq, *shared = attention_gradients(
        q, k.repeat(2, 1), v.repeat(2, 1), np.ones_like(q), 0.5, np.tri(length) > 0
    )
    expected = [dq, *(x.reshape(1, 2, 2, length, 4).sum(2) for x in shared)]
    assert_close(model(q, k, v)[1:], expected, 1e-5)
    assert workspace_of(model) < 4 * length**2 * 4 / 2


def test_first_and_second_derivatives_of_pair_distances(build):
    """One input is read by rows and as a whole, and the chain ends in a sum."""
    count = 1031
    g = Graph()
    x, direction = (g.input(name, f"f64[{count},2]") for name in ("x", "direction"))
    energy = g.function("energy")
    pos = energy.mul(energy.input(None, f"f64[{count},2]"), 2)
    gaps = energy.sub(energy.reshape(pos, shape=[count, 1, 2]), pos)
    distances = energy.sqrt(energy.reduce_sum(energy.mul(gaps, gaps), axes=[2]))
    energy.output(energy.reduce_sum(distances, axes=[1]))
    slope = g.function("slope")
    slope.output(
        slope.grad(slope.input(None, f"f64[{count},2]"), callee="energy", wrt=[0])
    )
    g.output(g.call(x, callee="slope"))
    g.output(g.grad(x, direction, callee="slope", wrt=[0], seed=True))
    model = build(g)

    points, moves = normal(*[(count, 2)] * 2, dtype=np.float64)
    gaps, shifts = points[:, None] - points, moves[:, None] - moves
    lengths = np.linalg.norm(gaps, axis=2, keepdims=True) + np.eye(count)[..., None]
    units = gaps / lengths
    turns = (shifts - units * (units * shifts).sum(2, keepdims=True)) / lengths
    assert_close(model(points, moves), [4 * units.sum(1), 4 * turns.sum(1)], 1e-11)
    assert workspace_of(model) < gaps.nbytes


def test_norm_of_a_sum_in_blocks_is_flat_at_zero(build):
    def distances(b, x):
        gaps = b.sub(b.reshape(x, shape=[257, 1, 32]), x)
        return b.sqrt(b.reduce_sum(b.mul(gaps, gaps), axes=[2]))

    x, seed = normal((257, 32), (257, 257))
    model = build(gradients_alone([x, seed], distances), "--remarks")
    assert "the gradient runs on" in model.stderr
    gaps = x[:, None] - x
    scales = (seed + seed.T) / (np.linalg.norm(gaps, axis=2) + np.eye(257))
    assert_close(model(x, seed), [(gaps * scales[..., None]).sum(1)], 1e-5)


def test_wide_value_with_another_user_keeps_its_gradient(build):
    def function(b, q, k, v):
        weights = b.softmax(b.matmul(q, b.transpose(k, perm=[0, 2, 1])))
        by_columns = b.matmul(b.transpose(weights, perm=[0, 2, 1]), v)
        return b.add(b.matmul(weights, v), b.mul(by_columns, 0))

    arrays = normal(*[(2, 1031, 4)] * 4)
    model = build(gradients_alone(arrays, function))
    assert_close(model(*arrays), attention_gradients(*arrays), 1e-5)


@LEVELS
@pytest.mark.parametrize("update", ["dynamic_update_slice", "scatter"])
def test_loop_keeps_only_the_rows_that_it_overwrote(build, update, flags):
    rows, width = 1000, 256

    def function(b, x):
        body = b.body()
        i, buffer = body.input(None, "i64[]"), body.input(None, f"f32[{rows},{width}]")
        above = body.rem(body.add(i, rows - 1), rows)
        new, old = (
            body.dynamic_slice(buffer, row, 0, shape=[1, width]) for row in (above, i)
        )
        row = body.sin(body.add(new, old))
        if update == "scatter":
            body.output(body.scatter(buffer, body.reshape(i, shape=[1]), row))
        else:
            body.output(body.dynamic_update_slice(buffer, row, i, 0))
        return b.for_(rows, x, body=body)

    x, seed = normal(*[(rows, width)] * 2)
    model = build(gradients_alone([x, seed], function), *flags)
    assert workspace_of(model) < 5 * x.nbytes

    state, slopes, expected = x.astype(np.float64), [], seed.astype(np.float64)
    for i in range(rows):
        slopes.append(np.cos(state[i - 1] + state[i]))
        state[i] = np.sin(state[i - 1] + state[i])
    for i in reversed(range(rows)):
        expected[i] *= slopes[i]
        expected[i - 1] += expected[i]
    assert_close(model(x, seed), [expected], 1e-5)


@LEVELS
@pytest.mark.parametrize("stride", [1, 128])
def test_long_max_pool(build, stride, flags):
    [x] = normal((1, 1, 160_000))
    x = np.rint(x * 4)
    g = Graph()
    g.output(g.max_pool(g.input("x", x), window=[128], strides=[stride], outputs="y"))
    model = build(g, "--grad", "y=x", *flags)
    windows = np.lib.stride_tricks.sliding_window_view(x.ravel(), 128)[::stride]
    winners = windows.argmax(1) + stride * np.arange(len(windows))
    assert (model(x)[1].ravel() == np.bincount(winners, minlength=x.size)).all()
    assert model.object.stat().st_size < MB / 8
    assert workspace_of(model) < 20 * x.nbytes


@LEVELS
@pytest.mark.parametrize("count", [8, 1536], ids=["narrow", "wide"])
def test_masked_rows_hide_an_infinite_slope_at_any_size(build, count, flags):
    def masked(b, x, y):
        return b.reduce_sum(b.select(b.gt(x, 0), b.mul(b.log(x), y), 0), axes=[1])

    x = np.arange(count, dtype=np.float32)[:, None]
    y, seed = np.ones((2, count), np.float32)
    dx, _ = build(gradients_alone([x, y, seed], masked), *flags)(x, y, seed)
    assert dx[0] == 0
    np.testing.assert_allclose(dx[1:], count / x[1:], 1e-5)
