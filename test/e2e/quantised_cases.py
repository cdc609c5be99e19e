"""Single layers on narrow types, with results that NumPy works out."""

import ml_dtypes
import numpy as np
from onnx_graphs import Cases, Known

U8, I8 = np.uint8, np.int8
MICROSOFT = {"domain": "com.microsoft"}


def codes(random, dtype, *shape, ends=False):
    """With `ends`, only the lowest and the highest value."""
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    if ends:
        return random.choice(np.array([low, high], dtype), shape)
    return random.integers(low, high, shape, dtype, endpoint=True)


def centred(x, zero):
    return x.astype(np.int64) - zero


def convolve(x, w, stride, pad, groups):
    x = np.pad(x, [(0, 0), (0, 0), (pad, pad), (pad, pad)])
    windows = np.lib.stride_tricks.sliding_window_view(x, w.shape[2:], (2, 3))
    windows = np.stack(np.split(windows[:, :, ::stride, ::stride], groups, 1))
    parts = np.einsum("gnchwij,gocij->ngohw", windows, np.stack(np.split(w, groups)))
    return parts.reshape(len(x), len(w), *parts.shape[3:])


def integer_layers():
    """Sums that would saturate 16 bits, and weights that need no such care."""
    random, c = np.random.default_rng(0), Cases(21)

    def product(x, w, x_zero=0, w_zero=0, constant=Known):
        zeros = np.array(x_zero, x.dtype), np.array(w_zero, w.dtype)
        y = centred(x, zeros[0]) @ centred(w, zeros[1])
        operands = x, constant(w), *map(constant, zeros)
        c.add("MatMulInteger", *operands, gives=y.astype(np.int32))

    def convolution(x, w, x_zero, w_zero=0, stride=1, pad=1, groups=1):
        zeros = np.array(x_zero, x.dtype), np.array(w_zero, w.dtype)
        y = convolve(centred(x, zeros[0]), centred(w, zeros[1]), stride, pad, groups)
        keys = {"strides": [stride] * 2, "pads": [pad] * 4, "group": groups}
        operands = x, Known(w), zeros[0], Known(zeros[1])
        c.add("ConvInteger", *operands, gives=y.astype(np.int32), **keys)

    lowest = np.full((64, 19), -128, I8)
    lowest[:, 1] = 127
    product(np.full((7, 64), 255, U8), lowest)
    product(np.full((3, 64), -128, I8), np.maximum(lowest, -127))
    product(codes(random, I8, 1, 50, ends=True), codes(random, I8, 50, 70, ends=True))
    product(np.full((2, 40), 255, U8), np.clip(lowest[:40], -64, 64), 3)
    product(np.full((2, 32), 255, U8), np.clip(lowest[:32], -65, 65))
    # Pairs on both sides of 255, here and there.
    rare = codes(random, U8, 11, 160) // 4
    rare[[0, 6, 10], [30, 64, 158]] = 128, 130, 255
    rare[[0, 6, 10], [31, 65, 159]] = 126, 127, 2
    product(rare, codes(random, I8, 160, 24, ends=True))
    w_zeros = codes(random, U8, 9)
    product(codes(random, U8, 2, 3, 37), codes(random, U8, 37, 9), 200, w_zeros)
    both = (
        codes(random, U8, 2, 9, 30, ends=True),
        codes(random, U8, 2, 30, 21, ends=True),
    )
    product(*both, 255, 3, constant=np.array)

    def image(channels):
        return codes(random, U8, 1, channels, 6, 7, ends=True)

    convolution(image(3), codes(random, I8, 20, 3, 3, 3, ends=True), 255, stride=2)
    convolution(image(16), codes(random, U8, 8, 16, 3, 3), 7, 100)
    convolution(image(8), codes(random, I8, 12, 4, 1, 1), 0, pad=0, groups=2)
    convolution(image(9), codes(random, I8, 9, 1, 3, 3, ends=True), 0, 127, groups=9)
    return c


def pack(values, bits):
    """Codes that share bytes along the last axis, from the lowest bit."""
    each = 8 // bits
    values = np.pad(
        values, [(0, 0)] * (values.ndim - 1) + [(0, -values.shape[-1] % each)]
    )
    parts = values.reshape(*values.shape[:-1], -1, each) << np.arange(0, 8, bits)
    return parts.sum(-1).astype(U8)


def add_nbits(c, random, m, k, n, size, bits=4, level=0, zeros=False, ends=False):
    """Scales are powers of two, and each block of the input is whole numbers that
    reach 127, so that every accuracy level has one exact result."""
    blocks = -(-k // size)
    top = 2**bits - 1
    q = random.integers(0, top, (n, blocks, size), endpoint=True)
    x = random.integers(-127, 127, (m, k))
    if ends:
        q[:], x[:] = top, np.where(np.arange(m) % 2, 127, -127)[:, None]
        q[0] = 0
    x[:, ::size] = np.where(x[:, ::size] < 0, -127, 127)
    x = x * np.repeat(2.0 ** random.integers(0, 2, (m, blocks)), size, 1)[:, :k]
    scales = 2.0 ** random.integers(-2, 0, (n, blocks, 1))
    zero = random.integers(0, top, scales.shape) if zeros else 2 ** (bits - 1)
    y = x @ ((q - zero) * scales).reshape(n, -1)[:, :k].T
    operands = [
        x.astype("f4"),
        Known(pack(q, bits)),
        Known(scales.astype("f4").ravel()),
    ]
    operands += [Known(pack(zero[..., 0], bits))] if zeros else []
    keys = {"K": k, "N": n, "bits": bits, "block_size": size, "accuracy_level": level}
    c.add("MatMulNBits", *operands, gives=y.astype("f4"), **keys, **MICROSOFT)


def blocked_layers():
    random, c = np.random.default_rng(1), Cases(21)
    add_nbits(c, random, 7, 64, 19, 32, level=4, ends=True)
    add_nbits(c, random, 1, 96, 40, 32, level=4, zeros=True)
    add_nbits(c, random, 2, 200, 8, 128, level=4, zeros=True)
    add_nbits(c, random, 3, 32, 9, 16, bits=8, level=4, ends=True)
    add_nbits(c, random, 2, 48, 17, 16, zeros=True)
    add_nbits(c, random, 1, 64, 5, 32, bits=8)
    return c


def half_layers():
    """Whole numbers, which bf16 and f16 hold exactly."""
    random, c = np.random.default_rng(2), Cases(21)
    for dtype, m, k, n in [
        (ml_dtypes.bfloat16, 7, 22, 35),
        (ml_dtypes.bfloat16, 1, 9, 8),
        (np.float16, 3, 16, 20),
    ]:
        x, w = random.integers(-3, 4, (m, k)), random.integers(-3, 4, (k, n))
        for op in ["MatMul", "Gemm"]:
            c.add(
                op, x.astype(dtype), Known(w.astype(dtype)), gives=(x @ w).astype(dtype)
            )
    return c
