"""--dim, --shape, --const, --output, --state and --entry."""

import json

import numpy as np
import pytest
from graphs import Graph, save
from harness import gcomp

DIMS = ["--dim=batch=2", "--dim=extra=1"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flags")
    g = Graph()
    x, gain = g.input("x", "f32[batch,2]"), g.input("a=b", "f32[]")
    key, value = g.input("past.key", "f32[2]"), g.input("past.value", "f32[2]")
    other = g.input("other", "f32[extra]")
    scale = g.function("scale")
    scale.output(scale.mul(scale.input("v", "f32[batch,2]"), scale.input("k", "f32[]")))
    g.output(
        g.add(g.call(x, gain, callee="scale", outputs="scaled"), key, outputs="y"),
        g.add(key, value, outputs="present.key"),
        g.neg(key, outputs="present.value"),
        g.neg(other, outputs="z"),
    )
    save(g, folder / "g.json")
    gcomp(folder / "g.json", *DIMS, "-o", folder / "g.mlir")
    np.save(folder / "gain.npy", np.float32(3))
    np.save(folder / "wide.npy", np.float64(3))
    return folder


def signatures(folder, *flags, source="g.json"):
    """Each entry as `inputs -> outputs`."""

    def output(o):
        return o if isinstance(o, str) else f"{o['value']}>{o['state']}"

    text = gcomp(source, "--emit=json", "-o", "-", *flags, cwd=folder).stdout
    return {
        f["name"]: " ".join(
            [*(i["name"] for i in f["inputs"]), "->", *map(output, f["outputs"])]
        )
        for f in json.loads(text)["functions"]
        if f["name"] == "main" or f.get("export")
    }


def test_output_drops_an_input_that_is_open_and_unneeded(folder):
    found = signatures(folder, "--shape=x=5,2", "--output=y", "--output=scaled")
    assert found == {"main": "x a=b past.key past.value -> y scaled"}


@pytest.mark.parametrize("source", ["g.json", "g.mlir"])
def test_state_stays_without_being_listed(folder, source):
    flags = ["--state=past.*=present.*", "--const=a=b=gain.npy", "--output=y"]
    flags += DIMS if source == "g.json" else []
    assert signatures(folder, *flags, source=source) == {
        "main": "x past.key past.value other -> "
        "y present.key>past.key present.value>past.value"
    }


@pytest.mark.parametrize("written", ["state.json", "state.mlir"])
def test_written_state_follows_its_input(folder, written):
    gcomp("g.json", *DIMS, "--state=past.value=present.key", "-o", written, cwd=folder)
    found = signatures(folder, "--const=a=b=gain.npy", "--output=z", source=written)
    assert found == {"main": "x past.key past.value other -> z present.key>past.value"}


def test_entries_alone_exist_while_dim_leaves_one_open(folder):
    flags = ["--entry=one:batch=1", "--entry=scale:batch=3,extra=2", "--dim=extra=1"]
    assert list(signatures(folder, *flags)) == ["one", "scale"]
    assert list(signatures(folder, *flags, "--dim=batch=4")) == ["main", "one", "scale"]


@pytest.mark.parametrize("written", ["entries.json", "entries.mlir"])
def test_written_entries_run(build, folder, written):
    flags = ["--entry=one:batch=1", "--entry=two:batch=2", "--output=y"]
    flags += ["--state=past.*=present.*", f"--const=a=b={folder}/gain.npy"]
    gcomp(folder / "g.json", *flags, "-o", folder / written)
    model = build(folder / written)
    for entry, x in {"one": [[1, 2]], "two": [[1, 2], [3, 4]]}.items():
        key, value, y = model(x, [10, 20], [1, 1], entry=entry)
        assert (key.tolist(), value.tolist()) == ([11, 21], [-10, -20])
        assert y.tolist() == (3 * np.array(x) + [10, 20]).tolist()


MISTAKES = {
    "add --dim batch=N --dim extra=N": [],
    "no named dimension 'bach'; did you mean 'batch'?": ["--dim=bach=1"],
    "expected NAME=SIZE": ["--dim=batch=-1"],
    "already has the size 2": [*DIMS, "--dim=batch=3"],
    "fixed sizes cannot change": ["--shape=x=1,3"],
    "'batch' is 2, but the input 'x'": [*DIMS, "--shape=x=1,2"],
    "no input 'w'": ["--shape=w=1"],
    "no value 'scale'; did you mean 'scaled'?": ["--output=scale"],
    "needs one type, found f32[2] and f32[2,2]": [*DIMS, "--state=past.key=y"],
    "no input matches 'old.*'": ["--state=old.*=present.*"],
    "no value 'new.key'": ["--state=past.*=new.*"],
    "one '*' on each side": ["--state=past.*=y"],
    "already paired": ["--state=x=y", "--state=x=scaled"],
    "makes 'a=b' a constant": ["--const=a=b=gain.npy", "--state=a=b=y"],
    "the entry 'e' has sizes that are still open": ["--entry=e:batch=1"],
    "the name 'main' is taken": ["--entry=main:batch=1"],
    "expected NAME:DIM=SIZE": ["--entry=batch=1"],
}


@pytest.mark.parametrize("message", MISTAKES)
def test_wrong_flag(folder, message):
    result = gcomp("g.json", "-o", "out.json", *MISTAKES[message], cwd=folder, status=2)
    assert message in result.stderr


def test_constant_of_another_type_is_wrong_input(folder):
    flags = [*DIMS, "--const=a=b=wide.npy"]
    result = gcomp("g.json", "-o", "out.json", *flags, cwd=folder, status=1)
    assert "expected f32[], found f64[]" in result.stderr


def test_main_keeps_its_signature_for_its_callers(tmp_path):
    g = Graph()
    x = g.input("x", "f32[]")
    g.output(g.neg(x, outputs="a"), g.abs(x, outputs="b"))
    caller = g.function("caller", export=True)
    caller.output(*caller.call(1, callee="main", outputs=["c", "d"]))
    save(g, tmp_path / "g.json")
    assert signatures(tmp_path, "--output=b") == {"main": "x -> b", "caller": "-> c d"}
