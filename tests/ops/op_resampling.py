"""References and arguments for the ops that resize, sample and normalize images, and for stft."""

import numpy as np
from op_cases import Case, floats, pick, some

F32 = np.float32
COORDINATES = (
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
)
ROUNDINGS = {
    "round_prefer_floor": lambda c: np.ceil(c - 0.5),
    "round_prefer_ceil": lambda c: np.floor(c + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


def draw_images(rng, sides, channels=(1, 2, 3, 17, 33)):
    batch = 0 if rng.random() < 0.06 else pick(rng, (1, 2))
    return floats(rng, (batch, pick(rng, channels), *rng.integers(1, 8, sides)))


# ---- Resizing


def sources(inputs, outputs, scale, rule):
    """Where the outputs lie among the inputs. It is part of the op that this is in float32."""
    at, inputs, half = np.arange(outputs, dtype=F32), F32(inputs), F32(0.5)
    if outputs == 1 and rule in ("pytorch_half_pixel", "align_corners"):
        return at
    if rule == "align_corners":
        return at * (inputs - 1) / F32(outputs - 1)
    if rule == "asymmetric":
        return at / scale
    symmetric = rule == "half_pixel_symmetric"
    offset = inputs / 2 * (1 - F32(outputs) / (scale * inputs)) if symmetric else 0
    return offset + (at + half) / scale - half


def cubic(d, a):
    near, far = (a + 2) * d**3 - (a + 3) * d**2 + 1, a * (d**3 - 5 * d**2 + 8 * d - 4)
    return np.where(d <= 1, near, np.where(d < 2, far, 0))


def resize_matrix(
    inputs,
    outputs,
    scale,
    mode="nearest",
    coordinate_transformation_mode="half_pixel",
    nearest_mode="round_prefer_floor",
    cubic_coeff_a=-0.75,
    exclude_outside=False,
    antialias=False,
):
    at = sources(inputs, outputs, scale, coordinate_transformation_mode).astype(float)
    if mode == "nearest":
        return np.eye(inputs)[np.clip(ROUNDINGS[nearest_mode](at), 0, inputs - 1).astype(int)]
    taps = np.arange(inputs) if exclude_outside else np.arange(-5 * inputs, 6 * inputs)
    d = np.abs(taps - at[:, None]) * (min(float(scale), 1) if antialias else 1)
    weights = cubic(d, cubic_coeff_a) if mode == "cubic" else np.maximum(1 - d, 0)
    return weights / weights.sum(1, keepdims=True) @ np.eye(inputs)[np.clip(taps, 0, inputs - 1)]


def resize(
    x, size=None, scale_factor=None, axes=None, keep_aspect_ratio_policy="stretch", on=None, **rest
):
    axes = range(2, x.ndim) if axes is None else axes
    extents = F32([x.shape[axis] for axis in axes])
    if size is None:
        scales = np.full_like(extents, scale_factor)
        sizes = extents * scales
    else:
        sizes = np.broadcast_to(F32(size), extents.shape)
        scales = sizes / extents
    if keep_aspect_ratio_policy != "stretch":
        scales[:] = scales.min() if keep_aspect_ratio_policy == "not_larger" else scales.max()
        sizes = np.floor(scales * extents + 0.5)
    for axis, outputs, scale in zip(axes, sizes, scales, strict=True):
        matrix = resize_matrix(x.shape[axis], int(outputs), scale, **rest)
        x = np.moveaxis(np.moveaxis(x, axis, -1) @ (on(matrix) if on else matrix).T, -1, axis)
    return x


def resize_scale(x, **attributes):
    return resize(np.abs(x), **attributes, on=np.abs) + 1e-6


def draw_resize(dynamic):
    """They are those that ONNX Runtime runs too. test_op_resampling.py has the others."""

    def case(rng):
        mode = pick(rng, ("nearest", "linear", "cubic"))
        sides = 2 if mode == "cubic" else pick(rng, (1, 2, 2, 3))
        x = draw_images(rng, sides)
        attributes = {"mode": mode} | some(
            rng, coordinate_transformation_mode=pick(rng, COORDINATES)
        )
        if mode == "nearest":
            attributes |= some(rng, nearest_mode=pick(rng, list(ROUNDINGS)))
        elif sides == 2:
            attributes |= some(rng, antialias=rng.random() < 0.5)
        if mode == "cubic":
            attributes |= some(rng, cubic_coeff_a=-0.5, exclude_outside=rng.random() < 0.5)
        axes = list(range(2, x.ndim))
        if rng.random() < 0.3:
            axes = attributes["axes"] = rng.permutation(axes)[: rng.integers(sides) + 1].tolist()
        extents = np.array([x.shape[axis] for axis in axes])
        if not dynamic and rng.random() < 0.5:
            factors = (2.0, 3.0, 2.3) + (0.5, 0.7) * bool(extents.min() > 1)
            return Case({"x": x}, attributes | {"scale_factor": pick(rng, factors)})
        attributes["size"] = rng.integers(1, 14, len(axes)).tolist()
        if rng.random() < 0.3:
            attributes["size"] = (extents + rng.integers(2, 6, len(axes)) * extents // 2).tolist()
            attributes["keep_aspect_ratio_policy"] = pick(rng, ("not_larger", "not_smaller"))
        return Case({"x": x}, attributes)

    return case


# ---- Sampling


def padded(at, size, padding_mode, align_corners):
    if padding_mode == "reflection":
        edge, span = (0, max(size - 1, 1)) if align_corners else (-0.5, size)
        at = edge + span - np.abs((at - edge) % (2 * span) - span)
    return at if padding_mode == "zeros" else np.clip(at, 0, size - 1)


def point_weights(place, size, mode, padding_mode, align_corners):
    """(points..., size): the weight of each pixel along one side."""
    at = (place + 1) / 2 * (size - 1) if align_corners else ((place + 1) * size - 1) / 2
    pixels = np.arange(size)
    if mode == "bicubic":
        taps = np.floor(at)[..., None] + np.arange(-1, 3)
        picked = padded(taps, size, padding_mode, align_corners)[..., None] == pixels
        return (cubic(np.abs(taps - at[..., None]), -0.75)[..., None] * picked).sum(-2)
    at = padded(at, size, padding_mode, align_corners)[..., None]
    return (
        1.0 * (np.round(at) == pixels) if mode == "nearest" else np.maximum(1 - abs(at - pixels), 0)
    )


def grid_sample(x, grid, mode="bilinear", padding_mode="zeros", align_corners=False):
    sides = "dhw"[-grid.shape[-1] :]
    weights = [
        point_weights(grid[..., -1 - side], size, mode, padding_mode, align_corners)
        for side, size in enumerate(x.shape[2:])
    ]
    return np.einsum(f"nc{sides},{','.join(f'n...{s}' for s in sides)}->nc...", x, *weights)


def grid_sample_scale(x, grid, **attributes):
    """A place is rounded in proportion to its side, and the result moves with it."""
    return np.abs(x).max(initial=0) * sum(x.shape[2:]) + 0 * grid_sample(x, grid, **attributes)


def draw_grid_sample(rng):
    mode = pick(rng, ("bilinear", "nearest", "bicubic"))
    sides = 2 if mode == "bicubic" else pick(rng, (2, 2, 3))
    x = draw_images(rng, sides, (1, 2, 3, 5))
    # These few bits are exact in any arithmetic, and never put a point on a pixel or between two.
    grid = (rng.integers(-60, 60, (len(x), *rng.integers(1, 4, sides), sides)) * 2 + 1) / 64
    attributes = some(
        rng,
        padding_mode=pick(rng, ("zeros", "border", "reflection")),
        align_corners=rng.random() < 0.5,
    )
    return Case({"x": x, "grid": grid.astype(F32)}, attributes | {"mode": mode})


def bin_weights(start, stop, size, bins, sampling_ratio, aligned):
    """(bins, size)."""
    step = (stop - start if aligned else max(stop - start, 1)) / bins
    samples = sampling_ratio if sampling_ratio > 0 else max(int(np.ceil(step)), 0)
    at = (
        start
        - aligned / 2
        + step * (np.arange(bins)[:, None] + (np.arange(samples) + 0.5) / samples)
    )
    near = np.maximum(1 - np.abs(np.clip(at, 0, size - 1)[..., None] - np.arange(size)), 0)
    return (near * ((at >= -1) & (at <= size))[..., None]).sum(1) / max(samples, 1)


def roi_align(x, boxes, indices, output_size, spatial_scale=1, sampling_ratio=-1, aligned=False):
    bins = np.broadcast_to(output_size, 2)
    y = np.zeros((len(boxes), x.shape[1], *bins))
    # The boxes have no gradient, so the small steps of finite differences must not move them.
    for box, (left, top, right, bottom) in enumerate(np.round(boxes * 1024) / 1024 * spatial_scale):
        rows = bin_weights(top, bottom, x.shape[2], bins[0], sampling_ratio, aligned)
        columns = bin_weights(left, right, x.shape[3], bins[1], sampling_ratio, aligned)
        y[box] = rows @ x[indices[box]] @ columns.T
    return y


def roi_align_scale(x, *rest, **attributes):
    return np.abs(x).max(initial=0) + 0 * roi_align(x, *rest, **attributes)


def draw_roi_align(rng):
    x = draw_images(rng, 2)
    count = pick(rng, (0, 1, 2, 3, 5, 5)) * bool(len(x))
    corners = rng.integers(-2048, 5000, (count, 2))
    boxes = np.concatenate([corners, corners + rng.integers(100, 7000, (count, 2))], 1) / 1024
    indices = rng.integers(max(len(x), 1), size=count).astype(pick(rng, ("int64", "int32")))
    attributes = some(
        rng,
        spatial_scale=pick(rng, (0.5, 2.0)),
        sampling_ratio=pick(rng, (0, 1, 2, 3)),
        aligned=rng.random() < 0.5,
    )
    return Case(
        {"x": x, "boxes": boxes.astype(F32), "batch_indices": indices},
        attributes | {"output_size": pick(rng, (1, 3, (2, 5), (4, 1)))},
    )


# ---- Blocks of pixels


def pixel_shuffle(x, upscale_factor, mode="CRD"):
    r, (batch, depth, height, width) = upscale_factor, x.shape
    channels = depth // r**2
    y = np.empty((batch, channels, height * r, width * r), x.dtype)
    for pixel in range(r * r):
        picked = x[:, pixel :: r * r] if mode == "CRD" else x[:, pixel * channels :][:, :channels]
        y[:, :, pixel // r :: r, pixel % r :: r] = picked
    return y


def pixel_unshuffle(x, downscale_factor, mode="CRD"):
    r = downscale_factor
    parts = [x[:, :, i::r, j::r] for i in range(r) for j in range(r)]
    shape = len(x), x.shape[1] * r * r, *parts[0].shape[2:]
    return np.stack(parts, 2 if mode == "CRD" else 1).reshape(shape)


def draw_shuffle(name):
    def case(rng):
        r, x = pick(rng, (1, 2, 2, 3)), draw_images(rng, 2, (1, 2, 5))
        shape = np.multiply(x.shape, (1, r * r, 1, 1) if name == "upscale_factor" else (1, 1, r, r))
        return Case(
            {"x": floats(rng, shape)}, {name: r} | some(rng, mode=pick(rng, ("CRD", "DCR")))
        )

    return case


# ---- Normalizations


def group_norm(x, weight=None, bias=None, num_groups=None, eps=1e-5, bound=False, **_):
    """With `bound`, the size of the terms that each result is made of."""
    groups = num_groups or x.shape[1]
    rows = x.reshape(len(x), groups, np.prod(x.shape[1:]) // groups)
    centred = rows - rows.mean(-1, keepdims=True)
    deviation = np.sqrt((centred**2).mean(-1, keepdims=True) + eps)
    if bound:
        centred = np.abs(centred) + np.abs(rows).max(-1, keepdims=True)
    y = (centred / deviation).reshape(x.shape)
    if weight is None:
        return y
    weight, bias = (p.reshape(-1, *[1] * (x.ndim - 2)) for p in (weight, bias))
    return y * np.abs(weight) + np.abs(bias) if bound else y * weight + bias


def group_norm_scale(*arrays, **attributes):
    return group_norm(*arrays, **attributes, bound=True)


def draw_group_norm(grouped):
    def case(rng):
        groups, size = pick(rng, (1, 2, 3, 9)), pick(rng, (1, 2, 5)) if grouped else 1
        sides = rng.integers(3, 8, pick(rng, (0, 1, 2, 2, 3) if size > 2 else (1, 2, 2, 3)))
        x = floats(rng, (pick(rng, (0, 1, 1, 2, 2, 2, 3, 3)), groups * size, *sides))
        attributes = some(rng, eps=pick(rng, (1e-3, 0.1)), affine=rng.random() < 0.5)
        own = {name: floats(rng, x.shape[1]) for name in ("weight", "bias")}
        return Case(
            {"x": x},
            attributes | ({"num_groups": groups} if grouped else {}),
            own if attributes.get("affine", grouped) else {},
        )

    return case


# ---- Spectra


def stft_frames(x, window, n_fft, hop_length, win_length, center, pad_mode):
    if center:
        margins = [(0, 0)] * (x.ndim - 1) + [(n_fft // 2,) * 2]
        x = np.pad(x, margins, {"replicate": "edge"}.get(pad_mode, pad_mode))
    spare = n_fft - (win_length or n_fft)
    window = np.ones(n_fft - spare) if window is None else window
    frames = np.lib.stride_tricks.sliding_window_view(x, n_fft, -1)
    return frames[..., :: hop_length or n_fft // 4, :] * np.pad(
        window, (spare // 2, -(-spare // 2))
    )


def stft(
    x,
    window=None,
    *,
    n_fft,
    hop_length=None,
    win_length=None,
    center=True,
    pad_mode="reflect",
    normalized=False,
    onesided=True,
):
    frames = stft_frames(x, window, n_fft, hop_length, win_length, center, pad_mode)
    y = np.fft.fft(frames, norm="ortho" if normalized else None).swapaxes(-1, -2)
    return np.stack([y.real, y.imag], -1)[..., : n_fft // 2 + 1 if onesided else n_fft, :, :]


def stft_scale(*arrays, **attributes):
    """The first bin's real part is the sum of a frame."""
    y = stft(*map(np.abs, arrays), **attributes)
    return np.broadcast_to(y[..., :1, :, :1], y.shape)


def draw_stft(rng):
    n_fft = pick(rng, (4, 5, 8, 16, 20, 33))
    batch = pick(rng, ((), (), (1,), (1,), (2,), (2,), (3,), (0,)))
    inputs = {"x": floats(rng, (*batch, n_fft + rng.integers(30)))}
    attributes = {"n_fft": n_fft} | some(
        rng,
        hop_length=pick(rng, (1, 3, n_fft + 2)),
        win_length=n_fft - pick(rng, (0, 1, 3)),
        center=rng.random() < 0.5,
        pad_mode=pick(rng, ("reflect", "constant", "replicate")),
        normalized=rng.random() < 0.5,
        onesided=rng.random() < 0.5,
    )
    if rng.random() < 0.6:
        inputs["window"] = floats(rng, attributes.get("win_length", n_fft))
    return Case(inputs, attributes)
