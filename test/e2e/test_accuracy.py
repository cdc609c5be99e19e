"""The bounds of docs/accuracy.md. With `-s` the worst errors are printed."""

import numpy as np
import pytest
from graphs import DTYPES, Graph
from harness import NM, execute

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

CHUNK = 2**18
WIDE_CHUNK = 2**15


def erf(x):
    """NumPy has none. Outside these ends it is linear, or 1, to all digits."""
    slope = 1 / np.sqrt(np.arctan(x.dtype.type(1)))
    result = np.where(np.abs(x) < 1e-10, x * slope, np.sign(x))
    between = (np.abs(x) >= 1e-10) & (np.abs(x) < 7)
    x = x[between]
    total = np.ones_like(x)
    for k in range(160, 0, -1):
        total = 1 + total * (2 * x * x) / (2 * k + 1)
    result[between] = slope * x * np.exp(-x * x) * total
    return result


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


# The function, and the bounds for f32 and f64 in units in the last place.
FUNCTIONS = {
    "exp": (np.exp, 1.5, 1.5),
    "expm1": (np.expm1, 2, 2.5),
    "log": (np.log, 1, 1.5),
    "log1p": (np.log1p, 2.5, 2.5),
    "tanh": (np.tanh, 6, 3),
    "erf": (erf, 6, 2),
    "sigmoid": (sigmoid, 2.5, 2.5),
    "sin": (np.sin, 2, 3),
    "cos": (np.cos, 2, 3),
    "tan": (np.tan, 4, 5),
    "asin": (np.arcsin, 3, 3),
    "acos": (np.arccos, 2, 2),
    "atan": (np.arctan, 2, 3),
    "sinh": (np.sinh, 2, 2),
    "cosh": (np.cosh, 2, 2),
    "asinh": (np.arcsinh, 4, 4),
    "acosh": (np.arccosh, 4, 4),
    "atanh": (np.arctanh, 4, 4),
}

# Zero, the ends of f32 and of its subnormals, the poles, where results overflow,
# underflow or saturate, and where the code changes its method.
EDGES = np.float32(
    [
        *(0, np.inf, np.nan, 2**-149, 2**-126, 3.4028235e38, 1, 2**-30, 2**-24),
        *(87.33655, 88.72284, 89, 103.2789, 103.97208, 104, 200, 17.32868, 20),
        *(3.92, 4.2, 9.01, 10, 0.5**0.5, 2**0.5, 1e6, 1.6e6),
        *(np.pi / 2 * np.array([1, 2, 3, 161, 322, 33433, 1018591])),
        *(0.5, 2**25, 89.41599, 89.5),
    ]
)
WIDE_EDGES = np.float64(
    [
        *(0, np.inf, np.nan, 2**-1074, 2**-1022, np.finfo(float).max, 2**-60, 2**-53),
        *(708.3964185322641, 709.782712893384, 710, 710.4758600739439, 710.5),
        *(745.1332191019411, 746, 0.5, 1, 6, 20, 40, 0.5**0.5, 2**0.5, 2**54, 1.6e6),
        *(np.pi / 2 * np.array([1, 2, 3, 29, 161, 322, 33433, 204551, 1018591])),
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
    whole = f"i{values.itemsize}"
    bits = values.view(whole)[:, None] + np.arange(-distance, distance + 1)
    near = bits.astype(whole).view(values.dtype).ravel()
    return np.concatenate([near, -near])


def sweep(stride):
    """Chunks of the edges, then of every `stride`th bit pattern."""
    edges = around(np.append(EDGES, HARDEST))
    for first in range(0, 2**32, (CHUNK - len(edges)) * stride):
        steps = np.arange(CHUNK - len(edges))
        bits = (first + steps * stride).astype(np.uint32)
        yield np.concatenate([edges, bits.view(np.float32)])


def wide_sweep(stride):
    """Chunks of the edges, any bit patterns, and magnitudes from 2^-6 to 2^21."""
    edges, random = around(WIDE_EDGES), np.random.default_rng(0)
    for _ in range(0, 2**29, WIDE_CHUNK * stride):
        anything = random.integers(0, 2**64, WIDE_CHUNK // 8, np.uint64).view(float)
        count = WIDE_CHUNK - len(edges) - len(anything)
        powers = random.triangular(-6, -1, 21, count)
        yield np.concatenate(
            [edges, anything, random.choice([-1, 1], count) * 2**powers]
        )


def ulp_errors(got, exact):
    """Infinite where a NaN or a sign is wrong. Infinity counts as the next power."""
    limits, two = np.finfo(got.dtype), exact.dtype.type(2)
    size = np.clip(np.abs(exact), two**limits.minexp, two ** (limits.maxexp - 1))
    ulp = np.ldexp(two, np.frexp(size)[1] - limits.nmant - 2)
    ours, theirs = (
        np.clip(v, -(two**limits.maxexp), two**limits.maxexp)
        for v in (got.astype(exact.dtype), exact)
    )
    errors = np.abs(ours - theirs) / ulp
    errors[np.isnan(got) | (np.signbit(got) != np.signbit(exact))] = np.inf
    return np.where(np.isnan(exact), np.where(np.isnan(got), 0, np.inf), errors)


@pytest.mark.parametrize("element", ["f32", "f64"])
def test_functions(build, target, element, request):
    single = element == "f32"
    if not single and np.finfo(np.longdouble).nmant <= 52:
        pytest.skip("needs a long double that is wider than f64")
    g = Graph()
    x = g.input("x", f"{element}[{CHUNK if single else WIDE_CHUNK}]")
    g.output(*(g.node(name, x) for name in FUNCTIONS))
    model = build(g, target=target)

    worst = dict.fromkeys(FUNCTIONS, (0.0, 0.0))
    for x in (sweep if single else wide_sweep)(request.config.getoption("ulp_stride")):
        wide = x.astype(np.float64 if single else np.longdouble)
        special = (x == 0) | np.isinf(x) | (np.abs(x) == (200 if single else 746))
        for name, got in zip(FUNCTIONS, model(x), strict=True):
            exact = FUNCTIONS[name][0](wide)
            errors = ulp_errors(got, exact)
            worst[name] = max(worst[name], (errors.max(), x[errors.argmax()]))
            rounded = exact.astype(x.dtype)
            limits = special & np.isin(np.abs(rounded), [0, 0.5, 1, np.inf])
            assert np.array_equal(got[limits], rounded[limits]), name
    for name, (error, at) in worst.items():
        print(f"{target} {element} {name}: {error:.2f} ulp at {at!s}")
    column = 1 if single else 2
    assert {n: w for n, w in worst.items() if w[0] > FUNCTIONS[n][column]} == {}


@pytest.mark.parametrize(("element", "lowest"), [("f32", -110), ("f64", -750)])
def test_exp_below_a_row_maximum_has_the_same_bits(build, target, element, lowest):
    """Softmax's form has code of its own. The first row's maximum is 0."""
    x = np.tile(np.linspace(lowest, 0, 4000, dtype=DTYPES[element]), (2, 1))
    x[:, 1], x[1, 2] = -np.inf, np.nan
    g = Graph()
    rows = g.input("x", x)
    g.output(g.exp(g.sub(rows, g.reduce_max(rows, axes=[1], keepdims=True))))
    g.output(g.exp(rows))
    shifted, plain = build(g, target=target)(x)
    np.testing.assert_array_equal(shifted[0], plain[0])
    assert np.isnan(shifted[1]).all()


def test_functions_of_two_operands(build, target):
    random = np.random.default_rng(0)
    special = np.float32([0, 1, 0.5, 2, 3, 2.5, 2**24 - 1, 2**24, 1e-45, 3e38, np.inf])
    special = np.concatenate([special, -special, np.float32([np.nan])])
    pairs = [
        np.reshape(np.meshgrid(special, special), (2, -1)),
        random.integers(0, 2**32, (2, 20000), np.uint32).view(np.float32),
        random.integers(-12, 13, (2, 2000)),
        random.normal(0, 8, (2, 20000)),
        [random.normal(1, 1e-4, 20000), random.normal(0, 1e6, 20000)],
        [random.normal(0, 1e6, 20000), random.normal(0, 1, 20000)],
    ]
    x, y = np.concatenate(pairs, axis=1).astype(np.float32)
    g = Graph()
    operands = g.input("x", x), g.input("y", y)
    g.output(g.pow(*operands), g.rem(*operands))
    power, rest = build(g, target=target)(x, y)
    x, y = x.astype(float), y.astype(float)
    assert ulp_errors(power, np.power(x, y)).max() <= 0.501
    assert ulp_errors(rest, np.fmod(x, y)).max() == 0


@pytest.mark.parametrize("element", ["i8", "u8", "i16", "u16", "i32", "u32"])
def test_quotients_of_integers_are_exact(build, target, element):
    """Multiples of the divisor, and their neighbours, are where rounding would show."""
    limits, random = np.iinfo(DTYPES[element]), np.random.default_rng(0)
    a, b = random.integers(limits.min, limits.max, (2, 4000), endpoint=True)
    a[:2000:2], a[1:2000:2] = limits.min, limits.max
    b >>= random.integers(0, limits.bits, b.size)
    b[b == 0] = 1
    a = np.concatenate([a, *(a // b * b + step for step in (-1, 0, 1))])
    a, b = a.clip(limits.min, limits.max), np.tile(b, 4)
    wanted = [(a - np.fmod(a, b)) // b, np.fmod(a, b)]
    a, b = a.astype(limits.dtype), b.astype(limits.dtype)
    g = Graph()
    operands = g.input("a", a), g.input("b", b)
    g.output(g.div(*operands), g.rem(*operands))
    for got, exact in zip(build(g, target=target)(a, b), wanted, strict=True):
        np.testing.assert_array_equal(got, exact.astype(limits.dtype))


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
