"""Writes ONNX models: from ONNX's text syntax, or as many one-node cases at once."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx_suite import assert_matches

IR_VERSION = 10


def f32(*values):
    return np.array(values, np.float32)


def i64(*values):
    return np.array(values, np.int64)


def parse(text, opset=21):
    """A graph, and any functions of the domain `local`, without the header."""
    imports = f'["" : {opset}, "local" : 1]'
    text = text.replace("function ", f'<domain: "local", opset_import: {imports}> ')
    header = f"<ir_version: {IR_VERSION}, opset_import: {imports}>"
    return onnx.parser.parse_model(header + text)


def save(model, folder):
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def bind(model, inputs):
    """A copy of the model with these inputs as initializers."""
    bound = onnx.ModelProto()
    bound.CopyFrom(model)
    for name, array in inputs.items():
        bound.graph.initializer.append(numpy_helper.from_array(array, name))
    return bound


def run_onnxruntime(model, inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.graph_optimization_level = (
        onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    )
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, inputs)


def run_reference(model, inputs):
    return ReferenceEvaluator(model).run(None, inputs)


class Known:
    """An operand that decides a shape, and so is always an initializer."""

    def __init__(self, array):
        self.array = np.asarray(array)


class Cases:
    """Independent nodes in one graph."""

    def __init__(self, opset, oracle=run_onnxruntime):
        self.opset, self.oracle = opset, oracle
        self.nodes, self.inputs, self.known, self.expected = [], {}, {}, {}

    def add(self, op, *operands, gives=None, outputs=1, **attributes):
        """An operand of None is omitted. Without `gives`, the oracle is asked."""
        name = f"{op}{len(self.nodes)}"
        names, inputs, known = [], {}, {}
        for i, operand in enumerate(operands):
            names.append("" if operand is None else f"{name}_in{i}")
            if isinstance(operand, Known):
                known[names[-1]] = operand.array
            elif operand is not None:
                inputs[names[-1]] = np.asarray(operand)
        results = [f"{name}_out{i}" for i in range(outputs)]
        node = helper.make_node(op, names, results, name, **attributes)
        if gives is None:
            values = self.oracle(self.make_model([node], inputs, known), inputs)
        else:
            values = [np.asarray(gives)]
        self.nodes.append(node)
        self.inputs |= inputs
        self.known |= known
        self.expected |= dict(zip(results, values, strict=True))

    def make_model(self, nodes, inputs, known):
        declared = [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
            )
            for name, array in inputs.items()
        ]
        results = [onnx.ValueInfoProto(name=y) for node in nodes for y in node.output]
        model = helper.make_model(
            helper.make_graph(nodes, "cases", declared, results),
            ir_version=IR_VERSION,
            opset_imports=[
                helper.make_opsetid("", self.opset),
                helper.make_opsetid("com.microsoft", 1),
            ],
        )
        return bind(model, known)

    @property
    def model(self):
        return self.make_model(self.nodes, self.inputs, self.known)

    def check(self, outputs, **tolerance):
        for (name, expected), actual in zip(
            self.expected.items(), outputs, strict=True
        ):
            try:
                assert_matches(actual, expected, **tolerance)
            except AssertionError as error:
                node = next(node for node in self.nodes if name in node.output)
                error.add_note(helper.printable_node(node))
                raise


class ClassicalCases(Cases):
    """Nodes of ai.onnx.ml, in the last opset that has each."""

    def __init__(self):
        super().__init__(21)

    def add(self, op, *operands, **attributes):
        super().add(op, *operands, domain="ai.onnx.ml", **attributes)

    def last(self):
        """What the last output should be."""
        return list(self.expected.values())[-1]

    def make_model(self, nodes, inputs, known):
        model = super().make_model(nodes, inputs, known)
        version = 5 if nodes[0].op_type == "TreeEnsemble" else 4
        model.opset_import.append(helper.make_opsetid("ai.onnx.ml", version))
        return model
