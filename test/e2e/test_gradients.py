"""Compiled derivatives against finite differences and closed forms."""

import itertools
import shutil

import numpy as np
import pytest
from gradient_cases import FAMILIES, ints, mode, repeat
from graphs import DTYPES, Graph
from harness import ERROR_ASSERT, GCOMP, GRAPHS, ROOT, execute

STEP = 1e-6
TOLERANCE = 1e-6


def add_scalar_function(g, name, arrays, build):
    """Sums a curve of each result, so that each gets a gradient of its own."""
    f = g.function(name)
    results = build(f, *(f.input(None, array) for array in arrays))
    total = 0
    for y in results:
        total = f.add(f.reduce_sum(f.sin(f.add(f.mul(y, 1.1), 0.4))), total)
    f.output(total)


def all_gradients(b, name, xs):
    return b.grad(*xs, callee=name, wrt=list(range(len(xs))), outputs=len(xs))


def add_case(g, name, arrays, build, order):
    """Outputs a scalar and its gradients. At order 2 it is made of gradients."""
    add_scalar_function(g, f"{name}1", arrays, lambda b, *xs: [build(b, *xs)])
    if order == 2:
        add_scalar_function(
            g, f"{name}2", arrays, lambda b, *xs: all_gradients(b, f"{name}1", xs)
        )
    xs = [g.input(None, array) for array in arrays]
    g.output(g.call(*xs, callee=f"{name}{order}"))
    g.output(*all_gradients(g, f"{name}{order}", xs))


def check_against_differences(build, cases, order, flags):
    rng = np.random.default_rng(6)
    g, points = Graph(), {}
    for name, (inputs, function) in cases.items():
        points[name] = [
            x if isinstance(x, np.ndarray) else rng.standard_normal(x) for x in inputs
        ]
        add_case(g, name, points[name], function, order)
    model = build(g, *flags)

    def run(element, step):
        """Moves one element of every case, counted across its inputs."""
        inputs = []
        for arrays in points.values():
            position = element
            for array in arrays:
                moved = array + step * (np.arange(array.size) == position).reshape(
                    array.shape
                )
                inputs.append(np.asarray(moved))
                position -= array.size
        outputs = iter(model(*inputs))
        return {
            name: [next(outputs) for _ in range(len(arrays) + 1)]
            for name, arrays in points.items()
        }

    most = max(sum(a.size for a in arrays) for arrays in points.values())
    moved = [(run(i, STEP), run(i, -STEP)) for i in range(most)]
    for name, (_, *gradients) in run(0, 0).items():
        found = np.concatenate([gradient.ravel() for gradient in gradients])
        expected = [(up[name][0] - down[name][0]) / (2 * STEP) for up, down in moved]
        assert np.abs(found).max() > 1e-4, name
        np.testing.assert_allclose(
            found, expected[: found.size], TOLERANCE, TOLERANCE, err_msg=name
        )


@pytest.mark.parametrize("family", FAMILIES)
def test_first_derivatives(build, family):
    check_against_differences(build, FAMILIES[family], 1, [])


@pytest.mark.parametrize("family", FAMILIES)
def test_second_derivatives(build, family):
    """At -O0, so these loops also stay rolled."""
    check_against_differences(build, FAMILIES[family], 2, ["-O0"])


def test_rolled_loops(build):
    check_against_differences(build, FAMILIES["control"], 1, ["--no-unroll"])


@pytest.mark.parametrize("flags", [[], ["-O0"], ["--no-prune-before-inline"]])
def test_value_computed_with_the_mode_off_is_constant(build, flags):
    energy, slope = build(GRAPHS / "gradient.json", *flags)([1, 2, 3])
    assert (energy, slope.tolist()) == (36, [1, 4, 9])


def gradient_of(b, x, type, function, *seed):
    body = b.body()
    body.output(function(body, body.input(None, type)))
    return b.grad(x, *seed, callee=b.closure(body=body), wrt=[0], seed=bool(seed))


def test_modes_and_nesting(build):
    g = Graph()
    x = g.input("x", "f64[3]")
    count = ints(g, 2)

    def of(function, at=x):
        return lambda b, v=at: gradient_of(b, v, "f64[3]", function)

    def fourth(b, v):
        return repeat(b, count, v, lambda body, s: body.mul(s, s))

    def seed_alone(b, v):
        return mode(b, False, lambda o: gradient_of(o, x, "f64[3]", lambda _, u: u, v))

    def off(function):
        return lambda b, v: mode(b, False, lambda body: function(body, v))

    values = np.array([0.5, -1.0, 2.0])
    expected = [
        # A third derivative, with a trip count captured from far outside.
        (of(of(of(fourth))), 24 * values),
        # The mode around a gradient decides whether it can be differentiated.
        (of(lambda b, v: b.mul(v, off(of(fourth))(b, v))), 4 * values**3),
        (of(seed_alone), 0 * values),
        # An identity computed with the mode off is a constant; the value is not.
        (of(lambda b, v: b.mul(v, off(lambda o, u: o.mul(u, 1))(b, v))), values),
        (of(lambda b, v: b.mul(v, off(lambda _, u: u)(b, v))), 2 * values),
        # A capture is a constant to the inner gradient, and not to the outer.
        (of(lambda b, v: b.mul(v, of(lambda c, u: c.mul(u, v))(b, v))), 2 * values),
    ]
    g.output(*(function(g) for function, _ in expected))
    for found, (_, value) in zip(build(g)(values), expected, strict=True):
        np.testing.assert_allclose(found, value, 1e-14)


def test_kinks_and_narrow_types(build):
    def overflows_where_not_chosen(b, v):
        huge = b.exp(b.mul(v, 1000))
        return b.select(b.gt(v, 0), v, b.mul(huge, huge))

    g = Graph()
    x = g.input("x", "f32[1,1,4]")
    expected = [
        (overflows_where_not_chosen, [2000, 1, 1, 0]),
        (lambda b, v: b.relu(v), [0, 1, 1, 0]),
        (lambda b, v: b.abs(v), [0, 1, 1, -1]),
        (lambda b, v: b.max(v, 0), [0.5, 1, 1, 0]),
        (lambda b, v: b.reduce_max(v), [0, 0.5, 0.5, 0]),
        (lambda b, v: b.max_pool(v, window=[3], low=[1]), [0, 3, 0, 0]),
        (lambda b, v: b.reduce_mean(b.cast(v, to="f16")), [0.25] * 4),
        (lambda b, v: b.pow(b.cast(v, to="bf16"), 2), [0, 4, 4, -2]),
    ]
    g.output(*(gradient_of(g, x, "f32[1,1,4]", function) for function, _ in expected))
    found = build(g)([[[0, 2, 2, -1]]])
    assert [y.ravel().tolist() for y in found] == [value for _, value in expected]


def test_unbounded_loop_off_the_path_and_asserts_stay(build):
    def scaled(b, v):
        cond, body = b.body(), b.body()
        cond.output(cond.lt(cond.input(None, "f32[]"), v))
        body.output(body.mul(body.input(None, "f32[]"), 2))
        b.assert_(b.lt(v, 100))
        return b.mul(v, b.while_(b.constant(np.float32(1)), cond=cond, body=body))

    g = Graph()
    model = build(g.output(gradient_of(g, g.input("x", "f32[]"), "f32[]", scaled)))
    assert model(5)[0] == 8
    assert model.status(200) == ERROR_ASSERT


@pytest.mark.parametrize("flags", [[], ["-O0"]])
def test_unbounded_loops_with_the_mode_off(build, flags):
    def halve_while_large(b, v):
        cond, body = b.body(), b.body()
        cond.output(cond.gt(cond.input(None, "f32[]"), 1))
        body.output(body.mul(body.input(None, "f32[]"), 0.5))
        return b.while_(v, cond=cond, body=body)

    def halve_count_times(b, v):
        body = b.body()
        body.input(None, "i64[]")
        body.output(body.mul(body.input(None, "f32[]"), 0.5))
        return b.for_(count, v, body=body)

    def scaled_by(loop):
        return lambda b, v: b.mul(v, mode(b, False, lambda off: loop(off, v)))

    g = Graph()
    x, count = g.input("x", "f32[]"), g.input("count", "i64[]")
    for loop in (halve_while_large, halve_count_times):
        g.output(gradient_of(g, x, "f32[]", scaled_by(loop)))
    model = build(g, *flags)
    assert model(6, 2) == [0.75, 1.5]
    # With no trip, no op computes the result: it is x itself.
    assert model(0.5, 0) == [1, 1]


@pytest.mark.parametrize("flags", [[], ["-O0"]])
def test_select_hides_an_infinite_slope_behind_a_broadcast(build, flags):
    g = Graph()
    x, squares = g.input("x", "f32[2,3]"), g.input("squares", "f32[2,1]")
    unit = g.div(x, g.sqrt(squares))
    g.output(g.select(g.gt(squares, 0), unit, 0, outputs="y"))
    model = build(g, "--grad", "y=squares", *flags)
    _, slope = model([[0, 0, 0], [2, 0, 0]], [[0], [4]])
    assert slope.tolist() == [[0], [-0.125]]


def test_zeroth_power_is_flat_at_tiny_bases(build):
    g = Graph()
    g.output(g.pow(g.input("x", "f32[4]"), g.input("n", "f32[]"), outputs="y"))
    _, slope = build(g, "--grad", "y=x")([0, 1e-40, -1e-40, 3], 0)
    assert slope.tolist() == [0, 0, 0, 0]


@pytest.mark.parametrize("flags", [[], ["--no-unroll"]])
def test_grad_and_jacobian_flags(build, flags):
    rng = np.random.default_rng(1)
    x, w = (rng.standard_normal(s).astype(DTYPES["f32"]) for s in [(2, 5), (5, 3)])
    g = Graph()
    hidden = g.matmul(g.input("x", x), g.input("w", w), outputs="h")
    g.output(g.tanh(hidden, outputs="y"))
    asked = ["--grad", "y=x", "--grad", "h=w", "--grad", "y=w", "--jacobian", "y=x"]
    found = build(g, *asked, *flags).named(x, w)

    slope = 1 - np.tanh(x @ w) ** 2
    expected = {
        "y": np.tanh(x @ w),
        "dy_dx": slope @ w.T,
        "dh_dw": x.T @ np.ones((2, 3)),
        "dy_dw": x.T @ slope,
        "jy_dx": np.einsum("ij,ik,lj->ijkl", slope, np.eye(2), w),
    }
    assert list(found) == list(expected)
    for name, value in expected.items():
        np.testing.assert_allclose(found[name], value, 1e-5, 1e-5, err_msg=name)


@pytest.mark.parametrize("flags", [[], ["-O0"]])
def test_hessian_of_pair_distances(build, flags):
    g = Graph()
    pos = g.input("pos", "f64[3,2]")
    gaps = g.sub(g.reshape(pos, shape=[3, 1, 2]), pos)
    distances = g.sqrt(g.reduce_sum(g.mul(gaps, gaps), axes=[2]))
    g.output(g.reduce_sum(distances, outputs="e"))
    asked = ["--grad", "e=pos", "--jacobian", "de_dpos=pos"]
    points = np.array([[0.0, 0], [3, 0], [0, 4]])
    found = build(g, *asked, *flags).named(points)
    assert list(found) == ["e", "de_dpos", "jde_dpos_dpos"]

    hessian = np.zeros((3, 2, 3, 2))
    for i, j in itertools.permutations(range(3), 2):
        gap = points[i] - points[j]
        block = 2 * (np.eye(2) - np.outer(gap, gap) / (gap @ gap)) / np.hypot(*gap)
        hessian[i, :, i] += block
        hessian[i, :, j] -= block
    np.testing.assert_allclose(found["jde_dpos_dpos"], hessian, atol=1e-14)


def test_derivatives_of_derivatives_of_an_unlisted_value(build):
    g = Graph()
    x = g.input("x", "f64[2]")
    g.output(g.neg(g.pow(x, 4, outputs="h"), outputs="y"))
    asked = ["--grad=h=x", "--grad=dh_dx=x", "--grad=y=x", "--grad=ddh_dx_dx=x"]
    found = build(g, *asked).named([1, 2])
    assert [(name, value.tolist()) for name, value in found.items()] == [
        ("y", [-1, -16]),
        ("dh_dx", [4, 32]),
        ("ddh_dx_dx", [12, 48]),
        ("dy_dx", [-4, -32]),
        ("dddh_dx_dx_dx", [24, 48]),
    ]


def run_example(name, folder):
    """The rows of numbers that the example prints below its heading."""
    for source in (ROOT / "examples" / name).iterdir():
        if source.name == "Makefile" or source.suffix in (".c", ".json"):
            shutil.copy(source, folder)
    printed = execute("make", "-s", "-C", folder, f"GCOMP={GCOMP}", "run").stdout
    return np.loadtxt(printed.splitlines()[1:]).T


def test_dynamics_example_conserves_energy(tmp_path):
    _, kinetic, potential, _ = run_example("dynamics", tmp_path)
    assert np.ptp(kinetic + potential) < 1e-3 * np.ptp(kinetic)


def test_training_example_lowers_its_loss(tmp_path):
    _, loss = run_example("train", tmp_path)
    assert loss[-1] < 0.01 * loss[0]
