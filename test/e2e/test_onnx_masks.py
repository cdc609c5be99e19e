"""Tensors whose length a mask decides."""

import numpy as np
import pytest
from harness import ERROR_INDEX, ERROR_SIZE, OK
from onnx_graphs import f32, i64, parse, run_onnxruntime, save
from onnx_suite import assert_matches

CONSTANTS = """<float zero = {0}, float ten = {10}, int64 nought = {0},
    int64[1] first = {0}, int64[1] second = {1}, int64[1] rest = {-1},
    int64[1] four = {4}>"""
# `where` has a row of coordinates for each negative element, and `picked` its value.
SELECT = """mask = Less(x, zero)
    found = NonZero(mask)
    where = Transpose(found)
    picked = GatherND(x, where)"""


def program(signature, nodes):
    return parse(f"g ({signature}) => (z) {CONSTANTS} {{ {SELECT} {nodes} }}")


# The two ways in which PyTorch's exporters write `x[mask] = changed`.
WRITE_BY_SLICE = """
    shape = Shape(x)
    spread = Expand(target, shape)
    again = NonZero(spread)
    places = Transpose <perm = [1, 0]> (again)
    flat = Reshape(changed, rest)
    count = Shape <end = 1> (places)
    updates = Slice(flat, first, count, first)
    z = ScatterND(x, places, updates)"""
WRITE_BY_EXPAND = """
    flags = Reshape(mask, rest)
    ones = Cast <to = 7> (flags)
    count = ReduceSum(ones)
    updates = Expand(changed, count)
    z = ScatterND(x, where, updates)"""

PROGRAMS = {
    "add": "changed = Add(picked, ten) target = Identity(mask)" + WRITE_BY_SLICE,
    "two selections": """other = NonZero(mask)
        there = Transpose(other)
        factors = GatherND(y, there)
        size = Neg(picked)
        logs = Log(size)
        changed = Mul(logs, factors)"""
    + WRITE_BY_EXPAND,
    "one value for all": "changed = Identity(ten)" + WRITE_BY_EXPAND,
    "masked_scatter": "changed = Identity(y) target = Identity(mask)" + WRITE_BY_SLICE,
    "rows": """chosen = Gather <axis = 1> (mask, nought)
        rows = Compress <axis = 0> (x, chosen)
        turned = Transpose(y)
        hidden = Gemm(rows, turned)
        changed = MatMul(hidden, y)
        target = Unsqueeze(chosen, second)"""
    + WRITE_BY_SLICE,
    "coordinates": """i, j = Split <axis = 1, num_outputs = 2> (where)
        row = Squeeze(i, second)
        wide = Gather(y, row)
        sums = ReduceSum <keepdims = 0> (wide, second)
        ends = Sub(rest, i)
        places = Concat <axis = 1> (ends, j)
        z = ScatterND <reduction = "add"> (x, places, sums)""",
    "division": """whole = Cast <to = 7> (picked)
        number = Size(whole)
        ratios = Div(number, whole)
        changed = CastLike(ratios, x)"""
    + WRITE_BY_EXPAND,
    "reductions": """a = ReduceSum(picked)
        b = ReduceMax(picked)
        c = ReduceMin(picked)
        d = ReduceProd(picked)
        e = ReduceL2(picked)
        z = Concat <axis = 0> (a, b, c, d, e)""",
    "as an output": """shares = Softmax(picked)
        twice = Concat <axis = 0> (picked, shares)
        z = Slice(twice, second, rest)""",
}


@pytest.mark.parametrize("flags", [["-O0"], []], ids=["O0", "optimised"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_against_onnxruntime(name, flags, build, tmp_path):
    model = program("float[3,4] x, float[3,4] y", PROGRAMS[name])
    compiled = build(save(model, tmp_path), *flags)
    random = np.random.default_rng(0)
    for share in [0, 0.1, 0.5, 1]:
        x = np.where(random.random((3, 4)) < share, -random.uniform(1, 3, (3, 4)), 0)
        inputs = {"x": x.astype("f4"), "y": random.normal(size=(3, 4)).astype("f4")}
        (expected,) = run_onnxruntime(model, inputs)
        assert_matches(compiled(inputs)[0], expected, rtol=1e-5)


def test_adding_to_the_negative_elements(run):
    (z,) = run(program("float[3] x", PROGRAMS["add"]), {"x": f32(1, -2, 3)})
    assert z.tolist() == [1, 8, 3]


@pytest.mark.parametrize("flags", [["-O0"], []], ids=["O0", "optimised"])
def test_what_is_not_selected_has_no_gradient(flags, build, tmp_path):
    nodes = """size = Neg(picked)
        logs = Log(size)
        scaled = Mul(logs, w)
        z = ReduceMean <keepdims = 0> (scaled)"""
    path = save(program("float[4] x, float w", nodes), tmp_path)
    z, dx, dw = build(path, "--grad", "z=x", "--grad", "z=w", *flags)(
        f32(0, -2, 5, -4), 3
    )
    assert_matches(z, np.float32(1.5 * np.log(8)), rtol=1e-6)
    assert_matches(dx, f32(0, -0.75, 0, -0.375), rtol=1e-6)
    assert_matches(dw, np.float32(0.5 * np.log(8)), rtol=1e-6)


def test_lengths_broadcast_or_fail(build, tmp_path):
    nodes = """wanted = Greater(y, zero)
        other = Compress(y, wanted)
        products = Mul(picked, other)
        z = ReduceSum <keepdims = 0> (products)"""
    model = build(save(program("float[3] x, float[4] y", nodes), tmp_path))
    assert model(f32(-1, 9, -2), f32(0, 3, 0, 4)) == [-11]
    assert model(f32(-1, 9, -2), f32(0, 0, 5, 0)) == [-15]
    assert model(f32(9, 9, -2), f32(1, 2, 3, 4)) == [-20]
    assert model.status(f32(-1, 9, -2), f32(1, 2, 3, 0)) == ERROR_SIZE


def test_joined_lengths_must_be_equal(build, tmp_path):
    text = """g (float[3, 1] x, bool[3] p, bool[3] q) => (y) {
        a = Compress <axis = 0> (x, p)
        b = Compress <axis = 0> (x, q)
        joined = Concat <axis = 1> (a, b)
        y = ReduceSum <keepdims = 0> (joined)
    }"""
    model = build(save(parse(text), tmp_path))
    x = f32([1], [2], [4])
    first, last, every = np.bool_([[1, 0, 0], [0, 0, 1], [1, 1, 1]])
    assert model(x, first, last) == [5]
    assert model.status(x, first, every) == ERROR_SIZE
    assert model.status(x, every, last) == ERROR_SIZE


def test_an_index_cannot_reach_the_spare_row(build, tmp_path):
    nodes = "places = Add(where, shift) z = ScatterND(x, places, picked)"
    model = build(save(program("float[3] x, int64[1] shift", nodes), tmp_path))
    statuses = [model.status(f32(1, -2, 3), i64(shift)) for shift in (-5, -4, 1, 2)]
    assert statuses == [ERROR_INDEX, OK, OK, ERROR_INDEX]
