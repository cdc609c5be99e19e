"""The object and its header, as C and C++ programs use them."""

import platform
import re

import numpy as np
import pytest
from graphs import Graph
from harness import NM, execute
from programs import (
    INCLUDE_DIR,
    MLP,
    MLP_MAIN,
    MLP_OUTPUT,
    PROGRAMS,
    STRICT,
    compile_object,
    link,
)

x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")


@pytest.fixture(scope="module")
def mlp(tmp_path_factory):
    return compile_object(tmp_path_factory.mktemp("mlp"), *MLP)


def test_mlp(tmp_path, target):
    model = compile_object(tmp_path, *MLP, target=target)
    assert execute(*link(tmp_path, MLP_MAIN, model, target=target)).stdout == MLP_OUTPUT


@pytest.mark.parametrize("target", ["native", "aarch64"])
def test_arguments(tmp_path, target):
    g = Graph()
    x = g.input("x", "f32[3]")
    g.input("empty", "f32[0,2]")
    g.assert_(g.ge(g.reduce_min(x), 0), message='x is "negative"')
    g.output(g.mul(x, x, outputs="y"))
    model = compile_object(tmp_path, g, target=target)
    execute(*link(tmp_path, *STRICT, PROGRAMS / "arguments.c", model, target=target))


def test_info(build):
    flags = ["--entry", "four:batch=4", "--dim", "batch=1"]
    info = build(MLP[0], *flags, target="aarch64").info

    def entry(name, batch):
        x = {"name": "x", "role": "input", "dtype": "f32", "shape": [batch, 2]}
        y = {"name": "y", "role": "output", "dtype": "f32", "shape": [batch, 3]}
        return {"name": name, "buffers": [x, y]}

    assert info == {
        "version": 1,
        "target": "aarch64-unknown-linux-gnu",
        "cpu": "generic",
        "entries": [entry("main", 1), entry("four", 4)],
    }


def test_entry_numbers(build):
    entries = ["--entry", "a-b:batch=2", "--entry", "A_B:batch=3"]
    model = build(*MLP, *entries)
    numbers = re.findall(r"#define (\w+)_ENTRY (\d+)", model.header.read_text())
    assert numbers == [("MODEL_MAIN", "0"), ("MODEL_A_B", "1"), ("MODEL_A_B_2", "2")]
    assert [entry["name"] for entry in model.info["entries"]] == ["main", "a-b", "A_B"]


def test_names(build):
    names = ["free", "int", "0", "workspace", "a.b", "a_b", "größe", "x*/y", "/*"]
    names += ["A_B", "I", "NULL", "errno", "linux", "size_t", "gcomp_context"]
    names += ["class", "__attribute__", 'q"\\\n??/', "@", "four_free"]
    g = Graph()
    total = g.input("x", "f32[n]")
    for size, name in enumerate(names, start=1):
        total = g.add(total, g.reduce_sum(g.input(name, f"f32[{size}]")))
    g.output(g.neg(total, outputs="context"))
    model = build(g, "--dim", "n=1", "--entry", "four:n=4")

    assert [b["name"] for b in model.buffers()] == ["x", *names, "context"]
    inputs = [np.ones(size, np.float32) for size in range(1, len(names) + 1)]
    assert model([0], *inputs)[0] == -sum(map(len, inputs))

    source = model.folder / "use.c"
    source.write_text("""
        #include <complex.h>
        #include <errno.h>
        #include <stdio.h>
        #include "model.h"
        #include "model.h"
        #if MODEL_FREE_COUNT != 1 || MODEL_INT_DIM0 != 2 || MODEL_0_COUNT != 3 \\
            || MODEL_WORKSPACE_RANK != 1 || MODEL_A_B_COUNT != 5 \\
            || MODEL_A_B_2_COUNT != 6 || MODEL_GR__E_COUNT != 7 \\
            || MODEL_X__Y_COUNT != 8 || MODEL_A_B_3_COUNT != 10 \\
            || MODEL_FOUR_X_COUNT != 4 || MODEL_FOUR_FREE_2_COUNT != 1
        #error
        #endif
        char space[MODEL_WORKSPACE_SIZE(2)];
    """)
    execute("cc", "-std=gnu99", *STRICT, "-fsyntax-only", source)
    execute("c++", "-x", "c++", *STRICT, "-fsyntax-only", source)


@pytest.mark.parametrize("prefix", ["llvm", "gcomp", "entry", "v1"])
def test_prefix_that_the_tools_use_themselves(tmp_path, prefix):
    model = compile_object(tmp_path, *MLP, "--name", prefix, target="aarch64")
    source = MLP_MAIN.read_text().replace("model_", f"{prefix}_")
    (tmp_path / "main.c").write_text(source.replace("MODEL_", f"{prefix.upper()}_"))
    program = link(tmp_path, tmp_path / "main.c", model, target="aarch64")
    assert execute(*program).stdout == MLP_OUTPUT


@pytest.mark.parametrize(
    "compiler",
    [
        ["cc", "-std=c99", "-Wshadow", "-Wstrict-prototypes"],
        ["clang-22", "-std=c99"],
        ["c++", "-x", "c++", "-std=c++11"],
        ["clang++-22", "-x", "c++", "-std=c++20"],
    ],
    ids=lambda words: words[0],
)
def test_two_models_and_the_pool(tmp_path, compiler):
    for name, op in [("a", "add"), ("b", "mul")]:
        g = Graph()
        w = g.constant(np.arange(100, dtype=np.float32) + ord(name))
        g.output(g.node(op, g.input("x", "f32[]"), w, outputs="y"))
        compile_object(tmp_path, g, name=name)
    (tmp_path / "main.c").write_text("""
        #include "a.h"
        #include "gcomp_pool.h"
        #include "b.h"
        #include <stdio.h>
        int main(void) {
          char workspace[A_WORKSPACE_SIZE(2) + B_WORKSPACE_SIZE(2)];
          gcomp_pool *pool = gcomp_pool_create(2);
          gcomp_context context = gcomp_pool_context(pool);
          float x = 2, a[A_Y_COUNT], b[B_Y_COUNT];
          int status = a_run(&x, a, workspace, &context);
          status += b_run(&x, b, workspace, &context);
          printf("%g %g", a[1], b[1]);
          gcomp_pool_destroy(pool);
          return status;
        }
    """)
    flags = [*STRICT, "-Wconversion", "-I", INCLUDE_DIR]
    execute(*compiler, *flags, "-c", "main.c", cwd=tmp_path)
    execute("cc", "main.o", "a.o", "b.o", "-lm", cwd=tmp_path)
    assert execute(tmp_path / "a.out").stdout == "100 198"


@x86_only
@pytest.mark.parametrize(
    ("built_for", "runs_on", "fits"),
    [
        ("x86-64-v3", "Nehalem", False),
        ("x86-64-v3", "SandyBridge", False),
        ("x86-64-v3", "Haswell,-xsave", False),
        ("x86-64-v3", "Haswell", True),
        ("x86-64-v4", "Haswell", False),
        ("x86-64-v2", "core2duo", False),
        ("x86-64", "Opteron_G1", True),
    ],
)
def test_other_cpu(tmp_path, built_for, runs_on, fits):
    model = compile_object(tmp_path, *MLP, "--cpu", built_for)
    program = link(tmp_path, PROGRAMS / "other_cpu.c", model)
    assert execute("qemu-x86_64", "-cpu", runs_on, *program).stdout == (
        "supported 1, status 0, y 5.5\n" if fits else "supported 0, status 1, y 7\n"
    )


def test_code_for_a_newer_arm_core_runs_on_the_oldest(tmp_path):
    model = compile_object(tmp_path, *MLP, "--cpu", "neoverse-v2", target="aarch64")
    program = link(tmp_path, MLP_MAIN, model, target="aarch64")[-1]
    assert execute("qemu-aarch64", "-cpu", "cortex-a53", program).stdout == MLP_OUTPUT


@pytest.mark.parametrize("linker", ["bfd", "lld"])
@pytest.mark.parametrize("mode", ["-pie", "-no-pie", "-static", "-shared"])
def test_link_modes(tmp_path, mlp, linker, mode):
    flags = ["-B/usr/lib/llvm-22/bin", f"-fuse-ld={linker}", "-I", mlp.parent]
    flags += ["-Wl,--fatal-warnings,--gc-sections,-z,text"]
    inputs = [mode, mlp]
    if mode == "-shared":
        execute("cc", *flags, *inputs, "-lm", "-Wl,-z,defs", "-o", tmp_path / "m.so")
        inputs = [tmp_path / "m.so"]
    assert execute(*link(tmp_path, *flags, MLP_MAIN, *inputs)).stdout == MLP_OUTPUT


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_symbols(tmp_path, target, level):
    g = Graph()
    for element in ["f16", "bf16", "f32", "f64"]:
        x = g.input(element, f"{element}[5,19]")
        y = g.matmul(x, g.cast(g.constant(np.eye(19, dtype=np.float32)), to=element))
        g.output(g.pow(g.erf(g.sin(y)), g.softmax(x, axis=1)), g.cast(y, to="i64"))
        g.output(g.cast(y, to="f16"), g.cast(y, to="bf16"))
    model = compile_object(tmp_path, g, level, target=target, name="net")

    symbols = [line.split()[-2:] for line in execute(NM, model).stdout.splitlines()]
    public = {name for kind, name in symbols if kind.isupper() and kind != "U"}
    functions = ["run", "call", "error", "info", "supported", "workspace_size"]
    functions += ["failed_node", "cpu"]
    assert public == {f"net_{name}" for name in functions}
    assert ["r", "net.weights"] in symbols
    assert all(name.startswith("net.") for kind, name in symbols if kind == "t")

    libm = execute("cc", "-print-file-name=libm.so.6").stdout.strip()
    exported = execute(NM, "-Dj", "--defined-only", libm).stdout
    allowed = {*re.findall(r"^\w+", exported, re.M), "memcpy", "memmove", "memset"}
    assert {name for kind, name in symbols if kind == "U"} <= allowed

    frames = execute("readelf", "--debug-dump=frames", model).stdout
    assert frames.count(" FDE ") == sum(kind in "tT" for kind, _ in symbols)
