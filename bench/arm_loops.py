"""Estimates the share of an ARM core's peak that inner loops reach: ./dev mca

llvm-mca runs a product's busiest loop on its model of the core, in which every load
hits the cache. The peak is what the loop's multiplications alone would take.
"""

import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
from runners import GCOMP

MCA = "/usr/lib/llvm-22/bin/llvm-mca"
# LLVM takes a Cortex-A76 for an A57. The Neoverse N1 is that core, and has a model.
CPUS = ["cortex-a76", "neoverse-n1", "neoverse-v1"]
MULTIPLY = re.compile(r"^\s+(fmla|sdot|smmla)\s.*\n", re.M)
ITERATIONS = 200
# The type and shape of the input, the op, and the shape of its weights.
LAYERS = {
    "MatMul 128 x 384 x 1536": ("float[128,384]", "MatMul", (384, 1536)),
    "MatMul 1 x 1024 x 1024": ("float[1,1024]", "MatMul", (1024, 1024)),
    "Conv 3 x 3, 128 channels": ("float[1,128,30,30]", "Conv", (128, 128, 3, 3)),
    "MatMulInteger 128 x 384 x 1536": ("uint8[128,384]", "MatMulInteger", (384, 1536)),
}


def write_layer(path: Path, source: str, op: str, shape: tuple[int, ...]) -> None:
    header = '<ir_version: 10, opset_import: ["" : 21]>'
    model = onnx.parser.parse_model(
        f"{header} g ({source} x) => (y) {{y = {op}(x, w)}}"
    )
    weights = np.random.default_rng(0).integers(-127, 128, shape)
    typed = weights.astype("f4" if source.startswith("float") else "i1")
    model.graph.initializer.append(onnx.numpy_helper.from_array(typed, "w"))
    onnx.save(model, path)


def find_busiest_loop(model: Path, cpu: str) -> str:
    flags = ["--target", "aarch64-linux-gnu", "--cpu", cpu, "--emit", "asm", "-o", "-"]
    assembly = subprocess.check_output([GCOMP, model, *flags], text=True)
    pattern = r"^(\.LBB\w+):.*\n((?:[^.\n].*\n)*?\s.*\1\n)"
    products = re.findall(r"^model\.matmul\w*:.*?\.cfi_endproc", assembly, re.M | re.S)
    loops = [body for _, body in re.findall(pattern, "\n".join(products), re.M)]
    return str(max(loops, key=lambda loop: len(MULTIPLY.findall(loop))))


def simulate(code: str, cpu: str, figure: str) -> float:
    command = [MCA, "-mtriple=aarch64", f"-mcpu={cpu}", f"-iterations={ITERATIONS}"]
    report = subprocess.check_output(command, input=code, text=True)
    return float(re.findall(rf"{figure}:\s+([\d.]+)", report)[0])


def estimate(model: Path, cpu: str) -> str:
    loop = find_busiest_loop(model, cpu)
    products = list(MULTIPLY.finditer(loop))
    peak = simulate("".join(line[0] for line in products), cpu, "Block RThroughput")
    cycles = simulate(loop, cpu, "Total Cycles") / ITERATIONS
    return f"{peak / cycles:.0%} (`{products[0][1]}`)"


def main() -> None:
    print(f"| Layer | {' | '.join(CPUS)} |\n| --- |{' ---: |' * len(CPUS)}")
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "layer.onnx"
        for title, layer in LAYERS.items():
            write_layer(model, *layer)
            print(f"| {title} | {' | '.join(estimate(model, cpu) for cpu in CPUS)} |")


if __name__ == "__main__":
    main()
