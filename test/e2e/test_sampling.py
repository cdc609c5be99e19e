"""What the ops on regions do beyond their values, which test_onnx_ops.py checks."""

import numpy as np
import pytest
from harness import ERROR_INDEX, OK
from onnx_graphs import f32, i64, parse, save

POOL = """g (float[2, 9, 6, 7] x, float[2, 5] regions) => (float[2, 9, 2, 2] y) {
  y = MaxRoiPool <pooled_shape = [2, 2]> (x, regions)
}"""
ALIGN = """g (float[2, 9, 4, 4] x, float[1, 4] box, int64[1] image) => (float[1, 9, 1, 1] y) {
  y = RoiAlign (x, box, image)
}"""


@pytest.mark.parametrize("flags", [["-O0"], []], ids=["O0", "default"])
def test_the_gradient_of_a_bin_goes_to_its_maximum(flags, build, tmp_path):
    """The second region's bins are shorter, so they take pixels twice."""
    x = np.random.default_rng(0).permutation(756).reshape(2, 9, 6, 7).astype(np.float32)
    regions = f32([0, 1, 0, 6, 5], [1, 2, 1, 5, 2])
    model = build(save(parse(POOL), tmp_path), "--grad", "y=x", *flags)
    y, gradient = model(x, regions)
    wanted = [
        x[0, :, 0:6, 1:7].reshape(9, 2, 3, 2, 3).max((2, 4)),
        x[1, :, 1:3, 2:6].reshape(9, 2, 1, 2, 2).max((2, 4)),
    ]
    np.testing.assert_array_equal(y, wanted)
    np.testing.assert_array_equal(gradient, np.isin(x, wanted))


def test_the_number_of_an_image_does_not_wrap(build, tmp_path):
    model = build(save(parse(ALIGN), tmp_path))
    x, box = np.ones((2, 9, 4, 4), np.float32), f32([0, 0, 3, 3])
    assert model.status(x, box, i64(1)) == OK
    for image in (2, -3, 2**28, 2**32, -(2**63)):
        assert model.status(x, box, i64(image)) == ERROR_INDEX
