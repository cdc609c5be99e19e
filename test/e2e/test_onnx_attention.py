"""The Attention op: its masks together, and rows that see no key."""

import itertools

import numpy as np
import pytest
from onnx_graphs import Cases, f32, i64, parse, run_reference, save
from onnx_suite import assert_matches


def column(*values):
    return f32(*values).reshape(1, 1, -1, 1)


def test_left_padding_gives_rows_of_zero(run):
    text = """g (float[1,1,3,1] x, bool[3] mask) => (z) {
        a = Attention <is_causal = 1> (x, x, x, mask)
        y = Add(x, a)
        b = Attention <is_causal = 1> (y, y, y, mask)
        z = Add(y, b)
    }"""
    inputs = {"x": column(1, 2, 3), "mask": np.array([False, True, True])}
    (z,) = run(parse(text, opset=23), inputs)
    assert_matches(z, column(1, 8, 11.905), rtol=1e-4)


def test_the_diagonal_ends_at_the_length_of_a_static_cache(run):
    c = Cases(opset=24)
    cache = [column(0, 0, 0, 0), column(1, 2, 3, 99), None, None, None, i64(3)]
    c.add("Attention", column(0), *cache, is_causal=1, gives=column(2))
    c.add("Attention", column(0, 0), *cache, is_causal=1, gives=column(1.5, 2))
    c.check(run(c.model, c.inputs), rtol=1e-6)


def test_the_cap_comes_before_the_masks(run):
    text = """g (float[1,1,2,1] q, float[1,1,2,1] v) => (y, capped, masked) {
        y = Attention <is_causal = 1, softcap = 2.0> (q, q, v)
        a, b, c, capped = Attention <is_causal = 1, softcap = 2.0,
                                     qk_matmul_output_mode = 1> (q, q, v)
        d, e, f, masked = Attention <is_causal = 1, softcap = 2.0,
                                     qk_matmul_output_mode = 2> (q, q, v)
    }"""
    outputs = run(parse(text, opset=23), {"q": column(0, 0), "v": column(1, 1000)})
    assert [y.ravel().tolist() for y in outputs] == [
        [1, 500.5],
        [0, 0, 0, 0],
        [0, -np.inf, 0, 0],
    ]


@pytest.mark.parametrize(("opset", "first"), [(23, 2), (24, 1)])
def test_a_mask_of_one_column(run, opset, first):
    """Opset 23 broadcasts it, and opset 24 pads it."""
    c = Cases(opset)
    operands = [column(0, 0), column(0, 0), column(1, 3)]
    for mask in [np.array([[True], [False]]), f32([5], [-np.inf])]:
        c.add("Attention", *operands, mask, gives=column(first, 0))
    c.check(run(c.model, c.inputs), rtol=1e-6)


def make_masks(random):
    """Masks over 2 x 4 heads of 5 x 7 scores, which leave some rows without a key."""
    flags = random.random((2, 1, 5, 7)) < 0.3
    padding = np.arange(7) >= i64(3, 0).reshape(2, 1, 1, 1)
    padding = np.broadcast_to(padding, flags.shape).copy()
    bias = np.where(flags[0], random.normal(size=(4, 5, 7)), -np.inf)
    return [None, flags, padding, bias.astype(np.float32), flags[..., :6].copy()]


@pytest.mark.parametrize("flags", [["-O0"], []], ids=["O0", "optimised"])
def test_masks_together(flags, build, tmp_path):
    random = np.random.default_rng(0)
    shapes = [(2, 4, 5, 8), (2, 2, 7, 8), (2, 2, 7, 3)]
    operands = [random.normal(size=shape).astype(np.float32) for shape in shapes]
    limits = [
        {"is_causal": 1},
        {"is_causal": 1, "left_window_size": 1},
        {"left_window_size": 0, "right_window_size": 2},
    ]
    c = Cases(opset=25, oracle=run_reference)
    for mask, lengths, limit in itertools.product(
        make_masks(random), [None, i64(3, 6)], limits
    ):
        c.add("Attention", *operands, mask, None, None, lengths, **limit)
    with_empty_rows = sum((y == 0).all(-1).any() for y in c.expected.values())
    assert with_empty_rows > len(c.expected) // 2
    c.check(build(save(c.model, tmp_path), *flags)(c.inputs), rtol=1e-4)


@pytest.mark.parametrize("flags", [["-O0"], []], ids=["O0", "optimised"])
@pytest.mark.parametrize("kind", ["bool", "float"])
def test_padding_changes_no_gradient(kind, flags, build, tmp_path):
    def gradient(x, mask):
        length = len(mask)
        text = f"""g (float[1,1,{length},4] x, {kind}[{length}] mask) => (y) {{
            y = Attention <is_causal = 1, softcap = 3.0> (x, x, x, mask)
        }}"""
        model = build(save(parse(text, opset=23), tmp_path), "--grad", "y=x", *flags)
        if kind == "float":
            mask = np.where(mask, 0, -np.inf).astype(np.float32)
        return model(x, mask)[-1]

    x = np.random.default_rng(0).normal(size=(1, 1, 5, 4)).astype(np.float32)
    expected = np.zeros_like(x)
    expected[:, :, 2:] = gradient(x[:, :, 2:].copy(), np.ones(3, bool))
    assert_matches(gradient(x, np.arange(5) >= 2), expected, rtol=1e-4)
