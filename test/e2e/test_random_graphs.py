"""Optimised code, -O0 and NumPy agree on random graphs.

`pytest test/e2e/test_random_graphs.py --seeds 100:600` tries more of them, and
random_graphs/shrink.py cuts a failing one down.
"""

import functools
import re

import numpy as np
import pytest
from graphs import DTYPES, save
from harness import ROOT, gcomp
from random_graphs.bounded import distance, is_float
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
        pytest.param(seed, machine, flags, id=" ".join([str(seed), machine, *flags]))
        for seed in seeds
        for machine, flags in [
            ("native", ["-O0"]),
            ("native", []),
            VARIATIONS[seed % len(VARIATIONS)],
        ]
    ]
    metafunc.parametrize(("seed", "machine", "flags"), ways)


def test_agrees_with_numpy(build, seed, machine, flags):
    case, expected = cached_case(seed)
    model = build(case.document, *case.flags, *flags, target=machine)
    alone = model(case.inputs)
    check(expected, alone)
    together = model(case.inputs, threads=3, guard="start")
    for (name, _), a, b in zip(expected, alone, together, strict=True):
        if is_float(a.dtype):
            a, b = distance(a.astype(float), b.astype(float)), 0
        assert np.all(a == b), f"'{name}' depends on the threads"


@pytest.mark.parametrize("number", range(4))
def test_written_graph_gives_the_same_results(build, tmp_path, number):
    case, expected = generate(1000 + number)
    source = save(case.document, tmp_path / "source.json")
    gcomp(source, *case.flags, "-o", tmp_path / "first.json")
    gcomp(tmp_path / "first.json", "-o", tmp_path / "text.mlir")
    gcomp(tmp_path / "text.mlir", "-o", tmp_path / "second.json")
    first, second = tmp_path / "first.json", tmp_path / "second.json"
    assert first.read_text() == second.read_text()
    check(expected, build(second, "-O0")(case.inputs))


def test_generator_reaches_every_op_and_type():
    ops = set(re.findall(r"^\| `(\w+)`", (ROOT / "docs/ops.md").read_text(), re.M))
    missing = {f"'op': '{op}'" for op in ops}
    missing |= {f"'{element}[" for element in DTYPES}
    # The seeds between these give large graphs or gradients, which are slow.
    for seed in [2, *range(0, 1600, 4)]:
        text = str(generate(seed)[0].document)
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
