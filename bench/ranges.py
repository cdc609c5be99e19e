"""Models whose sizes vary: one object each, called at several sizes. ONNX Runtime
gets the same file, with its dimensions open."""

import statistics
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import onnx
from cases import Case
from report import duration, size, table
from runners import Gcomp, OnnxRuntime
from suites import PAIRS_PER_ROUND, REFERENCE, TOLERANCE, error_of
from timing import measure, paired_ratio
from workloads import ROOT, load_module


class Rows(NamedTuple):
    title: str
    sizes: list[tuple[int, ...]]
    # The position of the output that is checked.
    output: int = 0


# By the name of a recipe of `./dev models`.
ROWS = {
    "minilm-sizes": Rows(
        "MiniLM-L6, {} x {}", [(1, 8), (1, 23), (1, 200), (1, 512), (5, 41)]
    ),
    # Its scores, since boxes whose scores differ by rounding may trade places.
    "ssdlite": Rows(
        "SSDlite with post-processing, {} x {}", [(320, 320), (480, 640)], 1
    ),
    "whisper-with-past": Rows("Whisper tiny, one token after {}", [(4,), (200,)]),
    "piper": Rows("Piper, {} phonemes", [(23,), (100,)]),
}


def make_case(recipe: Any, path: Path, sizes: tuple[int, ...], output: int) -> Case:
    inputs = recipe.make_inputs(*sizes)
    named = {
        dim.dim_param: length
        for declared in onnx.load(path).graph.input
        for dim, length in zip(
            declared.type.tensor_type.shape.dim,
            inputs[declared.name].shape,
            strict=True,
        )
    }
    return Case(path, inputs, recipe.flags, named, output)


def describe_error(ours: Gcomp, peer: OnnxRuntime, case: Case) -> str:
    """Some inputs magnify rounding so much that the peer misses the tolerance against
    its own unoptimised run. gcomp then has to be closer to it than that."""
    error = error_of(ours, peer)
    if error <= TOLERANCE:
        return f"{error:.0e}"
    own = error_of(OnnxRuntime(case, 1, optimize=False), peer)
    if not error <= own:
        raise RuntimeError(f"gcomp is off by {error:.1e} of the largest magnitude")
    return f"{error:.0e} (its own: {own:.0e})"


def compare_bounds(case: Case, wide: Gcomp, rounds: int) -> str:
    """Time should follow the size of a call, not the bound."""
    flags = [flag.replace("1..512", "1..64") for flag in case.flags]
    narrow = Gcomp(replace(case, flags=flags), 1)
    wide.bind(case)
    ratio = paired_ratio(wide, narrow, rounds * PAIRS_PER_ROUND).median
    return f" At 1 x 23, a bound of 512 takes {ratio:.2f} times as long as one of 64."


def time_recipe(name: str, recipe: Any, path: Path, rounds: int) -> str:
    rows = ROWS[name]
    cases = {sizes: make_case(recipe, path, sizes, rows.output) for sizes in rows.sizes}
    ours = Gcomp(cases[rows.sizes[0]], 1)
    lines, ratios = [], []
    for sizes, case in cases.items():
        ours.bind(case)
        peer = OnnxRuntime(case, 1)
        error = describe_error(ours, peer, case)
        timings = measure({"gcomp": ours, REFERENCE: peer}, rounds)
        ratios.append(timings[REFERENCE].median / timings["gcomp"].median)
        times = map(duration, timings.values())
        lines.append(
            [rows.title.format(*sizes), *times, f"**{ratios[-1]:.2f}**", error]
        )
    assert ours.compile_cost
    summary = (
        f"Geometric mean {statistics.geometric_mean(ratios):.2f}. It compiles in "
        f"{ours.compile_cost.seconds:.1f} s, with a workspace of "
        f"{size(ours.workspace.nbytes)}."
    )
    if name == "minilm-sizes":
        summary += compare_bounds(cases[1, 23], ours, rounds)
    header = ["Model", "gcomp", REFERENCE, "Ratio", "Error"]
    return f"{table(header, lines)}\n{summary}\n"


def compare(name: str, rounds: int) -> str:
    """A table, and a summary below it."""
    recipe = load_module(ROOT / "test/models/varying.py").RECIPES[name]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        recipe.export(path)
        return time_recipe(name, recipe, path, rounds)
