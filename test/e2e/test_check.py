"""gcomp check."""

import platform
import re

import numpy as np
import onnx
import onnx_graphs
import pytest
from graphs import Graph, save
from harness import gcomp
from programs import MLP


@pytest.fixture
def check(tmp_path):
    """check(*flags, status=0, **arrays) saves each array as NAME.npy first."""

    def run(*flags, status=0, **arrays):
        for name, array in arrays.items():
            np.save(tmp_path / f"{name}.npy", array)
        return gcomp("check", *flags, status=status, cwd=tmp_path)

    return run


X = np.float32([[1, 2]])
EXPECT = [*MLP, "--input", "x=x.npy", "--expect", "y=y.npy"]


def test_against_expected_outputs(check):
    assert check(*EXPECT, "-O0", x=X, y=[[5.5, 1, 0]]).stdout == (
        "y: f32[1,3], error 0 (rms 0) against y.npy, within 0.0001\n"
    )
    result = check(*EXPECT, y=np.float32([[5, 1, 0]]), status=1)
    assert result.stdout == (
        "y: f32[1,3], error 0.1 (rms 0.098) against y.npy, above 0.0001\n"
    )
    assert result.stderr == "gcomp: error: 1 of 1 outputs is above the tolerance\n"
    check(*EXPECT, "--tolerance", "0.11")
    check(*EXPECT, "--tolerance", "0.09", status=1)


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        ([[5.5, 1, np.nan]], "1 NaN or infinite"),
        ([[5.5, np.inf, 0]], "1 NaN or infinite"),
        ([5.5, 1, 0], "the other is f64[3]"),
    ],
)
def test_no_tolerance_excuses(check, y, cause):
    assert cause in check(*EXPECT, "--tolerance", "1e6", x=X, y=y, status=1).stdout


def test_integers_states_and_outputs_left_to_the_reference(check, tmp_path):
    g = Graph()
    g.output(g.add(g.input("n", "i64[4]"), 1, outputs="next"))
    g.output(g.log(g.input("x", "f32[3]"), outputs="log"))
    flags = [save(g, tmp_path / "m.json"), "--state", "n=next"]
    flags += ["--input", "n=n.npy", "--input", "x=x.npy", "--expect", "next=next.npy"]
    n = np.arange(4) + 2**60
    lines = check(*flags, n=n, x=np.float32([-1, 0, 2]), next=n + 1).stdout.splitlines()
    assert "error 0 (0 of 4 differ) against next.npy, within 0" in lines[0]
    assert "2 NaN or infinite in both) against -O0, within" in lines[1]
    result = check(*flags, next=n + [1, 1, 2, 1], status=1)
    assert "error 0.25 (1 of 4 differ)" in result.stdout


def test_names_the_first_layer_that_strays(check, tmp_path):
    random = np.random.default_rng(0)
    g = Graph()
    x = g.relu(g.input("x", "f32[1,32,16,16]"), name="exact")
    w = g.neg(g.constant(random.standard_normal((32, 32, 3, 3), np.float32)))
    g.output(g.tanh(g.conv(x, w, name="winograd"), name="later", outputs="y"))
    source = save(g, tmp_path / "m.json")
    assert "against -O0, within" in check(source, "--tolerance", "1e-3").stdout
    assert re.fullmatch(
        r"y: .* above 1e-08\nthe first layer that strays is 'winograd': "
        r"f32\[1,32,14,14\], error .* above 1e-08\n",
        check(source, "--tolerance", "1e-8", status=1).stdout,
    )


@pytest.mark.parametrize("sizes", [[], ["--dim", "rows=1..9"]])
def test_precision(check, tmp_path, sizes):
    random = np.random.default_rng(0)
    g = Graph()
    x = g.relu(g.input("x", "f32[rows,64]"), name="exact")
    for name in ["first", "second"]:
        w = g.constant(random.standard_normal((64, 64), np.float32))
        x = g.matmul(x, w, name=name)
    flags = [save(g.output(x), tmp_path / "m.json"), "--input", "x=x.npy", *sizes]
    flags += ["--tolerance", "0.03", "--precision"]
    check(*flags, "bf16", x=random.standard_normal((5, 64), np.float32))
    assert "strays is 'first': f32[5,64]" in check(*flags, "int4", status=1).stdout


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        ("-O0", 2, "compared with itself"),
        ("--expect y=y.npy", 2, "add --input x=FILE.npy"),
        ("--expect x=y.npy", 2, "the name of an output (y)"),
        ("--expect y=y.npy --expect y=y.npy", 2, "given twice"),
        ("--expect y=n.npy", 1, "expected f32[1,3] for output 'y', found i64[]"),
        ("--tolerance -1", 2, "found '-1'"),
    ],
)
def test_wrong_check(check, flags, status, cause):
    assert cause in check(*MLP, *flags.split(), status=status, y=X, n=1).stderr


def test_made_up_inputs_must_give_something_to_compare(check, tmp_path):
    def write(shift):
        g = Graph()
        x = g.input("x", "f32[64]")
        g.output(g.neg(x), g.reduce_sum(g.log(g.add(x, shift)), axes=[0], outputs="y"))
        return save(g, tmp_path / "m.json")

    before, after = check(write(0)).stdout.split("with floats in (0, 1]:\n")
    assert "NaN" in before and "NaN" not in after
    message = check(write(-2), status=1).stderr
    assert "'y' has no finite value" in message and "--input" in message


def test_an_empty_output_is_not_a_comparison(check, tmp_path):
    text = """g (float[6] x) => (int64[1,n] y) <float two = {2}> {
        large = Greater(x, two)
        y = NonZero(large)
    }"""
    onnx.save(onnx_graphs.parse(text), tmp_path / "m.onnx")
    assert "'y' has no finite value" in check("m.onnx", status=1).stderr


@pytest.mark.parametrize(
    ("flags", "rows"),
    [
        ("rows=0..16", [16, 0, 9]),
        ("rows=1..2", [2, 1]),
        ("rows=1..16 --size rows=4", [4]),
    ],
)
def test_sizes_across_a_range(check, tmp_path, flags, rows):
    g = Graph()
    g.output(g.exp(g.input("x", "f32[rows]"), outputs="y"))
    text = check(save(g, tmp_path / "m.json"), "--dim", *flags.split()).stdout
    assert re.findall(r"y: f32\[(\d+)\]", text) == list(map(str, rows))
    assert (f"with rows={rows[-1]}:\n" in text) == (len(rows) > 1)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names CPUs of x86-64")
def test_names_the_variant(check):
    text = check(*MLP, "--cpu", "x86-64,x86-64-v3").stdout
    assert re.match(r"ran the variant for x86-64(-v3)?\n", text)


def test_standard_input_cannot_be_read_again():
    result = gcomp("check", "-", *MLP[1:], input=MLP[0].read_text(), status=2)
    assert "must be a file" in result.stderr
