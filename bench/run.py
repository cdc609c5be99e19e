"""Compares gcomp's speed with that of other runtimes: ./dev bench [NAME...]"""

import argparse
import platform
import sys
from pathlib import Path

import language
import ops
import portable
import precision
import quality
import ranges
import report
import suites
from op_families import FAMILIES
from suites import PEERS, REFERENCE
from workloads import WORKLOADS

SUITES = [
    "speed",
    "sizes",
    "language",
    "threads",
    "avx2",
    "gradient",
    "quantised",
    "precision",
    "portable",
]
MODELS = [*WORKLOADS, *ranges.ROWS, "smollm"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"default: {' '.join(MODELS)}")
    parser.add_argument("--suite", action="append", choices=SUITES, help="default: all")
    parser.add_argument(
        "--quick", action="store_true", help=f"compare with {REFERENCE} alone"
    )
    parser.add_argument(
        "--ops",
        nargs="*",
        choices=list(FAMILIES),
        metavar="FAMILY",
        help=f"time single ops instead of models; default: {' '.join(FAMILIES)}",
    )
    parser.add_argument(
        "--against",
        type=Path,
        metavar="GCOMP",
        help="compare with another build of gcomp instead of the peers",
    )
    parser.add_argument("--rounds", type=int, help="default: 15, or 5 with --ops")
    parser.add_argument("--chart", type=Path, help="draw the speed suite to this file")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(MODELS):
        parser.error(f"no such model: {' '.join(sorted(unknown))}")
    for_models = (
        arguments.names or arguments.suite or arguments.chart or arguments.against
    )
    if arguments.ops is not None and for_models:
        parser.error("--ops takes no model, suite, chart or other build")
    if arguments.rounds is None:
        arguments.rounds = 15 if arguments.ops is None else 5
    if arguments.rounds < 2:
        parser.error("a spread takes at least 2 rounds")
    return arguments


def show(title: str, table: str) -> None:
    print(f"## {title}\n\n{table}", flush=True)


def compare_ops(families: list[str], rounds: int) -> None:
    rows = ops.run(families, rounds)
    show("Families", ops.family_table(rows))
    show("Nodes", ops.node_table(rows))
    if any(row.fault for row in rows):
        sys.exit("some nodes do not compile, or give other results")


def main() -> None:
    arguments = parse_arguments()
    if arguments.ops is not None:
        compare_ops(arguments.ops or list(FAMILIES), arguments.rounds)
        return
    chosen, rounds = arguments.names or MODELS, arguments.rounds
    names = [name for name in chosen if name in WORKLOADS]
    if arguments.against:
        ratios = {
            WORKLOADS[name].title: suites.against(name, rounds, arguments.against)
            for name in names
        }
        show(f"Against {arguments.against}", report.against_table(ratios))
        return
    wanted = arguments.suite or SUITES
    peers = [REFERENCE] if arguments.quick else list(PEERS)

    for name in chosen if "sizes" in wanted else []:
        if name in ranges.ROWS:
            show(f"Sizes at run time: {name}", ranges.compare(name, rounds))
    for threads in [1, 2] if "language" in wanted and "smollm" in chosen else []:
        show(f"SmolLM2-135M, threads: {threads}", language.compare(threads, rounds))
    if not names:
        return
    if "speed" in wanted:
        rows = [suites.one_thread(name, rounds, peers) for name in names]
        show("One thread", report.speed_table(rows, peers))
        show("Compiling", report.compile_table(rows))
        if arguments.chart:
            report.draw_chart(rows, peers, arguments.chart)
    if "threads" in wanted:
        rows = [suites.two_threads(name, rounds) for name in names]
        show("Two threads", report.threads_table(rows))
    if "avx2" in wanted and "mlp" in names and platform.machine() == "x86_64":
        row = suites.one_thread("mlp", rounds, [], "x86-64-v3")
        show("With --cpu x86-64-v3", report.share_line(row))
    differentiable = [name for name in names if WORKLOADS[name].module]
    if "gradient" in wanted and differentiable:
        rows = [suites.gradient(name, rounds) for name in differentiable]
        show("Value and input gradient", report.gradient_table(rows))
    if "quantised" in wanted:
        show("Quantised", precision.quantised_table(names, 1, rounds))
        show("Quantised, two threads", precision.quantised_table(names, 2, rounds))
    if "precision" in wanted:
        show("With --precision", precision.reduced_table(names, rounds))
    if "precision" in wanted and {"minilm", "prefill"} <= set(names):
        show("Pretrained models with --precision", quality.quality_table())
    if "portable" in wanted and platform.machine() == "x86_64":
        show("With --cpu portable", portable.portable_table(names, rounds))


if __name__ == "__main__":
    main()
