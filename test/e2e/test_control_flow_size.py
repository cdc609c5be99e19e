"""Control flow keeps objects small, and what would explode is refused."""

import re
import resource

import numpy as np
import pytest
from graphs import Graph, save
from harness import GRAPHS, gcomp
from numpy.testing import assert_allclose, assert_array_equal
from test_control_flow import MAP, VECTOR, X, closure, loop_body


def refusal(g, folder):
    source = save(g, folder / "model.json")
    stderr = gcomp(source, "-o", folder / "model.o", status=1).stderr
    assert re.match(r".*model\.json:\d+:\d+: error: ", stderr)
    return stderr


def test_closure_loop_is_one_kernel_without_exp(tmp_path):
    flags = ["--print-after", "fusion", "--remarks", "-o", tmp_path / "model.o"]
    stderr = gcomp(GRAPHS / "closure_loop.json", *flags).stderr
    assert len(re.findall(r"\.kernel\b", stderr)) == 1
    assert "graph.exp" not in stderr
    assert "unrolled 3 trip(s)" in stderr


def test_size_does_not_depend_on_the_trip_count(build):
    sizes = []
    for trips in (10_000, 1_000_000):
        g = Graph()
        body, _, s = loop_body(g, VECTOR)
        body.output(body.add(s, 1))
        g.output(g.for_(trips, g.input("x", VECTOR), body=body))
        model = build(g, "--remarks")
        assert f"kept a loop: {trips} trips" in model.stderr
        assert_array_equal(model(X), [X + trips])
        sizes.append(model.object.stat().st_size)
    assert abs(sizes[1] - sizes[0]) <= 64


@pytest.mark.parametrize("budget", [1, 200, 5000, 0])
def test_eighty_layers_compile_at_any_budget(build, budget):
    random = np.random.default_rng(0)
    weights = random.normal(0, 0.05, (80, 16, 16)).astype(np.float32)
    x = random.normal(size=(3, 16)).astype(np.float32)

    g = Graph()
    layer = g.function("layer")
    h, w = layer.input("h", x), layer.input("w", weights[0])
    layer.output(layer.add(h, layer.tanh(layer.matmul(h, w))))
    stack = g.constant(weights)
    body, i, h = loop_body(g, x)
    body.output(body.call(h, body.gather(stack, i), callee="layer"))
    g.output(g.for_(80, g.input("x", x), body=body))

    model = build(g, "--unroll-budget", budget, "--remarks")
    assert ("kept a loop" in model.stderr) == (budget in (1, 200))
    expected = x.astype(np.float64)
    for w in weights:
        expected = expected + np.tanh(expected @ w)
    assert_allclose(model(x)[0], expected, atol=1e-5 * abs(expected).max())


@pytest.mark.parametrize(
    "flags", [["-O0"], [], ["--no-unroll"], ["--no-prune-before-inline"]], ids=str
)
def test_output_drops_the_other_heads_weights(build, flags):
    random = np.random.default_rng(0)
    weights = {name: random.normal(0, 0.1, (64, 64)).astype("f") for name in "ab"}
    x = random.normal(size=(1, 64)).astype(np.float32)

    g = Graph()
    a, b = (g.constant(weight) for weight in weights.values())
    heads = g.body()
    for weight in (a, b):
        heads.output(heads.tanh(heads.matmul(heads.input(None, x), weight)))
    step = g.closure(body=heads)
    body, _, *carried = loop_body(g, x, x)
    body.output(*body.call(*carried, callee=step, outputs=2))
    start = g.input("x", x)
    g.output(*g.for_(3, start, start, body=body, outputs=["a", "b"]))

    model = build(g, "--output", "b", *flags)
    expected = x
    for _ in range(3):
        expected = np.tanh(expected @ weights["b"])
    assert_allclose(model(x), [expected], atol=1e-5)

    # Packing reorders weights, so look for single values, at any alignment.
    data = model.object.read_bytes()
    found = {
        name: sum(value.tobytes() in data for value in weight[0])
        for name, weight in weights.items()
    }
    assert found == {"a": 0, "b": 64}


def doubling_tree(levels, leaf):
    """`level0` is the leaf; each other level calls the one below twice."""
    g = Graph()
    for level in range(levels + 1):
        f = g.function(f"level{level}")
        v = f.input("v", VECTOR)
        below = f"level{level - 1}"
        f.output(f.call(f.call(v, callee=below), callee=below) if level else leaf(f, v))
    return g


@pytest.mark.parametrize(
    "leaf", [lambda f, v: f.tanh(v), lambda f, v: v], ids=["tanh", "empty"]
)
def test_a_doubling_call_tree_is_refused(tmp_path, leaf):
    g = doubling_tree(40, leaf)
    g.output(g.call(g.input("x", VECTOR), callee="level40"))
    assert "would add more than 1000000 nodes" in refusal(g, tmp_path)


def test_a_doubling_call_tree_that_is_dead_is_never_expanded(build):
    g = doubling_tree(40, lambda f, v: f.add(v, 1))
    both = g.function("both")
    v = both.input("v", VECTOR)
    both.output(both.call(v, callee="level40"), both.call(v, callee="level4"))
    g.output(g.call(g.input("x", VECTOR), callee="both", outputs=2)[1])
    assert_array_equal(build(g)(X), [X + 16])


def test_a_doubling_context_is_refused(tmp_path):
    g = Graph()
    compose = g.function("compose")
    p, q = compose.input("p", MAP), compose.input("q", MAP)
    compose.output(closure(compose, lambda b, v: b.call(b.call(v, callee=p), callee=q)))
    x = g.input("x", VECTOR)
    f = closure(g, lambda b, v: b.add(v, x))
    for _ in range(40):
        f = g.call(f, f, callee="compose")
    g.output(g.call(x, callee=f))
    assert "holds more than 1000000 values" in refusal(g, tmp_path)


def closure_chain(length):
    g = Graph()
    f = closure(g, lambda b, v: b.add(v, 1))
    for _ in range(length):
        f = closure(g, lambda b, v, f=f: b.call(v, callee=f))
    return g.output(g.call(g.input("x", VECTOR), callee=f))


def call_chain(length):
    g = Graph()
    for level in range(length):
        f = g.function(f"level{level}")
        v = f.add(f.input("v", VECTOR), 1)
        f.output(f.call(v, callee=f"level{level - 1}") if level else v)
    return g.output(g.call(g.input("x", VECTOR), callee=f"level{length - 1}"))


def test_calls_nest_deeply_up_to_a_limit(build, tmp_path):
    assert_array_equal(build(call_chain(2047))(X), [X + 2047])
    assert "nest more than 2048 deep" in refusal(call_chain(2048), tmp_path)


def test_closures_nest_deeply_up_to_a_limit(build, tmp_path):
    assert_array_equal(build(closure_chain(1000))(X), [X + 1])
    assert "more than 10000000 values in all" in refusal(closure_chain(2000), tmp_path)
    assert "nest more than 2048 deep" in refusal(closure_chain(3000), tmp_path)


def test_deep_nesting_does_not_depend_on_the_stack_limit(tmp_path):
    def limit_stack():
        _, hard = resource.getrlimit(resource.RLIMIT_STACK)
        resource.setrlimit(resource.RLIMIT_STACK, (512 << 10, hard))

    source = save(closure_chain(1000), tmp_path / "deep.json")
    gcomp(source, "-o", tmp_path / "deep.o", preexec_fn=limit_stack)
    assert (tmp_path / "deep.o").exists()


def test_recursion_shows_the_cycle(tmp_path):
    g = Graph()
    for name, other in (("ping", "pong"), ("pong", "ping")):
        f = g.function(name)
        f.output(f.call(f.input("v", VECTOR), callee=other))
    g.output(g.call(g.input("x", VECTOR), callee="ping"))
    assert re.search(r"ping\W+pong\W+ping", refusal(g, tmp_path))


def test_an_exported_closure_is_refused(tmp_path):
    g = Graph()
    g.output(closure(g, lambda b, v: v))
    assert "tensors" in refusal(g, tmp_path)


def test_a_long_chain_compiles(build):
    """Long enough that a pass that recursed along it would run out of stack."""
    g = Graph()
    value = g.input("x", "i32[2]")
    for _ in range(100_000):
        value = g.add(value, "x")
    g.output(value)
    assert_array_equal(build(g)([1, -2]), [[100_001, -200_002]])
