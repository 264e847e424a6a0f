"""Convolutions, pools, channel norms and pad: how their arguments are drawn, and what they mean."""

import itertools

import numpy as np
from op_cases import Case, draw_shape, floats, pick, positives, some, storable
from op_references import ACTIVATIONS

CHANNELS = (1, 2, 3, 5, 8, 9, 17, 33, 70, 115)  # The last takes every width of run at 16 lanes.


# ---- Windows


def per_axis(setting, axes):
    return tuple(map(int, np.broadcast_to(setting, axes)))


def margins_of(padding, sides, reaches, strides):
    """(before, after) for each axis."""
    if not isinstance(padding, str):
        padding = np.array(padding)
        if padding.size == 2 * len(sides):
            return padding.reshape(-1, 2).tolist()
        return [(amount, amount) for amount in per_axis(padding, len(sides))]
    margins = []
    for side, reach, stride in zip(sides, reaches, strides, strict=True):
        total = max((-(-side // stride) - 1) * stride + reach - side, 0)
        less, more = total // 2, total - total // 2
        named = {"same": (less, more), "same_lower": (more, less), "causal": (reach - 1, 0)}
        margins.append((named | {"valid": (0, 0)})[padding])
    return margins


class Windows:
    """The windows over arrays whose last axes are `sides`."""

    def __init__(self, sides, kernel, stride=1, padding=0, dilation=1, ceil_mode=False):
        self.sides = sides
        self.kernel, self.stride, self.dilation = (
            per_axis(setting, len(sides)) for setting in (kernel, stride, dilation)
        )
        reaches = [(k - 1) * d + 1 for k, d in zip(self.kernel, self.dilation, strict=True)]
        self.margins = margins_of(padding, sides, reaches, self.stride)
        self.outputs = []
        for side, reach, step, margin in zip(
            sides, reaches, self.stride, self.margins, strict=True
        ):
            room = side + sum(margin) - reach
            count = (-(-room // step) if ceil_mode else room // step) + 1
            self.outputs.append(count - (ceil_mode and (count - 1) * step >= margin[0] + side))

    def padded(self, x, margin=0.0, overhang=0.0):
        """The overhang is what `ceil_mode` may reach past the margins."""
        kept = [(0, 0)] * (x.ndim - len(self.sides))
        x = np.pad(x, kept + list(self.margins), constant_values=margin)
        return np.pad(x, kept + [(0, step) for step in self.stride], constant_values=overhang)

    def unpadded(self, x):
        spans = zip(self.margins, self.sides, strict=True)
        return x[(..., *(slice(before, before + side) for (before, _), side in spans))]

    def taps(self):
        """Each tap of the kernel, and the index of what it meets in a padded array."""
        for tap in itertools.product(*map(range, self.kernel)):
            steps = zip(tap, self.dilation, self.outputs, self.stride, strict=True)
            yield (..., *tap), (..., *(slice(t * d, t * d + n * s, s) for t, d, n, s in steps))

    def stack(self, x, margin, overhang):
        padded = self.padded(x, margin, overhang)
        return np.stack([padded[where] for _, where in self.taps()])


def draw_window(rng, axes, pool):
    """Sides, and the attributes of a window that fits them."""

    def setting(*options):
        return pick(rng, (pick(rng, options), tuple(pick(rng, options) for _ in range(axes))))

    lengths = (1, 2, 3, 4, 5) + (7, 8, 11) * (axes < 3) + (40,) * (axes == 1)
    while True:
        sides = [pick(rng, lengths) for _ in range(axes)]
        names = ("valid", "same", "same_lower") + ("causal",) * (axes == 1)
        pairs = [(pick(rng, (0, 1, 2)), pick(rng, (0, 1, 3))) for _ in range(axes)]
        padding = pick(rng, (setting(0, 1, 2), pairs, pick(rng, names)))
        kernel = setting(1, 2, 3, 3, 5) if axes < 3 else setting(1, 2, 2, 3)
        rest = some(rng, stride=setting(1, 1, 2, 3), padding=padding, dilation=setting(1, 1, 2, 3))
        if pool:
            rest |= some(rng, ceil_mode=rng.random() < 0.5)
        windows = Windows(sides, kernel, **({"stride": kernel if pool else 1} | rest))
        spans = zip(windows.margins, windows.kernel, windows.dilation, strict=True)
        swallowed = any(max(margin) > (k - 1) * d for margin, k, d in spans)
        if min(windows.outputs) > 0 and not (pool and swallowed):
            # In 3D many draws would have a window that misses every input, which ONNX leaves open.
            if pool and axes == 3 and not windows.stack(np.ones(sides), 0, 0).any(0).all():
                continue
            return sides, {"kernel_size": kernel, **rest}


def draw_images(rng, sides, channels=None):
    return floats(rng, (pick(rng, (0, 1, 1, 2, 2, 3, 3)), channels or pick(rng, CHANNELS), *sides))


# ---- Convolutions


def by_group(x, groups):
    """(batch, groups, channels of a group, pixels)."""
    return x.reshape(len(x), groups, x.shape[1] // groups, np.prod(x.shape[2:]))


def convolve(x, weight, bias=None, groups=1, algorithm="auto", **window):
    windows = Windows(x.shape[2:], weight.shape[2:], **window)
    padded = windows.padded(x)
    filters = weight.reshape(groups, -1, *weight.shape[1:])
    y = sum(filters[tap] @ by_group(padded[where], groups) for tap, where in windows.taps())
    y = y.reshape(len(x), len(weight), *windows.outputs)
    return y if bias is None else y + along_channels(bias, y)


def convolution_gradients(x, weight, dy, groups=1, **window):
    """Those of x, the weight and the bias."""
    windows = Windows(x.shape[2:], weight.shape[2:], **window)
    padded, slopes = windows.padded(x), by_group(dy, groups)
    filters = weight.reshape(groups, -1, *weight.shape[1:])
    dx, dfilters = np.zeros_like(padded), np.zeros_like(filters)
    for tap, where in windows.taps():
        dx[where] += (filters[tap].mT @ slopes).reshape(dx[where].shape)
        dfilters[tap] = (slopes @ by_group(padded[where], groups).mT).sum(0)
    dbias = dy.sum((0, *range(2, dy.ndim)))
    return windows.unpadded(dx), dfilters.reshape(weight.shape), dbias


def conv_layer(*arrays, out_channels, kernel_size, bias=True, activation=None, **attributes):
    y = convolve(*arrays, **attributes)
    return ACTIVATIONS[activation](y) if activation else y


def conv_layer_scale(*arrays, activation=None, **attributes):
    linear = conv_layer(*map(np.abs, arrays), **attributes)
    return linear + np.abs(conv_layer(*arrays, activation=activation, **attributes))


def draw_conv(axes):
    """Winograd's error is of another kind, and test_convolution.py bounds it."""

    def case(rng):
        sides, attributes = draw_window(rng, axes, pool=False)
        groups = pick(rng, (1, 1, 1, 2, 3, 17))
        inputs, outputs = (pick(rng, (1, 2) if groups > 3 else (1, 2, 3, 5, 9)) for _ in range(2))
        attributes |= {"out_channels": outputs * groups, "groups": groups, "algorithm": "direct"}
        attributes |= some(
            rng, bias=rng.random() < 0.6, activation=pick(rng, (None, "tanh", "elu"))
        )
        shape = (outputs * groups, inputs, *per_axis(attributes["kernel_size"], axes))
        parameters = {"weight": floats(rng, shape) / 8}
        if attributes.get("bias", True):
            parameters["bias"] = floats(rng, shape[:1])
        return Case({"x": draw_images(rng, sides, inputs * groups)}, attributes, parameters)

    return case


def draw_convolve(rng):
    layer = draw_conv(pick(rng, (1, 2)))(rng)
    own = {"out_channels", "kernel_size", "bias", "activation"}
    return Case(layer.arrays, {k: value for k, value in layer.attributes.items() if k not in own})


# ---- Pools


def pool_windows(x, kernel_size, stride=None, **window):
    return Windows(x.shape[2:], kernel_size, stride or kernel_size, **window)


def max_pool(x, **window):
    return pool_windows(x, **window).stack(x, -np.inf, -np.inf).max(0)


def max_pool_indices(x, **window):
    windows = pool_windows(x, **window)
    places = windows.stack(np.arange(np.prod(x.shape[2:])).reshape(1, 1, *x.shape[2:]), -1, -1)
    return np.take_along_axis(places, windows.stack(x, -np.inf, -np.inf).argmax(0)[None], 0)[0]


def draw_pool_indices(rng):
    """Without the padding that an export spells out, which ties with an input of minus infinity."""
    while True:
        case = draw_pool(pick(rng, (1, 2, 2, 3)))(rng)
        x = np.round(case.inputs["x"])  # For ties.
        windows = pool_windows(x, **case.attributes)
        dense = max(windows.dilation) == 1 and np.less_equal(windows.stride, windows.kernel).all()
        if dense or case.attributes.get("padding", 0) in (0, "valid"):
            return Case({"x": x}, case.attributes)


def avg_pool(x, count_include_pad=True, **window):
    windows = pool_windows(x, **window)
    counts = windows.stack(np.ones(x.shape[2:]), float(count_include_pad), 0).sum(0)
    return windows.stack(x, 0, 0).sum(0) / np.maximum(counts, 1)


def draw_pool(axes, mean=False):
    def case(rng):
        sides, attributes = draw_window(rng, axes, pool=True)
        if mean:
            attributes |= some(rng, count_include_pad=rng.random() < 0.4)
        return Case({"x": draw_images(rng, sides)}, attributes)

    return case


def adaptive_avg_pool2d(x, output_size):
    for axis, count in enumerate(per_axis(output_size, 2), 2):
        side = x.shape[axis]
        spans = (range(i * side // count, -(-(i + 1) * side // count)) for i in range(count))
        x = np.stack([x.take(span, axis).mean(axis) for span in spans], axis)
    return x


def draw_adaptive(rng):
    sides, outputs = rng.integers(1, 10, (2, 2)).tolist()
    return Case(
        {"x": draw_images(rng, sides)}, {"output_size": pick(rng, (1, 3, outputs, outputs))}
    )


def global_pool(reduction):
    return lambda x: reduction(x, tuple(range(2, x.ndim)))


def draw_global(rng):
    return Case({"x": draw_images(rng, rng.integers(1, 8, pick(rng, (1, 2, 2, 3))))})


# ---- Norms


def along_channels(values, x):
    return np.reshape(values, (-1, *[1] * (x.ndim - 2)))


def batch_norm(x, *parameters, eps=1e-5, affine=True, **_):
    """In evaluation mode."""
    own = parameters if affine else (1, 0, *parameters)
    weight, bias, mean, variance = (along_channels(values, x) for values in own)
    return (x - mean) / np.sqrt(variance + eps) * weight + bias


def batch_norm_scale(x, *parameters, **attributes):
    *affine, mean, variance = map(np.abs, parameters)
    return batch_norm(np.abs(x), *affine, -mean, variance, **attributes)


def draw_batch_norm(rng):
    x = draw_images(rng, rng.integers(1, 7, rng.integers(3)))
    attributes = some(rng, eps=pick(rng, (0, 1e-3, 2)), momentum=0.5, affine=rng.random() < 0.6)
    attributes |= some(rng, frozen=True)
    names = ["weight", "bias"] * attributes.get("affine", True) + ["running_mean"]
    parameters = {name: floats(rng, x.shape[1]) for name in names}
    return Case({"x": x}, attributes, parameters | {"running_var": positives(rng, x.shape[1])})


def local_response_norm(x, size, alpha=1e-4, beta=0.75, k=1.0, before=None):
    before = size // 2 if before is None else before
    offsets = np.arange(x.shape[1]) - np.arange(x.shape[1])[:, None]
    neighbours = (offsets >= -before) & (offsets < size - before)
    squares = np.moveaxis(np.moveaxis(x**2, 1, -1) @ neighbours.T, -1, 1)
    return x / (k + alpha * squares / size) ** beta


def draw_response_norm(rng):
    size = pick(rng, (1, 2, 3, 4, 5, 5, 40))
    options = {"alpha": pick(rng, (0.5, 2)), "beta": pick(rng, (0.5, 0.75, 1.25)), "k": 2}
    x = draw_images(rng, rng.integers(1, 5, rng.integers(4)))
    return Case({"x": x}, {"size": size, **some(rng, **options, before=int(rng.integers(size)))})


# ---- pad


def pad(x, padding, mode="constant", value=0):
    margins = np.array([(0, 0)] * (x.ndim - len(padding)) + padding, int).reshape(-1, 2)
    style = {"constant_values": value} if mode == "constant" else {}
    y = np.pad(x, margins.clip(0), mode.replace("replicate", "edge"), **style) if x.ndim else x
    crops = (-margins).clip(0)
    return y[(..., *(slice(a, n - b) for (a, b), n in zip(crops, y.shape, strict=True)))]


def draw_pad(rng):
    x = storable(rng, draw_shape(rng, 0, 4))
    mode = pick(rng, ("constant", "reflect", "replicate"))
    padding = []
    for extent in x.shape[rng.integers(x.ndim + 1) // 2 :]:
        widest = {"constant": 3, "reflect": min(extent - 1, 9), "replicate": 3 * (extent > 0)}[mode]
        padding.append(tuple(rng.integers(-min(extent // 2, 2), max(widest, 0) + 1, 2).tolist()))
    rest = some(rng, mode=mode, value=1) if mode == "constant" else {"mode": mode}
    return Case({"x": x}, {"padding": padding, **rest})
