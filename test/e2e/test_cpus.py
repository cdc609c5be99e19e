"""One object with the code for several CPUs."""

import platform

import pytest
from graphs import Graph
from harness import execute
from programs import MLP, compile_object, link
from random_graphs.case import check, generate
from test_platforms import write_mixed_model

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")


def on_cpu(model, cpu):
    """Makes a harness.Model run on one of qemu's CPUs."""
    emulator = "qemu-" + model.info["target"].split("-")[0]
    model.command = [emulator, "-cpu", cpu, model.command[-1]]
    return model


def link_namer(folder, model, target="native"):
    (folder / "name.c").write_text("""
        #include "model.h"
        #include <stdio.h>
        int main(void) { printf("%d %s", model_supported(), model_cpu()); }
    """)
    return link(folder, folder / "name.c", model, target=target)[-1]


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


@pytest.mark.parametrize("seed", [9, 30])
def test_random_graph(build, seed):
    case, expected = generate(seed)
    model = build(case.document, *case.flags, "--cpu", "x86-64,x86-64-v3")
    check(expected, model(case.inputs, threads=2))
    check(expected, on_cpu(model, "qemu64")(case.inputs))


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
