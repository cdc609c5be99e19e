"""The sizes that vary from call to call."""

import bisect
import re
from collections.abc import Iterable
from typing import Any

from ._buffer import Buffer, Sizes

TOKEN = re.compile(
    r"(?P<plain>\d+|(?:min|max)\(|[-+*(),])|(?P<divide>/)"
    r"|'(?P<quoted>(?:[^']|'')*)'|(?P<word>[^-+*/(),']+)"
)


class Expression:
    """An axis of an input that is not one size, such as `past+seq`."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.names: set[str] = set()
        # Only numbers, operators and quoted names get into the Python source.
        source = []
        for token in TOKEN.finditer(text):
            if token["plain"] or token["divide"]:
                source.append(token["plain"] or "//")
            else:
                name = token["word"] or token["quoted"].replace("''", "'")
                self.names.add(name)
                source.append(f"sizes[{name!r}]")
        self._code = compile(" ".join(source), text, "eval")

    def evaluate(self, sizes: Sizes) -> int:
        return int(eval(self._code, {"sizes": sizes}))

    def solve(self, sizes: Sizes, ranges: dict[str, tuple[int, int]]) -> None:
        """Adds the one name that `sizes` lacks, if only one value of it fits."""
        if len(unknown := self.names - sizes.keys()) != 1:
            return
        name, wanted = unknown.pop(), sizes[self.text]
        values = range(ranges[name][0], ranges[name][1] + 1)

        def evaluate_at(value: int) -> int:
            return self.evaluate(sizes | {name: value})

        first = bisect.bisect_left(values, wanted, key=evaluate_at)
        fitting = [n for n in values[first : first + 2] if evaluate_at(n) == wanted]
        if len(fitting) == 1:
            sizes[name] = fitting[0]


class SizeFields:
    """The struct of sizes that an entry takes."""

    def __init__(self, fields: list[dict[str, Any]], inputs: Iterable[Buffer]) -> None:
        self.bounds: Sizes = {field["name"]: field["max"] for field in fields}
        # Those that the caller gives. The call sets the others.
        self.ranges: dict[str, tuple[int, int]] = {
            f["name"]: (f["min"], f["max"]) for f in fields if f["role"] == "input"
        }
        self._expressions = [
            (buffer, Expression(size))
            for buffer in inputs
            for size in buffer.shape
            if isinstance(size, str) and size not in self.bounds
        ]

    def settle(self, found: Sizes) -> Sizes:
        """Checks what the inputs' axes and the keywords gave. Gives every field in
        order, with the bounds of those that the call sets."""
        for _, expression in self._expressions:
            expression.solve(found, self.ranges)
        for name, (low, high) in self.ranges.items():
            if name not in found:
                raise TypeError(f"the inputs settle no size '{name}'; add {name}=N")
            if not low <= found[name] <= high:
                raise ValueError(
                    f"size '{name}': expected {low} to {high}, found {found[name]}"
                )
        for buffer, expression in self._expressions:
            if (length := expression.evaluate(found)) != found[expression.text]:
                raise ValueError(
                    f"input '{buffer.name}': expected {length} for {expression.text}, "
                    f"found {found[expression.text]}"
                )
        return {name: found.get(name, bound) for name, bound in self.bounds.items()}
