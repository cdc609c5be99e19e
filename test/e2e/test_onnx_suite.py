"""ONNX's own tests: each one in scope passes, and each other passes or is refused."""

import re

import pytest
from onnx_suite import list_cases

NODE_CASES = list_cases("node")
PYTORCH_CASES = list_cases("pytorch-converted") + list_cases("pytorch-operator")

# What a refusal must name as its cause.
CAUSES = re.compile(
    "unsupported ops?:"
    "|the element type (string|float[48]|u?int[24])"
    "|is (a|an|the) (sequence|optional)"
    "|depends on data"
    "|would drop elements at random"
)


def test_the_cases_that_must_pass():
    assert len(NODE_CASES) == 1678
    assert sum(case.is_in_scope() for case in NODE_CASES) == 1401
    assert sum(case.is_in_scope() for case in PYTORCH_CASES) == 117


@pytest.mark.parametrize("case", NODE_CASES + PYTORCH_CASES, ids=lambda case: case.name)
def test_case(case, tmp_path):
    result = case.run(tmp_path)
    if result.returncode == 0:
        case.check_outputs(tmp_path)
    else:
        assert not case.is_in_scope(), result.stderr
        assert result.returncode == 1, result.stderr
        assert CAUSES.search(result.stderr), result.stderr
