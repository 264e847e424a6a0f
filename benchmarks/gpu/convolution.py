"""One convolutional layer on a GPU, in Headrace and in PyTorch, with the same arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import headrace as hr
from benchmarks.gpu.peer import TORCH_DEVICE
from benchmarks.gpu.setting import DEVICE, sized
from benchmarks.machine import import_torch

ROUND_FLOPS = sized(3e11, rehearsal=0)


@dataclass(frozen=True)
class Shape:
    batch: int
    channels: int
    side: int
    kernel: int = 3
    axes: int = 2
    filters: int = 0  # As many as there are channels, if left out.
    stride: int = 1
    groups: int = 1

    def __str__(self) -> str:
        words = [f"{self.axes}D {self.batch}x{self.channels}x{self.side}", f"kernel {self.kernel}"]
        words += [f"{self.filters} filters"] * (self.filters != 0)
        words += [f"stride {self.stride}"] * (self.stride != 1)
        words += [f"{self.groups} groups"] * (self.groups != 1)
        return ", ".join(words)

    @property
    def of_weight(self) -> tuple[int, ...]:
        filters = self.filters or self.channels
        return (filters, self.channels // self.groups, *[self.kernel] * self.axes)


class Layer:
    """With a bias, and with padding of half the kernel. Training is both passes of sum(y * dy)."""

    def __init__(self, shape: Shape) -> None:
        torch = import_torch()
        torch.manual_seed(0)
        self.shape = shape
        self.geometry = {
            "stride": shape.stride,
            "padding": shape.kernel // 2,
            "groups": shape.groups,
        }
        self.x = torch.randn(
            shape.batch, shape.channels, *[shape.side] * shape.axes, device=TORCH_DEVICE
        )
        self.weight = torch.randn(shape.of_weight, device=TORCH_DEVICE)
        self.bias = torch.randn(shape.of_weight[0], device=TORCH_DEVICE)
        self.dy = torch.randn_like(self.in_torch(training=False)()["y"])
        self.flops = 2 * self.dy.numel() * self.weight[0].numel()  # Of the direct forward pass.
        self.repeats = max(1, min(100, round(ROUND_FLOPS / self.flops)))

    def in_headrace(
        self, training: bool, algorithm: str = "auto", from_host: bool = False
    ) -> Callable[[], dict[str, hr.Tensor]]:
        g = hr.Graph()
        weight = g.parameter("weight", value=self.weight.cpu().numpy())
        bias = g.parameter("bias", value=self.bias.cpu().numpy())
        x = g.input("x", tuple(self.x.shape))
        y = g.convolve(x, weight, bias, algorithm=algorithm, **self.geometry)
        g.output("y", y)
        g.output("score", g.sum(y * g.input("dy", tuple(self.dy.shape))))
        model = hr.Model(g, DEVICE)
        inputs = {
            "x": hr.from_dlpack(self.x).to("cpu" if from_host else DEVICE),
            "dy": hr.from_dlpack(self.dy).to(DEVICE),
        }
        same_weight = {"weight": hr.from_dlpack(self.weight).to(DEVICE)}

        def train() -> dict[str, hr.Tensor]:
            # Filters that are written are transformed again, as after an optimizer's step.
            model.load_parameters(same_weight, strict=False)
            return model.gradients(inputs, "score", ["x", "weight", "bias"])

        return train if training else lambda: model.run(inputs, ["y"])

    def in_torch(self, training: bool, channels_last: bool = False) -> Callable[[], dict[str, Any]]:
        torch = import_torch()
        convolve = getattr(torch.nn.functional, f"conv{self.shape.axes}d")

        def laid_out(tensor: Any) -> Any:
            return tensor.contiguous(memory_format=torch.channels_last) if channels_last else tensor

        given = {"x": laid_out(self.x), "weight": laid_out(self.weight), "bias": self.bias}
        operands = [tensor.detach().requires_grad_(training) for tensor in given.values()]
        if not training:
            return lambda: {"y": convolve(*operands, **self.geometry)}
        dy = laid_out(self.dy)

        def train() -> dict[str, Any]:
            score = (convolve(*operands, **self.geometry) * dy).sum()
            return dict(zip(given, torch.autograd.grad(score, operands), strict=True))

        return train
