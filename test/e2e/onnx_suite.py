"""The tests that ship in the `onnx` package, and how gcomp runs one."""

import copy
import re
import warnings

import ml_dtypes
import numpy as np
import onnx
from graphs import DTYPES
from harness import gcomp
from onnx import helper, numpy_helper
from onnx.backend.test.loader import load_model_tests

ELEMENT_TYPES = {helper.np_dtype_to_tensor_dtype(dtype) for dtype in DTYPES.values()}
# Types whose elements take a byte each in gcomp's inputs and outputs.
NARROW_TYPES = range(onnx.TensorProto.FLOAT8E4M3FN, onnx.TensorProto.FLOAT6E3M2 + 1)
NUMBER_TYPES = {*ELEMENT_TYPES, *NARROW_TYPES}

# Tests whose stored results are the draws of NumPy's generator.
RANDOM = re.compile("bernoulli|training_dropout(?!_zero_ratio)")

REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"
# The inputs of each op that decide a shape or an axis. Only these are bound with
# --const, whatever gcomp would ask for.
DECIDING_INPUTS = {
    "AffineGrid": [1],
    "BlackmanWindow": [0],
    "CenterCropPad": [1],
    "Col2Im": [1, 2],
    "ConstantOfShape": [0],
    "CumProd": [1],
    "CumSum": [1],
    "DFT": [1, 2],
    "Expand": [1],
    "HammingWindow": [0],
    "HannWindow": [0],
    "Loop": [0, 1],  # Each Loop in these sets has a scan output or a sequence.
    "MaxUnpool": [2],
    "MelWeightMatrix": [0, 1],
    "OneHot": [1],
    "Pad": [1, 3],
    "Range": [0, 1, 2],
    "Reshape": [1],
    "Resize": [2, 3],
    "STFT": [1, 3],
    "Slice": [1, 2, 3, 4],
    "Split": [1],
    "Squeeze": [1],
    "Tile": [1],
    "TopK": [1],
    "Unpack": [1],
    "Unsqueeze": [1],
    "Upsample": [1],
    **{f"Reduce{kind}": [1] for kind in REDUCTIONS.split()},
}


def list_cases():
    """The package computes its tests of single nodes, which takes some seconds."""
    with warnings.catch_warnings(action="ignore"):
        tests = load_model_tests(kind="node")
    return [Case(test) for test in sorted(tests, key=lambda test: test.name)]


def find_deciding_values(graph, names):
    """`names`, and the values that they or some shape or axis are computed from."""
    for node in reversed(graph.node):
        positions = DECIDING_INPUTS.get(node.op_type, [])
        decides = names & set(node.output)
        if decides and node.op_type not in ("Shape", "Size"):
            positions = [0] if node.op_type == "CastLike" else range(len(node.input))
        names.update(node.input[i] for i in positions if i < len(node.input))
        for branch in (a.g for a in node.attribute if node.op_type == "If"):
            pairs = zip(branch.output, node.output)
            names.update(inner.name for inner, outer in pairs if outer in decides)
            find_deciding_values(branch, names)
    return names


def is_narrow(dtype):
    return helper.np_dtype_to_tensor_dtype(dtype) in NARROW_TYPES


def as_stored(array):
    """`array` as gcomp holds it: a narrow float as bits, a narrow integer widened."""
    if not is_narrow(array.dtype):
        return array
    return (
        array.astype(np.int8)
        if array.dtype.name.startswith("int")
        else array.view(np.uint8)
    )


class Case:
    def __init__(self, test):
        self.name = test.name.removeprefix("test_")
        self.model, self.graph = test.model, test.model.graph
        self.data = dict(zip(["input", "output"], test.data_sets[0]))
        self.ranges = {}

    @property
    def inputs(self):
        defaults = {tensor.name for tensor in self.graph.initializer}
        return [value for value in self.graph.input if value.name not in defaults]

    def has_signature(self, types):
        values = [*self.graph.input, *self.graph.output]
        return all(value.type.tensor_type.elem_type in types for value in values)

    def is_in_scope(self):
        """Whether the case has tensors of numbers and standard ops, bar one."""
        if RANDOM.match(self.name):
            return False
        return self.has_signature(NUMBER_TYPES) and not any(
            node.domain not in ("", "ai.onnx.ml") or node.op_type == "ImageDecoder"
            for node in self.graph.node
        )

    def read(self, kind, index):
        value = self.data[kind][index]
        is_proto = isinstance(value, onnx.TensorProto)
        return numpy_helper.to_array(value) if is_proto else np.asarray(value)

    def with_ranges(self, random):
        """A copy in which some axes of the inputs have a range around their size. An
        axis of size 1 stays, since it may broadcast."""
        case = copy.copy(self)
        case.model = copy.deepcopy(self.model)
        case.graph, case.ranges = case.model.graph, {}
        deciding = find_deciding_values(case.graph, set())
        inputs = [
            (value, self.read("input", index).shape)
            for index, value in enumerate(case.inputs)
            if value.name not in deciding
        ]
        sizes = sorted({size for _, shape in inputs for size in shape} - {1})
        chosen = random.permutation(sizes)[: random.integers(len(sizes) or 1) + 1]
        shares_names = random.random() < 0.5
        for index, (value, shape) in enumerate(inputs):
            dims = value.type.tensor_type.shape.dim
            del dims[:]
            for axis, size in enumerate(shape):
                name = f"size{size}" if shares_names else f"size{index}.{axis}"
                if size not in chosen:
                    dims.add(dim_value=size)
                    continue
                dims.add(dim_param=name)
                lowest = min(size, random.choice([0, 1, 2, size]))
                case.ranges[name] = lowest, size + random.choice([0, 1, 5])
        return case

    def run(self, folder, *flags, binds=True):
        """Gives the finished `gcomp run`, which saves its outputs in `folder`. If it
        `binds`, the inputs that decide a shape or an axis are constants."""
        flags = list(flags)
        deciding = find_deciding_values(self.graph, set()) if binds else set()
        for index, value in enumerate(self.inputs):
            if value.type.tensor_type.elem_type in NUMBER_TYPES:
                path = folder / f"input{index}.npy"
                array = as_stored(self.read("input", index))
                np.save(path, array)
                dims = value.type.tensor_type.shape.dim
                if not any(dim.dim_param in self.ranges for dim in dims):
                    shape = ",".join(map(str, array.shape))
                    flags += ["--shape", f"{value.name}={shape}"]
                flag = "--const" if value.name in deciding else "--input"
                flags += [flag, f"{value.name}={path}"]
        for name, (lowest, highest) in self.ranges.items():
            flags += ["--dim", f"{name}={lowest}..{highest}"]
        model = folder / "model.onnx"
        onnx.save(self.model, model)
        return gcomp("run", model, *flags, "--save", folder, status=None)

    def load_output(self, folder, index):
        name = self.graph.output[index].name
        array = np.load(folder / f"{name.replace('/', '_')}.npy")
        return array.view(ml_dtypes.bfloat16) if array.dtype.kind == "V" else array

    def check_outputs(self, folder):
        for index in range(len(self.graph.output)):
            actual, stored = self.load_output(folder, index), self.read("output", index)
            if RANDOM.match(self.name):
                assert (actual.dtype, actual.shape) == (stored.dtype, stored.shape)
            else:
                assert_matches(actual, stored)


def ordinal(array):
    """16-bit floats as integers that count units in the last place."""
    bits = array.view(np.uint16).astype(np.int32)
    return np.where(bits & 0x8000, 0x8000 - bits, bits)


def assert_matches(actual, expected, rtol=1e-3, atol=1e-5):
    if is_narrow(expected.dtype):
        # Any NaN will do, and either zero.
        assert actual.dtype == as_stored(expected).dtype
        actual = actual if actual.dtype == np.int8 else actual.view(expected.dtype)
        actual, expected = actual.astype(np.float64), expected.astype(np.float64)
        rtol = atol = 0
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype in (DTYPES["f16"], DTYPES["bf16"]):
        numbers = ~np.isnan(expected)
        np.testing.assert_array_equal(~np.isnan(actual), numbers)
        distance = np.abs(ordinal(actual) - ordinal(expected))[numbers]
        assert distance.max(initial=0) <= 2, f"{actual} is not {expected}"
    elif expected.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=rtol, atol=atol)
    else:
        np.testing.assert_array_equal(actual, expected)
