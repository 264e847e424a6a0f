"""References and draws for the ops that cut, pick, scatter, sort and accumulate."""

import numpy as np
from op_cases import Case, draw_axis, draw_shape, some, storable


def joined(*results):
    """As op_checks.joined has them."""
    return np.concatenate([part.ravel().astype(results[0].dtype) for part in results])


def split(x, sizes=None, axis=0, parts=None):
    if parts is not None:
        sizes = [-(-x.shape[axis] // parts)] * parts
    return joined(*np.split(x, np.cumsum(sizes)[:-1], axis))


def draw_split(rng):
    x = storable(rng, draw_shape(rng, 1))
    attributes = some(rng, axis=draw_axis(rng, x.ndim))
    if rng.random() < 0.5:
        return Case({"x": x}, attributes | {"parts": int(rng.integers(1, 6))})
    extent = x.shape[attributes.get("axis", 0)]
    cuts = np.sort(rng.integers(extent + 1, size=rng.integers(1, 5)))
    return Case({"x": x}, attributes | {"sizes": tuple(np.diff([0, *cuts, extent]).tolist())})
