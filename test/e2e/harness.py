"""Compiles a model with gcomp, links it and runs it.

The code runs in a process of its own (runner.c), natively or under qemu, so a
crash fails one test. Every buffer ends at an unmapped page, inputs are
read-only, and outputs and the workspace start as junk.
"""

import functools
import json
import os
import platform
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from graphs import DTYPES, save

ROOT = Path(__file__).resolve().parents[2]
GRAPHS = ROOT / "test" / "graphs"
GCOMP = Path(os.environ.get("GCOMP_BUILD_DIR", ROOT / "build")) / "bin" / "gcomp"
NM = "/usr/lib/llvm-22/bin/llvm-nm"
TIMEOUT_SECONDS = 600

X86 = ["--target", "x86_64-linux-gnu", "--cpu"]
# The architecture and the flags of each target.
TARGETS = {
    "native": (platform.machine(), []),
    "x86-64": ("x86_64", [*X86, "x86-64"]),
    "x86-64-v3": ("x86_64", [*X86, "x86-64-v3"]),
    "aarch64": ("aarch64", ["--target", "aarch64-linux-gnu"]),
}

OK, ERROR_CPU, ERROR_ARGUMENT, ERROR_INDEX, ERROR_DIVIDE = range(5)
ERROR_ASSERT = 256


class RunError(Exception):
    """The compiled code returned a nonzero status."""

    def __init__(self, status, message):
        super().__init__(f"status {status}: {message}")
        self.status = status
        self.message = message


def execute(*command, status=0, text=True, **options):
    """Runs a command, and checks its exit status unless `status` is None."""
    words = [str(word) for word in command]
    options.setdefault("timeout", TIMEOUT_SECONDS)
    result = subprocess.run(
        words, capture_output=True, text=text, check=False, **options
    )
    assert status is None or result.returncode == status, (
        f"{' '.join(words)} gave {result.returncode}, not {status}:\n{result.stderr}"
    )
    return result


def gcomp(*arguments, **options):
    return execute(GCOMP, *arguments, **options)


@functools.cache
def toolchain(architecture):
    """The link command, with the runner's object, and the emulator if any."""
    compiler, emulator = ["cc"], []
    if architecture != platform.machine():
        compiler = [f"{architecture}-linux-gnu-gcc", "-static"]
        emulator = [f"qemu-{architecture}"]
        if not shutil.which(compiler[0]) or not shutil.which(emulator[0]):
            pytest.skip(f"needs {compiler[0]} and {emulator[0]}")
    # The cache keeps the file, which is deleted on exit.
    runner = tempfile.NamedTemporaryFile(suffix=".o")  # noqa: SIM115
    source = Path(__file__).with_name("runner.c")
    execute(*compiler, "-O1", "-c", source, "-o", runner.name)
    return [*compiler, runner.name], emulator, runner


class Model:
    """A linked model. `stderr` is what gcomp printed; `info` is model_info()."""

    def __init__(self, folder, command, stderr):
        self.folder = folder
        self.object = folder / "model.o"
        self.header = folder / "model.h"
        self.command = command
        self.stderr = stderr
        self.info = json.loads(execute(*command).stdout)

    def buffers(self, entry="main"):
        return next(e for e in self.info["entries"] if e["name"] == entry)["buffers"]

    def __call__(self, *inputs, entry="main", threads=1, guard="end"):
        """Gives the outputs and states, in the order of the C parameters.

        Takes the inputs and states in order, or one dictionary of them by name.
        With guard="start", buffers begin at an unmapped page instead.
        """
        buffers = self.buffers(entry)
        given = [buffer for buffer in buffers if buffer["role"] != "output"]
        if len(inputs) == 1 and isinstance(inputs[0], dict):
            inputs = [inputs[0][buffer["name"]] for buffer in given]
        data = b"".join(
            as_array(value, buffer).tobytes()
            for value, buffer in zip(inputs, given, strict=True)
        )
        index = [e["name"] for e in self.info["entries"]].index(entry)
        sizes = [f"{buffer['role'][0]}{byte_count(buffer)}" for buffer in buffers]
        arguments = [index, threads, guard, *sizes]
        reply = execute(*self.command, *arguments, input=data, text=False).stdout

        status, _, data = reply.partition(b"\n")
        if int(status) == ERROR_CPU:
            pytest.skip(f"this CPU cannot run code for {self.info['cpu']}")
        if int(status) != OK:
            raise RunError(int(status), data.decode())
        outputs, offset = [], 0
        for buffer in buffers:
            if buffer["role"] != "input":
                chunk = data[offset : offset + byte_count(buffer)]
                array = np.frombuffer(chunk, DTYPES[buffer["dtype"]])
                outputs.append(array.reshape(buffer["shape"]))
                offset += len(chunk)
        return outputs

    def named(self, *inputs, entry="main", **options):
        """As a call, but gives a dictionary by buffer name."""
        names = [b["name"] for b in self.buffers(entry) if b["role"] != "input"]
        return dict(zip(names, self(*inputs, entry=entry, **options), strict=True))

    def status(self, *inputs, **options):
        try:
            self(*inputs, **options)
        except RunError as error:
            return error.status
        return OK


def byte_count(buffer):
    return int(np.prod(buffer["shape"])) * DTYPES[buffer["dtype"]].itemsize


def as_array(value, buffer):
    """Python numbers take the buffer's type; an array must have it already."""
    dtype = DTYPES[buffer["dtype"]]
    array = value if hasattr(value, "dtype") else np.array(value, dtype)
    assert (array.dtype, list(array.shape)) == (dtype, buffer["shape"]), (
        f"{buffer} was given {array.dtype}{list(array.shape)}"
    )
    return array


def compile_model(source, folder, *flags, target="native"):
    """`source` is a path, a graphs.Graph, or a dictionary of the same form."""
    architecture, target_flags = TARGETS[target]
    link, emulator, _ = toolchain(architecture)
    folder = Path(folder)
    if not isinstance(source, str | Path):
        source = save(source, folder / "model.json")
    result = gcomp(source, "-o", folder / "model.o", *target_flags, *flags)
    execute(*link, folder / "model.o", "-lm", "-pthread", "-o", folder / "runner")
    return Model(folder, [*emulator, folder / "runner"], result.stderr)
