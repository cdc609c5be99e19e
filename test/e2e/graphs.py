"""Writes JSON graphs.

    g = Graph()
    x = g.input("x", "f32[2,3]")
    g.output(g.relu(g.matmul(x, g.constant(w))))

Any op is a method: inputs by position, attributes by keyword, and a trailing
underscore where Python needs one (`g.if_(c, then=a, else_=b)`). It gives the
name of its result, or with `outputs=N` a list of N. A body is a `g.body()`, and
another function a `g.function(name)`; both are built in the same way.
"""

import base64
import itertools
import json

import ml_dtypes
import numpy as np

DTYPES = {
    name: np.dtype(dtype)
    for name, dtype in {
        "f16": np.float16,
        "bf16": ml_dtypes.bfloat16,
        "f32": np.float32,
        "f64": np.float64,
        "i8": np.int8,
        "i16": np.int16,
        "i32": np.int32,
        "i64": np.int64,
        "u8": np.uint8,
        "u16": np.uint16,
        "u32": np.uint32,
        "u64": np.uint64,
        "bool": np.bool_,
    }.items()
}
ELEMENTS = {dtype: name for name, dtype in DTYPES.items()}


def type_of(array):
    """An array's type as graphs write it: `f32[2,3]`."""
    return f"{ELEMENTS[array.dtype]}[{','.join(map(str, array.shape))}]"


class Body:
    def __init__(self, counter):
        self.counter = counter
        self.data = {"inputs": [], "nodes": [], "outputs": []}

    def fresh_name(self):
        return f"v{next(self.counter)}"

    def input(self, name, type):
        """`type` is text or an array; a name of None is made up."""
        name = self.fresh_name() if name is None else name
        text = type if isinstance(type, str) else type_of(type)
        self.data["inputs"].append({"name": name, "type": text})
        return name

    def output(self, *values):
        self.data["outputs"] += values
        return self

    def body(self):
        return Body(self.counter)

    def node(self, op, *inputs, outputs=None, **attributes):
        """`outputs` is a name, a list of names or a count; by default one."""
        if outputs is None:
            outputs = [] if op == "assert" else self.fresh_name()
        elif isinstance(outputs, int):
            outputs = [self.fresh_name() for _ in range(outputs)]
        node = {"op": op, "inputs": list(inputs)}
        node["outputs"] = [outputs] if isinstance(outputs, str) else outputs
        for key, value in attributes.items():
            node[key.rstrip("_")] = value.data if isinstance(value, Body) else value
        self.data["nodes"].append(node)
        return outputs

    def constant(self, array=None, **keys):
        if array is not None:
            keys["type"] = type_of(array)
            if array.size > 64:
                keys["base64"] = base64.b64encode(array.tobytes()).decode()
            else:
                keys["value"] = array.ravel().tolist()
        return self.node("constant", **keys)

    def __getattr__(self, op):
        if op.startswith("_"):
            raise AttributeError(op)
        return lambda *inputs, **keys: self.node(op.rstrip("_"), *inputs, **keys)


class Graph(Body):
    """A file, which is also the body of its `main`."""

    def __init__(self):
        super().__init__(itertools.count())
        self.data["name"] = "main"
        self.document = {"gcomp": 1, "functions": [self.data]}

    def function(self, name, export=False):
        body = self.body()
        body.data.update(name=name, export=export)
        self.document["functions"].append(body.data)
        return body


def save(graph, path):
    """Writes a Graph, or a dictionary of the same form, with a line per node."""
    document = graph.document if isinstance(graph, Graph) else graph
    text = json.dumps(document, default=lambda value: value.tolist())
    path.write_text(text.replace('{"op":', '\n{"op":'))
    return path
