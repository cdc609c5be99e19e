"""Cuts a failing random graph down to a few nodes.

    cd test/e2e; python -m random_graphs.shrink SEED TARGET FOLDER [FLAG...]

leaves FOLDER/model.json, with the inputs of its last call as .npy files beside it.
For a graph with ranges, SEED is `ranges-N`.
"""

import copy
import sys
import tempfile
from collections import ChainMap
from pathlib import Path

import numpy as np
from graphs import save, type_of
from harness import compile_model

from .bounded import Bounded, exact
from .case import Call, Case, generate
from .interpreter import Interpreter
from .scope import Sample
from .sizes import NAME, names_in
from .tensor_ops import Undecided


def mentioned(part):
    """Every string in a piece of JSON, and the names of sizes in those."""
    if isinstance(part, dict):
        part = list(part.values())
    if isinstance(part, list):
        return set().union(*map(mentioned, part))
    return {part, *names_in([part])} if isinstance(part, str) else set()


def prune_body(body):
    needed, kept = set(body["outputs"]), []
    for node in reversed(body["nodes"]):
        defined = [NAME.match(node["size"])[1]] if node["op"] == "define_size" else []
        if needed.intersection(node["outputs"] + defined):
            for key in ("then", "else", "cond", "body"):
                if key in node:
                    prune_body(node[key])
            needed |= mentioned(node)
            kept.insert(0, node)
    body["nodes"] = kept
    return needed


def prune(case):
    needed = prune_body(case.main) | set(case.states)
    case.main["inputs"] = [p for p in case.main["inputs"] if p["name"] in needed]
    functions = case.document["functions"]
    for function in functions[1:]:
        if function["name"] in needed:
            needed |= prune_body(function)
    functions[1:] = [f for f in functions[1:] if f["name"] in needed]
    return case


def top_level_values(case, call):
    scope = ChainMap({name: exact(array) for name, array in call.inputs.items()})
    interpreter = Interpreter(case.document, call.sizes)
    for node in case.main["nodes"]:
        interpreter.run_node(node, scope)
    return {name: x for name, x in scope.items() if isinstance(x, Bounded)}


def copy_of(case, calls=None):
    calls = [Call(dict(call.inputs), call.sizes) for call in calls or case.calls]
    return Case(copy.deepcopy(case.document), calls, case.states, case.shapes)


def with_outputs(case, names):
    smaller = copy_of(case)
    smaller.main["outputs"] = names
    smaller.states = {i: o for i, o in case.states.items() if o in names}
    smaller.states = dict(list(smaller.states.items())[: len(names)])
    return prune(smaller)


def with_inputs_for(case, node, values):
    """`values` has those of each call."""
    smaller = copy_of(case)
    smaller.main["nodes"].remove(node)
    for name in node["outputs"]:
        for call, own in zip(smaller.calls, values, strict=True):
            call.inputs[name] = own[name].value
        array = smaller.inputs[name]
        sample = Sample(array, 0, case.shapes.get(name, array.shape))
        smaller.main["inputs"].append({"name": name, "type": type_of(sample)})
    return prune(smaller)


def simplifications(case):
    for call in case.calls if len(case.calls) > 1 else []:
        yield copy_of(case, [other for other in case.calls if other is not call])
    values = [top_level_values(case, call) for call in case.calls]
    outputs = case.main["outputs"]

    def can_be_input(name):
        sizes = names_in(case.shapes.get(name, ()))
        return name in values[0] and sizes <= set(case.calls[0].sizes)

    if len(outputs) > 1:
        half = len(outputs) // 2
        yield from (
            with_outputs(case, part) for part in (outputs[:half], outputs[half:])
        )
        for i in range(len(outputs) if len(outputs) > 2 else 0):
            yield with_outputs(case, outputs[:i] + outputs[i + 1 :])
    for node in reversed(case.main["nodes"]):
        if node["outputs"] and all(map(can_be_input, node["outputs"])):
            yield with_inputs_for(case, node, values)
        if len(outputs) == 1 and outputs[0] in node["outputs"]:
            tensors = [x for x in node["inputs"] if x in values[0]]
            yield from (with_outputs(case, [x]) for x in tensors)


def failure(case, target, flags):
    try:
        case.expect()
    except (Undecided, ValueError):
        return None
    with tempfile.TemporaryDirectory() as folder:
        try:
            model = compile_model(
                case.document, folder, *case.flags, *flags, target=target
            )
            case.check(model)
        except AssertionError as error:
            return str(error)
    return None


def main(seed, target, folder, *flags):
    case, _ = generate(int(seed.removeprefix("ranges-")), seed.startswith("ranges-"))
    message = failure(case, target, flags)
    if not message:
        sys.exit("this graph does not fail")
    shrinking = True
    while shrinking:
        shrinking = False
        for smaller in simplifications(case):
            if found := failure(smaller, target, flags):
                case, message, shrinking = smaller, found, True
                break
    Path(folder).mkdir(parents=True, exist_ok=True)
    for parameter in case.main["inputs"]:
        np.save(
            Path(folder, parameter["name"]), case.calls[-1].inputs[parameter["name"]]
        )
    print(save(case.document, Path(folder, "model.json")), *case.flags, *flags)
    print(message)


if __name__ == "__main__":
    main(*sys.argv[1:])
