"""Layers on bytes, spelled as the ONNX importer spells them."""

import math

import numpy as np
from graphs import DTYPES

from .sizes import lowest, varies
from .tensor_steps import epilogue, geometry, image, is_number

BYTES = [DTYPES["u8"], DTYPES["i8"]]


def draw(s, dtype, shape, bits=8):
    low = -(2 ** (bits - 1)) if dtype == DTYPES["i8"] else 0
    return np.asarray(s.world.numbers.integers(low, low + 2**bits, shape).astype(dtype))


def dequantise(s, codes, each, scale, constant, bits=8):
    """With zero points and scales of the shape `each`; an i32 without `scale`."""
    x = s.add("cast", codes, to="i32")
    if s.chance(0.6):
        shape = each if s.chance(0.6) else []
        zero = s.given(draw(s, s[codes].dtype, shape, bits), constant, shape)
        x = s.add("sub", x, s.add("cast", zero, to="i32"))
    if not scale:
        return x
    scales = np.asarray(s.world.numbers.uniform(scale / 2, scale, each), np.float32)
    return s.add("mul", s.add("cast", x, to="f32"), s.given(scales, constant, each))


def as_bytes(s, x):
    dtype = s.random.choice(BYTES)
    if s.chance(0.5):
        return s.cast(x, dtype)
    return s.given(draw(s, dtype, s[x].shape), constant=0.05, shape=s[x].shape)


def weights(s, shape, each, is_real, depth):
    bits = s.random.choice([4, 7, 8, 8])
    codes = s.given(draw(s, s.random.choice(BYTES), shape, bits), 0.95, shape)
    return dequantise(s, codes, each, is_real and 2**-bits / depth**0.5, 0.95, bits)


def quantised_matmul(s):
    x = s.pick(is_number, rank=s.random.choice([1, 2, 2]))
    *outer, depth = s[x].shape
    if s.world.differentiating or 0 in s[x].shape:
        return x
    (width,) = s.shape(1, 2 * s.world.max_elements // max(math.prod(outer), depth))
    is_real = s.chance(0.7)
    if is_real and s.chance(0.25):
        x = s.cast(x, DTYPES["f32"])
    else:
        each = [*outer, 1] if s.chance(0.3) else []
        x = dequantise(s, as_bytes(s, x), each, is_real and 2**-6, 0.7)
    sizes = [size for size in (4, 8, 16, 32) if depth % size == 0 and not varies(depth)]
    if sizes and s.chance(0.5):
        size = s.random.choice(sizes)
        rows = [width, depth // size]
        w = weights(s, [*rows, size], [*rows, 1], is_real, depth)
        w = s.add("transpose", s.add("reshape", w, shape=[width, depth]))
    else:
        each = s.random.choice([[], [width], [width], [depth, 1]])
        w = weights(s, [depth, width], each, is_real, depth)
    if is_real and lowest(width) and s.chance(0.2):
        rows = s.given(s.world.numbers.integers(lowest(width), size=3), constant=0.1)
        s.keep(s.add("gather", s.add("transpose", w), rows))
    return epilogue(s, s.add("matmul", x, w))


def quantised_window(s):
    last = s.chance(0.3)
    x, (batch, channels, *sizes) = image(s, is_number, last)
    if s.world.differentiating or channels > 130:
        return x
    window, keys = geometry(s, sizes)
    keys["channels_last"] = last
    is_real = s.chance(0.7)
    x = dequantise(s, as_bytes(s, x), [], is_real and 2**-6, 0.7)
    if s.chance(0.25):
        op = s.random.choice(["max_pool", "sum_pool"])
        return epilogue(s, s.add(op, x, window=window, **keys))
    divisors = [d for d in range(1, channels + 1) if channels % d == 0]
    groups = s.random.choice([1, 1, channels, s.random.choice(divisors)])
    room = 2 * s.world.max_elements // (batch * math.prod(sizes) * groups)
    out = groups * max(int(s.shape(1, room)[0]), 1)
    shape = [out, channels // groups, *window]
    each = [out] + [1] * (len(shape) - 1) if s.chance(0.7) else []
    w = weights(s, shape, each, is_real, math.prod(shape[1:]))
    return epilogue(s, s.add("conv", x, w, groups=groups, **keys))


QUANTISED_STEPS = [quantised_matmul, quantised_window]
