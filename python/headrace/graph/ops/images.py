# Generated from the op registry, core/graph/ops, by `make ops`. Do not edit.

from __future__ import annotations

from ..._arguments import ShapeLike, int64s
from .. import convert
from ..builder import Builder
from ..convert import Integers, given, given_lists
from ..value import Operand, Value


class Images(Builder):
    __slots__ = ()

    def dynamic_resize(
        self,
        x: Operand,
        size: Integers,
        mode: str = "nearest",
        *,
        scales: Operand | None = None,
        roi: Operand | None = None,
        extrapolation_value: float = 0.0,
        axes: ShapeLike | None = None,
        coordinate_transformation_mode: str = "half_pixel",
        nearest_mode: str = "round_prefer_floor",
        cubic_coeff_a: float = -0.75,
        exclude_outside: bool = False,
        antialias: bool = False,
        keep_aspect_ratio_policy: str = "stretch",
        name: str | None = None,
    ) -> Value:
        """`resize`, to a size that comes from shapes, or of a part of `x`.

        `scales` and `roi` have no gradient.

        Args:
            mode: One of "nearest", "linear" or "cubic".
            scales: The scale of each of `axes`, if `size` is their extents times these, rounded
                down.
            roi: A part of `x` to resize: where it starts on each of `axes`, and then where it ends.
                The first element is at 0, and the last at 1.
            extrapolation_value: Of what `roi` puts outside `x`.
            axes: By default, all those after the channels.
            coordinate_transformation_mode: Where the outputs lie among the inputs. One of
                "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners" or
                "asymmetric".
            nearest_mode: One of "round_prefer_floor", "round_prefer_ceil", "floor" or "ceil".
            exclude_outside: Leaves out what lies beyond the edge, instead of repeating the edge.
            antialias: Widens the filter by as much as an axis shrinks.
            keep_aspect_ratio_policy: The last two scale all the axes alike, to fit within `size` or
                to cover it. One of "stretch", "not_larger" or "not_smaller".
        """
        return self._apply(
            "dynamic_resize",
            [x, convert.integers(size), scales, roi],
            name,
            extrapolation_value=extrapolation_value,
            mode=mode,
            coordinate_transformation_mode=coordinate_transformation_mode,
            nearest_mode=nearest_mode,
            cubic_coeff_a=cubic_coeff_a,
            exclude_outside=exclude_outside,
            antialias=antialias,
            keep_aspect_ratio_policy=keep_aspect_ratio_policy,
            **given_lists(axes=axes),
        )

    def grid_sample(
        self,
        x: Operand,
        grid: Operand,
        mode: str = "bilinear",
        padding_mode: str = "zeros",
        *,
        align_corners: bool = False,
        name: str | None = None,
    ) -> Value:
        """Samples `x` at the points of `grid`, by interpolation.

        For images, `x` is (batch, channels, height, width), `grid` is (batch, rows, columns, 2),
        and the result is (batch, channels, rows, columns). A point gives its place along the width
        first, and runs from -1 to 1 across `x`. Signals and volumes have one or three numbers for a
        point.

        Args:
            mode: One of "bilinear", "nearest" or "bicubic".
            padding_mode: What lies outside `x`. One of "zeros", "border" or "reflection".
            align_corners: Puts -1 and 1 at the centres of the outermost pixels, not at their edges.
        """
        return self._apply(
            "grid_sample",
            [x, grid],
            name,
            mode=mode,
            padding_mode=padding_mode,
            align_corners=align_corners,
        )

    def pixel_shuffle(
        self, x: Operand, upscale_factor: int, *, mode: str = "CRD", name: str | None = None
    ) -> Value:
        """Turns (batch, channels * r * r, height, width) into (batch, channels, height * r,
        width * r), where r is `upscale_factor`. It takes any dtype.

        Args:
            mode: The channels that make one block are neighbours in "CRD", as in PyTorch. In "DCR",
                those that make one pixel are, as in TensorFlow. One of "CRD" or "DCR".
        """
        return self._apply("pixel_shuffle", [x], name, upscale_factor=upscale_factor, mode=mode)

    def pixel_unshuffle(
        self, x: Operand, downscale_factor: int, *, mode: str = "CRD", name: str | None = None
    ) -> Value:
        """The inverse of `pixel_shuffle`.

        Args:
            mode: The channels that make one block are neighbours in "CRD", as in PyTorch. In "DCR",
                those that make one pixel are, as in TensorFlow. One of "CRD" or "DCR".
        """
        return self._apply(
            "pixel_unshuffle", [x], name, downscale_factor=downscale_factor, mode=mode
        )

    def resize(
        self,
        x: Operand,
        size: ShapeLike | None = None,
        scale_factor: float | None = None,
        mode: str = "nearest",
        *,
        axes: ShapeLike | None = None,
        coordinate_transformation_mode: str = "half_pixel",
        nearest_mode: str = "round_prefer_floor",
        cubic_coeff_a: float = -0.75,
        exclude_outside: bool = False,
        antialias: bool = False,
        keep_aspect_ratio_policy: str = "stretch",
        name: str | None = None,
    ) -> Value:
        """Resizes signals, images or volumes by interpolation, as ONNX's Resize does. See
        docs/reference/ops.md#resize.

        Args:
            size: The new extent of each of `axes`, or of them all.
            scale_factor: In place of `size`. The new extents are rounded down.
            mode: One of "nearest", "linear" or "cubic".
            axes: By default, all those after the channels.
            coordinate_transformation_mode: Where the outputs lie among the inputs. One of
                "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners" or
                "asymmetric".
            nearest_mode: One of "round_prefer_floor", "round_prefer_ceil", "floor" or "ceil".
            exclude_outside: Leaves out what lies beyond the edge, instead of repeating the edge.
            antialias: Widens the filter by as much as an axis shrinks.
            keep_aspect_ratio_policy: The last two scale all the axes alike, to fit within `size` or
                to cover it. One of "stretch", "not_larger" or "not_smaller".
        """
        return self._apply(
            "resize",
            [x],
            name,
            mode=mode,
            coordinate_transformation_mode=coordinate_transformation_mode,
            nearest_mode=nearest_mode,
            cubic_coeff_a=cubic_coeff_a,
            exclude_outside=exclude_outside,
            antialias=antialias,
            keep_aspect_ratio_policy=keep_aspect_ratio_policy,
            **given(scale_factor=scale_factor),
            **given_lists(size=size, axes=axes),
        )

    def roi_align(
        self,
        x: Operand,
        boxes: Operand,
        batch_indices: Operand,
        output_size: ShapeLike,
        *,
        spatial_scale: float = 1.0,
        sampling_ratio: int = -1,
        aligned: bool = False,
        name: str | None = None,
    ) -> Value:
        """Cuts boxes out of images, each as a grid of `output_size` bins, as torchvision does.

        A bin is the mean of bilinear samples. The result is (boxes, channels, rows, columns), and
        only `x` has a gradient.

        Args:
            boxes: (boxes, 4): the left, top, right and bottom of each.
            batch_indices: (boxes): the image that each is in.
            output_size: One number, or one for each axis.
            spatial_scale: Takes the boxes' coordinates to pixels of `x`.
            sampling_ratio: The samples along each side of a bin, up to 4096. Unless it is positive,
                there is one for each pixel that the bin spans.
            aligned: Puts the centre of the first pixel at 0.5, instead of at 0.
        """
        return self._apply(
            "roi_align",
            [x, boxes, batch_indices],
            name,
            output_size=int64s(output_size, "output_size"),
            spatial_scale=spatial_scale,
            sampling_ratio=sampling_ratio,
            aligned=aligned,
        )
