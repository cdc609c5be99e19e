"""ONNX models whose sizes vary: those that the caller gives, and those from data."""

import numpy as np
import pytest
from harness import ERROR_INDEX, ERROR_SIZE, gcomp
from onnx_graphs import f32, i64, parse, run_onnxruntime, save
from onnx_suite import assert_matches

CONSTANTS = """<int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64 three = {3},
    int64[1] first = {0}, int64[1] second = {1}, int64[1] third = {2},
    int64[1] back = {-1}, int64[1] last = {9223372036854775807},
    int64[1] never = {-9223372036854775807}, float nought = {0}, float half = {0.5},
    bool yes = {1}>"""
MEASURE = """shape = Shape(x)
    rows = Gather(shape, first)
    columns = Gather(shape, second)
    height = Gather(shape, zero)
    width = Gather(shape, one)"""


def program(signature, nodes, outputs="z"):
    return parse(f"g ({signature}) => ({outputs}) {CONSTANTS} {{ {nodes} }}")


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def check(model, compiled, calls):
    for inputs, outputs in zip(calls, compiled.calls(calls), strict=True):
        if isinstance(outputs, Exception):
            raise outputs
        for actual, expected in zip(
            outputs, run_onnxruntime(model, inputs), strict=True
        ):
            assert_matches(actual, expected, rtol=1e-5)


def refusal(model, folder, *flags):
    return gcomp(save(model, folder), *flags, "-o", folder / "z.o", status=1).stderr


# Each gives `z` from `x`, of `rows` and `columns`, with no help from --bound.
ARITHMETIC = {
    "expand with -1": """wanted = Concat <axis = 0> (third, back, columns)
        open = Equal(wanted, back)
        target = Where(open, second, wanted)
        z = Expand(x, target)""",
    "a remainder": """rest = Mod(columns, third)
        pads = Concat <axis = 0> (first, first, first, rest)
        even = Pad <mode = "edge"> (x, pads)
        target = Concat <axis = 0> (first, back, third)
        z = Reshape(even, target)""",
    "padding that can be negative": """gain = Sub(columns, third)
        pads = Concat <axis = 0> (first, gain, first, first)
        z = Pad(x, pads)""",
    "a bound that can be negative": """start = Sub(third, columns)
        z = Slice(x, start, last, second)""",
    "backwards": "z = Slice(x, back, never, second, back)",
    "floats": """real = Cast <to = 1> (columns)
        scaled = Mul(real, half)
        up = Ceil(scaled)
        count = Cast <to = 7> (up)
        z, where = TopK(x, count)""",
    "a choice": """isWide = Greater(columns, rows)
        longer = Where(isWide, columns, rows)
        z = ConstantOfShape(longer)""",
    "a product": """count = ReduceProd <keepdims = 0> (shape)
        z = Range(one, count, two)""",
    "a condition that the ranges decide": """isEmpty = Equal(height, zero)
        z = If(isEmpty) <
            then_branch = a () => (u) { u = Unsqueeze(x, first) },
            else_branch = b () => (v) { v = Neg(x) }>""",
    "a loop over the rows": """s, z = Loop(height, yes, nought) <body = b (
            int64 i, bool go, float t) => (go, u, row) {
        row = Gather(x, i)
        sum = ReduceSum <keepdims = 0> (row)
        u = Add(t, sum) }>""",
}


@pytest.mark.parametrize("name", ARITHMETIC)
def test_shape_arithmetic(name, build, tmp_path):
    model = program("float[n,m] x", MEASURE + " " + ARITHMETIC[name])
    compiled = build(save(model, tmp_path), "--dim", "n=1..3", "--dim", "m=1..9")
    shapes = [(3, 9), (1, 1), (2, 4), (3, 2), (1, 3)]
    check(model, compiled, [{"x": normal(*shape)} for shape in shapes])


SAME = 'strides = [2], auto_pad = "SAME_LOWER"'
CEILING = "kernel_shape = [3], strides = [2], pads = [1, 1], ceil_mode = 1"
# Nodes whose padding or positions change with the size of `x`, which is 1 x 2 x n.
GEOMETRY = {
    "windows": [
        f"Conv <{SAME}> (x, w)",
        f"ConvTranspose <{SAME}> (x, w)",
        f"MaxPool <kernel_shape = [3], {SAME}> (x)",
        f"AveragePool <kernel_shape = [4], {SAME}> (x)",
        f"MaxPool <{CEILING}> (x)",
        f"AveragePool <{CEILING}, count_include_pad = 1> (x)",
        'Pad <mode = "edge"> (x, pads)',
        'Pad <mode = "wrap"> (x, pads)',
    ],
    "resizing": [
        "Resize(x, , double)",
        "Resize(x, , odd)",
        'Resize <mode = "linear"> (x, , odd)',
        'Resize <coordinate_transformation_mode = "align_corners"> (x, , double)',
        """Resize <mode = "linear",
            coordinate_transformation_mode = "pytorch_half_pixel"> (x, , , five)""",
    ],
}


@pytest.mark.parametrize("name", GEOMETRY)
def test_geometry_at_every_size(name, build, tmp_path):
    nodes = " ".join(f"y{i} = {node}" for i, node in enumerate(GEOMETRY[name]))
    outputs = ", ".join(f"y{i}" for i in range(len(GEOMETRY[name])))
    model = parse(f"""g (float[1,2,n] x, float[2,2,3] w) => ({outputs}) <
        float[3] double = {{1, 1, 2}}, float[3] odd = {{1, 1, 1.7}},
        int64[3] five = {{1, 2, 5}}, int64[6] pads = {{0, 0, 1, 0, 0, 1}}> {{ {nodes} }}""")
    compiled = build(save(model, tmp_path), "--dim", "n=1..12")
    sizes = range(12, 0, -1)
    check(
        model, compiled, [{"x": normal(1, 2, n), "w": normal(2, 2, 3)} for n in sizes]
    )


def test_what_is_fixed_in_a_shape_stays_known(build, tmp_path):
    nodes = """real = Cast <to = 1> (width)
        root = Sqrt(real)
        side = Cast <to = 7> (root)
        z = Range(zero, side, one)"""
    model = program("float[n,9] x", MEASURE + " " + nodes)
    compiled = build(save(model, tmp_path), "--dim", "n=1..3")
    assert compiled.buffers()[-1]["shape"] == [3]


def test_expand_repeats_an_axis_that_varies(build, tmp_path):
    model = program("float[n] x, float[m] y", "to = Shape(y) z = Expand(x, to)")
    compiled = build(save(model, tmp_path), "--dim", "n=0..4", "--dim", "m=0..5")
    pairs = [(4, 4), (1, 5), (3, 1), (1, 1), (1, 0), (0, 1)]
    check(model, compiled, [{"x": normal(n), "y": normal(m)} for n, m in pairs])
    assert compiled.status(normal(2), normal(3)) == ERROR_SIZE


def test_a_dimension_that_is_a_formula_needs_no_flag(build, tmp_path):
    nodes = "all = Concat <axis = 0> (past, new) z = Mul(all, mask)"
    model = program("float[n] past, float[1] new, float[m] mask", nodes)
    model.graph.input[2].type.tensor_type.shape.dim[0].dim_param = "n + 1"
    path = save(model, tmp_path)
    assert build(path, "--dim", "n=2").buffers()[2]["shape"] == [3]
    assert build(path, "--dim", "n=2", "--dim", "n + 1=1").buffers()[2]["shape"] == [1]
    (z,) = build(path, "--dim", "n=0..7")(f32(1, 2), f32(3), f32(1, 0, 2))
    assert z.tolist() == [1, 0, 6]


def test_an_axis_that_has_to_be_fixed(tmp_path):
    model = program("float[1,1,5] x, float[1,1,k] w", "z = Conv(x, w)")
    message = refusal(model, tmp_path, "--dim", "k=1..3")
    assert "(Conv): error: needs axis 2 of 'w' to be fixed, found f32[1,1,k]" in message


def test_an_axis_cannot_follow_from_a_size(tmp_path):
    model = program("float[n,2] x", MEASURE + " z = ReduceSum(x, rows)")
    message = refusal(model, tmp_path, "--dim", "n=0..1")
    assert "'rows' is computed from the size 'n', which varies" in message


# Each gives `z` from `x`, which is 3 x 4, and from the numbers `k` and `ks = [k]`.
HAS_OWN_BOUND = {
    "Slice": "z = Slice(x, back, ks, second, back)",
    "Slice to the end": "z = Slice(x, ks, last, second, third)",
    "TopK": "z, where = TopK(x, ks)",
    "Split": """rest = Sub(columns, ks)
        sizes = Concat <axis = 0> (ks, rest)
        a, b = Split <axis = 1> (x, sizes)
        z = Concat <axis = 1> (b, a)""",
    "a clipped count": "few = Clip(k, zero, three) z = Range(zero, few, one)",
    "If": """isOdd = Equal(k, three)
        z = If(isOdd) <
            then_branch = a () => (u) { u = Slice(x, first, ks, second) },
            else_branch = b () => (v) { v = Transpose(x) }>""",
    "a loop that its body ends": """z = Loop(width, yes) <body = b (
            int64 i, bool go) => (on, column) {
        on = Less(i, k)
        column = Gather <axis = 1> (x, i) }>""",
    "a carried value that grows": """z = Loop(width, yes, x) <body = b (
            int64 i, bool go, float[] t) => (on, u) {
        on = Less(i, k)
        sums = ReduceSum(t, first)
        u = Concat <axis = 0> (t, sums) }>""",
    "a carried value that shrinks": """z = Loop(k, yes, x) <body = b (
            int64 i, bool go, float[] t) => (go, u) {
        u = Slice(t, second, last, second) }>""",
}
NEEDS_A_BOUND = {
    "Range": "a = Range(zero, k, one) b = ConstantOfShape(ks) c = CastLike(b, a)"
    " z = Add(a, c)",
    "Range of floats": "end = Cast <to = 1> (k) z = Range(nought, end, half)",
    "Reshape": "to = Concat <axis = 0> (ks, back) z = Reshape(x, to)",
    "Expand": "to = Concat <axis = 0> (ks, second, second) z = Expand(x, to)",
    "Tile": "times = Concat <axis = 0> (second, ks) z = Tile(x, times)",
    "Pad": "pads = Concat <axis = 0> (first, ks, first, second) z = Pad(x, pads)",
    "Resize": """to = Concat <axis = 0> (third, depth)
        z = Resize <mode = "linear"> (x, , , to)""",
    "OneHot": """flags = Concat <axis = 0> (first, second)
        z = OneHot(shape, depth, flags)""",
    "a scan output": """z = Loop(k, yes) <body = b (int64 i, bool go) => (go, row) {
        row = Mul(shape, i) }>""",
    "a carried value that doubles": """z = Loop(k, yes, rows) <body = b (
            int64 i, bool go, int64[] t) => (go, u) {
        next = Add(t, i)
        u = Concat <axis = 0> (t, next) }>""",
}


def with_count(nodes):
    header = MEASURE + " ks = Unsqueeze(k, first) depth = Add(ks, second) "
    return program("float[3,4] x, int64 k", header + nodes)


def count_up(*counts):
    return [{"x": normal(3, 4), "k": np.array(k)} for k in counts]


@pytest.mark.parametrize("name", HAS_OWN_BOUND)
def test_sizes_with_a_bound_of_their_own(name, build, tmp_path):
    model = with_count(HAS_OWN_BOUND[name])
    check(model, build(save(model, tmp_path)), count_up(4, 0, 1, 2, 3))


@pytest.mark.parametrize("name", NEEDS_A_BOUND)
def test_sizes_with_a_bound_from_a_flag(name, build, tmp_path):
    model = with_count(NEEDS_A_BOUND[name])
    message = refusal(model, tmp_path)
    assert "depends on data" in message and "; add --bound " in message
    compiled = build(save(model, tmp_path), "--bound", "11")
    check(model, compiled, count_up(3, 0, 1, 2))
    assert compiled.status(count_up(12)[0]) == ERROR_SIZE


def test_a_bound_lowers_that_of_a_value(build, tmp_path):
    model = program("float[9] x", "found = NonZero(x) z = Neg(found)")
    for value in ["found", "z"]:
        compiled = build(save(model, tmp_path), "--bound", f"{value}=2", "--bound", "1")
        assert compiled.entry()["sizes"][0]["max"] == 2
        assert compiled(f32(0, 0, 0, 1, 0, 0, 0, 0, 1))[0].tolist() == [[-3, -8]]
        assert compiled.status(f32(1, 0, 0, 1, 0, 0, 0, 0, 1)) == ERROR_SIZE


def test_a_loop_with_known_trips_keeps_its_shapes_fixed(build, tmp_path):
    nodes = """z = Loop(three, yes, x) <body = b (int64 i, bool go, float[] t) => (go, u) {
        end = Unsqueeze(i, first)
        part = Slice(x, first, end)
        u = Concat <axis = 0> (t, part) }>"""
    compiled = build(save(program("float[3] x", nodes), tmp_path))
    assert "sizes" not in compiled.entry()
    assert compiled(f32(1, 2, 3))[0].tolist() == [1, 2, 3, 1, 1, 2]


def test_rows_of_different_sizes_are_refused(tmp_path):
    nodes = """z = Loop(k, yes) <body = b (int64 i, bool go) => (go, row) {
        row = NonZero(x) }>"""
    message = refusal(program("float[3] x, int64 k", nodes), tmp_path, "--bound", "4")
    assert "each trip gives a scan output a row of i64[1,row" in message


def test_joining_a_part_for_each_class(build, tmp_path):
    nodes = "".join(
        f"""at{i} = Constant <value_float = {i / 10 - 1}> ()
        above{i} = Greater(x, at{i}) part{i} = Compress(x, above{i}) """
        for i in range(12)
    )
    parts = ", ".join(f"part{i % 12}" for i in range(150))
    model = program("float[5] x", f"{nodes} z = Concat <axis = 0> ({parts})")
    check(model, build(save(model, tmp_path)), [{"x": normal(5)}, {"x": -normal(5)}])


@pytest.mark.parametrize("attributes", ["sorted = 0", "sorted = 1, axis = 1"])
def test_unique(attributes, build, tmp_path):
    outputs = "a, b, c, d"
    model = program("int64[2,n] x", f"{outputs} = Unique <{attributes}> (x)", outputs)
    compiled = build(save(model, tmp_path), "--dim", "n=1..20")
    random = np.random.default_rng(0)
    check(model, compiled, [{"x": random.integers(-1, 2, (2, n))} for n in (20, 1, 7)])


@pytest.mark.parametrize("centred", [0, 1])
def test_non_max_suppression(centred, build, tmp_path):
    model = program(
        "float[b,n,4] boxes, float[b,3,n] scores, int64[1] most, float[1] low",
        f"""z = NonMaxSuppression <center_point_box = {centred}> (
            boxes, scores, most, half, low)""",
    )
    compiled = build(save(model, tmp_path), "--dim", "b=1..2", "--dim", "n=0..60")
    random = np.random.default_rng(0)
    calls = [
        {
            "boxes": random.random((b, n, 4), np.float32) + f32(0, 0, 1, 1),
            "scores": random.integers(0, 9, (b, 3, n)).astype(np.float32),
            "most": i64(most),
            "low": f32(low),
        }
        for b, n, most, low in [
            (2, 60, 99, -1),
            (1, 33, 2, 3),
            (2, 9, 9, 8),
            (1, 1, 0, 0),
            (1, 0, 5, 0),
        ]
    ]
    check(model, compiled, calls)


def test_draws_are_those_of_the_fixed_size(build, tmp_path):
    nodes = "a = RandomNormalLike(x) b = RandomUniformLike(x) z = Add(a, b)"
    path = save(program("float[n,m] x", nodes), tmp_path)
    inputs = normal(2, 3), np.uint64([7, 5])
    fixed = build(path, "--dim", "n=2", "--dim", "m=3")(*inputs)
    varying = build(path, "--dim", "n=1..4", "--dim", "m=1..5")(*inputs)
    for actual, expected in zip(varying, fixed, strict=True):
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(
    ("dtype", "op", "a", "c"),
    [
        ("uint8", "Add", 100, 200),
        ("int32", "Mul", 100000, 65536),
        ("uint32", "Sub", 0, 1),
    ],
)
def test_narrow_integers_wrap_around(build, tmp_path, dtype, op, a, c):
    nodes = f"""c = Constant <value = {dtype} {{{c}}}> ()
        narrow = {op}(a, c)
        wrapped = Cast <to = 7> (narrow)
        a64 = Cast <to = 7> (a)
        c64 = Cast <to = 7> (c)
        exact = {op}(a64, c64)
        lost = Sub(exact, wrapped)
        count = Min(lost, three)
        kept = Max(count, back)
        steps = Abs(kept)
        z = Tile(x, steps)"""
    model = program(f"float[n] x, {dtype}[1] a", nodes, "z, lost")
    compiled = build(save(model, tmp_path), "--dim", "n=1..4")
    check(model, compiled, [{"x": normal(2), "a": np.array([a], dtype)}])


def test_a_slice_whose_end_wraps_around(build, tmp_path):
    nodes = """ten = Constant <value = uint8 {10}> ()
        b = Add(a, ten)
        start = Cast <to = 7> (a)
        end = Cast <to = 7> (b)
        z = Slice(x, start, end)"""
    model = program("float[300] x, uint8[1] a", nodes)
    calls = [{"x": normal(300), "a": np.uint8([a])} for a in (3, 250)]
    check(model, build(save(model, tmp_path)), calls)


@pytest.mark.parametrize("node", ["Slice(x, i, end)", "Range(i, end, step)"])
def test_a_window_at_an_int32_has_a_fixed_length(build, tmp_path, node):
    nodes = f"""four = Constant <value = int32 {{4}}> ()
        step = Constant <value = int32 {{1}}> ()
        end = Add(i, four)
        z = {node}"""
    model = program("float[9] x, int32[1] i", nodes)
    compiled = build(save(model, tmp_path))
    assert compiled.buffers()[-1]["shape"] == [4]
    x = np.arange(9, dtype=np.float32)
    assert compiled(x, [3])[0].tolist() == [3, 4, 5, 6]
    assert compiled.status(x, [2**31 - 2]) == ERROR_SIZE


def test_an_index_is_checked_though_all_entries_are_equal(build, tmp_path):
    nodes = """table = Concat <axis = 0> (third, third)
        entry = Gather(table, i)
        z = Add(entry, one)
        y = Neg(x)"""
    model = program("float[n] x, int64 i", nodes, "z, y")
    compiled = build(save(model, tmp_path), "--dim", "n=1..4")
    assert compiled(normal(2), 1)[0] == 3
    assert compiled.status(normal(2), 7) == ERROR_INDEX


def test_a_grid_of_one_aligned_point(build, tmp_path):
    nodes = "size = Shape(x) z = AffineGrid <align_corners = 1> (theta, size)"
    model = program("float[1,2,3] theta, float[1,1,1,n] x", nodes)
    compiled = build(save(model, tmp_path), "--dim", "n=1..3")
    (z,) = compiled(f32([[1, 0, 0], [0, 1, 0]]), normal(1, 1, 1, 1))
    assert z.ravel().tolist() == [-1, -1]
