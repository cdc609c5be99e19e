"""Where run, check, bench and inspect get sizes from."""

import json

import numpy as np
import pytest
from graphs import Graph, save
from harness import GRAPHS, gcomp
from onnx_graphs import parse
from onnx_graphs import save as save_onnx
from test_c_sizes import append_rows, count_positives

MLP = GRAPHS / "mlp.json"


@pytest.fixture
def call(tmp_path):
    """call(command, model, *flags, NAME=array) gives what it printed."""

    def call_with_files(command, model, *flags, status=0, **inputs):
        if isinstance(model, Graph):
            model = save(model, tmp_path / "model.json")
        for name, array in inputs.items():
            np.save(tmp_path / f"{name}.npy", np.float32(array))
            flags += ("--input", f"{name}={name}.npy")
        result = gcomp(command, model, *flags, status=status, cwd=tmp_path)
        return result.stderr if status else result.stdout

    return call_with_files


@pytest.mark.parametrize("flags", [[], ["--dim", "batch=0..8"]], ids=["open", "range"])
def test_files_give_the_sizes(call, flags):
    x = [[1, 2], [0, 0]]
    assert call("run", MLP, *flags, x=x) == "y: f32[2,3] = [5.5, 1, 0, 0.5, 2, 1]\n"
    assert call("run", MLP, *flags, x=np.ones([0, 2])) == "y: f32[0,3] = []\n"
    assert call("check", MLP, *flags, x=x).startswith("y: f32[2,3], error 0")
    error = call("run", MLP, *flags, x=np.ones([2, 3]), status=1)
    assert "expected f32[2,2] for input 'x', found f32[2,3]" in error


def test_files_give_axes_without_a_name_of_their_own(call, tmp_path):
    text = "g (float[n] a, float[n] b, float[?] c) => (float[?] y)"
    model = save_onnx(parse(text + "{ y = Concat<axis=0>(a, b, c) }"), tmp_path)
    assert call("run", model, a=[1], b=[2, 3], c=[4]) == "y: f32[4] = [1, 2, 3, 4]\n"


def test_outputs_are_saved_at_their_actual_sizes(call, tmp_path):
    flags = ["--dim", "rows=0..4", "--save", "out"]
    call("run", count_positives(), *flags, x=[[1, -2, 3]])
    assert np.load(tmp_path / "out/twice.npy").tolist() == [[1, -2, 3]] * 2
    assert np.load(tmp_path / "out/counted.npy").tolist() == [0, 1]


def test_sizes_that_no_axis_spells(call):
    g = Graph()
    g.input("sum", "f32[a{0..9}+b{0..9}]")
    g.input("half", "f32[c{0..9}/2]")
    g.input("x", "f32[2*b]")
    g.output(*(g.size(size=name, outputs=f"{name}_is") for name in "ac"))
    g.output(g.size(size="d{1..3}", outputs="d_is"))
    files = {"sum": np.ones(7), "half": np.ones(2), "x": np.ones(4)}

    def error(*flags, status=2, **others):
        return call("run", g, *flags, status=status, **files | others)

    assert call("run", g, "--size", "c=5,d=3", **files) == (
        "a_is: i64[] = [5]\nc_is: i64[] = [5]\nd_is: i64[] = [3]\n"
    )
    assert "settles no size; add --size c=N" in error()
    assert "do not give every size; add --size d=N" in error("--size=c=4")
    assert "expected f32[3] for input 'half'" in error("--size=c=6", status=1)
    assert "'a' is 0..9" in error("--size=c=4", sum=np.ones(12), status=1)
    assert "from 1 to 3 for 'd'" in error("--size=d=4")
    assert "name of a size (a, b, c, d)" in error("--size=e=1")
    assert "'d' is given twice" in error("--size=d=1,d=1")
    assert "no size varies" in call(
        "bench", MLP, "--dim=batch=1", "--size=n=1", status=2
    )


@pytest.mark.parametrize("ranges", [True, False], ids=["ranges", "open"])
def test_state_grows(call, tmp_path, ranges):
    g = append_rows()
    if not ranges:
        g.data["inputs"][0]["type"] = "f32[2,p,3]"
        g.data["inputs"][1]["type"] = "f32[2,n,3]"
    rows = np.arange(54).reshape(2, 9, 3)
    flags = ["--state", "past=present", "--save", "out"]
    call("run", g, *flags, past=rows[:, :2], new=rows[:, 2:5])
    assert np.array_equal(np.load(tmp_path / "out/present.npy"), rows[:, :5])
    if ranges:
        error = call("run", g, *flags, past=rows[:, :6], new=rows[:, 6:], status=1)
        assert "of the state 'past', whose range is 0..8" in error


def test_bench_counts_the_work_at_its_sizes(call):
    g = Graph()
    x = g.input("x", "f32[n{1..40},8]")
    square = g.function("square")
    a = square.input("a", "f32[n,8]")
    square.output(square.matmul(a, square.transpose(a)))
    g.output(
        g.call(g.matmul(x, g.input("w", "f32[8,8]")), callee="square", outputs="y")
    )

    def bench(*flags, **files):
        result = json.loads(call("bench", g, "--json", "--seconds=0", *flags, **files))
        assert result["flops_exact"]
        return result["sizes"]["n"], result["flops"]

    def flops(n):
        return 2 * (n * 8 * 8 + n * n * 8)

    assert bench() == (40, flops(40))
    assert bench("--size", "n=7") == (7, flops(7))
    assert bench(x=np.ones([3, 8])) == (3, flops(3))
    assert bench("--size=n=5", "--grad=y=w") == (5, 2 * (2 * 5 * 8 * 8 + 3 * 5 * 5 * 8))


def test_bench_leaves_a_state_room_to_grow(call):
    text = call("bench", append_rows(), "--state=past=present", "--seconds=0")
    assert text.endswith(", p=4, n=4)\n")


def test_inspect(call):
    flags = ["--dim", "rows=0..4", "--dim", "columns=5"]
    text = call("inspect", count_positives(), *flags)
    assert "twice: f32[2*rows,5]" in text
    assert "size rows: 0..4, from the caller" in text
    assert "size twice_0: 0..8, equal to 2*rows" in text
    assert "size counted_0: 0..20, from data" in text
    summary = json.loads(call("inspect", count_positives(), *flags, "--json"))
    assert summary["outputs"][0]["shape"] == ["2*rows", 5]
    assert summary["entries"][0]["sizes"][0]["max"] == 4
