"""Compiles real networks, as both of PyTorch's exporters write them, and compares
the results with PyTorch's; likewise for classical models, and for models whose sizes
vary: ./dev models [NAME...]
"""

import argparse
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import classical
import numpy as np
import torch
import varying
from networks import PRETRAINED, SEEDED, Network

HERE = Path(__file__).resolve().parent
GCOMP = Path(os.environ.get("GCOMP_BUILD_DIR", HERE.parents[1] / "build")) / "bin/gcomp"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "gcomp/exports"
NETWORKS = PRETRAINED | SEEDED
EXPORTERS = ["torchscript", "dynamo"]
# Of the largest magnitude in each output.
TOLERANCE = 1e-4


def wrap(network: Network) -> Any:
    module: Any = torch.nn.Module()
    module.parts = network.parts
    module.forward = lambda *inputs: network.forward(module.parts, *inputs)
    return module.eval()


def export(name: str, exporter: str, folder: Path) -> None:
    """Writes model.onnx, and each input and expected output as .npy."""
    torch.manual_seed(0)
    network = NETWORKS[name]()
    module, inputs = wrap(network), tuple(network.inputs.values())
    with torch.no_grad():
        results = module(*inputs)
    results = results if isinstance(results, tuple) else (results,)
    outputs = {f"output{i}": result for i, result in enumerate(results)}
    for kind, tensors in [("inputs", network.inputs), ("expected", outputs)]:
        (folder / kind).mkdir()
        for key, tensor in tensors.items():
            np.save(folder / kind / f"{key}.npy", tensor.numpy())

    options: dict[str, Any] = {"dynamo": exporter == "dynamo"}
    if exporter == "torchscript":
        options["dynamic_axes"] = network.open_axes
    elif network.open_axes:
        options["dynamic_shapes"] = (tuple(map(network.open_axes.get, network.inputs)),)
    torch.onnx.export(
        module,
        inputs,
        folder / "model.onnx",
        input_names=list(network.inputs),
        output_names=list(outputs),
        verbose=False,
        **options,
    )


def find_export(name: str, exporter: str) -> Path:
    """The folder of an export, which is made once for each version of its recipe."""
    recipe = (HERE / "networks.py").read_text() + torch.__version__
    stamp = hashlib.sha256(recipe.encode()).hexdigest()
    folder = CACHE / f"{name}-{exporter}"
    marker = folder / "complete"
    if not marker.exists() or marker.read_text() != stamp:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        export(name, exporter, folder)
        marker.write_text(stamp)
    return folder


def measure_error(folder: Path, flags: list[str]) -> float:
    """The largest error of any output, relative to that output's magnitude."""
    with tempfile.TemporaryDirectory() as results:
        command = [str(GCOMP), "run", str(folder / "model.onnx"), "--save", results]
        for path in (folder / "inputs").glob("*.npy"):
            shape = ",".join(map(str, np.load(path).shape))
            command += ["--input", f"{path.stem}={path}"]
            command += ["--shape", f"{path.stem}={shape}"]
        subprocess.run(command + flags, check=True, stdout=subprocess.DEVNULL)
        errors = []
        for path in (folder / "expected").glob("*.npy"):
            expected, actual = np.load(path), np.load(Path(results) / path.name)
            if actual.shape != expected.shape:
                return float("inf")
            errors.append(np.abs(actual - expected).max() / np.abs(expected).max())
    return float(np.max(errors))


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev models", description=__doc__)
    known = [*NETWORKS, *varying.RECIPES, *classical.RECIPES]
    parser.add_argument("names", nargs="*", help=f"default: {' '.join(known)}")
    parser.add_argument("--exporter", choices=EXPORTERS, help="default: both")
    parser.add_argument("--flags", default="", help="for gcomp: --flags=-O0")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(known):
        parser.error(f"no such model: {' '.join(sorted(unknown))}")

    failures = 0
    flags = arguments.flags.split()
    for name in arguments.names or known:
        exporters = [arguments.exporter] if arguments.exporter else EXPORTERS
        for exporter in exporters if name in NETWORKS else ["default"]:
            try:
                if name in NETWORKS:
                    error = measure_error(find_export(name, exporter), flags)
                    passed, detail = error <= TOLERANCE, f"error {error:.1e}"
                elif name in varying.RECIPES:
                    error = varying.check(name, GCOMP, flags)
                    passed, detail = error <= TOLERANCE, f"error {error:.1e}"
                else:
                    passed, detail = classical.check(name, GCOMP, flags)
            except (subprocess.CalledProcessError, RuntimeError) as cause:
                passed, detail = False, str(cause)
            failures += not passed
            verdict = "ok" if passed else "FAILED"
            print(f"{name:20} {exporter:12} {verdict:7} {detail}", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
