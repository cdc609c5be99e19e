"""With every input constant, the compiler's own evaluator agrees with NumPy."""

import math
import re

import numpy as np
from graphs import Body, Graph
from random_graphs.case import check, generate

# A result up to this size is folded whatever its operands store.
ALWAYS_FOLDED = 1024
# The evaluator leaves windows and trees to the compiled code.
NEVER_FOLDED = ("conv", "conv_transpose", "max_pool", "sum_pool", "tree_ensemble")
TENSOR_OP = re.compile(r"(%\w+) = graph\.(\w+)(.*)tensor<((?:\d+x)*)\w+>$")


def find_foldable(text):
    """The ops of a printed graph that are small and have only constant operands."""
    constants, found = set(), []
    for line in text.splitlines():
        if "func.func" in line:
            constants.clear()
        if not (match := TENSOR_OP.search(line)):
            # Bodies side by side use the same names.
            constants -= set(re.findall(r"(%\w+)(?::| =)", line))
            continue
        name, op, operands, sizes = match.groups()
        if op == "constant":
            constants.add(name)
            continue
        constants.discard(name)
        if (
            op not in (*NEVER_FOLDED, "call", "grad", "untuple")
            and constants.issuperset(re.findall(r"%\w+", operands))
            and math.prod(map(int, sizes.split("x")[:-1])) <= ALWAYS_FOLDED
        ):
            found.append(line.strip())
    return found


def pytest_generate_tests(metafunc):
    if "seed" not in metafunc.fixturenames:
        return
    seeds = metafunc.config.getoption("seeds") or "0:12"
    metafunc.parametrize("seed", range(*map(int, seeds.split(":"))))


def test_random_graph_of_constants(build, seed):
    case, _ = generate(seed)
    case.states = {}
    expected = case.expect()
    constants = Body(None)
    for name, array in case.inputs.items():
        constants.constant(array, outputs=name)
    case.main.update(inputs=[], nodes=constants.data["nodes"] + case.main["nodes"])
    model = build(case.document, "--print-after", "unroll-and-inline")
    check(expected, model())
    assert "graph.constant" in model.stderr
    assert find_foldable(model.stderr) == []


def test_check_notices_an_op_that_is_not_folded_yet(build):
    g = Graph()
    g.output(g.exp(g.neg(g.constant(np.float32([1, 2])))))
    [found] = find_foldable(
        build(g, "--print-after", "lift-closures").stderr.split("return")[0]
    )
    assert "graph.neg" in found


def test_an_adapter_is_merged_into_its_weights(build):
    """The product is larger than its operands, and its tiles have tails."""
    random = np.random.default_rng(0)
    shapes = [(3, 701), (701, 683), (701, 300), (300, 683)]
    x, w, a, b = (random.integers(-3, 4, s).astype(np.float32) for s in shapes)
    g = Graph()
    adapter = g.matmul(g.constant(a), g.constant(b))
    g.output(g.matmul(g.input("x", x), g.add(g.constant(w), adapter)))
    model = build(g, "--print-after", "assign-layouts")
    assert model.stderr.count("graph.matmul") == 1
    np.testing.assert_array_equal(model(x)[0], x @ (w + a @ b))
