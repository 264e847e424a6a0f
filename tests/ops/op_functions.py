"""References and arguments for trigonometry, rounding, integer arithmetic and einsum."""

import numpy as np
import op_cases as draw
from op_cases import Case, broadcastable, draw_shape, floats, pick, positives, values
from op_selection import operands

BITS = ("int64", "int32", "uint8", "bool")

# They have no reference to agree with. See test_op_noise.py.
NOISE_OPS = ("rand", "randn", "rand_like", "randn_like")


def within_one(rng, shape):
    return np.asarray(floats(rng, shape) * np.float32(pick(rng, (0.001, 0.37, 0.37))))


def above_one(rng, shape):
    return np.asarray(1 + positives(rng, shape) * np.float32(pick(rng, (1, 1, 5000))))


def off_the_poles(rng, shape):
    """Of the tangent."""
    return np.asarray(floats(rng, shape) / 2 + np.pi * rng.integers(-3, 4, shape), np.float32)


def quarters(rng, shape):
    """With whole numbers and ties."""
    return np.asarray(rng.integers(-30, 30, shape) / 4, np.float32)


def fake_quantize(x, scale, zero_point, quant_min=0, quant_max=255):
    zero = np.round(np.clip(zero_point, quant_min, quant_max))
    return (np.clip(np.round(x / scale) + zero, quant_min, quant_max) - zero) * scale


def draw_fake_quantize(rng):
    """The scales are powers of two, so that float32 meets the same ties as float64."""
    lowest, highest = pick(rng, ((0, 255), (-128, 127), (-8, 7), (0, 65535)))
    numbers = {"scale": pick(rng, (2**-6, 0.5, 2)), "zero_point": pick(rng, (0, 3, 2.5, -9, 300))}
    inputs = {name: np.array(number, np.float32) for name, number in numbers.items()}
    limits = {"quant_min": lowest, "quant_max": highest}
    return Case({"x": quarters(rng, draw_shape(rng))} | inputs, limits)


def specials(rng, shape):
    return np.asarray(rng.choice([0, -1, 3e38, np.inf, -np.inf, np.nan], shape), np.float32)


def draw_certainties(rng):
    return Case({"p": np.asarray(rng.integers(2, size=draw_shape(rng)), np.float32)})


def argmin(x, axis=-1, **rest):
    return x.argmin(axis, **rest)


def bits(rng, shape):
    return values(rng, shape, pick(rng, BITS))


def draw_bitwise(rng):
    return Case(operands(rng, "ab", BITS)[0])


def fmod(a, b):
    return np.fmod(a, b) if a.dtype.kind == "f" else np.where(b == 0, a, np.fmod(a, b))


def draw_fmod(rng):
    inputs, _ = operands(rng, "ab", ("float32",) * 4 + ("int64", "int32"))
    if (b := inputs["b"]).dtype.kind == "i":
        inputs["b"] = np.asarray(rng.integers(-9, 10, b.shape), b.dtype)
    return Case(inputs)


def draw_truths(rng):
    """Mostly one truth, so that long lines do not all give the same."""
    case = draw.reduction(empty=True)(rng)
    x = rng.random(case.inputs["x"].shape) < pick(rng, (0.03, 0.5, 0.97))
    return Case({"x": np.asarray(x * 2, pick(rng, draw.DTYPES))}, case.attributes)


def einsum(*arrays, equation):
    """numpy does not sum over the axes of an ellipsis, so the drawn results keep them."""
    return np.einsum(equation, *arrays)


def draw_einsum(rng):
    extents = {letter: pick(rng, (1, 2, 2, 3, 3, 5)) for letter in "aBcdE"}
    if rng.random() < 0.08:
        extents["c"] = 0
    hidden = tuple(min(n, 3) for n in draw_shape(rng, 0, 2, empty=False))
    dots = rng.random() < 0.35
    terms, inputs = [], {}
    for name in "uvw"[: pick(rng, (1, 2, 2, 2, 3))]:
        letters = list(rng.choice(list(extents), rng.integers(5), replace=rng.random() < 0.3))
        own = {letter: 1 if rng.random() < 0.1 else n for letter, n in extents.items()}
        shape = [own[letter] for letter in letters]
        if dots and rng.random() < 0.8:
            place = rng.integers(len(letters) + 1)
            letters.insert(place, "...")
            shape[place:place] = broadcastable(rng, hidden)
        terms.append("".join(letters))
        inputs[name] = floats(rng, tuple(shape))
    equation = ", ".join(terms)
    if rng.random() < 0.75:
        used = [letter for letter in extents if letter in equation and rng.random() < 0.5]
        equation += "->" + "".join(rng.permutation([*used, "..." if dots else ""]))
    return Case(inputs, {"equation": equation})
