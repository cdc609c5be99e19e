"""The results as Markdown tables and a chart."""

from collections.abc import Iterable
from pathlib import Path

from suites import REFERENCE, Row
from timing import Timing

UNITS = [(1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1, "B")]


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def duration(timing: Timing) -> str:
    units = [(1, "s"), (1e3, "ms"), (1e6, "µs")]
    scale, unit = next((u for u in units if timing.median * u[0] >= 1), units[-1])
    spread = timing.spread / timing.median / 2
    return f"{timing.median * scale:.3g} {unit} ±{spread:.0%}"


def size(count: int) -> str:
    scale, unit = next((s, u) for s, u in UNITS if count >= s)
    return f"{count / scale:.3g} {unit}"


def speed_table(rows: list[Row], peers: list[str]) -> str:
    def cells(row: Row) -> list[str]:
        return [
            row.workload.title,
            duration(row.timings["gcomp"]),
            *(row.absent.get(peer) or duration(row.timings[peer]) for peer in peers),
            f"**{row.lead:.2f}**",
            f"{row.ratio(REFERENCE):.2f}",
            f"{row.workload.target:g}",
            f"{row.share_of_limit:.0%}" if row.share_of_limit else "",
            f"{row.error:.0e}",
        ]

    ratios = ["Lead", "Ratio", "Aim"]
    header = ["Model", "gcomp", *peers, *ratios, "Of limit", "Error"]
    limit = max(row.limit for row in rows) / 1e9
    return table(header, map(cells, rows)) + f"\nThe limit: {limit:.0f} GFLOP/s.\n"


def share_line(row: Row) -> str:
    return (
        f"{row.workload.title}: {duration(row.timings['gcomp'])}, which is "
        f"{row.share_of_limit:.0%} of the limit of {row.limit / 1e9:.0f} GFLOP/s.\n"
    )


def compile_table(rows: list[Row]) -> str:
    def cells(row: Row) -> list[str]:
        ours, theirs = row.compile_costs["gcomp"], row.compile_costs.get("IREE")
        return [
            row.workload.title,
            f"{ours.seconds:.1f} s",
            f"{theirs.seconds:.1f} s" if theirs else "",
            size(ours.peak_bytes),
            size(row.object_bytes),
            size(row.workspace_bytes),
        ]

    header = ["Model", "gcomp", "IREE", "Peak memory", "Object", "Workspace"]
    return table(header, map(cells, rows))


def threads_table(rows: list[Row]) -> str:
    def cells(row: Row) -> list[str]:
        return [
            row.workload.title,
            duration(row.timings["gcomp"]),
            duration(row.timings[REFERENCE]),
            f"**{row.ratio(REFERENCE):.2f}**",
            f"{row.ratio('one thread'):.2f}",
        ]

    header = ["Model", "gcomp", REFERENCE, "Ratio", "Gain over one thread"]
    return table(header, map(cells, rows))


def gradient_table(rows: list[Row]) -> str:
    def cells(row: Row) -> list[str]:
        return [
            row.workload.title,
            duration(row.timings["gcomp"]),
            f"{row.ratio('gcomp', 'value'):.2f}",
            duration(row.timings["PyTorch"]),
            f"**{row.ratio('PyTorch'):.2f}**",
            f"{row.error:.0e}",
        ]

    header = ["Model", "gcomp", "Times the value", "PyTorch", "Ratio", "Error"]
    return table(header, map(cells, rows))


def against_table(ratios: dict[str, Timing | None]) -> str:
    def cell(ratio: Timing | None) -> str:
        return f"{ratio.median:.3f} ±{ratio.spread / 2:.3f}" if ratio else "fails"

    rows = ([title, cell(ratio)] for title, ratio in ratios.items())
    return table(["Model", "Its time over this build's"], rows)


def draw_chart(rows: list[Row], peers: list[str], path: Path) -> None:
    """Each peer's time over gcomp's, so that right of the line is a win."""
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "gcomp"})
    figure, axes = plt.subplots(figsize=(8, 1.2 + 0.35 * len(rows)), layout="tight")
    for peer, marker in zip(peers, "os^", strict=False):
        points = [(r.ratio(peer), i) for i, r in enumerate(rows) if peer in r.timings]
        axes.plot(*zip(*points, strict=True), marker, label=peer)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("Peer's time over gcomp's, on one thread")
    axes.set_yticks(range(len(rows)), [row.workload.title for row in rows])
    axes.invert_yaxis()
    axes.grid(axis="x", which="both", alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(path, metadata={"Date": None})
