"""Winograd's convolutions against direct ones in f64."""

import re

import numpy as np
from graphs import Graph
from numpy.lib.stride_tricks import sliding_window_view

# Of the output's largest magnitude; docs/accuracy.md states the same.
TOLERANCE = 1e-5

# The image as batch, height, width and channels; output channels; low and high
# padding; and what follows the convolution.
CASES = [
    ((1, 16, 16, 32), 32, [1, 1], [1, 1], "residual"),
    ((2, 13, 18, 35), 49, [1, 1], [1, 1], "channels first"),
    ((3, 12, 11, 33), 47, [0, 2], [3, 0], "padding"),
    ((1, 7, 7, 67), 65, [1, 1], [1, 1], "residual"),
    ((1, 8, 9, 64), 80, [0, 0], [0, 0], "channels first"),
    ((5, 2, 5, 64), 64, [1, 1], [1, 1], "padding"),
    # Large enough to run band by band.
    ((2, 47, 45, 17), 19, [1, 1], [1, 1], "padding"),
]


def convolve(x, w, low, high):
    padded = np.pad(
        x.astype(np.float64), [(0, 0), *zip(low, high, strict=True), (0, 0)]
    )
    windows = sliding_window_view(padded, (3, 3), axis=(1, 2))
    return np.tensordot(windows, w, axes=([3, 4, 5], [1, 2, 3]))


def test_shapes_and_epilogues(build, target):
    random = np.random.default_rng(0)
    g = Graph()
    inputs, expected = [], []

    def given(*shape):
        inputs.append(random.standard_normal(shape, np.float32))
        return g.input(None, inputs[-1]), inputs[-1]

    for image, channels, low, high, epilogue in CASES:
        name, x = given(*image)
        w = random.standard_normal((channels, image[3], 3, 3), np.float32)
        y = g.conv(name, g.constant(w), low=low, high=high, channels_last=True)
        wanted = convolve(x, w, low, high)
        if epilogue == "residual":
            name, residual = given(*wanted.shape)
            bias = random.standard_normal(channels, np.float32)
            y = g.relu(g.add(g.add(y, g.constant(bias)), name))
            wanted = np.maximum(wanted + bias + residual, 0)
        elif epilogue == "channels first":
            y = g.transpose(y, perm=[0, 3, 1, 2])
            wanted = wanted.transpose(0, 3, 1, 2)
        else:
            y = g.pad(y, 0, low=[0, 1, 1, 0], high=[0, 1, 1, 0])
            wanted = np.pad(wanted, [(0, 0), (1, 1), (1, 1), (0, 0)])
        g.output(y)
        expected.append(wanted)

    model = build(g, "--remarks", target=target)
    # Each transformed image ends with its points, 16 or 36, and its channels.
    points = re.findall(
        r"kernel winograd_input gives f32\[.*,(\d+),\d+\]", model.stderr
    )
    assert len(points) == len(CASES)
    assert set(points) == {"16", "36"}

    outputs = model(*inputs)
    for case, got, wanted in zip(CASES, outputs, expected, strict=True):
        assert np.abs(got - wanted).max() <= TOLERANCE * np.abs(wanted).max(), case
    threaded = model(*inputs, threads=3, guard="start")
    assert all(map(np.array_equal, outputs, threaded))
