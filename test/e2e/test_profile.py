"""The model's own names in the profile, the timeline, remarks and drawings."""

import json
import re

import numpy as np
import onnx_graphs
import pytest
from graphs import Graph, save
from harness import gcomp
from onnx import helper

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def bench(*flags):
    result = gcomp("bench", *flags, "--seconds", "0.02", "--profile", "--json")
    return json.loads(result.stdout)


def flops_by_layer(*flags):
    return {
        layer["name"]: round((layer["gflops"] or 0) * layer["time_us"] * 1e3)
        for layer in bench(*flags)["layers"]
    }


@pytest.fixture
def twins(tmp_path):
    """Two layers with the same code, and one without a product."""
    g = Graph()
    x = g.input("x", "f32[64,96]")
    for name in ["first", 'se"cond [2]']:
        x = g.relu(g.matmul(x, g.constant(normal(96, 96)), name=name))
    g.output(x, g.tanh(g.input("z", "f32[50]"), name="squash"))
    return save(g, tmp_path / "m.json")


TWINS = {"first", 'se"cond [2]', "squash"}


def test_layers_that_share_code_are_timed_apart(twins):
    result = bench(twins)
    assert sorted(kernel["launches"] for kernel in result["kernels"]) == [1, 2]
    assert [layer["launches"] for layer in result["layers"]] == [1, 1, 1]
    assert sum(layer["share"] for layer in result["layers"]) == pytest.approx(1)
    each = 2 * 64 * 96 * 96
    assert flops_by_layer(twins) == {"first": each, 'se"cond [2]': each, "squash": 0}

    text = gcomp("bench", twins, "--seconds", "0.02", "--profile").stdout
    assert re.search(r"s +[\d.]+% +[\d.]+ +1  first\n", text)
    assert re.search(r"s +[\d.]+% +- +1  squash\n", text)


def test_remarks_and_drawings_agree_with_the_profile(twins):
    result = gcomp(twins, "--remarks", "--emit", "dot", "-o", "-")
    assert set(re.findall(r"gives \S+ for '(.*)'", result.stderr)) == TWINS
    labels = re.findall(r'shape=box, label="(.*?)\\n', result.stdout)
    assert {label.replace("\\", "") for label in labels} == TWINS


def test_timeline(twins, tmp_path):
    path = tmp_path / "trace.json"
    gcomp("bench", twins, "--seconds", "0", "--threads", "2", "--timeline", path)
    events = json.loads(path.read_text())["traceEvents"]
    tracks = {e["tid"]: e["args"]["name"] for e in events if e["ph"] == "M"}
    assert list(tracks.values()) == ["call", "task 0", "task 1"]
    call, *tasks = [event for event in events if event["ph"] == "X"]
    assert (call["name"], call["ts"]) == ("main", 0)
    assert all(0 <= t["ts"] < t["ts"] + t["dur"] <= call["dur"] for t in tasks)
    own = [task for task in tasks if tracks[task["tid"]] == "task 0"]
    assert sorted(task["name"] for task in own) == sorted(TWINS)
    assert len({task["args"]["kernel"] for task in own}) == 2

    refusal = gcomp("bench", twins, "--timeline", twins, status=2).stderr
    assert "will not be overwritten" in refusal


def test_names_survive_folding_merging_and_winograd(tmp_path):
    g = Graph()
    image = g.input("image", "f32[1,32,16,16]")
    conv = g.conv(image, g.constant(normal(32, 32, 3, 3)), name="conv")
    g.output(g.relu(g.mul(conv, g.constant(normal(32, 1, 1)), name="norm")))
    x = g.input("x", "f32[8,64]")
    for name in "qk":
        g.output(g.matmul(x, g.constant(normal(64, 2)), name=name))
    source = save(g, tmp_path / "m.json")
    assert "winograd" in gcomp(source, "--emit", "dot", "-o", "-").stdout
    counted = {name: n for name, n in flops_by_layer(source).items() if n}
    assert counted == {"conv": 2 * 14 * 14 * 32 * 32 * 9, "q + k": 2 * 8 * 64 * 4}


def test_calls_loops_and_nodes_without_names(tmp_path):
    g = Graph()
    f = g.function("f")
    f.output(f.matmul(*[f.input("a", "f32[20,20]")] * 2, name="square"))
    x = g.call(g.input("x", "f32[20,20]"), callee="f", name="outer")
    body = g.body()
    body.input(None, "i64[]")
    body.output(body.matmul(body.input(None, "f32[20,20]"), x))
    g.output(g.for_(3, x, body=body))
    flops = flops_by_layer(save(g, tmp_path / "m.json"), "--no-unroll")
    assert flops.pop("outer/square") == 2 * 20**3
    ((name, count),) = flops.items()
    assert re.fullmatch(r"line \d+:\d+", name) and count == 3 * 2 * 20**3


def test_onnx_functions_and_pytorch_modules(tmp_path):
    model = onnx_graphs.parse(
        """g (float[20,20] x) => (float[20,20] y) {
          a = local.Square(x)
          b = local.Square(a)
          y = MatMul(b, x)
        }
        function Square(u) => (v) { v = MatMul(u, u) }"""
    )
    scopes = {"pkg.torch.onnx.name_scopes": "['', 'head', 'head.fc', 'linear']"}
    helper.set_metadata_props(model.graph.node[2], scopes)
    flops = flops_by_layer(onnx_graphs.save(model, tmp_path))
    assert flops == dict.fromkeys(["a/v", "b/v", "head.fc/y"], 2 * 20**3)
