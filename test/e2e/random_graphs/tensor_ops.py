"""The ops that move or combine elements, on bounded tensors."""

import functools
import math

import numpy as np
from graphs import DTYPES

from .bounded import (
    BOOL,
    F64,
    FUNCTION_ULPS,
    Bounded,
    bitcast,
    cast,
    divide_integers,
    elementwise,
    epsilon,
    exact,
    is_float,
    rounded,
    select,
    unless,
    working_epsilon,
)


class Undecided(Exception):
    """Rounding could change which way the program goes."""


def decide(x):
    if x.unknown.any():
        raise Undecided
    return x.value


def is_coarse(x):
    """Exact multiples of 1/64, whose small sums and products round in no order."""
    return not x.bound.any() and bool((np.rint(x.wide * 64) == x.wide * 64).all())


def summed(linear, x, terms):
    """`linear` adds up to `terms` elements of x for each result."""
    if not is_float(x.dtype):
        return unless(linear(x.bound) > 0, linear(x.value).astype(x.dtype))
    size = linear(np.where(np.isfinite(x.wide), np.abs(x.wide), 0) + x.bound)
    if is_coarse(x) and (size < 2**18).all():
        return rounded(linear(x.wide), 0, x.dtype)
    slack = terms * working_epsilon(x.dtype) * size
    return rounded(linear(x.wide), linear(x.bound) + slack, x.dtype)


def multiplied(bilinear, a, b, terms, transformed=False):
    """`transformed` allows for Winograd, where neighbours share their errors."""

    def doubt(x):
        return (x.unknown | ~np.isfinite(x.wide)).astype(F64)

    def known(x, part):
        return np.where(doubt(x) > 0, 0, part)

    doubts = bilinear(doubt(a), np.ones(b.shape)) + bilinear(np.ones(a.shape), doubt(b))
    if not is_float(a.dtype):
        return unless(doubts > 0, bilinear(a.value, b.value))
    size_a, size_b = (
        known(a, np.abs(a.wide) + a.bound),
        known(b, np.abs(b.wide) + b.bound),
    )
    size = bilinear(size_a, size_b)
    bound = bilinear(known(a, a.bound), size_b) + bilinear(size_a, known(b, b.bound))
    if transformed or not (is_coarse(a) and is_coarse(b) and (size < 2**12).all()):
        bound = bound + (terms + 1) * working_epsilon(a.dtype) * size
    if transformed:
        bound = bound + 64 * working_epsilon(a.dtype) * size.max(initial=0)
        doubts = doubts.max(initial=0)
    wide = bilinear(known(a, a.wide), known(b, b.wide))
    return rounded(wide, np.where(doubts > 0, np.inf, bound), a.dtype)


def identity(dtype, largest):
    """What never wins a maximum, or if not `largest` a minimum."""
    if is_float(dtype):
        return dtype.type(-np.inf if largest else np.inf)
    if dtype == BOOL:
        return not largest
    return dtype.type(np.iinfo(dtype).min if largest else np.iinfo(dtype).max)


def product(running, x, terms):
    """`running` multiplies up to `terms` elements of x for each result."""
    if not is_float(x.dtype):
        doubtful = running(np.where(x.unknown, 0.0, 1.0)) == 0
        return unless(doubtful, running(x.value).astype(x.dtype))
    size = running(np.abs(x.wide) + x.bound)
    slack = np.expm1(terms * epsilon(x.dtype)) * size
    bound = size - running(np.abs(x.wide)) + slack
    return rounded(running(x.wide), bound, x.dtype)


def reduce(kind, x, axes=None, keepdims=False):
    axes = tuple(range(len(x.shape)) if axes is None else axes)
    terms = math.prod(x.shape[axis] for axis in axes)

    def along(function, **options):
        return lambda v: np.asarray(function(v, axes, keepdims=keepdims, **options))

    if kind == "prod":
        return product(along(np.prod), x, terms)
    if kind in ("max", "min"):
        start = identity(x.dtype, kind == "max")
        values = x.wide if is_float(x.dtype) else x.value
        value = along(getattr(np, kind), initial=start)(values).astype(x.dtype)
        return Bounded(value, along(np.max, initial=0)(x.bound))
    if kind == "sum":
        return summed(along(np.sum), x, terms)
    if is_float(x.dtype):
        unrounded = Bounded(
            x.wide, x.bound + terms * working_epsilon(x.dtype) * abs(x.wide)
        )
        total = summed(along(np.sum), unrounded, terms)
        return rounded(total.wide / terms, total.bound / max(terms, 1), x.dtype)
    wide = DTYPES["u64" if x.dtype.kind == "u" else "i64"]
    total = summed(along(np.sum), cast(x, wide), terms)
    mean = divide_integers(total.value, np.array(terms, wide))
    return Bounded(mean.astype(x.dtype), total.bound)


def softmax(x, axis=-1):
    shifted = x.wide - x.wide.max(axis, keepdims=True, initial=-np.inf)
    wide = np.exp(shifted) / np.exp(shifted).sum(axis, keepdims=True)
    ulps = 2 * FUNCTION_ULPS + x.shape[axis] + np.minimum(np.abs(shifted), 800)
    moved = np.expm1(2 * x.bound.max(axis, keepdims=True, initial=0))
    return rounded(wide, wide * (moved + ulps * working_epsilon(x.dtype)), x.dtype)


def argsort(x, axis=-1, descending=False):
    keys = x.wide if is_float(x.dtype) else x.value
    order = np.argsort(np.flip(keys, axis) if descending else keys, axis, kind="stable")
    if descending:
        order = x.shape[axis] - 1 - np.flip(order, axis)
    doubtful = (x.bound > 0).any(axis, keepdims=True)
    return unless(doubtful, order.astype(np.int64))


def tree_ensemble(x, thresholds, leaves, roots, features, left, right):
    rows, branches = np.arange(x.shape[0]), len(features)
    features, left, right = map(np.array, (features, left, right))
    total = 0
    for root in roots:
        node = np.full(len(rows), root)
        while (inner := node < branches).any():
            at = np.where(inner, node, 0)
            is_left = x.wide[rows, features[at]] <= thresholds.wide[at]
            node = np.where(inner, np.where(is_left, left[at], right[at]), node)
        total = total + leaves.wide[node - branches]
    doubtful = (x.bound > 0).any(1, keepdims=True)
    slack = len(roots) ** 2 * epsilon(F64) * np.abs(leaves.wide).max()
    return rounded(total, np.where(doubtful, np.inf, slack), x.dtype)


def strided(starts, shape, steps):
    ranges = zip(starts, shape, steps, strict=True)
    return np.ix_(*(start + step * np.arange(size) for start, size, step in ranges))


def slice_(x, starts, shape, steps=None):
    index = strided(starts, shape, steps or [1] * len(shape))
    return x.moved(lambda v: v[index])


def pad(x, value, low, high, interior=None):
    steps = [gap + 1 for gap in interior or [0] * len(low)]
    sizes = zip(x.shape, low, high, steps, strict=True)
    shape = [a + b + (n and (n - 1) * step + 1) for n, a, b, step in sizes]
    return overwrite(value.moved(lambda v: np.full(shape, v)), x, low, steps)


def overwrite(data, update, starts, steps):
    result = data.moved(np.array)
    index = strided(starts, update.shape, steps)
    bound = np.array(result.bound)
    result.value[index], bound[index] = update.value, update.bound
    return Bounded(result.value, bound)


def gather(data, indices, axis=0):
    axis %= len(data.shape)
    taken = data.moved(lambda v: np.take(v, indices.value.astype(np.int64), axis))
    trailing = (1,) * (len(data.shape) - axis - 1)
    doubtful = indices.unknown.reshape(indices.shape + trailing)
    return Bounded(taken.value, np.where(doubtful, np.inf, taken.bound))


def scatter(data, indices, updates, axis=0, reduction="none"):
    before = (slice(None),) * (axis % len(data.shape))
    value, bound = data.value.copy(), data.bound.copy()
    for position, index in np.ndenumerate(decide(indices)):
        place = (*before, int(index))
        new = Bounded(
            updates.value[before + position], updates.bound[before + position]
        )
        if reduction != "none":
            new = elementwise(reduction, Bounded(value[place], bound[place]), new)
        value[place], bound[place] = new.value, new.bound
    return Bounded(value, bound)


class Window:
    """A convolution's or pool's geometry, on channels-first arrays."""

    def __init__(self, sizes, strides=None, dilations=None, low=None, high=None):
        self.sizes = tuple(sizes)
        self.strides = strides or [1] * len(sizes)
        self.dilations = dilations or [1] * len(sizes)
        self.pads = list(
            zip(low or [0] * len(sizes), high or [0] * len(sizes), strict=True)
        )
        self.spans = [
            (n - 1) * d + 1 for n, d in zip(sizes, self.dilations, strict=True)
        ]

    def taps(self, counts):
        """Each place in the window, and what it sees at `counts` positions."""
        for tap in np.ndindex(self.sizes):
            axes = zip(tap, self.dilations, self.strides, counts, strict=True)
            yield tap, (..., *(slice(t * d, t * d + n * s, s) for t, d, s, n in axes))

    def views(self, x, fill=0):
        x = np.pad(x, [(0, 0), (0, 0), *self.pads], constant_values=fill)
        axes = zip(x.shape[2:], self.spans, self.strides, strict=True)
        counts = [(size - span) // stride + 1 for size, span, stride in axes]
        return [(tap, x[index]) for tap, index in self.taps(counts)]


def mix_channels(x, matrices):
    """`matrices` is [groups, out, in], with the channels of one group."""
    groups, rows, columns = matrices.shape
    grouped = x.reshape(x.shape[0], groups, columns, math.prod(x.shape[2:]))
    return (matrices @ grouped).reshape(x.shape[0], groups * rows, *x.shape[2:])


def tap_matrices(w, tap, groups):
    return w[(..., *tap)].reshape(groups, w.shape[0] // groups, w.shape[1])


def convolved(bilinear, x, w, terms):
    transformed = w.shape[2:] == (3, 3) and is_float(x.dtype)
    result = multiplied(bilinear, x, w, terms, transformed)
    # Padding times an infinite weight may be NaN, or may be left out.
    return result if np.isfinite(w.wide).all() else unless(True, result.value)


def conv(x, w, groups=1, **geometry):
    window = Window(w.shape[2:], **geometry)

    def bilinear(x, w):
        parts = (
            mix_channels(v, tap_matrices(w, t, groups)) for t, v in window.views(x)
        )
        return functools.reduce(np.add, parts)

    return convolved(bilinear, x, w, math.prod(w.shape[1:]))


def conv_transpose(x, w, groups=1, **geometry):
    window = Window(w.shape[2:], **geometry)
    axes = zip(x.shape[2:], window.strides, window.spans, strict=True)
    sizes = [(size - 1) * stride + span for size, stride, span in axes]

    def bilinear(x, w):
        full = np.zeros((x.shape[0], w.shape[1] * groups, *sizes), x.dtype)
        for tap, index in window.taps(x.shape[2:]):
            full[index] += mix_channels(x, tap_matrices(w, tap, groups).swapaxes(1, 2))
        grow = [(max(-a, 0), max(-b, 0)) for a, b in window.pads]
        cut = [slice(max(a, 0), -b if b > 0 else None) for a, b in window.pads]
        return np.pad(full, [(0, 0), (0, 0), *grow])[(..., *cut)]

    return convolved(bilinear, x, w, w.shape[0] * math.prod(window.sizes))


def pool(kind, x, window, **geometry):
    window = Window(window, **geometry)
    fill = identity(x.dtype, True) if kind == "max" else 0
    values = np.stack([view for _, view in window.views(x.value, fill)])
    bounds = np.stack([view for _, view in window.views(x.bound)])
    return reduce(kind, Bounded(values, bounds), [0])


def in_either_layout(op):
    def apply(x, *others, channels_last=False, **keys):
        if not channels_last:
            return op(x, *others, **keys)
        result = op(x.moved(lambda v: np.moveaxis(v, -1, 1)), *others, **keys)
        return result.moved(lambda v: np.moveaxis(v, 1, -1))

    return apply


def concat(*inputs, axis=0):
    values = np.concatenate([x.value for x in inputs], axis)
    return Bounded(values, np.concatenate([x.bound for x in inputs], axis))


def positions(starts):
    return [int(decide(start)) for start in starts]


TENSOR_OPS = {
    "select": select,
    "cast": lambda x, to: cast(x, DTYPES[to]),
    "bitcast": lambda x, to: bitcast(x, DTYPES[to]),
    "iota": lambda shape, axis=0: exact(np.indices(shape, np.int64)[axis]),
    "reshape": lambda x, shape: x.moved(lambda v: v.reshape(shape)),
    "transpose": lambda x, perm=None: x.moved(lambda v: v.transpose(perm)),
    "broadcast": lambda x, shape: x.moved(lambda v: np.broadcast_to(v, shape)),
    "slice": slice_,
    "pad": pad,
    "concat": concat,
    "gather": gather,
    "scatter": scatter,
    "dynamic_slice": lambda x, *starts, shape: slice_(x, positions(starts), shape),
    "dynamic_update_slice": lambda x, update, *starts: overwrite(
        x, update, positions(starts), [1] * len(starts)
    ),
    "softmax": softmax,
    "argsort": argsort,
    "tree_ensemble": tree_ensemble,
    "cumsum": lambda x, axis=-1: summed(lambda v: v.cumsum(axis), x, x.shape[axis]),
    "cumprod": lambda x, axis=-1: product(lambda v: v.cumprod(axis), x, x.shape[axis]),
    "matmul": lambda a, b: multiplied(np.matmul, a, b, a.shape[-1]),
    "conv": in_either_layout(conv),
    "conv_transpose": in_either_layout(conv_transpose),
    "max_pool": in_either_layout(functools.partial(pool, "max")),
    "sum_pool": in_either_layout(functools.partial(pool, "sum")),
} | {
    f"reduce_{kind}": functools.partial(reduce, kind)
    for kind in ("sum", "mean", "prod", "max", "min")
}
