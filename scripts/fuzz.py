"""Runs the libFuzzer programs side by side; `./dev fuzz` calls it.

Each reader has a folder in build/fuzz, with its corpus, its log, and any input
that made it fail. `build/bin/gcomp-fuzz-READER FILE` runs one input again.
"""

import argparse
import io
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx
import safetensors.numpy
from onnx.backend.test.loader import load_model_tests

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
MAX_INPUT_BYTES = 6000
# Folding constants up to its budget takes 2 s, and 20 times that instrumented.
LIMITS = [f"-max_len={MAX_INPUT_BYTES}", "-timeout=120", "-rss_limit_mb=2048"]


def split_cases(folder: Path) -> Iterator[bytes]:
    """The files inside lit tests, without their comments."""
    for test in sorted(folder.glob("*.test")):
        for case in re.split(rb"//--- .*\n", test.read_bytes())[1:]:
            yield re.sub(rb"// CHECK.*\n", b"", case)


def json_seeds() -> Iterator[bytes]:
    yield from (path.read_bytes() for path in (ROOT / "test/graphs").glob("*.json"))
    yield from split_cases(ROOT / "test/Import/JSON")
    yield (ROOT / "test/graphs/mlp.json").read_text().encode("utf-16")
    program = (
        "import json; from random_graphs.case import generate\n"
        "for seed in range(600): print(json.dumps(generate(seed)[0].document))"
    )
    command = [sys.executable, "-c", program]
    yield from subprocess.check_output(command, cwd=ROOT / "test/e2e").splitlines()


def text_seeds() -> Iterator[bytes]:
    yield from split_cases(ROOT / "test/Import/Text")
    for path in sorted((ROOT / "test").rglob("*.mlir")):
        for case in path.read_bytes().split(b"// -----"):
            yield re.sub(rb" *//.*\n", b"", case)


def onnx_seeds() -> Iterator[bytes]:
    for number, test in enumerate(load_model_tests(kind="node")):
        assert test.model and test.data_sets
        model, inputs = test.model, test.data_sets[0][0]
        # With its integer inputs as constants, a model gets past its shapes.
        for declared, value in list(zip(model.graph.input, inputs))[1:]:
            if isinstance(value, np.ndarray | np.generic) and value.dtype == np.int64:
                tensor = onnx.numpy_helper.from_array(np.asarray(value), declared.name)
                model.graph.initializer.append(tensor)
        form = "json" if number % 20 == 0 else "protobuf"
        yield onnx.serialization.registry.get(form).serialize_proto(model)


def npy_seeds() -> Iterator[bytes]:
    for dtype in ["<f4", ">f8", "<f2", ">i2", "u1", "?", "V2"]:
        for version, shape in enumerate([(), (2, 3), (2, 1, 2)], 1):
            stream = io.BytesIO()
            np.lib.format.write_array(stream, np.zeros(shape, dtype, "F"), (version, 0))
            yield stream.getvalue()


def safetensors_seeds() -> Iterator[bytes]:
    for dtype in ["f4", "f2", "i8", "u1", "?"]:
        tensors = {"weight": np.ones((2, 3), dtype), "bias": np.ones((), dtype)}
        yield safetensors.numpy.save(tensors, {"format": "np"})


SEEDS: dict[str, Callable[[], Iterator[bytes]]] = {
    "json": json_seeds,
    "text": text_seeds,
    "onnx": onnx_seeds,
    "npy": npy_seeds,
    "safetensors": safetensors_seeds,
}


def start(reader: str, seconds: int) -> subprocess.Popen[bytes]:
    folder = BUILD / "fuzz" / reader
    if not (folder / "corpus").exists():
        seeds = [seed for seed in SEEDS[reader]() if len(seed) <= MAX_INPUT_BYTES]
        (folder / "corpus").mkdir(parents=True)
        for number, seed in enumerate(seeds):
            (folder / "corpus" / f"seed-{number}").write_bytes(seed)
    # The prebuilt LLVM and protobuf do not keep ASan's notes on memory up to date.
    options = "allow_user_poisoning=0:detect_container_overflow=0:quarantine_size_mb=32"
    program = BUILD / "bin" / f"gcomp-fuzz-{reader}"
    with open(folder / "log", "wb") as log:
        return subprocess.Popen(
            [program, f"-max_total_time={seconds}", *LIMITS, "corpus"],
            cwd=folder,
            env=os.environ | {"ASAN_OPTIONS": options},
            stderr=log,
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("readers", nargs="*", help=f"of {', '.join(SEEDS)}")
    args = parser.parse_args()
    if unknown := set(args.readers) - set(SEEDS):
        parser.error(f"no such reader: {', '.join(unknown)}")
    runs = {reader: start(reader, args.seconds) for reader in args.readers or SEEDS}
    for reader, process in runs.items():
        log = BUILD / "fuzz" / reader / "log"
        failed = process.wait() != 0
        last = log.read_text(errors="replace").splitlines()[-1]
        print(f"{reader}: {f'FAILED, see {log}' if failed else last}")
    return int(any(process.returncode for process in runs.values()))


if __name__ == "__main__":
    sys.exit(main())
