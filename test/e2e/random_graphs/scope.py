"""A body under construction, whose nodes are run as they are added."""

import math
import random
from collections import ChainMap
from dataclasses import dataclass

import numpy as np
from graphs import DTYPES, ELEMENTS, Graph, type_of

from .bounded import BOOL, Bounded, exact, is_float
from .interpreter import CONTROL_OPS, Interpreter
from .sizes import (
    Size,
    calculate,
    count_of,
    evaluate,
    infer_shape,
    lowest,
    names_in,
    varies,
    written,
)

SMALL_SIZES = [1, 1, 2, 3, 3, 4, 5, 7]
# Around one, two and four vectors, and register tiles.
MEDIUM_SIZES = [6, 8, 9, 13, 15, 16, 17, 24, 31, 32, 33, 48, 63, 64, 65]
LARGE_SIZES = [96, 100, 127, 128, 129, 200, 257, 384, 520, 1031]
# How many names a graph with ranges may have for the sizes of its images and layers.
MAX_GIVEN_NAMES = 4


@dataclass
class Sample(Bounded):
    """A value at the sizes that a graph is built at, with its shape at any."""

    sizes: tuple

    @property
    def shape(self):
        return self.sizes


def cut(array, shape, sizes):
    """The front of an array at the bounds of `shape`."""
    return np.array(array[tuple(slice(evaluate(written(n), sizes)) for n in shape)])


class World:
    """What one graph's scopes share, and the traits that its seed gives it."""

    def __init__(self, seed, varying=False):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(self.random.getrandbits(64))
        self.graph = Graph()
        self.interpreter = Interpreter(self.graph.document, {})
        # Each input is kept at its bounds.
        self.inputs, self.shapes = {}, {}
        self.varying = varying
        # By name, the sizes that a caller gives, the most that each may be given the
        # earlier ones, and its value while the graph is built.
        self.names, self.limits, self.sample = {}, {}, {}
        # By input, the longer result that replaces it.
        self.growing = {}
        choose, sample = self.random.choice, self.random.sample
        self.max_elements = choose([60, 2000, 2000, 20_000, 150_000])
        self.sizes = sample(SMALL_SIZES, 3)
        if self.max_elements > 60:
            self.sizes += sample(MEDIUM_SIZES, 3)
        if self.max_elements > 2000:
            self.sizes += sample(LARGE_SIZES, 2)
        if self.random.random() < 0.08:
            self.sizes.append(0)
        if varying:
            for high in sample(
                [n for n in self.sizes if n > 1] + [4, 6], choose([1, 2])
            ):
                low = choose([0, 0, 1, 1, min(2, high - 1), high // 2])
                self.sizes += [self.name_size(low, high)] * choose([2, 4])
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

    def name_size(self, low, high, limit=None):
        name = f"n{len(self.names)}"
        self.names[name] = Size(f"{name}{{{low}..{high}}}")
        self.limits[name] = high if limit is None else limit
        self.sample[name] = int(evaluate(written(self.limits[name]), self.sample))
        self.interpreter.sizes[name] = self.sample[name]
        return self.names[name]

    def vary(self, size, least=1):
        """In a graph with ranges, often a size from `least` or more up to `size`."""
        if not self.varying or size <= least or self.random.random() < 0.3:
            return size
        if len(self.names) < MAX_GIVEN_NAMES and self.random.random() < 0.8:
            return self.name_size(
                self.random.choice([least, max(least, size // 2)]), size
            )
        name = self.random.choice(list(self.names.values()))
        return calculate("min({}+{},{})", name, max(least, size - name), size)

    def choose_sizes(self, pick):
        """A value for each name; `pick` takes the least and the most."""
        sizes = {}
        for name, size in self.names.items():
            most = int(evaluate(written(self.limits[name]), sizes))
            sizes[name] = pick(lowest(size), most)
        return sizes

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
        # The sizes from data that hold here, and whether the outputs would hide more.
        self.defined, self.may_define = [], depth == 0

    def inner(self):
        scope = Scope(
            self.world,
            self.body.body(),
            self.values.new_child(),
            self.depth + 1,
            self.in_main,
        )
        scope.tensors, scope.closures = list(self.tensors), list(self.closures)
        scope.defined, scope.may_define = list(self.defined), True
        return scope

    def function(self):
        body = self.world.graph.function(self.body.fresh_name())
        return Scope(self.world, body, ChainMap(), self.depth + 1, False)

    def __getitem__(self, name):
        x = self.values[name]
        if isinstance(x, Bounded) and name in self.world.shapes:
            return Sample(x.value, x.bound, tuple(self.world.shapes[name]))
        return x

    def chance(self, probability):
        return self.random.random() < probability

    def add(self, op, *inputs, like=None, **keys):
        """An op with bodies or a callee has results `like` these samples."""
        keys = {key: value for key, value in keys.items() if value is not None}
        outputs = self.body.node(op, *inputs, **{k: written(keys[k]) for k in keys})
        node = self.body.data["nodes"][-1]
        self.world.interpreter.run_node(node, self.values)
        if like is not None:
            shapes = (sample.shape for sample in like)
            self.world.shapes.update(zip(node["outputs"], shapes, strict=True))
        elif self.world.varying and isinstance(outputs, str) and op not in CONTROL_OPS:
            shapes = [self[x].shape if isinstance(x, str) else () for x in inputs]
            self.world.shapes[outputs] = infer_shape(op, shapes, keys)
        return outputs

    def parameter(self, sample, type=None):
        name = self.body.input(None, type or type_of(sample))
        self.values[name] = sample
        if isinstance(sample, Bounded):
            self.values[name] = Bounded(sample.value, sample.bound)
            self.world.shapes[name] = sample.shape
            self.tensors.append(name)
        return name

    def size(self):
        return self.random.choice(self.world.sizes + self.defined * 2)

    def number(self, size):
        """A size as an input: a literal, or the value of one that varies."""
        return self.add("size", size=size) if varies(size) else size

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

    def given(self, array, constant=0.4, shape=None):
        """`array` as a constant, or as one more input of `main`. If `shape` varies,
        the array is at its bounds."""
        world, shape = self.world, array.shape if shape is None else shape
        if not self.in_main or self.chance(constant):
            name = self.body.constant(array)
            self.values[name] = exact(array)
        else:
            own = shape if names_in(shape) <= set(world.names) else array.shape
            name = world.graph.input(None, type_of(Sample(array, 0, own)))
            world.inputs[name], world.shapes[name] = array, own
            world.root.values[name] = exact(cut(array, own, world.sample))
        if self[name].shape == tuple(shape):
            return name
        return self.add("slice", name, starts=[0] * len(shape), shape=list(shape))

    def fresh(self, dtype, shape, constant=0.4):
        array = self.world.data(dtype, shape)
        if self.chance(0.05) and array.size:
            array = np.full(shape, array.flat[0])
            if varies(*shape) and self.chance(0.7):
                sample = Sample(array, 0, shape)
                value = array.flat[0].item()
                return self.add(
                    "constant", type=type_of(sample), value=value, like=[sample]
                )
        return self.given(array, constant, shape)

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
        if count_of(old) == count_of(shape):
            return self.cast(self.add("reshape", x, shape=shape), dtype)
        if len(old) != rank:
            flat = self.fit(
                self.add("reshape", x, shape=[-1]), dtype, [count_of(shape)]
            )
            return self.add("reshape", flat, shape=shape)
        if varies(*old, *shape):
            return self.cast(self.fit_varying(x, shape), dtype)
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

    def fit_varying(self, x, shape):
        """An axis may be too long at some sizes and too short at others."""
        kept, starts = [], []
        for a, b in zip(self[x].shape, shape, strict=True):
            kept.append(1 if a == 1 else calculate("min({},{})", a, b))
            room = calculate("{}-{}", a, kept[-1])
            starts.append(self.random.choice([0, room, lowest(room)]))
        if kept != list(self[x].shape):
            x = self.add("slice", x, starts=starts, shape=kept)
        for axis, (a, b) in enumerate(zip(kept, shape, strict=True)):
            if a in (1, b):
                continue
            if lowest(a) > 0 and self.chance(0.6):
                wrapped = self.add("rem", self.add("iota", shape=[b]), self.number(a))
                x = self.add("gather", x, wrapped, axis=axis)
                continue
            low, high = [0] * len(shape), [0] * len(shape)
            room = calculate("{}-{}", b, a)
            low[axis] = self.random.choice([0, room, lowest(room)])
            high[axis] = calculate("{}-{}", room, low[axis])
            x = self.add("pad", x, 1, low=low, high=high)
        return (
            x if list(self[x].shape) == shape else self.add("broadcast", x, shape=shape)
        )

    def exactly(self, x, sample):
        """Fits x to the sample's type as it is written, which a body's signature
        needs: gcomp does not see through every way to say one size."""
        x = self.fit(x, sample.dtype, sample.shape)
        if varies(*sample.shape):
            return self.add("reshape", x, shape=list(sample.shape))
        return x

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
        if math.prod(tensor.shape) > 2 * self.world.max_elements:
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
