"""Corners of the code generator that random graphs seldom reach."""

import re

import numpy as np
import pytest
from graphs import Graph, save
from harness import ERROR_DIVIDE, ERROR_INDEX, OK, gcomp
from numpy.testing import assert_array_equal


def whole_numbers(*shape, seed=0, dtype=np.float32):
    """Small enough for every sum and product here to be exact."""
    return np.random.default_rng(seed).integers(-3, 4, shape).astype(dtype)


def check(outputs, expected):
    for i, (got, wanted) in enumerate(zip(outputs, expected, strict=True)):
        assert_array_equal(got, wanted, err_msg=f"output {i}")


@pytest.mark.parametrize("root", ["concat", "pad", "transpose", "reverse"])
def test_a_total_is_taken_before_its_operand_is_overwritten(build, root):
    """The operand is as large as the result, so they may share a buffer."""
    a, b = whole_numbers(8, 16), whole_numbers(8, 16, seed=1)
    g = Graph()
    x = g.cumsum(g.input("a", a))
    total = g.reduce_sum(x)
    y = g.input("b", b)
    wanted = b + a.cumsum(-1).sum()
    if root == "concat":
        halves = [g.slice(y, starts=[0, at], shape=[8, 8]) for at in (8, 0)]
        g.output(g.concat(*(g.add(half, total) for half in halves), axis=1))
        wanted = np.roll(wanted, 8, 1)
    elif root == "pad":
        part = g.add(g.slice(y, starts=[0, 0], shape=[8, 8]), total)
        g.output(g.pad(part, 0, low=[0, 8], high=[0, 0]))
        wanted = np.pad(wanted[:, :8], [(0, 0), (8, 0)])
    elif root == "transpose":
        g.output(g.transpose(g.add(y, total)))
        wanted = wanted.T
    else:
        g.output(
            g.slice(g.add(y, total), starts=[7, 15], shape=[8, 16], steps=[-1, -1])
        )
        wanted = wanted[::-1, ::-1]
    check(build(g)(a, b), [wanted])


def test_a_product_reaches_its_result_through_several_equal_views(build, target):
    g = Graph()
    inputs, expected = [], []
    for m, n, shape, perm in [
        (13, 48, [13, 3, 16], [1, 0, 2]),
        (14, 19, [14, 19], [1, 0]),
        (30, 19, [2, 3, 5, 19], [2, 3, 0, 1]),
        (30, 96, [6, 5, 2, 48], [2, 1, 3, 0]),
    ]:
        a, w = whole_numbers(m, 5), whole_numbers(5, n, seed=1)
        c = whole_numbers(*shape, seed=2)
        product = g.reshape(g.matmul(g.input(None, a), g.constant(w)), shape=shape)
        shifted = g.add(product, g.input(None, c))
        left, right = (g.transpose(v, perm=perm) for v in (product, shifted))
        g.output(g.mul(left, right))
        p = (a @ w).reshape(shape)
        inputs += [a, c]
        expected.append((p * (p + c)).transpose(perm))
    check(build(g, target=target)(*inputs), expected)


@pytest.mark.parametrize("level", ["-O0", "--no-unroll"])
def test_positions_past_32_bits(build, level):
    """These tensors are never stored, so only their index arithmetic is large."""
    side = 200_003
    g = Graph()
    row, column = g.input("row", "i64[]"), g.input("column", "i64[]")
    flat = g.iota(shape=[side * side])
    square = g.reshape(flat, shape=[side, side])
    turned = g.reshape(g.transpose(square), shape=[-1])
    g.output(
        g.dynamic_slice(square, row, column, shape=[2, 19]),
        g.slice(flat, starts=[side * side - 1], shape=[9], steps=[-(2**32) - 1]),
        g.gather(turned, g.input("at", "i64[3]")),
    )
    at = np.int64([2**31, 2**35 + 1, -2])
    model = build(g, level)
    start = (side - 2) * side + side - 19
    check(
        model(side - 2, side - 19, at),
        [
            start + np.arange(2)[:, None] * side + np.arange(19),
            side * side - 1 - np.arange(9) * (2**32 + 1),
            at % side * side + at % side**2 // side,
        ],
    )
    assert model.status(2**32, 0, at) == ERROR_INDEX


def test_one_right_operand_is_not_counted_once_for_each_batch(tmp_path):
    g = Graph()
    g.output(
        g.matmul(g.input("a", "f32[4096,1,4096]"), g.input("b", "f32[4096,32000]"))
    )
    gcomp(save(g, tmp_path / "model.json"), "-o", tmp_path / "model.o")


def test_long_chains_of_views_that_do_not_merge(build):
    x = np.arange(210, dtype=np.float32)
    g = Graph()
    value, wanted = g.input("x", x), x
    for shape in [[14, 15], [10, 21], [6, 35]] * 7:
        value = g.transpose(g.reshape(value, shape=shape))
        wanted = wanted.reshape(shape).T
    table = np.int64([3, 0, 4, 1, 2])
    links, link = g.input("table", table), g.input("start", "i64[]")
    for _ in range(21):
        link = g.gather(links, link)
    g.output(value, link)
    check(build(g)(x, table, 2), [wanted, 4])


def test_buffers_are_shared_only_once_their_values_are_dead(build):
    """Nested loops and a branch rotate, update and keep each other's values."""

    def step(b, first, second, i):
        kept, changed = b.body(), b.body()
        kept.output(second, first)
        head = changed.slice(second, starts=[1], shape=[3])
        changed.output(changed.dynamic_update_slice(first, head, i), first)
        odd = b.eq(b.rem(i, 2), 1)
        return b.if_(odd, then=kept, else_=changed, outputs=2)

    g = Graph()
    s, t = g.input("s", "f32[20]"), g.input("t", "f32[20]")
    n = g.input("n", "i64[]")
    outer, inner = g.body(), g.body()
    i, p, q = (outer.input(None, type) for type in ["i64[]", "f32[20]", "f32[20]"])
    j, u, v = (inner.input(None, type) for type in ["i64[]", "f32[20]", "f32[20]"])
    first, second = step(inner, u, v, j)
    inner.output(inner.add(first, p), inner.sub(second, s))
    u, v = outer.for_(i, p, q, body=inner, outputs=2)
    outer.output(v, outer.add(u, q))
    p, q = g.for_(n, s, t, body=outer, outputs=2)
    g.output(g.neg(q, outputs="s2"), g.neg(p, outputs="t2"), g.add(s, q))
    model = build(g, "--state", "s=s2", "--state", "t=t2")

    s, t = whole_numbers(20), whole_numbers(20, seed=1)
    for n in (0, 1, 5):
        p, q = s, t
        for i in range(n):
            u, v = p, q
            for j in range(i):
                first = v if j % 2 else np.concatenate([u[:j], v[1:4], u[j + 3 :]])
                u, v = first + p, u - s
            p, q = v, u + q
        check(model(s, t, n), [-q, -p, s + q])


def test_updates_read_the_old_value_of_what_they_change(build):
    x = np.arange(40, dtype=np.float32)
    g = Graph()
    data, at = g.input("x", x), g.input("at", "i64[]")
    old = g.cumsum(data)
    moved = g.dynamic_update_slice(old, g.slice(old, starts=[0], shape=[30]), at)
    order = g.constant(np.arange(40)[::-1].copy())
    g.output(g.scatter(moved, order, moved))
    wanted = x.cumsum()
    wanted[5:35] = x.cumsum()[:30]
    check(build(g)(x, 5), [wanted[::-1]])


def test_failures_inside_fused_kernels_are_neither_lost_nor_invented(build, target):
    g = Graph()
    a, by = g.input("a", "i32[3,19]"), g.input("by", "i32[3,19]")
    at, taken = g.input("at", "i64[]"), g.input("taken", "bool[]")
    product = g.matmul(a, g.constant(np.eye(19, dtype=np.int32)))
    # The lanes past a tail, and the padding, hold no divisor.
    g.output(g.pad(g.div(product, by), 0, low=[1, 1], high=[1, 1]))
    then, otherwise = g.body(), g.body()
    then.output(then.reduce_sum(then.gather(a, at)))
    otherwise.output(otherwise.reduce_max(a))
    g.output(g.if_(taken, then=then, else_=otherwise))
    model = build(g, target=target)

    ones = np.ones((3, 19), np.int32)
    last_zero = ones.copy()
    last_zero[-1, -1] = 0
    assert model.status(ones, ones, 3, False) == OK
    assert model.status(ones, ones, 3, True) == ERROR_INDEX
    assert model.status(ones, last_zero, 0, True) == ERROR_DIVIDE


def test_weights_outlive_the_packing_of_their_other_uses(build, tmp_path):
    # The second matrix is as wide as a panel, so packing leaves its bytes alone.
    w, narrow = whole_numbers(70, 70), whole_numbers(70, 8, seed=1)
    x = whole_numbers(70, 70, seed=2)
    g = Graph()
    a = g.input("x", x)
    weight, panel = g.constant(w), g.constant(narrow)
    flat = g.reshape(weight, shape=[35, 140])
    g.output(
        g.matmul(a, weight),
        g.matmul(a, g.transpose(weight)),
        g.matmul(g.reshape(a, shape=[140, 35]), flat),
        g.add(a, g.transpose(weight)),
        g.matmul(a, panel),
        g.matmul(g.neg(a), g.constant(narrow)),
    )
    other = g.function("other", export=True)
    other.output(other.constant(w), other.constant(narrow))
    expected = [x @ w, x @ w.T, x.reshape(140, 35) @ w.reshape(35, 140), x + w.T]
    expected += [x @ narrow, -x @ narrow]

    # In text, resources may have any name.
    text = tmp_path / "model.mlir"
    gcomp(save(g, tmp_path / "model.json"), "-o", text)
    text.write_text(re.sub(r"\bw([0-9a-f]{16})\b", r"named_\1", text.read_text()))
    for source in (g, text):
        model = build(source)
        check(model(x), expected)
        check(model(entry="other"), [w, narrow])


def test_a_branch_overwrites_only_what_no_later_code_reads(build):
    """Each value is read in the second branch; they differ in what else reads them."""
    g = Graph()
    x, n = g.input("x", "f32[20]"), g.input("n", "i64[]")
    first = g.input("first", "bool[]")

    def choose(b, cond, value):
        then, otherwise = b.body(), b.body()
        then.output(then.neg(value))
        otherwise.output(otherwise.add(value, value))
        return b.if_(cond, then=then, else_=otherwise)

    alone, again, repeated = (g.cumsum(g.add(x, k)) for k in (1, 2, 3))
    body = g.body()
    i, total = body.input(None, "i64[]"), body.input(None, "f32[20]")
    body.output(body.add(total, choose(body, body.lt(i, 2), repeated)))
    g.output(
        choose(g, first, alone),
        g.add(choose(g, first, again), again),
        g.for_(n, x, body=body),
    )
    model = build(g)
    x = whole_numbers(20)
    alone, again, repeated = ((x + k).cumsum() for k in (1, 2, 3))
    for first, factor in [(True, -1), (False, 2)]:
        check(
            model(x, 5, first), [factor * alone, (factor + 1) * again, x + 4 * repeated]
        )


def test_kernels_that_take_turns_on_bands(build, target):
    """Each chain passes on a tensor that is larger than any target's cache."""
    g = Graph()
    inputs, expected = [], []

    def given(*shape):
        inputs.append(whole_numbers(*shape, seed=len(inputs)))
        return g.input(None, inputs[-1]), inputs[-1]

    def product(left, right):
        return g.matmul(left[0], right[0]), left[1] @ right[1]

    def center(x):
        top = g.reduce_max(x[0], axes=[-1], keepdims=True)
        return g.sub(x[0], top), x[1] - x[1].max(-1, keepdims=True)

    def output(name, value):
        g.output(name)
        expected.append(value)

    # Several batches to a band, and several bands to a batch.
    for batch, m in [(36, 43), (3, 516)]:
        scores = center(product(given(batch, m, 3), given(batch, 3, 101)))
        output(*product(scores, given(batch, 101, 5)))
    # The last kernel also writes padding, which belongs to no band.
    y = product(product(given(1300, 3), given(3, 131)), given(131, 16))
    output(g.pad(y[0], 0, low=[2, 0], high=[1, 0]), np.pad(y[1], [(2, 1), (0, 0)]))
    # The batch lies inside the rows.
    x = center(given(1560, 3, 33))
    x = g.transpose(x[0], perm=[1, 0, 2]), x[1].transpose(1, 0, 2)
    y = product(x, given(3, 33, 16))
    output(g.transpose(y[0], perm=[1, 0, 2]), y[1].transpose(1, 0, 2))
    # Rows of another length follow, and one of them may fail.
    y = product(given(1200, 2), given(2, 120))
    y = center((g.reshape(y[0], shape=[2400, 60]), y[1].reshape(2400, 60)))
    by = g.input("by", "i32[2400,60]")
    output(g.div(g.cast(y[0], to="i32"), by), y[1])

    model = build(g, "--remarks", target=target)
    assert model.stderr.count("take turns") == len(expected)
    by = np.ones((2400, 60), np.int32)
    for threads in (1, 5):
        check(model(*inputs, by, threads=threads), expected)
    by[1000, 7] = 0
    assert model.status(*inputs, by, threads=5) == ERROR_DIVIDE


def test_products_and_transposes_with_paths_of_their_own(build, target):
    g = Graph()
    inputs, expected = [], []

    def given(*shape, dtype=np.float32):
        inputs.append(whole_numbers(*shape, seed=len(inputs), dtype=dtype))
        return g.input(None, inputs[-1]), inputs[-1]

    # So few columns that several steps of k share a vector.
    for k, n, dtype in [(24, 2, "f4"), (18, 3, "f2"), (32, 7, "i1"), (20, 2, "f8")]:
        name, a = given(13, k, dtype=dtype)
        w = whole_numbers(k, n, dtype=dtype)
        g.output(g.matmul(name, g.constant(w)))
        expected.append(a @ w)
    # A right operand that is packed at run time.
    (left, a), (right, b) = given(2, 97, 99), given(2, 192, 99)
    g.output(g.matmul(left, g.transpose(g.neg(right), perm=[0, 2, 1])))
    expected.append(a @ -b.transpose(0, 2, 1))
    # Squares that turn in registers, with ragged edges and mixed widths.
    (wide, a), (narrow, b) = given(2, 35, 18, dtype="f8"), given(2, 35, 18, dtype="i1")
    wide, narrow = (g.transpose(v, perm=[0, 2, 1]) for v in (wide, narrow))
    g.output(g.add(g.cast(wide, to="i8"), narrow))
    expected.append((a + b).transpose(0, 2, 1))
    check(build(g, target=target)(*inputs), expected)
