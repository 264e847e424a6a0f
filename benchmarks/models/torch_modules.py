"""PyTorch modules of nine common families, as users write them, each with a batch and a loss."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import headrace as hr


@dataclass
class Task:
    module: nn.Module
    inputs: dict[str, Tensor]
    target: Tensor
    """Class numbers for a cross entropy, or floats for a mean squared error."""
    dynamic: dict[str, dict[int, str]] = field(default_factory=dict)
    output: str = "output"
    class_axis: int = -1

    def convert(self) -> hr.Model:
        return hr.from_torch(self.module, self.inputs, dynamic=self.dynamic)

    def with_loss(self, model: hr.Model) -> hr.Model:
        g = hr.Graph()
        inputs = {x.name: g.input(x.name, x.shape, x.dtype) for x in model.inputs()}
        y = g.include(model, inputs, [self.output])[self.output]
        axes = [f"target_{axis}" for axis in range(self.target.ndim)]
        target = g.input("target", axes, self.target.numpy().dtype)
        g.output(self.output, y)
        if self.target.is_floating_point():
            g.output("loss", g.mse_loss(y, target))
        else:
            g.output("loss", g.cross_entropy(y, target, axis=self.class_axis))
        return hr.Model(g, model.device)

    def result(self, module: Callable[..., Any]) -> Tensor:
        y = module(*self.inputs.values())
        return y if isinstance(y, Tensor) else y[self.output]

    def loss(self, module: Callable[..., Any]) -> Tensor:
        y = self.result(module)
        if self.target.is_floating_point():
            return F.mse_loss(y, self.target)
        if self.class_axis == 1:
            return F.cross_entropy(y, self.target)
        return F.cross_entropy(y.flatten(0, -2), self.target.flatten())


def conv_norm(inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


class BasicBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.first = conv_norm(inputs, outputs, 3, stride)
        self.second = conv_norm(outputs, outputs, 3)
        self.relu = nn.ReLU(inplace=True)
        self.shortcut = conv_norm(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        y = self.second(self.relu(self.first(x)))
        y += self.shortcut(x)
        return self.relu(y)


class InvertedResidual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, expansion: int) -> None:
        super().__init__()
        hidden = inputs * expansion
        expand = [conv_norm(inputs, hidden, 1), nn.ReLU6(inplace=True)] if expansion > 1 else []
        depthwise = [conv_norm(hidden, hidden, 3, stride, hidden), nn.ReLU6(inplace=True)]
        self.layers = nn.Sequential(*expand, *depthwise, conv_norm(hidden, outputs, 1))
        self.skips = stride == 1 and inputs == outputs

    def forward(self, x: Tensor) -> Tensor:
        return x + self.layers(x) if self.skips else self.layers(x)


class Classifier(nn.Module):
    def __init__(self, features: list[nn.Module], width: int, dropout: float) -> None:
        super().__init__()
        self.features = nn.Sequential(*features)
        self.pool = nn.AdaptiveAvgPool2d(1)
        self.head = nn.Sequential(nn.Dropout(dropout), nn.Linear(width, 10))

    def forward(self, x: Tensor) -> Tensor:
        return self.head(torch.flatten(self.pool(self.features(x)), 1))


class UNet(nn.Module):
    def __init__(self, widths: list[int], classes: int, dropout: float) -> None:
        super().__init__()

        def twice(inputs: int, outputs: int) -> nn.Module:
            first, second = conv_norm(inputs, outputs, 3), conv_norm(outputs, outputs, 3)
            return nn.Sequential(first, nn.ReLU(inplace=True), second, nn.ReLU(inplace=True))

        self.down = nn.ModuleList(map(twice, [3, *widths], widths))
        self.drop = nn.Dropout2d(dropout)
        self.up = nn.ModuleList(nn.ConvTranspose2d(2 * w, w, 2, 2) for w in widths[-2::-1])
        self.merge = nn.ModuleList(twice(2 * w, w) for w in widths[-2::-1])
        self.head = nn.Conv2d(widths[0], classes, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = [self.down[0](x)]
        for stage in self.down[1:]:
            skips.append(stage(F.max_pool2d(skips[-1], 2)))
        x = self.drop(skips.pop())
        for up, merge in zip(self.up, self.merge, strict=True):
            x = merge(torch.cat([skips.pop(), up(x)], dim=1))
        return self.head(x)


class Tagger(nn.Module):
    def __init__(self, words: int, width: int, tags: int, dropout: float) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, width, padding_idx=0)
        self.lstm = nn.LSTM(width, width, 2, batch_first=True, dropout=dropout, bidirectional=True)
        self.head = nn.Linear(2 * width, tags)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.head(self.lstm(self.embedding(tokens))[0])


class Forecaster(nn.Module):
    def __init__(self, series: int, width: int, horizon: int, dropout: float) -> None:
        super().__init__()
        self.gru = nn.GRU(series, width, 2, batch_first=True, dropout=dropout)
        self.head = nn.Linear(width, horizon)

    def forward(self, past: Tensor) -> Tensor:
        start = past.new_zeros(2, past.size(0), self.gru.hidden_size)
        return self.head(self.gru(past, start)[0][:, -1])


# Each of these takes the rate of dropout, and whether to be small enough for a test.

BATCH = {0: "batch"}
TEXT = {0: "batch", 1: "length"}


def mlp(dropout: float, small: bool) -> Task:
    batch, width = (8, 24) if small else (128, 512)
    layers = [nn.Flatten(), nn.Linear(784, width), nn.ReLU(), nn.Dropout(dropout)]
    layers += [nn.Linear(width, width), nn.ReLU(), nn.Dropout(dropout), nn.Linear(width, 10)]
    x, label = torch.randn(batch, 1, 28, 28), torch.randint(10, (batch,))
    return Task(nn.Sequential(*layers), {"x": x}, label, {"x": BATCH})


def images(features: list[nn.Module], width: int, dropout: float, batch: int, side: int) -> Task:
    x, label = torch.randn(batch, 3, side, side), torch.randint(10, (batch,))
    return Task(Classifier(features, width, dropout), {"x": x}, label, {"x": BATCH})


def resnet(dropout: float, small: bool) -> Task:
    """ResNet-18."""
    widths = [8, 16] if small else [64, 128, 256, 512]
    layers = [conv_norm(3, widths[0], 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
    for inputs, outputs in zip([widths[0], *widths], widths, strict=False):
        layers += [BasicBlock(inputs, outputs, outputs // inputs), BasicBlock(outputs, outputs, 1)]
    return images(layers, widths[-1], dropout, *((8, 32) if small else (16, 128)))


def mobilenet(dropout: float, small: bool) -> Task:
    """MobileNetV2. A stage is its expansion, channels, blocks and stride."""
    stages = [(1, 16, 1, 1), (6, 24, 2, 2)]
    if not small:
        stages += [(6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)]
    layers, inputs, width = [conv_norm(3, 32, 3, 2), nn.ReLU6(inplace=True)], 32, 4 * stages[-1][1]
    for expansion, outputs, blocks, stride in stages:
        for block in range(blocks):
            layers.append(InvertedResidual(inputs, outputs, 1 if block else stride, expansion))
            inputs = outputs
    layers += [conv_norm(inputs, width, 1), nn.ReLU6(inplace=True)]
    return images(layers, width, dropout, *((8, 16) if small else (16, 128)))


def unet(dropout: float, small: bool) -> Task:
    widths, batch, side = ([4, 8, 16], 4, 16) if small else ([32, 64, 128, 256], 4, 96)
    x, mask = torch.randn(batch, 3, side, side), torch.randint(4, (batch, side, side))
    dynamic = {"x": {0: "batch", 2: "height", 3: "width"}}
    return Task(UNet(widths, 4, dropout), {"x": x}, mask, dynamic, class_axis=1)


def tagger(dropout: float, small: bool) -> Task:
    words, width, shape = (20, 12, (4, 7)) if small else (10_000, 128, (32, 40))
    module, tokens = Tagger(words, width, 17, dropout), torch.randint(words, shape)
    return Task(module, {"tokens": tokens}, torch.randint(17, shape), {"tokens": TEXT})


def forecaster(dropout: float, small: bool) -> Task:
    width, batch, steps = (12, 4, 9) if small else (128, 64, 96)
    past, future = torch.randn(batch, steps, 7), torch.randn(batch, 24)
    return Task(Forecaster(7, width, 24, dropout), {"past": past}, future, {"past": TEXT})


def encoder(dropout: float, small: bool) -> Task:
    width, layers, shape = (16, 2, (3, 7)) if small else (256, 4, (8, 128))
    layer = nn.TransformerEncoderLayer(width, 4, 4 * width, dropout, batch_first=True)
    x = torch.randn(*shape, width)
    return Task(nn.TransformerEncoder(layer, layers), {"x": x}, torch.randn_like(x), {"x": TEXT})


def bert(dropout: float, small: bool) -> Task:
    """BERT-Mini, as a classifier of padded sentences."""
    from transformers import BertConfig, BertForSequenceClassification

    words, width, layers, shape = (30, 16, 2, (3, 7)) if small else (30_522, 256, 4, (8, 128))
    rates = {"hidden_dropout_prob": dropout, "attention_probs_dropout_prob": dropout}
    sizes = {"hidden_size": width, "num_hidden_layers": layers, "intermediate_size": 4 * width}
    config = BertConfig(vocab_size=words, num_attention_heads=4, **sizes, **rates)
    lengths = torch.linspace(shape[1], shape[1] // 2, shape[0]).long()
    mask = (torch.arange(shape[1]) < lengths[:, None]).long()
    inputs = {"input_ids": torch.randint(words, shape) * mask, "attention_mask": mask}
    module, label = BertForSequenceClassification(config), torch.randint(2, shape[:1])
    return Task(module, inputs, label, dict.fromkeys(inputs, TEXT), "logits")


def gpt2(dropout: float, small: bool) -> Task:
    from transformers import GPT2Config, GPT2LMHeadModel

    words, width, layers, shape = (30, 16, 2, (3, 7)) if small else (8192, 256, 4, (8, 128))
    rates = dict.fromkeys(["resid_pdrop", "embd_pdrop", "attn_pdrop"], dropout)
    sizes = {"vocab_size": words, "n_embd": width, "n_layer": layers, "n_head": 4}
    config = GPT2Config(**sizes, **rates, bos_token_id=0, eos_token_id=0)
    tokens = torch.randint(words, shape)
    inputs, dynamic = {"input_ids": tokens}, {"input_ids": TEXT}
    return Task(GPT2LMHeadModel(config), inputs, tokens.roll(-1, 1), dynamic, "logits")


TASKS: dict[str, Callable[[float, bool], Task]] = {
    "MLP": mlp,
    "ResNet-18": resnet,
    "MobileNetV2": mobilenet,
    "U-Net": unet,
    "LSTM tagger": tagger,
    "GRU forecaster": forecaster,
    "TransformerEncoder": encoder,
    "BERT": bert,
    "GPT-2": gpt2,
}
