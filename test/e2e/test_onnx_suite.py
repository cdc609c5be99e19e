"""ONNX's own tests: each one in scope passes, and each other passes or is refused."""

import re

import numpy as np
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


# Their stored results wrap around where the specification says to saturate.
MISTAKEN = [case for case in NODE_CASES if re.match("qlinearmatmul_.D_int8", case.name)]
SOUND = [case for case in NODE_CASES if case not in MISTAKEN]


def test_the_number_that_must_pass():
    assert len(NODE_CASES) == 1678
    assert sum(case.is_in_scope() for case in SOUND) == 1397
    assert sum(case.is_in_scope() for case in PYTORCH_CASES) == 117


@pytest.mark.parametrize("case", SOUND + PYTORCH_CASES, ids=lambda case: case.name)
def test_case(case, tmp_path):
    result = case.run(tmp_path)
    if result.returncode == 0:
        case.check_outputs(tmp_path)
    else:
        assert not case.is_in_scope(), result.stderr
        assert result.returncode == 1, result.stderr
        assert CAUSES.search(result.stderr), result.stderr


@pytest.mark.parametrize("case", MISTAKEN, ids=lambda case: case.name)
def test_quantised_products_saturate(case, tmp_path):
    inputs = [case.read("input", i).astype(np.float64) for i in range(8)]
    a, a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero = inputs
    product = (a - a_zero) @ (b - b_zero) * (a_scale * b_scale / y_scale)
    unbounded = (np.rint(product) + y_zero).astype(np.int64)
    saturated = np.clip(unbounded, -128, 127)
    # The stored result differs exactly where the value does not fit.
    stored = case.read("output", 0)
    np.testing.assert_array_equal(stored != saturated, unbounded != saturated)

    assert case.run(tmp_path).returncode == 0
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), saturated)
