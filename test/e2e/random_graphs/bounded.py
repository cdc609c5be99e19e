"""Tensors with an error bound for each element, and elementwise ops on them.

The bound says how far correct code may be from the value. It is 0 wherever
rounding cannot have happened, so most elements must match exactly, and infinite
where rounding could have changed a comparison or an index.
"""

import itertools
import math
from dataclasses import dataclass

import ml_dtypes
import numpy as np
from graphs import DTYPES, ELEMENTS

F32, F64, BOOL = DTYPES["f32"], DTYPES["f64"], DTYPES["bool"]
# What the vectorised functions may be off by, in units of the last place.
FUNCTION_ULPS = 8


@dataclass
class Bounded:
    value: np.ndarray
    bound: np.ndarray

    def __post_init__(self):
        self.value = np.asarray(self.value)
        self.bound = np.broadcast_to(np.asarray(self.bound, F64), self.value.shape)

    @property
    def dtype(self):
        return self.value.dtype

    @property
    def shape(self):
        return self.value.shape

    @property
    def wide(self):
        return self.value.astype(F64)

    @property
    def unknown(self):
        return np.isinf(self.bound)

    def moved(self, move):
        return Bounded(move(self.value), move(self.bound))

    def wrong(self, found):
        """Where `found` is not this tensor."""
        if is_float(self.dtype):
            return distance(found.astype(F64), self.wide) > self.bound
        if self.dtype == BOOL:
            found = found.view(np.uint8)
        return (found != self.value) & ~self.unknown


def exact(value):
    return Bounded(value, 0)


def unless(doubtful, value):
    return Bounded(value, np.where(doubtful, np.inf, 0))


def is_float(dtype):
    return "f" in ELEMENTS[dtype]


def epsilon(dtype):
    return float(ml_dtypes.finfo(dtype).eps)


def working_epsilon(dtype):
    """f16 and bf16 are computed in f32."""
    return epsilon(F64 if dtype == F64 else F32)


def distance(a, b):
    with np.errstate(all="ignore"):
        gap = np.nan_to_num(np.abs(a - b), nan=np.inf, posinf=np.inf)
    return np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, gap)


def rounded(wide, bound, dtype):
    """`wide`, which is within `bound` of the truth, as a tensor of `dtype`."""
    wide = np.asarray(wide)
    value = wide.astype(dtype)
    info = ml_dtypes.finfo(dtype)
    # An f64 shows that it was not rounded by fitting into an f32.
    narrow = wide.astype(F32) if dtype == F64 else value
    is_exact = (bound == 0) & (distance(narrow.astype(F64), wide) == 0)
    floor = info.smallest_subnormal if dtype == DTYPES["f16"] else info.tiny
    size = np.where(np.isfinite(wide), np.abs(wide), 0) + bound
    total = bound + epsilon(dtype) * size + float(floor)
    total = np.where(size + total < float(info.max), total, np.inf)
    return Bounded(value, np.where(is_exact, 0, total))


def spread(function, operands):
    """The function's value, and how far it moves within the operands' bounds."""
    values = [x.wide for x in operands]
    centre = np.asarray(function(*values), F64)
    reach = np.zeros(centre.shape)
    if any(x.bound.any() for x in operands):
        ends = [
            (v - x.bound, v + x.bound) for v, x in zip(values, operands, strict=True)
        ]
        for corner in itertools.product(*ends):
            moved = np.asarray(function(*corner), F64)
            reach = np.maximum(reach, distance(moved, centre))
    for x in operands:
        reach = np.where(x.unknown, np.inf, reach)
    return centre, reach


COMPARISONS = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
ARITHMETIC = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
    "neg": np.negative,
    "abs": np.abs,
    "relu": lambda x: np.maximum(x, x.dtype.type(0)),
}
FLOAT_ARITHMETIC = ARITHMETIC | {
    "div": np.divide,
    "rem": np.fmod,
    "sqrt": np.sqrt,
    "floor": np.floor,
    "ceil": np.ceil,
    "round": np.rint,
}
FUNCTIONS = {
    name: getattr(np, name)
    for name in ["exp", "expm1", "log", "log1p", "sin", "cos", "tan"]
    + ["sinh", "cosh", "tanh"]
} | {
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
    "pow": np.power,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "erf": np.vectorize(math.erf, otypes=[F64]),
}


def divide_integers(a, b):
    minus_one = b.astype(F64) == -1
    b = np.where(minus_one | (b == 0), b.dtype.type(1), b)
    return np.where(minus_one, np.negative(a), (a - np.fmod(a, b)) // b)


def raise_integers(a, b):
    power = np.power(a, np.where(b < 0, b & b.dtype.type(1), b))
    return np.where((b < 0) & (np.abs(a.astype(F64)) != 1), a.dtype.type(0), power)


# NumPy shifts by the width or more, and by a negative count, as gcomp does.
INTEGER_ARITHMETIC = ARITHMETIC | {
    "div": divide_integers,
    "rem": lambda a, b: a - divide_integers(a, b) * b,
    "pow": raise_integers,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not": np.invert,
    "shift_left": np.left_shift,
    "shift_right": np.right_shift,
}


def float_op(op, operands):
    a, b = operands[0], operands[-1]
    if op in COMPARISONS:
        slack = a.bound + b.bound
        doubtful = (slack > 0) & ~(np.abs(a.wide - b.wide) > slack)
        return unless(doubtful, COMPARISONS[op](a.wide, b.wide))
    wide, reach = spread((FLOAT_ARITHMETIC | FUNCTIONS)[op], operands)
    if op in FUNCTIONS:
        size = np.where(np.isfinite(wide), np.abs(wide), 0)
        size = np.maximum(size, 1 if op in ("sin", "cos") else 1e-300)
        reach = reach + FUNCTION_ULPS * working_epsilon(a.dtype) * size
    # The ends of a range say nothing about a turn, a jump or a pole inside it.
    doubtful = False
    if op in ("sin", "cos", "tan", "cosh"):
        doubtful = a.bound > 0.1
    elif op == "div":
        doubtful = np.abs(b.wide) <= b.bound
    elif op == "rem":
        doubtful = a.bound + b.bound > 0
    return rounded(wide, np.where(doubtful, np.inf, reach), a.dtype)


def cast(x, dtype):
    if not is_float(x.dtype) and not is_float(dtype):
        return unless(x.unknown, x.value.astype(dtype))
    if dtype == BOOL:
        return float_op("ne", [x, exact(np.zeros((), x.dtype))])
    if is_float(dtype):
        # NumPy rounds once from up to 32 bits of float; from others perhaps twice.
        if is_float(x.dtype) and x.dtype != F64:
            loose = rounded(x.wide, x.bound, dtype)
            return Bounded(loose.value, np.where(x.bound == 0, 0, loose.bound))
        return rounded(x.wide, x.bound, dtype)
    limits = np.iinfo(dtype)

    def truncate(wide):
        return np.clip(np.trunc(np.nan_to_num(wide)), limits.min, float(limits.max))

    wide, reach = spread(truncate, [x])
    top = wide >= float(limits.max)
    value = np.where(top, dtype.type(limits.max), np.where(top, 0, wide).astype(dtype))
    return unless(reach > 0, value)


def bitcast(x, dtype):
    value = x.value.copy().view(dtype)
    doubtful = x.bound > 0
    if is_float(x.dtype):
        # Nothing promises the sign of a zero or the bits of a NaN.
        doubtful = doubtful | (x.wide == 0) | np.isnan(x.wide)
    return unless(doubtful, value)


def select(cond, a, b):
    bound = np.where(cond.unknown, np.inf, np.where(cond.value, a.bound, b.bound))
    return Bounded(np.where(cond.value, a.value, b.value), bound)


def elementwise(op, *operands):
    if is_float(operands[0].dtype):
        return float_op(op, operands)
    value = (INTEGER_ARITHMETIC | COMPARISONS)[op](*(x.value for x in operands))
    return unless(operands[0].unknown | operands[-1].unknown, value)
