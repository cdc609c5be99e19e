"""A compiled model, and calls of its entries."""

import ctypes
import math
import operator
import os
import re
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ._buffer import Array, Buffer, Sizes, check_in_place
from ._library import Frame, Library
from ._sizes import SizeFields

# The bytes that take about as long to copy as an address takes to find.
MAX_COPIED = 8192

view_bytes: Callable[[Any], Any] = (ctypes.c_char * 0).from_buffer


def address_of(array: Array) -> int:
    try:
        # Three times as quick as `array.ctypes`, but not for one that is read-only.
        return ctypes.addressof(view_bytes(array))
    except TypeError:
        return array.ctypes.data


def check_apart(buffers: Sequence[Buffer], arrays: Sequence[Array]) -> None:
    """A call writes to its states, so they must overlap nothing else."""
    starts = [address_of(array) for array in arrays]
    # The spans that have begun, and not yet ended.
    spans: list[tuple[int, Buffer]] = []
    for i in sorted(range(len(arrays)), key=starts.__getitem__):
        if not arrays[i].size:
            continue
        spans = [(end, buffer) for end, buffer in spans if end > starts[i]]
        for _, other in spans:
            if "state" in (other.role, buffers[i].role):
                raise ValueError(f"'{other.name}' and '{buffers[i].name}' share memory")
        spans.append((starts[i] + arrays[i].nbytes, buffers[i]))


class Entry:
    """One function of a model. Call it with its inputs, by position or by name."""

    def __init__(
        self, library: Library, number: int, state: dict[str, Any], seed: int
    ) -> None:
        info = library.info["entries"][number]
        buffers = [Buffer.from_info(*pair) for pair in enumerate(info["buffers"])]
        self.name: str = info["name"]
        self.inputs = tuple(b for b in buffers if b.role == "input")
        self.outputs = tuple(b for b in buffers if b.role == "output")
        self.states = tuple(b for b in buffers if b.role == "state")
        self._fields = SizeFields(info.get("sizes", []), self.inputs)
        # The least and the most of each size that a call gives.
        self.sizes = dict(self._fields.ranges)
        self._sizes_position = len(buffers) - 1
        self._library, self._number = library, number
        self._state, self._seed = state, seed

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, b)) for b in (self.inputs, self.outputs))
        return f"{self.name}({inputs}) -> ({outputs})"

    def __call__(self, /, *inputs: Any, **named: Any) -> Any:
        """Gives one output as an array, and any other number as a tuple."""
        return self._run(inputs, named)

    def _run(self, inputs: Sequence[Any], named: dict[str, Any]) -> Any:
        sizes: Sizes = {}
        if named or len(inputs) != len(self.inputs):
            inputs = self._bind(inputs, named, sizes)
        library = self._library
        try:
            frame = library.idle_frames.pop()
        except IndexError:
            frame = library.create_frame()
        try:
            pointers = frame.pointers
            # Keeps copies alive for as long as C reads them.
            given = []
            for buffer, value in zip(self.inputs, inputs):
                array = buffer.accept(value, sizes)
                pointers[buffer.position] = address_of(array)
                given.append(array)
            if self.states:
                states = self._prepare_states(given)
                for buffer, array in zip(self.states, states):
                    pointers[buffer.position] = address_of(array)
            if self._fields.bounds:
                sizes = self._fields.settle(sizes)
                struct = (ctypes.c_int64 * len(sizes))(*sizes.values())
                pointers[self._sizes_position] = ctypes.addressof(struct)
            outputs = []
            for buffer in self.outputs:
                shape: Any = buffer.resolve_shape(sizes) if sizes else buffer.shape
                array = np.empty(shape, buffer.dtype)
                pointers[buffer.position] = address_of(array)
                outputs.append(array)
            status = library.call(
                self._number, pointers, frame.workspace, library.context
            )
            if status:
                raise library.describe_failure(self.name, status, frame)
        finally:
            library.idle_frames.append(frame)
        if len(sizes) > len(self.sizes):
            # The outputs had room for the bounds of sizes that the call has set.
            sizes = dict(zip(sizes, struct))
            for buffer, array in zip(self.outputs, outputs):
                array.resize(buffer.resolve_shape(sizes), refcheck=False)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def _bind(
        self, inputs: Sequence[Any], named: dict[str, Any], sizes: Sizes
    ) -> list[Any]:
        """All inputs in order. Other keywords go to `sizes`."""
        if len(inputs) > len(self.inputs):
            raise TypeError(f"{self} was given {len(inputs)} inputs")
        rest = [buffer.name for buffer in self.inputs[len(inputs) :]]
        for name, value in named.items():
            if name in rest:
                continue
            if name not in self.sizes:
                is_input = any(buffer.name == name for buffer in self.inputs)
                fault = "twice" if is_input else "but has no such input"
                raise TypeError(f"{self} was given '{name}' {fault}")
            sizes[name] = operator.index(value)
        for name in rest:
            if name not in named:
                raise TypeError(f"{self} was not given '{name}'")
        return [*inputs, *(named[name] for name in rest)]

    def _start_state(self, buffer: Buffer) -> Array:
        array = np.zeros(buffer.resolve_shape({}), buffer.dtype)
        if re.fullmatch(r"random_*: u64\[2\]", repr(buffer)):
            array[0] = self._seed
        return array

    def _prepare_states(self, inputs: list[Array]) -> list[Array]:
        for buffer in self.states:
            self._state[buffer.name] = (
                buffer.accept(self._state[buffer.name], {})
                if buffer.name in self._state
                else self._start_state(buffer)
            )
        states = [self._state[buffer.name] for buffer in self.states]
        check_apart(self.inputs + self.states, inputs + states)
        return states


class SmallEntry(Entry):
    """Has fixed shapes, no state and few bytes, which it copies to and from buffers
    of its own. That takes Python less time than to find the addresses of arrays."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._idle: list[tuple[Frame, list[Array], list[Array]]] = []

    def is_suitable(self) -> bool:
        if self.states or self._fields.bounds:
            return False
        return all(
            math.prod(buffer.resolve_shape({})) * buffer.dtype.itemsize <= MAX_COPIED
            for buffer in self.inputs + self.outputs
        )

    def _create_buffers(self) -> tuple[Frame, list[Array], list[Array]]:
        frame, arrays = self._library.create_frame(), []
        for buffer in self.inputs + self.outputs:
            arrays.append(np.empty(buffer.resolve_shape({}), buffer.dtype))
            frame.pointers[buffer.position] = address_of(arrays[-1])
        return frame, arrays[: len(self.inputs)], arrays[len(self.inputs) :]

    def _run(self, inputs: Sequence[Any], named: dict[str, Any]) -> Any:
        if named or len(inputs) != len(self.inputs):
            inputs = self._bind(inputs, named, {})
        try:
            frame, copies, outputs = taken = self._idle.pop()
        except IndexError:
            frame, copies, outputs = taken = self._create_buffers()
        for i, buffer in enumerate(self.inputs):
            x = inputs[i]
            is_array = type(x) is np.ndarray
            if not (is_array and x.dtype is buffer.dtype and x.shape == buffer.shape):
                x = buffer.accept(x, {})
            copies[i][...] = x
        library = self._library
        status = library.call(
            self._number, frame.pointers, frame.workspace, library.context
        )
        if status:
            raise library.describe_failure(self.name, status, frame)
        if len(outputs) == 1:
            result: Any = outputs[0].copy()
        else:
            result = tuple(output.copy() for output in outputs)
        self._idle.append(taken)
        return result


def create_entry(*arguments: Any) -> Entry:
    entry = SmallEntry(*arguments)
    return entry if entry.is_suitable() else Entry(*arguments)


class State(MutableMapping[str, Any]):
    """Lets into `arrays` only what calls will find there and update in place."""

    def __init__(self, names: Sequence[str], arrays: dict[str, Any]) -> None:
        self._names, self._arrays = dict.fromkeys(names), arrays

    def __setitem__(self, name: str, value: Any) -> None:
        if name not in self._names:
            known = ", ".join(self._names) or "none"
            raise KeyError(f"there is no state {name!r}; the model has {known}")
        check_in_place(name, np.asarray(value))
        self._arrays[name] = value

    def __getitem__(self, name: str) -> Any:
        return self._arrays[name]

    def __delitem__(self, name: str) -> None:
        del self._arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def __repr__(self) -> str:
        return repr(self._arrays)


class Model:
    """What `compile` and `load` give. Calling it calls its first entry."""

    def __init__(self, library: Library, seed: int) -> None:
        self.info = library.info
        arrays: dict[str, Any] = {}
        entries = [
            create_entry(library, number, arrays, seed)
            for number in range(len(self.info["entries"]))
        ]
        self.entries = {entry.name: entry for entry in entries}
        self._first = entries[0]
        self._state = State([b.name for e in entries for b in e.states], arrays)

    @property
    def state(self) -> MutableMapping[str, Any]:
        """The arrays that calls of all entries update in place, by name. One that is
        missing starts at zero, so `state.clear()` starts again."""
        return self._state

    def __repr__(self) -> str:
        return f"<gcomp.Model {'; '.join(map(repr, self.entries.values()))}>"

    def __call__(self, /, *inputs: Any, **named: Any) -> Any:
        return self._first._run(inputs, named)


def load(
    path: str | os.PathLike[str],
    *,
    name: str | None = None,
    threads: int = 1,
    seed: int = 0,
) -> Model:
    """Loads a shared library that gcomp wrote. `name` is its --name, if it had one."""
    path = Path(path)
    if name is None:
        name = re.sub(r"^(?=\d)|\W", "_", path.stem, flags=re.ASCII)
    return Model(Library(path, name, threads), seed)
