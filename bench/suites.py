"""What is compared with what. Each suite gives one row of results per model."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from cases import Case, prepare
from runners import (
    Autograd,
    CompileCost,
    CoreLimit,
    Gcomp,
    Iree,
    OnnxRuntime,
    OpenVino,
    Runner,
)
from timing import Repeatable, Timing, measure, paired_ratio
from workloads import EMPTY, WORKLOADS, Workload

# Of the largest magnitude in the output.
TOLERANCE = 1e-4
# Below this, the cost of a peer's Python binding is taken off its time.
SHORT_CALL_SECONDS = 100e-6
PAIRS_PER_ROUND = 4

REFERENCE = "ONNX Runtime"
# The headline is the ratio to the faster of these.
RIVALS = [REFERENCE, "OpenVINO"]
PEERS: dict[str, Callable[[Case], Runner]] = {
    REFERENCE: lambda case: OnnxRuntime(case, 1),
    "OpenVINO": lambda case: OpenVino(case, 1),
    "IREE": Iree,
}


@dataclass
class Row:
    workload: Workload
    timings: dict[str, Timing]
    # Why a peer has no time.
    absent: dict[str, str] = field(default_factory=dict)
    # gcomp's largest error, relative to the reference's largest magnitude.
    error: float = 0
    share_of_limit: float = 0
    limit: float = 0
    compile_costs: dict[str, CompileCost] = field(default_factory=dict)
    object_bytes: int = 0
    workspace_bytes: int = 0

    def ratio(self, slow: str, fast: str = "gcomp") -> float:
        return self.timings[slow].median / self.timings[fast].median

    @property
    def lead(self) -> float:
        """The time of the faster rival over gcomp's."""
        return min(self.ratio(peer) for peer in RIVALS if peer in self.timings)


def error_of(runner: Runner, reference: Runner) -> float:
    runner.call()
    reference.call()
    expected = reference.result()
    return float(np.abs(runner.result() - expected).max() / np.abs(expected).max())


def require_agreement(runner: Runner, reference: Runner) -> float:
    error = error_of(runner, reference)
    if not error <= TOLERANCE:
        raise RuntimeError(f"gcomp is off by {error:.1e} of the largest magnitude")
    return error


def open_peers(
    case: Case, names: list[str]
) -> tuple[dict[str, Runner], dict[str, str]]:
    """The peers that agree with the reference, and what kept out the others."""
    peers = {REFERENCE: PEERS[REFERENCE](case)}
    absent = {}
    for name in names:
        if name == REFERENCE:
            continue
        try:
            peer = PEERS[name](case)
            if error_of(peer, peers[REFERENCE]) <= TOLERANCE:
                peers[name] = peer
            else:
                absent[name] = "wrong result"
        except (RuntimeError, ValueError, subprocess.CalledProcessError):
            absent[name] = "fails"
    return peers, absent


def one_thread(
    name: str, rounds: int, peer_names: list[str], cpu: str | None = None
) -> Row:
    case = prepare(name, WORKLOADS[name])
    peers, absent = open_peers(case, peer_names)
    ours = Gcomp(case, 1, *(["--cpu", cpu] if cpu else []))
    error = require_agreement(ours, peers[REFERENCE])
    operations = ours.count_operations()
    limit = CoreLimit(cpu or "native")

    runners: dict[str, Repeatable] = {"gcomp": ours, "limit": limit, **peers}
    is_short = measure({"gcomp": ours}, 2)["gcomp"].median < SHORT_CALL_SECONDS
    if is_short:
        empty = prepare("empty", EMPTY)
        runners |= {f"{peer} binding": PEERS[peer](empty) for peer in peers}
    timings = measure(runners, rounds)
    for peer in peers if is_short else []:
        whole, binding = timings[peer], timings[f"{peer} binding"]
        timings[peer] = Timing(whole.median - binding.median, whole.spread)

    speed = limit.operations / timings["limit"].median
    everyone = {"gcomp": ours, **peers}
    return Row(
        WORKLOADS[name],
        timings,
        absent,
        error,
        share_of_limit=operations / timings["gcomp"].median / speed,
        limit=speed,
        compile_costs={
            n: r.compile_cost for n, r in everyone.items() if r.compile_cost
        },
        object_bytes=ours.object_bytes,
        workspace_bytes=ours.workspace.nbytes,
    )


def two_threads(name: str, rounds: int) -> Row:
    case = prepare(name, WORKLOADS[name])
    runners = {
        "gcomp": Gcomp(case, 2),
        "one thread": Gcomp(case, 1),
        REFERENCE: OnnxRuntime(case, 2),
    }
    error = require_agreement(runners["gcomp"], runners[REFERENCE])
    return Row(WORKLOADS[name], measure(runners, rounds), error=error)


def against(name: str, rounds: int, program: Path) -> Timing | None:
    """Another build's time over this one's, if it can compile the model."""
    case = prepare(name, WORKLOADS[name])
    try:
        other = Gcomp(case, 1, program=program)
    except subprocess.CalledProcessError:
        return None
    ours = Gcomp(case, 1)
    require_agreement(ours, other)
    return paired_ratio(other, ours, rounds * PAIRS_PER_ROUND)


def gradient(name: str, rounds: int) -> Row:
    workload = WORKLOADS[name]
    assert workload.module
    case = prepare(name, workload)
    runners = {
        "gcomp": Gcomp(case, 1, "--grad", "y=x"),
        "value": Gcomp(case, 1),
        "PyTorch": Autograd(case, workload.module()),
    }
    error = require_agreement(runners["gcomp"], runners["PyTorch"])
    return Row(workload, measure(runners, rounds), error=error)
