"""The model library's networks in PyTorch, with torchvision's parameter names."""

from collections import OrderedDict

import torch
from torch import nn


def named(**modules: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(modules))


def plain(features: list[nn.Module], side: int, classifier: list[nn.Module]) -> nn.Module:
    return named(
        features=nn.Sequential(*features),
        avgpool=nn.AdaptiveAvgPool2d(side),
        flatten=nn.Flatten(),
        classifier=nn.Sequential(*classifier),
    )


def alexnet(classes: int) -> nn.Module:
    features = [
        *(nn.Conv2d(3, 64, 11, 4, 2), nn.ReLU(), nn.MaxPool2d(3, 2)),
        *(nn.Conv2d(64, 192, 5, 1, 2), nn.ReLU(), nn.MaxPool2d(3, 2)),
        *(nn.Conv2d(192, 384, 3, 1, 1), nn.ReLU()),
        *(nn.Conv2d(384, 256, 3, 1, 1), nn.ReLU()),
        *(nn.Conv2d(256, 256, 3, 1, 1), nn.ReLU(), nn.MaxPool2d(3, 2)),
    ]
    classifier = [
        *(nn.Dropout(), nn.Linear(256 * 6 * 6, 4096), nn.ReLU()),
        *(nn.Dropout(), nn.Linear(4096, 4096), nn.ReLU()),
        nn.Linear(4096, classes),
    ]
    return plain(features, 6, classifier)


def vgg16(classes: int) -> nn.Module:
    features: list[nn.Module] = []
    channels = 3
    for stage in [64] * 2, [128] * 2, [256] * 3, [512] * 3, [512] * 3:
        for width in stage:
            features += [nn.Conv2d(channels, width, 3, 1, 1), nn.ReLU()]
            channels = width
        features.append(nn.MaxPool2d(2))
    classifier = [
        *(nn.Linear(512 * 7 * 7, 4096), nn.ReLU(), nn.Dropout()),
        *(nn.Linear(4096, 4096), nn.ReLU(), nn.Dropout()),
        nn.Linear(4096, classes),
    ]
    return plain(features, 7, classifier)


def convolution(inputs: int, outputs: int, side: int, stride: int = 1) -> nn.Module:
    return nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False)


class Residual(nn.Module):
    """`layers` gives each convolution's filters, side and stride."""

    def __init__(self, inputs: int, layers: list[tuple[int, int, int]]) -> None:
        super().__init__()
        self.depth, self.outputs = len(layers), inputs
        for number, (filters, side, stride) in enumerate(layers, 1):
            self.add_module(f"conv{number}", convolution(self.outputs, filters, side, stride))
            self.add_module(f"bn{number}", nn.BatchNorm2d(filters))
            self.outputs = filters
        stride = max(stride for _, _, stride in layers)
        self.downsample = nn.Sequential()
        if stride != 1 or inputs != self.outputs:
            self.downsample.append(convolution(inputs, self.outputs, 1, stride))
            self.downsample.append(nn.BatchNorm2d(self.outputs))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = x
        for number in range(1, self.depth + 1):
            y = getattr(self, f"conv{number}")(y if number == 1 else y.relu())
            y = getattr(self, f"bn{number}")(y)
        return (y + self.downsample(x)).relu()


def resnet(depths: list[int], bottleneck: bool, classes: int) -> nn.Module:
    stages, channels = {}, 64
    for stage, depth in enumerate(depths):
        blocks, width = [], 64 * 2**stage
        for stride in [2 if stage else 1] + [1] * (depth - 1):
            narrow = [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
            basic = [(width, 3, stride), (width, 3, 1)]
            blocks.append(Residual(channels, narrow if bottleneck else basic))
            channels = blocks[-1].outputs
        stages[f"layer{stage + 1}"] = nn.Sequential(*blocks)
    return named(
        conv1=convolution(3, 64, 7, 2),
        bn1=nn.BatchNorm2d(64),
        relu=nn.ReLU(),
        maxpool=nn.MaxPool2d(3, 2, 1),
        **stages,
        avgpool=nn.AdaptiveAvgPool2d(1),
        flatten=nn.Flatten(),
        fc=nn.Linear(channels, classes),
    )


NETWORKS = {
    "alexnet": alexnet,
    "vgg16": vgg16,
    "resnet18": lambda classes: resnet([2, 2, 2, 2], False, classes),
    "resnet50": lambda classes: resnet([3, 4, 6, 3], True, classes),
}


def create(name: str, classes: int = 1000) -> nn.Module:
    """In evaluation mode, with random weights under which every layer shows in the logits."""
    torch.manual_seed(0)
    network = NETWORKS[name](classes)
    for module in network.modules():
        if isinstance(module, nn.Conv2d):
            nn.init.kaiming_uniform_(module.weight)
        elif isinstance(module, nn.BatchNorm2d):
            nn.init.uniform_(module.weight, 0.5, 1)
            nn.init.uniform_(module.running_var, 0.5, 1.5)
            nn.init.uniform_(module.bias, -0.2, 0.2)
            nn.init.uniform_(module.running_mean, -0.2, 0.2)
    return network.eval().requires_grad_(False)
