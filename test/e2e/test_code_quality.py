"""What makes the code fast, as far as it shows without a clock."""

import itertools
import re

import numpy as np
import pytest
from graphs import Graph, save
from harness import NM, execute, gcomp
from programs import compile_object, link
from targets import TARGETS

MULTIPLY_ADD = {"x86-64-v3": r"vfmadd\d+ps", "aarch64": r"fmla\s+v"}


def stack_accesses(kernel):
    """A pattern for an address on the stack, in a function of either target."""
    has_frame_pointer = re.search(r"movq\s+%rsp, %rbp|(mov|add)\s+x29, sp", kernel)
    return r"\(%rsp|\[sp" + (r"|\(%rbp|\[x29" if has_frame_pointer else "")


def weights(g, *shape):
    """No two are equal, so no two products merge."""
    random = np.random.default_rng(len(g.data["nodes"]))
    return g.constant(random.standard_normal(shape, np.float32))


def innermost_loops(assembly):
    """The blocks that end in a branch back to their own label."""
    blocks = re.findall(r"^(\.LBB\w+):(.*?)(?=^\.L)", assembly, re.M | re.S)
    found = (re.match(rf"(?s).*{re.escape(label)}\n", text) for label, text in blocks)
    return [match.group() for match in found if match]


@pytest.mark.parametrize("target", MULTIPLY_ADD)
def test_register_tiles_do_not_spill(tmp_path, target):
    g = Graph()
    shapes = [(256, 96, 128), (1, 256, 128), (50, 200, 77), (64, 128, 8), (7, 64, 24)]
    for m, k, n in shapes:
        product = g.matmul(g.input(None, f"f32[{m},{k}]"), weights(g, k, n))
        g.output(g.tanh(g.add(product, weights(g, n))))
    g.output(g.matmul(g.input(None, "f32[4,48,64]"), g.input(None, "f32[4,64,48]")))
    image = g.input(None, "f32[1,29,29,32]")
    w = weights(g, 64, 32, 3, 3)
    g.output(g.relu(g.conv(image, w, strides=[2, 2], channels_last=True)))
    source = save(g, tmp_path / "model.json")
    gcomp(source, *TARGETS[target][1], "--emit", "asm", "-o", tmp_path / "model.s")

    assembly = (tmp_path / "model.s").read_text()
    assert re.search(stack_accesses(""), assembly), "the pattern matches nothing"
    kernels = re.findall(r"^model\.matmul\w*:.*?\.cfi_endproc", assembly, re.M | re.S)
    assert len(kernels) == len(g.data["outputs"])
    for kernel in kernels:
        # An epilogue may be a loop too; only that divides.
        loops = [
            loop
            for loop in innermost_loops(kernel)
            if re.search(MULTIPLY_ADD[target], loop) and "div" not in loop
        ]
        assert loops, kernel
        for loop in loops:
            assert not re.search(stack_accesses(kernel), loop), loop


def test_vector_code_calls_no_library_function(tmp_path, target):
    """Without an instruction, LLVM would call `fmaf` or `floorf` for each lane."""
    g = Graph()
    x = g.input("x", "f32[5,19]")
    inline = "exp expm1 log log1p tanh erf sigmoid sqrt floor ceil round abs softmax"
    inline += " asin acos atan sinh cosh asinh acosh atanh"
    for y in (x, g.cast(x, to="f64")):
        g.output(*(g.node(name, y) for name in [*inline.split(), "sin", "cos"]))
    g.output(g.pow(x, x))
    g.output(g.matmul(x, weights(g, 19, 19)), g.reduce_max(x), g.cast(x, to="u64"))
    model = compile_object(tmp_path, g, target=target)
    undefined = set(execute(NM, "-uj", model).stdout.split())
    # These serve only huge arguments.
    assert undefined - {"memcpy", "memmove", "memset"} == {"sinf", "cosf", "sin", "cos"}


# Each of these builds a graph, and gives the most f32 elements that its
# intermediate tensors must hold at one time, in the order written.


def perceptron(g):
    x = g.input("x", "f32[512,16]")
    widths = [16, 100, 60, 61, 99, 8]
    for k, n in itertools.pairwise(widths):
        x = g.relu(g.matmul(x, weights(g, k, n)))
    g.output(x)
    return 512 * (100 + 60)


def residual_blocks(g):
    x = g.matmul(g.input("x", "f32[256,32]"), weights(g, 32, 32))
    for _ in range(6):
        hidden = g.relu(g.matmul(x, weights(g, 32, 128)))
        x = g.add(x, g.matmul(hidden, weights(g, 128, 32)))
    g.output(g.matmul(x, weights(g, 32, 4)))
    return 256 * (32 + 128)


def long_skips(g):
    x, skips = g.input("x", "f32[256,128]"), []
    for k, n in itertools.pairwise([128, 64, 32, 16]):
        skips.append(g.matmul(x, weights(g, k, k)))
        x = g.matmul(skips[-1], weights(g, k, n))
    for k, n in itertools.pairwise([16, 32, 64, 128]):
        x = g.add(g.matmul(x, weights(g, k, n)), skips.pop())
    g.output(g.matmul(x, weights(g, 128, 4)))
    return 256 * (128 + 64 + 32 + 32)


def attention(g):
    x = g.input("x", "f32[128,32]")
    for _ in range(3):
        q, k, v = (g.matmul(x, weights(g, 32, 32)) for _ in range(3))
        x = g.matmul(g.softmax(g.matmul(q, g.transpose(k))), v)
    g.output(x)
    return 128 * (128 + 3 * 32)


def loop(g):
    body = g.body()
    body.input(None, "i64[]")
    state = body.input(None, "f32[256,32]")
    hidden = body.tanh(body.matmul(state, weights(g, 32, 64)))
    body.output(body.add(state, body.matmul(hidden, weights(g, 64, 32))))
    last = g.for_(g.input("n", "i64[]"), g.input("x", "f32[256,32]"), body=body)
    g.output(g.reduce_sum(last))
    return 256 * (32 + 64)


@pytest.mark.parametrize(
    "shape", [perceptron, residual_blocks, long_skips, attention, loop]
)
def test_workspace_is_close_to_the_largest_live_set(tmp_path, shape):
    g = Graph()
    live_bytes = 4 * shape(g)
    compile_object(tmp_path, g)
    (tmp_path / "main.c").write_text(
        '#include "model.h"\n#include <stdio.h>\n'
        'int main(void) { printf("%zu", (size_t)MODEL_WORKSPACE_SIZE(1)); }\n'
    )
    workspace = int(execute(*link(tmp_path, tmp_path / "main.c")).stdout)
    assert workspace <= 1.25 * live_bytes


def test_constants_are_not_rotated_through_the_registers(tmp_path):
    """This row needs more constants than AVX-512 has registers."""
    g = Graph()
    x, s = g.input("x", "f32[64,768]"), g.input("s", "f32[64,768]")
    gelu = g.mul(g.mul(x, g.add(g.erf(g.div(x, 1.4142135)), 1)), 0.5)
    gated = g.add(g.mul(gelu, g.sigmoid(s)), s)
    centred = g.sub(gated, g.reduce_mean(gated, axes=[1], keepdims=True))
    variance = g.reduce_mean(g.mul(centred, centred), axes=[1], keepdims=True)
    g.output(g.div(centred, g.sqrt(g.add(variance, 1e-5))))
    assembly = tmp_path / "model.s"
    flags = ["--target", "x86_64-linux-gnu", "--cpu", "znver5", "-o", assembly]
    gcomp(save(g, tmp_path / "model.json"), *flags)
    text = assembly.read_text()
    assert "%zmm31" in text
    assert len(re.findall(r"vmovaps\s+%zmm\d+, %zmm", text)) < 16
