"""Runs the program, with keywords for its options."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ._installation import find_program
from ._model import Model, load


class CompileError(RuntimeError):
    """gcomp refused the model or an option. The message is what it printed."""


def format_size(size: Any) -> str:
    """A number, or a pair of bounds."""
    return "..".join(map(str, size)) if isinstance(size, tuple | list) else str(size)


def format_item(option: str, name: str, value: Any, folder: Path) -> Iterator[str]:
    """The arguments for one item of a dictionary."""
    if isinstance(value, str | os.PathLike) and option != "entry":
        yield f"{name}={os.fspath(value)}"
    elif option == "entry":
        sizes = (f"{dim}={format_size(size)}" for dim, size in value.items())
        yield f"{name}:{','.join(sizes)}"
    elif option == "shape":
        yield f"{name}={','.join(map(format_size, value))}"
    elif option == "const":
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
            np.save(file, value, allow_pickle=False)
        yield f"{name}={file.name}"
    elif option in ("grad", "jacobian"):
        yield from (f"{name}={each}" for each in value)
    else:
        yield f"{name}={format_size(value)}"


def format_option(option: str, value: Any, folder: Path) -> list[str]:
    flag = ("-" if len(option) == 1 else "--") + option.replace("_", "-")
    if value is None or isinstance(value, bool):
        return [flag] if value else []
    if isinstance(value, Mapping):
        texts = [
            t for item in value.items() for t in format_item(option, *item, folder)
        ]
    elif isinstance(value, list | tuple):
        texts = [",".join(value)] if option == "cpu" else list(map(str, value))
    else:
        texts = [str(value)]
    return [word for text in texts for word in (flag, text)]


def find_model_file(
    source: Any, example: tuple[Any, ...], export: Mapping[str, Any], folder: Path
) -> Path:
    """Writes the model into `folder`, unless it is a file already."""
    path = folder / "model.onnx"
    # Whoever holds a module has imported torch.
    torch = sys.modules.get("torch")
    if torch and isinstance(source, torch.nn.Module):
        if not example and "kwargs" not in export:
            raise TypeError("a torch module needs example inputs after it")
        tensors = tuple(
            torch.tensor(x) if isinstance(x, np.ndarray) else x for x in example
        )
        torch.onnx.export(source, tensors, path, **{"verbose": False, **export})
    elif example or export:
        raise TypeError("only a torch module takes example inputs and export=")
    elif isinstance(source, str | os.PathLike):
        return Path(source)
    elif hasattr(source, "SerializeToString"):
        path.write_bytes(source.SerializeToString())
    else:
        raise TypeError(
            "expected a path, an onnx.ModelProto or a torch.nn.Module, "
            f"found {type(source).__name__}"
        )
    return path


def build(
    source: Any,
    path: str | os.PathLike[str],
    /,
    *example: Any,
    export: Mapping[str, Any] | None = None,
    **options: Any,
) -> None:
    """Does what `gcomp SOURCE -o PATH` does.

    `source` is a path, an `onnx.ModelProto`, or a `torch.nn.Module`, which is exported
    with the `example` inputs and the keywords in `export`. Other keywords are options
    of the command line: `dim={"seq": (1, 512)}` is `--dim seq=1..512`.
    """
    with tempfile.TemporaryDirectory(prefix="gcomp-") as temporary:
        folder = Path(temporary)
        command = [str(find_program()), "-o", os.fspath(path)]
        for option, value in options.items():
            command += format_option(option, value, folder)
        command += ["--", str(find_model_file(source, example, export or {}, folder))]
        result = subprocess.run(
            command, stderr=subprocess.PIPE, text=True, errors="replace"
        )
    if result.returncode != 0:
        ending = f"gcomp ended with status {result.returncode}"
        raise CompileError(result.stderr.strip() or ending)
    # Warnings, and the reports that were asked for.
    sys.stderr.write(result.stderr)


def compile(
    source: Any, /, *example: Any, threads: int = 1, seed: int = 0, **options: Any
) -> Model:
    """Compiles a model as `build` does, and loads it. Needs a C compiler to link."""
    with tempfile.TemporaryDirectory(prefix="gcomp-") as folder:
        library = Path(folder) / "model.so"
        build(source, library, *example, **options)
        return load(library, name=options.get("name"), threads=threads, seed=seed)
