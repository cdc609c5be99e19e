"""ONNX loops, branches, functions and sequences, and shapes that survive run-time
bounds."""

import itertools
import re

import numpy as np
import pytest
from harness import ERROR_INDEX, OK, RunError, gcomp
from onnx_graphs import f32, i64, parse, run_onnxruntime, save
from onnx_suite import assert_matches

X = np.arange(12, dtype=np.float32).reshape(3, 4) - 5


@pytest.fixture
def compare(build, tmp_path):
    """Checks a model against ONNX Runtime on each set of inputs."""

    def compare_runs(text, *runs):
        model = parse(text)
        compiled = build(save(model, tmp_path))
        for run in runs:
            inputs = {name: np.asarray(value) for name, value in run.items()}
            expected = run_onnxruntime(model, inputs)
            for actual, wanted in zip(compiled(inputs), expected, strict=True):
                assert_matches(actual, wanted, rtol=1e-5)
        return compiled

    return compare_runs


def test_loops_end_by_count_or_by_condition(compare):
    text = """g (int64 count, bool start, float[3,4] x) => (counted, ended, unbounded)
        <float limit = {40}> {
        counted = Loop(count, start, x)
            <body = b (int64 i, bool c, float[3,4] s) => (bool kept, float[3,4] next) {
            kept = Identity(c)
            step = Cast <to = 1> (i)
            next = Add(s, step)
        }>
        ended = Loop(count, start, x) DOUBLING
        unbounded = Loop("", start, x) DOUBLING
    }""".replace(
        "DOUBLING",
        """<body = b (int64 i, bool c, float[3,4] s) => (bool more, float[3,4] next) {
            next = Add(s, s)
            most = ReduceMax <keepdims = 0> (next)
            more = Less(most, limit)
        }>""",
    )
    settings = [(9, True), (2, True), (9, False), (0, True), (-1, True)]
    compare(text, *[{"count": n, "start": start, "x": X} for n, start in settings])


def test_scan_axes_and_directions(compare):
    text = """g (float[3] first, float[3,4] x, float[4,3] y) => (total, sums, products) {
        total, sums, products = Scan(first, x, y) <num_scan_inputs = 2,
            scan_input_axes = [1, 0], scan_input_directions = [1, 0],
            scan_output_axes = [-1, 0], scan_output_directions = [0, 1],
            body = b (float[3] s, float[3] p, float[3] q)
                => (float[3] next, float[3] sum, float[3] product) {
                product = Mul(p, q)
                next = Add(s, product)
                sum = Identity(next)
            }>
    }"""
    compare(text, {"first": f32(1, 2, 3), "x": X, "y": X.reshape(4, 3)})


def test_loops_whose_shapes_change_are_unrolled(compare):
    text = """g (float[3,4] x) => (grown, gathered, rows)
        <int64 three = {3}, int64 many = {1000000000}, bool yes = {1}> {
        empty = SequenceEmpty()
        grown, list = Loop(three, yes, x, empty)
            <body = b (int64 i, bool c, float[?,4] s, seq(float[4]) parts)
                => (bool kept, float[?,4] next, seq(float[4]) more) {
            kept = Identity(c)
            row = Gather(x, i)
            more = SequenceInsert(parts, row)
            next = Concat <axis = 0> (s, x)
        }>
        gathered = ConcatFromSequence <axis = 1, new_axis = 1> (list)
        rows = Loop(many, yes) <body = b (int64 i, bool c) => (bool go, int64 square) {
            square = Mul(i, i)
            go = Less(i, three)
        }>
    }"""
    compare(text, {"x": X})


def test_sequences_and_optionals(compare):
    text = """g (float[3,4] x, int64 which, bool flag) => (picked, joined, length, value)
        <int64 two = {2}, int64 last = {-1}> {
        rows = SplitToSequence <keepdims = 0> (x)
        doubled = SequenceMap(rows) <body = b (float[4] r) => (float[4] d) {
            d = Add(r, r)
        }>
        chosen = If(flag) <
            then_branch = t () => (seq(float[4]) u) { u = Identity(rows) },
            else_branch = e () => (seq(float[4]) v) { v = Identity(doubled) }>
        picked = SequenceAt(chosen, which)
        rotated = Loop(two, flag, chosen)
            <body = b (int64 i, bool c, seq(float[4]) s) => (bool k, seq(float[4]) n) {
            k = Identity(c)
            tail = SequenceAt(s, last)
            rest = SequenceErase(s)
            n = SequenceInsert(rest, tail, last)
        }>
        joined = ConcatFromSequence <axis = 0> (rotated)
        length = SequenceLength(rotated)
        some = Optional(x)
        present = OptionalHasElement(some)
        value = If(present) <
            then_branch = t () => (float[3,4] u) { u = OptionalGetElement(some) },
            else_branch = e () => (float[3,4] v) { v = Neg(x) }>
    }"""
    compare(
        text, {"x": X, "which": -1, "flag": True}, {"x": X, "which": 1, "flag": False}
    )


def test_functions_are_expanded_for_each_call(build, tmp_path):
    text = """g (float[3,4] x, float[2] y) => (a, b, c) <float top = {1}> {
        a = local.Twice <slope = 0.25> (x)
        b, unused = local.Leaky(y)
        c, flat = local.Leaky(x, top)
    }
    function Twice <slope> (x) => (z) {
        y = local.Leaky <alpha: float = @slope> (x)
        z = local.Leaky:negated(y)
    }
    function Leaky <alpha: float = 0.5> (x, most) => (z, data_dependent) {
        y = LeakyRelu <alpha: float = @alpha> (x)
        z = Clip(y, "", most)
        data_dependent = NonZero(x)
    }
    function Leaky (x) => (z) { z = Neg(x) }"""
    model = parse(text)
    model.functions[2].overload = "negated"
    a, b, c = build(save(model, tmp_path))(X, f32(-2, 3))
    assert a.tolist() == (-np.where(X < 0, X / 4, X)).tolist()
    assert b.tolist() == [-1, 3]
    assert c.tolist() == np.minimum(np.where(X < 0, X / 2, X), 1).tolist()


def test_run_time_bounds_with_a_known_length(compare):
    text = """g (float[3,4] x, int64[1] i) => (window, positions, shifted)
        <int64[1] one = {1}, int64[1] two = {2}, int64 step = {1}> {
        end = Add(two, i)
        window = Slice(x, i, end, one)
        from = Squeeze(i)
        to = Squeeze(end)
        positions = Range(from, to, step)
        before = Abs(i)
        after = Sub(two, before)
        pads = Concat <axis = 0> (before, after)
        shifted = Pad(x, pads, "", one)
    }"""
    model = compare(text, *[{"x": X, "i": i64(i)} for i in (0, 2, -3, -4)])
    statuses = [model.status(X, i64(i)) for i in (-5, -2, -1, 1, 3)]
    assert statuses == [ERROR_INDEX, ERROR_INDEX, ERROR_INDEX, OK, ERROR_INDEX]


# Each writes `new` into `cache` at `position` along axis 2.
CACHE_UPDATES = {
    "ScatterElements": """
        shape = Shape(new)
        indices = Expand(position, shape)
        next = ScatterElements <axis = 2> (cache, indices, new)""",
    "ScatterND": """
        heads = Constant <value = int64[1,2,1,2] {0, 0, 0, 1}> ()
        shape = Constant <value_ints = [1, 2, 1, 1]> ()
        places = Expand(position, shape)
        indices = Concat <axis = 3> (heads, places)
        next = ScatterND(cache, indices, new)""",
    "TensorScatter": "next = TensorScatter(cache, new, position)",
}


@pytest.mark.parametrize("form", CACHE_UPDATES)
def test_a_cache_is_updated_in_place(form, build, tmp_path):
    text = f"""g (float[1,2,4096,16] cache, float[1,2,1,16] new, int64[1] position)
        => (total, next) {{
        {CACHE_UPDATES[form]}
        total = ReduceSum <keepdims = 0> (next)
    }}"""
    path = save(parse(text, opset=24), tmp_path)
    model = build(path, "--state", "cache=next", "--remarks")
    assert "is copied" not in model.stderr
    cache = np.ones((1, 2, 4096, 16), np.float32)
    workspace = re.search(r"SIZE\(threads\)\W+(\d+)", model.header.read_text())[1]
    assert int(workspace) < cache.nbytes // 100

    new = np.arange(32, dtype=np.float32).reshape(1, 2, 1, 16)
    state, total = model(cache, new, i64(77))
    cache[:, :, 77:78] = new
    np.testing.assert_array_equal(state, cache)
    assert total == cache.sum()
    assert model.status(cache, new, i64(4096)) == ERROR_INDEX


def test_what_is_known_leaves_no_code(tmp_path):
    text = """g (float[batch,3,4] x) => (y)
        <int64[1] rest = {-1}, int64 trips = {100000}, int64 one = {1}, bool yes = {1}> {
        rows = Shape <end = 1> (x)
        shape = Concat <axis = 0> (rows, rest)
        single = Equal(rows, one)
        z = If(single) <then_branch = t () => (u) { u = Unique(x) },
                        else_branch = e () => (v) { v = Reshape(x, shape) }>
        y, same = Loop(trips, yes, z, shape) <body = b (i, c, s, sizes) => (k, n, sizes) {
            k = Identity(c)
            t = Tanh(s)
            n = Reshape(t, sizes)
        }>
    }"""
    gcomp(save(parse(text), tmp_path), "--dim", "batch=2", "-o", tmp_path / "y.mlir")
    words = (tmp_path / "y.mlir").read_text().split()
    ops = {word for word in words if word.startswith("graph.")}
    assert {"graph.for", "graph.reshape", "graph.tanh"} <= ops
    assert not {"graph.if", "graph.while", "graph.eq"} & ops


def test_nodes_out_of_order(compare, build, tmp_path):
    text = """g (float[3,4] x, bool c) => (y) {
        y = If(c) <then_branch = t () => (float[3,4] u) { u = Neg(b) },
                   else_branch = e () => (float[3,4] v) { v = Add(a, b) }>
        b = Mul(a, x)
        a = Relu(x)
    }"""
    compare(text, {"x": X, "c": True}, {"x": X, "c": False})

    # A name that is already in sight does not mean the later node's output.
    text = """g (float[3,4] x, bool c) => (y) {
        y = If(c) <then_branch = t () => (u) { u = Sub(w, x) w = Neg(x) x = Abs(w) },
                   else_branch = e () => (v) { v = local.F(x) }>
    }
    function F (x) => (z) { z = Neg(y) y = Relu(x) }"""
    model = build(save(parse(text), tmp_path))
    assert model(X, True)[0].tolist() == (-2 * X).tolist()
    assert model(X, False)[0].tolist() == (-np.maximum(X, 0)).tolist()


@pytest.mark.parametrize("flags", [["-O0"], []], ids=["O0", "optimised"])
@pytest.mark.parametrize(
    ("size", "rate", "misfit"), [(4, 16000, "else_branch"), (2, 8000, "then_branch")]
)
def test_a_branch_that_does_not_fit(size, rate, misfit, flags, build, tmp_path):
    text = """g (float[n] x, int64 sr) => (y)
        <int64 high = {16000}, float[4] long = {1, 1, 1, 1}, float[2] short = {1, 1}> {
        wide = Equal(sr, high)
        [pick] y = If(wide) <then_branch = t () => (u) { u = MatMul(x, long) },
                             else_branch = e () => (v) { v = MatMul(x, short) }>
    }"""
    model = build(save(parse(text), tmp_path), "--dim", f"n={size}", *flags)
    assert f"node 'pick' (If): warning: its {misfit} does not fit" in model.stderr
    assert "the input 'sr'" in model.stderr
    x = np.ones(size, np.float32)
    assert model(x, rate) == [size]
    with pytest.raises(RunError, match=f"node 'pick' takes its {misfit}"):
        model(x, 24000 - rate)


# As tf2onnx writes a Keras RNN.
COUNTED_LOOP = """g (float[steps] x) => (rows, total)
    <int64 most = {LIMIT}, bool yes = {1}, int32 zero = {0}, int32 one = {1},
     float start = {0}, float half = {0.5}> {
    shape = Shape(x)
    size = Squeeze(shape)
    length = Cast <to = 6> (size)
    end, total, same, rows = Loop(most, yes, zero, start, length)
        <body = b (i, c, time, h, n) => (more, later, next, kept, row) {
        sample = Gather(x, time)
        faded = Mul(h, half)
        next = Add(faded, sample)
        row = Identity(next)
        kept = Identity(n)
        later = Add(time, one)
        early = Less(later, n)
        allowed = Less(i, most)
        more = And(allowed, early)
    }>
}"""


@pytest.mark.parametrize("flags", [["-O0"], []], ids=["O0", "optimised"])
@pytest.mark.parametrize(("steps", "limit"), [(48_000, 2**63 - 1), (50, 40), (3, 9)])
def test_a_counter_in_the_condition(steps, limit, flags, build, tmp_path):
    path = save(parse(COUNTED_LOOP.replace("LIMIT", str(limit))), tmp_path)
    x = np.random.default_rng(0).integers(0, 9, steps).astype(np.float32)
    rows, total = build(path, "--dim", f"steps={steps}", *flags)(x)
    expected = np.float32(list(itertools.accumulate(x[:limit], lambda h, v: h / 2 + v)))
    assert_matches(rows, expected, rtol=1e-6)
    assert total == rows[-1]


@pytest.mark.parametrize("steps", [5, 20])
def test_what_a_loop_counts_can_decide_shapes(steps, run):
    text = """g (float[40] x) => (rows, y, z, flags)
        <bool yes = {1}, int64[1] zero = {0}, int64[1] one = {1}, int64[1] rest = {-1},
         int64[1] steps = {STEPS}, int64[1] third = {2}, bool[2] pair = {1, 1}> {
        end, rows, times, flags = Loop("", yes, zero)
            <body = b (i, c, time) => (more, later, row, now, same) {
            row = Gather(x, time)
            now = Identity(time)
            same = Identity(pair)
            later = Add(time, one)
            early = Less(later, steps)
            more = Squeeze(early)
        }>
        shape = Concat <axis = 0> (end, rest)
        y = Reshape(x, shape)
        picked = Gather(times, third)
        repeats = Squeeze(picked, zero)
        z = Tile(x, repeats)
    }"""
    x = np.arange(40, dtype=np.float32)
    rows, y, z, flags = run(parse(text.replace("STEPS", str(steps))), {"x": x})
    assert_matches(rows, x[:steps, None], rtol=0)
    assert_matches(y, x.reshape(steps, -1), rtol=0)
    assert_matches(z, np.tile(x, 2), rtol=0)
    assert flags.tolist() == [[True, True]] * steps
