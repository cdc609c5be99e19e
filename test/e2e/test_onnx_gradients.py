"""Gradients of imported ops where they have a kink or a singular point.

Unless a case says otherwise, its values are those of PyTorch 2.16 for the call in
its name, and its nodes are what one of PyTorch's exporters writes for that call.
"""

import numpy as np
import pytest
from onnx import compose
from onnx_graphs import parse, save

INF, NAN = np.inf, np.nan
CONSTANTS = """
    zero = Constant <value = float {0}> ()
    two = Constant <value = float {2}> ()
    first = Constant <value = int64[1] {0}> ()
    second = Constant <value = int64[1] {1}> ()
    last = Constant <value = int64[1] {-1}> ()
"""


def number(name, value):
    return f"{name} = Constant <value = float {{{value}}}> ()\n"


def p_norm(p):
    return (
        number("p", p)
        + number("q", 1 / p)
        + "a = Abs(x) b = Pow(a, p) s = ReduceSum(b, last) y = Pow(s, q)"
    )


POINTS = [[0, 0, 0], [3, 0, 0], [0, 4, 0]]
FORCES = [[-2, -2, 0], [3.2, -1.6, 0], [-1.2, 3.6, 0]]
PAIRS = "a = Unsqueeze(x, second) d = Sub(a, x) "
GRAM = """
    squares = Pow(x, two) n = ReduceSum(squares, last) m = Transpose(n)
    t = Transpose(x) dots = MatMul(x, t) twice = Mul(dots, two)
    both = Add(n, m) s = Sub(both, twice)
"""
ROWS = [[0, 0, 0], [3, 0, -4]]
IMAGE = "image = Constant <value = float[1,1,3,3] {0, 1, 4, 9, 16, 25, 36, 49, 64}> ()"
GRID = [[[[-1, 1], [0, 0], [1, -1]]]]


def sample(padding):
    return f"""{IMAGE} y = GridSample
        <align_corners = 1, padding_mode = "{padding}"> (image, x)"""


# By name: the nodes from x to y, the value of x, and the gradient of sum(y).
NORMS = {
    "norm of pairs": (PAIRS + "y = ReduceL2(d, last)", POINTS, FORCES),
    "cdist": (
        PAIRS
        + number("q", 0.5)
        + "b = Pow(d, two) s = ReduceSum(b, last) y = Pow(s, q)",
        POINTS,
        FORCES,
    ),
    "cdist by a product, Max": (GRAM + "c = Max(s, zero) y = Sqrt(c)", POINTS, FORCES),
    "cdist by a product, Clip": (
        GRAM + "c = Clip(s, zero) y = Sqrt(c)",
        POINTS,
        FORCES,
    ),
    "matrix_norm": ("b = Mul(x, x) s = ReduceSum(b) y = Sqrt(s)", [[0, 0]], [[0, 0]]),
    "norm, p = 1": ("y = ReduceL1(x, last)", ROWS, [[0, 0, 0], [1, 0, -1]]),
    "norm, p = 3": (p_norm(3), ROWS, [[0, 0, 0], [0.444851, 0, -0.790847]]),
    "norm, p = 0.5": (p_norm(0.5), ROWS, [[0, 0, 0], [2.154701, 0, -1.866025]]),
    "normalize": (
        number("eps", 1e-12) + "n = ReduceL2(x, last) c = Clip(n, eps) y = Div(x, c)",
        ROWS,
        [[1e12, 1e12, 1e12], [0.224, 0.2, 0.168]],
    ),
    "std": (
        number("n", 3)
        + """m = ReduceMean(x, last) c = Sub(x, m) b = Mul(c, c) v = ReduceMean(b, last)
        w = Mul(v, n) u = Div(w, two) y = Sqrt(u)""",
        ROWS,
        [[0, 0, 0], [0.474579, 0.047458, -0.522037]],
    ),
    "lp_pool1d": (
        number("q", 0.5)
        + """b = Pow(x, two) m = AveragePool <kernel_shape = [2], strides = [2]> (b)
        s = Sign(m) a = Abs(m) r = Relu(a) t = Mul(s, r) u = Mul(t, two) y = Pow(u, q)""",
        [[[0, 0, 3, 4]]],
        [[[0, 0, 0.6, 0.8]]],
    ),
    # PyTorch writes none of these four ops. They follow its norms.
    "LpPool": (
        "y = LpPool <kernel_shape = [2], strides = [2]> (x)",
        [[[0, 0, 3, 4]]],
        [[[0, 0, 0.6, 0.8]]],
    ),
    "GlobalLpPool": (
        "y = GlobalLpPool <p = 3> (x)",
        [ROWS],
        [[[0, 0, 0], [0.444851, 0, -0.790847]]],
    ),
    "LpNormalization": (
        "y = LpNormalization(x)",
        ROWS,
        [[0, 0, 0], [0.224, 0.2, 0.168]],
    ),
    "MeanVarianceNormalization": (
        "n = MeanVarianceNormalization <axes = [0]> (x) y = Gather(n, first)",
        [1, 1],
        [5e8, -5e8],
    ),
}

KINKS = {
    "leaky_relu": ("y = LeakyRelu <alpha = 0.1> (x)", [-1, 0, 1], [0.1, 0.1, 1]),
    "prelu": (number("a", 0.25) + "y = PRelu(x, a)", [-1, 0, 1], [0.25, 0.25, 1]),
    "relu6": (number("six", 6) + "y = Clip(x, zero, six)", [0, 3, 6, 7], [0, 1, 0, 0]),
    "clamp": (number("low", -1) + "y = Clip(x, low, zero)", [-1, -0.5, 0], [0, 1, 0]),
    "clamp by a tensor": (
        "bound = Gather(x, last) low = Squeeze(bound) y = Clip(x, low)",
        [0, 1, 2, 1],
        [0, 0.5, 1, 2.5],
    ),
    "hardsigmoid": (
        "y = HardSigmoid <alpha = 0.16666667> (x)",
        [-3, 0, 3],
        [0, 1 / 6, 0],
    ),
    "hardswish": ("y = HardSwish(x)", [-3, 0, 3, INF, -INF], [0, 0.5, 1, 1, 0]),
    "softplus": ("y = Softplus(x)", [0, 40, 100, INF, -INF], [0.5, 1, 1, 1, 0]),
    "sign": ("y = Sign(x)", [-1, 0, 1], [0, 0, 0]),
    "grid_sample, border": (sample("border"), GRID, [[[[0, 0], [9, 33], [0, 0]]]]),
    "grid_sample, reflection": (
        sample("reflection"),
        GRID,
        [[[[0, 0], [9, 33], [0, 0]]]],
    ),
    "grid_sample": (sample("zeros"), GRID, [[[[13, -36], [9, 33], [-4, 21]]]]),
    "relu": ("y = Relu(x)", [0, 1], [0, 1]),
    "abs": ("y = Abs(x)", [-1, 0, 1], [-1, 0, 1]),
    "elu": ("y = Elu <alpha = 2.0> (x)", [0, INF, -INF], [2, 1, 0]),
    "celu": ("y = Celu <alpha = 2.0> (x)", [0, 200], [1, 1]),
    "selu": ("y = Selu(x)", [0, 200], [1.758099, 1.050701]),
    "mish": ("y = Mish(x)", [0, 100, -100], [0.6, 1, 0]),
    "softsign": ("y = Softsign(x)", [0, 1e30], [1, 0]),
    "hardshrink": ("y = Shrink(x)", [-0.5, 0.5, 1], [0, 0, 1]),
    "threshold": ("y = ThresholdedRelu(x)", [1, 2], [0, 1]),
    "maximum": ("y = Max(x, two)", [1, 2, 3], [0, 0.5, 1]),
    "amin": ("y = ReduceMin(x)", [1, 1, 2], [0.5, 0.5, 0]),
    "max_pool1d": (
        "y = MaxPool <kernel_shape = [3]> (x)",
        [[[0, 1, 1]]],
        [[[0, 1, 0]]],
    ),
    "topk": ("y, i = TopK(x, second)", [1, 1, 0], [1, 0, 0]),
    "prod": ("y = ReduceProd(x, last)", [[0, 2, 3], [0, 0, 3]], [[6, 0, 0], [0, 0, 0]]),
    "logsumexp": ("y = ReduceLogSumExp(x)", [1, 1, -INF], [0.5, 0.5, 0]),
    "pow, base": ("y = Pow(x, zero)", [0, 2], [0, 0]),
    "pow, exponent": ("y = Pow(zero, x)", [0, 2], [0, 0]),
    # A pole that is no norm's stays in sight.
    "sqrt": ("y = Sqrt(x)", [0, 4, -1], [INF, 0.25, NAN]),
    "sqrt of a sum": ("s = ReduceSum(x) y = Sqrt(s)", [1, -1], [INF, INF]),
    "pow, a root": (number("q", 0.5) + "y = Pow(x, q)", [0, 4], [INF, 0.25]),
    "log": ("y = Log(x)", [0, 4], [INF, 0.25]),
    # The cofactors, which are the true slopes. PyTorch gives 0 for these.
    "Det, singular": (
        "y = Det(x)",
        [[[0, 2, 1], [0, 4, 5], [0, 1, 7]], [[1, 2, 0], [2, 4, 1], [4, 8, 3]]],
        [[[23, 0, 0], [-13, 0, 0], [6, 0, 0]], [[4, -2, 0], [-6, 3, 0], [2, -1, 0]]],
    ),
}


def parse_case(nodes, x):
    sizes = ",".join(map(str, np.shape(x)))
    model = parse(f"g (float[{sizes}] x) => (float y) {{ {CONSTANTS} {nodes} }}")
    model.graph.output[0].ClearField("type")
    return model


@pytest.mark.parametrize("flags", [[], ["-O0"]], ids=["optimised", "-O0"])
@pytest.mark.parametrize("cases", [NORMS, KINKS], ids=["norms", "kinks"])
def test_agrees_with_pytorch(build, tmp_path, cases, flags):
    whole, asked = parse("g () => () {}"), []
    for i, (nodes, x, _) in enumerate(cases.values()):
        whole.graph.MergeFrom(compose.add_prefix(parse_case(nodes, x), f"c{i}").graph)
        asked += ["--grad", f"c{i}y=c{i}x"]
    model = build(save(whole, tmp_path), *asked, *flags)
    slopes = model(*(x for _, x, _ in cases.values()))[len(cases) :]
    wrong = {
        name: found.tolist()
        for (name, (_, _, expected)), found in zip(cases.items(), slopes, strict=True)
        if not np.allclose(found, expected, 1e-5, 1e-6, equal_nan=True)
    }
    assert not wrong, list(wrong)
