"""The command line: its errors and reports, and run, bench and inspect."""

import json
import re

import numpy as np
import pytest
from graphs import Graph, save
from harness import GRAPHS, gcomp
from programs import INCLUDE_DIR, MLP


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "-o is required"),
        ("-o m.o --frobnicate", "--frobnicate"),
        ("-o m.o other.json", "other.json"),
        ("-o m.o --dim", "--dim"),
        ("-o m.xyz", "add --emit"),
        ("-o m.o --emit exe", "found 'exe'"),
        ("-o m.h --emit obj", "would both be 'm.h'"),
        ("-o m.o -MP", "-MP needs"),
        ("-o - --emit so", "must name a file"),
        ("-o m.o --name 3d", "C identifier"),
        ("-o m.o --target riscv64-linux-gnu", "unsupported target"),
        ("-o m.o --target x86_64-pc-cygwin", "MSVC or MinGW"),
        ("-o m.o --target armv7a-linux", "expected an ABI"),
        ("-o m.o --target armv6-linux-gnueabihf", "ARMv7-A with NEON"),
        ("-o m.o --target thumbv6m-none-eabi", "Cortex-M3 or later"),
        ("-o m.o --target thumbv7m-none-eabihf", "no floating-point unit"),
        ("-o m.o --target arm-none-eabi", "--cpu cortex-m4"),
        ("-o m.o --target armv7a-linux-gnueabi --cpu cortex-m4", "another profile"),
        ("-o m.o --target armv7a-linux-gnueabi --cpu cortex-a7,cortex-a9", "one CPU"),
        ("-o m.so --target thumbv7em-none-eabi", "no shared libraries"),
        ("-o m.o --target x86_64 --cpu x86-64,", "unknown CPU ''"),
        ("-o m.o --target x86_64 --cpu x86-64,portable", "give it alone"),
        ("-o m.o --target aarch64 --cpu haswell", "unknown CPU 'haswell'"),
        ("-o m.o --target x86_64 --cpu pentium3", "unknown CPU 'pentium3'"),
        ("-o m.o --unroll-budget -1", "found '-1'"),
        ("-o m.o --unroll-budget 99999999999999999999", "expected a number"),
        ("-o m.o -O4", "found '4'"),
        ("-o m.o --print-after fuson", "no pass 'fuson'"),
    ],
)
def test_wrong_command_line(tmp_path, arguments, cause):
    result = gcomp(*MLP, *arguments.split(), status=2, cwd=tmp_path)
    assert result.stderr.startswith("gcomp: error: ") and cause in result.stderr
    assert not list(tmp_path.iterdir())


def test_too_many_buffers(tmp_path):
    g = Graph()
    g.output(*[g.input("x", "f32[]")] * 4096)
    result = gcomp(save(g, tmp_path / "m.json"), "-o", tmp_path / "m.o", status=1)
    assert "has 4097 inputs and outputs, and the limit is 4096" in result.stderr


def test_queries():
    assert re.fullmatch(r"gcomp \d+\.\d+\.\d+\n", gcomp("--version").stdout)
    assert gcomp("--print-include-dir").stdout == f"{INCLUDE_DIR.resolve()}\n"


def test_reports_go_to_standard_error(tmp_path):
    def report(*flags):
        result = gcomp(GRAPHS / "closure_loop.json", "-o", tmp_path / "m.o", *flags)
        assert result.stdout == ""
        return result.stderr

    dump = report("--print-after", "lift-closures")
    assert "(lift-closures)" in dump and "graph.closure" not in dump
    assert "graph.closure" in report("--print-after=import")
    remark = r"closure_loop.json:\d+:\d+: remark: .* \[loop-unroll-budget\]"
    assert re.search(remark, report("--remarks"))
    assert "generating machine code" in report("--time-passes")


def test_run(tmp_path):
    np.save(tmp_path / "x.npy", np.float32([[1, 2]]))
    result = gcomp("run", "--input", "x=x.npy", *MLP, "--save", "out", cwd=tmp_path)
    assert result.stdout == "y: f32[1,3] = [5.5, 1, 0]\n"
    assert np.load(tmp_path / "out" / "y.npy").tolist() == [[5.5, 1, 0]]

    def error(*flags, status):
        return gcomp("run", *MLP, *flags, status=status, cwd=tmp_path).stderr

    assert "--input x=FILE.npy, which holds f32[1,2]" in error(status=2)
    assert "name of an input (x)" in error("--input", "z=x.npy", status=2)
    assert "no entry 'z'" in error("--call", "z", status=2)
    flags = ["--entry", "two:batch=2", "--call", "two", "--input", "x=x.npy"]
    assert "expected f32[2,2] for input 'x', found f32[1,2]" in error(*flags, status=1)


def test_run_with_state_odd_names_and_a_failure(tmp_path):
    g = Graph()
    state, divisor = g.input("a=b", "i32[20]"), g.input("a", "i32[]")
    g.output(g.div(state, divisor, outputs="../next"))
    flags = [save(g, tmp_path / "m.json"), "--state", "a=b=../next", "--threads", "2"]
    flags += ["--input", "a=b=state.npy", "--input", "a=divisor.npy", "--save", "out"]
    np.save(tmp_path / "state.npy", np.arange(0, 40, 2, dtype=np.int32))

    np.save(tmp_path / "divisor.npy", np.int32(0))
    assert "division by zero" in gcomp("run", *flags, status=1, cwd=tmp_path).stderr
    assert not (tmp_path / "out").exists()

    np.save(tmp_path / "divisor.npy", np.int32(2))
    assert gcomp("run", *flags, cwd=tmp_path).stdout == (
        "../next: i32[20] = [0, 1, 2, 3, ...], min 0, max 19, mean 9.5\n"
    )
    assert np.load(tmp_path / "out" / ".._next.npy").tolist() == list(range(20))


def test_bench(tmp_path):
    g = Graph()
    x, w = g.input("x", "f32[64,96]"), g.input("w", "f32[96,96]")
    body = g.body()
    body.input(None, "i64[]")
    body.output(body.tanh(body.matmul(body.input(None, "f32[64,96]"), w)))
    g.output(g.for_(10, x, body=body))
    g.output(g.conv(g.input("image", "f32[1,4,9,9]"), g.input("f", "f32[6,4,3,3]")))
    flags = [save(g, tmp_path / "m.json"), "--seconds", "0.05", "--no-unroll"]

    result = json.loads(gcomp("bench", *flags, "--json", "--profile").stdout)
    assert result["flops"] == 2 * (10 * 64 * 96 * 96 + 6 * 7 * 7 * 4 * 3 * 3)
    assert 0 < result["min_us"] <= result["median_us"] <= result["p99_us"]
    assert result["gflops"] == pytest.approx(
        result["flops"] / result["median_us"] / 1e3
    )
    assert result["kernels"][0]["launches"] == 10
    assert sum(kernel["time_us"] for kernel in result["kernels"]) > result["min_us"] / 2

    text = gcomp("bench", *flags, "--threads", "2").stdout
    assert re.fullmatch(r"main: median .*, p99 .* GFLOP/s \(.*, 2 threads\)\n", text)


def test_bench_restarts_a_state_that_runs_out(tmp_path):
    g = Graph()
    position = g.input("position", "i64[]")
    g.output(g.gather(g.input("table", "f32[4]"), position))
    g.output(g.add(position, 1, outputs="next"))
    flags = [save(g, tmp_path / "m.json"), "--state", "position=next", "--json"]
    assert json.loads(gcomp("bench", *flags, "--seconds", "0.01").stdout)["calls"] > 4


def test_inspect():
    summary = json.loads(gcomp("inspect", MLP[0], "--json").stdout)
    assert [output["name"] for output in summary.pop("outputs")] == ["y"]
    assert summary == {
        "format": "JSON graph",
        "inputs": [{"name": "x", "dtype": "f32", "shape": ["batch", 2]}],
        "dims": ["batch"],
        "weight_bytes": 36,
        "ops": {"add": 1, "constant": 2, "matmul": 1, "relu": 1},
        "unsupported_ops": {},
        "problems": None,
    }
    text = gcomp("inspect", MLP[0], "--dim", "batch=7").stdout
    assert "x: f32[batch,2]" in text and "output y: f32[7,3]" in text
    assert (
        "outputs:\n  y: f32[2]\n"
        in gcomp("inspect", GRAPHS / "closure_loop.json").stdout
    )
