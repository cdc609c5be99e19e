"""Sizes that vary, as the C interface has them."""

import json

import numpy as np
import pytest
from graphs import Graph
from harness import ERROR_SIZE, JUNK, ROOT, RunError, execute
from programs import EXAMPLES, PROGRAMS, STRICT, compile_object, link

FLAGS = ["--dim", "rows=0..4", "--dim", "columns=1..5", "--entry", "row:rows=1"]


def count_positives():
    g = Graph()
    x = g.input("x", "f32[rows,columns]")
    count = g.reduce_sum(g.cast(g.gt(x, 0), to="i64"))
    g.define_size(count, size="k{0..20}", outputs=[])
    g.output(g.concat(x, x, axis=0, outputs="twice"))
    g.output(g.iota(shape=["k"], outputs="counted"))
    negate = g.function("negate", export=True)
    negate.output(negate.neg(negate.input("a", "f32[2]")))
    return g


def append_rows():
    g = Graph()
    past, new = g.input("past", "f32[2,p{0..8},3]"), g.input("new", "f32[2,n{1..4},3]")
    present = g.concat(past, new, axis=1, outputs="present")
    return g.output(g.reduce_sum(present, axes=[1], outputs="sums"), present)


@pytest.mark.parametrize("target", ["native", "aarch64"])
def test_program(tmp_path, target):
    model = compile_object(tmp_path, count_positives(), *FLAGS, target=target)
    execute(*link(tmp_path, *STRICT, PROGRAMS / "sizes.c", model, target=target))


def test_info_and_header(build):
    model = build(count_positives(), *FLAGS)
    assert model.info["version"] == 2
    assert "sizes" not in model.entry("negate")
    assert [list(size.values()) for size in model.entry()["sizes"]] == [
        ["rows", "input", 0, 4],
        ["columns", "input", 1, 5],
        ["twice_0", "output", 0, 8],
        ["counted_0", "output", 0, 20],
    ]
    assert [list(buffer.values()) for buffer in model.entry()["buffers"]] == [
        ["x", "input", "f32", ["rows", "columns"]],
        ["twice", "output", "f32", ["twice_0", "columns"]],
        ["counted", "output", "i64", ["counted_0"]],
        ["sizes", "sizes", "i64", [4]],
    ]
    header = model.header.read_text()
    assert 'input "x": f32[rows,columns], at most [4,5]' in header
    assert "int64_t twice_0; /* 0..8, set by the call to 2*rows */" in header


def test_sizes_that_vary_only_inside_keep_the_signature(build):
    g = Graph()
    g.define_size(g.input("count", "i64[]"), size="k{0..9}", outputs=[], name="limit")
    model = build(g.output(g.reduce_sum(g.iota(shape=["k"]))))
    assert model.info["version"] == 1
    assert "model_sizes" not in model.header.read_text()
    assert model(5)[0] == 10
    with pytest.raises(RunError, match="status 5: .* in .*'limit'"):
        model(10)


def test_odd_names_beside_a_released_header(build):
    g = Graph()
    names = ["int", "N", "n", "'a */ b'", "y_0"]
    x = g.input("sizes", f"f32[{','.join(f'{name}{{1..2}}' for name in names)}]")
    g.input("model_sizes", "f32[]")
    model = build(g.output(g.concat(x, x, axis=0, outputs="y")))
    assert model(np.ones([2, 1, 2, 1, 1], np.float32), 0)[0].shape == (4, 1, 2, 1, 1)
    assert model.sizes == {"int": 2, "N": 1, "n": 2, "a */ b": 1, "y_0": 1, "y_0_2": 4}

    source = model.folder / "use.c"
    source.write_text("""
        #include "released.h"
        #include "model.h"
        int64_t sum(model_sizes s) {
          return s.int_2 + s.n + s.n_2 + s.a____b + s.y_0 + s.y_0_2 + GCOMP_ERROR_SIZE;
        }
    """)
    flags = [*STRICT, "-I", ROOT / "test/e2e/released", "-fsyntax-only", source]
    execute("cc", "-std=c99", *flags)
    execute("c++", "-x", "c++", *flags)


def test_infer_computes_each_kind_of_size(build):
    sizes = {
        "(a-b)/3+4": lambda a, b: (a - b) // 3 + 4,
        "a*a*b/7": lambda a, b: a * a * b // 7,
        "(a-5)/b+5": lambda a, b: (a - 5) // b + 5,
        "min(a,2*b)+max(a,3)": lambda a, b: min(a, 2 * b) + max(a, 3),
    }
    g = Graph()
    g.input("x", "f32[a{0..6},b{1..9}]")
    model = build(g.output(*(g.iota(shape=[size]) for size in sizes)))
    shapes = [(a, b) for a in range(7) for b in range(1, 10)]
    results = model.calls([[np.ones(shape, np.float32)] for shape in shapes])
    for shape, outputs in zip(shapes, results, strict=True):
        assert list(map(len, outputs)) == [size(*shape) for size in sizes.values()]


def test_an_axis_cannot_be_negative(build):
    g = Graph()
    x = g.input("x", "f32[n{0..6}]")
    model = build(g.output(g.slice(x, starts=[2], shape=["n-2"])))
    assert model([1, 2, 3])[0].tolist() == [3]
    assert model.status([1]) == ERROR_SIZE


def test_state_grows_up_to_its_capacity(build):
    model = build(append_rows(), "--state", "past=present")
    assert model.buffers()[0]["shape"] == [2, 8, 3]
    assert "after the call f32[2,n+p,3]" in model.header.read_text()
    rows = np.arange(54, dtype=np.float32).reshape(2, 9, 3)
    state = rows[:, :0]
    for start, end in [(0, 3), (3, 4), (4, 8)]:
        state, sums = model(state, rows[:, start:end], sizes={"p": start})
        assert np.array_equal(state[:, :end], rows[:, :end])
        assert set(state[:, end:].tobytes()) <= {JUNK}
        assert np.array_equal(sums, rows[:, :end].sum(1))
    with pytest.raises(RunError, match=r"status 5: .*n\+p.* of the state 'past'"):
        model(state, rows[:, 8:], sizes={"p": 8})


def test_forces_on_any_number_of_atoms(build):
    path = EXAMPLES / "dynamics" / "potential.json"
    nodes = json.loads(path.read_text())["functions"][0]["nodes"]
    w1, b1, w2 = (np.array(node["value"]) for node in nodes[:3])

    def gradient(positions):
        offsets = positions[:, None] - positions
        closeness = np.exp(-0.5 * (offsets**2).sum(-1, keepdims=True))
        slopes = (w1 / np.cosh(closeness * w1 + b1) ** 2) @ w2
        return -(slopes[..., None] * closeness * offsets).sum(1)

    model = build(path, "--dim", "atoms=2..200", "--grad", "energy=positions")
    random = np.random.default_rng(0)
    clouds = [random.random((n, 3)) * n ** (1 / 3) for n in [200, 2, 3, 17, 64, 199, 9]]
    results = model.calls([[cloud] for cloud in clouds], threads=2)
    for cloud, (_, found) in zip(clouds, results, strict=True):
        np.testing.assert_allclose(found, gradient(cloud), rtol=0, atol=1e-10)


@pytest.mark.parametrize("flags", [[], ["--no-unroll"]], ids=["unrolled", "rolled"])
def test_gradient_of_a_loop_over_a_sequence(build, flags):
    g = Graph()
    x, w = g.input("x", "f64[n{0..12}]"), g.input("w", "f64[]")
    body = g.body()
    item = body.gather(x, body.input(None, "i64[]"))
    body.output(body.add(body.mul(body.input(None, "f64[]"), w), item))
    zero = g.constant(np.float64(0))
    g.output(g.for_(g.size(size="n"), zero, body=body, outputs="y"))
    model = build(g, "--grad", "y=w", "--grad", "y=x", *flags)
    for count in [12, 0, 1, 5]:
        terms = np.arange(1.0, count + 1)
        y, slope, powers = model(terms, 0.5)
        assert y == np.polyval(terms, 0.5)
        assert slope == np.polyval(np.polyder(np.r_[0, 0, terms]), 0.5)
        assert powers.tolist() == [0.5**i for i in reversed(range(count))]
