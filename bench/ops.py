"""Times single ONNX nodes against ONNX Runtime, on one thread."""

import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from cases import Case, prepare
from onnx import helper, numpy_helper
from op_families import FAMILIES, Array, Known, Node
from report import duration, table
from runners import Gcomp, OnnxRuntime
from suites import REFERENCE, SHORT_CALL_SECONDS, TOLERANCE
from timing import Pace, Repeatable, Timing, measure
from workloads import EMPTY

SCALES = [1, 10]
# Short turns, since there are hundreds of rows. With one thread there is none
# to wait for, and its own clock leaves out the time that other processes take.
PACE = Pace(sample_seconds=0.003, pause_seconds=0, clock=time.thread_time)
# Two units in the last place of the largest magnitude.
HALF_TOLERANCE = 2e-3
# ONNX Runtime gives these a blocked layout. That pays in a network, but around
# one node it may not, so it is timed both ways and the faster counts.
BLOCKED_OPS = {"Conv", "MaxPool", "AveragePool", "GlobalAveragePool", "GlobalMaxPool"}


@dataclass(frozen=True)
class Row:
    family: str
    title: str
    # gcomp's and the reference's, unless there is a fault.
    timings: tuple[Timing, Timing] | None = None
    fault: str = ""

    @property
    def ratio(self) -> float:
        return self.timings[1].median / self.timings[0].median if self.timings else 0


def describe(node: Node) -> str:
    """The op with its first operand's type, and the shapes of its large operands."""
    arrays = [x.array if isinstance(x, Known) else x for x in node.operands]
    first, *others = (array for array in arrays if array is not None)
    shapes = [first.shape, *(array.shape for array in others if array.size > 8)]
    sizes = ", ".join("x".join(map(str, shape)) for shape in shapes[:2])
    return f"{node.op} {first.dtype} {sizes}" + (f" ({node.note})" if node.note else "")


def write_case(node: Node, path: Path) -> Case:
    names = ["" if x is None else f"x{i}" for i, x in enumerate(node.operands)]
    named = dict(zip(names, node.operands))
    inputs = {name: x for name, x in named.items() if isinstance(x, np.ndarray)}
    outputs = [f"y{i}" for i in range(node.outputs)]
    graph = helper.make_graph(
        [helper.make_node(node.op, names, outputs, **node.attributes)],
        node.op,
        [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape
            )
            for name, x in inputs.items()
        ],
        [onnx.ValueInfoProto(name=name) for name in outputs],
        [
            numpy_helper.from_array(x.array, name)
            for name, x in named.items()
            if isinstance(x, Known)
        ],
    )
    opsets = [helper.make_opsetid("", node.opset)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
    return Case(path, inputs, [])


def agrees(actual: Array, expected: Array, node: Node) -> bool:
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return False
    error = np.abs(actual.astype(np.float64) - expected).max()
    if expected.dtype.kind != "f":
        return bool(error <= node.rounds)
    tolerance = HALF_TOLERANCE if expected.dtype == np.float16 else TOLERANCE
    return bool(error <= tolerance * np.abs(expected).max())


def time_node(family: str, node: Node, rounds: int, binding: OnnxRuntime) -> Row:
    title = describe(node)
    with tempfile.TemporaryDirectory() as folder:
        case = write_case(node, Path(folder) / "node.onnx")
        peers = {"blocked": OnnxRuntime(case, 1)}
        if node.op in BLOCKED_OPS:
            peers["plain"] = OnnxRuntime(case, 1, change_layouts=False)
        try:
            ours = Gcomp(case, 1)
        except subprocess.CalledProcessError:
            return Row(family, title, fault="does not compile")
    ours.call()
    results = peers["blocked"].outputs if node.gives is None else [node.gives]
    pairs = zip(ours.outputs, results, strict=True)
    if not all(agrees(actual, expected, node) for actual, expected in pairs):
        return Row(family, title, fault="results differ")

    runners: dict[str, Repeatable] = {"gcomp": ours, "binding": binding, **peers}
    timings = measure(runners, rounds, PACE)
    theirs = min((timings[name] for name in peers), key=lambda timing: timing.median)
    if min(timings["gcomp"].median, theirs.median) < SHORT_CALL_SECONDS:
        theirs = Timing(theirs.median - timings["binding"].median, theirs.spread)
    return Row(family, title, (timings["gcomp"], theirs))


def run(families: list[str], rounds: int) -> list[Row]:
    """The rows of these families, the worst first."""
    binding = OnnxRuntime(prepare("empty", EMPTY), 1)
    rows = []
    for family in families:
        print(f"timing {family}", file=sys.stderr)
        for scale in SCALES:
            for node in FAMILIES[family](scale):
                rows.append(time_node(family, node, rounds, binding))
    return sorted(rows, key=lambda row: row.ratio)


def family_table(rows: list[Row]) -> str:
    def cells(family: str) -> list[str]:
        own = [row for row in rows if row.family == family]
        ratios = [row.ratio for row in own]
        worst = own[0].fault or f"**{ratios[0]:.2f}**"
        return [family, worst, f"{np.median(ratios):.2f}", own[0].title]

    families = dict.fromkeys(row.family for row in rows)
    return table(["Family", "Worst", "Median", "Worst node"], map(cells, families))


def node_table(rows: list[Row]) -> str:
    def cells(row: Row) -> list[str]:
        if not row.timings:
            return [row.title, row.family, row.fault, "", ""]
        times = map(duration, row.timings)
        return [row.title, row.family, *times, f"**{row.ratio:.2f}**"]

    return table(["Node", "Family", "gcomp", REFERENCE, "Ratio"], map(cells, rows))
