"""Runs an f32 ONNX model in f64, with ONNX's reference evaluator."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun


class ConvTranspose(OpRun):
    """The evaluator's own takes minutes. This one has one axis and even padding."""

    def _run(self, *operands: NDArray[Any], **attributes: Any) -> tuple[NDArray[Any]]:
        low, high = attributes["pads"]
        assert low == high and not attributes["output_padding"]
        y = torch.conv_transpose1d(
            *map(torch.tensor, operands),
            stride=attributes["strides"],
            padding=low,
            groups=attributes["group"],
            dilation=attributes["dilations"],
        )
        return (y.numpy(),)


def widen(array: NDArray[Any]) -> NDArray[Any]:
    return array.astype(np.float64) if array.dtype == np.float32 else array


class WideReference:
    """For a model without subgraphs."""

    def __init__(self, path: Path) -> None:
        model = onnx.load(path)
        attributes = [a for node in model.graph.node for a in node.attribute]
        for a in attributes:
            if a.name in ("to", "dtype") and a.i == onnx.TensorProto.FLOAT:
                a.i = onnx.TensorProto.DOUBLE
        constants = [a.t for a in attributes if a.HasField("t")]
        for tensor in [*model.graph.initializer, *constants]:
            wide = widen(numpy_helper.to_array(tensor))
            tensor.CopyFrom(numpy_helper.from_array(wide, tensor.name))
        self.evaluator = ReferenceEvaluator(model, new_ops=[ConvTranspose])

    def run(self, outputs: None, inputs: dict[str, NDArray[Any]]) -> Any:
        return self.evaluator.run(outputs, {k: widen(x) for k, x in inputs.items()})
