"""Draws the arguments of ops from a seeded generator: one function for each way of calling them."""

from dataclasses import dataclass, field

import numpy as np

# Round the widths of 4, 8 and 16 lanes and of a warp. Small extents are the most likely.
EXTENTS = (1, 1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 65, 130)
MAX_ELEMENTS = 3000
DTYPES = ("float32", "float64", "int64", "int32", "uint8", "bool")
ACTIVATIONS = ("relu", "sigmoid", "tanh", "gelu", "silu", "softplus", "leaky_relu", "elu")


@dataclass
class Case:
    """The reference gets the inputs, then the parameters, then the attributes by name."""

    inputs: dict[str, np.ndarray]
    attributes: dict[str, object] = field(default_factory=dict)
    parameters: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def arrays(self):
        return self.inputs | self.parameters

    def __str__(self):
        arrays = ", ".join(f"{name}: {x.dtype}{list(x.shape)}" for name, x in self.arrays.items())
        return f"{arrays}; {self.attributes}"


def by_name(op, case, values):
    """The op's inputs as keyword arguments. A few ops take all of theirs as one list."""
    listed = {"concat": "values", "einsum": "operands"}.get(op)
    return {listed: list(values)} if listed else dict(zip(case.inputs, values, strict=True))


def pick(rng, options):
    return options[rng.integers(len(options))]


def some(rng, **attributes):
    """Leaves attributes out now and then, which tests their defaults."""
    return {name: value for name, value in attributes.items() if rng.random() < 0.75}


def draw_shape(rng, min_rank=0, max_rank=5, empty=True):
    rank = rng.integers(min_rank, max_rank + 1)
    shape = [pick(rng, EXTENTS) for _ in range(rank)]
    while np.prod(shape) > MAX_ELEMENTS:
        shape[rng.integers(rank)] = pick(rng, (1, 2, 3))
    if empty and rank and rng.random() < 0.12:
        shape[rng.integers(rank)] = 0
    return tuple(shape)


def draw_axis(rng, rank):
    return int(rng.integers(-rank, rank))


def floats(rng, shape):
    """Of either sign, and clear of the kinks and poles at zero."""
    return np.asarray(rng.uniform(0.05, 2.5, shape) * rng.choice([-1, 1], shape), np.float32)


def positives(rng, shape):
    return np.asarray(rng.uniform(0.25, 3, shape), np.float32)


def values(rng, shape, dtype):
    """Integers span their whole range, so that arithmetic on them wraps."""
    if dtype in {"float32", "float64"}:
        return floats(rng, shape).astype(dtype)
    if dtype == "bool":
        return np.asarray(rng.random(shape) < 0.5)
    limits = np.iinfo(dtype)
    return np.asarray(rng.integers(limits.min, limits.max, shape, dtype, endpoint=True))


def storable(rng, shape):
    return values(rng, shape, pick(rng, ("float32",) * 5 + DTYPES))


def broadcastable(rng, shape):
    """A shape that broadcasts with `shape`."""
    if rng.random() < 0.35:
        return shape
    kept = shape[rng.integers(len(shape) + 1) :] if rng.random() < 0.5 else shape
    return tuple(1 if rng.random() < 0.35 else extent for extent in kept)


def draw_lengths(rng, batch, steps):
    return rng.integers(0, steps + 1, batch).astype(pick(rng, ("int64", "int64", "int32")))


def unary(draw=floats, **choices):
    def case(rng):
        chosen = {name: pick(rng, options) for name, options in choices.items()}
        return Case({"x": draw(rng, draw_shape(rng))}, some(rng, **chosen))

    return case


def binary(first=floats, integers=False):
    def case(rng):
        shape = draw_shape(rng)
        a, b = broadcastable(rng, shape), broadcastable(rng, shape)
        if integers and rng.random() < 0.25:
            dtype = pick(rng, ("int64", "int32"))
            return Case({"a": values(rng, a, dtype), "b": values(rng, b, dtype)})
        return Case({"a": first(rng, a), "b": floats(rng, b)})

    return case


def modes(rng):
    shape = draw_shape(rng)
    return Case({"training": floats(rng, shape), "evaluation": floats(rng, shape)})


def linear(rng):
    shape, units = draw_shape(rng, 1, 4), pick(rng, EXTENTS)
    weight = floats(rng, (units, shape[-1])) / np.float32(np.sqrt(shape[-1] + 1))
    bias = some(rng, bias=floats(rng, (units,)))
    return Case({"x": floats(rng, shape), "weight": weight} | bias)


def dense(rng):
    while not (arrays := linear(rng).inputs)["weight"].size:
        pass
    x = arrays.pop("x")
    attributes = {"units": len(arrays["weight"])} | some(rng, activation=pick(rng, ACTIVATIONS))
    return Case({"x": x}, attributes | ({} if "bias" in arrays else {"bias": False}), arrays)


def matmul(rng):
    m, k, n = (pick(rng, (0, *EXTENTS[:-1])) for _ in range(3))
    batch = tuple(pick(rng, (0, 1, 2, 2, 3, 3, 5)) for _ in range(rng.integers(3)))
    a = (k,) if rng.random() < 0.15 else (*broadcastable(rng, batch), m, k)
    b = (k,) if rng.random() < 0.15 else (*broadcastable(rng, batch), k, n)
    return Case({"a": floats(rng, a), "b": floats(rng, b)})


def cast(rng):
    source, target = pick(rng, DTYPES), pick(rng, DTYPES)
    x = values(rng, draw_shape(rng), source)
    if x.dtype.kind == "f":  # Within the target's range: numpy leaves the rest undefined.
        x = np.asarray((np.abs(x) if target == "uint8" else x) * 100, source)
    return Case({"x": x}, {"dtype": target})


def reshape(rng):
    x = storable(rng, draw_shape(rng, empty=False))
    kept = rng.integers(x.ndim + 1) if rng.random() < 0.4 else 0
    rest = [int(extent) for extent in rng.permutation(x.shape[kept:])]
    if len(rest) > 1 and rng.random() < 0.5:
        rest = [rest[0] * rest[1], *rest[2:]]
    if rest and rng.random() < 0.5:
        rest[rng.integers(len(rest))] = -1
    return Case({"x": x}, {"shape": (*[0] * kept, *rest)})


def flatten(rng):
    x = storable(rng, draw_shape(rng, 2))
    start, end = sorted(int(axis) for axis in rng.integers(x.ndim, size=2))
    axes = {
        "start_axis": pick(rng, (start, start - x.ndim)),
        "end_axis": pick(rng, (end, end - x.ndim)),
    }
    return Case({"x": x}, pick(rng, (axes, axes, {})))


def unsqueeze(rng):
    x = storable(rng, draw_shape(rng))
    return Case({"x": x}, {"axis": draw_axis(rng, x.ndim + 1)})


def squeeze(rng):
    case = unsqueeze(rng)
    return Case({"x": np.expand_dims(case.inputs["x"], **case.attributes)}, case.attributes)


def transpose(rng):
    x = storable(rng, draw_shape(rng, max_rank=8))
    axes = tuple(int(axis) - pick(rng, (0, x.ndim)) for axis in rng.permutation(x.ndim))
    return Case({"x": x}, some(rng, axes=axes))


def concat(rng):
    first = storable(rng, draw_shape(rng, 1))
    attributes = some(rng, axis=draw_axis(rng, first.ndim))
    inputs, shape = {"x0": first}, list(first.shape)
    for index in range(1, rng.integers(1, 5)):
        shape[attributes.get("axis", 0)] = pick(rng, (0, 1, 2, 5))
        inputs[f"x{index}"] = values(rng, shape, first.dtype.name)
    return Case(inputs, attributes)


def slice_(rng):
    x = storable(rng, draw_shape(rng, 1))
    axis = draw_axis(rng, x.ndim)
    reach = x.shape[axis] + 2
    for _ in range(3):  # Most random slices are empty.
        start, stop = (int(bound) for bound in rng.integers(-reach, reach + 1, 2))
        bounds = some(rng, start=start, stop=stop, step=pick(rng, (1, 2, 3, 100, -1, -1, -2, -5)))
        if range(x.shape[axis])[slice(*map(bounds.get, ("start", "stop", "step")))]:
            break
    return Case({"x": x}, {"axis": axis} | bounds)


def reduction(empty):
    def case(rng):
        x = floats(rng, draw_shape(rng, empty=empty))
        chosen = rng.permutation(x.ndim)[: rng.integers(1, x.ndim + 2)]
        axes = tuple(int(axis) - pick(rng, (0, x.ndim)) for axis in chosen)
        axis = some(rng, axis=axes[0] if len(axes) == 1 else axes) if axes else {}
        return Case({"x": x}, axis | some(rng, keepdims=pick(rng, (False, True))))

    return case


def along_axis(rng):
    x = floats(rng, draw_shape(rng, 1))
    return Case({"x": x}, some(rng, axis=draw_axis(rng, x.ndim)))


def argmax(rng):
    """Rounding makes ties, of which the first must win."""
    x = floats(rng, draw_shape(rng, 1, empty=False))
    attributes = some(rng, axis=draw_axis(rng, x.ndim), keepdims=pick(rng, (False, True)))
    return Case({"x": pick(rng, (x, x.round()))}, attributes)


def softmax(rng):
    case = along_axis(rng)
    x = case.inputs["x"]
    axis = case.attributes.get("axis", -1) % x.ndim
    if axis > 0 and rng.random() < 0.6:
        lengths = case.inputs["lengths"] = draw_lengths(rng, len(x), x.shape[axis])
        spoil_padding(np.moveaxis(x, axis, 1), lengths)
    return case


def spoil_padding(x, lengths):
    """Fills the padding of (batch, steps, ...) with what would do harm if it were used."""
    for row, length in zip(x, lengths, strict=True):
        row[length:] = np.nan if x.dtype.kind == "f" else 255


def with_padding(rng, inputs, item_rank):
    """Where there is a batch and a step axis, often adds lengths."""
    first = next(iter(inputs.values()))
    if item_rank < 2 or rng.random() < 0.4:
        return inputs
    lengths = draw_lengths(rng, *first.shape[:2])
    for x in inputs.values():
        spoil_padding(x, lengths)
    return inputs | {"lengths": lengths}


def classification(rng):
    rows, classes = draw_shape(rng, 0, 3), pick(rng, EXTENTS)
    if np.prod(rows) * classes > MAX_ELEMENTS:
        classes = 3
    if rng.random() < 0.3:
        target = rng.dirichlet(np.ones(classes), rows).astype(np.float32)
    else:
        target = np.asarray(
            rng.integers(classes, size=rows), pick(rng, ("int64", "int32", "uint8"))
        )
    inputs = {"logits": floats(rng, (*rows, classes)), "target": target}
    return Case(with_padding(rng, inputs, len(rows)))


def regression(rng):
    shape = draw_shape(rng, 0, 4)
    inputs = {"prediction": floats(rng, shape), "target": floats(rng, shape)}
    return Case(with_padding(rng, inputs, len(shape)))


def loss(draw):
    return lambda rng: Case(
        draw(rng).inputs, some(rng, reduction=pick(rng, ("mean", "sum", "none")))
    )
