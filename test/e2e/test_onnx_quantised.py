"""Models from ONNX Runtime's quantiser, in each of its formats, and optimiser."""

import re

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_graphs import bind, parse, run_onnxruntime, save
from onnxruntime import quantization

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
def test_weights_in_blocks_are_dequantised_once(node, weights, build, tmp_path):
    text = f"g (float[1,256] x) => (y) {{ w = {node} y = MatMul(x, w) }}"
    model = build(save(bind(parse(text, opset=29), weights), tmp_path))
    workspace = re.search(r"SIZE\(threads\)\W+(\d+)", model.header.read_text())[1]
    assert int(workspace) < 256 * 256
