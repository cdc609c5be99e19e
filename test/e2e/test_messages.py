"""Messages tell the truth, name the place, and advise only what works."""

import json
import re
import shlex

import graphs
import numpy as np
import pytest
from graphs import Graph
from harness import GRAPHS, gcomp
from onnx_graphs import parse, save

BOUND = "--bound y=N"
# The model, and the advice that its error gives.
ADVICE = {
    "the only input": ("(int64[2] x) => (y) { y = ConstantOfShape(x) }", [BOUND]),
    "the data beside a setting": (
        """(float[9] image, float scale) => (y) {
            top = ReduceMax(image)
            size = Cast <to = 7> (top)
            y = Expand(scale, size)
        }""",
        [BOUND, "--output size"],
    ),
    "five settings": (
        """(float[9] x, int64[1] a, int64[1] b, int64[1] c, int64[1] d, int64[1] e) => (y) {
            size = Max(a, b, c, d, e)
            y = Tile(x, size)
        }""",
        [
            BOUND,
            " ".join(f"--const {name}=FILE.npy" for name in "abcde"),
            "--output size",
        ],
    ),
    "a setting that goes through a loop": (
        """(float[9] x, int64[1] a) => (y) <int64 n = {3}> {
            size = Loop(n, "", a) <body = b (i, go, s) => (go, t) { t = Add(s, s) }>
            y = Tile(x, size)
        }""",
        [BOUND, "--output size"],
    ),
    "within a branch": (
        """(float[9] x, int64[1] a, bool c) => (y) {
            r = Relu(x)
            y = If(c) <
                then_branch = t () => (p) { size = Abs(a) p = Reshape(r, size) },
                else_branch = e () => (q) { q = Neg(r) }>
        }""",
        [BOUND, "--const a=FILE.npy", "--output r"],
    ),
    "an unknown op at the start": ("(float[9] x) => (y) { y = Fancy(x) }", []),
    "an unknown op later": (
        "(float[9] x) => (y) { a = Abs(x) b = Fancy(a) y = Fancy(b) }",
        ["--output a"],
    ),
}


@pytest.mark.parametrize("case", ADVICE)
def test_advice_compiles(tmp_path, case):
    text, expected = ADVICE[case]
    arguments = [save(parse(f"g {text}"), tmp_path), "-o", "m.o", "-O0"]
    message = gcomp(*arguments, status=1, cwd=tmp_path).stderr
    advice = re.findall(r"--[^,\n]*", message)
    assert advice == expected
    np.save(tmp_path / "FILE.npy", np.int64([9]))
    for flags in advice:
        gcomp(*arguments, *shlex.split(flags.replace("=N", "=9")), cwd=tmp_path)


def inspect(*arguments):
    text = gcomp("inspect", *arguments).stdout
    return text, json.loads(gcomp("inspect", *arguments, "--json").stdout)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("y = Reshape(x, size)", "(Reshape): the shape of its result depends on data"),
        ("y = Softmax <axis = 2> (x)", "(Softmax): names axis 2"),
    ],
)
def test_inspect_says_what_does_not_compile(tmp_path, body, cause):
    model = parse(f"g (float[6] x, int64[1] size) => (float[6] y) {{ {body} }}")
    text, summary = inspect(save(model, tmp_path))
    assert cause in text and "unsupported ops: none" not in text
    assert [cause in problem for problem in summary["problems"]] == [True]


def test_inspect_vouches_only_for_what_it_has_tried():
    text, summary = inspect(GRAPHS / "mlp.json")
    assert "not checked" in text and "--dim batch=N" in text
    assert "unsupported ops: none" not in text and summary["problems"] is None
    text, summary = inspect(GRAPHS / "mlp.json", "--dim", "batch=1")
    assert "problems: none found" in text and summary["problems"] == []


@pytest.fixture
def open_loop(tmp_path):
    """A model that imports, but whose gradient a later pass refuses."""
    g = Graph()
    x, body = g.input("x", "f32[n]"), g.body()
    body.input(None, "i64[]")
    body.output(body.sin(body.input(None, "f32[n]")))
    g.output(g.for_(g.input("trips", "i64[]"), x, body=body, outputs="y"))
    return [graphs.save(g, tmp_path / "m.json"), "--grad", "y=x"]


def test_inspect_runs_the_graph_passes(open_loop):
    [problem] = inspect(*open_loop, "--dim", "n=2")[1]["problems"]
    assert "a 'for' with a constant count" in problem


@pytest.mark.parametrize("form", ["json", "mlir"])
def test_a_file_with_only_named_entries(tmp_path, form):
    path = tmp_path / f"m.{form}"
    entries = ["--entry", "one:batch=1", "--entry", "two:batch=2"]
    gcomp(GRAPHS / "mlp.json", *entries, "-o", path)
    text, summary = inspect(path)
    assert "entry two:\n  input x: f32[2,2]\n  output y: f32[2,3]\n" in text
    assert [entry["name"] for entry in summary["exports"]] == ["one", "two"]
    for flag in ["--output=y", "--grad=y=x", "--state=x=y", "--shape=x=1,2"]:
        message = gcomp(path, flag, "-o", tmp_path / "m.o", status=2).stderr
        assert "called 'main', and the file has only 'one', 'two'" in message


def test_inspect_lists_a_named_entry_whose_sizes_are_open(tmp_path):
    document = json.loads((GRAPHS / "mlp.json").read_text())
    document["functions"][0].update(name="layer", export=True)
    text, _ = inspect(graphs.save(document, tmp_path / "m.json"))
    assert "inputs of layer:\n  x: f32[batch,2]\noutputs of layer:\n  y:" in text


def test_an_error_names_its_entry(tmp_path, open_loop):
    def error(*arguments, status=1):
        message = gcomp(*arguments, "-o", tmp_path / "m.o", status=status).stderr
        assert "fits" not in message
        return message

    entries = ["--entry", "fits:n=4", "--entry", "odd:n=5"]
    place = "in the entry 'odd', where n=5"
    text = """g (float[n] x) => (y) <int64[2] halves = {2, -1}> {
        y = Reshape(x, halves)
    }"""
    assert place in error(save(parse(text), tmp_path), *entries)
    assert place in error(*open_loop, *entries[2:])

    g = Graph()
    g.input("state", "f32[4]")
    g.output(g.neg(g.input("x", "f32[n]"), outputs="y"))
    source = graphs.save(g, tmp_path / "state.json")
    assert place in error(source, *entries, "--state", "state=y", status=2)
