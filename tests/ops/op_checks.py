"""Runs a function of arrays as a graph, and holds it and its gradients against float64."""

from dataclasses import dataclass

import numpy as np

import headrace as hr

EPSILON = float(np.finfo(np.float32).eps)
SMALLEST_NORMAL = float(np.finfo(np.float32).tiny)
GRADIENT_EPSILONS = 8
STEP = 1e-6
# The rounding error of a central difference in float64, in float32 epsilons of the value.
DIFFERENCE_NOISE = np.finfo(float).eps / STEP / EPSILON
KINK = 1e-2  # If the reference's slope jumps by this much within a step, it has none to compare.
CURVATURE = 1e-4  # A steep slope, such as a quotient's, may also change by this share of itself.
PROBED_ELEMENTS = 8
MOST_SKIPPED = 0.02  # The share of the probes that may meet a kink.


def declare(graph, name, array, symbolic=False):
    """With `symbolic`, extents over 1 are left to be known at run time."""
    shape = [f"n{extent}" if symbolic and extent > 1 else extent for extent in array.shape]
    return graph.input(name, shape, array.dtype.name)


def joined(graph, results):
    """An op's several results as one vector, of the first one's dtype."""
    if not isinstance(results, list | tuple):
        return results
    dtype = results[0].dtype
    return graph.concat([graph.cast(graph.flatten(part, 0), dtype) for part in results])


def build_model(device, build, inputs, symbolic=False, weights=None):
    """The output "y" is build(graph, *values). With `weights`, "score" is sum(y * weights)."""
    graph = hr.Graph()
    y = build(graph, *(declare(graph, name, x, symbolic) for name, x in inputs.items()))
    graph.output("y", y := joined(graph, y))
    if weights is not None:
        graph.output("score", graph.sum(y * graph.constant(weights)))
    return hr.Model(graph, device=device)


def run(device, build, **inputs):
    return build_model(device, build, inputs).run(inputs)["y"].numpy()


def gradients(device, build, weights, training=False, **inputs):
    """Of sum(y * weights), with respect to each float32 input."""
    model = build_model(device, build, inputs, weights=np.asarray(weights, np.float32))
    names = [name for name, x in inputs.items() if x.dtype == np.float32]
    found = model.gradients(inputs, of="score", wrt=names, training=training)
    return [found[name].numpy() for name in names]


def in_float64(function, arrays):
    with np.errstate(all="ignore"):
        return np.asarray(
            function(*(x.astype(float) if x.dtype == np.float32 else x for x in arrays))
        )


def assert_close(actual, expected, epsilons, scale=None, context=""):
    """Every element counts. NaN and infinity must be exactly where float32 would have them."""
    assert actual.shape == expected.shape, context
    if actual.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected, context, strict=True)
        return
    with np.errstate(all="ignore"):
        rounded = expected.astype(actual.dtype)
        scale = np.maximum(np.abs(expected) if scale is None else scale, SMALLEST_NORMAL)
        error = np.abs(actual - expected) / (EPSILON * scale)
    exact = (actual == rounded) | (np.isnan(actual) & np.isnan(expected))
    error = np.where(exact, 0, np.nan_to_num(error, nan=np.inf, posinf=np.inf))
    if error.size:
        worst = np.unravel_index(error.argmax(), error.shape)
        assert error[worst] <= epsilons, (
            f"{context}: at {tuple(map(int, worst))}, {actual[worst]} should be {expected[worst]}"
        )


def directions(rng, x):
    """Single elements, the first and last among them, then all the elements at once."""
    for index in {0, x.size - 1, *rng.integers(x.size, size=PROBED_ELEMENTS - 2)}:
        direction = np.zeros(x.shape)
        direction.flat[index] = 1
        yield direction
    yield np.asarray(rng.uniform(0.5, 1, x.shape) * rng.choice([-1, 1], x.shape))


@dataclass
class Probes:
    """Counts the directions in which gradients were compared, and those skipped at a kink."""

    compared: int = 0
    skipped: int = 0

    def assert_enough(self, context):
        total = self.compared + self.skipped
        assert self.compared > 0, f"{context}: none of {total} probes was compared"
        assert self.skipped <= MOST_SKIPPED * total, (
            f"{context}: {self.skipped} of {total} probes were skipped"
        )


def assert_gradients_match(rng, found, reference, arrays, weights, context, probes=None):
    """Holds `found`, by name, against central differences of sum(reference(*arrays) * weights).

    It fails if too many probes are skipped. A caller with many small cases passes `probes`, and
    checks their total instead.
    """
    counts = probes or Probes()

    def moved(name, step):
        return in_float64(reference, (arrays | {name: arrays[name].astype(float) + step}).values())

    y = in_float64(reference, arrays.values())
    for name, tensor in found.items():
        gradient, x = tensor.numpy(), arrays[name]
        assert (gradient.shape, gradient.dtype) == (x.shape, np.float32), f"{context}: {name}"
        assert not gradient[np.isnan(x)].any(), f"{context}: the padding of {name} has a gradient"
        for direction in directions(rng, x) if x.size else ():
            ahead, behind = moved(name, STEP * direction), moved(name, -STEP * direction)
            bend = np.abs(ahead - 2 * y + behind)
            if (bend > KINK * STEP + CURVATURE * np.abs(ahead - behind)).any():
                counts.skipped += 1
                continue
            counts.compared += 1
            terms = (ahead - behind) / (2 * STEP) * weights
            products = gradient * direction
            # The 1 is for slopes that come from a difference of values near 1, as tanh's does.
            scale = 1 + np.abs(terms).sum() + np.abs(products).sum()
            scale += DIFFERENCE_NOISE * np.abs(y * weights * (terms != 0)).sum()
            where = f"{context}: the gradient of {name}"
            assert_close(
                np.asarray(products.sum()), np.asarray(terms.sum()), GRADIENT_EPSILONS, scale, where
            )
    if probes is None:
        counts.assert_enough(context)
