"""A profile of an imported network tells its blocks and kinds, whichever exporter wrote it."""

import numpy as np
import pytest
import torch
from torch import nn

import headrace as hr

pytestmark = pytest.mark.filterwarnings("ignore")


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(8)
        self.mix = nn.Conv1d(8, 8, 3, padding=1, groups=4)
        self.out = nn.Linear(8, 8)

    def forward(self, x):
        return x + self.out(self.mix(self.norm(x).transpose(1, 2)).transpose(1, 2).relu())


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(11, 8)
        self.blocks = nn.ModuleList([Block(), Block()])
        self.head = nn.Linear(8, 3)

    def forward(self, tokens):
        x = self.words(tokens)
        for block in self.blocks:
            x = block(x)
        return self.head(x)


@pytest.mark.parametrize("dynamo", [True, False])
def test_blocks_are_the_modules(dynamo, tmp_path):
    module, tokens = Network().eval(), torch.zeros((2, 5), dtype=torch.int64)
    for parameter in module.parameters():
        nn.init.normal_(parameter)  # Equal ones would be merged.
    path = tmp_path / "network.onnx"
    torch.onnx.export(module, (tokens,), path, input_names=["tokens"], dynamo=dynamo)
    imported = hr.load(path)
    parts = {"words": module.words, **dict(module.blocks.named_children()), "head": module.head}
    expected = [
        (f"blocks.{name}" if name.isdigit() else name, sum(map(torch.numel, part.parameters())))
        for name, part in parts.items()
    ]

    def blocks_of(model):
        profile = model.profile({"tokens": np.zeros((2, 5), np.int64)}, repeats=1)
        kinds = {kind.kind for kind in profile.kinds}
        assert {"embedding", "normalization", "convolution", "fully connected"} <= kinds
        return [(block.name.lstrip("/"), block.parameters) for block in profile.blocks]

    assert blocks_of(imported) == blocks_of(hr.load(imported.to_bytes("safetensors"))) == expected
