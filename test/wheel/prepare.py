"""Writes an MLP as ONNX into a folder, with an input and NumPy's result for it."""

import itertools
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

WIDTHS = [48, 256, 128, 64, 12]

folder = Path(sys.argv[1])
random = np.random.default_rng(0)
x = random.standard_normal((1, WIDTHS[0]), np.float32)
y, name, nodes, weights = x.astype(np.float64), "x", [], []
for i, shape in enumerate(itertools.pairwise(WIDTHS)):
    w = random.standard_normal(shape, np.float32) / shape[0] ** 0.5
    weights.append(numpy_helper.from_array(w, f"w{i}"))
    nodes.append(helper.make_node("MatMul", [name, f"w{i}"], [f"sum{i}"]))
    name = "y" if shape[1] == WIDTHS[-1] else f"hidden{i}"
    nodes.append(helper.make_node("Tanh", [f"sum{i}"], [name]))
    y = np.tanh(y @ w)

inputs, outputs = (
    [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, array.shape)]
    for name, array in [("x", x), ("y", y)]
)
graph = helper.make_graph(nodes, "mlp", inputs, outputs, weights)
opsets = [helper.make_opsetid("", 21)]
onnx.save(helper.make_model(graph, opset_imports=opsets), folder / "model.onnx")
x.tofile(folder / "x.bin")
y.astype(np.float32).tofile(folder / "y.bin")
