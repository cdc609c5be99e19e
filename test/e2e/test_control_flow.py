"""Closures, calls, branches and loops give the values that the source says."""

import numpy as np
import pytest
from graphs import Graph
from harness import ERROR_ASSERT, ERROR_DIVIDE, ERROR_INDEX, GRAPHS, OK, RunError
from numpy.testing import assert_allclose, assert_array_equal

VECTOR = "f32[2]"
MAP = f"fn({VECTOR})->({VECTOR})"
X = np.array([1, 2], np.float32)
Y = np.array([-3, 0.5], np.float32)

every_mode = pytest.mark.parametrize(
    "flags",
    [["-O0"], [], ["--no-unroll", "--no-prune-before-inline"]],
    ids=["O0", "default", "rolled"],
)


def loop_body(g, *types):
    """A body for `for`, its trip number and its carried values."""
    body = g.body()
    return body, *(body.input(None, type) for type in ("i64[]", *types))


def closure(g, compute, type=VECTOR):
    """A closure of one argument; compute(body, argument) gives its result."""
    body = g.body()
    return g.closure(body=body.output(compute(body, body.input(None, type))))


def branch(g, cond, then, else_):
    first, second = g.body(), g.body()
    first.output(then(first))
    second.output(else_(second))
    return g.if_(cond, then=first, else_=second)


@every_mode
def test_closure_loop(build, flags):
    (y,) = build(GRAPHS / "closure_loop.json", *flags)([1, 2], 2)
    assert_array_equal(y, [15, 23])


def carried_values(g, count, x, y):
    """Loops that swap, fill two slots with one value, and return a capture."""
    body, _, a, b = loop_body(g, VECTOR, VECTOR)
    g.output(*g.for_(count, x, y, body=body.output(b, a), outputs=2))

    body, _, a, b = loop_body(g, VECTOR, VECTOR)
    total = body.add(a, b)
    g.output(*g.for_(count, x, y, body=body.output(total, total), outputs=2))

    body, _, a, b = loop_body(g, VECTOR, VECTOR)
    g.output(*g.for_(count, x, y, body=body.output(body.add(a, b), a), outputs=2))

    body, _, a, b = loop_body(g, VECTOR, VECTOR)
    g.output(*g.for_(count, x, x, body=body.output(y, body.sub(b, a)), outputs=2))


def expected_carried_values(count):
    swap = twice = shift = X, Y
    capture = X, X
    for _ in range(count):
        swap = swap[::-1]
        twice = (twice[0] + twice[1],) * 2
        shift = shift[0] + shift[1], shift[0]
        capture = Y, capture[1] - capture[0]
    return [*swap, *twice, *shift, *capture]


@every_mode
def test_carried_values(build, flags):
    g = Graph()
    x, y, n = g.input("x", VECTOR), g.input("y", VECTOR), g.input("n", "i64[]")
    for count in (n, 0, 3):
        carried_values(g, count, x, y)
    model = build(g, *flags)
    for trips in (-1, 0, 1, 2, 5):
        expected = [
            value for count in (trips, 0, 3) for value in expected_carried_values(count)
        ]
        assert_array_equal(model(X, Y, trips), expected)


@every_mode
def test_loop_outputs_and_zero_trips(build, flags):
    """s = s + 1, and each trip's incoming s is written to a row."""
    g = Graph()
    start, n = g.input("start", "f32[]"), g.input("n", "i64[]")
    for count, rows in ((3, 3), (n, 3), (0, 0)):
        body, i, s, scan = loop_body(g, "f32[]", f"f32[{rows}]")
        if rows:
            scan = body.dynamic_update_slice(scan, body.reshape(s, shape=[1]), i)
        body.output(body.add(s, 1), scan)
        empty = g.constant(np.full(rows, -1, np.float32))
        g.output(*g.for_(count, start, empty, body=body, outputs=2))
    model = build(g, *flags)
    outputs = [output.tolist() for output in model(0, 3)]
    assert outputs == [3, [0, 1, 2], 3, [0, 1, 2], 0, []]
    assert [output.tolist() for output in model(0, 0)[2:4]] == [0, [-1, -1, -1]]
    assert model.status(0, 4) == ERROR_INDEX


@every_mode
def test_condition_ends_an_unbounded_count(build, flags):
    g = Graph()
    largest = g.constant(np.array(np.iinfo(np.int64).max))
    zero = g.constant(np.array(0))
    for start in (g.input("start", "f32[]"), g.constant(np.array(0, np.float32))):
        cond, i, s = loop_body(g, "f32[]")
        cond.output(cond.and_(cond.lt(i, largest), cond.lt(s, 5)))
        body, i, s = loop_body(g, "f32[]")
        body.output(body.add(i, 1), body.add(s, 1))
        g.output(*g.while_(zero, start, cond=cond, body=body, outputs=2))
    model = build(g, *flags)
    assert model(0) == [5, 5, 5, 5]
    assert model(7) == [0, 7, 5, 5]


@every_mode
def test_branch_in_a_loop_reads_what_the_body_does_not(build, flags):
    g = Graph()
    x, n = g.input("x", VECTOR), g.input("n", "i64[]")
    top, weight = g.neg(x), g.constant(Y)
    for count in (n, 4):
        body, i, s = loop_body(g, VECTOR)
        body.output(
            branch(
                body,
                body.lt(i, 2),
                lambda b, s=s: b.add(s, top),
                lambda b, s=s: b.mul(s, weight),
            )
        )
        g.output(g.for_(count, x, body=body))
    assert_array_equal(build(g, *flags)(X, 3), [-X * Y, -X * Y * Y])


@pytest.mark.parametrize("flags", [["-O0"], []], ids=["O0", "default"])
def test_a_million_trips_take_constant_stack(build, flags):
    """A temporary of 1 KiB that each trip kept would need a gigabyte."""
    g = Graph()
    x = g.input("x", "i32[256]")
    body, _, s = loop_body(g, "i32[256]")
    temporary = body.add(s, 1)
    body.output(body.concat(*rotate(body, temporary)))
    g.output(g.for_(1_000_003, x, body=body))
    start = np.arange(256, dtype=np.int32)
    (y,) = build(g, *flags)(start)
    assert_array_equal(y, np.roll(start, -1_000_003) + 1_000_003)


def rotate(g, x):
    return g.slice(x, starts=[1], shape=[255]), g.slice(x, starts=[0], shape=[1])


@every_mode
def test_higher_order_functions(build, flags):
    g = Graph()
    x, y = g.input("x", VECTOR), g.input("y", VECTOR)
    flag, n = g.input("flag", "bool[]"), g.input("n", "i64[]")

    twice = g.function("twice")
    f = twice.input("f", MAP)
    twice.output(closure(twice, lambda b, v: b.call(b.call(v, callee=f), callee=f)))

    shift = closure(g, lambda b, v: b.add(v, y))
    weight = g.constant(np.array([2, -1], np.float32))
    scale = closure(g, lambda b, v: b.mul(v, weight))

    four_times = g.call(g.call(shift, callee="twice"), callee="twice")
    g.output(g.call(x, callee=four_times))

    def made_in_branch(b):
        square = b.mul(y, y)
        return closure(b, lambda c, v: c.sub(v, square))

    chosen = branch(g, flag, lambda b: scale, made_in_branch)
    held, argument = g.untuple(g.tuple(g.call(chosen, callee="twice"), x), outputs=2)
    g.output(g.call(argument, callee=held))

    # Three closures take turns, and one of them is itself chosen at run time.
    body, _, first, second, third, s = loop_body(g, MAP, MAP, MAP, VECTOR)
    body.output(second, third, first, body.call(s, callee=first))
    *_, last, result = g.for_(n, shift, scale, chosen, x, body=body, outputs=4)
    g.output(result, g.call(x, callee=last))

    # Each trip makes a closure for the next, which captures that trip's value.
    body, _, previous, s = loop_body(g, MAP, VECTOR)
    body.output(closure(body, lambda b, v: b.add(v, s)), body.call(s, callee=previous))
    g.output(g.for_(n, scale, x, body=body, outputs=2)[1])

    model = build(g, *flags)
    for choice, trips in ((True, 0), (True, 4), (False, 5)):
        steps = [lambda v: v + Y, lambda v: v * [2, -1]]
        steps.append(steps[1] if choice else lambda v: v - Y * Y)
        turns, previous, chain = X, steps[1], X
        for trip in range(trips):
            turns = steps[trip % 3](turns)
            previous, chain = (lambda v, s=chain: v + s), previous(chain)
        expected = [X + 4 * Y, steps[2](steps[2](X)), turns, steps[(trips + 2) % 3](X)]
        assert_array_equal(model(X, Y, choice, trips), [*expected, chain])


@every_mode
def test_failures_are_never_speculated(build, flags):
    """Each op that can fail is invariant, and behind a branch or an empty loop."""
    g = Graph()
    k, n = g.input("k", "i64[]"), g.input("n", "i64[]")
    table = g.constant(np.arange(10, 15))
    g.output(branch(g, g.ne(k, 0), lambda b: b.div(100, k), lambda b: k))
    g.output(branch(g, g.lt(k, 5), lambda b: b.gather(table, k), lambda b: k))
    body, _, s = loop_body(g, "i64[]")
    body.output(body.add(s, body.add(body.div(100, k), body.gather(table, k))))
    g.output(g.for_(n, k, body=body))
    model = build(g, *flags)
    assert model(0, 0) == [0, 10, 0]
    assert model(9, 0) == [11, 9, 9]
    assert model(2, 2) == [50, 12, 126]
    assert model.status(0, 1) == ERROR_DIVIDE
    assert model.status(9, 1) == ERROR_INDEX


@every_mode
def test_asserts_survive_in_calls_whose_results_are_dead(build, flags):
    g = Graph()
    check = g.function("check")
    value = check.input("value", "i64[]")
    check.assert_(check.ne(value, 7), message="seven")
    check.output(check.neg(value))

    k = g.input("k", "i64[]")
    body, i, _ = loop_body(g, "i64[]")
    body.output(body.call(body.add(i, k), callee="check"))
    g.for_(3, k, body=body)
    g.output(k)

    model = build(g, *flags)
    assert [model.status(k) for k in (4, 8)] == [OK, OK]
    with pytest.raises(RunError, match="seven") as failure:
        model(5)
    assert failure.value.status >= ERROR_ASSERT


def test_an_exported_function_is_an_entry_and_a_callee(build):
    g = Graph()
    layer = g.function("layer", export=True)
    layer.output(layer.tanh(layer.mul(layer.input("v", VECTOR), layer.constant(Y))))
    g.output(g.call(g.call(g.input("x", VECTOR), callee="layer"), callee="layer"))
    model = build(g)
    assert_allclose(model(X, entry="layer"), [np.tanh(X * Y)], rtol=1e-6)
    assert_allclose(model(X), [np.tanh(np.tanh(X * Y) * Y)], rtol=1e-6)


def test_a_capture_keeps_its_gradient_when_made_with_the_mode_off(build):
    """The context leaves the `grad_mode` as a result, and is no constant."""
    g = Graph()
    square = g.function("square")
    x = square.input("x", VECTOR)
    off = square.body()
    off.output(closure(off, lambda b, v: b.mul(v, x)))
    square.output(square.call(x, callee=square.grad_mode(enabled=False, body=off)))
    g.output(g.grad(g.input("x", VECTOR), callee="square", wrt=[0]))
    assert_array_equal(build(g)(X), [2 * X])
