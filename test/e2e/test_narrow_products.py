"""Products of bytes, nibbles and halves are exact with each CPU's instructions."""

import re
from pathlib import Path

import numpy as np
import pytest
from harness import NM, execute, gcomp
from onnx_graphs import save
from quantised_cases import blocked_layers, half_layers, integer_layers

LLC = Path(NM).with_name("llc")
FEATURES = '"target-features"="+avx2,+fma,+f16c"'
LAYERS = [integer_layers, blocked_layers, half_layers]


def assert_exact(cases, outputs):
    for (name, expected), actual in zip(cases.expected.items(), outputs, strict=True):
        np.testing.assert_array_equal(actual, expected, name, strict=True)


@pytest.mark.parametrize("layers", LAYERS)
@pytest.mark.parametrize(
    ("target", "cpu"),
    [
        ("native", "native"),
        ("x86-64", "x86-64"),
        ("x86-64-v3", "x86-64-v3"),
        ("aarch64", "cortex-a53"),
        ("aarch64", "neoverse-n1"),
        ("aarch64", "neoverse-v1"),
    ],
)
def test_layers_are_exact(layers, target, cpu, build, tmp_path):
    cases = layers()
    model = build(save(cases.model, tmp_path), "--cpu", cpu, target=target)
    assert_exact(cases, model(cases.inputs))


def pairwise(name, lanes, terms, left, right, *, total="i32", accumulates=True):
    """LLVM's text for an instruction that adds neighbouring products. An operand
    is its element type and how that widens."""
    count = lanes * terms
    wide = "float" if total == "float" else "i32"
    add, mul = ("fadd", "fmul") if total == "float" else ("add", "mul")
    sums, products = f"<{lanes} x {wide}>", f"<{count} x {wide}>"
    result = f"<{lanes} x {total}>"
    a, b = (f"<{count} x {operand[0]}>" for operand in (left, right))
    first = f"{result} %s0, " if accumulates else ""
    lines = [
        f"define internal {result} @{name}({first}{a} %a, {b} %b) {FEATURES} {{",
        f"%x = {left[1]} {a} %a to {products}",
        f"%y = {right[1]} {b} %b to {products}",
        f"%p = {mul} {products} %x, %y",
    ]
    for i in range(terms):
        mask = ", ".join(f"i32 {lane}" for lane in range(i, count, terms))
        before = f"%s{i}" if i or accumulates else "zeroinitializer"
        lines += [
            f"%t{i} = shufflevector {products} %p, {products} poison, "
            f"<{lanes} x i32> <{mask}>",
            f"%s{i + 1} = {add} {sums} {before}, %t{i}",
        ]
    last = f"%s{terms}"
    if total == "i16":
        for op, end in [("smax", -32768), ("smin", 32767)]:
            limit = f"{sums} splat (i32 {end})"
            lines += [
                f"%{op} = call {sums} @llvm.{op}.v{lanes}i32({sums} {last}, {limit})"
            ]
            last = f"%{op}"
        lines += [f"%short = trunc {sums} {last} to {result}"]
        last = "%short"
    return "\n".join([*lines, f"ret {result} {last}", "}\n"])


U8, I8, I16 = ("i8", "zext"), ("i8", "sext"), ("i16", "sext")
BF16 = "bfloat", "fpext"
# As Intel's manual defines them.
DEFINITIONS = [
    pairwise("x86.avx512.vpdpbusd.256", 8, 4, U8, I8),
    pairwise("x86.avx512.vpdpbusd.512", 16, 4, U8, I8),
    pairwise("x86.avx512.pmaddw.d.512", 16, 2, I16, I16, accumulates=False),
    pairwise(
        "x86.avx512.pmaddubs.w.512", 32, 2, U8, I8, total="i16", accumulates=False
    ),
    pairwise("x86.avx512bf16.dpbf16ps.512", 16, 2, BF16, BF16, total="float"),
]


@pytest.mark.parametrize(
    ("cpu", "layers", "instruction"),
    [
        ("znver4", integer_layers, r"vpdpbusd.*zmm"),
        ("znver4", blocked_layers, r"vpdpbusd.*zmm"),
        ("znver4", half_layers, r"vdpbf16ps.*zmm"),
        ("skylake-avx512", integer_layers, r"vpmaddubsw.*zmm"),
        ("alderlake", blocked_layers, r"\{vex\}\s+vpdpbusd.*ymm"),
    ],
)
def test_instructions_that_qemu_lacks(
    cpu, layers, instruction, build, tmp_path, monkeypatch
):
    """Runs the code for such a CPU, with each instruction's definition in its place."""

    def compile_for_avx2(source, _, output, *flags):
        path = output.with_suffix(".ll")
        result = gcomp(source, "-o", path, *flags)
        assert re.search(instruction, execute(LLC, "-O1", path, "-o", "-").stdout)
        text = re.sub(r"^declare .*@llvm\.x86\..*", "", path.read_text(), flags=re.M)
        text = text.replace("@llvm.x86.", "@x86.") + "".join(DEFINITIONS)
        text = re.sub(r'"target-features"="[^"]*"', FEATURES, text)
        # The check at run time finds every feature.
        ones = [f"orl $$-1, %e{register}x" for register in "abcd"]
        text = text.replace('"cpuid"', f'"{"; ".join(ones)}"')
        path.write_text(text.replace('"xgetbv"', f'"{ones[0]}"'))
        execute(
            LLC, "-O1", "-filetype=obj", "-relocation-model=pic", path, "-o", output
        )
        return result

    if "avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("needs AVX2")
    monkeypatch.setattr("harness.gcomp", compile_for_avx2)
    cases = layers()
    model = build(save(cases.model, tmp_path), "--cpu", cpu, target="x86-64")
    assert_exact(cases, model(cases.inputs))
