"""The bounds of docs/accuracy.md. With `-s` the worst errors are printed."""

import math

import numpy as np
import pytest
from graphs import DTYPES, Graph
from harness import NM, execute

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

CHUNK = 2**18


def erf(x):
    """NumPy has none. Outside these ends it is linear, or 1, to 17 digits."""
    result = np.where(np.abs(x) < 1e-9, x * 2 / np.sqrt(np.pi), np.sign(x))
    between = (np.abs(x) >= 1e-9) & (np.abs(x) < 6)
    result[between] = np.fromiter(map(math.erf, x[between].tolist()), np.float64)
    return result


# The function in f64, and the bound in units in the last place.
FUNCTIONS = {
    "exp": (np.exp, 1.5),
    "expm1": (np.expm1, 2),
    "log": (np.log, 1),
    "log1p": (np.log1p, 2.5),
    "tanh": (np.tanh, 6),
    "erf": (erf, 6),
    "sin": (np.sin, 2),
    "cos": (np.cos, 2),
    "sigmoid": (lambda x: 1 / (1 + np.exp(-x)), 2.5),
}

# Zero, the ends of f32 and of its subnormals, the poles, where results overflow,
# underflow or saturate, and where the code changes its method.
EDGES = np.float32(
    [
        *(0, np.inf, np.nan, 2**-149, 2**-126, 3.4028235e38, 1, 2**-30, 2**-24),
        *(87.33655, 88.72284, 89, 103.2789, 103.97208, 104, 200, 17.32868, 20),
        *(3.92, 4.2, 9.01, 10, 0.5**0.5, 2**0.5, 1e6, 1.6e6),
        *(np.pi / 2 * np.array([1, 2, 3, 161, 322, 33433, 1018591])),
    ]
)


# The worst arguments that a search of every number from 1/16 to 128 found.
HARDEST = np.float32(
    [
        *(5.84202623, 26.7382622, 0.388186425, 0.389747143, 0.641892731),
        *(0.706525624, 0.124875478, 0.124763422, 0.255356818, 4.08814907),
        *(0.109372035, 2.56637406, 3.66244459, 3.64424825, 121.458755),
        *(74.3408279, 4.1572938),
    ]
)


def around(values, distance=8):
    """Both signs of `values`, and their neighbours."""
    bits = values.view(np.int32)[:, None] + np.arange(-distance, distance + 1)
    near = bits.astype(np.int32).view(np.float32).ravel()
    return np.concatenate([near, -near])


def sweep(stride):
    """Chunks of the edges, then of every `stride`th bit pattern."""
    edges = around(np.append(EDGES, HARDEST))
    for first in range(0, 2**32, (CHUNK - len(edges)) * stride):
        steps = np.arange(CHUNK - len(edges))
        bits = (first + steps * stride).astype(np.uint32)
        yield np.concatenate([edges, bits.view(np.float32)])


def ulp_errors(got, exact):
    """Infinite where a NaN or a sign is wrong. Infinity counts as 2^128."""
    size = np.clip(np.abs(exact), 2.0**-126, 2.0**127)
    ulp = np.ldexp(1.0, np.frexp(size)[1] - 24)
    ours, theirs = (
        np.clip(v, -(2.0**128), 2.0**128) for v in (got.astype(float), exact)
    )
    errors = np.abs(ours - theirs) / ulp
    errors[np.isnan(got) | (np.signbit(got) != np.signbit(exact))] = np.inf
    return np.where(np.isnan(exact), np.where(np.isnan(got), 0, np.inf), errors)


def test_functions(build, target, request):
    g = Graph()
    x = g.input("x", f"f32[{CHUNK}]")
    g.output(*(g.node(name, x) for name in FUNCTIONS))
    model = build(g, target=target)

    worst = dict.fromkeys(FUNCTIONS, (0.0, 0.0))
    for x in sweep(request.config.getoption("--ulp-stride")):
        wide = x.astype(np.float64)
        special = (x == 0) | np.isinf(x) | (np.abs(x) == 200)
        for name, got in zip(FUNCTIONS, model(x), strict=True):
            exact = FUNCTIONS[name][0](wide)
            errors = ulp_errors(got, exact)
            worst[name] = max(worst[name], (errors.max(), x[errors.argmax()]))
            limits = special & np.isin(
                np.abs(exact.astype(np.float32)), [0, 0.5, 1, np.inf]
            )
            assert np.array_equal(got[limits], exact[limits].astype(np.float32)), name
    for name, (error, at) in worst.items():
        print(f"{target} {name}: {error:.2f} ulp at {at!s}")
    assert {n: w for n, w in worst.items() if w[0] > FUNCTIONS[n][1]} == {}


def rounding_cases(element, wide):
    """Numbers of type `wide`, and the bits of `element` that each rounds to.

    These are all finite 16-bit values, the ties between them, and the nearest
    numbers on either side of a tie, so no other conversion is trusted.
    """
    infinity = np.array(np.inf, DTYPES[element]).view(np.uint16)
    bits = np.arange(infinity, dtype=np.uint16)
    values = bits.view(DTYPES[element]).astype(np.float64)
    gaps = np.diff(values)
    ties = values + np.append(gaps, gaps[-1]) / 2
    if np.issubdtype(wide, np.integer):
        usable = (ties % 1 == 0) & (ties < np.iinfo(wide).max)
        bits, values, ties = bits[usable], values[usable], ties[usable].astype(wide)
        near = [ties - 1, ties + 1]
    else:
        ties = ties.astype(wide)
        near = [np.nextafter(ties, wide(0)), np.nextafter(ties, wide(np.inf))]
    numbers = np.concatenate([values.astype(wide), ties, *near])
    rounded = np.concatenate([bits, bits + bits % 2, bits, bits + 1])
    if np.issubdtype(wide, np.floating):
        limits = np.finfo(wide)
        numbers = np.append(
            numbers, wide([limits.smallest_subnormal, limits.max, np.inf])
        )
        rounded = np.append(rounded, np.uint16([0, infinity, infinity]))
    if np.issubdtype(wide, np.unsignedinteger):
        return numbers, rounded
    return np.append(numbers, -numbers), np.append(rounded, rounded | 0x8000)


def test_conversions_of_16_bit_floats(build, target):
    g = Graph()
    inputs, expected = [], []

    def convert(array, to, wanted):
        inputs.append(array)
        g.output(g.cast(g.input(None, array), to=to))
        expected.append(wanted)

    # Rounding must not carry a NaN's payload away, or into its sign.
    nans = np.uint32([0x7F800001, 0x7FC00000, 0x7FFFFFFF, 0xFF800001, 0xFFFFFFFF])
    for element, other in [("f16", "bf16"), ("bf16", "f16")]:
        every = np.arange(2**16, dtype=np.uint16).view(DTYPES[element])
        for to in ("f32", "f64", other):
            convert(every, to, every.astype(np.float32).astype(DTYPES[to]))
        whole = np.nan_to_num(every.astype(np.float64)).clip(-(2**31), 2**31 - 1)
        convert(every, "i32", whole.astype(np.int32))
        for wide in ("f32", "f64", "i16", "i32", "u32", "i64", "u64"):
            numbers, rounded = rounding_cases(element, DTYPES[wide].type)
            convert(numbers, element, rounded.view(DTYPES[element]))
        convert(nans.view(np.float32), element, np.full(5, np.nan, DTYPES[element]))

    model = build(g, target=target)
    for given, got, wanted in zip(inputs, model(*inputs), expected, strict=True):
        bits = f"u{got.itemsize}"
        same = (got.view(bits) == wanted.view(bits)) | (
            np.isnan(got) & np.isnan(wanted)
        )
        assert same.all(), f"{given.dtype} to {got.dtype}: {given[~same][:4]}"
    # Some C libraries lack the functions that LLVM would call for these.
    assert set(execute(NM, "-uj", model.object).stdout.split()) <= {"memcpy", "memset"}
