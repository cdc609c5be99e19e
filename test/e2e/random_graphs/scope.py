"""A body under construction, whose nodes are run as they are added."""

import math
import random
from collections import ChainMap

import numpy as np
from graphs import DTYPES, ELEMENTS, Graph, type_of

from .bounded import BOOL, Bounded, exact, is_float
from .interpreter import Interpreter

SMALL_SIZES = [1, 1, 2, 3, 3, 4, 5, 7]
# Around one, two and four vectors, and register tiles.
MEDIUM_SIZES = [6, 8, 9, 13, 15, 16, 17, 24, 31, 32, 33, 48, 63, 64, 65]
LARGE_SIZES = [96, 100, 127, 128, 129, 200, 257, 384, 520, 1031]


class World:
    """What one graph's scopes share, and the traits that its seed gives it."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(self.random.getrandbits(64))
        self.graph = Graph()
        self.interpreter = Interpreter(self.graph.document)
        self.inputs = {}
        choose, sample = self.random.choice, self.random.sample
        self.max_elements = choose([60, 2000, 2000, 20_000, 150_000])
        self.sizes = sample(SMALL_SIZES, 3)
        if self.max_elements > 60:
            self.sizes += sample(MEDIUM_SIZES, 3)
        if self.max_elements > 2000:
            self.sizes += sample(LARGE_SIZES, 2)
        if self.random.random() < 0.08:
            self.sizes.append(0)
        self.dtypes = [DTYPES["f32"]] * choose([0, 2, 2, 12])
        self.dtypes += sample(list(DTYPES.values()), choose([1, 2, 3]))
        self.coarse = self.random.random() < 0.6
        self.special = self.random.random() < 0.1
        self.root = Scope(self, self.graph, ChainMap(), 0, True)
        # Whether the nodes being added belong to the callee of a `grad`.
        self.differentiating = False
        # Where all tensors have one type, any two may end up in one buffer.
        self.one_type = None
        if self.random.random() < 0.2:
            self.dtypes = self.dtypes[:1]
            self.one_type = self.dtypes[0], self.root.shape(choose([1, 2, 2]), 3000)

    def data(self, dtype, shape):
        if dtype == BOOL:
            return np.asarray(self.numbers.random(shape) < 0.5)
        if not is_float(dtype):
            limits = np.iinfo(dtype)
            if self.random.random() < 0.7:
                return np.asarray(
                    self.numbers.integers(max(limits.min, -9), 10, shape, dtype)
                )
            return np.asarray(
                self.numbers.integers(limits.min, limits.max, shape, dtype, True)
            )
        values = np.array(self.numbers.uniform(-2, 2, shape))
        if self.coarse:
            values = np.array(np.rint(values * 4) / 4)
        if self.special and values.size > 8:
            spot = self.random.randrange(values.size)
            values.flat[spot] = self.random.choice([np.nan, np.inf, -np.inf])
        return values.astype(dtype)


class Scope:
    def __init__(self, world, body, values, depth, in_main):
        self.world, self.body, self.values = world, body, values
        self.depth, self.in_main = depth, in_main
        self.random = world.random
        # The tensors worth building on, oldest first; and closures with their types.
        self.tensors, self.closures = [], []

    def inner(self):
        scope = Scope(
            self.world,
            self.body.body(),
            self.values.new_child(),
            self.depth + 1,
            self.in_main,
        )
        scope.tensors, scope.closures = list(self.tensors), list(self.closures)
        return scope

    def function(self):
        body = self.world.graph.function(self.body.fresh_name())
        return Scope(self.world, body, ChainMap(), self.depth + 1, False)

    def __getitem__(self, name):
        return self.values[name]

    def chance(self, probability):
        return self.random.random() < probability

    def add(self, op, *inputs, **keys):
        keys = {key: value for key, value in keys.items() if value is not None}
        outputs = self.body.node(op, *inputs, **keys)
        self.world.interpreter.run_node(self.body.data["nodes"][-1], self.values)
        return outputs

    def parameter(self, sample, type=None):
        name = self.body.input(None, type or type_of(sample.value))
        self.values[name] = sample
        if isinstance(sample, Bounded):
            self.tensors.append(name)
        return name

    def size(self):
        return self.random.choice(self.world.sizes)

    def shape(self, rank=None, budget=None):
        rank = self.random.choice([0, 1, 2, 2, 2, 3, 3, 4, 5]) if rank is None else rank
        budget = self.world.max_elements if budget is None else budget
        shape = [self.size() for _ in range(rank)]
        while math.prod(max(size, 1) for size in shape) > max(budget, 1):
            shape[self.random.randrange(rank)] = self.random.choice([1, 2, 3])
        return shape

    def dtype(self, allowed=lambda dtype: True):
        choices = [d for d in self.world.dtypes if allowed(d)]
        return self.random.choice(choices or [d for d in DTYPES.values() if allowed(d)])

    def given(self, array, constant=0.4):
        """`array` as a constant, or as one more input of `main`."""
        if not self.in_main or self.chance(constant):
            name = self.body.constant(array)
            self.values[name] = exact(array)
            return name
        name = self.world.graph.input(None, array)
        self.world.inputs[name] = array
        self.world.root.values[name] = exact(array)
        return name

    def fresh(self, dtype, shape, constant=0.4):
        array = self.world.data(dtype, shape)
        if self.chance(0.05) and array.size:
            array = np.full(shape, array.flat[0])
        return self.given(array, constant)

    def pick(self, allowed=lambda dtype: True, rank=0):
        """A tensor of at least `rank` axes; recent ones are likelier."""
        if not self.tensors or self.chance(0.06):
            kind = self.world.one_type or (self.dtype(allowed), self.shape())
            x = self.fresh(*kind, constant=0.1)
            self.tensors.append(x)
        else:
            back = int(self.random.expovariate(self.random.choice([2, 2, 0.2])))
            x = self.tensors[-1 - back % len(self.tensors)]
        dtype = self[x].dtype if allowed(self[x].dtype) else self.dtype(allowed)
        shape = (
            self[x].shape
            if len(self[x].shape) >= rank
            else self.shape(rank + self.chance(0.5))
        )
        return self.fit(x, dtype, shape)

    def operand(self, dtype, shape, constant=0.4):
        """A tensor of this type: one in scope, a view of one, or a new one."""
        same = [x for x in self.tensors if self[x].shape == tuple(shape)]
        if same and self.chance(0.55):
            return self.cast(self.random.choice(same), dtype)
        if self.chance(0.3):
            return self.fit(self.pick(), dtype, shape)
        return self.fresh(dtype, shape, constant)

    def cast(self, x, dtype):
        if self[x].dtype == dtype:
            return x
        if (
            is_float(dtype)
            and not is_float(self[x].dtype)
            and np.abs(self[x].wide).max(initial=0) > 100
        ):
            x = self.add("and", x, 7)
        return self.add("cast", x, to=ELEMENTS[dtype])

    def fit(self, x, dtype, shape):
        """As much of x as a tensor of this type can hold."""
        old, shape = self[x].shape, list(shape)
        count, rank = math.prod(old), len(shape)
        if list(old) == shape:
            return self.cast(x, dtype)
        if count == 0:
            return self.fresh(dtype, shape)
        if count == math.prod(shape):
            return self.cast(self.add("reshape", x, shape=shape), dtype)
        if len(old) != rank:
            flat = self.fit(
                self.add("reshape", x, shape=[-1]), dtype, [math.prod(shape)]
            )
            return self.add("reshape", flat, shape=shape)
        # Each axis is cut, repeated from one element, or wrapped around.
        kept = [
            min(a, b) if b <= 3 * a or a > 3 else 1
            for a, b in zip(old, shape, strict=True)
        ]
        if kept != list(old):
            starts = [
                self.random.randint(0, a - max(b, 1))
                for a, b in zip(old, kept, strict=True)
            ]
            x = self.add("slice", x, starts=starts, shape=kept)
        for axis, (a, b) in enumerate(zip(kept, shape, strict=True)):
            if a not in (1, b):
                x = self.widen(x, axis, b)
        if list(self[x].shape) != shape:
            x = self.add("broadcast", x, shape=shape)
        return self.cast(x, dtype)

    def widen(self, x, axis, size):
        have = self[x].shape[axis]
        if size > 3 * have or self.chance(0.2):
            wrapped = self.given(np.arange(size) % have, constant=0.8)
            return self.add("gather", x, wrapped, axis=axis)
        low, high = [0] * len(self[x].shape), [0] * len(self[x].shape)
        low[axis] = self.random.randint(0, size - have)
        high[axis] = size - have - low[axis]
        return self.add("pad", x, 1, low=low, high=high)

    def keep(self, x):
        """Offers x to later nodes, unless it could show little or grow too large."""
        if self.world.one_type:
            x = self.fit(x, *self.world.one_type)
        tensor = self[x]
        if tensor.value.size > 2 * self.world.max_elements:
            return
        if is_float(tensor.dtype):
            finite = np.isfinite(tensor.wide)
            if np.abs(tensor.wide[finite]).max(initial=0) > 30:
                if self.chance(0.5):
                    x = self.add("mul", x, 2.0**-5)
                x = self.add("min", self.add("max", x, -30), 30)
            vague = ~finite | (self[x].bound > 0.2)
        else:
            vague = tensor.unknown
        if vague.sum() <= 0.2 * vague.size:
            self.tensors.append(x)
