"""What one object for every CPU costs, beside an object for one."""

from cases import prepare
from quantised import QUANTISED
from report import table
from runners import Gcomp
from suites import PAIRS_PER_ROUND
from timing import paired_ratio
from workloads import WORKLOADS

SINGLE_CPUS = ["native", "x86-64-v3"]
MODELS = {
    "resnet50": ("resnet50", WORKLOADS["resnet50"]),
    "minilm-int8": QUANTISED["minilm-int8"],
}


def portable_table(names: list[str], rounds: int) -> str:
    rows = []
    for name, (base, workload) in MODELS.items():
        if base not in names:
            continue
        case = prepare(name, workload)
        portable = Gcomp(case, 1, "--cpu", "portable")
        for cpu in SINGLE_CPUS:
            single = Gcomp(case, 1, "--cpu", cpu)
            ratio = paired_ratio(portable, single, rounds * PAIRS_PER_ROUND)
            time = f"{ratio.median:.2f} ±{ratio.spread / 2:.2f}"
            size = f"{portable.object_bytes / single.object_bytes:.3f}"
            rows.append([workload.title, f"`{cpu}`", time, size])
    return table(["Model", "Against", "Time", "Size"], rows)
