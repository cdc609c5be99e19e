"""Pools that go one axis at a time, and windows that keep their channels first."""

import numpy as np
import pytest
from graphs import Graph
from test_bands import windows
from test_large_kernels import check, normal
from test_product_forms import kernels

# Size, stride, padding before and after, and dilation.
WINDOWS = [(5, 1, 2, 2, 1), (3, 2, 1, 0, 1), (2, 2, 0, 0, 1), (4, 1, 0, 3, 3)]


@pytest.mark.parametrize("channels_last", [False, True])
def test_channelwise_windows(build, target, channels_last):
    def arrange(array):
        return array if channels_last else np.moveaxis(array, 3, 1).copy()

    g, x, expected = Graph(), normal(2, 19, 27, 11), []
    given = g.input("x", arrange(x))
    for geometry in WINDOWS:
        size, *rest = geometry
        keys = ["strides", "low", "high", "dilations"]
        options = {key: [value] * 2 for key, value in zip(keys, rest, strict=True)}
        options["channels_last"] = channels_last
        w = normal(11, 1, size, size)
        g.output(
            g.max_pool(given, window=[size] * 2, **options),
            g.sum_pool(given, window=[size] * 2, **options),
            g.conv(given, g.constant(w), groups=11, **options),
        )
        expected += [
            windows(x, *geometry, fill=-np.inf).max((-2, -1)),
            windows(x, *geometry).sum((-2, -1)),
            (windows(x, *geometry) * w[:, 0]).sum((-2, -1)),
        ]
    check(build(g, target=target), [arrange(x)], list(map(arrange, expected)))


def test_a_large_window_goes_one_axis_at_a_time(build):
    g, x = Graph(), normal(1, 20, 20, 16)
    x[0, 7, 9, 3] = np.nan
    g.output(g.max_pool(g.input("x", x), window=[5, 5], channels_last=True))
    model = build(g, "--remarks")
    assert kernels(model) == ["reduce_max", "reduce_max"]
    np.testing.assert_array_equal(model(x)[0], windows(x, 5).max((-2, -1)))
