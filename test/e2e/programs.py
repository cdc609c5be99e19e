"""Builds and runs C programs around compiled models."""

from pathlib import Path

import numpy as np
from graphs import Graph, save
from harness import GCOMP, GRAPHS, ROOT, gcomp, link_program
from targets import EVERY_TARGET

PROGRAMS = Path(__file__).with_name("programs")
EXAMPLES = ROOT / "examples"
INCLUDE_DIR = GCOMP.parents[1] / "include" / "gcomp"
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]

MLP = [GRAPHS / "mlp.json", "--dim", "batch=1"]
MLP_MAIN = EXAMPLES / "mlp" / "main.c"
MLP_OUTPUT = "y = [5.5, 1, 0]\n"


def compile_object(folder, source, *flags, target="native", name="model"):
    """Writes NAME.o and NAME.h from a path or a Graph."""
    if isinstance(source, Graph):
        source = save(source, folder / f"{name}.json")
    gcomp(source, *flags, *EVERY_TARGET[target].flags, "-o", folder / f"{name}.o")
    return folder / f"{name}.o"


def link(folder, *arguments, target="native"):
    """Compiles and links C in `folder`, and gives the command that runs it."""
    includes = ["-I", folder, "-I", INCLUDE_DIR]
    return link_program(folder / "main", *includes, *arguments, target=target)


def write_weighted_model(folder, weight_name="w.npy", stem="model"):
    """The MLP, with its matrix in a file. Gives the path of the graph."""
    with (folder / weight_name).open("wb") as file:
        np.save(file, np.float32([[1, -1, 0.5], [2, 0, -3]]))
    g = Graph()
    x = g.input("x", "f32[1,2]")
    w = g.constant(type="f32[2,3]", file=weight_name)
    b = g.constant(np.float32([0.5, 2, 1]))
    g.output(g.relu(g.add(g.matmul(x, w), b), outputs="y"))
    return save(g, folder / f"{stem}.json")
