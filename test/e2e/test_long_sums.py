"""A sum of many terms errs about as little as a pairwise one, whichever loop nest
computes it. Equal terms are the hard case: each addition rounds the same way.
"""

import numpy as np
import pytest
from graphs import Graph
from onnx_graphs import parse, save

TOLERANCE = 1e-5
TERM = np.float32(0.1)


@pytest.fixture(params=["-O0", "optimised"])
def flags(request):
    return ["-O0"] if request.param == "-O0" else []


def check(model, inputs, expected):
    outputs = model(*inputs)
    for output, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_allclose(output, wanted, rtol=TOLERANCE)
    for output, threaded in zip(outputs, model(*inputs, threads=3), strict=True):
        np.testing.assert_array_equal(output, threaded)


def test_reductions(build, flags, target):
    """Along a row, down columns, over rows with gaps, and in a long window."""
    g = Graph()
    x = np.full((50_021, 40), TERM)
    x[::7] = 0.7
    given, wide = g.input("x", x), x.astype(float)
    gapped = g.slice(given, starts=[0, 0], shape=[len(x), 37])
    image = g.reshape(given, shape=[1, len(x), 40])
    g.output(
        g.reduce_sum(given),
        g.reduce_mean(given, axes=[0]),
        g.reduce_sum(gapped),
        g.sum_pool(image, window=[len(x)], channels_last=True),
    )
    expected = [wide.sum(), wide.mean(0), wide[:, :37].sum(), wide.sum(0)[None, None]]
    check(build(g, *flags, target=target), [x], expected)


def test_the_mean_of_a_hundred_million(build, flags):
    g = Graph()
    row = np.random.default_rng(0).random(10_000, np.float32)
    rows = g.broadcast(g.input("row", row), shape=[10_000, 10_000])
    check(build(g.output(g.reduce_mean(rows)), *flags), [row], [row.mean(dtype=float)])


@pytest.mark.parametrize("constant", [False, True])
def test_products(build, flags, constant):
    g, expected, k = Graph(), [], 1_000_003
    a, b = np.full((7, k), TERM), np.full((k, 3), TERM)
    b[::5] = 0.3
    left, right = g.input("a", a), g.constant(b) if constant else g.input("b", b)
    for m, depth, n in [(7, k, 3), (1, k, 3), (2, k, 1), (7, 1_000_000, 2)]:
        rows = g.slice(left, starts=[0, 0], shape=[m, depth])
        g.output(g.matmul(rows, g.slice(right, starts=[0, 0], shape=[depth, n])))
        expected.append(a[:m, :depth].astype(float) @ b[:depth, :n])
    check(build(g, *flags), [a] if constant else [a, b], expected)


def test_a_convolution_with_a_large_window(build, flags):
    g = Graph()
    x, w = np.full((1, 300, 302, 3), TERM), np.full((4, 3, 299, 299), TERM)
    g.output(g.conv(g.input("x", x), g.input("w", w), channels_last=True))
    check(
        build(g, *flags), [x, w], [np.full((1, 2, 4, 4), w[0].size * float(TERM) ** 2)]
    )


def test_running_sums_and_scatters(build, flags, target):
    g = Graph()
    x, bins = np.full((20_000, 19), TERM), np.arange(20_000) % 2
    given, wide = g.input("x", x), x.astype(float)
    empty = g.constant(np.zeros((2, 19), np.float32))
    g.output(
        g.cumsum(g.reshape(given, shape=[-1])),
        g.cumsum(given, axis=0),
        g.scatter(empty, g.input("bins", bins), given, reduction="add"),
    )
    expected = [wide.cumsum(), wide.cumsum(0), [wide[::2].sum(0), wide[1::2].sum(0)]]
    check(build(g, *flags, target=target), [x, bins], expected)


def test_sums_of_constants(build):
    g = Graph()
    x = np.full(100_000, TERM)
    x[::7] = 0.7
    known, wide = g.constant(x), x.astype(float)
    g.output(g.reduce_sum(known), g.cumsum(known), g.matmul(known, known))
    check(build(g), [], [wide.sum(), wide.cumsum(), wide @ wide])


def test_instance_norm_of_a_half_flat_image(build, flags, tmp_path):
    model = parse("""
        g (float[1,1,1024,1024] x, float[16,1,1,1] w, float[16] s, float[16] b)
          => (float[1,16,1024,1024] y) {
          c = Conv(x, w)
          y = InstanceNormalization(c, s, b)
        }""")
    random = np.random.default_rng(0)
    x = random.random((1, 1, 1024, 1024), np.float32)
    x[:, :, :512] = 0.7
    w = random.uniform(0.5, 2, (16, 1, 1, 1)).astype(np.float32)
    s, b = np.ones(16, np.float32), np.zeros(16, np.float32)
    (y,) = build(save(model, tmp_path), *flags)(x, w, s, b)
    c = x[0].astype(float) * w[:, 0]
    c -= c.mean((1, 2), keepdims=True)
    expected = c / np.sqrt(np.square(c).mean((1, 2), keepdims=True) + 1e-5)
    np.testing.assert_allclose(y[0], expected, atol=TOLERANCE * np.abs(expected).max())
