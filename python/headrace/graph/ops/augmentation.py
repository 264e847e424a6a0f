# Generated from the op registry, core/graph/ops, by `make ops`. Do not edit.

from __future__ import annotations

from collections.abc import Sequence

from ..._arguments import ShapeLike, int64s
from .. import convert
from ..builder import Builder
from ..convert import given, given_lists
from ..value import Operand, Value


class Augmentation(Builder):
    __slots__ = ()

    def mixup(
        self,
        x: Operand,
        labels: Operand | None = None,
        num_classes: int | None = None,
        alpha: float = 1.0,
        *,
        seed: int | None = None,
        name: str | None = None,
    ) -> tuple[Value, Value]:
        """In training, blends each row of `x`, and its label, with the row before it. Gives
        `mixed, probabilities`.

        Both results are float32. Outside training they are `x` and the one-hot labels. See
        docs/guides/augmentation.md.

        Args:
            x: (batch, ...), of float32 or uint8.
            labels: Class numbers of shape (batch,), or probabilities of shape (batch, classes).
                Without them, the second result is each row's own share, of shape (batch,).
            num_classes: Class numbers need it.
            alpha: A row's own share is drawn from Beta(alpha, alpha).
            seed: Layers of this op with equal seeds draw the same numbers in a step, as an image
                and its mask need. Without one, a layer draws for itself.
        """
        mixed, probabilities = self._apply_many(
            2, "mixup", [x, labels], name, alpha=alpha, **given(num_classes=num_classes, seed=seed)
        )
        return mixed, probabilities

    def random_crop(
        self,
        x: Operand,
        size: ShapeLike,
        padding: ShapeLike | None = None,
        pad_if_needed: bool = False,
        fill: float = 0.0,
        padding_mode: str = "constant",
        *,
        seed: int | None = None,
        name: str | None = None,
    ) -> Value:
        """In training, pads each image and crops it at a random place. It takes any dtype.

        Outside training it is the centre crop. See docs/guides/augmentation.md.

        Args:
            x: (batch, ..., height, width).
            size: The result's height and width. One number, or one for each axis.
            padding: One number for all sides, (left and right, top and bottom), or (left, top,
                right, bottom).
            pad_if_needed: Pads an image that is too small, on both sides.
            fill: What "constant" pads with.
            padding_mode: One of "constant", "edge", "reflect" or "symmetric".
            seed: Layers of this op with equal seeds draw the same numbers in a step, as an image
                and its mask need. Without one, a layer draws for itself.
        """
        return self._apply(
            "random_crop",
            [x],
            name,
            size=int64s(size, "size"),
            pad_if_needed=pad_if_needed,
            fill=fill,
            padding_mode=padding_mode,
            **given(seed=seed),
            **given_lists(padding=padding),
        )

    def random_erasing(
        self,
        x: Operand,
        p: float = 0.5,
        scale: Sequence[float] = (0.02, 0.33),
        ratio: Sequence[float] = (0.3, 3.3),
        value: Operand | None = None,
        *,
        seed: int | None = None,
        name: str | None = None,
    ) -> Value:
        """In training, sets a random rectangle of each image to `value`, with probability `p`.
        See docs/guides/augmentation.md.

        Args:
            x: (batch, ..., height, width), of any dtype.
            scale: The range of the rectangle's share of the area.
            ratio: The range of its height over its width.
            value: One number, one for each channel, or values that broadcast to `x`. By default, 0.
            seed: Layers of this op with equal seeds draw the same numbers in a step, as an image
                and its mask need. Without one, a layer draws for itself.
        """
        min_scale, max_scale = convert.parts(scale, ("min", "max"), "random_erasing's scale")
        min_ratio, max_ratio = convert.parts(ratio, ("min", "max"), "random_erasing's ratio")
        return self._apply(
            "random_erasing",
            [x, value],
            name,
            p=p,
            min_scale=min_scale,
            max_scale=max_scale,
            min_ratio=min_ratio,
            max_ratio=max_ratio,
            **given(seed=seed),
        )

    def random_flip(
        self,
        x: Operand,
        p: float = 0.5,
        direction: str = "horizontal",
        *,
        seed: int | None = None,
        name: str | None = None,
    ) -> Value:
        """In training, mirrors each image with probability `p`. See docs/guides/augmentation.md.

        Args:
            x: (batch, ..., height, width), of any dtype.
            direction: One of "horizontal" or "vertical".
            seed: Layers of this op with equal seeds draw the same numbers in a step, as an image
                and its mask need. Without one, a layer draws for itself.
        """
        return self._apply("random_flip", [x], name, p=p, direction=direction, **given(seed=seed))

    def random_resized_crop(
        self,
        x: Operand,
        size: ShapeLike,
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (0.75, 1.3333333333333333),
        interpolation: str = "bilinear",
        antialias: bool = True,
        *,
        seed: int | None = None,
        name: str | None = None,
    ) -> Value:
        """In training, crops a random part of each image and resizes that to `size`.

        Outside training it resizes the whole image. It takes float32 and uint8, and with a nearest
        `interpolation` any dtype. See docs/guides/augmentation.md.

        Args:
            x: (batch, ..., height, width).
            size: The result's height and width. One number, or one for each axis.
            scale: The range of the part's share of the area.
            ratio: The range of its width over its height.
            interpolation: One of "bilinear", "bicubic", "nearest" or "nearest-exact".
            antialias: Widens the filter by as much as an axis shrinks.
            seed: Layers of this op with equal seeds draw the same numbers in a step, as an image
                and its mask need. Without one, a layer draws for itself.
        """
        min_scale, max_scale = convert.parts(scale, ("min", "max"), "random_resized_crop's scale")
        min_ratio, max_ratio = convert.parts(ratio, ("min", "max"), "random_resized_crop's ratio")
        return self._apply(
            "random_resized_crop",
            [x],
            name,
            size=int64s(size, "size"),
            min_scale=min_scale,
            max_scale=max_scale,
            min_ratio=min_ratio,
            max_ratio=max_ratio,
            interpolation=interpolation,
            antialias=antialias,
            **given(seed=seed),
        )
