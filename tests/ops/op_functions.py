"""References and arguments for trigonometry, rounding, integer arithmetic, noise and einsum."""

import numpy as np
from op_cases import floats, pick, positives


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
