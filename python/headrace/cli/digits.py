"""Digit images for a machine that cannot get Fashion-MNIST."""

import numpy as np

from .._arrays import Array

_SIDE = 28
_STYLES = 300  # Of each digit. Shifts and noise then make every image differ.

# The ends (x0, y0, x1, y1) of a seven-segment display's strokes, with y pointing down.
_STROKES = {
    "a": (-1, -1, 1, -1),
    "b": (1, -1, 1, 0),
    "c": (1, 0, 1, 1),
    "d": (-1, 1, 1, 1),
    "e": (-1, 0, -1, 1),
    "f": (-1, -1, -1, 0),
    "g": (-1, 0, 1, 0),
}
_DIGITS = ("abcdef", "bc", "abged", "abgcd", "fgbc", "afgcd", "afgecd", "abc", "abcdefg", "abcdfg")


def _styles(strokes: str, random: np.random.Generator) -> Array:
    """One digit in many sizes, slants and weights: (_STYLES, _SIDE, _SIDE), from 0 to 1."""
    width, height, slant, weight = (
        random.uniform(low, high, (_STYLES, 1, 1))
        for low, high in ((3.5, 6), (7, 10), (-0.25, 0.25), (1.2, 2.2))
    )
    y, x = np.indices((_SIDE, _SIDE)) - (_SIDE - 1) / 2
    x = x + slant * y
    distance = np.full(x.shape, np.inf)
    for x0, y0, x1, y1 in (_STROKES[stroke] for stroke in strokes):
        across = x - np.clip(x, x0 * width, x1 * width)
        down = y - np.clip(y, y0 * height, y1 * height)
        distance = np.minimum(distance, across**2 + down**2)
    ink: Array = np.clip(weight - np.sqrt(distance), 0, 1)
    return ink


def draw(count: int, seed: int) -> dict[str, Array]:
    """Streams "image" and "label", shaped and typed like Fashion-MNIST's."""
    random = np.random.default_rng(seed)
    styles = np.stack([(_styles(strokes, random) * 200).astype(np.uint8) for strokes in _DIGITS])
    labels = random.integers(len(_DIGITS), size=count, dtype=np.uint8)
    images = styles[labels, random.integers(_STYLES, size=count)]
    shifts = random.integers(-2, 3, (count, 2))
    for shift in np.unique(shifts, axis=0):
        chosen = (shifts == shift).all(axis=1)
        images[chosen] = np.roll(images[chosen], shift, axis=(1, 2))
    images += random.integers(56, size=images.shape, dtype=np.uint8)
    return {"image": images, "label": labels}
