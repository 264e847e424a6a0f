"""The layers that are measured, with their data."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

# One way to run a layer. It returns y, or the gradients of x, the weight and the bias.
Mode = Callable[[], object]


@dataclass(frozen=True)
class Layer:
    """A convolution with a bias, padded so that at stride 1 it keeps its size."""

    batch: int
    channels: int
    side: int
    kernel: int = 3
    axes: int = 2
    filters: int = 0  # 0 means as many as there are channels.
    stride: int = 1
    groups: int = 1

    def __str__(self) -> str:
        extras = [
            f"to {self.filters}" if self.filters else "",
            "x".join([str(self.kernel)] * self.axes) if (self.kernel, self.axes) != (3, 2) else "",
            f"stride {self.stride}" if self.stride > 1 else "",
            "depthwise" if self.groups == self.channels > 1 else "",
            f"{self.groups} groups" if 1 < self.groups < self.channels else "",
        ]
        return ", ".join([f"({self.batch}, {self.channels}, {self.side})", *filter(None, extras)])

    @property
    def padding(self) -> int:
        return self.kernel // 2

    @property
    def y_shape(self) -> tuple[int, ...]:
        side = (self.side + 2 * self.padding - self.kernel) // self.stride + 1
        return (self.batch, self.filters or self.channels, *[side] * self.axes)

    @property
    def gflop(self) -> float:
        """Of a direct convolution's forward pass."""
        return 2 * prod(self.y_shape) * self.weight[0].size / 1e9

    @cached_property
    def x(self) -> np.ndarray:
        return normal(self.batch, self.channels, *[self.side] * self.axes)

    @cached_property
    def weight(self) -> np.ndarray:
        taps = (self.channels // self.groups, *[self.kernel] * self.axes)
        return normal(self.y_shape[1], *taps) / np.float32(prod(taps) ** 0.5)

    @cached_property
    def bias(self) -> np.ndarray:
        return normal(self.y_shape[1])

    @cached_property
    def dy(self) -> np.ndarray:
        """The gradient of y's sum, which is the loss. Peers are given it ready-made."""
        return np.ones(self.y_shape, np.float32)


def normal(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def images() -> list[Layer]:
    singles = [(64, 224), (128, 112), (256, 56), (512, 28), (512, 14)]
    batched = [(64, 56), (128, 28), (256, 14), (512, 7)]
    return [Layer(1, *size) for size in singles] + [Layer(8, *size) for size in batched]


def unlisted_images() -> list[Layer]:
    """Sizes that no tile or vector divides, to show that the gains are not tuned to the others."""
    return [Layer(3, 48, 67, filters=80), Layer(2, 200, 35, filters=136), Layer(32, 32, 32)]


def signals() -> list[Layer]:
    return [Layer(8, 256, 1024, kernel=3, axes=1), Layer(8, 128, 2048, kernel=5, axes=1)]


def direct_layers() -> list[Layer]:
    """Those to which Winograd's algorithm does not apply."""
    return [
        # ResNet, VGG and MobileNet
        Layer(1, 3, 224, kernel=7, filters=64, stride=2),
        Layer(1, 3, 224, filters=64),
        Layer(1, 64, 56, filters=128, stride=2),
        Layer(8, 256, 14, filters=512, stride=2),
        Layer(1, 64, 56, kernel=1, filters=256),
        Layer(8, 1024, 14, kernel=1, filters=256),
        Layer(1, 256, 56, kernel=1, filters=512, stride=2),
        Layer(1, 128, 56, groups=128),
        Layer(8, 512, 14, groups=512),
        Layer(8, 96, 112, groups=96, stride=2),
        Layer(1, 3, 224, filters=32, stride=2),
        # EfficientNet, ConvNeXt, ResNeXt and ShuffleNet
        Layer(1, 240, 28, kernel=5, groups=240),
        Layer(1, 96, 56, kernel=7, groups=96),
        Layer(1, 128, 56, groups=32),
        Layer(1, 512, 14, groups=32),
        Layer(1, 240, 28, kernel=1, groups=3),
        # wav2vec2, HiFi-GAN and Conformer
        Layer(1, 1, 32000, kernel=10, axes=1, filters=512, stride=5),
        Layer(1, 512, 1600, axes=1, stride=2),
        Layer(1, 768, 100, kernel=128, axes=1, groups=16),
        Layer(1, 128, 2048, kernel=11, axes=1),
        Layer(1, 512, 500, kernel=31, axes=1, groups=512),
    ]
