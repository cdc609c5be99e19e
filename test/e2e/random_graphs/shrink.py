"""Cuts a failing random graph down to a few nodes.

    cd test/e2e; python -m random_graphs.shrink SEED TARGET FOLDER [FLAG...]

leaves FOLDER/model.json, with its inputs as .npy files beside it.
"""

import copy
import sys
import tempfile
from collections import ChainMap
from pathlib import Path

import numpy as np
from graphs import save, type_of
from harness import RunError, compile_model

from .bounded import Bounded, exact
from .case import check, generate
from .interpreter import Interpreter
from .tensor_ops import Undecided


def mentioned(part):
    """Every string in a piece of JSON."""
    if isinstance(part, dict):
        part = list(part.values())
    if isinstance(part, list):
        return set().union(*map(mentioned, part))
    return {part} if isinstance(part, str) else set()


def prune_body(body):
    needed, kept = set(body["outputs"]), []
    for node in reversed(body["nodes"]):
        if needed.intersection(node["outputs"]):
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


def top_level_values(case):
    scope = ChainMap({name: exact(array) for name, array in case.inputs.items()})
    for node in case.main["nodes"]:
        Interpreter(case.document).run_node(node, scope)
    return {name: x for name, x in scope.items() if isinstance(x, Bounded)}


def with_outputs(case, names):
    smaller = copy.deepcopy(case)
    smaller.main["outputs"] = names
    smaller.states = {i: o for i, o in case.states.items() if o in names}
    smaller.states = dict(list(smaller.states.items())[: len(names)])
    return prune(smaller)


def with_inputs_for(case, node, values):
    smaller = copy.deepcopy(case)
    smaller.main["nodes"].remove(node)
    for name in node["outputs"]:
        smaller.inputs[name] = values[name].value
        smaller.main["inputs"].append(
            {"name": name, "type": type_of(values[name].value)}
        )
    return prune(smaller)


def simplifications(case):
    outputs, values = case.main["outputs"], top_level_values(case)
    if len(outputs) > 1:
        half = len(outputs) // 2
        yield from (
            with_outputs(case, part) for part in (outputs[:half], outputs[half:])
        )
        for i in range(len(outputs) if len(outputs) > 2 else 0):
            yield with_outputs(case, outputs[:i] + outputs[i + 1 :])
    for node in reversed(case.main["nodes"]):
        if node["outputs"] and all(name in values for name in node["outputs"]):
            yield with_inputs_for(case, node, values)
        if len(outputs) == 1 and outputs[0] in node["outputs"]:
            yield from (with_outputs(case, [x]) for x in node["inputs"] if x in values)


def failure(case, target, flags):
    try:
        expected = case.expect()
    except (Undecided, ValueError):
        return None
    with tempfile.TemporaryDirectory() as folder:
        try:
            model = compile_model(
                case.document, folder, *case.flags, *flags, target=target
            )
            check(expected, model(case.inputs))
            check(expected, model(case.inputs, threads=3, guard="start"))
        except (AssertionError, RunError) as error:
            return str(error)
    return None


def main(seed, target, folder, *flags):
    case, _ = generate(int(seed))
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
        np.save(Path(folder, parameter["name"]), case.inputs[parameter["name"]])
    print(save(case.document, Path(folder, "model.json")), *case.flags, *flags)
    print(message)


if __name__ == "__main__":
    main(*sys.argv[1:])
