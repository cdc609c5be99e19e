"""Ways to extend a scope by closures, calls, branches and loops.

`grow(scope)` adds a few random steps to a body. Each step gives a list of the
tensors that it made.
"""

import numpy as np
from graphs import type_of

from .bounded import exact
from .sizes import calculate
from .tensor_steps import binary, dynamic_block, gather_or_scatter


def some(s, most=3):
    """A few tensors, often of one type, so that they can trade places."""
    first = s.pick()
    others = (
        s.operand(s[first].dtype, s[first].shape) if s.chance(0.6) else s.pick()
        for _ in range(s.random.randrange(most))
    )
    return [s.exactly(x, s[x]) for x in [first, *others]]


def finish(inner, samples, leading=()):
    """Ends a body with tensors of the samples' types."""
    outputs = []
    for sample in samples:
        same = [
            x
            for x in inner.tensors
            if (inner[x].dtype, inner[x].shape) == (sample.dtype, sample.shape)
        ]
        if same and inner.chance(0.3):
            # A parameter, a captured value, or one that is given twice.
            outputs.append(inner.exactly(inner.random.choice(same), sample))
            continue
        if same and inner.chance(0.3):
            change = inner.random.choice([dynamic_block, gather_or_scatter, binary])
            x = change(inner, inner.random.choice(same))
        else:
            x = inner.pick()
        outputs.append(inner.exactly(x, sample))
        inner.keep(outputs[-1])
    return inner.body.output(*leading, *outputs)


def condition(s):
    decided = [x for x in s.tensors if not s[x].bound.any() and s[x].value.size]
    if not decided or s.chance(0.4):
        return s.given(np.array(s.chance(0.5)), constant=0.2)
    x = s.random.choice(decided[-4:])
    return s.add("gt", s.fit(x, s[x].dtype, []), 0)


def branch(s, grow):
    cond, samples = condition(s), [s[x] for x in some(s)]
    then, otherwise = (finish(grow(s.inner()), samples) for _ in range(2))
    return s.add(
        "if", cond, then=then, else_=otherwise, outputs=len(samples), like=samples
    )


def trip_count(s, is_for=True):
    count = s.random.choice([-1, 0, 1, 2, 2, 3, 3, 4, 5, 9 if s.depth == 0 else 2])
    if s.world.varying and (is_for or not s.world.differentiating) and s.chance(0.4):
        return s.number(calculate("min({},{})", s.size(), 4))
    if s.world.differentiating or s.chance(0.5):
        return count
    return s.given(np.array(count), constant=0.1)


def for_loop(s, grow):
    count, carried = trip_count(s), some(s)
    inner = s.inner()
    inner.parameter(exact(np.int64(0)))
    for x in carried:
        inner.parameter(s[x])
    like = [s[x] for x in carried]
    body = finish(grow(inner), like)
    return s.add("for", count, *carried, body=body, outputs=len(like), like=like)


def while_loop(s, grow):
    limit, carried = trip_count(s, is_for=False), some(s)
    test, inner = s.inner(), s.inner()
    counter, trip = (scope.parameter(exact(np.int64(0))) for scope in (test, inner))
    for x in carried:
        test.parameter(s[x])
        inner.parameter(s[x])
    going = test.add("lt", counter, limit)
    if s.chance(0.3) and not s.world.differentiating:
        going = test.add("and", going, condition(test))
    following = inner.add("add", trip, s.random.choice([1, 1, 2]))
    body = finish(grow(inner), [s[x] for x in carried], [following])
    cond = test.body.output(going)
    like = [inner[trip], *(s[x] for x in carried)]
    keys = {"cond": cond, "body": body, "outputs": len(like), "like": like}
    return s.add("while", 0, *carried, **keys)


def closure_type(parameters, results):
    def listed(samples):
        return ",".join(type_of(sample) for sample in samples)

    return f"fn({listed(parameters)})->({listed(results)})"


def make_closure(s, grow, parameters, results):
    inner = s.inner()
    for sample in parameters:
        inner.parameter(sample)
    return s.add("closure", body=finish(grow(inner), results))


def obtain_closure(s, grow, parameters, results):
    """A closure that is made here, chosen, carried by a loop, or returned."""
    way = s.random.choice(["made", "made", "chosen", "carried", "returned", "packed"])
    if way == "returned":
        captured, factory = s.pick(), s.function()
        captured = s.exactly(captured, s[captured])
        factory.parameter(s[captured])
        factory.body.output(make_closure(factory, grow, parameters, results))
        return s.add("call", captured, callee=factory.body.data["name"])
    first = make_closure(s, grow, parameters, results)
    if way == "packed":
        packed = s.add("tuple", s.add("tuple", s.pick(), first), s.pick())
        return s.add("untuple", s.add("untuple", packed, outputs=2)[0], outputs=2)[1]
    if way == "made":
        return first
    other = s.inner()
    other.body.output(make_closure(other, grow, parameters, results))
    if way == "chosen":
        return s.add(
            "if", condition(s), then=s.body.body().output(first), else_=other.body
        )
    other.body.input(None, "i64[]")
    other.body.input(None, closure_type(parameters, results))
    return s.add("for", trip_count(s), first, body=other.body)


def call_closure(s, grow):
    if not s.closures or s.chance(0.5):
        signature = [s[x] for x in some(s, 2)], [s[x] for x in some(s, 2)]
        s.closures.append((obtain_closure(s, grow, *signature), *signature))
    closure, parameters, results = s.random.choice(s.closures)
    arguments = [s.exactly(s.pick(), sample) for sample in parameters]
    return s.add("call", *arguments, callee=closure, outputs=len(results), like=results)


def call_function(s, grow):
    tensors, function = some(s), s.function()
    for x in tensors:
        function.parameter(s[x])
    closures = s.closures[-1:]
    for closure, *signature in closures:
        name = function.parameter(s[closure], closure_type(*signature))
        function.closures.append((name, *signature))
        for x in call_closure(function, grow):
            function.keep(x)
    grow(function)
    function.body.output(*some(function))

    def call():
        like = [function[x] for x in function.body.data["outputs"]]
        keys = {
            "callee": function.body.data["name"],
            "outputs": len(like),
            "like": like,
        }
        return s.add("call", *tensors, *(c[0] for c in closures), **keys)

    results = call()
    if s.chance(0.5):
        tensors = [s.exactly(s.random.choice(results), s[x]) for x in tensors]
        results = results + call()
    return results


def mode_block(s, grow):
    samples = [s[x] for x in some(s)]
    body = finish(grow(s.inner()), samples)
    keys = {"body": body, "outputs": len(samples), "like": samples}
    return s.add("grad_mode", enabled=s.chance(0.5), **keys)


def true_assert(s, grow):
    cond = condition(s)
    s.add("assert", s.add("or", cond, s.given(np.array(True), constant=0)))
    return []


CONTROL_STEPS = {
    branch: 4,
    for_loop: 7,
    while_loop: 3,
    call_closure: 4,
    call_function: 3,
    mode_block: 1,
    true_assert: 1,
}
