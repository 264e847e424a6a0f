"""Transposed convolutions: how their arguments are drawn, and what they mean."""

import itertools

import numpy as np
from op_cases import Case, floats, pick, some
from op_images import along_channels, by_group, draw_images, per_axis
from op_references import ACTIVATIONS


def kept_spans(sides, kernel, stride=1, padding=0, output_padding=0, dilation=1):
    """For each axis, the (start, stop) of the result among the positions that the inputs reach."""
    axes = len(sides)
    settings = (per_axis(setting, axes) for setting in (kernel, stride, dilation, output_padding))
    spans = []
    for axis, (side, k, s, d, extra) in enumerate(zip(sides, *settings, strict=True)):
        whole = (side - 1) * s + (k - 1) * d + 1 + extra
        if isinstance(padding, str):
            total = max(whole - side * s, 0)
            start = {"same": total // 2, "same_lower": total - total // 2}.get(padding, 0)
            spans.append((start, whole if padding == "valid" else start + side * s))
        else:
            paired = np.size(padding) == 2 * axes
            pairs = np.reshape(padding, (axes, 2)) if paired else np.c_[per_axis(padding, axes),]
            spans.append((int(pairs[axis][0]), whole - int(pairs[axis][-1])))
    return spans


def convolve(x, weight, bias=None, groups=1, algorithm="auto", **window):
    sides, kernel = x.shape[2:], weight.shape[2:]
    stride, dilation = (per_axis(window.get(n, 1), len(sides)) for n in ("stride", "dilation"))
    room = [(n + 1) * s + k * d for n, s, k, d in zip(sides, stride, kernel, dilation, strict=True)]
    y = np.zeros((len(x), weight.shape[1] * groups, *room))
    filters = weight.reshape(groups, -1, *weight.shape[1:])
    for tap in itertools.product(*map(range, kernel)):
        steps = zip(tap, dilation, sides, stride, strict=True)
        places = y[(..., *(slice(t * d, t * d + n * s, s) for t, d, n, s in steps))]
        places += (filters[(..., *tap)].mT @ by_group(x, groups)).reshape(places.shape)
    y = y[(..., *itertools.starmap(slice, kept_spans(sides, kernel, **window)))]
    return y if bias is None else y + along_channels(bias, y)


def layer(*arrays, out_channels, kernel_size, bias=True, activation=None, **attributes):
    y = convolve(*arrays, **attributes)
    return ACTIVATIONS[activation](y) if activation else y


def layer_scale(*arrays, activation=None, **attributes):
    linear = layer(*map(np.abs, arrays), **attributes)
    return linear + np.abs(layer(*arrays, activation=activation, **attributes))


def draw_window(rng, axes):
    def setting(*options):
        return pick(rng, (pick(rng, options), tuple(pick(rng, options) for _ in range(axes))))

    lengths = {1: (1, 2, 3, 7, 11, 40), 2: (1, 2, 3, 4, 7), 3: (1, 2, 3)}[axes]
    while True:
        sides = [pick(rng, lengths) for _ in range(axes)]
        names = ("valid", "same", "same_lower") + ("causal",) * (axes == 1)
        pairs = [(pick(rng, (0, 1, 2)), pick(rng, (0, 1, 3))) for _ in range(axes)]
        padding = pick(rng, (setting(0, 1, 2), pairs, pick(rng, names)))
        kernel = setting(1, 2, 3, 4) if axes < 3 else setting(1, 2, 3)
        rest = some(rng, stride=setting(1, 2, 2, 3), padding=padding, dilation=setting(1, 1, 2, 3))
        limits = np.maximum(*(per_axis(rest.get(n, 1), axes) for n in ("stride", "dilation")))
        rest |= some(rng, output_padding=rng.integers(limits).tolist())
        if all(start < stop for start, stop in kept_spans(sides, kernel, **rest)):
            return sides, {"kernel_size": kernel, **rest}


def draw_layer(axes):
    def case(rng):
        sides, attributes = draw_window(rng, axes)
        groups = pick(rng, (1, 1, 1, 2, 3, 17))
        inputs, outputs = (pick(rng, (1, 2) if groups > 3 else (1, 2, 3, 5, 9)) for _ in range(2))
        attributes |= {"out_channels": outputs * groups, "groups": groups, "algorithm": "direct"}
        attributes |= some(
            rng, bias=rng.random() < 0.6, activation=pick(rng, (None, "tanh", "elu"))
        )
        shape = (inputs * groups, outputs, *per_axis(attributes["kernel_size"], axes))
        parameters = {"weight": floats(rng, shape) / 8}
        if attributes.get("bias", True):
            parameters["bias"] = floats(rng, (outputs * groups,))
        return Case({"x": draw_images(rng, sides, inputs * groups)}, attributes, parameters)

    return case


def draw_function(rng):
    case = draw_layer(pick(rng, (1, 2, 2, 3)))(rng)
    own = {"out_channels", "kernel_size", "bias", "activation"}
    return Case(case.arrays, {k: value for k, value in case.attributes.items() if k not in own})
