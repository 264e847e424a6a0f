"""The recipe of examples/python/resnet.py in PyTorch, in each form that could be the fastest."""

import itertools
import math
from collections import OrderedDict
from collections.abc import Mapping
from types import ModuleType

import numpy as np

from benchmarks.machine import import_torch

torch = import_torch()
nn, functional = torch.nn, torch.nn.functional

LAYOUTS = {"channels first": torch.contiguous_format, "channels last": torch.channels_last}
MODES = list(itertools.product(LAYOUTS, ("foreach", "fused")))


def conv_norm(inputs: int, outputs: int, pool: bool = False) -> nn.Module:
    return nn.Sequential(
        OrderedDict(
            conv=nn.Conv2d(inputs, outputs, 3, padding=1, bias=False),
            **({"pool": nn.MaxPool2d(2)} if pool else {}),
            norm=nn.BatchNorm2d(outputs),
        )
    )


class Stage(nn.Module):
    def __init__(self, inputs: int, outputs: int, pool: bool) -> None:
        super().__init__()
        self.widen = conv_norm(inputs, outputs, pool)
        self.first, self.second = conv_norm(outputs, outputs), conv_norm(outputs, outputs)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.widen(x).relu_()
        return self.second(self.first(x).relu_()).add_(x).relu_()


def resnet(widths: tuple[int, ...]) -> nn.Module:
    layers = OrderedDict(stem=conv_norm(1, widths[0], pool=True), relu=nn.ReLU(inplace=True))
    for stage, channels in enumerate(itertools.pairwise(widths), 1):
        layers[f"stage{stage}"] = Stage(*channels, pool=stage > 1)
    layers.update(pool=nn.AdaptiveAvgPool2d(1), flat=nn.Flatten(), head=nn.Linear(widths[-1], 10))
    return nn.Sequential(layers)


def crop_and_flip(images: torch.Tensor, shift: int) -> torch.Tensor:
    """A whole batch of uint8 (batch, side, side) in one gather, each image with its own draws."""
    count, side, _ = images.shape
    rows, columns = torch.randint(2 * shift + 1, (2, count, 1)) + torch.arange(side)
    columns = torch.where(torch.rand(count, 1) < 0.5, columns.flip(1), columns)
    places = rows[:, :, None] * (side + 2 * shift) + columns[:, None, :]
    padded = functional.pad(images, (shift,) * 4)
    return padded.flatten(1).gather(1, places.flatten(1)).view_as(images)


class Recipe:
    """`example` is the module whose settings it follows, and `steps` the schedule's length."""

    def __init__(
        self,
        example: ModuleType,
        weights: Mapping[str, np.ndarray],
        steps: int,
        mode: tuple[str, str],
    ) -> None:
        layout, update = mode
        self.example, self.layout = example, LAYOUTS[layout]
        self.network = resnet(example.WIDTHS).to(memory_format=self.layout)
        self.network.load_state_dict({name: torch.tensor(w) for name, w in weights.items()})
        self.weights = {name: self.network.state_dict()[name] for name in weights}
        self.average = {name: weight.clone() for name, weight in self.weights.items()}
        parameters = list(self.network.parameters())
        groups = [
            {"params": [p for p in parameters if p.ndim > 1]},
            {"params": [p for p in parameters if p.ndim == 1], "weight_decay": 0},
        ]
        self.optimizer = torch.optim.SGD(groups, **vars(example.OPTIMIZER), **{update: True})
        warmup = steps // 10

        def factor(step: int) -> float:
            if step < warmup:
                return (step + 1) / warmup
            return (1 + math.cos(math.pi * (step - warmup) / (steps - warmup))) / 2

        self.schedule = torch.optim.lr_scheduler.LambdaLR(self.optimizer, factor)

    def step(self, images: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        x = images[:, None].to(torch.float32, memory_format=self.layout).mul_(1 / 255)
        smoothing = self.example.SMOOTHING
        loss = functional.cross_entropy(self.network(x), labels, label_smoothing=smoothing)
        loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.schedule.step()
        average, weights = list(self.average.values()), list(self.weights.values())
        torch._foreach_lerp_(average, weights, 1 - self.example.EMA_DECAY)
        return loss

    def fit(self, images: torch.Tensor, labels: torch.Tensor) -> None:
        """One epoch."""
        for rows in torch.randperm(len(labels)).split(self.example.BATCH_SIZE):
            self.step(crop_and_flip(images.index_select(0, rows), self.example.SHIFT), labels[rows])
