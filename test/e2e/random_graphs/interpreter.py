"""Runs a JSON graph on bounded tensors. It shares no code with gcomp."""

import base64
from collections import ChainMap

import numpy as np
from graphs import DTYPES

from .bounded import elementwise, exact
from .differences import gradients
from .sizes import NAME, evaluate
from .tensor_ops import TENSOR_OPS, decide

STRUCTURE_KEYS = ("op", "name", "inputs", "outputs")
SIZE_KEYS = ("shape", "starts", "low", "high")
CONTROL_OPS = ("closure", "call", "tuple", "untuple", "if", "grad_mode", "for", "while")


def read_constant(node, sizes=None):
    element, _, axes = node["type"].partition("[")
    shape = evaluate(f"[{axes}", sizes or {})
    if "base64" in node:
        data = np.frombuffer(base64.b64decode(node["base64"]), DTYPES[element])
    else:
        data = np.array(node["value"], DTYPES[element])
    return exact(np.full(shape, data) if data.ndim == 0 else data.reshape(shape))


class Interpreter:
    def __init__(self, document, sizes):
        self.functions = document["functions"]
        # The value of each name; that of a `define_size` is its latest.
        self.sizes = dict(sizes)
        self.grad_mode = True
        # Under a `grad`, maps what an op gives with the mode off to its constant.
        self.hold = None

    def function(self, name):
        body = next(f for f in self.functions if f["name"] == name)
        return lambda *arguments: self.run_body(body, ChainMap(), arguments)

    def run_body(self, body, outer, arguments=()):
        names = [parameter["name"] for parameter in body["inputs"]]
        scope = outer.new_child(dict(zip(names, arguments, strict=True)))
        for node in body["nodes"]:
            self.run_node(node, scope)
        return [scope[name] for name in body["outputs"]]

    def run_node(self, node, scope):
        """Adds the node's outputs to `scope`."""
        with np.errstate(all="ignore"):
            results = self.evaluate(node, self.read_inputs(node, scope), scope)
        if self.hold and not self.grad_mode and node["op"] not in CONTROL_OPS:
            results = self.hold(results)
        scope.update(zip(node["outputs"], results, strict=True))

    def under_mode(self, enabled, hold, function, *arguments):
        before = self.grad_mode, self.hold
        self.grad_mode, self.hold = enabled, hold
        try:
            return function(*arguments)
        finally:
            self.grad_mode, self.hold = before

    def read_inputs(self, node, scope):
        """Literals are counts and starts, or stand beside a tensor of their type."""
        names = [x for x in node["inputs"] if isinstance(x, str)]

        def read(x):
            if isinstance(x, str):
                return scope[x]
            if node["op"] in ("for", "while") or node["op"].startswith("dynamic"):
                return exact(np.array(x, np.int64))
            return exact(np.array(x, scope[names[-1]].dtype))

        return [read(x) for x in node["inputs"]]

    def evaluate(self, node, inputs, scope):
        def run(key, *arguments):
            return self.run_body(node[key], scope, arguments)

        match node["op"]:
            case "constant":
                return [read_constant(node, self.sizes)]
            case "size":
                return [exact(np.int64(evaluate(node["size"], self.sizes)))]
            case "define_size":
                self.sizes[NAME.match(node["size"])[1]] = int(decide(inputs[0]))
                return []
            case "closure":
                return [lambda *arguments: run("body", *arguments)]
            case "call":
                callee = node["callee"]
                return (scope.get(callee) or self.function(callee))(*inputs)
            case "tuple":
                return [tuple(inputs)]
            case "untuple":
                return inputs[0]
            case "if":
                return run("then" if decide(inputs[0]) else "else")
            case "grad_mode":
                return self.under_mode(node["enabled"], self.hold, run, "body")
            case "grad":
                callee = scope.get(node["callee"]) or self.function(node["callee"])
                return gradients(
                    lambda hold, xs: self.under_mode(True, hold, callee, *xs)[0],
                    inputs[:-1] if node["seed"] else inputs,
                    node["wrt"],
                    inputs[-1] if node["seed"] else exact(1.0),
                )
            case "for":
                count, *carried = inputs
                for trip in range(int(decide(count))):
                    carried = run("body", exact(np.int64(trip)), *carried)
                return carried
            case "while":
                while decide(run("cond", *inputs)[0]):
                    inputs = run("body", *inputs)
                return inputs
            case "assert":
                assert decide(inputs[0]), "the graph's own assert fails"
                return []
            case op if op in TENSOR_OPS:
                keys = {k: v for k, v in node.items() if k not in STRUCTURE_KEYS}
                for key in keys.keys() & SIZE_KEYS:
                    keys[key] = [int(evaluate(n, self.sizes)) for n in keys[key]]
                return [TENSOR_OPS[op](*inputs, **keys)]
            case op:
                return [elementwise(op, *inputs)]


def interpret(document, inputs, sizes):
    """The bounded outputs of `main`, for a dictionary of arrays."""
    main = next(f for f in document["functions"] if f["name"] == "main")
    arguments = [exact(inputs[parameter["name"]]) for parameter in main["inputs"]]
    return Interpreter(document, sizes).function("main")(*arguments)
