"""Loops that end at run-time sizes, in the nests that only large bounds reach.

The first call finds a workspace full of NaN, and the others what those before left.
"""

import numpy as np
import pytest
from graphs import Graph
from test_bands import Image, chains
from test_large_kernels import normal, softmax


def check(model, calls, compute, tolerance=2e-5):
    alone, together = (model.calls(calls, threads=threads) for threads in (1, 5))
    for inputs, outputs, threaded in zip(calls, alone, together, strict=True):
        expected = compute(*inputs)
        for output, other, wanted in zip(outputs, threaded, expected, strict=True):
            assert output.shape == wanted.shape
            bound = tolerance * np.abs(wanted).max(initial=0)
            np.testing.assert_allclose(output, wanted, atol=bound, rtol=0)
            np.testing.assert_array_equal(output, other)


def skips_all_dead_work(model):
    return "up to a run-time size" in model.stderr and "gives all" not in model.stderr


@pytest.mark.parametrize("k, n", [(24, 21), (330, 410)], ids=["cached", "streamed"])
def test_every_number_of_rows_finds_a_tile(build, target, k, n):
    g, w = Graph(), normal(k, n, seed=1)
    x = g.input("x", f"f32[batch{{0..3}},length{{0..47}},{k}]")
    model = build(
        g.output(g.relu(g.matmul(x, g.constant(w)))), "--remarks", target=target
    )
    assert skips_all_dead_work(model)
    sizes = [(2, length) for length in range(15)] + [(3, 47), (1, 46), (0, 9), (3, 43)]
    calls = [[normal(*size, k)] for size in sizes]
    check(model, calls, lambda x: [np.maximum(x.astype(float) @ w, 0)])


def attention(g, q, k, v):
    scores = g.matmul(q, g.transpose(k, perm=[0, 1, 3, 2]))
    return g.matmul(g.softmax(g.mul(scores, 0.25)), v)


def attend(q, k, v):
    return [softmax(q.astype(float) @ k.mT / 4) @ v]


def test_attention_skips_dead_bands(build, target):
    g = Graph()
    q, k, v = (g.input(None, "f32[batch{1..3},2,length{1..601},8]") for _ in range(3))
    model = build(g.output(attention(g, q, k, v)), "--remarks", target=target)
    assert chains(model) == [3]
    assert skips_all_dead_work(model)
    sizes = [(2, 23), (1, 601), (3, 1), (3, 130), (1, 33)]
    calls = [[normal(b, 2, n, 8, seed=seed) for seed in range(3)] for b, n in sizes]
    check(model, calls, attend)


@pytest.mark.parametrize("width, keys", [(20, 403), (96, 192)], ids=["ragged", "deep"])
def test_few_queries_read_the_keys_where_they_lie(build, target, width, keys):
    g = Graph()
    q = g.input("q", f"f32[1,3,queries{{1..400}},{width}]")
    k, v = (g.input(None, f"f32[1,3,keys{{1..{keys}}},{width}]") for _ in range(2))
    model = build(g.output(attention(g, q, k, v)), "--remarks", target=target)
    assert "kernel copy gives f32" not in model.stderr
    calls = [
        [
            normal(1, 3, n, width, seed=seed)
            for seed, n in enumerate([rows, known, known])
        ]
        for rows, known in [(1, 37), (1, keys), (400, 9), (71, keys - 1), (2, 1)]
    ]
    check(model, calls, attend)


def test_a_branch_that_gives_a_size_stops_at_it(build):
    g = Graph()
    x, flag = g.input("x", "f32[n{1..99},8]"), g.input("flag", "bool[]")
    sides = [g.body(), g.body()]
    for side, count in zip(sides, [g.size(size="n"), g.size(size=1)], strict=True):
        padded = side.pad(x, 0.0, low=[0, 0], high=["99-n", 0])
        side.output(side.exp(padded), count)
    y, count = g.if_(flag, then=sides[0], else_=sides[1], outputs=2)
    g.define_size(g.max(count, 0), size="kept{1..99}", outputs=[])
    model = build(g.output(g.slice(y, starts=[0, 0], shape=["kept", 8])), "--remarks")
    assert skips_all_dead_work(model)
    calls = [[normal(n, 8), np.array(flag, bool)] for n in [3, 99] for flag in [0, 1]]
    check(model, calls, lambda x, flag: [np.exp(x if flag else x[:1])])


def bottlenecks(x):
    x = x.conv(48).conv(None, 3, 1, 1, 1).conv(12).conv(56)
    return x.max_pool().conv(None, 5, 2, 2, 2)


def winograd(x):
    return x.conv(32).conv(32, 3, 1, 1, 1).conv(16, 3)


@pytest.mark.parametrize("network", [bottlenecks, winograd])
def test_images_in_bands(build, target, network):
    g = Graph()
    x = g.input("x", "f32[batch{0..2},height{3..97},width{3..83},3]")
    y = network(Image(g, x, normal(1, 3, 3, 3)))
    model = build(g.output(y.value), "--remarks", target=target)
    assert max(chains(model)) >= 3
    assert skips_all_dead_work(model)
    assert ("winograd_input" in model.stderr) == (network is winograd)

    def compute(x):
        h = Graph()
        return [network(Image(h, h.input("x", x), x)).array]

    sizes = [(2, 21, 14), (1, 3, 3), (1, 97, 83), (2, 96, 5), (0, 8, 8), (1, 4, 82)]
    check(model, [[normal(*size, 3)] for size in sizes], compute, tolerance=1e-4)


def test_long_sums_stop_at_their_count(build, target):
    """Past the restarts of a row, of a column and of a product."""
    g = Graph()
    x = g.input("x", "f32[n{0..9001},9]")
    turned = g.transpose(x, perm=[1, 0])
    g.output(g.reduce_sum(x, axes=[0]), g.reduce_sum(turned, axes=[1]))
    model = build(g.output(g.matmul(turned, x)), target=target)

    def compute(x):
        x = x.astype(float)
        return [x.sum(0), x.sum(0), x.T @ x]

    sizes = [5, 0, 9001, 64, 65, 511, 513, 2049, 8999]
    check(model, [[normal(n, 9) + 1] for n in sizes], compute)


@pytest.mark.parametrize("descending", [False, True])
def test_sorts_stop_at_their_count(build, descending):
    """By insertion, by digits with a buffer, and by digits all through."""
    g = Graph()
    x = g.input("x", "f32[2,n{40..3000}]")
    for count in [3, 40, "n"]:
        line = x if count == "n" else g.mul(x, count)
        order = g.argsort(line, descending=descending)
        g.output(g.slice(order, starts=[0, 0], shape=[2, count]))

    def compute(x):
        order = np.argsort(-x if descending else x, kind="stable")
        return [order[:, :3], order[:, :40], order]

    calls = [[normal(2, n).round(1)] for n in [41, 3000, 40, 255, 257, 2999]]
    calls[0][0][:, 1::3] = -np.inf if descending else np.nan
    check(build(g), calls, compute, tolerance=0)


def test_indices_are_not_read_past_their_count(build):
    g = Graph()
    nodes = g.input("nodes", "f32[nodes{1..50},12]")
    sources, targets = (g.input(None, "i64[edges{0..5000}]") for _ in range(2))
    sums = g.scatter(nodes, targets, g.gather(nodes, sources), reduction="add")
    model = build(g.output(sums), "--remarks")
    assert skips_all_dead_work(model)

    def compute(nodes, sources, targets):
        sums = nodes.astype(float)
        np.add.at(sums, targets, nodes[sources])
        return [sums]

    random = np.random.default_rng(0)
    calls = [
        [(9 * normal(count, 12)).round(), *random.integers(-count, count, (2, edges))]
        for count, edges in [(3, 7), (50, 5000), (1, 0), (2, 4999)]
    ]
    check(model, calls, compute, tolerance=0)
