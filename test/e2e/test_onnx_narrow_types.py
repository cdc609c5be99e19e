"""Floats of 8 bits and types under a byte, against ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_graphs import Cases, Known, f32, parse, run_onnxruntime, run_reference, save
from onnx_suite import NARROW_TYPES, as_stored, assert_matches

DTYPES = {code: helper.tensor_dtype_to_np_dtype(code) for code in NARROW_TYPES}
FLOATS = {code: dtype for code, dtype in DTYPES.items() if "float" in dtype.name}
E8M0 = TensorProto.FLOAT8E8M0


def list_values(dtype):
    """Every value of the type, in the order of its codes."""
    info = ml_dtypes.finfo if "float" in dtype.name else ml_dtypes.iinfo
    return np.arange(2 ** info(dtype).bits, dtype=np.uint8).view(dtype)


def list_hard_cases(dtype):
    """The values of the type, the ties between them, and their neighbours in f32."""
    values = list_values(dtype).astype(np.float64)
    values = np.unique(values[np.isfinite(values)])
    beyond = values[-1] + (values[-1] - values[-2]) * np.array([0.5, 1, 9])
    with np.errstate(over="ignore"):
        x = f32(*values, *(values[1:] + values[:-1]) / 2, *beyond, *-beyond, -0.0)
        return np.concatenate([x, np.nextafter(x, np.inf), np.nextafter(x, -np.inf)])


def test_rounding(run):
    c = Cases(opset=28, oracle=run_reference)
    for code, dtype in FLOATS.items():
        x = list_hard_cases(dtype)
        if code == E8M0:
            x = x[(x >= 2.0**-126) & (x <= 2.0**127)]
            for mode in ["up", "down", "nearest"]:
                c.add("Cast", x, to=code, round_mode=mode)
            continue
        for saturate in [0, 1]:
            c.add(
                "Cast", np.append(x, f32(np.inf, -np.inf)), to=code, saturate=saturate
            )
    for actual, expected in zip(run(c.model, c.inputs), c.expected.values()):
        assert_matches(actual, expected)
        numbers = ~np.isnan(expected)
        np.testing.assert_array_equal(actual[numbers], as_stored(expected)[numbers])


def test_special_values(run):
    c = Cases(opset=28)
    # In f32, this would be the tie between 1 and 1.125, and round down.
    above_a_tie = np.float64([1.0625 + 1e-12, np.nan])
    e4m3 = TensorProto.FLOAT8E4M3FN
    c.add("Cast", above_a_tie, to=e4m3, gives=f32(1.125, np.nan).astype(DTYPES[e4m3]))
    x = np.float64([0, 1e-50, 1e50, np.inf, np.nan])
    c.add("Cast", x, to=E8M0, gives=np.uint8([0, 0, 254, 254, 255]))
    c.add("Cast", x, to=E8M0, saturate=0, gives=np.uint8([255] * 5))
    c.check(run(c.model, c.inputs))


def test_floats_round_to_small_integers(run):
    text = "g (float[5] x) => (y) { n = Cast <to = 22> (x) y = Cast <to = 1> (n) }"
    model, inputs = parse(text), {"x": f32(0.4, 0.6, -2.7, 1.5, 9)}
    assert_matches(run(model, inputs)[0], run_onnxruntime(model, inputs)[0], rtol=0)


@pytest.mark.parametrize("raw", [True, False], ids=["raw", "listed"])
def test_stored_tensors(raw, build, tmp_path):
    model, expected = parse("g () => () {}", opset=28), []
    for code, dtype in DTYPES.items():
        # The last byte is not full.
        values, name = list_values(dtype)[1:], dtype.name
        values = values if raw else values[np.isfinite(values.astype(np.float32))]
        model.graph.initializer.append(
            numpy_helper.from_array(values, name)
            if raw
            else helper.make_tensor(name, code, values.shape, values)
        )
        model.graph.node.append(helper.make_node("Cast", [name], [f"{name}_f32"], to=1))
        model.graph.output.add(name=f"{name}_f32")
        expected.append(values.astype(np.float32))
    for actual, wanted in zip(build(save(model, tmp_path))(), expected, strict=True):
        assert_matches(actual, wanted, rtol=0, atol=0)


def test_an_unread_input_is_no_parameter(build, tmp_path):
    text = "g (float8e4m3fn[2] a, int4[2] b, float[2] x) => (y) { y = Relu(x) }"
    model = build(save(parse(text), tmp_path))
    assert [buffer["name"] for buffer in model.buffers()] == ["x", "y"]


def test_the_spare_bits_of_an_input_do_not_count(build, tmp_path):
    text = """g (int4[2,2] a, uint2[2] b, float4e2m1[2] c) => (x, y, z) {
        x = Transpose(a)
        y = Identity(b)
        z = Cast <to = 1> (c)
    }"""
    model = build(save(parse(text, opset=28), tmp_path))
    outputs = model(
        np.int8([[15, -1], [7, 24]]), np.uint8([3, 254]), np.uint8([7, 255])
    )
    assert [y.tolist() for y in outputs] == [[[-1, 7], [-1, -8]], [3, 2], [6, -6]]


@pytest.mark.parametrize("code", sorted(set(DTYPES) - {E8M0}))
def test_quantising_in_blocks(code, build, tmp_path):
    x = np.random.default_rng(0).normal(0, 4, (2, 8)).astype(np.float32)
    scales = f32([0.5, 2], [1, 0.25])
    zeros = np.full((2, 2), code not in FLOATS).astype(DTYPES[code])
    c = Cases(opset=28, oracle=run_reference)
    c.add("QuantizeLinear", x, scales, Known(zeros), block_size=4)
    (codes,) = c.expected.values()
    c.add("DequantizeLinear", Known(codes), scales, Known(zeros), block_size=4)
    c.check(build(save(c.model, tmp_path))(c.inputs), rtol=0, atol=0)
