"""A failure at run time names its node."""

import numpy as np
import onnx_graphs
import pytest
from graphs import Graph, save
from harness import execute, gcomp
from programs import PROGRAMS, STRICT, compile_object, link

LEVELS = ["-O0", "-O2"]


def failure(folder, source, level, **inputs):
    for name, value in inputs.items():
        np.save(folder / name, value)
    flags = [f"--input={name}={name}.npy" for name in inputs]
    return gcomp("run", source, level, *flags, status=1, cwd=folder).stderr


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("target", ["native", "aarch64"])
def test_lookups_that_share_a_kernel(tmp_path, target, level):
    """Optimised, they are fused and split over threads. At -O0 they share code."""
    rows, names = 512, ["word", "position", "type"]
    g = Graph()
    ids, table = g.input("ids", f"i64[3,{rows}]"), g.input("table", "f32[4,512]")
    a, b, c = (
        g.gather(table, g.slice(ids, starts=[i, 0], shape=[1, rows]), name=name)
        for i, name in enumerate(names)
    )
    g.output(g.tanh(g.add(g.add(a, b), c), outputs="y"))
    model = compile_object(tmp_path, g, level, target=target)
    source = PROGRAMS / "failed_node.c"
    program = link(tmp_path, *STRICT, "-pthread", source, model, target=target)
    for i, name in enumerate(names):
        node = execute(*program, (i + 1) * rows - 1).stdout
        assert node == f"node '{name}' at line {3 + 2 * i}, column 1\n"


@pytest.mark.parametrize("level", LEVELS)
def test_each_op_that_can_fail(tmp_path, level):
    g = Graph()
    x, at = g.input("x", "i64[4]"), g.input("at", "i64[7]")
    i = [g.reshape(g.slice(at, starts=[k], shape=[1]), shape=[]) for k in range(7)]
    part = g.dynamic_slice(x, i[0], shape=[2], name="dynamic_slice")
    g.output(g.dynamic_update_slice(x, part, i[1], name="dynamic_update_slice"))
    g.output(g.scatter(x, i[2], g.gather(x, i[3], name="gather"), name="scatter"))
    g.output(g.rem(g.div(x, i[4], name="div"), i[5], name="rem"))
    body = g.body()
    body.input(None, "i64[]")
    body.output(body.gather(x, body.input(None, "i64[]"), name="in a loop"))
    g.output(g.for_(i[0], i[6], body=body))
    source = save(g, tmp_path / "m.json")

    indexed = ["dynamic_slice", "dynamic_update_slice", "scatter", "gather"]
    for k, name in enumerate([*indexed, "div", "rem", "in a loop"]):
        divides = name in ("div", "rem")
        at = np.ones(7, np.int64)
        at[k] = 0 if divides else 9
        message = failure(tmp_path, source, level, x=np.arange(4), at=at)
        assert f"status {4 if divides else 3}: " in message
        assert f" in node '{name}' at line " in message


@pytest.mark.parametrize("level", LEVELS)
def test_an_onnx_node(tmp_path, level):
    text = """g (float[3,2] table, int64[2] ids) => (y) {
        [embed] rows = Gather(table, ids)
        y = Relu(rows)
    }"""
    source = onnx_graphs.save(onnx_graphs.parse(text), tmp_path)
    table, ids = np.zeros((3, 2), np.float32), np.int64([0, 3])
    assert failure(tmp_path, source, level, table=table, ids=ids) == (
        "gcomp: error: 'main' failed with status 3: an index is out of range in "
        "node 'embed' (Gather)\n"
    )
