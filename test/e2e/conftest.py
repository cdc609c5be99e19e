"""Options and fixtures for the end-to-end tests."""

import pytest
from harness import compile_model
from onnx_graphs import bind, save
from targets import TARGETS


def pytest_addoption(parser):
    parser.addoption(
        "--seeds",
        metavar="FIRST:END",
        help="random graphs to try in place of the usual ones, such as 0:500",
    )
    parser.addoption(
        "--sweep",
        type=int,
        metavar="SEED",
        help="let sizes vary in all of ONNX's node tests, and not in a sample",
    )
    parser.addoption(
        "--ulp-stride",
        type=int,
        default=16_499,
        help="the distance between the f32 bit patterns that functions are tried on",
    )


@pytest.fixture
def build(tmp_path_factory):
    """build(graph or path, *flags, target="native") gives a harness.Model."""

    def build_in_new_folder(source, *flags, target="native"):
        folder = tmp_path_factory.mktemp("model")
        return compile_model(source, folder, *flags, target=target)

    return build_in_new_folder


@pytest.fixture(params=list(TARGETS))
def target(request):
    """Each target in turn. Compiling for one that cannot run here skips."""
    return request.param


@pytest.fixture(params=["O0", "optimised", "O0-constant", "optimised-constant"])
def prepare(request, build, tmp_path):
    """prepare(model, inputs) gives a compiled ONNX model and the inputs it takes: at
    -O0 and optimised, with the inputs given at run time and as constants."""

    def compile_in_mode(model, inputs):
        if request.param.endswith("constant"):
            model, inputs = bind(model, inputs), {}
        flags = ["-O0"] if request.param.startswith("O0") else []
        return build(save(model, tmp_path), *flags), inputs

    return compile_in_mode


@pytest.fixture
def run(prepare):
    """run(model, inputs) gives the outputs, in each mode of `prepare`."""

    def run_in_mode(model, inputs):
        compiled, remaining = prepare(model, inputs)
        return compiled(remaining)

    return run_in_mode
