"""Compiles models with gcomp, and calls them on NumPy arrays.

model = gcomp.compile("model.onnx", dim={"batch": 1})
y = model(x)
"""

from ._buffer import Buffer
from ._compiler import CompileError, build, compile
from ._library import RunError
from ._model import Entry, Model, load

__all__ = [
    "Buffer",
    "CompileError",
    "Entry",
    "Model",
    "RunError",
    "build",
    "compile",
    "load",
]
