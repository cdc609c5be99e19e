"""Compiles a model with gcomp, links it and runs it.

The code runs in a process of its own (runner.c), natively or under qemu, so a
crash fails one test. Every buffer ends at an unmapped page, inputs are
read-only, and outputs and the workspace start as junk. Where sizes vary, inputs
and outputs end at their actual sizes.
"""

import functools
import io
import json
import math
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from graphs import DTYPES, save
from targets import EVERY_TARGET

ROOT = Path(__file__).resolve().parents[2]
GRAPHS = ROOT / "test" / "graphs"
GCOMP = Path(os.environ.get("GCOMP_BUILD_DIR", ROOT / "build")) / "bin" / "gcomp"
NM = "/usr/lib/llvm-22/bin/llvm-nm"
TIMEOUT_SECONDS = 600

OK, ERROR_CPU, ERROR_ARGUMENT, ERROR_INDEX, ERROR_DIVIDE, ERROR_SIZE = range(6)
ERROR_ASSERT = 256
# What memory starts as; a float of any width is then NaN.
JUNK = 0xFF


class RunError(Exception):
    """The compiled code returned a nonzero status."""

    def __init__(self, status, message, node):
        super().__init__(f"status {status}: {message}" + (node and f" in {node}"))
        self.node = node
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
def compile_runner(target):
    """The cache keeps the file, which is deleted on exit."""
    runner = tempfile.NamedTemporaryFile(suffix=".o")  # noqa: SIM115
    source = Path(__file__).with_name("runner.c")
    execute(*EVERY_TARGET[target].compiler, "-O1", "-c", source, "-o", runner.name)
    return runner


def link_program(program, *arguments, target="native"):
    """Compiles and links C, and gives the command that runs it."""
    chosen = EVERY_TARGET[target]
    chosen.prepare()
    execute(*chosen.compiler, *arguments, *chosen.support, "-lm", "-o", program)
    return chosen.command(program)


class Model:
    """A linked model. `stderr` is what gcomp printed; `info` is model_info().

    `sizes` holds those of the last call by name, the ones that it set included.
    """

    def __init__(self, folder, command, stderr):
        self.folder = folder
        self.object = folder / "model.o"
        self.header = folder / "model.h"
        self.command = command
        self.stderr = stderr
        self.info = json.loads(execute(*command).stdout)
        self.sizes = {}

    def entry(self, name="main"):
        return next(entry for entry in self.info["entries"] if entry["name"] == name)

    def buffers(self, entry="main"):
        """The tensors among the entry's buffers."""
        return [b for b in self.entry(entry)["buffers"] if b["role"] != "sizes"]

    def __call__(self, *inputs, sizes=None, **options):
        """Gives the outputs and states, in the order of the C parameters.

        Takes the inputs and states in order, or one dictionary of them by name.
        `sizes` names those that no input's axis gives. A state that is short of its
        capacity is filled up with junk, and comes back whole. For the options, see
        `calls`.
        """
        by_name = len(inputs) == 1 and isinstance(inputs[0], dict)
        (result,) = self.calls([inputs[0] if by_name else inputs], [sizes], **options)
        if isinstance(result, RunError):
            raise result
        return result

    def calls(self, inputs, sizes=None, entry="main", threads=1, guard="end"):
        """Makes a call for each item of `inputs` and of `sizes`, all on one workspace.

        Gives the results of each, or its RunError. With guard="start", buffers begin
        at an unmapped page instead.
        """
        buffers, fields = self.buffers(entry), self.entry(entry).get("sizes", [])
        words, data = [], []
        for values, named in zip(inputs, sizes or [None] * len(inputs), strict=True):
            specs, given = encode_call(buffers, fields, values, named or {})
            words += [",", *specs]
            data += given
        index = self.info["entries"].index(self.entry(entry))
        command = [*self.command, index, threads, guard, len(fields), *words[1:]]
        reply = io.BytesIO(execute(*command, input=b"".join(data), text=False).stdout)
        return [self.decode_reply(buffers, fields, reply) for _ in inputs]

    def decode_reply(self, buffers, fields, reply):
        def piece():
            return reply.read(int(reply.readline()))

        status = int.from_bytes(piece(), "little")
        if status == ERROR_CPU:
            pytest.skip(f"this CPU cannot run code for {self.info['cpu']}")
        if status != OK:
            return RunError(status, piece().decode(), piece().decode(errors="replace"))
        inferred, reported = (np.frombuffer(piece(), np.int64).tolist() for _ in "12")
        self.sizes = {}
        for field, foreseen, size in zip(fields, inferred, reported, strict=True):
            assert field["min"] <= size <= field["max"], f"{field} is {size}"
            assert foreseen in (size, field["max"]), f"{field} is not {foreseen}"
            self.sizes[field["name"]] = size
        return [
            as_result(piece(), buffer, self.sizes)
            for buffer in buffers
            if buffer["role"] != "input"
        ]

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


def as_array(value, buffer, sizes):
    """Python numbers take the buffer's type; an array must have it already. Adds to
    `sizes` what its shape tells."""
    dtype = DTYPES[buffer["dtype"]]
    array = value if hasattr(value, "dtype") else np.array(value, dtype)
    if buffer["role"] == "state" and array.ndim == len(buffer["shape"]) > 0:
        whole = np.full(math.prod(buffer["shape"]) * dtype.itemsize, JUNK, np.uint8)
        whole = whole.view(dtype).reshape(buffer["shape"])
        np.copyto(whole[tuple(map(slice, array.shape))], array, casting="no")
        array = whole
    shape = [
        sizes.setdefault(size, found) if isinstance(size, str) else size
        for size, found in zip(buffer["shape"], array.shape, strict=True)
    ]
    assert (array.dtype, list(array.shape)) == (dtype, shape), (
        f"{buffer} was given {array.dtype}{list(array.shape)}, with {sizes}"
    )
    return array


def encode_call(buffers, fields, values, sizes):
    """The runner's words for one call, and the pieces of its standard input."""
    given = [buffer for buffer in buffers if buffer["role"] != "output"]
    if isinstance(values, dict):
        values = [values[buffer["name"]] for buffer in given]
    sizes = dict(sizes)
    data = [
        as_array(value, buffer, sizes).tobytes()
        for value, buffer in zip(values, given, strict=True)
    ]
    specs = [f"{b['role'][0]}{len(raw)}" for b, raw in zip(given, data, strict=True)]
    names = [field["name"] for field in fields]
    for buffer in buffers[len(given) :]:
        fixed = math.prod(size for size in buffer["shape"] if size not in names)
        factors = [f"x{names.index(size)}" for size in buffer["shape"] if size in names]
        specs.append(f"o{fixed * DTYPES[buffer['dtype']].itemsize}{''.join(factors)}")
    struct = [sizes[f["name"]] if f["role"] == "input" else -1 for f in fields]
    return specs, [np.array(struct, np.int64).tobytes(), *data]


def as_result(data, buffer, sizes):
    """An output whose size follows from data had room for more."""
    dtype = DTYPES[buffer["dtype"]]
    shape = [sizes.get(size, size) for size in buffer["shape"]]
    used = math.prod(shape) * dtype.itemsize
    assert set(data[used:]) <= {JUNK}, f"a write fell past the end of {buffer}"
    return np.frombuffer(data[:used], dtype).reshape(shape)


def compile_model(source, folder, *flags, target="native"):
    """`source` is a path, a graphs.Graph, or a dictionary of the same form."""
    EVERY_TARGET[target].prepare()
    folder = Path(folder)
    if not isinstance(source, str | Path):
        source = save(source, folder / "model.json")
    result = gcomp(
        source, "-o", folder / "model.o", *EVERY_TARGET[target].flags, *flags
    )
    objects = [compile_runner(target).name, folder / "model.o"]
    command = link_program(folder / "runner", *objects, target=target)
    return Model(folder, command, result.stderr)
