"""Options and fixtures for the end-to-end tests."""

import pytest
from harness import TARGETS, compile_model


def pytest_addoption(parser):
    parser.addoption(
        "--seeds",
        metavar="FIRST:END",
        help="random graphs to try in place of the usual ones, such as 0:500",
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
