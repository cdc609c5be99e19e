"""Functions to differentiate: every rule, in each of its forms.

A case is its inputs, each a shape or an f64 array, and a function of a body and
those inputs that builds one result.
"""

import numpy as np

INSIDE = np.array([-0.7, 0.2, 0.6])
POSITIVE = np.array([1.3, 2.1, 1.7])
WITH_ZEROS = np.array([[0.0, 1.5, -0.7, 0.9], [1.2, 0, 0, 0.4], [0.5, 2, -1, 1.1]])


def op(name, *inputs, **attributes):
    return inputs, lambda b, *xs: b.node(name, *xs, **attributes)


def ints(b, values):
    return b.constant(np.array(values, np.int64))


def unary(names, x):
    """Several ops in one case, each on an input of its own."""
    names = names.split()
    return [x] * len(names), lambda b, *xs: b.concat(*map(b.node, names, xs))


def scatter(reduction, data=(2, 4), updates=(2, 2, 2)):
    return [data, updates], lambda b, x, u: b.scatter(
        x, ints(b, [[1, -1], [1, 0]]), u, axis=1, reduction=reduction
    )


def pieces(b, x):
    """Slices that tile, repeat, overlap and leave a gap."""
    starts = [0, 2, 0, 3, 6]
    return b.concat(*(b.slice(x, starts=[0, s], shape=[2, 2]) for s in starts))


def block_update(b, x, u):
    updated = b.dynamic_update_slice(x, u, ints(b, 1), ints(b, 1))
    return b.mul(updated, x)


ELEMENTWISE = {
    "signs": unary("neg abs relu floor ceil round", INSIDE),
    "exponentials": unary("exp expm1 tanh sigmoid erf sinh cosh", INSIDE),
    "circular": unary("sin cos tan asin acos atan", INSIDE),
    "inverses": unary("log1p asinh atanh", INSIDE),
    "positive": unary("sqrt log acosh", POSITIVE),
    **{
        name: op(name, (2, 1, 3), (2, 1))
        for name in ["add", "sub", "mul", "max", "min"]
    },
    "div": op("div", (2, 3), POSITIVE),
    "rem": op("rem", np.array([[4.5], [-3.1]]), POSITIVE),
    "pow": op("pow", POSITIVE, (2, 1)),
    "pow_at_zero": ([np.array([0.0, -1.2])], lambda b, x: b.pow(x, 4)),
    "tie": ([(3,)], lambda b, x: b.max(x, b.neg(b.neg(x)))),
    "select": ([(2, 3), (3,)], lambda b, x, y: b.select(b.gt(x, y), x, b.neg(y))),
    "conversions": (
        [INSIDE * 4],
        lambda b, x: b.mul(
            b.bitcast(b.cast(x, to="f64"), to="f64"),
            b.cast(b.cast(x, to="i32"), to="f64"),
        ),
    ),
}

MOVEMENT = {
    "reshape": op("reshape", (2, 3), shape=[3, -1]),
    "transpose": op("transpose", (2, 3, 2), perm=[1, 2, 0]),
    "broadcast": op("broadcast", (2, 1), shape=[3, 2, 2]),
    "slice": op("slice", (4, 7), starts=[1, 5], shape=[2, 3], steps=[1, -2]),
    "pieces": ([(2, 9)], pieces),
    "pad": op("pad", (2, 3), (), low=[1, 0], high=[0, 2], interior=[0, 1]),
    "concat": op("concat", (2, 1), (2, 0), (2, 3), axis=-1),
    "gather": ([(2, 4)], lambda b, x: b.gather(x, ints(b, [[3, 0], [-1, 3]]), axis=1)),
    **{
        f"scatter_{name}": scatter(name)
        for name in ["none", "add", "mul", "max", "min"]
    },
    "scatter_zeros": scatter("mul", WITH_ZEROS[:2], WITH_ZEROS[1:].reshape(2, 2, 2)),
    "dynamic_slice": (
        [(3, 4)],
        lambda b, x: b.dynamic_slice(x, ints(b, 1), ints(b, 2), shape=[2, 2]),
    ),
    "dynamic_update_slice": ([(3, 4), (2, 2)], block_update),
}

REDUCTIONS = {
    "sum": op("reduce_sum", (2, 3, 2), axes=[1]),
    "mean": op("reduce_mean", (2, 3, 2), axes=[0, -1], keepdims=True),
    "prod": op("reduce_prod", (2, 3, 2), axes=[0, 2]),
    "prod_zeros": op("reduce_prod", WITH_ZEROS, axes=[1]),
    "max": op("reduce_max", (3, 4), axes=[0]),
    "min": op("reduce_min", (3, 4)),
    "softmax": op("softmax", (2, 3, 2), axis=1),
    "cumsum": op("cumsum", (3, 2), axis=0),
    "cumprod": op("cumprod", WITH_ZEROS),
    "sort": ([(5,)], lambda b, x: b.cumsum(b.gather(x, b.argsort(x)))),
    "matrices": op("matmul", (2, 2, 3), (3, 2)),
    "batches": op("matmul", (2, 1, 2, 3), (2, 3, 1)),
    "row": op("matmul", (3,), (2, 3, 2)),
    "column": op("matmul", (2, 3), (3,)),
    "dot": op("matmul", (3,), (3,)),
}

SPARSE = {"strides": [2, 3], "dilations": [1, 2], "low": [1, 2], "high": [0, 1]}
WINDOWS = {
    "conv": op("conv", (1, 2, 4, 3), (2, 2, 3, 2), low=[1, 0], high=[1, 2]),
    "conv_sparse": op("conv", (2, 2, 4, 5), (4, 1, 2, 2), groups=2, **SPARSE),
    "conv_last": op("conv", (2, 8, 2), (3, 2, 3), strides=[2], channels_last=True),
    "conv_transpose": op(
        "conv_transpose", (2, 4, 3, 2), (4, 1, 2, 2), groups=2, **SPARSE
    ),
    "conv_transpose_wider": op(
        "conv_transpose", (1, 2, 3), (2, 2, 3), strides=[2], low=[-1], high=[-2]
    ),
    "max_pool": op(
        "max_pool", (1, 2, 5, 4), window=[3, 3], strides=[2, 2], low=[1, 1], high=[1, 1]
    ),
    "max_pool_last": op(
        "max_pool", (2, 7, 2), window=[3], dilations=[2], low=[2], channels_last=True
    ),
    "max_pool_wide": op(
        "max_pool",
        (2, 2, 3, 4),
        window=[17, 16],
        strides=[5, 6],
        low=[15, 14],
        high=[14, 13],
    ),
    "max_pool_wide_last": op(
        "max_pool",
        (2, 7, 2),
        window=[257],
        dilations=[2],
        low=[508],
        high=[2],
        channels_last=True,
    ),
    "sum_pool": op("sum_pool", (1, 2, 4, 3), window=[3, 2], low=[1, 0]),
    "sum_pool_apart": op("sum_pool", (1, 2, 4, 7), window=[2, 2], **SPARSE),
}


def closure(b, x, w):
    body = b.body()
    body.output(body.mul(body.tanh(body.input(None, "f64[3]")), w))
    f = b.closure(body=body)
    once = b.untuple(b.tuple(b.call(x, callee=f), w), outputs=2)
    return b.call(b.add(*once), callee=f)


def branch(b, x, w):
    then, otherwise = b.body(), b.body()
    then.output(then.mul(then.cos(x), w), x)
    otherwise.output(otherwise.sin(w), otherwise.constant(POSITIVE))
    cond = b.gt(b.reduce_sum(x), 0)
    return b.mul(b.mul(*b.if_(cond, then=then, else_=otherwise, outputs=2)), x)


def recurrence(b, xs, w):
    """Reads and writes a row per trip, swaps two values, and branches."""
    body = b.body()
    i = body.input(None, "i64[]")
    p, q, rows = (body.input(None, t) for t in ["f64[1,2]", "f64[1,2]", "f64[3,2]"])
    x = body.dynamic_slice(xs, i, ints(body, 0), shape=[1, 2])
    then, otherwise = body.body(), body.body()
    then.output(then.mul(x, q))
    otherwise.output(x)
    extra = body.if_(body.eq(i, 1), then=then, else_=otherwise)
    h = body.tanh(body.add(body.matmul(p, w), extra))
    body.output(q, h, body.dynamic_update_slice(rows, h, i, ints(body, 0)))
    start = b.constant(np.array([[0.3, -0.8]]))
    rows = b.constant(np.zeros((3, 2)))
    return b.for_(ints(b, 3), start, start, rows, body=body, outputs=3)[2]


def rewrite_rows(b, rows, w):
    """Reads a buffer before, between and after its updates, some in one place."""
    body = b.body()
    i, before = body.input(None, "i64[]"), body.input(None, "f64[8,2]")

    def mix(buffer):
        return body.sin(
            body.mul(body.reduce_sum(body.mul(buffer, buffer), axes=[0]), w)
        )

    row = body.reshape(mix(before), shape=[1, 2])
    between = body.dynamic_update_slice(before, row, body.rem(i, 2), ints(body, 0))
    flat = body.reshape(between, shape=[16])
    places = body.mul(ints(body, [1, 1]), i)
    flat = body.scatter(flat, places, mix(between), reduction="mul")
    after = body.reshape(flat, shape=[8, 2])
    body.output(after, body.add(body.input(None, "f64[2]"), mix(after)))
    return b.add(*b.for_(ints(b, 3), b.mul(rows, 0.3), w, body=body, outputs=2))


def repeat(b, count, x, step):
    body = b.body()
    body.input(None, "i64[]")
    body.output(step(body, body.input(None, "f64[3]")))
    return b.for_(count, x, body=body)


def nest(b, x, w):
    count = b.add(ints(b, 1), 1)
    return repeat(
        b, count, x, lambda o, s: repeat(o, count, s, lambda i, t: i.sin(i.mul(t, w)))
    )


def counted_while(b, x, w):
    cond, body = b.body(), b.body()
    cond.output(cond.lt(cond.input(None, "i64[]"), 3))
    cond.input(None, "f64[3]")
    body.output(body.add(body.input(None, "i64[]"), 1))
    body.output(body.sin(body.mul(body.input(None, "f64[3]"), w)))
    return b.while_(ints(b, 0), x, cond=cond, body=body, outputs=2)[1]


def mode(b, enabled, build):
    body = b.body()
    return b.grad_mode(enabled=enabled, body=body.output(build(body)))


def on_inside_off(b, x):
    def step(body, s):
        return mode(body, True, lambda on: on.sin(on.mul(s, x)))

    return mode(b, False, lambda off: repeat(off, ints(off, 2), x, step))


CONTROL = {
    "closure": ([(3,), (3,)], closure),
    "then": ([POSITIVE, (3,)], branch),
    "else": ([-POSITIVE, (3,)], branch),
    "recurrence": ([(3, 2), (2, 2)], recurrence),
    "rewrite_rows": ([(8, 2), (2,)], rewrite_rows),
    "nest": ([(3,), (3,)], nest),
    "no_trips": ([(3,)], lambda b, x: repeat(b, ints(b, 0), x, lambda o, s: o.exp(s))),
    "counted_while": ([(3,), (3,)], counted_while),
    "on_inside_off": ([(3,)], on_inside_off),
}

FAMILIES = {
    "elementwise": ELEMENTWISE,
    "movement": MOVEMENT,
    "reductions": REDUCTIONS,
    "windows": WINDOWS,
    "control": CONTROL,
}
