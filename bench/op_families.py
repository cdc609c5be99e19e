"""The nodes that `./dev bench --ops` times, by family.

A family takes `n`, which is 1 for a usual size and 10 for ten times the work.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from onnx import TensorProto

Array = NDArray[Any]


@dataclass(frozen=True)
class Known:
    """An operand that is an initializer, as weights and shapes are."""

    array: Array


class Node:
    """An operand of None is omitted. `note` tells apart nodes of equal shapes."""

    def __init__(
        self,
        op: str,
        *operands: Array | Known | None,
        note: str = "",
        outputs: int = 1,
        opset: int = 21,
        # Whether an integer result is a rounded float, and so may be off by one.
        rounds: bool = False,
        # The result, where ONNX Runtime's is too inexact to check against.
        gives: Array | None = None,
        **attributes: Any,
    ) -> None:
        self.op, self.operands, self.attributes = op, operands, attributes
        self.note, self.outputs, self.opset, self.rounds = note, outputs, opset, rounds
        self.gives = gives


Nodes = Iterator[Node]
FAMILIES: dict[str, Callable[[int], Nodes]] = {}
RANDOM = np.random.default_rng(0)


def family(nodes: Callable[[int], Nodes]) -> Callable[[int], Nodes]:
    FAMILIES[nodes.__name__] = nodes
    return nodes


def normal(*shape: int, dtype: DTypeLike = np.float32) -> Array:
    return RANDOM.standard_normal(shape, np.float32).astype(dtype, copy=False)


def uniform(low: float, high: float, *shape: int) -> Array:
    return RANDOM.random(shape, np.float32) * (high - low) + low


def integers(low: int, end: int, *shape: int, dtype: DTypeLike = np.int64) -> Array:
    return RANDOM.integers(low, end, shape).astype(dtype, copy=False)


def weights(*shape: int) -> Known:
    return Known(normal(*shape) / 16)


def ints(*values: int) -> Known:
    return Known(np.array(values, np.int64))


def floats(*values: float) -> Known:
    return Known(np.array(values, np.float32))


def scalar(value: float, dtype: DTypeLike = np.float32) -> Known:
    return Known(np.array(value, dtype))


def tokens(n: int) -> tuple[int, int]:
    """The shape between the layers of a small transformer."""
    return 128 * n, 768


@family
def arithmetic(n: int) -> Nodes:
    a, b = normal(*tokens(n)), uniform(0.5, 2, *tokens(n))
    for op in ["Add", "Div", "Max", "Less"]:
        yield Node(op, a, b)
    for dtype in [np.float64, np.float16]:
        yield Node("Mul", a.astype(dtype), b.astype(dtype))
    yield Node("Sum", a, b, a + b)
    yield Node("Where", a > 0, a, b)
    yield Node("Mod", a, b, fmod=1)
    yield Node("Sqrt", b)
    yield Node("Round", a)
    yield Node("Clip", a, scalar(0), scalar(1))


@family
def integer(n: int) -> Nodes:
    a, b = integers(-999, 999, *tokens(n)), integers(1, 99, *tokens(n))
    yield Node("Mul", a, b)
    yield Node("Equal", a, b)
    for op in ["Add", "Div", "Mod"]:
        yield Node(op, a.astype(np.int32), b.astype(np.int32))
    yield Node("BitwiseXor", a.astype(np.uint8), b.astype(np.uint8))
    yield Node("And", a > 0, b > 50)


@family
def broadcast(n: int) -> Nodes:
    rows, columns = tokens(n)
    yield Node("Add", normal(rows, columns), normal(columns))
    yield Node("Mul", normal(rows, columns), normal(rows, 1))
    yield Node("Sub", normal(rows, 1), normal(1, columns))
    yield Node("Mul", normal(n, 64, 56, 56), normal(64, 1, 1))
    yield Node("Sub", normal(n, 224, 224, 3), normal(3))
    yield Node("Expand", normal(rows, 1), ints(rows, columns))


@family
def activation(n: int) -> Nodes:
    x = normal(*tokens(n))
    for op in ["Relu", "LeakyRelu", "Sigmoid", "Tanh", "Gelu", "Elu", "Softplus"]:
        yield Node(op, x)
    yield Node("HardSwish", x)
    yield Node("Mish", x)
    yield Node("Gelu", x, approximate="tanh", note="tanh")
    yield Node("PRelu", normal(n, 64, 56, 56), weights(64, 1, 1))


@family
def function(n: int) -> Nodes:
    x = uniform(0.01, 0.99, *tokens(n))
    for op in ["Exp", "Log", "Erf", "Sin", "Tan", "Atan", "Asin", "Sinh", "Atanh"]:
        yield Node(op, x)
    yield Node("Pow", x, scalar(2.4))
    for op in ["Exp", "Log", "Tanh", "Sigmoid", "Sin"]:
        yield Node(op, x.astype(np.float64))


@family
def cast(n: int) -> Nodes:
    x = uniform(0, 255, *tokens(n))
    for to in ["FLOAT16", "DOUBLE", "INT32", "INT64", "UINT8", "BOOL"]:
        yield Node("Cast", x, to=getattr(TensorProto, to), note=f"to {to.lower()}")
    for dtype in [np.float16, np.uint8, np.int64]:
        yield Node("Cast", x.astype(dtype), to=TensorProto.FLOAT, note="to float")


@family
def reduction(n: int) -> Nodes:
    x = normal(16 * n, 64, 128)
    for op in ["ReduceSum", "ReduceMax"]:
        for axis in range(3):
            yield Node(op, x, ints(axis), note=f"axis {axis}")
        yield Node(op, x, note="all axes")
    yield Node("ReduceMean", x, ints(0, 2), note="axes 0, 2")
    yield Node("ReduceL2", x, ints(2), note="axis 2")
    yield Node("ReduceLogSumExp", x, ints(2), note="axis 2")
    yield Node("ReduceSum", normal(400 * n, 1024), ints(0), note="axis 0")
    yield Node("ReduceSum", normal(32768 * n, 3), ints(1), note="axis 1")
    yield Node("ReduceSum", normal(32768 * n, 3), ints(0), note="axis 0")
    yield Node("ReduceMin", integers(0, 999, *tokens(n)), ints(1), note="axis 1")


@family
def argmax(n: int) -> Nodes:
    yield Node("ArgMax", normal(1, 50000 * n), axis=1)
    yield Node("ArgMax", normal(128 * n, 1000), axis=1)
    yield Node("ArgMax", normal(8192 * n, 10), axis=1)
    yield Node("ArgMin", normal(n, 21, 128, 128), axis=1, note="axis 1")
    yield Node("Hardmax", normal(*tokens(n)))


@family
def topk(n: int) -> Nodes:
    for shape, k in [
        ((1, 50000 * n), 10),
        ((1, 50000 * n), 1000),
        ((1, 50000 * n), 50000 * n),
        ((64 * n, 1000), 5),
        ((1024 * n, 8), 2),
        ((256 * n, 64), 64),
    ]:
        yield Node("TopK", normal(*shape), ints(k), outputs=2, note=f"k = {k}")
    yield Node(
        "TopK", np.sort(normal(1, 50000 * n)), ints(30), outputs=2, note="rising"
    )
    yield Node("TopK", normal(1000 * n, 64), ints(5), axis=0, outputs=2, note="axis 0")


@family
def scan(n: int) -> Nodes:
    for axis in range(2):
        along = scalar(axis, np.int64)
        yield Node("CumSum", normal(*tokens(n)), along, note=f"axis {axis}")
    yield Node("CumSum", integers(0, 2, 50000 * n), scalar(0, np.int64))


@family
def softmax(n: int) -> Nodes:
    yield Node("Softmax", normal(12 * n, 128, 128))
    yield Node("Softmax", normal(1, 50000 * n))
    yield Node("Softmax", normal(8192 * n, 10))
    yield Node("Softmax", normal(n, 21, 64, 64), axis=1, note="axis 1")
    yield Node("LogSoftmax", normal(128 * n, 1000))


@family
def norm(n: int) -> Nodes:
    x, image = normal(*tokens(n)), normal(n, 64, 56, 56)
    yield Node("LayerNormalization", x, weights(768), weights(768))
    yield Node("RMSNormalization", x, weights(768), opset=23)
    yield Node("LpNormalization", x)
    scale, bias, variance = weights(64), weights(64), Known(uniform(1, 2, 64))
    yield Node("BatchNormalization", image, scale, bias, weights(64), variance)
    yield Node("InstanceNormalization", image, scale, bias)
    yield Node("GroupNormalization", image, scale, bias, num_groups=8)
    yield Node("LRN", image, size=5)


@family
def transpose(n: int) -> Nodes:
    for x, perm in [
        (normal(*tokens(n)), [1, 0]),
        (normal(n, 128, 12, 64), [0, 2, 1, 3]),
        (normal(n, 64, 56, 56), [0, 2, 3, 1]),
        (normal(n, 224, 224, 3), [0, 3, 1, 2]),
        (normal(n, 3, 224, 224), [0, 2, 3, 1]),
        (integers(0, 256, n, 224, 224, 3, dtype=np.uint8), [0, 3, 1, 2]),
    ]:
        yield Node("Transpose", x, perm=perm, note="".join(map(str, perm)))
    yield Node("DepthToSpace", normal(n, 64, 56, 56), blocksize=2, mode="CRD")
    yield Node("SpaceToDepth", normal(n, 16, 112, 112), blocksize=2)


@family
def movement(n: int) -> Nodes:
    x, image = normal(*tokens(n)), normal(n, 64, 56, 56)
    yield Node("Concat", image, image + 1, axis=1)
    yield Node("Concat", x, x + 1, x + 2, axis=1)
    yield Node("Concat", normal(16384 * n, 4), normal(16384 * n, 1), axis=1)
    pixels = integers(0, 256, 512 * n, 512, dtype=np.uint8)
    yield Node("Concat", pixels, ~pixels, axis=1)
    yield Node("Split", x, axis=1, num_outputs=3, outputs=3)
    for mode in ["constant", "reflect", "edge"]:
        yield Node("Pad", image, ints(0, 0, 1, 1, 0, 0, 1, 1), mode=mode, note=mode)
    yield Node("Tile", normal(32 * n, 192), ints(4, 4))
    yield Node("Slice", image, ints(4, 4), ints(52, 52), ints(2, 3), note="crop")
    for start, end, step in [(0, 768, 2), (767, -999, -1)]:
        bounds = ints(start), ints(end), ints(1), ints(step)
        yield Node("Slice", x, *bounds, note=f"step {step}")
    yield Node("Trilu", normal(n, 256, 256))
    lengths = integers(1, 129, 8 * n)
    yield Node("ReverseSequence", normal(128, 8 * n, 96), lengths)


@family
def gather(n: int) -> Nodes:
    x = normal(*tokens(n))
    yield Node("Gather", normal(4096, 768), integers(0, 4096, 128 * n))
    table = integers(0, 256, 4096, 768, dtype=np.uint8)
    yield Node("Gather", table, integers(0, 4096, 128 * n))
    yield Node("Gather", x, integers(0, 768, 256), axis=1, note="axis 1")
    yield Node("Gather", normal(4096), integers(0, 4096, 65536 * n))
    yield Node("GatherElements", x, integers(0, 768, 128 * n, 256), axis=1)
    yield Node("GatherND", normal(64, 64, 64), integers(0, 64, 1024 * n, 2))
    yield Node("OneHot", integers(0, 1000, 128 * n), ints(1000), floats(0, 1))


@family
def scatter(n: int) -> Nodes:
    x, rows = normal(*tokens(n)), 128 * n
    chosen = RANDOM.permutation(rows)[: rows // 4, None]
    yield Node("ScatterND", x, chosen, normal(rows // 4, 768))
    edges = integers(0, 1024 * n, 4096 * n, 1), normal(4096 * n, 32)
    yield Node("ScatterND", normal(1024 * n, 32), *edges, reduction="add", note="add")
    updates = integers(0, 768, rows, 64), normal(rows, 64)
    yield Node("ScatterElements", x, *updates, axis=1, reduction="add", note="add")
    size, block = ints(32, 32 * n), ints(3, 3)
    yield Node("Col2Im", normal(1, 16 * 9, 1024 * n), size, block, pads=[1] * 4)
    patches = normal(n, 3 * 256, 196), ints(224, 224), ints(16, 16)
    yield Node("Col2Im", *patches, strides=[16, 16])


@family
def product(n: int) -> Nodes:
    yield Node("MatMul", normal(*tokens(n)), weights(768, 768))
    yield Node("MatMul", normal(1, 768), weights(768, 768 * n))
    yield Node("MatMul", normal(256 * n, 256), normal(256, 256))
    yield Node("MatMul", normal(12 * n, 128, 64), normal(12 * n, 64, 128))
    yield Node("MatMul", normal(64, 10000 * n), normal(10000 * n, 64))
    yield Node("MatMul", normal(1024 * n, 768), normal(768))
    yield Node("MatMul", normal(4096 * n, 4, 4), normal(4096 * n, 4, 4))
    yield Node("MatMul", *(normal(r, 128, dtype=np.float64) for r in [128 * n, 128]))
    yield Node("Gemm", normal(32 * n, 512), normal(256, 512), normal(256), transB=1)


@family
def algebra(n: int) -> Nodes:
    equations: dict[str, list[tuple[int, ...]]] = {
        "bqhd,bkhd->bhqk": [(n, 128, 8, 64)] * 2,
        "ij,ij->i": [tokens(n)] * 2,
        "bi,bj->bij": [(32 * n, 64)] * 2,
    }
    for equation, shapes in equations.items():
        operands = [normal(*shape) for shape in shapes]
        yield Node("Einsum", *operands, equation=equation, note=equation)
    yield Node("Det", normal(1024 * n, 3, 3))
    yield Node("Det", normal(4 * n, 32, 32) / 4)


@family
def convolution(n: int) -> Nodes:
    x, same = normal(n, 64, 28, 28), [1] * 4
    yield Node("Conv", x, weights(64, 64, 3, 3), weights(64), pads=same)
    yield Node("Conv", x, weights(128, 64, 1, 1))
    yield Node("Conv", x, weights(64, 1, 3, 3), group=64, pads=same, note="depthwise")
    yield Node("Conv", x, weights(64, 4, 3, 3), group=16, pads=same, note="grouped")
    yield Node("Conv", x, weights(32, 64, 3, 3), dilations=[2, 2], note="dilated")
    stem = normal(n, 3, 112, 112), weights(32, 3, 7, 7)
    yield Node("Conv", *stem, strides=[2, 2], pads=[3] * 4, note="stride 2")
    yield Node("Conv", normal(1, 64, 1000 * n), weights(64, 64, 5))
    yield Node("Conv", normal(1, 1, 16000 * n), weights(1, 1, 63))
    yield Node("Conv", normal(n, 16, 12, 12, 12), weights(16, 16, 3, 3, 3))
    yield Node("ConvTranspose", x, weights(64, 32, 4, 4), strides=[2, 2], pads=same)
    yield Node("DeformConv", x, weights(16, 64, 3, 3), normal(n, 18, 26, 26))


@family
def pool(n: int) -> Nodes:
    x = normal(n, 64, 56, 56)
    halve: dict[str, Any] = {"kernel_shape": [2, 2], "strides": [2, 2]}
    overlap: dict[str, Any] = {"kernel_shape": [3, 3], "pads": [1] * 4}
    yield Node("MaxPool", x, **overlap, strides=[2, 2], note="3 x 3, stride 2")
    yield Node("MaxPool", x, **halve, outputs=2, note="2 x 2, with indices")
    wide = normal(n, 256, 20, 20)
    yield Node("MaxPool", wide, kernel_shape=[5, 5], pads=[2] * 4, note="5 x 5")
    yield Node("MaxPool", normal(1, 16, 8000 * n), kernel_shape=[4], strides=[4])
    yield Node("AveragePool", x, **halve, note="2 x 2")
    yield Node("AveragePool", x, **overlap, note="3 x 3")
    yield Node("LpPool", x, **halve, note="2 x 2")
    yield Node("GlobalAveragePool", normal(n, 2048, 7, 7))
    yield Node("GlobalMaxPool", x)


@family
def resize(n: int) -> Nodes:
    x, twice = normal(n, 32, 40, 40), floats(1, 1, 2, 2)
    for mode in ["nearest", "linear", "cubic"]:
        yield Node("Resize", x, None, twice, mode=mode, note=f"{mode}, doubled")
    photo, size = normal(n, 3, 360, 480), ints(n, 3, 224, 224)
    for mode in ["nearest", "linear"]:
        yield Node("Resize", photo, None, None, size, mode=mode, note=f"{mode}, to 224")
    side = round(708 * n**0.5)
    large = normal(1, 3, side, side), None, None, ints(1, 3, 224, 224)
    yield Node("Resize", *large, mode="linear", antialias=1, note="antialiased")


@family
def sampling(n: int) -> Nodes:
    for channels, side in [(32, 48), (3, 128)]:
        grid = uniform(-1, 1, n, side, side, 2)
        yield Node("GridSample", normal(n, channels, side, side), grid)
    yield Node("AffineGrid", normal(n, 2, 3), ints(n, 3, 128, 128))
    x, count = normal(1, 64, 50, 50), 32 * n
    corners = uniform(0, 20, count, 2)
    boxes = np.hstack([corners, corners + uniform(4, 28, count, 2)])
    for ratio in [2, 0]:
        options: dict[str, Any] = {"output_height": 7, "output_width": 7}
        options |= {"sampling_ratio": ratio, "note": f"sampling_ratio {ratio}"}
        yield Node("RoiAlign", x, boxes, np.zeros(count, np.int64), **options)
    yield Node("MaxRoiPool", x, np.pad(boxes, [(0, 0), (1, 0)]), pooled_shape=[7, 7])


@family
def recurrent(n: int) -> Nodes:
    for op, gates, batch in [("LSTM", 4, 1), ("LSTM", 4, 16), ("GRU", 3, 1)]:
        matrices = weights(1, gates * 128, 64), weights(1, gates * 128, 128)
        yield Node(op, normal(32 * n, batch, 64), *matrices, hidden_size=128)
    matrices = weights(2, 128, 64), weights(2, 128, 128)
    x = normal(32 * n, 4, 64)
    yield Node("RNN", x, *matrices, hidden_size=128, direction="bidirectional")


@family
def signal(n: int) -> Nodes:
    def parts(z: Array) -> Array:
        return np.stack([z.real, z.imag], -1).astype(np.float32)

    yield Node("DFT", normal(n, 4096, 2))
    x = normal(1, 1600 * n, 1)
    yield Node("DFT", x, onesided=1, gives=parts(np.fft.rfft(x[..., 0])))
    x = normal(n, 1009, 2)
    yield Node("DFT", x, gives=parts(np.fft.fft(x[..., 0] + 1j * x[..., 1])))
    yield Node("DFT", normal(256 * n, 64, 2))
    for length, step in [(400, 160), (1024, 256)]:
        window = Known(np.hanning(length).astype(np.float32))
        yield Node("STFT", normal(1, 16000 * n, 1), scalar(step, np.int64), window)


@family
def quantisation(n: int) -> Nodes:
    x, bytes_ = normal(*tokens(n)), integers(0, 256, *tokens(n), dtype=np.uint8)
    coding = scalar(0.02), scalar(128, np.uint8)
    yield Node("QuantizeLinear", x, *coding, rounds=True)
    yield Node("DequantizeLinear", bytes_, *coding)
    yield Node("DynamicQuantizeLinear", x, outputs=3, rounds=True)


@family
def quantised_product(n: int) -> Nodes:
    def small(*shape: int) -> Known:
        """Of 7 bits, or ONNX Runtime's sums saturate on a CPU without VNNI."""
        return Known(integers(-64, 64, *shape, dtype=np.int8))

    x = integers(0, 256, *tokens(n), dtype=np.uint8)
    image = integers(0, 256, n, 64, 28, 28, dtype=np.uint8)
    coding = scalar(0.02), scalar(128, np.uint8)
    rest = scalar(0.0005), scalar(0, np.int8), *coding
    yield Node("MatMulInteger", x, small(768, 256))
    yield Node("QLinearMatMul", x, *coding, small(768, 256), *rest, rounds=True)
    yield Node("QLinearConv", image, *coding, small(32, 64, 3, 3), *rest, rounds=True)


@family
def attention(n: int) -> Nodes:
    q, k, v = (normal(1, 4, round(128 * n**0.5), 64) for _ in range(3))
    yield Node("Attention", q, k, v, opset=23)
    yield Node("Attention", q, k, v, is_causal=1, opset=23, note="causal")
    cache = [normal(1, 4, 512 * n, 64) for _ in range(2)]
    yield Node("Attention", normal(1, 16, 1, 64), *cache, opset=23)
    angles = normal(1, 128 * n, 32), normal(1, 128 * n, 32)
    yield Node("RotaryEmbedding", normal(1, 12, 128 * n, 64), *angles, opset=23)


@family
def loss(n: int) -> Nodes:
    scores, labels = normal(128 * n, 1000), integers(0, 1000, 128 * n)
    yield Node("SoftmaxCrossEntropyLoss", scores, labels)
    yield Node("NegativeLogLikelihoodLoss", scores, labels, reduction="none")
    pixels = normal(n, 21, 64, 64), integers(0, 21, n, 64, 64)
    yield Node("SoftmaxCrossEntropyLoss", *pixels)
