"""Holds a whole network, and its gradients, against the op table's references in float64."""

import numpy as np
from op_checks import STEP, build_model
from op_table import OPS

BOUND = 1e-5


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def relative_error(actual, expected):
    """The worst error, over the largest magnitude. NaN if either has one."""
    assert actual.shape == expected.shape
    error = np.abs(actual - expected).max(initial=0)
    return error and error / np.abs(expected).max()


def batch_moments(x):
    axes = (0, *range(2, x.ndim))
    return x.mean(axes, float), x.var(axes, float)


class Reference:
    """Stands in for a graph, and computes at once. Attributes must be given by name."""

    def __init__(self, parameters, training):
        self.parameters, self.training = parameters, training

    def __getattr__(self, op):
        def apply(*inputs, name=None, reuse=False, **attributes):
            own = [value for key, value in self.parameters.items() if key.startswith(f"{name}.")]
            if op == "batch_norm" and self.training:
                own[-2:] = batch_moments(inputs[0])
            inputs = inputs[0] if op == "concat" else inputs
            return OPS[op].reference(*inputs, *own, **attributes)

        return apply


def unsettle_norms(model, rng):
    """A new batch norm does next to nothing, which would hide a mistake in it."""
    values = {}
    for name, tensor in model.parameters().items():
        if len(tensor.shape) == 1:
            low = 0.5 if name.endswith("running_var") else -1.5
            values[name] = rng.uniform(low, 1.5, tensor.shape)
    model.load_parameters(values, strict=False)


def check_network(device, network, shape, training=False, bound=BOUND):
    """network(graph, x) names its layers. Evaluation also checks the output, which is fused."""
    rng = np.random.default_rng(shape)
    inputs = {"x": normal(rng, *shape)}
    (output,) = build_model(device, network, inputs).outputs()
    weights = normal(rng, *output.shape)
    model = build_model(device, network, inputs, weights=weights)
    unsettle_norms(model, rng)
    arrays = {name: np.array(x, float) for name, x in inputs.items()}
    arrays |= {name: x.numpy().astype(float) for name, x in model.parameters().items()}

    def reference(**moved):
        return network(Reference(arrays | moved, training), (arrays | moved)["x"])

    if not training:
        assert relative_error(model.run(inputs, ["y"])["y"].numpy(), reference()) <= bound
    names = [name for name in arrays if ".running_" not in name]
    for name, gradient in model.gradients(inputs, "score", names, training).items():
        direction = rng.uniform(-1, 1, gradient.shape)
        ahead, behind = (
            reference(**{name: arrays[name] + step * direction}) for step in (STEP, -STEP)
        )
        terms = (ahead - behind) / (2 * STEP) * weights
        products = gradient.numpy() * direction
        # A bias before a batch norm has no slope at all, so the scale cannot be its own.
        scale = np.linalg.norm(terms) + np.linalg.norm(products) + np.linalg.norm(weights)
        assert abs(products.sum() - terms.sum()) <= bound * scale, name
