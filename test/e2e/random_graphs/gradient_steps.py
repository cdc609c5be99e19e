"""A `grad` of random steps, at a point where differences can check it."""

import contextlib
import math

import numpy as np

from .bounded import F64, is_float
from .sizes import count_of, lowest, varies

# The interpreter runs the callee twice for each element of an argument.
MAX_ELEMENTS = 8
MAX_INNER_ELEMENTS = 600


@contextlib.contextmanager
def smooth(world):
    """Makes new tensors f64, small, finite and free of ties."""
    traits = {
        "differentiating": True,
        "dtypes": [F64],
        "max_elements": min(world.max_elements, MAX_INNER_ELEMENTS),
        "sizes": [size for size in world.sizes if 0 < size < 20] + [2],
        "coarse": False,
        "special": False,
        "one_type": world.one_type and (F64, [3, 4]),
    }
    before = {name: getattr(world, name) for name in traits}
    vars(world).update(traits)
    yield
    vars(world).update(before)


def spread(s, x):
    """A larger tensor, each element of which depends on one of x in its own way."""
    shape = s.world.one_type[1] if s.world.one_type else s.shape(s.random.randint(1, 4))
    count = lowest(count_of(s[x].shape))
    if count == 0 or (varies(*s[x].shape) and s.chance(0.7)):
        picked = s.fit(x, F64, shape)
    else:
        at = s.given(s.world.numbers.integers(0, count, shape), 1, shape)
        picked = s.add("gather", s.add("reshape", x, shape=[-1]), at)
    return s.add("mul", picked, s.given(s.world.data(F64, shape), shape=shape))


def is_sharp(x):
    """Whether x is finite, and so exact that differences of it mean something."""
    return is_float(x.dtype) and np.isfinite(x.wide).all() and (x.bound < 1e-11).all()


def gradient(s, grow):
    if s.world.differentiating:
        return []
    with smooth(s.world):
        shapes = [s.shape(budget=MAX_ELEMENTS) for _ in range(s.random.randint(1, 2))]
        arguments = [s.given(s.world.data(F64, shape), 0.1, shape) for shape in shapes]
        callee = s.inner() if s.chance(0.7) else s.function()
        callee.tensors, callee.closures = [], []
        for x in [callee.parameter(s[x]) for x in arguments]:
            callee.keep(spread(callee, x))
        first = callee.tensors[-1]
        made = grow(callee, s.random.randint(2, 5)).tensors
        # Each value gets a curve of its own, so that no error cancels in a sum.
        y = callee.add("sin", first)
        for x in [x for x in made if is_sharp(callee[x])][-4:]:
            curve = callee.add("sin", callee.cast(x, F64))
            # The mean of nothing would be NaN.
            if lowest(count_of(callee[x].shape)) == 0 < math.prod(callee[x].shape):
                mean = callee.add("mul", callee.add("reduce_sum", curve), 2.0**-4)
            else:
                mean = callee.add("reduce_mean", curve)
            y = callee.add("add", y, mean)
        callee.body.output(callee.exactly(y, callee[y]))
        seed = [s.fresh(F64, callee[y].shape)] if s.chance(0.5) else []
        seed = [s.exactly(x, callee[y]) for x in seed]
    name = callee.body.data.get("name") or s.add("closure", body=callee.body)
    wrt = s.random.sample(range(len(shapes)), s.random.randint(1, len(shapes)))
    return s.add(
        "grad",
        *arguments,
        *seed,
        callee=name,
        wrt=wrt,
        seed=bool(seed),
        outputs=len(wrt),
        like=[s[arguments[i]] for i in wrt],
    )
