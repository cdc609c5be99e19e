"""Calls a shared library from `gcomp --emit so`, on NumPy arrays.

`Model` needs no header: the library describes its own buffers.
"""

import ctypes
import json
import sys
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def numpy_type(name: str) -> np.dtype[Any]:
    """bf16, which NumPy lacks, is handled as its bits."""
    if name == "bool":
        return np.dtype(bool)
    return np.dtype("u2" if name == "bf16" else f"{name[0]}{int(name[1:]) // 8}")


class Model:
    def __init__(self, path: str, prefix: str = "model") -> None:
        library = ctypes.CDLL(path)

        def declare(name: str, result: Any, *parameters: Any) -> Any:
            return ctypes.CFUNCTYPE(result, *parameters)((f"{prefix}_{name}", library))

        integer, pointer = ctypes.c_int32, ctypes.c_void_p
        self.call = declare("call", integer, integer, pointer, pointer, pointer)
        self.error = declare("error", ctypes.c_char_p, integer)
        info = json.loads(declare("info", ctypes.c_char_p)())
        self.buffers = info["entries"][0]["buffers"]
        size = declare("workspace_size", ctypes.c_size_t, integer)(1)
        self.workspace = ctypes.create_string_buffer(size)

    def __call__(self, **inputs: ArrayLike) -> dict[str, NDArray[Any]]:
        """Runs the first entry, and gives its outputs and new states by name."""
        arrays, results = [], {}
        for buffer in self.buffers:
            array = np.empty(buffer["shape"], numpy_type(buffer["dtype"]))
            if buffer["role"] != "output":
                array[...] = inputs[buffer["name"]]
            if buffer["role"] != "input":
                results[buffer["name"]] = array
            arrays.append(array)
        pointers = (ctypes.c_void_p * len(arrays))(*(a.ctypes.data for a in arrays))
        if status := self.call(0, pointers, self.workspace, None):
            raise RuntimeError(self.error(status).decode())
        return results


if __name__ == "__main__":
    print(Model(sys.argv[1])(x=[[1, 2]])["y"].tolist())
