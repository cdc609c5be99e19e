"""One object with the code for several CPUs."""

import platform
import re

import numpy as np
import pytest
from graphs import Graph
from harness import NM, Model, compile_runner, execute, gcomp
from numpy.testing import assert_array_equal
from onnx_graphs import Cases, Known, save
from programs import MLP, PROGRAMS, compile_object, link
from random_graphs.case import generate
from test_narrow_products import LAYERS, assert_exact
from test_platforms import write_mixed_model

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
WIDTHS = [3, 5, 12, 24, 40, 77, 128]


def on_cpu(model, cpu):
    """Makes a harness.Model run on one of qemu's CPUs."""
    emulator = "qemu-" + model.info["target"].split("-")[0]
    model.command = [emulator, "-cpu", cpu, model.command[-1]]
    return model


def link_namer(folder, *objects, target="native"):
    (folder / "name.c").write_text("""
        #include "model.h"
        #include <stdio.h>
        int main(void) { printf("%d %s", model_supported(), model_cpu()); }
    """)
    return link(folder, folder / "name.c", *objects, target=target)[-1]


@pytest.mark.parametrize(
    ("cpus", "answers"),
    [
        (
            "x86-64-v3,x86-64,znver4,x86-64-v2",
            {"qemu64": "1 x86-64", "Nehalem": "1 x86-64-v2", "Haswell": "1 x86-64-v3"},
        ),
        ("portable", {"Haswell,-xsave": "1 x86-64", "Haswell": "1 x86-64-v3"}),
        ("x86-64-v4,x86-64-v3", {"Nehalem": "0 ", "Haswell": "1 x86-64-v3"}),
    ],
)
def test_the_best_variant_is_chosen(tmp_path, cpus, answers):
    program = link_namer(tmp_path, compile_object(tmp_path, *MLP, "--cpu", cpus))
    for cpu, answer in answers.items():
        assert execute("qemu-x86_64", "-cpu", cpu, program).stdout == answer


def write_byte_product(folder):
    cases = Cases(21)
    w = np.random.default_rng(2).integers(-127, 128, (64, 32), np.int8)
    cases.add("MatMulInteger", np.ones((6, 64), np.int8), Known(w))
    return save(cases.model, folder)


ARM_ANSWERS = {
    "cortex-a53": "1 generic",
    "cortex-a76": "1 cortex-a76",
    "max": "1 neoverse-v1",
}


@pytest.mark.parametrize(
    ("triple", "cpus", "answers"),
    [
        ("aarch64-linux-gnu", "portable", ARM_ANSWERS),
        ("aarch64-linux-android", "portable", ARM_ANSWERS),
        (
            "aarch64-linux-gnu",
            "cortex-a76",
            {"cortex-a53": "0 ", "max": "1 cortex-a76"},
        ),
        ("aarch64-netbsd", "neoverse-v1", {"cortex-a53": "1 neoverse-v1"}),
    ],
)
def test_the_best_arm_variant_is_chosen(tmp_path, triple, cpus, answers):
    flags = ["--target", triple, "--cpu", cpus]
    model = compile_object(tmp_path, write_byte_product(tmp_path), *flags)
    program = link_namer(tmp_path, model, target="aarch64")
    for cpu, answer in answers.items():
        assert execute("qemu-aarch64", "-cpu", cpu, program).stdout == answer


@pytest.mark.parametrize(
    ("triple", "baseline", "dotprod", "i8mm"),
    [
        ("aarch64-pc-windows-msvc", "generic", "43", "66"),
        ("arm64-apple-ios14", "apple-a7", "FEAT_DotProd", "FEAT_I8MM"),
    ],
)
def test_systems_that_are_asked_by_a_call(tmp_path, triple, baseline, dotprod, i8mm):
    """The code is built again for Linux, where system_features.c answers."""
    source, model = tmp_path / "model.ll", tmp_path / "model.o"
    flags = ["--target", triple, "--cpu", "portable", "-o", source]
    gcomp(write_byte_product(tmp_path), *flags)
    source.write_text(re.sub(r"^target .*", "", source.read_text(), flags=re.M))
    execute("clang-22", "--target=aarch64-linux-gnu", "-w", "-c", source, "-o", model)
    system = PROGRAMS / "system_features.c"
    program = link_namer(tmp_path, model, system, target="aarch64")
    for present, cpu in [
        (i8mm, baseline),
        (dotprod, "cortex-a76"),
        (dotprod + i8mm, "neoverse-v1"),
    ]:
        result = execute("env", f"PRESENT={present}", "qemu-aarch64", program)
        assert result.stdout == f"1 {cpu}"


@pytest.mark.parametrize("layers", LAYERS)
def test_narrow_layers_read_shared_panels(layers, build, tmp_path):
    cases = layers()
    model = build(save(cases.model, tmp_path), "--cpu", "x86-64,x86-64-v3")
    assert_exact(cases, model(cases.inputs))
    assert_exact(cases, on_cpu(model, "qemu64")(cases.inputs))


def test_a_later_option_replaces_the_list(build):
    model = build(*MLP, "--cpu", "x86-64,x86-64-v2", "--cpu", "znver4,x86-64-v3")
    assert model.info["cpu"] == "x86-64-v3,znver4"


def test_portable_x86(build):
    g, check_model = write_mixed_model()
    model = build(g, "--cpu", "portable")
    assert model.info["cpu"] == "portable"
    check_model(model)
    check_model(on_cpu(model, "qemu64"))


def test_portable_aarch64(build):
    g, check_model = write_mixed_model()
    model = build(g, "--cpu", "portable", target="aarch64")
    for cpu in ["cortex-a53", "cortex-a76", "max"]:
        check_model(on_cpu(model, cpu))


@pytest.mark.parametrize("seed", [9, 19, 30])
def test_random_graph(build, seed):
    case, _ = generate(seed, varying=seed % 2 == 0)
    model = build(case.document, *case.flags, "--cpu", "x86-64,x86-64-v3")
    case.check(model)
    case.check(on_cpu(model, "qemu64"))


def write_products():
    """Products of many widths, with the function that checks the compiled model."""
    random = np.random.default_rng(1)
    x = random.integers(-4, 5, (13, 96)).astype("f4")
    matrices = [random.integers(-4, 5, (96, n)).astype("f4") for n in WIDTHS]
    g = Graph()
    for w in matrices:
        g.output(g.matmul(g.input(None, x), g.constant(w)))

    def check_model(model):
        for y, w in zip(model(*[x] * len(matrices)), matrices, strict=True):
            assert_array_equal(y, x @ w)

    return g, check_model


def weight_bytes(model):
    listing = execute(NM, "-S", model).stdout
    return int(re.search(r"(\w+) r model.weights", listing)[1], 16)


def test_every_width_of_vector_reads_one_copy(build, tmp_path):
    g, check_model = write_products()
    model = build(g, "--cpu", "portable")
    check_model(model)
    check_model(on_cpu(model, "qemu64"))
    padded = sum(-(-n // 16) * 16 for n in WIDTHS)
    assert weight_bytes(model.object) <= 96 * padded * 4
    variants = re.findall(r"model\.(\w+)\.entry", execute(NM, model.object).stdout)
    assert variants == ["x86_64", "x86_64_v3", "x86_64_v4"]

    # So that the tiles of AVX-512 run on any CPU, LLVM splits their vectors.
    source = tmp_path / "model.ll"
    gcomp(model.folder / "model.json", "--cpu", "x86-64,x86-64-v4", "-o", source)
    text = re.sub(r'"target-features"="[^"]*"', "", source.read_text())
    text, count = re.subn(r"(@choice = .*) -1", r"\1 0", text)
    assert count == 1 and "<16 x float>" in text
    source.write_text(text)
    execute("clang-22", "-w", "-fPIC", "-c", source, "-o", tmp_path / "model.o")
    program = link(tmp_path, compile_runner("native").name, tmp_path / "model.o")
    check_model(Model(tmp_path, program, ""))


@pytest.mark.parametrize("target", ["x86-64-v3", "cortex-m55"])
def test_compact_weights_have_no_padding(build, target):
    g, check_model = write_products()
    model = build(g, "-Os", target=target)
    check_model(model)
    assert weight_bytes(model.object) == 96 * sum(WIDTHS) * 4


def test_a_small_object_has_less_code_and_no_winograd(tmp_path):
    w = np.random.default_rng(3).standard_normal((32, 32, 3, 3), np.float32)
    g = Graph()
    y = g.conv(g.input("x", "f32[1,32,30,30]"), g.constant(w))
    g.output(g.max_pool(g.tanh(y), window=[3, 3]))

    def measure(level):
        model = compile_object(tmp_path, g, level, target="x86-64-v3")
        sizes = re.findall(r"(\w+) t model\.", execute(NM, "-S", model).stdout)
        return sum(int(size, 16) for size in sizes), weight_bytes(model)

    (code, weights), (usual_code, usual_weights) = measure("-Os"), measure("-O2")
    assert weights == w.nbytes < usual_weights and 2 * code < usual_code


def test_profiles_are_of_one_cpu():
    result = gcomp("bench", *MLP, "--cpu", "portable", "--profile", status=2)
    assert "just one" in result.stderr


def test_each_variant_names_its_own_failures(tmp_path):
    g = Graph()
    x = g.input("x", "i32[2]")
    g.assert_(g.ge(g.reduce_min(x), 0), message="negative")
    g.output(g.div(7, x, outputs="y"))
    model = compile_object(tmp_path, g, "--cpu", "x86-64,x86-64-v3")
    (tmp_path / "main.c").write_text("""
        #include "model.h"
        #include <stdio.h>
        int main(void) {
          char workspace[MODEL_WORKSPACE_SIZE(1)];
          int32_t zero[] = {1, 0}, negative[] = {-1, 1}, y[2];
          puts(model_error(model_run(negative, y, workspace, NULL)));
          puts(model_failed_node(model_run(zero, y, workspace, NULL), workspace));
        }
    """)
    program = link(tmp_path, tmp_path / "main.c", model)
    for cpu in ["qemu64", "Haswell"]:
        lines = execute("qemu-x86_64", "-cpu", cpu, *program).stdout.splitlines()
        assert lines[0] == "negative" and "node" in lines[1]
