"""Models run under Wine, under qemu-arm and on emulated Cortex-M boards."""

import operator
import re
import shutil
import sys

import numpy as np
import onnx
import pytest
from graphs import Graph, save
from harness import (
    ERROR_INDEX,
    ERROR_SIZE,
    GCOMP,
    NM,
    Model,
    compile_runner,
    execute,
    gcomp,
)
from numpy.testing import assert_allclose, assert_array_equal
from programs import EXAMPLES, INCLUDE_DIR, MLP, PROGRAMS, STRICT, compile_object, link
from quantised_cases import blocked_layers, half_layers, integer_layers
from random_graphs.case import generate
from targets import PLATFORMS, SYSTEMS
from test_narrow_products import assert_exact

RANDOM = np.random.default_rng(16)
ARM = ["--target", "armv7a-linux-gnueabihf"]


def write_mixed_model():
    """A loop with a branch over rows that vary, a product of bytes and a lookup. Gives
    the graph, and a function that checks the compiled model."""
    w = RANDOM.standard_normal((37, 37), np.float32) / 6
    codes = RANDOM.integers(-128, 128, (72, 21), np.int8)
    g = Graph()
    x, count = g.input("x", "f32[rows{1..9},37]"), g.input("count", "i64[]")
    levels, row = g.input("levels", "u8[7,72]"), g.input("row", "i64[]")
    body, even, odd = g.body(), g.body(), g.body()
    trip, state = body.input(None, "i64[]"), body.input(None, "f32[rows,37]")
    even.output(even.tanh(even.matmul(state, even.constant(w))))
    odd.output(odd.softmax(state, axis=1))
    body.output(body.if_(body.eq(body.rem(trip, 2), 0), then=even, else_=odd))
    sums = g.matmul(
        g.sub(g.cast(levels, to="i32"), 3), g.cast(g.constant(codes), to="i32")
    )
    g.output(g.for_(count, x, body=body), sums, g.gather(x, row, axis=0))

    def check_model(model):
        x = RANDOM.standard_normal((5, 37), np.float32)
        levels = RANDOM.integers(0, 256, (7, 72), np.uint8)
        y, sums, picked = model(x, 3, levels, 4)
        powers = np.exp(np.tanh(x @ w))
        assert_allclose(y, np.tanh(powers / powers.sum(1)[:, None] @ w), atol=1e-6)
        assert_array_equal(sums, (levels.astype("i4") - 3) @ codes.astype("i4"))
        assert_array_equal(picked, x[4])
        # In 32 bits this index would be a good one.
        assert model.status(x, 3, levels, 2**32 + 1) == ERROR_INDEX
        assert model.status(x, 3, levels, 5) == ERROR_INDEX
        assert model.status(np.tile(x, (2, 1)), 3, levels, 0) == ERROR_SIZE

    return g, check_model


@pytest.mark.parametrize("target", PLATFORMS)
def test_control_flow_sizes_and_bytes(build, target):
    g, check_model = write_mixed_model()
    check_model(build(g, target=target))


@pytest.mark.parametrize("target", ["msvc", "mingw"])
def test_dll(tmp_path, target):
    PLATFORMS[target].prepare()
    g, check_model = write_mixed_model()
    library = tmp_path / "model.dll"
    arguments = [save(g, tmp_path / "model.json"), *PLATFORMS[target].flags]
    assert gcomp(*arguments, "-o", library).stderr == ""
    runner = compile_runner(target).name
    # A weak reference alone imports nothing.
    program = link(tmp_path, runner, "-umodel_call_infer", library, target=target)
    check_model(Model(tmp_path, program, ""))


def pytest_generate_tests(metafunc):
    """The seeds go to each platform in turn."""
    if "seed" in metafunc.fixturenames:
        option = metafunc.config.getoption("seeds") or "20:34"
        names = list(PLATFORMS)
        seeds = range(*map(int, option.split(":")))
        ways = [(seed, names[seed % len(names)]) for seed in seeds]
        metafunc.parametrize(("seed", "target"), ways)


def test_random_graph(build, seed, target):
    case, _ = generate(seed, varying=seed % 2 == 1)
    case.check(build(case.document, *case.flags, target=target))


@pytest.mark.parametrize(
    ("target", "layers"),
    [
        ("armv7", integer_layers),
        ("cortex-m4", half_layers),
        ("cortex-m55", blocked_layers),
    ],
)
def test_narrow_layers(build, tmp_path, target, layers):
    cases = layers()
    onnx.save(cases.model, tmp_path / "model.onnx")
    assert_exact(cases, build(tmp_path / "model.onnx", target=target)(cases.inputs))


def test_firmware_example(tmp_path):
    """Its linker script allows 64 KB of flash, and 32 KB of RAM with the stack."""
    PLATFORMS["cortex-m4"].prepare()
    folder = EXAMPLES / "cortex-m"
    for name in ["Makefile", "board.c", "board.ld", "firmware.c", "train.py"]:
        shutil.copy(folder / name, tmp_path)
    make = ["make", "-C", tmp_path, f"GCOMP={GCOMP}", f"PYTHON={sys.executable}"]
    log = execute(*make, "check").stdout
    assert "The same as ONNX Runtime" in log
    assert re.search(r"FLASH:.* 64 KB.*\n *RAM:.* 32 KB", log)
    assert len(set((tmp_path / "expected.txt").read_text().split())) == 4


def compile_doubling(folder, target):
    g = Graph()
    w = g.constant(2 * np.eye(128, dtype=np.float32))
    g.output(g.matmul(g.input("x", "f32[128,128]"), w, outputs="y"))
    return compile_object(folder, g, target=target)


@pytest.mark.parametrize("target", ["mingw", "armv7"])
def test_pool(tmp_path, target):
    model = compile_doubling(tmp_path, target)
    flags = ["-std=c99", *STRICT, "-Wconversion", "-Wshadow"]
    execute(*link(tmp_path, *flags, PROGRAMS / "pooled.c", model, target=target))


@pytest.mark.parametrize("order", ["windows.h gcomp_pool.h", "gcomp_pool.h windows.h"])
def test_headers_beside_those_of_windows(tmp_path, order):
    PLATFORMS["mingw"].prepare()
    g = Graph()
    for name in ["small", "interface", "near"]:
        g.output(g.neg(g.input(name, "f32[]")))
    compile_object(tmp_path, g, target="mingw")
    source = tmp_path / "use.c"
    source.write_text("".join(f"#include <{h}>\n" for h in [*order.split(), "model.h"]))
    flags = [*STRICT, "-fsyntax-only", "-I", tmp_path, "-I", INCLUDE_DIR]
    execute(*PLATFORMS["mingw"].compiler, *flags, source)


def test_headers_in_the_dialect_of_msvc(tmp_path):
    model = compile_doubling(tmp_path, "msvc")
    compiler = ["clang-22", "--driver-mode=cl", "/W4", "/WX", "/Zl", "/GS-", "/c"]
    compiler += ["/clang:-ffreestanding", f"/I{SYSTEMS / 'msvc'}"]
    compiler += [f"/I{tmp_path}", f"/I{INCLUDE_DIR}", f"/Fo{tmp_path / 'main.obj'}"]
    for architecture, language in [("aarch64", "/TC"), ("x86_64", "/TP")]:
        triple = f"--target={architecture}-pc-windows-msvc"
        execute(*compiler, triple, language, "--", PROGRAMS / "pooled.c")
    execute(*link(tmp_path, tmp_path / "main.obj", model, target="msvc"))


def test_helium_compares_nan_with_constants(build):
    x = np.float32([np.nan, -1, 0, 1, 2, np.nan, 3, -3])
    g = Graph()
    name, other = g.input("x", x), g.input("other", "f32[]")
    expected = []
    for op in ["lt", "le", "gt", "ge", "ne"]:
        for side, value in [(0, 0), (other, 2)]:
            g.output(g.node(op, name, side), g.not_(g.node(op, side, name)))
            compare = getattr(operator, op)
            expected += [compare(x, value), ~compare(value, x)]
    assert_array_equal(build(g, target="cortex-m55")(x, 2), expected)


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m7"])
def test_denormals_on_a_board(tmp_path, target):
    g = Graph()
    g.output(g.mul(g.input("x", "f32[]"), 2.0**-27, outputs="y"))
    model = compile_object(tmp_path, g, target=target)
    (tmp_path / "main.c").write_text("""
        #include "model.h"
        #include <stdio.h>
        int main(void) {
          char workspace[MODEL_WORKSPACE_SIZE(1)];
          float x = 0x1p-100f, y = 1;
          gcomp_context context = {0};
          for (context.denormals = 2; context.denormals >= 0; --context.denormals) {
            int status = model_run(&x, &y, workspace, &context);
            printf("%d %d ", status, y != 0);
          }
          printf("%s", model_cpu());
        }
    """)
    program = link(tmp_path, tmp_path / "main.c", model, target=target)
    assert execute(*program).stdout == f"0 1 0 0 0 1 {target}"


def test_32_bit_loops_divide_in_32_bits(tmp_path):
    g = Graph()
    w = g.constant(RANDOM.standard_normal((9, 5, 3, 3), np.float32))
    y = g.conv(g.input("x", "f32[3,5,23,23]"), w, low=[1, 1], high=[1, 1])
    g.output(g.max_pool(g.relu(y), window=[3, 3], strides=[2, 2]))
    model = compile_object(tmp_path, g, target="cortex-m4")
    called = execute(NM, "-uj", model).stdout.split()
    assert [name for name in called if not re.match("__aeabi_mem", name)] == []


@pytest.mark.parametrize(
    ("size", "cause"),
    [
        ("f32[600000000]", "2288 MiB of inputs and outputs"),
        ("f32[70000]", "4900000000 elements"),
    ],
)
def test_a_model_that_does_not_fit_32_bits(tmp_path, size, cause):
    g = Graph()
    x = g.input("x", size)
    if size == "f32[70000]":
        x = g.mul(g.reshape(x, shape=[70000, 1]), x)
    g.output(g.reduce_sum(x))
    source = save(g, tmp_path / "model.json")
    message = gcomp(source, *ARM, "-o", tmp_path / "model.o", status=1).stderr
    assert cause in message and "32 bits" in message
    gcomp(source, "-o", tmp_path / "model.o")


def test_a_workspace_past_32_bits_is_not_taken_for_a_small_one(tmp_path):
    g = Graph()
    g.output(g.softmax(g.tanh(g.input("x", "f32[64,1000]")), axis=1))
    model = compile_object(tmp_path, g, target="armv7")
    (tmp_path / "main.c").write_text("""
        #include "model.h"
        int main(void) { return model_workspace_size(1 << 30) != SIZE_MAX; }
    """)
    execute(*link(tmp_path, tmp_path / "main.c", model, target="armv7"))


@pytest.mark.parametrize("target", ["x86_64-w64-windows-gnu", "aarch64-linux-gnu"])
def test_code_for_another_platform_is_not_run_here(target):
    result = gcomp("bench", *MLP, "--target", target, status=2)
    assert "cannot run code for" in result.stderr
