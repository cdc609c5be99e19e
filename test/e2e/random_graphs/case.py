"""One random graph with its inputs, and the check of compiled code against it."""

import itertools
from dataclasses import dataclass

import numpy as np

from .bounded import distance, is_float
from .control_steps import CONTROL_STEPS, finish
from .gradient_steps import gradient
from .interpreter import interpret
from .large_steps import LARGE_STEPS
from .quantised_steps import QUANTISED_STEPS
from .scope import World, cut
from .size_steps import SIZE_STEPS
from .tensor_ops import Undecided
from .tensor_steps import FAMILIES, binary, dynamic_block, forest, gather_or_scatter

MAX_DEPTH = 3
# Keeps a compile to a second or two.
MAX_NAMES = 130
# One seed in this many has a few large layers in place of many small steps.
LARGE_EVERY = 10
# One in this many begins with gradients, and may have more in its bodies.
GRADIENTS_EVERY = 4
# One in this many has quantised layers too.
QUANTISED_EVERY = 6


@dataclass
class Call:
    inputs: dict
    sizes: dict
    # See Case.expect.
    expected: list = None


@dataclass
class Case:
    document: dict
    # One, unless sizes vary. The largest is then the first.
    calls: list
    # By input, the output that replaces it.
    states: dict
    # By name, those of the tensors whose sizes may vary.
    shapes: dict

    @property
    def inputs(self):
        return self.calls[0].inputs

    @property
    def main(self):
        return self.document["functions"][0]

    @property
    def flags(self):
        return [f"--state={name}={output}" for name, output in self.states.items()]

    def expect(self):
        """Gives each call its bounded outputs by name, in the order of the C
        parameters. Returns those of the first."""
        names = list(self.main["outputs"])
        inputs = [parameter["name"] for parameter in self.main["inputs"]]
        in_place = [self.states[name] for name in inputs if name in self.states]
        for name in in_place:
            names.remove(name)
        for call in self.calls:
            values = interpret(self.document, call.inputs, call.sizes)
            results = dict(zip(self.main["outputs"], values, strict=True))
            call.expected = [(name, results[name]) for name in in_place + names]
        return self.calls[0].expected

    def run(self, model, calls, **options):
        """Checks the calls, which share a workspace, and gives their outputs."""
        inputs, sizes = [call.inputs for call in calls], [call.sizes for call in calls]
        results = model.calls(inputs, sizes, **options)
        for call, outputs in zip(calls, results, strict=True):
            assert isinstance(outputs, list), f"at {call.sizes}: {outputs}"
            for i, (_, state) in enumerate(call.expected[: len(self.states)]):
                outputs[i] = cut(outputs[i], state.shape, {})
            check(call.expected, outputs, f" at {call.sizes}" if call.sizes else "")
        return results

    def check(self, model):
        """Large sizes come first and leave their data behind, then small ones meet a
        fresh workspace."""
        alone = self.run(model, self.calls)
        together = self.run(model, self.calls[::-1], threads=3, guard="start")
        for call, *results in zip(self.calls, alone, together[::-1], strict=True):
            for (name, _), a, b in zip(call.expected, *results, strict=True):
                if is_float(a.dtype):
                    a, b = distance(a.astype(float), b.astype(float)), 0
                assert np.all(a == b), f"'{name}' depends on the threads {call.sizes}"


def check(expected, outputs, where=""):
    for (name, wanted), found in zip(expected, outputs, strict=True):
        assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape), name + where
        wrong = wanted.wrong(found)
        if wrong.any():
            at = tuple(int(i) for i in np.argwhere(wrong)[0])
            raise AssertionError(
                f"'{name}' is wrong in {wrong.sum()} of {wrong.size} places; at {at} it "
                f"is {found[at]}, not {wanted.value[at]} within {wanted.bound[at]:.2g}"
                + where
            )


def build(world, large, differentiates, quantises):
    random = world.random
    steps = dict(random.sample(sorted(FAMILIES["elementwise"].items(), key=name_of), 4))
    for family in random.sample(list(FAMILIES), random.choice([1, 2, 2, 3, 6])):
        steps |= FAMILIES[family]
    if differentiates:
        # Trees have no gradient.
        steps.pop(forest, None)
    control = random.choice([0, 0, 0.15, 0.35])
    if world.one_type:
        steps, control = (
            {binary: 3, dynamic_block: 2, gather_or_scatter: 1}
            | dict([random.choice(list(steps.items()))]),
            0.5,
        )

    if quantises:
        steps |= dict.fromkeys(QUANTISED_STEPS, sum(steps.values()) / 2)
    if large:
        steps, control = LARGE_STEPS, random.choice([0, 0, 0.2])
        world.max_elements, world.one_type = 400_000, None
    elif world.varying:
        steps |= SIZE_STEPS

    control_steps = CONTROL_STEPS | ({gradient: 5} if differentiates else {})

    def has_room():
        return int(world.graph.fresh_name()[1:]) < MAX_NAMES

    def draw(weights):
        return random.choices(list(weights), list(weights.values()))[0]

    def grow(scope, count=None):
        for _ in range(count or random.randint(1, 1 if large else 3)):
            if not has_room():
                break
            if scope.depth < MAX_DEPTH and scope.chance(control):
                made = draw(control_steps)(scope, grow)
            else:
                step, before = draw(steps), random.getstate()
                made = [step(scope)]
                if scope.chance(0.1):
                    # The same ops on other data, whose kernels may be shared.
                    random.setstate(before)
                    made.append(step(scope))
            for x in made:
                scope.keep(x)
        return scope

    slopes = []
    while differentiates and len(slopes) < 3 and has_room():
        slopes += gradient(world.root, grow)
    for x in slopes:
        world.root.keep(x)
    root = grow(world.root, random.randint(1, 2) if large else random.randint(6, 24))
    # Most values that nothing uses become outputs, and so do a few others.
    used = {x for node in root.body.data["nodes"] for x in node["inputs"]}
    outputs = [x for x in root.tensors if root.chance(0.06 if x in used else 0.9)]
    outputs = list(dict.fromkeys(slopes + outputs)) or [root.pick()]

    inputs = [name for name in world.inputs if name not in world.growing]
    count = min(len(inputs), 3 if world.one_type else random.choice([0, 0, 1, 3]))
    in_place = random.sample(inputs, count)
    root.tensors += in_place
    finish(root, [root[name] for name in in_place])
    states = dict(zip(in_place, root.body.data["outputs"], strict=True))
    root.body.output(*world.growing.values(), *outputs)
    return Case(
        world.graph.document, list_calls(world), states | world.growing, world.shapes
    )


def list_calls(world):
    """At both ends of the ranges, at a mix of the ends, and between."""
    between = world.random.randint
    picks = [max, min, between, lambda *ends: world.random.choice(ends), between]
    calls = []
    for sizes in map(world.choose_sizes, picks):
        if sizes not in (call.sizes for call in calls):
            inputs = {
                x: cut(a, world.shapes[x], sizes) for x, a in world.inputs.items()
            }
            calls.append(Call(inputs, sizes))
    return calls


def name_of(item):
    return item[0].__name__


def generate(seed, varying=False):
    """The seed's case and its expected outputs, of which most must be decided."""
    for attempt in itertools.count():
        try:
            with np.errstate(all="ignore"):
                case = build(
                    World(f"{seed}.{attempt}", varying),
                    seed % LARGE_EVERY == 9,
                    seed % GRADIENTS_EVERY == 2,
                    seed % QUANTISED_EVERY == 1,
                )
            expected = case.expect()
        except Undecided:
            continue
        vague = [(x.bound > 0.25).mean() for _, x in expected if x.value.size]
        if vague and np.mean(vague) < 0.1:
            return case, expected
