"""Transformers to train, each with a twin in PyTorch that starts from the same weights."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from architectures import FULL_SIZE
from model_cache import CACHE, exported

import headrace as hr

LAYERS, WIDTH, HEADS, VOCABULARY = 4, 256, 4, 4096
CLASSES = 2


@dataclass(frozen=True)
class Twins:
    model: hr.Model  # It has the output "loss".
    batch: dict[str, np.ndarray]
    torch_parameters: Iterable[torch.Tensor]
    torch_loss: Callable[..., torch.Tensor]  # It takes the batch by name.


def copy_weights(model: hr.Model, names: Iterable[str]) -> dict[str, torch.Tensor]:
    weights = model.parameters()
    return {name: torch.tensor(weights[name].numpy(), requires_grad=True) for name in names}


def minilm(sequences: int, tokens: int) -> Twins:
    """The exported model, fine-tuned as a classifier. Neither side has dropout."""
    import transformers

    architecture = FULL_SIZE["minilm"]
    g = hr.Graph()
    inputs = {name: g.input(name, ("batch", "tokens"), "int64") for name in architecture.inputs}
    encoder = hr.load(exported("minilm", architecture, "dynamo"))
    pooled = g.include(encoder, inputs, ["pooler_output"])["pooler_output"]
    logits = g.dense(pooled, CLASSES, name="head")
    g.output("loss", g.cross_entropy(logits, g.input("label", ("batch",), "int64")))
    model = hr.Model(g)

    twin = transformers.BertModel.from_pretrained(
        architecture.pretrained, cache_dir=CACHE / "hub", attn_implementation="sdpa"
    ).eval()
    twin.pooler.dense.bias.requires_grad_(False)  # It is zero, so the exporter leaves it out.
    head = copy_weights(model, ["head.weight", "head.bias"]).values()

    def loss(label: torch.Tensor, **text: torch.Tensor) -> torch.Tensor:
        return F.cross_entropy(F.linear(twin(**text).pooler_output, *head), label)

    rng = np.random.default_rng(0)
    lengths = rng.integers(tokens * 3 // 4, tokens + 1, (sequences, 1))
    batch = {
        "input_ids": rng.integers(twin.config.vocab_size, size=(sequences, tokens)),
        "attention_mask": np.int64(np.arange(tokens) < lengths),
        "token_type_ids": np.zeros((sequences, tokens), np.int64),
        "label": rng.integers(CLASSES, size=sequences),
    }
    return Twins(model, batch, [*twin.parameters(), *head], loss)


def gpt_graph(tokens: int) -> hr.Graph:
    g = hr.Graph()
    x = g.embedding(g.input("tokens", ("batch", tokens), "int64"), VOCABULARY, WIDTH, name="words")
    x = x + g.parameter("positions", (tokens, WIDTH))
    for layer in range(LAYERS):
        qkv = g.dense(g.layer_norm(x, name=f"{layer}.norm1"), 3 * WIDTH, name=f"{layer}.qkv")
        heads = (g.reshape(part, (0, 0, HEADS, -1)) for part in g.split(qkv, axis=2, parts=3))
        y = g.attention(*(g.transpose(part, (0, 2, 1, 3)) for part in heads), causal=True)
        x = x + g.dense(g.flatten(g.transpose(y, (0, 2, 1, 3)), 2), WIDTH, name=f"{layer}.out")
        y = g.dense(g.layer_norm(x, name=f"{layer}.norm2"), 4 * WIDTH, "gelu", name=f"{layer}.up")
        x = x + g.dense(y, WIDTH, name=f"{layer}.down")
    logits = g.dense(g.layer_norm(x, name="norm"), VOCABULARY, name="head")
    g.output("loss", g.cross_entropy(logits, g.input("targets", ("batch", tokens), "int64")))
    return g


def gpt(sequences: int, tokens: int) -> Twins:
    """A decoder in the manner of GPT-2, from random weights."""
    model = hr.Model(gpt_graph(tokens))
    weights = copy_weights(model, model.parameters())

    def dense(x: torch.Tensor, name: str) -> torch.Tensor:
        return F.linear(x, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def norm(x: torch.Tensor, name: str) -> torch.Tensor:
        return F.layer_norm(x, (WIDTH,), weights[f"{name}.weight"], weights[f"{name}.bias"])

    def loss(tokens: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        x = F.embedding(tokens, weights["words.weight"]) + weights["positions"]
        for layer in range(LAYERS):
            parts = dense(norm(x, f"{layer}.norm1"), f"{layer}.qkv").split(WIDTH, 2)
            query, key, value = (part.unflatten(2, (HEADS, -1)).transpose(1, 2) for part in parts)
            y = F.scaled_dot_product_attention(query, key, value, is_causal=True)
            x = x + dense(y.transpose(1, 2).flatten(2), f"{layer}.out")
            x = x + dense(F.gelu(dense(norm(x, f"{layer}.norm2"), f"{layer}.up")), f"{layer}.down")
        return F.cross_entropy(dense(norm(x, "norm"), "head").flatten(0, 1), targets.flatten())

    text = np.random.default_rng(0).integers(VOCABULARY, size=(sequences, tokens + 1))
    batch = {"tokens": text[:, :-1].copy(), "targets": text[:, 1:].copy()}
    return Twins(model, batch, weights.values(), loss)
