"""Forms of ops that ONNX's own tests leave out, against ONNX Runtime NumPy or
ONNX's reference implementation."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS
from onnx_graphs import Cases, Known, f32, i64, run_reference, save

FAMILIES = {}


def family(**options):
    return lambda fill: FAMILIES.setdefault(fill.__name__, (options, fill))


class Random:
    def __init__(self):
        self.generator = np.random.default_rng(0)

    def __call__(self, *shape, scale=1.0):
        return self.generator.normal(0, scale, shape).astype(np.float32)

    def integers(self, low, end, *shape, dtype=np.int64):
        return self.generator.integers(low, end, shape).astype(dtype)


@family(opset=22)
def recurrent(c, random):
    def add(op, direction, lengths=None, **attributes):
        gates = {"RNN": 1, "GRU": 3, "LSTM": 4}[op]
        count = 2 if direction == "bidirectional" else 1
        operands = [random(5, 3, 4), random(count, gates * 6, 4)]
        operands += [random(count, gates * 6, 6, scale=0.3), random(count, gates * 12)]
        operands += [lengths, random(count, 3, 6)]
        if op == "LSTM":
            operands += [random(count, 3, 6), random(count, 18)]
        attributes |= {"direction": direction, "hidden_size": 6}
        c.add(op, *operands, outputs=3 if op == "LSTM" else 2, **attributes)

    for op in ["RNN", "GRU", "LSTM"]:
        add(op, "bidirectional", np.int32([5, 2, 1]))
    add("GRU", "reverse", linear_before_reset=1, clip=0.7)
    add("LSTM", "forward", input_forget=1)
    functions = ["HardSigmoid", "LeakyRelu", "Softsign"]
    parameters = {"activation_alpha": [0.3, 0.1], "activation_beta": [0.4]}
    add("LSTM", "reverse", activations=functions, **parameters)


@family(opset=22)
def windows(c, random):
    x = random(2, 4, 7, 8)
    for mode in ["SAME_UPPER", "SAME_LOWER", "VALID"]:
        options = {"auto_pad": mode, "strides": [2, 3]}
        c.add("Conv", x, random(6, 2, 2, 4), random(6), group=2, **options)
        c.add("ConvTranspose", x, random(4, 3, 3, 4), random(6), group=2, **options)
        c.add("AveragePool", x, kernel_shape=[2, 4], **options)
    options = {"strides": [2, 3], "dilations": [2, 1], "pads": [1, 0, 0, 2]}
    c.add("ConvTranspose", x, random(4, 2, 3, 3), output_padding=[1, 2], **options)
    options |= {"kernel_shape": [2, 3], "ceil_mode": 1}
    for flag in [0, 1]:
        c.add("AveragePool", x, count_include_pad=flag, **options)
        c.add("MaxPool", np.round(x), storage_order=flag, outputs=2, **options)
    c.add("LpPool", x, p=3, kernel_shape=[2, 2])
    c.add("LRN", x, size=3, alpha=0.5)
    norms = np.sqrt((x * x).sum((2, 3), keepdims=True))
    c.add("GlobalLpPool", x, gives=norms)


@family(opset=19)
def resizing(c, random):
    x = random(1, 2, 5, 6)
    transforms = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
    for mode, transform in itertools.product(
        ["nearest", "linear", "cubic"], transforms
    ):
        options = {"mode": mode, "coordinate_transformation_mode": transform}
        c.add("Resize", x, None, None, Known([1, 2, 12, 4]), **options)
    for rounding in ["floor", "ceil", "round_prefer_ceil"]:
        c.add("Resize", x, None, Known(f32(1, 1, 3, 0.7)), nearest_mode=rounding)
    c.add("Resize", x, None, Known(f32(1, 1, 0.4, 2)), mode="linear", antialias=1)
    corners = {"mode": "linear", "coordinate_transformation_mode": "align_corners"}
    c.add("Resize", x, None, Known(f32(1, 1, 1.5, 1.7)), **corners)
    c.add("Resize", random(10), None, Known(f32(0.7)))


@family(opset=20)
def sampling(c, random):
    x, grid = random(2, 3, 5, 6), random(2, 4, 3, 2, scale=1.5)
    for padding, corners in itertools.product(
        ["zeros", "border", "reflection"], [0, 1]
    ):
        for mode in ["nearest", "linear"]:
            options = {"mode": mode, "padding_mode": padding, "align_corners": corners}
            c.add("GridSample", x, grid, **options)
    c.add("GridSample", x, grid, mode="cubic", padding_mode="reflection")
    boxes = f32([0, 0, 11, 9], [2.2, 1.4, 4, 8], [-3, 5, 14, 6])
    options = {"output_height": 2, "output_width": 2, "spatial_scale": 0.5}
    for mode in ["avg", "max"]:
        c.add("RoiAlign", x, boxes, i64(1, 0, 1), mode=mode, **options)
    regions = np.hstack([f32([1], [0], [1]), boxes])
    c.add("MaxRoiPool", x, regions, pooled_shape=[2, 3], spatial_scale=0.5)
    # With enough channels, vectors run along them.
    x = random(2, 11, 5, 6)
    c.add("GridSample", x, grid)
    c.add("RoiAlign", x, boxes, i64(1, 0, 1), sampling_ratio=2, **options)
    outside = np.vstack([regions, f32([0, 20, 1, 30, 3], [1, -40, -40, 60, 60])])
    c.add("MaxRoiPool", x, outside, pooled_shape=[3, 4])


@family(opset=19)
def movement(c, random):
    x = random(3, 4, 5)
    for mode in ["constant", "edge", "reflect"]:
        c.add("Pad", x, Known([0, 2, -1, 1, -1, 2]), mode=mode)
    for mode in ["reflect", "wrap"]:
        padded = np.pad(x, [(7, 4), (0, 0), (2, 1)], mode)
        c.add("Pad", x, Known([7, 0, 2, 4, 0, 1]), mode=mode, gives=padded)
    c.add("ReverseSequence", x, i64(3, 1, 0, 2))
    c.add("ReverseSequence", x, i64(4, 1, 2), batch_axis=0, time_axis=1)
    for block, stride in [(3, 1), (2, 2), (3, 2)]:
        sizes = Known([4, 10]), Known([block, block])
        options = {"strides": [stride] * 2, "pads": [1, 1, 1, 1]}
        count = ((6 - block) // stride + 1) * ((12 - block) // stride + 1)
        c.add("Col2Im", random(2, 2 * block * block, count), *sizes, **options)
    rows = np.round(random(37, 10))
    rows[5, 3] = rows[5, 7] = rows[36, 0] = np.nan
    for values in [rows, random.integers(-3, 3, 37, 10, dtype=np.int8)]:
        c.add("ArgMax", values, axis=1, keepdims=0, gives=values.argmax(1))
        c.add("ArgMin", values, axis=1, keepdims=0, gives=values.argmin(1))
    c.add("GatherElements", x, random.integers(-4, 4, 2, 7, 3), axis=1)
    c.add("GatherND", x, random.integers(-4, 4, 3, 2, 2), batch_dims=1)
    for reduction in ["add", "mul", "max", "min"]:
        indices = random.integers(-4, 4, 2, 6, 3)
        c.add(
            "ScatterElements", x, indices, random(2, 6, 3), axis=1, reduction=reduction
        )
        c.add(
            "ScatterND", x, indices[..., :2] % 3, random(2, 6, 5), reduction=reduction
        )
    c.add("Tile", x, Known([2, 1, 3]))
    c.add("TopK", np.round(x), Known([3]), axis=1, largest=0, outputs=2)
    c.add("NonZero", Known(x > 1))
    c.add("Compress", x, Known([True, False, True]), axis=2)
    c.add("CumSum", x, Known(1), exclusive=1, reverse=1)


@family(opset=20)
def algebra(c, random):
    for equation, shapes in {
        "bhqd,bhkd->bhqk": [(2, 3, 4, 5), (2, 3, 6, 5)],
        "ij,jk,kl->li": [(2, 3), (3, 4), (4, 5)],
        "...ij,...j": [(3, 1, 2, 4), (5, 4)],
        "iji,k->kj": [(3, 2, 3), (4,)],
        "Ba,ab": [(2, 3), (3, 4)],
        "i,i,ij->": [(3,), (3,), (3, 2)],
    }.items():
        operands = [random(*shape) for shape in shapes]
        result = np.einsum(equation, *operands)
        c.add("Einsum", *operands, equation=equation, gives=result)
    matrices = random(3, 5, 5)
    matrices[0, 0, 0] = matrices[1, :, 2] = 0
    c.add("Det", matrices, gives=np.linalg.det(matrices))

    signal = random(2, 7, 2)
    numbers = signal[..., 0] + 1j * signal[..., 1]

    def parts(z):
        return np.stack([z.real, z.imag], -1).astype(np.float32)

    for length in [5, 12]:
        c.add("DFT", signal, Known(length), gives=parts(np.fft.fft(numbers, length)))
        real = parts(np.fft.irfft(numbers, length))[..., :1]
        c.add("DFT", signal, Known(length), inverse=1, onesided=1, gives=real)


@family(opset=23)
def attention(c, random):
    query, keys, values = random(2, 4, 5, 8), random(2, 2, 5, 8), random(2, 2, 5, 3)
    c.add("Attention", query, keys, values, is_causal=1, softcap=2.0)
    mask = (random(2, 1, 5, 5) > 0) | np.eye(5, dtype=bool)
    c.add("Attention", query, keys, values, mask, is_causal=1)


@family(opset=21)
def quantised(c, random):
    def u8(*shape):
        return random.integers(0, 256, *shape, dtype=np.uint8)

    def i8(*shape):
        return random.integers(-64, 64, *shape, dtype=np.int8)

    scale, zero = np.float32(0.02), np.uint8(120)
    channels = [i8(6, 2, 3, 3), np.abs(random(6, scale=0.01)), np.zeros(6, np.int8)]
    bias = random.integers(-999, 999, 6, dtype=np.int32)
    operands = [u8(1, 4, 6, 7), scale, zero, *channels, np.float32(0.05), zero, bias]
    c.add("QLinearConv", *operands, group=2, pads=[1, 1, 1, 1])
    columns = [i8(9, 5), np.abs(random(5, scale=0.01)), np.zeros(5, np.int8)]
    c.add("QLinearMatMul", u8(2, 3, 9), scale, zero, *columns, scale, zero)
    c.add("MatMulInteger", u8(3, 40), i8(40, 5), zero, i8(5))
    c.add("DynamicQuantizeLinear", random(4, 9), outputs=3)
    blocks = [np.abs(random(2, 3, scale=0.05)), i8(2, 3)]
    c.add("QuantizeLinear", random(2, 7), *blocks, block_size=3)
    c.add("DequantizeLinear", i8(2, 7), *blocks, block_size=3)


@family(opset=21)
def fused(c, random):
    def add(op, *operands, **attributes):
        c.add(op, *operands, domain="com.microsoft", **attributes)

    x, w, bias = random(2, 4, 6, 7), random(6, 2, 3, 3), random(6)
    window = {"group": 2, "pads": [1, 1, 1, 1]}
    add("FusedConv", x, w, bias, random(2, 6, 6, 7), activation="Relu", **window)
    add("FusedConv", x, w, activation="Tanh", **window)
    for name, values in [
        ("Clip", [-1.0, 2.0]),
        ("HardSigmoid", [0.3, 0.4]),
        ("LeakyRelu", [0.2]),
    ]:
        add(
            "FusedConv", x, w, bias, activation=name, activation_params=values, **window
        )

    gemm = [random(3, 5), random(4, 5), random(4)]
    options = {"transB": 1, "alpha": 0.5, "beta": 2.0}
    for name in ["Relu", "Sigmoid", "Softplus", "Softsign", "Tanh"]:
        add("FusedGemm", *gemm, activation=name, **options)
    options["activation_alpha"] = 0.3
    for name in ["Elu", "LeakyRelu", "ThresholdedRelu"]:
        add("FusedGemm", *gemm[:2], activation=name, **options)
    add("FusedGemm", *gemm, activation="HardSigmoid", activation_beta=0.1, **options)
    add("FusedGemm", *gemm, activation="Selu", activation_gamma=1.5, **options)

    for flags in itertools.product([0, 1], repeat=4):
        options = dict(zip(["transA", "transB", "transBatchA", "transBatchB"], flags))
        add("FusedMatMul", random(3, 3, 3, 3), random(3, 3, 3, 3), alpha=0.5, **options)
    add("FusedMatMul", random(4), random(2, 4, 3), transA=1)

    # With 7-bit weights, ONNX Runtime's sums are exact on every CPU.
    a = random.integers(0, 256, 2, 3, 9, dtype=np.uint8)
    b = random.integers(-64, 64, 9, 5, dtype=np.int8)
    scales, zeros = np.abs(random(5, scale=0.01)), b[0]
    add("MatMulIntegerToFloat", a, b, f32(0.02), f32(0.03))
    add("MatMulIntegerToFloat", a, b, f32(0.02), scales, np.uint8(9), zeros, random(5))
    add("DynamicQuantizeMatMul", random(2, 3, 9), b, f32(0.03))
    add("DynamicQuantizeMatMul", random(2, 3, 9), b, scales, zeros, random(5))

    rows = random(2, 3, 8)
    for op in ["Gelu", "FastGelu", "QuickGelu"]:
        add(op, rows)
    for op in ["BiasGelu", "FastGelu"]:
        add(op, rows, random(8))
    add(
        "SkipLayerNormalization", rows, random(2, 3, 8), random(8), random(8), random(8)
    )


@family(opset=29, oracle=run_reference)
def packing(c, random):
    groupings = [{"bits": bits} for bits in range(1, 9)]
    groupings += [{"radix": r, "group_size": g} for r, g in [(3, 5), (4, 3), (200, 8)]]
    for i, grouping in enumerate(groupings):
        radix = grouping.get("radix") or 2 ** grouping["bits"]
        codes = random.integers(0, radix, 2, 19, 3, dtype=np.uint8)
        word = [TensorProto.UINT8, TensorProto.UINT32][i % 2]
        c.add("Pack", codes, axis=1, output_type=word, **grouping)
        words = next(reversed(c.expected.values()))
        c.add("Unpack", words, Known(19), axis=1, gives=codes, **grouping)


@family(opset=29, oracle=run_reference)
def block_formats(c, random):
    for name, code in GGUF_FORMATS.items():
        if not name.startswith(("gguf:iq1", "gguf:iq2", "gguf:iq3")):
            elements, size = GGUF_BLOCK_SIZES[code]
            data = random.integers(0, 256, 6 * size, dtype=np.uint8)
            with np.errstate(all="ignore"):
                c.add("DequantizePacked", data, format=name, shape=[2, 3 * elements])


@family(opset=29, oracle=run_reference)
def newest(c, random):
    for rows, transposed in itertools.product([2, 40], [0, 1]):
        weights = random(6, 5, 7) if transposed else random(6, 7, 5)
        operands = [random(rows, 7), weights, random.integers(0, 6, rows, 2)]
        c.add("GroupedMatMul", *operands, random(6, 5), transB=transposed)
    c.add("LogCumSumExp", random(3, 37, 2, scale=50), axis=1)
    c.add("Gemm", random(2, 4, 3), random(4, 5), random(5), transA=1)
    for dtype in [np.int8, np.int64, np.uint64]:
        limits = np.iinfo(dtype)
        values = random.generator.integers(limits.min, limits.max, 24, dtype)
        indices = random.integers(-4, 3, 20)
        c.add("ScatterElements", values[:4], indices, values[4:], reduction="mean")


@pytest.mark.parametrize("name", FAMILIES)
def test_family(name, build, tmp_path):
    options, fill = FAMILIES[name]
    cases = Cases(**options)
    fill(cases, Random())
    cases.check(build(save(cases.model, tmp_path))(cases.inputs), rtol=1e-4)


@pytest.mark.parametrize("flags", [["-O0"], []], ids=["O0", "default"])
@pytest.mark.parametrize("producer", ["pytorch", "other"])
def test_corners_align_with_the_rounded_length(producer, flags, build, tmp_path):
    cases = Cases(opset=19)
    x, half = f32(0, 1, 2, 3, 4), Known(f32(0.5))
    corners = {"coordinate_transformation_mode": "align_corners"}
    for mode in ["nearest", "linear", "cubic"]:
        cases.add("Resize", x, None, half, mode=mode, gives=f32(0, 4), **corners)
    crop = {"mode": "linear", "coordinate_transformation_mode": "tf_crop_and_resize"}
    cases.add("Resize", x, f32(0.25, 0.75), half, gives=f32(1, 3), **crop)
    model = cases.model
    model.producer_name = producer
    cases.check(build(save(model, tmp_path), *flags)(cases.inputs), rtol=1e-6)
