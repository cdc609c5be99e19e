"""An input, output or state of an entry, and the arrays that fit it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Sizes = dict[str, int]


def find_dtype(element: str) -> np.dtype[Any]:
    """bf16, which NumPy lacks, is handled as its bits."""
    if element == "bool":
        return np.dtype(bool)
    if element == "bf16":
        return np.dtype(np.uint16)
    return np.dtype(f"{element[0]}{int(element[1:]) // 8}")


def format_shape(shape: tuple[int | str, ...]) -> str:
    return f"[{','.join(map(str, shape))}]"


def check_in_place(name: str, state: Array) -> None:
    """Calls would update a copy of any other array, and leave it as it is."""
    if not state.flags.carray:
        raise ValueError(
            f"state '{name}': expected an array that is C-contiguous, aligned and "
            "writable, as calls update it in place; assign its copy()"
        )


@dataclass(frozen=True, slots=True)
class Buffer:
    name: str
    role: str
    # Among the entry's C parameters.
    position: int
    # As gcomp writes it, such as "f32".
    element: str
    dtype: np.dtype[Any]
    # Holds the name of a size, or an expression of names, where that varies.
    shape: tuple[int | str, ...]
    # What a classifier's output stands for; else empty.
    labels: tuple[int | str, ...]

    @classmethod
    def from_info(cls, position: int, info: dict[str, Any]) -> "Buffer":
        return cls(
            info["name"],
            info["role"],
            position,
            info["dtype"],
            find_dtype(info["dtype"]),
            tuple(info["shape"]),
            tuple(info.get("labels", ())),
        )

    def __repr__(self) -> str:
        return f"{self.name}: {self.element}{format_shape(self.shape)}"

    def resolve_shape(self, sizes: Sizes) -> tuple[int, ...]:
        return tuple(sizes[n] if isinstance(n, str) else n for n in self.shape)

    def accept(self, value: Any, sizes: Sizes) -> Array:
        """`value` as an array that C can use, copied only if it has to be. Adds to
        `sizes` those that its shape gives."""
        if type(value) is np.ndarray and value.dtype is self.dtype:
            array = value
        else:
            array = self._convert(value)
        if array.shape != self.shape:
            self._read_sizes(array.shape, sizes)
        flags = array.flags
        if flags.carray or (
            self.role == "input" and flags.contiguous and flags.aligned
        ):
            return array
        if self.role == "state":
            check_in_place(self.name, array)
        return array.copy()

    def _convert(self, value: Any) -> Array:
        array = np.asarray(value)
        if self.element == "bf16" and array.dtype.name == "bfloat16":
            return array.view(self.dtype)
        if array.dtype == self.dtype:
            return array
        # Python's own numbers have no type to keep, but must not lose their kind.
        kinds = {"b": "b", "i": "biu", "u": "biu", "f": "biuf"}[self.dtype.kind]
        is_typed = hasattr(value, "dtype") or self.element == "bf16"
        if is_typed or (array.size and array.dtype.kind not in kinds):
            raise TypeError(
                f"{self.role} '{self.name}': expected {self.element}, found {array.dtype}"
            )
        converted = array.astype(self.dtype)
        if self.dtype.kind != "f" and (converted != array).any():
            raise ValueError(
                f"{self.role} '{self.name}': a value does not fit {self.element}"
            )
        return converted

    def _read_sizes(self, shape: tuple[int, ...], sizes: Sizes) -> None:
        known = [f"{n} is {sizes[n]}" for n in sizes if n in self.shape]
        if len(shape) != len(self.shape) or any(
            found != (sizes.setdefault(n, found) if isinstance(n, str) else n)
            for n, found in zip(self.shape, shape)
        ):
            raise ValueError(
                f"{self.role} '{self.name}': expected the shape "
                f"{', where '.join([format_shape(self.shape), *known])}, "
                f"found {format_shape(shape)}"
            )
