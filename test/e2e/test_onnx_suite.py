"""ONNX's own tests: each one in scope passes, and each other passes or is refused."""

import re
import zlib

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx_graphs import parse, run_onnxruntime, run_reference
from onnx_suite import as_stored, assert_matches, find_deciding_values, list_cases

CASES = list_cases()

# What a refusal must name as its cause.
CAUSES = re.compile(
    "unsupported ops?:"
    "|the element type string"
    "|is (a|an|the) (sequence|optional)"
    "|depends on data"
)


def cast_in_onnxruntime(model, inputs):
    """Its Python interface has no narrow types, so the result leaves as int32."""
    x = next(iter(inputs.values()))
    to = model.graph.output[0].type.tensor_type.elem_type
    text = f"""g ({"float16" if x.dtype == np.float16 else "float"}[n] x) => (y) {{
        narrow = Cast <to = {to}> (x)
        y = Cast <to = {TensorProto.INT32}> (narrow)
    }}"""
    (y,) = run_onnxruntime(parse(text, opset=25), {"x": x.ravel()})
    return [y.reshape(x.shape).astype(helper.tensor_dtype_to_np_dtype(to))]


# Tests whose stored result is at fault, and a witness to the right one.
WITNESSES = {
    # The last windows reach past the input. There is no padding to count, yet the
    # stored result divides by the whole window.
    "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        run_onnxruntime
    ),
    # The result is that of LogSoftmax. These models spell it out in f16 steps, in
    # which the sum 1 + 9e-5 is 1.
    r"logsoftmax_small_log_probability_float16_axis_-?\d_expanded(_ver18)?": (
        run_reference
    ),
    # These cast numbers that do not fit, which Cast leaves undefined for floats. The
    # package computes the result with ml_dtypes, which now gives 0. ONNX's note on
    # 4-bit integers says to round and keep the low bits, as onnx 1.21's results do.
    "cast(like)?_FLOAT(16)?_to_U?INT[24](_expanded)?": cast_in_onnxruntime,
}
MISTAKEN = {
    case: witness
    for pattern, witness in WITNESSES.items()
    for case in CASES
    if re.fullmatch(pattern, case.name)
}
SOUND = [case for case in CASES if case not in MISTAKEN]


def test_the_number_that_must_pass():
    assert (len(CASES), len(MISTAKEN)) == (2228, 31)
    assert sum(case.is_in_scope() for case in SOUND) == 2105


@pytest.mark.parametrize("case", SOUND, ids=lambda case: case.name)
def test_case(case, tmp_path):
    result = case.run(tmp_path)
    if result.returncode == 0:
        case.check_outputs(tmp_path)
    else:
        assert not case.is_in_scope(), result.stderr
        assert result.returncode == 1, result.stderr
        assert CAUSES.search(result.stderr), result.stderr


@pytest.mark.parametrize("case", MISTAKEN, ids=lambda case: case.name)
def test_mistaken_case(case, tmp_path):
    inputs = {value.name: case.read("input", i) for i, value in enumerate(case.inputs)}
    (witnessed,) = MISTAKEN[case](case.model, inputs)
    with pytest.raises(AssertionError):
        assert_matches(as_stored(witnessed), case.read("output", 0))
    assert case.run(tmp_path).returncode == 0
    assert_matches(case.load_output(tmp_path, 0), witnessed)


IN_SCOPE = [case for case in SOUND if case.is_in_scope()]
DECIDED = [
    case
    for case in IN_SCOPE
    if find_deciding_values(case.graph, set()) & {value.name for value in case.inputs}
]
# One in this many cases is tried with sizes that vary, unless --sweep is given.
SAMPLE_STRIDE = 24
LIMITS = re.compile(r"needs axis \d+ of .* to be fixed|depends on data|a known scale")


def pytest_generate_tests(metafunc):
    sweeps = metafunc.config.getoption("sweep") is not None
    for name, cases in [("ranged", IN_SCOPE), ("decided", DECIDED)]:
        if name in metafunc.fixturenames:
            chosen = cases if sweeps else cases[::SAMPLE_STRIDE]
            metafunc.parametrize(name, chosen, ids=lambda case: case.name)


def check_right_or_refused(case, result, folder):
    """A refusal counts as skipped, so that the summary tells how many compile."""
    if result.returncode == 1 and (limit := LIMITS.search(result.stderr)):
        pytest.skip(limit.group())
    assert result.returncode == 0, f"{case.ranges}: {result.stderr}"
    case.check_outputs(folder)


def test_with_ranges(ranged, request, tmp_path):
    seed = request.config.getoption("sweep") or 0
    random = np.random.default_rng([seed, zlib.crc32(ranged.name.encode())])
    case = ranged.with_ranges(random)
    if not case.ranges:
        pytest.skip("no axis can vary")
    check_right_or_refused(case, case.run(tmp_path), tmp_path)


def test_with_sizes_from_data(decided, tmp_path):
    shapes = (decided.read("output", i).shape for i in range(len(decided.graph.output)))
    bound = max(size for shape in shapes for size in (1, *shape)) + 3
    result = decided.run(tmp_path, "--bound", str(bound), binds=False)
    check_right_or_refused(decided, result, tmp_path)
