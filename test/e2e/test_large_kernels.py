"""The loop nests that only tensors of some size reach: bands, squares turned in
registers, panels packed at run time, and tiles whose lanes share steps of k.
"""

import numpy as np
import pytest
from graphs import Graph
from test_winograd import convolve


def normal(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def check(model, inputs, expected):
    outputs = model(*inputs)
    for output, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_allclose(output, wanted, atol=2e-5 * np.abs(wanted).max())
    for output, threaded in zip(outputs, model(*inputs, threads=5), strict=True):
        np.testing.assert_array_equal(output, threaded)


def test_attention_never_holds_all_its_scores(build, target):
    g, inputs, expected = Graph(), [], []
    # Bands of whole heads, and bands within a head.
    for heads, tokens in [(24, 81), (2, 300)]:
        arrays = [normal(tokens, heads, 8, seed=seed) for seed in range(3)]
        q, k, v = (g.input(None, array) for array in arrays)
        scores = g.matmul(
            g.transpose(q, perm=[1, 0, 2]), g.transpose(k, perm=[1, 2, 0])
        )
        mixed = g.matmul(g.softmax(g.mul(scores, 0.25)), g.transpose(v, perm=[1, 0, 2]))
        g.output(g.transpose(mixed, perm=[1, 0, 2]))
        q, k, v = (array.astype(float) for array in arrays)
        weights = softmax(np.einsum("ihd,jhd->hij", q, k) / 4)
        expected.append(np.einsum("hij,jhd->ihd", weights, v))
        inputs += arrays
    model = build(g, "--remarks", target=target)
    assert model.stderr.count("3 kernels take turns") == 2
    check(model, inputs, expected)


def test_winograd_and_products_in_bands(build, target):
    g = Graph()
    x, w = normal(1, 62, 70, 16), normal(17, 16, 3, 3, seed=1)
    image = g.conv(
        g.input("x", x), g.constant(w), low=[1, 1], high=[1, 1], channels_last=True
    )
    rows, first, second = normal(1800, 7), normal(7, 90, seed=2), normal(90, 5, seed=3)
    hidden = g.relu(g.matmul(g.input("rows", rows), g.constant(first)))
    g.output(g.relu(image), g.matmul(hidden, g.constant(second)))
    model = build(g, "--remarks", target=target)
    assert "3 kernels take turns" in model.stderr
    assert "2 kernels take turns" in model.stderr
    expected = [
        np.maximum(convolve(x, w, [1, 1], [1, 1]), 0),
        np.maximum(rows.astype(float) @ first, 0) @ second,
    ]
    check(model, [x, rows], expected)


def test_a_bad_index_in_a_band_is_reported(build):
    g = Graph()
    rows, indices = normal(1800, 7), np.zeros(1800, np.int64)
    bias = g.gather(g.constant(normal(3, 90)), g.input("i", indices))
    hidden = g.add(g.matmul(g.input("rows", rows), g.constant(normal(7, 90))), bias)
    model = build(g.output(g.matmul(hidden, g.constant(normal(90, 5)))), "--remarks")
    assert "2 kernels take turns" in model.stderr
    assert model.status(indices, rows) == 0
    indices[700] = 3
    assert model.status(indices, rows) == model.status(indices, rows, threads=3) != 0


def test_transposed_inputs_with_ragged_edges(build, target):
    g, inputs, expected = Graph(), [], []
    for seed, dtype in enumerate([np.float32, np.float64, np.int8]):
        a, b = (normal(2, 35, 50, seed=seed + i) * 20 for i in (0, 9))
        a, b, c = a.astype(dtype), b.astype(dtype), a.mT.astype(dtype).copy()
        turned = [g.transpose(g.input(None, x), perm=[0, 2, 1]) for x in (a, b)]
        g.output(g.max(g.sub(*turned), g.input(None, c)))
        inputs += [a, b, c]
        expected.append(np.maximum(a.mT - b.mT, c))
    outputs = build(g, target=target)(*inputs)
    for output, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_array_equal(output, wanted)


@pytest.mark.parametrize("rows", ["37", "1..40"])
def test_a_transposed_sum_with_ragged_edges(build, target, rows):
    g = Graph()
    x, row, column = normal(37, 41), normal(41, seed=1), normal(37, 1, seed=2)
    for bias in ("f32[41]", "f32[n,1]"):
        g.output(g.transpose(g.add(g.input(None, "f32[n,41]"), g.input(None, bias))))
    by_row, by_column = build(g, "--dim", f"n={rows}", target=target)(x, row, x, column)
    np.testing.assert_array_equal(by_row, (x + row).T)
    np.testing.assert_array_equal(by_column, (x + column).T)


def test_right_operands_packed_at_run_time(build, target):
    g = Graph()
    a, b = normal(2, 97, 100), normal(2, 128, 100, seed=1)
    left, right = g.input("a", a), g.input("b", b)
    product = g.matmul(left, g.transpose(right, perm=[0, 2, 1]))
    g.output(product, g.matmul(g.transpose(left, perm=[0, 2, 1]), product))
    wide = a.astype(float) @ b.mT
    check(build(g, target=target), [a, b], [wide, a.mT @ wide])


def test_narrow_products(build, target):
    g, expected = Graph(), []
    x = normal(29, 48)
    rows = g.input("x", x)
    for m, k, n in [(29, 48, 2), (13, 18, 3), (1, 48, 4), (5, 20, 5), (29, 17, 8)]:
        w = normal(k, n, seed=n)
        g.output(g.matmul(g.slice(rows, starts=[0, 0], shape=[m, k]), g.constant(w)))
        expected.append(x[:m, :k].astype(float) @ w)
    check(build(g, target=target), [x], expected)


def test_reductions_down_long_columns(build, target):
    x = (
        np.random.default_rng(0)
        .integers(-9999, 9999, (2, 1500, 701))
        .astype(np.float32)
    )
    g = Graph()
    rows = g.input("x", x)
    g.output(g.reduce_sum(g.abs(rows), axes=[1]), g.reduce_max(rows, axes=[0, 1]))
    sums, largest = build(g, target=target)(x, threads=2)
    np.testing.assert_array_equal(sums, np.abs(x).sum(1))
    np.testing.assert_array_equal(largest, x.max((0, 1)))
