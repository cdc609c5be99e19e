"""What the first release wrote, and programs written against it, keep working."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from graphs import DTYPES
from harness import execute, gcomp
from programs import INCLUDE_DIR, PROGRAMS, STRICT, compile_object

RELEASED = Path(__file__).with_name("released")
NAMES = sorted(path.stem for path in RELEASED.glob("*.mlir"))
FORMS = ["json", "mlir"]

SHARED_OPTIONS = """-O --allow-outside-weights --const --cpu --dim --entry --grad --help
    --jacobian --name --no-fusion --no-prune-before-inline --no-unroll --output
    --print-after --remarks --shape --state --target --time-passes --trace
    --unroll-budget"""
OPTIONS = {
    "": "-o -MD -MF -MP --emit --print-include-dir --version",
    "run": "--call --input --save --threads",
    "bench": "--call --input --json --profile --seconds --threads",
    "inspect": "--json",
}


def read(name):
    return json.loads((RELEASED / name).read_text())


def as_array(buffer, key):
    return np.array(buffer[key], DTYPES[buffer["dtype"]]).reshape(buffer["shape"])


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", NAMES)
def test_a_stored_graph_gives_its_results(build, name, form, level):
    model = build(RELEASED / f"{name}.{form}", level)
    entries = read(f"{name}.results.json")
    assert model.info["version"] == 1
    assert [entry["name"] for entry in model.info["entries"]] == list(entries)
    for entry, buffers in entries.items():
        fields = ["name", "role", "dtype", "shape"]
        assert [[b[field] for field in fields] for b in model.buffers(entry)] == [
            [b[field] for field in fields] for b in buffers
        ]
        inputs = [as_array(b, "given") for b in buffers if "given" in b]
        written = [b for b in buffers if "result" in b]
        for buffer, found in zip(written, model(*inputs, entry=entry), strict=True):
            expected = as_array(buffer, "result")
            if buffer["dtype"] == "f32" and name != "constants":
                np.testing.assert_allclose(
                    found, expected, rtol=1e-6, err_msg=buffer["name"]
                )
            else:
                assert found.tobytes() == expected.tobytes(), buffer["name"]


def list_nodes(body):
    for node in body["nodes"]:
        yield node
        for value in node.values():
            if isinstance(value, dict):
                yield from list_nodes(value)


@pytest.mark.parametrize("form", FORMS)
def test_the_stored_graphs_have_every_released_op_and_key(form):
    """As they are read today, and with a value other than the key's default."""
    ops = read("ops.json")
    assert len(ops) == 84
    missing = {(op, key) for op, keys in ops.items() for key in ["op", *keys]}
    for name in NAMES:
        text = gcomp(RELEASED / f"{name}.{form}", "--emit", "json", "-o", "-").stdout
        for function in json.loads(text)["functions"]:
            for node in list_nodes(function):
                op = node["op"]
                missing -= {(op, k) for k, v in node.items() if v != ops[op].get(k)}
    assert not missing


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    """A folder with today.h, and objects for it and for the stored released.h."""
    folder = tmp_path_factory.mktemp("objects")
    for name in ["released", "today"]:
        compile_object(folder, RELEASED / "control.json", name=name)
    (folder / "released.h").unlink()
    return folder


@pytest.mark.parametrize("compiler", ["cc -std=c99", "c++ -x c++"])
@pytest.mark.parametrize("order", ["released today", "today released"])
def test_a_released_header_beside_a_new_one(tmp_path, objects, order, compiler):
    first, second = order.split()
    flags = [*STRICT, f'-DFIRST="{first}.h"', f'-DSECOND="{second}.h"']
    flags += ["-I", RELEASED, "-I", objects, "-I", INCLUDE_DIR]
    source = PROGRAMS / "two_releases.c"
    execute(*compiler.split(), *flags, "-c", source, "-o", tmp_path / "main.o")
    execute("cc", "main.o", *objects.glob("*.o"), "-lm", "-pthread", cwd=tmp_path)
    execute(tmp_path / "a.out")


@pytest.mark.parametrize("command", OPTIONS)
def test_released_options_remain(command):
    listed = re.findall(r"-[-A-Za-z]+", gcomp(*command.split(), "--help").stdout)
    assert {*SHARED_OPTIONS.split(), *OPTIONS[command].split()} <= set(listed)
