"""Ops that draw: their bits, their distributions, and the state behind them."""

import math

import numpy as np
import pytest
from harness import ERROR_ASSERT, gcomp
from onnx_graphs import f32, parse, save

N = 40_000


def u64(*values):
    return np.array(values, np.uint64)


def threefry(seed, positions):
    """Threefry-2x32-20 as its paper states it, with u64 for the pairs of words."""
    mask = 0xFFFFFFFF
    keys = [seed & mask, seed >> 32]
    keys.append(keys[0] ^ keys[1] ^ 0x1BD11BDA)
    a, b = (positions + keys[0]) & mask, ((positions >> 32) + keys[1]) & mask
    for group in range(1, 6):
        for by in (13, 15, 26, 6) if group % 2 else (17, 29, 16, 24):
            a = (a + b) & mask
            b = ((b << by | b >> 32 - by) & mask) ^ a
        a = (a + keys[group % 3]) & mask
        b = (b + keys[(group + 1) % 3] + group) & mask
    return a | b << 32


def bits_at(state, count):
    return threefry(int(state[0]), state[1] + np.arange(count, dtype=np.uint64))


def uniforms(state, count):
    return (((bits_at(state, count) & 0xFFFFFFFF) >> 8) / 2**24).astype(np.float32)


@pytest.fixture
def build_text(build, tmp_path):
    def build_model(text, *flags, opset=21, **options):
        return build(save(parse(text, opset), tmp_path), *flags, **options)

    return build_model


@pytest.fixture(params=["-O0", "-O2"])
def level(request):
    return request.param


def test_the_known_answers_of_random123(build_text, level):
    model = build_text(
        "g () => (y) { y = RandomUniform<shape=[1], dtype=11>() }", level
    )
    for key, counter, answer in [
        (0, 0, 0x99BA4EFE_6B200159),
        (2**64 - 1, 2**64 - 1, 0xBB002BE7_1CB996FC),
        (0x03707344_13198A2E, 0x85A308D3_243F6A88, 0x483DF7A0_C4923A9C),
    ]:
        assert threefry(key, u64(counter)) == answer
        state, y = model(u64(key, counter))
        assert y == (answer >> 11) / 2**53
        assert state.tolist() == [key, (counter + 1) % 2**64]


def test_normals_are_box_muller_to_the_last_bits(build_text):
    model = build_text("""g () => (single, twice) {
        single = RandomNormal<shape=[5000]>()
        twice = RandomNormal<shape=[5000], dtype=11>()
    }""")
    # The positions carry into their high word.
    start = u64(7, 2**32 - 100)
    _, single, twice = model(start)
    first, second, third = bits_at(start, 15000).reshape(3, -1)
    for actual, width, a, b, tolerance in [
        (single, 31, first & 0xFFFFFFFF, first >> 32, 1e-6),
        (twice, 63, second, third, 2e-15),
    ]:
        real = actual.dtype.type
        u = ((a >> 1).astype(real) + real(0.5)).astype(np.float64) / 2.0**width
        angle = ((b >> 1) / 2.0**width - 0.5) * np.pi
        expected = np.sqrt(-2 * np.log(u)) * np.sin(angle)
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


EVERY_OP = f"""g (float[{N}] x, float[3, 5] logits) => (u, ud, uh, z, zd, zh, b, m, d, k)
    <float ratio = {{0.25}}, bool on = {{1}}> {{
    u = RandomUniformLike<low=-2.0, high=3.0>(x)
    ud = RandomUniform<shape=[{N}], dtype=11, low=0.1, high=0.7>()
    uh = RandomUniformLike<dtype=10>(x)
    z = RandomNormalLike<mean=1.5, scale=0.3>(x)
    zd = RandomNormal<shape=[200, 200], dtype=11>()
    zh = RandomNormalLike<dtype=10>(x)
    b = Bernoulli<dtype=9>(x)
    m = Multinomial<sample_size={N}>(logits)
    d, k = Dropout(x, ratio, on)
}}"""
CHANCES = np.tile(f32(0, 0.1, 0.5, 1), N // 4)
LOGITS = f32([0, 1, 2, -1, 0.5], [-np.inf, 1000, 1001, -np.inf, 0], [-9e9] * 5)


def assert_distributed(values, cdf):
    """Kolmogorov and Smirnov's test, at a level of about one in 10,000."""
    ordered = np.sort(values.astype(np.float64), axis=None)
    distance = np.abs(cdf(ordered) - (np.arange(N) + 0.5) / N).max()
    assert distance < 2.2 / math.sqrt(N)


def assert_frequency(events, chance):
    spread = math.sqrt(chance * (1 - chance) / events.size)
    assert abs(events.mean() - chance) <= 4.5 * spread


def test_each_distribution(build_text):
    drawn = build_text(EVERY_OP).named(CHANCES, LOGITS, u64(2026, 0))
    normal = np.vectorize(lambda x: (1 + math.erf(x / math.sqrt(2))) / 2)
    for name, low, high in [("u", -2, 3), ("ud", 0.1, 0.7), ("uh", 0, 1)]:
        assert low <= drawn[name].min() and drawn[name].max() < high
        assert_distributed((drawn[name] - low) / (high - low), lambda x: x)
    assert_distributed((drawn["z"] - 1.5) / 0.3, normal)
    assert_distributed(drawn["zd"], normal)
    assert_distributed(drawn["zh"], normal)
    for i, chance in enumerate(CHANCES[:4]):
        assert_frequency(drawn["b"][i::4], chance)
    assert drawn["m"].dtype == np.int32
    for row, logits in zip(drawn["m"], LOGITS.astype(np.float64), strict=True):
        weights = np.exp(logits - logits.max())
        for i, chance in enumerate(weights / weights.sum()):
            assert_frequency(row == i, chance)
    assert_frequency(drawn["k"], 0.75)
    np.testing.assert_allclose(drawn["d"], CHANCES * drawn["k"] / 0.75, rtol=1e-6)

    series = [drawn[name].ravel() for name in ["u", "ud", "uh", "z", "zd", "zh", "k"]]
    correlations = np.corrcoef([*series, np.roll(drawn["z"], 1)])
    assert np.abs(correlations - np.eye(8)).max() < 4.5 / math.sqrt(N)


def test_draws_are_the_same_everywhere(build_text, target):
    inputs = CHANCES, LOGITS, u64(2**63 + 5, 2**40)
    expected = build_text(EVERY_OP, "-O0")(*inputs)
    model = build_text(EVERY_OP, target=target)
    for threads in [1, 3]:
        for actual, wanted in zip(
            model(*inputs, threads=threads), expected, strict=True
        ):
            assert actual.tobytes() == wanted.tobytes()


POLICY = """g (float[4] mean, float[4] spread) => (action) {
    noise = RandomNormalLike(mean)
    step = Mul(spread, noise)
    sample = Add(mean, step)
    action = Tanh(sample)
}"""


def test_a_policy(build_text, level):
    model = build_text(POLICY, level)
    assert model.buffers()[2] == {
        "name": "random",
        "role": "state",
        "dtype": "u64",
        "shape": [2],
    }
    mean = f32(-1, 0, 0.5, 2)
    state, action = model(mean, mean * 0, u64(1, 0))
    np.testing.assert_allclose(action, np.tanh(mean), rtol=1e-6)
    assert state.tolist() == [1, 4]
    states = [u64(1, 0), state, u64(2, 0)]
    assert np.unique([model(mean, mean * 0 + 1, s)[1] for s in states]).size == 12


def test_equal_nodes_draw_apart(build_text, level):
    text = """g (float[3] x) => (a, b, c, d) {
        a = RandomUniformLike<seed=1.0>(x)
        b = RandomUniformLike<seed=1.0>(x)
        c = local.F()
        d = local.F()
    }
    function F () => (y) { y = RandomUniform<shape=[3]>() }"""
    _, *drawn = build_text(text, level)(f32(0, 0, 0), u64(3, 9))
    np.testing.assert_array_equal(np.ravel(drawn), uniforms(u64(3, 9), 12))


@pytest.mark.parametrize("flag", ["-O0", "-O2", "--no-unroll"])
def test_loops_and_branches_draw_in_order(build_text, flag):
    text = """g (int64 trips) => (before, total, tries, after)
        <float zero = {0}, float half = {0.5}, float most = {0.9}, int64 two = {2},
         bool yes = {1}> {
        before = local.U()
        total = Loop(trips, "", zero) <body = outer (i, c, sum) => (c, next) {
            coin = local.U()
            heads = Less(coin, half)
            next = If(heads) <then_branch = t () => (more) {
                more = Loop(two, "", sum) <body = inner (j, d, s) => (d, grown) {
                    term = local.U()
                    grown = Add(s, term)
                }>
            }, else_branch = e () => (same) { same = Identity(sum) }>
        }>
        tries = Loop("", yes, two) <body = retry (i, c, last) => (again, number) {
            attempt = local.U()
            again = Less(attempt, most)
            number = Identity(i)
        }>
        after = local.U()
    }
    function U () => (y) { y = RandomUniform<shape: ints = []>() }"""
    model = build_text(text, flag)
    for trips in [0, 9]:
        stream = iter(uniforms(u64(5, 0), 200))
        before, total, tries = next(stream), np.float32(0), 0
        for _ in range(trips):
            if next(stream) < 0.5:
                total = total + next(stream) + next(stream)
        while next(stream) < 0.9:
            tries += 1
        state, *actual = model(trips, u64(5, 0))
        assert actual == [before, total, tries, next(stream)]
        assert state[1] == 200 - len(list(stream))


@pytest.mark.parametrize("flag", ["-O0", "-O2", "--no-unroll"])
def test_gradients_see_the_draws_of_the_outputs(build_text, flag):
    text = """g (float[8] x) => (y)
        <int64 trips = {3}, float ratio = {0.25}, bool on = {1}> {
        y = Loop(trips, "", x) <body = step (i, c, h) => (c, next) {
            gain = RandomNormalLike(h)
            scaled = Mul(h, gain)
            next = Dropout(scaled, ratio, on)
        }>
    }"""
    model = build_text(text, flag, "--grad", "y=x", "--jacobian", "y=x")
    x = np.arange(1, 9, dtype=np.float32)
    state, y, gradient, jacobian = model(x, u64(4, 0))
    assert state[1] == 3 * 16
    assert 0 < np.count_nonzero(y) < 8
    np.testing.assert_array_equal(y, build_text(text, flag)(x, u64(4, 0))[1])
    np.testing.assert_allclose(gradient, y / x, rtol=1e-5)
    np.testing.assert_allclose(jacobian, np.diag(y / x), rtol=1e-5)


def test_a_dropout_that_inputs_control(build_text):
    text = (
        "g (float[99] x, float r, bool on) => (y, kept) { y, kept = Dropout(x, r, on) }"
    )
    x = np.ones(99, np.float32)
    inferring = build_text(text)
    np.testing.assert_array_equal(inferring(x, 0.5, False)[0], x)
    assert inferring.status(x, 0.5, True) == ERROR_ASSERT

    training = build_text(text, "--training")
    np.testing.assert_array_equal(training(x, 0.5, False, u64(1, 0))[1], x)
    _, y, kept = training(x, 0.5, True, u64(1, 0))
    np.testing.assert_array_equal(kept, uniforms(u64(1, 0), 99) >= 0.5)
    np.testing.assert_array_equal(y, 2 * kept)
    assert training.status(x, 1, True, u64(1, 0)) == ERROR_ASSERT


def test_only_live_draws_add_the_state(build_text):
    text = """g (float[2] random) => (mean, sample) {
        mean = Abs(random)
        sample = RandomUniformLike(random)
    }"""
    for flags, names in [
        ([], ["random", "random_", "mean", "sample"]),
        (["--output", "mean"], ["random", "mean"]),
    ]:
        assert [b["name"] for b in build_text(text, *flags).buffers()] == names


@pytest.mark.parametrize("stored", ["onnx", "json", "mlir"])
def test_run_takes_a_seed(tmp_path, stored):
    path = save(parse("g () => (y) { y = RandomUniform<shape=[4]>() }"), tmp_path)
    if stored != "onnx":
        gcomp(path, "-o", path := tmp_path / f"model.{stored}")
    np.save(tmp_path / "state.npy", u64(6, 7))
    for flags, state in [
        ([], u64(0, 0)),
        (["--seed", 2**64 - 1], u64(2**64 - 1, 0)),
        (["--input", f"random={tmp_path}/state.npy"], u64(6, 7)),
    ]:
        gcomp("run", path, "--save", tmp_path, *flags)
        np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), uniforms(state, 4))
        assert np.load(tmp_path / "random.npy")[1] == state[1] + 4


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = RandomNormal()", "expects the attribute 'shape'"),
        ("y = RandomNormal<shape=[-1]>()", "cannot be negative"),
        ("y = RandomNormalLike<dtype=7>(x)", "a floating-point type in 'dtype'"),
        ("y = RandomUniformLike<low=2.0>(x)", "a finite range from 'low'"),
        ("y = Multinomial(x)", "log-probabilities of rank 2"),
        ("s = Bernoulli<dtype=7>(x) y = ReduceSum(x, s)", "is drawn at random"),
    ],
)
def test_errors(tmp_path, nodes, message):
    path = save(parse(f"g (float[2] x) => (y) {{ {nodes} }}"), tmp_path)
    assert message in gcomp(path, "-o", tmp_path / "model.o", status=1).stderr
