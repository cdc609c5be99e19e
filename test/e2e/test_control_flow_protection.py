"""Objects keep the hardware's checks on indirect branches and returns."""

import re

import numpy as np
import pytest
from graphs import Graph
from harness import execute
from programs import PROGRAMS, compile_object, link
from targets import TARGETS

TOOLS = "/usr/lib/llvm-22/bin"
# The linker's option, and the features in the note.
PROTECTION = {
    "x86-64": ("cet-report=error", "x86 feature: IBT, SHSTK"),
    "aarch64": ("bti-report=error", "aarch64 feature: BTI, PAC, GCS"),
}


def compile_traced(folder, target, *flags):
    """With --trace every kernel is called through a pointer, as is each of two entries."""
    g = Graph()
    x = g.add(g.input("x", "f32[2]"), g.constant(np.float32([1, 2])))
    g.output(g.cumsum(x, outputs="y"))
    other = g.function("other", export=True)
    other.output(other.neg(other.input("x", "f32[]")))
    return compile_object(folder, g, "--trace", *flags, target=target)


@pytest.mark.parametrize("emit", ["obj", "asm", "llvm"])
@pytest.mark.parametrize("target", PROTECTION)
def test_a_linker_that_insists_on_protection(tmp_path, target, emit):
    model = compile_traced(tmp_path, target, "--emit", emit)
    if emit != "obj":
        source = model.rename(tmp_path / ("m.s" if emit == "asm" else "m.ll"))
        triple = f"--target={TARGETS[target][0]}-unknown-linux-gnu"
        execute("clang-22", triple, "-fPIC", "-c", source, "-o", model)
    option, features = PROTECTION[target]
    execute(f"{TOOLS}/ld.lld", "-shared", "-z", option, model, "-o", tmp_path / "m.so")
    assert features in execute(f"{TOOLS}/llvm-readelf", "-n", tmp_path / "m.so").stdout


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_x86_functions_that_have_an_address_start_with_a_landing_pad(tmp_path, level):
    model = compile_traced(tmp_path, "x86-64", level)
    code = execute(f"{TOOLS}/llvm-objdump", "-d", "--no-show-raw-insn", model).stdout
    first = dict(re.findall(r"<(\S+)>:\n\s+\w+:\s+(\w+)", code))
    called_directly = {"model.launch", "model.check_cpu"}
    assert {"model_run", "model.task", "model.entry.main"} < set(first)
    assert {first[name] for name in set(first) - called_directly} == {"endbr64"}


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_aarch64_code_runs_with_the_checks_on(tmp_path, level):
    model = compile_traced(tmp_path, "aarch64", level)
    flags = ["-nostdlib", "-mbranch-protection=standard", "-Wl,-z,force-bti"]
    source = PROGRAMS / "protected.c"
    program = link(tmp_path, *flags, source, model, target="aarch64")[-1]
    execute("qemu-aarch64", "-cpu", "max", program)
