"""Compares gcomp's derivatives of exported models with PyTorch's autograd.

Needs torch, torchvision and onnx. Weights and inputs are seeded.
"""

import argparse
import ctypes
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
import torchvision
from torch import nn

# Of the largest magnitude in PyTorch's result.
TOLERANCE = 1e-4
# How near 0, as a share of its layer's largest magnitude, rounding may leave a
# ReLU's input on either side.
KINK_WIDTH = 1e-5


class Case(NamedTuple):
    build: Callable[[], Any]
    shape: tuple[int, ...]
    jacobian: bool = False
    dtype: Any = torch.float32


def mlp(sizes: list[int], activation: Callable[[], Any]) -> Any:
    layers = []
    for inputs, outputs in zip(sizes, sizes[1:], strict=False):
        layers += [nn.Linear(inputs, outputs), activation()]
    return nn.Sequential(*layers[:-1])


def policy() -> Any:
    return mlp([48, 256, 128, 64, 12], nn.ELU)


def lstm() -> Any:
    model = nn.Sequential(nn.LSTM(8, 32), nn.Linear(32, 1))
    model[0].register_forward_hook(lambda _module, _inputs, result: result[0])
    return model


def encoder() -> Any:
    """With a head, as the sum of a layer norm's output hardly varies."""
    layer = nn.TransformerEncoderLayer(128, 4, 512, 0, "gelu", batch_first=True)
    layers = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
    return nn.Sequential(layers, nn.Linear(128, 3))


FORCES, ATOMS, SPECIES = "forces", range(2, 201), 4


class Potential(nn.Module):  # type: ignore[misc]
    """After SchNet: atoms exchange messages, which are filtered by their distance."""

    CUTOFF, WIDTH, BASIS = 5.0, 32, 16

    def __init__(self) -> None:
        super().__init__()
        width = self.WIDTH
        self.embed = nn.Embedding(SPECIES, width)
        self.filters = nn.ModuleList(
            mlp([self.BASIS, width, width], nn.SiLU) for _ in "12"
        )
        self.updates = nn.ModuleList(mlp([width, width, width], nn.SiLU) for _ in "12")
        self.energy = mlp([width, width, 1], nn.SiLU)

    def forward(self, x: Any, species: Any) -> Any:
        index = torch.arange(x.shape[0])
        others = index[:, None] != index
        squares = (x[:, None] - x).square().sum(-1)
        r = torch.where(others, squares, 1.0).sqrt()
        fade = (torch.cos(r * torch.pi / self.CUTOFF) + 1) * (
            others & (r < self.CUTOFF)
        )
        centres = torch.linspace(0, self.CUTOFF, self.BASIS)
        basis = torch.exp(-4 * (r[..., None] - centres).square())
        h = self.embed(species)
        for weigh, update in zip(self.filters, self.updates, strict=True):
            h = h + update((weigh(basis) * fade[..., None] * h).sum(1) / 8)
        return self.energy(h).sum()


CASES = {
    "policy": Case(policy, (1, 48)),
    "policy-jacobian": Case(policy, (1, 48), jacobian=True),
    "mlp": Case(lambda: mlp([784, 512, 256, 10], nn.ReLU), (256, 784)),
    "lstm": Case(lstm, (512, 1, 8)),
    "resnet18": Case(torchvision.models.resnet18, (1, 3, 224, 224)),
    "resnet18-f64": Case(
        torchvision.models.resnet18, (1, 3, 224, 224), dtype=torch.float64
    ),
    "encoder": Case(encoder, (1, 64, 128)),
}


def adopt_relu_sides(model: Any, outputs: list[Any], flips: list[int]) -> None:
    """Makes each ReLU of `model` pass what it passed in `outputs`.

    Among millions of ReLU inputs, one may be within rounding of 0. The gradient
    jumps there, so two correct results differ unless both take the same side.
    """

    def gate(_module: Any, inputs: tuple[Any], _result: Any) -> Any:
        x, passed = inputs[0], torch.from_numpy(outputs.pop(0) > 0)
        flipped = x[passed != (x > 0)]
        if (flipped.abs() > KINK_WIDTH * x.abs().max()).any():
            sys.exit("a ReLU took the wrong side, by more than rounding")
        flips.append(len(flipped))
        return x * passed

    for module in model.modules():
        if isinstance(module, nn.ReLU):
            module.inplace = False
            module.register_forward_hook(gate)


def differentiate_both(
    model: Any, x: Any, path: Path, gcomp: str, folder: Path, jacobian: bool = False
) -> tuple[Any, Any, int]:
    """gcomp's derivative of the export at `path`, PyTorch's of `model`, and how
    many ReLU inputs fell on different sides of 0. Leaves hooks on `model`.
    """
    np.save(folder / "x.npy", x.detach().numpy())

    # Each ReLU's result becomes an output of a copy, under a plain name.
    graph = onnx.load(path)
    relus = [node.output[0] for node in graph.graph.node if node.op_type == "Relu"]
    command = [gcomp, "run", "-", "--input", f"x={folder / 'x.npy'}", "--output=y"]
    for i, relu in enumerate(relus):
        graph.graph.node.append(onnx.helper.make_node("Identity", [relu], [f"relu{i}"]))
        command.append(f"--output=relu{i}")
    command += ["--jacobian" if jacobian else "--grad", "y=x", f"--save={folder}"]
    subprocess.run(
        command, input=graph.SerializeToString(), check=True, stdout=subprocess.DEVNULL
    )

    flips: list[int] = []
    outputs = [np.load(folder / f"relu{i}.npy") for i in range(len(relus))]
    adopt_relu_sides(model, outputs, flips)
    if jacobian:
        found = np.load(folder / "jy_dx.npy")
        expected = torch.autograd.functional.jacobian(model, x).numpy()
    else:
        found = np.load(folder / "dy_dx.npy")
        expected = torch.autograd.grad(model(x).sum(), x)[0].numpy()
    return found, expected, sum(flips)


def report(name: str, error: float, note: str = "") -> bool:
    passed = bool(error <= TOLERANCE)
    print(f"{name:16} {error:.1e} {'ok' if passed else 'FAILED'}{note}")
    return passed


def check(name: str, gcomp: str, folder: Path) -> bool:
    case = CASES[name]
    torch.manual_seed(0)
    model = case.build().eval().to(case.dtype)
    x = torch.randn(case.shape).to(case.dtype).requires_grad_()
    path = folder / "model.onnx"
    torch.onnx.export(
        model, (x,), path, input_names=["x"], output_names=["y"], dynamo=False
    )
    found, expected, flips = differentiate_both(
        model, x, path, gcomp, folder, case.jacobian
    )
    error = np.abs(found - expected).max() / np.abs(expected).max()
    note = f" ({flips} ReLU input(s) within rounding of 0)" if flips else ""
    return report(name, error if found.shape == expected.shape else np.inf, note)


def check_forces(gcomp: str, folder: Path) -> bool:
    """One object gives the forces on every number of atoms in its range."""
    torch.manual_seed(0)
    model, path = Potential().eval(), folder / "model.onnx"
    torch.onnx.export(
        model,
        (torch.randn(5, 3), torch.zeros(5, dtype=torch.int64)),
        path,
        input_names=["x", "species"],
        output_names=["y"],
        dynamic_axes={"x": {0: "atoms"}, "species": {0: "atoms"}},
        dynamo=False,
    )
    flags = ["--dim", f"atoms={ATOMS[0]}..{ATOMS[-1]}", "--grad", "y=x"]
    subprocess.run([gcomp, path, *flags, "-o", folder / "model.so"], check=True)
    library = ctypes.CDLL(str((folder / "model.so").resolve()))
    library.model_workspace_size.restype = ctypes.c_size_t
    workspace = torch.full([library.model_workspace_size(1)], 255, dtype=torch.uint8)

    errors = []
    for atoms in [ATOMS[-1], *ATOMS]:
        x = (torch.rand(atoms, 3) * 1.5 * atoms ** (1 / 3)).requires_grad_()
        species, found = torch.randint(SPECIES, [atoms]), torch.zeros(atoms, 3)
        buffers = [x, species, torch.zeros(1), found, torch.tensor([atoms]), workspace]
        if library.model_run(*(ctypes.c_void_p(b.data_ptr()) for b in buffers), None):
            sys.exit(f"the potential failed on {atoms} atoms")
        (expected,) = torch.autograd.grad(model(x, species), x)
        errors.append((found - expected).abs().max() / expected.abs().max())
    return report(FORCES, float(np.max(errors)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"default: {' '.join(CASES)} {FORCES}")
    parser.add_argument("--gcomp", default="gcomp", help="the compiler to check")
    parser.add_argument("--keep", type=Path, help="a folder for the exported models")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)

    passed = True
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.cases or [*CASES, FORCES]:
            folder = (options.keep or Path(scratch)) / name
            folder.mkdir(parents=True, exist_ok=True)
            if name == FORCES:
                passed &= check_forces(options.gcomp, folder)
            else:
                passed &= check(name, options.gcomp, folder)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
