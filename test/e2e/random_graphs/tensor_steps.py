"""Ways to extend a scope by tensor ops. Each gives the value that it made."""

import math

import numpy as np
from graphs import DTYPES, ELEMENTS

from .bounded import BOOL, COMPARISONS, is_float
from .scope import MEDIUM_SIZES
from .sizes import calculate, count_of, lowest, varies

I64 = DTYPES["i64"]


def is_number(dtype):
    return dtype != BOOL


def is_integer(dtype):
    return dtype != BOOL and not is_float(dtype)


def any_axis(s, x):
    rank = len(s[x].shape)
    return s.random.randrange(-rank, rank)


def beside(s, x, dtype=None):
    """An operand that broadcasts with x."""
    shape = list(s[x].shape)
    if s.chance(0.5):
        shape = [1 if s.chance(0.35) else size for size in shape]
        shape = shape[s.random.randint(0, len(shape)) :] if s.chance(0.5) else shape
    elif s.chance(0.2):
        grown = s.shape(1) + [s.size() if size == 1 else size for size in shape]
        if len(grown) <= 5 and math.prod(n or 1 for n in grown) <= s.world.max_elements:
            shape = grown
    return s.operand(s[x].dtype if dtype is None else dtype, shape)


def clip(s, x, low, high):
    return s.add("min", s.add("max", x, low), high)


def unary(s, x=None):
    x = x or s.pick()
    if s[x].dtype == BOOL:
        return s.add("not", x)
    if not is_float(s[x].dtype):
        return s.add(s.random.choice(["neg", "abs", "relu", "not"]), x)
    domains = dict.fromkeys(["exp", "expm1", "sinh", "cosh"], (-8, 3))
    domains |= dict.fromkeys(["log", "log1p", "sqrt"], (0.125, 30))
    domains |= dict.fromkeys(["asin", "acos", "atanh", "tan"], (-0.875, 0.875))
    domains["acosh"] = (1.25, 30)
    common = ["neg", "abs", "relu", "relu", "tanh", "sigmoid", "erf", "exp"]
    rare = ["floor", "ceil", "round", "sin", "cos", "atan", "asinh", *domains]
    op = s.random.choice(common if s.chance(0.55) else rare)
    return s.add(op, clip(s, x, *domains[op]) if op in domains else x)


def binary(s, x=None):
    x = x or s.pick()
    dtype = s[x].dtype
    ops = ["max", "min"] + ["and", "or", "xor"] * (not is_float(dtype))
    ops += ["add", "add", "add", "sub", "mul", "mul"] * is_number(dtype)
    other = (
        s.random.choice([0, 1, 1 + is_number(dtype)])
        if s.chance(0.15)
        else beside(s, x)
    )
    return s.add(s.random.choice(ops), *s.random.sample([x, other], 2))


def guarded_binary(s):
    """The ops whose second operand has to be kept in range."""
    x = s.pick(is_number)
    y = beside(s, x)
    if is_float(s[x].dtype):
        op = s.random.choice(["div", "div", "rem", "pow"])
        positive = s.add("add", s.add("abs", y), 0.5)
        if op != "pow":
            return s.add(op, x, positive if s.chance(0.7) else s.random.choice([3, -4]))
        if s.chance(0.5):
            return s.add("pow", x, s.random.choice([0, 1, 2, 3]))
        return s.add("pow", positive, clip(s, x, -2, 2))
    op = s.random.choice(["div", "rem", "pow", "shift_left", "shift_right"])
    if op in ("div", "rem"):
        return s.add(
            op, x, s.add("or", y, 1) if s.chance(0.7) else s.random.choice([2, 7])
        )
    return s.add(op, x, s.add("rem", y, 5 if op == "pow" else 70))


def compare(s):
    x = s.pick()
    cond = s.add(s.random.choice(list(COMPARISONS)), x, beside(s, x))
    if s.chance(0.3):
        return cond
    other = s.operand(s[x].dtype, s[cond].shape[s.random.randint(0, 1) :])
    return s.add("select", cond, *s.random.sample([x, other], 2))


def select(s):
    x = s.pick()
    other = 0 if s.chance(0.3) else s.operand(s[x].dtype, s[x].shape)
    return s.add("select", beside(s, x, BOOL), *s.random.sample([x, other], 2))


def convert(s):
    x = s.pick()
    if s.world.differentiating:
        # A rounded value would drown the differences that check the gradient.
        return x
    if s.chance(0.2) and s[x].dtype != BOOL:
        to = s.dtype(lambda d: d.itemsize == s[x].dtype.itemsize and d != BOOL)
        return s.add("bitcast", x, to=ELEMENTS[to])
    to = s.dtype() if s.chance(0.6) else s.random.choice(list(DTYPES.values()))
    return s.add("cast", x, to=ELEMENTS[to])


def iota(s):
    x = s.pick(rank=1)
    counted = s.add("iota", shape=list(s[x].shape), axis=any_axis(s, x))
    return s.add("max", x, s.cast(counted, s[x].dtype))


def reshape(s, x=None):
    x = x or s.pick()
    factors = []
    for size in s[x].shape:
        divisors = [
            d for d in range(1, 17) if calculate("{0}/{1}*{1}", size, d) == size
        ]
        divisor = s.random.choice(divisors)
        factors += (
            [calculate("{}/{}", size, divisor), divisor] if s.chance(0.5) else [size]
        )
    if s.chance(0.3):
        s.random.shuffle(factors)
    shape = []
    for factor in factors:
        if shape and (len(shape) == 5 or s.chance(0.45)):
            shape[-1] = count_of([shape[-1], factor])
        else:
            shape.append(factor)
    return s.add("reshape", x, shape=shape)


def transpose(s, x=None):
    x = x or s.pick(rank=2)
    rank = len(s[x].shape)
    return s.add(
        "transpose",
        x,
        perm=None if s.chance(0.2) else s.random.sample(range(rank), rank),
    )


def broadcast(s, x=None):
    x = x or s.pick()
    shape = [s.size() if size == 1 else size for size in s[x].shape]
    shape = s.shape(int(s.chance(0.4))) + shape
    if len(shape) > 5 or math.prod(n or 1 for n in shape) > s.world.max_elements:
        return x
    return s.add("broadcast", x, shape=shape)


def slice_(s, x=None):
    x = x or s.pick(rank=1)
    starts, shape, steps = [], [], []
    for size in s[x].shape:
        step, count, start = 1, size, 0
        if varies(size) and s.chance(0.6):
            step = s.random.choice([1, 1, 1, 2, 3, -1, -2])
            skipped = calculate(
                "min({},{})", size, s.random.choice([0, 1, 2, s.size()])
            )
            count = calculate("({}-{}+{})/{}", size, skipped, abs(step) - 1, abs(step))
            count = calculate("min({},{})", count, s.size() if s.chance(0.3) else count)
            start = skipped if step > 0 else calculate("max({}-{}-1,0)", size, skipped)
        elif size and not varies(size) and s.chance(0.6):
            step = s.random.choice([1, 1, 1, 2, 3, -1, -2])
            most = (size - 1) // abs(step) + 1
            count = s.random.randint((most + 1) // 2 if s.chance(0.8) else 1, most)
            reach = (count - 1) * abs(step)
            start = s.random.randint(0, size - 1 - reach) + (reach if step < 0 else 0)
        starts, shape, steps = [*starts, start], [*shape, count], [*steps, step]
    return s.add("slice", x, starts=starts, shape=shape, steps=steps)


def pad(s, x=None):
    x = x or s.pick(rank=1)

    def amounts(*choices):
        return [s.random.choice(choices) if s.chance(0.4) else 0 for _ in s[x].shape]

    value = 0 if s.chance(0.5) else s.operand(s[x].dtype, [])
    interior = amounts(1, 2) if s.chance(0.2) else None
    named = [size for size in s.world.names.values() if size < 10][:1]
    low, high = amounts(1, 2, 5, *named), amounts(1, 3, 17, *named)
    return s.add("pad", x, value, low=low, high=high, interior=interior)


def concat(s, x=None):
    x = x or s.pick()
    if not s[x].shape:
        return x
    axis, parts = any_axis(s, x), [x]
    for _ in range(s.random.choice([0, 1, 1, 1, 2, 4])):
        shape = list(s[x].shape)
        shape[axis] = (
            min(s.size(), 2 * shape[axis] + 1) if s.chance(0.6) else shape[axis]
        )
        parts.append(s.operand(s[x].dtype, shape))
    s.random.shuffle(parts)
    return s.add("concat", *parts, axis=axis)


def views(s):
    x = s.pick(rank=1)
    for _ in range(s.random.randint(2, 5)):
        if s[x].value.size <= s.world.max_elements:
            view = s.random.choice([reshape, transpose, broadcast, slice_, pad, concat])
            x = view(s, x)
    return x


def indices(s, size, shape):
    dtype = s.dtype(lambda d: is_integer(d) and np.iinfo(d).max >= size)
    if varies(size) and (lowest(size) == 0 or s.chance(0.7)):
        limit = s.add("cast", s.number(size), to=ELEMENTS[dtype])
        return s.add("rem", s.operand(dtype, shape), limit)
    size = lowest(size)
    if s.chance(0.3):
        return s.add("rem", s.operand(dtype, shape), size)
    array = s.world.numbers.integers(
        max(-size, np.iinfo(dtype).min), size, shape, dtype
    )
    return s.given(np.asarray(array), shape=shape)


def gather_or_scatter(s, x=None):
    scatters = x is not None or s.chance(0.4)
    x = x or s.pick(rank=1)
    shape = list(s[x].shape)
    if not shape or 0 in shape:
        return x
    axis = any_axis(s, x) % len(shape)
    room = s.world.max_elements * shape[axis] // math.prod(shape)
    rank = min(s.random.randint(0, 2), 6 - len(shape))
    picked = s.shape(max(rank, 0), min(room, 70) if scatters else room)
    if lowest(shape[axis]) == 0:
        # An empty axis has no valid index.
        picked = [calculate("min({},{})", shape[axis], 70), *picked[1:]]
    at = indices(s, shape[axis], picked)
    if not scatters:
        return s.add("gather", x, at, axis=axis)
    updates = s.operand(s[x].dtype, shape[:axis] + picked + shape[axis + 1 :])
    kinds = ["none", "none", "max", "min"] + ["add", "mul"] * is_number(s[x].dtype)
    return s.add("scatter", x, at, updates, axis=axis, reduction=s.random.choice(kinds))


def start(s, room):
    """A scalar from 0 to `room`, often made of a loop's counter."""
    counters = [x for x in s.tensors if (s[x].dtype, s[x].shape) == (I64, ())]
    if counters and s.chance(0.7):
        counter = s.add("and", s.random.choice(counters), 0xFFFF)
        return s.add("rem", counter, s.number(calculate("{}+1", room)))
    if varies(room) and s.chance(0.6):
        return s.number(calculate("{}/{}", room, s.random.choice([1, 2])))
    room = lowest(room)
    place = s.random.randint(0, room)
    if room == 0 or s.chance(0.3):
        return place
    return s.given(
        np.array(place, s.random.choice([np.int64, np.int32, np.uint16]))
        if place < 60000
        else np.array(place),
        constant=0,
    )


def dynamic_block(s, x=None):
    updates = x is not None or s.chance(0.5)
    x = x or s.pick(rank=1)
    shape = [
        calculate(
            "min({},{})", n, s.random.choice([n, n, 1, s.random.randint(min(n, 1), n)])
        )
        for n in s[x].shape
    ]
    rooms = [calculate("{}-{}", *pair) for pair in zip(s[x].shape, shape, strict=True)]
    starts = [start(s, room) for room in rooms]
    if not updates:
        return s.add("dynamic_slice", x, *starts, shape=shape)
    update = s.operand(s[x].dtype, shape)
    if s.chance(0.3):
        # The block comes from the very tensor that it goes into.
        others = [start(s, room) for room in rooms]
        update = s.add("max", s.add("dynamic_slice", x, *others, shape=shape), update)
    return s.add("dynamic_update_slice", x, update, *starts)


def near_one(s, x):
    if not is_float(s[x].dtype):
        return s.add("or", x, 1)
    return s.add("add", s.add("mul", clip(s, x, -1, 1), 2.0**-7), 1)


def reduce(s):
    kind = s.random.choice(["sum", "sum", "mean", "max", "min", "prod"])
    x = s.pick(rank=1) if kind in ("max", "min") else s.pick(is_number, rank=1)
    rank = len(s[x].shape)
    axes = s.random.choice([None, [-1], [-1], [any_axis(s, x)]])
    if s.chance(0.3):
        axes = s.random.sample(range(rank), s.random.randint(0, rank))
    keepdims = s.chance(0.5)
    source = near_one(s, x) if kind == "prod" else x
    result = s.add(f"reduce_{kind}", source, axes=axes, keepdims=keepdims)
    if keepdims and is_number(s[x].dtype) and s.chance(0.6):
        s.keep(result)
        return s.add("sub", x, result)
    return result


def normalize(s):
    x = s.pick(is_float, rank=1)
    axes = [-1] if s.chance(0.7) else [any_axis(s, x)]
    centred = s.add("sub", x, s.add("reduce_mean", x, axes=axes, keepdims=True))
    variance = s.add(
        "reduce_mean", s.add("mul", centred, centred), axes=axes, keepdims=True
    )
    return epilogue(
        s, s.add("div", centred, s.add("sqrt", s.add("add", variance, 0.25)))
    )


def along_axis(s):
    op = s.random.choice(
        ["softmax", "softmax", "softmax", "cumsum", "cumprod", "argsort"]
    )
    x = s.pick(is_float if op == "softmax" else is_number, rank=1)
    axis = -1 if s.chance(0.4) else any_axis(s, x)
    if op == "argsort":
        return s.add(op, x, axis=axis, descending=s.chance(0.5))
    return s.add(op, near_one(s, x) if op == "cumprod" else x, axis=axis)


def forest(s):
    dtype = DTYPES[s.random.choice(["f32", "f64"])]
    rows = max(s.size(), 1)
    columns, branches, count = (max(int(s.size()), 1) for _ in range(3))
    x = s.operand(dtype, [rows, columns])
    tables = [s.fresh(dtype, shape, constant=1) for shape in ([branches], [count, 2])]
    nodes = branches + count
    left, right = (
        [s.random.randrange(i + 1, nodes) for i in range(branches)] for _ in range(2)
    )
    roots = [s.random.randrange(nodes) for _ in range(s.size() + 1)]
    features = [s.random.randrange(columns) for _ in range(branches)]
    keys = {"roots": roots, "features": features, "left": left, "right": right}
    return s.add("tree_ensemble", x, *tables, **keys)


def epilogue(s, x):
    for _ in range(s.random.choice([0, 1, 2, 3])):
        if s.chance(0.15):
            s.keep(x)
        if s[x].value.size <= s.world.max_elements:
            x = s.random.choice([binary, binary, binary, unary, unary, transpose])(s, x)
    return x


def matmul(s):
    a = s.pick(
        is_float if s.chance(0.8) else is_number, rank=s.random.choice([1, 2, 2])
    )
    dtype, (*outer, depth) = s[a].dtype, s[a].shape
    room = 2 * s.world.max_elements // max(math.prod(n or 1 for n in outer), depth, 1)
    width = s.shape(1, room)
    batch = [1 if s.chance(0.3) else n for n in outer[:-1]] if s.chance(0.4) else []
    if math.prod(batch) * depth * width[0] > 2 * s.world.max_elements:
        batch = []
    if s.chance(0.1):
        return epilogue(s, s.add("matmul", a, s.operand(dtype, [depth])))
    swap = [*range(len(batch)), len(batch) + 1, len(batch)]
    if s.chance(0.3):
        b = s.add("transpose", s.operand(dtype, batch + width + [depth]), perm=swap)
    else:
        b = s.operand(dtype, batch + [depth] + width, constant=0.7)
    if s.chance(0.15) and outer:
        # The same product, transposed, which puts the weights on the left.
        rank = len(outer) + 1
        a = s.add("transpose", a, perm=[*range(rank - 2), rank - 1, rank - 2])
        return epilogue(s, s.add("matmul", s.add("transpose", b, perm=swap), a))
    return epilogue(s, s.add("matmul", a, b))


def siblings(s):
    """Products that share an operand, as a gate's or an attention's do."""
    a = s.pick(is_float, rank=2)
    *outer, depth = s[a].shape
    room = s.world.max_elements // max(math.prod(n or 1 for n in outer), depth)
    width = s.shape(1, room)
    for _ in range(s.random.randint(2, 3)):
        width = width if s.chance(0.7) else s.shape(1, room)
        product = s.add("matmul", a, s.fresh(s[a].dtype, [depth, *width], constant=0.9))
        if s.chance(0.6):
            product = s.add("add", product, s.fresh(s[a].dtype, width, constant=0.9))
        s.keep(epilogue(s, product))
    return binary(s)


def attention(s):
    q = s.pick(is_float, rank=2)
    *batch, rows, depth = s[q].shape
    keys = s.shape(
        1, 2 * s.world.max_elements // max(math.prod(batch) * max(rows, depth), 1)
    )
    k = s.operand(s[q].dtype, batch + [depth] + keys, constant=0.1)
    scores = s.add("mul", s.add("matmul", q, k), 0.125)
    if s.chance(0.5):
        scores = s.add("add", scores, s.operand(s[q].dtype, keys))
    v = s.operand(s[q].dtype, batch + keys + [depth], constant=0.1)
    return s.add("matmul", s.add("softmax", scores), v)


def image(s, allowed, channels_last):
    """A tensor for a window to slide over, and its shape with channels first."""
    x = s.pick(allowed)
    shape = list(s[x].shape)
    fits = 3 <= len(shape) <= 5 and not varies(shape[-1 if channels_last else 1])
    if (
        not fits
        or 0 in [shape[0], *map(lowest, shape[1:])]
        or shape[0] > 4
        or s.chance(0.2)
    ):
        rank = s.random.choice([1, 2, 2, 2, 3])
        channels = s.random.choice(
            [1, 3, *MEDIUM_SIZES] if s.world.max_elements > 60 else [1, 2, 3]
        )
        batch = s.random.choice([1, 1, 2])
        side = (s.world.max_elements / batch / channels) ** (1 / rank)
        sizes = [
            s.random.randint(1 + int(min(side, 60) / 3), int(min(side, 60)) + 1)
            for _ in range(rank)
        ]
        batch, sizes = s.world.vary(batch, 0), [s.world.vary(size) for size in sizes]
        shape = (
            [batch, *sizes, channels] if channels_last else [batch, channels, *sizes]
        )
        x = s.operand(s[x].dtype, shape, constant=0.05)
    return x, [shape[0], shape[-1], *shape[1:-1]] if channels_last else shape


def geometry(s, sizes):
    """The sizes of a window that fits, and the op's other keys."""
    if s.chance(0.4):
        n, stride = s.random.choice([1, 3, 3]), s.random.choice([1, 1, 2])
        pads = [n // 2] * len(sizes)
        return [n] * len(sizes), {
            "strides": [stride] * len(sizes),
            "low": pads,
            "high": pads,
        }
    window, keys = [], {"strides": [], "dilations": [], "low": [], "high": []}
    for size in sizes:
        n = s.random.choice([1, 2, 3, 3, 5] if len(sizes) < 3 else [1, 2, 3])
        dilation = s.random.choice([1, 1, 1, 2, 3])
        span = (n - 1) * dilation + 1
        low = s.random.randint(0, n - 1 + s.chance(0.1))
        window.append(n)
        keys["strides"].append(s.random.choice([1, 1, 2, 3]))
        keys["dilations"].append(dilation)
        keys["low"].append(low)
        keys["high"].append(max(s.random.randint(0, n - 1), span - lowest(size) - low))
    return window, keys


def convolve(s):
    last = s.chance(0.3)
    x, (batch, channels, *sizes) = image(
        s, is_float if s.chance(0.85) else is_number, last
    )
    if channels > 130:
        return x
    window, keys = geometry(s, sizes)
    divisors = [d for d in range(1, channels + 1) if channels % d == 0]
    groups = s.random.choice([1, 1, channels, s.random.choice(divisors)])
    room = 2 * s.world.max_elements // (batch * math.prod(sizes))
    widths = [n for n in [1, 2, 3, *MEDIUM_SIZES] if n * groups <= room] or [1]
    width = 1 if groups == channels > 1 and s.chance(0.8) else s.random.choice(widths)
    op, shape = "conv", [width * groups, channels // groups, *window]
    if (
        s.chance(0.2)
        and batch * width * groups * math.prod(sizes) * 3 ** len(sizes) < 10**6
    ):
        op, shape = "conv_transpose", [channels, width, *window]
        keys["low"] = [s.random.randint(-1, (n - 1) // 2) for n in window]
        keys["high"] = [s.random.randint(-2, (n - 1) // 2) for n in window]
    w = s.fresh(s[x].dtype, shape, constant=0.75)
    return epilogue(s, s.add(op, x, w, groups=groups, channels_last=last, **keys))


def network(s):
    """Layers as in a CNN, with channels enough for its special paths."""
    side = 3 + int((s.world.max_elements / 64) ** 0.5)
    sizes = [s.world.vary(s.random.randint(2, side)) for _ in range(2)]
    dtype = s.dtype(is_float)

    def width():
        return s.random.choice([3, 16, 17, 24, 32, 40, 64, 72])

    batch = s.world.vary(s.random.choice([1, 1, 2]))
    x = s.operand(dtype, [batch, width(), *sizes], constant=0)
    for _ in range(s.random.randint(1, 3)):
        channels, before = s[x].shape[1], x
        groups, n = s.random.choice(
            [(1, 1), (1, 3), (1, 3), (channels, 3), (channels, 5)]
        )
        out = channels if groups > 1 or s.chance(0.5) else width()
        # Small weights keep the error bound from growing with each layer.
        w = s.world.data(dtype, [out, channels // groups, n, n])
        w = s.given(
            (w / 2 ** (w[0].size.bit_length() - 1)).astype(dtype), constant=0.95
        )
        pads, strides = [n // 2] * 2, [s.random.choice([1, 1, 1, 2])] * 2
        x = s.add("conv", x, w, groups=groups, low=pads, high=pads, strides=strides)
        for op in s.random.sample(["mul", "add", "sub"], s.random.randint(0, 2)):
            x = s.add(op, x, s.fresh(dtype, [out, 1, 1], constant=0.9))
        if s[x].shape == s[before].shape and s.chance(0.5):
            x = s.add("add", x, before)
        x = s.add("relu", x) if s.chance(0.6) else x
        if s.chance(0.2):
            s.keep(x)
        if s.chance(0.2):
            window, keys = geometry(s, s[x].shape[2:])
            x = s.add("max_pool", s.add("tanh", x), window=window, **keys)
        elif s.chance(0.2):
            mean = s.add("reduce_mean", x, axes=[2, 3], keepdims=True)
            x = s.add("mul", x, s.add("sigmoid", mean))
    return x


def pool(s):
    last = s.chance(0.3)
    x, shape = image(s, is_number, last)
    window, keys = geometry(s, shape[2:])
    op = s.random.choice(["max_pool", "sum_pool"])
    return epilogue(s, s.add(op, x, window=window, channels_last=last, **keys))


# By family, with weights. A graph draws on a few families, so that like ops meet.
FAMILIES = {
    "elementwise": {
        unary: 3,
        binary: 5,
        guarded_binary: 2,
        compare: 2,
        select: 1,
        convert: 2,
        iota: 1,
    },
    "views": {
        reshape: 2,
        transpose: 2,
        broadcast: 1,
        slice_: 2,
        pad: 1,
        concat: 2,
        views: 3,
    },
    "indexing": {gather_or_scatter: 4, dynamic_block: 4, forest: 1},
    "rows": {reduce: 6, normalize: 1, along_axis: 3},
    "products": {matmul: 7, siblings: 1, attention: 2},
    "windows": {convolve: 5, network: 2, pool: 3},
}
