"""Convolutional networks against NumPy, which never leaves channels first."""

import itertools

import numpy as np
import pytest
from graphs import Graph


def conv_transpose(x, w, groups, strides, dilations, low, high):
    """Each input adds its filter to the output, which is then cut."""
    batch, _, *sizes = x.shape
    margin = max(0, *(-n for n in low + high))
    full = [
        (n - 1) * s + (k - 1) * d + 1
        for n, s, k, d in zip(sizes, strides, w.shape[2:], dilations, strict=True)
    ]
    y = np.zeros((batch, groups, w.shape[1], *(n + 2 * margin for n in full)))
    x = x.reshape(batch, groups, -1, *sizes)
    w = w.reshape(groups, -1, *w.shape[1:])
    for tap in np.ndindex(w.shape[3:]):
        reach = [
            slice(margin + k * d, margin + k * d + (n - 1) * s + 1, s)
            for k, d, n, s in zip(tap, dilations, sizes, strides, strict=True)
        ]
        y[(..., *reach)] += np.einsum("ngi...,gio->ngo...", x, w[(..., *tap)])
    kept = [
        slice(margin + before, margin + n - after)
        for n, before, after in zip(full, low, high, strict=True)
    ]
    y = y[(..., *kept)]
    return y.reshape(batch, -1, *y.shape[3:])


# The sizes of x and of the window, groups, strides, dilations, low and high.
TRANSPOSED = [
    ([4, 3], [3, 3], 1, [1, 1], [1, 2], [1, 0], [1, 3]),
    ([4, 3], [3, 4], 2, [2, 2], [1, 1], [1, 1], [0, 1]),
    ([3, 2], [2, 3], 2, [2, 3], [1, 1], [0, 0], [0, 0]),
    ([3, 3], [1, 1], 1, [2, 2], [1, 1], [0, 0], [-1, -1]),
    ([4, 3], [7, 3], 1, [2, 2], [1, 1], [3, 0], [2, -1]),
    ([4], [5], 1, [3], [1], [-2], [1]),
    ([5], [4], 4, [4], [6], [3], [-5]),
    ([1], [3], 1, [7], [1], [-2], [1]),
    ([6], [2], 1, [2], [1], [5], [3]),
    ([2, 2, 2], [2, 1, 3], 1, [1, 2, 2], [1, 1, 1], [0, -1, 1], [0, 0, 0]),
    ([2, 2], [2, 2], 1, [40, 40], [1, 1], [0, 1], [1, 0]),
]


@pytest.mark.parametrize("flags", [[], ["-O0"]])
def test_conv_transpose(build, flags):
    rng = np.random.default_rng(0)
    g, inputs, expected = Graph(), [], []
    for i, (sizes, window, *rest) in enumerate(TRANSPOSED):
        names = ["groups", "strides", "dilations", "low", "high"]
        attributes = dict(zip(names, rest, strict=True))
        x = rng.standard_normal((2, 16, *sizes))
        w = rng.standard_normal((16, 3, *window))
        y = conv_transpose(x, w, **attributes)
        scale = rng.standard_normal((y.shape[1],) + (1,) * len(sizes))
        inputs += [x, w] if i % 2 else [x]
        operands = [g.input(None, x), g.input(None, w) if i % 2 else g.constant(w)]
        g.output(g.mul(g.conv_transpose(*operands, **attributes), g.constant(scale)))
        expected.append(y * scale)
    for found, value in zip(build(g, *flags)(*inputs), expected, strict=True):
        np.testing.assert_allclose(found, value, 1e-12, 1e-12)


def factor(rng, count):
    """A random shape with `count` elements."""
    shape = []
    while count > 1 and len(shape) < 4:
        shape.append(int(rng.choice([d for d in range(1, 13) if count % d == 0])))
        count //= shape[-1]
    return [*shape, count]


def random_step(rng, g, v, x, earlier):
    """Applies one op to the value `v` of the graph, and to its array `x`."""
    axis = int(rng.integers(x.ndim))
    size = x.shape[axis]
    unit = np.eye(x.ndim, dtype=int)[axis]
    indices = rng.integers(-size, size, (2, 2))
    kind = rng.integers(13 if x.size < 1000 and x.ndim < 6 else 9)
    if kind == 0:
        shape = factor(rng, x.size)
        return g.reshape(v, shape=shape), x.reshape(shape)
    if kind == 1:
        perm = rng.permutation(x.ndim)
        return g.transpose(v, perm=perm), x.transpose(perm)
    if kind == 2:
        u, y = next((u, y) for u, y in earlier if y.size == x.size)
        return g.sub(g.reshape(u, shape=x.shape), g.neg(v)), y.reshape(x.shape) + x
    if kind == 3:
        y = rng.standard_normal(
            [n if rng.random() < 0.5 else 1 for n in x.shape][axis:]
        )
        return g.mul(v, g.constant(y)), x * y
    if kind == 4:
        mean = g.reduce_mean(v, axes=[axis], keepdims=True)
        return g.add(v, mean), x + x.mean(axis, keepdims=True)
    if kind == 5:
        e = np.exp(x - x.max(axis, keepdims=True))
        return g.softmax(v, axis=axis), e / e.sum(axis, keepdims=True)
    if kind == 6:
        y = x.take(range(size - 1, -1, -2), axis)
        return g.slice(
            v, starts=unit * (size - 1), shape=y.shape, steps=1 - 3 * unit
        ), y
    if kind == 7:
        return g.cumsum(v, axis=axis), x.cumsum(axis)
    if kind == 8:
        y = x.take(range(size // 2, size), axis)
        starts = [g.constant(start) for start in unit * (size // 2)]
        block = g.neg(g.dynamic_slice(v, *starts, shape=y.shape))
        rest = x.take(range(size // 2), axis)
        return g.dynamic_update_slice(v, block, *starts), np.concatenate(
            [rest, -y], axis
        )
    if kind == 9:
        y = np.pad(x, list(zip(unit, 2 * unit, strict=True)), constant_values=0.5)
        return g.pad(v, 0.5, low=unit, high=2 * unit), y
    if kind == 10:
        return g.concat(v, g.neg(v), axis=axis), np.concatenate([x, -x], axis)
    if kind == 11:
        y = x.copy()
        np.add.at(y, (*[slice(None)] * axis, indices), x.take(indices, axis))
        rows = g.gather(v, g.constant(indices), axis=axis)
        return g.scatter(v, g.constant(indices), rows, axis=axis, reduction="add"), y
    thin = np.expand_dims(x, axis + 1)
    y = thin.repeat(2, axis + 1)
    return g.broadcast(g.reshape(v, shape=thin.shape), shape=y.shape), y


def test_ops_on_permuted_tensors(build, request):
    first, end = map(int, (request.config.getoption("--seeds") or "0:1").split(":"))
    for seed in range(first, end):
        rng = np.random.default_rng(seed)
        g, inputs, expected = Graph(), [], []
        shapes = [(2, 4, 6), (1, 6, 2, 3), (2, 4, 1, 3), (1, 2, 3, 2, 2)]
        for shape, _ in itertools.product(shapes, range(4)):
            x = rng.standard_normal(shape)
            inputs.append(x)
            v = g.max_pool(g.input(None, x), window=[1] * (x.ndim - 2))
            earlier = [(v, x)]
            for _ in range(6):
                earlier.append(random_step(rng, g, *earlier[-1], earlier))
            g.output(earlier[-1][0])
            expected.append(earlier[-1][1])
        for found, value in zip(build(g)(*inputs), expected, strict=True):
            np.testing.assert_allclose(found, value, 1e-11, 1e-11, err_msg=f"{seed=}")
