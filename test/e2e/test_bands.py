"""Kernels that take turns on bands: with halos, at any length, on any threads."""

import re

import numpy as np
import pytest
from graphs import Graph
from numpy.lib.stride_tricks import sliding_window_view
from test_large_kernels import check, normal, softmax


def chains(model):
    """The length of each chain of kernels."""
    return [int(n) for n in re.findall(r"(\d+) kernels take turns", model.stderr)]


def windows(x, size, stride=1, low=0, high=0, dilation=1, fill=0):
    """`[batch, height, width, channels, size, size]`, in f64."""
    padding = [(0, 0), (low, high), (low, high), (0, 0)]
    padded = np.pad(x.astype(float), padding, constant_values=fill)
    span = (size - 1) * dilation + 1
    view = sliding_window_view(padded, (span, span), axis=(1, 2))
    return view[:, ::stride, ::stride, :, ::dilation, ::dilation]


class Image:
    """A value of a graph, beside what NumPy makes of it."""

    def __init__(self, g, value, array):
        self.g, self.value, self.array = g, value, array

    def conv(self, channels, size=1, stride=1, low=0, high=0, dilation=1):
        """Depthwise if `channels` is None."""
        own = self.array.shape[-1]
        w = normal(channels or own, own if channels else 1, size, size, seed=own) / 3
        value = self.g.conv(
            self.value,
            self.g.constant(w),
            groups=1 if channels else own,
            strides=[stride] * 2,
            dilations=[dilation] * 2,
            low=[low] * 2,
            high=[high] * 2,
            channels_last=True,
        )
        patches = windows(self.array, size, stride, low, high, dilation)
        if channels:
            array = np.tensordot(patches, w, axes=([3, 4, 5], [1, 2, 3]))
        else:
            array = (patches * w[:, 0]).sum((-2, -1))
        return Image(self.g, self.g.tanh(value), np.tanh(array))

    def max_pool(self):
        value = self.g.max_pool(
            self.value,
            window=[3, 3],
            strides=[2, 2],
            low=[1, 1],
            high=[1, 1],
            channels_last=True,
        )
        array = windows(self.array, 3, 2, 1, 1, fill=-np.inf).max((-2, -1))
        return Image(self.g, value, array)


def image(g, x):
    return Image(g, g.input(None, x), x)


@pytest.mark.parametrize(
    "shape, depthwise",
    [
        ((1, 67, 61, 5), {"size": 3, "low": 1, "high": 1}),
        ((1, 101, 71, 5), {"size": 3, "stride": 2, "low": 0, "high": 1}),
        ((3, 37, 29, 5), {"size": 5, "low": 2, "high": 2}),
        ((2, 59, 43, 5), {"size": 3, "dilation": 3, "low": 4, "high": 0}),
        ((1, 131, 97, 5), {"size": 2, "stride": 3}),
    ],
    ids=["plain", "strided", "batched", "dilated", "skipping"],
)
def test_depthwise_between_pointwise(build, target, shape, depthwise):
    g, x = Graph(), normal(*shape)
    y = image(g, x).conv(108).conv(None, **depthwise).conv(7)
    model = build(g.output(y.value), "--remarks", target=target)
    assert chains(model) == [3]
    check(model, [x], [y.array])
    np.testing.assert_array_equal(model(x)[0], model(x, threads=64)[0])


def test_halos_add_up_along_a_chain(build, target):
    """Two windows of each kind, and a last kernel that pads its result."""
    g, x = Graph(), normal(2, 97, 83, 3)
    y = image(g, x).conv(48).conv(None, 3, 1, 1, 1).conv(12, 3, 1, 1, 1).conv(56)
    y = y.max_pool().conv(None, 3, 1, 1, 1)
    model = build(g.output(y.value), "--remarks", target=target)
    assert max(chains(model)) >= 3
    check(model, [x], [y.array])


@pytest.mark.parametrize("heads, length", [(1, 1021), (3, 509)])
def test_attention_at_a_prime_length(build, target, heads, length):
    g = Graph()
    arrays = [normal(heads, length, 8, seed=seed) for seed in range(3)]
    q, k, v = (g.input(None, array) for array in arrays)
    g.output(g.matmul(g.softmax(g.matmul(q, g.transpose(k, perm=[0, 2, 1]))), v))
    model = build(g, "--remarks", target=target)
    assert chains(model) == [3]
    q, k, v = (array.astype(float) for array in arrays)
    check(model, arrays, [softmax(q @ k.mT) @ v])


def test_a_reader_that_transposes_takes_no_turns(build):
    """Its first band needs the whole tensor, which every thread would compute."""
    g = Graph()
    x, w, y = normal(1024, 8), normal(8, 1024, seed=1), normal(1024, 16, seed=2)
    hidden = g.tanh(g.matmul(g.input("x", x), g.constant(w)))
    g.output(g.matmul(g.transpose(hidden, perm=[1, 0]), g.input("y", y)))
    model = build(g, "--remarks")
    assert chains(model) == []
    check(model, [x, y], [np.tanh(x.astype(float) @ w).T @ y])


def test_a_large_mask_is_computed_where_it_is_read(build, target):
    """Two layers share it, and it also takes in which keys are padding."""
    g, length = Graph(), 1451
    x, kept = normal(2, length, 4), np.arange(length) % 5 != 1
    rows, columns = (g.iota(shape=shape) for shape in ([length, 1], [length]))
    mask = g.and_(g.le(columns, rows), g.input("kept", kept))
    y, wide = g.input("x", x), x.astype(float)
    for _ in range(2):
        scores = g.matmul(y, g.transpose(y, perm=[0, 2, 1]))
        y = g.matmul(g.softmax(g.select(mask, scores, -1e9)), y)
        wide = (
            softmax(np.where(np.tri(length, dtype=bool) & kept, wide @ wide.mT, -1e9))
            @ wide
        )
    model = build(g.output(y), "--remarks", target=target)
    assert chains(model) == [3, 3]
    assert "gives bool" not in model.stderr
    check(model, [kept, x], [wide])
