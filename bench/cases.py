"""Exports a workload once, and keeps it in the user's cache folder."""

import hashlib
import inspect
import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnx
from workloads import Tensors, Workload

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "gcomp/bench"


@dataclass(frozen=True)
class Case:
    """A model and its inputs, as every runtime gets them."""

    model: Path
    inputs: Tensors
    flags: list[str]
    # The value of each dimension that the flags give a range.
    sizes: dict[str, int] = field(default_factory=dict)
    # The position of the output that is checked, where there are sizes.
    output: int = 0


def fix_shapes(path: Path, inputs: Tensors) -> None:
    model = onnx.load(path)
    for declared in model.graph.input:
        dims = declared.type.tensor_type.shape.dim
        for dim, size in zip(dims, inputs[declared.name].shape, strict=True):
            dim.dim_value = size
    # Sizes that the exporter left open further on would hide these from a peer.
    del model.graph.value_info[:]
    for declared in model.graph.output:
        for dim in declared.type.tensor_type.shape.dim:
            dim.ClearField("dim_param")
    onnx.save(onnx.shape_inference.infer_shapes(model, data_prop=True), path)


def prepare(name: str, workload: Workload) -> Case:
    here = Path(__file__)
    sources = {
        here,
        here.with_name("workloads.py"),
        Path(inspect.getfile(workload.export)),
    }
    recipe = b"".join(source.read_bytes() for source in sorted(sources))
    folder = CACHE / name
    marker = folder / hashlib.sha256(recipe).hexdigest()
    model, saved = folder / "model.onnx", folder / "inputs.npz"
    if not marker.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        inputs = workload.export(model)
        fix_shapes(model, inputs)
        np.savez(saved, allow_pickle=False, **inputs)
        marker.touch()
    return Case(model, dict(np.load(saved)), workload.flags)
