"""Sizes that vary, and the shapes that ops give them.

A `Size` is an int, its bound, so that budgets and arrays need not know of it. Only
`calculate` keeps the expression. Each name is written with its range.
"""

import functools
import math
import re

import numpy as np

from .tensor_ops import Undecided

NAME = re.compile(r"(\w+)\{(\d+)\.\.(\d+)\}")
# An expression is tried on every value of its names.
MAX_COMBINATIONS = 1_000_000
# Keeps the expanded form within what gcomp takes.
MAX_NAMES_IN_TEXT = 24


def evaluate(size, values):
    """An int or the text of a size, with numbers or arrays for the names."""
    if not isinstance(size, str):
        return size
    python = NAME.sub(r"\1", size).replace("/", "//")
    return eval(python, {"min": np.minimum, "max": np.maximum}, values)  # noqa: S307


@functools.cache
def find_range(text):
    names = {name: range(int(a), int(b) + 1) for name, a, b in NAME.findall(text)}
    if math.prod(map(len, names.values())) > MAX_COMBINATIONS:
        raise Undecided
    values = evaluate(text, dict(zip(names, np.ix_(*names.values()), strict=True)))
    return int(np.min(values)), int(np.max(values))


class Size(int):
    """Two are equal if their values always are."""

    def __new__(cls, text):
        size = super().__new__(cls, find_range(text)[1])
        size.text = text
        return size

    def __str__(self):
        return self.text

    def __deepcopy__(self, memo):
        return self

    def __eq__(self, other):
        return (
            isinstance(other, Size)
            and int(self) == int(other)
            and find_range(f"({self!s})-({other!s})") == (0, 0)
        )

    def __ne__(self, other):
        return not self == other

    __hash__ = int.__hash__


def calculate(form, *sizes):
    """`form` with a size for each {}; a plain int if that never varies."""
    text = form.format(*(f"({size!s})" for size in sizes))
    low, high = find_range(text)
    if low == high:
        return low
    if len(NAME.findall(text)) > MAX_NAMES_IN_TEXT:
        raise Undecided
    result = Size(text)
    simpler = [*(Size(name[0]) for name in NAME.finditer(text)), *sizes]
    return next((size for size in simpler if result == size), result)


def varies(*sizes):
    return any(isinstance(size, Size) for size in sizes)


def lowest(size):
    return find_range(str(size))[0] if varies(size) else size


def count_of(shape):
    return calculate("*".join(["1", *["{}"] * len(shape)]), *shape)


def names_in(shape):
    return {name for size in shape for name, _, _ in NAME.findall(str(size))}


def written(value):
    """An op's attribute as JSON has it."""
    if isinstance(value, list):
        return [written(item) for item in value]
    return str(value) if varies(value) else value


def broadcast(*shapes):
    rank = max(map(len, shapes))
    axes = zip(
        *([1] * (rank - len(shape)) + list(shape) for shape in shapes), strict=True
    )
    return [next((size for size in sizes if size != 1), 1) for sizes in axes]


def reshape(x, shape):
    others = count_of([size for size in shape if size != -1])
    return [calculate("{}/{}", count_of(x), others) if n == -1 else n for n in shape]


def pad(x, value, low, high, interior=None):
    return [
        calculate("max({}-1,0)*{}+{}", n, gap, calculate("{}+{}+{}", n, a, b))
        for n, a, b, gap in zip(x, low, high, interior or [0] * len(x), strict=True)
    ]


def concat(*parts, axis):
    shape = list(parts[0])
    shape[axis] = calculate("+".join(["{}"] * len(parts)), *(p[axis] for p in parts))
    return shape


def gather(data, indices, axis=0):
    axis %= len(data)
    return [*data[:axis], *indices, *data[axis + 1 :]]


def reduce(x, axes=None, keepdims=False):
    axes = range(len(x)) if axes is None else [axis % len(x) for axis in axes]
    kept = [(axis, n) for axis, n in enumerate(x) if keepdims or axis not in axes]
    return [1 if axis in axes else n for axis, n in kept]


def matmul(a, b):
    return [*broadcast(a[:-2], b[:-2]), *a[-2:-1], *b[-2:][1:]]


def slide(form, x, channels, window, channels_last=False, **keys):
    """`form` takes a size, its padding less the window's span, and the stride."""
    ones, zeros = [1] * len(window), [0] * len(window)
    sizes = [
        calculate(form, size, low + high - (n - 1) * dilation - 1, stride)
        for size, n, stride, dilation, low, high in zip(
            x[1:-1] if channels_last else x[2:],
            window,
            keys.get("strides", ones),
            keys.get("dilations", ones),
            keys.get("low", zeros),
            keys.get("high", zeros),
            strict=True,
        )
    ]
    channels = channels or x[-1 if channels_last else 1]
    return [x[0], *sizes, channels] if channels_last else [x[0], channels, *sizes]


FORWARD, BACKWARD = "({}+{})/{}+1", "({0}-1)*{2}-{1}"


def first(x, *others, **keys):
    return x


def from_key(*inputs, shape, **keys):
    return shape


# Each takes the shapes of the inputs, and the op's keys. Other ops are elementwise.
SHAPE_RULES = {
    "reshape": reshape,
    "transpose": lambda x, perm=None: x[::-1] if perm is None else [x[i] for i in perm],
    "pad": pad,
    "concat": concat,
    "gather": gather,
    "matmul": matmul,
    "size": lambda size: [],
    "tree_ensemble": lambda x, thresholds, leaves, **keys: [x[0], leaves[1]],
    "conv": lambda x, w, **keys: slide(FORWARD, x, w[0], w[2:], **keys),
    "conv_transpose": lambda x, w, **keys: slide(
        BACKWARD, x, w[1] * keys["groups"], w[2:], **keys
    ),
    **dict.fromkeys(["iota", "broadcast", "slice", "dynamic_slice"], from_key),
    **dict.fromkeys(["scatter", "dynamic_update_slice"], first),
    **dict.fromkeys(
        ["max_pool", "sum_pool"], lambda x, **keys: slide(FORWARD, x, None, **keys)
    ),
    **{f"reduce_{kind}": reduce for kind in ("sum", "mean", "prod", "max", "min")},
}


def infer_shape(op, shapes, keys):
    return SHAPE_RULES[op](*shapes, **keys) if op in SHAPE_RULES else broadcast(*shapes)
