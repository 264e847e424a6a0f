"""References and arguments for the ops that compare, choose and pick, and that take shapes."""

import math

import numpy as np
import op_cases as draw
from op_cases import (
    Case,
    broadcastable,
    draw_axis,
    draw_shape,
    floats,
    pick,
    some,
    storable,
    values,
)

erf = np.vectorize(math.erf, otypes=[float])


def hardsigmoid(x):
    return np.clip(x + 3, 0, 6) / 6


def wide(rng, shape):
    """Past the bends at -3, 3 and 6, and close to zero."""
    return np.asarray(floats(rng, shape) * np.float32(pick(rng, (0.01, 1, 4, 4))))


def near_one(rng, shape):
    """So that long products stay in range. Now and then some factors are zero."""
    x = rng.uniform(0.9, 1.1, shape) * rng.choice([-1, 1], shape)
    return np.asarray(x * (rng.random(shape) >= pick(rng, (0, 0, 0.2))), np.float32)


def draw_prod(rng):
    case = draw.reduction(empty=True)(rng)
    return Case(
        {"x": near_one(rng, tuple(min(n, 3) for n in case.inputs["x"].shape))}, case.attributes
    )


def prod_scale(x, **attributes):
    """Each factor may add an error."""
    product = np.prod(x, **attributes)
    return np.abs(product) * max(x.size / max(product.size, 1), 1)


def operands(rng, names, dtypes):
    shape, dtype = draw_shape(rng), pick(rng, dtypes)
    return {name: values(rng, broadcastable(rng, shape), dtype) for name in names}, shape


def trunc_divide(a, b):
    def exact(x, y):
        return 0 if y == 0 else abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)

    return np.asarray(np.frompyfunc(exact, 2, 1)(a.astype(object), b.astype(object)), a.dtype)


def draw_division(rng):
    inputs, _ = operands(rng, "ab", ("int64", "int32"))
    b = inputs["b"]
    return Case(inputs | {"b": np.asarray(rng.integers(-9, 10, b.shape), b.dtype)})


def draw_comparison(rng):
    """With ties, and NaN."""
    inputs, _ = operands(rng, "ab", ("float32", "float32", "int64", "int32"))
    for name, x in inputs.items():
        options = [-1, 0, 2, np.nan] if x.dtype == np.float32 else [-1, 0, 2, *x.flat[:1]]
        inputs[name] = np.asarray(rng.choice(np.array(options, x.dtype), x.shape))
    return Case(inputs)


def clip(x, *bounds, **fixed):
    low, high = bounds or (fixed.get("min"), fixed.get("max"))
    x = x if low is None else np.maximum(x, low)
    return x if high is None else np.minimum(x, high)


def draw_clip(rng):
    if rng.random() < 0.5:
        return Case({"x": floats(rng, draw_shape(rng))}, some(rng, min=-0.5, max=1.25))
    return Case(operands(rng, ("x", "min", "max"), ("float32", "float32", "int64", "int32"))[0])


def draw_where(rng):
    inputs, shape = operands(rng, "ab", ("float32",) * 6 + draw.DTYPES)
    return Case(inputs | {"condition": values(rng, broadcastable(rng, shape), "bool")})


def take(x, indices, axis=0):
    return np.take(x, indices, axis)


def draw_take(rng):
    x = storable(rng, draw_shape(rng, 1, 4, empty=False))
    attributes = some(rng, axis=draw_axis(rng, x.ndim))
    extent = x.shape[attributes.get("axis", 0)]
    dtype = pick(rng, ("int64", "int64", "int32", "uint8"))
    shape = rng.integers(4, size=rng.integers(3))
    indices = rng.integers(0 if dtype == "uint8" else -extent, extent, tuple(shape))
    return Case({"x": x, "indices": np.asarray(indices, dtype)}, attributes)


def draw_any(rng):
    return Case({"x": storable(rng, draw_shape(rng))})


def draw_broadcast(rng):
    shape = draw_shape(rng)
    x = storable(rng, broadcastable(rng, shape))
    return Case({"x": x}, {"shape": broadcastable(rng, shape)})


def broadcast_to(x, shape):
    return np.broadcast_to(x, np.broadcast_shapes(x.shape, shape))


def draw_dynamic_reshape(rng):
    x = storable(rng, draw_shape(rng))
    shape = [int(extent) for extent in rng.permutation(x.shape)]
    if x.size and shape and rng.random() < 0.5:
        shape[rng.integers(len(shape))] = -1
    return Case({"x": x}, {"shape": (*shape, *[1] * rng.integers(2))})


def draw_dynamic_slice(rng):
    case = draw.slice_(rng)
    return Case(case.inputs, {"start": 1, "stop": -1} | case.attributes)


def draw_arange(rng):
    return Case({}, {"stop": pick(rng, (-1, 0, *draw.EXTENTS, 1000))})
