"""Products that are merged with their siblings, split along k, or written
straight into a concatenation."""

import re

import numpy as np
import pytest
from graphs import Graph
from test_bands import windows
from test_large_kernels import check, normal


def kernels(model):
    return re.findall(r"kernel (\w+) gives", model.stderr)


def test_heads_merge_with_their_biases(build, target):
    g, x, expected = Graph(), normal(2, 9, 64), []
    given = g.input("x", x)
    for n, limit in [(1, 0.5), (3, 0.5), (2, -1)]:
        w, bias = normal(64, n, seed=n), normal(n, seed=n + 5)
        head = g.add(g.constant(bias), g.matmul(given, g.constant(w)))
        g.output(g.mul(g.max(head, limit), 2))
        expected.append(np.maximum(x.astype(float) @ w + bias, limit) * 2)
    model = build(g, "--remarks", target=target)
    assert [k for k in kernels(model) if "matmul" in k] == ["matmul_add_max_mul"]
    check(model, [x], expected)


def test_only_like_convolutions_merge(build, target):
    g, x, expected = Graph(), normal(1, 11, 12, 9), []
    given = g.input("x", x)
    for n, size, stride, last in [
        (2, 3, 1, "abs"),
        (1, 3, 1, "tanh"),
        (2, 3, 2, "abs"),
    ]:
        w = normal(n, 9, size, size, seed=n + stride)
        y = g.conv(given, g.constant(w), strides=[stride] * 2, channels_last=True)
        g.output(g.node(last, y))
        sums = np.tensordot(windows(x, size, stride), w, axes=([3, 4, 5], [1, 2, 3]))
        expected.append(getattr(np, last)(sums))
    model = build(g, "--remarks", target=target)
    assert re.findall(r"(\d+) products of one input", model.stderr) == ["2"]
    check(model, [x], expected)


@pytest.mark.parametrize("k", [40_000, 40_009])
def test_deep_products_go_in_blocks(build, target, k):
    g = Graph()
    a, b = normal(2, k, 13), normal(2, k, 18, seed=1)
    left = g.transpose(g.input("a", a), perm=[0, 2, 1])
    g.output(g.relu(g.matmul(left, g.input("b", b))), g.matmul(left, g.constant(b)))
    model = build(g, "--remarks", target=target)
    assert sum("reduce_sum" in name for name in kernels(model)) == 2
    wide = a.astype(float).mT @ b
    check(model, [a, b], [np.maximum(wide, 0), wide])


def test_deep_products_of_halves_round_once(build):
    g = Graph()
    a, b = normal(7, 80_000, dtype=np.float16), normal(80_000, 16, dtype=np.float16)
    model = build(g.output(g.matmul(g.input("a", a), g.input("b", b))), "--remarks")
    assert any("reduce_sum" in name for name in kernels(model))
    wide = a.astype(float) @ b
    np.testing.assert_allclose(model(a, b)[0], wide, rtol=2**-11, atol=1e-3)


@pytest.mark.parametrize("groups, channels", [(2, 58), (4, 52), (3, 18)])
def test_a_channel_shuffle_and_split_take_no_kernel(build, target, groups, channels):
    """Half of the shuffled channels go through a product, and the others past it."""
    g, half = Graph(), groups * channels // 2
    x, w = normal(35, groups, channels), normal(half, half, seed=1)
    mixed = g.reshape(g.transpose(g.input("x", x), perm=[0, 2, 1]), shape=[35, -1])
    kept, taken = (g.slice(mixed, starts=[0, i], shape=[35, half]) for i in (0, half))
    g.output(g.concat(kept, g.relu(g.matmul(taken, g.constant(w))), axis=1))
    model = build(g, "--remarks", target=target)
    assert kernels(model) == ["matmul_relu_concat"]
    mixed = x.mT.reshape(35, -1).astype(float)
    check(
        model, [x], [np.hstack([mixed[:, :half], np.maximum(mixed[:, half:] @ w, 0)])]
    )


def test_products_of_bytes_are_exact(build, target):
    """With the extremes throughout, whose pairs overflow 16 bits."""
    random = np.random.default_rng(0)
    g, inputs, expected = Graph(), [], []

    def centred(zero, *shape):
        inputs.append(random.choice(np.uint8([0, 255, 255]), shape))
        wide = g.cast(g.input(None, inputs[-1]), to="i32")
        return g.sub(wide, zero), inputs[-1].astype(int) - zero

    def weights(*shape):
        return random.choice(np.int32([-255, -128, -128, 127]), shape)

    shapes = [(13, 70, 37), (1, 64, 24), (50, 6, 17), (9, 31, 16), (7, 40_002, 19)]
    for zero, (m, k, n) in enumerate(shapes):
        (x, array), w = centred(zero, m, k), weights(k, n)
        g.output(g.matmul(x, g.constant(w)))
        expected.append(array @ w)
    for channels in [6, 3]:
        (x, array), w = centred(3, 2, 9, 8, channels), weights(20, channels, 2, 2)
        g.output(g.conv(x, g.constant(w), low=[1, 1], channels_last=True))
        expected.append(
            np.tensordot(windows(array, 2, 1, 1), w, axes=([3, 4, 5], [1, 2, 3]))
        )
    for output, wanted in zip(build(g, target=target)(*inputs), expected, strict=True):
        np.testing.assert_array_equal(output, wanted)


def test_a_lone_pointwise_convolution_needs_no_transpose(build, target):
    g, x, w, bias = Graph(), normal(3, 5, 7, 9), normal(11, 5, 1, 1), normal(11, 1, 1)
    y = g.conv(g.input("x", x), g.constant(w))
    model = build(g.output(g.add(y, g.constant(bias))), "--remarks", target=target)
    assert kernels(model) == ["matmul_add"]
    check(
        model, [x], [np.einsum("nchw,oc->nohw", x.astype(float), w[..., 0, 0]) + bias]
    )
