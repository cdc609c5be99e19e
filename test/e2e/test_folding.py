"""With every input constant, the compiler's own evaluator agrees with NumPy."""

from graphs import Body
from random_graphs.case import check, generate


def pytest_generate_tests(metafunc):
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
    check(expected, build(case.document)())
