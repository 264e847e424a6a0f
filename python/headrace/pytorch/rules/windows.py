"""Convolutions, pools and resampling."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ...graph import Value
from .base import Extent, LayerGraph, Rule, UnsupportedError, fixed, rule


def _batched(g: LayerGraph, x: Value, sides: int, layer: Callable[[Value], Value]) -> Value:
    """PyTorch's layers also take one sample, without a batch axis."""
    return layer(x) if x.ndim == sides + 2 else g.squeeze(layer(g.unsqueeze(x, 0)), 0)


def _per_axis(setting: Any, sides: int) -> Any:
    """A list of one number stands for that on every axis. Padding may also have a name."""
    if isinstance(setting, str):
        return setting
    numbers = fixed(setting if isinstance(setting, list) else [setting], "a window")
    return numbers * sides if len(numbers) == 1 else numbers


@rule("conv1d", "conv2d", "conv3d", "convolution")
def _convolution(
    g: LayerGraph,
    x: Value,
    weight: Value,
    bias: Value | None,
    stride: list[int],
    padding: Any,
    dilation: list[int],
    groups: int,
    transposed: bool = False,
    output_padding: Any = 0,
) -> Value:
    sides = weight.ndim - 2
    window = {"stride": stride, "padding": padding, "dilation": dilation}
    window |= {"output_padding": output_padding} if transposed else {}
    settings = {name: _per_axis(setting, sides) for name, setting in window.items()}
    op = g.convolve_transposed if transposed else g.convolve
    return _batched(
        g, x, sides, lambda x: op(x, weight, bias, groups=groups, name=g.layer, **settings)
    )


@rule("conv_transpose1d", "conv_transpose2d", "conv_transpose3d")
def _transposed_convolution(
    g: LayerGraph,
    x: Value,
    weight: Value,
    bias: Value | None,
    stride: list[int],
    padding: list[int],
    output_padding: list[int],
    groups: int,
    dilation: list[int],
) -> Value:
    return _convolution(g, x, weight, bias, stride, padding, dilation, groups, True, output_padding)


def _pool(op: str, sides: int, with_indices: bool = False) -> Rule:
    def pool(
        g: LayerGraph,
        x: Value,
        kernel_size: Any,
        stride: Any,
        padding: Any,
        ceil_mode: bool,
        dilation: Any = 1,
        count_include_pad: bool | None = None,
    ) -> Any:
        given = kernel_size, stride or kernel_size, padding
        window = [_per_axis(setting, sides) for setting in given]
        options = {"dilation": _per_axis(dilation, sides), "ceil_mode": ceil_mode}
        if count_include_pad is not None:
            options["count_include_pad"] = count_include_pad
        y = _batched(g, x, sides, lambda x: getattr(g, op)(x, *window, name=g.layer, **options))
        if not with_indices:
            return y
        return [y, _batched(g, x, sides, lambda x: g.max_pool_indices(x, *window, **options))]

    return pool


def _is_global(output_size: Any) -> bool:
    return all(isinstance(size, int) and size == 1 for size in output_size)


def _even_windows(x: Value, output_size: list[Extent]) -> list[int]:
    sides = fixed(x.shape[-len(output_size) :], "a side")
    pairs = list(zip(sides, fixed(output_size, "an output size"), strict=True))
    if any(side % size for side, size in pairs):
        raise UnsupportedError("sides that are no multiples of the output's")
    return [side // size for side, size in pairs]


@rule("adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d", "_adaptive_avg_pool2d")
def _adaptive_mean(g: LayerGraph, x: Value, output_size: list[Extent]) -> Any:
    sides, sizes = len(output_size), fixed(output_size, "an output size")
    if _is_global(sizes):
        means = _batched(g, x, sides, lambda x: g.global_avg_pool(x, name=g.layer))
        return g.reshape(means, [0] * means.ndim + sizes)
    if sides == 1:
        return g.squeeze(_adaptive_mean(g, g.unsqueeze(x, -2), [1, *sizes]), -2)
    if sides == 2:
        return _batched(g, x, 2, lambda x: g.adaptive_avg_pool2d(x, sizes, name=g.layer))
    return _pool("avg_pool3d", 3)(g, x, _even_windows(x, output_size), None, 0, False)


@rule("adaptive_max_pool1d", "adaptive_max_pool2d", "adaptive_max_pool3d")
def _adaptive_max(g: LayerGraph, x: Value, output_size: list[Extent]) -> Any:
    sides = len(output_size)
    if not _is_global(output_size):
        pool = _pool(f"max_pool{sides}d", sides, True)
        return pool(g, x, _even_windows(x, output_size), None, 0, False)
    flat, shape = g.flatten(x, -sides), [0] * (x.ndim - sides) + [1] * sides
    indices = g.argmax(flat, -1, True)
    return [g.reshape(g.gather(flat, -1, indices), shape, name=g.layer), g.reshape(indices, shape)]


def _resize(mode: str, **settings: Any) -> Rule:
    def resize(
        g: LayerGraph, x: Value, output_size: Any, scale_factors: Any, align_corners: bool = False
    ) -> Value:
        options = dict(settings)
        if align_corners:
            options["coordinate_transformation_mode"] = "align_corners"
        if output_size is not None:
            return g.dynamic_resize(x, g.vector(output_size), mode, name=g.layer, **options)
        if len(set(scale_factors)) == 1:
            return g.resize(x, None, scale_factors[0], mode, name=g.layer, **options)
        for axis, factor in enumerate(scale_factors, 2):
            x = g.resize(x, None, factor, mode, axes=[axis], **options)
        return x

    return resize


def _nearest(centre: float) -> Rule:
    """PyTorch finds each source in float32, which at a border may be one off the exact one."""

    def nearest(
        g: LayerGraph, x: Value, output_size: Any, scale_factors: Any, result_shape: list[Extent]
    ) -> Any:
        sides = [(g.extent(x, axis), result_shape[axis]) for axis in range(2, x.ndim)]
        factors = scale_factors or [
            new / old if isinstance(new, int) and isinstance(old, int) else math.nan
            for old, new in sides
        ]
        if all(isinstance(factor, int | float) and factor % 1 == 0 for factor in factors):
            return _resize("nearest")(g, x, None, factors)
        for axis, (old, new) in enumerate(sides, 2):
            fraction = (1 / factors[axis - 2], 1) if scale_factors else (old, new)
            step = g.div(*(g.to(n, "float32") for n in fraction))
            sources = g.to((g.to(g.arange(new), "float32") + centre) * step, "int64")
            x = g.take(x, g.minimum(sources, old - 1), axis)
        return x

    return nearest


for _sides, _linear in enumerate(["linear", "bilinear", "trilinear"], 1):
    rule(f"max_pool{_sides}d")(_pool(f"max_pool{_sides}d", _sides))
    rule(f"max_pool{_sides}d_with_indices")(_pool(f"max_pool{_sides}d", _sides, True))
    rule(f"avg_pool{_sides}d")(_pool(f"avg_pool{_sides}d", _sides))
    rule(f"upsample_{_linear}{_sides}d.vec")(_resize("linear"))
    rule(f"upsample_nearest{_sides}d.vec")(_nearest(0.0))
    rule(f"_upsample_nearest_exact{_sides}d.vec")(_nearest(0.5))
_ANTIALIAS = {"antialias": True, "exclude_outside": True, "cubic_coeff_a": -0.5}
rule("upsample_bicubic2d.vec")(_resize("cubic"))
rule("_upsample_bilinear2d_aa.vec")(_resize("linear", **_ANTIALIAS))
rule("_upsample_bicubic2d_aa.vec")(_resize("cubic", **_ANTIALIAS))


@rule("grid_sampler")
def _grid_sample(
    g: LayerGraph,
    x: Value,
    grid: Value,
    interpolation_mode: int,
    padding_mode: int,
    align_corners: bool,
) -> Value:
    mode = ("bilinear", "nearest", "bicubic")[interpolation_mode]
    padding = ("zeros", "border", "reflection")[padding_mode]
    return g.grid_sample(x, grid, mode, padding, align_corners=align_corners, name=g.layer)


@rule("pixel_shuffle")
def _pixel_shuffle(g: LayerGraph, x: Value, upscale_factor: int) -> Value:
    return _batched(g, x, 2, lambda x: g.pixel_shuffle(x, upscale_factor, name=g.layer))
