"""Quantised files and --precision: speed, size and distance from the float model."""

from dataclasses import dataclass

import numpy as np
from cases import prepare
from quantised import QUANTISED
from report import duration, size, table
from runners import Gcomp, OnnxRuntime, OpenVino, Runner
from suites import REFERENCE, RIVALS
from timing import Timing, measure
from workloads import WORKLOADS

# A quantised network may be this much further from its original than a peer's.
MAX_DISTANCE_RATIO = 1.25
REDUCED = {
    "minilm": ["bf16", "int8", "int4"],
    "resnet50": ["bf16"],
    "mobilenet": ["bf16"],
    "prefill": ["bf16", "int8", "int4"],
}


@dataclass
class Row:
    title: str
    timings: dict[str, Timing]
    distances: dict[str, float]
    object_bytes: int
    file_bytes: int

    def ratio(self, slow: str) -> float:
        return self.timings[slow].median / self.timings["gcomp"].median


def distance(runner: Runner, original: Runner) -> float:
    """The norm of the error, over that of the original's result."""
    runner.call()
    original.call()
    expected = original.result().astype(np.float64)
    return float(np.linalg.norm(runner.result() - expected) / np.linalg.norm(expected))


def quantised(name: str, threads: int, rounds: int) -> Row:
    base, workload = QUANTISED[name]
    case = prepare(name, workload)
    original = OnnxRuntime(prepare(base, WORKLOADS[base]), 1)
    ours = Gcomp(case, threads)
    runners = {
        "gcomp": ours,
        REFERENCE: OnnxRuntime(case, threads),
        "OpenVINO": OpenVino(case, threads),
    }
    distances = {who: distance(runner, original) for who, runner in runners.items()}
    if not distances["gcomp"] <= MAX_DISTANCE_RATIO * distances[REFERENCE]:
        raise RuntimeError(f"{name} is too far from its original: {distances}")
    timings = measure(runners, rounds)
    file_bytes = case.model.stat().st_size
    return Row(workload.title, timings, distances, ours.object_bytes, file_bytes)


def reduced(name: str, precision: str, rounds: int) -> Row:
    case = prepare(name, WORKLOADS[name])
    ours = Gcomp(case, 1, "--precision", precision)
    runners: dict[str, Runner] = {"gcomp": ours, "f32": Gcomp(case, 1)}
    if precision == "bf16":
        # A CPU without the instructions makes this f32.
        runners["OpenVINO"] = OpenVino(case, 1, "bf16")
    distances = {"gcomp": distance(ours, OnnxRuntime(case, 1))}
    return Row(
        f"{WORKLOADS[name].title}, {precision}",
        measure(runners, rounds),
        distances,
        ours.object_bytes,
        case.model.stat().st_size,
    )


def quantised_table(names: list[str], threads: int, rounds: int) -> str:
    def cells(name: str) -> list[str]:
        row = quantised(name, threads, rounds)
        return [
            row.title,
            *(duration(row.timings[who]) for who in ["gcomp", *RIVALS]),
            f"**{min(map(row.ratio, RIVALS)):.2f}**",
            f"{QUANTISED[name][1].target if threads == 1 else 1:g}",
            ", ".join(f"{row.distances[who]:.1%}" for who in ["gcomp", *RIVALS]),
            f"{row.object_bytes / row.file_bytes:.2f}",
        ]

    header = ["Model", "gcomp", *RIVALS, "Lead", "Aim", "Distances", "Object / file"]
    chosen = [name for name, (base, _) in QUANTISED.items() if base in names]
    return table(header, map(cells, chosen))


def reduced_table(names: list[str], rounds: int) -> str:
    def cells(row: Row) -> list[str]:
        return [
            row.title,
            duration(row.timings["gcomp"]),
            f"**{row.ratio('f32'):.2f}**",
            f"{row.ratio('OpenVINO'):.2f}" if "OpenVINO" in row.timings else "",
            f"{row.distances['gcomp']:.2%}",
            size(row.object_bytes),
        ]

    header = ["Model", "gcomp", "Gain", "Over OpenVINO's bf16", "Distance", "Object"]
    rows = (reduced(n, p, rounds) for n in names for p in REDUCED.get(n, []))
    return table(header, map(cells, rows))
