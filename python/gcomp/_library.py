"""The C interface of a model's shared library, and the threads that it runs on."""

import ctypes
import json
import os
import tempfile
import weakref
from collections.abc import Callable
from ctypes import c_char_p, c_int32, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from ._installation import find_pool_library

# The newest `model_info` that this package understands.
INFO_VERSION = 2
# As on the command line: few enough to catch a typing slip.
MAX_THREADS = 1024


class RunError(RuntimeError):
    """A call returned `status`, a number of the C interface, in place of 0."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message, status)
        self.status = status

    def __str__(self) -> str:
        return str(self.args[0])


def declare(library: ctypes.CDLL, name: str, *types: Any) -> Callable[..., Any]:
    """`types` are those of the result and of the parameters."""
    function = library[name]
    function.restype, *parameters = types
    function.argtypes = parameters
    return function


def release_with(owner: object, release: Callable[..., Any], handle: int) -> None:
    # At exit, a daemon thread may still be within a call.
    weakref.finalize(owner, release, handle).atexit = False


def open_afresh(path: Path) -> ctypes.CDLL:
    """Asked for a path twice, the loader gives the first library, even if the file
    has been replaced since. So each load goes through a link with a new name."""
    with tempfile.TemporaryDirectory(prefix="gcomp-") as folder:
        link = Path(folder) / path.name
        link.symlink_to(path.resolve(strict=True))
        try:
            return ctypes.CDLL(str(link))
        except OSError as error:
            raise OSError(str(error).replace(str(link), os.fspath(path))) from None


class Frame:
    """What one call has to itself."""

    def __init__(self, buffer_count: int, workspace_bytes: int) -> None:
        self.pointers = (c_void_p * buffer_count)()
        self.memory = np.empty(workspace_bytes, np.uint8)
        self.workspace = c_void_p(self.memory.ctypes.data)


class Library:
    """Unloads the model, and ends its threads, when the last reference goes."""

    def __init__(self, path: Path, prefix: str, threads: int) -> None:
        if not 1 <= threads <= MAX_THREADS:
            raise ValueError(f"threads: expected 1 to {MAX_THREADS}, found {threads}")
        library = open_afresh(path)
        close = declare(ctypes.CDLL(None), "dlclose", c_int32, c_void_p)
        release_with(self, close, library._handle)

        def find(name: str, *types: Any) -> Callable[..., Any]:
            return declare(library, f"{prefix}_{name}", *types)

        try:
            self.info: dict[str, Any] = json.loads(find("info", c_char_p)())
        except AttributeError:
            raise ValueError(
                f"{path} has no model with the prefix '{prefix}'; give its name="
            ) from None
        if self.info["version"] > INFO_VERSION:
            raise ValueError(f"{path} comes from a newer gcomp than this package")
        # Without declared parameters a call is quicker. It gets only C objects and
        # one int, which ctypes passes as they are.
        self.call = library[f"{prefix}_call"]
        self._explain = find("error", c_char_p, c_int32)
        self._find_node = find("failed_node", c_char_p, c_int32, c_void_p)
        self._workspace_bytes = find("workspace_size", c_size_t, c_int32)(threads)
        self.context = self._start_threads(threads) if threads > 1 else None
        # Concurrent calls each take one, and put it back.
        self.idle_frames: list[Frame] = []

    def _start_threads(self, threads: int) -> c_void_p:
        pool = ctypes.CDLL(str(find_pool_library()))
        context = declare(pool, "gcomp_start_threads", c_void_p, c_int32)(threads)
        if not context:
            raise OSError(f"cannot start {threads} threads")
        release_with(self, declare(pool, "gcomp_stop_threads", None, c_void_p), context)
        return c_void_p(context)

    def create_frame(self) -> Frame:
        count = max(len(entry["buffers"]) for entry in self.info["entries"])
        return Frame(count, self._workspace_bytes)

    def describe_failure(self, entry: str, status: int, frame: Frame) -> RunError:
        cause = self._explain(status)
        if node := self._find_node(status, frame.workspace):
            cause += b" in " + node
        text = cause.decode(errors="replace")
        return RunError(f"'{entry}' failed with status {status}: {text}", status)
