"""Models from ONNX Runtime's quantiser, in each of its formats, and optimiser."""

import re

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from harness import ERROR_INDEX, gcomp
from onnx_graphs import (
    Cases,
    Known,
    bind,
    i64,
    parse,
    run_onnxruntime,
    run_reference,
    save,
)
from onnxruntime import quantization
from quantised_cases import MICROSOFT, codes, pack

NETWORK = """g (float[2,3,12,12] x) => (float[2,10] logits, float[2,10] y) {
    a = Conv <pads = [1, 1, 1, 1]> (x, stem, bias)
    b = LeakyRelu <alpha = 0.1> (a)
    c = Conv <group = 8, pads = [1, 1, 1, 1]> (b, depthwise)
    gate = Sigmoid(c)
    d = Mul(c, gate)
    e = Add(d, b)
    f = Concat <axis = 1> (e, b)
    p = AveragePool <kernel_shape = [3, 3], strides = [2, 2]> (f)
    q = MaxPool <kernel_shape = [2, 2]> (p)
    r = GlobalAveragePool(q)
    s = Flatten(r)
    t = MatMul(s, hidden)
    logits = Gemm <transB = 1> (t, head, offsets)
    y = Softmax(logits)
}"""
WEIGHTS = {
    "stem": (8, 3, 3, 3),
    "bias": (8,),
    "depthwise": (8, 1, 3, 3),
    "hidden": (16, 20),
    "head": (10, 20),
    "offsets": (10,),
}


class Samples(quantization.CalibrationDataReader):
    def __init__(self, samples):
        self.samples = iter(samples)

    def get_next(self):
        return next(self.samples, None)


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_quantised_network(form, build, tmp_path):
    random = np.random.default_rng(0)
    weights = {k: random.normal(0, 0.3, s).astype("f4") for k, s in WEIGHTS.items()}
    samples = [{"x": x} for x in random.normal(0, 1, (4, 2, 3, 12, 12)).astype("f4")]
    source = save(bind(parse(NETWORK, opset=17), weights), tmp_path)
    path = tmp_path / "quantised.onnx"
    # With 7-bit weights, ONNX Runtime's sums are exact on every CPU.
    options = {"reduce_range": True, "weight_type": quantization.QuantType.QInt8}
    if form == "dynamic":
        quantization.quantize_dynamic(source, path, **options)
    else:
        options |= {"quant_format": quantization.QuantFormat[form], "per_channel": True}
        options |= {"activation_type": quantization.QuantType.QUInt8}
        quantization.quantize_static(source, path, Samples(samples), **options)

    model, compiled = onnx.load(path), build(path)
    marker = {"QDQ": "DequantizeLinear", "QOperator": "QGemm", "dynamic": "ConvInteger"}
    assert marker[form] in {node.op_type for node in model.graph.node}
    for sample in samples:
        for actual, expected in zip(compiled(sample), run_onnxruntime(model, sample)):
            np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


def test_what_the_optimiser_leaves(build, tmp_path):
    random = np.random.default_rng(0)
    weights = {k: random.normal(0, 0.3, s).astype("f4") for k, s in WEIGHTS.items()}
    source = save(bind(parse(NETWORK, opset=17), weights), tmp_path)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = (
        onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    )
    options.optimized_model_filepath = path = str(tmp_path / "optimised.onnx")
    session = onnxruntime.InferenceSession(source, options)
    assert "FusedConv" in {node.op_type for node in onnx.load(path).graph.node}
    sample = {"x": random.normal(0, 1, (2, 3, 12, 12)).astype("f4")}
    for actual, expected in zip(build(path)(sample), session.run(None, sample)):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("node", "weights"),
    [
        (
            "DequantizeLinear <axis = 0, block_size = 32> (q, s)",
            {
                "q": np.arange(2**16).reshape(256, 256).astype(ml_dtypes.int4),
                "s": np.arange(2**11, dtype="f4").reshape(8, 256),
            },
        ),
        (
            'DequantizePacked <format = "gguf:q4_k", shape = [256, 256]> (q)',
            {"q": (np.arange(256 * 144) % 59).astype("u1")},
        ),
    ],
    ids=["blocks", "gguf"],
)
def test_weights_in_blocks_are_not_expanded_on_each_call(
    node, weights, build, tmp_path
):
    text = f"g (float[1,256] x) => (y) {{ w = {node} y = MatMul(x, w) }}"
    model = build(save(bind(parse(text, opset=29), weights), tmp_path))
    workspace = re.search(r"SIZE\(threads\)\W+(\d+)", model.header.read_text())[1]
    assert int(workspace) < 256 * 256


def add_matmul_nbits(c, random):
    def add(x, bits, size, zeros=None, groups=None, bias=None):
        k, n = x.shape[-1], 6
        blocks = -(-k // size)
        q = pack(random.integers(2**bits, size=(n, blocks, size)), bits)
        scales = random.uniform(0.1, 0.2, n * blocks).astype(x.dtype)
        if zeros == "packed":
            zeros = pack(random.integers(2**bits, size=(n, blocks)), bits)
        elif zeros == "real":
            zeros = random.uniform(6, 9, n * blocks).astype(x.dtype)
        rest = [
            None if v is None else Known(v) for v in (q, scales, zeros, groups, bias)
        ]
        c.add(
            "MatMulNBits", x, *rest, K=k, N=n, bits=bits, block_size=size, **MICROSOFT
        )

    x = random.normal(size=(2, 3, 80)).astype("f4")
    add(x, 4, 32, "packed", bias=random.normal(size=6).astype("f4"))
    add(x, 4, 16, "real")
    add(x, 4, 16, None, random.permutation(80).astype("i4") // 16)
    add(x, 8, 32, "packed")
    add(x[0, 0, :64], 2, 16)


def add_block_gathers(c, random):
    def add(table, scales, zeros=None, **keys):
        scales = random.uniform(0.1, 0.2, scales).astype("f4")
        operands = Known(table), i64(3, -1, 0, 3).reshape(2, 2), Known(scales)
        zeros = None if zeros is None else Known(zeros)
        c.add(
            "GatherBlockQuantized", *operands, zeros, block_size=16, **keys, **MICROSOFT
        )

    def nibbles(*shape):
        return random.integers(16, size=shape)

    add(pack(nibbles(30, 48), 4), (30, 3), pack(nibbles(30, 3), 4))
    add(pack(nibbles(30, 48), 4), (30, 3))
    add(codes(random, np.uint8, 40, 32), (40, 2), bits=8)
    add(nibbles(30, 40).astype(ml_dtypes.uint4), (30, 3))
    signed = [(nibbles(*s) - 8).astype(ml_dtypes.int4) for s in [(32, 5), (2, 5)]]
    add(signed[0], (2, 5), signed[1], gather_axis=1, quantize_axis=0)


def add_lstms(c, random):
    """Seven bits keep ONNX Runtime's own sums from saturating."""
    for direction, count, each in [("forward", 1, ()), ("bidirectional", 2, (32,))]:
        x = random.normal(size=(5, 2, 12)).astype("f4")
        w, r = (Known(codes(random, np.int8, count, k, 32) // 2) for k in (12, 8))
        bias = Known(random.normal(size=(count, 64)).astype("f4"))
        scales = [random.uniform(0.004, 0.008, (count, *each)) for _ in "wr"]
        scales = [Known(scale.astype("f4")) for scale in scales]
        zero = Known(np.zeros((count, *each), np.int8))
        operands = x, w, r, bias, *[None] * 4, scales[0], zero, scales[1], zero
        keys = {"hidden_size": 8, "direction": direction, "outputs": 3}
        c.add("DynamicQuantizeLSTM", *operands, **keys, **MICROSOFT)


@pytest.mark.parametrize("flags", [[], ["-O0"]], ids=["optimised", "O0"])
@pytest.mark.parametrize("fill", [add_matmul_nbits, add_block_gathers, add_lstms])
def test_ops_of_onnxruntime(fill, flags, build, tmp_path):
    cases = Cases(21)
    fill(cases, np.random.default_rng(0))
    model = build(save(cases.model, tmp_path), *flags)
    cases.check(model(cases.inputs), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bits": 3}, "2, 4 or 8 bits, found 3"),
        ({"K": 16}, "last axis is K, 16"),
        ({"g_idx": np.zeros(32, "i4")}, "a g_idx that gives each block its size"),
    ],
)
def test_faulty_matmul_nbits(change, message, tmp_path):
    cases, keys = Cases(21), {"K": 32, "N": 1, "block_size": 16} | change
    known = [np.ones((1, 2, 8), "u1"), np.ones(2, "f4"), None, keys.pop("g_idx", None)]
    operands = [None if x is None else Known(x) for x in known]
    cases.add("MatMulNBits", np.ones(32, "f4"), *operands, gives=0, **keys, **MICROSOFT)
    result = gcomp(save(cases.model, tmp_path), "-o", tmp_path / "model.o", status=1)
    assert message in result.stderr


TIED = """g (int64[3] tokens) => (y) {{
    {weights}
    x = Gather(table, tokens)
    w = Transpose(table)
    y = MatMul(x, w)
}}"""


@pytest.mark.parametrize(
    ("dtype", "bits", "weights"),
    [
        (ml_dtypes.int4, 5, "table = DequantizeLinear <block_size = 32> (q, blocks)"),
        (np.uint8, 9, "table = DequantizeLinear <block_size = 32> (q, blocks)"),
        (np.int8, 8, "table = DequantizeLinear <axis = 0> (q, rows)"),
        (np.float16, 16, "table = Cast <to = 1> (q)"),
        (ml_dtypes.bfloat16, 16, "table = Cast <to = 1> (q)"),
        (np.float32, 32, "table = Identity(q)"),
    ],
)
def test_a_tied_table_is_stored_once_and_narrow(dtype, bits, weights, build, tmp_path):
    random, rows, depth = np.random.default_rng(0), 8195, 256
    q = random.integers(-8 if bits == 5 else -100, 8, (rows, depth)).astype(dtype)
    scales = {"blocks": (rows, depth // 32), "rows": (rows, 1)}
    scales = {k: random.uniform(1, 2, s).astype("f4") for k, s in scales.items()}
    used = {name: scale for name, scale in scales.items() if name in weights}
    constants = {"q": q} | {name: scale.squeeze() for name, scale in used.items()}
    model = build(save(bind(parse(TIED.format(weights=weights)), constants), tmp_path))
    assert model.object.stat().st_size < 1.07 * q.size * bits / 8

    table = q.astype("f8")
    for scale in used.values():
        table *= np.repeat(scale, depth // scale.shape[1], 1)
    tokens = i64(rows - 1, 0, 77)
    expected = table[tokens] @ table.T
    assert np.abs(model(tokens)[0] - expected).max() < 1e-5 * expected.max()
    assert model.status(i64(0, rows, 0)) == ERROR_INDEX


def test_remarks_say_what_stays_float(build, tmp_path):
    text = """g (uint8[4,8] a, uint8[8,8] b, float[4,8] x) => (integer, both, half, plain) {
        da = DequantizeLinear(a, s)
        db = DequantizeLinear(b, s)
        dw = DequantizeLinear(w, s)
        integer = MatMul(da, dw)
        both = MatMul(da, db)
        half = MatMul(x, dw)
        turned = Transpose(x)
        plain = MatMul(da, turned)
    }"""
    constants = {"s": np.array(0.5, "f4"), "w": np.arange(64, dtype="i1").reshape(8, 8)}
    model = build(save(bind(parse(text), constants), tmp_path), "--remarks")
    remarks = re.findall(r"stays float: (its \w+ \w+)", model.stderr)
    assert sorted(remarks) == ["its input is", "its second operand"]


def test_edges_of_the_integer_forms(build, tmp_path):
    """A weight at its zero point is 0, a cast rounds, and activations multiply."""
    text = """g (float[2,64] x, uint8[1,1,4,8] a, int8[8,5] b, int64[2] at)
        => (whole, blocked, convolved, largest, mean, rows, both) {
        dw = DequantizeLinear(w, s, offset)
        whole = MatMul(x, dw)
        db = DequantizeLinear <axis = 0, block_size = 32> (w, scales, offsets)
        blocked = MatMul(x, db)
        image = Reshape(x, shape)
        taps = DequantizeLinear(filter, s, offset)
        convolved = Conv(image, taps)
        da = DequantizeLinear(a, s, offset)
        half = Cast <to = 10> (da)
        rounded = Cast <to = 1> (half)
        largest = MaxPool <kernel_shape = [2, 2]> (rounded)
        mean = AveragePool <kernel_shape = [2, 2]> (rounded)
        halves = Cast <to = 10> (dw)
        table = Cast <to = 1> (halves)
        rows = Gather(table, at)
        right = DequantizeLinear(b, s)
        both = MatMul(da, right)
    }"""
    random = np.random.default_rng(0)
    w = codes(random, np.uint8, 64, 20)
    w[:3] = [[140], [0], [255]]
    constants = {
        "w": w,
        "filter": w.T.reshape(20, 64, 1, 1).copy(),
        "shape": i64(2, 64, 1, 1),
        "s": np.array(0.0371, "f4"),
        "offset": np.array(140, "u1"),
        "scales": random.uniform(0.01, 0.02, (2, 20)).astype("f4"),
        "offsets": np.full((2, 20), 140, "u1"),
    }
    model = bind(parse(text), constants)
    x = random.normal(size=(2, 64)).astype("f4")
    x[0, 0], x[1, 2] = 1e6, np.inf
    a, b = codes(random, np.uint8, 1, 1, 4, 8), codes(random, np.int8, 8, 5)
    inputs = {"x": x, "a": a, "b": b, "at": i64(5, 63)}
    outputs = build(save(model, tmp_path))(inputs)
    for actual, expected in zip(outputs, run_reference(model, inputs), strict=True):
        np.testing.assert_allclose(actual, expected, atol=2e-5)


def test_arithmetic_that_only_looks_quantised(build, tmp_path):
    """Exact ties, a factor that would overflow, and rows that are cut off."""
    text = """g (uint8[256] a, float[256] large, float[3,80] x) => (ties, bytes, y) {
        real = Cast <to = 1> (a)
        scaled = Mul(real, seven)
        divided = Div(scaled, twelve)
        rounded = Round(divided)
        ties = Cast <to = 2> (rounded)
        product = Mul(real, large)
        shifted = Add(product, seven)
        bytes = QuantizeLinear(shifted, s)
        w = DequantizeLinear <axis = 0, block_size = 32> (q, scales)
        first = Slice(w, start, end, start)
        y = MatMul(x, first)
    }"""
    random = np.random.default_rng(0)
    q = codes(random, np.int8, 128, 64)
    scales = np.float32([1, 2, 1, np.inf]).repeat(64).reshape(4, 64)
    constants = {"seven": 7, "twelve": 12, "s": 0.05, "scales": scales}
    constants = {name: np.array(value, "f4") for name, value in constants.items()}
    constants |= {"q": q, "start": i64(0), "end": i64(80)}
    a, x = np.arange(256, dtype="u1"), random.integers(9, size=(3, 80)).astype("f4")
    model = build(save(bind(parse(text), constants), tmp_path))
    ties, quantised, y = model(a, np.where(a == 0, 3e37, 0).astype("f4"), x)
    np.testing.assert_array_equal(ties, np.round(a * 7.0 / 12))
    np.testing.assert_array_equal(quantised, 140)
    np.testing.assert_array_equal(y, x @ (q[:80] * scales.repeat(32, 0)[:80]))


def test_weights_with_a_zero_point_under_a_float_input(build, tmp_path):
    text = """g (float[1,128,3,3] x) => (y) {
        w = DequantizeLinear(q, s, offset)
        y = Conv(x, w)
    }"""
    random = np.random.default_rng(0)
    q = codes(random, np.uint8, 256, 128, 3, 3)
    constants = {"q": q, "s": np.array(0.5, "f4"), "offset": np.array(140, "u1")}
    model = build(save(bind(parse(text), constants), tmp_path))
    assert model.object.stat().st_size < 2.1 * q.size
    x = random.integers(9, size=(1, 128, 3, 3)).astype("f4")
    expected = ((q - 140.0) * x).sum((1, 2, 3)) / 2
    np.testing.assert_array_equal(model(x)[0].ravel(), expected)


def test_a_pool_past_32_bits(build, tmp_path):
    text = """g (uint8[1,1,3000,3000] x) => (y) {
        real = DequantizeLinear(x, s)
        y = AveragePool <kernel_shape = [3000, 3000]> (real)
    }"""
    model = build(save(bind(parse(text), {"s": np.array(0.5, "f4")}), tmp_path))
    (y,) = model(np.full((1, 1, 3000, 3000), 250, np.uint8))
    np.testing.assert_allclose(y, 125, rtol=1e-5)


@pytest.mark.parametrize(
    "layer",
    [
        "w = DequantizeLinear <block_size = 128> (q, s)\n t = Transpose(w)\n"
        "y = MatMul(x, t)",
        "y = com.microsoft.GatherBlockQuantized <block_size = 128> (q, at, s)",
    ],
    ids=["product", "lookup"],
)
def test_a_short_last_block_stays_narrow(layer, build, tmp_path):
    random = np.random.default_rng(0)
    q = random.integers(-8, 8, (2048, 1000))
    s = random.uniform(1, 2, (2048, 8)).astype("f4")
    text = f"g (float[2,1000] x, int64[2] at) => (y) {{ {layer} }}"
    model = bind(parse(text), {"q": q.astype(ml_dtypes.int4), "s": s})
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    compiled = build(save(model, tmp_path))
    assert compiled.object.stat().st_size < 1.25 * q.size / 2
    x, table = (
        random.normal(size=(2, 1000)).astype("f4"),
        q * s.repeat(128, 1)[:, :1000],
    )
    (y,) = compiled({"x": x, "at": i64(7, 2047)})
    expected = x @ table.T if "MatMul" in layer else table[[7, 2047]]
    assert np.abs(y - expected).max() < 1e-5 * expected.max()


def test_sizes_that_vary(build, tmp_path):
    """The layers stay integers, and neither they nor a range see what is dead."""
    text = """g (float[1,seq,64] x, uint8[1,4,height,5] image) => (y, z, nibbles) {
        q, scale, zero = DynamicQuantizeLinear(x)
        y = MatMulInteger(q, w, zero)
        real = DequantizeLinear(image, s, offset)
        taps = DequantizeLinear(filter, s)
        z = Conv <pads = [1, 1, 1, 1]> (real, taps)
        nibbles = com.microsoft.MatMulNBits
            <K = 64, N = 9, block_size = 32, accuracy_level = 4> (x, packed, scales)
    }"""
    random = np.random.default_rng(0)
    constants = {
        "w": codes(random, np.int8, 64, 20) // 2,
        "filter": codes(random, np.int8, 8, 4, 3, 3),
        "s": np.array(0.5, "f4"),
        "offset": np.array(100, "u1"),
        "packed": codes(random, np.uint8, 9, 2, 16),
        "scales": random.uniform(0.1, 0.2, 18).astype("f4"),
    }
    model = bind(parse(text), constants)
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    flags = ["--dim", "seq=1..13", "--dim", "height=1..6", "--remarks"]
    compiled = build(save(model, tmp_path), *flags)
    assert "stays" not in compiled.stderr
    assert "whole" not in compiled.stderr
    for seq, height in [(13, 6), (1, 1), (6, 4)]:
        x = random.normal(size=(1, seq, 64)).astype("f4")
        inputs = {"x": x, "image": codes(random, np.uint8, 1, 4, height, 5)}
        for actual, expected in zip(compiled(inputs), run_onnxruntime(model, inputs)):
            np.testing.assert_allclose(actual, expected, atol=1e-4)
