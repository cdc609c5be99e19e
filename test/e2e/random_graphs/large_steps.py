"""Chains of layers whose tensors outgrow a core's cache, so that they are blocked."""

import math

from .bounded import is_float
from .sizes import calculate
from .tensor_steps import binary, network, unary

ROWS = [96, 144, 192, 250, 288, 384, 480, 577, 768]
NARROW = [8, 16, 24, 33, 48, 64]
WIDE = [384, 500, 512, 768, 1031, 1536]


def dense(s, x, width):
    dtype, depth = s[x].dtype, s[x].shape[-1]
    w = s.world.data(dtype, [depth, width]) / 2 ** (depth.bit_length() - 2)
    y = s.add("matmul", x, s.given(w.astype(dtype), constant=0.85))
    return (
        s.add("add", y, s.fresh(dtype, [width], constant=0.9)) if s.chance(0.6) else y
    )


def disturb(s, x):
    """Sometimes another op, another user, or another order of the rows."""
    if s.chance(0.1):
        s.keep(x)
    if s.chance(0.1):
        shape = list(s[x].shape)
        starts, steps = [0] * len(shape), [1] * len(shape)
        starts[-2], steps[-2] = calculate("{}-1", shape[-2]), -1
        return s.add("slice", x, starts=starts, shape=shape, steps=steps)
    if s.chance(0.3):
        changed = s.random.choice([unary, binary])(s, x)
        return changed if s[changed].shape == s[x].shape else x
    return x


def feed_forward(s):
    batch = s.random.choice([[], [], [2], [3]])
    rows = s.random.choice(ROWS) // math.prod(batch)
    batch, rows = [s.world.vary(size, 0) for size in batch], s.world.vary(rows)
    first = x = s.fresh(s.dtype(is_float), [*batch, rows, s.random.choice(NARROW)], 0)
    for _ in range(s.random.randint(1, 2)):
        x = disturb(s, dense(s, x, s.random.choice(WIDE)))
        if s.chance(0.3):
            x = s.add("sub", x, s.add("reduce_mean", x, axes=[-1], keepdims=True))
        x = disturb(s, dense(s, x, s[first].shape[-1]))
        x = s.add("add", x, first) if s.chance(0.5) else x
    return x


def multi_head_attention(s):
    batch, heads = s.random.choice([1, 1, 2]), s.random.choice([2, 3, 6, 12])
    rows = s.random.choice([n for n in ROWS if batch * heads * n * n < 600_000])
    batch, rows = s.world.vary(batch), s.world.vary(rows)
    depth = s.random.choice(NARROW[:4])
    x = s.fresh(s.dtype(is_float), [batch, rows, heads * depth], constant=0)

    def split(perm):
        projected = dense(s, x, heads * depth)
        shaped = s.add("reshape", projected, shape=[batch, rows, heads, depth])
        return s.add("transpose", shaped, perm=perm)

    scores = s.add("matmul", split([0, 2, 1, 3]), split([0, 2, 3, 1]))
    weights = disturb(s, s.add("softmax", disturb(s, s.add("mul", scores, 0.25))))
    mixed = s.add("matmul", weights, split([0, 2, 1, 3]))
    merged = s.add("transpose", mixed, perm=[0, 2, 1, 3])
    return s.add("reshape", merged, shape=list(s[x].shape))


def mobile_block(s):
    """A window between two 1 x 1 layers, on an image that takes bands with halos."""
    shape = [s.random.choice([1, 1, 2]), *(s.random.randint(40, 75) for _ in "hw")]
    # The widest window spans 9.
    shape = [
        s.world.vary(size, least) for size, least in zip(shape, [1, 9, 9], strict=True)
    ]
    x = s.fresh(s.dtype(is_float), [*shape, s.random.choice(NARROW[:3])], constant=0)
    channels, size = s.random.choice([48, 75, 96, 144]), s.random.choice([2, 3, 3, 5])
    x = disturb(s, dense(s, x, channels))
    keys = {
        "strides": [s.random.choice([1, 1, 2, 3]) for _ in "hw"],
        "dilations": [s.random.choice([1, 1, 1, 2]) for _ in "hw"],
        "low": [s.random.randrange(size) for _ in "hw"],
        "high": [s.random.randrange(size) for _ in "hw"],
        "channels_last": True,
    }
    if s.chance(0.25):
        x = s.add("max_pool", x, window=[size, size], **keys)
    else:
        w = s.fresh(s[x].dtype, [channels, 1, size, size], constant=0.9)
        x = s.add("conv", x, w, groups=channels, **keys)
    return dense(s, disturb(s, x), s.random.choice(NARROW[:4]))


LARGE_STEPS = {feed_forward: 3, multi_head_attention: 2, network: 2, mobile_block: 2}
