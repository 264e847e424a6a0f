"""What the ops that augment images do outside training, and their arguments."""

import numpy as np
from op_cases import Case, floats, pick, some, values
from op_resampling import resize

DTYPES = "float32", "float32", "float32", "uint8", "int64"
PADDING_MODES = "constant", "edge", "reflect", "symmetric"
INTERPOLATIONS = "bilinear", "bicubic", "nearest", "nearest-exact"


def draw_images(rng, dtype=None):
    shape = *rng.integers(1, 4, pick(rng, (1, 2, 2))), *rng.integers(4, 12, 2)
    return values(rng, shape, dtype or pick(rng, DTYPES))


def draw_size(rng, most):
    return pick(rng, (int(rng.integers(1, most)), rng.integers(1, most, 2).tolist()))


def unchanged(x, *_, **__):
    return x


def centre_crop(x, size, fill=0, padding_mode="constant", **_):
    for axis, wanted in zip((-2, -1), np.broadcast_to(size, 2), strict=True):
        missing = max(wanted - x.shape[axis], 0)
        amounts = [(0, 0)] * x.ndim
        amounts[axis] = missing // 2, (missing + 1) // 2
        filled = {"constant_values": fill} if padding_mode == "constant" else {}
        x = np.pad(x, amounts, padding_mode, **filled)
        x = x.take(round((x.shape[axis] - wanted) / 2) + np.arange(wanted), axis)
    return x


def draw_crop(rng):
    x = draw_images(rng)
    attributes = some(rng, fill=7, padding_mode=pick(rng, PADDING_MODES), seed=3)
    if rng.random() < 0.3:
        attributes["pad_if_needed"] = True
    else:
        attributes["padding"] = pick(rng, (2, [3, 2], [1, 2, 3, 2]))
    return Case({"x": x}, attributes | {"size": draw_size(rng, min(x.shape[-2:]) + 4)})


def resize_whole(x, size, interpolation="bilinear", antialias=True, on=None, **_):
    size = np.broadcast_to(size, 2)
    if interpolation.startswith("nearest"):
        for axis, outputs in zip((-2, -1), np.float32(size), strict=True):
            at = np.arange(outputs, dtype="f") + 0.5 * (interpolation == "nearest-exact")
            x = x.take((at * (x.shape[axis] / outputs)).astype(int), axis)
        return x
    return resize(
        x,
        size,
        axes=(-2, -1),
        on=on,
        mode=interpolation.removeprefix("bi"),
        antialias=antialias,
        exclude_outside=antialias,
        cubic_coeff_a=-0.5 if antialias else -0.75,
    )


def resize_scale(x, **attributes):
    return resize_whole(np.abs(x), **attributes, on=np.abs) + 1e-6


def draw_resized_crop(rng):
    attributes = some(rng, interpolation=pick(rng, INTERPOLATIONS), antialias=rng.random() < 0.5)
    attributes |= some(rng, scale=(0.25, 0.5), ratio=(0.5, 2.0), seed=3)
    if "nearest" in attributes.get("interpolation", ""):
        x = draw_images(rng)
    else:  # ONNX Runtime interpolates only these.
        x = floats(rng, (*rng.integers(1, 4, 2), *rng.integers(4, 12, 2)))
    return Case({"x": x}, attributes | {"size": draw_size(rng, 14)})


def draw_flip(rng):
    return Case({"x": draw_images(rng)}, some(rng, p=0.9, direction="vertical", seed=3))


def draw_erasing(rng):
    x = draw_images(rng)
    return Case(
        {"x": x} | some(rng, value=values(rng, (), x.dtype.name)),
        some(rng, p=0.9, scale=(0.25, 0.5), ratio=(0.5, 2.0), seed=3),
    )


def mixup(x, labels, num_classes=None, **_):
    probabilities = labels if labels.ndim == 2 else np.eye(num_classes)[labels]
    return np.concatenate([x.ravel(), probabilities.ravel()])


def draw_mixup(rng):
    x, attributes = draw_images(rng, pick(rng, DTYPES[:-1])), some(rng, alpha=0.25, seed=3)
    if rng.random() < 0.3:
        return Case({"x": x, "labels": floats(rng, (len(x), 5))}, attributes)
    return Case({"x": x, "labels": rng.integers(5, size=len(x))}, attributes | {"num_classes": 5})
