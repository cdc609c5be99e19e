"""DFT and STFT against NumPy, for lengths of each kind."""

import numpy as np
import pytest
from onnx_graphs import Cases, Known, parse, save

# One product; a prime's own product; two steps, with and without a large prime;
# three steps; a convolution, of a prime and of an even length.
LENGTHS = [1, 64, 127, 65, 254, 400, 1155, 131, 1018]


def parts(z, dtype=np.float32):
    return np.stack([z.real, z.imag], -1).astype(dtype)


def check(model, cases, tolerance):
    """The error of a transform is relative to its largest result."""
    for got, (name, wanted) in zip(model(cases.inputs), cases.expected.items()):
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), name
        assert np.abs(got - wanted).max() <= tolerance * np.abs(wanted).max(), name


def add_each_form(c, length, samples, dtype):
    x = np.random.default_rng(length).normal(size=(2, samples, 2)).astype(dtype)
    z, size = x.astype(float) @ [1, 1j], Known(length)
    c.add("DFT", x, size, gives=parts(np.fft.fft(z, length), dtype))
    c.add("DFT", x, size, inverse=1, gives=parts(np.fft.ifft(z, length), dtype))
    half = parts(np.fft.rfft(z.real, length), dtype)
    c.add("DFT", x[..., :1], size, onesided=1, gives=half)
    real = np.fft.irfft(z, length).astype(dtype)[..., None]
    c.add("DFT", x, size, inverse=1, onesided=1, gives=real)


@pytest.mark.parametrize("length", LENGTHS)
def test_each_form(length, build, tmp_path):
    cases = Cases(opset=20)
    add_each_form(cases, length, length, np.float32)
    check(build(save(cases.model, tmp_path)), cases, 1e-6)


@pytest.mark.parametrize("flags", [["-O0"], []], ids=["O0", "default"])
def test_f64_signals_that_are_padded_or_cut(flags, build, tmp_path):
    cases = Cases(opset=20)
    add_each_form(cases, 96, 100, np.float64)
    add_each_form(cases, 137, 40, np.float64)
    check(build(save(cases.model, tmp_path), *flags), cases, 1e-14)


def test_short_time_transform(build, target, tmp_path):
    cases = Cases(opset=20)
    x = np.random.default_rng(0).normal(size=(2, 1003, 1)).astype(np.float32)
    for length, step in [(400, 160), (128, 49), (1000, 7)]:
        window = np.hanning(length).astype(np.float32)
        frames = np.lib.stride_tricks.sliding_window_view(x[..., 0], length, 1)
        spectra = np.fft.rfft(frames[:, ::step].astype(float) * window)
        cases.add("STFT", x, Known(step), window, gives=parts(spectra))
    check(build(save(cases.model, tmp_path), target=target), cases, 1e-6)


@pytest.mark.parametrize("length", [16384, 16381])
def test_a_long_transform_has_a_small_object(length, build, tmp_path):
    cases = Cases(opset=20)
    x = np.random.default_rng(0).normal(size=(1, length, 2)).astype(np.float32)
    cases.add("DFT", x, gives=parts(np.fft.fft(x @ [1, 1j])))
    model = build(save(cases.model, tmp_path))
    check(model, cases, 1e-6)
    assert model.object.stat().st_size < 128 * length


@pytest.mark.parametrize("length", [400, 131])
def test_the_gradient_is_the_inverse_transform(length, build, tmp_path):
    shape = f"float[1, {length}, 2]"
    text = f"g ({shape} x, {shape} w) => ({shape} y) {{ z = DFT(x)  y = Mul(z, w) }}"
    x, w = np.random.default_rng(0).normal(size=(2, 1, length, 2)).astype(np.float32)
    _, gradient = build(save(parse(text), tmp_path), "--grad", "y=x")(x, w)
    wanted = parts(np.fft.ifft(w @ [1, 1j]) * length)
    assert np.abs(gradient - wanted).max() <= 1e-6 * np.abs(wanted).max()
