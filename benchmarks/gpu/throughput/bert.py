"""BERT-base as a classifier of unpadded sentences, without dropout or segment embeddings."""

import torch
import torch.nn.functional as F
from torch import nn

import headrace as hr
from benchmarks.gpu.setting import sized

LAYERS, WIDTH, HEADS = sized((12, 768, 12), rehearsal=(1, 8, 2))
WORDS, POSITIONS = sized((30_522, 512), rehearsal=(20, 8))
CLASSES = 16


def block(g: hr.Graph, x: hr.Value) -> hr.Value:
    parts = g.split(g.dense(x, 3 * WIDTH, name="qkv"), axis=2, parts=3)
    heads = (g.transpose(g.reshape(part, (0, 0, HEADS, -1)), (0, 2, 1, 3)) for part in parts)
    seen = g.flatten(g.transpose(g.attention(*heads), (0, 2, 1, 3)), 2)
    x = g.layer_norm(x + g.dense(seen, WIDTH, name="out"), name="norm1")
    hidden = g.dense(x, 4 * WIDTH, "gelu", name="up")
    return g.layer_norm(x + g.dense(hidden, WIDTH, name="down"), name="norm2")


def logits(g: hr.Graph, tokens: hr.Value, length: int) -> hr.Value:
    positions = g.parameter("positions", (POSITIONS, WIDTH))[:length]
    x = g.layer_norm(g.embedding(tokens, WORDS, WIDTH, name="words") + positions, name="norm")
    for layer in range(LAYERS):
        with g.scope(f"blocks.{layer}"):
            x = block(g, x)
    return g.dense(g.dense(x[:, 0], WIDTH, "tanh", name="pooler"), CLASSES, name="head")


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        parts = self.qkv(x).split(WIDTH, 2)
        heads = [part.unflatten(2, (HEADS, -1)).transpose(1, 2) for part in parts]
        seen = F.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)
        x = self.norm1(x + self.out(seen))
        return self.norm2(x + self.down(F.gelu(self.up(x))))


class Bert(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.words, self.norm = nn.Embedding(WORDS, WIDTH), nn.LayerNorm(WIDTH)
        self.positions = nn.Parameter(torch.empty(POSITIONS, WIDTH))
        self.blocks = nn.Sequential(*(Block() for _ in range(LAYERS)))
        self.pooler, self.head = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, CLASSES)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        x = self.blocks(self.norm(self.words(tokens) + self.positions[: tokens.shape[1]]))
        return self.head(self.pooler(x[:, 0]).tanh())
