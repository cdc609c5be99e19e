"""Kernels on several threads: the context, the thread state and the pool."""

import os

import numpy as np
import pytest
from graphs import Graph
from harness import GCOMP, execute
from programs import EXAMPLES, INCLUDE_DIR, PROGRAMS, STRICT, compile_object, link

RANDOM = np.random.default_rng(5)


def noise(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def test_results_are_the_same_bits_on_any_number_of_threads(build):
    inputs = {"x": noise(203, 517), "row": noise(1, 517), "image": noise(1, 24, 61, 59)}
    g = Graph()
    x, row, image = (g.input(name, value) for name, value in inputs.items())
    w = g.constant(noise(517, 1031))
    product = g.matmul(x, w)
    features = g.conv(image, g.constant(noise(40, 24, 3, 3)), low=[1, 1], high=[1, 1])
    g.output(g.softmax(product, axis=1), g.matmul(row, w), g.erf(product))
    g.output(g.reduce_sum(product), g.reduce_mean(product, axes=[0]))
    g.output(g.conv(features, g.constant(noise(40, 1, 3, 3)), groups=40))
    g.output(g.max_pool(features, window=[3, 3]), g.transpose(product, perm=[1, 0]))
    model = build(g)
    serial = [output.tobytes() for output in model(inputs)]
    for threads in [2, 3, 7, 64]:
        assert [y.tobytes() for y in model(inputs, threads=threads)] == serial


def test_a_failure_in_any_task_is_reported(build):
    g = Graph()
    g.output(g.div(1, g.input("x", "i32[1000000]")))
    model = build(g)
    for position in [0, 500_000, -1]:
        x = np.ones(1_000_000, np.int32)
        x[position] = 0
        assert model.status(x, threads=3) == 4


@pytest.mark.parametrize("target", ["native", "aarch64", "msvc", "armv7"])
def test_thread_state_goes_with_the_work(tmp_path, target):
    g = Graph()
    g.output(
        g.mul(g.input("a", "f32[524288]"), g.input("b", "f32[524288]"), outputs="y")
    )
    # The vectors of ARMv7 have a fixed mode.
    level = "-O0" if target == "armv7" else "-O2"
    model = compile_object(tmp_path, g, "--trace", level, target=target)
    source = PROGRAMS / "thread_state.c"
    execute(*link(tmp_path, "-O1", "-pthread", source, model, target=target))


def test_pool_is_clean_under_thread_sanitizer(tmp_path):
    flags = ["-std=c99", *STRICT, "-O1", "-fsanitize=thread", "-I", INCLUDE_DIR]
    execute("clang-22", *flags, PROGRAMS / "pool.c", "-o", tmp_path / "pool")
    assert execute(tmp_path / "pool", timeout=120).stderr == ""


def test_pool_in_a_forked_child(tmp_path):
    execute(*link(tmp_path, "-std=c99", *STRICT, "-pthread", PROGRAMS / "fork.c"))


def test_concurrent_calls_with_more_threads_than_cores(tmp_path):
    g = Graph()
    x = g.input("x", "f32[64,256]")
    for _ in range(16):
        x = g.tanh(g.matmul(x, g.constant(noise(256, 256) / 16)))
    g.output(g.neg(x, outputs="y"))
    model = compile_object(tmp_path, g)
    program = link(tmp_path, "-O2", "-pthread", PROGRAMS / "concurrent.c", model)

    def measure(threads):
        """CPU seconds on one core, which other load hardly changes."""
        core = min(os.sched_getaffinity(0))
        return float(execute("taskset", "-c", core, *program, threads).stdout)

    execute(*program, 4)
    # A pool that spins while the thread it waits for has no core takes a hundred
    # times as long.
    assert min(measure(8) for _ in range(3)) < 3 * measure(1)


def test_openmp_example(tmp_path):
    folder = EXAMPLES / "openmp"
    make = ["make", "-sf", folder / "Makefile", f"VPATH={folder}", f"GCOMP={GCOMP}"]
    environment = {**os.environ, "OMP_NUM_THREADS": "3"}
    result = execute(*make, "run", cwd=tmp_path, env=environment)
    assert result.stdout == "3 threads give the same bits as one\n"
