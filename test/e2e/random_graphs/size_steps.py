"""Ways to extend a scope that only a graph with ranges has."""

from .bounded import is_float
from .sizes import Size, calculate, names_in, varies
from .tensor_steps import I64, any_axis, binary, is_number


def use_size(s):
    x = s.pick(is_number, rank=1)
    count = s.number(s.random.choice([s.size(), *s[x].shape]))
    if isinstance(count, int):
        return x
    s.keep(count)
    return s.add("sub", x, s.cast(count, s[x].dtype))


def size_from_data(s):
    """As many rows as elements pass a test."""
    x = s.pick(rank=1)
    if not s.may_define or len(s.defined) == 2:
        return x
    low = s.random.choice([0, 0, 1, 3])
    high = low + s.random.choice([1, 4, 9, 16])
    tested = x if not s[x].bound.any() and not is_float(s[x].dtype) else None
    tested = tested or s.fresh(s[x].dtype, s[x].shape, constant=0.1)
    count = s.add("reduce_sum", s.cast(s.add("gt", tested, 0), I64))
    count = s.add("add", s.add("rem", count, high - low + 1), low)
    size = Size(f"k{s.body.fresh_name()}{{{low}..{high}}}")
    s.add("define_size", count, size=size, outputs=[])
    s.defined.append(size)
    shape = list(s[x].shape)
    shape[any_axis(s, x)] = size
    return binary(s, s.fit(x, s[x].dtype, shape))


def grow_state(s):
    """Appends to a state, as a decoder does to its cache."""
    x = s.pick(rank=1)
    world, shape = s.world, list(s[x].shape)
    if s is not world.root or world.growing or not names_in(shape) <= set(world.sample):
        return x
    axis = any_axis(s, x)
    rows, capacity = shape[axis], shape[axis] + s.random.choice([1, 3, 8, 20])
    shape[axis] = world.name_size(0, capacity, calculate("{}-{}", capacity, rows))
    past = s.given(world.data(s[x].dtype, shape), constant=0, shape=shape)
    x = s.exactly(x, s[x])
    world.growing[past] = s.add("concat", past, x, axis=axis)
    return world.growing[past]


def along_size(s):
    """The ops for which dead elements matter most, along an axis that has some."""
    x = s.pick(is_number, rank=1)
    axes = [axis for axis, size in enumerate(s[x].shape) if varies(size)]
    if not axes:
        return x
    axis, op = s.random.choice(axes), s.random.choice(["argsort", "softmax", "matmul"])
    if op == "argsort":
        # The order of values that have been rounded is in doubt.
        x = s.fresh(s[x].dtype, s[x].shape, constant=0.1) if s[x].bound.any() else x
        return s.add(op, x, axis=axis, descending=s.chance(0.5))
    if op == "softmax":
        return s.add(op, s.cast(x, s.dtype(is_float)), axis=axis)
    others = [other for other in range(len(s[x].shape)) if other != axis]
    x = s.add("transpose", x, perm=[*others, axis])
    return s.add(op, x, s.operand(s[x].dtype, [s[x].shape[-1], 3]))


SIZE_STEPS = {along_size: 2, use_size: 1, size_from_data: 1, grow_state: 0.7}
