"""--precision gives the smaller weights that it promises, and errs no more than
rounding them explains."""

import ml_dtypes
import numpy as np
import pytest
from graphs import Graph, save
from harness import gcomp
from quantised_cases import convolve
from test_control_flow import loop_body

DEPTH, WIDTH = 256, 2051
RANDOM = np.random.default_rng(0)
TABLE = RANDOM.standard_normal((WIDTH, DEPTH), np.float32)


def distance(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def rounding_error(largest, highest_code):
    """That of normal numbers, in steps that take `largest` to the code."""
    return largest / highest_code / np.sqrt(12)


# The largest of 256 normal numbers is about 3, and that of 32 about 2.35.
@pytest.mark.parametrize(
    ("precision", "tied", "bits", "weight_error", "input_error"),
    [
        ("bf16", True, 16, 2**-9, 2**-9),
        ("int8", False, 8, rounding_error(3, 127), rounding_error(3, 127)),
        ("int4", False, 5, rounding_error(2.35, 8), rounding_error(2.35, 127)),
        ("int4", True, 8, rounding_error(3, 127), 0),
    ],
)
@pytest.mark.parametrize(
    ("target", "flags"),
    [("native", []), ("native", ["-O0"]), ("aarch64", ["--cpu", "neoverse-v1"])],
)
def test_a_layer(
    precision, tied, bits, weight_error, input_error, target, flags, build
):
    g = Graph()
    table = g.constant(TABLE)
    g.output(g.matmul(g.input("x", f"f32[5,{DEPTH}]"), g.transpose(table)))
    other = table if tied else g.constant(TABLE[:10])
    g.output(g.gather(other, g.input("rows", "i64[3]")))
    model = build(g, "--precision", precision, *flags, target=target)

    # Each row has a scale of its own.
    x = np.random.default_rng(1).standard_normal((5, DEPTH), np.float32)
    x *= np.array([[1], [1e-6], [1e6], [0], [1]], np.float32)
    x[4, 7] = np.nan
    y, rows = model(x, [0, 4, 9])
    for actual, expected in zip(y[:3], x[:3].astype("f8") @ TABLE.T, strict=True):
        limit = 1.2 * np.hypot(weight_error, input_error)
        assert weight_error / 2 < distance(actual, expected) < limit
    assert not y[3].any()
    assert np.isnan(y[4]).all()
    assert distance(rows, TABLE[[0, 4, 9]]) <= 1.2 * weight_error * tied
    if "-O0" not in flags:
        assert model.object.stat().st_size < 1.25 * TABLE.size * bits / 8


@pytest.mark.parametrize(
    ("target", "flags"), [("native", []), ("aarch64", ["--cpu", "neoverse-v1"])]
)
def test_a_convolution_in_bf16(target, flags, build):
    """The input is exact in bf16, so only the weights are rounded, on any CPU."""
    x, w = (
        RANDOM.standard_normal(s, np.float32) for s in [(1, 18, 9, 9), (20, 18, 3, 3)]
    )

    def rounded(array):
        return array.astype(ml_dtypes.bfloat16).astype(np.float32)

    g = Graph()
    g.output(g.conv(g.input("x", x), g.constant(w), low=[1, 1], high=[1, 1]))
    (y,) = build(g, "--precision=bf16", *flags, target=target)(rounded(x))
    expected = convolve(rounded(x).astype("f8"), rounded(w), 1, 1, 1)
    assert distance(y, expected) < 1e-6


def test_a_residual_shares_the_rounding_of_a_product(build):
    g, w = Graph(), np.eye(DEPTH, dtype="f4")
    hidden = g.relu(g.input("x", f"f32[5,{DEPTH}]"))
    g.output(g.relu(g.add(g.matmul(hidden, g.constant(w)), hidden)))
    x = RANDOM.random((5, DEPTH), np.float32)
    flags = ["--precision=bf16", "--cpu", "neoverse-v1"]
    (y,) = build(g, *flags, target="aarch64")(x)
    np.testing.assert_array_equal(y, 2 * x.astype(ml_dtypes.bfloat16).astype("f4"))


@pytest.mark.parametrize("rectified", [False, True])
def test_a_state_keeps_its_small_updates(build, rectified):
    g, w = Graph(), np.eye(DEPTH, dtype="f4") / 1024
    state = g.input("x", f"f32[5,{DEPTH}]")
    for _ in range(8):
        state = g.add(state, g.matmul(state, g.constant(w)))
        state = g.relu(state) if rectified else state
    g.output(state)
    x = RANDOM.random((5, DEPTH), np.float32)
    flags = ["--precision=bf16", "--cpu", "neoverse-v1"]
    (y,) = build(g, *flags, target="aarch64")(x)
    np.testing.assert_allclose(y, x * (1 + 1 / 1024) ** 8, rtol=1e-4)


@pytest.mark.parametrize("kept", ["in a loop", "between calls"])
def test_a_state_of_one_step_is_not_rounded(build, kept):
    g, w = Graph(), np.eye(DEPTH, dtype="f4") / 1024
    matrix = f"f32[5,{DEPTH}]"

    def step(b, state):
        state = b.relu(state)
        return b.relu(b.add(state, b.matmul(state, b.constant(w))))

    flags = ["--precision=bf16", "--cpu", "neoverse-v1"]
    start, count = g.input("x", matrix), g.input("count", "i64[]")
    if kept == "in a loop":
        body, _, state = loop_body(g, matrix)
        g.output(g.for_(count, start, body=body.output(step(body, state))))
    else:
        end = step(g, start)
        g.output(end)
        flags += ["--state", f"x={end}"]
    x = RANDOM.random((5, DEPTH), np.float32)
    (y,) = build(g, *flags, target="aarch64")(x.copy(), 1)
    np.testing.assert_allclose(y, x * (1 + 1 / 1024), rtol=1e-5)


def test_remarks_say_what_keeps_its_precision(tmp_path):
    g = Graph()
    x = g.input("x", f"f32[1,{DEPTH}]")
    infinite = TABLE[:8].T.copy()
    infinite[0, 0] = np.inf
    g.output(
        g.matmul(x, g.constant(TABLE[:2].T.copy())), g.matmul(x, g.constant(infinite))
    )
    source = save(g, tmp_path / "model.json")
    flags = ["-o", tmp_path / "model.o", "--remarks", "--precision"]
    remarks = gcomp(source, *flags, "int8").stderr
    assert "too few weights" in remarks
    assert "not finite" in remarks
    assert "int4" in gcomp(source, *flags, "int3", status=2).stderr
