"""Optimised code, -O0 and NumPy agree on random graphs.

`pytest test/e2e/test_random_graphs.py --seeds 100:600` tries more of them, and
random_graphs/shrink.py cuts a failing one down. `-k ranges` picks the graphs whose
sizes vary.
"""

import functools
import itertools
import re

import numpy as np
import pytest
from graphs import DTYPES, save
from harness import ROOT, gcomp
from random_graphs.case import check, generate

# Each seed is compiled with -O0, for this CPU, and in one of these ways.
VARIATIONS = [
    ("x86-64", []),
    ("x86-64-v3", ["--no-unroll"]),
    ("aarch64", []),
    ("native", ["--no-fusion"]),
    ("native", ["--no-unroll"]),
    ("x86-64-v3", []),
    ("native", ["--no-prune-before-inline"]),
    ("aarch64", ["--unroll-budget=20"]),
    ("x86-64", ["--unroll-budget=100"]),
    ("native", ["--unroll-budget=0"]),
    ("native", ["--no-unroll", "--no-fusion", "--no-prune-before-inline"]),
]
USUAL_SEEDS = range(len(VARIATIONS))

cached_case = functools.lru_cache(maxsize=1)(generate)


def pytest_generate_tests(metafunc):
    if "seed" not in metafunc.fixturenames:
        return
    option = metafunc.config.getoption("seeds")
    seeds = range(*map(int, option.split(":"))) if option else USUAL_SEEDS
    ways = [
        pytest.param(
            seed,
            varying,
            machine,
            flags,
            id=" ".join([f"{'ranges-' * varying}{seed}", machine, *flags]),
        )
        for varying, seed in itertools.product([False, True], seeds)
        for machine, flags in [
            ("native", ["-O0"]),
            ("native", []),
            VARIATIONS[seed % len(VARIATIONS)],
        ]
        # The written graphs below have ranges at -O0.
        if option or not (varying and flags == ["-O0"])
    ]
    metafunc.parametrize(("seed", "varying", "machine", "flags"), ways)


def test_agrees_with_numpy(build, seed, varying, machine, flags):
    case, _ = cached_case(seed, varying)
    case.check(build(case.document, *case.flags, *flags, target=machine))


@pytest.mark.parametrize("varying", [False, True], ids=["fixed", "ranges"])
@pytest.mark.parametrize("number", range(4))
def test_written_graph_gives_the_same_results(build, tmp_path, number, varying):
    case, _ = generate(1000 + number, varying)
    source = save(case.document, tmp_path / "source.json")
    gcomp(source, *case.flags, "-o", tmp_path / "first.json")
    gcomp(tmp_path / "first.json", "-o", tmp_path / "text.mlir")
    gcomp(tmp_path / "text.mlir", "-o", tmp_path / "second.json")
    first, second = tmp_path / "first.json", tmp_path / "second.json"
    assert first.read_text() == second.read_text()
    case.run(build(second, "-O0"), case.calls)


def test_generator_reaches_every_op_and_type():
    ops = set(re.findall(r"^\| `(\w+)`", (ROOT / "docs/ops.md").read_text(), re.M))
    missing = {f"'op': '{op}'" for op in ops}
    missing |= {f"'{element}[" for element in DTYPES}
    # The seeds between these give large graphs or gradients, which are slow.
    for seed in [2, *range(0, 1600, 4)]:
        varying = "'op': 'define_size'" in missing or "'op': 'size'" in missing
        text = str(generate(seed, varying and seed != 2)[0].document)
        missing = {word for word in missing if word not in text}
        if not missing:
            return
    pytest.fail(f"never generated: {missing}")


def test_check_notices_one_wrong_element():
    _, expected = generate(0)
    outputs = [np.array(x.value) for _, x in expected]
    check(expected, outputs)
    for (_, wanted), output in zip(expected, outputs, strict=True):
        decided = np.flatnonzero((wanted.bound < 0.25) & np.isfinite(wanted.wide))
        if decided.size:
            kept = output.flat[decided[-1]]
            output.flat[decided[-1]] = 0 if abs(float(kept)) > 0.5 else 1
            with pytest.raises(AssertionError, match="wrong in 1 of"):
                check(expected, outputs)
            output.flat[decided[-1]] = kept
